"""The scores of PRO's noise grid: those that the paper publishes, and ours with their confidence intervals."""

from typing import Self

import numpy as np
import pandas as pd

from eggpro.research.evaluation.conditions import PAPER_NOISES
from eggpro.research.reporting.bootstrap import bootstrap_metric, bootstrap_ratio, filter_rows
from eggpro.research.reporting.names import HHT_SYSTEMS, THRESHOLDED_PEAK_SUFFIX
from eggpro.util.arrays import Floats

PAPER_CORPORA = ("fda", "timit")  # the paper calls the first CSTR

# In percent. Only the values in the paper's prose are available to us.
PUBLISHED_SEPARATION_ERRORS = {
    ("fda", "PRO"): 14.7,
    ("fda", "DCNN"): 40.2,
    ("timit", "PRO"): 11.6,
    ("timit", "DCNN"): 17.0,
}
PUBLISHED_GROSS_ERRORS: dict[tuple[str, str, float | str], dict[str, float]] = {  # by corpus, noise and SNR in dB
    ("fda", "helicopter", -15): {"HHT-Amp": 59.6, "PRO + HHT-Amp": 39.7},
    ("timit", "helicopter", -15): {"DCNN + SHR": 86.0, "PRO + SHR": 71.4},
    ("timit", "babble", "mean"): {"PRO + HHT-Amp": 31.3, "PRO + SHR": 46.9},
    ("timit", "all", "mean"): {"PRO + HHT-Amp": 23.2, "DCNN + HHT-Amp": 41.2, "PRO + SHR": 41.4, "DCNN + SHR": 55.8},
}


class GridScores:
    """The per-utterance scores of notebook 05.

    Parameters
    ----------
    grid, separations : pandas.DataFrame
        The contents of `grid.csv.gz` and `separation.csv.gz`.
    corpora : list of str
        The profile's corpora that take the place of `PAPER_CORPORA`, in that order.
    """

    def __init__(self, grid: pd.DataFrame, separations: pd.DataFrame, corpora: list[str]) -> None:
        self.grid, self.separations, self.corpora = grid, separations, dict(zip(PAPER_CORPORA, corpora))
        self.snrs_db = sorted(set(grid["snr_db"]) - {np.inf})
        self._system_rows = dict(iter(grid.groupby(["corpus", "system"])))

    def estimate(self, corpus: str, system: str, metric: str = "ge", **condition: object) -> Floats:
        """Return a bootstrap estimate of a pitch metric, in Hz or percent.

        Parameters
        ----------
        corpus : str
            One of `PAPER_CORPORA`.
        system : str
        metric : str
            A key of `eggpro.metrics.RATIOS`.
        **condition
            Filters such as `noise` and `snr_db`, as for `filter_rows`. By default the noisy conditions are pooled.
        """
        rows = filter_rows(self._system_rows[self.corpora[corpus], system], **{"noise": PAPER_NOISES} | condition)
        return bootstrap_metric(rows, metric)

    def estimate_separation_error(self, corpus: str, system: str, **condition: object) -> Floats:
        """Return a bootstrap estimate of the low/high classification error, in percent. See `estimate`."""
        filters = {"corpus": self.corpora[corpus], "system": system, "noise": PAPER_NOISES} | condition
        return 100 * bootstrap_ratio(filter_rows(self.separations, **filters), "wrong_region", "voiced")

    def with_thresholded_peaks(self) -> Self:
        """Return the scores in which each of `HHT_SYSTEMS` is replaced by its variant with our peak rule."""
        grid = self.grid[~self.grid["system"].isin(HHT_SYSTEMS)]
        grid = grid.replace({"system": {system + THRESHOLDED_PEAK_SUFFIX: system for system in HHT_SYSTEMS}})
        return type(self)(grid, self.separations, list(self.corpora.values()))
