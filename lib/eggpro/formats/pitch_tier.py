"""Convert a list of voiced points, such as a PitchTier, to a track with unvoiced frames.

A PitchTier stores neither a hop nor voicing, so both are inferred from the spacing of its points.
"""

import numpy as np

from eggpro.track import PitchTrack
from eggpro.util.arrays import Bools, Floats, find_nearest_indices

DEFAULT_HOP_S = 0.01
MIN_HOP_S = 1e-4
MAX_INSERTED_FRAMES = 5_000_000  # fourteen hours at the default hop
MIN_UNVOICED_GAP_HOPS = 1.75  # between unevenly spaced points, a longer gap is an unvoiced segment
MAX_INTERPOLATED_GAP_S = 0.1  # next to a manually placed point
TIME_TOLERANCE_S = 2e-6  # tools write times with six decimals
GRID_TOLERANCE_HOPS = 0.01  # a point this close to a frame is on the frame grid

# About 90% of a tracker's gaps equal its hop. After stylisation, at most 40% are equal.
MAX_REGULAR_GAP_DEVIATION = 0.25  # relative to the hop; consecutive glottal cycles stay within this
MIN_REGULAR_GAP_FRACTION = 0.6
MIN_REGULAR_GAP_COUNT = 3
MAX_TYPICAL_HOP_S = 0.017
MIN_INTEGER_GAP_FRACTION = 0.9  # of the gaps must be integer multiples of a hop above `MAX_TYPICAL_HOP_S`
COLLINEAR_TOLERANCE_SEMITONES = 0.05  # stylisation removes a point this close to the line between its neighbours


def convert_points_to_track(
    times: Floats, f0: Floats, start_s: float, end_s: float, *, fallback_hop_s: float | None = None
) -> PitchTrack:
    """Convert the points of a PitchTier, which may have been edited or stylised in Praat, to a track.

    A frame whose point is missing is unvoiced. Between points that were moved, drawn or stylised, F0 is interpolated
    linearly, as in Praat.

    Parameters
    ----------
    times, f0 : ndarray, shape (n_points,)
        Ascending times in seconds, and F0 in Hz. Points without a positive F0 are ignored.
    start_s, end_s : float
        Time domain of the tier.
    fallback_hop_s : float, optional
        The tracker's hop in seconds, for points whose spacing shows none. Without it, all their gaps are voiced.

    Returns
    -------
    PitchTrack
        One frame per hop from `start_s` to `end_s`, and one for each point between those frames.
    """
    times, f0 = times[f0 > 0], f0[f0 > 0]
    if len(times) == 0:
        frame_times = _make_frame_grid(start_s, end_s, start_s, DEFAULT_HOP_S, 0)
        return PitchTrack.from_f0(frame_times, np.zeros(len(frame_times)))
    points = PitchTrack.from_f0(times, f0)
    start_s, end_s = min(start_s, times[0]), max(end_s, times[-1])
    estimated_hop_s = _estimate_hop(times, f0)
    hop_s = estimated_hop_s or fallback_hop_s
    if hop_s is None:
        frame_times = _make_frame_grid(start_s, end_s, start_s, DEFAULT_HOP_S, len(times))
        return _insert_grid_frames(points, frame_times, DEFAULT_HOP_S, is_voiced_gap=np.ones(len(times) - 1, bool))
    for origin_s in (start_s, times[len(times) // 2]):  # eggpro's grid begins at the start, and Praat's is centred
        is_on_grid = _is_near_integer((times - origin_s) / hop_s)
        if is_on_grid.mean() > 0.5 or estimated_hop_s is None:
            frame_times = _make_frame_grid(start_s, end_s, origin_s, hop_s, len(times))
            return _insert_grid_frames(points, frame_times, hop_s, _classify_gaps(times, is_on_grid, hop_s))
    return insert_unvoiced_frames(points, start_s, end_s)  # there is no grid, as with one point per glottal cycle


def insert_unvoiced_frames(track: PitchTrack, start_s: float, end_s: float) -> PitchTrack:
    """Fill the gaps of `track`, and extend it to `start_s` and `end_s`, with unvoiced frames at its median hop."""
    hop_s = max(float(np.median(np.diff(track.times))), MIN_HOP_S) if len(track) > 1 else DEFAULT_HOP_S
    edges_s = np.concatenate([[start_s - hop_s], track.times, [end_s + hop_s]])
    is_unvoiced_gap = np.diff(edges_s) > MIN_UNVOICED_GAP_HOPS * hop_s
    if not is_unvoiced_gap.any():
        return track
    _validate_frame_count(start_s, end_s, hop_s, len(track))
    gaps = zip(edges_s[:-1][is_unvoiced_gap], edges_s[1:][is_unvoiced_gap])
    times = np.concatenate([np.linspace(left, right, round((right - left) / hop_s) + 1)[1:-1] for left, right in gaps])
    return insert_frames(track, times, np.zeros(len(times)))


def insert_frames(track: PitchTrack, times: Floats, f0: Floats) -> PitchTrack:
    """Return `track` with additional frames at `times` (s), which must be new. They are unvoiced where `f0` is 0."""
    all_times = np.append(track.times, times)
    order = np.argsort(all_times)
    confidence = np.append(track.confidence, f0 > 0)
    return PitchTrack.from_f0(all_times[order], np.append(track.f0, f0)[order], confidence[order])


def is_stylised(times: Floats, f0: Floats) -> bool:
    """Return whether the points (s, Hz) are the vertices of a piecewise linear contour instead of tracker frames."""
    return len(times) > 1 and _estimate_hop(times, f0) is None


def _estimate_hop(times: Floats, f0: Floats) -> float | None:
    """Return the modal gap in seconds if it is a tracker's hop, or None for a stylised or manually drawn contour."""
    gaps_s = np.diff(times)
    if len(gaps_s) == 0:
        return None
    quantised_gaps = np.round(gaps_s / MIN_HOP_S)
    values, counts = np.unique(quantised_gaps, return_counts=True)
    mode_s = np.sort(gaps_s[quantised_gaps == values[counts.argmax()]])[counts.max() // 2]

    is_regular = np.abs(gaps_s - mode_s) < MAX_REGULAR_GAP_DEVIATION * mode_s
    is_hop = is_regular.mean() > MIN_REGULAR_GAP_FRACTION and is_regular.sum() >= MIN_REGULAR_GAP_COUNT
    if mode_s > MAX_TYPICAL_HOP_S:  # stylising a smooth contour leaves gaps that are similar, but not equal
        is_hop &= _is_near_integer(gaps_s / mode_s).mean() > MIN_INTEGER_GAP_FRACTION
    else:  # stylisation would have removed a collinear point
        is_collinear = np.abs(12 * np.log2(2 * f0[1:-1] / (f0[:-2] + f0[2:]))) < COLLINEAR_TOLERANCE_SEMITONES
        is_hop |= (is_collinear & is_regular[:-1] & is_regular[1:]).any()
    hop_s = gaps_s[np.abs(gaps_s - mode_s) < TIME_TOLERANCE_S].mean()
    return float(f"{hop_s:.11g}") if is_hop else None  # drops the rounding error, so that times round-trip exactly


def _is_near_integer(values: Floats) -> Bools:
    return np.abs(values - np.round(values)) < GRID_TOLERANCE_HOPS


def _make_frame_grid(start_s: float, end_s: float, origin_s: float, hop_s: float, point_count: int) -> Floats:
    """Return the times from `start_s` to `end_s` that are an integer number of hops from `origin_s`."""
    _validate_frame_count(start_s, end_s, hop_s, point_count)
    first_index = np.ceil((start_s - origin_s) / hop_s - GRID_TOLERANCE_HOPS)
    last_index = np.floor((end_s - origin_s) / hop_s + GRID_TOLERANCE_HOPS)
    return origin_s + np.arange(first_index, max(first_index, last_index) + 1) * hop_s


def _classify_gaps(times: Floats, is_on_grid: Bools, hop_s: float) -> Bools:
    """Return whether each gap between consecutive points is voiced, shape (n_points - 1,)."""
    gaps_s = np.diff(times)
    is_short = gaps_s < (2 - 2 * GRID_TOLERANCE_HOPS) * hop_s  # at two hops, a frame is missing
    # A dragged point stays next to a point on the grid. One that was drawn in an unvoiced segment does not.
    has_grid_neighbour = np.append(False, is_short & is_on_grid[:-1]) | np.append(is_short & is_on_grid[1:], False)
    is_drawn = ~is_on_grid & ~has_grid_neighbour
    return is_short | ((is_drawn[:-1] | is_drawn[1:]) & (gaps_s <= MAX_INTERPOLATED_GAP_S + TIME_TOLERANCE_S))


def _insert_grid_frames(points: PitchTrack, frame_times: Floats, hop_s: float, is_voiced_gap: Bools) -> PitchTrack:
    """Insert the frames that have no point. They are voiced inside a voiced gap or within half a hop of a point."""
    nearest = find_nearest_indices(points.times, frame_times)
    distances_s = np.abs(frame_times - points.times[nearest])
    f0 = np.where(distances_s < hop_s / 2, points.f0_filled[nearest], 0)
    is_interpolated = np.concatenate([[False], is_voiced_gap, [False]])[np.searchsorted(points.times, frame_times)]
    f0[is_interpolated] = np.interp(frame_times[is_interpolated], points.times, points.f0_filled)
    is_missing = distances_s >= GRID_TOLERANCE_HOPS * hop_s
    return insert_frames(points, frame_times[is_missing], f0[is_missing])


def _validate_frame_count(start_s: float, end_s: float, hop_s: float, point_count: int) -> None:
    if not (end_s - start_s) / hop_s - point_count <= MAX_INSERTED_FRAMES:  # also rejects NaN
        raise ValueError(
            f"the range from {start_s:g} to {end_s:g} s at a hop of {hop_s:g} s would need more than "
            f"{MAX_INSERTED_FRAMES:,} unvoiced frames. Check the start and end times."
        )
