"""Plot a long recording in several rows of one figure, so that each phrase stays legible."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from eggpro.audio import Recording
from eggpro.display.style import BLUE, LEGEND_STYLE, ORANGE
from eggpro.display.waveforms import compute_envelope
from eggpro.util.arrays import Floats

MAX_SINGLE_ROW_S = 20  # a longer recording gets an overview
ROW_DURATIONS_S = (10, 20, 30)  # longer rows are multiples of a minute
MAX_ROWS = 30
COLUMNS_PER_ROW = 1700  # about one per pixel
WIDTH, ROW_HEIGHT, TOP_MARGIN, BOTTOM_MARGIN = 14, 1.05, 0.7, 0.55  # inches
DEFAULT_F0_RANGE_HZ = (75, 300)  # if no frame is voiced


def plot_overview(recording: Recording, times_s: Floats, f0_hz: Floats, open_quotients: Floats | None = None) -> Figure:
    """Plot F0 over the waveform in rows that share a logarithmic axis, with `open_quotients` on a second axis.

    All arrays have shape (n_points,). The F0 axis excludes the most extreme 1% of values, which are clipped to it.
    """
    min_row_s = recording.duration_s / MAX_ROWS
    row_s = next((row_s for row_s in ROW_DURATIONS_S if row_s >= min_row_s), 60 * math.ceil(min_row_s / 60))
    row_count = max(1, math.ceil(recording.duration_s / row_s - 1 / COLUMNS_PER_ROW))
    height = row_count * ROW_HEIGHT + TOP_MARGIN + BOTTOM_MARGIN
    figure = Figure((WIDTH, height))
    figure.subplots_adjust(
        left=0.055, right=0.955, top=1 - TOP_MARGIN / height, bottom=BOTTOM_MARGIN / height, hspace=0.3
    )
    axes = figure.subplots(row_count, squeeze=False)[:, 0]

    frame_length = max(1, round(row_s * recording.sr / COLUMNS_PER_ROW))
    envelope = compute_envelope(recording.read(), frame_length)
    envelope -= np.median(envelope.mean(axis=0))
    envelope = 0.5 + 0.5 * envelope / (np.percentile(np.abs(envelope), 99.9) or 1)  # as a fraction of a row's height
    envelope_times_s = (np.arange(envelope.shape[1]) + 0.5) * frame_length / recording.sr
    voiced_f0_hz = f0_hz[f0_hz > 0]
    low_hz, high_hz = np.percentile(voiced_f0_hz, [0.5, 99.5]) if len(voiced_f0_hz) else DEFAULT_F0_RANGE_HZ
    low_hz, high_hz = low_hz / 1.15, high_hz * 1.15

    for row, ax in enumerate(axes):
        time_range = (row * row_s, (row + 1) * row_s)
        frames = slice(*np.searchsorted(envelope_times_s, time_range))
        ax.fill_between(
            envelope_times_s[frames],
            *envelope[:, frames],
            transform=ax.get_xaxis_transform(),
            color="0.85",
            linewidth=0.3,
        )
        points = slice(*np.searchsorted(times_s, time_range))
        if open_quotients is not None:
            quotient_ax = ax.twinx()
            _plot_points(quotient_ax, times_s[points], open_quotients[points], ORANGE)
            quotient_ax.set(ylim=(0, 1), yticks=[0, 0.5, 1])
            quotient_ax.tick_params(labelsize=8)
        _plot_points(ax, times_s[points], np.clip(f0_hz[points], 1.02 * low_hz, high_hz / 1.02), BLUE)
        _format_row(ax, time_range, low_hz, high_hz)
    axes[-1].set_xlabel("Time (s)")
    if open_quotients is not None:
        labels = {BLUE: "F0", ORANGE: "Hybrid open quotient (right axis)"}
        handles = [Line2D([], [], marker="o", linestyle="", color=colour, label=labels[colour]) for colour in labels]
        axes[0].legend(handles=handles, **LEGEND_STYLE)
    return figure


def _plot_points(ax: Axes, times_s: Floats, values: Floats, colour: str) -> None:
    """Plot `values` as small dots."""
    ax.plot(times_s, values, ".", markersize=3, markeredgewidth=0, color=colour)


def _format_row(ax: Axes, time_range: tuple[int, int], low_hz: float, high_hz: float) -> None:
    """Set the limits of a row, and three F0 ticks with two significant digits."""
    ticks_hz = [float(f"{tick_hz:.2g}") for tick_hz in np.geomspace(1.1 * low_hz, high_hz / 1.1, 3)]
    ax.set(xlim=time_range, yscale="log", ylim=(low_hz, high_hz))
    ax.set_ylabel("F0 (Hz)", fontsize=8)
    ax.set_yticks(ticks_hz, [f"{tick_hz:g}" for tick_hz in ticks_hz])
    ax.minorticks_off()
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.tick_params(labelsize=8)
    ax.grid(axis="y", linewidth=0.4)
