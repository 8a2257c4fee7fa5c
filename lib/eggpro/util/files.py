"""Write files atomically: an interrupted run leaves the old file or the new one, never a partial one."""

import errno
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

PathLike = str | os.PathLike[str]

TEMPORARY_PREFIX = ".partial-"

_open_temporary_paths: set[Path] = set()


@contextmanager
def write_atomically(path: PathLike, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the block raises no exception.

    Parameters
    ----------
    path : path
        The target. Its parent directories are created.
    overwrite : bool
        Replace an existing target. If False, an existing target raises `FileExistsError`.

    Yields
    ------
    Path
        A hidden sibling of `path` with the same suffix, which the caller creates as a file or a directory. A file
        gets the permissions of the user's umask, whichever mode its writer chose.
    """
    with closing(TemporaryOutput(Path(path))) as output:
        with output.write() as temporary_path:
            yield temporary_path
        if temporary_path.is_file():
            # The mode of a new file reveals the umask. `os.umask` reads it only by setting it, for all threads.
            with closing(TemporaryOutput(output.target)) as probe, suppress(OSError):  # exFAT has no modes
                probe.path.touch()
                shutil.copymode(probe.path, temporary_path)
        output.commit(overwrite=overwrite)


def write_text(path: PathLike, text: str | Iterable[str], *, overwrite: bool = True) -> None:
    """Write a text file atomically.

    Parameters
    ----------
    path, overwrite
        As in `write_atomically`.
    text : str or iterable of str
        The content, or its chunks. It is encoded as UTF-8, and line endings are not translated.
    """
    with closing(TemporaryOutput(Path(path))) as output:
        output.write_text(text)
        output.commit(overwrite=overwrite)


def copy_path(source: Path, target: Path) -> None:
    """Replace `target` with a copy of the file or directory `source`, atomically."""
    with write_atomically(target) as temporary_path:
        if source.is_dir():
            shutil.copytree(source, temporary_path)
        else:
            shutil.copy(source, temporary_path)


class TemporaryOutput:
    """A hidden file or directory at `path`, which `commit` renames to `target`. The caller must call `close`."""

    def __init__(self, target: Path) -> None:
        self.target = target
        self.path = Path(f"{_get_temporary_prefix(target)}-{os.urandom(6).hex()}{target.suffix}")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
        except FileExistsError as error:
            raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), error.filename) from None
        _open_temporary_paths.add(self.path)

    @contextmanager
    def write(self) -> Iterator[Path]:
        """Yield `path`. An `OSError` that names it, or that names no file (a full disk), is made to name `target`."""
        try:
            yield self.path
        except OSError as error:
            if error.errno is None or error.filename not in (None, self.path, str(self.path)):
                raise
            raise OSError(error.errno, error.strerror, str(self.target)) from None

    def write_text(self, text: str | Iterable[str]) -> None:
        """Write a string, or its chunks, as UTF-8 with the same line endings on every system."""
        with self.write() as path, path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.writelines([text] if isinstance(text, str) else text)

    def commit(self, *, overwrite: bool) -> None:
        """Rename `path` to `target`. Without `overwrite`, exactly one of several concurrent processes succeeds."""
        try:
            with self.write():
                if overwrite:
                    if self.path.is_dir() and self.target.is_dir():
                        shutil.rmtree(self.target)
                    self.path.replace(self.target)
                else:
                    _rename_exclusively(self.path, self.target)
        except FileExistsError:
            message = f"{self.target} exists. To replace it, pass --overwrite (in Python, overwrite=True)."
            raise FileExistsError(message) from None

    def close(self) -> None:
        """Remove whatever is left at `path`."""
        remove_path(self.path)
        _open_temporary_paths.discard(self.path)


def remove_path(path: Path) -> None:
    """Remove a file or directory if possible. Cleanup follows other errors, and must not mask them."""
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def remove_open_temporary_files() -> None:
    """Remove the temporary files of every thread, before a signal terminates this process."""
    for path in _open_temporary_paths.copy():
        remove_path(path)


def remove_stale_temporary_files(targets: Iterable[Path]) -> None:
    """Remove the temporary files that a killed process left for `targets`. Others may belong to a running process."""
    prefixes = set(map(_get_temporary_prefix, targets))
    for directory in {prefix.parent for prefix in prefixes}:
        for path in directory.glob(f"{TEMPORARY_PREFIX}*"):
            if directory / path.name.rpartition("-")[0] in prefixes:
                remove_path(path)


def _get_temporary_prefix(target: Path) -> Path:
    """Return the start of the temporary paths of `target`. It has a checksum, as the name itself may be too long."""
    return target.parent / f"{TEMPORARY_PREFIX}{zlib.crc32(os.fsencode(target.name)):08x}"


def _rename_exclusively(source: Path, target: Path) -> None:
    """Give `source` the name `target`, or raise `FileExistsError`. A plain rename would replace `target`."""
    try:
        os.link(source, target)
    except OSError:
        # exFAT and many network shares have no hard links, so reserve the name with an empty file.
        target.touch(exist_ok=False)  # raises if the link failed because `target` exists
        try:
            source.replace(target)
        except OSError:
            target.unlink()
            raise
