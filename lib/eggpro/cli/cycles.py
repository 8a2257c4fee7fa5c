"""The command `eggpro cycles`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
import numpy as np

from eggpro.api.cycles import POLARITIES, measure_cycles, validate_cycle_options
from eggpro.cli.batch import Row
from eggpro.cli.figures import TimeRange
from eggpro.cli.options import BATCH_OPTIONS, EXISTING_PATH, TABLE_OPTIONS, TableOptions, add_format_option
from eggpro.cli.tables import Analysis, run_table_command
from eggpro.egg.config import CycleConfig
from eggpro.egg.peakdet import PEAK_METHODS
from eggpro.formats.csv_writer import format_columns_csv
from eggpro.formats.praat import Interval, format_point_process
from eggpro.intervals import CYCLE_TIME_COLUMNS, Table, tabulate_cycle_points, tabulate_labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from eggpro.egg.cycles import Cycles

OUTPUT_FORMATS = ("csv", "PointProcess")


@click.command(params=[*BATCH_OPTIONS, *TABLE_OPTIONS])
@click.option("--each-cycle", is_flag=True, help="With --textgrid, print one row per cycle, with its interval's label.")
@click.option(
    "--corrected", type=EXISTING_PATH, help="Take closures from this PointProcess, or from those in this directory."
)
@add_format_option(OUTPUT_FORMATS)
@click.option(
    "-m",
    "--method",
    type=click.Choice(PEAK_METHODS),
    default="barycentre",
    show_default=True,
    help="Peakdet's rule for double peaks.",
)
@click.option(
    "--fmin", default=CycleConfig.fmin, show_default=True, help="Lowest F0 in Hz. Longer periods count as unvoiced."
)
@click.option(
    "--fmax", default=CycleConfig.fmax, show_default=True, help="Highest F0 in Hz. Closer peaks count as one closure."
)
@click.option(
    "--polarity",
    type=click.Choice(POLARITIES),
    default="auto",
    show_default=True,
    help="The direction of the EGG when the vocal folds close.",
)
@click.option(
    "--level",
    default=CycleConfig.level,
    help="Fraction of a cycle's amplitude range for the hybrid and threshold quotients.  [default: 3/7]",
)
@click.option(
    "--smoothing",
    "smoothing_s",
    type=float,
    help="Smoothing window for detecting openings, in seconds.  [default: depends on the noise]",
)
@click.option("--force", is_flag=True, help="Report quotients even for a clipped EGG, a dEGG or another signal.")
def cycles(force: bool, **values: Any) -> None:
    """Measure each glottal cycle of a recorded EGG.

    One file prints one row per cycle. Several print a summary with one row per file.

    \b
    eggpro cycles egg.wav > cycles.csv
    eggpro cycles session/ --channel 1 -o cycles/ > summary.csv
    eggpro cycles stereo.wav --channel 1 --textgrid stereo.TextGrid --points 10
    eggpro cycles egg.wav -o egg.PointProcess --plot
    eggpro cycles egg.wav --corrected egg.PointProcess > cycles.csv
    """
    method_options = {name: values.pop(name) for name in ("method", "fmin", "fmax", "polarity", "level", "smoothing_s")}
    options = TableOptions(**values)
    try:
        validate_cycle_options(**method_options)
    except ValueError as error:
        raise click.UsageError(str(error)) from None

    def analyse_recording(path: Path, closures_path: Path | None) -> tuple[Analysis, list[str]]:
        result = measure_cycles(path, channel=options.channel, closures=closures_path, force=force, **method_options)
        if force:
            result = replace(result, warning_message=None)  # figures would show it too
        messages = []
        if result.warning_message:
            messages.append(result.warning_message)
        elif options.prints_full_result and len(result.closures):  # every other table has a column for it
            messages.append(f"The polarity is {result.polarity}.")
        return _CycleAnalysis(result, options), messages

    run_table_command(
        analyse_recording,
        options,
        output_formats=OUTPUT_FORMATS,
        correction_class="PointProcess",
        skip_egg_files=False,
        name_suffix=".cycles",
    )


class _CycleAnalysis(NamedTuple):
    """The `Analysis` of glottal cycles."""

    cycles: Cycles
    options: TableOptions

    def format_result(self, output_format: str) -> Iterable[str]:
        if output_format == "PointProcess":
            return format_point_process(self.cycles.closures, self.cycles.seconds)
        return format_columns_csv(self.cycles.columns)

    def summarise(self, start_s: float, end_s: float) -> Row:
        first, stop = np.searchsorted(self.cycles.columns["time_s"], [start_s, end_s])
        row: Row = {"cycles": int(stop - first)}
        for name, column in self.cycles.columns.items():
            if name not in CYCLE_TIME_COLUMNS:
                values = column[first:stop]
                row[f"median_{name}"] = np.nan if np.isnan(values).all() else np.nanmedian(values)
        return row | {"polarity": self.cycles.polarity}

    def tabulate_details(self, intervals: Sequence[Interval]) -> Table:
        columns = self.cycles.columns
        if self.options.points:
            table = tabulate_cycle_points(columns, intervals, self.options.points)
        else:
            table = columns | tabulate_labels(columns["time_s"], intervals)
        if "label" not in table and not self.options.is_single_file:  # the columns would differ from file to file
            raise ValueError("Its TextGrid has labels on several tiers. Select one with --tier.")
        return table | {"polarity": np.array([self.cycles.polarity], object).repeat(len(table["time_s"]))}

    def plot_figures(self, time_ranges: list[TimeRange]) -> Iterator[Figure]:
        from eggpro.display.cycles import plot_cycle_segments, plot_cycles

        if time_ranges:
            yield from plot_cycle_segments(self.cycles, time_ranges)
        else:
            yield plot_cycles(self.cycles)
