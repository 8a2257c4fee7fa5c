"""Detect glottal closures in the EGG network's activations, and refine their timing from the waveform.

The network locates a closure to within about one sample, which appears as jitter even in a steady vowel. The lag that
maximises the correlation of consecutive cycles is far more precise, but does not locate the closures. A weighted least
squares fit combines the two. Positions and periods are in samples at 16 kHz.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eggpro.util.arrays import (
    Bools,
    Floats,
    Ints,
    apply_sigmoid,
    compute_vertex_offset,
    find_containing_interval,
    find_nearest_indices,
    find_true_runs,
    make_batch_slices,
    slice_with_padding,
)

# Detection. A candidate's mass is the area of its activation peak, relative to that of a training target.
CLOSURE_TARGET_SIGMA = 3.0  # the training target is a Gaussian of height 1 at each closure
MIN_STRONG_MASS, MIN_WEAK_MASS = 0.5, 0.25
PEAK_RADIUS = 12  # of the smoothing kernel; activation peaks closer than this are one candidate
NARROW_PEAK_RADIUS = 5  # the same for short cycles
MAX_SHORT_PERIOD = 32  # F0 from 500 Hz up
MIN_SHORT_CYCLES = 4  # consecutive ones; fewer may be the modes of one closure's peak
MAX_PERIOD = 400
LOCAL_PERIOD_RADIUS = 800  # more distant cycles do not contribute to the local period
LOCAL_PERIOD_CYCLES = 4  # maximum on each side
MAX_SUPPRESSION_NEIGHBOURS = 5  # on each side
MIN_GAP_PERIODS, MAX_GAP_PERIODS = 0.6, 1.5  # between consecutive closures of one run

# Refinement. The mismatch of two cycles is 1 minus their correlation.
LAG_RADIUS = 10  # lags searched on each side of the network's period
PRE_CLOSURE_FRACTION = 0.25  # of a cycle's window that precedes its closure, so that it emphasises the excitation
UNIT_WEIGHT_MISMATCH = 0.1  # at this mismatch, a measured period has the same weight as the network's closure
MAX_MISMATCH = 0.5
MAX_WEIGHT = 1000.0


def pick_closures(logits: Floats) -> Floats:
    """Select one closure per cycle from the network's activations.

    A strong candidate is kept if it is near a pair of strong ones, which excludes isolated clicks. A weak candidate is
    kept if it also continues a periodic run that contains a strong one.

    Parameters
    ----------
    logits : ndarray, shape (n_samples,)
        The network's closure output, at 16 kHz.

    Returns
    -------
    ndarray, shape (n_closures,)
        Fractional sample positions, in ascending order.
    """
    positions, masses = find_closure_candidates(logits, MIN_WEAK_MASS)
    periods = _estimate_local_periods(positions[masses > MIN_STRONG_MASS], positions)
    indices = np.flatnonzero(np.isfinite(periods))
    indices = indices[suppress_weaker_candidates(positions[indices], masses[indices], periods[indices])]
    positions, masses, periods = positions[indices], masses[indices], periods[indices]
    run_ids = np.cumsum(np.diff(positions, prepend=-np.inf) > MAX_GAP_PERIODS * periods)
    return positions[np.isin(run_ids, run_ids[masses > MIN_STRONG_MASS])]


def find_closure_candidates(logits: Floats, min_mass: float) -> tuple[Floats, Floats]:
    """Find the peaks of the smoothed closure activation.

    A wide kernel merges the modes of an uncertain closure, but also the closures of a high voice. So where a narrow
    kernel resolves a run of short cycles, its peaks are used instead.

    Parameters
    ----------
    logits : ndarray, shape (n_samples,)
        The network's closure output, at 16 kHz.
    min_mass : float
        The mass that a peak must exceed. A training target has a mass of about 1.

    Returns
    -------
    positions, masses : ndarray, shape (n_candidates,)
        Fractional sample positions in ascending order, and the mass at each.
    """
    activation = apply_sigmoid(logits)
    positions, mass = _find_smoothed_peaks(activation, PEAK_RADIUS, min_mass)
    narrow_positions, _ = _find_smoothed_peaks(activation, NARROW_PEAK_RADIUS, min_mass / 2)
    runs = find_true_runs(np.diff(narrow_positions) < MAX_SHORT_PERIOD)
    starts, ends = (narrow_positions[runs[runs[:, 1] - runs[:, 0] >= MIN_SHORT_CYCLES]] + [-PEAK_RADIUS, PEAK_RADIUS]).T
    positions = np.union1d(
        positions[find_containing_interval(starts, ends, positions) < 0],
        narrow_positions[find_containing_interval(starts, ends, narrow_positions) >= 0],
    )
    masses = _compute_local_max(mass, np.round(positions).astype(int), PEAK_RADIUS)
    return positions[masses > min_mass], masses[masses > min_mass]


def _find_smoothed_peaks(activation: Floats, radius: int, min_mass: float) -> tuple[Floats, Floats]:
    """Smooth `activation` within `radius`, and return the positions of its maxima above `min_mass`, and its mass."""
    kernel = np.cos(np.linspace(-1.3, 1.3, 2 * radius + 1), dtype=np.float32)
    mass = np.convolve(activation, kernel, "same") / (CLOSURE_TARGET_SIGMA * np.sqrt(2 * np.pi))
    interior = mass[1:-1]
    peaks = 1 + np.flatnonzero((interior > min_mass) & (interior > mass[:-2]) & (interior >= mass[2:]))
    peaks = peaks[mass[peaks] >= _compute_local_max(mass, peaks, radius)]
    return peaks + compute_vertex_offset(mass[peaks - 1], mass[peaks], mass[peaks + 1]), mass


def _compute_local_max(values: Floats, indices: Ints, radius: int) -> Floats:
    """Return the maximum of `values` within `radius` of each of `indices`."""
    return values.take(indices[:, None] + np.arange(-radius, radius + 1), mode="clip").max(axis=1)


def suppress_weaker_candidates(positions: Floats, masses: Floats, periods: Floats) -> Bools:
    """Apply non-maximum suppression to closure candidates.

    Parameters
    ----------
    positions, masses : ndarray, shape (n_candidates,)
        As `find_closure_candidates` returns them.
    periods : ndarray, shape (n_candidates,)
        The local period at each candidate, in samples.

    Returns
    -------
    ndarray of bool, shape (n_candidates,)
        True for the candidates that have no stronger one within `MIN_GAP_PERIODS` periods.
    """
    keep_mask = np.ones(len(positions), bool)
    for k in range(1, MAX_SUPPRESSION_NEIGHBOURS + 1):
        is_same_cycle = positions[k:] - positions[:-k] < MIN_GAP_PERIODS * (periods[k:] + periods[:-k]) / 2
        keep_mask[k:] &= ~(is_same_cycle & (masses[k:] < masses[:-k]))
        keep_mask[:-k] &= ~(is_same_cycle & (masses[:-k] <= masses[k:]))
    return keep_mask


def _estimate_local_periods(strong_positions: Floats, positions: Floats) -> Floats:
    """Return the median gap between the `strong_positions` around each of `positions`; inf where there is none."""
    gaps, midpoints = np.diff(strong_positions), (strong_positions[1:] + strong_positions[:-1]) / 2
    is_cycle = gaps < MAX_PERIOD
    gaps, midpoints = gaps[is_cycle], midpoints[is_cycle]
    neighbours = find_nearest_indices(midpoints, positions)[:, None] + np.arange(2 * LOCAL_PERIOD_CYCLES + 1)
    padding = (LOCAL_PERIOD_CYCLES, LOCAL_PERIOD_CYCLES + 1)  # one extra, in case there are no cycles
    gaps = np.pad(gaps, padding, constant_values=np.inf)
    midpoints = np.pad(midpoints, padding, constant_values=np.inf)
    is_near = np.abs(midpoints[neighbours] - positions[:, None]) < LOCAL_PERIOD_RADIUS
    sorted_gaps = np.sort(np.where(is_near, gaps[neighbours], np.inf))
    return sorted_gaps[np.arange(len(positions)), is_near.sum(axis=1) // 2]


def measure_period_errors(speech: Floats, closures: Floats) -> tuple[Floats, Floats]:
    """Measure the period after each of `closures` in 16 kHz `speech`, by correlating that cycle with the next.

    Return the measured period minus the gap to the next closure, and the weight of that measurement, which is 0 where
    the waveform is not periodic. Both have the shape of `closures`.
    """
    periods = np.diff(closures, append=np.inf)
    errors, weights = np.zeros((2, len(closures)))
    padded = slice_with_padding(speech, -MAX_PERIOD, len(speech) + 2 * MAX_PERIOD)
    sorted_indices = np.argsort(periods)[: np.count_nonzero(periods < MAX_PERIOD)]  # so that batches need less padding
    for batch in make_batch_slices(len(sorted_indices), 128):
        indices = sorted_indices[batch]
        lengths = np.round(periods[indices]).astype(int)
        starts = np.round(closures[indices] - PRE_CLOSURE_FRACTION * lengths).astype(int) + MAX_PERIOD
        peak_positions, mismatches = _find_correlation_peaks(_correlate_cycles(padded, starts, lengths))
        errors[indices] = lengths - LAG_RADIUS + peak_positions - periods[indices]
        weights[indices] = (UNIT_WEIGHT_MISMATCH / np.maximum(mismatches, 1e-6)) ** 2 * (mismatches < MAX_MISMATCH)
    return errors, np.minimum(weights, MAX_WEIGHT)


def solve_closure_shifts(errors: Floats, weights: Floats) -> Floats:
    """Return the shifts `s` that minimise `sum(s ** 2) + sum(weights[:-1] * (diff(s) - errors[:-1]) ** 2)`.

    A Kalman smoother solves this tridiagonal system, since importing SciPy would dominate the time for a short file.

    Examples
    --------
    >>> solve_closure_shifts(np.array([3.0, 0]), np.array([1.0, 0]))
    array([-1.,  1.])
    """
    # Given closures 0 to i only, the cost is `precisions[i] * (s[i] - shifts[i]) ** 2` plus a constant.
    shifts, precisions = np.zeros(len(errors)), np.ones(len(errors))
    indices = np.flatnonzero(weights[:-1])
    for i in indices:
        coupling = weights[i] * precisions[i] / (weights[i] + precisions[i])
        precisions[i + 1] += coupling
        shifts[i + 1] = coupling * (shifts[i] + errors[i]) / precisions[i + 1]
    for i in indices[::-1]:
        shifts[i] += weights[i] / (weights[i] + precisions[i]) * (shifts[i + 1] - shifts[i] - errors[i])
    return shifts


def _correlate_cycles(speech: Floats, starts: Ints, lengths: Ints) -> Floats:
    """Return each Hann-windowed cycle's correlation at lags around its length, shape (n_cycles, 2 * LAG_RADIUS + 1)."""
    max_length = int(lengths.max())
    phases = ((np.arange(max_length) + 0.5) / lengths[:, None]).clip(max=1)
    windows = np.sin(np.pi * phases, dtype=np.float32) ** 2
    windows /= windows.sum(axis=1, keepdims=True)
    cycles = sliding_window_view(speech, max_length)[starts]
    means = (windows * cycles).sum(axis=1, keepdims=True)
    cycles = cycles - means
    next_cycles = sliding_window_view(speech, max_length + 2 * LAG_RADIUS)[starts + lengths - LAG_RADIUS] - means

    def correlate_rows(signals: Floats, kernels: Floats) -> Floats:
        return np.einsum("clk,ck->cl", sliding_window_view(signals, max_length, axis=1), kernels).astype(float)

    next_variances = correlate_rows(next_cycles**2, windows) - correlate_rows(next_cycles, windows) ** 2
    variance_products = next_variances * (windows * cycles**2).sum(axis=1, keepdims=True)
    return correlate_rows(next_cycles, windows * cycles) / np.sqrt(np.maximum(variance_products, 1e-60))


def _find_correlation_peaks(correlations: Floats) -> tuple[Floats, Floats]:
    """Return the parabolically interpolated position of each row's peak, and its mismatch, which is 1 for no peak."""
    indices = 1 + correlations[:, 1:-1].argmax(axis=1)
    left, middle, right = np.take_along_axis(correlations, indices[:, None] + [-1, 0, 1], axis=1).T
    is_peak = (middle > left) & (middle >= right)
    offsets = np.where(is_peak, compute_vertex_offset(left, middle, right), 0)
    return indices + offsets, np.where(is_peak, 1 - middle + (left - right) * offsets / 4, 1)
