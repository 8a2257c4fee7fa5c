"""Check that a change to the code leaves every method's and command's results unchanged.

    PYTHONPATH=OLD_CHECKOUT/lib python scripts/compare_outputs.py record before
    python scripts/compare_outputs.py record after
    python scripts/compare_outputs.py compare before after

It calls only the documented API, on the recordings in `shared`. Each recording compiles numba's kernels anew. For an
input that is rejected, it records the rejection and not the message.
"""

import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import soundfile
from matplotlib.image import imread

import eggpro

TOLERANCE = 1e-6
SHARED = Path(os.environ.get("EGGPRO_SHARED", "shared")).resolve()
INPUTS = SHARED / "inputs"
SPEECH, EGG, TEXTGRID = INPUTS / "speech/clean.flac", INPUTS / "egg/phrase.flac", INPUTS / "grids/plain.TextGrid"
NUMBER = re.compile(r"(-?\d+\.?\d*(?:e[-+]?\d+)?)")
# By name. {out} is the command's own output directory, and {root} contains those of the earlier commands.
COMMANDS = {
    "pitch": "pitch {inputs}/speech {inputs}/audio -o {out}/",
    "pitch_json": "pitch {speech} -f json --hop 0.005 --threshold 0.3 --plot -o {out}/",
    "pitch_tier": "pitch {speech} -f pitchtier -o {out}/",
    "pitch_corrected": "pitch {speech} --corrected {root}/pitch_tier/clean.PitchTier --threshold 0.8",
    "pitch_intervals": "pitch {speech} --textgrid {textgrid} --plot -o {out}/",
    "pitch_points": "pitch {speech} --textgrid {textgrid} --points 3 -m pro-shr",
    "egg": "egg {speech} {inputs}/speech/short_sentence.flac -o {out}/",
    "egg_textgrid": "egg {speech} --closures textgrid -o {out}/",
    "cycles": "cycles {inputs}/egg -o {out}/",
    "cycles_plot": "cycles {egg} -f pointprocess --plot -o {out}/",
    "cycles_corrected": "cycles {egg} --corrected {root}/cycles_plot/phrase.PointProcess",
    "cycles_intervals": "cycles {egg} --textgrid {textgrid}",
    "cycles_points": "cycles {egg} --textgrid {textgrid} --points 3",
    "cycles_labelled": "cycles {egg} --textgrid {textgrid} --each-cycle",
    "score": "score {inputs}/tracks/reference.csv {inputs}/tracks/clean.csv",
    "score_threshold": "score {inputs}/tracks/reference.csv {inputs}/tracks/crepe.f0.csv --threshold 0.5",
    "score_directories": "score {root}/pitch {root}/pitch",
}

Call = tuple[str, Callable[[], Any]]


def list_inputs(pattern: str) -> list[Path]:
    """Return the files of `shared` that match `pattern`, in a fixed order."""
    if not (paths := sorted(SHARED.glob(pattern))):
        raise click.ClickException(f"No file matches {SHARED / pattern}.")
    return paths


def stream_pitch(path: Path) -> eggpro.PitchTrack:
    """Track a recording in blocks of 512 samples."""
    samples, sr = soundfile.read(path)
    stream = eggpro.PitchStream(sr)
    parts = [stream.push(samples[start : start + 512]) for start in range(0, len(samples), 512)]
    return eggpro.PitchTrack.join([*parts, stream.flush()])


def iter_calls() -> Iterator[Call]:
    """Yield a name and a function for each call of the API."""
    for path in list_inputs("inputs/speech/*") + list_inputs("inputs/audio/*"):
        yield f"neural_{path.parent.name}_{path.name}", partial(eggpro.track_pitch, path)
        yield f"egg_{path.parent.name}_{path.name}", partial(eggpro.reconstruct_egg, path)
    for path in [SPEECH, INPUTS / "speech/buzz.flac", SHARED / "data/originals/timit_falk0_sx6.sph"]:
        yield from ((f"{name}_{path.name}", partial(eggpro.track_pitch, path, method=name)) for name in eggpro.METHODS)
    yield "stream", partial(stream_pitch, SPEECH)
    yield "eemd", partial(eggpro.eemd, soundfile.read(SPEECH)[0], trials=5, seed=0)
    for path in (
        list_inputs("inputs/egg/*") + list_inputs("data/creak/*.flac") + list_inputs("data/originals/*_sa1.wav")
    ):
        for method in ("highest", "first", "last", "barycentre"):
            yield f"cycles_{method}_{path.name}", partial(eggpro.egg_cycles, path, method=method)
        yield f"cycles_options_{path.name}", partial(eggpro.egg_cycles, path, level=0.25, smoothing_s=0.001, fmin=40)
    for corpus in ("svd", "stem", "arctic"):
        for path in list_inputs(f"data/{corpus}/*.flac")[::10]:
            yield f"cycles_{corpus}_{path.name}", partial(eggpro.egg_cycles, path, channel=1)
    for path in list_inputs("inputs/tracks/*"):
        yield f"load_{path.name}", partial(eggpro.PitchTrack.load, path)
        yield f"score_{path.name}", partial(eggpro.score, INPUTS / "tracks/reference.csv", path)
    track, cycles = eggpro.track_pitch(SPEECH), eggpro.egg_cycles(EGG)
    for path in list_inputs("inputs/grids/*"):
        yield f"pitch_points_{path.name}", partial(eggpro.pitch_at_points, track, path, points=3)
        yield f"cycle_points_{path.name}", partial(eggpro.cycles_at_points, cycles, path, points=3)
        yield f"cycle_labels_{path.name}", partial(eggpro.label_cycles, cycles, path)


def save_result(result: Any, stem: Path) -> None:
    """Save a result of the API at full precision, as `stem` with a suffix."""
    if isinstance(result, pd.DataFrame):
        result.to_csv(f"{stem}.csv", index=False)
    else:
        fields = {"array": result} if isinstance(result, np.ndarray) else vars(result)
        np.savez(
            f"{stem}.npz", allow_pickle=False, **{name: np.asarray(value, float) for name, value in fields.items()}
        )


def read_output(path: Path) -> tuple[Any, np.ndarray]:
    """Return the part of a file that must be identical, and its numbers."""
    if path.suffix == ".npz":
        arrays = dict(sorted(np.load(path).items()))
        return {name: array.shape for name, array in arrays.items()}, np.hstack([*map(np.ravel, arrays.values())])
    if path.suffix in (".png", ".wav"):
        values = imread(path) if path.suffix == ".png" else soundfile.read(path)[0]
        return values.shape, values.ravel()
    parts = NUMBER.split(path.read_text(encoding="utf-8"))
    return parts[::2], np.array(parts[1::2], float)


def measure_difference(expected_path: Path, actual_path: Path) -> float:
    """Return the largest absolute difference between two files' numbers; infinity if anything else differs."""
    if not (expected_path.is_file() and actual_path.is_file()):
        return np.inf
    (expected_form, expected), (actual_form, actual) = read_output(expected_path), read_output(actual_path)
    if expected_form != actual_form or not np.array_equal(np.isnan(expected), np.isnan(actual)):
        return np.inf
    return float(np.nanmax(np.abs(expected - actual), initial=0))


@click.group(help=__doc__)
def main() -> None:
    """Dispatch to `record` or `compare`."""


@main.command("record")
@click.argument("output_directory", type=click.Path(path_type=Path))
def record_outputs(output_directory: Path) -> None:
    """Store the results of the importable eggpro in OUTPUT_DIRECTORY, which must not exist."""
    api_directory, root = output_directory / "api", output_directory / "commands"
    api_directory.mkdir(parents=True)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        for name, call in iter_calls():
            try:
                result = call()
            except ValueError:
                (api_directory / f"{name}.rejected").touch()
            else:
                save_result(result, api_directory / name)
        paths = {"inputs": INPUTS, "speech": SPEECH, "egg": EGG, "textgrid": TEXTGRID, "root": "."}
        for name, command in COMMANDS.items():
            (root / name).mkdir(parents=True)
            arguments = [word.format(out=name, **paths) for word in command.split()]
            process = subprocess.run([sys.executable, "-m", "eggpro", *arguments], cwd=root, capture_output=True)
            (root / f"{name}.stdout").write_bytes(process.stdout + b"exit status %d" % process.returncode)


@main.command("compare")
@click.argument("directories", nargs=2, type=click.Path(exists=True, path_type=Path))
def compare_outputs(directories: tuple[Path, Path]) -> None:
    """List the files that differ between two DIRECTORIES by more than the tolerance, and fail if there are any."""
    names = {path.relative_to(root) for root in directories for path in root.rglob("*") if path.is_file()}
    differences = {name: measure_difference(directories[0] / name, directories[1] / name) for name in sorted(names)}
    failures = [f"{name}: {value:.3g}" for name, value in differences.items() if value > TOLERANCE]
    click.echo("\n".join([*failures, f"{len(names)} files; largest difference {max(differences.values()):.3g}"]))
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
