import errno
import os
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from eggpro.util.files import write_atomically, write_text


@pytest.fixture(params=["hard links", "no hard links"])
def directory(request, tmp_path, monkeypatch):
    def raise_unsupported(*paths):
        raise OSError(errno.EPERM, "Operation not permitted")  # as on exFAT

    if request.param == "no hard links":
        monkeypatch.setattr(os, "link", raise_unsupported)
    return tmp_path


def test_write_atomically_lets_one_concurrent_writer_succeed(directory):
    barrier = Barrier(8)

    def write_if_absent(name):
        try:
            with write_atomically(directory / "result", overwrite=False) as temporary_path:
                temporary_path.write_text(name)
                barrier.wait()
        except FileExistsError:
            return None
        return name

    with ThreadPoolExecutor(8) as pool:
        (winner,) = filter(None, pool.map(write_if_absent, "abcdefgh"))
    assert [(path.name, path.read_text()) for path in directory.iterdir()] == [("result", winner)]


def test_write_text_does_not_follow_broken_link(directory):
    (directory / "result").symlink_to("elsewhere")
    with pytest.raises(FileExistsError, match="overwrite"):
        write_text(directory / "result", "new", overwrite=False)
    assert not (directory / "elsewhere").exists()


def test_write_text_on_full_disk_names_target_and_keeps_old_file(tmp_path):
    def iter_chunks():
        yield "half"
        raise OSError(errno.ENOSPC, "No space left on device")

    write_text(tmp_path / "a.csv", "old")
    with pytest.raises(OSError, match="No space left.*a.csv"):
        write_text(tmp_path / "a.csv", iter_chunks())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_write_atomically_keeps_error_about_other_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing"), write_atomically(tmp_path / "a.csv"):
        (tmp_path / "missing").read_text()


def test_write_atomically_replaces_whole_directory(tmp_path):
    for name in ("old", "new"):
        with write_atomically(tmp_path / "directory") as temporary_path:
            write_text(temporary_path / name, name)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["directory", "new"]


def test_write_text_accepts_maximum_name_length(directory):
    write_text(directory / ("x" * 251 + ".csv"), ["a\n", "é\n"], overwrite=False)
    assert [path.read_bytes() for path in directory.iterdir()] == ["a\né\n".encode()]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
@pytest.mark.parametrize(("umask", "expected_mode"), [(0o022, 0o644), (0o007, 0o660)])
def test_write_atomically_applies_umask(tmp_path, umask, expected_mode):
    previous_umask = os.umask(umask)
    try:
        with write_atomically(tmp_path / "weights") as temporary_path:
            temporary_path.touch(mode=0o600)  # as safetensors does
    finally:
        os.umask(previous_umask)
    assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [expected_mode]
