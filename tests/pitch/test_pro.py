"""Test PRO's separation, correction and voicing decision."""

import numpy as np
import pytest
from signals import compute_vibrato_f0, make_voice

from eggpro.pitch import pro
from eggpro.pitch.systems import Analysis


@pytest.mark.parametrize(
    ("f0", "expected_low", "expected_high"),
    [
        (50, 50, 200),
        (80, 80, 320),
        (100, 100, 400),
        (150, 150, 300),
        (200, 200, 400),
        (400, 200, 400),
        (500, 125, 250),
        (30, 60, 240),
        (1000, 125, 250),
    ],
)
def test_shift_into_region_follows_equations_7_and_8(f0, expected_low, expected_high):
    corrected_f0 = pro.shift_into_region(np.array([f0, f0], float), np.array([False, True]))
    assert corrected_f0.tolist() == [expected_low, expected_high]


def test_compute_consensus_f0_skips_silent_modes_and_prefers_lower_on_tie():
    mode_pitches = np.array([[np.nan, 300, 310, 100], [100, 100, 300, 300], [np.nan, np.nan, 120, np.nan]])
    assert pro.compute_consensus_f0(mode_pitches).tolist() == [305, 100, 120]


@pytest.mark.parametrize(("f0", "is_high"), [(120, False), (280, True)])
def test_analysis_separates_low_and_high_voices(f0, is_high):
    speech = make_voice(lambda times: compute_vibrato_f0(2 * times) * f0 / 150).astype(float)
    assert np.mean(Analysis(speech).high == is_high) > 0.9


def test_analysis_classifies_steady_high_voice_as_low():
    """The limit in docs/methods.md: on a narrow-band mode of constant F0, PEFAC finds a subharmonic."""
    speech = make_voice(260, seconds=0.5).astype(float)
    analysis = Analysis(speech)
    assert np.median(analysis.track("SWIPE").f0_filled) == pytest.approx(260, rel=0.02)
    assert np.median(analysis.mode_pitches[:, 2]) == pytest.approx(130, rel=0.02)
    assert np.mean(analysis.high) < 0.5


@pytest.mark.parametrize("snr_db", [-3, 0, 5, 20])
def test_detect_voicing_threshold_follows_noise_floor(snr_db):
    voice = make_voice(seconds=0.5)
    speech = np.concatenate([0 * voice, voice, 0 * voice]) / voice.std()
    speech += 10 ** (-snr_db / 20) * np.random.default_rng(0).standard_normal(len(speech))
    times = np.arange(5, 146) / 100
    voiced = pro.detect_voicing(speech, times, range_db=60, max_crossing_rate=16_000, floor_fraction=0.5)
    assert voiced[np.abs(times - 0.75) < 0.23].mean() > 0.95
    assert voiced[np.abs(times - 0.75) > 0.27].mean() < 0.05


def test_detect_voicing_requires_energy_and_low_crossing_rate():
    noise = 0.2 * np.random.default_rng(0).standard_normal(8000)
    speech = np.concatenate([make_voice(seconds=0.5), noise, 1e-3 * make_voice(seconds=0.5)])
    voiced = pro.detect_voicing(speech, np.array([0.25, 0.75, 1.25]), range_db=30, max_crossing_rate=3000)
    assert voiced.tolist() == [True, False, False]
