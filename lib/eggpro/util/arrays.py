"""Define the array types and the NumPy helpers that the algorithms share.

The default method uses this module, so it must not import SciPy.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def round_half_up(x: ArrayLike) -> Any:
    """Round to integers as MATLAB does for positive values; NumPy rounds halves to the even integer."""
    return np.floor(np.asarray(x) + 0.5).astype(np.int64)


def slice_with_padding(x: Floats, start: int, stop: int) -> Floats:
    """Return a copy of `x[start:stop]`, with zeros at indices that are negative or past the end of `x`."""
    padded = np.zeros(stop - start, x.dtype)
    valid_start, valid_stop = max(start, 0), min(stop, len(x))
    if valid_start < valid_stop:
        padded[valid_start - start : valid_stop - start] = x[valid_start:valid_stop]
    return padded


def extract_frames(x: Floats, centres: Ints, length: int) -> Floats:
    """Return zero-padded frames of `x` around the ascending sample indices `centres`, shape (n_centres, length)."""
    starts = centres - length // 2
    padded = slice_with_padding(x, int(starts[0]), int(starts[-1]) + length)
    return sliding_window_view(padded, length)[starts - starts[0]]


def make_batch_slices(count: int, size: int) -> list[slice]:
    """Return consecutive slices of at most `size` that cover `count` rows, so that temporaries fit the CPU cache."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def find_true_runs(mask: Bools) -> Ints:
    """Return the start and the exclusive stop index of each run of true values in `mask`, shape (n_runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def find_nearest_indices(grid: Floats, points: Floats) -> Ints:
    """Return the index of the nearest value of the ascending `grid` for each of `points`; the lower one on a tie."""
    return np.searchsorted((grid[1:] + grid[:-1]) / 2, points)


def find_containing_interval(starts: Floats, ends: Floats, times: Floats, *, include_end: bool = False) -> Ints:
    """Return the index of the interval that contains each of `times`, or -1 if none does.

    The intervals are sorted and do not overlap. Each includes its start. With `include_end`, it also includes its end,
    and a time on the boundary of two intervals belongs to the first.
    """
    indices = np.searchsorted(ends, times, side="left" if include_end else "right")
    return np.where(np.append(starts, np.inf)[indices] <= times, indices, -1)


def divide_or_fill(numerator: ArrayLike, denominator: ArrayLike, fill_value: float = 0.0) -> Floats:
    """Return `numerator / denominator`, with `fill_value` where the denominator is zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.asarray(denominator) != 0, np.true_divide(numerator, denominator), fill_value)


def normalise_peak(samples: Floats, peak: float = 1) -> Floats:
    """Scale `samples` so that their maximum magnitude is `peak`. All-zero input stays zero."""
    return peak * samples / max(np.abs(samples).max(), 1e-9)


def compute_vertex_offset(left: Floats, middle: Floats, right: Floats) -> Floats:
    """Return the offset from `middle` of the vertex of the parabola through three consecutive values; 0 on a line."""
    return divide_or_fill(left - right, 2 * (left - 2 * middle + right))


def apply_sigmoid(logits: Floats) -> Floats:
    """Convert `logits` to probabilities, by a formula that cannot overflow."""
    return 0.5 + 0.5 * np.tanh(logits / 2)


def compute_sliding_max(values: Floats, radius: int) -> Floats:
    """Return the maximum of the zero-padded `values` within `radius` indices of each element."""
    padded = slice_with_padding(values, -radius, len(values) + radius)
    return sliding_window_view(padded, 2 * radius + 1).max(axis=1)
