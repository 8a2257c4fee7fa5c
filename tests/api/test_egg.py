"""Test `reconstruct_egg` and `eggpro egg` with a codec, and the messages for a checkpoint of the wrong kind."""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from commands import run_command, write_audio
from signals import make_voice

import eggpro
from eggpro import egg_cycles, reconstruct_egg, track_pitch
from eggpro.egg.filters import apply_highpass
from eggpro.metrics import compute_ppmcc
from eggpro.neural.runtime import WEIGHTS_DIRECTORY

STORED = Path(__file__).parents[1] / "format_1"
TORCH_CODEC = WEIGHTS_DIRECTORY / "codec.safetensors"
FUNCTIONS = {"egg": reconstruct_egg, "pitch": track_pitch}


def reconstruct_with_codec(speech, sr=16000, **options):
    return reconstruct_egg(speech, sr=sr, method="eggcodec", **options)


def compute_detection_rate(reference_s, estimate_s):
    return np.mean(np.abs(reference_s[:, None] - estimate_s).min(axis=1) < 0.001)


@pytest.mark.parametrize(("sr", "checkpoint"), [(8000, None), (16000, None), (44100, TORCH_CODEC)])
def test_codec_matches_reference_waveform_and_closures(synthetic_utterance, sr, checkpoint):
    speech, reference_egg, _ = synthetic_utterance
    result = reconstruct_with_codec(soxr.resample(speech, 16000, sr), sr, checkpoint=checkpoint)
    assert compute_ppmcc(soxr.resample(apply_highpass(reference_egg, 16000), 16000, sr), result.egg) > 0.7
    reference_s = egg_cycles(reference_egg, sr=16000)["time_s"].to_numpy()
    assert compute_detection_rate(reference_s, result.closures) > 0.9
    assert compute_detection_rate(result.closures, reference_s) > 0.85


@pytest.mark.parametrize("sr", [8000, 44100])
def test_codec_preserves_length(sr):
    for length in (1, 2, 63, 2347):
        result = reconstruct_with_codec(make_voice(sr=sr)[:length], sr)
        assert result.egg.shape == (length,) and np.isfinite(result.egg).all()


@pytest.mark.parametrize("signal_name", ["silence", "dc_offset", "dither", "white_noise", "noise_burst"])
def test_codec_finds_no_closures_without_speech(signal_name):
    rng = np.random.default_rng(0)
    samples = {
        "silence": np.zeros(32000),
        "dc_offset": np.full(32000, 0.1),
        "dither": rng.integers(-1, 2, 32000).astype(np.int16),
        "white_noise": 0.1 * rng.standard_normal(32000),
        "noise_burst": np.pad(0.1 * rng.standard_normal(16000), 8000),
    }[signal_name]
    assert len(reconstruct_with_codec(samples).closures) == 0


def test_codec_closures_are_unchanged_by_a_click_and_a_dc_offset(synthetic_utterance):
    speech = np.pad(0.01 * synthetic_utterance[0], (0, 4000))
    degraded = speech + 0.1
    degraded[-1000] = 1
    expected, actual = (reconstruct_with_codec(samples).closures for samples in (speech, degraded))
    assert min(compute_detection_rate(expected, actual), compute_detection_rate(actual, expected)) > 0.95


def test_codec_rejects_a_recording_over_its_limit():
    with pytest.raises(ValueError, match="eggcodec accepts at most 10 minutes"):
        reconstruct_with_codec(np.broadcast_to(0.0, 601 * 8000), 8000)


def test_reconstruct_egg_names_the_valid_methods():
    with pytest.raises(ValueError, match="'shr'.*neural, eggcodec"):
        reconstruct_egg(make_voice(), sr=16000, method="shr")


def test_egg_command_writes_the_result_of_the_api_without_clipping(tmp_path):
    soundfile.write(tmp_path / "a.wav", 20 * make_voice(sr=22050), 22050, "FLOAT")
    run_command("egg", tmp_path / "a.wav", "--method", "eggcodec", "--checkpoint", TORCH_CODEC)
    expected = reconstruct_egg(tmp_path / "a.wav", method="eggcodec")
    np.testing.assert_allclose(soundfile.read(tmp_path / "a.egg.wav")[0], expected.egg, atol=0.01)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "a.closures.csv")["time_s"], expected.closures, atol=1e-5)


@pytest.mark.parametrize(
    ("command", "method", "name", "advice"),
    [
        ("egg", "neural", "codec.safetensors", "--method eggcodec"),
        ("egg", "neural", "codec.onnx", "--method eggcodec"),
        ("egg", "neural", "tracker.onnx", "eggpro pitch --method neural"),
        ("egg", "neural", "egg.safetensors", "egg.onnx"),
        ("egg", "eggcodec", "egg.onnx", "eggpro egg --method neural"),
        ("egg", "eggcodec", "speech.wav", ".onnx or .safetensors"),
        ("pitch", "neural", "codec.safetensors", "--method eggcodec"),
        ("pitch", "neural", "egg.onnx", "eggpro egg --method neural"),
        ("pitch", "eggcodec", "tracker.onnx", "eggpro pitch --method neural"),
        ("pitch", "eggcodec", "tracker.safetensors", "tracker.onnx"),
        ("pitch", "eggcodec", "dcnn.safetensors", "No method"),
        ("pitch", "shr", "codec.onnx", "neural or eggcodec"),
    ],
)
def test_wrong_checkpoint_gets_a_message_with_the_right_option(command, method, name, advice):
    arguments = [STORED / "speech.wav", "--method", method, "--checkpoint", STORED / name]
    assert advice in run_command(command, *arguments, status=2).stderr
    with pytest.raises(ValueError, match=re.escape(advice)):
        FUNCTIONS[command](make_voice(), sr=16000, method=method, checkpoint=STORED / name)


@pytest.fixture
def without_torch(monkeypatch):
    monkeypatch.setattr(eggpro, "nn", eggpro.nn)  # importing it again replaces this attribute
    for name in [name for name in sys.modules if name.startswith("eggpro.nn")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "torch", None)


def test_only_a_torch_checkpoint_needs_the_extra(tmp_path, without_torch):
    write_audio(tmp_path / "a.wav", make_voice())
    arguments = ["egg", tmp_path / "a.wav", "--checkpoint", TORCH_CODEC]
    assert "--method eggcodec" in run_command(*arguments, status=2).stderr
    assert "extra 'torch'" in run_command(*arguments, "--method", "eggcodec", status=1).stderr
    with pytest.raises(ImportError, match="extra 'torch'"):
        from eggpro.nn import MelLoss  # noqa: F401
    run_command("egg", tmp_path / "a.wav", "--method", "eggcodec")
