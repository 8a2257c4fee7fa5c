"""Run the part that `pitch` and `cycles` share: select the table, pair sidecar files, and name the outputs."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import click

from eggpro.cli.batch import Batch, Job, JobResult, Row, tabulate_rows
from eggpro.cli.console import format_examples, log_message
from eggpro.cli.discovery import InputFile, find_files, is_directory, is_special_file, match_sidecar_files
from eggpro.cli.figures import TimeRange, make_figure_paths, save_figures
from eggpro.cli.options import TableOptions
from eggpro.cli.outputs import TemporaryOutputs
from eggpro.formats.praat import Interval, read_intervals
from eggpro.intervals import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Analysis(Protocol):
    """The frames or cycles of one recording."""

    def format_result(self, output_format: str) -> Iterable[str]:
        """Return the full result as chunks of text."""

    def summarise(self, start_s: float, end_s: float) -> Row:
        """Return the summary statistics of a time range."""

    def tabulate_details(self, intervals: Sequence[Interval]) -> Table:
        """Return the table of `--points` or `--each-cycle`."""

    def plot_figures(self, time_ranges: list[TimeRange]) -> Iterator[Figure]:
        """Yield a figure for each of `time_ranges`, which are sorted, or of the whole recording if there is none."""


def run_table_command(
    analyse_recording: Callable[[Path, Path | None], tuple[Analysis, list[str]]],
    options: TableOptions,
    *,
    output_formats: Collection[str],
    correction_class: str,
    skip_egg_files: bool,
    name_suffix: str = "",
    checkpoint: Path | None = None,
) -> None:
    """Analyse each recording, write its result and figures, and print the table that `options` select.

    Parameters
    ----------
    analyse_recording : callable
        Takes the paths of a recording and of its correction, if any. Returns the analysis, and messages for
        standard error.
    options : TableOptions
    output_formats, skip_egg_files
        As in `Batch`.
    correction_class : {"PitchTier", "PointProcess"}
        The Praat class of the files in `--corrected`.
    name_suffix : str
        Follows the stem in the names of CSV files and figures, so that two commands can share a directory.
    checkpoint : Path, optional
        A file that every analysis reads, and that `--resume` therefore checks for changes.
    """
    sidecar_options = {"TextGrid": options.textgrid, correction_class: options.corrected}
    sidecar_suffixes = [f".{praat_class.lower()}" for praat_class, path in sidecar_options.items() if path]
    batch = Batch(options, output_formats, skip_egg_files=skip_egg_files, sidecar_suffixes=sidecar_suffixes)
    output_format = batch.destination.resolve_format("--format", options.output_format)
    if output_format != "csv" and options.output is None and not options.prints_full_result:
        raise click.UsageError(f"--format {output_format} requires --output here, as standard output gets a CSV table.")
    textgrids, _ = _find_sidecar_files(batch, "--textgrid", options.textgrid, "TextGrid")
    corrections = _find_corrections(batch, options.corrected, correction_class)

    def make_job(recording: InputFile) -> Job:
        textgrid, correction = textgrids.get(recording), corrections.get(recording)
        if options.textgrid and not textgrid:
            expected_stem = options.textgrid / recording.output_stem.with_name(recording.path.stem)
            raise FileNotFoundError(f"Found no TextGrid {expected_stem}.TextGrid.")
        intervals = read_intervals(textgrid, options.tier, options.label) if textgrid else None

        directory, target = batch.destination.directory, batch.destination.file
        figure_stem = (
            target.with_suffix("") if target else (directory or Path()) / f"{recording.output_stem}{name_suffix}"
        )
        figure_paths = make_figure_paths(figure_stem, intervals) if options.plot else {}
        if directory:
            target = directory / f"{recording.output_stem}{_get_result_suffix(options, output_format, name_suffix)}"

        def run_job(outputs: TemporaryOutputs) -> JobResult:
            analysis, messages = analyse_recording(recording.path, correction)
            if intervals == []:
                messages.append(
                    "Its TextGrid has no label" + (f" that matches {options.label}." if options.label else ".")
                )
            if figure_paths:
                save_figures(recording.path.name, figure_paths, analysis.plot_figures, outputs)
            if options.prints_full_result:
                return JobResult({}, messages, analysis.format_result(output_format))
            table = _tabulate_analysis(analysis, intervals, options)
            if target and textgrid and output_format == "csv":
                chunks = list(batch.format_table(recording, table))
                outputs[target].write_text(chunks)
                return JobResult(table, messages, chunks)  # formatting a row per cycle is too slow to repeat
            if target:
                outputs[target].write_text(analysis.format_result(output_format))
            return JobResult(table, messages)

        output_paths = [target, *figure_paths] if target else [*figure_paths]
        return Job([checkpoint, correction, textgrid], output_paths, run_job)

    batch.run(make_job, default_directory=Path() if options.plot else None)


def _tabulate_analysis(analysis: Analysis, intervals: Sequence[Interval] | None, options: TableOptions) -> Table:
    """Return the rows of one recording: its summary, one summary per interval, or its details."""
    if intervals is None:
        return tabulate_rows([analysis.summarise(-inf, inf)])
    if options.points or options.each_cycle:
        return analysis.tabulate_details(intervals)
    rows = [interval._asdict() | analysis.summarise(interval.start_s, interval.end_s) for interval in intervals]
    return tabulate_rows(rows, ["tier", "label", "start_s", "end_s", *analysis.summarise(0, 0), "interval"])


def _get_result_suffix(options: TableOptions, output_format: str, name_suffix: str) -> str:
    """Return what follows the stem in the name of a recording's result, such as `.cycles.points.csv`."""
    if output_format != "csv":
        return f".{output_format}"  # the name that Praat proposes when it saves the file again
    if options.points:
        return f"{name_suffix}.points.csv"
    if options.each_cycle:
        return f"{name_suffix}.labelled.csv"
    return f"{name_suffix}.intervals.csv" if options.textgrid else f"{name_suffix}.csv"


def _find_sidecar_files(
    batch: Batch, option_name: str, path: Path | None, praat_class: str
) -> tuple[dict[InputFile, Path], list[Path]]:
    """Return the files of `praat_class` at `path` by recording, and the unpaired ones. Protect all from replacement."""
    if path is None:
        return {}, []
    if is_special_file(path):
        raise click.UsageError(f"{option_name} must be a file or a directory; got the pipe or device {path}.")
    files = find_files([path], [f".{praat_class.lower()}"], f".{praat_class} file", log_skipped=False)
    if is_directory(path):
        pairs = match_sidecar_files(batch.recordings, files, path, praat_class)
    elif batch.options.is_single_file:
        pairs = {batch.recordings[0]: path}
    else:
        raise click.UsageError(
            f"{option_name} must be a directory for several inputs, with one {praat_class} for each; got {path}."
        )
    batch.protected_paths.update(map(os.path.realpath, [*files, *pairs.values()]))
    return pairs, sorted(set(files) - set(pairs.values()))


def _find_corrections(batch: Batch, path: Path | None, praat_class: str) -> dict[InputFile, Path]:
    """Return the file of `--corrected` for each recording that has one. For several inputs, log the counts."""
    corrections, unpaired_files = _find_sidecar_files(batch, "--corrected", path, praat_class)
    if path and not corrections:
        raise click.UsageError(
            f"--corrected: no {praat_class} in {path} is named after a recording, as a.{praat_class} is after a.wav."
        )
    if path and not batch.options.is_single_file:
        message = f"Using a {praat_class} for {len(corrections)} of {len(batch.recordings)} recordings."
        if unpaired_files:
            message += f" No recording matches {len(unpaired_files)} more ({format_examples(unpaired_files)})."
        log_message(message)
    return corrections
