"""Read and write noises and room impulse responses (RIRs), and mix noise with speech."""

import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from eggpro.audio import SR
from eggpro.research.corpora.utterances import read_manifest, read_mono
from eggpro.util.arrays import Floats
from eggpro.util.files import PathLike

OPEN_LICENCE = re.compile(r"CC0|CC BY( \d\.\d)?|MIT|public domain")
RECORDED, NEAR_FIELD = "recorded", "near_field"  # the values of `room_kind`
ROOM_DIRECTORIES = {RECORDED: "rooms", NEAR_FIELD: "near_field_rooms"}
STORED_PEAK = 0.9  # of full scale
DIRECT_SOUND_RADIUS = SR // 400  # 2.5 ms


@dataclass(frozen=True, eq=False)
class Noise:
    """A noise or a room impulse response, at 16 kHz."""

    name: str
    split: str
    samples: Floats
    licence: str  # several are separated by semicolons
    credit: str
    room_kind: str | None = None  # None for a noise

    @property
    def is_room(self) -> bool:
        """Whether the samples are a room impulse response."""
        return self.room_kind is not None

    @property
    def is_open(self) -> bool:
        """Whether the licence allows the packaged networks to train on the samples."""
        return all(OPEN_LICENCE.fullmatch(licence.strip()) for licence in self.licence.split(";"))


def read_noises(path: PathLike, split: str | None = None) -> Iterator[Noise]:
    """Yield the noises and room impulse responses of a directory.

    Parameters
    ----------
    path : path
        A directory whose `manifest.csv` has `file,split,licence,credit`. Files in `ROOM_DIRECTORIES` are RIRs.
    split : str, optional
        Read only this split.
    """
    room_kinds = {directory: kind for kind, directory in ROOM_DIRECTORIES.items()}
    for row in read_manifest(Path(path), ["file", "licence", "credit"]).itertuples():
        if split in (None, row.split):
            file, room_kind = Path(path, row.file), room_kinds.get(row.file.partition("/")[0])
            yield Noise(file.stem, row.split, read_mono(file), row.licence, row.credit, room_kind)


def load_noises(directory: PathLike, split: str) -> dict[str, Floats]:
    """Load the prepared noises of `split` as 16 kHz samples by name, without the room impulse responses."""
    noises = {noise.name: noise.samples for noise in read_noises(directory, split) if not noise.is_room}
    if not noises:
        raise ValueError(f"{directory}: expected a noise with {split=}; got none.")
    return noises


def write_noises(directory: Path, noises: Iterable[Noise]) -> None:
    """Write `noises` to `directory` in the format of `read_noises`, each with the peak `STORED_PEAK`."""
    rows = []
    for noise in noises:
        file = f"{ROOM_DIRECTORIES[noise.room_kind] if noise.room_kind else noise.split}/{noise.name}.flac"
        (directory / file).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(directory / file, STORED_PEAK * noise.samples / np.abs(noise.samples).max(), SR, "PCM_24")
        rows.append({"file": file, "split": noise.split, "licence": noise.licence, "credit": noise.credit})
    pd.DataFrame(rows).to_csv(directory / "manifest.csv", index=False)


def measure_drr_db(rir: Floats) -> float:
    """Return the direct-to-reverberant ratio (dB): the energy within 2.5 ms of the peak of `rir`, over the rest."""
    energy = np.square(rir, dtype=float)
    direct_energy = energy[np.abs(np.arange(len(energy)) - energy.argmax()) <= DIRECT_SOUND_RADIUS].sum()
    return float(10 * np.log10(direct_energy / (energy.sum() - direct_energy)))


def sample_noise_segment(noise: Floats, length: int, rng: np.random.Generator) -> Floats:
    """Return `length` samples of `noise` from a random offset. A noise that is too short is looped."""
    if len(noise) <= length:
        return np.resize(np.roll(noise, rng.integers(len(noise))), length)
    start = rng.integers(len(noise) - length)
    return noise[start : start + length]


def add_noise(speech: Floats, noise: Floats, snr_db: float) -> Floats:
    """Add scaled noise to speech.

    Parameters
    ----------
    speech, noise : ndarray, shape (n_samples,)
    snr_db : float
        The signal-to-noise ratio in dB, as the ratio of the powers of the two whole signals.

    Returns
    -------
    ndarray, shape (n_samples,)
    """
    gain = np.sqrt(float(speech @ speech) / (float(noise @ noise) + 1e-20) / 10 ** (snr_db / 10))
    return speech + float(gain) * noise


def derive_seed(*parts: object) -> int:
    """Derive a random seed from the strings of `parts`. Unlike `hash`, it is the same in every process."""
    return zlib.crc32("/".join(map(str, parts)).encode())
