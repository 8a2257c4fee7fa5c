"""The command `eggpro correct`."""

import os
from pathlib import Path
from typing import Any

import click

from eggpro.api.correction import correct_octaves
from eggpro.cli.batch import Batch, Job, JobResult, tabulate_rows
from eggpro.cli.console import format_examples
from eggpro.cli.options import BATCH_OPTIONS, LOAD_TRACK_OPTIONS, BatchOptions, add_format_option, log_load_warnings
from eggpro.cli.outputs import TemporaryOutputs
from eggpro.formats.tracks import TRACK_FORMATTERS, load_track
from eggpro.pitch.pro import BOUNDARY_HZ, MAX_F0_HZ, MIN_F0_HZ


@click.command(
    params=[
        click.Argument(["track_path"], metavar="TRACK", type=click.Path(exists=True, dir_okay=False, path_type=Path)),
        *BATCH_OPTIONS,
        *LOAD_TRACK_OPTIONS,
    ]
)
@add_format_option(TRACK_FORMATTERS)
@click.option(
    "--threshold-hz",
    type=click.FloatRange(MIN_F0_HZ, MAX_F0_HZ, min_open=True, max_open=True),
    default=BOUNDARY_HZ,
    show_default=True,
    help="PRO classifies a frame as high above this F0.",
)
@click.option("--trials", type=click.IntRange(1), default=20, show_default=True, help="EEMD's ensemble size.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Seed of EEMD's noise.")
def correct(track_path: Path, output_format: str | None, **values: Any) -> None:
    """Correct the octave errors in any tracker's output with PRO.

    TRACK is a file that `eggpro score` reads, and INPUTS is the one recording that was tracked. Every corrected F0
    lies from 50 to 400 Hz. PRO can add errors to an accurate track: see docs/methods.md.

    \b
    eggpro correct a.Pitch a.wav > a.csv
    eggpro correct a.f0.csv a.wav --threshold 0.5 -o a.PitchTier
    """
    load_options = {name: values.pop(name) for name in ("hop_s", "f0_column", "threshold")}
    pro_options = {name: values.pop(name) for name in ("threshold_hz", "trials", "seed")}
    batch = Batch(BatchOptions(**values), TRACK_FORMATTERS, skip_egg_files=True)
    if not batch.options.is_single_file:
        raise click.UsageError(f"INPUTS must be one audio file; got {format_examples(batch.options.inputs)}.")
    batch.protected_paths.add(os.path.realpath(track_path))
    output_format = batch.destination.resolve_format("--format", output_format)
    recording, directory = batch.recordings[0], batch.destination.directory
    target = directory / f"{recording.output_stem}.{output_format}" if directory else batch.destination.file

    def run_job(outputs: TemporaryOutputs) -> JobResult:
        with log_load_warnings("--threshold"):
            track = load_track(track_path, **load_options)
        corrected = correct_octaves(track, recording.path, channel=batch.options.channel, **pro_options)
        if target is None:
            return JobResult({}, [], TRACK_FORMATTERS[output_format](corrected))
        outputs[target].write_text(TRACK_FORMATTERS[output_format](corrected))
        return JobResult(tabulate_rows([corrected.summary()]), [])

    batch.run(lambda _: Job([track_path], [target] if target else [], run_job), default_directory=None)
