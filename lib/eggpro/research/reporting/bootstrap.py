"""Pool per-utterance scores, and compute their confidence intervals by a bootstrap over utterances.

An *estimate* is an array of shape (1 + RESAMPLE_COUNT,): the point estimate, then its value in each resample.
Estimates over the same utterances have the same resamples, so arithmetic on them gives paired comparisons.
"""

from functools import cache

import numpy as np
import pandas as pd

from eggpro.metrics import RATIOS
from eggpro.util.arrays import Floats, divide_or_fill

RESAMPLE_COUNT = 2000
MIN_UTTERANCE_COUNT = 10  # with fewer, the resamples are NaN and there is no interval


def filter_rows(table: pd.DataFrame, **filters: object) -> pd.DataFrame:
    """Return the rows of `table` that match every filter.

    Parameters
    ----------
    table : pandas.DataFrame
    **filters
        By column, the required value, or a list or tuple of accepted values.
    """
    masks = [
        table[column].isin(value if isinstance(value, list | tuple) else [value]) for column, value in filters.items()
    ]
    return table[np.all(masks, axis=0)]


def bootstrap_ratio(rows: pd.DataFrame, numerator: str, denominator: str | None = None) -> Floats:
    """Estimate the ratio of two columns' sums.

    Parameters
    ----------
    rows : pandas.DataFrame
        Scores. Rows with the same `utterance`, and the same `corpus` if that column exists, are resampled together.
    numerator, denominator : str
        Column names. Without `denominator`, the sum is divided by the row count.

    Returns
    -------
    ndarray, shape (1 + RESAMPLE_COUNT,)
        The estimate; NaN where the denominator is zero.
    """
    if rows.empty:
        raise ValueError(f"rows must hold scores for {numerator!r}; got none. A stage's results are incomplete.")
    keys = [rows[key] for key in ("corpus", "utterance") if key in rows]
    utterance_indices = rows[numerator].groupby(keys).ngroup().to_numpy()
    numerators = np.bincount(utterance_indices, rows[numerator].fillna(0))
    denominators = np.bincount(utterance_indices, rows[denominator].fillna(0) if denominator else None)
    weights = _sample_utterance_weights(len(numerators))
    return divide_or_fill(weights @ numerators, weights @ denominators, np.nan)


def bootstrap_metric(rows: pd.DataFrame, metric: str) -> Floats:
    """Estimate a pitch metric, pooled over frames.

    Parameters
    ----------
    rows : pandas.DataFrame
        The counts of `eggpro.metrics.count_errors`, with the columns that `bootstrap_ratio` groups by.
    metric : str
        A key of `eggpro.metrics.RATIOS`.

    Returns
    -------
    ndarray, shape (1 + RESAMPLE_COUNT,)
        The estimate: in Hz for a mean absolute error, and otherwise in percent.
    """
    return bootstrap_ratio(rows, *RATIOS[metric]) * _get_unit_factor(metric)


def tabulate_metric(rows: pd.DataFrame, metric: str, by: list[str]) -> pd.DataFrame:
    """Compute the point estimates of `bootstrap_metric` for many groups at once.

    Parameters
    ----------
    rows, metric
        As for `bootstrap_metric`. `rows` also needs the column `system`.
    by : list of str
        The columns whose values define a group.

    Returns
    -------
    pandas.DataFrame
        One row for each group, in ascending order, and one column for each system.
    """
    numerator, denominator = RATIOS[metric]
    totals = rows.groupby([*by, "system"])[[numerator, denominator]].sum().unstack().rename_axis(columns=[None, None])
    return totals[numerator] / totals[denominator] * _get_unit_factor(metric)


def compute_interval(estimate: Floats) -> Floats:
    """Return the lower and upper bound of the 95% percentile interval; NaN if no resample is finite."""
    resamples = estimate[1:][np.isfinite(estimate[1:])]
    return np.percentile(resamples, [2.5, 97.5]) if len(resamples) else np.full(2, np.nan)


def format_estimate(estimate: Floats, digits: int = 1) -> str:
    """Format the point estimate with `digits` decimals, followed by its interval in brackets if it has one."""
    low, high = compute_interval(estimate)
    text = f"{estimate[0]:.{digits}f}"
    return text if np.isnan(low) else f"{text} [{low:.{digits}f}, {high:.{digits}f}]"


def _get_unit_factor(metric: str) -> int:
    return 1 if metric.startswith("mae") else 100


@cache
def _sample_utterance_weights(count: int) -> Floats:
    """Return how often each of `count` utterances occurs in each entry of an estimate, as a column each."""
    resamples = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLE_COUNT)
    return np.vstack([np.ones(count), resamples * (1 if count >= MIN_UTTERANCE_COUNT else np.nan)])
