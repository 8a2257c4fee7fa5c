"""The command `eggpro score`."""

import sys
import unicodedata
from collections import defaultdict
from pathlib import Path

import click

from eggpro.cli.batch import Row
from eggpro.cli.console import format_error, format_examples, log_message, write_stdout
from eggpro.cli.discovery import find_files
from eggpro.cli.options import EXISTING_PATH, LOAD_TRACK_OPTIONS, log_load_warnings
from eggpro.formats.csv_writer import format_rows_csv
from eggpro.formats.tracks import load_track
from eggpro.metrics import Scores, compute_scores, count_errors, pool_scores

TRACK_SUFFIXES = (".csv", ".tsv", ".txt", ".f0", ".f0ref", ".json", ".pitchtier", ".pitch")

FilePair = tuple[list[Path], list[Path]]  # the references and the estimates with one name; valid with one of each


@click.command(params=[*LOAD_TRACK_OPTIONS])
@click.argument("reference", type=EXISTING_PATH)
@click.argument("estimate", type=EXISTING_PATH)
@click.option("--skip-empty", is_flag=True, help="An empty cell in a reference is unknown, and not unvoiced.")
@click.option("--reference-f0-column", metavar="COLUMN", help="As --f0-column, for the reference.")
@click.option("--reference-threshold", type=click.FloatRange(0, 1), help="As --threshold, for the reference.")
def score(
    reference: Path,
    estimate: Path,
    hop_s: float | None,
    skip_empty: bool,
    f0_column: str | None,
    threshold: float | None,
    reference_f0_column: str | None,
    reference_threshold: float | None,
) -> None:
    """Score any tracker's output against references, with the papers' metrics.

    Give two files, or two directories whose files have the same names apart from the suffixes. The last row pools
    all frames, and is omitted if any file failed.

    \b
    eggpro score reference.csv estimate.csv
    eggpro score references/ tracks/ > scores.csv
    eggpro score reference.Pitch crepe.f0.csv --threshold 0.5
    eggpro score reference.csv reaper.f0 --f0-column 3
    """
    if reference.is_dir() != estimate.is_dir():
        raise click.UsageError(
            f"REFERENCE and ESTIMATE must be two files or two directories; got {reference} and {estimate}."
        )
    pairs = _match_tracks(reference, estimate) if reference.is_dir() else [([reference], [estimate])]
    error_counts = {}
    with log_load_warnings("--threshold (for a reference, --reference-threshold)"):
        for reference_paths, estimate_paths in pairs:
            path = reference_paths[0]  # the file that an error message names
            try:
                _validate_pair(reference_paths, estimate_paths)
                reference_track = load_track(
                    path,
                    hop_s=hop_s,
                    skip_empty=skip_empty,
                    f0_column=reference_f0_column,
                    threshold=reference_threshold,
                )
                path = estimate_paths[0]
                estimate_track = load_track(path, hop_s=hop_s, f0_column=f0_column, threshold=threshold)
                error_counts[path] = count_errors(reference_track, estimate_track)
            except Exception as error:  # no input file may stop the batch
                log_message(f"Error: {format_error(error, path)}")
    rows = [_make_row(str(path), compute_scores(counts)) for path, counts in error_counts.items()]
    failure_count = len(pairs) - len(rows)
    if reference.is_dir() and not failure_count:
        rows.append(_make_row("all", pool_scores(list(error_counts.values()))))
    write_stdout(format_rows_csv(rows))
    if failure_count:
        if reference.is_dir():
            log_message(f"{failure_count} of {len(pairs)} references were not scored, so there is no pooled row.")
        sys.exit(1)


def _match_tracks(reference_directory: Path, estimate_directory: Path) -> list[FilePair]:
    """Return one pair for each reference name, and log the estimates without a reference."""
    references, estimates = _find_tracks(reference_directory), _find_tracks(estimate_directory)
    unpaired_paths = [path for name, paths in estimates.items() if name not in references for path in paths]
    if unpaired_paths:
        log_message(
            f"Skipped estimates without a reference: {len(unpaired_paths)} ({format_examples(unpaired_paths)})."
        )
    return [(paths, estimates.get(name, [])) for name, paths in references.items()]


def _find_tracks(directory: Path) -> dict[str, list[Path]]:
    """Group the tracks in `directory` by name: `a.csv`, `a.f0.csv` and `a.PitchTier` all have the name `a`."""
    paths_by_name = defaultdict(list)
    description = f"{', '.join(TRACK_SUFFIXES)} file"
    for path in find_files([directory], TRACK_SUFFIXES, description, exclude={"manifest.csv": "corpus manifests"}):
        name = path.relative_to(directory).with_suffix("").as_posix().removesuffix(".f0")
        paths_by_name[unicodedata.normalize("NFC", name)].append(path)  # macOS may store an accent as a code point
    return paths_by_name


def _validate_pair(reference_paths: list[Path], estimate_paths: list[Path]) -> None:
    """Raise `ValueError` unless there is exactly one reference and one estimate."""
    if not estimate_paths:
        raise ValueError(f"{reference_paths[0]} has no estimate of the same name.")
    if len(reference_paths) > 1 or len(estimate_paths) > 1:
        paths = ", ".join(map(str, reference_paths + estimate_paths))
        raise ValueError(f"Expected one reference and one estimate per name; got {paths}.")


def _make_row(name: str, scores: Scores) -> Row:
    """Return `scores` as a row whose column names have units: mean absolute errors in Hz, and rates in percent."""
    row: Row = {"file": name}
    for metric, value in vars(scores).items():
        if "mae" in metric:
            row[f"{metric}_hz"] = value
        else:
            row[f"{metric}_percent"] = 100 * value
    return row
