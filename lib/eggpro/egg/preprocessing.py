"""Read an EGG of any length in overlapping chunks without mains hum, and estimate its noise level and polarity."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eggpro.audio import Recording
from eggpro.egg.config import HumConfig, PolarityConfig
from eggpro.egg.filters import compute_moving_average, downsample_by_averaging, split_into_frames
from eggpro.egg.hum import FRAME_RATE_HZ, Hum, estimate_hum, measure_voice_power, subtract_buzz, subtract_hum
from eggpro.util.arrays import Floats, divide_or_fill
from eggpro.util.jit import compile_kernel
from eggpro.util.streaming import count_chunk_threads, map_chunks
from eggpro.util.threads import Result, map_in_threads

MAX_SR = 96_000  # an EGG has no content that needs a higher rate
SEARCH_SR = 16_000  # the approximate rate at which candidates are found; closures are timed at the full rate
MAX_CHUNK_SAMPLES = 800_000
MAX_CHUNK_S = 30
OVERLAP_S = 2  # on either side of a chunk
MAX_CACHED_SAMPLES = 24_000_000  # a recording up to half of this length is decoded only once
MAX_QUANTISATION_STEP = 2.0**-7  # that of 8-bit audio
OFFSET_RADIUS_S = 0.25  # the mean within this radius is subtracted before integration
NOISE_FRAME_S = 0.04
NOISE_GAIN = 0.6745 * np.sqrt(70)  # the median magnitude of the fourth difference of white noise with unit variance


@dataclass(frozen=True, eq=False)
class Chunk:
    """A segment of an EGG, with overlap on either side. Positions are in samples from the start of the chunk."""

    raw_samples: Floats  # as recorded
    sr: int
    start: int  # the index of the first sample in the recording
    valid_slice: slice  # the chunk without its overlap
    hum: Hum
    voice_power: float = 0.0  # of the whole recording; buzz is subtracted only if it is far weaker
    config: HumConfig = HumConfig()

    @cached_property
    def samples(self) -> Floats:
        """The samples without hum and buzz."""
        samples = subtract_buzz(self.raw_samples, self.sr, self.voice_power, self.config)
        hum = self.hum if samples is self.raw_samples else estimate_hum(samples, self.sr, self.config)
        return subtract_hum(samples, self.sr, hum)

    @property
    def downsampling_factor(self) -> int:
        """The integer factor that reduces `sr` to about `SEARCH_SR`."""
        return max(1, round(self.sr / SEARCH_SR))

    @cached_property
    def downsampled(self) -> Floats:
        """The samples without hum, at about `SEARCH_SR`."""
        return downsample_by_averaging(self.samples, self.downsampling_factor)

    def find_valid_rows(self, times_s: Floats, margin_s: float = 0.0) -> slice:
        """Return the slice of sorted `times_s`, counted from the start of the recording, that is in `valid_slice`."""
        start_s = (self.start + self.valid_slice.start) / self.sr
        end_s = np.inf if self.valid_slice.stop is None else (self.start + self.valid_slice.stop) / self.sr
        return slice(*np.searchsorted(times_s, [start_s - margin_s, end_s + margin_s]))

    def get_hum_amplitudes(self, positions: Floats) -> Floats:
        """Return the peak amplitude of the hum that was subtracted at `positions`."""
        frames = (positions * FRAME_RATE_HZ // self.sr).astype(int)
        return sum((np.abs(tone).take(frames, mode="clip") for tone in self.hum.values()), np.zeros(len(positions)))

    def get_noise_levels(self, positions: Floats) -> Floats:
        """Return the standard deviation of the noise at `positions`, on the assumption that it is white."""
        return np.interp(positions, *self._noise_curve)

    @cached_property
    def _noise_curve(self) -> tuple[Floats, Floats]:
        """The centre position and the noise level of each frame."""
        # The fourth difference removes the voice from most samples, and amplifies the noise by a known factor.
        # Adjacent differences are strongly correlated, so every second one suffices.
        factor = self.downsampling_factor
        differences = np.abs(np.diff(self.downsampled, 4)[::2])
        if len(differences) == 0:
            return np.zeros(1), np.zeros(1)
        frame_length = round(NOISE_FRAME_S * self.sr / factor / 2)
        frames = np.sort(split_into_frames(differences, min(frame_length, len(differences))))
        levels = frames[:, frames.shape[1] // 2] * np.sqrt(factor) / NOISE_GAIN
        return (np.arange(len(levels)) + 0.5) * frame_length * 2 * factor, levels


class ChunkReader:
    """Makes several passes over the chunks of a recording, and caches them if the recording is short.

    With `integrate`, the recording is the derivative of an EGG, and the chunks contain its integral.
    """

    def __init__(self, recording: Recording, config: HumConfig, *, integrate: bool = False) -> None:
        self._recording, self._config, self._integrate, self._voice_power = recording, config, integrate, 0.0
        self._chunk_cache: list[Chunk] = []
        self._hum_cache: dict[int, Hum] = {}
        self._voice_power = max(self.map(lambda chunk: measure_voice_power(chunk.raw_samples, chunk.sr)))
        self._chunk_cache = [replace(chunk, voice_power=self._voice_power) for chunk in self._chunk_cache]

    def map(self, function: Callable[[Chunk], Result]) -> list[Result]:
        """Return the result of `function` for each chunk, in order."""
        if self._chunk_cache:
            return list(map_in_threads(function, self._chunk_cache, count_chunk_threads()))
        sr = min(self._recording.sr, MAX_SR)

        def process_chunk(samples: Floats, start: int, valid_slice: slice) -> tuple[Chunk, Result]:
            samples, key = np.ascontiguousarray(samples, np.float32), start + valid_slice.start
            if self._integrate:
                samples = np.cumsum(samples - compute_moving_average(samples, round(OFFSET_RADIUS_S * sr)))
            if key not in self._hum_cache:
                self._hum_cache[key] = estimate_hum(samples, sr, self._config)
            chunk = Chunk(samples, sr, start, valid_slice, self._hum_cache[key], self._voice_power, self._config)
            return chunk, function(chunk)

        # An integer number of seconds keeps the frames of all chunks on one grid.
        chunk_length = sr * min(MAX_CHUNK_S, MAX_CHUNK_SAMPLES // sr)
        results, sample_count = [], 0
        for chunk, result in map_chunks(process_chunk, self._recording.iter_blocks(sr), chunk_length, OVERLAP_S * sr):
            results.append(result)
            self._chunk_cache.append(chunk)
            sample_count += len(chunk.raw_samples) * 2  # with hum or buzz, `samples` is a second array
            if sample_count > MAX_CACHED_SAMPLES:
                self._chunk_cache.clear()
        return results


@compile_kernel(fastmath=True)
def estimate_quantisation_step(samples: Floats) -> float:
    """Return the smallest non-zero difference of adjacent samples, up to `MAX_QUANTISATION_STEP`."""
    min_step = MAX_QUANTISATION_STEP
    for k in range(1, len(samples)):
        step = abs(samples[k] - samples[k - 1])
        min_step = min(min_step, step if step > 0 else MAX_QUANTISATION_STEP)
    return min_step


def estimate_closing_sign(egg: Floats, sr: int) -> int:
    """Estimate the polarity of an EGG from the skewness of its derivative.

    Parameters
    ----------
    egg : ndarray, shape (n_samples,)
        The signal.
    sr : int
        Sample rate in Hz.

    Returns
    -------
    int
        +1 if the signal rises when the vocal folds close, and -1 if it falls.
    """
    return estimate_polarity(compute_polarity_scores(egg, sr, PolarityConfig()), PolarityConfig())


def compute_polarity_scores(egg: Floats, sr: int, config: PolarityConfig) -> Floats:
    """Return each frame's derivative variance, four measures of skewness and its drift, shape (n_frames, 6).

    The drift is a fraction of the standard deviation. The skewness is that of the fine and the coarse derivative, of
    the signal, and of its integral.

    Closing is steeper than opening, which skews the derivative. In breathy voice the two slopes are similar, but
    contact is a narrow peak, which skews the signal.
    """
    # The fine derivative resolves the closures of high voices, and the coarse one is more robust to noise.
    fine = downsample_by_averaging(np.ascontiguousarray(egg, np.float32), max(1, round(sr / config.sr)))
    coarse = downsample_by_averaging(fine, 2)
    frame_length = min(round(config.frame_s * config.sr / 2), len(coarse) - 1)
    if frame_length < 2:
        return np.zeros((0, 6))
    variances, coarse_skewness = _compute_moments(split_into_frames(np.diff(coarse), frame_length))
    _, fine_skewness = _compute_moments(split_into_frames(np.diff(fine), 2 * frame_length)[: len(variances)])
    integral = np.cumsum(coarse - compute_moving_average(coarse, config.integral_radius))
    detrended = (x - compute_moving_average(x, config.drift_radius) for x in (coarse, integral))
    skewness = [_compute_moments(split_into_frames(x, frame_length)[: len(variances)])[1] for x in detrended]
    drift = compute_moving_average(compute_moving_average(coarse, frame_length // 2), frame_length // 2)
    drift_ratios = divide_or_fill(*(split_into_frames(x, frame_length).std(axis=1) for x in (drift, coarse)))
    return np.column_stack([variances, fine_skewness, coarse_skewness, *skewness, drift_ratios[: len(variances)]])


def estimate_polarity(frame_scores: Floats, config: PolarityConfig, *, is_clipped: bool = False) -> int:
    """Return +1 if the result of `compute_polarity_scores` indicates rising closures or is empty, and otherwise -1."""
    _, fine, coarse, signal, _, _ = frame_scores.T
    if is_clipped:
        scores = (fine + coarse) / 2 + config.clipped_skewness_weight * signal
    else:  # the bounds keep a click from outweighing the voice
        scores = ((fine + coarse) / 2 + config.signal_skewness_weight * signal.clip(-1, 1)).clip(-1, 1)
    return 1 if _compute_frame_weights(frame_scores, config) @ scores >= 0 else -1


def detect_derivative(frame_scores: Floats, config: PolarityConfig) -> bool:
    """Return whether the result of `compute_polarity_scores` is that of a dEGG, whose closures are pulses."""
    _, _, coarse, signal, integral, drift = _compute_frame_weights(frame_scores, config) @ frame_scores
    pulse_score = abs(signal + config.integral_skewness_weight * integral)
    egg_score = config.derivative_skewness_weight * abs(coarse) + min(drift / config.max_drift_ratio, 1)
    return pulse_score - egg_score > config.min_degg_score


def _compute_frame_weights(frame_scores: Floats, config: PolarityConfig) -> Floats:
    """Return the variance of each frame, up to `max_weight_quantile`, scaled to a sum of 1."""
    variances = frame_scores[:, 0]
    weights = np.minimum(variances, np.quantile(variances, config.max_weight_quantile) if len(variances) else 0)
    return divide_or_fill(weights, weights.sum())


def _compute_moments(frames: Floats) -> tuple[Floats, Floats]:
    """Return the variance and the skewness of each row. Unlike SciPy's, the skewness of a constant row is 0."""
    frames = frames - frames.mean(axis=1, keepdims=True)
    squares = frames**2
    variances = squares.mean(axis=1).astype(float)
    return variances, divide_or_fill((squares * frames).mean(axis=1), variances**1.5)
