"""Read the tables in `sources/`, and build recordings from the public files that they list.

docs/data.md describes the columns of the tables and the keys of a `transform`.
"""

import io
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote

import numpy as np
import pandas as pd
import soundfile
import soxr
from scipy.io import loadmat

from eggpro.audio import SR, read_channels
from eggpro.research.corpora.download import RemoteFile
from eggpro.util.arrays import Floats

TABLE_DIRECTORY = Path("sources")
HOST = "https://raw.githubusercontent.com"
RIR_LEADING_SILENCE_S = 0.01  # holds the resampler's pre-ringing


@dataclass(frozen=True)
class Source:
    """One row of a table: a file, its role in a recording, and its transform. A synthetic noise has no file."""

    role: str
    file: RemoteFile | None
    transform: dict[str, str]

    @property
    def path(self) -> Path:
        """The path of the downloaded file."""
        assert self.file is not None
        return self.file.path


@dataclass(frozen=True)
class Entry:
    """A recording, noise or room impulse response, and the rows that it is built from."""

    id: str
    split: str
    speaker: str
    sex: str
    sources: list[Source]

    @property
    def files(self) -> list[RemoteFile]:
        """The files to download."""
        return [source.file for source in self.sources if source.file]

    def has_role(self, role: str) -> bool:
        """Return whether any of the rows has `role`."""
        return any(source.role == role for source in self.sources)


def read_table(name: str) -> pd.DataFrame:
    """Read `sources/<name>.csv`, with every cell as a string."""
    path = TABLE_DIRECTORY / f"{name}.csv"
    if not path.is_file():
        raise FileNotFoundError(f"{name}: the reader `public` needs the table {path}, which does not exist.")
    return pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")


def read_entries(name: str, splits: Sequence[str]) -> Iterator[Entry]:
    """Yield the entries of the table `name` that are in one of `splits`, in the table's order."""
    table = read_table(name).merge(read_table("locations"), how="left", on="location")
    rows_by_id: dict[str, list[dict[str, str]]] = {}
    for row in table.to_dict("records"):
        rows_by_id.setdefault(row["id"], []).append(row)
    for entry_id, rows in rows_by_id.items():
        if rows[0]["split"] in splits:
            sources = [_parse_source(row) for row in rows]
            yield Entry(entry_id, rows[0]["split"], rows[0].get("speaker", ""), rows[0].get("sex", ""), sources)


def build_audio(source: Source, sr: int) -> Floats:
    """Return the audio of `source` at `sr` Hz, shape (n_samples, n_channels), after its cut, gain and fade."""
    transform = source.transform
    audio, source_sr = _decode_audio(source)
    if transform.get("channel") == "mean":
        audio = audio.mean(axis=1, keepdims=True)
    elif "channel" in transform:
        audio = audio[:, [int(transform["channel"])]]
    padding_s = RIR_LEADING_SILENCE_S if source.role == "rir" else 0
    audio = np.pad(audio, ((round(padding_s * source_sr), 0), (0, 0)))
    if source_sr != sr:
        audio = soxr.resample(audio, source_sr, sr, "VHQ")
    audio = audio[round((padding_s + float(transform.get("start_s", 0))) * sr) :]
    if "max_duration_s" in transform:
        audio = audio[: round(float(transform["max_duration_s"]) * sr)]
    if source.role == "noise":
        audio = audio - audio.mean()
    audio = audio * np.array(transform.get("gain", "1").split(), float)
    if fade_length := round(float(transform.get("fade_out_s", 0)) * sr):
        audio[-fade_length:] *= np.cos(np.linspace(0, np.pi / 2, fade_length))[:, None] ** 2
    return audio


def build_noise(sources: Sequence[Source]) -> Floats:
    """Concatenate the clips of `sources` at 16 kHz, with equal-power crossfades and zero mean."""
    noise = np.zeros(0)
    for source in sources:
        clip = build_audio(source, SR)[:, 0]
        overlap = round(float(source.transform.get("crossfade_s", 0)) * SR)
        angle, start = np.linspace(0, np.pi / 2, overlap), len(noise) - overlap
        crossfade = noise[start:] * np.cos(angle) + clip[:overlap] * np.sin(angle)
        noise = np.concatenate([noise[:start], crossfade, clip[overlap:]])
    return noise - noise.mean()


def build_f0_reference(source: Source) -> Floats:
    """Return rows of time (s) and F0 (Hz), which is 0 where unvoiced and NaN where unknown."""
    transform, content = source.transform, _read_content(source)
    if transform.get("format") == "pev":
        periods = np.array(content.partition(b"LBD :")[2].partition(b"ELF")[0].split(), float)
        f0_hz = np.where(periods < 0, np.nan, 0)
        f0_hz[periods > 0] = float(transform["rate_hz"]) / periods[periods > 0]
    else:
        f0_hz = np.loadtxt(io.BytesIO(content), usecols=0, ndmin=1)
    return np.column_stack([float(transform["offset_s"]) + float(transform["step_s"]) * np.arange(len(f0_hz)), f0_hz])


def build_cycles(source: Source) -> pd.DataFrame:
    """Return peakdet's published cycles, with the columns `start_s`, `end_s` and `f0_hz`."""
    rows = loadmat(source.path)[source.transform["member"]][:, :3]
    return pd.DataFrame(rows[rows.any(axis=1)], columns=["start_s", "end_s", "f0_hz"])


def _parse_source(row: dict[str, str]) -> Source:
    """Convert a row that has been joined with its location."""
    transform = dict(item.split("=", 1) for item in row["transform"].split(";") if item)
    if not row["file"]:
        return Source(row["role"], None, transform)
    path = PurePosixPath(row["repository"], row["commit"], row["directory"], row["file"])
    file = RemoteFile(f"{HOST}/{quote(str(path))}", f"sha256:{row['sha256']}", int(row["size_bytes"]))
    return Source(row["role"], file, transform)


def _decode_audio(source: Source) -> tuple[Floats, int]:
    """Return the samples of `source`, shape (n_samples, n_channels), and their sample rate.

    The cuts in the tables count libsndfile's samples: FFmpeg trims an MP3 or Ogg file differently.
    """
    match source.transform.get("format"):
        case "nsp":
            audio, sr = read_channels(source.path)
            return audio.astype(float), sr
        case "s16le":
            return np.frombuffer(_read_content(source), "<i2")[:, None] / 32768, int(source.transform["rate_hz"])
    return soundfile.read(io.BytesIO(_read_content(source)), always_2d=True)


def _read_content(source: Source) -> bytes:
    """Read the file of `source`, or its ZIP `member`."""
    if "member" in source.transform:
        return zipfile.Path(source.path, source.transform["member"]).read_bytes()
    return source.path.read_bytes()
