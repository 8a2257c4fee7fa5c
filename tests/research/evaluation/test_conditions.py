from itertools import product

import numpy as np
import pytest
from scipy import signal

from eggpro.metrics import compute_ppmcc
from eggpro.research.corpora.noise import NEAR_FIELD, RECORDED, Noise, write_noises
from eggpro.research.corpora.utterances import Utterance
from eggpro.research.corpora.voices import synthesise_corpus
from eggpro.research.evaluation.conditions import (
    Degradations,
    list_room_kinds,
    mix_validation_noises,
    mix_with_noise,
    simulate_telephone,
)

RIR = np.array([0, 0.2, 1, 0, 0.5])
WHITE_NOISE = np.random.default_rng(0).standard_normal(30_000)


@pytest.fixture(scope="module")
def utterances():
    return list(synthesise_corpus(speakers={"test": 2}, utterances=20, seconds=0.5))


def compute_snr_db(speech, noise):
    return 10 * np.log10((speech @ speech) / (noise @ noise))


def test_mix_with_noise_sets_snr_and_selects_segment_by_utterance(utterances):
    def extract_noise(utterance, snr_db):
        return mix_with_noise(utterance, {"white": WHITE_NOISE}, "white", snr_db).speech - utterance.speech

    noise = extract_noise(utterances[0], -5)
    assert compute_snr_db(utterances[0].speech, noise) == pytest.approx(-5, abs=1e-3)
    np.testing.assert_array_equal(noise, extract_noise(utterances[0], -5.0))
    assert abs(compute_ppmcc(noise, extract_noise(utterances[1], -5))) < 0.1


def test_mix_validation_noises_covers_every_noise_and_snr(utterances):
    speech, conditions = utterances[0].speech, set()
    noises = {"constant": np.ones(9000), "alternating": np.resize([1.0, -1], 9000)}
    for mixture in mix_validation_noises(utterances[:1] * 4, noises, [0, 10]):
        noise = mixture.speech - speech
        is_constant = abs(noise.mean()) > noise.std()
        conditions.add((is_constant, round(compute_snr_db(speech, noise))))
    assert conditions == set(product([True, False], [0, 10]))


def test_simulate_telephone_limits_bandwidth():
    speech = simulate_telephone(Utterance("", "", "", "test", WHITE_NOISE)).speech
    frequency_hz, power = signal.welch(speech, 16000)
    assert power[(frequency_hz < 150) | (frequency_hz > 4500)].max() < 0.01 * power[frequency_hz == 1000]


def test_degradations_align_rir_peak_with_time_zero(utterances):
    clean = utterances[0].speech
    reverberant = Degradations([WHITE_NOISE], [RIR], []).apply(utterances[0], "R").speech
    np.testing.assert_allclose(reverberant[2:-1], 0.2 * clean[3:] + clean[2:-1] + 0.5 * clean[:-3], atol=1e-6)


def test_degradations_add_noise_or_quieter_talker(utterances):
    degradations, talker_count = Degradations([WHITE_NOISE], [RIR], utterances), 0
    for utterance in utterances:
        background = degradations.apply(utterance, "S").speech - utterance.speech
        is_talker = compute_ppmcc(background[1:], background[:-1]) > 0.2
        talker_count += is_talker
        assert (6 if is_talker else -6) <= compute_snr_db(utterance.speech, background) <= 20
    assert 4 <= talker_count <= 17


def test_degradations_apply_microphone_passband(utterances):
    frequency_hz, clean_power = signal.welch(utterances[0].speech, 16000)
    gain = signal.welch(Degradations([], [], []).apply(utterances[0], "M").speech, 16000)[1] / clean_power
    assert gain[frequency_hz == 1000] == pytest.approx(1, abs=0.1) and gain[frequency_hz == 7000] < 0.01


def test_degradations_load_rejects_split_without_rooms_or_noises(tmp_path):
    noises = [Noise("white", split, WHITE_NOISE, "", "") for split in ("validation", "test")]
    write_noises(tmp_path, [*noises, Noise("near", "test", RIR, "", "", NEAR_FIELD)])
    assert list_room_kinds(tmp_path) == [NEAR_FIELD] and len(Degradations.load(tmp_path, "test", []).rooms) == 1
    with pytest.raises(ValueError, match="near_field.*validation.* 0 room"):
        Degradations.load(tmp_path, "validation", [])
    write_noises(tmp_path, [Noise("hall", "test", RIR, "", "", RECORDED)])
    assert list_room_kinds(tmp_path) == [RECORDED, NEAR_FIELD]
    with pytest.raises(ValueError, match="test.* 0 noise"):
        Degradations.load(tmp_path, "test", [])
