"""Test the measurements on glides and tones with trackers whose errors are known."""

from dataclasses import replace

import numpy as np
import pytest

from eggpro import PitchTrack
from eggpro.research.baselines.trackers import track_praat
from eggpro.research.evaluation.precision import measure_glide_lag_ms, measure_precision


def test_measure_precision_separates_lag_from_bias():
    def track_early_and_sharp(recording, times, **search_range):
        track = track_praat(recording, times + 0.003, **search_range)
        return replace(track, f0_filled=track.f0_filled * 2 ** (7 / 1200))

    expected = {"lag_ms_55_150": -3, "lag_ms_150_400": -3, "lag_ms_400_1050": -3, "timing_error_ms": 3}
    expected |= {"median_cents": 7, "max_cents": 7, "voiced_fraction": 1}
    assert measure_precision(track_early_and_sharp) == pytest.approx(expected, abs=0.15)


def test_measure_glide_lag_ms_is_nan_for_constant_estimate():
    def track_constant(recording, times, **search_range):
        return PitchTrack.from_f0(times, np.full(len(times), 600))

    assert np.isnan(measure_glide_lag_ms(track_constant, 400, 1050))
