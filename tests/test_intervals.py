"""Tables by labelled interval, on contours and cycles with known values."""

import numpy as np
import pandas as pd
import parselmouth
import pytest
from parselmouth.praat import call

import eggpro
from eggpro import PitchTrack
from eggpro.formats.praat import Interval, read_intervals
from eggpro.intervals import tabulate_cycle_points, tabulate_track_points

TIMES = np.arange(101) * 0.01
TRACK = PitchTrack.from_f0(TIMES, np.where(np.abs(TIMES - 0.55) < 0.045, 0, 100 + 100 * TIMES))
CYCLES = pd.DataFrame(
    {
        "time_s": [0.14, 0.15, 0.245, 0.41, 0.7],
        "f0_hz": [100, 200, 50, 100, 100.0],
        "open_quotient": [0.4, 0.5, 0.6, 0.7, np.nan],
        "end_s": [0.15, 0.155, 0.265, 0.42, 0.71],
    }
)


@pytest.fixture
def textgrid_path(tmp_path):
    """Save the tier `tones` with "@" at 0.1 to 0.3 s, "ma" until 0.6 s, and "ba" from 0.9 s to beyond `TRACK`."""
    textgrid = call("Create TextGrid", 0, 1.3, "tones words", "")
    for time in (0.1, 0.3, 0.6, 0.9):
        call(textgrid, "Insert boundary", 1, time)
    for tier, interval, label in ((1, 2, "@"), (1, 3, "ma"), (1, 5, "ba"), (2, 1, "all")):
        call(textgrid, "Set interval text", tier, interval, label)
    textgrid.save(str(tmp_path / "a.TextGrid"))
    return tmp_path / "a.TextGrid"


def test_pitch_at_points_samples_centres_of_equal_parts(textgrid_path):
    table = eggpro.pitch_at_points(TRACK, textgrid_path, points=3, tier="tones", label="a", file="a.wav")
    f0 = np.array([135, 145, np.nan, 100 + 290 / 3, np.nan, np.nan])
    expected = {
        "file": "a.wav",
        "tier": "tones",
        "interval": np.repeat([3, 5], 3),
        "label": np.repeat(["ma", "ba"], 3),
        "start_s": np.repeat([0.3, 0.9], 3),
        "duration_s": np.repeat([0.3, 0.4], 3),
        "point": [1, 2, 3] * 2,
        "time_s": [0.35, 0.45, 0.55, 2.9 / 3, 1.1, 3.7 / 3],
        "f0_hz": f0,
        "f0_semitones": [call("Calculator", f"hertzToSemitones({x})").split()[0] if x > 0 else x for x in f0],
    }
    pd.testing.assert_frame_equal(table, pd.DataFrame(expected).astype({"f0_semitones": float}))


def test_tabulate_track_points_is_nan_outside_recording():
    table = tabulate_track_points(TRACK, [Interval("t", 1, "a", -0.004, 0.004), Interval("t", 2, "b", 0.99, 1.03)], 2)
    np.testing.assert_allclose(table["f0_hz"], [np.nan, 100.2, 200, np.nan])


def test_cycles_at_points_selects_containing_cycle(textgrid_path):
    table = eggpro.cycles_at_points(CYCLES, textgrid_path, points=2, tier=1, label="@|ma")
    np.testing.assert_array_equal(table["open_quotient"], [0.5, 0.6, np.nan, np.nan])
    np.testing.assert_array_equal(table["f0_semitones"], [12, -12, np.nan, np.nan])
    np.testing.assert_array_equal(table["cycle_start_s"], [0.15, 0.245, np.nan, np.nan])
    assert table["label"][0] == "@"
    reversed_cycles = eggpro.label_cycles(CYCLES, textgrid_path).iloc[::-1].filter(regex="^(?!interval_)")
    pd.testing.assert_frame_equal(
        eggpro.cycles_at_points(reversed_cycles, textgrid_path, points=2, tier=1, label="@|ma"), table
    )


def test_tabulate_functions_agree_with_data_frames(textgrid_path):
    intervals = read_intervals(textgrid_path)
    columns = {name: CYCLES[name].to_numpy() for name in CYCLES}
    for actual, expected in (
        (tabulate_track_points(TRACK, intervals, 7), eggpro.pitch_at_points(TRACK, textgrid_path, points=7)),
        (tabulate_cycle_points(columns, intervals, 7), eggpro.cycles_at_points(CYCLES, textgrid_path, points=7)),
    ):
        pd.testing.assert_frame_equal(pd.DataFrame(actual), expected.drop(columns="file"))


def test_label_cycles_adds_interval_and_label(textgrid_path):
    table = eggpro.label_cycles(CYCLES[1:], textgrid_path, tier="tones")
    assert table["label"].tolist() == ["@", "@", "ma", ""]
    assert table["interval"].tolist() == [2, 2, 3, pd.NA]
    all_tiers = eggpro.label_cycles(CYCLES, textgrid_path)
    assert list(all_tiers) == [*CYCLES, "interval_tones", "label_tones", "interval_words", "label_words"]


def test_label_cycles_separates_duplicate_tier_names(textgrid_path):
    textgrid = parselmouth.read(str(textgrid_path))
    call(textgrid, "Set tier name", 2, "tones")
    textgrid.save(str(textgrid_path))
    assert eggpro.label_cycles(CYCLES, textgrid_path).loc[0, ["label_tones", "label_tones_2"]].tolist() == ["@", "all"]


def test_point_tables_keep_columns_when_empty(textgrid_path):
    full_table = eggpro.cycles_at_points(CYCLES, textgrid_path, points=2)
    assert list(eggpro.cycles_at_points(CYCLES, textgrid_path, points=2, label="none")) == list(full_table)
    assert eggpro.cycles_at_points(CYCLES[:0], textgrid_path, points=2)["f0_hz"].isna().sum() == len(full_table)
    assert eggpro.pitch_at_points(TRACK, textgrid_path, points=2, label="none").shape == (0, 10)


@pytest.mark.parametrize("points", [0, -1, 2.5, 10**9])
def test_pitch_at_points_rejects_invalid_point_count(textgrid_path, points):
    with pytest.raises(ValueError, match="points must be"):
        eggpro.pitch_at_points(TRACK, textgrid_path, points=points)


def test_pitch_at_points_is_unchanged_by_pitch_tier_round_trip(tmp_path, textgrid_path, synthetic_utterance):
    track = eggpro.track_pitch(synthetic_utterance[0], sr=16000)
    track.save(tmp_path / "a.PitchTier")
    reloaded = PitchTrack.load(tmp_path / "a.PitchTier")
    table = eggpro.pitch_at_points(track, textgrid_path, points=40)
    assert table["f0_hz"].notna().any()
    pd.testing.assert_frame_equal(eggpro.pitch_at_points(reloaded, textgrid_path, points=40), table, rtol=1e-6)
    assert reloaded.between(0.3, 0.9).summary() == pytest.approx(track.between(0.3, 0.9).summary())


def test_tabulate_cycle_points_handles_rounded_or_missing_f0():
    cycles = {"time_s": np.array([0.0, 0.25, 0.5, 0.75]), "f0_hz": np.array([3.9, 4.1, np.nan, 4.0])}
    table = tabulate_cycle_points(cycles, [Interval("t", 1, "a", 0.125, 0.875)], 3)
    np.testing.assert_array_equal(table["cycle_start_s"], [0.25, np.nan, 0.75])
