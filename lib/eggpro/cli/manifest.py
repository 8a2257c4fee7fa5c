"""Record the finished jobs of a batch, so that `--resume` does not run them again.

The manifest is only a cache. A job without a valid entry runs again, and its outputs are compared with those on disk.
A manifest that is missing, truncated or not writable therefore changes no outcome.
"""

import json
import threading
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from eggpro import __version__
from eggpro.util.files import remove_path

MIN_RETAINED_WORK_S = 30.0  # a batch that is quicker to repeat removes its manifest when it ends

FileState = tuple[str, int, int]  # path, size in bytes, modification time in ns


class Entry(NamedTuple):
    """A finished job."""

    key: str  # from `Manifest.compute_key`
    elapsed_s: float
    table: Mapping[str, Any]  # columns by name: arrays when written, lists when read
    messages: list[str]


class Manifest:
    """A hidden file in `directory`, with one line of JSON for each job that finished with these `settings`."""

    def __init__(self, directory: Path, settings: Mapping[str, Any]) -> None:
        self._settings = repr([__version__, sorted(settings.items())])
        self._path = directory / f".eggpro-journal-{zlib.crc32(self._settings.encode()):08x}"
        self._lock = threading.Lock()
        self._offsets = {entry.key: offset for offset, entry in self._read_entries()}  # tables may not fit in memory

    def compute_key(self, file_states: list[FileState]) -> str:
        """Return the cache key of a job whose inputs and outputs have `file_states`."""
        from hashlib import sha256  # slow to import, and a single input file needs no manifest

        return sha256(repr([self._settings, file_states]).encode()).hexdigest()

    def get_entry(self, key: str) -> Entry | None:
        """Return the entry with `key`, if there is one."""
        if key not in self._offsets:
            return None
        # A concurrent run may have appended its entries between the recorded offset and this one.
        return next((entry for _, entry in self._read_entries(self._offsets[key]) if entry.key == key), None)

    def append_entry(self, entry: Entry) -> None:
        """Append `entry` on a new line, even if the last line is truncated."""
        line = json.dumps(entry, default=lambda array: array.tolist())
        with self._lock, suppress(OSError), self._path.open("ab") as file:
            self._offsets[entry.key] = file.tell()
            file.write(f"\n{line}".encode())

    def close(self) -> None:
        """Remove the file, unless its jobs took at least `MIN_RETAINED_WORK_S` in total."""
        elapsed_s = (entry.elapsed_s for _, entry in self._read_entries())
        if all(total_s < MIN_RETAINED_WORK_S for total_s in accumulate(elapsed_s)):  # stops reading at the threshold
            remove_path(self._path)

    def _read_entries(self, offset: int = 0) -> Iterator[tuple[int, Entry]]:
        """Yield each valid entry from the byte `offset` onwards, with its own offset."""
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(offset)
            for line in file:
                with suppress(ValueError, TypeError):  # a kill or a full disk truncated this line
                    yield offset, Entry(*json.loads(line))
                offset += len(line)


def get_file_states(paths: Iterable[Path | None]) -> list[FileState]:
    """Return the state of each of `paths` that exists."""
    states = []
    for path in filter(None, paths):
        with suppress(OSError):
            status = path.stat()
            states.append((str(path), status.st_size, status.st_mtime_ns))
    return states
