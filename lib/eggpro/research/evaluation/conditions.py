"""Degrade utterances for evaluation: by noise, a telephone channel, or a room, a scene and a microphone.

Each function returns the utterance with degraded speech. The labels remain those of the clean speech.
"""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, product
from pathlib import Path
from typing import Any, Self

import numpy as np
import soundfile
import soxr
from scipy import signal

from eggpro.audio import SR
from eggpro.research.corpora.noise import (
    NEAR_FIELD,
    RECORDED,
    ROOM_DIRECTORIES,
    add_noise,
    derive_seed,
    read_noises,
    sample_noise_segment,
)
from eggpro.research.corpora.utterances import Utterance
from eggpro.util.arrays import Floats

CLEAN = "clean"
PAPER_NOISES = ("babble", "ssn", "cafeteria", "train", "helicopter", "volvo")
TELEPHONE_SR, TELEPHONE_BAND_HZ = 8000, (300, 3400)

ROOM, SCENE, MICROPHONE = "R", "S", "M"
CONDITIONS = ("", "M", "S", "SM", "R", "RM", "SR", "SRM")  # the first is clean
NOISE_PROBABILITY = 0.75  # that a scene is a noise; otherwise it is a second talker
NOISE_SNR_RANGE_DB, TALKER_SNR_RANGE_DB = (-6, 20), (6, 20)
LOW_CORNER_RANGE_HZ, HIGH_CORNER_RANGE_HZ = (100, 400), (2000, 4000)  # of the microphone's passband


def select_paper_noises(noises: Mapping[str, Floats]) -> dict[str, Floats]:
    """Select the PRO paper's six test noises from `noises`, in the paper's order."""
    if missing := [name for name in PAPER_NOISES if name not in noises]:
        raise ValueError(f"The test noises must include {', '.join(missing)}; got {', '.join(noises)}.")
    return {name: noises[name] for name in PAPER_NOISES}


def mix_with_noise(utterance: Utterance, noises: Mapping[str, Floats], name: str, snr_db: float) -> Utterance:
    """Add a segment of one noise to an utterance.

    The segment depends only on `utterance.id`, `name` and `snr_db`, so every system gets the same mixture.

    Parameters
    ----------
    utterance : Utterance
    noises : mapping
        Samples at 16 kHz, by name.
    name : str
        A key of `noises`.
    snr_db : float
        The signal-to-noise ratio in dB. With infinity, the speech stays clean and `name` is ignored.
    """
    speech = utterance.speech
    if snr_db != np.inf:
        noise = sample_noise_segment(noises[name], len(speech), _make_rng(utterance, name, f"{snr_db:g}"))
        speech = add_noise(speech, noise, snr_db)
    return replace(utterance, speech=speech.astype(float))


def iter_noise_grid(
    utterance: Utterance, noises: Mapping[str, Floats], snrs_db: Sequence[float]
) -> Iterator[tuple[dict[str, Any], Utterance]]:
    """Yield the clean utterance, then its mixture with each of `noises` at each of `snrs_db`.

    Yields
    ------
    columns : dict
        The `noise` and `snr_db` of the condition, for a table of scores.
    mixture : Utterance
    """
    for name, snr_db in [(CLEAN, np.inf), *product(noises, snrs_db)]:
        yield {"noise": name, "snr_db": float(snr_db)}, mix_with_noise(utterance, noises, name, snr_db)


def mix_validation_noises(
    utterances: Sequence[Utterance], noises: Mapping[str, Floats], snrs_db: Sequence[float]
) -> list[Utterance]:
    """Mix each utterance in one condition, cycling through all of `snrs_db` for each of `noises` in sorted order."""
    conditions = cycle(product(sorted(noises), snrs_db))
    return [
        mix_with_noise(utterance, noises, name, snr_db) for utterance, (name, snr_db) in zip(utterances, conditions)
    ]


def simulate_telephone(utterance: Utterance) -> Utterance:
    """Band-limit the speech to 300-3,400 Hz, encode it in mu-law at 8 kHz, and resample it to 16 kHz."""
    bandpass = signal.butter(8, TELEPHONE_BAND_HZ, "bandpass", fs=SR, output="sos")
    narrowband = signal.sosfilt(bandpass, utterance.speech)
    narrowband = soxr.resample(0.5 * narrowband / np.abs(narrowband).max(), SR, TELEPHONE_SR)
    buffer = io.BytesIO()
    soundfile.write(buffer, narrowband, TELEPHONE_SR, "ULAW", format="WAV")
    buffer.seek(0)
    return replace(utterance, speech=soxr.resample(soundfile.read(buffer)[0], TELEPHONE_SR, SR))


@dataclass(frozen=True)
class Degradations:
    """The data for the eight `CONDITIONS`: with and without each of a room, a scene and a cheap microphone.

    Attributes
    ----------
    noises, rooms : list of ndarray
        The noises and the room impulse responses, at 16 kHz.
    talkers : list of Utterance
        The utterances from which a second talker is sampled.

    References
    ----------
    The design is that of the public benchmark lars76/pitch-benchmark.
    """

    noises: list[Floats]
    rooms: list[Floats]
    talkers: list[Utterance]

    @classmethod
    def load(cls, directory: Path, split: str, talkers: list[Utterance], room_kind: str | None = None) -> Self:
        """Load one `split` of the prepared noises and rooms. `room_kind` defaults to the first of `list_room_kinds`."""
        room_kind = room_kind or list_room_kinds(directory)[0]
        entries = list(read_noises(directory, split))
        noises = [entry.samples for entry in entries if not entry.is_room]
        rooms = [entry.samples for entry in entries if entry.room_kind == room_kind]
        if not noises or not rooms:
            raise ValueError(
                f"{directory}: expected noises and {room_kind} rooms with {split=}; "
                f"got {len(noises)} noise(s) and {len(rooms)} room(s)."
            )
        return cls(noises, rooms, talkers)

    def apply(self, utterance: Utterance, condition: str) -> Utterance:
        """Degrade `utterance` by one of `CONDITIONS`. Its room, scene and microphone are the same in all of them."""
        speech = utterance.speech.astype(float)
        if ROOM in condition:
            speech = self._add_reverberation(speech, _make_rng(utterance, ROOM))
        if SCENE in condition:
            speech = self._add_background(speech, utterance.speaker, _make_rng(utterance, SCENE))
        if MICROPHONE in condition:
            speech = _simulate_microphone(speech, _make_rng(utterance, MICROPHONE))
        return replace(utterance, speech=speech)

    def apply_round_robin(self, utterances: list[Utterance]) -> list[Utterance]:
        """Degrade each of `utterances` by one condition, cycling through `CONDITIONS`."""
        return [self.apply(utterance, condition) for utterance, condition in zip(utterances, cycle(CONDITIONS))]

    def _add_reverberation(self, speech: Floats, rng: np.random.Generator) -> Floats:
        """Convolve `speech` with a random impulse response, whose peak is aligned with time 0."""
        rir = self.rooms[rng.integers(len(self.rooms))]
        peak_index = np.abs(rir).argmax()
        return signal.fftconvolve(speech, rir)[peak_index : peak_index + len(speech)]

    def _add_background(self, speech: Floats, speaker: str, rng: np.random.Generator) -> Floats:
        """Add a random noise, or a talker other than `speaker`."""
        sources = [talker.speech for talker in self.talkers if talker.speaker != speaker]
        snr_db = rng.uniform(*TALKER_SNR_RANGE_DB)
        if rng.random() < NOISE_PROBABILITY or not sources:
            sources = self.noises
            snr_db = rng.uniform(*NOISE_SNR_RANGE_DB)
        return add_noise(speech, sample_noise_segment(sources[rng.integers(len(sources))], len(speech), rng), snr_db)


def list_room_kinds(directory: Path) -> list[str]:
    """List the kinds of room to evaluate in: recorded ones if `directory` has any, and always near-field ones."""
    has_recorded_rooms = (directory / ROOM_DIRECTORIES[RECORDED]).is_dir()
    return [RECORDED, NEAR_FIELD] if has_recorded_rooms else [NEAR_FIELD]


def _simulate_microphone(speech: Floats, rng: np.random.Generator) -> Floats:
    """Apply a band-pass filter with random corner frequencies."""
    corners_hz = rng.uniform(*LOW_CORNER_RANGE_HZ), rng.uniform(*HIGH_CORNER_RANGE_HZ)
    return signal.sosfilt(signal.butter(2, corners_hz, "bandpass", fs=SR, output="sos"), speech)


def _make_rng(utterance: Utterance, *keys: str) -> np.random.Generator:
    """Return a generator that is seeded by `utterance.id` and `keys`."""
    return np.random.default_rng(derive_seed(utterance.id, *keys))
