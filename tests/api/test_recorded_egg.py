"""A recorded EGG as the reference for a pitch track and for an estimated EGG."""

from dataclasses import astuple

import numpy as np
import pytest
import soundfile
from scipy import signal
from signals import compute_cents_error, make_egg

from eggpro import Reconstruction, reconstruct_egg, score, score_egg, track_egg_pitch
from eggpro.egg.cycles import find_cycles
from eggpro.research.corpora.labels import compute_cycle_labels
from eggpro.research.corpora.utterances import EGG_DELAY_S, Utterance
from eggpro.research.evaluation.scoring import compute_correlations

SR = 16000
EGG = make_egg(125)
CLOSURES_S = np.arange(126) / 125


@pytest.mark.parametrize("sign", [1, -1])
def test_track_egg_pitch_gives_known_f0_and_voicing(sign):
    egg = sign * np.concatenate([make_egg(100, 0.5, 44100), np.zeros(22050), make_egg(220, 0.5, 44100)])
    track = track_egg_pitch(egg, sr=44100, hop_s=0.005)
    np.testing.assert_allclose(track.times, 0.005 * np.arange(301))
    assert compute_cents_error(track.between(0.03, 0.47).f0, 100).max() < 2
    assert compute_cents_error(track.between(1.03, 1.47).f0, 220).max() < 2
    assert not track.between(0.52, 0.98).voiced.any()
    assert track_egg_pitch(egg, sr=44100, times=[-1, 0.2, 9]).voiced.tolist() == [False, True, False]


def test_track_egg_pitch_equals_pipeline_labels(synthetic_utterance):
    _, egg, true_labels = synthetic_utterance
    cycles, track = find_cycles(egg, SR), track_egg_pitch(egg, sr=SR)
    _, label_hz = compute_cycle_labels(cycles.starts, cycles.ends, len(egg) / SR).T
    np.testing.assert_array_equal(label_hz, np.where(track.confidence == 0.5, np.nan, np.nan_to_num(track.f0)))
    assert score(tuple(true_labels.T), track).f1 > 0.9


def test_track_egg_pitch_lowers_confidence_of_irregular_cycles():
    track = track_egg_pitch(EGG, sr=SR, closures=np.delete(CLOSURES_S[:-1], 60), times=[0.2, 0.48])
    assert track.confidence.tolist() == [1, 0.5]


def test_reference_without_egg_is_rejected_unless_forced(tmp_path, synthetic_utterance):
    speech, egg, _ = synthetic_utterance
    path = tmp_path / "a.wav"
    soundfile.write(path, np.c_[speech, egg], SR)
    assert track_egg_pitch(path, channel=1).voiced.any()
    with pytest.raises(ValueError, match="a.wav does not look like an EGG.*force=True"):
        track_egg_pitch(path, channel=0)
    with pytest.raises(ValueError, match="does not look like an EGG"):
        score_egg(speech, egg, sr=SR)
    assert track_egg_pitch(path, channel=0, force=True).voiced.any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("noise_level", [0, 0.1])
def test_reference_without_cycles_is_unvoiced_and_has_no_scores(noise_level):
    reference = noise_level * np.random.default_rng(0).standard_normal(SR)
    assert not track_egg_pitch(reference, sr=SR).voiced.any()
    assert np.isnan(astuple(score_egg(reference, EGG, sr=SR))).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("distortion", ["clipping", "derivative"])
def test_distorted_reference_gives_f0_and_closure_scores(synthetic_utterance, distortion):
    _, egg, true_labels = synthetic_utterance
    egg = egg / np.abs(egg).max()
    noisy_egg = egg + 0.003 * np.random.default_rng(0).standard_normal(len(egg))
    reference = np.clip(4 * noisy_egg, -1, 1) if distortion == "clipping" else np.diff(egg, prepend=egg[0])
    assert score(tuple(true_labels.T), track_egg_pitch(reference, sr=SR)).f1 > 0.9
    with pytest.warns(UserWarning, match="ppmcc is NaN"):
        scores = score_egg(reference, egg, sr=SR)
    assert np.isnan(scores.ppmcc) and scores.identification_rate > 0.95
    assert np.isfinite(score_egg(reference, egg, sr=SR, force=True).ppmcc)


def test_clipped_speech_is_rejected_as_reference(synthetic_utterance):
    speech = synthetic_utterance[0]
    with pytest.raises(ValueError, match="does not look like an EGG"):
        track_egg_pitch(np.clip(4 * speech / np.abs(speech).max(), -1, 1), sr=SR)


@pytest.mark.parametrize("sign", [1, -1])
def test_score_egg_correlates_with_high_passed_rising_reference(sign):
    reference = EGG + np.sin(2 * np.pi * 2 * np.arange(SR) / SR)
    estimate = EGG + 0.1 * np.random.default_rng(0).standard_normal(SR)
    filtered = signal.filtfilt(*signal.butter(1, 50, "highpass", fs=SR), reference)
    expected = np.corrcoef(filtered, estimate)[0, 1]
    assert score_egg(sign * reference, estimate, sr=SR).ppmcc == pytest.approx(expected, abs=0.005)


def test_score_egg_measures_missed_and_mistimed_closures():
    errors_s = 0.0005 + 0.0002 * (-1) ** np.arange(126)
    estimate = Reconstruction(EGG, SR, np.delete(CLOSURES_S + errors_s, range(40, 64)))
    scores = score_egg(EGG, estimate, sr=SR)
    assert scores.identification_rate == pytest.approx(0.8, abs=0.01)
    assert (scores.timing_bias_s, scores.timing_spread_s) == pytest.approx((0.0005, 0.0002), abs=2e-5)
    scores = score_egg(EGG, np.zeros(SR), sr=SR)
    assert (scores.ppmcc, scores.identification_rate) == (0, 0) and np.isnan(scores.timing_spread_s)


def test_score_egg_removes_only_given_lag_at_any_sample_rate(tmp_path):
    soundfile.write(tmp_path / "a.wav", make_egg(125, sr=44100), 44100)
    fixed, shifted = (score_egg(tmp_path / "a.wav", np.roll(EGG, 16), sr=SR, lag_s=lag_s) for lag_s in (0, 0.001))
    assert fixed.ppmcc < 0.7 and shifted.ppmcc > 0.99
    assert (fixed.timing_bias_s, shifted.timing_bias_s) == pytest.approx((0.001, 0), abs=2e-5)


def test_score_egg_equals_pipeline_ppmcc(synthetic_utterance):
    speech, egg, _ = synthetic_utterance
    utterance = Utterance("a", "a", "f", "test", speech, egg, lead_s=EGG_DELAY_S + 0.00025)
    estimate = reconstruct_egg(speech, sr=SR)
    expected = compute_correlations(utterance, estimate.egg)["ppmcc"]
    assert score_egg(egg, estimate, sr=SR, lag_s=0.00025).ppmcc == pytest.approx(expected, abs=1e-5)


def test_invalid_argument_is_named():
    with pytest.raises(ValueError, match=r"same duration; got 1.000 s and 0.500 s"):
        score_egg(EGG, EGG[: SR // 2], sr=SR)
    with pytest.raises(ValueError, match="lag_s.*got 0.6"):
        score_egg(EGG, EGG, sr=SR, lag_s=0.6)
    with pytest.raises(ValueError, match="hop_s.*got 10"):
        track_egg_pitch(EGG, sr=SR, hop_s=10)
