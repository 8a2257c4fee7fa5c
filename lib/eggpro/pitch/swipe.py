"""Implement SWIPE and SWIPE' at 16 kHz, as Camacho's program `swipep` computes them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy  # imports each subpackage on first use

from eggpro.audio import SR
from eggpro.track import make_frame_times
from eggpro.util.arrays import Floats, divide_or_fill, extract_frames, make_batch_slices, round_half_up

CANDIDATES_PER_OCTAVE = 48
PERIODS_PER_WINDOW = 8
ERB_STEP = 0.1  # of the analysis frequencies, in equivalent rectangular bandwidths (ERB), an auditory frequency scale
ERBS_PER_OCTAVE, ERB_CORNER_HZ = 6.44, 229
FINE_RATIOS = 2 ** (np.arange(-25, 26) / 1200)  # in steps of one cent, from the previous candidate to the next
_ABSCISSAE = 2 * np.pi * (1 / FINE_RATIOS - 1)
# Maps the strengths of three consecutive candidates to their parabola at `FINE_RATIOS`.
PARABOLA_MATRIX = np.linalg.solve(np.vander(_ABSCISSAE[::25], 3).T, np.vander(_ABSCISSAE, 3).T)


@dataclass(frozen=True)
class _WindowPlan:
    """Hold the precomputed arrays for one window length, and for the candidates that it contributes to."""

    window: Floats
    erb_matrix: Floats  # (n_bins, n_frequencies), from FFT magnitudes to the analysis frequencies
    candidate_slice: slice
    kernels: Floats  # (n_frequencies, n_candidates), multiplied by this window's weight for each candidate
    norm_mask: Floats  # (n_frequencies, n_candidates), 1 for the frequencies in each candidate's loudness norm


def compute_swipe(
    speech: Floats, *, fmin: float = 50.0, fmax: float = 500.0, prime: bool = False
) -> tuple[Floats, Floats, Floats]:
    """Estimate F0 every 10 ms with the sawtooth waveform inspired pitch estimator (SWIPE).

    Each candidate's strength is the similarity of the square root of the magnitude spectrum to that of a sawtooth wave
    at its pitch, in a window of about eight periods.

    Parameters
    ----------
    speech : ndarray, shape (n_samples,)
        Speech at 16 kHz.
    fmin, fmax : float
        Search range in Hz.
    prime : bool
        Whether to compute SWIPE', which uses only the first and the prime harmonics, so that subharmonics score lower.

    Returns
    -------
    times, f0, strength : ndarray, shape (n_frames,)
        Frame centres in seconds from 0, F0 in Hz, and its strength, which is at most about 1.

    References
    ----------
    Camacho and Harris, "A sawtooth waveform inspired pitch estimator for speech and music", JASA 124(3), 2008.
    Equations 15 and 16 of the PRO paper (see `eggpro.pitch.pro`) are a simplified form of the strength.
    """
    pitches, plans = _build_window_plans(fmin, fmax, prime)
    times = make_frame_times(len(speech) / SR)
    f0, strength = np.empty((2, len(times)))
    for rows in make_batch_slices(len(times), 400):
        strengths = np.zeros((len(times[rows]), len(pitches)))
        for plan in plans:
            strengths[:, plan.candidate_slice] += _compute_strengths(speech, times[rows], plan)
        f0[rows], strength[rows] = _refine_peak(strengths, pitches)
    return times, f0, strength


def _compute_strengths(speech: Floats, times: Floats, plan: _WindowPlan) -> Floats:
    """Return one window's weighted strengths, interpolated linearly from its half-overlapping frames to `times` (s)."""
    hop = len(plan.window) // 2
    positions = times * SR / hop
    indices = positions.astype(int)
    frames = extract_frames(speech, hop * np.arange(indices[0], indices[-1] + 2), len(plan.window))
    magnitudes = np.maximum(np.abs(np.fft.rfft(frames * plan.window)) @ plan.erb_matrix, 0)
    strengths = divide_or_fill(np.sqrt(magnitudes) @ plan.kernels, np.sqrt(magnitudes @ plan.norm_mask))
    fractions, rows = (positions - indices)[:, None], indices - indices[0]
    return (1 - fractions) * strengths[rows] + fractions * strengths[rows + 1]


def _refine_peak(strengths: Floats, pitches: Floats) -> tuple[Floats, Floats]:
    """Return the pitch and strength at the maximum of a parabola through the best candidate and its neighbours."""
    best_indices, frames = strengths.argmax(axis=1), np.arange(len(strengths))
    neighbours = (best_indices[:, None] + [-1, 0, 1]).clip(0, len(pitches) - 1)
    parabolas = strengths[frames[:, None], neighbours] @ PARABOLA_MATRIX
    has_neighbours = (best_indices > 0) & (best_indices < len(pitches) - 1)
    fine_indices = np.where(has_neighbours, parabolas.argmax(axis=1), len(FINE_RATIOS) // 2)
    return pitches[best_indices] * FINE_RATIOS[fine_indices], parabolas[frames, fine_indices]


@lru_cache(maxsize=8)
def _build_window_plans(fmin: float, fmax: float, prime: bool) -> tuple[Floats, list[_WindowPlan]]:
    """Return the candidates in Hz, and a plan for each power-of-two window length that contributes to any of them."""
    candidate_count = int(CANDIDATES_PER_OCTAVE * np.log2(fmax / fmin) + 1e-9) + 1
    pitches = fmin * 2 ** (np.arange(candidate_count) / CANDIDATES_PER_OCTAVE)
    frequencies_hz = _make_erb_axis(fmin / 4, SR / 2)
    kernels = _build_kernels(frequencies_hz, pitches, prime)
    norm_mask = (frequencies_hz[:, None] > pitches / 4).astype(float)
    max_exponent, min_exponent = round_half_up(np.log2(PERIODS_PER_WINDOW * SR / np.array([fmin, fmax])))
    # The fractional index of each candidate's ideal window. The two nearest windows share its weight.
    positions = np.log2(pitches * 2.0**max_exponent / (PERIODS_PER_WINDOW * SR)).clip(0, max_exponent - min_exponent)
    plans = []
    for index, length in enumerate(2 ** np.arange(max_exponent, min_exponent - 1, -1)):
        weights = 1 - np.abs(positions - index)
        columns = np.flatnonzero(weights > 0)
        if len(columns):
            # The not-a-knot cubic splines through the unit vectors give the interpolation as a matrix.
            bins_hz = np.fft.rfftfreq(length, 1 / SR)
            erb_matrix = scipy.interpolate.make_interp_spline(bins_hz, np.eye(len(bins_hz)))(frequencies_hz).T
            erb_matrix[np.abs(erb_matrix) < 1e-30] = 0  # subnormal numbers would slow the product down
            window, candidate_slice = np.hanning(length + 2)[1:-1], slice(columns[0], columns[-1] + 1)
            weighted_kernels = kernels[:, columns] * weights[columns]
            plans.append(_WindowPlan(window, erb_matrix, candidate_slice, weighted_kernels, norm_mask[:, columns]))
    return pitches, plans


def _make_erb_axis(min_hz: float, max_hz: float) -> Floats:
    """Return frequencies in Hz, evenly spaced on the ERB scale, from one step above `min_hz` up to `max_hz`."""
    min_erb, max_erb = ERBS_PER_OCTAVE * np.log2(ERB_CORNER_HZ + np.array([min_hz, max_hz]))
    steps = np.arange(1, int((max_erb - min_erb) / ERB_STEP + 1e-9) + 1)
    return 2 ** ((min_erb + ERB_STEP * steps) / ERBS_PER_OCTAVE) - ERB_CORNER_HZ


def _build_kernels(frequencies_hz: Floats, pitches: Floats, prime: bool) -> Floats:
    """Return each pitch's kernel as a column: a cosine lobe at each harmonic, between half-weight negative lobes."""
    ratios = frequencies_hz[:, None] / pitches
    max_harmonics = np.floor(frequencies_hz[-1] / pitches - 0.75)
    harmonic_mask = np.arange(int(ratios.max()) + 2) > 0
    if prime:
        for factor in range(2, len(harmonic_mask)):
            harmonic_mask[2 * factor :: factor] = False
    weights = np.zeros(ratios.shape)
    for harmonics in (ratios.astype(int), ratios.astype(int) + 1):
        distances = np.abs(ratios - harmonics)
        lobe_weights = np.select([distances < 0.25, distances < 0.75], [1, 0.5])
        weights += np.where(harmonic_mask[harmonics] & (harmonics <= max_harmonics), lobe_weights, 0)
    kernels = weights * np.cos(2 * np.pi * ratios) / np.sqrt(frequencies_hz[:, None])
    return kernels / np.linalg.norm(kernels.clip(0), axis=0)
