import numpy as np
import pytest
from signals import compute_vibrato_f0, make_voice

from eggpro.research.corpora.utterances import Utterance
from eggpro.track import make_frame_times


@pytest.fixture(scope="session")
def make_vibrato_utterance():
    """A function of the duration in seconds, which returns a vowel with vibrato and exact labels."""

    def make_utterance(duration_s):
        times, speech = make_frame_times(duration_s), make_voice(compute_vibrato_f0, duration_s).astype(np.float32)
        return Utterance("a", "a", "f", "train", speech, labels=np.column_stack([times, compute_vibrato_f0(times)]))

    return make_utterance
