from dataclasses import replace

import numpy as np
import pytest
from signals import make_voice

from eggpro import PitchTrack
from eggpro.pitch.systems import ESTIMATORS, Analysis, Settings
from eggpro.research.pro.grid import classify_voiced_segments, count_separation_errors, replace_settings, track_controls

CHANGED_SETTINGS = {
    "threshold_hz": 100.0,
    "trials": 3,
    "sifts": 4,
    "noise": 0.8,
    "first_mode": 2,
    "distance_frames": 5,
    "voicing_range_db": 1.0,
    "voicing_crossings": 10.0,
    "voicing_floor_fraction": 0.9,
    "swipe_prime": True,
    "swipe_threshold": 0.9,
    "hht_frame_s": 0.06,
    "hht_peak_share": None,
}


def make_analysis(f0_hz=120):
    return Analysis(make_voice(f0_hz, 0.3).astype(float), Settings(trials=2))


def compute_tracks(analysis):
    return [vars(analysis.track(name, is_high)) for name in ESTIMATORS for is_high in (None, analysis.high)]


def test_replace_settings_reuses_only_unaffected_modes():
    analysis = make_analysis()
    assert replace_settings(analysis, hht_frame_s=0.032, trials=2).mode_pitches is analysis.mode_pitches
    expected = Analysis(analysis.speech, Settings(trials=3)).modes
    np.testing.assert_array_equal(replace_settings(analysis, trials=3).modes, expected)


@pytest.mark.parametrize("name", vars(Settings()))
def test_replace_settings_equals_new_analysis(name):
    analysis, changes = make_analysis(), {name: CHANGED_SETTINGS[name]}
    compute_tracks(analysis)  # fills the cache
    expected = compute_tracks(Analysis(analysis.speech, replace(analysis.settings, **changes)))
    np.testing.assert_equal(compute_tracks(replace_settings(analysis, **changes)), expected)


def test_count_separation_errors_ignores_unvoiced_frames():
    reference = PitchTrack.from_f0(0.01 * np.arange(4), [100, 300, 100, np.nan])
    counts = count_separation_errors(reference, reference.times, np.ones(4, bool))
    assert counts == {"voiced": 3, "wrong_region": 2}


def test_track_controls_corrects_by_each_separators_labels():
    analysis = make_analysis(260)
    reference = PitchTrack.from_f0(analysis.times, np.full(len(analysis.times), 260))
    tracks, pefac_is_high = track_controls(analysis, reference, dcnn_is_high=np.zeros(len(analysis.times), bool))
    np.testing.assert_array_equal(pefac_is_high, tracks["PEFAC"].f0_filled > 200)
    for separator, expected_hz in {"Oracle": 260, "DCNN": 130}.items():
        assert np.nanmedian(tracks[f"{separator} labels + SWIPE"].f0) == pytest.approx(expected_hz, rel=0.02)


def test_classify_voiced_segments_labels_only_voiced_frames():
    analysis = make_analysis(260)
    reference = PitchTrack.from_f0(analysis.times, np.where(analysis.times > 0.1, 260, np.nan))
    is_high = classify_voiced_segments(analysis, reference)
    assert is_high[reference.voiced].mean() > 0.5
    assert not is_high[~reference.voiced].any()
