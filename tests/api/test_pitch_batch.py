"""`track_pitch_batch` equals the single calls, and each of the two functions points to the other."""

import threading

import numpy as np
import pytest
import soundfile
import torch
from signals import make_voice

from eggpro import track_pitch, track_pitch_batch

SR = 16000
BATCH = np.stack([make_voice(f0_hz, 0.3) for f0_hz in (110, 170, 260)]).astype(np.float32)


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")


def assert_tracks_equal(tracks, expected_tracks):
    for track, expected in zip(tracks, expected_tracks, strict=True):
        np.testing.assert_equal(track.to_columns(), expected.to_columns())


@pytest.mark.parametrize("options", [{}, {"method": "shr", "hop_s": 0.02}])
def test_batch_of_any_array_type_equals_single_calls(options):
    expected = [track_pitch(y, sr=SR, **options) for y in BATCH]
    tensor = torch.tensor(BATCH, requires_grad=True)
    for signals in (BATCH, list(BATCH), iter(BATCH), tensor, tensor[:, None]):
        assert_tracks_equal(track_pitch_batch(signals, sr=SR, **options), expected)


def test_batch_mixes_files_and_arrays_of_different_lengths(tmp_path):
    path = tmp_path / "a.wav"
    soundfile.write(path, make_voice(200, 0.5, sr=8000), 8000)
    expected = [track_pitch(BATCH[0, :1], sr=SR), track_pitch(path), track_pitch(BATCH[1], sr=SR)]
    assert_tracks_equal(track_pitch_batch([BATCH[0, :1], path, BATCH[1]], sr=SR), expected)
    assert_tracks_equal(track_pitch_batch(tmp_path.glob("*.wav")), expected[1:2])
    assert_tracks_equal(track_pitch_batch(np.array([str(path)])), expected[1:2])
    assert track_pitch_batch([]) == []


def test_batch_tracks_one_item_per_core_concurrently(monkeypatch):
    barrier = threading.Barrier(3, timeout=30)
    monkeypatch.setattr("eggpro.api.pitch.track_pitch", lambda y, sr: barrier.wait())
    assert sorted(track_pitch_batch(BATCH, sr=SR)) == [0, 1, 2]


def test_batch_error_names_first_failed_item(tmp_path):
    with pytest.raises(ValueError, match=r"signals\[1\]: .*NaN"):
        track_pitch_batch([BATCH[0], np.nan * BATCH[1], []], sr=SR)
    with pytest.raises(FileNotFoundError, match=r"signals\[1\]: .*missing.wav"):
        track_pitch_batch([BATCH[0], tmp_path / "missing.wav"], sr=SR)


@pytest.mark.parametrize("y", ["a.wav", BATCH[0], BATCH[:2].T, torch.zeros(100)])
def test_batch_rejects_single_recording(y):
    with pytest.raises(ValueError, match="For one recording, use track_pitch"):
        track_pitch_batch(y, sr=SR)


@pytest.mark.parametrize(
    "y", [BATCH, torch.tensor(BATCH)[:, None], np.zeros((65, 100)), [BATCH[0], BATCH[1, :999]], ["a.wav", "b.wav"]]
)
def test_track_pitch_points_to_batch_function(y):
    with pytest.raises((TypeError, ValueError), match="use track_pitch_batch"):
        track_pitch(y, sr=SR)


def test_track_pitch_does_not_mention_batch_for_stereo_recording():
    with pytest.raises(ValueError, match=r"channel=\), counting from 0.$"):
        track_pitch(BATCH[:2].T, sr=SR)
