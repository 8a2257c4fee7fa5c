"""Declare and validate the options that several commands share."""

import os
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import click

from eggpro.cli.console import format_examples, log_message
from eggpro.cli.discovery import is_directory, is_special_file
from eggpro.formats.tracks import AllVoicedWarning
from eggpro.intervals import MAX_POINTS

EXISTING_PATH = click.Path(exists=True, path_type=Path)
FILE_SUFFIX_PATTERN = r"\.(?!v\d+$)[a-z][a-z0-9]*"  # matches .txt and .mp3, but not the end of run.2 or run.v2

BATCH_OPTIONS = (
    # With `readable=True`, one unreadable file would stop the whole batch.
    click.Argument(["inputs"], nargs=-1, required=True, type=click.Path(readable=False, path_type=Path)),
    click.Option(
        ["-o", "--output"], type=click.Path(readable=False), help="Output directory or, for one input, output file."
    ),
    click.Option(["--channel"], type=click.IntRange(0), help="The channel to analyse, counted from 0."),
    click.Option(["-j", "--jobs"], type=click.IntRange(1), help="Files to analyse in parallel.  [default: all cores]"),
    click.Option(["--overwrite"], is_flag=True, help="Replace existing results."),
    click.Option(["--resume"], is_flag=True, help="Keep existing results, compute the rest, and print the summary."),
    click.Option(["--as-typed"], is_flag=True, help="Put no apostrophe before text that starts with = + - or @."),
)
TABLE_OPTIONS = (
    click.Option(["--summary"], is_flag=True, help="Print the summary row even for a single file."),
    click.Option(
        ["--textgrid"],
        type=EXISTING_PATH,
        help="Print one row per labelled interval of this TextGrid, or of those in this directory.",
    ),
    click.Option(["--tier"], help="The TextGrid's tier, by name or number.  [default: all interval tiers]"),
    click.Option(
        ["--label"],
        metavar="REGEX",
        help="Only intervals whose label contains a match. '^a$' matches the label a alone.",
    ),
    click.Option(
        ["--points"],
        type=click.IntRange(1, MAX_POINTS),
        metavar="N",
        help="Print N rows per interval, at the centres of its N equal parts.",
    ),
    click.Option(
        ["--plot"], is_flag=True, help="Also write the figure NAME.png or, with --textgrid, one per interval."
    ),
)
LOAD_TRACK_OPTIONS = (
    click.Option(
        ["--hop", "hop_s"],
        type=click.FloatRange(0, 1, min_open=True),
        help="Frame step in seconds, for files that have F0 and no times.",
    ),
    click.Option(
        ["--f0-column"], metavar="COLUMN", help="The tracker's column of F0 in Hz: a header, or a number from 1."
    ),
    click.Option(
        ["--threshold"], type=click.FloatRange(0, 1), help="The tracker's frames are voiced only above this confidence."
    ),
)


def add_format_option(output_formats: Collection[str]) -> Callable[[Any], Any]:
    """Return a decorator that adds `--format`, with the choices `output_formats`, as the argument `output_format`."""
    return click.option(
        "-f",
        "--format",
        "output_format",
        type=click.Choice(list(output_formats), case_sensitive=False),
        help="[default: from --output, or csv]",
    )


@contextmanager
def log_load_warnings(threshold_option_name: str) -> Iterator[None]:
    """Log the block's warnings at its end: one line for all tracks that need a threshold, and one for each other."""
    with warnings.catch_warnings(record=True, action="always", category=AllVoicedWarning) as caught_warnings:
        yield
    all_voiced_paths = []
    for warning in caught_warnings:
        if isinstance(warning.message, AllVoicedWarning):
            all_voiced_paths.append(warning.message.path)
        else:
            log_message(f"Warning: {warning.message}")
    if all_voiced_paths:
        log_message(
            f"All frames count as voiced in {format_examples(all_voiced_paths)}. "
            f"To use the confidence column, pass {threshold_option_name}."
        )


@dataclass(frozen=True)
class BatchOptions:
    """The values of `BATCH_OPTIONS`."""

    inputs: Sequence[Path]
    output: str | None  # not a `Path`, which would drop the trailing slash that marks a directory
    channel: int | None
    jobs: int | None
    overwrite: bool
    resume: bool
    as_typed: bool

    @property
    def is_single_file(self) -> bool:
        """Whether the only input is a file."""
        return len(self.inputs) == 1 and not is_directory(self.inputs[0])


@dataclass(frozen=True)
class TableOptions(BatchOptions):
    """The values of `TABLE_OPTIONS`, and of the other options that select a table of `pitch` or `cycles`."""

    summary: bool
    textgrid: Path | None
    tier: str | None
    label: str | None
    points: int | None
    plot: bool
    corrected: Path | None
    output_format: str | None
    each_cycle: bool = False

    def __post_init__(self) -> None:
        for name, value in {"--tier": self.tier, "--label": self.label, "--points": self.points}.items():
            if value is not None and not self.textgrid:
                raise click.UsageError(f"{name} requires --textgrid.")
        if self.each_cycle and (self.points or not self.textgrid):
            raise click.UsageError("--each-cycle requires --textgrid, and cannot be combined with --points.")
        try:
            re.compile(self.label or "")
        except re.error as error:
            raise click.UsageError(f"--label must be a regular expression; got {self.label!r}: {error}.") from None

    @property
    def prints_full_result(self) -> bool:
        """Whether standard output gets one recording's frames or cycles, and not a summary or a table of intervals."""
        return self.is_single_file and self.output is None and not self.summary and not self.textgrid


class Destination(NamedTuple):
    """The parsed `--output`. At most one of `directory` and `file` is set."""

    directory: Path | None = None
    file: Path | None = None
    file_format: str | None = None  # from the suffix of `file`

    def resolve_format(self, option_name: str, requested_format: str | None) -> str:
        """Return the output format: that of `file`, else the value of the option `option_name`, else CSV."""
        if requested_format and self.file_format and requested_format != self.file_format:
            raise click.UsageError(f"{option_name} {requested_format} conflicts with --output {self.file}.")
        return self.file_format or requested_format or "csv"


def parse_destination(options: BatchOptions, output_formats: Collection[str]) -> Destination:
    """Interpret `--output` as a directory, or as a file whose suffix is one of `output_formats`."""
    output = options.output
    if output is None:
        return Destination()
    path = Path(output)
    if output == "-" or is_special_file(path):
        raise click.UsageError(f"--output must be a file or a directory; got {output}. Omit it to print the table.")
    exists = os.path.lexists(path)
    has_file_suffix = re.fullmatch(FILE_SUFFIX_PATTERN, path.suffix.lower()) and not output.endswith(("/", os.sep))
    if is_directory(path) or not (exists or has_file_suffix):
        return Destination(directory=path)
    advice = "" if exists else f" For a directory of that name, write {output}/"
    if not options.is_single_file:
        raise click.UsageError(f"--output must be a directory for several inputs; got {output}.{advice}")
    for output_format in output_formats:
        if path.suffix.lower() == f".{output_format.lower()}":
            return Destination(file=path, file_format=output_format)
    suffixes = " or .".join(output_formats)
    raise click.UsageError(f"--output must be a directory or a .{suffixes} file; got {output}.{advice}")
