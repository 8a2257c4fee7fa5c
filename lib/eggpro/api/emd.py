"""Decompose a signal into modes."""

import numpy as np

from eggpro.api.validation import validate_integer
from eggpro.audio import AudioLike, read_float64_samples
from eggpro.emd import compute_ceemdan, compute_eemd, count_max_modes
from eggpro.util.arrays import Floats

MAX_EEMD_SAMPLES = 30_000_000
MAX_STORED_VALUES = 500_000_000  # in the modes and the noise of `ceemdan`: 4 GB of float64


def eemd(
    y: AudioLike,
    *,
    n_imfs: int | None = 4,
    trials: int = 100,
    sifts: int = 10,
    noise: float = 0.2,
    seed: int = 0,
    threads: int | None = None,
    channel: int | None = None,
) -> Floats:
    """Compute the ensemble empirical mode decomposition (EEMD) of up to 30 million samples.

    Sifting repeatedly subtracts the mean of a signal's upper and lower envelopes, which leaves its fastest oscillation,
    a mode. The next mode is sifted from the residual. EEMD averages the modes of copies with added white noise, which
    confines each mode to one frequency band.

    Parameters
    ----------
    y : array_like or path
        Samples at any rate, shape (n_samples,) or with channels along the shorter axis; or an audio file.
    n_imfs : int or None
        Number of modes; those that do not exist are zero. None gives all that exist, for up to 3 million samples.
        Earlier modes do not depend on later ones.
    trials : int
        Number of noisy copies to decompose and average. One trial with `noise=0` is plain EMD.
    sifts : int
        Number of sifts per mode.
    noise : float
        Standard deviation of the added noise, relative to that of `y`.
    seed : int
        Seed of the added noise.
    threads : int, optional
        Number of threads; by default, one per available core. It does not affect the result.
    channel : int, optional
        Zero-based channel index. Required only if the channels hold different signals.

    Returns
    -------
    ndarray, shape (n_imfs + 1, n_samples)
        The modes and then the residual, in the units of `y`. The rows sum to `y`.

    References
    ----------
    Huang et al. 1998 for EMD; Wu and Huang 2009 for EEMD.

    Examples
    --------
    >>> y = np.sin(np.arange(500)) + np.sin(np.arange(500) / 20)
    >>> modes = eemd(y, n_imfs=3, trials=10)
    >>> modes.shape, np.allclose(modes.sum(axis=0), y)
    ((4, 500), True)
    """
    _validate_options(n_imfs, trials, sifts, noise, seed, threads)
    # With n_imfs=None, each trial has about ten times the default number of rows.
    samples = read_float64_samples(y, channel, max_samples=MAX_EEMD_SAMPLES // (1 if n_imfs else 10))
    return compute_eemd(samples, n_imfs=n_imfs, trials=trials, sifts=sifts, noise=noise, seed=seed, threads=threads)


def ceemdan(
    y: AudioLike,
    *,
    n_imfs: int | None = None,
    trials: int = 100,
    sifts: int = 10,
    noise: float = 0.2,
    seed: int = 0,
    threads: int | None = None,
    channel: int | None = None,
) -> Floats:
    """Compute the complete ensemble empirical mode decomposition with adaptive noise (CEEMDAN), in its improved form.

    `eemd` decomposes each noisy copy to the end, and some of the noise remains in its average. CEEMDAN averages after
    each mode, so all trials continue from one residual. To extract mode k, it adds the k-th mode of white noise.

    Parameters
    ----------
    y : array_like or path
        Samples at any rate, shape (n_samples,) or with channels along the shorter axis; or an audio file.
    n_imfs : int or None
        Number of modes; those that do not exist are zero. None gives all that exist. Earlier modes do not depend on
        later ones.
    trials : int
        Number of noisy copies to average for each mode. They form pairs with noise of opposite sign, so an odd number
        is rounded up.
    sifts : int
        Number of sifts per mode.
    noise : float
        Standard deviation of the noise's first mode, relative to that of `y`. Its later modes are scaled to the
        residual in the same way. With 0, the result is plain EMD.
    seed : int
        Seed of the added noise.
    threads : int, optional
        Number of threads; by default, one per available core. It does not affect the result.
    channel : int, optional
        Zero-based channel index. Required only if the channels hold different signals.

    Returns
    -------
    ndarray, shape (n_imfs + 1, n_samples)
        The modes and then the residual, in the units of `y`. The rows sum to `y`.

    Raises
    ------
    ValueError
        If the modes and the noise of all pairs would exceed 4 GB: with the defaults, above 5 million samples. Fewer
        `trials` or `n_imfs` allow up to 30 million.

    References
    ----------
    Colominas, Schlotthauer and Torres 2014, "Improved complete ensemble EMD: A suitable tool for biomedical signal
    processing", Biomedical Signal Processing and Control 14, 19-29.

    Examples
    --------
    >>> y = np.sin(np.arange(500)) + np.sin(np.arange(500) / 20)
    >>> modes = ceemdan(y, n_imfs=3, trials=10)
    >>> modes.shape, np.allclose(modes.sum(axis=0), y)
    ((4, 500), True)
    """
    _validate_options(n_imfs, trials, sifts, noise, seed, threads)
    array_count = int(n_imfs or count_max_modes(MAX_EEMD_SAMPLES)) + int(trials) // 2
    samples = read_float64_samples(y, channel, max_samples=min(MAX_STORED_VALUES // array_count, MAX_EEMD_SAMPLES))
    return compute_ceemdan(samples, n_imfs=n_imfs, trials=trials, sifts=sifts, noise=noise, seed=seed, threads=threads)


def _validate_options(
    n_imfs: int | None, trials: int, sifts: int, noise: float, seed: int, threads: int | None
) -> None:
    """Raise `ValueError` if an option of `eemd` or `ceemdan` is out of range."""
    n_imfs, threads = (1 if count is None else count for count in (n_imfs, threads))  # None is valid for these two
    for name, count in {"n_imfs": n_imfs, "trials": trials, "sifts": sifts, "threads": threads}.items():
        validate_integer(name, count, minimum=1)
    validate_integer("seed", seed, minimum=0)
    if not 0 <= noise < np.inf:
        raise ValueError(f"noise must be finite and >= 0; got {noise}.")
