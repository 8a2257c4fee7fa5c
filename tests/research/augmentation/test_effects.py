import numpy as np
import pytest
from signals import make_voice

from eggpro.research.augmentation.effects import Augmentation, AugmentationSettings, measure_vowel_power
from eggpro.research.corpora.noise import Noise
from eggpro.research.corpora.utterances import Utterance

SR = 16_000
SPEECH = make_voice(seconds=0.5).astype(np.float32)


def make_augmentation(**settings):
    noise = Noise("white", "train", np.random.default_rng(0).standard_normal(SR, np.float32), "", "")
    talker = Utterance("a", "a", "f", "train", SPEECH)
    return Augmentation(AugmentationSettings(**settings), [noise], [talker], len(SPEECH), SR)


def test_add_background_noise_has_the_requested_snr():
    augmentation, rng = make_augmentation(hum_probability=0, clipping_probability=0), np.random.default_rng(0)
    for snr_db in np.linspace(-10, 20, 30):
        noise = augmentation.add_background_noise(SPEECH, snr_db, rng) - SPEECH
        assert 10 * np.log10(np.mean(SPEECH**2) / np.mean(noise**2)) == pytest.approx(snr_db, abs=0.01)


def test_faint_background_has_the_requested_level():
    augmentation = make_augmentation(faint_mains_db=(-40, -40), distant_talker_db=(-40, -40))
    rng = np.random.default_rng(0)
    for _ in range(20):
        power = measure_vowel_power(augmentation.sample_faint_background(100, rng), SR)
        assert 10 * np.log10(power / 100) == pytest.approx(-40, abs=1.5)


def test_noise_only_clips_and_impulses_are_finite_and_not_silent():
    augmentation, rng = make_augmentation(), np.random.default_rng(0)
    for sample in (augmentation.sample_noise_only, augmentation.noises.sample_impulse):
        clips = np.array([sample(rng) for _ in range(30)])
        assert clips.shape == (30, len(SPEECH))
        assert np.isfinite(clips).all()
        assert clips.any(axis=1).all()
