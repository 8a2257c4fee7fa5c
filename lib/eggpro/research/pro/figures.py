"""Plot Figs 2 to 6 of the PRO paper."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from eggpro.display.style import BLUE, GREY
from eggpro.pitch.pro import BOUNDARY_HZ
from eggpro.research.evaluation.conditions import PAPER_NOISES
from eggpro.research.pro.scores import PUBLISHED_GROSS_ERRORS, GridScores
from eggpro.research.reporting.bootstrap import bootstrap_metric, filter_rows, tabulate_metric
from eggpro.research.reporting.figures import add_shared_legend, get_plot_style, plot_estimates
from eggpro.research.reporting.names import PAPER_SYSTEMS
from eggpro.util.arrays import Floats

HOP_MS = 10
NOISE_TITLES = {
    noise: f"({letter}) {'SSN' if noise == 'ssn' else noise.title()}" for letter, noise in zip("abcdef", PAPER_NOISES)
}
# The changes to a system's style that separate the three lines in a panel of Fig. 4, by corrector
CORRECTOR_STYLES: dict[str, dict[str, Any]] = {
    "": {"markersize": 6, "alpha": 0.55, "linewidth": 2.2},
    "DCNN": {"color": GREY, "marker": "x"},
    "PRO": {"markersize": 3.5, "markeredgecolor": "black", "markeredgewidth": 0.9},
}


def plot_mode_pitches(excerpts: Mapping[str, Floats]) -> Figure:
    """Plot Fig. 2: PEFAC's F0 in each of the first four modes.

    Parameters
    ----------
    excerpts : mapping of str to ndarray
        In Hz, `voiced/reference` of shape (n_frames,) and `voiced/mode_pitches` of shape (n_frames, 4).
    """
    times_ms = HOP_MS * np.arange(len(excerpts["voiced/reference"]))
    figure, _ = plt.subplots(2, 2, sharex=True, sharey=True, figsize=(8, 5))
    for index, (ax, f0_hz) in enumerate(zip(figure.axes, excerpts["voiced/mode_pitches"].T)):
        ax.plot(times_ms, excerpts["voiced/reference"], color="black", label="Reference")
        ax.plot(times_ms, f0_hz, "o", color=BLUE, label="PEFAC, babble at 0 dB")
        ax.set(title=f"({'abcd'[index]}) Mode {index + 1}", xlabel="Time (ms)", ylabel="F0 (Hz)", ylim=(40, 410))
        ax.label_outer()
    add_shared_legend(figure, 2)
    return figure


def plot_corrected_candidates(excerpts: Mapping[str, Floats]) -> Figure:
    """Plot Fig. 3: HHT-Amp's candidates before and after the correction.

    Parameters
    ----------
    excerpts : mapping of str to ndarray
        In Hz, `mended/reference` of shape (n_frames,), and `mended/candidates` and `mended/corrected` of shape
        (n_frames, 3).
    """
    before_hz, after_hz = excerpts["mended/candidates"], excerpts["mended/corrected"]
    times_ms = HOP_MS * np.arange(len(before_hz))
    panels = {"(a) HHT-Amp's candidates, babble at 0 dB": before_hz, "(b) After PRO": after_hz}
    figure, axes = plt.subplots(1, 2, sharey=True, figsize=(8, 3.8))
    for ax, (title, candidates_hz) in zip(axes, panels.items()):
        ax.plot(times_ms, excerpts["mended/reference"], color="black", label="Reference")
        for mode, marker in enumerate("ox+"):
            ax.plot(times_ms, candidates_hz[:, mode], marker, markersize=5, label=f"Mode {mode + 1}")
        ax.axhline(BOUNDARY_HZ, color=GREY, linestyle=":", label="200 Hz")
        ax.set(title=title, xlabel="Time (ms)", ylabel="F0 (Hz)", ylim=(40, 410))
        ax.label_outer()
    for frame, mode in np.argwhere(np.abs(after_hz - before_hz) > 1):
        axes[0].annotate(
            "",
            xy=(times_ms[frame], after_hz[frame, mode]),
            xytext=(times_ms[frame], before_hz[frame, mode]),
            arrowprops={"arrowstyle": "->", "color": GREY, "alpha": 0.35, "linewidth": 0.6},
        )
    add_shared_legend(figure, 5)
    return figure


def plot_forced_error_by_noise(counts: pd.DataFrame, systems: list[str], ylabel: str) -> Figure:
    """Plot the forced gross error and its interval against the SNR, with one panel for each noise.

    Parameters
    ----------
    counts : pandas.DataFrame
        The error counts of one corpus in the noise grid.
    systems : list of str
        Each gets one line.
    ylabel : str
    """
    figure, axes = _make_noise_panels(height=6.2)
    for noise, ax in axes.items():
        for system in systems:
            groups = filter_rows(counts, noise=noise, system=system).groupby("snr_db")
            errors = [bootstrap_metric(rows, "ge_forced") for _, rows in groups]
            plot_estimates(ax, groups.size().index, errors, **get_plot_style(system))
        ax.set(xlabel="SNR (dB)", ylabel=ylabel, xticks=counts["snr_db"].unique(), ylim=(0, 100))
        ax.label_outer()
    return figure


def plot_gross_error(scores: GridScores, metric: str = "ge") -> Figure:
    """Plot Fig. 4: the gross error on CSTR against the SNR, in a column for each noise and a row for each estimator.

    Parameters
    ----------
    scores : GridScores
    metric : {"ge", "ge_forced"}
        With "ge", the published values are added.
    """
    figure, axes = plt.subplots(3, len(PAPER_NOISES), sharex=True, sharey=True, figsize=(10, 8.6))
    ylabel = f"{'GE' if metric == 'ge' else 'Forced GE'} on {scores.corpora['fda']} (%)"
    published_errors = PUBLISHED_GROSS_ERRORS["fda", "helicopter", -15] if metric == "ge" else {}
    for index, system in enumerate(PAPER_SYSTEMS):
        corrector, _, estimator = system.rpartition(" + ")
        style, row = get_plot_style(system, **CORRECTOR_STYLES[corrector]), dict(zip(PAPER_NOISES, axes[index // 3]))
        for noise, ax in row.items():
            errors = [scores.estimate("fda", system, metric, noise=noise, snr_db=snr_db) for snr_db in scores.snrs_db]
            plot_estimates(ax, scores.snrs_db, errors, **style)
            ax.set(xlabel="SNR (dB)", ylabel=f"{estimator}\n{ylabel}", xticks=scores.snrs_db, ylim=(0, 100))
            ax.tick_params(labelsize=8)
            ax.grid(True, axis="y", alpha=0.3)
            ax.label_outer()
        if system in published_errors:
            style |= {"linestyle": "", "markerfacecolor": "none", "markersize": 8, "label": f"{system}, published"}
            row["helicopter"].plot(-15, published_errors[system], **style)
    for ax, title in zip(axes[0], NOISE_TITLES.values()):
        ax.set_title(title)
    lines = [line for ax in axes[:, PAPER_NOISES.index("helicopter")] for line in ax.lines]
    lines.sort(key=lambda line: line.get_label() not in PAPER_SYSTEMS)  # the published values come last
    figure.legend(handles=lines, loc="outside upper center", ncols=4 if published_errors else 3, handlelength=3.5)
    return figure


def plot_mae_boxes(scores: GridScores, corpus: str) -> Figure:
    """Plot Fig. 5 or 6: the mean absolute error of the nine systems, as boxes over the SNRs beside their mean.

    Parameters
    ----------
    scores : GridScores
    corpus : str
        One of `PAPER_CORPORA`.
    """
    rows = filter_rows(scores.grid, corpus=scores.corpora[corpus])
    errors_hz = tabulate_metric(rows, "mae", ["noise", "snr_db"]).filter(PAPER_SYSTEMS)
    colours = [get_plot_style(system)["color"] for system in PAPER_SYSTEMS]
    figure, axes = _make_noise_panels(height=6.8)
    for noise, ax in axes.items():
        sns.boxplot(errors_hz.loc[noise], ax=ax, palette=colours, whis=(0, 100), width=0.5, saturation=1)
        for box, hatch in zip(ax.patches, ["", "....", "////"] * 3):  # by corrector: none, DCNN and PRO
            box.set_hatch(hatch)
        means_hz = [scores.estimate(corpus, system, "mae", noise=noise) for system in PAPER_SYSTEMS]
        plot_estimates(ax, np.arange(len(means_hz)) + 0.42, means_hz, color="black", marker=".", linestyle="")
        ax.set(ylabel=f"MAE on {scores.corpora[corpus]} (Hz)", xlim=(-0.5, len(means_hz) - 0.3))
        ax.tick_params("x", rotation=90)
        ax.label_outer()
    figure.axes[0].set_ylim(bottom=0)
    return figure


def _make_noise_panels(height: float) -> tuple[Figure, dict[str, Any]]:
    """Return a figure that is `height` inches high, and its titled axes by noise."""
    figure, _ = plt.subplots(2, 3, sharex=True, sharey=True, figsize=(9, height))
    for title, ax in zip(NOISE_TITLES.values(), figure.axes):
        ax.set_title(title)
    return figure, dict(zip(PAPER_NOISES, figure.axes))
