"""Test a paper's claims: each is a measure whose confidence interval should lie on one side of a bound."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from eggpro.research.reporting.bootstrap import compute_interval, format_estimate
from eggpro.research.reporting.report import Table
from eggpro.util.arrays import Floats

REPRODUCED, NOT_REPRODUCED, INCONCLUSIVE = "reproduced", "not reproduced", "inconclusive"
NOT_TESTED = "not tested"  # there is no estimate, and so no verdict


@dataclass(frozen=True)
class Claim:
    """A claim, and the measurement that tests it.

    Parameters
    ----------
    number, statement, measure : str
        The claim's identifier, its text, and a description of `estimate` with its unit.
    estimate : ndarray or None
        A bootstrap estimate of the measure; None if a system that it needs has no scores.
    bound : float
        The claim holds if the measure is above this, or with `above=False` below it.
    published : float or str
        The paper's value of the measure, if it gives one.
    departures : sequence of str
        What differs from the paper in this measurement. It does not affect the verdict.
    controls : mapping of str to str
        The outcome of each control experiment, by the heading of its column.
    """

    number: str
    statement: str
    measure: str
    estimate: Floats | None
    bound: float = 0.0
    above: bool = True
    published: float | str = ""
    departures: Sequence[str] = ()
    controls: Mapping[str, str] = field(default_factory=dict)

    @property
    def verdict(self) -> str:
        """The outcome of the test; `INCONCLUSIVE` unless the whole interval lies on one side of the bound."""
        if self.estimate is None:
            return NOT_TESTED
        low, high = compute_interval(self.estimate - self.bound if self.above else self.bound - self.estimate)
        if low > 0:
            return REPRODUCED
        return NOT_REPRODUCED if high <= 0 else INCONCLUSIVE


def compute_worst_margin(estimates: Iterable[Floats]) -> Floats:
    """Combine the margins of a claim's parts, so that it holds if all hold, and fails if one fails.

    The minimum is taken quantile by quantile, since the minimum in each resample would be biased downwards.

    Parameters
    ----------
    estimates : iterable of ndarray
        Bootstrap estimates, each positive where its part holds.

    Returns
    -------
    ndarray
        An estimate whose resamples are sorted, and so no longer paired with those of other estimates.
    """
    return np.min([np.append(estimate[0], np.sort(estimate[1:])) for estimate in estimates], axis=0)


def build_claims_table(title: str, claims: list[Claim], caption: str) -> Table:
    """Build a table with one row for each claim: its measure, its verdict, its controls and its departures."""
    rows: list[dict[str, object]] = [
        {
            "No.": claim.number,
            "Claim": claim.statement,
            "Measure": claim.measure,
            "Holds if": f"{'>' if claim.above else '<'} {claim.bound:g}",
            "Published": round(claim.published, 3) if isinstance(claim.published, float) else claim.published,
            "Ours [95%]": ""
            if claim.estimate is None
            else format_estimate(claim.estimate, 3 if "PPMCC" in claim.measure else 1),
            "Verdict": claim.verdict,
            **claim.controls,
            "Differs from the paper": "; ".join(claim.departures),
        }
        for claim in claims
    ]
    counts = Counter(claim.verdict for claim in claims)
    summary = (
        f"In all: {', '.join(f'{count} {verdict}' for verdict, count in counts.most_common())}. A claim is "
        "reproduced if its whole 95% interval is on the claimed side of the bound, not reproduced if it is all on the "
        "other side, and otherwise inconclusive. A verdict describes our systems, which differ from the paper's as the "
        "last column says."
    )
    return Table(title, rows, f"{summary} {caption}")
