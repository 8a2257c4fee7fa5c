"""Test the storage, synthesis and simulation of noises and room impulse responses."""

import numpy as np
import pytest
from pyroomacoustics.experimental import measure_rt60

from eggpro.research.corpora import near_field
from eggpro.research.corpora.noise import Noise, measure_drr_db
from eggpro.research.corpora.sounds import synthesise_babble

TEST_ROOM_DRR_DB = [12.6, 4.0, 7.2, 4.0, 6.2, 1.2, 9.3, 10.7, -2.9, 10.0, 5.5, 8.3]
TEST_ROOM_DRR_DB += [7.1, -0.1, 5.8, 4.2, 7.9, 17.3, 6.4, 3.7, 3.5, 11.8, -0.3, 5.8]


def simulate_test_rirs():
    return [room.samples for room in near_field.simulate_near_field_rooms() if room.split == "test"]


@pytest.mark.parametrize(
    ("licence", "is_open"),
    [
        ("CC BY 4.0; CC BY 3.0", True),
        ("public domain", True),
        ("CC BY-NC 4.0", False),
        ("GPL-3.0", False),
        ("CC0; GPL-3.0", False),
    ],
)
def test_noise_is_open_only_if_every_licence_is(licence, is_open):
    assert Noise("", "train", np.zeros(1), licence, "").is_open == is_open


def test_measure_drr_db_matches_known_response():
    assert measure_drr_db(np.eye(500)[50] + 0.1 * np.eye(500)[400]) == pytest.approx(20)


def test_synthesise_babble_has_no_silent_segment():
    assert synthesise_babble(64000, 12, np.random.default_rng(0)).reshape(-1, 1600).std(axis=1).min() > 0.3


def test_simulate_near_field_rooms_reproduces_first_test_rooms(monkeypatch):
    monkeypatch.setattr(near_field, "ROOM_COUNT", 2)
    np.testing.assert_allclose([measure_drr_db(rir) for rir in simulate_test_rirs()], TEST_ROOM_DRR_DB[:2], atol=0.06)


@pytest.mark.slow
def test_simulate_near_field_rooms_reproduces_test_set():
    rirs = simulate_test_rirs()
    drr_db = [measure_drr_db(rir) for rir in rirs]
    np.testing.assert_allclose(drr_db, TEST_ROOM_DRR_DB, atol=0.06)
    assert np.median(drr_db) == pytest.approx(6, abs=1)
    assert np.median([measure_rt60(rir, 16000, decay_db=20) for rir in rirs]) == pytest.approx(0.4, abs=0.05)


def test_training_rooms_differ_from_the_evaluation_rooms(monkeypatch):
    monkeypatch.setattr(near_field, "ROOM_COUNT", 1)
    rooms = list(near_field.simulate_near_field_rooms(training_count=2))
    assert [room.split for room in rooms] == ["validation", "test", "train", "train"]
    assert len({round(measure_drr_db(room.samples), 2) for room in rooms}) == 4
