"""Validate the arguments of the public functions."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eggpro.util.arrays import Floats

MIN_RANGE_RATIO = 1.1  # of fmax to fmin; a narrower range leaves too few candidates on the methods' frequency grids


@contextmanager
def add_error_prefix(item_name: str) -> Iterator[None]:
    """Prefix the message of an input error with `item_name`, such as "signals[3]", and keep its type."""
    try:
        yield
    except (OSError, TypeError, ValueError) as error:
        raise type(error)(f"{item_name}: {error}") from error


def select_sample_rate(y: Any, sr: float | None) -> float | None:
    """Return `sr` for an array `y`, and None for a file, for functions whose inputs may be of both kinds."""
    return None if isinstance(y, str | os.PathLike) else sr


def validate_choice(name: str, value: str, choices: Collection[str]) -> None:
    """Raise `ValueError` unless the `value` of parameter `name` is one of `choices`."""
    if value not in choices:
        raise ValueError(f"Unknown {name} {value!r}; choose from {', '.join(choices)}.")


def validate_integer(name: str, value: int, *, minimum: int) -> None:
    """Raise `ValueError` unless the `value` of parameter `name` is an integer of at least `minimum`."""
    if not isinstance(value, int | np.integer) or value < minimum:
        raise ValueError(f"{name} must be an integer >= {minimum}; got {value!r}.")


def validate_search_range(fmin: float, fmax: float, allowed_hz: tuple[float, float], operation_name: str) -> None:
    """Raise `ValueError` if the range from `fmin` to `fmax` (Hz) is too narrow, or exceeds `allowed_hz`."""
    min_hz, max_hz = allowed_hz
    if not (min_hz <= fmin and fmin * MIN_RANGE_RATIO <= fmax + 1e-9 and fmax <= max_hz):
        raise ValueError(
            f"For {operation_name}, choose {min_hz:g} <= fmin < fmax <= {max_hz:g} Hz, "
            f"at least {MIN_RANGE_RATIO - 1:.0%} apart; got fmin={fmin:g}, fmax={fmax:g}."
        )


def validate_hop(hop_s: float, sr: int) -> float:
    """Return `hop_s`, or raise `ValueError` unless it is from one sample at `sr` (Hz) to one second."""
    if not 1 / sr <= hop_s <= 1:
        raise ValueError(f"hop_s is in seconds (0.01 is 10 ms), and must be from 1/sr to 1; got {hop_s}.")
    return hop_s


def validate_times(times: ArrayLike) -> Floats:
    """Return a float64 copy of `times` (s), or raise `ValueError` unless they are 1-D, finite and ascending."""
    times = np.array(times, float, ndmin=1)
    if times.ndim != 1 or len(times) == 0:
        raise ValueError(f"times must be a non-empty 1-D array of seconds; got shape {times.shape}.")
    if not np.isfinite(times).all():
        index = np.argmin(np.isfinite(times))
        raise ValueError(f"times must be finite; got times[{index}]={times[index]}.")
    if (np.diff(times) < 0).any():
        index = np.argmax(np.diff(times) < 0) + 1
        raise ValueError(
            f"times must be sorted in ascending order; got times[{index}]={times[index]} after {times[index - 1]}."
        )
    return times
