"""Compute the gain-invariant inputs of the two networks, for both training and inference.

Each input is normalised by its local peak power. That alone would amplify mains hum in a pause to the level of speech,
and attenuate speech next to a loud impulse. So the normalising power is clipped to a range around the speech level.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eggpro.neural.level import SPEECH_LEVEL_HOP, estimate_speech_level
from eggpro.util.arrays import Floats, compute_sliding_max, make_batch_slices

# The tracker's input
TRACKER_SR = 8000
HOP = 80  # samples
FRAME_STACKING = 2  # frames that share one long-window spectrum
FRAME_STRIDE = 16  # frames in the tracker's coarsest time step
# Window and FFT sizes: 80 ms resolves low harmonics in noise, 32 ms follows glides, and 16 ms locates voicing edges.
ANALYSES = ((640, 1024), (256, 512), (128, 128))
OFFSETS = np.cumsum([0] + [fft_size // 2 + 1 for _, fft_size in ANALYSES])  # first column of each spectrum
WINDOWS = [(np.hanning(length + 1)[:-1] * 4 / length).astype(np.float32) for length, _ in ANALYSES]
PEAK_RADIUS = 60  # frames
MIN_POWER_BIN = 4  # a frame's power is the sum of its 32 ms spectrum from 62 Hz up
UNIT_SIGNAL_POWER = 3 / ANALYSES[1][0]  # that sum for a signal of power 1
PEAK_LIMITS_DB = (20, 8)  # below and above the speech level
MIN_RELATIVE_POWER = 1e-7  # of a bin to the peak power; weaker bins map to about 0
MAX_RELATIVE_POWER = 10  # only impulsive noise has stronger bins
DC_OFFSET_SAMPLES = 512
FFT_BATCH_SIZE = 48  # rows

# The EGG network's input
EGG_LEVEL_BLOCK = 512  # samples at 16 kHz
EGG_PEAK_RADIUS = 12  # blocks
EGG_PEAK_LIMITS_DB = (14, 8)
EGG_MAX_AMPLITUDE = 20  # relative to the square root of the peak power


def remove_dc_offset(blocks: Iterable[Floats]) -> Iterator[Floats]:
    """Yield `blocks` minus the initial DC offset, if it exceeds the signal's standard deviation there.

    Resampling would turn such an offset into a loud transient at each end.
    """
    offset = None
    for block in blocks:
        if offset is None:
            head = block[: 4 * SPEECH_LEVEL_HOP]
            offset = float(np.median(head)) if abs(head.mean()) > head.std() else 0.0
        yield block - offset if offset else block


def compute_spectra(
    speech: Floats, speech_level: Floats | None = None, *, frame_stacking: int = FRAME_STACKING
) -> Floats:
    """Compute the tracker's input: log power spectra at three resolutions, relative to the local peak power.

    Parameters
    ----------
    speech : ndarray, shape (n_samples,)
        Speech at 8 kHz. Frame i is centred on sample `i * HOP`.
    speech_level : ndarray, shape (n_level_frames, 2), optional
        The rows of `estimate_speech_level` from `speech[0]` on, if `speech` is part of a longer recording.
    frame_stacking : int
        Frames per row.

    Returns
    -------
    ndarray of float32, shape (n_frames // frame_stacking, count_feature_columns(frame_stacking))
        A row holds the long-window spectrum of its first frame, then the two short-window spectra of each of its
        frames. `n_frames` is rounded up to a multiple of `FRAME_STRIDE`.
    """
    frame_count = FRAME_STRIDE * math.ceil((len(speech) // HOP + 1) / FRAME_STRIDE)
    frame_length = ANALYSES[0][0]
    padded = _pad_with_dc_offset(speech, frame_length // 2, (frame_count - 1) * HOP + frame_length)
    frames = sliding_window_view(padded, frame_length)[::HOP].reshape(-1, frame_stacking, frame_length)
    mean_kernel = np.full(frame_length // HOP, 1 / frame_length, np.float32)
    frame_means = np.convolve(padded.reshape(-1, HOP).sum(axis=1), mean_kernel, "valid").reshape(-1, frame_stacking, 1)

    # `spectra` holds one view of `power` for each analysis, of shape (rows, frames in a row, bins).
    power = np.empty((len(frames), count_feature_columns(frame_stacking)), np.float32)
    short_spectra = power[:, OFFSETS[1] :].reshape(len(frames), frame_stacking, -1)
    spectra = [power[:, None, : OFFSETS[1]], *np.split(short_spectra, [OFFSETS[2] - OFFSETS[1]], axis=2)]
    for window, (length, fft_size), spectrum in zip(WINDOWS, ANALYSES, spectra):
        margin, frames_per_row = (frame_length - length) // 2, spectrum.shape[1]
        buffer = np.zeros((FFT_BATCH_SIZE, frames_per_row, fft_size), np.float32)
        for rows in make_batch_slices(len(frames), FFT_BATCH_SIZE):
            centred = frames[rows, :frames_per_row, margin : frame_length - margin] - frame_means[rows, :frames_per_row]
            batch = buffer[: len(centred)]
            np.multiply(centred, window, out=batch[..., :length])
            # With this norm NumPy computes in float32; with the default it converts to float64.
            np.abs(np.fft.rfft(batch, norm="ortho"), out=spectrum[rows])
    np.square(power, out=power)

    row_power = spectra[1][..., MIN_POWER_BIN:].sum(axis=2).max(axis=1)
    peak_power = compute_sliding_max(row_power, PEAK_RADIUS // frame_stacking)
    speech_level = estimate_speech_level(speech) if speech_level is None else speech_level
    peak_power = _clip_peak_power(peak_power, frame_stacking * HOP, UNIT_SIGNAL_POWER * speech_level, *PEAK_LIMITS_DB)
    power *= (1 / MIN_RELATIVE_POWER / (peak_power + 1e-30))[:, None]
    power += 1
    return np.log(np.minimum(power, MAX_RELATIVE_POWER / MIN_RELATIVE_POWER, out=power), out=power)


def count_feature_columns(frame_stacking: int) -> int:
    """Return the length of a row of `compute_spectra` with `frame_stacking` frames per row."""
    return int(OFFSETS[1] + frame_stacking * (OFFSETS[-1] - OFFSETS[1]))


def normalise_gain(speech: Floats, speech_level: Floats | None = None) -> Floats:
    """Compute the EGG network's input: speech without its DC offset, scaled to a local peak power of 1.

    Parameters
    ----------
    speech : ndarray, shape (n_samples,)
        Speech at 16 kHz.
    speech_level : ndarray, shape (n_level_frames, 2), optional
        As for `compute_spectra`.

    Returns
    -------
    ndarray of float32, shape (n_padded_samples,)
        Padded to a multiple of `EGG_LEVEL_BLOCK`, the network's stride.
    """
    block_count = max(1, math.ceil(len(speech) / EGG_LEVEL_BLOCK))
    blocks = _pad_with_dc_offset(speech, 0, block_count * EGG_LEVEL_BLOCK).reshape(block_count, EGG_LEVEL_BLOCK)
    peak_power = compute_sliding_max(blocks.var(axis=1), EGG_PEAK_RADIUS)
    speech_level = estimate_speech_level(speech[::2]) if speech_level is None else speech_level
    peak_power = _clip_peak_power(peak_power, EGG_LEVEL_BLOCK // 2, speech_level, *EGG_PEAK_LIMITS_DB)
    centred = blocks - _interpolate_blocks(blocks.mean(axis=1))
    normalised = centred * _interpolate_blocks(1 / (np.sqrt(peak_power) + 1e-12))
    return normalised.ravel().clip(-EGG_MAX_AMPLITUDE, EGG_MAX_AMPLITUDE)


def _clip_peak_power(peak_power: Floats, hop: int, speech_level: Floats, below_db: float, above_db: float) -> Floats:
    """Clip `peak_power`, which has one value every `hop` samples at 8 kHz, to a range around `speech_level`."""
    level_indices = np.arange(len(peak_power)) * hop // SPEECH_LEVEL_HOP
    sustained_power, max_power = speech_level.take(level_indices, axis=0, mode="clip").T
    upper_limit = np.where(max_power > 0, max_power * 10 ** (above_db / 10), np.inf)
    return peak_power.clip(sustained_power * 10 ** (-below_db / 10), upper_limit)


def _pad_with_dc_offset(speech: Floats, left_padding: int, length: int) -> Floats:
    """Pad `speech` to `length` samples with the mean at each end; zeros would add a discontinuity."""
    if len(speech) == 0:
        return np.zeros(length, np.float32)
    padding = (left_padding, length - left_padding - len(speech))
    return np.pad(speech, padding, "mean", stat_length=DC_OFFSET_SAMPLES).astype(np.float32, copy=False)


def _interpolate_blocks(values: Floats) -> Floats:
    """Interpolate one value per block linearly to one per sample, shape (n_blocks, EGG_LEVEL_BLOCK)."""
    edges = np.concatenate([values[:1], (values[1:] + values[:-1]) / 2, values[-1:]])
    return edges[:-1, None] + np.diff(edges)[:, None] * np.linspace(0, 1, EGG_LEVEL_BLOCK, dtype=np.float32)
