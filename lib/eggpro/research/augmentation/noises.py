"""Sample training noises: recordings, babble, coloured noise, machinery, hum, mains harmonics and impulses."""

import numpy as np
import soxr
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import fft

from eggpro.audio import SR
from eggpro.research.corpora.noise import Noise, add_noise, sample_noise_segment
from eggpro.research.corpora.utterances import Utterance
from eggpro.research.pipeline.settings import CheckedSettings, Fraction, Range
from eggpro.util.arrays import Floats

MAINS_HZ = (50, 60)
MAINS_DETUNING = (0.998, 1.002)  # factors of the nominal frequency
EQUALISER_LOG2_HZ = (5, 13)  # 32 Hz to 8 kHz
WAVETABLE_SIZE = 4096  # samples in one period of the mains harmonics
PERIODIC_LOG_GAINS = (1.5, 0, -1, -1, -1)  # one period of the periodic amplitude modulation


class NoiseSettings(CheckedSettings):
    """The distribution of noises. A source that is neither babble nor a recording is coloured Gaussian noise."""

    second_source_probability: Fraction = 0.35
    second_source_gain: Range = (0.2, 1)
    equaliser_db: Range = (0, 7)
    equaliser_knots: tuple[PositiveInt, ...] = (9, 9, 20)
    babble_probability: Fraction = 0.3
    talker_count: Range = (4, 48)
    dense_talker_count: Range = (7, 48)  # at a low SNR, so that the target remains the most prominent voice
    recorded_probability: Fraction = 0.32
    recorded_speeds: tuple[PositiveFloat, ...] = (0.6, 0.7, 0.85, 1, 1.2, 1.4)
    # Coloured noise
    coloured_corner_hz: Range = (25, 1500)
    coloured_slope: Range = (-0.5, 2.2)  # in units of -6 dB per octave
    speech_shaped_probability: Fraction = 0.4
    speech_shaped_low_hz: Range = (70, 160)
    speech_shaped_high_hz: Range = (400, 800)
    speech_shaped_floor: Range = (0, 0.05)
    modulation_probability: Fraction = 0.4
    modulation_depth: Range = (0.2, 1)
    modulation_knots_per_s: Range = (0.5, 30)
    periodic_modulation_probability: Fraction = 0.4  # given that the noise is modulated
    periodic_modulation_knots_per_s: Range = (10, 150)
    # Machinery
    machine_probability: Fraction = 0.3
    machine_snr_db: Range = (0, 16)  # the level of the source over that of the machine
    machine_max_bands: PositiveInt = 6
    machine_band_hz: Range = (30, 1500)
    machine_width_hz: Range = (0.3, 12)
    machine_band_gain: Range = (0.15, 1)
    rotation_probability: Fraction = 0.6
    rotation_hz: Range = (10, 150)
    rotation_orders: PositiveInt = 12
    # Hum and mains harmonics
    mains_probability: Fraction = 0.5  # that a hum is from the mains, and not from an engine
    engine_hz: Range = (15, 130)
    hum_orders: tuple[PositiveInt, ...] = (2, 3, 3, 4, 5, 7)
    hum_max_overtones: PositiveInt = 3
    hum_gain: Range = (0.1, 1)
    mains_harmonic_counts: tuple[PositiveInt, ...] = (3, 6, 12, 25, 60)
    mains_slope: Range = (0, 1.5)  # in units of -6 dB per octave
    mains_log_amplitude_sigmas: tuple[NonNegativeFloat, ...] = (0, 0.7)
    # Impulses
    impulse_decay_s: Range = (0.001, 0.15)
    impulse_exponential_probability: Fraction = 0.6  # otherwise the envelope is rectangular


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """Return a random value between `low` and `high` whose logarithm is uniformly distributed."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def get_fft_frequencies(length: int, sr: int) -> Floats:
    """Return the frequencies (Hz) of a real FFT of `length` samples, with 1 in place of 0 to allow division."""
    return np.fft.rfftfreq(length, 1 / sr).astype(np.float32).clip(1)


def sample_equaliser(
    frequencies_hz: Floats, knot_counts: tuple[int, ...], sigma_db: float, rng: np.random.Generator
) -> Floats:
    """Return a gain for each frequency, interpolated between log-spaced knots with a deviation of `sigma_db`."""
    gains = 10 ** (sigma_db * rng.standard_normal(rng.choice(knot_counts)) / 20)
    return np.interp(np.log2(frequencies_hz), np.linspace(*EQUALISER_LOG2_HZ, len(gains)), gains).astype(np.float32)


class NoiseSampler:
    """Random noises of `length` samples at the rate `sr`. Babble is mixed from the utterances `talkers`."""

    def __init__(
        self, settings: NoiseSettings, noises: list[Noise], talkers: list[Utterance], length: int, sr: int
    ) -> None:
        self.settings, self.length, self.sr = settings, length, sr
        self.frequencies_hz = get_fft_frequencies(length, sr)
        self.recordings = [
            soxr.resample(noise.samples, SR * speed, sr) for noise in noises for speed in settings.recorded_speeds
        ]
        self.speech = soxr.resample(np.concatenate([u.speech / (u.speech.std() + 1e-9) for u in talkers]), SR, sr)

    def sample_background(self, rng: np.random.Generator, *, allow_babble: bool, dense_babble: bool = True) -> Floats:
        """Return the sum of one or two equalised sources, each possibly with machinery."""
        settings, gains = self.settings, [1.0]
        if rng.random() < settings.second_source_probability:
            gains.append(rng.uniform(*settings.second_source_gain))
        background = np.zeros(self.length, np.float32)
        for gain in gains:
            spectrum = fft.rfft(self._sample_source(rng, allow_babble, dense_babble))
            response = sample_equaliser(
                self.frequencies_hz, settings.equaliser_knots, rng.uniform(*settings.equaliser_db), rng
            )
            source = fft.irfft(spectrum * response, self.length)
            if rng.random() < settings.machine_probability:
                source = add_noise(source, self._sample_machine(rng), rng.uniform(*settings.machine_snr_db))
            background += source * float(gain / (source.std() + 1e-9))
        return background

    def sample_talker(self, rng: np.random.Generator) -> Floats:
        """Return the speech of one interfering talker."""
        return sample_noise_segment(self.speech, self.length, rng)

    def sample_hum(self, rng: np.random.Generator, *, mains_only: bool = False) -> Floats:
        """Return a few stationary low harmonics of the mains or of an engine."""
        settings = self.settings
        is_mains = mains_only or rng.random() < settings.mains_probability
        f0_hz = float(rng.choice(MAINS_HZ)) if is_mains else rng.uniform(*settings.engine_hz)
        phase = np.arange(self.length, dtype=np.float32) * np.float32(2 * np.pi * f0_hz / self.sr)
        overtones = rng.choice(settings.hum_orders, rng.integers(1, settings.hum_max_overtones + 1))
        hum = np.zeros(self.length, np.float32)
        for order in [1, *overtones.tolist()]:
            hum += sample_log_uniform(rng, *settings.hum_gain) * np.sin(order * phase + rng.uniform(0, 2 * np.pi))
        return hum

    def sample_mains_harmonics(self, rng: np.random.Generator) -> Floats:
        """Return many harmonics of the mains frequency, or in one case of three of its double.

        Their phases are independent or equal (a pulse train) with the same probability.
        """
        settings = self.settings
        f0_hz = float(rng.choice(MAINS_HZ) * rng.choice([1, 1, 2]))
        orders = np.arange(1, min(rng.choice(settings.mains_harmonic_counts), self.sr / 2 / f0_hz - 1) + 1)
        amplitudes = sample_harmonic_amplitudes(orders, settings.mains_slope, settings.mains_log_amplitude_sigmas, rng)
        phases = rng.uniform(0, 2 * np.pi, len(orders) if rng.random() < 0.5 else 1)
        angles = np.linspace(0, 2 * np.pi, WAVETABLE_SIZE, endpoint=False)
        wavetable = np.sin(angles[:, None] * orders + phases) @ amplitudes
        cycles = np.arange(self.length) * (f0_hz * rng.uniform(*MAINS_DETUNING) / self.sr) + rng.random()
        return wavetable[(cycles * WAVETABLE_SIZE).astype(int) % WAVETABLE_SIZE].astype(np.float32)

    def sample_impulse(self, rng: np.random.Generator) -> Floats:
        """Return one burst of coloured noise at a random time, with unit power at its onset."""
        offsets = np.arange(self.length) - rng.integers(self.length)
        decay_samples = self.sr * sample_log_uniform(rng, *self.settings.impulse_decay_s)
        is_exponential = rng.random() < self.settings.impulse_exponential_probability
        envelope = np.exp(-np.abs(offsets) / decay_samples) if is_exponential else offsets < 2 * decay_samples
        noise = self._sample_coloured_noise(rng)
        return (noise / noise.std() * envelope * (offsets >= 0)).astype(np.float32)

    def _sample_source(self, rng: np.random.Generator, allow_babble: bool, dense_babble: bool) -> Floats:
        """Return babble, a segment of a recording, or coloured noise."""
        settings, selector = self.settings, rng.random()
        if allow_babble and selector < settings.babble_probability:
            count = sample_log_uniform(rng, *(settings.dense_talker_count if dense_babble else settings.talker_count))
            return np.sum([self.sample_talker(rng) for _ in range(int(count))], axis=0)
        if selector < settings.babble_probability + settings.recorded_probability:
            return sample_noise_segment(self.recordings[rng.integers(len(self.recordings))], self.length, rng)
        noise = self._sample_coloured_noise(rng)
        if rng.random() < settings.modulation_probability:
            noise *= self._sample_modulation(rng)
        return noise

    def _sample_machine(self, rng: np.random.Generator) -> Floats:
        """Return narrow noise bands, as from engines and fans: at multiples of a rotation rate, or anywhere."""
        settings = self.settings
        band_count = rng.integers(1, settings.machine_max_bands + 1)
        if rng.random() < settings.rotation_probability:
            orders = rng.integers(1, settings.rotation_orders + 1, 2 * band_count)
            centres_hz = (sample_log_uniform(rng, *settings.rotation_hz) * orders).tolist()
        else:
            centres_hz = [sample_log_uniform(rng, *settings.machine_band_hz) for _ in range(band_count)]
        width_hz = sample_log_uniform(rng, *settings.machine_width_hz)
        response = np.zeros_like(self.frequencies_hz)
        for centre_hz in centres_hz:
            gain = sample_log_uniform(rng, *settings.machine_band_gain)
            response += gain / (1 + ((self.frequencies_hz - centre_hz) / width_hz) ** 2)
        return self._filter_white_noise(response, rng)

    def _sample_coloured_noise(self, rng: np.random.Generator) -> Floats:
        """Return Gaussian noise with a speech-shaped spectrum, or with a constant slope above a corner frequency."""
        settings = self.settings
        if rng.random() < settings.speech_shaped_probability:
            highpass = 1 + (sample_log_uniform(rng, *settings.speech_shaped_low_hz) / self.frequencies_hz) ** 4
            lowpass = 1 + (self.frequencies_hz / rng.uniform(*settings.speech_shaped_high_hz)) ** 3
            response = 1 / np.sqrt(highpass * lowpass) + rng.uniform(*settings.speech_shaped_floor)
        else:
            corner_hz = sample_log_uniform(rng, *settings.coloured_corner_hz)
            response = (1 + (self.frequencies_hz / corner_hz) ** 2) ** (-rng.uniform(*settings.coloured_slope) / 2)
        return self._filter_white_noise(response, rng)

    def _sample_modulation(self, rng: np.random.Generator) -> Floats:
        """Return a periodic or random gain for each sample."""
        settings, duration_s = self.settings, self.length / self.sr
        if rng.random() < settings.periodic_modulation_probability:
            knots_per_s = rng.uniform(*settings.periodic_modulation_knots_per_s)
            log_gains = np.resize(PERIODIC_LOG_GAINS, 2 + int(duration_s * knots_per_s))
        else:
            knots_per_s = sample_log_uniform(rng, *settings.modulation_knots_per_s)
            log_gains = rng.standard_normal(2 + int(duration_s * knots_per_s))
        gains = np.exp(rng.uniform(*settings.modulation_depth) * log_gains)
        return np.interp(np.linspace(0, len(gains) - 1, self.length), np.arange(len(gains)), gains)

    def _filter_white_noise(self, response: Floats, rng: np.random.Generator) -> Floats:
        """Return Gaussian noise with the magnitude `response` at `frequencies_hz`."""
        spectrum = rng.standard_normal(2 * len(response), np.float32).view(np.complex64)
        return fft.irfft(spectrum * response, self.length)


def sample_harmonic_amplitudes(
    orders: Floats, slope: Range, log_sigmas: tuple[float, ...], rng: np.random.Generator
) -> Floats:
    """Return `orders ** -slope` for a random slope, times log-normal noise with one of `log_sigmas`."""
    return orders ** -rng.uniform(*slope) * np.exp(rng.choice(log_sigmas) * rng.standard_normal(len(orders)))
