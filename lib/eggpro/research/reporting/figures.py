"""The style of every figure, and the plots that several notebooks use.

Colours are Okabe-Ito. Each system has one colour and marker, and the reference is black.
"""

from collections.abc import Iterable, Mapping
from itertools import cycle, pairwise, product
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

from eggpro.audio import SR
from eggpro.display.style import BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY, YELLOW
from eggpro.research.reporting.bootstrap import compute_interval
from eggpro.research.reporting.names import PROPOSED_SYSTEM, TRAINED_SYSTEM
from eggpro.util.arrays import Floats

PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, GREY, YELLOW)
SIGNAL_COLOUR = "white"  # of a box that is a signal, and not a processing step, in a block diagram
SYSTEM_STYLES = {  # colour and marker
    PROPOSED_SYSTEM: (RED, "*"),
    TRAINED_SYSTEM: ("black", "*"),
    "SHR": (ORANGE, "s"),
    "SWIPE": (GREEN, "^"),
    "HHT-Amp": (BLUE, "o"),
    "PEFAC": (GREY, "D"),
    "SwiftF0": (PINK, "v"),
    "Praat": (SKY, "P"),
    "Praat cc": (SKY, "X"),
    "DIO": (GREEN, "<"),
    "Harvest": (GREEN, ">"),
    "REAPER": (GREY, "h"),
    "pYIN": (GREY, "p"),
    "CREPE": (BLUE, "d"),
    "FCPE": (ORANGE, "D"),
    "PESTO": (BLUE, "s"),
}
CORRECTOR_LINE_STYLES = {"": "-", "DCNN": ":", "PRO": "--"}


def use_style() -> None:
    """Set the fonts, sizes and colours of all later figures."""
    plt.style.use(
        {
            "font.size": 9,
            "axes.titlesize": 9.5,
            "axes.titlelocation": "left",
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.prop_cycle": cycler(color=PALETTE),
            "lines.linewidth": 1.2,
            "lines.markersize": 4,
            "legend.frameon": False,
            "figure.constrained_layout.use": True,
            "savefig.dpi": 130,
            "pdf.fonttype": 42,  # TrueType; publishers reject the default, Type 3
            "image.cmap": "magma",
        }
    )


def get_plot_style(system: str, **overrides: Any) -> dict[str, Any]:
    """Return the keyword arguments of `Axes.plot` for `system`, updated with `overrides`.

    A corrected system, such as "PRO + SHR", has its estimator's colour and marker, and its corrector's line style.
    """
    corrector, _, estimator = system.rpartition(" + ")
    colour, marker = SYSTEM_STYLES.get(estimator, ("black", "."))
    return {
        "color": colour,
        "marker": marker,
        "linestyle": CORRECTOR_LINE_STYLES[corrector],
        "label": system,
    } | overrides


def add_shared_legend(figure: Figure, column_count: int, panel_index: int = 0) -> None:
    """Add the legend of the panel at `panel_index` above the whole figure, in `column_count` columns."""
    handles, labels = figure.axes[panel_index].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=column_count, handlelength=3.5)


def plot_estimates(ax: Axes, positions: ArrayLike, estimates: Iterable[Floats], **style: Any) -> None:
    """Plot bootstrap `estimates` at the x `positions`, with their 95% intervals. `style` is passed to `Axes.plot`."""
    values, lows, highs = np.transpose([[estimate[0], *compute_interval(estimate)] for estimate in estimates])
    (line,) = ax.plot(positions, values, **style)
    ax.vlines(positions, lows, highs, color=line.get_color(), linewidth=0.8, zorder=line.get_zorder())


def plot_stacked_signals(signals: Mapping[str, Floats], start_s: float, seconds: float) -> Figure:
    """Plot the same segment of several signals, one above the other.

    Parameters
    ----------
    signals : mapping of str to ndarray, shape (n_samples,)
        16 kHz signals, by the title of their panel.
    start_s, seconds : float
        The start and the duration of the segment, in seconds.
    """
    figure, _ = plt.subplots(len(signals), sharex=True, figsize=(8, 1 + len(signals)))
    for ax, (title, signal) in zip(figure.axes, signals.items()):
        indices = np.arange(len(signal))[round(start_s * SR) : round((start_s + seconds) * SR)]
        ax.plot(indices / SR, signal[indices], linewidth=0.7)
        ax.set_title(title)
    figure.axes[-1].set(xlabel="Time (s)", xlim=(start_s, start_s + seconds))
    return figure


def plot_training_curves(table: pd.DataFrame, columns: Mapping[str, str]) -> Figure:
    """Plot validation scores against the training step, with one line for each run.

    Parameters
    ----------
    table : pandas.DataFrame
        A training log, with the columns `run` and `step`.
    columns : mapping of str to str
        The axis label of each column to plot. Each gets a panel.
    """
    runs = table.groupby("run", sort=False)
    figure, _ = plt.subplots(1, len(columns), figsize=(9, 3.3 + len(runs) / 16))
    styles = cycle(product(("-", "--", ":"), PALETTE[:-1]))  # yellow is too faint for a line
    for (run, history), (line_style, colour) in zip(runs, styles):
        for ax, (column, label) in zip(figure.axes, columns.items()):
            ax.plot(history["step"], history[column], label=run, color=colour, linestyle=line_style, marker=".")
            ax.set(xlabel="Step", ylabel=label)
    add_shared_legend(figure, 5)
    return figure


def plot_block_diagram(boxes: Mapping[str, tuple[float, float, str, str]], chains: list[str]) -> Figure:
    """Plot labelled boxes that are joined by arrows.

    Parameters
    ----------
    boxes : mapping of str to tuple
        By name, each box's x (0 to 5), y (0.5 to 2), text and colour.
    chains : list of str
        Each is a sequence of names, separated by spaces. An arrow leads from each box to the next.
    """
    figure, ax = plt.subplots(figsize=(8.5, 2.4))
    ax.set(xlim=(-0.45, 5.65), ylim=(0.2, 2.5))
    ax.axis("off")
    frame = {"boxstyle": "round,pad=0.5", "edgecolor": GREY}
    patches = {
        name: ax.text(x, y, text, ha="center", va="center", bbox=frame | {"facecolor": (colour, 0.4)}).get_bbox_patch()
        for name, (x, y, text, colour) in boxes.items()
    }
    for chain in chains:
        for source, target in pairwise(chain.split()):
            arrow = {"arrowstyle": "-|>", "color": "black", "patchA": patches[source], "patchB": patches[target]}
            ax.annotate("", boxes[target][:2], boxes[source][:2], arrowprops=arrow)
    return figure
