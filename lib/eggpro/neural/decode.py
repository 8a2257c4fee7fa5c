"""Decode the tracker's logits to F0 and confidence, and refine that F0 from the waveform.

The network's analysis windows are too long to resolve single cycles. The refinement measures the phase advance of each
harmonic from one cycle to the next.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from eggpro.neural.features import FRAME_STRIDE, HOP, TRACKER_SR
from eggpro.track import PitchTrack
from eggpro.util.arrays import Bools, Floats, apply_sigmoid, make_batch_slices

# Decoding
CENTROID_OFFSETS = np.arange(-2, 3)  # the pitch bins around a peak that are averaged
SMOOTHING_RADIUS = 5  # pitch bins

# Refinement
POINTS_PER_CYCLE = 32
HARMONIC_NUMBERS = np.arange(1, 9)
MAX_HARMONIC_HZ = 3500
ACOUSTIC_DELAY = 12  # samples from a glottal closure to its cycle in the speech
DEVIATION_RADIUS = 8  # frames over which the deviation between the harmonics is averaged
HALF_WEIGHT_DEVIATION = 0.02  # relative to F0; at this deviation, half of a correction is applied
WEIGHT_EXPONENT = 3  # of the weight's decay with the deviation
MAX_RELATIVE_CORRECTION = 0.12

_PHASES = np.pi * (np.arange(2 * POINTS_PER_CYCLE) + 0.5)[:, None] / POINTS_PER_CYCLE
_HANN_WINDOW = np.sin(_PHASES / 2) ** 2
# Maps two cycles to their harmonics. Real and imaginary parts have a column each, since a real product is faster.
HARMONIC_BASIS = (_HANN_WINDOW * np.exp(-2j * _PHASES * HARMONIC_NUMBERS)).astype(np.complex64).view(np.float32)


class PitchGrid(NamedTuple):
    """The pitch bins of a tracker, which are evenly spaced in log frequency."""

    min_hz: float
    max_hz: float
    bin_count: int

    @property
    def frequencies_hz(self) -> Floats:
        """The centre of each bin."""
        return self.min_hz * np.exp(self.log_step * np.arange(self.bin_count))

    @property
    def log_step(self) -> float:
        """The natural logarithm of the ratio of neighbouring bins."""
        return math.log(self.max_hz / self.min_hz) / (self.bin_count - 1)


DEFAULT_PITCH_GRID = PitchGrid(44, 1200, 104)  # of a checkpoint that states none


def decode_pitch(
    pitch_logits: Floats, voicing_logits: Floats, fmin: float, fmax: float, grid: PitchGrid = DEFAULT_PITCH_GRID
) -> tuple[Floats, Floats]:
    """Decode F0 as the probability-weighted mean of the five pitch bins around each frame's highest smoothed peak.

    Parameters
    ----------
    pitch_logits : ndarray, shape (n_frames, n_bins)
        `n_frames` is a multiple of `FRAME_STRIDE`.
    voicing_logits : ndarray, shape (n_frames,)
        The log odds that each frame is voiced.
    fmin, fmax : float
        Search range in Hz.
    grid : PitchGrid
        The bins of `pitch_logits`.

    Returns
    -------
    f0 : ndarray, shape (n_frames,)
        In Hz. It can lie up to two bins outside the search range.
    confidence : ndarray, shape (n_frames,)
        The probability that the frame is voiced, with an F0 in the search range.
    """
    frequencies_hz, bin_ratio = grid.frequencies_hz, math.exp(grid.log_step)
    weights = np.exp(np.maximum(pitch_logits - pitch_logits.max(axis=1, keepdims=True), -60))
    total_weight = weights.sum(axis=1)
    weights *= (frequencies_hz >= fmin / bin_ratio**2) & (frequencies_hz <= fmax * bin_ratio**2)
    # Many small products, since a large one would start BLAS's threads, which then busy-wait on the available cores.
    smoothed = weights.reshape(-1, FRAME_STRIDE, grid.bin_count) @ _make_smoothing_matrix(grid.bin_count)
    peak_bins = (smoothed.argmax(axis=2).reshape(-1, 1) + CENTROID_OFFSETS).clip(0, grid.bin_count - 1)
    peak_weights = np.take_along_axis(weights, peak_bins, axis=1) + 1e-35
    f0 = grid.min_hz * bin_ratio ** ((peak_weights * peak_bins).sum(axis=1) / peak_weights.sum(axis=1))
    confidence = apply_sigmoid(voicing_logits) * weights.sum(axis=1) / total_weight
    return f0, confidence.astype(float).clip(0, 1)


def interpolate_track(f0: Floats, confidence: Floats, times: Floats, threshold: float) -> PitchTrack:
    """Interpolate the network's frames to other times, and then decide voicing.

    In this order, voicing edges are not quantised to the network's frames.

    Parameters
    ----------
    f0, confidence : ndarray, shape (n_frames,)
        As `decode_pitch` returns them, every 10 ms from time 0.
    times : ndarray, shape (n_times,)
        Output frame centres in seconds.
    threshold : float
        The confidence above which a frame is voiced.

    Returns
    -------
    PitchTrack
        One frame for each of `times`.
    """
    frame_times = np.arange(len(f0)) * (HOP / TRACKER_SR)
    return PitchTrack(frame_times, f0, np.ones(len(f0), bool), confidence).at(times).with_threshold(threshold)


def refine_f0(speech: Floats, f0: Floats, mask: Bools, delay: int = ACOUSTIC_DELAY) -> tuple[Floats, Floats]:
    """Correct F0 by the phase difference of its harmonics between consecutive cycles.

    In noise the harmonics disagree, so the correction gets a low weight and `f0` stays nearly unchanged.

    Parameters
    ----------
    speech : ndarray, shape (n_samples,)
        Speech at 8 kHz.
    f0 : ndarray, shape (n_frames,)
        Initial estimates in Hz, every 10 ms from time 0.
    mask : ndarray of bool, shape (n_frames,)
        The frames to correct.
    delay : int
        Samples after each frame's centre at which its cycles are read.

    Returns
    -------
    refined_f0 : ndarray, shape (n_frames,)
        In Hz.
    correction_weights : ndarray, shape (n_frames,)
        The fraction of each correction that was applied, from 0 to 1.
    """
    errors, log_deviations = np.zeros((2, len(f0)))
    errors[mask], log_deviations[mask] = _measure_f0_errors(speech, np.flatnonzero(mask) * float(HOP) + delay, f0[mask])
    mean_deviations = np.exp(_compute_sliding_sum(log_deviations) / np.maximum(_compute_sliding_sum(mask), 1))
    correction_weights = 1 / (1 + (mean_deviations / HALF_WEIGHT_DEVIATION) ** WEIGHT_EXPONENT)
    return f0 * (1 + correction_weights * errors), correction_weights


def refine_interpolated_f0(speech: Floats, times: Floats, f0: Floats, correction_weights: Floats) -> Floats:
    """Refine `f0` (Hz) at those `times` (s) that lie between frames, where interpolation misses single cycles.

    `speech` is at 8 kHz, and `correction_weights` are those of `refine_f0`, one per network frame.
    """
    centres = times * TRACKER_SR
    weights = np.interp(centres / HOP, np.arange(len(correction_weights)), correction_weights)
    is_between_frames = np.abs(centres - HOP * np.round(centres / HOP)) > 0.01
    mask = is_between_frames & (weights > 0.01)
    refined_f0 = f0.copy()
    if mask.any():
        refined_f0[mask] *= 1 + weights[mask] * _measure_f0_errors(speech, centres[mask] + ACOUSTIC_DELAY, f0[mask])[0]
    return refined_f0


@cache
def _make_smoothing_matrix(bin_count: int) -> Floats:
    """Return a triangular kernel as a matrix, so that a broad probability peak outranks a narrow one of less mass."""
    bins = np.arange(bin_count)
    return (1 - np.abs(bins[:, None] - bins) / SMOOTHING_RADIUS).clip(0).astype(np.float32)


def _compute_sliding_sum(values: Floats | Bools) -> Floats:
    """Sum `values` within `DEVIATION_RADIUS` frames of each frame."""
    return np.convolve(values, np.ones(2 * DEVIATION_RADIUS + 1))[DEVIATION_RADIUS:-DEVIATION_RADIUS]


def _measure_f0_errors(speech: Floats, centres: Floats, f0: Floats) -> tuple[Floats, Floats]:
    """Return the relative error of `f0` at the sample positions `centres`, and its log deviation over the harmonics."""
    integral = np.concatenate([[0], speech], dtype=float)
    np.cumsum(integral, out=integral)
    errors, variances = np.empty((2, len(f0)))
    for rows in make_batch_slices(len(f0), 200):  # too few rows to start BLAS's threads
        cycles = _resample_cycles(integral, centres[rows], f0[rows])
        earlier_harmonics = (cycles[:, :-POINTS_PER_CYCLE] @ HARMONIC_BASIS).view(np.complex64)
        later_harmonics = (cycles[:, POINTS_PER_CYCLE:] @ HARMONIC_BASIS).view(np.complex64)
        cross_spectrum = later_harmonics * earlier_harmonics.conj()
        harmonic_errors = np.angle(cross_spectrum) / (2 * np.pi * HARMONIC_NUMBERS)
        is_in_band = f0[rows, None] * HARMONIC_NUMBERS < MAX_HARMONIC_HZ
        weights = np.sqrt(np.abs(cross_spectrum)) * HARMONIC_NUMBERS * is_in_band + 1e-20
        weights /= weights.sum(axis=1, keepdims=True)
        errors[rows] = (weights * harmonic_errors).sum(axis=1)
        variances[rows] = (weights * (harmonic_errors - errors[rows, None]) ** 2).sum(axis=1)
    return errors.clip(-MAX_RELATIVE_CORRECTION, MAX_RELATIVE_CORRECTION), 0.5 * np.log(variances + 1e-9)


def _resample_cycles(integral: Floats, centres: Floats, f0: Floats) -> Floats:
    """Return three peak-normalised cycles around each of `centres`, shape (n_centres, 3 * POINTS_PER_CYCLE).

    Each point is a difference of `integral`, the cumulative sum of the speech. This averaging limits aliasing.
    """
    edges = centres[:, None] + 0.5 + (TRACKER_SR / f0[:, None]) * np.linspace(-1.5, 1.5, 3 * POINTS_PER_CYCLE + 1)
    indices = edges.astype(int)
    left, right = integral.take(indices, mode="clip"), integral.take(indices + 1, mode="clip")
    cycles = np.diff(left + (edges - indices) * (right - left))
    return (cycles / (np.abs(cycles).max(axis=1, keepdims=True) + 1e-300)).astype(np.float32)
