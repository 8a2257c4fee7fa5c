from dataclasses import replace

import numpy as np

from eggpro.egg.cycles import find_cycles
from eggpro.research.corpora.voices import Voice, synthesise_utterance


def test_synthesise_utterance_labels_creak_with_periods_of_its_egg():
    rng = np.random.default_rng(0)
    _, egg, labels = synthesise_utterance(replace(Voice.sample(rng, 200), creak=0.9), 3.0, rng)
    cycles = find_cycles(egg, 16000)
    periods = cycles.ends - cycles.starts
    labelled_hz = np.interp(cycles.starts + periods / 2, *labels.T)
    assert np.median(1 / periods) < 170 and np.median(np.abs(labelled_hz * periods - 1)) < 0.1
