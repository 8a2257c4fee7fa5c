"""Test the high-pass, mean, Gaussian and median filters."""

import numpy as np
import pytest
from scipy import ndimage

from eggpro.egg.filters import apply_highpass, compute_moving_average, compute_sliding_median, smooth_segment


def test_apply_highpass_halves_50_hz_without_phase_shift():
    tone = np.sin(2 * np.pi * 50 * np.arange(16000) / 16000)
    np.testing.assert_allclose(apply_highpass(tone + 3, 16000)[2000:-2000], tone[2000:-2000] / 2, atol=1e-3)


def test_compute_moving_average_truncates_window_at_ends():
    np.testing.assert_allclose(compute_moving_average(np.array([3.0, 0, 6, 0, 9]), 1), [1.5, 3, 2, 5, 4.5])


def test_smooth_segment_repeats_end_samples():
    samples = np.random.default_rng(0).standard_normal(30).astype(np.float32)
    expected = ndimage.gaussian_filter1d(np.pad(samples.astype(float), 3, "edge"), 2, mode="nearest", radius=7)
    np.testing.assert_allclose(smooth_segment(samples, -3, 33, 2.0), expected, atol=1e-12)


@pytest.mark.parametrize(("values", "expected"), [([9, 1, 2, 8, 7], [2, 2, 2, 7, 7]), ([1, 2], [1.5, 1.5])])
def test_compute_sliding_median_keeps_window_inside_array(values, expected):
    np.testing.assert_array_equal(compute_sliding_median(np.array(values, float), 1), expected)
