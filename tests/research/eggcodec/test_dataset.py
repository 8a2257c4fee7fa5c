from pathlib import Path

import numpy as np
import pytest
from signals import make_egg

from eggpro.egg.filters import apply_highpass
from eggpro.egg.peakdet import find_closures
from eggpro.metrics import compute_ppmcc
from eggpro.research.corpora.utterances import Utterance
from eggpro.research.eggcodec.dataset import CodecDataset, add_pseudo_label, equalise_closure_slopes
from eggpro.research.eggcodec.training import CodecSettings

SR = 16000
EGG = apply_highpass(make_egg(125, 2), SR).astype(np.float32)
IDENTITY_PAIR = Utterance("a", "a", "m", "train", EGG, EGG, corpus="recorded")  # its speech equals its EGG
ZERO_TARGET_PAIR = Utterance("b", "b", "m", "train", EGG, 0 * EGG)


def sample_examples(count=1, pseudo_labelled=(), **settings):
    dataset = CodecDataset(CodecSettings(clip_s=0.5, **settings), [IDENTITY_PAIR], list(pseudo_labelled))
    return [dataset.sample_example(np.random.default_rng(seed)) for seed in range(count)]


def test_equalise_closure_slopes_lets_peakdet_find_exactly_the_given_closures():
    fading, closures_s = EGG * np.geomspace(1, 0.02, len(EGG)), np.arange(25, 200) / 125
    assert len(find_closures(fading, SR)[0]) < 125
    equalised = equalise_closure_slopes(fading, closures_s)
    np.testing.assert_allclose(find_closures(equalised, SR)[0], closures_s, atol=3e-4)
    assert np.abs(equalised[: SR // 6]).max() < 1e-9


@pytest.mark.parametrize("closures_s", [[], [0.5], [0.5, 1.0]])
def test_equalise_closure_slopes_returns_zeros_for_isolated_closures(closures_s):
    assert not equalise_closure_slopes(EGG, np.array(closures_s)).any()


def test_add_pseudo_label_approximates_the_true_egg(synthetic_utterance):
    utterance = Utterance("a", "a", "m", "train", *synthetic_utterance)
    labelled = add_pseudo_label(utterance, Path(__file__).parents[3] / "lib/eggpro/weights/egg.onnx")
    assert compute_ppmcc(utterance.get_egg_target(), labelled.get_egg_target()) > 0.8


def test_dataset_adds_noise_at_snr_db_to_the_speech_only():
    for speech, target in sample_examples(5, snr_db=3, highpass=False):
        assert 10 * np.log10(target.var() / (speech - target).var()) == pytest.approx(3, abs=0.1)


def test_dataset_changes_the_speed_of_speech_and_target_equally():
    spectra = np.abs(np.fft.rfft(sample_examples(9, augment=True)))
    f0_hz = 2 * spectra[..., 40:85].argmax(axis=-1) + 80
    assert (f0_hz[:, 0] == f0_hz[:, 1]).all()
    assert np.ptp(f0_hz) > 20


def test_dataset_adds_drift_to_unfiltered_targets_only():
    for _, target in sample_examples(5, drift_db=(10, 10)):
        assert target.var() == pytest.approx(IDENTITY_PAIR.get_egg_target().var(), rel=0.1)
    for _, target in sample_examples(5, drift_db=(10, 10), highpass=False):
        assert np.mean(target**2) > 2 * EGG.var()
        assert apply_highpass(target, SR).var() == pytest.approx(EGG.var(), rel=0.4)


def test_dataset_samples_pseudo_labelled_pairs_at_their_fraction():
    examples = sample_examples(300, [ZERO_TARGET_PAIR], pseudo_labelled_fraction=0.7)
    assert np.mean([not target.any() for _, target in examples]) == pytest.approx(0.7, abs=0.08)


@pytest.mark.parametrize("settings", [{"pseudo_labelled_fraction": 0.7}, {"include_corpora": ["other"]}])
def test_dataset_rejects_settings_that_select_no_data(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        sample_examples(**settings)
