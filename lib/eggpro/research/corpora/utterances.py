"""Read and write corpora in the project's directory format.

- `ID.flac`: channel 0 is speech; channel 1, if present, is the unfiltered EGG.
- `ID.f0.csv`: `time_s,f0_hz`, with 0 for unvoiced and an empty cell for unknown.
- `manifest.csv`: `id,speaker,sex,split,has_egg,has_f0,seconds,source`.

A prepared corpus is at 16 kHz, has labels for every utterance, and has EGGs that rise at glottal closure. Its manifest
also has the columns `label_origin` and `lead_s`.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import soundfile
import soxr

from eggpro.audio import SR, Recording, open_recording, read_channels
from eggpro.egg.filters import apply_highpass
from eggpro.research import SPLITS
from eggpro.track import PitchTrack
from eggpro.util.arrays import Floats, find_nearest_indices, slice_with_padding
from eggpro.util.files import PathLike

LABEL_COLUMNS = ["time_s", "f0_hz"]
LABEL_RADIUS_S = 0.005  # half a frame
EGG_DELAY_S = 0.0006  # from a closure to its excitation in the speech, in all training targets


@dataclass(frozen=True, eq=False)
class Utterance:
    """One recording of a corpus, at 16 kHz.

    Attributes
    ----------
    id, speaker, sex, split, source : str
        The columns of the manifest.
    speech : ndarray, shape (n_samples,)
    egg : ndarray, shape (n_samples,), or None
        The unfiltered EGG.
    labels : ndarray, shape (n_frames, 2), or None
        Time (s) and F0 (Hz), which is 0 where unvoiced and NaN where unknown.
    label_origin : str
        The source of `labels`, such as "corpus", "EGG closures" or "model-labelled".
    lead_s : float
        The EGG-to-microphone delay of the corpus, in seconds.
    corpus : str
        The name of the corpus.
    """

    id: str
    speaker: str
    sex: str
    split: str
    speech: Floats
    egg: Floats | None = None
    labels: Floats | None = None
    label_origin: str = "corpus"
    lead_s: float = EGG_DELAY_S
    source: str = ""
    corpus: str = ""

    @property
    def seconds(self) -> float:
        """The duration in seconds."""
        return len(self.speech) / SR

    @property
    def recording(self) -> Recording:
        """The speech, as the input of a tracker."""
        return open_recording(self.speech, SR)

    @property
    def reference(self) -> PitchTrack:
        """The labels as a track, without the unknown frames."""
        if self.labels is None:
            raise ValueError(f"Utterance {self.id!r} has no F0 labels; run the stage `prepare`.")
        return PitchTrack.from_f0(*self.labels[~np.isnan(self.labels[:, 1])].T)

    def truncate(self, seconds: float) -> Self:
        """Return the first `seconds` of the speech and its labels, without the EGG."""
        assert self.labels is not None
        labels = self.labels[self.labels[:, 0] <= seconds]
        return replace(self, speech=self.speech[: round(seconds * SR)], egg=None, labels=labels)

    def sample_labels(self, times: Floats) -> Floats:
        """Return F0 (Hz) at `times` (s): 0 where unvoiced or out of range, NaN where the nearest label is unknown."""
        assert self.labels is not None
        label_times, label_f0_hz = self.labels.T
        f0_hz = np.nan_to_num(PitchTrack.from_f0(label_times, label_f0_hz).at(times).f0)
        f0_hz[np.isnan(label_f0_hz[find_nearest_indices(label_times, times)])] = np.nan
        f0_hz[(times < label_times[0] - LABEL_RADIUS_S) | (times > label_times[-1] + LABEL_RADIUS_S)] = 0
        return f0_hz

    def get_egg_target(self, *, filtered: bool = True, aligned: bool = True) -> Floats:
        """Return the EGG as a target for training or scoring, shape (n_samples,).

        Parameters
        ----------
        filtered : bool
            Apply the 50 Hz high-pass filter.
        aligned : bool
            Shift the EGG so that it precedes the speech by `EGG_DELAY_S`, and not by the corpus's `lead_s`.
        """
        if self.egg is None:
            raise ValueError(f"Utterance {self.id!r} of the corpus {self.corpus!r} has no EGG.")
        egg = apply_highpass(self.egg, SR) if filtered else self.egg
        delay = round((self.lead_s - EGG_DELAY_S) * SR) if aligned else 0
        return slice_with_padding(egg.astype(np.float32), -delay, len(egg) - delay)


def resample_to_16k(samples: Floats, sr: int) -> Floats:
    """Resample `samples`, shape (n_samples,) or (n_samples, n_channels), from `sr` Hz to 16 kHz in float32."""
    return np.ascontiguousarray(samples if sr == SR else soxr.resample(samples, sr, SR, "VHQ"), np.float32)


def read_mono(path: PathLike) -> Floats:
    """Read the first channel of an audio file at 16 kHz, shape (n_samples,)."""
    audio, sr = read_channels(path)
    return resample_to_16k(audio[:, 0], sr)


def read_manifest(directory: Path, columns: Iterable[str]) -> pd.DataFrame:
    """Read `directory/manifest.csv` as strings, and check that it has `columns` and a valid `split`."""
    path = directory / "manifest.csv"
    if not path.is_file():
        raise FileNotFoundError(f"Expected a corpus in {directory}, but {path.name} is missing.")
    manifest = pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")
    if missing := [name for name in (*columns, "split") if name not in manifest]:
        raise ValueError(f"{path}: expected the columns {', '.join(missing)}; got {', '.join(manifest)}.")
    if unknown := set(manifest["split"]) - set(SPLITS):
        raise ValueError(f"{path}: split must be one of {', '.join(SPLITS)}; got {min(unknown)!r}.")
    return manifest


def read_corpus(
    path: PathLike, splits: Sequence[str] = SPLITS, utterance_id: str | None = None, use_labels: bool = True
) -> Iterator[Utterance]:
    """Yield the utterances of a corpus, in the order of its manifest.

    Parameters
    ----------
    path : path
        The directory of the corpus.
    splits : sequence of str
        The splits to read.
    utterance_id : str, optional
        Read only the utterance with this ID.
    use_labels : bool
        Read the F0 labels of the utterances that have them.
    """
    directory = Path(path)
    for row in read_manifest(directory, ["id", "speaker", "sex", "has_egg", "has_f0"]).to_dict("records"):
        if row["split"] not in splits or utterance_id not in (None, row["id"]):
            continue
        audio_path, labels_path = directory / f"{row['id']}.flac", directory / f"{row['id']}.f0.csv"
        audio = resample_to_16k(*read_channels(audio_path))
        if row["has_egg"] == "1" and audio.shape[1] < 2:
            raise ValueError(f"{audio_path}: expected 2 channels, since the manifest has has_egg=1; got 1.")
        yield Utterance(
            **{name: row[name] for name in ("id", "speaker", "sex", "split")},
            speech=audio[:, 0].copy(),
            egg=audio[:, 1].copy() if row["has_egg"] == "1" else None,
            labels=_read_labels(labels_path) if use_labels and row["has_f0"] == "1" else None,
            label_origin=row.get("label_origin", "corpus"),
            lead_s=float(row.get("lead_s", EGG_DELAY_S)),
            source=row.get("source", ""),
            corpus=directory.name,
        )


def load_split(
    data_directory: PathLike, corpora: Sequence[str], split: str, *, with_egg: bool = False
) -> list[Utterance]:
    """Load one split of several prepared corpora.

    Parameters
    ----------
    data_directory : path
        The directory of the prepared corpora.
    corpora : sequence of str
        The names of the corpora.
    split : {"train", "validation", "test"}
    with_egg : bool
        Load only the utterances that have an EGG.

    Raises
    ------
    ValueError
        If no utterance matches.
    """
    utterances = [utterance for name in corpora for utterance in read_corpus(Path(data_directory, name), [split])]
    if with_egg:
        utterances = [utterance for utterance in utterances if utterance.egg is not None]
    if not utterances:
        raise ValueError(f"{', '.join(corpora)}: expected an utterance with {split=} and {with_egg=}; got none.")
    return utterances


def load_utterance(data_directory: PathLike, corpus: str, utterance_id: str) -> Utterance:
    """Load the utterance `utterance_id` of the prepared corpus in `data_directory/corpus`."""
    for utterance in read_corpus(Path(data_directory, corpus), utterance_id=utterance_id):
        return utterance
    raise ValueError(f"The corpus {corpus} has no utterance with id {utterance_id!r}; set the examples in params.yaml.")


def interleave_utterances(groups: Iterable[Iterable[Utterance]]) -> list[Utterance]:
    """Take one utterance from each of `groups` in round-robin order, until all are exhausted."""
    return [utterance for utterance in chain.from_iterable(zip_longest(*groups)) if utterance is not None]


def select_balanced_subset(utterances: list[Utterance], count: int | None) -> list[Utterance]:
    """Select `count` utterances in round-robin order of their speakers. With None, reorder all of them."""
    by_speaker: dict[tuple[str, str], list[Utterance]] = {}
    for utterance in utterances:
        by_speaker.setdefault((utterance.corpus, utterance.speaker), []).append(utterance)
    return interleave_utterances(by_speaker.values())[:count]


def write_utterance(directory: Path, utterance: Utterance) -> dict[str, object]:
    """Write the files of `utterance`, and return its row of the manifest. A channel that would clip is scaled down."""
    audio = np.column_stack([channel for channel in (utterance.speech, utterance.egg) if channel is not None])
    directory.mkdir(parents=True, exist_ok=True)
    soundfile.write(directory / f"{utterance.id}.flac", audio / np.abs(audio).max(axis=0).clip(1), SR, "PCM_24")
    if utterance.labels is not None:
        write_labels(directory / f"{utterance.id}.f0.csv", utterance.labels)
    return {name: getattr(utterance, name) for name in ("id", "speaker", "sex", "split")} | {
        "has_egg": int(utterance.egg is not None),
        "has_f0": int(utterance.labels is not None),
        "seconds": round(utterance.seconds, 3),
        "source": utterance.source,
        "label_origin": utterance.label_origin,
    }


def write_labels(path: Path, labels: Floats) -> None:
    """Write rows of time (s) and F0 (Hz) as `ID.f0.csv`."""
    pd.DataFrame(labels, columns=LABEL_COLUMNS).to_csv(path, index=False, float_format="%.4f")


def _read_labels(path: Path) -> Floats:
    """Read `ID.f0.csv` as rows of time (s) and F0 (Hz)."""
    try:
        return pd.read_csv(path, usecols=LABEL_COLUMNS, dtype=float)[LABEL_COLUMNS].to_numpy()
    except ValueError as error:
        raise ValueError(f"{path}: expected the numeric columns time_s and f0_hz: {error}") from None
