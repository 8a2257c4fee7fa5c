from pathlib import Path

import pytest
import yaml

from eggpro.pitch.systems import Settings
from eggpro.research.eggcodec.training import CodecSettings
from eggpro.research.eggcodec.wav2f0 import HeadSettings
from eggpro.research.models.egg_training import EggSettings
from eggpro.research.models.tracker_training import TrackerSettings
from eggpro.research.pipeline.profile import open_profile
from eggpro.research.pro.dcnn import DcnnSettings

ROOT = Path(__file__).parents[3]
PARAMS_TEXT = (ROOT / "params.yaml").read_text()


@pytest.mark.parametrize("name", yaml.safe_load(PARAMS_TEXT)["profiles"])
def test_profile_has_valid_settings(name, monkeypatch):
    monkeypatch.chdir(ROOT / "notebooks")
    profile = open_profile(name)
    codecs, shipped = profile.codecs, profile.shipped
    Settings(**profile.pro.settings)
    DcnnSettings(**profile.baselines.dcnn.settings)
    HeadSettings(**profile.baselines.wav2f0.settings, layer=0)
    for changes in codecs.variants.values():
        CodecSettings(**codecs.settings | changes)
    for changes in shipped.ablations.values():
        TrackerSettings(**shipped.tracker | shipped.ablation_budget | changes)
    for changes in shipped.rounds:
        assert TrackerSettings(**shipped.tracker | changes.tracker).start_from is None
        assert EggSettings(**shipped.egg | changes.egg).start_from is None


@pytest.mark.parametrize(
    ("section", "changes", "message"),
    [
        ("codecs", {"leave_out": "x"}, "codecs.leave_out"),
        ("eggcodec", {"utterances": 0}, "eggcodec.utterances"),
        ("pro", {"snrs_db": [-5, 5]}, r"snrs_db must include 0.*\[-5, 5\]"),
        ("beyond", {"slow": {"CREPE": {"noise": 1}}}, "beyond.slow.CREPE.noise"),
    ],
)
def test_open_profile_names_invalid_key(section, changes, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    params = yaml.safe_load(PARAMS_TEXT)
    params["profiles"]["demo"][section] |= changes
    Path("params.yaml").write_text(yaml.safe_dump(params))
    with pytest.raises(ValueError, match=message):
        open_profile("demo")


def test_open_profile_lists_profiles_for_unknown_name(monkeypatch):
    monkeypatch.chdir(ROOT)
    with pytest.raises(ValueError, match="'dmeo'.*demo, sample"):
        open_profile("dmeo")
