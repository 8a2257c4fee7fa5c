"""Find a command's input files, name their outputs, and pair recordings with their Praat sidecar files."""

# ruff: noqa: PTH100, PTH110, PTH112, PTH113, PTH114
# `os.path` returns False for a name that cannot be looked up, where `Path` raises. Its `abspath` removes `..` but
# keeps a link's name, and its `realpath` accepts a link to itself.

import os
import string
import unicodedata
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import click

from eggpro.audio import AUDIO_SUFFIXES
from eggpro.cli.console import format_examples, log_message

ESTIMATED_EGG_SUFFIX = ".egg.wav"
EGG_FILE_PATTERNS = {f"*{ESTIMATED_EGG_SUFFIX}": "EGG files", "*.egg": "EGG files"}  # `eggpro egg`'s, and Kay's
# Praat's object names, and so the files that it saves, have `_` for a space and for most punctuation.
PRAAT_NAME_TRANSLATION = {ord(character): "_" for character in f" {string.punctuation}" if character not in "+-="}

SkippedNames = defaultdict[str, list[str]]  # by category, such as "broken links"


class InputFile(NamedTuple):
    """A recording to analyse."""

    path: Path
    output_stem: Path  # unique in the batch: the path below the inputs' common directory, normally without a suffix


def find_files(
    paths: Sequence[Path],
    suffixes: Collection[str],
    description: str,
    *,
    exclude: Mapping[str, str] | None = None,
    sidecar_suffixes: Collection[str] = (),
    log_skipped: bool = True,
) -> list[Path]:
    """Search directories recursively, and count the skipped entries in one line on standard error.

    Parameters
    ----------
    paths : sequence of Path
        Directories to search, and files, which are returned whatever their names.
    suffixes : collection of str
        Lower-case suffixes to select. A broken link with one of them is selected, and so fails as a missing file.
    description : str
        What is searched for, in the `click.UsageError` that is raised if there is no file.
    exclude : mapping of str to str, optional
        Lower-case glob patterns of file names to skip, each with its category in the message.
    sidecar_suffixes : collection of str
        Lower-case suffixes of files that the command reads too, and that do not count as skipped.
    log_skipped : bool
        Write the line on standard error.

    Returns
    -------
    list of Path
        In the order of `paths`, and sorted within each directory.
    """
    skipped: SkippedNames = defaultdict(list)

    def search_directory(directory: Path) -> Iterator[Path]:
        for file in _walk_directory(directory, skipped):
            categories = [name for pattern, name in (exclude or {}).items() if fnmatchcase(file.name.lower(), pattern)]
            if is_special_file(file):
                skipped["pipes or devices"].append(str(file))
            elif categories:
                skipped[categories[0]].append(file.name)
            elif file.suffix.lower() in suffixes:
                yield file
            elif not os.path.exists(file):
                skipped["broken links"].append(str(file))
            elif file.suffix.lower() not in sidecar_suffixes:
                skipped["files of other types"].append(file.suffix or file.name)

    files = []
    for path in paths:
        matches = sorted(search_directory(path)) if is_directory(path) else [path]
        if not matches:
            skipped["directories without input files"].append(str(path))
        files += matches
    if skipped and log_skipped:
        counts = [f"{category}: {len(names)} ({format_examples(names)})" for category, names in skipped.items()]
        log_message(f"Skipped {'; '.join(counts)}.")
    if not files:
        raise click.UsageError(f"Found no {description} in {format_examples(paths)}.")
    return files


def find_recordings(
    paths: Sequence[Path], *, skip_egg_files: bool, sidecar_suffixes: Collection[str] = ()
) -> tuple[list[InputFile], Path]:
    """Return the audio files that `find_files` finds in `paths`, each once, and the common directory of `paths`."""
    exclude = EGG_FILE_PATTERNS if skip_egg_files else None
    files = find_files(paths, AUDIO_SUFFIXES, "recording", exclude=exclude, sidecar_suffixes=sidecar_suffixes)
    unique_files = {Path(os.path.abspath(file)): file for file in files}
    directories = [Path(os.path.abspath(path if is_directory(path) else path.parent)) for path in paths]
    common_depth = max(1, len(os.path.commonprefix([path.parts for path in directories])))  # two drives share no part
    relative_paths = [Path(*path.parts[common_depth:]) for path in unique_files]

    # Drop each suffix, unless two names would then collide.
    stems = [str(path.with_suffix("")) for path in relative_paths]
    stem_counts = Counter(stem.casefold() for stem in stems)
    names = [stem if stem_counts[stem.casefold()] == 1 else str(path) for stem, path in zip(stems, relative_paths)]
    recordings = [InputFile(file, Path(name)) for file, name in zip(unique_files.values(), deduplicate_names(names))]
    return recordings, Path(*directories[0].parts[:common_depth])


def match_sidecar_files(
    recordings: Sequence[InputFile], files: Sequence[Path], directory: Path, praat_class: str
) -> dict[InputFile, Path]:
    """Return the sidecar file of each recording that has one.

    Parameters
    ----------
    recordings : sequence of InputFile
    files : sequence of Path
        The sidecar files in `directory`.
    directory : Path
        It has the subdirectories of the recordings' common directory, or contains the recordings themselves.
    praat_class : {"TextGrid", "PitchTier", "PointProcess"}
        The suffix of `files`, without the dot.
    """
    files_by_key = {_make_path_key(file.with_suffix("")): file for file in files}
    recording_stems = {recording.path.with_suffix("") for recording in recordings}
    pairs = {}
    for recording in recordings:
        names = [recording.output_stem.name, recording.path.stem]  # in order of preference
        praat_name = recording.path.stem.translate(PRAAT_NAME_TRANSLATION)
        if recording.path.with_name(praat_name) not in recording_stems:
            names.append(praat_name)
        if praat_class == "TextGrid":  # an estimated EGG shares the labels of its speech
            names.append(recording.path.name.removesuffix(ESTIMATED_EGG_SUFFIX))
        parents = (directory / recording.output_stem.parent, recording.path.parent)
        keys = [_make_path_key(parent / name) for name in names for parent in parents]
        matches = [files_by_key[key] for key in keys if key in files_by_key]
        default_path = parents[0] / f"{names[0]}.{praat_class}"
        if matches or os.path.isfile(default_path):  # a case-insensitive file system may list it in another case
            pairs[recording] = matches[0] if matches else default_path
    return pairs


def deduplicate_names(names: Sequence[str]) -> list[str]:
    """Append `_` to each name until it differs from all earlier ones, even on a case-insensitive file system."""
    unique_names: dict[str, str] = {}
    for name in names:
        while name.casefold() in unique_names:
            name += "_"
        unique_names[name.casefold()] = name
    return list(unique_names.values())


def is_directory(path: Path) -> bool:
    """Return whether `path` is a directory, and False if it cannot be looked up."""
    return os.path.isdir(path)


def is_special_file(path: Path) -> bool:
    """Return whether `path` is a pipe, a socket or a device. Opening one may block indefinitely."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _walk_directory(root: Path, skipped: SkippedNames) -> Iterator[Path]:
    """Yield the non-hidden files below `root`. Links are followed, but no directory is visited twice."""
    visited = set(Path(os.path.realpath(root)).parents)  # a link to an ancestor would include the siblings of `root`
    queue = deque([root])
    while queue:
        directory = queue.popleft()
        real_path = Path(os.path.realpath(directory))
        if real_path in visited:
            skipped["links that loop or repeat a directory"].append(str(directory))
            continue
        visited.add(real_path)
        try:
            paths = sorted(directory.iterdir())
        except OSError:
            skipped["unreadable directories"].append(str(directory))
            continue
        for path in paths:
            if path.name.startswith("."):  # such as the `._` metadata files of macOS
                skipped["hidden files or directories"].append(path.name)
            elif not is_directory(path):
                yield path
            elif os.path.islink(path):
                queue.append(path)  # links go last, so that a directory is visited under its real name
            else:
                queue.appendleft(path)


def _make_path_key(path: Path) -> str:
    """Return the absolute path in Unicode form NFC. macOS may store é as two code points, and other systems as one."""
    return unicodedata.normalize("NFC", os.path.abspath(path))
