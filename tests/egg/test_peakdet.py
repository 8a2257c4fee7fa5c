"""Test peakdet on synthetic signals. `tests/test_golden.py` compares it with the original program."""

import numpy as np
import pytest
from signals import make_egg

from eggpro.egg import peakdet

SR = 16000


@pytest.mark.parametrize(("extrapolate", "delay_samples"), [(False, 1), (True, 2)])
def test_find_closures_has_delay_of_original(extrapolate, delay_samples):
    closures_s, _ = peakdet.find_closures(make_egg(125, 0.2), SR, extrapolate=extrapolate)
    np.testing.assert_allclose(SR * closures_s, 128 * np.arange(1, 25) + delay_samples, atol=0.1)


def test_compute_frame_f0_excludes_long_periods():
    closures_s = np.concatenate([np.arange(20), np.arange(40, 60)]) / 125
    track = peakdet.compute_frame_f0(closures_s, SR // 2, SR, max_period_s=0.02)
    np.testing.assert_allclose(track.f0[track.voiced], 125)
    assert not track.voiced[20:30].any()


@pytest.mark.parametrize(("method", "expected"), [("first", 10), ("highest", 20), ("last", 20), ("barycentre", 17.5)])
def test_merge_peaks_ignores_padding(method, expected):
    position, _ = peakdet.merge_peaks(np.array([10.0, 20, 0]), np.array([1.0, 2, 0]), method)
    assert position == expected
