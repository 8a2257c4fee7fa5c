"""Tabulate measures at equally spaced points of labelled intervals, and attach interval labels to glottal cycles.

The documented functions take a TextGrid and return a DataFrame. The `tabulate_*` functions behind them return plain
columns, because importing pandas would slow the start of the command line.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from eggpro.formats.praat import Interval, read_intervals
from eggpro.track import PitchTrack
from eggpro.util.arrays import Floats, find_containing_interval
from eggpro.util.files import PathLike

if TYPE_CHECKING:
    import pandas as pd

SEMITONE_REFERENCE_HZ = 100.0  # Praat's "semitones re 100 Hz"
MAX_POINTS = 10_000  # per interval
# New names in a table of points, where `time_s` is the point's time and `end_s` would read as the interval's end.
CYCLE_TIME_COLUMNS = {"time_s": "cycle_start_s", "opening_s": "cycle_opening_s", "end_s": "cycle_end_s"}

Table = dict[str, NDArray[Any]]  # columns by name, each of shape (n_rows,)


def pitch_at_points(
    track: PitchTrack,
    textgrid: PathLike,
    *,
    points: int,
    tier: str | int | None = None,
    label: str | None = None,
    file: PathLike | None = None,
) -> pd.DataFrame:
    """Sample F0 at the centres of the equal parts of each labelled interval.

    Parameters
    ----------
    track : PitchTrack
        From `track_pitch`, or from `PitchTrack.load` for a PitchTier that was corrected in Praat.
    textgrid : path
        A TextGrid in any format that Praat reads.
    points : int
        Number of parts, and so of rows, per interval: 1 to 10,000.
    tier : str or int, optional
        A tier's name, or its number from 1. By default, all interval tiers.
    label : str, optional
        A regular expression. Only intervals whose label contains a match are used.
    file : path, optional
        The value of the column `file`. By default, the TextGrid's path.

    Returns
    -------
    DataFrame
        One row per point: `file`, `tier`, `interval` (Praat's number), `label` (unescaped), `start_s`, `duration_s`,
        `point` (from 1), `time_s`, `f0_hz` and `f0_semitones` (above 100 Hz). F0 is NaN where the track is unvoiced,
        and beyond its ends.
    """
    import pandas as pd

    if not isinstance(track, PitchTrack):
        raise ValueError(
            f"track must be a PitchTrack, from track_pitch or PitchTrack.load; got {type(track).__name__}."
        )
    table = tabulate_track_points(track, read_intervals(textgrid, tier, label), points)
    return pd.DataFrame({"file": os.fspath(file or textgrid), **table})


def cycles_at_points(
    cycles: pd.DataFrame,
    textgrid: PathLike,
    *,
    points: int,
    tier: str | int | None = None,
    label: str | None = None,
    file: PathLike | None = None,
) -> pd.DataFrame:
    """Sample the measures of glottal cycles at the centres of the equal parts of each labelled interval.

    Parameters
    ----------
    cycles : DataFrame
        A table from `egg_cycles`, or a subset of its rows in any order.
    textgrid, points, tier, label, file
        As in `pitch_at_points`.

    Returns
    -------
    DataFrame
        The columns of `pitch_at_points`, then the other measures of the cycle that contains the point, with its times
        as `cycle_start_s`, `cycle_opening_s` and `cycle_end_s`. All measures are NaN at a point outside every cycle.
    """
    import pandas as pd

    table = tabulate_cycle_points(_get_numeric_columns(cycles), read_intervals(textgrid, tier, label), points)
    return pd.DataFrame({"file": os.fspath(file or textgrid), **table})


def label_cycles(
    cycles: pd.DataFrame, textgrid: PathLike, *, tier: str | int | None = None, label: str | None = None
) -> pd.DataFrame:
    """Attach to each glottal cycle the labelled interval in which it starts.

    Parameters
    ----------
    cycles : DataFrame
        A table from `egg_cycles`, or a subset of its rows in any order.
    textgrid, tier, label
        As in `pitch_at_points`.

    Returns
    -------
    DataFrame
        A copy of `cycles` with the columns `interval` and `label`, which are empty for a cycle outside the selected
        intervals. With labels on several tiers, each tier gets a pair, such as `interval_words` and `label_words`.
    """
    labels = tabulate_labels(_get_numeric_columns(cycles)["time_s"], read_intervals(textgrid, tier, label))
    return cycles.assign(**labels).astype({name: "Int64" for name in labels if name.startswith("interval")})


def tabulate_track_points(track: PitchTrack, intervals: Sequence[Interval], point_count: int) -> Table:
    """Return the columns of `pitch_at_points`, without `file`.

    Examples
    --------
    >>> track = PitchTrack.from_f0([0.0, 0.1, 0.2, 0.3], [200, 200, 0, 0])
    >>> table = tabulate_track_points(track, [Interval("tones", 1, "ma", 0.0, 0.4)], 2)
    >>> table["f0_hz"].tolist(), table["f0_semitones"].tolist()
    ([200.0, nan], [12.0, nan])
    """
    table = _tabulate_point_times(intervals, point_count)
    times = table["time_s"]
    f0_hz = np.full(len(times), np.nan)
    if len(track):
        # A frame covers half a hop on either side, but a recording has no samples before time 0.
        half_hop_s = np.median(np.diff(track.times)) / 2 if len(track) > 1 else 0.0
        start_s = max(track.times[0] - half_hop_s, min(track.times[0], 0))
        is_covered = (times >= start_s) & (times <= track.times[-1] + half_hop_s)
        f0_hz[is_covered] = track.at(times[is_covered]).f0
    return table | _tabulate_f0(f0_hz)


def tabulate_cycle_points(cycles: Table, intervals: Sequence[Interval], point_count: int) -> Table:
    """Return the columns of `cycles_at_points`, without `file`, from the numeric columns of `egg_cycles`."""
    table = _tabulate_point_times(intervals, point_count)
    order = np.argsort(cycles["time_s"])
    starts = cycles["time_s"][order]
    ends = cycles["end_s"][order] if "end_s" in cycles else starts + 1 / cycles["f0_hz"][order]
    # In a table that was rounded or edited, an end may be NaN or lie after the next start.
    ends = np.fmin(np.fmax(ends, starts), np.append(starts, np.inf)[1:])
    indices = find_containing_interval(starts, ends, table["time_s"])
    measures = {name: np.append(column[order], np.nan)[indices] for name, column in cycles.items()}  # -1 gives NaN
    cycle_times = {new_name: measures.pop(name) for name, new_name in CYCLE_TIME_COLUMNS.items() if name in measures}
    table |= _tabulate_f0(measures["f0_hz"])
    return table | {name: column for name, column in measures.items() if name not in table} | cycle_times


def tabulate_labels(times: Floats, intervals: Sequence[Interval]) -> Table:
    """Return the columns that `label_cycles` adds, at `times` (s). Outside `intervals` they hold None and ""."""
    tiers = _group_by_tier(intervals) or {"": []}
    table: Table = {}
    for name, members in tiers.items():
        indices = find_containing_interval(*_get_boundaries(members), times)
        suffix = f"_{name}" if len(tiers) > 1 else ""
        table[f"interval{suffix}"] = np.array([*(interval.interval for interval in members), None], object)[indices]
        table[f"label{suffix}"] = np.array([*(interval.label for interval in members), ""], object)[indices]
    return table


def _tabulate_point_times(intervals: Sequence[Interval], point_count: int) -> Table:
    """Return the columns that identify the centre of each of the `point_count` equal parts of each interval."""
    if not isinstance(point_count, Integral) or not 1 <= point_count <= MAX_POINTS:
        raise ValueError(f"points must be an integer from 1 to {MAX_POINTS}; got {point_count!r}.")
    starts, ends = _get_boundaries(intervals)
    fractions = (np.arange(point_count) + 0.5) / point_count
    return {
        "tier": np.array([interval.tier for interval in intervals], object).repeat(point_count),
        "interval": np.array([interval.interval for interval in intervals], int).repeat(point_count),
        "label": np.array([interval.label for interval in intervals], object).repeat(point_count),
        "start_s": starts.repeat(point_count),
        "duration_s": (ends - starts).repeat(point_count),
        "point": np.tile(np.arange(1, point_count + 1), len(intervals)),
        "time_s": (starts[:, None] + np.outer(ends - starts, fractions)).ravel(),
    }


def _tabulate_f0(f0_hz: Floats) -> Table:
    """Return the columns of F0 in Hz and in semitones."""
    return {"f0_hz": f0_hz, "f0_semitones": 12 * np.log2(f0_hz / SEMITONE_REFERENCE_HZ)}


def _get_boundaries(intervals: Sequence[Interval]) -> tuple[Floats, Floats]:
    """Return the start times and the end times (s) of `intervals`."""
    return (
        np.array([interval.start_s for interval in intervals], float),
        np.array([interval.end_s for interval in intervals], float),
    )


def _group_by_tier(intervals: Sequence[Interval]) -> dict[str, list[Interval]]:
    """Split `intervals`, which are listed tier by tier. A duplicate tier name gets the suffix `_2`, `_3` and so on."""
    tiers: dict[str, list[Interval]] = {}
    for previous, interval in zip([None, *intervals], intervals):
        if (
            previous is None
            or interval.tier != previous.tier
            or interval.interval <= previous.interval
            or interval.start_s < previous.end_s
        ):
            name, occurrence = interval.tier, 1
            while name in tiers:
                occurrence += 1
                name = f"{interval.tier}_{occurrence}"
        tiers.setdefault(name, []).append(interval)
    return tiers


def _get_numeric_columns(cycles: pd.DataFrame) -> Table:
    """Validate a table of cycles, and return its numeric columns as float arrays."""
    column_names = list(getattr(cycles, "columns", ()))
    if "time_s" not in column_names or "f0_hz" not in column_names:
        raise ValueError(
            "cycles must be a DataFrame from egg_cycles, with the columns time_s and f0_hz; "
            f"got {type(cycles).__name__} with the columns {column_names}."
        )
    return {name: column.to_numpy(float, na_value=np.nan) for name, column in cycles.select_dtypes("number").items()}
