"""Read corpora in their original layouts. The keyword arguments of a reader are keys of `params.yaml`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

import numpy as np
from scipy import ndimage

from eggpro.audio import SR, read_channels
from eggpro.research.corpora.labels import UNVERIFIED, detect_loud_frames
from eggpro.research.corpora.utterances import Utterance, read_mono, resample_to_16k
from eggpro.track import make_frame_times
from eggpro.util.arrays import Floats, slice_with_padding

FDA_SR = 20_000
FDA_HOP_S = 0.015
PTDB_FIRST_FRAME_S, PTDB_HOP_S = 0.022, 0.01
TIMIT_COMMON_SENTENCES = ("sa1", "sa2")  # every speaker reads them
TRIM_HOP = SR // 100  # 10 ms
MIN_SPEECH_FRAMES = 6  # a click is shorter
TRIM_MARGIN = SR // 4  # 0.25 s

Speakers = Sequence[str | int]  # YAML reads a name such as 101 as a number


def read_pairs(
    *, path: Path, validation: Speakers = (), test: Speakers = (), speech: int = 0, egg: int = 1
) -> Iterator[Utterance]:
    """Read a corpus of WAV or FLAC files that each hold speech and its EGG.

    Parameters
    ----------
    path : Path
        A directory with one subdirectory per speaker.
    validation, test : sequence of str or int
        The speakers of these splits. All others are training speakers.
    speech, egg : int
        The channel indices.
    """
    files = _find_files(path, "*/*", (".wav", ".flac"))
    splits = _assign_splits(files, validation, test)
    for file in files:
        audio = resample_to_16k(*read_channels(file))
        if audio.shape[1] <= max(speech, egg):
            raise ValueError(f"{file}: expected the channels {speech=} and {egg=}; got {audio.shape[1]} channel(s).")
        speaker = file.parent.name
        yield Utterance(f"{speaker}_{file.stem}", speaker, "", splits[speaker], audio[:, speech], audio[:, egg])


def read_ptdb(*, path: Path, validation: Speakers, utterances: int | None = None) -> Iterator[Utterance]:
    """Read PTDB-TUG, without the leading and trailing silence that makes up over half of each file.

    Some references are corrupt, so all are marked as `UNVERIFIED`.

    Parameters
    ----------
    path : Path
        A directory that contains `{FEMALE,MALE}/{MIC,LAR,REF}/F01/{mic,lar,ref}_F01_sa1.{wav,wav,f0}`.
    validation : sequence of str
        The validation speakers. All others are training speakers.
    utterances : int, optional
        The maximum number of utterances per speaker.
    """
    files = _find_files(path, "**/mic_*", (".wav",))
    splits = _assign_splits(files, validation, ())
    for speaker, speaker_files in groupby(files, key=lambda file: file.parent.name):
        for file in islice(speaker_files, utterances):
            name, root, speech = file.stem.removeprefix("mic_"), file.parents[2], read_mono(file)
            egg = slice_with_padding(read_mono(root / "LAR" / speaker / f"lar_{name}.wav"), 0, len(speech))
            f0_hz = np.loadtxt(root / "REF" / speaker / f"ref_{name}.f0", usecols=0, ndmin=1)
            labels = np.column_stack([PTDB_FIRST_FRAME_S + PTDB_HOP_S * np.arange(len(f0_hz)), f0_hz])
            sex = speaker[0].lower()
            yield _trim_silence(Utterance(name, speaker, sex, splits[speaker], speech, egg, labels, UNVERIFIED))


def read_fda(*, path: Path) -> Iterator[Utterance]:
    """Read CSTR-FDA from `{rl,sb}/rl001.{sig,lar,fx}` below `path`. All of it is test data."""
    for file in _find_files(path, "**/*", (".sig",)):
        speech = _read_fda_signal(file)
        egg = slice_with_padding(_read_fda_signal(file.with_suffix(".lar")), 0, len(speech))
        labels = _read_fda_labels(file.with_suffix(".fx"), len(speech) / SR)
        speaker = file.stem[:2]
        yield Utterance(file.stem, speaker, "m" if speaker == "rl" else "f", "test", speech, egg, labels)


def read_timit(*, path: Path) -> Iterator[Utterance]:
    """Read TIMIT from files such as `dr1-fvmh0/sx116.wav` below `path`, except `TIMIT_COMMON_SENTENCES`."""
    for file in _find_files(path, "**/*", (".wav",)):
        speaker, sentence = file.parent.name.split("-")[-1].lower(), file.stem.lower()
        if sentence not in TIMIT_COMMON_SENTENCES:
            yield Utterance(f"{speaker}_{sentence}", speaker, speaker[0], "test", read_mono(file))


def _read_fda_signal(path: Path) -> Floats:
    """Read headerless big-endian 16-bit samples at `FDA_SR`, and resample them to 16 kHz."""
    return resample_to_16k(np.fromfile(path, ">i2") / 32768, FDA_SR)


def _read_fda_labels(path: Path, duration_s: float) -> Floats:
    """Parse an `.fx` file: a form feed ends the header, a line holds time (ms) and F0, and `=` ends a voiced run."""
    times = make_frame_times(duration_s, FDA_HOP_S)
    f0_hz = np.zeros(len(times))
    for run in path.read_text("latin-1").rpartition("\f")[2].split("="):
        if run.strip():
            run_times_ms, run_f0_hz = np.array(run.split(), float).reshape(-1, 2).T
            f0_hz += np.interp(1000 * times, run_times_ms, run_f0_hz, left=0, right=0)
    return np.column_stack([times, f0_hz])


def _trim_silence(utterance: Utterance) -> Utterance:
    """Cut the speech, EGG and labels to the range of the sustained loud frames, plus `TRIM_MARGIN` on either side."""
    assert utterance.egg is not None and utterance.labels is not None
    centres = np.arange(0, len(utterance.speech), TRIM_HOP)
    is_loud = detect_loud_frames(utterance.speech, centres, 2 * TRIM_HOP)
    speech_centres = centres[ndimage.binary_opening(is_loud, np.ones(MIN_SPEECH_FRAMES))]
    if len(speech_centres) == 0:
        return utterance
    start, stop = max(speech_centres[0] - TRIM_MARGIN, 0), speech_centres[-1] + TRIM_MARGIN
    times_s = utterance.labels[:, 0]
    labels = utterance.labels[(start / SR <= times_s) & (times_s <= stop / SR)] - [start / SR, 0]
    return replace(utterance, speech=utterance.speech[start:stop], egg=utterance.egg[start:stop], labels=labels)


def _find_files(directory: Path, pattern: str, suffixes: tuple[str, ...]) -> list[Path]:
    """Return the sorted paths that match `pattern` and one of `suffixes`, except hidden ones."""
    files = sorted(file for file in directory.glob(pattern) if file.suffix.lower() in suffixes and file.name[0] != ".")
    if not files:
        raise FileNotFoundError(f"path must contain files that match {pattern}{suffixes[0]}; got none in {directory}.")
    return files


def _assign_splits(files: list[Path], validation: Speakers, test: Speakers) -> dict[str, str]:
    """Map each speaker, which is the name of a file's directory, to its split."""
    splits = {file.parent.name: "train" for file in files}
    held_out = {str(name): "validation" for name in validation} | {str(name): "test" for name in test}
    if unknown := held_out.keys() - splits.keys():
        raise ValueError(f"validation and test must name speakers among {', '.join(splits)}; got {min(unknown)!r}.")
    return splits | held_out
