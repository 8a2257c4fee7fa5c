"""Run one job per recording in parallel, continue after failures, and print the jobs' rows as one table."""

import os
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from eggpro.cli.console import add_path_prefix, format_error, handle_termination_signals, log_message, write_stdout
from eggpro.cli.discovery import InputFile, find_recordings, is_special_file
from eggpro.cli.manifest import Entry, Manifest, get_file_states
from eggpro.cli.options import BatchOptions, parse_destination
from eggpro.cli.outputs import OutputMismatchError, TemporaryOutputs, open_outputs
from eggpro.formats.csv_writer import format_columns_csv
from eggpro.intervals import Table
from eggpro.util.files import remove_stale_temporary_files
from eggpro.util.threads import count_available_cores, map_in_threads

OPTIONS_OUTSIDE_CACHE_KEY = ("inputs", "output", "jobs", "overwrite", "resume")  # they change no job's output
MAX_RESUME_PROBES = 3  # a single mismatch may be an edited file, and not other options

Row = dict[str, Any]


class JobResult(NamedTuple):
    """What one recording adds to standard output and to standard error."""

    table: Table  # its rows, without the column `file`
    messages: list[str]
    text: Iterable[str] | None = None  # printed instead: `table` if already formatted, or a single file's result


class Job(NamedTuple):
    """The work on one recording. Its files are known before it runs."""

    input_paths: Sequence[Path | None]  # besides the recording; None for an optional input that is not used
    output_paths: Sequence[Path]
    run: Callable[[TemporaryOutputs], JobResult]


JobFactory = Callable[[InputFile], Job]


class Batch:
    """The recordings of one command, and the destination of their results.

    Parameters
    ----------
    options : BatchOptions
    output_formats : collection of str
        The suffixes, without the dot, that a file in `--output` may have.
    skip_egg_files : bool
        Skip EGG files when searching directories.
    sidecar_suffixes : collection of str
        As in `discovery.find_files`.
    """

    def __init__(
        self,
        options: BatchOptions,
        output_formats: Collection[str],
        *,
        skip_egg_files: bool,
        sidecar_suffixes: Collection[str] = (),
    ) -> None:
        self.options = options
        self.destination = parse_destination(options, output_formats)
        self.recordings, self.input_directory = find_recordings(
            options.inputs, skip_egg_files=skip_egg_files, sidecar_suffixes=sidecar_suffixes
        )
        self.protected_paths = {os.path.realpath(recording.path) for recording in self.recordings}
        self._manifest: Manifest | None = None
        self._finished_outputs: list[Path] = []

    def run(self, make_job: JobFactory, default_directory: Path | None) -> None:
        """Run the job of each recording, and exit with status 1 if any fails.

        `default_directory` is where the jobs write without `--output`, or None if they then write no file.
        """
        options = self.options
        directory = self.destination.directory or default_directory
        if options.resume and directory is None and options.output is None:
            raise click.UsageError("--resume requires --output, which contains the results to keep.")
        interrupt_message = "Interrupted."
        if directory is not None and not options.is_single_file:
            context = click.get_current_context()
            settings = {name: value for name, value in context.params.items() if name not in OPTIONS_OUTSIDE_CACHE_KEY}
            self._manifest = Manifest(directory, settings | {"command": context.command.name})
            interrupt_message += " To continue, run the same command with --resume."
        with handle_termination_signals(interrupt_message):
            if self._manifest and options.resume and not options.overwrite:
                self._probe_existing_outputs(make_job)
            worker_count = options.jobs or count_available_cores()
            outcomes = map_in_threads(partial(self._process_recording, make_job), self.recordings, worker_count)
            failure_count = self._print_outcomes(outcomes)
        if options.resume or options.overwrite:
            remove_stale_temporary_files(self._finished_outputs)
        if self._manifest:
            self._manifest.close()
        if failure_count:
            if not options.is_single_file:
                log_message(f"{failure_count} of {len(self.recordings)} files failed.")
            sys.exit(1)

    def format_table(self, recording: InputFile, table: Table) -> Iterator[str]:
        """Format `table` as chunks of CSV, with the path of `recording` in a first column `file`."""
        row_count = len(next(iter(table.values())))
        file_column = np.array([str(recording.path)], object).repeat(row_count)
        return format_columns_csv({"file": file_column, **table}, escape_formulas=not self.options.as_typed)

    def _probe_existing_outputs(self, make_job: JobFactory) -> None:
        """Abort before adding any file if the first existing outputs all differ from those of this command."""
        mismatches = []
        for recording in self.recordings:
            try:
                job = make_job(recording)
                if any(path.exists() for path in job.output_paths):
                    self._run_or_restore_job(recording, job)
                    return
            except OutputMismatchError as error:
                mismatches.append(str(error))
                if len(mismatches) == MAX_RESUME_PROBES:
                    break
            except Exception:  # the main pass reports it
                continue
        if mismatches:
            raise click.ClickException(f"No file was written. {mismatches[0]}")

    def _process_recording(self, make_job: JobFactory, recording: InputFile) -> JobResult | str:
        """Return the result of the job of `recording`, or its error message."""
        try:
            job = make_job(recording)
            result = self._run_or_restore_job(recording, job)
        except Exception as error:  # no input file may stop the batch
            return format_error(error, recording.path)
        self._finished_outputs.extend(job.output_paths)
        return result

    def _run_or_restore_job(self, recording: InputFile, job: Job) -> JobResult:
        """Run `job`. With `--resume`, restore its result from the manifest instead if none of its files has changed."""
        if is_special_file(recording.path):
            raise ValueError(f"{recording.path} is a pipe or a device. Save the recording as a file first.")
        manifest = self._manifest
        input_states = get_file_states([recording.path, *job.input_paths])  # now, as they may change during the job
        if manifest and self.options.resume:
            entry = manifest.get_entry(manifest.compute_key(input_states + get_file_states(job.output_paths)))
            if entry:
                return JobResult({name: np.array(cells, object) for name, cells in entry.table.items()}, entry.messages)
        start_s = time.perf_counter()
        with open_outputs(job.output_paths, self.protected_paths, self.options) as outputs:
            result = job.run(outputs)
        if manifest:
            key = manifest.compute_key(input_states + get_file_states(job.output_paths))
            manifest.append_entry(Entry(key, time.perf_counter() - start_s, result.table, result.messages))
        return result

    def _print_outcomes(self, outcomes: Iterable[JobResult | str]) -> int:
        """Print the messages, and all tables under one header. Return the number of failures."""
        if not self.options.is_single_file and sys.stderr and sys.stderr.isatty():
            outcomes = _show_progress(outcomes, len(self.recordings))
        failure_count, is_header_printed = 0, False
        for recording, outcome in zip(self.recordings, outcomes, strict=True):
            if isinstance(outcome, str):
                failure_count += 1
                log_message(f"Error: {outcome}")
                continue
            for message in outcome.messages:
                log_message(add_path_prefix(recording.path, message))
            chunks = outcome.text or self.format_table(recording, outcome.table)
            write_stdout(["".join(chunks).partition("\n")[2]] if is_header_printed else chunks)
            is_header_printed = True
        return failure_count


def tabulate_rows(rows: Sequence[Row], column_names: Sequence[str] = ()) -> Table:
    """Convert `rows` to a table in which each cell keeps its type. The default columns are those of the first row."""
    return {name: np.array([row[name] for row in rows], object) for name in column_names or rows[0]}


def _show_progress(outcomes: Iterable[JobResult | str], total: int) -> Iterator[JobResult | str]:
    """Yield `outcomes` while showing a progress bar, which is cleared whenever the caller may print."""
    from tqdm import tqdm

    with tqdm(total=total, unit=" files") as progress_bar:
        for outcome in outcomes:
            progress_bar.update()
            with progress_bar.external_write_mode():
                yield outcome
