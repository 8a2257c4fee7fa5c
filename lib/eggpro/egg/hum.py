"""Estimate and subtract mains interference: hum, which is its fundamental, and buzz, which is its harmonics.

A notch filter would ring, and would remove the fundamental of creak that passes through the mains frequency. So a
sinusoid is subtracted only where its amplitude and phase are stationary. A sustained vowel could be mistaken for
a harmonic, so the waveform of buzz is measured only in unvoiced segments, and extended from there under the voice.
"""

from functools import lru_cache

import numpy as np
from scipy import ndimage

from eggpro.egg.config import HumConfig
from eggpro.egg.filters import compute_moving_average, downsample_by_averaging, split_into_frames
from eggpro.util.arrays import Bools, Floats

FRAME_RATE_HZ = 10  # a frame contains an integer number of periods of both 50 and 60 Hz
MIN_FRAMES = 3
COARSE_SR = 4000  # the approximate rate at which periodicity and power are measured
MIN_BUZZ_PAIRS = 6  # of unvoiced periods, at one lag
MIN_BUZZ_WEIGHT = 1e-3  # the estimate of buzz fades out where unvoiced segments fill less of its window

Hum = dict[int, np.ndarray]  # for each mains frequency (Hz), the complex amplitude at the start of each frame


def estimate_hum(egg: Floats, sr: int, config: HumConfig) -> Hum:
    """Return the stationary tones of `egg` at the mains frequencies. A frequency without one has no entry."""
    frames = split_into_frames(egg, sr // FRAME_RATE_HZ)
    if len(frames) < MIN_FRAMES:
        return {}
    tones = {hz: _extract_stationary_part(_measure_tone(frames, hz, sr), config) for hz in config.mains_hz}
    return {
        hz: amplitudes
        for hz, amplitudes in tones.items()
        if amplitudes.any() and not _is_voice(egg, sr, hz, amplitudes, config)
    }


def subtract_hum(egg: Floats, sr: int, hum: Hum) -> Floats:
    """Return `egg` without the tones that `estimate_hum` found in it."""
    for frequency_hz, amplitudes in hum.items():
        egg = egg - _synthesise_tone(amplitudes, frequency_hz, sr)[: len(egg)]
    return egg


def measure_voice_power(egg: Floats, sr: int) -> float:
    """Return the power of the strongest frame of `egg`, without drift. A median over three frames excludes clicks."""
    coarse, coarse_sr = _downsample_and_detrend(egg, sr)
    powers = (split_into_frames(coarse, round(coarse_sr / FRAME_RATE_HZ)) ** 2).mean(axis=1)
    return float(ndimage.median_filter(powers, 3, mode="constant").max(initial=0))


def subtract_buzz(egg: Floats, sr: int, voice_power: float, config: HumConfig) -> Floats:
    """Return `egg` without the waveform that repeats with the mains period in its unvoiced segments, if there is one.

    `voice_power` is the maximum of `measure_voice_power` over the recording. Only that tells buzz from a steady voice.
    Without buzz, the result is `egg` itself.
    """
    coarse, coarse_sr = _downsample_and_detrend(egg, sr)
    for mains_hz in config.mains_hz:
        if buzz := _detect_buzz(coarse, coarse_sr / mains_hz, voice_power, config):
            period, is_unvoiced = buzz[0] * sr / coarse_sr, buzz[1]
            rows = _split_into_periods(egg - compute_moving_average(egg, round(period / 2)), period, order=3)
            weights = np.interp(np.arange(len(rows)), np.arange(len(is_unvoiced)), is_unvoiced)[:, None]
            sums, counts = (
                ndimage.gaussian_filter1d(x, config.buzz_sigma_periods, axis=0) for x in (weights * rows, weights)
            )
            waveform = np.vstack([sums, sums[-1]]) / (np.vstack([counts, counts[-1]]) + MIN_BUZZ_WEIGHT)
            positions = np.arange(len(egg)) * rows.shape[1] / period
            return egg - ndimage.map_coordinates(waveform.ravel(), [positions], np.float32, mode="nearest")
    return egg


def is_mains_period_multiple(periods_s: Floats, config: HumConfig) -> Bools:
    """Return whether each of `periods_s` is an integer multiple of a mains period.

    A harmonic of such a voice lies at the mains frequency, and is taken for hum if the voice is very steady.
    """
    multiples = periods_s[..., None] * np.array(config.mains_hz)
    return (np.abs(multiples - multiples.round()) < config.period_tolerance * multiples).any(axis=-1)


def _is_voice(egg: Floats, sr: int, frequency_hz: int, amplitudes: np.ndarray, config: HumConfig) -> bool:
    """Return whether the tone with these `amplitudes` is the fundamental of the rest of `egg`, and thus not hum."""
    tone = _synthesise_tone(amplitudes, frequency_hz, sr)[: len(egg)]
    rest, coarse_sr = _downsample_and_detrend((egg - tone) * (tone != 0), sr)
    # A steady voice at a multiple of the frequency repeats after a fraction of the period too.
    lags = [round(coarse_sr / frequency_hz / divisor) for divisor in (1, 2, 3, 5)]
    is_periodic = [rest[lag:] @ rest[:-lag] > config.min_harmonic_correlation * (rest @ rest) for lag in lags]
    is_strong = np.mean(rest**2) > config.min_harmonic_power_ratio * np.mean(tone**2)
    return bool(is_strong and is_periodic[0] and not any(is_periodic[1:]))


def _detect_buzz(egg: Floats, period: float, voice_power: float, config: HumConfig) -> tuple[float, Bools] | None:
    """Return the exact period of buzz near the nominal `period` (samples), and a mask of the unvoiced periods.

    The result is None unless the weakest periods of `egg` all have one waveform, far weaker than `voice_power`.
    """
    rows, deviation = _split_into_periods(egg, period), 0.0
    powers = (rows**2).mean(axis=1)
    floor = np.quantile(powers[powers > 0], config.floor_quantile) if powers.any() else 0.0
    if not config.buzz_power_range[0] * voice_power < floor < config.buzz_power_range[1] * voice_power:
        return None
    # If the strong periods repeat exactly too, the weak ones are a softer part of the same voice.
    changes = ((np.diff(rows, axis=0) ** 2).mean(axis=1) / powers[1:].clip(floor))[powers[1:] > voice_power / 2]
    if len(changes) and np.median(changes) < config.steady_voice_change:
        return None
    is_unvoiced = ndimage.binary_erosion((powers > 0) & (powers < config.max_floor_ratio * floor))
    harmonics = np.arange(rows.shape[1] // 2 + 1)
    spectra = np.fft.rfft(rows) * np.sqrt(harmonics)  # the weights suppress movements of the larynx
    for lag in config.buzz_lags:
        # The phase of a harmonic advances in proportion to its number, the lag and the deviation of the frequency.
        pairs = np.flatnonzero(is_unvoiced[lag:] & is_unvoiced[:-lag])
        phase_slopes = 2 * np.pi * lag * harmonics
        products = (spectra[pairs + lag] * spectra[pairs].conj()).sum(axis=0) * np.exp(-1j * phase_slopes * deviation)
        power = (np.abs(spectra[np.append(pairs, pairs + lag)]) ** 2).sum() / 2
        if len(pairs) < MIN_BUZZ_PAIRS or products.real.sum() <= config.min_buzz_correlation * power:
            if lag == config.buzz_lags[-1]:  # short unvoiced segments have no pairs at the longest lag
                break
            return None
        weights = np.abs(products) ** 2 * phase_slopes
        deviation += weights @ np.angle(products) / (weights @ phase_slopes)
    return (period / (1 + deviation), is_unvoiced) if abs(deviation) < config.max_mains_deviation else None


def _downsample_and_detrend(egg: Floats, sr: int) -> tuple[Floats, float]:
    """Return `egg` at about `COARSE_SR` and without its mean over 20 ms, and the exact rate in Hz."""
    factor = max(1, round(sr / COARSE_SR))
    coarse = downsample_by_averaging(egg, factor)
    return coarse - compute_moving_average(coarse, round(sr / factor / 100)), sr / factor


def _split_into_periods(x: Floats, period: float, order: int = 1) -> Floats:
    """Return a row for each complete `period` (samples) of `x`, interpolated by a spline of this `order`."""
    length = int(np.ceil(period))
    positions = np.arange(int(len(x) / period) * length) * period / length
    return ndimage.map_coordinates(x, [positions], order=order, mode="nearest").reshape(-1, length)


def _measure_tone(frames: Floats, frequency_hz: int, sr: int) -> np.ndarray:
    """Return the complex amplitude at each boundary between frames, under a Hann window that spans both frames."""
    analysis_basis, _ = _make_tone_bases(frequency_hz, sr)
    half_windows = np.einsum("ij,kj->ik", frames, analysis_basis).astype(float).view(complex)
    return (half_windows[:-1, 0] + half_windows[1:, 1]) / _compute_frame_phasors(frequency_hz, sr, len(frames) - 1)


def _synthesise_tone(amplitudes: np.ndarray, frequency_hz: int, sr: int) -> Floats:
    """Return a sinusoid whose complex amplitude is interpolated linearly between the frame starts."""
    _, synthesis_basis = _make_tone_bases(frequency_hz, sr)
    phasors = _compute_frame_phasors(frequency_hz, sr, len(amplitudes) - 1)
    weights = np.column_stack([amplitudes[:-1] * phasors, amplitudes[1:] * phasors]).view(float).astype(np.float32)
    return np.einsum("ik,kj->ij", weights, synthesis_basis).ravel()


def _compute_frame_phasors(frequency_hz: int, sr: int, frame_count: int) -> np.ndarray:
    """Return a tone's unit phasor at each frame start. It is constant if `FRAME_RATE_HZ` divides `sr`."""
    return np.exp(2j * np.pi * frequency_hz * (sr // FRAME_RATE_HZ) / sr * np.arange(frame_count))


@lru_cache(maxsize=12)
def _make_tone_bases(frequency_hz: int, sr: int) -> tuple[Floats, Floats]:
    """Return the analysis and synthesis bases, each of shape (4, frame_length), as real and imaginary rows.

    Analysis uses the two halves of a Hann window, and synthesis a linear fade-out and fade-in.
    """
    frame_length = sr // FRAME_RATE_HZ
    indices = np.arange(2 * frame_length)
    tone = np.exp(-2j * np.pi * frequency_hz * indices / sr)
    rising, falling = (tone * (1 - np.cos(np.pi * indices / frame_length)) / frame_length).reshape(2, frame_length)
    ramp = indices[:frame_length] / frame_length
    fade_out, fade_in = (1 - ramp) * tone[:frame_length], ramp * tone[:frame_length]
    return (
        np.array([rising.real, rising.imag, falling.real, falling.imag], np.float32),
        np.array([fade_out.real, fade_out.imag, fade_in.real, fade_in.imag], np.float32),
    )


def _extract_stationary_part(amplitudes: np.ndarray, config: HumConfig) -> np.ndarray:
    """Return the sliding median of complex `amplitudes`, and 0 where they vary as much as a voice's do.

    The result has one more value at the start and two more at the end, for the outer boundaries of the frames.
    """
    width = min(2 * config.median_radius_frames + 1, len(amplitudes))
    centres = np.arange(-1, len(amplitudes) + 2)[:, None]
    indices = (centres - config.median_radius_frames).clip(0, len(amplitudes) - width) + np.arange(width)
    windows = amplitudes[indices]
    # The mains frequency is never exactly nominal, so the phase drifts from frame to frame.
    phase_drifts = np.angle(windows[:, 1:] * windows[:, :-1].conj())
    windows = windows * np.exp(1j * _compute_row_medians(phase_drifts) * (centres - indices))
    medians = _compute_row_medians(windows.real) + 1j * _compute_row_medians(windows.imag)
    is_stationary = np.abs(medians) > config.min_stationarity * _compute_row_medians(np.abs(windows - medians))
    is_near_nominal = _compute_row_medians(np.abs(phase_drifts)) < config.max_phase_drift
    return np.where(is_stationary & is_near_nominal, medians, 0)[:, 0]


def _compute_row_medians(rows: Floats) -> Floats:
    """Return the median of each row, as a column. On short rows this is far faster than `np.median`."""
    sorted_rows, length = np.sort(rows), rows.shape[1]
    return (sorted_rows[:, [length // 2]] + sorted_rows[:, [(length - 1) // 2]]) / 2
