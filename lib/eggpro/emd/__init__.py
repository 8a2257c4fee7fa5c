"""Compute the empirical mode decomposition (EMD) and its ensemble forms. Notebook 05 explains EMD and EEMD."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import iadd

import numpy as np

from eggpro.emd.sifting import decompose_signal
from eggpro.util.arrays import Floats
from eggpro.util.threads import count_available_cores, map_in_threads

NoiseSource = Callable[[int, int, int], Floats]  # the signature of `generate_trial_noise`

MIN_THREADED_SAMPLES = 4096  # below this, dispatching a trial to a thread costs more than the trial


def compute_imfs(x: Floats, *, n_imfs: int = 4, sifts: int = 10) -> Floats:
    """Extract the first modes (intrinsic mode functions) of a signal by EMD.

    One sift subtracts the mean of two cubic splines, through the maxima and through the minima. The result of `sifts`
    sifts is a mode, and the next mode is sifted from the residual.

    Parameters
    ----------
    x : ndarray, shape (n_samples,)
        The signal, at any sample rate.
    n_imfs : int
        Number of modes.
    sifts : int
        Number of sifts per mode.

    Returns
    -------
    ndarray, shape (n_imfs, n_samples)
        The modes in the units of `x`, from the highest frequency band down. Modes that do not exist are zero.

    References
    ----------
    Huang et al. 1998; equation 1 of the PRO paper (see `eggpro.pitch.pro`).
    """
    return decompose_signal(x, n_imfs, sifts)[:-1]


def count_max_modes(length: int) -> int:
    """Return the limit on the number of modes of `length` samples when `n_imfs` is None.

    Ten sifts give about one mode per octave, and a thousand nearly two. The limit also ends a decomposition in which
    rounding errors keep creating extrema.
    """
    return 2 * length.bit_length()


def generate_trial_noise(seed: int, trial: int, length: int) -> Floats:
    """Return the standard normal noise of EEMD trial number `trial`, shape (length,)."""
    return np.random.default_rng([seed, trial]).standard_normal(length)


def compute_eemd(
    x: Floats,
    *,
    n_imfs: int | None,
    trials: int,
    sifts: int,
    noise: float,
    seed: int,
    threads: int | None = None,
    noise_source: NoiseSource = generate_trial_noise,
) -> Floats:
    """Average the modes of `trials` copies of a signal, each with its own added white noise.

    Each trial has its own random stream and the trials are summed in order, so `threads` cannot change the result.

    Parameters
    ----------
    x : ndarray, shape (n_samples,)
        The signal, at any sample rate.
    n_imfs, trials, sifts, noise, seed, threads
        As for `eggpro.eemd`, which validates them.
    noise_source : callable
        For many signals of one length, pass a cached `generate_trial_noise`. Its arrays are not modified.

    Returns
    -------
    ndarray, shape (n_imfs + 1, n_samples)
        The mean modes, then the residual.

    References
    ----------
    Wu and Huang 2009; equations 1 and 2 of the PRO paper (see `eggpro.pitch.pro`).
    """
    noise_std = noise * x.std() if np.ptp(x) else 0.0

    def decompose_trial(trial: int) -> Floats:
        noisy = noise_std * noise_source(seed, trial, len(x))
        return decompose_signal(np.add(noisy, x, out=noisy), n_imfs or count_max_modes(len(x)), sifts)

    result = reduce(iadd, _map_trials(decompose_trial, trials, len(x), threads))
    result /= trials
    np.subtract(x, result[:-1].sum(axis=0, out=result[-1]), out=result[-1])
    return result if n_imfs else _drop_zero_modes(result)


def compute_ceemdan(
    x: Floats, *, n_imfs: int | None, trials: int, sifts: int, noise: float, seed: int, threads: int | None = None
) -> Floats:
    """Compute the improved complete EEMD with adaptive noise (CEEMDAN), one mode at a time.

    With r the residual and n the k-th mode of a trial's noise, the paper's mode k is r minus the average local mean of
    r + n. Here trials form antithetic pairs, n and -n, so that equals the average first mode of r + n. EMD is an odd
    function, so one decomposition of the noise serves both trials of a pair.

    Parameters
    ----------
    x : ndarray, shape (n_samples,)
        The signal, at any sample rate.
    n_imfs, trials, sifts, noise, seed, threads
        As for `eggpro.ceemdan`, which validates them. Pair i uses `generate_trial_noise(seed, i, n_samples)`.

    Returns
    -------
    ndarray, shape (n_imfs + 1, n_samples)
        The modes, then the residual.

    References
    ----------
    Colominas, Schlotthauer and Torres 2014. The noise is scaled, and the decomposition ends, as in PyEMD's `CEEMDAN`.
    """
    extract_mode = partial(compute_imfs, n_imfs=1, sifts=sifts)
    exponent = np.frexp(np.abs(x).max())[1]
    residual = np.ldexp(x, -exponent)  # an exact scaling, after which the variance neither overflows nor underflows
    noise_residuals = [generate_trial_noise(seed, pair, len(x)) for pair in range((trials + 1) // 2)]
    first_mode_stds: dict[int, float] = {}

    def average_pair_modes(noise_std: float, pair: int) -> Floats:
        # The first nonzero row: the noise's next mode or, after its last mode, its trend
        noise_mode = max(decompose_signal(noise_residuals[pair], 1, sifts), key=np.any)
        noise_residuals[pair] -= noise_mode
        noise_mode *= noise_std / first_mode_stds.setdefault(pair, noise_mode.std())
        return (extract_mode(residual + noise_mode)[0] + extract_mode(residual - noise_mode)[0]) / 2

    result = np.zeros(((n_imfs or count_max_modes(len(x))) + 1, len(x)))
    for index in range(len(result) - 1 if np.ptp(residual) else 0):
        average_pair = partial(average_pair_modes, noise * residual.std())
        mode = sum(_map_trials(average_pair, len(noise_residuals), len(x), threads)) / len(noise_residuals)
        residual -= mode
        result[index] = np.ldexp(mode, exponent)
        if not extract_mode(residual).any():  # not checked before the first mode, since an impulse has one extremum
            break
    result[-1] = x - result[:-1].sum(axis=0)
    return result if n_imfs else _drop_zero_modes(result)


def _map_trials(function: Callable[[int], Floats], count: int, length: int, threads: int | None) -> Iterator[Floats]:
    """Yield `function(i)` for i from 0 to `count - 1` in order, in threads if the signal's `length` justifies them."""
    worker_count = (threads or count_available_cores()) if length >= MIN_THREADED_SAMPLES else 1
    return map_in_threads(function, range(count), worker_count)


def _drop_zero_modes(decomposition: Floats) -> Floats:
    """Return a copy of `decomposition` without the modes that are zero. The last row, the residual, always remains."""
    return decomposition[np.append(decomposition[:-1].any(axis=1), True)]
