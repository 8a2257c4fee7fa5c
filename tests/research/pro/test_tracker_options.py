"""Test that PRO is applied to the baselines at the settings that were tuned for them."""

import json
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[3]


def test_baseline_options_equal_tuned_settings():
    options = yaml.safe_load((ROOT / "params.yaml").read_text())["profiles"]["sample"]["pro"]["trackers"]["options"]
    tuned = json.loads((ROOT / "results/sample/beyond/settings.json").read_text())
    for name in ("Praat", "pYIN", "SwiftF0"):
        assert {"threshold": None} | options[name] == tuned[name]
