"""Tabulate the candidates for glottal closures: the rising edges of an EGG that are large for their neighbourhood.

The signal is searched at four scales, each smoother than the last and at half its sample rate. The finest resolves
abrupt and fast cycles, and the coarsest finds weak cycles in noise. `eggpro.egg.selection` classifies the candidates.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat

import numpy as np
from scipy import ndimage

from eggpro.egg.config import CandidateConfig, CycleConfig, SelectionConfig
from eggpro.egg.filters import compute_moving_average
from eggpro.egg.preprocessing import Chunk, estimate_quantisation_step
from eggpro.util.arrays import Floats, Ints
from eggpro.util.jit import compile_kernel

FIRST_LOWPASS = np.array([1, 4, 6, 4, 1], np.float32) / 16
NEXT_LOWPASS = np.convolve(FIRST_LOWPASS, FIRST_LOWPASS)
MIN_SIGNAL_SAMPLES = 16  # a shorter scale is not searched
MIN_WINDOW_SAMPLES = 5  # for a correlation, and for the radius of the click test

# One row of a candidate table. Positions are in samples of the chunk, and slopes in full scales per sample of it.
# Rows are selected with `take` and `compress`, which are several times faster than indexing for a structured array.
CANDIDATE = np.dtype(
    [
        ("position", float),  # of the maximum slope
        ("start", np.float32),  # the position of the minimum before it
        ("end", np.float32),  # the position of the maximum after it
        ("slope", float),  # the maximum slope
        ("rise_time_s", np.float32),  # amplitude over slope
        ("amplitude", np.float32),  # from start to end
        ("scale_index", np.int32),  # the sample before the maximum slope, in the signal of the candidate's scale
        ("crest_factor", np.float32),  # slope over the mean magnitude on the more active side; 0 for a click
        ("correlation", np.float32),  # between the cycles before and after the candidate; at most 1
        ("noise_slope", np.float32),  # the mean magnitude of the derivative in the quietest frame nearby
        # The last three are set only for selected candidates, once they have been timed.
        ("hum_ratio", np.float32),  # the amplitude of the subtracted hum over `amplitude`
        ("is_artefact", bool),  # an impulsive transient from the electrodes
        ("time_s", float),  # from the start of the recording
    ],
    align=True,
)


def iter_candidate_tables(chunk: Chunk, sign: int, config: CycleConfig) -> Iterator[tuple[np.ndarray, float]]:
    """Search a chunk for candidates, from the finest scale to the coarsest.

    Parameters
    ----------
    chunk : Chunk
        A segment of the recording.
    sign : int
        +1 if the signal rises when the folds close, and -1 if it falls.
    config : CycleConfig
        `candidates` sets the searches, and `selection` the periods for which a correlation is computed.

    Yields
    ------
    candidates : ndarray of dtype `CANDIDATE`, shape (n_candidates,)
        The result of one search, sorted by position.
    scale_sr : float
        The sample rate of its scale in Hz, to which `scale_index` refers.
    """
    min_amplitude = config.candidates.min_quantisation_steps * estimate_quantisation_step(chunk.raw_samples)
    origin = (chunk.downsampling_factor - 1) / 2  # the centre of the first frame that was averaged
    for egg, factor, ripple_ratios in _iter_scales(chunk, sign, config.candidates):
        scale_sr = chunk.sr / factor
        monotonic_edges = _find_monotonic_edges(egg)
        local_amplitudes = _compute_local_amplitudes(egg, monotonic_edges, scale_sr, config.candidates)
        total_variation = _compute_total_variation(egg)
        noise_slopes = _compute_noise_slopes(total_variation, scale_sr, config.candidates)
        for ripple_ratio in ripple_ratios:
            edges = _merge_edges(egg, monotonic_edges, np.maximum(ripple_ratio * local_amplitudes, min_amplitude))
            table = _tabulate_edges(
                egg, edges, total_variation, noise_slopes, origin, factor, scale_sr, config.candidates
            )
            table["correlation"] = _compute_cycle_correlations(egg, edges[:, 2], scale_sr, config.selection)
            yield table, scale_sr


def concatenate_tables(tables: Iterable[np.ndarray]) -> np.ndarray:
    """Concatenate candidate tables as bytes, which is far faster than NumPy's copy of one field at a time."""
    return np.concatenate([table.view(np.uint8) for table in tables]).view(CANDIDATE)


def sort_table(table: np.ndarray, field: str) -> np.ndarray:
    """Return a candidate table in ascending order of `field`. The sort is stable."""
    return table.take(np.argsort(table[field], kind="stable"))


def _iter_scales(chunk: Chunk, sign: int, config: CandidateConfig) -> Iterator[tuple[Floats, int, tuple[float, ...]]]:
    """Yield the detrended signal of each scale, with its downsampling factor and its ripple ratios."""
    egg, factor = chunk.downsampled, chunk.downsampling_factor
    radius = round(config.drift_window_s * chunk.sr / factor / 2)
    egg = sign * (egg - compute_moving_average(compute_moving_average(egg, radius), radius))
    for ripple_ratios, taps in zip(config.ripple_ratios, chain([FIRST_LOWPASS], repeat(NEXT_LOWPASS))):
        if len(egg) < MIN_SIGNAL_SAMPLES:
            return
        egg = np.convolve(np.pad(egg, len(taps) // 2, mode="edge"), taps, "valid")  # in float32, with no delay
        yield egg, factor, ripple_ratios
        egg, factor = egg[::2], 2 * factor


@compile_kernel
def _compute_total_variation(egg: Floats) -> Floats:
    """Return the cumulative sum of absolute differences up to each sample, in half the time that NumPy takes."""
    total_variation, total = np.empty(len(egg)), 0.0
    total_variation[0] = 0
    for k in range(1, len(egg)):
        total += abs(egg[k] - egg[k - 1])
        total_variation[k] = total
    return total_variation


@compile_kernel
def _find_monotonic_edges(egg: Floats) -> Ints:
    """Return the start, end and steepest index of each strictly increasing segment, shape (n_edges, 3)."""
    edges = np.empty((len(egg) // 2 + 1, 3), np.int32)
    count, start, steepest = 0, 0, 0
    for k in range(len(egg)):
        if k + 1 == len(egg) or egg[k + 1] <= egg[k]:
            if k > start:
                edges[count, 0], edges[count, 1], edges[count, 2] = start, k, steepest
                count += 1
            start = steepest = k + 1
        elif egg[k + 1] - egg[k] > egg[steepest + 1] - egg[steepest]:
            steepest = k
    return edges[:count]


def _compute_local_amplitudes(egg: Floats, edges: Ints, sr: float, config: CandidateConfig) -> Floats:
    """Return the maximum amplitude just before each edge or just after it, whichever is smaller.

    An electrode artefact is on one side only, so it does not raise the result.
    """
    starts, ends, _ = edges.T
    frames = starts // round(config.amplitude_frame_s * sr)
    radius = config.amplitude_radius_frames
    maxima = np.zeros(frames.max(initial=0) + radius + 1, egg.dtype)
    np.maximum.at(maxima, frames, egg.take(ends) - egg.take(starts))
    trailing_maxima = ndimage.maximum_filter1d(maxima, radius + 1, mode="constant", origin=radius // 2)
    return np.minimum(trailing_maxima[:-radius], trailing_maxima[radius:]).take(frames)


@compile_kernel
def _merge_edges(egg: Floats, edges: Ints, thresholds: Floats) -> Ints:
    """Merge edges across falls below `thresholds`, and drop the merged edges whose amplitude is still below them."""
    merged = np.empty_like(edges)
    count, i = 0, 0
    while i < len(edges):
        start, end, steepest, threshold = edges[i, 0], edges[i, 1], edges[i, 2], thresholds[i]
        i += 1
        while i < len(edges) and egg[edges[i, 0]] > egg[start] and egg[end] - egg[edges[i, 0]] < thresholds[i]:
            next_end, next_steepest = edges[i, 1], edges[i, 2]
            if egg[next_end] > egg[end]:
                end = next_end
                if egg[next_steepest + 1] - egg[next_steepest] > egg[steepest + 1] - egg[steepest]:
                    steepest, threshold = next_steepest, thresholds[i]
            i += 1
        if egg[end] - egg[start] >= threshold:
            merged[count, 0], merged[count, 1], merged[count, 2] = start, end, steepest
            count += 1
    return merged[:count]


@compile_kernel(error_model="numpy")
def _tabulate_edges(
    egg: Floats,
    edges: Ints,
    total_variation: Floats,
    noise_slopes: Floats,
    origin: float,
    factor: int,
    scale_sr: float,
    config: CandidateConfig,
) -> np.ndarray:
    """Return the candidate table of `edges`, but for the correlation. `egg[k]` lies at `origin + factor * k`."""
    crest_radius = int(config.crest_radius_s * scale_sr + 0.5)
    click_radius = max(MIN_WINDOW_SAMPLES, int(config.click_radius_s * scale_sr + 0.5))
    noise_frame_length = round(config.noise_frame_s * scale_sr)
    table = np.zeros(len(edges), CANDIDATE)
    for i in range(len(edges)):
        row, start, end, k = table[i], edges[i, 0], edges[i, 1], edges[i, 2]
        slope = egg[k + 1] - egg[k]
        row["position"] = origin + factor * (k + 0.5)
        row["start"], row["end"] = origin + factor * start, origin + factor * end
        row["slope"] = slope / factor
        row["amplitude"] = egg[end] - egg[start]
        row["rise_time_s"] = row["amplitude"] / (slope * scale_sr)
        row["scale_index"] = k
        row["noise_slope"] = noise_slopes[k // noise_frame_length] / factor
        first, last = max(k - click_radius, 0), min(k + 1 + click_radius, len(egg) - 1)
        is_click = egg[last] - egg[first] <= config.min_net_rise * (total_variation[last] - total_variation[first])
        if not is_click:
            before = total_variation[k + 1] - total_variation[max(k + 1 - crest_radius, 0)]
            after = total_variation[min(k + 1 + crest_radius, len(egg) - 1)] - total_variation[k + 1]
            row["crest_factor"] = slope * crest_radius / max(before, after)
    return table


@compile_kernel
def _compute_cycle_correlations(egg: Floats, indices: Ints, sr: float, config: SelectionConfig) -> Floats:
    """Return the correlation of the cycles before and after each index.

    It is their covariance over their mean variance, so a change of amplitude lowers it as one of shape does. It is 0
    for the first and the last index, and where the two periods are too long or too different to be regular.
    """
    correlations = np.zeros(len(indices))
    for i in range(1, len(indices) - 1):
        period_before, period_after = indices[i] - indices[i - 1], indices[i + 1] - indices[i]
        length = min(period_before, period_after)
        max_period = min(config.max_regular_period_ratio * length, config.max_regular_period_s * sr)
        if length < MIN_WINDOW_SAMPLES or max(period_before, period_after) > max_period:
            continue
        before, after = egg[indices[i - 1] :], egg[indices[i] :]
        sum_before = sum_after = sum_squares = sum_products = 0.0
        for k in range(length):
            sum_before += before[k]
            sum_after += after[k]
            sum_squares += before[k] * before[k] + after[k] * after[k]
            sum_products += before[k] * after[k]
        centred_squares = sum_squares - (sum_before * sum_before + sum_after * sum_after) / length
        if centred_squares > 0:
            correlations[i] = 2 * (sum_products - sum_before * sum_after / length) / centred_squares
    return correlations


def _compute_noise_slopes(total_variation: Floats, sr: float, config: CandidateConfig) -> Floats:
    """Return the mean slope magnitude of the quietest complete frame near each frame; infinity if there is none."""
    frame_length = round(config.noise_frame_s * sr)
    mean_slopes = np.diff(total_variation[::frame_length], append=np.inf) / frame_length
    return ndimage.minimum_filter1d(mean_slopes, 2 * config.noise_radius_frames + 1)
