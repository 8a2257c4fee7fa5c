"""Recordings from files and arrays: formats, decoding passes, duration limits and argument checks."""

from functools import partial

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from media import SOURCE_SIGNAL, SR, encode_media
from signals import compute_cents_error, compute_vibrato_f0, make_voice

import eggpro
from eggpro.audio import open_recording, read_float64_samples
from eggpro.cli import main
from eggpro.decoding.decoder import AudioFile
from eggpro.util.streaming import BLOCK_SIZE

LONG_SAMPLE_COUNT = 999_999  # more than the two blocks that opening a file decodes


@pytest.fixture
def decoded_lengths(monkeypatch):
    """Record the length of every block that is decoded from any file."""
    lengths, iter_blocks = [], AudioFile.iter_blocks

    def iter_recorded_blocks(file):
        for block in iter_blocks(file):
            lengths.append(len(block))
            yield block

    monkeypatch.setattr(AudioFile, "iter_blocks", iter_recorded_blocks)
    return lengths


@pytest.mark.parametrize(
    ("name", "container_format", "subtype"),
    [
        ("a.wav", "WAV", "PCM_24"),
        ("b.WAV", "WAV", "FLOAT"),
        ("é à 声.flac", "FLAC", "PCM_16"),
        ("a.ogg", "OGG", "VORBIS"),
        ("a.mp3", "MP3", "MPEG_LAYER_III"),
        ("a.sph", "NIST", "PCM_16"),
        ("sphere.wav", "NIST", "PCM_16"),
        ("a.aiff", "AIFF", "PCM_16"),
    ],
)
def test_track_pitch_reads_each_format_and_rejects_truncation(tmp_path, name, container_format, subtype):
    y = make_voice(200, 3) + 0.003 * np.random.default_rng(0).standard_normal(3 * SR)
    path = tmp_path / name
    soundfile.write(path, y, SR, subtype, format=container_format)
    track = eggpro.track_pitch(path)
    assert len(track) == 301
    assert np.nanmedian(compute_cents_error(track.f0, 200)) < 10
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 5])
    with pytest.raises(ValueError, match=f"{name} is truncated"):
        eggpro.track_pitch(path)


@pytest.mark.parametrize(
    "analyse",
    [eggpro.track_pitch, partial(eggpro.track_pitch, method="shr"), eggpro.reconstruct_egg],
    ids=["neural", "shr", "egg"],
)
@pytest.mark.parametrize(("sr", "repeats"), [(192_000, 3), pytest.param(44100, 31, marks=pytest.mark.slow)])
def test_long_mono_file_is_decoded_once_and_equals_array(tmp_path, decoded_lengths, analyse, sr, repeats):
    word = make_voice(compute_vibrato_f0, 1, sr) * (np.arange(sr) < 0.7 * sr)  # speech has pauses
    pcm = np.round(32768 * np.tile(word, repeats)).astype(np.int16)
    assert len(pcm) > 2 * BLOCK_SIZE
    soundfile.write(tmp_path / "a.flac", pcm, sr)
    file_result, array_result = analyse(tmp_path / "a.flac"), analyse(pcm, sr=sr)
    assert sum(decoded_lengths) == len(pcm)
    np.testing.assert_equal(vars(file_result), vars(array_result))


def test_long_file_without_speech_is_decoded_once_or_twice(tmp_path, decoded_lengths):
    soundfile.write(tmp_path / "a.flac", note := np.tile(make_voice(compute_vibrato_f0, 1, 8000), 31), 8000)
    assert len(eggpro.reconstruct_egg(tmp_path / "a.flac").closures) > 0
    assert len(note) <= sum(decoded_lengths) <= 2 * len(note)


@pytest.mark.parametrize("command", ["pitch", "egg"])
def test_command_decodes_mono_file_once(tmp_path, decoded_lengths, command):
    soundfile.write(tmp_path / "a.flac", np.zeros(LONG_SAMPLE_COUNT), 192_000)
    assert CliRunner().invoke(main, [command, str(tmp_path / "a.flac")]).exit_code == 0
    assert sum(decoded_lengths) == LONG_SAMPLE_COUNT


def test_track_pitch_with_hop_equals_explicit_times():
    y, hop_s = np.tile(make_voice(compute_vibrato_f0, 2.8, 8000), 25), 1 / 93
    expected = eggpro.track_pitch(y, sr=8000, times=np.arange(70 * 93 + 1) * hop_s)
    np.testing.assert_equal(vars(eggpro.track_pitch(y, sr=8000, hop_s=hop_s)), vars(expected))


def test_recording_decodes_only_for_exact_length(tmp_path, decoded_lengths):
    path = encode_media(tmp_path / "a.flac", "flac", y=np.zeros(LONG_SAMPLE_COUNT), piped=True, container_format="flac")
    recording = open_recording(path)
    assert recording.exceeds_duration(60) and not recording.exceeds_duration(63)
    assert sum(decoded_lengths) < LONG_SAMPLE_COUNT
    assert recording.sample_count == LONG_SAMPLE_COUNT == len(recording.read_samples(SR))
    assert recording.duration_s == LONG_SAMPLE_COUNT / SR
    assert sum(decoded_lengths) == 2 * LONG_SAMPLE_COUNT


@pytest.mark.parametrize(
    ("codec", "container_format", "piped", "expected_duration"),
    [
        ("pcm_s16le", "wav", False, "2 minutes 10 s"),
        ("pcm_s16le", "wav", True, "2 minutes 10 s"),
        ("flac", "flac", False, "2 minutes 10 s"),
        ("flac", "flac", True, "more than 2 minutes"),
        ("libmp3lame", "mp3", True, "more than 2 minutes"),
    ],
)
def test_open_recording_rejects_long_file_without_decoding_it(
    tmp_path, decoded_lengths, codec, container_format, piped, expected_duration
):
    path = encode_media(tmp_path / "take", codec, y=np.zeros(130 * SR), container_format=container_format, piped=piped)
    with pytest.raises(ValueError, match=f"take .*{expected_duration}.*the operation.*at most 2 minutes"):
        open_recording(path, max_duration_s=120, operation_name="the operation")
    assert sum(decoded_lengths) < 40 * SR


@pytest.mark.parametrize(("duration_s", "expected_duration"), [(32, "32 s"), (30.01, "30.1 s")])
def test_duration_error_distinguishes_duration_from_limit(tmp_path, duration_s, expected_duration):
    soundfile.write(tmp_path / "a.wav", np.zeros(round(duration_s * 8000)), 8000)
    with pytest.raises(ValueError, match=f"{expected_duration}.*at most 30 s"):
        open_recording(tmp_path / "a.wav", max_duration_s=30)


def test_read_float64_samples_enforces_max_samples(tmp_path):
    soundfile.write(tmp_path / "a.wav", SOURCE_SIGNAL[:100], SR)
    for y in (tmp_path / "a.wav", SOURCE_SIGNAL[:100]):
        np.testing.assert_array_equal(read_float64_samples(y, None, max_samples=100), SOURCE_SIGNAL[:100])
        with pytest.raises(ValueError, match="1 to 99 samples"):
            read_float64_samples(y, None, max_samples=99)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.ones(99), {}, "sr=None"),
        (np.ones(99), {"sr": 16}, "sr=16"),
        ("a.wav", {"sr": SR}, "sr must be None"),
        (np.ones((2, 2, 99)), {"sr": SR}, r"shape \(2, 2, 99\)"),
        (np.ones(99), {"sr": SR, "hop_s": 256}, "hop_s"),
        (np.ones(99), {"sr": SR, "times": [1, 0]}, "times"),
        (np.ones(99), {"sr": SR, "method": "yin"}, "neural"),
    ],
)
def test_track_pitch_rejects_invalid_argument(y, options, message):
    with pytest.raises(ValueError, match=message):
        eggpro.track_pitch(y, **options)
