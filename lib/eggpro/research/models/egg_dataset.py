"""Provide the EGG network's training data: augmented clips of recorded, synthetic and pseudo-labelled pairs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import NonNegativeInt
from scipy import signal, special

from eggpro.audio import SR
from eggpro.egg.cycles import find_cycles
from eggpro.neural.closures import CLOSURE_TARGET_SIGMA
from eggpro.neural.features import EGG_LEVEL_BLOCK, normalise_gain
from eggpro.neural.level import estimate_speech_level
from eggpro.research.augmentation.effects import (
    Augmentation,
    AugmentationSettings,
    apply_random_channel,
    compute_egg_start,
    measure_vowel_power,
    normalise_weights,
    resample_segment,
    sample_gain,
)
from eggpro.research.augmentation.noises import sample_log_uniform
from eggpro.research.augmentation.rooms import RoomSettings
from eggpro.research.corpora.utterances import Utterance
from eggpro.research.corpora.voices import sample_smooth_process
from eggpro.research.models.synthetic import synthesise_voice
from eggpro.research.pipeline.settings import Fraction, Range
from eggpro.research.training.loop import StepDataset, TrainingSettings
from eggpro.util.arrays import Floats, find_nearest_indices
from eggpro.util.threads import map_on_all_cores

CLIP_LENGTH = 20 * EGG_LEVEL_BLOCK
LABEL_HOP = SR // 100
MAX_LABELLED_F0_HZ = 1000  # `find_cycles` misses the closures of a higher voice; speed changes reach beyond it
MODULATION_SCALE, LOWPASS_SCALE = SR // 16, SR // 12  # samples over which each effect varies
TRANSITION_WEIGHT_S = 0.5  # each voicing onset or offset adds this to a recording's duration, as its sampling weight


class EggDataSettings(TrainingSettings):
    """The settings of `EggDataset`: the frequency of each kind of clip and of each effect."""

    synthetic_count: NonNegativeInt = 300  # voices
    synthetic_f0_hz: Range = (52, 900)
    synthetic_fraction: Fraction = 0.3
    pseudo_labelled_fraction: Fraction = 0.3
    noise_only_fraction: Fraction = 0.04
    background_share: Fraction = 0.09  # of the clips, which are only mains noise or a distant talker
    background_probability: Fraction = 0.15  # of the same background under speech
    attenuation_probability: Fraction = 0.12
    speed: Range = (0.7, 1.3)
    wide_speed_probability: Fraction = 0.2
    wide_speed: Range = (0.45, 1.8)
    modulation_depth: Range = (0, 1.1)  # gives sustained vowels the amplitude variation of syllables
    lowpass_probability: Fraction = 0.4  # and the spectra of nasals and voiced stops
    lowpass_hz: Range = (150, 700)
    room_probability: Fraction = 0.06
    telephone_probability: Fraction = 0.04
    noisy_share: Fraction = 0.5
    snr_db: Range = (-3, 40)
    augmentation: AugmentationSettings = AugmentationSettings(
        room=RoomSettings(  # only mild reverberation
            near_field_probability=0.5,
            synthetic_probability=0,
            synthetic_gain=(0.1, 1.3),
            recorded_speeds=(1,),
            unmixed_probability=0,
            recorded_gain=(0.1, 1.3),
        )
    )


@dataclass(frozen=True)
class EggPair:
    """Speech at 16 kHz, and the network's targets for it."""

    speech: Floats
    egg: Floats  # with unit power where it is voiced
    closures: Floats  # positions in samples
    loss_mask: Floats  # 1 or 0, every `LABEL_HOP` samples

    @classmethod
    def from_utterance(cls, utterance: Utterance) -> Self:
        """Take the targets from a recorded or synthetic EGG, and mask the frames whose F0 is unknown or too high."""
        assert utterance.labels is not None
        egg, (times, f0) = utterance.get_egg_target(), utterance.labels.T
        mask_times = np.arange(len(egg) // LABEL_HOP + 1) * LABEL_HOP / SR
        is_known = f0[find_nearest_indices(times, mask_times)] <= MAX_LABELLED_F0_HZ
        voiced_rms = egg.std() / np.sqrt(max(np.mean(f0 != 0), 0.1)) + 1e-9
        return cls(utterance.speech, egg / voiced_rms, SR * find_cycles(egg, SR).closures, 1.0 * is_known)


class EggDataset(StepDataset):
    """Augmented clips of the `recorded` utterances, of synthetic voices and of the `pseudo_labelled` pairs."""

    def __init__(
        self,
        settings: EggDataSettings,
        recorded: list[Utterance],
        pseudo_labelled: list[EggPair],
        augmentation: Augmentation,
    ) -> None:
        self.settings: EggDataSettings = settings
        self.augmentation = augmentation
        generators = np.random.default_rng(settings.seed).spawn(settings.synthetic_count)
        synthetic = map_on_all_cores(partial(synthesise_voice, settings.synthetic_f0_hz), generators)
        self.pairs = [*map_on_all_cores(EggPair.from_utterance, recorded + synthetic), *pseudo_labelled]
        recorded_weights = [u.seconds + TRANSITION_WEIGHT_S * int(np.diff(u.reference.voiced).sum()) for u in recorded]
        other_probabilities = [
            *normalise_weights([1] * len(synthetic), settings.synthetic_fraction),
            *normalise_weights([len(pair.speech) for pair in pseudo_labelled], settings.pseudo_labelled_fraction),
        ]
        self.probabilities = np.array(
            normalise_weights(recorded_weights, 1 - sum(other_probabilities)) + other_probabilities
        )

    def sample_batch(self, rng: np.random.Generator) -> Iterable[ArrayLike]:
        """Return the four arrays of `sample_example`, each of shape (clips, samples)."""
        return zip(*(self.sample_example(rng) for _ in range(self.settings.batch_size)))

    def sample_example(self, rng: np.random.Generator) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the network's input, the EGG, a Gaussian soft target at each closure, and the loss mask."""
        settings, selector = self.settings, rng.random()
        unvoiced_targets = np.zeros(CLIP_LENGTH), np.zeros(CLIP_LENGTH), np.ones(CLIP_LENGTH)
        if selector < settings.noise_only_fraction:
            return normalise_gain(self.augmentation.sample_noise_only(rng)), *unvoiced_targets
        if selector < settings.noise_only_fraction + settings.background_share:  # near a voice of unit power
            return normalise_gain(self.augmentation.sample_faint_background(1, rng), np.ones((1, 2))), *unvoiced_targets

        pair = self.pairs[rng.choice(len(self.pairs), p=self.probabilities)]
        speed_range = settings.wide_speed if rng.random() < settings.wide_speed_probability else settings.speed
        speed = sample_log_uniform(rng, *speed_range)
        # Up to a quarter of the clip may lie outside the recording.
        start = int(rng.integers(-CLIP_LENGTH // 4, max(len(pair.speech) - int(0.75 * CLIP_LENGTH * speed), 1)))
        speech = self._augment_speech(resample_segment(pair.speech, start, speed, CLIP_LENGTH, SR), rng)

        start, positions = compute_egg_start(start, speed), np.arange(CLIP_LENGTH, dtype=float)
        closures = np.concatenate([[-1e9], (pair.closures - start) / speed, [1e9]])  # with two sentinels
        distances = (positions - closures[find_nearest_indices(closures, positions)]) / CLOSURE_TARGET_SIGMA
        closure_target = np.exp(-0.5 * distances.clip(-8, 8) ** 2)
        loss_mask = np.interp((start + speed * positions) / LABEL_HOP, np.arange(len(pair.loss_mask)), pair.loss_mask)
        return speech, resample_segment(pair.egg, start, speed, CLIP_LENGTH, SR), closure_target, loss_mask

    def _augment_speech(self, speech: Floats, rng: np.random.Generator) -> Floats:
        """Apply the random effects, and then the network's gain normalisation."""
        settings = self.settings
        depth = rng.uniform(*settings.modulation_depth)
        speech *= np.exp(depth * sample_smooth_process(CLIP_LENGTH, MODULATION_SCALE, rng))
        if rng.random() < settings.lowpass_probability:
            speech = _apply_intermittent_lowpass(speech, sample_log_uniform(rng, *settings.lowpass_hz), rng)
        if rng.random() < settings.room_probability:
            speech = self.augmentation.rooms.apply_reverberation(speech, rng)
        speech = apply_random_channel(
            speech, SR, settings.augmentation, rng, telephone_probability=settings.telephone_probability
        )
        if rng.random() < settings.noisy_share:
            speech = self.augmentation.add_background_noise(speech, rng.uniform(*settings.snr_db), rng)
        speech_level = estimate_speech_level(speech[::2])
        if rng.random() < settings.background_probability:
            speech += self.augmentation.sample_faint_background(measure_vowel_power(speech, SR), rng)
        elif rng.random() < settings.attenuation_probability:
            speech *= sample_gain(settings.augmentation.attenuation_db, rng)
        return normalise_gain(speech, speech_level)


def _apply_intermittent_lowpass(speech: Floats, corner_hz: float, rng: np.random.Generator) -> Floats:
    """Cross-fade to a low-pass filter of order 1 to 3 in random segments, to simulate lip closures."""
    filtered = signal.lfilter(*signal.butter(rng.integers(1, 4), corner_hz, fs=SR), speech)
    fade = special.expit(8 * sample_smooth_process(len(speech), LOWPASS_SCALE, rng) - 2)
    return (speech + fade * (filtered - speech)).astype(np.float32)
