"""Resolve the entries of a profile's `data` section: download what they need, and call their readers."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile
from pydantic import ValidationError, validate_call
from tqdm import tqdm

from eggpro.audio import SR
from eggpro.research.corpora.download import RemoteFile, download_files, unpack_archive
from eggpro.research.corpora.source_tables import Entry, build_audio, build_cycles, build_f0_reference, read_entries
from eggpro.research.corpora.utterances import write_labels
from eggpro.research.pipeline.settings import DataSettings, Options
from eggpro.util.files import write_atomically

# The sample rate (Hz) and bit depth at which a rebuilt corpus is stored
DEFAULT_STORAGE_FORMAT = (SR, 16)
STORAGE_FORMATS = {"fda": (20_000, 16), "creak": (44_100, 24)}
AUDIO_ROLES = ("speech", "egg", "speech_egg")


def fetch_corpora(settings: DataSettings, output_directory: Path, mirror: str | None = None) -> DataSettings:
    """Download the public recordings and the archives that `settings.corpora` name.

    Parameters
    ----------
    settings : DataSettings
        The profile's `data` section.
    output_directory : Path
        A corpus with the reader `public` is rebuilt in `output_directory/<name>`, unless it has a `path`, or
        `settings.root` has a copy.
    mirror : str, optional
        A URL that replaces the scheme and host of every download.

    Returns
    -------
    DataSettings
        A copy of `settings` with a local `path` in place of each remote source.
    """
    public_entries = {
        name: list(read_entries(name, settings.splits))
        for name, options in settings.corpora.items()
        if options.get("reader") == "public"
    }
    paths = {name: settings.corpora[name].get("path") or settings.find_local_copy(name) for name in public_entries}
    remote_names = [name for name, path in paths.items() if not path]
    archives = {
        name: _parse_archive(name, options)
        for name, options in settings.corpora.items()
        if "url" in options and options.get("path") is None
    }
    files = [file for name in remote_names for entry in public_entries[name] for file in entry.files]
    download_files([*files, *archives.values()], mirror)

    for name in remote_names:
        paths[name] = _build_corpus(public_entries[name], output_directory / name)
    corpora = {
        name: {key: value for key, value in options.items() if key not in ("url", "checksum")}
        for name, options in settings.corpora.items()
    }
    for name, archive in archives.items():
        corpora[name]["path"] = unpack_archive(archive).absolute()
    for name, entries in public_entries.items():
        # Labels that only a local copy has are model labels, which `prepare_corpora` recomputes.
        use_labels = any(entry.has_role("f0_reference") for entry in entries)
        corpora[name] |= {"reader": "folder", "path": paths[name], "splits": settings.splits, "use_labels": use_labels}
    return settings.model_copy(update={"corpora": corpora})


def call_reader(name: str, options: Options, settings: DataSettings, readers: Mapping[str, Callable[..., Any]]) -> Any:
    """Call `readers[options["reader"]]` with the other `options`, which are validated against its signature.

    A relative `path` is resolved by `settings`. Error messages start with `name`.
    """
    arguments = dict(options)
    reader_name = arguments.pop("reader", None)
    if reader_name not in readers:
        raise ValueError(f"{name}: reader must be one of {', '.join(readers)}; got {reader_name!r}.")
    if arguments.get("path") is not None:
        arguments["path"] = settings.resolve_path(arguments["path"])
        if not arguments["path"].is_dir():
            raise FileNotFoundError(
                f"{name}: path must be a directory; got {arguments['path']}. Set it in params.yaml."
            )
    try:
        return validate_call(readers[reader_name])(**arguments)
    except ValidationError as error:
        raise ValueError(f"{name}: {error}") from None


def _parse_archive(name: str, options: Options) -> RemoteFile:
    """Return the archive that the `url` and `checksum` of the corpus `name` identify."""
    if ":" not in str(options.get("checksum")):
        raise ValueError(f"{name}: a url needs a checksum such as sha256:HEX; got {options.get('checksum')!r}.")
    return RemoteFile(options["url"], options["checksum"])


def _build_corpus(entries: list[Entry], directory: Path) -> Path:
    """Write the recordings of `entries` and their manifest to `directory`, and return its absolute path."""
    if not entries:
        raise ValueError(f"{directory.name}: expected at least one recording in the profile's data.splits; got none.")
    sr, bit_depth = STORAGE_FORMATS.get(directory.name, DEFAULT_STORAGE_FORMAT)
    with write_atomically(directory) as temporary:
        temporary.mkdir()
        progress = tqdm(entries, f"Rebuilding {directory.name}", mininterval=5)
        rows = [_build_recording(entry, temporary, sr, bit_depth) for entry in progress]
        pd.DataFrame(rows).to_csv(temporary / "manifest.csv", index=False)
    return directory.absolute()


def _build_recording(entry: Entry, directory: Path, sr: int, bit_depth: int) -> dict[str, object]:
    """Write the files of one recording, and return its row of the manifest."""
    audio = np.hstack([build_audio(source, sr) for source in entry.sources if source.role in AUDIO_ROLES])
    full_scale = 2 ** (bit_depth - 1)
    integers = np.round(audio * full_scale).clip(-full_scale, full_scale - 1).astype(np.int32)
    soundfile.write(directory / f"{entry.id}.flac", integers << (32 - bit_depth), sr, f"PCM_{bit_depth}")
    for source in entry.sources:
        if source.role == "f0_reference":
            write_labels(directory / f"{entry.id}.f0.csv", build_f0_reference(source))
        elif source.role == "cycles":
            build_cycles(source).to_csv(directory / f"{entry.id}.cycles.csv", index=False, float_format="%.5f")
    return {
        "id": entry.id,
        "speaker": entry.speaker,
        "sex": entry.sex,
        "split": entry.split,
        "has_egg": int(audio.shape[1] > 1),
        "has_f0": int(entry.has_role("f0_reference")),
    }
