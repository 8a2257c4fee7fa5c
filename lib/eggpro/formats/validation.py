"""Reject values that cannot belong to a pitch track: F0 in another unit than Hz, and invalid or outlying times.

Error messages name no file; the caller prefixes its path.
"""

from collections.abc import Sequence

import numpy as np

from eggpro.util.arrays import Floats

F0_QUANTILE = 0.9  # the lower limits apply to this quantile, so that some creak does not violate them
MIN_F0_HZ = 10.0  # flags, probabilities, kHz, log F0, Bark and most ERB values are lower
MIN_TYPICAL_F0_HZ = 70.0  # semitones and the MIDI notes of speech are lower
MAX_TYPICAL_F0_HZ = 2500.0  # cents above 10 Hz, which several networks output, are higher
MAX_UNVOICED_CODES = 2  # distinct negative values such as -1; a larger number of them are measurements
MAX_ASCENDING_F0_ROWS = 20  # a longer column that ascends in every row may hold times

MAX_GAP_S = 3600.0
# The first or last time is an outlier if its gap exceeds both this and a multiple of the remaining duration.
MAX_EDGE_GAP_S = 60.0
MAX_EDGE_GAP_RATIO = 10


def validate_f0_range(f0: Floats, *, is_declared_hz: bool = True) -> None:
    """Raise `ValueError` if `f0` cannot be in Hz.

    Parameters
    ----------
    f0 : ndarray, shape (n_frames,)
        0, negative or NaN where unvoiced.
    is_declared_hz : bool
        Whether a header, the file format or the user declares the unit. If not, atypical values are rejected too.
    """
    if np.isposinf(f0).any():
        raise ValueError("F0 must be finite; got inf.")
    advice = "Provide F0 in Hz. If it is in Hz, name its column f0_hz, or select it with --f0-column."
    voiced_f0 = np.sort(f0[f0 > 0])
    if len(voiced_f0) > MAX_ASCENDING_F0_ROWS and voiced_f0[0] < MIN_F0_HZ and (np.diff(f0[f0 > 0]) > 0).all():
        raise ValueError(
            f"F0 ascends in every frame, from {voiced_f0[0]:g} to {voiced_f0[-1]:g}. This suggests times or frame "
            "numbers. Provide F0 in Hz."
        )
    if len(voiced_f0) == 0:
        if not is_declared_hz and len(np.unique(f0[f0 < 0])) > MAX_UNVOICED_CODES:
            raise ValueError(f"F0 varies but is never above 0, which suggests semitones or cents. {advice}")
        return
    quantile, median = voiced_f0[int(F0_QUANTILE * len(voiced_f0))], voiced_f0[len(voiced_f0) // 2]
    if quantile < MIN_F0_HZ:
        raise ValueError(
            f"F0 has a median of {median:.3g}, and is mostly below {MIN_F0_HZ:g}. This suggests a voicing flag, "
            "a probability, kHz, log F0, ERB or semitones. Provide F0 in Hz."
        )
    if not is_declared_hz and (quantile < MIN_TYPICAL_F0_HZ or median > MAX_TYPICAL_F0_HZ):
        raise ValueError(f"F0 has a median of {median:.4g}, which suggests semitones, cents or MIDI notes. {advice}")


def validate_times(times_s: Floats, row_name: str, row_numbers: Sequence[int] | None = None) -> None:
    """Raise `ValueError` if a time is missing, is not strictly ascending, or is an outlier.

    Parameters
    ----------
    times_s : ndarray, shape (n_rows,)
        Times in seconds.
    row_name : str
        What the error message calls a row, such as "line".
    row_numbers : sequence of int, optional
        The number of each row in the error message. By default, rows count from 1.
    """
    numbers = row_numbers or range(1, len(times_s) + 1)
    if not np.isfinite(times_s).all():
        raise ValueError(f"{row_name} {numbers[int(np.isfinite(times_s).argmin())]}: the time is missing.")
    if len(times_s) < 2:
        return

    def describe_step(index: int) -> str:
        return ", then ".join(f"{times_s[row]:.10g} s at {row_name} {numbers[row]}" for row in (index, index + 1))

    steps_s = np.diff(times_s)
    if steps_s.min() <= 0:
        raise ValueError(f"times must be strictly ascending; got {describe_step(int(np.argmax(steps_s <= 0)))}.")
    gap_index = int(steps_s.argmax())
    max_gap_s, remaining_s = MAX_GAP_S, times_s[-1] - times_s[0] - steps_s[gap_index]
    if gap_index in (0, len(steps_s) - 1) and remaining_s > 0:
        max_gap_s = np.clip(MAX_EDGE_GAP_RATIO * remaining_s, MAX_EDGE_GAP_S, MAX_GAP_S)
    if steps_s[gap_index] > max_gap_s:
        raise ValueError(
            f"times must be at most {max_gap_s:g} s apart; got {describe_step(gap_index)}. "
            "Correct or remove the outlier."
        )
