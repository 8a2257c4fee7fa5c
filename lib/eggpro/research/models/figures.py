"""Plot the comparison of our tracker with the baselines, from the scores of notebook 09."""

from collections.abc import Iterable, Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from eggpro.research.corpora.noise import NEAR_FIELD, RECORDED
from eggpro.research.evaluation.conditions import CLEAN, CONDITIONS, PAPER_NOISES, ROOM
from eggpro.research.reporting.bootstrap import bootstrap_metric, filter_rows
from eggpro.research.reporting.figures import add_shared_legend, get_plot_style, plot_estimates
from eggpro.research.reporting.names import PROPOSED_SYSTEM, TRAINED_SYSTEM
from eggpro.util.arrays import Floats

NOISE_GRID_SYSTEMS = (PROPOSED_SYSTEM, TRAINED_SYSTEM, "SwiftF0", "Praat", "PEFAC", "PRO + HHT-Amp")
THRESHOLD_SYSTEMS = (PROPOSED_SYSTEM, TRAINED_SYSTEM, "SwiftF0", "FCPE", "PESTO")  # they have a voicing threshold
CONDITION_SYSTEMS = (*THRESHOLD_SYSTEMS, "Praat", "REAPER")
ROOM_LABELS = {RECORDED: "recorded rooms", NEAR_FIELD: "simulated near-field rooms"}
FIELD_LABELS = {NEAR_FIELD: "Near field", RECORDED: "Far field"}
CONDITION_NAMES = tuple(condition or CLEAN for condition in CONDITIONS)  # as in the stored scores
DRY_CONDITIONS = tuple(name for name in CONDITION_NAMES if ROOM not in name)
ROOM_CONDITIONS = tuple(name for name in CONDITION_NAMES if ROOM in name)
MARKER_SPACING = 0.1  # between the systems of one category, in units of the distance between categories


def estimate_mean_f1(rows: pd.DataFrame, names: Iterable[str] = CONDITION_NAMES) -> Floats:
    """Return a bootstrap estimate of the mean pitch F1 (%) over the conditions `names`, for one system's `rows`."""
    return np.mean([bootstrap_metric(filter_rows(rows, condition=name), "f1") for name in names], axis=0)


def estimate_f1_by_field(rows: pd.DataFrame, drr_db: Mapping[str, float]) -> dict[str, Floats]:
    """Estimate the pitch F1 (%) on clean speech, in the four dry conditions, and in the four with each kind of room.

    Parameters
    ----------
    rows : pandas.DataFrame
        One system's rows of `conditions.csv.gz`.
    drr_db : mapping of str to float
        The median direct-to-reverberant ratio (DRR) of each kind of room in `rows`.

    Returns
    -------
    dict
        The bootstrap estimates, by a heading that includes the DRR.
    """
    dry_rows = filter_rows(rows, rooms=NEAR_FIELD)  # every kind of room has a copy of the dry conditions
    estimates = {"Clean": estimate_mean_f1(dry_rows, [CLEAN]), "Dry": estimate_mean_f1(dry_rows, DRY_CONDITIONS)}
    for room_kind, label in FIELD_LABELS.items():
        if room_kind in drr_db:
            heading = f"{label}, DRR {drr_db[room_kind]:+.0f} dB"
            estimates[heading] = estimate_mean_f1(filter_rows(rows, rooms=room_kind), ROOM_CONDITIONS)
    return estimates


def describe_conditions(conditions: pd.DataFrame) -> str:
    """Name the corpora and the one kind of room in `conditions`, for a title."""
    (room_kind,) = conditions["rooms"].unique()
    return f"on {' and '.join(conditions['corpus'].unique())} with {ROOM_LABELS[room_kind]}"


def select_fully_scored(conditions: pd.DataFrame, systems: Iterable[str]) -> list[str]:
    """Return those of `systems` that were evaluated on every utterance. The others need a paired comparison."""
    row_counts = conditions["system"].value_counts()
    return [system for system in systems if row_counts.get(system) == row_counts[PROPOSED_SYSTEM]]


def plot_summary(conditions: pd.DataFrame, drr_db: Mapping[str, float], scores: pd.DataFrame, corpus: str) -> Figure:
    """Plot the estimates of `estimate_f1_by_field`, and the forced gross error against the SNR, with intervals.

    Parameters
    ----------
    conditions : pandas.DataFrame
        The contents of `conditions.csv.gz`.
    drr_db : mapping of str to float
        The median direct-to-reverberant ratio of each kind of room.
    scores : pandas.DataFrame
        Error counts by system, corpus, noise and SNR, as in `pitch.csv.gz`.
    corpus : str
        The corpus of the second panel.
    """
    figure, (f1_ax, error_ax) = plt.subplots(1, 2, figsize=(10, 3.9), width_ratios=[5, 3])
    systems = select_fully_scored(conditions, CONDITION_SYSTEMS)
    for index, system in enumerate(systems):
        f1 = estimate_f1_by_field(filter_rows(conditions, system=system), drr_db)
        positions = np.arange(len(f1)) + MARKER_SPACING * (index - (len(systems) - 1) / 2)
        plot_estimates(f1_ax, positions, f1.values(), **_get_highlight_style(system, linestyle=""))
    f1_ax.set_xticks(range(len(f1)), [heading.replace(", ", "\n") for heading in f1])
    f1_ax.set(
        title=f"(a) On {' and '.join(conditions['corpus'].unique())}, with 95% intervals; higher is better",
        ylabel="Pitch F1 (%)",
        ylim=(0, 100),
    )
    f1_ax.legend(ncols=3, loc="lower left")
    noisy_rows = filter_rows(scores, corpus=corpus, noise=PAPER_NOISES)
    for system in NOISE_GRID_SYSTEMS:
        groups = filter_rows(noisy_rows, system=system).groupby("snr_db")
        if errors := {snr_db: bootstrap_metric(rows, "ge_forced") for snr_db, rows in groups}:
            plot_estimates(error_ax, np.array(list(errors)), errors.values(), **_get_highlight_style(system))
    error_ax.set(
        title=f"(b) Six noises, on {corpus}; lower is better",
        xlabel="SNR (dB)",
        ylabel="Forced gross error (%)",
        xticks=noisy_rows["snr_db"].unique(),
        ylim=(0, None),
    )
    error_ax.legend()
    return figure


def plot_voicing_tradeoff(thresholds: pd.DataFrame, conditions: pd.DataFrame) -> Figure:
    """Plot the false alarm rate of voicing against its miss rate, over all thresholds.

    Parameters
    ----------
    thresholds : pandas.DataFrame
        The contents of `thresholds.csv.gz`, which give the curves.
    conditions : pandas.DataFrame
        The rows of `conditions.csv.gz` for one kind of room, which give the markers at the tuned settings.
    """
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.9), sharey=True)
    systems = select_fully_scored(conditions, CONDITION_SYSTEMS)
    panels = {
        f"(a) Clean, on {' and '.join(conditions['corpus'].unique())}": [CLEAN],
        f"(b) The other seven conditions, with {ROOM_LABELS[conditions['rooms'].iloc[0]]}": [
            condition for condition in CONDITION_NAMES if condition != CLEAN
        ],
    }
    for ax, (title, condition_names) in zip(axes, panels.items()):
        for system in systems:
            rows = filter_rows(conditions, system=system, condition=condition_names)
            ax.plot(*_compute_voicing_error_rates(rows, "system"), **_get_highlight_style(system, linestyle=""))
            if system in THRESHOLD_SYSTEMS:
                rows = filter_rows(thresholds, system=system, condition=condition_names)
                ax.plot(*_compute_voicing_error_rates(rows, "threshold"), color=get_plot_style(system)["color"])
        ax.set(title=title, xlabel="Voiced frames missed (%)", xlim=(0, 50), ylim=(0, 50))
    axes[0].set_ylabel("Unvoiced frames called voiced (%)")
    add_shared_legend(figure, len(systems))
    return figure


def plot_reliability(calibration: pd.DataFrame) -> Figure:
    """Plot a reliability diagram: the fraction of voiced frames against our tracker's confidence.

    Parameters
    ----------
    calibration : pandas.DataFrame
        The contents of `calibration.csv`: sums by condition and by confidence bin (`tenth`).
    """
    figure, ax = plt.subplots(figsize=(4.6, 4.2))
    ax.plot([0, 1], [0, 1], ":", color="black", label="Perfect")
    for condition, rows in calibration.groupby("condition"):
        totals = rows.groupby("tenth")[["frames", "confidence", "voiced"]].sum()
        calibration_error = (totals["confidence"] - totals["voiced"]).abs().sum() / totals["frames"].sum()
        ax.plot(
            totals["confidence"] / totals["frames"],
            totals["voiced"] / totals["frames"],
            "o-",
            label=f"{condition} (mean gap {calibration_error:.3f})",
        )
    ax.set(xlabel="Confidence", ylabel="Fraction of frames that are voiced in the reference")
    ax.legend()
    return figure


def _compute_voicing_error_rates(rows: pd.DataFrame, by: str) -> tuple[pd.Series, pd.Series]:
    """Return the miss rate and the false alarm rate, in percent, for each value of the column `by`."""
    totals = rows.groupby(by).sum(numeric_only=True)
    misses = totals["voiced"] - totals["both"]
    false_alarms = totals["voicing_errors"] - misses
    return 100 * misses / totals["voiced"], 100 * false_alarms / (totals["frames"] - totals["voiced"])


def _get_highlight_style(system: str, **overrides: Any) -> dict[str, Any]:
    """Return `get_plot_style`, with a larger marker for the proposed system."""
    return get_plot_style(system, markersize=10 if system == PROPOSED_SYSTEM else 5, **overrides)
