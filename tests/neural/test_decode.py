"""Test the refinement of F0 from the waveform, on signals whose F0 is known."""

import numpy as np
import pytest
from signals import compute_cents_error, make_voice

from eggpro.neural.decode import refine_f0, refine_interpolated_f0

TIMES = np.arange(100) * 0.01
IS_INTERIOR = (TIMES > 0.1) & (TIMES < 0.9)
ACOUSTIC_DELAY_S = 0.0015


@pytest.mark.parametrize("f0", [55, 120, 300, 900])
@pytest.mark.parametrize("ratio", [0.97, 1.03])
def test_refine_f0_corrects_half_semitone_error(f0, ratio):
    refined_f0, _ = refine_f0(make_voice(f0, sr=8000), np.full(100, f0 * ratio), IS_INTERIOR)
    assert compute_cents_error(refined_f0[IS_INTERIOR], f0).max() < 8
    assert (refined_f0[~IS_INTERIOR] == f0 * ratio).all()


def test_refine_f0_keeps_estimate_in_noise():
    refined_f0, _ = refine_f0(np.random.default_rng(0).standard_normal(8000), np.full(100, 150.0), IS_INTERIOR)
    assert np.median(compute_cents_error(refined_f0[IS_INTERIOR], 150)) < 10


def test_refine_interpolated_f0_improves_on_linear_interpolation():
    def compute_tremor_f0(times):
        return 300 * (1 + 0.03 * np.sin(2 * np.pi * 20 * times))

    times = TIMES[IS_INTERIOR] + 0.005
    expected = compute_tremor_f0(times + ACOUSTIC_DELAY_S)
    linear_f0 = np.interp(times, TIMES, compute_tremor_f0(TIMES + ACOUSTIC_DELAY_S))
    refined_f0 = refine_interpolated_f0(make_voice(compute_tremor_f0, sr=8000), times, linear_f0, np.ones(100))
    assert compute_cents_error(refined_f0, expected).mean() < 0.6 * compute_cents_error(linear_f0, expected).mean()
