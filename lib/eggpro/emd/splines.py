"""Fit two cubic splines with interleaved knots, and evaluate their mean at every sample.

Knot j belongs to spline j % 2, so its neighbours are j - 2 and j + 2. One loop then serves both splines, and the
processor overlaps their two dependency chains. Each cubic is evaluated in SIMD lanes. These kernels are EEMD's inner
loop, which is why they do not call SciPy's `CubicSpline`.
"""

from typing import Any

import numpy as np
from numba import uint64

from eggpro.emd.intrinsics import LANES, store_cubic
from eggpro.util.arrays import Floats, Ints
from eggpro.util.jit import compile_kernel

compile_emd_kernel = compile_kernel(error_model="numpy", fastmath={"contract"})

MAX_UNROLL_COUNT = 16  # vector stores per loop iteration
OUTPUT_PADDING = LANES * MAX_UNROLL_COUNT  # samples that `evaluate_mean_spline` may write past the end of its output
MAX_KNOTS = 1096  # per call; a leading minor can halve with each row, and must not underflow
KNOT_FIELDS = (
    *("times", "values"),  # the input; times are in samples
    *("inverse_gap", "secant"),  # the reciprocal distance and the slope to the spline's next knot
    *("lower", "upper", "slope", "minor"),  # the tridiagonal system: off-diagonals, solution and leading minors
    *("constant", "linear", "square", "cube"),  # coefficients of the mean cubic that starts at the knot
)
# With all fields in one record, the compiler knows that they do not alias, and can vectorise loops that use many.
KNOTS_DTYPE = np.dtype([(name, np.float64, (MAX_KNOTS,)) for name in KNOT_FIELDS])
Knots = Any  # a record of `KNOTS_DTYPE`


@compile_emd_kernel
def fit_splines(knots: Knots, knot_count: int, end_knots: Ints) -> None:
    """Compute the mean cubics' coefficients from the `times` and `values` of the first `knot_count` (even) knots.

    `end_knots[parity]` holds the indices of one spline's first and last knot. The boundary condition is not-a-knot, or
    natural if a spline has only three knots.
    """
    times, values, inverse_gap, secant = knots.times, knots.values, knots.inverse_gap, knots.secant
    lower, upper, slope = knots.lower, knots.upper, knots.slope
    for j in range(knot_count - 2):
        inverse_gap[j] = 1 / (times[j + 2] - times[j])
        secant[j] = (values[j + 2] - values[j]) * inverse_gap[j]
    for j in range(knot_count - 4):  # each row is scaled to a diagonal of 1
        lower[j + 2] = 0.5 * (times[j + 4] - times[j + 2]) / (times[j + 4] - times[j])
        upper[j + 2] = 0.5 - lower[j + 2]
        slope[j + 2] = 3 * (lower[j + 2] * secant[j] + upper[j + 2] * secant[j + 2])
    for parity in range(2):
        first, last = end_knots[parity, 0], end_knots[parity, 1]
        for j in range(parity, first + 1, 2):
            lower[j] = upper[j] = slope[j] = 0
        for j in range(last, knot_count, 2):
            lower[j] = upper[j] = slope[j] = 0
        is_natural = last - first == 4
        g0, g1 = times[first + 2] - times[first], times[first + 4] - times[first + 2]
        upper[first], slope[first] = _compute_boundary_row(g0, g1, secant[first], secant[first + 2], is_natural)
        g0, g1 = times[last] - times[last - 2], times[last - 2] - times[last - 4]
        lower[last], slope[last] = _compute_boundary_row(g0, g1, secant[last - 2], secant[last - 4], is_natural)
    _solve_slopes(knots, knot_count)
    _average_cubics(knots, knot_count)


@compile_emd_kernel
def evaluate_mean_spline(knots: Knots, first: int, last: int, out: Floats, start: int, stop: int) -> None:
    """Fill `out[: stop - start]` with samples `start` to `stop` of the fitted cubics `first` to `last`, inclusive."""
    times = knots.times
    # Each cubic is evaluated for 1.6 times the mean knot spacing or more, and the next overwrites the excess. The
    # spacing is irregular, and a mispredicted branch would cost more than the excess does.
    unroll_count = min(1 + 8 * (stop - start) // (5 * (last + 1 - first) * LANES), MAX_UNROLL_COUNT)
    inner_first, inner_last = first, last
    while inner_first < last and times[inner_first] < start:
        inner_first += 1
    while inner_last > inner_first and times[inner_last] >= stop:
        inner_last -= 1
    for j in range(first, inner_first):  # cubics that start at mirrored knots; samples before 0 are skipped
        _evaluate_cubic(knots, j, out, start - int(times[j]), 0, min(int(times[j + 1]), stop) - start, unroll_count)
    index = int(times[inner_first]) - start
    for i in range(uint64(inner_first), uint64(inner_last)):
        next_index = int(times[i + uint64(1)]) - start
        if unroll_count == 1:
            store_cubic(out, index, 0.0, knots.constant[i], knots.linear[i], knots.square[i], knots.cube[i])
            if index + LANES < next_index:
                _evaluate_cubic(knots, i, out, LANES, index + LANES, next_index, 1)
        else:
            _evaluate_cubic(knots, i, out, 0, index, next_index, unroll_count)
        index = next_index
    _evaluate_cubic(knots, inner_last, out, max(-index, 0), max(index, 0), stop - start, unroll_count)


@compile_kernel(error_model="numpy", inline="always")
def _evaluate_cubic(knots: Knots, j: int, out: Floats, offset: int, index: int, stop: int, unroll_count: int) -> None:
    """Write cubic `j` to `out`, from `index`, which is `offset` samples after its knot, to `stop` or beyond."""
    constant, linear, square, cube = knots.constant[j], knots.linear[j], knots.square[j], knots.cube[j]
    u = float(offset)
    while index < stop:
        for _ in range(unroll_count):
            store_cubic(out, index, u, constant, linear, square, cube)
            index, u = index + LANES, u + LANES


@compile_emd_kernel
def _compute_boundary_row(g0: float, g1: float, d0: float, d1: float, is_natural: bool) -> tuple[float, float]:
    """Return an end knot's off-diagonal and right-hand side, from the gaps g and secants d counted from that end."""
    if is_natural:
        return 0.5, 1.5 * d0
    return (g0 + g1) / g1, ((3 * g0 + 2 * g1) * g1 * d0 + g0 * g0 * d1) / ((g0 + g1) * g1)


@compile_emd_kernel
def _solve_slopes(knots: Knots, knot_count: int) -> None:
    """Solve both tridiagonal systems in place, replacing the right-hand sides in `knots.slope` with the slopes.

    Each pivot is a ratio of consecutive leading minors, so no division depends on the previous one. The suffixes 0 and
    1 denote the two splines.
    """
    lower, upper, slope, minor = knots.lower, knots.upper, knots.slope, knots.minor
    pair_count, one = uint64(knot_count // 2), uint64(1)  # unsigned indices need no check for negative values
    minor0 = minor1 = 1.0
    upper0 = upper1 = sum0 = sum1 = 0.0
    for pair in range(pair_count):  # forward elimination, with each row scaled by its minor
        j, k = pair + pair, pair + pair + one
        sum0, sum1 = slope[j] * minor0 - lower[j] * sum0, slope[k] * minor1 - lower[k] * sum1
        minor0, upper0 = minor0 - lower[j] * upper0, upper[j] * minor0
        minor1, upper1 = minor1 - lower[k] * upper1, upper[k] * minor1
        minor[j], minor[k], slope[j], slope[k], upper[j], upper[k] = minor0, minor1, sum0, sum1, upper0, upper1
    for i in range(knot_count):
        inverse_minor = 1 / minor[i]
        slope[i] *= inverse_minor
        upper[i] *= inverse_minor
    slope0 = slope1 = 0.0
    for pair in range(pair_count):  # back substitution
        even = (pair_count - one - pair) << one
        slope0, slope1 = slope[even] - upper[even] * slope0, slope[even + one] - upper[even + one] * slope1
        slope[even], slope[even + one] = slope0, slope1


@compile_emd_kernel
def _average_cubics(knots: Knots, knot_count: int) -> None:
    """Average each knot's cubic with the previous knot's, which is expanded about the same time."""
    values, slope = knots.values, knots.slope
    for j in range(knot_count - 3):
        square, cube = _compute_high_order_coefficients(knots, j)
        next_square, next_cube = _compute_high_order_coefficients(knots, j + 1)
        u = knots.times[j + 1] - knots.times[j]
        knots.constant[j + 1] = 0.5 * (values[j + 1] + values[j] + u * (slope[j] + u * (square + u * cube)))
        knots.linear[j + 1] = 0.5 * (slope[j + 1] + slope[j] + u * (2 * square + 3 * u * cube))
        knots.square[j + 1] = 0.5 * (next_square + square + 3 * u * cube)
        knots.cube[j + 1] = 0.5 * (next_cube + cube)


@compile_kernel(error_model="numpy", inline="always")
def _compute_high_order_coefficients(knots: Knots, j: int) -> tuple[float, float]:
    """Return the quadratic and the cubic coefficient of the polynomial from knot `j` to knot `j + 2`."""
    slope, secant, inverse_gap = knots.slope[j], knots.secant[j], knots.inverse_gap[j]
    slope_excess = slope + knots.slope[j + 2] - 2 * secant
    return (secant - slope - slope_excess) * inverse_gap, slope_excess * inverse_gap * inverse_gap
