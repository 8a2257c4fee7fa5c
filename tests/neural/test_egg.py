"""Test the EGG network's waveform and closures."""

import numpy as np
import pytest
import soxr
from scipy import signal
from signals import make_voice

from eggpro import egg_cycles, reconstruct_egg, track_pitch
from eggpro.egg.filters import apply_highpass
from eggpro.metrics import compute_ppmcc
from eggpro.neural import egg
from eggpro.neural.features import EGG_LEVEL_BLOCK
from eggpro.research.corpora.utterances import read_corpus

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("signal_name", ["silence", "dc_offset", "dither", "white_noise", "noise_burst"])
@pytest.mark.parametrize("duration_s", [3, pytest.param(30, marks=pytest.mark.slow)])
def test_networks_find_no_voicing_or_closures_without_speech(signal_name, duration_s):
    rng, length = np.random.default_rng(0), 16000 * duration_s
    samples = {
        "silence": np.zeros(length),
        "dc_offset": np.full(length, 0.1),
        "dither": rng.integers(-1, 2, length).astype(np.int16),
        "white_noise": 0.1 * rng.standard_normal(length),
        "noise_burst": np.pad(0.1 * rng.standard_normal(16000), 16000),
    }[signal_name]
    assert not track_pitch(samples, sr=16000).voiced.any()
    assert len(reconstruct_egg(samples, sr=16000).closures) == 0


def test_reconstruct_egg_finds_no_closures_in_fricative(synthetic_utterance):
    speech = synthetic_utterance[0]
    vowel = speech[np.abs(speech).argmax() - 1200 :][:2400]
    highpass = signal.butter(4, 2500, "highpass", fs=16000, output="sos")
    fricative = vowel.std() * signal.sosfilt(highpass, np.random.default_rng(0).standard_normal(3200))
    closures = reconstruct_egg(np.concatenate([vowel, fricative, vowel]), sr=16000).closures
    count_before, count_inside, count_after = np.histogram(closures, [0, 0.16, 0.34, 0.5])[0]
    assert count_inside == 0 and min(count_before, count_after) > 10


def test_reconstruct_egg_is_independent_of_chunk_size_and_threads(synthetic_utterance, monkeypatch):
    speech = np.concatenate([gain * synthetic_utterance[0] for gain in (1, 0.01, 0.3, 1, 0.1, 1)])[:-7]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    expected = reconstruct_egg(speech, sr=16000)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(egg, "CHUNK_SIZE", 10 * EGG_LEVEL_BLOCK)
    actual = reconstruct_egg(speech, sr=16000)
    np.testing.assert_allclose(actual.egg, expected.egg, atol=1e-4)
    np.testing.assert_allclose(actual.closures, expected.closures, atol=1e-6)


@pytest.mark.parametrize("sr", [8000, 16000, 44100])
def test_reconstruct_egg_preserves_length(sr):
    speech = make_voice(sr=sr, seconds=2)
    for length in (1, 2, 63, 513, 12_347):
        result = reconstruct_egg(speech[:length], sr=sr)
        assert result.egg.shape == (length,) and np.isfinite(result.egg).all()


@pytest.mark.parametrize(("sr", "polarity"), [(16000, 1), (44100, -1)])
def test_reconstruct_egg_matches_reference_waveform_and_closures(synthetic_utterance, sr, polarity):
    speech, reference_egg, _ = synthetic_utterance
    result = reconstruct_egg(polarity * soxr.resample(speech, 16000, sr), sr=sr)
    assert compute_ppmcc(soxr.resample(apply_highpass(reference_egg, 16000), 16000, sr), result.egg) > 0.8
    reference_closures = egg_cycles(reference_egg, sr=16000)["time_s"].to_numpy()
    assert np.mean(np.abs(reference_closures[:, None] - result.closures).min(axis=1) < 0.001) > 0.9


def test_reconstruct_egg_is_accurate_on_real_speech(recordings):
    (utterance,) = read_corpus(recordings / "fda", utterance_id="rl050")
    assert compute_ppmcc(utterance.get_egg_target(), reconstruct_egg(utterance.speech, sr=16000).egg) > 0.8
