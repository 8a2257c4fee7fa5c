"""Plot an EGG and its derivative with closures and openings, above its F0 and open quotients."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from eggpro.display.overview import MAX_SINGLE_ROW_S, plot_overview
from eggpro.display.style import BLUE, GREEN, GREY, LEGEND_STYLE, ORANGE, PINK, RED
from eggpro.display.waveforms import iter_segments, plot_waveform
from eggpro.egg.cycles import POLARITY_SIGNS, Cycles
from eggpro.egg.measurement import compute_smoothing_radius
from eggpro.egg.peakdet import compute_smoothed_derivative
from eggpro.util.arrays import Floats

MARGINS = {"left": 0.08, "right": 0.98, "top": 0.9, "bottom": 0.075, "hspace": 0.22}
MAX_LARGE_MARKERS = 150  # closures
MAX_SEGMENT_SAMPLES = 1 << 22  # a longer segment is resampled to a lower rate
MIN_F0_AXIS_FRACTION = 0.1  # of the median F0, so that a steady voice looks steady
# The label, colour and marker of each column.
QUOTIENT_STYLES = {
    "open_quotient": ("Derivative's minimum", BLUE, "v"),
    "open_quotient_peaks": ("Derivative's peaks", GREEN, "+"),
    "open_quotient_hybrid": ("Hybrid", ORANGE, "o"),
    "open_quotient_threshold": ("Threshold", PINK, "x"),
}


def plot_cycles(result: Cycles, *, start_s: float | None = None, end_s: float | None = None) -> Figure:
    """Plot the EGG, its derivative, F0 and the open quotients.

    Parameters
    ----------
    result : Cycles
        A result of `measure_cycles`.
    start_s, end_s : float, optional
        The time range in seconds; by default the whole recording. Without either, a recording longer than 20 s is
        plotted in rows, with only its F0 and its hybrid quotient.

    Returns
    -------
    Figure
    """
    if start_s is None and end_s is None and result.seconds > MAX_SINGLE_ROW_S:
        columns = result.columns
        return plot_overview(result.recording, result.starts, columns["f0_hz"], columns["open_quotient_hybrid"])
    time_range = (0 if start_s is None else start_s, result.seconds if end_s is None else end_s)
    return next(plot_cycle_segments(result, [time_range]))


def plot_cycle_segments(result: Cycles, time_ranges: Sequence[tuple[float, float]]) -> Iterator[Figure]:
    """Plot several segments as `plot_cycles` does, in one pass over the recording.

    Parameters
    ----------
    result : Cycles
        A result of `measure_cycles`.
    time_ranges : sequence of (float, float)
        The start and end of each segment in seconds, sorted by start.

    Yields
    ------
    Figure
        One for each segment.
    """
    for start_s, end_s in time_ranges:
        if not -np.inf < start_s < end_s < np.inf:
            raise ValueError(f"start_s must be less than end_s, and both finite; got {start_s=:g}, {end_s=:g}.")
    max_duration_s = max((min(end_s, result.seconds) - max(start_s, 0) for start_s, end_s in time_ranges), default=0)
    sr = result.recording.sr
    if max_duration_s * sr > MAX_SEGMENT_SAMPLES:
        sr = int(MAX_SEGMENT_SAMPLES / max_duration_s) + 1
    index_ranges = [(max(0, int(start_s * sr)), max(0, int(end_s * sr) + 2)) for start_s, end_s in time_ranges]
    segments = iter_segments(result.recording.iter_blocks(sr), index_ranges)
    for time_range, (start, _), samples in zip(time_ranges, index_ranges, segments):
        yield _plot_segment(result, time_range, POLARITY_SIGNS[result.polarity] * samples, start / sr, sr)


def _plot_segment(result: Cycles, time_range: tuple[float, float], egg: Floats, egg_start_s: float, sr: int) -> Figure:
    """Return the figure of `time_range`. `egg` contains its samples at `sr`, from `egg_start_s` on."""
    figure = Figure((11, 7.5))
    axes = figure.subplots(4, sharex=True, height_ratios=(1.3, 1.3, 1, 1), gridspec_kw=MARGINS)
    egg_ax, derivative_ax, f0_ax, quotient_ax = axes
    rows = slice(np.searchsorted(result.ends, time_range[0]), np.searchsorted(result.starts, time_range[1]))
    columns = {name: column[rows] for name, column in result.columns.items()}
    closures_s = result.closures[slice(*np.searchsorted(result.closures, time_range))]
    size = 5 if len(closures_s) <= MAX_LARGE_MARKERS else 2.5

    if len(egg) > 1:  # a TextGrid may be longer than its recording
        derivative = sr * compute_smoothed_derivative(egg, compute_smoothing_radius(sr, result.config.smoothing_s))
        events = (closures_s, "Closures", RED, "^"), (columns["opening_s"], "Openings", BLUE, "v")
        for ax, curve, start_s in ((egg_ax, egg, egg_start_s), (derivative_ax, derivative, egg_start_s + 0.5 / sr)):
            plot_waveform(ax, curve, sr, start_s=start_s, colour=GREY)
            for times_s, label, colour, marker in events:
                values = np.interp((times_s - start_s) * sr, np.arange(len(curve)), curve)
                ax.plot(times_s, values, marker, color=colour, markersize=size, markeredgewidth=0, label=label)
        egg_ax.legend(**LEGEND_STYLE)
    egg_ax.set_ylabel("EGG" if result.polarity == "rising" else "EGG, inverted")
    egg_ax.set_title(f"Polarity: {result.polarity}", loc="left", fontsize=9)
    derivative_ax.set_ylabel("Derivative (1/s)")

    centres_s, f0_hz = (columns["time_s"] + columns["end_s"]) / 2, columns["f0_hz"]
    f0_ax.plot(centres_s, f0_hz, "o", color="black", markersize=0.7 * size, markeredgewidth=0)
    if len(f0_hz):
        margin_hz = max(0.1 * np.ptp(f0_hz), MIN_F0_AXIS_FRACTION / 2 * np.median(f0_hz))
        f0_ax.set_ylim(max(0, f0_hz.min() - margin_hz), f0_hz.max() + margin_hz)
    f0_ax.yaxis.set_major_locator(MaxNLocator(4))
    f0_ax.set_ylabel("F0 (Hz)")
    f0_ax.grid(axis="y", linewidth=0.4)

    for name, (label, colour, marker) in QUOTIENT_STYLES.items():
        quotient_ax.plot(centres_s, columns[name], marker, color=colour, markersize=size, fillstyle="none", label=label)
    quotient_ax.legend(**LEGEND_STYLE)
    if result.warning_message:
        quotient_ax.set_title("This is clipped, or does not look like an EGG", loc="left", fontsize=9, color=RED)
    quotient_ax.set(xlim=time_range, ylim=(0, 1), xlabel="Time (s)", ylabel="Open quotient")
    quotient_ax.ticklabel_format(axis="x", useOffset=False)
    quotient_ax.grid(axis="y", linewidth=0.4)
    figure.align_ylabels()
    return figure
