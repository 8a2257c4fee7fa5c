"""Test the extraction of F0 from a codec's EGG, on a linear glide."""

import numpy as np
import pytest

from eggpro.pitch.eggcodec import track_egg_as_packaged, track_egg_as_published

SR = 16000
SLOPE_HZ_PER_S = 100


def compute_glide_f0(times):
    return 100 + SLOPE_HZ_PER_S * times


PHASE_CYCLES = np.cumsum(compute_glide_f0(np.arange(SR) / SR)) / SR
EGG = sum(np.sin(2 * np.pi * k * PHASE_CYCLES) / k**1.5 for k in range(1, 9))


def measure_delay_s(track):
    interior = track.between(0.1, 0.9)
    return np.mean(compute_glide_f0(interior.times) - interior.f0) / SLOPE_HZ_PER_S


def test_only_published_extraction_is_half_a_period_late():
    assert measure_delay_s(track_egg_as_published(EGG)) == pytest.approx(0.5 / compute_glide_f0(0.5), abs=0.0005)
    assert measure_delay_s(track_egg_as_packaged(EGG, EGG, fmin=50, fmax=500)) == pytest.approx(0, abs=0.0005)


def test_only_published_extraction_counts_pause_as_period():
    egg_with_pause = EGG * ((PHASE_CYCLES < 40.5) | (PHASE_CYCLES > 70.5))
    assert np.nanmin(track_egg_as_published(egg_with_pause).f0) < 50
    assert np.nanmin(track_egg_as_packaged(EGG, egg_with_pause, fmin=50, fmax=500).f0) > 99
