"""Decide which candidates are glottal closures, and which intervals between closures are cycles.

Every accept or reject decision is made here, on tables of dtype `eggpro.egg.candidates.CANDIDATE`, in this order:

1. `select_candidates` separates closures from noise and drift, at each scale of a chunk, and merges the scales.
2. `reject_spurious_closures` marks electrode artefacts, and trims voicing onsets and offsets, in a timed chunk.
3. `select_cycles` rejects interference, and separates cycles from unvoiced intervals, in the whole recording.
4. `select_corrected_cycles` transfers those decisions to closures that the user supplies.
"""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from eggpro.egg.candidates import CANDIDATE, concatenate_tables, sort_table
from eggpro.egg.config import CycleConfig, SelectionConfig
from eggpro.egg.filters import compute_sliding_median
from eggpro.util.arrays import Bools, Floats, Ints, find_nearest_indices
from eggpro.util.jit import compile_kernel

TIME_DECIMALS = 6  # as in the CSV output, so that closures that are read back from it give the same cycles


# 1. Closures among the candidates of a chunk


def select_candidates(tables: Iterable[tuple[np.ndarray, float]], config: SelectionConfig) -> np.ndarray:
    """Return the closures and electrode artefacts among the tables of `iter_candidate_tables`, sorted by position.

    Where two scales find the same edge, the candidate of the finer one is kept.
    """
    selected = np.zeros(0, CANDIDATE)
    for candidates, scale_sr in tables:
        positions = selected["position"]
        accepted = candidates.compress(_classify_candidates(candidates, scale_sr, config))
        is_new = np.searchsorted(positions, accepted["start"]) == np.searchsorted(positions, accepted["end"])
        selected = sort_table(concatenate_tables([selected, accepted.compress(is_new)]), "position")
    return selected


def _classify_candidates(candidates: np.ndarray, scale_sr: float, config: SelectionConfig) -> Bools:
    """Return a mask of the closures and electrode artefacts among the candidates of one search.

    A seed candidate belongs to a run of periodic cycles or, as in creak, has a crest factor that noise does not
    reach. Regions of closures then grow from the seeds to similar neighbours.
    """
    slopes = candidates["slope"]
    is_periodic = _find_periodic_runs(candidates, scale_sr, config)
    seeds = np.flatnonzero(is_periodic | (candidates["crest_factor"] > config.seed_crest_factor))
    is_artefact = _detect_artefacts(slopes[seeds], config)
    artefacts, seeds = seeds[is_artefact], seeds[~is_artefact]
    max_slopes = _compute_neighbourhood_maxima(candidates["scale_index"][seeds] / scale_sr, slopes[seeds], config)
    is_selected = np.zeros(len(candidates), bool)
    is_selected[seeds] = is_periodic[seeds] | (slopes[seeds] > config.min_seed_slope_ratio * max_slopes)
    _grow_closure_regions(is_selected, candidates, scale_sr, config)
    is_selected[artefacts] = True
    return is_selected


@compile_kernel
def _find_periodic_runs(candidates: np.ndarray, scale_sr: float, config: SelectionConfig) -> Bools:
    """Return a mask of the candidates in runs of cycles that are too strongly correlated to be noise."""
    indices = candidates["scale_index"]
    is_periodic = np.zeros(len(candidates), np.bool_)
    before_run, evidence = 0, 0.0
    for i, correlation in enumerate(candidates["correlation"]):  # the first and last are 0, so every run ends
        if correlation > config.neutral_correlation:
            evidence += np.log((1 - config.neutral_correlation) / (1 - min(correlation, config.max_correlation)))
        else:
            if (
                evidence > config.min_evidence
                and indices[i] - indices[before_run] > config.min_periodic_run_s * scale_sr
            ):
                is_periodic[before_run + 1 : i] = True
            before_run, evidence = i, 0.0
    return is_periodic


def _detect_artefacts(slopes: Floats, config: SelectionConfig) -> Bools:
    """Return a mask of the electrode artefacts: closures far steeper than the two on either side."""
    return slopes > config.artefact_slope_ratio * _stack_neighbours(slopes, 2, 0).max(axis=0)


def _compute_neighbourhood_maxima(times_s: Floats, slopes: Floats, config: SelectionConfig) -> Floats:
    """Return the maximum of `slopes` in the neighbourhood of each of `times_s`, which must not be negative."""
    frames = (times_s / config.neighbourhood_frame_s).astype(int)
    maxima = np.zeros(frames.max(initial=0) + 1)
    np.maximum.at(maxima, frames, slopes)
    return ndimage.maximum_filter1d(maxima, 2 * config.neighbourhood_radius_frames + 1)[frames]


@compile_kernel
def _grow_closure_regions(is_closure: Bools, candidates: np.ndarray, scale_sr: float, config: SelectionConfig) -> None:
    """Extend `is_closure` in place to similar candidates that are not noise, in a forward and a backward pass."""
    count = len(candidates)
    for direction, start, stop in ((1, 0, count), (-1, count - 1, -1)):
        last = -1  # the index of the last closure in this pass
        for i in range(start, stop, direction):
            if not is_closure[i] and last >= 0:
                is_adjacent = last == i - direction
                is_enclosed = 0 <= i + direction < count and is_closure[i + direction]
                is_closure[i] = _is_similar(candidates[i], candidates[last], is_adjacent, is_enclosed, scale_sr, config)
            if is_closure[i]:
                last = i


@compile_kernel(inline="always")
def _is_similar(
    candidate: np.void, closure: np.void, is_adjacent: bool, is_enclosed: bool, scale_sr: float, config: SelectionConfig
) -> bool:
    """Return whether the region of `closure` extends to `candidate`.

    `is_adjacent` means that no candidate lies between the two, and `is_enclosed` that the next one is a closure.
    """
    if abs(candidate["scale_index"] - closure["scale_index"]) > config.max_regular_period_s * scale_sr:
        return False
    slope_ratio = candidate["slope"] / closure["slope"]
    amplitude_ratio = candidate["amplitude"] / closure["amplitude"]
    max_amplitude_ratio = min(config.max_rise_time_ratio * slope_ratio, 1 / config.min_amplitude_ratio)
    if min(slope_ratio, amplitude_ratio) <= config.min_amplitude_ratio or amplitude_ratio >= max_amplitude_ratio:
        return False
    is_above_noise = is_enclosed or candidate["slope"] > config.min_slope_to_noise_ratio * candidate["noise_slope"]
    min_crest_factor = config.abrupt_crest_factor if is_above_noise else config.noisy_abrupt_crest_factor
    return (
        candidate["crest_factor"] > min_crest_factor
        or (is_adjacent and closure["correlation"] > config.min_growth_correlation)
        or (is_enclosed and min(slope_ratio, amplitude_ratio) > config.min_enclosed_amplitude_ratio)
    )


# 2. Artefacts, insertion errors, and voicing onsets and offsets


def reject_spurious_closures(candidates: np.ndarray, sr: int, config: SelectionConfig) -> np.ndarray:
    """Set `is_artefact` in the timed `candidates` of a chunk at `sr`, and return them without spurious closures.

    At a voicing onset or offset the folds vibrate without contact. The maximum slope then moves to another phase of
    the cycle, and would give a false F0.
    """
    candidates["is_artefact"] = _detect_artefacts(candidates["slope"], config)
    times_s, slopes = candidates["position"] / sr, candidates["slope"]
    is_abrupt = candidates["crest_factor"] > config.abrupt_crest_factor
    rows = np.flatnonzero(~candidates["is_artefact"])

    # A weak, slow edge near strong closures is a residue of hum.
    min_slopes = config.residue_slope_ratio * _compute_neighbourhood_maxima(times_s[rows], slopes[rows], config)
    is_fast = candidates["rise_time_s"][rows] < config.residue_rise_time_s
    rows = rows[is_abrupt[rows] | is_fast | (slopes[rows] > min_slopes)]
    rows = rows[~_detect_insertions(times_s[rows], is_abrupt[rows], config)]
    rows = rows[_compute_boundary_keep_mask(times_s[rows], slopes[rows], is_abrupt[rows], config)]
    return candidates.take(np.union1d(rows, np.flatnonzero(candidates["is_artefact"])))


@compile_kernel
def _detect_insertions(times_s: Floats, is_abrupt: Bools, config: SelectionConfig) -> Bools:
    """Return a mask of the closures that split one cycle of a periodic run, as when noise puts a notch in an edge."""
    is_insertion = np.zeros(len(times_s), np.bool_)
    max_ratio = config.max_boundary_period_ratio
    for i in range(2, len(times_s) - 3):
        # Closures i and i + 1 contain an insertion if the three intervals around them last two periods.
        before_s, after_s = times_s[i - 1] - times_s[i - 2], times_s[i + 3] - times_s[i + 2]
        period_s, duration_s = (before_s + after_s) / 2, times_s[i + 2] - times_s[i - 1]
        is_regular = max(before_s, after_s) < config.max_regular_period_ratio * min(before_s, after_s)
        if is_regular and 2 * period_s / max_ratio < duration_s < 2 * period_s * max_ratio:
            expected_s = (times_s[i - 1] + times_s[i + 2]) / 2
            outlier = i if expected_s - times_s[i] > times_s[i + 1] - expected_s else i + 1
            is_notch = times_s[i + 1] - times_s[i] < config.max_notch_fraction * period_s
            is_insertion[outlier] = is_notch or not is_abrupt[outlier]
    return is_insertion


@compile_kernel
def _compute_boundary_keep_mask(times_s: Floats, slopes: Floats, is_abrupt: Bools, config: SelectionConfig) -> Bools:
    """Return a mask that is False for spurious closures at voicing onsets and offsets.

    A short run of non-abrupt closures next to an abrupt one is kept only as far as it stays phase-locked to that.
    """
    keep_mask = np.ones(len(times_s), np.bool_)
    first, has_predecessor = 0, False
    for last in range(len(times_s)):
        has_successor = last + 1 < len(times_s) and times_s[last + 1] - times_s[last] < config.max_regular_period_s
        if has_successor and is_abrupt[last + 1] == is_abrupt[last]:
            continue  # the run goes on
        is_short = times_s[last] - times_s[first] < config.max_boundary_run_s
        if is_short and not is_abrupt[first] and (has_predecessor or has_successor):
            first_rejected = _find_phase_break(times_s, slopes, first, last + 1, config) if has_predecessor else first
            last_rejected = _find_phase_break(times_s, slopes, last, first - 1, config) if has_successor else last
            keep_mask[first_rejected : last_rejected + 1] = False
        first, has_predecessor = last + 1, has_successor
    return keep_mask


@compile_kernel
def _find_phase_break(times_s: Floats, slopes: Floats, start: int, stop: int, config: SelectionConfig) -> int:
    """Return the first index from `start` towards `stop` with a low slope and an irregular period, or else `stop`.

    The closure before `start`, in that direction, is the abrupt one with which slopes are compared.
    """
    direction = 1 if stop > start else -1
    for i in range(start, stop, direction):
        period_s = abs(times_s[i] - times_s[i - direction])
        previous_s = abs(times_s[i - direction] - times_s[min(max(i - 2 * direction, 0), len(times_s) - 1)])
        is_irregular = max(period_s, previous_s) > config.max_boundary_period_ratio * min(period_s, previous_s)
        if is_irregular and slopes[i] < config.min_boundary_slope_ratio * slopes[start - direction]:
            return i
    return stop


# 3. Cycles among the closures of a recording


def select_cycles(candidates: np.ndarray, config: CycleConfig) -> tuple[Floats, Bools]:
    """Select the runs of glottal cycles in a recording.

    Parameters
    ----------
    candidates : ndarray of dtype `CANDIDATE`, shape (n_candidates,)
        The closures and artefacts of all chunks, sorted by `time_s`.
    config : CycleConfig
        `fmin` and `fmax` bound the period.

    Returns
    -------
    closures_s : ndarray, shape (n_closures,)
        The sorted times of the closures that start or end a cycle.
    is_cycle : ndarray of bool, shape (max(n_closures - 1, 0),)
        Whether the interval from each closure to the next is a cycle, and not an unvoiced segment.
    """
    artefacts_s = candidates["time_s"][candidates["is_artefact"]]
    closures = candidates.compress(~candidates["is_artefact"])
    if len(closures):
        closures = closures.compress(~_detect_interference(closures, config))
        closures = closures.take(_find_cluster_maxima(closures, 1 / config.fmax))
    times_s = closures["time_s"].round(TIME_DECIMALS)
    intervals_s = np.diff(times_s)

    is_cycle = intervals_s <= 1 / config.fmin
    is_cycle &= ~_detect_voicing_breaks(closures, intervals_s, config.selection)
    is_cycle &= ~_detect_false_creak(closures, intervals_s, config.selection)
    is_cycle = _reject_long_intervals(intervals_s, is_cycle, config.selection)
    is_cycle = ndimage.binary_opening(is_cycle, np.ones(config.selection.min_run_cycles))  # drops shorter runs
    is_cycle &= np.diff(np.searchsorted(artefacts_s, times_s)) == 0

    cycle_indices = np.flatnonzero(is_cycle)
    closure_indices = np.union1d(cycle_indices, cycle_indices + 1)
    return times_s[closure_indices], is_cycle[closure_indices[:-1]]


def _detect_interference(closures: np.ndarray, config: CycleConfig) -> Bools:
    """Return a mask of the closures from mains harmonics or rounding errors, which are periodic but weak."""
    limits, hum_ratios = config.selection, closures["hum_ratio"]
    relative_slopes = closures["slope"] / np.quantile(closures["slope"], limits.reference_slope_quantile)
    is_hum = (
        (relative_slopes < limits.hum_relative_slope)
        | ((hum_ratios > limits.moderate_hum_ratio) & (relative_slopes < limits.hum_relative_slope_in_hum))
        | ((hum_ratios > limits.strong_hum_ratio) & (closures["crest_factor"] <= limits.abrupt_crest_factor))
    )
    if is_hum.any():
        is_hum[is_hum] = _detect_mains_lock(closures.compress(is_hum), config.hum.mains_hz, limits)
    return is_hum | (relative_slopes < limits.min_relative_slope)


def _detect_mains_lock(closures: np.ndarray, mains_hz: tuple[int, ...], config: SelectionConfig) -> Bools:
    """Return a mask of the closures whose neighbours mostly recur with a mains period, unless they are far steeper."""
    times_s, slopes = closures["time_s"], closures["slope"]
    tolerances_s = np.maximum(config.lock_tolerance_fraction * closures["rise_time_s"], config.lock_tolerance_s)
    is_locked = np.zeros(len(closures), bool)
    for frequency_hz in mains_hz:
        for period_offsets in ([[-1], [-2]], [[1], [2]]):  # the two periods before, or the two after
            expected_s = times_s + np.array(period_offsets) / frequency_hz
            errors_s = np.abs(times_s[find_nearest_indices(times_s, expected_s)] - expected_s)
            is_locked |= (errors_s < tolerances_s).all(axis=0)
    is_mostly_locked = compute_sliding_median(is_locked.astype(float), config.lock_median_radius) > 0
    max_slopes = config.max_locked_slope_ratio * compute_sliding_median(slopes, config.lock_median_radius)
    return is_mostly_locked & (slopes < max_slopes)


def _find_cluster_maxima(closures: np.ndarray, min_period_s: float) -> Ints:
    """Return the index of the steepest closure in each chain of closures less than `min_period_s` apart."""
    starts_cluster = np.diff(closures["time_s"], prepend=-np.inf) >= min_period_s
    return np.lexsort((-closures["slope"], np.cumsum(starts_cluster)))[starts_cluster]


def _detect_voicing_breaks(closures: np.ndarray, intervals_s: Floats, config: SelectionConfig) -> Bools:
    """Return a mask of the long intervals with a non-abrupt end, or around which a steady voice decays and resumes."""
    amplitudes = closures["amplitude"]
    neighbour_amplitudes = _stack_neighbours(amplitudes, 2, np.inf)
    is_decaying = amplitudes < config.decay_amplitude_ratio * neighbour_amplitudes[:2].min(axis=0)
    is_resuming = amplitudes < config.decay_amplitude_ratio * neighbour_amplitudes[2:].min(axis=0)
    min_s, typical_s, _, max_s = np.sort(_stack_neighbours(intervals_s, 2, np.inf), axis=0)
    is_consonant = is_decaying[:-1] & is_resuming[1:] & (max_s < config.max_steady_period_ratio * min_s)
    is_abrupt = closures["crest_factor"] > config.abrupt_crest_factor
    return (intervals_s > config.long_interval_ratio * typical_s) & (is_consonant | ~is_abrupt[:-1] | ~is_abrupt[1:])


def _detect_false_creak(closures: np.ndarray, intervals_s: Floats, config: SelectionConfig) -> Bools:
    """Return a mask of the intervals that are as long as cycles of creak, but lack a strong pulse at either end."""
    max_amplitudes = _stack_neighbours(closures["amplitude"], config.interval_radius, 0).max(axis=0)
    is_strong = closures["amplitude"] > config.min_creak_amplitude_ratio * max_amplitudes
    is_pulse = is_strong & (closures["crest_factor"] > config.min_creak_crest_factor)
    return (intervals_s > config.max_regular_period_s) & ~(is_pulse[:-1] & is_pulse[1:])


def _reject_long_intervals(intervals_s: Floats, is_cycle: Bools, config: SelectionConfig) -> Bools:
    """Return `is_cycle` without the intervals that are far longer than the cycles around them.

    In creak the period grows gradually, whereas an unvoiced segment begins at once.
    """
    while True:
        max_periods_s = _stack_neighbours(intervals_s * is_cycle, config.interval_radius, 0).max(axis=0)
        is_too_long = is_cycle & (max_periods_s > 0) & (intervals_s > config.max_interval_ratio * max_periods_s)
        if not is_too_long.any():
            return is_cycle
        is_cycle = is_cycle & ~is_too_long


def _stack_neighbours(values: Floats, radius: int, fill_value: float) -> Floats:
    """Return the `radius` values before each value and the `radius` after it, shape (2 * radius, len(values))."""
    padded = np.concatenate([[fill_value] * radius, values, [fill_value] * radius], dtype=np.float32)
    return np.array([padded[shift : shift + len(values)] for shift in range(2 * radius + 1) if shift != radius])


# 4. Cycles among the user's closures


def select_corrected_cycles(
    closures_s: Floats, detected_closures_s: Floats, detected_is_cycle: Bools, config: CycleConfig
) -> Bools:
    """Return whether each interval between the sorted `closures_s` is a cycle, given the result of `select_cycles`.

    A PointProcess does not mark unvoiced segments. So an interval that was also detected keeps its class, and only
    new intervals are classified, by their duration. A correction then changes only the cycles next to it.
    """
    starts_s, ends_s, intervals_s = closures_s[:-1], closures_s[1:], np.diff(closures_s)
    is_in_range = intervals_s <= 1 / config.fmin
    is_cycle = _reject_long_intervals(intervals_s, is_in_range.copy(), config.selection)
    if len(intervals_s):
        # For each detected interval, find the user's interval that contains its midpoint.
        detected_starts_s, detected_ends_s = detected_closures_s[:-1], detected_closures_s[1:]
        matches = np.searchsorted(ends_s, (detected_starts_s + detected_ends_s) / 2).clip(max=len(intervals_s) - 1)
        overlaps_s = np.minimum(ends_s[matches], detected_ends_s) - np.maximum(starts_s[matches], detected_starts_s)
        is_covered = overlaps_s > config.selection.min_interval_overlap * (detected_ends_s - detected_starts_s)
        covers_match = overlaps_s > config.selection.min_interval_overlap * intervals_s[matches]
        is_cycle[matches[is_covered & covers_match & detected_is_cycle]] = True
        is_cycle[matches[is_covered & ~detected_is_cycle]] = False
    return is_cycle & is_in_range
