"""Test level normalisation: weak background sound is unvoiced, and speech next to louder sound stays voiced."""

import numpy as np
import pytest
from signals import compute_cents_error, make_voice

from eggpro import PitchStream, PitchTrack, reconstruct_egg, track_pitch
from eggpro.research.corpora.voices import Voice, synthesise_utterance
from eggpro.util.arrays import find_true_runs

SR = 16000


def assert_tracks_agree(actual, expected, min_voicing_agreement=0.95):
    assert np.mean(actual.voiced == expected.voiced) > min_voicing_agreement
    assert np.nanquantile(compute_cents_error(actual.f0, expected.f0), 0.9) < 30


@pytest.fixture(scope="module")
def speech(synthetic_utterance):
    return synthetic_utterance[0]


@pytest.fixture(scope="module")
def clean_recording(speech):
    """Return two utterances, with long pauses before, between and after them."""
    return np.concatenate([np.zeros(3 * SR), speech, np.zeros(6 * SR), speech, np.zeros(2 * SR)])


@pytest.fixture(
    scope="module", params=[50, "second_speaker", *(pytest.param(f0, marks=pytest.mark.slow) for f0 in (60, 120))]
)
def noisy_recording(request, clean_recording, speech):
    """Return `clean_recording` plus mains harmonics at an F0 in Hz, or a second speaker, 40 dB below the speech."""
    duration_s, rng = len(clean_recording) // SR, np.random.default_rng(5)
    if request.param == "second_speaker":
        background = synthesise_utterance(Voice.sample(rng, 210), duration_s, rng)[0]
    else:
        background = np.tile(make_voice(request.param), duration_s)
    return clean_recording + background * speech.std() / background.std() * 10 ** (-40 / 20)


def test_track_pitch_ignores_weak_background(clean_recording, noisy_recording):
    assert_tracks_agree(track_pitch(noisy_recording, sr=SR), track_pitch(clean_recording, sr=SR), 0.99)


def test_reconstruct_egg_ignores_weak_background(clean_recording, noisy_recording):
    actual, expected = (len(reconstruct_egg(y, sr=SR).closures) for y in (noisy_recording, clean_recording))
    assert actual == pytest.approx(expected, rel=0.05)


def test_stream_retains_speech_level_through_pause(noisy_recording):
    stream = PitchStream(SR)
    track = PitchTrack.join([stream.push(noisy_recording[: 11 * SR]), stream.flush()])
    assert track.between(5.2, 10.9).voiced.mean() < 0.02


@pytest.mark.parametrize("name", ["buzz", "far_talker"])
def test_networks_ignore_weak_background_in_real_speech(inputs, name):
    clean_path, noisy_path = inputs / "speech/clean.flac", inputs / f"speech/{name}.flac"
    assert_tracks_agree(track_pitch(noisy_path), track_pitch(clean_path), 0.99)
    actual, expected = (len(reconstruct_egg(path).closures) for path in (noisy_path, clean_path))
    assert actual == pytest.approx(expected, rel=0.05)


def test_track_pitch_ignores_hum_in_audiobook_pauses(recordings):
    track = track_pitch(recordings / "librispeech/332-128985-0000.flac")
    assert np.nanmedian(track.f0) > 100 and not track.between(4.2, 4.65).voiced.any()


@pytest.mark.parametrize("pause_s", [0, 1.6])
def test_track_pitch_tracks_speech_25_db_below_previous_utterance(speech, pause_s):
    expected, prefix = track_pitch(speech, sr=SR), np.pad(speech, (0, round(pause_s * SR)))
    recording = np.concatenate([prefix, speech * 10 ** (-25 / 20)])
    assert_tracks_agree(track_pitch(recording, sr=SR, times=expected.times + len(prefix) / SR), expected, 0.92)


@pytest.mark.parametrize("sr", [16000, 44100])
def test_track_pitch_ignores_large_dc_offset(sr):
    quiet_speech = 0.002 * make_voice(140, sr=sr)
    assert_tracks_agree(track_pitch(quiet_speech + 0.5, sr=sr), track_pitch(quiet_speech, sr=sr), 0.98)


@pytest.mark.parametrize("decay_s", [0.002, 0.02])
def test_track_pitch_tracks_quiet_speech_after_impulse(speech, decay_s):
    times = np.arange(SR // 5) / SR
    impulse = np.random.default_rng(0).standard_normal(len(times)) * np.exp(-times / decay_s)
    expected = track_pitch(speech, sr=SR)
    assert_tracks_agree(track_pitch(np.append(impulse, 0.003 * speech), sr=SR, times=expected.times + 0.2), expected)


def test_track_pitch_tracks_isolated_syllable_as_in_context(speech):
    expected = track_pitch(speech, sr=SR)
    for run_start, run_stop in find_true_runs(expected.voiced):
        for start in range(run_start, run_stop - 10, 15):
            stop = min(start + 15, run_stop)
            track = track_pitch(speech[160 * start : 160 * stop], sr=SR)
            assert np.mean(compute_cents_error(track.f0[:-1], expected.f0[start:stop]) < 50) > 0.7
