"""Test the default pitch method on difficult inputs, and its handling of checkpoints."""

import tracemalloc

import numpy as np
import onnx
import pandas as pd
import pytest
import soundfile
import soxr
from click.testing import CliRunner
from signals import compute_cents_error, compute_vibrato_f0, make_voice

import eggpro
from eggpro import PitchStream, track_pitch
from eggpro.cli import main
from eggpro.neural import tracker
from eggpro.neural.runtime import WEIGHTS_DIRECTORY
from eggpro.research.corpora.noise import add_noise
from eggpro.research.corpora.utterances import read_corpus

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def assert_track_matches(track, f0, max_cents=30):
    """Assert that `track` is voiced and near `f0`, a number or a function of time, except in its outer 0.1 s."""
    interior = track.between(0.1, track.times[-1] - 0.1)
    expected = f0(interior.times) if callable(f0) else f0
    assert interior.voiced.mean() > 0.97
    assert np.quantile(compute_cents_error(interior.f0_filled, expected), 0.97) < max_cents


def save_tracker(path, metadata):
    """Save the packaged tracker with `metadata` in place of its own, and return `path`."""
    model = onnx.load(tracker.PACKAGED_CHECKPOINT)
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("f0", [50, 52, 60, 65, 100, 220, 440, 700, 950, 1000, 1080])
def test_tracker_covers_default_range(f0):
    assert_track_matches(track_pitch(make_voice(f0), sr=16000), f0)


@pytest.mark.parametrize(
    ("f0", "duration_s"),
    [(f0, 1) for f0 in (55, 60, 80, 110, 220, 440, 880)] + [(f0, 0.3) for f0 in (110, 220, 440, 880)],
)
def test_tracker_tracks_pure_tone(f0, duration_s):
    tone = np.sin(2 * np.pi * f0 * np.arange(round(duration_s * 16000)) / 16000)
    assert_track_matches(track_pitch(tone, sr=16000), f0, max_cents=10)


@pytest.mark.parametrize("f0", [85, 110, 140, 220])
def test_tracker_finds_missing_fundamental_of_telephone_speech(f0, tmp_path):
    soundfile.write(tmp_path / "call.wav", make_voice(f0, sr=8000, lowest_hz=300), 8000, "ULAW")
    assert_track_matches(track_pitch(tmp_path / "call.wav"), f0, max_cents=50)


@pytest.mark.parametrize(("f0", "lowest_hz"), [(52, 0), (60, 0), (85, 300)])
def test_tracker_tracks_low_voice_with_vibrato(f0, lowest_hz):
    def compute_f0(times):
        return f0 * (1 + 0.03 * np.sin(12 * times))

    assert_track_matches(track_pitch(make_voice(compute_f0, lowest_hz=lowest_hz), sr=16000), compute_f0, max_cents=50)


@pytest.mark.parametrize(
    "sr", [8000, 44100, *(pytest.param(sr, marks=pytest.mark.slow) for sr in (11025, 22050, 48000, 96000))]
)
def test_tracker_has_no_drift_across_chunks(sr):
    speech = soxr.resample(np.tile(make_voice(lambda times: compute_vibrato_f0(times / 0.7), 1), 65), 16000, sr)
    track = track_pitch(speech, sr=sr)
    assert len(track) == 6501
    assert np.median(compute_cents_error(track.f0[6300:6400], track.f0[300:400])) < 1
    assert np.median(compute_cents_error(track.f0_filled, compute_vibrato_f0(track.times / 0.7))) < 10


@pytest.mark.parametrize("seed", range(4))
def test_tracker_is_invariant_to_gain_polarity_offset_and_shift(synthetic_utterance, seed):
    rng, speech = np.random.default_rng(seed), np.pad(synthetic_utterance[0], 8000)
    expected = track_pitch(speech, sr=16000)
    np.testing.assert_allclose(track_pitch(-(10 ** rng.uniform(-5, 4)) * speech, sr=16000).f0, expected.f0, rtol=1e-3)
    shift = int(rng.integers(1, 9000))
    shifted_track = track_pitch(np.pad(speech, (shift, 0)), sr=16000, times=expected.times + shift / 16000)
    for track in (shifted_track, track_pitch(speech + 0.1, sr=16000)):
        assert np.mean(track.voiced == expected.voiced) > 0.97
        assert np.nanquantile(compute_cents_error(track.f0, expected.f0), 0.95) < 20


def test_tracker_is_independent_of_chunk_size_and_threads(synthetic_utterance, monkeypatch):
    speech = np.concatenate([gain * synthetic_utterance[0] for gain in (1, 0.01, 0.3, 1, 0.1, 1)])[:-7]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    expected = track_pitch(speech, sr=16000)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(tracker, "CHUNK_SIZE", 7 * tracker.STRIDE)
    np.testing.assert_allclose(track_pitch(speech, sr=16000).f0, expected.f0, rtol=1e-4)
    last_frames = track_pitch(speech, sr=16000, times=expected.times[-150:])  # the first chunk has none of them
    np.testing.assert_allclose(last_frames.f0, expected.f0[-150:], rtol=1e-4)


@pytest.mark.parametrize(("f0", "limit"), [(600, {"fmax": 280}), (300, {"fmax": 288}), (96, {"fmin": 100})])
def test_tracker_marks_voice_outside_search_range_unvoiced(f0, limit):
    assert not track_pitch(make_voice(f0), sr=16000, **limit).between(0.05, 0.95).voiced.any()


def test_tracker_outperforms_swipe_in_noise(synthetic_utterance):
    speech, _, labels = synthetic_utterance
    noisy = add_noise(speech, np.random.default_rng(0).standard_normal(len(speech)), -10)
    neural_scores, swipe_scores = (
        eggpro.score(tuple(labels.T), track_pitch(noisy, sr=16000, method=method)) for method in ("neural", "swipe")
    )
    assert neural_scores.ge_forced < min(0.1, swipe_scores.ge_forced)


def test_tracker_is_accurate_on_real_speech(recordings):
    (utterance,) = read_corpus(recordings / "fda", utterance_id="rl050")
    track = track_pitch(utterance.speech, sr=16000, times=utterance.reference.times)
    assert eggpro.score(utterance.reference, track).ge_forced < 0.03


@pytest.mark.slow
def test_tracker_memory_is_independent_of_duration(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # with two threads, the peak depends on their timing

    def measure_peak_bytes(minutes):
        soundfile.write(tmp_path / "long.wav", np.tile(make_voice(sr=8000), 60 * minutes), 8000)
        tracemalloc.start()
        track_pitch(tmp_path / "long.wav")
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_bytes(12) < measure_peak_bytes(3) + 12e6  # nine more minutes of samples alone are 17 MB


@pytest.mark.parametrize(("metadata", "threshold"), [({}, 0.55), ({"threshold": "0.9"}, 0.9)])
def test_default_threshold_comes_from_model_metadata(synthetic_utterance, tmp_path, metadata, threshold):
    checkpoint = save_tracker(tmp_path / "tracker.onnx", metadata)
    speech = add_noise(synthetic_utterance[0], np.random.default_rng(0).standard_normal(32000), -10)
    track = track_pitch(speech, sr=16000, checkpoint=checkpoint)
    assert ((track.confidence > 0.55) & (track.confidence < 0.9)).any()
    np.testing.assert_array_equal(track.voiced, track.confidence > threshold)

    streamed_track = PitchStream(16000, checkpoint=checkpoint).push(speech)
    np.testing.assert_array_equal(streamed_track.voiced, streamed_track.confidence > threshold)

    soundfile.write(tmp_path / "speech.wav", speech, 16000, "FLOAT")
    arguments = ["pitch", tmp_path / "speech.wav", "--checkpoint", checkpoint, "-o", tmp_path / "track.csv"]
    assert CliRunner().invoke(main, list(map(str, arguments))).exit_code == 0
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "track.csv")["f0_hz"].notna(), track.voiced)

    overridden_track = track_pitch(speech, sr=16000, checkpoint=checkpoint, threshold=0.2)
    np.testing.assert_array_equal(overridden_track.voiced, track.confidence > 0.2)


@pytest.mark.parametrize("value", ["high", "55"])
def test_tracker_rejects_invalid_metadata_threshold(tmp_path, value):
    checkpoint = save_tracker(tmp_path / "tracker.onnx", {"threshold": value})
    with pytest.raises(ValueError, match=f"tracker.onnx.*threshold.*'{value}'"):
        track_pitch(make_voice(), sr=16000, checkpoint=checkpoint)


def test_pitch_bins_come_from_model_metadata(tmp_path):
    checkpoint = save_tracker(tmp_path / "tracker.onnx", {"pitch_grid": "[88, 2400, 104]"})  # an octave higher
    assert_track_matches(track_pitch(make_voice(150), sr=16000, fmin=100, checkpoint=checkpoint), 300, max_cents=250)


@pytest.mark.parametrize("limit", [{"fmin": 45}, {"fmax": 1150}])
def test_tracker_rejects_search_range_beyond_pitch_bins(tmp_path, limit):
    checkpoint = save_tracker(tmp_path / "tracker.onnx", {"pitch_grid": "[48, 1120, 104]"})
    with pytest.raises(ValueError, match="tracker.onnx.*48 to 1120 Hz"):
        track_pitch(make_voice(), sr=16000, checkpoint=checkpoint, **limit)


@pytest.mark.parametrize("value", ["wide", "[44, 1200]", "[44, 1200, 112]", "[1200, 44, 104]"])
def test_tracker_rejects_invalid_metadata_pitch_grid(tmp_path, value):
    checkpoint = save_tracker(tmp_path / "tracker.onnx", {"pitch_grid": value})
    with pytest.raises(ValueError, match="tracker.onnx.*pitch_grid.*104"):
        track_pitch(make_voice(), sr=16000, checkpoint=checkpoint)


def test_tracker_names_invalid_checkpoint(tmp_path):
    with pytest.raises(ValueError, match="egg.onnx.*'pitch'.*'egg'"):
        track_pitch(make_voice(), sr=16000, checkpoint=WEIGHTS_DIRECTORY / "egg.onnx")
    with pytest.raises(FileNotFoundError, match="model.onnx"):
        track_pitch(make_voice(), sr=16000, checkpoint=tmp_path / "model.onnx")
    (tmp_path / "model.onnx").write_text("not a model")
    with pytest.raises(ValueError, match="model.onnx"):
        track_pitch(make_voice(), sr=16000, checkpoint=tmp_path / "model.onnx")
