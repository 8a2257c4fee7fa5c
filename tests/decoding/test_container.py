"""FFmpeg opens only the local file that a path names."""

import os
import sys

import numpy as np
import pytest
import soundfile
from media import SOURCE_SIGNAL, SR, encode_media, read_samples, write_audio


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid these names")
@pytest.mark.parametrize("name", ["take:1.wav", "file:a.wav", "concat:a|b", "-", "%03d ?#.wav", b"caf\xe9.wav"])
def test_open_container_treats_any_name_as_local_path(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / "plain.wav", "WAV").rename(os.fsdecode(name))
    np.testing.assert_array_equal(read_samples(os.fsdecode(name)), SOURCE_SIGNAL)


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.aac\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:4,\nother.aac\n#EXT-X-ENDLIST\n",
    ],
    ids=["concat", "hls"],
)
@pytest.mark.parametrize("name", ["list.wav", "list.m3u8"])
def test_open_container_rejects_playlist(tmp_path, playlist, name):
    encode_media(tmp_path / "other.aac", "aac", y=SOURCE_SIGNAL[:SR], container_format="adts")
    (tmp_path / name).write_text(playlist)
    with pytest.raises(ValueError, match=f"{name} cannot be read as audio"):
        read_samples(tmp_path / name)


@pytest.mark.parametrize("content", [b"", b"time,f0\n" * 99], ids=["empty", "table"])
def test_open_container_rejects_non_audio_file(tmp_path, content):
    (tmp_path / "notes.wav").write_bytes(content)
    with pytest.raises(ValueError, match="notes.wav"):
        read_samples(tmp_path / "notes.wav")


def test_open_container_accepts_non_utf8_tags(tmp_path):
    path = tmp_path / "a.wav"
    with soundfile.SoundFile(path, "w", SR, 1) as file:
        file.title = "cafe!"
        file.write(SOURCE_SIGNAL)
    path.write_bytes(path.read_bytes().replace(b"cafe!", b"caf\xe9!"))
    assert b"caf\xe9!" in path.read_bytes()
    np.testing.assert_array_equal(read_samples(path), SOURCE_SIGNAL)
