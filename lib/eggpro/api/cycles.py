"""Measure the cycles of a recorded EGG."""

from __future__ import annotations

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from eggpro.api.validation import validate_choice, validate_search_range
from eggpro.audio import AudioLike, open_recording
from eggpro.egg.config import CycleConfig, Polarity
from eggpro.egg.peakdet import PEAK_METHODS, PeakMethod
from eggpro.util.arrays import Floats
from eggpro.util.files import PathLike

if TYPE_CHECKING:
    import pandas as pd

    from eggpro.egg.cycles import Cycles

POLARITIES = get_args(Polarity)
F0_LIMITS_HZ = (10, 2000)
MAX_SMOOTHING_S = 0.005
END_TOLERANCE_S = 0.001  # a rounded time may lie just after the end of the recording


def egg_cycles(
    egg: AudioLike,
    *,
    sr: float | None = None,
    fmin: float = CycleConfig.fmin,
    fmax: float = CycleConfig.fmax,
    method: PeakMethod = CycleConfig.method,
    channel: int | None = None,
    polarity: Polarity = CycleConfig.polarity,
    level: float = CycleConfig.level,
    smoothing_s: float | None = CycleConfig.smoothing_s,
    closures: ArrayLike | PathLike | None = None,
    force: bool = False,
) -> pd.DataFrame:
    """Measure each glottal cycle of a recorded electroglottograph (EGG) signal of any length.

    Closures and openings are peaks of the derivative, as in peakdet. Each closure is detected relative to its own
    neighbourhood, and not by one threshold for the whole recording.

    Parameters
    ----------
    egg : path or array_like, shape (n_samples,) or (n_samples, n_channels)
        The signal.
    sr : float, optional
        Sample rate in Hz. An array requires it, and a file declares its own.
    fmin, fmax : float
        In Hz, from 10 to 2,000. An interval longer than `1 / fmin` is unvoiced, and peaks less than `1 / fmax` apart
        are one closure.
    method : {"highest", "first", "last", "barycentre"}
        Peakdet's rule for a closure or an opening with several peaks.
    channel : int, optional
        The index of the EGG's channel, from 0. A recording of both speech and EGG requires it.
    polarity : {"auto", "rising", "falling"}
        The direction of the signal when the vocal folds close.
    level : float
        The threshold of the hybrid and threshold quotients, as a fraction of each cycle's range above its minimum.
    smoothing_s : float, optional
        The length in seconds of the moving average under which openings are found, up to 0.005. The default is
        peakdet's 0.16 ms, with more smoothing for noisy cycles only.
    closures : array_like or path, optional
        Times in seconds, or a Praat PointProcess, that replace the detected closures.
    force : bool
        Return quotients even if the signal is clipped, is a derivative (dEGG), or does not look like an EGG.
        Otherwise they are NaN, with a warning.

    Returns
    -------
    pandas.DataFrame
        One row per cycle, with the polarity in `attrs["polarity"]`. Quotients range from 0 to 1.

        - `time_s`, `opening_s`, `end_s`: the closure that starts the cycle, the derivative's minimum, the next closure.
        - `f0_hz`: the inverse of the period.
        - `open_quotient`, `contact_quotient`: with the opening at the derivative's minimum.
        - `open_quotient_peaks`: from the derivative's peaks; NaN if the opening has no single clear one.
        - `open_quotient_hybrid`: Howard's, with the opening where the EGG falls through `level`.
        - `open_quotient_threshold`: the fraction of the cycle in which the EGG is below `level`.
        - `peak_amplitude`: the derivative's peak at closure, in full scales per second.

    References
    ----------
    Michaud (2004), Phonetica 61.

    Examples
    --------
    >>> phase = (100 * np.arange(16_000) / 16_000) % 1
    >>> contact = np.interp(phase, [0, 0.03, 0.35, 0.48, 1], [0, 1, 0.8, 0, 0])
    >>> round(float(egg_cycles(contact, sr=16_000)["f0_hz"].median()))
    100
    """
    result = measure_cycles(
        egg,
        sr=sr,
        channel=channel,
        closures=closures,
        force=force,
        fmin=fmin,
        fmax=fmax,
        method=method,
        polarity=polarity,
        level=level,
        smoothing_s=smoothing_s,
    )
    if result.warning_message and not force:
        warnings.warn(result.warning_message, stacklevel=2)
    return result.to_pandas()


def measure_cycles(
    egg: AudioLike,
    *,
    sr: float | None = None,
    channel: int | None = None,
    closures: ArrayLike | PathLike | None = None,
    force: bool = False,
    **options: Any,
) -> Cycles:
    """Measure cycles as `egg_cycles` does, and return them with the closures and the recording.

    Parameters
    ----------
    egg, sr, channel, closures, force
        As for `egg_cycles`.
    **options
        `fmin`, `fmax`, `method`, `polarity`, `level` and `smoothing_s`, as for `egg_cycles`.

    Returns
    -------
    Cycles
        `to_pandas()` makes the DataFrame, and `eggpro.display.cycles.plot_cycles` plots it. No warning is issued: a
        signal that is clipped or does not look like an EGG sets `warning_message`, with or without `force`.
    """
    from eggpro.egg.cycles import OPENING_COLUMNS, analyse_recording  # imports numba

    config = validate_cycle_options(**options)
    closures_s = None if closures is None else _read_closures(closures)
    result = analyse_recording(open_recording(egg, sr, channel), config, closures_s)
    if closures_s is not None and closures_s.max(initial=0) > result.seconds + END_TOLERANCE_S:
        raise ValueError(
            f"closures must be in seconds, and belong to this recording; got a closure at {closures_s[-1]:g} s, "
            f"but {result.recording.name} ends at {result.seconds:g} s."
        )
    if result.warning_message and not force:
        result.columns.update({name: np.full(len(result.starts), np.nan) for name in OPENING_COLUMNS})
    return result


def validate_cycle_options(**options: Any) -> CycleConfig:
    """Return the `CycleConfig` with these fields, and raise `ValueError` if an option is out of range."""
    config = CycleConfig(**options)
    validate_choice("method", config.method, PEAK_METHODS)
    validate_choice("polarity", config.polarity, POLARITIES)
    validate_search_range(config.fmin, config.fmax, F0_LIMITS_HZ, "egg_cycles")
    if not 0 < config.level < 1:
        raise ValueError(
            f"level must be a fraction of the cycle's range, between 0 and 1 (0.25 is 25%); got {config.level:g}."
        )
    if config.smoothing_s is not None and not 0 <= config.smoothing_s <= MAX_SMOOTHING_S:
        raise ValueError(
            f"smoothing_s must be in seconds (0.001 is 1 ms), from 0 to {MAX_SMOOTHING_S:g}; "
            f"got {config.smoothing_s:g}."
        )
    return config


def _read_closures(closures: ArrayLike | PathLike) -> Floats:
    """Return the sorted, unique times in seconds of an array or a PointProcess file."""
    name = "closures"
    if isinstance(closures, str | os.PathLike):
        from eggpro.formats.praat import read_point_process

        name, closures = os.fspath(closures), read_point_process(Path(closures))
    times_s = np.asarray(closures, float)
    if times_s.ndim != 1:
        raise ValueError(f"{name} must be a 1-D array of times in seconds; got shape {times_s.shape}.")
    invalid_times_s = times_s[~np.isfinite(times_s) | (times_s < 0)]
    if len(invalid_times_s):
        raise ValueError(f"{name} must contain finite, non-negative times in seconds; got {invalid_times_s[0]:g}.")
    return np.unique(times_s)
