"""Apply random effects to clean training speech: speed changes, microphone and telephone responses, and noise."""

from collections.abc import Sequence

import numpy as np
import soxr
from pydantic import PositiveInt
from scipy import fft, signal

from eggpro.audio import SR
from eggpro.research.augmentation.noises import (
    NoiseSampler,
    NoiseSettings,
    get_fft_frequencies,
    sample_equaliser,
    sample_log_uniform,
)
from eggpro.research.augmentation.rooms import RirSampler, RoomSettings
from eggpro.research.corpora.noise import Noise, add_noise
from eggpro.research.corpora.utterances import EGG_DELAY_S, Utterance
from eggpro.research.pipeline.settings import CheckedSettings, Fraction, Range
from eggpro.util.arrays import Floats, slice_with_padding

TELEPHONE_HIGH_ORDER = 24  # the exponent of the upper band edge, in power
POWER_FRAME_S, POWER_QUANTILE = 0.064, 0.95  # these define the power of the loudest vowels


class AugmentationSettings(CheckedSettings):
    """The distribution of effects. Each network has its own probabilities of a room, a telephone and noise."""

    equaliser_db: Range = (0, 6)
    telephone_low_hz: Range = (220, 420)
    telephone_low_order: tuple[PositiveInt, PositiveInt] = (8, 25)
    telephone_high_hz: Range = (3000, 3800)
    bandpass_low_hz: Range = (80, 450)
    bandpass_high_hz: Range = (1800, 4500)
    microphone_corner_hz: Range = (8, 120)
    max_microphone_poles: PositiveInt = 2  # first-order high-pass filters, which shift the phase of low harmonics
    dense_babble_below_db: float = 8  # babble at a lower SNR has more talkers
    hum_probability: Fraction = 0.08
    hum_margin_db: Range = (0, 15)  # below the speech or the noise, whichever is weaker
    clipping_probability: Fraction = 0.05
    clipping_level: Range = (0.1, 0.7)  # relative to the peak
    noise_only_white_probability: Fraction = 0.3
    noise_only_hum_probability: Fraction = 0.12
    noise_only_hum_snr_db: Range = (-5, 20)
    noise_only_gap_probability: Fraction = 0.3
    faint_mains_probability: Fraction = 0.5  # that a faint background is from the mains, and not a distant talker
    mains_harmonics_probability: Fraction = 0.75  # that mains noise has many harmonics, and is not a hum
    # The next five are relative to the power of the loudest vowels.
    attenuation_db: Range = (-29, -8)  # speech at this level is still to be tracked
    distant_talker_db: Range = (-50, -35)  # and speech at this level is not
    faint_mains_db: Range = (-58, -33)
    mains_in_speech_db: Range = (-50, -22)  # audible in the short pauses of continuous speech
    impulse_db: Range = (5, 50)
    room: RoomSettings = RoomSettings()
    noise: NoiseSettings = NoiseSettings()


def normalise_weights(weights: Sequence[float], total: float = 1) -> list[float]:
    """Scale the sampling `weights` of recordings so that they sum to `total`."""
    weight_sum = sum(weights)
    return [total * weight / weight_sum for weight in weights]


def resample_segment(samples: Floats, start: int, speed: float, length: int, sr: int) -> Floats:
    """Return `length` samples at `sr` of a 16 kHz signal from index `start`, with tempo and F0 scaled by `speed`."""
    segment = slice_with_padding(samples, start, start + int(length * speed * SR / sr) + 8)
    return slice_with_padding(soxr.resample(segment, SR * speed, sr, "MQ"), 0, length)


def compute_egg_start(speech_start: int, speed: float) -> int:
    """Return the index from which to resample the EGG, so that `speed` leaves the EGG-to-microphone delay unchanged."""
    return speech_start + round((speed - 1) * EGG_DELAY_S * SR)


def measure_vowel_power(speech: Floats, sr: int) -> float:
    """Return the power of the loudest vowels: a high quantile of the frame powers."""
    frame_length = round(POWER_FRAME_S * sr)
    frames = speech[: len(speech) // frame_length * frame_length].reshape(-1, frame_length)
    return float(np.quantile(frames.var(axis=1), POWER_QUANTILE)) + 1e-20


def sample_gain(levels_db: Range, rng: np.random.Generator, reference_power: float = 1) -> float:
    """Return the factor that scales a signal of unit power to a random level relative to `reference_power`."""
    return float(np.sqrt(reference_power) * 10 ** (rng.uniform(*levels_db) / 20))


def apply_random_channel(
    speech: Floats,
    sr: int,
    settings: AugmentationSettings,
    rng: np.random.Generator,
    *,
    telephone_probability: float = 0,
    bandpass_probability: float = 0,
) -> Floats:
    """Filter speech with a random equaliser and microphone response, and give it a random polarity.

    Parameters
    ----------
    speech : ndarray, shape (n_samples,)
    sr : int
        The sample rate in Hz.
    settings : AugmentationSettings
    rng : numpy.random.Generator
    telephone_probability, bandpass_probability : float
        The probabilities of a telephone band, and of the second-order band-pass filter of a cheap microphone.

    Returns
    -------
    ndarray, shape (n_samples,)
    """
    frequencies_hz = get_fft_frequencies(len(speech), sr)
    response = sample_equaliser(
        frequencies_hz, settings.noise.equaliser_knots, rng.uniform(*settings.equaliser_db), rng
    )
    if rng.random() < telephone_probability:
        low_edge = (rng.uniform(*settings.telephone_low_hz) / frequencies_hz).clip(0, 20)  # avoids an overflow
        low_edge **= int(rng.integers(*settings.telephone_low_order))
        high_edge = (frequencies_hz / rng.uniform(*settings.telephone_high_hz)) ** TELEPHONE_HIGH_ORDER
        response = response / np.sqrt(1 + low_edge + high_edge)
    if rng.random() < bandpass_probability:
        corners_hz = rng.uniform(*settings.bandpass_low_hz), rng.uniform(*settings.bandpass_high_hz)
        _, bandpass = signal.freqs(*signal.butter(2, corners_hz, "bandpass", analog=True), frequencies_hz)
        response = response * bandpass.astype(np.complex64)
    for _ in range(rng.integers(settings.max_microphone_poles + 1)):
        response = response / (1 - 1j * sample_log_uniform(rng, *settings.microphone_corner_hz) / frequencies_hz)
    polarity = float(rng.choice([-1, 1]))
    return polarity * fft.irfft(fft.rfft(speech) * response, len(speech))


class Augmentation:
    """Random RIRs and noises for clips of `length` samples at the rate `sr`. `noises` includes the recorded RIRs."""

    def __init__(
        self, settings: AugmentationSettings, noises: list[Noise], talkers: list[Utterance], length: int, sr: int
    ) -> None:
        self.settings = settings
        self.noises = NoiseSampler(settings.noise, [n for n in noises if not n.is_room], talkers, length, sr)
        self.rooms = RirSampler(settings.room, [n for n in noises if n.is_room], sr)

    def add_background_noise(self, speech: Floats, snr_db: float, rng: np.random.Generator) -> Floats:
        """Add a background at `snr_db`, and with their probabilities, hum and clipping."""
        settings = self.settings
        noise = self.noises.sample_background(
            rng, allow_babble=True, dense_babble=snr_db < settings.dense_babble_below_db
        )
        if rng.random() < settings.hum_probability:
            hum = self.noises.sample_hum(rng)
            speech = add_noise(speech, hum, max(snr_db, 0) + rng.uniform(*settings.hum_margin_db))
        mixture = add_noise(speech, noise, snr_db)
        if rng.random() < settings.clipping_probability:
            limit = np.abs(mixture).max() * rng.uniform(*settings.clipping_level)
            mixture = mixture.clip(-limit, limit)
        return mixture

    def sample_faint_background(self, vowel_power: float, rng: np.random.Generator) -> Floats:
        """Return mains noise or a distant talker, far enough below `vowel_power` to be labelled unvoiced."""
        if rng.random() < self.settings.faint_mains_probability:
            return self.sample_mains_noise(vowel_power, self.settings.faint_mains_db, rng)
        talker = self.noises.sample_talker(rng)
        power_ratio = vowel_power / measure_vowel_power(talker, self.noises.sr)
        return talker * sample_gain(self.settings.distant_talker_db, rng, power_ratio)

    def sample_mains_noise(self, vowel_power: float, levels_db: Range, rng: np.random.Generator) -> Floats:
        """Return mains harmonics or mains hum, at a random level relative to `vowel_power`."""
        if rng.random() < self.settings.mains_harmonics_probability:
            noise = self.noises.sample_mains_harmonics(rng)
        else:
            noise = self.noises.sample_hum(rng, mains_only=True)
        return noise * sample_gain(levels_db, rng, vowel_power / noise.var())

    def sample_noise_only(self, rng: np.random.Generator) -> Floats:
        """Return a clip without a voice: white noise, a background or mains hum, possibly with a silent gap."""
        settings, selector = self.settings, rng.random()
        if selector < settings.noise_only_white_probability:
            noise: Floats = rng.standard_normal(self.noises.length, np.float32)
        else:
            noise = self.noises.sample_background(rng, allow_babble=False)
        if selector > 1 - settings.noise_only_hum_probability:
            hum = self.noises.sample_hum(rng, mains_only=True)
            noise = add_noise(hum, noise, rng.uniform(*settings.noise_only_hum_snr_db))
        if rng.random() < settings.noise_only_gap_probability:
            start, stop = np.sort(rng.integers(len(noise), size=2))
            noise[start:stop] = 0
        return noise
