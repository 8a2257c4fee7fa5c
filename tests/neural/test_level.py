"""Test that the speech level is held through long pauses, and that a quieter voice replaces it."""

import numpy as np
import pytest
from signals import compute_cents_error, make_voice

from eggpro import PitchStream, PitchTrack, reconstruct_egg, track_pitch
from eggpro.audio import Recording, open_recording
from eggpro.neural.chunks import map_speech_chunks
from eggpro.neural.level import SPEECH_LEVEL_HOP, estimate_speech_level

SR = 8000
BUZZ_F0S_HZ = [100, *(pytest.param(f0, marks=pytest.mark.slow) for f0 in (50, 60, 120))]


@pytest.fixture(scope="module")
def speech(synthetic_utterance):
    return scale_to_db(synthetic_utterance[0][::2], -25)


def scale_to_db(samples, level_db):
    return samples / samples.std() * 10 ** (level_db / 20)


def add_buzz(samples, f0=100, level_db=-75):
    return samples + np.resize(scale_to_db(make_voice(f0, sr=SR), level_db), len(samples))


def stream_pitch(samples, delay_s=0.5):
    stream = PitchStream(SR, delay_s=delay_s)
    return PitchTrack.join([stream.push(samples), stream.flush()])


def compute_levels(samples, chunk_frames=640):
    """Return the speech level of each frame, from chunks of `chunk_frames` frames."""

    def select_valid_levels(chunk):
        start, stop = chunk.valid_slice.start, chunk.valid_slice.stop
        return chunk.speech_level[start // SPEECH_LEVEL_HOP : stop and stop // SPEECH_LEVEL_HOP]

    sizes = chunk_frames * SPEECH_LEVEL_HOP, 12 * SPEECH_LEVEL_HOP
    return np.vstack(list(map_speech_chunks(select_valid_levels, open_recording(samples, SR), SR, *sizes)))


def test_estimate_speech_level_measures_tone_and_ignores_noise_burst():
    tone = 0.01 * np.sin(2 * np.pi * 125 * np.arange(SR) / SR)
    noise_burst = np.random.default_rng(0).standard_normal(2560)
    speech_level = estimate_speech_level(np.concatenate([noise_burst, tone, np.zeros(12 * SR)]))
    np.testing.assert_allclose(speech_level[:100], 0.01**2 / 2, rtol=0.01)
    assert not speech_level[-1].any()


@pytest.mark.parametrize("f0", [50, 60, 100, 120])
@pytest.mark.parametrize("duration_s", [0.6, 2])
def test_level_of_one_utterance_applies_to_pauses_of_minutes(speech, f0, duration_s):
    utterance = speech[np.abs(speech).argmax() - 2000 :][: round(duration_s * SR)]
    levels = compute_levels(add_buzz(np.pad(utterance, 120 * SR), f0))
    np.testing.assert_allclose(levels[:, 0], estimate_speech_level(utterance)[0, 0], rtol=0.05)


def test_faint_chirp_does_not_replace_held_level(speech):
    samples = add_buzz(np.pad(speech, (0, 60 * SR)))
    samples[20 * SR :][:2400] += scale_to_db(make_voice(900, 0.3, SR), -60)
    levels = compute_levels(samples)
    assert levels[-1, 0] == levels[0, 0]


@pytest.mark.parametrize("seed", range(3))
def test_level_is_independent_of_chunk_size(speech, seed):
    rng = np.random.default_rng(seed)
    parts = [np.pad(speech * 10 ** rng.uniform(-2, 0), rng.integers(30 * SR, size=2)) for _ in range(4)]
    samples = add_buzz(np.concatenate(parts), level_db=-90)
    np.testing.assert_allclose(compute_levels(samples, rng.integers(30, 200)), compute_levels(samples, 10**4), 1e-5)


def test_recording_with_early_speech_is_decoded_once(speech, monkeypatch):
    recordings, read = [], Recording.read
    monkeypatch.setattr(Recording, "read", lambda self: recordings.append(self) or read(self))
    compute_levels(add_buzz(np.pad(speech, (30 * SR, 120 * SR))))
    assert len(recordings) == 1


@pytest.mark.parametrize("f0", BUZZ_F0S_HZ)
@pytest.mark.parametrize("pause_s", [12.8, pytest.param(128, marks=pytest.mark.slow)])
def test_networks_ignore_buzz_in_long_pauses(speech, f0, pause_s):
    samples, clean = add_buzz(np.pad(speech, round(pause_s * SR)), f0), np.pad(speech, 10240)
    track, expected = track_pitch(samples, sr=SR), track_pitch(clean, sr=SR)
    assert track.voiced.sum() == pytest.approx(expected.voiced.sum(), rel=0.03)
    assert np.nanquantile(compute_cents_error(track.at(expected.times + pause_s - 1.28).f0, expected.f0), 0.9) < 20
    closure_count, expected_count = (len(reconstruct_egg(y, sr=SR).closures) for y in (samples, clean))
    assert closure_count == pytest.approx(expected_count, rel=0.03)


@pytest.mark.parametrize("track", [lambda y: track_pitch(y, sr=SR), stream_pitch], ids=["file", "stream"])
def test_much_quieter_talker_replaces_held_level(speech, track):
    quiet_speech = 10 ** (-45 / 20) * speech
    actual = track(add_buzz(np.concatenate([speech, np.zeros(14 * SR), quiet_speech]), level_db=-110))
    assert not actual.between(2.2, 15.2).voiced.any()
    assert actual.between(16, 18).voiced.sum() == pytest.approx(actual.between(0, 2).voiced.sum(), rel=0.1)


@pytest.mark.parametrize("duration_s", [12, pytest.param(130, marks=pytest.mark.slow)])
def test_faint_note_on_its_own_is_voiced(duration_s):
    assert track_pitch(add_buzz(np.zeros(duration_s * SR)), sr=SR).voiced.mean() > 0.99


@pytest.mark.parametrize("f0", BUZZ_F0S_HZ)
@pytest.mark.parametrize("delay_s", [0.2, pytest.param(0.04, marks=pytest.mark.slow)])
def test_stream_marks_buzz_before_first_word_unvoiced(speech, f0, delay_s):
    track = stream_pitch(add_buzz(np.pad(speech, (2 * SR, 0)), f0, -65), delay_s)
    assert not track.between(0.9, 1.9).voiced.any()
    assert track.between(2, 4).voiced.sum() == pytest.approx(track_pitch(speech, sr=SR).voiced.sum(), rel=0.1)


@pytest.mark.parametrize("note", [make_voice(100, 3, SR), np.sin(2 * np.pi * 440 * np.arange(3 * SR) / SR)])
def test_stream_keeps_held_note_voiced(note):
    assert stream_pitch(scale_to_db(note, -40)).between(0.1, 2.9).voiced.all()


def test_stream_tracks_quietly_recorded_speech(speech):
    samples = np.pad(speech, (2 * SR, 0))
    assert np.mean(stream_pitch(0.003 * samples).voiced == stream_pitch(samples).voiced) > 0.98
