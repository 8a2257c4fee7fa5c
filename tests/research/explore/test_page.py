import base64
import json

import numpy as np
import pytest
import soundfile

import eggpro
from eggpro.research.explore.page import MAX_UPLOAD_MB, Explorer, UploadButton
from eggpro.research.explore.sound import Sound


@pytest.fixture
def page():
    return Explorer()


def read_trace(page, name, coordinate):
    """Decode the array `coordinate` of the trace `name`, from the JSON that the browser receives."""
    (trace,) = (trace for trace in json.loads(page.figure.json_store.value)["data"] if trace.get("name") == name)
    return np.frombuffer(base64.b64decode(trace[coordinate]["bdata"]), trace[coordinate]["dtype"])


def test_explorer_computes_only_newly_selected_method(page):
    track, egg = page.tracks["neural"], page.egg
    page.methods["shr"].value = True
    assert list(page.tracks) == ["neural", "shr", "swipe"] and page.tracks["neural"] is track and page.egg is egg


def test_explorer_plots_every_sample_when_zoomed_in(page):
    page.figure.set_time_range(1.0, 1.05)
    np.testing.assert_allclose(np.diff(read_trace(page, "Sound", "x")), 1 / 16000)


def test_explorer_scales_modes_but_not_egg_to_visible_range(page):
    page.figure.set_time_range(2.45, 2.5)  # after the last vowel
    for row in range(1, 5):
        assert np.abs(read_trace(page, f"Mode {row}", "y") + row).max() == pytest.approx(0.45, abs=1e-4)
    assert np.ptp(read_trace(page, "EGG", "y")) < 0.05
    page.figure.set_time_range(3, 4)  # panned past the end
    page.figure.set_time_range(-2, -1)


def test_explorer_resolves_quoted_relative_paths_and_names_downloads(page, tmp_path, monkeypatch, synthetic_utterance):
    (tmp_path / "params.yaml").touch()
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")
    soundfile.write(tmp_path / 'take "1".wav', synthetic_utterance[0][:4000], 16000)
    for text in ('take "1".wav', f" '{tmp_path}/take \"1\".wav' ", '"../take "1".wav"'):
        page.path.value = text
        assert 'download="take &quot;1&quot;_closures.csv"' in page.downloads.value
    for text in ("missing.wav", "~no-such-user.wav", "x" * 300):
        page.path.value = text
        assert text in page.message.value and page.egg is None


def test_explorer_clears_results_and_escapes_name_of_invalid_file(page, tmp_path):
    path = tmp_path / "<b>notes.csv"
    path.write_text("no sound")
    page.path.value = str(path)
    assert "&lt;b&gt;notes.csv" in page.message.value
    assert page.tracks == {} and page.egg is None and page.downloads.value == ""


def test_explorer_selects_channel_and_resets_it_for_next_file(page, tmp_path, synthetic_utterance):
    speech, egg, _ = synthetic_utterance
    soundfile.write(tmp_path / "three.wav", np.column_stack([egg, 0 * egg, speech]), 16000)
    soundfile.write(tmp_path / "mono.wav", speech, 16000)
    page.path.value = str(tmp_path / "three.wav")
    assert "Channel" in page.message.value and page.egg is None
    page.channel.value = 2
    np.testing.assert_allclose(page.speech, speech, atol=1e-4)
    page.path.value = str(tmp_path / "mono.wav")
    assert "mono.wav (2.0 s)" in page.message.value


def test_upload_button_joins_chunks_and_rejects_oversized_file():
    uploads, messages = [], []
    button = UploadButton(lambda path, name: uploads.append((name, path.read_bytes())), messages.append)
    header = {"uploadId": 1, "name": "a.wav", "size": 4, "start": 0}
    button.receive_chunk(None, header, [b"ab"])
    button.receive_chunk(None, header | {"uploadId": 0, "start": 2}, [b"xx"])  # of a superseded upload
    button.receive_chunk(None, header | {"start": 2}, [b"cd"])
    button.receive_chunk(None, header | {"size": 2e6 * MAX_UPLOAD_MB}, [b"ab"])
    assert uploads == [("a.wav", b"abcd")]
    assert len(messages) == 2 and messages[0] == "Uploading a.wav: 50%" and "at most" in messages[1]


def test_sound_add_noise_uses_same_segment_at_every_snr():
    clean = Sound.synthesise("Synthetic low voice")
    loud, quiet = (clean.add_noise("babble", snr_db).speech - clean.speech for snr_db in (0, 20))
    np.testing.assert_allclose(loud, 10 * quiet, atol=1e-5)
    assert clean.add_noise("babble", -5).file_stem == "synthetic_low_voice_babble_-5dB"


def test_pro_corrects_octave_errors_in_suggested_example():
    noisy = Sound.synthesise("Synthetic high voice").add_noise("ssn", 0)
    plain, corrected = (
        eggpro.score(noisy.reference, noisy.track_pitch(name)).ge for name in ("hht-amp", "pro-hht-amp")
    )
    assert corrected < plain - 0.1
