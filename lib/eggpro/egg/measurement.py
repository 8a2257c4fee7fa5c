"""Time closures to a fraction of a sample, and measure the opening and the quotients of each cycle.

Closures and openings are peaks of the EGG's derivative, as in `eggpro.egg.peakdet`. A cycle's measures depend only on
the signal and on its own two closures. Positions and periods are in samples, unless their names end in `_s`.
"""

import numpy as np

from eggpro.egg import peakdet
from eggpro.egg.config import CycleConfig, MeasurementConfig
from eggpro.egg.filters import compute_moving_average, compute_sliding_median, smooth_segment
from eggpro.egg.hum import is_mains_period_multiple
from eggpro.egg.preprocessing import Chunk
from eggpro.util.arrays import Floats, Ints
from eggpro.util.jit import compile_kernel

MAX_PEAKS = 6  # of one closure or opening
MIN_CYCLE_SAMPLES = 3  # a shorter cycle is not measured
SPLINE_MARGIN = 6  # samples beyond which the boundary conditions of a cubic spline are negligible
SPLINE_POLE = np.sqrt(3) - 2  # of the recursive filter that solves for a cubic spline
PEAKDET_SR = 44_100  # the rate for which peakdet's smoothing was chosen


# Closures


def time_closures(chunk: Chunk, candidates: np.ndarray, sign: int, config: CycleConfig) -> Floats:
    """Return the position of each of `candidates` by peakdet's rules, at the full rate. Noisy ones are smoothed."""
    limits, positions = config.measurement, candidates["position"]
    # The error of a peak's position grows with the noise and the square of the rise time, and falls with smoothing.
    rise_times = candidates["amplitude"] / candidates["slope"]
    noise = chunk.get_noise_levels(positions) / candidates["amplitude"]
    sigmas = (limits.closure_noise_weight * noise * (1 + noise / limits.high_noise_ratio) * rise_times**2) ** 0.4
    sigmas = np.minimum(sigmas, limits.max_closure_sigma_fraction * np.diff(positions, prepend=-np.inf))
    sigmas = compute_sliding_median(sigmas, limits.closure_sigma_radius).clip(max=limits.max_closure_sigma_s * chunk.sr)

    radii = np.maximum(chunk.sr / config.fmax, rise_times) + sigmas
    starts = np.maximum(candidates["start"], positions - radii).astype(int)
    stops = np.minimum(candidates["end"], positions + radii).astype(int) + 1
    peak_positions, peak_heights = _find_closing_peaks(sign * chunk.samples, starts, stops, sigmas)
    closures, heights = peakdet.merge_peaks(peak_positions, peak_heights, config.method)
    return np.where(heights > 0, closures, positions).clip(0, len(chunk.samples) - 1)


def _measure_closing_slopes(egg: Floats, closures: Floats, radius: int) -> Floats:
    """Return the highest peak of the unsmoothed derivative within `radius` of each closure, or else its value there."""
    indices = closures.astype(int)
    _, heights = _find_closing_peaks(egg, indices - radius, indices + radius + 1, np.zeros(len(indices)))
    differences = egg.take(indices + 1, mode="clip").astype(float) - egg.take(indices, mode="clip")
    return np.where(heights[:, 0] > 0, heights.max(axis=1), differences)


@compile_kernel(error_model="numpy")
def _find_closing_peaks(egg: Floats, starts: Ints, stops: Ints, sigmas: Floats) -> tuple[Floats, Floats]:
    """Return the positions and heights of the derivative's main peaks in each smoothed segment of `egg`.

    Both have shape (n_segments, MAX_PEAKS), and unused entries have a height of 0. Peakdet finds the peaks by
    oversampling a cubic spline. Here they are the falling zero crossings of its piecewise linear second derivative.
    """
    positions, heights = np.zeros((len(starts), MAX_PEAKS)), np.zeros((len(starts), MAX_PEAKS))
    for i in range(len(starts)):
        origin = starts[i] - SPLINE_MARGIN
        x = smooth_segment(egg, origin, stops[i] + SPLINE_MARGIN, sigmas[i])
        curvature = _compute_spline_curvature(x)
        max_height, count = 0.0, 0
        for is_max_known in (False, True):
            for k in range(SPLINE_MARGIN, len(x) - SPLINE_MARGIN):
                if curvature[k] > 0 >= curvature[k + 1]:
                    fraction = curvature[k] / (curvature[k] - curvature[k + 1])
                    height = x[k + 1] - x[k] - (2 * curvature[k] + curvature[k + 1]) / 6 + curvature[k] * fraction / 2
                    max_height = max(max_height, height)
                    is_main_peak = is_max_known and height > peakdet.CLOSING_PEAK_RATIO * max_height
                    if is_main_peak and (count < MAX_PEAKS - 1 or height == max_height):
                        column = min(count, MAX_PEAKS - 1)  # the last is reserved for the highest peak
                        positions[i, column], heights[i, column] = k + fraction + origin, height
                        count += 1
    return positions, heights


@compile_kernel
def _compute_spline_curvature(x: Floats) -> Floats:
    """Return the second derivative of the cubic spline through `x`; accurate from `SPLINE_MARGIN` inside its ends."""
    curvature, forward, backward = np.zeros(len(x)), 0.0, 0.0
    for k in range(1, len(x) - 1):
        curvature[k] = forward = 6 * (x[k - 1] - 2 * x[k] + x[k + 1]) + SPLINE_POLE * forward
    for k in range(len(x) - 2, 0, -1):
        curvature[k] = backward = SPLINE_POLE * (backward - curvature[k])
    return curvature


# Cycles


def compute_smoothing_radius(sr: int, smoothing_s: float | None) -> int:
    """Return the radius in samples of the moving average for openings; by default peakdet's 3 at 44.1 kHz."""
    if smoothing_s is None:
        return max(1, round(peakdet.DEFAULT_SMOOTHING * sr / PEAKDET_SR))
    return int(smoothing_s * sr / 2)


def measure_chunk_cycles(
    chunk: Chunk, starts_s: Floats, ends_s: Floats, sign: int, config: CycleConfig
) -> dict[str, Floats]:
    """Measure the cycles of one chunk.

    Parameters
    ----------
    chunk : Chunk
        The segment of the recording that contains the cycles.
    starts_s, ends_s : ndarray, shape (n_cycles,)
        The closures that bound each cycle, in seconds from the start of the recording.
    sign : int
        +1 if the signal rises when the folds close, and -1 if it falls.
    config : CycleConfig
        The options and thresholds.

    Returns
    -------
    dict of ndarray, each of shape (n_cycles,)
        The columns that `eggpro.egg_cycles` documents.
    """
    egg, periods_s = sign * chunk.samples, ends_s - starts_s
    starts, ends = starts_s * chunk.sr - chunk.start, ends_s * chunk.sr - chunk.start
    noise = chunk.get_noise_levels(starts) if config.smoothing_s is None else np.zeros(len(starts))
    settings = chunk.sr, compute_smoothing_radius(chunk.sr, config.smoothing_s), float(config.level), config.measurement
    measures, positions, heights = _measure_openings(egg, starts, ends, noise, *settings)

    # A harmonic of a very steady voice can be taken for hum. Subtracting it then raises the total variation.
    rows = np.flatnonzero(is_mains_period_multiple(periods_s, config.hum) & (chunk.get_hum_amplitudes(starts) > 0))
    if len(rows):
        raw_results = _measure_openings(sign * chunk.raw_samples, starts[rows], ends[rows], noise[rows], *settings)
        is_raw_smoother = raw_results[0][:, -1] < measures[rows, -1]
        for result, raw_result in zip((measures, positions, heights), raw_results):
            result[rows[is_raw_smoother]] = raw_result[is_raw_smoother]

    open_quotients, hybrid_quotients, threshold_quotients, _ = measures.T
    openings, opening_heights = peakdet.merge_peaks(positions, heights, config.method)
    peak_radius = round(config.measurement.closure_peak_radius_s * chunk.sr)
    return {
        "time_s": starts_s,
        "f0_hz": 1 / periods_s,
        "open_quotient": open_quotients,
        "contact_quotient": 1 - open_quotients,
        "open_quotient_peaks": np.where(opening_heights > 0, (ends - openings) / (ends - starts), np.nan),
        "peak_amplitude": chunk.sr * _measure_closing_slopes(egg, starts, peak_radius),
        "opening_s": ends_s - open_quotients * periods_s,
        "end_s": ends_s,
        "open_quotient_hybrid": hybrid_quotients,
        "open_quotient_threshold": threshold_quotients,
    }


@compile_kernel(error_model="numpy")
def _measure_openings(
    egg: Floats,
    starts: Floats,
    ends: Floats,
    noise: Floats,
    sr: int,
    radius: int,
    level: float,
    config: MeasurementConfig,
) -> tuple[Floats, Floats, Floats]:
    """Return the measures of each cycle, and the positions and heights of its opening's peaks.

    The measures have shape (n_cycles, 4): the open quotient by the derivative's minimum, and the three results of
    `_measure_by_level`. The peaks are arranged as those of `_find_closing_peaks`.
    """
    measures = np.full((len(starts), 4), np.nan)
    positions, heights = np.zeros((len(starts), MAX_PEAKS)), np.zeros((len(starts), MAX_PEAKS))
    for i in range(len(starts)):
        period = ends[i] - starts[i]
        if period < MIN_CYCLE_SAMPLES:
            continue
        baseline_length = int(min(config.baseline_fraction * period, config.max_baseline_s * sr)) + 1
        origin = int(starts[i]) - baseline_length
        start, end = starts[i] - origin, ends[i] - origin

        sigma = _compute_opening_sigma(egg[int(starts[i]) : int(ends[i]) + 1], period, noise[i], radius, config)
        x = smooth_segment(egg, origin - radius, int(ends[i]) + 3 + radius, min(sigma, config.max_opening_sigma_s * sr))
        x = compute_moving_average(x, radius)[radius : len(x) - radius]
        _remove_drift(x, start, end, baseline_length)

        falls = x[:-1] - x[1:]  # the negated derivative
        opening = _interpolate_peak(falls, int(start) + 1 + falls[int(start) + 1 : int(end)].argmax())
        measures[i, 0] = (end - opening) / period
        measures[i, 1], measures[i, 2], measures[i, 3] = _measure_by_level(x, start, end, level)
        max_width = min(config.max_peak_width_fraction * period, config.max_peak_width_s * sr)
        _find_opening_peaks(falls, start, end, int(opening), max_width, config, positions[i], heights[i])
        positions[i] += origin
    return measures, positions, heights


@compile_kernel(error_model="numpy")
def _compute_opening_sigma(cycle: Floats, period: float, noise: float, radius: int, config: MeasurementConfig) -> float:
    """Return the Gaussian sigma that the `noise` level requires beyond a moving average of `radius`; 0 if none."""
    minimum, maximum = np.inf, -np.inf
    for sample in cycle:
        minimum, maximum = min(minimum, sample), max(maximum, sample)
    if maximum <= minimum:
        return 0.0
    sigma = (config.opening_noise_weight * noise / (maximum - minimum) * period**2) ** 0.4
    sigma = min(sigma, config.max_opening_sigma_fraction * period)
    return np.sqrt(max(sigma**2 - (radius + 0.5) ** 2 / 2, 0.0))


@compile_kernel(error_model="numpy")
def _remove_drift(x: Floats, start: float, end: float, baseline_length: int) -> None:
    """Subtract a line from `x` in place, so that the `baseline_length` samples before both closures have equal means.

    Unlike a high-pass filter, this preserves the shape of a steady cycle of any period.
    """
    difference = 0.0
    for lag in range(1, baseline_length + 1):
        difference += _interpolate_sample(x, end - lag) - _interpolate_sample(x, start - lag)
    drift_slope = difference / baseline_length / (end - start)
    x -= drift_slope * np.arange(len(x))


@compile_kernel
def _interpolate_sample(x: Floats, position: float) -> float:
    """Return `x` at a fractional `position`, by linear interpolation."""
    k = int(position)
    return x[k] + (position - k) * (x[k + 1] - x[k])


@compile_kernel(error_model="numpy")
def _interpolate_peak(falls: Floats, k: int) -> float:
    """Return the position of the peak at `falls[k]`, by parabolic interpolation. `falls[k]` itself lies at k + 0.5."""
    before, centre, after = falls[k - 1], falls[k], falls[k + 1]
    if centre <= before or centre < after:
        return k + 0.5
    return k + 0.5 + 0.5 * (after - before) / (2 * centre - before - after)


@compile_kernel(error_model="numpy")
def _find_opening_peaks(
    falls: Floats,
    start: float,
    end: float,
    main_peak: int,
    max_width: float,
    config: MeasurementConfig,
    positions: Floats,
    heights: Floats,
) -> None:
    """Write the peaks of `falls` that form a cycle's opening to `positions` and `heights`, unless it is ambiguous.

    It is ambiguous if the peak at index `main_peak` is wider than `max_width`, or if a peak further away than that is
    prominent or almost as high.
    """
    guard = config.guard_fraction * (end - start)
    first, last, max_height = int(start + guard) + 1, int(end - guard) - 1, falls[main_peak]
    left = right = main_peak
    while left > first and falls[left - 1] > config.peak_width_level * max_height:
        left -= 1
    while right < last and falls[right + 1] > config.peak_width_level * max_height:
        right += 1
    if max_height <= 0 or not first <= main_peak <= last or right - left > max_width:
        return
    count = 0
    for k in range(first, last + 1):
        if falls[k] > peakdet.OPENING_PEAK_RATIO * max_height and falls[k - 1] < falls[k] >= falls[k + 1]:
            if abs(k - main_peak) > max_width:
                before, after = falls[max(first, int(k - max_width)) : k], falls[k : min(last, int(k + max_width)) + 1]
                is_prominent = len(before) > 0 and max(before.min(), after.min()) < config.prominence_level * falls[k]
                if is_prominent or falls[k] > config.max_secondary_peak_ratio * max_height:
                    heights[:] = 0
                    return
            elif count < MAX_PEAKS or k == main_peak:
                column = min(count, MAX_PEAKS - 1)
                positions[column], heights[column] = _interpolate_peak(falls, k), falls[k]
                count += 1


@compile_kernel(error_model="numpy")
def _measure_by_level(x: Floats, start: float, end: float, level: float) -> tuple[float, float, float]:
    """Return a cycle's hybrid and threshold quotients at `level`, and its total variation over twice its amplitude."""
    # The amplitude is that of the largest fall, since the cycle ends part of the way up the next closing edge.
    running_max = peak = trough = int(start)
    total_variation = 0.0
    for k in range(int(start) + 1, int(end) + 1):
        total_variation += abs(x[k] - x[k - 1])
        if x[k] > x[running_max]:
            running_max = k
        if x[running_max] - x[k] > x[peak] - x[trough]:
            peak, trough = running_max, k
    amplitude, period = x[peak] - x[trough], end - start
    if amplitude <= 0:
        return np.nan, np.nan, np.nan
    threshold = x[trough] + level * amplitude

    k = peak
    while k + 1 < trough and x[k + 1] > threshold:
        k += 1
    opening = k + (x[k] - threshold) / (x[k] - x[k + 1])

    open_duration = 0.0
    for k in range(int(start), int(end) + 1):
        left, right = max(float(k), start), min(k + 1.0, end)
        left_value, right_value = _interpolate_sample(x, left), _interpolate_sample(x, right)
        low, high = min(left_value, right_value), max(left_value, right_value)
        if high <= threshold:
            open_duration += right - left
        elif low < threshold:
            open_duration += (right - left) * (threshold - low) / (high - low)
    return min((end - opening) / period, 1.0), open_duration / period, total_variation / (2 * amplitude)
