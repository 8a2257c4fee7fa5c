"""Remove the DC offset and loud transients from the input of the papers' methods.

Those methods measure against the whole signal: its maximum energy, its standard deviation, its average spectrum or its
steepest slope. One click would set all of these. The reproductions in notebooks 04 and 05 omit this step.
"""

import numpy as np
import scipy  # imports each subpackage on first use

from eggpro.audio import SR
from eggpro.util.arrays import Bools, Floats, extract_frames, make_batch_slices

BLOCK_LENGTH = SR // 50  # samples: one period at 50 Hz
FRAME_LENGTH, FFT_SIZE = 3 * BLOCK_LENGTH, 4 * BLOCK_LENGTH  # of the autocorrelation around each block
MIN_PERIODICITY = 0.5  # normalised autocorrelation
MIN_VOICE_BLOCKS = 3  # a periodic sound that lasts this long is not a transient
MIN_NOISE_BLOCKS = 25  # nor is any sound that lasts this long
MIN_TRANSIENT_RATIO = 4.0  # of amplitudes; the shortest loud syllables of clean speech stay below it


def preprocess_speech(speech: Floats) -> Floats:
    """Subtract the mean, and set to zero each transient that is louder than every sustained sound.

    Parameters
    ----------
    speech : ndarray, shape (n_samples,)
        Speech at 16 kHz.

    Returns
    -------
    ndarray, shape (n_samples,)
        A new array. Constant segments, such as digital silence, are zero too.
    """
    starts = np.arange(0, len(speech), BLOCK_LENGTH)
    amplitudes = np.maximum.reduceat(speech, starts) - np.minimum.reduceat(speech, starts)
    periodic_amplitudes = amplitudes * _detect_periodicity(speech, starts + BLOCK_LENGTH // 2)
    voice_level = scipy.ndimage.minimum_filter1d(periodic_amplitudes, MIN_VOICE_BLOCKS, mode="constant").max()
    noise_level = scipy.ndimage.minimum_filter1d(amplitudes, MIN_NOISE_BLOCKS, mode="constant").max()
    level = max(voice_level, noise_level) if voice_level else np.inf
    # A transient far exceeds `level` or its own neighbourhood, and extends over its decay down to `level`.
    background = np.minimum(scipy.ndimage.grey_opening(amplitudes, MIN_VOICE_BLOCKS), level)
    is_loud = amplitudes > level
    is_peak = is_loud & (amplitudes > MIN_TRANSIENT_RATIO * background)
    is_transient = scipy.ndimage.binary_propagation(is_peak, mask=is_loud)
    keep_mask = np.repeat(~is_transient & (amplitudes > 0), BLOCK_LENGTH)[: len(speech)]
    return keep_mask * (speech - speech.sum(where=keep_mask) / max(keep_mask.sum(), 1))


def _detect_periodicity(speech: Floats, centres: np.ndarray) -> Bools:
    """Return whether the frame around each of the sample indices `centres` has a period of at most `BLOCK_LENGTH`."""
    is_periodic = np.empty(len(centres), bool)
    for rows in make_batch_slices(len(centres), 64):
        frames = extract_frames(speech, centres[rows], FRAME_LENGTH)
        spectra = np.fft.rfft(frames - frames.mean(axis=1, keepdims=True), FFT_SIZE)
        autocorrelation = np.fft.irfft(np.abs(spectra) ** 2)[:, : BLOCK_LENGTH + 1]
        # Before its first zero crossing, the autocorrelation of any low-pass signal is high.
        peaks = (autocorrelation * np.logical_or.accumulate(autocorrelation < 0, axis=1)).max(axis=1)
        is_periodic[rows] = peaks > MIN_PERIODICITY * autocorrelation[:, 0]
    return is_periodic
