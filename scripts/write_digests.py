"""The first stage: `python scripts/write_digests.py PROFILE`.

For each notebook stage it writes `work/<profile>/digests/<stage>.txt`, with a hash of every module that the stage runs
and of every input that no other stage makes. `dvc.yaml` cannot list those inputs, since `params.yaml` names them.
"""

import hashlib
import os
import sys
from collections.abc import Iterator
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

from eggpro.research.pipeline.profile import Profile, open_profile
from eggpro.research.pipeline.settings import DataSettings
from eggpro.research.pipeline.source_code import LIBRARY_DIRECTORY, collect_code
from eggpro.research.pipeline.stages import Stage, read_stages
from eggpro.util.files import write_text

CHECKPOINT_KEYS = ("start_from", "teacher")
SOURCE_TABLE_DIRECTORY = Path("sources")
PACKAGED_TRACKER = LIBRARY_DIRECTORY / "eggpro/weights/tracker.onnx"
PACKAGED_WEIGHTS = [PACKAGED_TRACKER, PACKAGED_TRACKER.with_name("egg.onnx")]


def compute_digest(stage: Stage, profile: Profile) -> str:
    """Return one line for each source file and input of `stage`: a hash, then the path."""
    if stage.is_training and profile.checkpoints:
        hashes = {path: _hash_input(path) for path in (profile.checkpoints / name for name in stage.results)}
    else:
        code = collect_code(stage.notebook)
        hashes = {path: hashlib.sha256(source.encode()).hexdigest() for path, source in code.items()}
        hashes |= {path: _hash_input(path) for path in _iter_inputs(stage, profile)}
    return "".join(f"{value[:16]}  {path.as_posix()}\n" for path, value in hashes.items())


def _iter_inputs(stage: Stage, profile: Profile) -> Iterator[Path]:
    """Yield the files and directories that `stage` reads, and that no stage writes."""
    if stage.is_training:
        for section in stage.sections:
            yield from _iter_checkpoints(attrgetter(section)(profile).model_dump())
    elif stage.name == "prepare":
        for entry in profile.data.corpora.values():
            yield from _iter_recordings(entry, profile.data)
    elif stage.name == "prepare_noise":
        yield from _iter_recordings(profile.data.noise, profile.data)
    elif stage.name == "score_pro":
        yield PACKAGED_TRACKER
    elif stage.name == "score_beyond":
        yield from PACKAGED_WEIGHTS


def _iter_checkpoints(settings: dict[str, Any]) -> Iterator[Path]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _iter_checkpoints(value)
        elif key in CHECKPOINT_KEYS and value is not None:
            yield Path(value)


def _iter_recordings(entry: dict[str, Any], data: DataSettings) -> Iterator[Path]:
    if entry.get("path") is not None:
        yield data.resolve_path(entry["path"])
    elif entry.get("reader") == "public":
        yield SOURCE_TABLE_DIRECTORY
        if data.root:
            yield from (data.resolve_path(table.stem) for table in sorted(SOURCE_TABLE_DIRECTORY.glob("*.csv")))


@cache
def _hash_input(path: Path) -> str:
    """Hash a file, or the names and contents of a directory's files. The stage itself reports a missing input."""
    if path.is_file():
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    if not path.is_dir():
        return "missing"
    children = sorted(child for child in path.iterdir() if not child.name.startswith("."))
    return hashlib.sha256(b"".join(os.fsencode(child.name + _hash_input(child)) for child in children)).hexdigest()


if __name__ == "__main__":
    profile = open_profile(sys.argv[1])
    for stage in read_stages().values():
        write_text(profile.work_directory / "digests" / f"{stage.name}.txt", compute_digest(stage, profile))
