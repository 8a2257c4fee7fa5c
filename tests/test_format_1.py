"""Files that releases 0.1.0 and 0.2.0 stored load without loss."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from numpy.testing import assert_allclose, assert_array_equal

import eggpro
from eggpro.neural.runtime import run_network
from eggpro.pitch import eggcodec
from eggpro.research.eggcodec.wav2f0 import Head
from eggpro.research.models.egg_network import EggNetwork
from eggpro.research.models.tracker import Tracker
from eggpro.research.pro.dcnn import Dcnn

STORED = Path(__file__).parent / "format_1"
SPEECH = STORED / "speech.wav"
EXPECTED = dict(np.load(STORED / "expected.npz"))
F0 = np.where(EXPECTED["voiced"], EXPECTED["f0_filled"], np.nan)


@pytest.mark.parametrize(("suffix", "tolerance"), [("json", 0), ("csv", 1e-3)])
def test_track_loads(suffix, tolerance):
    track = eggpro.PitchTrack.load(STORED / f"track.{suffix}")
    for name in ("times", "f0_filled", "voiced", "confidence"):
        assert_allclose(getattr(track, name), EXPECTED[name], rtol=0, atol=tolerance)


def test_pitch_tier_loads():
    assert_allclose(eggpro.PitchTrack.load(STORED / "track.PitchTier").at(EXPECTED["times"]).f0, F0, atol=1e-2)


def test_reconstruction_loads():
    result = eggpro.Reconstruction.load(STORED / "reconstruction.npz")
    assert result.sr == 16000
    assert_array_equal(result.egg, EXPECTED["egg"])
    assert_array_equal(result.closures, EXPECTED["closures"])


def test_onnx_tracker_gives_stored_track():
    track = eggpro.track_pitch(SPEECH, checkpoint=STORED / "tracker.onnx", threshold=0.25)  # the release's threshold
    assert_allclose(track.confidence, EXPECTED["confidence"], atol=0.01)
    assert_allclose(track.f0, F0, rtol=0.01)  # the steps after the network may improve


def test_onnx_tracker_of_second_release_gives_stored_track():
    track = eggpro.track_pitch(SPEECH, checkpoint=STORED / "0.2.0/tracker.onnx")
    expected = eggpro.PitchTrack.load(STORED / "0.2.0/track.json")
    assert_allclose(track.confidence, expected.confidence, atol=0.02)
    assert_allclose(track.f0, expected.f0, rtol=0.01)


def test_torch_tracker_of_second_release_matches_its_export():
    spectra = np.random.default_rng(0).uniform(0, 10, (16, 1157)).astype(np.float32)
    outputs = Tracker.load(STORED / "0.2.0/tracker.safetensors").predict(spectra)
    exported_outputs = run_network(STORED / "0.2.0/tracker.onnx", spectra, output_name="pitch")
    for output, exported_output in zip(outputs, exported_outputs, strict=True):
        assert_allclose(output, exported_output[0], atol=2e-3)


def test_onnx_egg_network_gives_stored_egg():
    result = eggpro.reconstruct_egg(SPEECH, checkpoint=STORED / "egg.onnx")
    assert_allclose(result.egg, EXPECTED["egg"], atol=1e-3)
    assert_allclose(result.closures, EXPECTED["closures"], atol=1e-3)  # the steps after the network may improve


@pytest.mark.parametrize("suffix", ["onnx", "safetensors"])
def test_codec_gives_stored_track(suffix, monkeypatch):
    def track_as_released(speech, egg, *, fmin, fmax):
        return eggcodec.track_egg_as_published(egg, max_period_s=1 / fmin)

    # The steps after the network may improve, so the stored one is read with those of the release.
    monkeypatch.setattr(eggcodec, "track_egg_as_packaged", track_as_released)
    track = eggpro.track_pitch(SPEECH, method="eggcodec", checkpoint=STORED / f"codec.{suffix}")
    # A near tie between two codes may fall either way.
    assert np.isclose(track.f0, EXPECTED["codec_f0"], rtol=0.01, equal_nan=True).mean() > 0.95


@pytest.mark.parametrize("suffix", ["onnx", "safetensors"])
def test_codec_with_current_postprocessing_is_close_to_stored_track(suffix):
    track = eggpro.track_pitch(SPEECH, method="eggcodec", checkpoint=STORED / f"codec.{suffix}")
    voiced = ~np.isnan(EXPECTED["codec_f0"])
    assert np.isclose(track.f0[voiced], EXPECTED["codec_f0"][voiced], rtol=0.05).mean() > 0.9


def test_stored_codec_gives_the_same_egg_in_both_formats():
    speech = soundfile.read(SPEECH)[0][:9999]  # the stored ONNX model needs padding for this length
    from_onnx, from_torch = (
        eggpro.reconstruct_egg(speech, sr=16000, method="eggcodec", checkpoint=STORED / f"codec.{suffix}")
        for suffix in ("onnx", "safetensors")
    )
    assert np.corrcoef(from_onnx.egg, from_torch.egg)[0, 1] > 0.99


@torch.no_grad()
def test_torch_networks_give_stored_outputs():
    x = soundfile.read(SPEECH, dtype="float32")[0]
    spectra = torch.tensor(np.resize(10 * np.abs(x), (1, 16, 835)))
    assert_allclose(Tracker.load(STORED / "tracker.safetensors")(spectra)[0], EXPECTED["tracker"], atol=2e-3)
    egg = EggNetwork.load(STORED / "egg.safetensors")(torch.tensor(x[None, :2048]))[0]
    assert_allclose(egg, EXPECTED["egg_network"], atol=2e-3)
    log_f0 = Head.load(STORED / "wav2f0.safetensors")(torch.tensor(x[:7680].reshape(1, 10, 768)))[0]
    assert_allclose(log_f0, EXPECTED["wav2f0"], atol=2e-3)
    high = Dcnn.load(STORED / "dcnn.safetensors").predict_high_probability(x, EXPECTED["times"])
    assert_allclose(high, EXPECTED["dcnn"], atol=0.05)  # some processors run it in bfloat16
