from unittest.mock import Mock

import numpy as np
import pytest
import torch
from signals import compute_cents_error, make_voice

from eggpro.audio import open_recording
from eggpro.research.baselines.networks import load_crepe, track_crepe
from eggpro.research.baselines.registry import BASELINES


@pytest.mark.parametrize("size", ["tiny", pytest.param("full", marks=pytest.mark.slow)])
def test_load_crepe_matches_torchcrepe_activations(size):
    import torchcrepe

    audio = torch.tensor(np.pad(make_voice(seconds=0.1), (0, 800))).float()[None]  # the last frame is silent
    frames = next(torchcrepe.preprocess(audio, 16000, 400))
    with torch.no_grad():
        torch.testing.assert_close(load_crepe(size)(frames), torchcrepe.infer(frames, size), rtol=0, atol=1e-4)


def test_track_crepe_matches_torchcrepe_confidence():
    import torchcrepe

    speech, decoder = make_voice(seconds=0.2), torchcrepe.decode.argmax
    track = track_crepe(open_recording(speech, 16000), 0.01 * np.arange(21), fmin=50, fmax=500, size="tiny")
    _, periodicity = torchcrepe.predict(
        torch.tensor(speech)[None], 16000, 160, 50, 500, "tiny", decoder, return_periodicity=True
    )
    np.testing.assert_allclose(track.confidence, torchcrepe.filter.median(periodicity, 3)[0], atol=1e-4)


def test_track_crepe_decodes_centres_of_training_targets(monkeypatch):
    """CREPE's target is a Gaussian of 25 cents around the F0 (Kim et al. 2018). A higher peak is out of range."""
    times = 0.01 * np.arange(21)
    expected_hz = 100 * 2**times
    bins_hz = 31.7 * 2 ** (np.arange(360) / 60)
    activations = sum(
        height * np.exp(-0.5 * (compute_cents_error(bins_hz, centres_hz[:, None]) / 25) ** 2)
        for height, centres_hz in ((0.6, expected_hz), (0.9, 8 * expected_hz))
    )
    network = Mock(return_value=torch.tensor(activations).float())
    monkeypatch.setattr("eggpro.research.baselines.networks.load_crepe", lambda size: network)
    track = track_crepe(open_recording(make_voice(seconds=0.2), 16000), times, fmin=50, fmax=500)
    assert compute_cents_error(track.f0_filled, expected_hz).max() < 0.1


def test_track_crepe_follows_glide_between_bins():
    def compute_f0(time_s):
        return 220 * 2 ** (0.25 * time_s)

    times = np.arange(0.05, 0.55, 0.01)
    track = track_crepe(open_recording(make_voice(compute_f0, 0.6), 16000), times, fmin=50, fmax=500, size="tiny")
    assert compute_cents_error(track.f0_filled, compute_f0(times)).mean() < 4


@pytest.mark.parametrize("name", ["FCPE", "PESTO"])
def test_network_tracks_glide_without_delay(name):
    def compute_f0(time_s):
        return 200 * 2 ** (0.4 * np.sin(2 * np.pi * time_s))

    times = np.arange(0.2, 1.8, 0.01)
    track = BASELINES[name](open_recording(make_voice(compute_f0, 2), 16000), times, fmin=50, fmax=500)
    errors = [
        np.median(compute_cents_error(track.f0_filled, compute_f0(times + lag_s))) for lag_s in (-0.006, 0, 0.006)
    ]
    assert errors[1] == min(errors) < 15
