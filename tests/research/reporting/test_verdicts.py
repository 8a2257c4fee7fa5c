import numpy as np
import pytest

from eggpro.research.reporting.bootstrap import RESAMPLE_COUNT
from eggpro.research.reporting.verdicts import (
    INCONCLUSIVE,
    NOT_REPRODUCED,
    NOT_TESTED,
    REPRODUCED,
    Claim,
    build_claims_table,
    compute_worst_margin,
)


def sample_estimate(value, seed=0):
    """Return an estimate with a standard error of 1."""
    return np.append(value, np.random.default_rng(seed).normal(value, 1, RESAMPLE_COUNT))


def get_verdict(estimate, **options):
    return Claim("", "", "", estimate, **options).verdict


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, REPRODUCED),
        ({"above": False}, NOT_REPRODUCED),
        ({"bound": 9}, NOT_REPRODUCED),
        ({"bound": 5}, INCONCLUSIVE),
    ],
)
def test_claim_verdict_compares_interval_with_bound(options, expected):
    assert get_verdict(sample_estimate(5), **options) == expected


def test_claim_without_estimate_is_not_tested():
    assert get_verdict(None) == NOT_TESTED


def test_compute_worst_margin_of_many_inconclusive_parts_is_inconclusive():
    assert get_verdict(compute_worst_margin(sample_estimate(0.1, seed) for seed in range(30))) == INCONCLUSIVE


def test_compute_worst_margin_fails_if_one_part_fails():
    assert get_verdict(compute_worst_margin([sample_estimate(9), sample_estimate(-9, seed=1)])) == NOT_REPRODUCED


@pytest.mark.parametrize(("value", "expected"), [(5, REPRODUCED), (-5, NOT_REPRODUCED), (0, INCONCLUSIVE)])
def test_claims_table_lists_departures_without_changing_verdict(value, expected):
    claim = Claim("1", "", "", sample_estimate(value), departures=["a", "b"])
    (row,) = build_claims_table("Title", [claim], "").rows
    assert (row["Verdict"], row["Differs from the paper"]) == (expected, "a; b")
