"""Select the channel to analyse. Channels are never mixed, since one may be an electroglottograph (EGG) signal."""

from collections.abc import Iterable

import numpy as np

from eggpro.util.arrays import Floats, divide_or_fill

MAX_SILENT_POWER_RATIO = 1e-4  # 40 dB below the loudest channel
MIN_DUPLICATE_CORRELATION = 0.97  # a high sustained vowel and its EGG correlate by up to 0.94
MAX_DUPLICATE_CENTROID_RATIO = 1.5
CHANNEL_HINT = "Select one with --channel (in Python, channel=), counting from 0."


def select_channel(blocks: Iterable[Floats], channel_count: int, channel: int | None, name: str) -> int:
    """Return `channel` if it is set, or else the loudest channel if all others are silent or duplicate it.

    Parameters
    ----------
    blocks : iterable of ndarray, shape (n_samples, channel_count)
        The signal. It is consumed only if `channel` is None and there are several channels.
    channel_count : int
        Number of channels.
    channel : int or None
        Requested index, from 0.
    name : str
        Name of the signal in error messages.

    Raises
    ------
    ValueError
        If `channel` is out of range, or if it is None and the channels contain different signals.
    """
    if channel is not None:
        if not isinstance(channel, int | np.integer) or not 0 <= channel < channel_count:
            raise ValueError(f"{name} has channels 0 to {channel_count - 1}; got channel={channel!r}.")
        return channel
    if channel_count == 1:
        return 0

    covariance, derivative_power = np.zeros((channel_count, channel_count)), np.zeros(channel_count)
    for block in blocks:
        centred = np.array(block.T, np.float64, order="C")
        centred -= centred.mean(axis=1, keepdims=True)
        covariance += centred @ centred.T
        derivative_power += np.square(np.diff(centred)).sum(axis=1)
    power = covariance.diagonal()
    loudest = int(power.argmax())
    centroids = np.sqrt(divide_or_fill(derivative_power, power))  # RMS frequency, a measure of the spectral centroid
    ratios = divide_or_fill(np.maximum(centroids, centroids[loudest]), np.minimum(centroids, centroids[loudest]))
    correlations = np.abs(divide_or_fill(covariance[loudest], np.sqrt(power * power[loudest])))
    is_silent = power <= MAX_SILENT_POWER_RATIO * power[loudest]
    is_duplicate = (correlations > MIN_DUPLICATE_CORRELATION) & (ratios < MAX_DUPLICATE_CENTROID_RATIO)
    if (is_silent | is_duplicate).all():
        return loudest

    active_channels = np.flatnonzero(~is_silent)
    channel_names = " and ".join(f"channel {index}" for index in active_channels)
    egg_channel = active_channels[centroids[active_channels].argmin()]
    raise ValueError(
        f"{name} holds different signals in {channel_names}. If they are speech and EGG, channel {egg_channel} is "
        f"probably the EGG, since it has the lowest spectral centroid. {CHANNEL_HINT}"
    )
