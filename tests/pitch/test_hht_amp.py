"""Test HHT-Amp's candidates and their selection."""

import numpy as np
import pytest

from eggpro.pitch.hht_amp import HhtAmp
from eggpro.pitch.pro import shift_into_region
from eggpro.pitch.systems import Analysis, Settings


@pytest.mark.parametrize("min_peak_ratio", [None, 0.5])
def test_hht_amp_finds_amplitude_modulation_frequency(min_peak_ratio):
    times = np.arange(8000) / 16000
    tone = (1 + 0.8 * np.cos(2 * np.pi * 125 * times)) * np.sin(2 * np.pi * 2000 * times)
    f0 = Analysis(tone, Settings(hht_peak_share=min_peak_ratio, hht_frame_s=0.06)).track("HHT-Amp").f0_filled
    assert np.median(f0) == pytest.approx(125, rel=0.02)


def test_select_rescores_corrected_candidates():
    periodicity = np.zeros((1, 333))
    periodicity[0, [64, 160]] = 0.9, 0.5
    result = HhtAmp(np.array([[100.0, 125, np.nan]]), periodicity)
    assert result.select(result.candidates)[0] == 100
    assert result.select(shift_into_region(result.candidates, np.array([[True]])))[0] == 250


def test_select_uses_candidate_of_neighbouring_frame():
    candidates = np.tile([125.0, 250, 310], (9, 1))
    candidates[4], candidates[7] = [62, 250, 330], np.nan
    periodicity = np.zeros((9, 340), np.float32)
    periodicity[:, 16000 // 125], periodicity[4, 16000 // 250] = 0.5, 0.7
    f0, scores = HhtAmp(candidates, periodicity).select(candidates)
    np.testing.assert_array_equal(f0, [125] * 7 + [np.nan, 125])
    np.testing.assert_array_equal(scores, [0.5] * 7 + [0, 0.5])
