import numpy as np
import pytest
from signals import make_voice

from eggpro import PitchTrack
from eggpro.research.pro.selection import PEAK_COUNT, compute_peak_deviation, extract_features, select_candidates
from eggpro.track import make_frame_times

TIMES = make_frame_times(0.5)[5:-5]


def extract_with_label(speech, is_high):
    return extract_features(speech, TIMES, lambda _, times: np.full(len(times), float(is_high)))


def test_compute_peak_deviation_matches_worked_example():
    deviations = compute_peak_deviation(100.0 * np.arange(1, 6)[None], np.array([[100.0, 200, 50]]))
    np.testing.assert_allclose(deviations, [[0, 5**0.5 / 2, 5**0.5]])


def test_extract_features_finds_lowest_harmonics():
    features = extract_with_label(make_voice(120, 0.5), is_high=False)
    expected_hz = np.tile(120 * np.arange(1, PEAK_COUNT + 1), (len(TIMES), 1))
    np.testing.assert_allclose(features.peaks_hz, expected_hz, atol=4)


def test_extract_features_finds_no_peaks_in_silence():
    assert np.isnan(extract_with_label(np.zeros(8000), is_high=False).peaks_hz).all()


@pytest.mark.parametrize(("f0_hz", "estimate_hz"), [(120, 60), (120, 120), (120, 240), (120, 360), (260, 130)])
def test_select_candidates_finds_correct_multiple(f0_hz, estimate_hz):
    features = extract_with_label(make_voice(f0_hz, 0.5), is_high=f0_hz > 200)
    track = PitchTrack.from_f0(TIMES, np.full(len(TIMES), estimate_hz))
    np.testing.assert_allclose(select_candidates(track, features).f0, f0_hz)
