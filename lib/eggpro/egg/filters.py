"""Filter an EGG or a sequence of features: high-pass, moving average, Gaussian and median."""

from functools import reduce

import numpy as np
from scipy import ndimage

from eggpro.util.arrays import Floats
from eggpro.util.jit import compile_kernel

MIN_SIGMA = 0.3  # samples; a narrower Gaussian has no effect


def apply_highpass(egg: Floats, sr: int, cutoff_hz: float = 50.0) -> Floats:
    """Apply EGGCodec's high-pass filter: a first-order Butterworth filter, run forwards and backwards.

    Parameters
    ----------
    egg : ndarray, shape (n_samples,)
        The signal.
    sr : int
        Sample rate in Hz.
    cutoff_hz : float
        The frequency whose amplitude is halved.

    Returns
    -------
    ndarray, shape (n_samples,)
        The filtered signal, with no phase shift.
    """
    from scipy import signal  # slow to import, and the cycle analysis does not need it

    sections = signal.butter(1, cutoff_hz, "highpass", fs=sr, output="sos")
    return signal.sosfiltfilt(sections, egg, padlen=min(len(egg) - 1, sr // 50))


def split_into_frames(x: np.ndarray, frame_length: int) -> np.ndarray:
    """Return a view of `x` as non-overlapping rows of `frame_length` samples, without the remainder."""
    return x[: len(x) - len(x) % frame_length].reshape(-1, frame_length)


def downsample_by_averaging(x: Floats, factor: int) -> Floats:
    """Return the mean of each complete frame of `factor` samples."""
    return reduce(np.add, split_into_frames(x, factor).T) / factor  # `mean(axis=1)` is slow on short rows


def compute_sliding_median(values: Floats, radius: int) -> Floats:
    """Return the median within `radius` of each value. Near the ends, the window shifts to stay inside the array."""
    if len(values) <= 2 * radius:
        return np.full(len(values), np.median(values))
    centres = np.arange(len(values)).clip(radius, len(values) - 1 - radius)
    return ndimage.median_filter(values, 2 * radius + 1)[centres]


# Kernels call the next two filters once per cycle, and cannot call SciPy.


@compile_kernel(error_model="numpy")
def compute_moving_average(x: Floats, radius: int) -> Floats:
    """Return the mean within `radius` of each sample. Near the ends, the window is truncated."""
    means, total = np.empty(len(x), x.dtype), 0.0
    for k in range(-radius, len(x)):
        if k + radius < len(x):
            total += x[k + radius]
        if k > radius:
            total -= x[k - radius - 1]
        if k >= 0:
            means[k] = total / (min(k + radius + 1, len(x)) - max(k - radius, 0))
    return means


@compile_kernel(fastmath=True)
def smooth_segment(egg: Floats, start: int, stop: int, sigma: float) -> Floats:
    """Return `egg[start:stop]` as float64, smoothed by a Gaussian of `sigma` samples.

    The segment may extend beyond `egg`, whose first and last samples are then repeated.
    """
    radius = int(3 * sigma + 1) if sigma > MIN_SIGMA else 0
    padded = np.empty(stop - start + 2 * radius)
    for k in range(len(padded)):
        padded[k] = egg[min(max(start - radius + k, 0), len(egg) - 1)]
    if radius == 0:
        return padded
    smoothed, total_weight = np.zeros(stop - start), 0.0
    for shift in range(2 * radius + 1):
        weight, shifted = np.exp(-0.5 * ((shift - radius) / sigma) ** 2), padded[shift:]
        total_weight += weight
        for k in range(len(smoothed)):
            smoothed[k] += weight * shifted[k]
    return smoothed / total_weight
