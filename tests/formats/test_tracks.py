"""Saving, loading and displaying pitch tracks."""

import numpy as np
import parselmouth
import pytest
from parselmouth.praat import call

import eggpro
from eggpro import PitchTrack


@pytest.fixture(scope="module")
def track(synthetic_utterance):
    return eggpro.track_pitch(synthetic_utterance[0], sr=16000)


@pytest.mark.parametrize(("suffix", "tolerance"), [("json", 0), ("csv", 1e-3)])
def test_track_round_trips_and_is_not_overwritten(tmp_path, track, suffix, tolerance):
    path = tmp_path / f"a.{suffix}"
    track.save(path)
    loaded = PitchTrack.load(path)
    np.testing.assert_allclose(loaded.to_pandas().astype(float), track.to_pandas().astype(float), 0, tolerance)
    with pytest.raises(FileExistsError):
        track.save(path)


def test_load_track_reads_json_format_1(tmp_path):
    text = '{"format": 1, "time_s": [0, 0.01], "f0_hz": [null, 99], "confidence": [0.1, 0.9], "f0_filled_hz": [98, 99]}'
    (tmp_path / "a.json").write_text(text)
    track = PitchTrack.load(tmp_path / "a.json")
    assert track.voiced.tolist() == [False, True]
    assert track.f0_filled.tolist() == [98, 99]
    assert track.confidence.tolist() == [0.1, 0.9]


def test_load_track_rejects_newer_json_format(tmp_path):
    (tmp_path / "a.json").write_text('{"format": 2}')
    with pytest.raises(ValueError, match="a.json.*format 2"):
        PitchTrack.load(tmp_path / "a.json")


@pytest.mark.parametrize(
    "command", ["Save as text file", "Save as short text file", "Save as PitchTier spreadsheet file"]
)
def test_pitch_tier_round_trips_through_praat(tmp_path, track, command):
    track.save(tmp_path / "eggpro.PitchTier")
    tier = parselmouth.read(str(tmp_path / "eggpro.PitchTier"))
    assert call(tier, "Get number of points") == track.voiced.sum()
    call(tier, command, str(tmp_path / "praat.PitchTier"))
    np.testing.assert_allclose(PitchTrack.load(tmp_path / "praat.PitchTier").at(track.times).f0, track.f0, atol=1e-2)


def test_track_renders_thumbnail_and_spectrogram(synthetic_utterance, track):
    assert track._repr_png_().startswith(b"\x89PNG")
    assert track.plot(synthetic_utterance[0], sr=16000).figure.axes[0].images
