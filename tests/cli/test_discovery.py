"""The search of input directories, and its report of skipped entries."""

import os
from pathlib import Path

import pytest
from commands import run_command, run_for_table, run_process, write_audio
from signals import make_egg, make_voice

from eggpro import track_pitch

pytestmark = pytest.mark.usefixtures("working_directory")


def get_file_column(result):
    return [line.partition(",")[0] for line in result.stdout.splitlines()[1:]]


def test_search_follows_links_once_and_counts_skipped_entries():
    for name in ("in/a.wav", "in/z/b.wav", "elsewhere/c.wav", "in/.trash/d.wav"):
        write_audio(name, make_voice(seconds=0.1))
    for link, target in {"linked": "../elsewhere", "alias": "z", "self": ".", "up": "..", "loop": "loop"}.items():
        Path("in", link).symlink_to(target)
    Path("elsewhere/back").symlink_to("../in")
    for name in ("notes.txt", "more.txt", "a.docx"):
        Path("in", name).touch()
    result = run_command("pitch", "in")
    assert get_file_column(result) == ["in/a.wav", "in/linked/c.wav", "in/z/b.wav"]
    (line,) = result.stderr.splitlines()
    for count in ("3 (.docx, .txt)", "1 (.trash)", "broken links: 1 (in/loop)", "repeat a directory: 4"):
        assert count in line


def test_search_logs_nothing_if_nothing_is_skipped():
    assert run_command("pitch", ".").stderr == ""


def test_search_continues_after_unreadable_or_empty_directory(monkeypatch):
    write_audio("in/a.wav", make_voice(seconds=0.1))
    write_audio("in/locked/b.wav", make_voice(seconds=0.1))
    Path("empty").mkdir()
    iterdir = Path.iterdir

    def list_or_deny(path):  # permission bits do not apply to root
        if path.name == "locked":
            raise PermissionError(13, "Permission denied", path)
        return iterdir(path)

    monkeypatch.setattr(Path, "iterdir", list_or_deny)
    result = run_command("pitch", "in", "empty")
    assert get_file_column(result) == ["in/a.wav"]
    assert "unreadable directories: 1 (in/locked)" in result.stderr and "1 (empty)" in result.stderr
    assert "no recording in empty" in run_command("pitch", "empty", status=2).stderr


def test_batch_never_opens_pipes_or_devices():
    os.mkfifo("pipe.wav")
    Path("zero.wav").symlink_to("/dev/zero")
    result = run_process("pitch", ".")
    assert get_file_column(result) == ["a.wav"] and "pipes or devices: 2" in result.stderr and result.returncode == 0
    result = run_process("pitch", "pipe.wav", "a.wav")
    assert get_file_column(result) == ["a.wav"] and "pipe.wav is a pipe" in result.stderr and result.returncode == 1


def test_batch_reports_missing_recordings():
    Path("gone.wav").symlink_to("nowhere")
    Path("loop.wav").symlink_to("loop.wav")
    result = run_command("pitch", ".", "x" * 300 + ".wav", status=1)
    assert get_file_column(result) == ["a.wav"] and "3 of 4 files failed" in result.stderr


def test_only_cycles_reads_estimated_egg_files():
    write_audio("a.egg.wav", make_egg())
    write_audio("B.EGG.WAV", make_egg())
    for command in (["pitch"], ["egg", "-o", ".out"]):
        result = run_command(*command, ".")
        assert get_file_column(result) == ["a.wav"] and "EGG files: 2" in result.stderr
    assert run_for_table("cycles", ".")["file"].tolist() == ["B.EGG.WAV", "a.egg.wav", "a.wav"]
    assert len(run_for_table("pitch", "a.egg.wav")) == 101  # an explicit path is never skipped


@pytest.mark.parametrize("command", ["pitch", "cycles", "egg"])
def test_batch_accepts_unusual_file_names(command):
    names = ["new\nline", 'a "b", c', "-dash", "声", os.fsdecode(b"caf\xe9"), "x" * 230]
    Path("in").mkdir()
    for name in names:
        Path("in", f"{name}.wav").write_bytes(Path("a.wav").read_bytes())
    run_command(command, "in", "-o", "out")
    assert {path.name.partition(".")[0] for path in Path("out").iterdir()} == set(names)


def test_batch_reports_unexpected_error_on_one_line(monkeypatch):
    def track_or_raise(path, **options):
        if path.name == "a.wav":
            raise IndexError("index 7 is out of bounds")
        return track_pitch(path, **options)

    write_audio("b.wav", make_voice())
    monkeypatch.setattr("eggpro.cli.pitch.track_pitch", track_or_raise)
    result = run_command("pitch", ".", status=1)
    assert get_file_column(result) == ["b.wav"] and "Error: a.wav: Unexpected IndexError" in result.stderr
