"""The packaged ONNX models agree with the published checkpoints, and `scripts/update_weights.py` reproduces them."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

from eggpro.neural.features import compute_spectra, normalise_gain
from eggpro.neural.runtime import WEIGHTS_DIRECTORY, run_network
from eggpro.nn.checkpoint import export_network
from eggpro.nn.codec import EGGCodec
from eggpro.pitch.eggcodec import run_codec
from eggpro.research.models.egg_network import EggNetwork
from eggpro.research.models.tracker import Tracker

ROOT = Path(__file__).parents[3]
RESULTS = ROOT / "results/sample"


def read_threshold(path):
    return {entry.key: entry.value for entry in onnx.load(path).metadata_props}["threshold"]


def run_update_weights(*arguments):
    command = runpy.run_path(str(ROOT / "scripts/update_weights.py"))["update_weights"]
    return CliRunner().invoke(command, list(map(str, arguments)))


def assert_codec_matches_torch(speech, directory):
    assert (directory / "codec.safetensors").read_bytes() == (RESULTS / "codecs/open_data.safetensors").read_bytes()
    speech = speech[:-7]  # not a multiple of the hop
    expected = EGGCodec.load(directory / "codec.safetensors").reconstruct(speech)
    # A near tie between two codes may resolve either way.
    assert np.corrcoef(run_codec(speech, directory / "codec.onnx"), expected)[0, 1] > 0.9999


@pytest.mark.parametrize(
    ("network_class", "name", "compute_input", "output_name"),
    [(Tracker, "tracker", compute_spectra, "pitch"), (EggNetwork, "egg", normalise_gain, "egg")],
)
def test_packaged_network_and_new_export_match_torch(
    synthetic_utterance, tmp_path, network_class, name, compute_input, output_name
):
    speech, network = synthetic_utterance[0], network_class.load(RESULTS / f"shipped/{name}.safetensors")
    export_network(network, tmp_path / "new.onnx", compute_input(speech[:3000]), output_name=output_name)
    features = compute_input(speech)
    for path in (WEIGHTS_DIRECTORY / f"{name}.onnx", tmp_path / "new.onnx"):
        outputs = run_network(path, features, output_name=output_name)
        for actual, expected in zip(outputs, network.predict(features), strict=True):
            np.testing.assert_allclose(actual[0], expected, atol=2e-3)


def test_packaged_codec_matches_torch(synthetic_utterance):
    assert_codec_matches_torch(synthetic_utterance[0], WEIGHTS_DIRECTORY)


def test_packaged_tracker_stores_the_tuned_threshold():
    expected = json.loads((RESULTS / "beyond/settings.json").read_text())["eggpro"]["threshold"]
    assert float(read_threshold(WEIGHTS_DIRECTORY / "tracker.onnx")) == expected


def test_update_weights_packages_a_profile_with_its_threshold(synthetic_utterance, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("shipped", "codecs"):
        shutil.copytree(RESULTS / name, f"results/mine/{name}")
    Path("results/mine/beyond").mkdir()
    settings = {"eggpro": {"threshold": 0.55}, "Trained by this profile": {"threshold": 0.35}}
    Path("results/mine/beyond/settings.json").write_text(json.dumps(settings))

    assert run_update_weights("mine", "--output-directory", tmp_path).exit_code == 0
    assert read_threshold("tracker.onnx") == "0.35"
    assert onnx.load("tracker.onnx").graph == onnx.load(RESULTS / "shipped/tracker.onnx").graph
    assert Path("egg.onnx").read_bytes() == (RESULTS / "shipped/egg.onnx").read_bytes()
    assert_codec_matches_torch(synthetic_utterance[0], tmp_path)


def test_update_weights_writes_nothing_for_an_unpublished_profile(tmp_path):
    result = run_update_weights("unpublished", "--output-directory", tmp_path)
    assert result.exit_code == 1
    assert "unpublished" in result.output
    assert not any(tmp_path.iterdir())
