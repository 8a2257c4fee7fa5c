"""Test `correct_octaves` on voices with a known F0."""

from dataclasses import replace

import numpy as np
import parselmouth
import pytest
from signals import compute_cents_error, compute_vibrato_f0, make_voice

from eggpro.api.correction import correct_octaves
from eggpro.api.pitch import track_pitch
from eggpro.track import PitchTrack, make_frame_times

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def compute_high_f0(times):
    return compute_vibrato_f0(2 * times) * 280 / 150


@pytest.mark.parametrize("sr", [8000, 16000, 44100])
def test_correct_octaves_restores_f0_at_irregular_times(sr):
    rng = np.random.default_rng(sr)
    times = np.sort(rng.uniform(0.1, 0.9, 80))
    f0 = compute_high_f0(times) * rng.choice([0, 0.25, 0.5, 1, 2], len(times))
    track = PitchTrack.from_f0(times, f0, rng.random(len(times)))
    corrected = correct_octaves(track, make_voice(compute_high_f0, sr=sr), sr=sr)
    assert np.mean(compute_cents_error(corrected.f0, compute_high_f0(times))[f0 > 0] < 1e-6) > 0.9
    for name in ("times", "voiced", "confidence"):
        np.testing.assert_array_equal(getattr(corrected, name), getattr(track, name))
    np.testing.assert_array_equal(np.nan_to_num(track.f0), f0)


def test_correct_octaves_equals_pro_shr_on_shr_track(synthetic_utterance):
    speech = synthetic_utterance[0][:16000] + 0.05 * np.random.default_rng(0).standard_normal(16000)
    track, expected = (track_pitch(speech, sr=16000, method=method) for method in ("shr", "pro-shr"))
    corrected = correct_octaves(track, speech, sr=16000)
    assert (corrected.f0_filled != track.f0_filled).any()
    np.testing.assert_array_equal([corrected.f0_filled, corrected.voiced], [expected.f0_filled, expected.voiced])


def test_correct_octaves_reads_praat_file(tmp_path):
    speech = make_voice(compute_high_f0)
    parselmouth.Sound(speech, 16000).to_pitch_ac(pitch_ceiling=190).save(str(tmp_path / "a.Pitch"))  # subharmonics
    corrected = correct_octaves(tmp_path / "a.Pitch", speech, sr=16000)
    assert np.mean(compute_cents_error(corrected.f0, compute_high_f0(corrected.times)) < 50) > 0.8


def test_correct_octaves_uses_threshold_seed_and_trials():
    times, noise = make_frame_times(0.5), np.random.default_rng(0).standard_normal(8000)
    track = PitchTrack.from_f0(times, np.full(len(times), 140))
    assert np.median(correct_octaves(track, make_voice(280, 0.5), sr=16000, threshold_hz=390).f0) == 140
    options = [{"trials": 1}, {"trials": 1, "seed": 1}, {"trials": 2}]
    assert len({correct_octaves(track, noise, sr=16000, **values).f0.tobytes() for values in options}) == 3


@pytest.mark.parametrize("f0_filled", [0.0, np.nan])
def test_correct_octaves_keeps_unvoiced_track_unvoiced(f0_filled):
    track = replace(PitchTrack.from_f0([0.0, 0.01], [0, 0]), f0_filled=np.full(2, f0_filled))
    assert np.isnan(correct_octaves(track, np.zeros(160), sr=16000).f0).all()


@pytest.mark.parametrize(("scale", "offset_s"), [(2, 0), (16000 / 22050, 0), (1000, 0), (1, 100), (1, -0.5)])
def test_correct_octaves_rejects_track_of_other_duration(scale, offset_s):
    times = scale * make_frame_times(1) + offset_s
    with pytest.raises(ValueError, match=rf"1\.000 s.*{times[0]:.3f} to {times[-1]:.3f} s"):
        correct_octaves(PitchTrack.from_f0(times, np.full(len(times), 150)), make_voice(), sr=16000)


@pytest.mark.parametrize(
    ("times", "f0", "options", "pattern"),
    [
        ([0], [150], {"threshold_hz": 1000}, "threshold_hz.*1000"),
        ([0], [150], {"trials": 0.5}, "trials.*0.5"),
        ([0], [150], {"seed": -1}, "seed.*-1"),
        ([0], [0.15], {}, "F0 in Hz"),
        ([], [], {}, r"times.*\(0,\)"),
    ],
)
def test_correct_octaves_names_invalid_argument(times, f0, options, pattern):
    with pytest.raises(ValueError, match=pattern):
        correct_octaves(PitchTrack.from_f0(times, f0), np.zeros(100), sr=16000, **options)


def test_correct_octaves_rejects_array_without_times():
    with pytest.raises(TypeError, match=r"from_f0.*ndarray"):
        correct_octaves(np.full(101, 150.0), make_voice(), sr=16000)
