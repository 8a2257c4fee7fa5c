"""Batches that are killed, resumed, run concurrently, or cannot write."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from commands import EGGPRO_COMMAND, read_directory, run_command, run_process, save_textgrid, write_audio
from signals import make_egg, make_voice

from eggpro import track_pitch
from eggpro.cli import manifest
from eggpro.util.files import TemporaryOutput

pytestmark = pytest.mark.usefixtures("working_directory")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs signals, limits and /dev/full")


def write_recordings(count, seconds=0.3, make_signal=make_voice):
    for i in range(count):
        write_audio(f"in/{i:02d}.wav", np.tile(make_signal(100 + 10 * i, 0.1), round(10 * seconds)))


def limit_file_size():
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))


def start_process(*arguments):
    return subprocess.Popen([*EGGPRO_COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


@pytest.fixture
def analysed_names(monkeypatch):
    """Record the names of the files that `pitch` analyses. Keep manifests, as after a long batch."""
    names = []

    def track_and_record(path, **options):
        names.append(path.name)
        return track_pitch(path, **options)

    monkeypatch.setattr("eggpro.cli.pitch.track_pitch", track_and_record)
    monkeypatch.setattr(manifest, "MIN_RETAINED_WORK_S", 0)
    return names


@linux_only
@pytest.mark.slow
def test_resume_finishes_killed_batch():
    write_recordings(8, seconds=6)
    expected = run_command("egg", "in", "-o", "out").stdout
    Path("out").rename("uninterrupted")
    process = start_process("egg", "in", "-o", "out", "-j", "1")
    wait_until(Path("out/01.closures.csv").exists, process)
    process.kill()
    process.communicate()
    modification_times = {path: path.stat().st_mtime_ns for path in Path("out").glob("[0-9]*")}
    assert len(modification_times) < 16
    assert run_command("egg", "in", "-o", "out", "--resume").stdout == expected
    assert read_directory("out") == read_directory("uninterrupted")
    assert modification_times == {path: path.stat().st_mtime_ns for path in modification_times}


@pytest.mark.parametrize(
    "command",
    [
        ["pitch"],
        pytest.param(["pitch", "-f", "PitchTier", "--plot"], marks=pytest.mark.slow),
        ["pitch", "--textgrid", "in"],
        ["pitch", "--textgrid", "in", "--points", "3"],
        ["cycles"],
        ["cycles", "--textgrid", "in", "--each-cycle"],
        ["egg"],
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("min_retained_work_s", [0, 1e9], ids=["manifest", "no manifest"])
def test_resume_reproduces_uninterrupted_run(command, min_retained_work_s, monkeypatch):
    monkeypatch.setattr(manifest, "MIN_RETAINED_WORK_S", min_retained_work_s)
    write_recordings(3, make_signal=make_egg if command[0] == "cycles" else make_voice)
    for i in range(3):
        save_textgrid(f"in/{i:02d}.TextGrid", ["a", "b"], interval_s=0.15)
    expected = run_command(*command, "in", "-o", "out")
    expected_files = {name: data for name, data in read_directory("out").items() if "journal" not in name}
    rng = np.random.default_rng(0)
    missing, reserved = (Path("out", name) for name in rng.choice(list(expected_files), 2, replace=False))
    missing.unlink()
    TemporaryOutput(missing).write_text("truncated")
    reserved.write_bytes(b"")
    assert "--resume" in run_command(*command, "in", "-o", "out", status=1).stderr
    resumed = run_command(*command, "in", "-o", "out", "--resume")
    assert (resumed.stdout, resumed.stderr) == (expected.stdout, expected.stderr)
    assert {name: data for name, data in read_directory("out").items() if "journal" not in name} == expected_files


def test_resume_analyses_only_unfinished_files_with_truncated_manifest(analysed_names):
    write_recordings(5)
    expected = run_command("pitch", "in", "-o", "out", "-j", 1).stdout
    (manifest_path,) = Path("out").glob(".*")
    manifest_path.write_bytes(manifest_path.read_bytes()[:-20])
    Path("out/02.csv").unlink()
    analysed_names.clear()
    assert run_command("pitch", "in", "-o", "out", "--resume").stdout == expected
    assert sorted(analysed_names) == ["02.wav", "04.wav"]


def test_resume_writes_nothing_beside_outputs_of_other_options(analysed_names):
    write_recordings(4)
    run_command("pitch", "in", "-o", "out", "--hop", 0.02)
    Path("out/00.csv").unlink()
    before = read_directory("out")
    result = run_command("pitch", "in", "-o", "out", "--resume", status=1)
    assert "other options" in result.stderr and result.stdout == "" and read_directory("out") == before
    assert (
        run_command("pitch", "in", "-o", "out", "--resume", "--overwrite").stdout == run_command("pitch", "in").stdout
    )
    assert Path("out/01.csv").read_text() == run_command("pitch", "in/01.wav").stdout


def test_resume_detects_changed_input_or_output(analysed_names):
    write_recordings(4)
    run_command("pitch", "in", "-o", "out")
    write_audio("in/00.wav", make_voice(300, 0.4))
    Path("out/02.csv").write_text("edited")
    result = run_command("pitch", "in", "-o", "out", "--resume", status=1)
    assert all(text in result.stderr for text in ("00.csv", "02.csv", "2 of 4"))
    assert Path("out/02.csv").read_text() == "edited"


def test_resume_detects_input_that_changed_during_analysis(analysed_names, monkeypatch):
    def track_and_extend_input(path, **options):
        track = track_pitch(path, **options)
        write_audio(path, make_voice(seconds=2))
        return track

    write_recordings(1)
    with monkeypatch.context() as patch:
        patch.setattr("eggpro.cli.pitch.track_pitch", track_and_extend_input)
        run_command("pitch", "in", "-o", "out")
    assert "another input" in run_command("pitch", "in", "-o", "out", "--resume", status=1).stderr


def test_resume_keeps_temporary_files_of_other_targets():
    write_recordings(2)
    other_output = TemporaryOutput(Path("out/00.egg.wav"))
    other_output.write_text("from a concurrent run")
    run_command("pitch", "in", "-o", "out", "--resume")
    assert other_output.path.exists()


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_commit_keeps_output_created_during_analysis(has_hard_links, monkeypatch):
    def track_after_other_run(path, **options):
        Path("out/a.csv").write_text("from a concurrent run")
        return track_pitch(path, **options)

    def raise_unsupported(*paths):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr("eggpro.cli.pitch.track_pitch", track_after_other_run)
    if not has_hard_links:
        monkeypatch.setattr(os, "link", raise_unsupported)
    assert "out/a.csv exists" in run_command("pitch", "a.wav", "-o", "out", "--plot", status=1).stderr
    assert read_directory("out") == {"a.csv": b"from a concurrent run"}


@pytest.mark.slow
def test_concurrent_runs_report_only_their_own_outputs():
    write_recordings(20)
    processes = {hop: start_process("pitch", "in", "-o", "out", "--hop", hop) for hop in ("0.010000", "0.020000")}
    reported_names = []
    for hop, process in processes.items():
        for row in process.communicate()[0].splitlines()[1:]:
            reported_names.append(Path(row.partition(",")[0]).stem + ".csv")
            assert Path("out", reported_names[-1]).read_text().splitlines()[2].startswith(hop)
    assert sorted(reported_names) == list(read_directory("out")) and len(reported_names) == 20


@linux_only
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_signal_terminates_promptly_and_removes_temporary_files(signal_number):
    write_recordings(2, seconds=300)
    # A test run in the background inherits SIG_IGN for SIGINT.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = start_process("egg", "in", "-o", "out", "-j", "2")
    signal.signal(signal.SIGINT, previous_handler)
    wait_until(lambda: sum(path.stat().st_size > 0 for path in Path().glob("out/.partial*.wav")) == 2, process)
    process.send_signal(signal_number)
    message = process.communicate()[1]
    assert process.returncode == -signal_number and "--resume" in message and "Traceback" not in message
    assert read_directory("out") == {}


@linux_only
@pytest.mark.parametrize("inputs", ["a.wav", "."])
@pytest.mark.slow
def test_write_stdout_handles_full_disk_and_closed_pipe(inputs, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with Path("/dev/full").open("w") as full:
        result = run_process("pitch", inputs, stdout=full)
    (message,) = result.stderr.splitlines()
    assert "Standard output" in message and "No space left" in message and result.returncode == 1
    process = start_process("pitch", inputs)
    process.stdout.close()
    assert process.stderr.read() == "" and process.wait() == 1


@linux_only
@pytest.mark.parametrize(
    ("command", "name"),
    [(["pitch"], "a.csv"), (["egg"], "a.egg.wav"), pytest.param(["pitch", "--plot"], "a.png", marks=pytest.mark.slow)],
)
def test_failed_write_names_output_and_cause(command, name):
    result = run_process(*command, "a.wav", "-o", "out", preexec_fn=limit_file_size)
    assert result.stderr.splitlines()[-1] == f"Error: a.wav: out/{name}: File too large." and result.returncode == 1
    assert "Traceback" not in result.stderr and read_directory("out") == {}


@linux_only
def test_write_stdout_reports_short_unbuffered_write(monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    with Path("a.csv").open("w") as file:
        result = run_process("pitch", "a.wav", stdout=file, preexec_fn=limit_file_size)
    assert "Standard output" in result.stderr and result.returncode == 1


def test_batch_reports_file_that_blocks_output_directory():
    write_audio("in/x/b.wav", make_voice())
    Path("out").mkdir()
    Path("out/x").touch()
    assert "out/x: Not a directory" in run_command("pitch", "in", "-o", "out", status=1).stderr


def test_resume_detects_new_correction(analysed_names):
    write_recordings(2)
    run_command("pitch", "in/00.wav", "-o", "corrections/00.PitchTier")
    command = ["pitch", "in", "-o", "out", "--corrected", "corrections"]
    run_command(*command)
    run_command("pitch", "in/00.wav", "-o", "corrections/01.PitchTier")
    analysed_names.clear()
    assert "01.csv" in run_command(*command, "--resume", status=1).stderr
    assert analysed_names == ["01.wav"]


def test_resume_works_without_writable_manifest(analysed_names):
    write_recordings(2)
    expected = run_command("pitch", "in", "-o", "out").stdout
    (manifest_path,) = Path("out").glob(".*")
    manifest_path.unlink()
    manifest_path.mkdir()  # opening it fails, even for root
    assert run_command("pitch", "in", "-o", "out", "--resume").stdout == expected
