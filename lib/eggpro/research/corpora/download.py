"""Download files into a cache that is keyed by checksum. An interrupted transfer resumes at its last byte."""

import hashlib
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from urllib.parse import unquote, urlsplit

import requests
from filelock import FileLock
from joblib import Parallel, delayed
from requests.adapters import HTTPAdapter, Retry
from tqdm import tqdm

from eggpro.util.files import write_atomically

CACHE_DIRECTORY = Path("downloads")
CONNECTION_COUNT = 4
CHUNK_BYTES = 1 << 16
TIMEOUT_S = 60
# Delays double up to 64 s, unless the server sends Retry-After.
RETRY = Retry(total=7, connect=2, read=2, other=0, backoff_factor=1, status_forcelist=(429, 500, 502, 503, 504))
MAX_STALLED_ATTEMPTS = 3  # per file; an attempt that reaches a new maximum offset does not count
MAX_NETWORK_FAILURES = 8  # then the remaining files are not requested, since each would exhaust its retries
MAX_LISTED_FAILURES = 20
INTERRUPTIONS = (requests.ConnectionError, requests.exceptions.ChunkedEncodingError)


@dataclass(frozen=True)
class RemoteFile:
    """A file to download. `checksum` is `ALGORITHM:HEX`. Only the progress bar uses `size_bytes`."""

    url: str
    checksum: str
    size_bytes: int = 0

    @property
    def path(self) -> Path:
        """The path of the file in the cache."""
        name = Path(unquote(urlsplit(self.url).path)).name
        return CACHE_DIRECTORY / f"{self.checksum.partition(':')[2][:16]}-{name}"

    def matches_file(self, path: Path) -> bool:
        """Return whether `path` is a file with this checksum."""
        if not path.is_file():
            return False
        algorithm, _, expected = self.checksum.partition(":")
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, algorithm).hexdigest() == expected.lower()


def download_files(files: Iterable[RemoteFile], mirror: str | None = None) -> None:
    """Download each file that is missing from the cache, or whose cached copy has the wrong checksum.

    Parameters
    ----------
    files : iterable of RemoteFile
        The files. Each is at its `path` afterwards.
    mirror : str, optional
        A URL that replaces the scheme and host of every file's URL.

    Raises
    ------
    OSError
        After all transfers have ended, with the URL and cause of each failure. The other files stay in the cache.
    """
    missing = [file for file in dict.fromkeys(files) if not file.matches_file(file.path)]
    if not missing:
        return
    CACHE_DIRECTORY.mkdir(exist_ok=True)
    total_bytes = sum(file.size_bytes for file in missing) if all(file.size_bytes for file in missing) else None
    progress = tqdm(
        desc=f"Downloading {len(missing)} files", total=total_bytes, unit="B", unit_scale=True, mininterval=5
    )
    with requests.Session() as session, progress:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=RETRY))
        downloader = _Downloader(session, progress, mirror)
        results = Parallel(CONNECTION_COUNT, backend="threading")(
            map(delayed(downloader.download_with_retries), missing)
        )
    if failures := [failure for failure in results if failure]:
        log_path = CACHE_DIRECTORY / "failures.txt"
        log_path.write_text("\n".join(failures) + "\n", encoding="utf-8")
        raise OSError(
            f"{len(failures)} of {len(missing)} downloads failed; {log_path} lists them all. The other files are "
            "cached. Run the stage again, or set `mirror` or the profile's `data.root` in params.yaml.\n"
            + "\n".join(failures[:MAX_LISTED_FAILURES])
        )


def unpack_archive(file: RemoteFile) -> Path:
    """Return the directory with the content of a downloaded ZIP or tar archive, which is extracted once."""
    directory = file.path.with_name(f"{file.path.name}.unpacked")
    if not directory.is_dir():
        with write_atomically(directory) as temporary:
            if file.path.suffix == ".zip":
                shutil.unpack_archive(file.path, temporary)
            else:
                shutil.unpack_archive(file.path, temporary, filter="data")
    return directory


@dataclass
class _Downloader:
    """The state that the download threads share."""

    session: requests.Session
    progress: tqdm
    mirror: str | None
    network_failure_count: int = 0

    def download_with_retries(self, file: RemoteFile) -> str | None:
        """Download `file`. Return None on success, or else the URL and the cause of the failure."""
        url = self.mirror.rstrip("/") + urlsplit(file.url).path if self.mirror else file.url
        if self.network_failure_count >= MAX_NETWORK_FAILURES:
            return f"{url}: not requested after {MAX_NETWORK_FAILURES} network failures"
        lock_path = CACHE_DIRECTORY / "locks" / file.path.name[:2]
        try:
            with FileLock(lock_path):  # another process may share the cache
                if not file.matches_file(file.path):
                    self._download_file(url, file)
        except requests.HTTPError as error:
            return f"{url}: HTTP {error.response.status_code}"
        except (*INTERRUPTIONS, requests.exceptions.RetryError) as error:
            self.network_failure_count += 1
            return f"{url}: {error}"
        except ValueError as error:
            return f"{url}: {error}"
        return None

    def _download_file(self, url: str, file: RemoteFile) -> None:
        """Complete the partial file, verify its checksum and move it to `file.path`."""
        partial_path = file.path.with_name(f"{file.path.name}.part")
        partial_path.touch()
        self.progress.update(partial_path.stat().st_size)
        is_resumed = self._download_remaining_bytes(url, partial_path)
        if is_resumed and not file.matches_file(partial_path):  # the bytes of an earlier request may be corrupt
            os.truncate(partial_path, 0)
            self._download_remaining_bytes(url, partial_path)
        if not file.matches_file(partial_path):
            partial_path.unlink()
            raise ValueError(f"the content does not have the checksum {file.checksum}")
        partial_path.replace(file.path)

    def _download_remaining_bytes(self, url: str, path: Path) -> bool:
        """Append to `path` until the server has sent the last byte. Return whether the transfer was resumed."""
        max_offset, stalled_count = path.stat().st_size, 0
        while True:
            offset = path.stat().st_size
            headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={offset}-"} if offset else {})
            with self.session.get(url, headers=headers, stream=True, timeout=TIMEOUT_S) as response:
                if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                    return True  # the file is already complete
                response.raise_for_status()
                is_resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT
                try:
                    with path.open("ab" if is_resumed else "wb") as stream:
                        for chunk in response.iter_content(CHUNK_BYTES):
                            self.progress.update(stream.write(chunk))
                    return is_resumed
                except INTERRUPTIONS:
                    if path.stat().st_size <= max_offset:
                        stalled_count += 1
                    max_offset = max(max_offset, path.stat().st_size)
                    if stalled_count == MAX_STALLED_ATTEMPTS:
                        raise
