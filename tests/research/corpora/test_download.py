import hashlib
import io
import tarfile
from pathlib import Path

import numpy as np
import pytest

from eggpro.research.corpora import download
from eggpro.research.corpora.download import RemoteFile, download_files, unpack_archive

FILE_BYTES = 16 * download.CHUNK_BYTES


def add_file(server, name, content=None):
    server.files[name] = content or np.random.default_rng(len(server.files)).bytes(FILE_BYTES)
    return RemoteFile(f"{server.url}/{name}", f"sha256:{hashlib.sha256(server.files[name]).hexdigest()}")


def test_download_files_reports_failures_and_caches_other_files(server):
    files = {name: add_file(server, name) for name in ("good", "altered", "missing", "last")}
    originals = dict(server.files)
    server.files["altered"] = b"something else"
    del server.files["missing"]
    with pytest.raises(OSError, match=r"(?s)2 of 4 downloads failed.*/altered: .*checksum.*/missing: HTTP 404"):
        download_files(files.values())
    assert [name for name, file in files.items() if file.path.exists()] == ["good", "last"]
    server.files, server.requests = originals, []
    download_files(files.values())
    assert sorted(server.requests) == [("altered", 0), ("missing", 0)]
    assert {name: file.path.read_bytes() for name, file in files.items()} == originals


def test_download_files_resumes_dropped_connection_at_last_byte(server):
    file = add_file(server, "a")
    server.faults["a"] = ["drop"] * 4
    download_files([file])
    assert [offset / FILE_BYTES for _, offset in server.requests] == [0, 1 / 2, 3 / 4, 7 / 8, 15 / 16]
    assert file.path.read_bytes() == server.files["a"]


def test_download_files_limits_restarts_without_range_support(server):
    file, server.accepts_ranges = add_file(server, "a"), False
    server.faults["a"] = ["drop"] * (download.MAX_STALLED_ATTEMPTS + 2)
    with pytest.raises(OSError, match="/a: .*Connection broken"):
        download_files([file])
    download_files([file])
    assert file.path.read_bytes() == server.files["a"]


@pytest.mark.parametrize(
    ("length", "is_corrupt", "offsets"),
    [(1000, False, [1000]), (FILE_BYTES, False, [FILE_BYTES]), (1000, True, [1000, 0])],
)
def test_download_files_completes_partial_file(server, length, is_corrupt, offsets):
    file = add_file(server, "a")
    file.path.parent.mkdir()
    Path(f"{file.path}.part").write_bytes(bytes(length) if is_corrupt else server.files["a"][:length])
    download_files([file])
    assert [offset for _, offset in server.requests] == offsets and file.path.read_bytes() == server.files["a"]


def test_download_files_replaces_corrupt_cache_entry(server):
    file = add_file(server, "a")
    download_files([file, file])
    file.path.write_bytes(b"")
    download_files([file])
    assert len(server.requests) == 2 and file.path.read_bytes() == server.files["a"]


def test_download_files_honours_retry_after(server, monkeypatch):
    delays_s = []
    monkeypatch.setattr("time.sleep", delays_s.append)
    file = add_file(server, "a")
    server.faults["a"] = [429, 503, 429]
    download_files([file])
    assert delays_s.count(1) == 2 and file.path.exists()


def test_download_files_stops_after_max_network_failures(server):
    files = [add_file(server, str(index), b"%d" % index) for index in range(60)]
    for name in server.files:
        server.faults[name] = [503] * 20
    with pytest.raises(OSError, match="60 of 60 downloads failed"):
        download_files(files)
    assert len(set(server.requests)) < download.MAX_NETWORK_FAILURES + download.CONNECTION_COUNT
    assert len(Path("downloads/failures.txt").read_text().splitlines()) == 60


def test_download_files_uses_mirror(server):
    checksum = add_file(server, "mirror/owner/a b.wav").checksum
    file = RemoteFile(f"https://127.0.0.1:{server.server_port}/owner/a%20b.wav", checksum)
    download_files([file], f"{server.url}/mirror/")
    assert file.path.read_bytes() == server.files["mirror/owner/a b.wav"]


def test_unpack_archive_rejects_member_outside_destination(server):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../outside"))
    file = add_file(server, "a.tar.gz", content.getvalue())
    download_files([file])
    with pytest.raises(tarfile.OutsideDestinationError):
        unpack_archive(file)
    assert not list(Path().rglob("outside")) and not list(Path().rglob("*.unpacked"))
