"""Sift a signal into modes with compiled kernels, by PyEMD's rules for extrema and boundaries.

Speech has an extremum every few samples, at irregular indices that defeat branch prediction. So the inner loops do
not branch on the signal, and none allocates. Notebook 05 has a plain implementation that gives the same modes.
"""

import numpy as np
from numba import uint64

from eggpro.emd.intrinsics import LANES, compute_greater_mask, store_offsets
from eggpro.emd.splines import (
    KNOTS_DTYPE,
    MAX_KNOTS,
    OUTPUT_PADDING,
    Knots,
    compile_emd_kernel,
    evaluate_mean_spline,
    fit_splines,
)
from eggpro.util.arrays import Floats, Ints

MIRRORED_KNOTS = 4  # beyond each end of the signal: two for each envelope
# A knot's influence on a spline decays about fourfold per knot. So a segment that fits the CPU cache can be solved
# independently, given this many extrema of overlap on each side.
OVERLAP_KNOTS = 56
SEGMENT_KNOTS = MAX_KNOTS - 2 * (OVERLAP_KNOTS + MIRRORED_KNOTS)


def _pack_set_bit_indices(byte: int) -> int:
    """Return the indices of the set bits of `byte`, packed one per byte in little-endian order."""
    return int.from_bytes(bytes(index for index in range(8) if byte & (1 << index)), "little")


SET_BIT_INDICES = np.array([_pack_set_bit_indices(byte) for byte in range(256)], np.uint64)
SET_BIT_COUNTS = np.array([byte.bit_count() for byte in range(256)], np.int8)


def decompose_signal(x: Floats, n_imfs: int, sifts: int) -> Floats:
    """Return the modes of `x` and then the residual, shape (n_imfs + 1, len(x)), with `sifts` sifts per mode."""
    result = np.zeros((n_imfs + 1, len(x)))  # allocated here, since NumPy requests huge pages and numba does not
    result[-1] = x
    buffers = np.empty(len(x) + OUTPUT_PADDING), np.empty(len(x) - 1, np.int8), np.empty(len(x), np.int32)
    _extract_modes(result[-1], result[:-1], sifts, *buffers)
    return result


@compile_emd_kernel
def _extract_modes(residual: Floats, modes: Floats, sifts: int, mean: Floats, directions: Ints, indices: Ints) -> None:
    """Fill `modes`, and subtract each from `residual`. `mean`, `directions` and `indices` are work buffers."""
    records, mirrored = np.zeros(1, KNOTS_DTYPE), np.zeros((2, 2 * MIRRORED_KNOTS))
    end_knots, segment_end_knots = np.empty((2, 2), np.int64), np.empty((2, 2), np.int64)
    for k in range(len(modes)):
        mode = modes[k]
        for i in range(len(mode)):
            mode[i] = residual[i]
        for _ in range(sifts):
            extrema = indices[: _find_extrema(mode, directions, indices)]
            if len(extrema) < 3:  # as in PyEMD, the unfinished mode is dropped and the decomposition ends
                mode[:] = 0
                return
            _add_mirrored_knots(mode, extrema, mirrored, end_knots, False)
            _add_mirrored_knots(mode, extrema, mirrored, end_knots, True)
            _subtract_mean_envelope(mode, extrema, mirrored, end_knots, segment_end_knots, records, mean)
        for i in range(len(mode)):
            residual[i] -= mode[i]


@compile_emd_kernel
def _subtract_mean_envelope(
    mode: Floats,
    extrema: Ints,
    mirrored: Floats,
    end_knots: Ints,
    segment_end_knots: Ints,
    records: Knots,
    mean: Floats,
) -> None:
    """Sift `mode` once in place, one segment of extrema at a time. The last three arguments are work buffers.

    Maxima and minima alternate, so the two envelopes pass through the even and through the odd extrema. Knots are
    numbered like the extrema, continued past both ends. A segment covers knots `first` to `next_first`, and is fitted
    to knots `low` to `high`.
    """
    knots, count, first, low = records[0], len(extrema), 0, 0
    times, values = knots.times, knots.values
    while first < count:
        is_first, is_last = first == 0, first + SEGMENT_KNOTS + OVERLAP_KNOTS >= count
        next_first = count if is_last else first + SEGMENT_KNOTS
        previous_low, low = low, -MIRRORED_KNOTS if is_first else first - OVERLAP_KNOTS
        high = count + MIRRORED_KNOTS + count % 2 if is_last else next_first + OVERLAP_KNOTS

        if not is_first:  # `mode` is already sifted in the overlap, so those knots come from the previous segment
            for j in range(OVERLAP_KNOTS):
                times[j], values[j] = times[low - previous_low + j], values[low - previous_low + j]
        _gather_knots(mode, extrema[first:high], times[first - low :], values[first - low :])
        for j in range(MIRRORED_KNOTS):
            if is_first:
                times[j], values[j] = mirrored[0, j], mirrored[1, j]
            if is_last:
                times[count - low + j] = mirrored[0, MIRRORED_KNOTS + j]
                values[count - low + j] = mirrored[1, MIRRORED_KNOTS + j]

        for parity in range(2):
            segment_end_knots[parity, 0] = end_knots[parity, 0] - low if is_first else parity
            segment_end_knots[parity, 1] = (end_knots[parity, 1] if is_last else high - 2 + parity) - low
        fit_splines(knots, high - low, segment_end_knots)

        first_cubic = max(segment_end_knots[0, 0], segment_end_knots[1, 0]) if is_first else first - low
        last_cubic = (min(segment_end_knots[0, 1], segment_end_knots[1, 1]) if is_last else next_first - low) - 1
        start, stop = 0 if is_first else extrema[first], len(mode) if is_last else extrema[next_first]
        evaluate_mean_spline(knots, first_cubic, last_cubic, mean, start, stop)
        segment = mode[start:stop]
        for i in range(len(segment)):
            segment[i] -= mean[i]
        first = next_first


@compile_emd_kernel
def _gather_knots(mode: Floats, extrema: Ints, times: Floats, values: Floats) -> None:
    """Copy the sample indices `extrema` to `times`, and the samples at those indices to `values`."""
    for i in range(len(extrema)):
        times[i] = extrema[i]
    for i in range(len(extrema)):
        values[i] = mode[uint64(extrema[i])]


@compile_emd_kernel
def _find_extrema(mode: Floats, directions: Ints, extrema: Ints) -> int:
    """Write the sample indices of the extrema of `mode` to `extrema`, and return their count.

    A vector loop runs up to the first plateau or the last few samples, and a scalar loop from there.
    """
    count, start = 0, 0
    was_rising = int(len(mode) > 1 and mode[1] > mode[0])
    vector_stop = len(mode) - LANES - 1 if len(mode) > 1 and mode[1] != mode[0] else 0
    while start < vector_stop:
        rising_mask = compute_greater_mask(mode, start + 2, start + 1)
        falling_mask = compute_greater_mask(mode, start + 1, start + 2)
        if rising_mask | falling_mask != 0xFF:  # a plateau
            break
        extremum_mask = np.uint8(rising_mask ^ (rising_mask << 1 | was_rising))
        store_offsets(extrema, count, np.int32(start + 1), SET_BIT_INDICES[extremum_mask])
        count, start, was_rising = count + SET_BIT_COUNTS[extremum_mask], start + LANES, rising_mask >> 7
    tail, directions = mode[start:], directions[start:]
    for i in range(len(directions)):
        directions[i] = np.int8(tail[i + 1] > tail[i]) - np.int8(tail[i + 1] < tail[i])
    _fill_plateau_directions(directions)
    for i in range(len(directions) - 1):
        extrema[uint64(count)] = start + i + 1  # overwritten unless the direction changes here
        count += directions[i] != directions[i + 1]
    return count


@compile_emd_kernel
def _fill_plateau_directions(directions: Ints) -> None:
    """Replace each run of zeros in `directions` (signs of differences) with the signs on its two sides.

    A plateau's extremum is then at its middle, rounded half to even. A plateau at either end has no extremum.
    """
    start = 0
    while start < len(directions):
        stop = start
        while stop < len(directions) and directions[stop] == 0:
            stop += 1
        if 0 < stop - start < len(directions):
            middle = round((start + stop) / 2)
            entry_direction = directions[start - 1 if start else stop]
            directions[start:middle] = entry_direction
            directions[middle:stop] = directions[stop] if stop < len(directions) else entry_direction
        start = stop + 1


@compile_emd_kernel
def _add_mirrored_knots(mode: Floats, extrema: Ints, mirrored: Floats, end_knots: Ints, is_right: bool) -> None:
    """Reflect extrema beyond the left or the right end of `mode`, as PyEMD does with `nbsym=2`.

    The new knots' times and values go to the two rows of `mirrored`, and the number of each envelope's outermost knot
    to `end_knots`. The axis is the nearest extremum if the end sample is between the envelopes and the reflected knots
    cover it; otherwise it is the end sample.
    """
    count = len(extrema)
    inward = extrema[::-1] if is_right else extrema[::1]
    end, sign = (len(mode) - 1, -1) if is_right else (0, 1)
    is_between_envelopes = (mode[end] - mode[inward[1]]) * (mode[inward[0]] - mode[inward[1]]) > 0
    axis, skip_count = end, 0
    if is_between_envelopes:
        even_source, odd_source = inward[4 if count > 4 else 2], inward[3 if count > 3 else 1]
        if max(sign * (2 * inward[0] - even_source - end), sign * (2 * inward[0] - odd_source - end)) <= 0:
            axis, skip_count = inward[0], 2
    for envelope in range(2):  # envelope 0 passes through the extremum that is nearest to the end
        parity = (count - 1 - envelope) % 2 if is_right else envelope
        if envelope == 0:
            first_rank = skip_count
        elif is_between_envelopes:
            first_rank = 1
        else:
            first_rank = -1  # the end sample itself
        for i, rank in enumerate(range(first_rank, min(first_rank + MIRRORED_KNOTS, count), 2)):
            source = end if rank < 0 else inward[rank]
            knot = count + 1 - envelope + 2 * i if is_right else envelope - 2 - 2 * i
            column = MIRRORED_KNOTS + (knot - count if is_right else knot)
            mirrored[0, column], mirrored[1, column] = 2 * axis - source, mode[source]
            end_knots[parity, int(is_right)] = knot
