"""Test the summary of the eight conditions by kind of room."""

import pandas as pd
import pytest

from eggpro.research.corpora.noise import NEAR_FIELD, RECORDED
from eggpro.research.models.figures import estimate_f1_by_field


def test_estimate_f1_by_field_averages_four_conditions_of_each_room_kind():
    dry_counts = {"clean": 90, "M": 80, "S": 70, "SM": 60}
    room_counts = {RECORDED: (50, 40, 30, 20), NEAR_FIELD: (80, 70, 60, 50)}
    rows = pd.DataFrame(
        {"rooms": room_kind, "condition": condition, "utterance": "a", "accurate": count, "mean_voiced": 100}
        for room_kind, counts in room_counts.items()
        for condition, count in (dry_counts | dict(zip(("R", "RM", "SR", "SRM"), counts))).items()
    )
    estimates = estimate_f1_by_field(rows, {RECORDED: -9.2, NEAR_FIELD: 5.8})
    expected = {"Clean": 90, "Dry": 75, "Near field, DRR +6 dB": 65, "Far field, DRR -9 dB": 35}
    assert {heading: estimate[0] for heading, estimate in estimates.items()} == pytest.approx(expected)
