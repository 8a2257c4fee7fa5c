"""Test that closure detection selects one closure per cycle, and preserves jitter without adding any."""

import numpy as np
import pytest
import soxr
from measure_jitter import compute_local_jitter
from scipy import signal
from signals import make_voice

from eggpro import reconstruct_egg
from eggpro.neural.closures import CLOSURE_TARGET_SIGMA, measure_period_errors, pick_closures, solve_closure_shifts

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
OVERSAMPLED_SR = 320_000


def make_logits(heights_by_index):
    """Return the logits of an activation with a Gaussian peak of the given height at each sample index."""
    activation = np.full(8000, 1e-6)
    for index, height in heights_by_index.items():
        activation += height * np.exp(-0.5 * ((np.arange(8000) - index) / CLOSURE_TARGET_SIGMA) ** 2)
    return np.log(activation / (1 - activation))


def synthesise_vowel(closures_s):
    """Return one second of /a/ at 16 kHz, excited at exactly `closures_s`."""
    pulses = np.zeros(OVERSAMPLED_SR)
    pulses[np.round(closures_s * OVERSAMPLED_SR).astype(int)] = 1
    formant_poles = 0.97 * np.exp(2j * np.pi * np.array([700, -700, 1200, -1200, 2600, -2600]) / 16000)
    denominator = np.poly([*formant_poles, 0.95, 0.9]).real
    speech = signal.lfilter([1, -1], denominator, soxr.resample(pulses, OVERSAMPLED_SR, 16000))
    return speech / np.abs(speech).max()


def test_pick_closures_keeps_weak_peaks_only_in_periodic_run():
    cycles = {1000 + 100 * i: 0.35 if i in (4, 9, 10) else 0.9 for i in range(11)}
    mid_cycle_peak, isolated_weak_peak, click = {1240: 0.6}, {2300: 0.35}, {6000: 0.9}
    logits = make_logits(cycles | mid_cycle_peak | isolated_weak_peak | click)
    np.testing.assert_allclose(pick_closures(logits), list(cycles), atol=0.1)


def test_pick_closures_rejects_run_of_only_weak_peaks():
    assert len(pick_closures(make_logits(dict.fromkeys(range(1000, 3000, 100), 0.35)))) == 0


@pytest.mark.parametrize("period", [14, 15, 16, 18, 21, 25, 31, 32, 33])
def test_pick_closures_resolves_short_cycles(period):
    indices = np.arange(1000, 3000, period)
    heights = np.random.default_rng(0).uniform(0.6, 0.9, len(indices))
    np.testing.assert_allclose(pick_closures(make_logits(dict(zip(indices, heights)))), indices, atol=0.2)


def test_pick_closures_merges_two_modes_of_one_closure():
    centres = np.arange(1000, 3000, 100)
    logits = make_logits(dict.fromkeys([*(centres - 5), *(centres + 5)], 0.45))
    np.testing.assert_allclose(pick_closures(logits), centres, atol=0.2)


@pytest.mark.parametrize("f0", [700, 880, 1000, 1090])
def test_reconstruct_egg_finds_closures_of_high_voice(f0):
    speech = make_voice(lambda times: f0 * (1 + 0.01 * np.sin(35 * times)))
    periods_s = np.diff(reconstruct_egg(speech, sr=16000).closures)
    assert np.count_nonzero(np.abs(periods_s * f0 - 1) < 0.2) > 0.9 * f0


def test_reconstruct_egg_finds_closures_of_soprano_file(inputs):
    assert len(reconstruct_egg(inputs / "speech/soprano_880hz.flac").closures) == pytest.approx(859, rel=0.1)


@pytest.mark.parametrize("period", [3841, 2430, 1474, 961])
def test_closures_of_periodic_vowel_have_no_jitter(period):
    speech = synthesise_vowel(np.arange(0, OVERSAMPLED_SR, period) / OVERSAMPLED_SR)
    closures = reconstruct_egg(speech, sr=16000).closures
    assert compute_local_jitter(closures[(closures > 0.1) & (closures < 0.9)]) < 0.05


@pytest.mark.parametrize("period_std", [0.005, 0.01, 0.02])
def test_closures_preserve_true_jitter(period_std):
    reference = np.cumsum(np.random.default_rng(0).normal(1, period_std, 115)) / 120
    closures = reconstruct_egg(synthesise_vowel(reference), sr=16000).closures
    assert compute_local_jitter(closures) == pytest.approx(compute_local_jitter(reference), rel=0.15)


def test_closures_of_steady_vowel_file_have_no_jitter(inputs):
    assert compute_local_jitter(reconstruct_egg(inputs / "speech/steady_vowel.flac").closures) < 0.05


@pytest.mark.parametrize("speech", [np.zeros(4000), np.random.default_rng(0).standard_normal(4000)])
def test_closure_shifts_are_small_for_aperiodic_signal(speech):
    closures = np.append(np.arange(3, 3000, 170.3), 3999)
    assert np.abs(solve_closure_shifts(*measure_period_errors(speech.astype(np.float32), closures))).max() < 0.5


def test_solve_closure_shifts_matches_normal_equations():
    rng = np.random.default_rng(0)
    errors, weights = rng.standard_normal(60), 10 ** rng.uniform(-2, 3, 60) * (rng.random(60) > 0.2)
    difference_matrix = np.diff(np.eye(60), axis=0)
    weighted_transpose = difference_matrix.T * weights[:-1]
    expected = np.linalg.solve(np.eye(60) + weighted_transpose @ difference_matrix, weighted_transpose @ errors[:-1])
    np.testing.assert_allclose(solve_closure_shifts(errors, weights), expected, atol=1e-9)
