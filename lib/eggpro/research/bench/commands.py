"""Benchmark whole commands on all cores, by wall time from process start and by peak memory."""

import compileall
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

import eggpro
from eggpro.audio import SR
from eggpro.pitch.registry import DEFAULT_METHOD
from eggpro.research.bench.calls import EEMD_METHOD_SCALE, LONG_S, SHORT_S, Row, SpeechFactory

FILE_COUNT = 1000
CHUNKS_PER_HOUR = 10
SWIFTF0_SCRIPT = """
import pathlib, sys, swift_f0
detector, path = swift_f0.SwiftF0(), pathlib.Path(sys.argv[1])
for file in sorted(path.iterdir()) if path.is_dir() else [path]:
    result = detector.detect_file(file)
    rows = zip(result.timestamps.tolist(), result.pitch_hz.tolist(), result.confidence.tolist())
    text = "".join(["%.6f,%.3f,%.4f\\n" % row for row in rows])
    pathlib.Path(sys.argv[2], file.stem + ".csv").write_text(text) if path.is_dir() else print(text)
"""
# A child process inherits the peak memory of its parent, so a small parent runs and measures the command.
MEASURING_SCRIPT = """
import subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
seconds, megabytes = time.perf_counter() - start, "nan"
if sys.platform != "win32":
    import resource
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
print(seconds, megabytes)
sys.exit(status)
"""


def benchmark_commands(make_speech: SpeechFactory, scale: float) -> Iterator[Row]:
    """Time each command on a short file, a long file and a directory, and then `pitch` with each other method."""
    # pip has compiled the baseline's bytecode. In an editable install, Python may recompile eggpro at every start.
    compileall.compile_dir(Path(eggpro.__file__).parent, quiet=2)
    large_count = max(2, round(FILE_COUNT * scale))
    small_count = max(2, round(large_count * EEMD_METHOD_SCALE))
    with tempfile.TemporaryDirectory() as directory:
        short_file, long_file = Path(directory, "short.wav"), Path(directory, "long.wav")
        soundfile.write(short_file, make_speech(SHORT_S), SR)
        soundfile.write(long_file, make_speech(LONG_S * scale), SR)
        large_batch = _write_batch(Path(directory, "large"), large_count, make_speech)
        small_batch = _write_batch(Path(directory, "small"), small_count, make_speech)
        yield from _time_each_command(f"{SHORT_S} s", short_file, repeats=9)
        yield from _time_each_command(f"{LONG_S * scale:g} s", long_file, repeats=1)
        yield from _time_each_command(f"{large_count} files", large_batch, repeats=1)
        for method in eggpro.METHODS:
            if method != DEFAULT_METHOD:
                yield _time_command(["pitch", "-m", method], [short_file], f"{SHORT_S} s", repeats=3)
                yield _time_command(["pitch", "-m", method], [small_batch], f"{small_count} files")


def benchmark_long_recordings(make_speech: SpeechFactory, scale: float) -> Iterator[Row]:
    """Time the commands that accept a recording of any duration, on one hour and on ten."""
    with tempfile.TemporaryDirectory() as directory:
        path, chunk = Path(directory, "hours.wav"), make_speech(3600 / CHUNKS_PER_HOUR * scale)
        for hours, commands in ((1, ["pitch", "egg"]), (10, ["pitch"])):
            with soundfile.SoundFile(path, "w", SR, 1) as file:
                for _ in range(CHUNKS_PER_HOUR * hours):
                    file.write(chunk)
            for command in commands:
                yield _time_command([command], [path], f"{hours * scale:g} h")


def measure_python_process(arguments: list[str | Path], repeats: int) -> tuple[float, float]:
    """Run Python with `arguments` `repeats` times. Return the wall time (s) and peak memory (MB) of the fastest run."""
    command = [sys.executable, "-c", MEASURING_SCRIPT, sys.executable, *map(str, arguments)]
    measurements = []
    for _ in range(repeats):
        process = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if process.returncode:
            raise ChildProcessError(f"A timed command exited with status {process.returncode}:\n{process.stderr}")
        seconds, megabytes = map(float, process.stdout.split())
        measurements.append((seconds, megabytes))
    return min(measurements)


def _write_batch(directory: Path, file_count: int, make_speech: SpeechFactory) -> Path:
    """Write `file_count` distinct files of 2 to 4 s to the new `directory`, and return it."""
    directory.mkdir()
    for index in range(file_count):
        duration_s = 2 + index % 200 / 100
        soundfile.write(directory / f"{index}.wav", np.roll(make_speech(duration_s), 997 * index), SR)
    return directory


def _time_each_command(input_label: str, path: Path, repeats: int) -> Iterator[Row]:
    """Time `pitch` against SwiftF0, and then `egg`, `cycles` and `score`, on the file or directory `path`."""
    tracks, eggs, baseline_tracks = (path.with_name(f"{path.stem}_{name}") for name in ("tracks", "eggs", "baseline"))
    baseline_tracks.mkdir()
    if path.is_dir():
        row = _time_command(["pitch"], [path, "--overwrite", "-o", tracks], input_label, repeats)
    else:
        row = _time_command(["pitch"], [path], input_label, repeats)
        eggpro.track_pitch(path).save(tracks / "track.csv")
    baseline_s, baseline_mb = measure_python_process(["-c", SWIFTF0_SCRIPT, path, baseline_tracks], repeats)
    yield row | {"peer": "SwiftF0 script", "peer_s": baseline_s, "peer_mb": baseline_mb}
    other_commands: dict[str, list[str | Path]] = {
        "egg": [path, "--overwrite", "-o", eggs],
        "cycles": [eggs, "--force"],  # a reconstructed EGG need not pass the signal-type check
        "score": [tracks, tracks],
    }
    for command, arguments in other_commands.items():
        yield _time_command([command], arguments, input_label, min(repeats, 3))


def _time_command(command: list[str], arguments: list[str | Path], input_label: str, repeats: int = 1) -> Row:
    """Time `eggpro COMMAND ARGUMENTS`, and return a row whose job is named after `command`."""
    seconds, megabytes = measure_python_process(["-m", "eggpro", *command, *arguments], repeats)
    return {"job": " ".join(["eggpro", *command]), "input": input_label, "ours_s": seconds, "ours_mb": megabytes}
