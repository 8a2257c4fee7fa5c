import numpy as np
import pandas as pd
import pytest

from eggpro.research.reporting.bootstrap import (
    bootstrap_metric,
    bootstrap_ratio,
    compute_interval,
    filter_rows,
    tabulate_metric,
)


@pytest.fixture
def rows():
    values = np.random.default_rng(0).normal(10, 2, 400)
    return pd.DataFrame({"utterance": range(400), "a": values, "b": values + 0.01})


def test_bootstrap_ratio_interval_matches_standard_error(rows):
    low, high = compute_interval(bootstrap_ratio(rows, "a"))
    assert high - low == pytest.approx(2 * 1.96 * rows["a"].std() / 20, rel=0.1)


def test_bootstrap_ratio_pairs_resamples_in_any_row_order(rows):
    np.testing.assert_allclose(bootstrap_ratio(rows, "b") - bootstrap_ratio(rows[::-1], "a"), 0.01)


def test_bootstrap_ratio_rejects_empty_rows(rows):
    with pytest.raises(ValueError, match="'a'"):
        bootstrap_ratio(filter_rows(rows, utterance=-1), "a")


def test_tabulate_metric_equals_point_estimate_of_bootstrap_metric():
    counts = pd.DataFrame(
        {"utterance": [0, 1, 0], "system": ["x", "x", "y"], "snr_db": 5, "gross": [1, 9, 3], "voiced": [10, 30, 10]}
    )
    assert tabulate_metric(counts, "ge", ["snr_db"]).to_dict("index") == {5: {"x": 25, "y": 30}}
    assert bootstrap_metric(filter_rows(counts, system="x"), "ge")[0] == 25
