"""Test that a DC offset or a loud transient does not change the track of any method."""

import numpy as np
import pytest
from signals import compute_cents_error, compute_vibrato_f0, make_voice

import eggpro
from eggpro.pitch.preprocessing import preprocess_speech

SR = 16000
PAPER_METHODS = [name for name, method in eggpro.METHODS.items() if method.paper]


def make_transient(kind, rng):
    """Return a transient with a peak near 1."""
    times = np.arange(SR // 4) / SR
    return {
        "impulse": np.ones(1),
        "step": np.ones(80),
        "burst": rng.uniform(-1, 1, 480),
        "ringing": np.sin(2 * np.pi * 700 * times) * np.exp(-times / 0.005),
        "decay": rng.uniform(-1, 1, len(times)) * np.exp(-times / 0.04),
    }[kind]


@pytest.fixture(scope="module")
def quiet_speech(synthetic_utterance):
    """One second of speech with a peak of 0.005, and a pause of 0.5 s."""
    speech = synthetic_utterance[0][:SR]
    padded = np.pad(0.005 * speech / np.abs(speech).max(), (0, SR // 2))
    return padded + 1e-6 * np.random.default_rng(0).standard_normal(len(padded))


def compute_agreement(track, expected):
    """Return the fraction of the frames voiced in either track that are voiced in both, and within 50 cents."""
    return np.sum(compute_cents_error(track.f0, expected.f0) < 50) / np.sum(track.voiced | expected.voiced)


@pytest.mark.parametrize("method", PAPER_METHODS)
def test_track_pitch_ignores_click_after_quiet_speech(method, quiet_speech):
    with_click = quiet_speech.copy()
    with_click[20_000:20_080] += np.random.default_rng(1).uniform(-0.9, 0.9, 80)
    track, expected = (eggpro.track_pitch(y, sr=SR, method=method) for y in (with_click, quiet_speech))
    assert expected.voiced.sum() > 30 and compute_agreement(track, expected) > 0.95


@pytest.mark.parametrize("method", eggpro.METHODS)
@pytest.mark.parametrize("sr", [16000, pytest.param(44100, marks=pytest.mark.slow)])
def test_track_pitch_ignores_dc_offset(method, sr):
    voice = 0.05 * make_voice(compute_vibrato_f0, seconds=0.5, sr=sr)
    track = eggpro.track_pitch(0.5 + voice, sr=sr, method=method).between(0.06, 0.44)
    assert np.mean(compute_cents_error(track.f0, compute_vibrato_f0(track.times)) < 50) > 0.9


def test_pefac_tracks_steady_tone_on_dc_offset():
    track = eggpro.track_pitch(0.4 + 0.4 * make_voice(220, seconds=0.5), sr=SR, method="pefac")
    assert np.nanmedian(track.f0) == pytest.approx(220, rel=0.01)


@pytest.mark.parametrize("kind", ["impulse", "step", "burst", "ringing", "decay"])
def test_preprocess_speech_removes_transients_of_any_shape_and_position(kind, quiet_speech):
    rng = np.random.default_rng(0)
    for start in rng.integers(SR + 400, SR + 4000, 5):
        transient, disturbed = rng.uniform(0.1, 1) * make_transient(kind, rng), quiet_speech.copy()
        disturbed[start : start + len(transient)] += transient
        result = preprocess_speech(disturbed + rng.uniform(-0.5, 0.5))
        np.testing.assert_allclose(result[:SR], quiet_speech[:SR] - quiet_speech.mean(), atol=2e-5)
        assert np.abs(result[SR:]).max() < 0.005


def test_preprocess_speech_removes_click_slightly_above_speech(quiet_speech):
    with_click = quiet_speech.copy()
    with_click[20_100:20_300] += np.random.default_rng(0).uniform(-0.01, 0.01, 200)
    assert np.abs(preprocess_speech(with_click)[SR:]).max() < 1e-4


@pytest.mark.parametrize("seconds", [0.05, 0.12, 1.0])
def test_preprocess_speech_keeps_isolated_syllable(seconds):
    speech = np.pad(make_voice(seconds=seconds), SR)
    speech += 1e-4 * np.random.default_rng(0).standard_normal(len(speech))
    np.testing.assert_allclose(preprocess_speech(speech), speech - speech.mean(), atol=1e-7)


def test_preprocess_speech_keeps_sustained_noise_and_digital_silence():
    speech = np.concatenate([0.01 * make_voice(), np.random.default_rng(0).uniform(-1, 1, SR), np.zeros(SR)])
    result = preprocess_speech(speech)
    assert result[: 2 * SR].all() and not result[2 * SR :].any()
