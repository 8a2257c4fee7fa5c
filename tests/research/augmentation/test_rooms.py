import numpy as np
import pytest

from eggpro.research.augmentation.rooms import RirSampler, RoomSettings
from eggpro.research.corpora.noise import Noise

IMPULSE = np.eye(1, 8000, 100, dtype=np.float32)[0]


def make_sampler(rir, **settings):
    room = Noise("room", "train", rir, "", "", room_kind="recorded")
    return RirSampler(RoomSettings(synthetic_probability=0, **settings), [room], 8000)


def test_synthetic_rir_has_its_gain_and_reverberation_time():
    sampler = RirSampler(RoomSettings(synthetic_gain=(2, 2), reverberation_s=(0.6, 0.6)), [], 8000)
    rir = sampler.apply_reverberation(IMPULSE, np.random.default_rng(0))[100:]
    assert rir[0] == pytest.approx(1, abs=1e-4)
    assert np.linalg.norm(rir[1:]) == pytest.approx(2, abs=1e-3)
    assert 20 * np.log10(rir[800:1600].std() / rir[3200:4000].std()) == pytest.approx(30, abs=1.5)


@pytest.mark.parametrize("unmixed_probability", [0, 1])
def test_recorded_rir_adds_no_delay(unmixed_probability):
    rir = np.concatenate([np.zeros(300), [1], 0.05 * 0.99 ** np.arange(900)])
    sampler = make_sampler(rir, unmixed_probability=unmixed_probability, recorded_gain=(0.5, 0.5))
    rng = np.random.default_rng(0)
    peak_indices = [np.abs(sampler.apply_reverberation(IMPULSE, rng)).argmax() for _ in range(20)]
    np.testing.assert_allclose(peak_indices, 100, atol=1)  # resampling can put the peak between two samples


def test_near_field_rooms_have_their_own_probability():
    echo = np.eye(1, 400)[0] + 0.5 * np.eye(1, 400, 200)[0]
    settings = RoomSettings(near_field_probability=0.3, near_field_speeds=(1,), synthetic_gain=(0, 0))
    sampler, rng = (
        RirSampler(settings, [Noise("room", "train", echo, "", "", "near_field")], 16000),
        np.random.default_rng(0),
    )
    assert np.mean([sampler.apply_reverberation(IMPULSE, rng)[300] > 0.4 for _ in range(200)]) == pytest.approx(
        0.3, abs=0.1
    )


def test_unmixed_rir_keeps_arrivals_before_its_peak():
    rir = np.zeros(2000)
    rir[[200, 300]] = 0.5, 1
    sampler = make_sampler(rir, unmixed_probability=1, recorded_speeds=(1,))
    output = sampler.apply_reverberation(IMPULSE, np.random.default_rng(0))
    assert output[50] / output[100] == pytest.approx(0.5, abs=0.01)
