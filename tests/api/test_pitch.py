"""Test what `track_pitch` guarantees for every method: shapes, types, frame times and errors."""

import numpy as np
import pytest
import torch
from signals import compute_cents_error, compute_vibrato_f0, make_voice

import eggpro
from eggpro import track_pitch

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
for_each_method = pytest.mark.parametrize("method", eggpro.METHODS)


@for_each_method
def test_track_pitch_is_accurate_and_deterministic(method, synthetic_utterance):
    speech, _, labels = synthetic_utterance
    track = track_pitch(speech, sr=16000, method=method)
    assert eggpro.score(tuple(labels.T), track).ge_forced < 0.25
    assert track.times[0] == 0 and np.isnan(track.f0[~track.voiced]).all()
    assert np.isfinite(track.f0_filled).all() and ((track.confidence >= 0) & (track.confidence <= 1)).all()
    np.testing.assert_array_equal(track.f0, track_pitch(speech, sr=16000, method=method).f0)


@for_each_method
def test_track_pitch_gives_mono_track_for_stereo(method):
    mono = make_voice(seconds=0.2)
    expected = track_pitch(mono, sr=16000, method=method)
    for stereo in (np.stack([mono, mono]), np.stack([0 * mono, mono], axis=1), np.stack([mono, -mono])):
        np.testing.assert_array_equal(track_pitch(stereo, sr=16000, method=method).f0, expected.f0)


@for_each_method
def test_track_pitch_accepts_any_array_without_modifying_it(method):
    pcm = np.round(make_voice(seconds=0.2) * 32768).astype(np.int16)
    float32 = (pcm / 32768).astype(np.float32)
    float64, strided, read_only = float32.astype(float), np.repeat(float32, 2)[::2], float32.copy()
    read_only.flags.writeable = False
    tensor = torch.tensor(float32, requires_grad=True)
    expected = track_pitch(float32, sr=16000, method=method)
    for y in (pcm, pcm.astype(np.int32) << 16, float64, strided, read_only, float32.tolist(), tensor):
        np.testing.assert_array_equal(track_pitch(y, sr=16000, method=method).f0, expected.f0)
    np.testing.assert_array_equal(float64, pcm / 32768)
    np.testing.assert_array_equal(float32, pcm / 32768)


@for_each_method
def test_track_pitch_is_independent_of_sample_rate(method):
    expected = track_pitch(make_voice(compute_vibrato_f0), sr=16000, method=method)
    for sr in (11025, 44100):
        track = track_pitch(make_voice(compute_vibrato_f0, sr=sr), sr=sr, method=method)
        np.testing.assert_array_equal(track.times, expected.times)
        assert np.median(compute_cents_error(track.f0_filled, expected.f0_filled)) < 20


@for_each_method
def test_track_pitch_uses_requested_frame_times(method):
    speech = make_voice(seconds=0.5, sr=22050)
    track = track_pitch(speech, sr=22050, hop_s=256 / 22050, method=method)
    np.testing.assert_allclose(track.times, np.arange(1 + len(speech) // 256) * 256 / 22050)
    track = track_pitch(speech, sr=22050, times=[-1, 0.123, 0.3, 9], method=method)
    assert track.times.tolist() == [-1, 0.123, 0.3, 9] and not track.voiced[[0, 3]].any()


@for_each_method
@pytest.mark.parametrize(("sample_count", "sr", "frame_count"), [(1, 16000, 1), (1, 96000, 1), (320, 16000, 3)])
def test_track_pitch_accepts_very_short_input(method, sample_count, sr, frame_count):
    speech = make_voice(seconds=0.1)[5 : 5 + sample_count]
    assert len(track_pitch(speech, sr=sr, method=method)) == frame_count


@for_each_method
def test_track_pitch_marks_digital_silence_unvoiced(method):
    track = track_pitch(np.zeros(8000), sr=16000, method=method)
    assert not track.voiced.any() and np.isfinite(track.f0_filled).all()


@for_each_method
def test_track_pitch_accepts_limits_of_allowed_range(method):
    min_hz, max_hz = eggpro.METHODS[method].allowed_hz
    for fmin, fmax in ((min_hz, max_hz), (min_hz, 1.1 * min_hz), (max_hz / 1.1, max_hz)):
        f0 = track_pitch(make_voice(seconds=0.3), sr=16000, fmin=fmin, fmax=fmax, method=method).f0_filled
        assert ((f0 >= fmin) & (f0 <= fmax)).all()


@for_each_method
def test_track_pitch_reports_allowed_range(method):
    min_hz, max_hz = eggpro.METHODS[method].allowed_hz
    for fmin, fmax in [(300, 100), (200, 200), (-5, 400), (60, 9000), (5, 400), (np.nan, 400)]:
        with pytest.raises(ValueError, match=f"{min_hz} <= fmin < fmax <= {max_hz}"):
            track_pitch(np.zeros(100), sr=16000, fmin=fmin, fmax=fmax, method=method)


@for_each_method
def test_track_pitch_rejects_empty_and_non_finite_input(method):
    with pytest.raises(ValueError, match="samples"):
        track_pitch([], sr=16000, method=method)
    speech = make_voice()
    speech[8000] = np.inf
    with pytest.raises(ValueError, match=r"8000.*0\.500 s"):
        track_pitch(speech, sr=16000, method=method)


@pytest.mark.parametrize("method", [name for name, method in eggpro.METHODS.items() if method.max_duration_s < np.inf])
def test_track_pitch_rejects_long_input_before_reading_it(method):
    max_duration_s = eggpro.METHODS[method].max_duration_s
    with pytest.raises(ValueError, match=f"{max_duration_s // 60} minutes"):
        track_pitch(np.broadcast_to(np.nan, 8000 * (max_duration_s + 1)), sr=8000, method=method)


@for_each_method
def test_threshold_changes_only_voicing(method, synthetic_utterance):
    speech = synthetic_utterance[0][:12000]
    default, track = (track_pitch(speech, sr=16000, method=method, threshold=value) for value in (None, 0.6))
    np.testing.assert_array_equal([track.f0_filled, track.confidence], [default.f0_filled, default.confidence])
    np.testing.assert_array_equal(track.voiced, default.confidence > 0.6)


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"threshold": 50}, "threshold.*50"),
        ({"hop_s": 10}, "hop_s.*10"),
        ({"method": "Praat"}, "method 'Praat'"),
        ({"method": "shr", "checkpoint": "model.onnx"}, "checkpoint.*model.onnx"),
        ({"times": []}, r"times.*\(0,\)"),
        ({"times": [0, np.nan]}, r"times\[1\]=nan"),
        ({"times": [0, 0.2, 0.1]}, r"times\[2\]=0.1 after 0.2"),
    ],
)
def test_track_pitch_names_invalid_argument(options, pattern):
    with pytest.raises(ValueError, match=pattern):
        track_pitch(np.zeros(100), sr=16000, **options)
