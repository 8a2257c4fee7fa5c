"""A PitchTier that was edited in Praat loads as a track with those edits."""

import numpy as np
import parselmouth
import pytest
from parselmouth.praat import call

from eggpro import PitchTrack

TIMES = np.arange(151) * 0.01
VOICED = ((TIMES > 0.195) & (TIMES < 0.605)) | ((TIMES > 0.895) & (TIMES < 1.305))
TRACK = PitchTrack.from_f0(TIMES, np.where(VOICED, 150 + 40 * np.sin(9 * TIMES), 0))


def apply_praat_commands(directory, track, *commands):
    """Save `track`, apply Praat's `commands` to it, and return the reloaded track and Praat's tier."""
    track.save(directory / "eggpro.PitchTier", overwrite=True)
    tier = parselmouth.read(str(directory / "eggpro.PitchTier"))
    for command in commands:
        call(tier, *command)
    tier.save(str(directory / "praat.PitchTier"))
    return PitchTrack.load(directory / "praat.PitchTier"), tier


def write_pitch_tier(path, times, f0, end_s):
    tier = call("Create PitchTier", "tier", 0, end_s)
    for time_s, f0_hz in zip(times, f0):
        call(tier, "Add point", time_s, f0_hz)
    tier.save(str(path))


def get_praat_values(tier, times):
    return [call(tier, "Get value at time", time) for time in times]


@pytest.mark.parametrize("hop_s", [0.001, 0.005, 0.01, 256 / 22050, 0.05])
@pytest.mark.parametrize("seed", range(5))
def test_unedited_tier_round_trips_exactly(tmp_path, hop_s, seed):
    rng = np.random.default_rng(seed)
    voiced = np.cumsum(rng.random(600) < 0.1) % 2
    track = PitchTrack.from_f0(np.arange(600) * hop_s, voiced * rng.uniform(80, 400, 600))
    loaded, _ = apply_praat_commands(tmp_path, track)
    np.testing.assert_array_equal(loaded.f0, track.f0)
    np.testing.assert_allclose(loaded.times, track.times, rtol=0 if hop_s == round(hop_s, 3) else 1e-10)


@pytest.mark.parametrize("voiced_indices", [[], [70], [70, 71], [0, 1, 2, 150], [10, 11, 12, 13, 15, 90]])
def test_sparse_tier_round_trips_exactly(tmp_path, voiced_indices):
    track = PitchTrack.from_f0(TIMES, 120.0 * np.isin(np.arange(151), voiced_indices))
    loaded, _ = apply_praat_commands(tmp_path, track)
    np.testing.assert_array_equal([loaded.times, loaded.f0], [track.times, track.f0])


def test_removed_points_are_unvoiced_and_scaled_points_are_kept(tmp_path):
    removals = [("Remove points between", 0.295, 0.305), ("Remove points between", 0.995, 1.105)]
    loaded, _ = apply_praat_commands(tmp_path, TRACK, *removals, ("Multiply frequencies", 0.495, 0.605, 0.5))
    expected = TRACK.f0
    expected[[30, *range(100, 111)]] = np.nan
    expected[50:61] /= 2
    np.testing.assert_array_equal([loaded.times, loaded.f0], [TIMES, expected])


@pytest.mark.parametrize("new_time_s", [0.3915, 0.4003, 0.405, 0.409])
def test_dragged_point_leaves_no_unvoiced_frame(tmp_path, new_time_s):
    loaded, tier = apply_praat_commands(tmp_path, TRACK, ("Remove point near", 0.4), ("Add point", new_time_s, 140))
    np.testing.assert_array_equal(loaded.at(TIMES).voiced, VOICED)
    query_times = np.arange(0.38, 0.42, 0.001)
    np.testing.assert_allclose(loaded.at(query_times).f0, get_praat_values(tier, query_times))


def test_points_between_frames_do_not_change_frames(tmp_path):
    added_times = np.arange(0.304, 0.4, 0.01)
    loaded, _ = apply_praat_commands(tmp_path, TRACK, *[("Add point", time, 170) for time in added_times])
    np.testing.assert_allclose(loaded.at(added_times).f0, 170)
    np.testing.assert_allclose(loaded.at(TIMES).f0, TRACK.f0)


def test_points_drawn_in_unvoiced_segment_are_interpolated(tmp_path):
    loaded, tier = apply_praat_commands(tmp_path, TRACK, ("Add point", 0.643, 110), ("Add point", 0.712, 95))
    np.testing.assert_allclose(loaded.at(TIMES[60:72]).f0, get_praat_values(tier, TIMES[60:72]))
    assert not loaded.between(0.72, 0.895).voiced.any()


@pytest.mark.parametrize("semitones", [0.1, 0.5, 2, 12])
def test_stylised_tier_matches_praat_interpolation(tmp_path, semitones):
    loaded, tier = apply_praat_commands(tmp_path, TRACK, ("Stylize", semitones, "semitones"))
    np.testing.assert_array_equal(loaded.times, TIMES)
    np.testing.assert_allclose(loaded.f0[20:131], get_praat_values(tier, TIMES[20:131]))
    assert loaded.voiced.sum() == 111


def test_tier_with_one_point_per_cycle_keeps_unvoiced_segments(tmp_path):
    periods = np.random.default_rng(0).uniform(0.007, 0.008, 100)
    times = np.cumsum(periods) + 0.3 * (np.arange(100) >= 50)
    write_pitch_tier(tmp_path / "a.PitchTier", times, 1 / periods, 1.5)
    assert PitchTrack.load(tmp_path / "a.PitchTier").at([0.2, 0.5, 0.9, 1.4]).voiced.tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize(
    ("last_time_s", "end_s", "message"), [(1e9, 1e9, "1000000000 s at point 4"), (0.04, 1e9, r"0 to 1e\+09 s")]
)
def test_tier_with_outlying_time_is_rejected(tmp_path, last_time_s, end_s, message):
    write_pitch_tier(tmp_path / "a.PitchTier", [0.01, 0.02, 0.03, last_time_s], [100] * 4, end_s)
    with pytest.raises(ValueError, match=f"a.PitchTier.*{message}"):
        PitchTrack.load(tmp_path / "a.PitchTier")
