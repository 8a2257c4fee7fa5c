from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from signals import compute_cents_error

from eggpro.neural.decode import PitchGrid
from eggpro.research.models.tracker import Tracker
from eggpro.research.models.tracker_training import (
    TrackerSettings,
    calibrate_confidence,
    compute_features,
    compute_tracker_losses,
    fit_platt_scaling,
    refine_pseudo_labels,
)
from eggpro.track import make_frame_times

CHECKPOINT_PATH = Path(__file__).parents[3] / "results/sample/shipped/tracker.safetensors"


def test_refine_pseudo_labels_corrects_and_fills_only_pseudo_labels(make_vibrato_utterance):
    vowel = make_vibrato_utterance(2)
    reference_f0 = vowel.labels[:, 1]
    ensemble_f0 = np.append(reference_f0 * 1.03, np.zeros(100))
    ensemble_f0[50:60] = ensemble_f0[250:260] = np.nan
    ensemble_f0[100:110] = 2 * reference_f0[100:110]
    ensemble_f0[150:160] = 0
    labels = np.column_stack([make_frame_times(3), ensemble_f0])
    utterance = replace(vowel, speech=np.pad(vowel.speech, (0, 16000)), labels=labels)
    teacher = Tracker.load(CHECKPOINT_PATH)
    assert refine_pseudo_labels(utterance, teacher) is utterance

    f0 = refine_pseudo_labels(replace(utterance, label_origin="model-labelled"), teacher).labels[:, 1]
    assert compute_cents_error(f0[10:50], reference_f0[10:50] * 1.03**0.5).max() < 5
    assert compute_cents_error(f0[50:60], reference_f0[50:60]).max() < 10
    assert_array_equal(f0[100:110], ensemble_f0[100:110])  # the teacher never overrides the ensemble
    assert not f0[150:160].any()
    assert not f0[210:].any()


@pytest.mark.parametrize(
    ("f0", "error_bins", "confidence"),
    [
        (200, 0, 1),
        (200 * 2 ** (0.3 / 12), 0.3, 1),
        (200 * 2 ** (0.8 / 12), 0.8, 0.5),
        (400, 1, 0.5),
        (0, 0, 0),
        (900, 0, 0),
    ],
)
def test_tracker_losses_cap_the_error_and_set_the_confidence_target(f0, error_bins, confidence):
    grid = PitchGrid(100, 800, 37)  # semitones; bin 12 is 200 Hz
    settings = TrackerSettings(epochs=1, steps_per_epoch=1, voicing_weight=1, fine_pitch_weight=0.55)
    pitch_logits, voicing_logits = 30.0 * (torch.arange(37) == 12)[None, None], torch.zeros(1, 1, requires_grad=True)
    losses = compute_tracker_losses(pitch_logits, voicing_logits, torch.full((1, 1), float(f0)), grid, settings)
    losses["loss_voicing"].backward()
    assert losses["loss_fine_pitch"].item() == pytest.approx(error_bins, abs=1e-3)
    assert 0.5 - voicing_logits.grad.item() == pytest.approx(confidence)


def test_fit_platt_scaling_recovers_the_true_parameters():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 4, 50_000)
    is_voiced = rng.random(len(logits)) < 1 / (1 + np.exp(0.8 - 0.6 * logits))
    assert fit_platt_scaling(logits, is_voiced) == pytest.approx((0.6, -0.8), abs=0.04)


def test_calibrate_confidence_matches_the_voiced_fraction_and_keeps_the_pitch(make_vibrato_utterance):
    vowel, network = make_vibrato_utterance(1), Tracker.load(CHECKPOINT_PATH)
    vowel.labels[::4, 1] = 0
    features = compute_features(vowel.speech, network.group)
    expected_pitch_logits, _ = network.predict(features)
    calibrate_confidence(network, [vowel])
    pitch_logits, voicing_logits = network.predict(features)
    assert np.mean(1 / (1 + np.exp(-voicing_logits[:100]))) == pytest.approx(0.75, abs=0.02)
    assert_allclose(pitch_logits, expected_pitch_logits)
