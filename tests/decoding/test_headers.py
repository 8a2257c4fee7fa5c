"""A wrong size in a header loses no audio, and a truncated file raises an error."""

import struct

import numpy as np
import pytest
import soundfile
from media import SOURCE_SIGNAL, SR, encode_media, measure_lag, read_samples, write_audio

# The size field of each PCM format: a preceding marker, the field's offset from it, and its `struct` format
SIZE_FIELDS = {
    "WAV": (b"data", 4, "<I"),
    "RF64": (b"ds64", 16, "<Q"),
    "W64": (b"data", 16, "<Q"),
    "AIFF": (b"SSND", 4, ">I"),
    "AU": (b".snd", 8, ">I"),
    "CAF": (b"data", 4, ">Q"),
}


def truncate_file(path, fraction):
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    return path


@pytest.mark.parametrize("container_format", SIZE_FIELDS)
@pytest.mark.parametrize("fault", ["zero", "stale", "16 too many", "all ones", "2 GiB"])
def test_wrong_declared_size_loses_no_audio(tmp_path, container_format, fault):
    content = bytearray(write_audio(tmp_path / "a", container_format).read_bytes())
    marker, marker_offset, size_format = SIZE_FIELDS[container_format]
    offset = content.index(marker) + marker_offset
    (size,) = struct.unpack_from(size_format, content, offset)
    all_ones = 256 ** struct.calcsize(size_format) - 1
    sizes = {"zero": 0, "stale": size - 50000, "16 too many": size + 16, "all ones": all_ones, "2 GiB": 0x7FFFF000}
    struct.pack_into(size_format, content, offset, sizes[fault])
    (tmp_path / "a").write_bytes(content)
    np.testing.assert_array_equal(read_samples(tmp_path / "a"), SOURCE_SIGNAL)


@pytest.mark.parametrize(
    ("container_format", "codec"),
    [
        ("wav", "pcm_s16le"),
        ("w64", "pcm_s16le"),
        ("aiff", "pcm_s16be"),
        ("au", "pcm_s16be"),
        ("caf", "pcm_s16be"),
        ("flac", "flac"),
        ("matroska", "flac"),
    ],
)
def test_piped_file_is_read_completely(tmp_path, container_format, codec):
    path = encode_media(tmp_path / "a", codec, container_format=container_format, piped=True)
    np.testing.assert_array_equal(read_samples(path), SOURCE_SIGNAL)


@pytest.mark.parametrize("container_format", ["WAV", "RF64", "FLAC", "NIST"])
@pytest.mark.parametrize(
    "trailer", [b"LIST\4\0\0\0INFO", b"TAG" + bytes(125), bytes(468)], ids=["chunk", "tag", "zeros"]
)
def test_trailer_is_not_decoded(tmp_path, container_format, trailer):
    path = write_audio(tmp_path / "a", container_format)
    path.write_bytes(path.read_bytes() + trailer)
    np.testing.assert_array_equal(read_samples(path), SOURCE_SIGNAL)


@pytest.mark.parametrize(("subtype", "valid_bits"), [("PCM_32", 24), ("PCM_32", 20), ("PCM_32", 16), ("PCM_24", 20)])
def test_extensible_wav_with_fewer_valid_bits_is_exact(tmp_path, subtype, valid_bits):
    content = bytearray(write_audio(tmp_path / "a.wav", "WAVEX", subtype).read_bytes())
    struct.pack_into("<H", content, content.index(b"fmt ") + 26, valid_bits)
    (tmp_path / "a.wav").write_bytes(content)
    np.testing.assert_array_equal(read_samples(tmp_path / "a.wav"), SOURCE_SIGNAL)


@pytest.mark.parametrize("container_format", [*SIZE_FIELDS, "FLAC"])
def test_empty_recording_is_rejected(tmp_path, container_format):
    soundfile.write(tmp_path / "take", np.zeros(0), SR, format=container_format)
    with pytest.raises(ValueError, match="take .*(no samples|cannot be read)"):
        read_samples(tmp_path / "take")


def assert_truncation_is_detected(path):
    content = path.read_bytes()
    for fraction in (0.5, 0.98):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=f"{path.name} is truncated"):
            read_samples(truncate_file(path, fraction))


@pytest.mark.parametrize("container_format", [*SIZE_FIELDS, "FLAC", "NIST", "MP3", "OGG"])
def test_truncated_audio_file_is_rejected(tmp_path, container_format):
    assert_truncation_is_detected(write_audio(tmp_path / "take", container_format))


@pytest.mark.parametrize(
    ("name", "codec", "settings"),
    [
        ("a.m4a", "aac", {}),
        ("a.m4a", "aac", {"options": {"movflags": "frag_keyframe+empty_moov"}}),
        ("a.mp4", "aac", {"video_codec": "mpeg4"}),
        ("a.webm", "libopus", {}),
        ("a.opus", "libopus", {}),
        ("a.wma", "wmav2", {}),
        ("a.avi", "pcm_s16le", {"video_codec": "mpeg4"}),
    ],
)
def test_truncated_phone_or_video_file_is_rejected(tmp_path, name, codec, settings):
    assert_truncation_is_detected(encode_media(tmp_path / name, codec, **settings))


@pytest.mark.parametrize("container_format", [*SIZE_FIELDS, "NIST"])
def test_truncation_below_one_percent_is_accepted(tmp_path, container_format):
    y = read_samples(truncate_file(write_audio(tmp_path / "a", container_format), 0.995))
    assert len(y) > 0.99 * len(SOURCE_SIGNAL)
    np.testing.assert_array_equal(y, SOURCE_SIGNAL[: len(y)])


def test_ogg_without_last_page_is_accepted(tmp_path):
    content = encode_media(tmp_path / "a.opus", "libopus").read_bytes()
    (tmp_path / "a.opus").write_bytes(content[: content.rindex(b"OggS")])
    assert measure_lag(read_samples(tmp_path / "a.opus")) == 0


@pytest.mark.parametrize("name", ["a.nsp", "a.egg"])
def test_kay_nsp_is_exact_and_rejected_if_truncated(tmp_path, name):
    samples = (SOURCE_SIGNAL * 32768).astype("<i2").tobytes()
    chunks = b"HEDR" + struct.pack("<I20sIIhh", 32, b"Jan 01 00:00:00 2000", SR, len(SOURCE_SIGNAL), 9999, -1)
    chunks += b"SDA_" + struct.pack("<I", len(samples)) + samples + b"NOTE\4\0\0\0text"
    content = b"FORMDS16" + struct.pack("<I", len(chunks)) + chunks
    (tmp_path / name).write_bytes(content)
    np.testing.assert_array_equal(read_samples(tmp_path / name), SOURCE_SIGNAL)
    (tmp_path / name).write_bytes(content[:-5000])
    with pytest.raises(ValueError, match=f"{name} is truncated"):
        read_samples(tmp_path / name)


@pytest.mark.parametrize("container_format", [*SIZE_FIELDS, "FLAC", "NIST", "MP3", "OGG"])
def test_corrupt_header_gives_finite_samples_or_error_with_path(tmp_path, container_format):
    rng = np.random.default_rng(0)
    path = tmp_path / "take"
    soundfile.write(path, SOURCE_SIGNAL[:4000], SR, format=container_format)
    original = np.fromfile(path, np.uint8)
    for _ in range(40):
        content = original.copy()
        content[rng.integers(0, 100, 2)] = rng.integers(0, 256, 2)
        content[: rng.choice([len(content), rng.integers(200)])].tofile(path)
        try:
            assert np.isfinite(read_samples(path, channel=0)).all()
        except ValueError as error:
            assert str(path) in str(error)
