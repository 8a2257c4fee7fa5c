from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from signals import make_voice

from eggpro.neural.decode import DEFAULT_PITCH_GRID as GRID
from eggpro.neural.decode import decode_pitch
from eggpro.neural.features import HOP, TRACKER_SR, compute_spectra
from eggpro.neural.runtime import load_session, run_network
from eggpro.neural.tracker import parse_model_metadata
from eggpro.research.models.tracker import TAPS_PER_HARMONIC, HarmonicRefinementHead, Tracker, export_tracker
from eggpro.research.models.tracker_training import DEFAULT_NETWORK


@pytest.mark.parametrize("pitch_index", [38, 50, 70])
def test_refinement_head_reads_on_and_between_the_harmonics(pitch_index):
    head, captured_taps, f0_hz = HarmonicRefinementHead(4, 16, GRID), [], GRID.frequencies_hz[pitch_index]
    head.look.register_forward_pre_hook(lambda _, inputs: captured_taps.extend(inputs))
    speech = make_voice(f0_hz, sr=TRACKER_SR)
    frames = np.lib.stride_tricks.sliding_window_view(speech, 256)[::HOP] * np.hanning(256)
    spectra = torch.tensor(np.abs(np.fft.rfft(frames, 512)) / 64, dtype=torch.float32)[None]
    pitch_logits = 30.0 * (torch.arange(GRID.bin_count) == pitch_index).expand(1, len(frames), -1)
    head(spectra, pitch_logits, torch.zeros(1, 16, 1, len(frames)))

    levels, increases = captured_taps[0][0, :, 0].mean(1).reshape(2, 4, TAPS_PER_HARMONIC)
    basis = np.exp(-2j * np.pi * np.outer([1, 2, 3, 4], np.arange(len(speech))) * f0_hz / TRACKER_SR)
    assert_allclose(levels[:, 2], 2 * np.abs(basis @ speech) / len(speech), rtol=0.08)
    assert (levels[:, 0] < 0.3 * levels[:, 2]).all()
    assert increases.abs().max() < 0.01 * levels.max()


@pytest.mark.parametrize("f0", [33, 150, 1397])
def test_published_round_tracks_voices_beyond_the_default_range(f0):
    network = Tracker.load(Path(__file__).parents[3] / "results/sample/rounds/2/shipped/tracker.safetensors")
    logits = network.predict(compute_spectra(make_voice(f0, sr=TRACKER_SR)))
    f0_hz, confidence = decode_pitch(*logits, 30, 2000, network.grid)
    assert_allclose(f0_hz[10:90], f0, rtol=0.03)  # half a semitone
    assert confidence[10:90].min() > 0.5
    _, default_range_confidence = decode_pitch(*logits, 50, 1100, network.grid)
    assert ((default_range_confidence[10:90] > 0.5) == (50 < f0 < 1100)).all()


def test_exported_tracker_has_its_pitch_grid_and_the_outputs_of_torch(tmp_path):
    torch.manual_seed(0)
    network, path = Tracker(**DEFAULT_NETWORK).eval(), tmp_path / "tracker.onnx"
    for layer in (network.second_look.recurrent.projection, network.second_look.amend):  # they start at zero
        torch.nn.init.normal_(layer.weight, std=0.1)
    export_tracker(network, path)
    metadata = load_session(path, "pitch").get_modelmeta().custom_metadata_map
    _, grid = parse_model_metadata(metadata, network.grid.bin_count, path)
    assert grid == network.grid and grid.min_hz < 30 and grid.max_hz > 2000
    features = compute_spectra(make_voice(sr=TRACKER_SR))
    for actual, expected in zip(
        run_network(path, features, output_name="pitch"), network.predict(features), strict=True
    ):
        assert_allclose(actual[0], expected, atol=2e-3)
