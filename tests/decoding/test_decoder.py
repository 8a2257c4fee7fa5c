"""Files from recorders, phones, browsers and cameras decode to the source signal's samples and timing."""

import struct

import av
import numpy as np
import pytest
import soundfile
from media import SOURCE_SIGNAL, SR, encode_media, measure_lag, read_samples

from eggpro.audio import open_recording, read_channels

LOSSLESS_FORMATS = [
    (container_format, subtype, endian)
    for container_format in ("WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "CAF", "FLAC", "NIST")
    for subtype in ("PCM_U8", "PCM_S8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")
    for endian in ("FILE", "BIG")
    if soundfile.check_format(container_format, subtype, endian)
    and (endian == "FILE" or (container_format in ("WAV", "NIST") and "LAW" not in subtype))
]
FRAGMENTED_MP4 = {"movflags": "frag_keyframe+empty_moov", "frag_duration": "500000"}


@pytest.mark.parametrize(("container_format", "subtype", "endian"), LOSSLESS_FORMATS)
def test_lossless_samples_equal_libsndfile(tmp_path, container_format, subtype, endian):
    y = np.random.default_rng(0).uniform(-1, 1, (3001, 3))
    soundfile.write(tmp_path / "a", y, 22050, subtype, endian, container_format)
    samples, sr = read_channels(tmp_path / "a")
    assert sr == 22050
    np.testing.assert_array_equal(samples, soundfile.read(tmp_path / "a", dtype="float32")[0])


@pytest.mark.parametrize("channel_count", [2, 8, 9, 64])
def test_interleaved_channels_keep_their_order(tmp_path, channel_count):
    y = np.random.default_rng(0).integers(-9999, 9999, (5000, channel_count), np.int16)
    soundfile.write(tmp_path / "a.wav", y, SR)
    np.testing.assert_array_equal(read_channels(tmp_path / "a.wav")[0], y / 32768)


def test_planar_channels_keep_their_order(tmp_path):
    y = np.outer(SOURCE_SIGNAL, np.arange(8) == 5)
    samples, _ = read_channels(encode_media(tmp_path / "a.m4a", "alac", y=y, layout="7.1(wide)"))
    np.testing.assert_array_equal(samples, y)


@pytest.mark.parametrize(
    ("name", "codec", "settings"),
    [
        ("a.m4a", "aac", {}),
        ("a.m4a", "alac", {}),
        ("a.mp3", "libmp3lame", {"sr": 44100}),
        ("a.webm", "libopus", {}),
        ("a.webm", "libopus", {"sr": 48000, "piped": True, "container_format": "webm"}),
        ("a.opus", "libopus", {"sr": 48000}),
        ("a.mp4", "aac", {"video_codec": "mpeg4"}),
        ("a.mov", "pcm_s24le", {"video_codec": "mpeg4"}),
        ("a.mkv", "aac", {"video_codec": "mpeg4"}),
        ("a.wmv", "wmav2", {"video_codec": "wmv2"}),
    ],
)
def test_declared_encoder_delay_is_removed(tmp_path, name, codec, settings):
    y = read_samples(encode_media(tmp_path / name, codec, **settings))
    assert measure_lag(y) == 0
    assert -0.02 * SR < len(y) - len(SOURCE_SIGNAL) < 0.07 * SR


@pytest.mark.parametrize(
    ("name", "codec", "settings"),
    [
        ("a.m4a", "aac", {"sr": 44100, "options": FRAGMENTED_MP4}),
        ("a.aac", "aac", {"container_format": "adts"}),
        ("a.mp3", "libmp3lame", {"piped": True, "container_format": "mp3"}),
        ("a.mp2", "mp2", {}),
        ("a.wma", "wmav2", {"sr": 44100}),
        ("a.avi", "libmp3lame", {"video_codec": "mpeg4"}),
        ("a.flv", "aac", {"video_codec": "flv"}),
        ("a.mts", "ac3", {"sr": 48000, "video_codec": "mpeg2video"}),
    ],
)
def test_undeclared_encoder_delay_loses_no_audio(tmp_path, name, codec, settings):
    y = read_samples(encode_media(tmp_path / name, codec, **settings))
    assert abs(measure_lag(y)) < 0.07 * SR
    assert -0.02 * SR < len(y) - len(SOURCE_SIGNAL) < 0.11 * SR


def test_m4a_padding_is_removed(tmp_path):
    assert len(read_samples(encode_media(tmp_path / "a.m4a", "aac"))) == len(SOURCE_SIGNAL)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "aac"), ("a.mov", "pcm_s16le"), ("a.mkv", "libopus")])
@pytest.mark.parametrize("start_s", [0.03, 0.5])
def test_late_audio_stream_keeps_video_timing(tmp_path, name, codec, start_s):
    y = read_samples(encode_media(tmp_path / name, codec, video_codec="mpeg4", start_s=start_s))
    assert abs(measure_lag(y) - start_s * SR) <= SR / 1000


def test_timestamp_gap_becomes_silence(tmp_path):
    source_path = encode_media(tmp_path / "a.webm", "libopus")
    with av.open(source_path) as source, av.open(tmp_path / "b.webm", "w") as target:
        stream = target.add_stream_from_template(source.streams.audio[0])
        for packet in source.demux():
            if packet.size and not 1000 < packet.pts < 2000:
                packet.stream = stream
                target.mux(packet)
    y = read_samples(tmp_path / "b.webm")
    assert abs(measure_lag(y, 3 * SR)) <= SR / 1000
    assert not y[int(1.1 * SR) : int(1.9 * SR)].any()


def test_amr_has_expected_rate_and_duration(tmp_path):
    (tmp_path / "a.amr").write_bytes(b"#!AMR\n" + (b"\x3c" + bytes(31)) * 50)  # frames of 20 ms at 12.2 kbit/s
    recording = open_recording(tmp_path / "a.amr")
    assert (recording.sr, recording.duration_s) == (8000, 1)


@pytest.mark.parametrize("suffix", [".amr", ".3gp"])
@pytest.mark.parametrize(
    ("signature", "speech_frame", "noise_frame"),
    [(b"#!AMR\n", b"\x3c" + bytes(31), b"\x44" + bytes(5)), (b"#!AMR-WB\n", b"\x44" + bytes(60), b"\x4c" + bytes(5))],
    ids=["narrowband", "wideband"],
)
def test_amr_silence_frames_become_zeros(tmp_path, signature, speech_frame, noise_frame, suffix):
    frames = {"S": speech_frame, "n": noise_frame, "-": b"\x7c"}  # the last is a frame without data
    pattern = "n--SSSSSnSSSSSn--n-------SSSSSn--"
    (tmp_path / "a.amr").write_bytes(signature + b"".join(map(frames.get, pattern)))
    with av.open(tmp_path / "a.amr") as source, av.open(tmp_path / "a.3gp", "w") as target:
        stream = target.add_stream_from_template(source.streams.audio[0], opaque=True)
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                target.mux(packet)
    samples, sr = read_channels(tmp_path / f"a{suffix}")
    assert samples.reshape(-1, sr // 50).any(axis=1).tolist() == [kind == "S" for kind in pattern]


def test_real_amr_with_silence_frames_is_read_completely(inputs):
    assert open_recording(inputs / "audio/dtx.amr").duration_s == 3


def test_cover_art_is_not_a_video_stream(tmp_path):
    path = tmp_path / "a.mp3"
    # At 16 kHz, the encoder of PyAV 19 declares a delay that is 529 samples too short.
    content = encode_media(path, "libmp3lame", sr=44100, options={"id3v2_version": "0"}).read_bytes()
    image = b"\0image/png\0\3\0\x89PNG\r\n\x1a\n" + np.random.default_rng(0).bytes(50_000)
    tag_frame = b"APIC" + struct.pack(">IH", len(image), 0) + image
    tag_size = bytes((len(tag_frame) >> shift) & 0x7F for shift in (21, 14, 7, 0))
    path.write_bytes(b"ID3\3\0\0" + tag_size + tag_frame + content + b"TAG" + bytes(125))
    y = read_samples(path)
    assert (len(y), measure_lag(y)) == (len(SOURCE_SIGNAL), 0)


def test_video_without_audio_stream_is_rejected(tmp_path):
    with pytest.raises(ValueError, match="a.mp4 .*no audio"):
        read_samples(encode_media(tmp_path / "a.mp4", None, video_codec="mpeg4"))


def test_concatenated_mp3_files_are_read_completely(tmp_path):
    (tmp_path / "b.mp3").write_bytes(2 * encode_media(tmp_path / "a.mp3", "libmp3lame").read_bytes())
    assert 8 <= len(read_samples(tmp_path / "b.mp3")) / SR < 8.2


@pytest.mark.parametrize(("codec", "container_format"), [("libmp3lame", "mp3"), ("aac", "adts")])
def test_sample_rate_change_is_rejected(tmp_path, codec, container_format):
    y = SOURCE_SIGNAL
    first = encode_media(
        tmp_path / "1", codec, container_format=container_format, sr=44100, y=np.c_[y, y], layout="stereo"
    )
    second = encode_media(tmp_path / "2", codec, container_format=container_format, sr=22050, y=y)
    (tmp_path / "both").write_bytes(first.read_bytes() + second.read_bytes())
    with pytest.raises(ValueError, match=r"both is damaged.* at 4\.0"):
        read_samples(tmp_path / "both")


@pytest.mark.parametrize(
    ("name", "codec"), [("a.flac", "flac"), ("a.m4a", "aac"), ("a.mp3", "libmp3lame"), ("a.opus", "libopus")]
)
def test_corrupt_packets_are_rejected(tmp_path, name, codec):
    path = encode_media(tmp_path / name, codec)
    content = path.read_bytes()
    offset = int(0.4 * len(content))
    for byte_count in (1000, 6000):
        for replacement in (bytes(byte_count), np.random.default_rng(1).bytes(byte_count)):
            path.write_bytes(content[:offset] + replacement + content[offset + byte_count :])
            with pytest.raises(ValueError, match=f"{name} is (damaged|truncated)"):
                read_samples(path)


@pytest.mark.parametrize(
    "name", ["piped.flac", "size_zero.wav", "size_16_too_many.wav", "phone.m4a", "browser.webm", "video.mp4"]
)
def test_real_file_matches_its_source(inputs, name):
    expected, y = read_samples(inputs / "audio/clean.wav"), read_samples(inputs / "audio" / name)
    assert 0 <= len(y) - len(expected) < 0.005 * SR
    assert np.corrcoef(expected, y[-len(expected) :])[0, 1] > 0.9


def test_real_mp3_without_index_is_read_completely(inputs):
    assert open_recording(inputs / "audio/vbr_no_index.mp3").duration_s == pytest.approx(6, abs=0.05)


@pytest.mark.parametrize("name", ["1580-a_n.nsp", "1580-a_n-egg.egg"])
def test_real_kay_nsp_has_expected_rate_and_length(recordings, name):
    recording = open_recording(recordings / "originals" / name)
    assert (recording.sr, recording.sample_count) == (50000, 36123)


def test_real_sphere_equals_its_flac(recordings):
    sphere_samples = read_samples(recordings / "originals/timit_falk0_sx6.sph")
    np.testing.assert_array_equal(sphere_samples, read_samples(recordings / "timit/falk0_sx6.flac"))
