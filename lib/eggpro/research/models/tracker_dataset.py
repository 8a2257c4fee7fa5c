"""Provide the tracker's training data: augmented clips of speech, synthetic voices and notes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import soxr
from numpy.typing import ArrayLike
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from scipy import ndimage

from eggpro.audio import SR
from eggpro.neural.features import FRAME_STRIDE, HOP, TRACKER_SR, compute_spectra
from eggpro.neural.level import estimate_speech_level
from eggpro.research.augmentation.effects import (
    Augmentation,
    AugmentationSettings,
    apply_random_channel,
    measure_vowel_power,
    normalise_weights,
    resample_segment,
    sample_gain,
)
from eggpro.research.augmentation.noises import sample_log_uniform
from eggpro.research.corpora.noise import Noise, add_noise
from eggpro.research.corpora.utterances import Utterance
from eggpro.research.corpora.voices import sample_smooth_process
from eggpro.research.models.synthetic import make_sustained_vowels, synthesise_music, synthesise_note, synthesise_voice
from eggpro.research.pipeline.settings import Fraction, Range
from eggpro.research.training.loop import StepDataset, TrainingSettings
from eggpro.util.arrays import Bools, Floats, find_true_runs, slice_with_padding
from eggpro.util.threads import map_on_all_cores

CLIP_FRAMES = 320
CLIP_LENGTH = CLIP_FRAMES * HOP
SHORT_EXAMPLE_FRAMES = (16, 32, 32, 64)
WHOLE_CLIP_PROBABILITY = 0.25  # that a level change applies to the whole clip
OVERSAMPLING = 4  # makes linear interpolation between samples accurate enough


class TrackerDataSettings(TrainingSettings):
    """The settings of `TrackerDataset`: the frequency of each kind of clip and of each effect."""

    synthetic_count: NonNegativeInt = 500  # of each: synthetic voices, notes and pieces of music
    synthetic_f0_hz: Range = (33, 1600)
    sustained_vowel_count: NonNegativeInt = 0  # looped from recordings, and sampled like the synthetic clips
    synthetic_fraction: Fraction = 0.25
    noise_only_fraction: Fraction = 0.05
    short_share: Fraction = 0.12  # of the batches, whose clips are split into examples as short as a syllable
    max_sampling_weight_s: PositiveFloat = 12  # a longer recording is sampled no more often
    log_speed_mean: float = 0.03
    log_speed_sigma: NonNegativeFloat = 0.11
    wide_speed_probability: Fraction = 0.14
    wide_speed: Range = (0.55, 2.6)
    # A time-varying speed gives read speech more varied intonation, and its labels remain as accurate.
    speed_variation_probability: Fraction = 0.65
    speed_variation_sigma: Range = (0.03, 0.17)  # of the log speed
    speed_variation_s: Range = (0.035, 0.18)  # the time scale
    # Rooms make the network date F0 too early or too late, unless some clips are reversed in time.
    reversal_probability: Fraction = 0.25
    channel_probability: Fraction = 0.9
    synthetic_channel_probability: Fraction = 0.7
    room_probability: Fraction = 0.6
    synthetic_room_factor: Fraction = 0.5  # multiplies `room_probability`
    talker_probability: Fraction = 0.15
    talker_snr_db: Range = (3, 20)  # a weaker talker would teach that quiet speech after loud speech is unvoiced
    bandpass_probability: Fraction = 0.3
    telephone_probability: Fraction = 0.08
    synthetic_telephone_probability: Fraction = 0.25
    noisy_share: Fraction = 0.62
    synthetic_noisy_factor: Fraction = 0.75  # multiplies `noisy_share`
    # Synthetic clips, sustained vowels and extreme speeds get `high_snr_db`, or any faint tone would count as a voice.
    high_snr_db: Range = (-3, 35)
    natural_speed: Range = (0.65, 1.5)
    max_natural_voiced_frames: PositiveInt = 110  # in one voiced segment
    low_snr_probability: Fraction = 0.85  # for natural speech without reverberation
    low_snr_db: Range = (-17, 4)
    medium_snr_db: Range = (-6, 25)  # for other natural speech
    music_probability: Fraction = 0.06  # under recorded speech
    music_snr_db: Range = (5, 30)
    # The next three are mutually exclusive, and apply to the clips without noise.
    attenuation_probability: Fraction = 0.3
    background_probability: Fraction = 0.27
    background_music_probability: Fraction = 0.25  # that such a background is music
    background_music_db: Range = (-42, -17)  # relative to the loudest vowels
    mains_probability: Fraction = 0.1
    noise_floor_db: Range = (-90, -50)  # white noise under a faint background, relative to the loudest vowels
    impulse_probability: Fraction = 0.06
    augmentation: AugmentationSettings = AugmentationSettings()


@dataclass(frozen=True)
class Clip:
    """One training clip."""

    speech: Floats  # `CLIP_LENGTH` samples at 8 kHz
    f0: Floats  # Hz, for `CLIP_FRAMES` frames; 0 if unvoiced, and NaN if unknown
    speech_level: Floats  # `estimate_speech_level` of the longer recording that the clip simulates a part of


class TrackerDataset(StepDataset):
    """Spectra and F0 labels of augmented clips. `frame_stacking` is the network's argument `group`."""

    def __init__(
        self, settings: TrackerDataSettings, utterances: list[Utterance], noises: list[Noise], frame_stacking: int
    ) -> None:
        self.settings: TrackerDataSettings = settings
        self.recorded, self.frame_stacking = utterances, frame_stacking
        self.probabilities = np.array(
            normalise_weights([min(u.seconds, settings.max_sampling_weight_s) for u in utterances])
        )
        rng, count = np.random.default_rng(settings.seed), settings.synthetic_count
        self.synthetic = [
            *map_on_all_cores(partial(synthesise_voice, settings.synthetic_f0_hz), rng.spawn(count)),
            *map_on_all_cores(synthesise_note, rng.spawn(count)),
            *make_sustained_vowels(utterances, settings.sustained_vowel_count, rng),
        ]
        self.music = map_on_all_cores(partial(synthesise_music, CLIP_LENGTH, TRACKER_SR), rng.spawn(max(count, 1)))
        self.augmentation = Augmentation(settings.augmentation, noises, utterances, CLIP_LENGTH, TRACKER_SR)

    def sample_batch(self, rng: np.random.Generator) -> Iterable[ArrayLike]:
        """Return spectra (examples, rows, features) and F0 (examples, frames), as `Clip.f0` defines it."""
        clips = [self.sample_clip(rng) for _ in range(self.settings.batch_size)]
        frame_count = int(rng.choice(SHORT_EXAMPLE_FRAMES)) if rng.random() < self.settings.short_share else CLIP_FRAMES
        return zip(*(example for clip in clips for example in self._split_clip(clip, frame_count, rng)))

    def sample_clip(self, rng: np.random.Generator) -> Clip:
        """Return noise alone, or a random segment after a speed change, a room, a talker, noise and a channel."""
        settings, selector = self.settings, rng.random()
        if selector < settings.noise_only_fraction:
            noise = self.augmentation.sample_noise_only(rng)
            return Clip(noise, np.zeros(CLIP_FRAMES), estimate_speech_level(noise))
        is_synthetic = bool(self.synthetic) and selector < settings.noise_only_fraction + settings.synthetic_fraction
        speech, f0, is_natural = self._sample_synthetic(rng) if is_synthetic else self._sample_recorded(rng)
        if rng.random() < settings.reversal_probability:
            speech, f0 = reverse_segment(speech, f0)
        if not is_synthetic and rng.random() < settings.music_probability:
            speech = add_noise(speech, self._sample_music(rng), rng.uniform(*settings.music_snr_db))

        has_room = rng.random() < settings.room_probability * (settings.synthetic_room_factor if is_synthetic else 1)
        if has_room:
            speech = self.augmentation.rooms.apply_reverberation(speech, rng)
        if not is_synthetic and rng.random() < settings.talker_probability:
            talker = self.augmentation.noises.sample_talker(rng)
            speech = add_noise(speech, talker, rng.uniform(*settings.talker_snr_db))
        has_noise = rng.random() < settings.noisy_share * (settings.synthetic_noisy_factor if is_synthetic else 1)
        if has_noise:
            speech = self.augmentation.add_background_noise(speech, self._sample_snr(is_natural, has_room, rng), rng)
        if rng.random() < (settings.synthetic_channel_probability if is_synthetic else settings.channel_probability):
            speech = apply_random_channel(
                speech,
                TRACKER_SR,
                settings.augmentation,
                rng,
                telephone_probability=(
                    settings.synthetic_telephone_probability if is_synthetic else settings.telephone_probability
                ),
                bandpass_probability=settings.bandpass_probability,
            )
        clip = Clip(speech, f0, estimate_speech_level(speech))
        return self._add_random_impulse(clip, rng) if has_noise else self._apply_level_effect(clip, rng)

    def _sample_synthetic(self, rng: np.random.Generator) -> tuple[Floats, Floats, bool]:
        """Return a segment of the synthetic material, its F0, and False: it never counts as natural speech."""
        utterance = self.synthetic[rng.integers(len(self.synthetic))]
        speed = rng.lognormal(self.settings.log_speed_mean, self.settings.log_speed_sigma)
        return *sample_segment(utterance, speed, None, rng), False

    def _sample_recorded(self, rng: np.random.Generator) -> tuple[Floats, Floats, bool]:
        """Return a segment of a recording, its F0, and whether its speed and voiced segments are those of speech."""
        settings = self.settings
        utterance = self.recorded[rng.choice(len(self.recorded), p=self.probabilities)]
        if rng.random() < settings.wide_speed_probability:
            speed = sample_log_uniform(rng, *settings.wide_speed)
        else:
            speed = rng.lognormal(settings.log_speed_mean, settings.log_speed_sigma)
        speed_factors = None
        if rng.random() < settings.speed_variation_probability:
            scale = round(rng.uniform(*settings.speed_variation_s) * TRACKER_SR)
            sigma = rng.uniform(*settings.speed_variation_sigma)
            speed_factors = np.exp(sigma * sample_smooth_process(CLIP_LENGTH, scale, rng))
        speech, f0 = sample_segment(utterance, speed, speed_factors, rng)
        is_sustained = np.diff(find_true_runs(f0 > 0)).max(initial=0) > settings.max_natural_voiced_frames
        return speech, f0, not is_sustained and settings.natural_speed[0] < speed < settings.natural_speed[1]

    def _sample_music(self, rng: np.random.Generator) -> Floats:
        """Return a piece of music with unit power, from a random offset."""
        music = self.music[rng.integers(len(self.music))]
        return np.roll(music, rng.integers(CLIP_LENGTH)) / music.std()

    def _sample_snr(self, is_natural: bool, has_room: bool, rng: np.random.Generator) -> float:
        """Return a signal-to-noise ratio in dB."""
        if not is_natural:
            return rng.uniform(*self.settings.high_snr_db)
        is_low = not has_room and rng.random() < self.settings.low_snr_probability
        return rng.uniform(*(self.settings.low_snr_db if is_low else self.settings.medium_snr_db))

    def _apply_level_effect(self, clip: Clip, rng: np.random.Generator) -> Clip:
        """Attenuate a part of `clip`, replace it with an unvoiced background, or add mains noise or an impulse.

        The first three keep `speech_level`, as if louder speech were nearby.
        """
        settings, augmentation, selector = self.settings, self.augmentation, rng.random()
        vowel_power = measure_vowel_power(clip.speech, TRACKER_SR)
        frame_mask = _sample_frame_mask(clip.f0, rng)
        fade = np.repeat(ndimage.uniform_filter1d(frame_mask.astype(np.float32), 3), HOP)
        if selector < settings.attenuation_probability:
            gain = sample_gain(settings.augmentation.attenuation_db, rng)
            return replace(clip, speech=clip.speech * (1 + (gain - 1) * fade))
        selector -= settings.attenuation_probability
        if selector < settings.background_probability:
            floor = sample_gain(settings.noise_floor_db, rng, vowel_power) * rng.standard_normal(
                CLIP_LENGTH, np.float32
            )
            if rng.random() < settings.background_music_probability:
                background = sample_gain(settings.background_music_db, rng, vowel_power) * self._sample_music(rng)
            else:
                background = augmentation.sample_faint_background(vowel_power, rng)
            return replace(
                clip, speech=clip.speech * (1 - fade) + background + floor, f0=np.where(frame_mask, 0, clip.f0)
            )
        if selector - settings.background_probability < settings.mains_probability:
            mains = augmentation.sample_mains_noise(vowel_power, settings.augmentation.mains_in_speech_db, rng)
            return replace(clip, speech=clip.speech + mains)
        return self._add_random_impulse(clip, rng)

    def _add_random_impulse(self, clip: Clip, rng: np.random.Generator) -> Clip:
        """Add impulsive noise with `impulse_probability`."""
        if rng.random() > self.settings.impulse_probability:
            return clip
        gain = sample_gain(self.settings.augmentation.impulse_db, rng, measure_vowel_power(clip.speech, TRACKER_SR))
        speech = clip.speech + gain * self.augmentation.noises.sample_impulse(rng)
        return Clip(speech, clip.f0, estimate_speech_level(speech))

    def _split_clip(self, clip: Clip, frame_count: int, rng: np.random.Generator) -> Iterator[tuple[Floats, Floats]]:
        """Yield the spectra and F0 of each `frame_count` frames, which end anywhere in a stride, as in a stream."""
        for start in range(0, CLIP_FRAMES, frame_count):
            valid_count = frame_count - int(rng.integers(FRAME_STRIDE))
            f0 = clip.f0[start : start + frame_count].copy()
            f0[valid_count:] = np.nan
            speech = clip.speech[start * HOP : (start + valid_count) * HOP - 1]
            yield compute_spectra(speech, clip.speech_level, frame_stacking=self.frame_stacking), f0


def sample_segment(
    utterance: Utterance, speed: float, speed_factors: Floats | None, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Resample a random segment of an utterance, and scale its labels accordingly.

    Parameters
    ----------
    utterance : Utterance
    speed : float
        The factor of tempo and F0.
    speed_factors : ndarray, shape (CLIP_LENGTH,), or None
        A further factor for each output sample.
    rng : numpy.random.Generator

    Returns
    -------
    speech : ndarray, shape (CLIP_LENGTH,)
        At 8 kHz, padded with zeros if the utterance is shorter.
    f0 : ndarray, shape (CLIP_FRAMES,)
        In Hz.
    """
    surplus = len(utterance.speech) - round(CLIP_LENGTH * speed * SR / TRACKER_SR)
    start = int(rng.integers(min(surplus, 0), max(surplus, 0) + 1))
    if speed_factors is None:
        f0 = speed * utterance.sample_labels(start / SR + np.arange(CLIP_FRAMES) * speed * HOP / TRACKER_SR)
        return resample_segment(utterance.speech, start, speed, CLIP_LENGTH, TRACKER_SR), f0
    increments = np.repeat(speed_factors, OVERSAMPLING)
    positions, sr = np.cumsum(increments) - increments, OVERSAMPLING * TRACKER_SR
    oversampled = resample_segment(utterance.speech, start, speed, int(positions[-1]) + 2, sr)
    warped = np.interp(positions, np.arange(len(oversampled)), oversampled).astype(np.float32)
    speech = slice_with_padding(soxr.resample(warped, sr, TRACKER_SR, "MQ"), 0, CLIP_LENGTH)
    source_f0 = utterance.sample_labels(start / SR + positions[:: OVERSAMPLING * HOP] * speed / sr)
    return speech, speed * speed_factors[::HOP] * source_f0


def reverse_segment(speech: Floats, f0: Floats) -> tuple[Floats, Floats]:
    """Reverse the results of `sample_segment` in time, so that frame centres map onto frame centres."""
    return slice_with_padding(speech[::-1], HOP - 1, CLIP_LENGTH + HOP - 1), f0[::-1]


def _sample_frame_mask(f0: Floats, rng: np.random.Generator) -> Bools:
    """Select all frames, or with equal probability those before or those after a random unvoiced frame."""
    unvoiced_indices = np.flatnonzero(f0 == 0)
    if rng.random() < WHOLE_CLIP_PROBABILITY or len(unvoiced_indices) == 0:
        return np.ones(CLIP_FRAMES, bool)
    is_before = np.arange(CLIP_FRAMES) < rng.choice(unvoiced_indices)
    return is_before if rng.random() < 0.5 else ~is_before
