"""Implement SHR, the subharmonic-to-harmonic ratio method, at 16 kHz, as Sun's program `shrp` computes it."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eggpro.audio import SR
from eggpro.util.arrays import Floats, divide_or_fill, make_batch_slices, round_half_up, slice_with_padding

FRAME_LENGTH, HOP, FFT_SIZE = 640, 160, 1024
MAX_ANALYSIS_HZ = 1250
RATIO_THRESHOLD = 0.4
FFT_BINS = np.arange(1, int(np.ceil(MAX_ANALYSIS_HZ * FFT_SIZE / SR)) + 1)
LOG_STEP = np.log2(FFT_BINS[-1] / FFT_BINS[-2])  # octaves between the points of `LOG_AXIS`
LOG_AXIS = np.log2(SR / FFT_SIZE) + LOG_STEP * np.arange(int(np.log2(FFT_BINS[-1]) / LOG_STEP) + 1)  # log2 of Hz
# The offsets from the first peak at which the second is searched: about one octave.
OCTAVE_OFFSETS = np.arange(round(np.log2(1.9375) / LOG_STEP), round(np.log2(2.0625) / LOG_STEP) + 1)


def compute_shr(speech: Floats, *, fmin: float = 50.0, fmax: float = 500.0) -> tuple[Floats, ...]:
    """Estimate F0 every 10 ms by the subharmonic-to-harmonic ratio.

    For each candidate, the spectrum halfway between its harmonics is subtracted from the spectrum at its harmonics.
    The best candidate is selected unless the one an octave above scores nearly as high, which means that the
    subharmonics are too weak to be perceived.

    Parameters
    ----------
    speech : ndarray, shape (n_samples,)
        Speech at 16 kHz.
    fmin, fmax : float
        Search range in Hz.

    Returns
    -------
    times, f0, ratio, low_f0, high_f0 : ndarray, shape (n_frames,)
        Frame centres in seconds from 0.02; F0 in Hz, without a voicing decision; the ratio of subharmonics to
        harmonics; and the two candidates for F0. A frame without an estimate repeats the previous frequencies, or is 0.

    References
    ----------
    Sun, "Pitch determination and voice quality analysis using subharmonic-to-harmonic ratio", ICASSP 2002. The PRO
    paper (see `eggpro.pitch.pro`) gives the harmonic sum as equation 12 and the subharmonic sum as equation 13. Its
    equation 14 is their quotient, whereas `shrp` compares two peaks of their difference.
    """
    differences, pitches = _compute_difference_function(speech, fmin, fmax)
    frames = np.arange(len(differences))
    first_peaks = differences.argmax(axis=1)
    octave_indices = first_peaks[:, None] + OCTAVE_OFFSETS
    search_indices = octave_indices.clip(0, len(pitches) - 1)
    second_peaks = search_indices[frames, differences[frames[:, None], search_indices].argmax(axis=1)]
    first_heights, second_heights = differences[frames, first_peaks], differences[frames, second_peaks]

    has_two_peaks = (octave_indices[:, 0] < len(pitches)) & (second_heights > 0)
    ratio = np.where(has_two_peaks, divide_or_fill(first_heights - second_heights, first_heights + second_heights), 0)
    low_f0 = np.where(has_two_peaks, pitches[first_peaks], 0)
    high_f0 = pitches[np.where(has_two_peaks, second_peaks, first_peaks)]
    f0 = np.where(ratio > RATIO_THRESHOLD, low_f0, high_f0)

    last_valid = np.maximum.accumulate(np.where(first_heights > 0, frames, -1))  # -1 before the first estimate
    f0, low_f0, high_f0 = (np.where(last_valid >= 0, column[last_valid], 0) for column in (f0, low_f0, high_f0))
    return (FRAME_LENGTH / 2 + HOP * frames) / SR, f0, ratio, low_f0, high_f0


def _compute_difference_function(speech: Floats, fmin: float, fmax: float) -> tuple[Floats, Floats]:
    """Return the harmonic minus the subharmonic sum, shape (n_frames, n_pitches), and the pitches in Hz."""
    speech = slice_with_padding(speech - speech.mean(), 0, max(len(speech), FRAME_LENGTH))
    frames = sliding_window_view(speech, FRAME_LENGTH)
    starts = np.maximum(np.arange(0, len(frames), HOP) - 1, 0)  # `shrp` starts all but the first frame a sample early
    interpolation_matrix, difference_matrix, pitches = _build_matrices(fmin, fmax)
    differences = np.empty((len(starts), len(pitches)))
    for rows in make_batch_slices(len(starts), 64):
        magnitudes = np.abs(np.fft.rfft(frames[starts[rows]] * np.hamming(FRAME_LENGTH), FFT_SIZE)[:, FFT_BINS])
        spectra = magnitudes @ interpolation_matrix
        differences[rows] = (spectra - spectra.min(axis=1, keepdims=True)) @ difference_matrix
    return differences, pitches


@lru_cache(maxsize=8)
def _build_matrices(fmin: float, fmax: float) -> tuple[Floats, Floats, Floats]:
    """Return the matrices from `FFT_BINS` to `LOG_AXIS` and on to the difference function, and its pitches in Hz."""
    log_frequencies = np.log2(FFT_BINS * SR / FFT_SIZE)
    interpolation_matrix = np.array([np.interp(LOG_AXIS, log_frequencies, unit) for unit in np.eye(len(FFT_BINS))])
    first_index, last_index = np.searchsorted(LOG_AXIS, np.log2([fmin / 2, fmax / 2]))
    pitches = 2 * 2 ** LOG_AXIS[first_index : last_index + 1]
    difference_matrix = np.zeros((len(LOG_AXIS), len(pitches)))
    # Even multiples of half the pitch are harmonics, and odd multiples are subharmonics.
    for multiple in range(1, 8 * (int(MAX_ANALYSIS_HZ // fmin) // 2) + 1):
        shift = first_index + round_half_up(np.log2(multiple) / LOG_STEP)
        difference_matrix += (-1) ** multiple * np.eye(len(LOG_AXIS), len(pitches), -shift)
    return interpolation_matrix, difference_matrix, np.where(pitches > fmax, pitches / 2, pitches)
