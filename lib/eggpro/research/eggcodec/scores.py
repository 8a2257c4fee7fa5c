"""The scores of EGGCodec's Table I: those that the paper publishes, and ours with their confidence intervals."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd

from eggpro.research.corpora.noise import derive_seed
from eggpro.research.pipeline.profile import to_slug
from eggpro.research.reporting.bootstrap import RESAMPLE_COUNT, bootstrap_metric, bootstrap_ratio, filter_rows
from eggpro.util.arrays import Floats

BASELINES = ("DIO", "pYIN", "CREPE", "Wav2F0")
VARIANTS = ("Optimal", "Cos", "L1/L2", "w/o Time", "w/o Freq", "5dB NDA", "w/o NDA", "7dB NDA", "w/o GAN", "Unfiltered")
SEED_RUNS = ("Optimal", "Seed 1", "Seed 2")  # they differ in the random seed alone

# Table I of Feng et al. (arXiv:2508.08924), on FDA. MAE is in Hz; RPA, GPE and VDE are in percent.
PUBLISHED_SCORES: dict[str, dict[str, float]] = {
    "DIO": {"mae": 14.14, "rpa": 88.1, "gpe": 8.3, "vde": 8.9},
    "pYIN": {"mae": 36.85, "rpa": 62.9, "gpe": 24.3, "vde": 26.1},
    "CREPE": {"mae": 16.10, "rpa": 87.8, "gpe": 8.0, "vde": 9.5},
    "Wav2F0": {"mae": 15.18, "rpa": 81.8, "gpe": 9.7, "vde": 8.2},
    "Optimal": {"ppmcc": 0.834, "mae": 13.69, "rpa": 86.0, "gpe": 9.1, "vde": 5.5},
    "Cos": {"ppmcc": 0.818, "mae": 15.76, "rpa": 85.4, "gpe": 10.1, "vde": 5.9},
    "L1/L2": {"ppmcc": 0.468, "mae": 54.74, "rpa": 72.9, "gpe": 24.8, "vde": 23.2},
    "w/o Time": {"ppmcc": 0.002, "mae": 40.30, "rpa": 56.6, "gpe": 35.8, "vde": 9.2},
    "w/o Freq": {"ppmcc": 0.82, "mae": 15.31, "rpa": 86.5, "gpe": 10.2, "vde": 6.0},
    "5dB NDA": {"ppmcc": 0.828, "mae": 16.68, "rpa": 84.7, "gpe": 10.9, "vde": 6.5},
    "w/o NDA": {"ppmcc": 0.819, "mae": 17.27, "rpa": 84.1, "gpe": 12.2, "vde": 7.4},
    "7dB NDA": {"ppmcc": 0.839, "mae": 17.41, "rpa": 84.7, "gpe": 11.1, "vde": 6.5},
    "w/o GAN": {"ppmcc": 0.812, "mae": 14.17, "rpa": 86.1, "gpe": 9.5, "vde": 5.5},
    "Unfiltered": {"ppmcc": 0.278, "mae": 26.71, "rpa": 73.9, "gpe": 19.0, "vde": 10.3},
}


class MissingScoresError(LookupError):
    """The system that the argument names has no checkpoint, and so no scores."""


class CodecScores:
    """The per-utterance scores of notebook 04. `system in scores` tests whether a system was scored.

    Parameters
    ----------
    pitch, egg : pandas.DataFrame
        The contents of `pitch.csv` and `egg.csv`.
    runs : mapping of str to sequence of str, optional
        The training runs that each system averages. By default Optimal has those of `SEED_RUNS` that were scored, and
        any other system the run of its own name.
    """

    def __init__(self, pitch: pd.DataFrame, egg: pd.DataFrame, runs: Mapping[str, Sequence[str]] | None = None) -> None:
        self._scored_slugs = set(egg["system"])
        self._runs = runs or {"Optimal": SEED_RUNS}
        self._seed_runs = [run for run in SEED_RUNS if to_slug(run) in self._scored_slugs]
        self.egg = egg
        self.pitch = pitch.assign(
            false_alarms=pitch.eval("voicing_errors - voiced + both"), unvoiced=pitch.eval("frames - voiced")
        )

    def __contains__(self, system: str) -> bool:
        return bool(self.list_runs(system))

    def list_runs(self, system: str) -> list[str]:
        """Return the scored runs that the estimates of `system` average. A baseline has one."""
        runs = self._runs.get(system, [system])
        return [run for run in runs if run in BASELINES or to_slug(run) in self._scored_slugs]

    def estimate_run(self, run: str, metric: str, **filters: object) -> Floats:
        """Return a bootstrap estimate of a metric for one run.

        Parameters
        ----------
        run : str
            One of `BASELINES`, or the name of a training run.
        metric : str
            A key of `eggpro.metrics.RATIOS` (in Hz or percent), a correlation in `egg.csv`, or "false_alarm_rate"
            (the percentage of unvoiced frames that are classified as voiced).
        **filters
            Such as `corpus` or `speaker`, as for `filter_rows`.
        """
        filters["system"] = run if run in BASELINES else to_slug(run)
        if metric.startswith("ppmcc"):
            return bootstrap_ratio(filter_rows(self.egg, **filters), metric)
        rows = filter_rows(self.pitch, **filters)
        if metric == "false_alarm_rate":
            return 100 * bootstrap_ratio(rows, "false_alarms", "unvoiced")
        return bootstrap_metric(rows, metric)

    def estimate(self, system: str, metric: str, **filters: object) -> Floats:
        """Return the mean of `estimate_run` over the runs of `system`, or raise `MissingScoresError`."""
        if system not in self:
            raise MissingScoresError(system)
        return np.mean([self.estimate_run(run, metric, **filters) for run in self.list_runs(system)], axis=0)

    def estimate_across_seeds(self, system: str, metric: str) -> Floats:
        """Return `estimate`, with the variation between training seeds added to a codec's resamples.

        Every codec is assumed to vary as Optimal's seeds do. Their standard deviation is itself an estimate, so the
        added errors follow Student's t distribution. With one seed it is unknown: Optimal's interval then covers the
        utterances alone, and the other variants have none.
        """
        estimate, seed_runs = self.estimate(system, metric), self._seed_runs
        if system in BASELINES or (system == "Optimal" and len(seed_runs) == 1):
            return estimate
        if len(seed_runs) < 2:
            return np.append(estimate[0], np.full(RESAMPLE_COUNT, np.nan))
        sum_of_squares = len(seed_runs) * np.var([self.estimate_run(run, metric)[0] for run in seed_runs])
        # All systems share these variances, so that a difference between two also follows the t distribution.
        variances = sum_of_squares / np.random.default_rng(0).chisquare(len(seed_runs) - 1, RESAMPLE_COUNT)
        errors = np.random.default_rng(derive_seed(system)).normal(0, np.sqrt(variances / len(self.list_runs(system))))
        return estimate + np.append(0, errors)

    def iter_null_controls(self) -> Iterator[Self]:
        """Yield, for each seed of Optimal, the scores in which it replaces every variant and Optimal has the rest.

        The variation between seeds is still estimated from all of them, as it is for the real variants.
        """
        for held_out_run in self._seed_runs:
            if other_runs := [run for run in self._seed_runs if run != held_out_run]:
                runs = {variant: [held_out_run] for variant in VARIANTS} | {"Optimal": other_runs}
                yield type(self)(self.pitch, self.egg, runs)
