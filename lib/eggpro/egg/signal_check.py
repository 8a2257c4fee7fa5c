"""Check whether a signal in which cycles were found is an intact EGG, and not a clipped one or a microphone signal.

An EGG rises once and falls once per cycle, and rises steeply. In speech, the formants cause several oscillations per
cycle or, in close vowels, leave almost a sine wave. A weak EGG can be a sine wave too, but it drifts with the slow
movements of the larynx, which no microphone records. `scripts/check_egg_cycles.py` measures the error rates.
"""

import numpy as np

from eggpro.egg.config import HumConfig, SignalCheckConfig
from eggpro.egg.filters import split_into_frames
from eggpro.egg.hum import is_mains_period_multiple
from eggpro.egg.preprocessing import Chunk, estimate_quantisation_step
from eggpro.util.arrays import Floats, divide_or_fill
from eggpro.util.jit import compile_kernel

BINS_PER_CYCLE = 32
CYCLES_PER_GROUP = 4
MAX_GROUPS_PER_CHUNK = 200
QUANTISATION_DEVIATION = 0.02  # steps; added to a plateau's deviation, since coarse quantisation makes plateaus too
FORCE_HINT = "Quotients are left empty unless you pass --force (in Python, force=True)."


def compute_shape_features(chunk: Chunk, columns: dict[str, Floats], sign: int, config: HumConfig) -> Floats:
    """Describe the mean cycle of groups of consecutive cycles, sampled evenly from the `columns` of a chunk.

    Returns
    -------
    ndarray, shape (n_groups, 7)
        The peak-to-peak amplitude; the ripple, which is the total variation over twice the amplitude, minus 1; the
        steepness, which is the maximum slope in amplitudes per period; the period in seconds; the mean level; the
        plateau deviation, which is the standard deviation of the curvature between cycles, in the bin where it is
        second lowest, over the amplitude; and the mean threshold quotient. AC coupling tilts a clipped plateau by an
        amount that varies between cycles, but hardly bends it.
    """
    starts_s, ends_s = columns["time_s"], columns["end_s"]
    if len(starts_s) < 2:
        return np.zeros((0, 7))
    groups = split_into_frames(np.arange(len(starts_s)), min(CYCLES_PER_GROUP, len(starts_s)))
    groups = groups[:: 1 + len(groups) // MAX_GROUPS_PER_CHUNK]
    periods_s = (ends_s - starts_s)[groups]
    bin_edges_s = starts_s[groups, None] + periods_s[..., None] * np.arange(BINS_PER_CYCLE + 2) / BINS_PER_CYCLE
    bin_edges = bin_edges_s * chunk.sr - chunk.start
    levels = sign * _compute_bin_means(chunk.samples, bin_edges)
    # In these groups, what was subtracted as hum may be a harmonic of the voice.
    is_locked = is_mains_period_multiple(periods_s, config).all(axis=1)
    raw_levels = sign * _compute_bin_means(chunk.raw_samples, bin_edges)
    levels[is_locked] = raw_levels[is_locked]

    slopes = np.diff(levels)  # shape (n_groups, n_cycles, n_bins)
    slopes -= slopes.mean(axis=2, keepdims=True)
    mean_slopes = slopes.mean(axis=1)
    # One half of the cycles gives the sign of each slope and the other its size, so that noise adds no ripple.
    even, odd = slopes[:, ::2].mean(axis=1), slopes[:, 1::2].mean(axis=1)
    total_variation = (np.sign(even) * odd + np.sign(odd) * even).sum(axis=1) / 2

    amplitudes = np.ptp(mean_slopes.cumsum(axis=1), axis=1)
    ripple = np.maximum(divide_or_fill(total_variation, 2 * amplitudes) - 1, 0)
    steepness = divide_or_fill(BINS_PER_CYCLE * mean_slopes.max(axis=1), amplitudes)
    min_deviation = QUANTISATION_DEVIATION * estimate_quantisation_step(chunk.raw_samples)
    noise_gains = np.sqrt(periods_s.mean(axis=1) * chunk.sr / BINS_PER_CYCLE)  # a long bin averages noise away
    deviations = noise_gains * np.sort(np.diff(raw_levels, 2).std(axis=1))[:, 1]
    deviations = divide_or_fill(deviations + min_deviation, amplitudes)
    quotients = np.nan_to_num(columns["open_quotient_threshold"])[groups].mean(axis=1)
    features = [amplitudes, ripple, steepness, periods_s.mean(axis=1), levels.mean(axis=(1, 2)), deviations, quotients]
    return np.column_stack(features)[amplitudes > 0]


def detect_clipping(features: Floats, sr: int, config: SignalCheckConfig) -> bool:
    """Return whether the rows of `compute_shape_features` are those of a clipped EGG at `sr`."""
    amplitudes, _, _, periods_s, _, deviations, quotients = features.T
    has_plateau = deviations < config.max_plateau_deviation
    if has_plateau.sum() < 2 or amplitudes[has_plateau].sum() < config.min_clipped_fraction * amplitudes.sum():
        return False
    min_change = config.min_quotient_change + config.sampling_quotient_change / (sr * np.median(periods_s)) ** 2
    return bool(np.median(np.abs(np.diff(quotients[has_plateau]))) > min_change)


def check_signal_type(features: Floats, recording_name: str, config: SignalCheckConfig) -> str | None:
    """Return a warning message if the rows of `compute_shape_features` are not those of an EGG; None if empty."""
    if len(features) == 0:
        return None
    amplitudes, *_, levels, _, _ = features.T
    # Strong cycles count most. The weights are clipped so that an electrode artefact does not dominate.
    weights = np.minimum(amplitudes, np.quantile(amplitudes, config.max_weight_quantile))
    amplitude, ripple, steepness, period_s, *_ = np.average(features, axis=0, weights=weights)
    has_drift = levels.std() > config.min_drift_ratio * amplitude
    max_ripple = np.clip(config.ripple_per_steepness * (steepness - config.min_steepness), *config.max_ripple_range)
    if ripple > (max(config.max_ripple_range) if has_drift else max_ripple):
        reason = "it rises and falls several times in a cycle"
    elif not has_drift and steepness < min(config.min_steepness, period_s / config.steep_rise_time_s):
        reason = "its cycles have no steep closure"
    else:
        return None
    return (
        f"{recording_name} does not look like an EGG: {reason}. If it is a microphone signal, select the EGG with "
        f"--channel (in Python, channel=). {FORCE_HINT}"
    )


@compile_kernel(error_model="numpy")
def _compute_bin_means(samples: Floats, edges: Floats) -> Floats:
    """Return the mean of `samples` between consecutive fractional `edges`, shape (n_groups, n_cycles, n_edges - 1)."""
    means = np.zeros((edges.shape[0], edges.shape[1], edges.shape[2] - 1))
    for group, cycle, column in np.ndindex(means.shape):
        # Sample k covers the range from k - 0.5 to k + 0.5.
        left, right = float(edges[group, cycle, column]) + 0.5, float(edges[group, cycle, column + 1]) + 0.5
        for k in range(int(left), int(right) + 1):
            weight = (min(right, k + 1) - max(left, k)) / (right - left)
            means[group, cycle, column] += weight * samples[min(k, len(samples) - 1)]
    return means
