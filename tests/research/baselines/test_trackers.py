import sys

import filelock
import numpy as np
import pytest
from signals import compute_cents_error, make_voice

from eggpro.audio import open_recording
from eggpro.metrics import count_errors, pool_scores
from eggpro.research.baselines.registry import BASELINES
from eggpro.research.baselines.trackers import BASELINE_RANGE, import_pyin, track_dio
from eggpro.research.corpora.utterances import read_corpus


@pytest.mark.parametrize("name", ["Praat", "Praat cc", "DIO", "Harvest", "REAPER", "pYIN", "SwiftF0"])
def test_baseline_tracks_steady_voice(name):
    times = np.arange(0.15, 0.35, 0.01)
    track = BASELINES[name](open_recording(make_voice(150, 0.5), 16000), times, **BASELINE_RANGE)
    np.testing.assert_array_equal(track.times, times)
    assert np.median(compute_cents_error(track.f0_filled, 150)) < 25


@pytest.mark.parametrize("name", ["Praat", "Praat cc"])
@pytest.mark.parametrize(("fmin", "start_hz", "octaves_per_s"), [(50, 90, 2), (75, 400, -2), (40, 400, -2)])
def test_praat_tracks_glide_without_delay(name, fmin, start_hz, octaves_per_s):
    def compute_f0(time_s):
        return start_hz * 2 ** (octaves_per_s * time_s)

    times = np.arange(0.1, 0.5, 0.01)
    track = BASELINES[name](open_recording(make_voice(compute_f0, 0.6), 16000), times, fmin=fmin, fmax=500)
    lags_s = np.log2(compute_f0(times) / track.f0) / octaves_per_s
    assert abs(lags_s.mean()) < 0.0005


def test_praat_cc_is_unvoiced_in_digital_silence():
    track = BASELINES["Praat cc"](open_recording(np.zeros(8000), 16000), np.arange(0, 0.5, 0.01), **BASELINE_RANGE)
    assert not track.voiced.any() and np.isfinite(track.confidence).all()


@pytest.mark.slow
def test_track_dio_reproduces_known_fda_scores(recordings):
    counts = [
        count_errors(utterance.reference, track_dio(utterance.recording, utterance.reference.times, **BASELINE_RANGE))
        for utterance in read_corpus(recordings / "fda")
    ]
    scores = pool_scores(counts)
    actual = scores.mae, 100 * scores.rpa, 100 * scores.gpe, 100 * scores.vde
    assert actual == pytest.approx((11.6, 85.7, 5.2, 11.7), abs=0.7)


def test_import_pyin_holds_file_lock(monkeypatch, tmp_path):
    class FakeLibrosa:
        @property
        def pyin(self):
            with pytest.raises(filelock.Timeout):
                filelock.FileLock(tmp_path / "librosa.lock").acquire(blocking=False)
            return "compiled"

    monkeypatch.setitem(sys.modules, "librosa", FakeLibrosa())
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path)
    assert import_pyin.__wrapped__() == "compiled"
