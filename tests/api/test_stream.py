"""Test `PitchStream` against `track_pitch`, and its bounds on delay and memory."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import soxr
from signals import compute_cents_error

from eggpro import PitchStream, PitchTrack, track_pitch


@pytest.fixture
def speech(synthetic_utterance):
    return synthetic_utterance[0]


def stream_to_table(samples, sr, split_indices=(), delay_s=0.2):
    stream = PitchStream(sr, delay_s=delay_s)
    tracks = [stream.push(block) for block in np.split(samples, split_indices)]
    return PitchTrack.join([*tracks, stream.flush()]).to_pandas()


@pytest.mark.parametrize("sr", [8000, 22050, 48000])
def test_stream_matches_track_pitch_for_any_block_sizes(speech, sr):
    samples = soxr.resample(speech, 16000, sr)[:-7]
    expected, table = track_pitch(samples, sr=sr), stream_to_table(samples, sr)
    split_indices = [0, 1, 2, *np.sort(np.random.default_rng(0).integers(len(samples), size=300))]
    pd.testing.assert_frame_equal(stream_to_table(samples, sr, split_indices), table, check_exact=True)
    np.testing.assert_array_equal(table["time_s"], expected.times)
    assert np.mean(table["voiced"] == expected.voiced) > 0.97
    assert np.nanquantile(compute_cents_error(table["f0_hz"], expected.f0), 0.95) < 15


@pytest.mark.parametrize("delay_s", [0.02, 0.04, 0.2, 0.57])
def test_push_returns_each_frame_within_delay(speech, delay_s):
    stream, frame_count = PitchStream(16000, delay_s=delay_s), 0
    for block_count, block in enumerate(np.split(speech[:16000], 200), 1):
        frame_count += len(stream.push(block))
        assert 0.01 * frame_count > 0.005 * block_count - delay_s + 1e-9


def test_stream_at_short_delay_is_accurate_for_any_block_sizes(speech):
    samples = soxr.resample(speech[:16000], 16000, 11025)
    expected, table = track_pitch(samples, sr=11025), stream_to_table(samples, 11025, delay_s=0.04)
    split_indices = np.sort(np.random.default_rng(0).integers(len(samples), size=100))
    pd.testing.assert_frame_equal(stream_to_table(samples, 11025, split_indices, 0.04), table, check_exact=True)
    assert np.mean(table["voiced"] == expected.voiced) > 0.9
    assert np.nanquantile(compute_cents_error(table["f0_hz"], expected.f0), 0.9) < 30


@pytest.mark.parametrize(("sr", "sample_count"), [(4000, 1), (48000, 1), (44101, 30_000)])
@pytest.mark.parametrize("delay_s", [0.1, 10])
def test_stream_returns_every_frame_of_short_input(sr, sample_count, delay_s):
    samples = np.zeros(sample_count)
    assert len(stream_to_table(samples, sr, delay_s=delay_s)) == len(track_pitch(samples, sr=sr))


def test_push_accepts_reused_column_buffer(speech):
    pcm = np.round(speech * 32768).astype(np.int16)
    expected = stream_to_table(pcm, 16000)["f0_hz"]
    for samples in (pcm, (pcm / 32768).astype(np.float32)):
        stream, buffer, tracks = PitchStream(16000), np.empty((160, 1), samples.dtype), []
        for block in samples.reshape(-1, 160):
            buffer[:, 0] = block
            tracks.append(stream.push(buffer))
        np.testing.assert_array_equal(PitchTrack.join([*tracks, stream.flush()]).f0, expected)


def test_flush_resets_stream(speech):
    stream = PitchStream(16000)
    assert len(stream.flush()) == 0 and "0 frames" in repr(stream.push([]))
    first_track = stream.push(speech)
    stream.flush()
    pd.testing.assert_frame_equal(stream.push(speech).to_pandas(), first_track.to_pandas())


@pytest.mark.parametrize("amplitude", [0, 0.1])
@pytest.mark.parametrize("duration_s", [2, pytest.param(10, marks=pytest.mark.slow)])
def test_stream_marks_silence_and_noise_unvoiced(amplitude, duration_s):
    noise = amplitude * np.random.default_rng(0).standard_normal(16000 * duration_s)
    assert not stream_to_table(noise, 16000)["voiced"].any()


def test_stream_rejects_delay_out_of_range():
    with pytest.raises(ValueError, match="delay_s.*200"):
        PitchStream(16000, delay_s=200)


def test_push_rejects_invalid_samples_without_changing_state(speech):
    stream = PitchStream(16000)
    for samples, pattern in ((np.zeros((160, 2)), r"\(160, 2\)"), (0.5, r"shape \(\)"), ([0, np.nan], "(?i)nan")):
        with pytest.raises(ValueError, match=pattern):
            stream.push(samples)
    np.testing.assert_array_equal(stream.push(speech).f0, PitchStream(16000).push(speech).f0)


@pytest.mark.slow
def test_stream_memory_is_bounded(speech):
    stream, allocated_bytes = PitchStream(16000, delay_s=1), []
    tracemalloc.start()
    for _ in range(20):
        stream.push(speech)
        allocated_bytes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert (
        allocated_bytes[-1] < allocated_bytes[7] + 300_000
    )  # the buffer holds under 3 s; 1.5 MB were pushed in between
