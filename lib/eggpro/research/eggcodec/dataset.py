"""Provide the codec's training data: clips of speech in white noise, with a recorded or pseudo-labelled EGG."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from scipy import ndimage

from eggpro.audio import SR
from eggpro.metrics import MAX_CYCLE_S
from eggpro.neural.egg import stream_egg
from eggpro.nn.losses import DISCRIMINATOR_WINDOW_LENGTHS
from eggpro.research.augmentation.effects import (
    AugmentationSettings,
    apply_random_channel,
    compute_egg_start,
    normalise_weights,
    resample_segment,
    sample_gain,
)
from eggpro.research.augmentation.noises import sample_log_uniform
from eggpro.research.corpora.noise import add_noise
from eggpro.research.corpora.utterances import EGG_DELAY_S, Utterance, load_split
from eggpro.research.corpora.voices import sample_smooth_process
from eggpro.research.pipeline.settings import CodecsSection, Fraction, Range
from eggpro.research.training.devices import get_rank, get_world_size
from eggpro.research.training.loop import StepDataset, TrainingSettings
from eggpro.util.arrays import Floats, find_nearest_indices, slice_with_padding
from eggpro.util.files import PathLike

# Milder than for the other networks: a small codec that must tolerate any phase response predicts blurred closures.
CHANNEL_SETTINGS = AugmentationSettings(equaliser_db=(0, 2), max_microphone_poles=1)
DRIFT_SCALE = SR // 12  # samples; keeps the drift below about 10 Hz
SLOPE_COMPRESSION, MAX_CYCLE_GAIN = 0.85, 8  # a compression of 1 gives every closure the median slope
GATE_RADIUS_PERIODS, GATE_FADE_LENGTH = 0.75, SR // 500


class CodecDataSettings(TrainingSettings):
    """The settings of `CodecDataset`. The defaults are the paper's: unmodified recorded pairs, in white noise."""

    clip_s: float = Field(3.0, ge=1.5 * max(DISCRIMINATOR_WINDOW_LENGTHS) / SR)
    snr_db: float | Range | None = 3.0
    highpass: bool = True
    include_corpora: list[str] | None = None  # use only these corpora's recorded pairs, for the same number of steps
    pseudo_labelled_fraction: Fraction = 0.0  # of the clips
    augment: bool = False  # apply a random speed, equaliser, microphone phase and polarity
    speed: Range = (0.8, 1.25)
    drift_db: Range | None = None  # synthetic drift relative to the EGG's power, for unfiltered targets that have none


class CodecDataset(StepDataset):
    """Clips of speech and EGG. A recording's probability is proportional to its duration.

    Under `torchrun`, each rank samples only its part of each batch.
    """

    def __init__(
        self, settings: CodecDataSettings, recorded: list[Utterance], pseudo_labelled: list[Utterance]
    ) -> None:
        self.settings: CodecDataSettings = settings
        self.rank_slice = slice(get_rank(), None, get_world_size())
        fraction, corpora = settings.pseudo_labelled_fraction, settings.include_corpora
        included = [u for u in recorded if corpora is None or u.corpus in corpora]
        if not included:
            raise ValueError(f"include_corpora must name one of {sorted({u.corpus for u in recorded})}; got {corpora}.")
        if fraction and not pseudo_labelled:
            raise ValueError(f"pseudo_labelled_fraction={fraction} needs corpora in codecs.pseudo_labelled; got none.")
        self.pairs: list[tuple[Floats, Floats]] = []
        self.probabilities: list[float] = []
        for utterances, total in (included, 1 - fraction), (pseudo_labelled, fraction):
            if total:
                self.pairs += [(u.speech, self._make_target(u)) for u in utterances]
                self.probabilities += normalise_weights([u.seconds for u in utterances], total)

    def sample_batch(self, rng: np.random.Generator) -> Iterable[ArrayLike]:
        """Return speech and EGG, each of shape (clips, samples). A clip does not depend on the number of ranks."""
        return zip(*map(self.sample_example, rng.spawn(self.settings.batch_size)[self.rank_slice]))

    def sample_example(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return a random clip of speech and its target EGG."""
        settings, length = self.settings, round(self.settings.clip_s * SR)
        speech, egg = self.pairs[rng.choice(len(self.pairs), p=self.probabilities)]
        speed = sample_log_uniform(rng, *settings.speed) if settings.augment else 1
        start = int(rng.integers(max(1, len(speech) - round(length * speed) + 1)))
        if settings.augment:
            speech = apply_random_channel(resample_segment(speech, start, speed, length, SR), SR, CHANNEL_SETTINGS, rng)
            target = resample_segment(egg, compute_egg_start(start, speed), speed, length, SR)
        else:
            speech, target = (slice_with_padding(samples, start, start + length) for samples in (speech, egg))
        if settings.snr_db is not None:
            snr_db = rng.uniform(*settings.snr_db) if isinstance(settings.snr_db, tuple) else settings.snr_db
            speech = add_noise(speech, rng.standard_normal(length, np.float32), snr_db)
        if settings.drift_db and not settings.highpass:
            drift = sample_gain(settings.drift_db, rng, egg.var()) * sample_smooth_process(length, DRIFT_SCALE, rng)
            target = target + drift
        return speech, target

    def _make_target(self, utterance: Utterance) -> Floats:
        """Return the EGG; with `augment`, at the speech's level, since corpora and pseudo-labels differ in level."""
        egg = utterance.get_egg_target(filtered=self.settings.highpass)
        return egg * (utterance.speech.std() / (egg.std() + 1e-9)) if self.settings.augment else egg


def load_recorded_pairs(data_directory: Path, section: CodecsSection, split: str) -> list[Utterance]:
    """Return the utterances of `split` in `section.corpora` that have an EGG and do not match `exclude_pattern`."""
    utterances = load_split(data_directory, section.corpora, split, with_egg=True)
    return [u for u in utterances if not (section.exclude_pattern and re.search(section.exclude_pattern, u.id))]


def add_pseudo_label(utterance: Utterance, teacher_path: PathLike) -> Utterance:
    """Label speech with a predicted EGG.

    Parameters
    ----------
    utterance : Utterance
    teacher_path : path-like
        An EGG network in ONNX.

    Returns
    -------
    Utterance
        A copy whose `egg` is the teacher's prediction, after `equalise_closure_slopes`.
    """
    blocks: list[Floats] = []  # not `reconstruct_egg`, whose imports would make training depend on every pitch method
    closures_s = stream_egg(utterance.recording, blocks.append, teacher_path)
    egg = equalise_closure_slopes(np.concatenate(blocks, dtype=np.float32), closures_s)
    return replace(utterance, egg=egg, lead_s=EGG_DELAY_S)


def equalise_closure_slopes(egg: Floats, closures_s: Floats) -> Floats:
    """Scale a 16 kHz `egg` so that its closures have similar slopes, as in a recording, and zero it away from them.

    Peakdet rejects any cycle below a quarter of the steepest, so a target must not fade with the speech.
    """
    intervals_s = np.diff(closures_s, prepend=-np.inf, append=np.inf)
    periods_s = np.minimum(intervals_s[:-1], intervals_s[1:])
    closures_s, periods_s = closures_s[periods_s < MAX_CYCLE_S], periods_s[periods_s < MAX_CYCLE_S]
    if len(closures_s) == 0:
        return np.zeros_like(egg)
    times = np.arange(len(egg)) / SR
    nearest = find_nearest_indices(closures_s, times)
    distances_s = np.abs(times - closures_s[nearest])
    slopes = np.full(len(closures_s), 1e-9)
    np.maximum.at(slopes, nearest, np.diff(egg, prepend=egg[0]) * (distances_s < periods_s[nearest] / 2))
    gains = np.minimum((np.median(slopes) / slopes) ** SLOPE_COMPRESSION, MAX_CYCLE_GAIN)
    gate = ndimage.uniform_filter1d(1.0 * (distances_s < GATE_RADIUS_PERIODS * periods_s[nearest]), GATE_FADE_LENGTH)
    return (egg * np.interp(times, closures_s, gains) * gate).astype(np.float32)
