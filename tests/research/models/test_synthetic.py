import numpy as np
from signals import compute_cents_error

from eggpro.research.baselines.trackers import track_praat
from eggpro.research.models.synthetic import make_sustained_vowels


def test_make_sustained_vowels_ignores_short_vowels(make_vibrato_utterance):
    assert make_sustained_vowels([make_vibrato_utterance(0.5)], 3, np.random.default_rng(0)) == []


def test_sustained_vowels_have_the_f0_of_their_labels_throughout(make_vibrato_utterance):
    vowels = make_sustained_vowels([make_vibrato_utterance(1.2)], 3, np.random.default_rng(0))
    assert len(vowels) == 3
    for vowel in vowels:
        times, f0 = vowel.labels[10:-10].T
        praat_f0 = track_praat(vowel.recording, times, fmin=75, fmax=1000).f0_filled
        assert np.quantile(compute_cents_error(praat_f0, f0), 0.9) < 30
