"""Find glottal closures and openings at the peaks of an EGG's derivative, as the program peakdet does.

This reproduces the original, including its quirks; `eggpro.egg.cycles` adapts the method to whole recordings. The
signal must rise when the vocal folds close. Notebook 04 shows the steps.

References
----------
Michaud (2004), Phonetica 61. The thresholds follow Henrich et al. (2004), JASA 115.
"""

from typing import Literal, get_args

import numpy as np

from eggpro.track import PitchTrack
from eggpro.util.arrays import Floats, Ints, divide_or_fill, make_batch_slices, round_half_up

PeakMethod = Literal["highest", "first", "last", "barycentre"]
PEAK_METHODS = get_args(PeakMethod)
OVERSAMPLING = 100
DEFAULT_SMOOTHING = 3  # the radius of the moving average, in samples
CLOSING_PEAK_RATIO = 0.5  # a secondary peak counts if it exceeds this fraction of the highest
OPENING_PEAK_RATIO = 0.7
OPENING_GUARD = 8  # samples at each end of a cycle in which no opening peak is accepted
BATCH_SAMPLES = 5000  # oversampled at a time


def compute_smoothed_derivative(egg: Floats, smoothing: int = DEFAULT_SMOOTHING) -> Floats:
    """Compute the first difference of an EGG, under a moving average.

    Parameters
    ----------
    egg : ndarray, shape (n_samples,)
        The signal.
    smoothing : int
        The radius of the moving average in samples. That many values at each end are not smoothed.

    Returns
    -------
    ndarray, shape (n_samples - 1,)
        The derivative in signal units per sample.
    """
    slope = np.diff(egg)
    width = 2 * smoothing + 1
    if smoothing and len(slope) >= width:
        # A sum of differences telescopes, which preserves the exact ties of quiet 16-bit signals.
        slope[smoothing:-smoothing] = (egg[width:] - egg[:-width]) / width
    return slope


def find_closures(
    egg: Floats,
    sr: int,
    *,
    method: PeakMethod = "first",
    smoothing: int = DEFAULT_SMOOTHING,
    fmax: float = 500.0,
    extrapolate: bool = True,
) -> tuple[Floats, Floats]:
    """Find the glottal closure instants: the peaks of the derivative in the regions where it exceeds a threshold.

    That is the magnitude of the smoothed derivative's minimum, or a quarter of its maximum, whichever is smaller.

    Parameters
    ----------
    egg : ndarray, shape (n_samples,)
        The signal, which rises when the folds close.
    sr : int
        Sample rate in Hz.
    method : {"highest", "first", "last", "barycentre"}
        The rule for a closure with several peaks.
    smoothing : int
        The radius in samples of the moving average under which regions are found.
    fmax : float
        Peaks less than `1 / fmax` seconds apart are one closure.
    extrapolate : bool
        Extend the spline by one sample before each region, as the classic program does. This can inflate a peak.
        Michaud's present version does not extrapolate.

    Returns
    -------
    closures : ndarray, shape (n_closures,)
        Times in seconds. As in the original, they are one sample late, or two with `extrapolate`.
    amplitudes : ndarray, shape (n_closures,)
        The peak of the derivative at each closure, in signal units per sample.

    References
    ----------
    Michaud (2004), Phonetica 61.
    """
    slope = compute_smoothed_derivative(egg, smoothing)
    if len(slope) < 3:
        return np.zeros(0), np.zeros(0)
    regions = _find_regions(slope, threshold=min(-slope.min(), slope.max() / 4))
    positions, heights = _locate_region_peaks(egg, regions, method, OVERSAMPLING, CLOSING_PEAK_RATIO, extrapolate)
    times = positions / sr
    starts = np.flatnonzero(np.diff(times, prepend=-np.inf) >= 1 / fmax)
    stops = np.append(starts[1:], len(times))
    closures, amplitudes = times[starts], heights[starts]
    for i in np.flatnonzero(stops - starts > 1):
        cluster = slice(starts[i], stops[i])
        closures[i], amplitudes[i] = merge_peaks(times[cluster], heights[cluster], method)
    return closures, amplitudes


def compute_open_quotients(
    egg: Floats, slope: Floats, starts: Floats, ends: Floats, sr: int, method: PeakMethod
) -> tuple[Floats, Floats]:
    """Compute the open quotient of each cycle, from the minimum of the derivative and from its negative peaks.

    Parameters
    ----------
    egg : ndarray, shape (n_samples,)
        The signal, which rises when the folds close.
    slope : ndarray, shape (n_samples - 1,)
        Its derivative, smoothed or not.
    starts, ends : ndarray, shape (n_cycles,)
        The closures that bound each cycle, in seconds.
    sr : int
        Sample rate in Hz.
    method : {"highest", "first", "last", "barycentre"}
        The rule for an opening with several peaks.

    Returns
    -------
    by_minimum, by_peaks : ndarray, shape (n_cycles,)
        Quotients from 0 to 1. `by_peaks` is NaN for a cycle without an opening peak.

    References
    ----------
    Michaud (2004), Phonetica 61.
    """
    by_minimum, by_peaks = np.zeros(len(starts)), np.full(len(starts), np.nan)
    start_indices, end_indices = round_half_up(sr * starts), round_half_up(sr * ends)
    regions = [np.zeros((0, 2), int)]
    for i, (start, end) in enumerate(zip(start_indices.tolist(), end_indices.tolist())):
        falls = -slope[start - 1 : end]
        by_minimum[i] = (end - start - falls.argmax() - 1) / (end - start)
        if len(falls) > 2 * OPENING_GUARD:
            falls[:OPENING_GUARD] = falls[-OPENING_GUARD:] = 0
        regions.append(_find_regions(falls, OPENING_PEAK_RATIO * falls.max()) + (start - 1))
    positions, heights = _locate_region_peaks(-egg, np.concatenate(regions), method, 1, OPENING_PEAK_RATIO)
    offsets = np.cumsum([len(cycle_regions) for cycle_regions in regions])
    for i in np.flatnonzero(np.diff(offsets)).tolist():
        rows = slice(offsets[i], offsets[i + 1])
        opening, _ = merge_peaks(positions[rows], heights[rows], method)
        by_peaks[i] = (end_indices[i] - 1 - opening) / (end_indices[i] - start_indices[i])
    return by_minimum, by_peaks


def compute_frame_f0(
    closures: Floats, n_samples: int, sr: int, max_period_s: float = np.inf, *, mid_cycle: bool = False
) -> PitchTrack:
    """Convert closures to F0 every 10 ms, as EGGCodec's authors do.

    A frame's F0 is the inverse of the mean period within 15 ms of it. A frame with fewer than two periods is unvoiced.

    Parameters
    ----------
    closures : ndarray, shape (n_closures,)
        Sorted times in seconds.
    n_samples : int
        The length of the signal.
    sr : int
        Its sample rate in Hz.
    max_period_s : float
        Longer periods are excluded. The authors count an unvoiced segment as one long period.
    mid_cycle : bool
        Assign each period to its midpoint. The authors assign it to its end, which delays the track by half a period.

    Returns
    -------
    PitchTrack
    """
    periods_s = np.diff(closures)
    keep_mask = periods_s <= max_period_s
    period_times_s = closures[1:] - periods_s / 2 if mid_cycle else closures[1:]
    period_indices = round_half_up(sr * period_times_s[keep_mask]) - 1
    hop, radius = sr // 100, 3 * sr // 200
    centres = hop * np.arange((n_samples + 2 * radius) // hop)
    starts = np.searchsorted(period_indices, centres - radius)
    stops = np.searchsorted(period_indices, centres + radius, "right")
    cumulative_s = np.append(0, np.cumsum(periods_s[keep_mask]))
    counts = stops - starts
    f0_hz = np.divide(counts, cumulative_s[stops] - cumulative_s[starts], out=np.zeros(len(counts)), where=counts >= 2)
    return PitchTrack.from_f0(centres / sr, f0_hz)


def merge_peaks(positions: Floats, heights: Floats, method: PeakMethod) -> tuple[Floats, Floats]:
    """Reduce the peaks of a closure or an opening to one position and one height.

    Parameters
    ----------
    positions, heights : ndarray, shape (..., n_peaks)
        The peaks in order of time. Rows with fewer peaks are padded with a height of 0.
    method : {"highest", "first", "last", "barycentre"}
        The peak to select. "barycentre" takes the height of the highest, and a weighted mean of the positions.

    Returns
    -------
    position, height : ndarray, shape (...)
    """
    indices = np.arange(heights.shape[-1])
    if method == "first":
        is_selected = indices == 0
    elif method == "last":
        is_selected = indices == np.count_nonzero(heights, axis=-1, keepdims=True) - 1
    else:
        is_selected = indices == heights.argmax(axis=-1, keepdims=True)
    position, height = (positions * is_selected).sum(axis=-1), (heights * is_selected).sum(axis=-1)
    if method == "barycentre":
        position = _compute_barycentre(position, positions, divide_or_fill(heights * ~is_selected, height[..., None]))
    return position, height


def _find_regions(curve: Floats, threshold: float) -> Ints:
    """Return the first and last index of each region above `threshold`. A dip of one sample does not split one."""
    is_high = curve > threshold
    is_low = ~is_high[1:-1]
    starts = 1 + np.flatnonzero(~is_high[:-2] & is_low & is_high[2:])
    ends = 1 + np.flatnonzero(is_high[:-2] & is_low & ~is_high[2:])
    if len(starts) == 0:
        return np.column_stack([np.zeros_like(ends[:1]), ends[:1]])
    ends = ends[ends > starts[0]]
    return np.column_stack([starts[: len(ends)], ends])


def _locate_region_peaks(
    x: Floats, regions: Ints, method: PeakMethod, oversampling: int, peak_ratio: float, extrapolate: bool = False
) -> tuple[Floats, Floats]:
    """Return the position (samples) and the height of the derivative's peak in each region of `x`.

    Regions of equal length are oversampled together, by a not-a-knot cubic spline.
    """
    from scipy.interpolate import CubicSpline  # slow to import, and other modules need only the rest of this one

    positions, heights = np.zeros(len(regions)), np.zeros(len(regions))
    lengths = regions[:, 1] - regions[:, 0] + 1
    for length in set(lengths.tolist()):
        rows_of_length = np.flatnonzero(lengths == length)
        for batch in make_batch_slices(len(rows_of_length), 1 + BATCH_SAMPLES // length):
            rows = rows_of_length[batch]
            segments = x[regions[rows, :1] + np.arange(length)]
            if oversampling > 1:
                grid = np.arange(1 - oversampling if extrapolate else 0, oversampling * (length - 1) + 1) / oversampling
                segments = CubicSpline(np.arange(length), segments, axis=1)(grid)
            positions[rows], heights[rows] = _select_row_peaks(np.diff(segments), method, peak_ratio)
    return (positions + 1) / oversampling + regions[:, 0] + 1, oversampling * heights


def _select_row_peaks(slopes: Floats, method: PeakMethod, peak_ratio: float) -> tuple[Floats, Floats]:
    """Return the position and the height of each row's maximum, or of the local maximum that `method` selects.

    As in the original, "first" and "last" select among the secondary peaks, and never the highest.
    """
    positions, heights = slopes.argmax(axis=1).astype(float), slopes.max(axis=1)
    inner = slopes[:, 1:-1]
    is_peak = (inner > slopes[:, :-2]) & (inner > slopes[:, 2:]) & (inner > peak_ratio * heights[:, None])
    for row in np.flatnonzero(is_peak.sum(axis=1) > 1):
        peaks = 1 + np.flatnonzero(is_peak[row])
        highest = slopes[row, peaks].argmax()
        secondary = np.delete(peaks, highest)
        heights[row] = slopes[row, peaks[highest]]
        if method == "barycentre":
            positions[row] = _compute_barycentre(positions[row], secondary, slopes[row, secondary] / heights[row])
        elif method != "highest":
            selected = secondary[0 if method == "first" else -1]
            positions[row], heights[row] = selected, slopes[row, selected]
    return positions, heights


def _compute_barycentre(position: Floats, other_positions: Floats | Ints, height_ratios: Floats) -> Floats:
    """Shift the highest peak's `position` towards each other peak in turn. The others lie along the last axis."""
    weight = 1.0
    for other_position, height_ratio in zip(other_positions.T, height_ratios.T):
        position = position + height_ratio * (other_position - position) / (2 * weight)
        weight = weight + height_ratio
    return position
