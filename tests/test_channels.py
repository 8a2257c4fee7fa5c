"""Speech and EGG channels are never mixed."""

import numpy as np
import pytest

from eggpro.audio import SR, open_recording
from eggpro.research.corpora.utterances import read_corpus


@pytest.fixture
def speech_and_egg(synthetic_utterance):
    return np.stack(synthetic_utterance[:2], axis=1)


def test_select_channel_rejects_different_signals_and_names_egg(speech_and_egg):
    with pytest.raises(ValueError, match="channel 0 and channel 1.*channel 1 is probably the EGG"):
        open_recording(speech_and_egg, SR)


@pytest.mark.parametrize("channel", [0, 1])
def test_select_channel_returns_requested_channel(speech_and_egg, channel):
    samples = open_recording(speech_and_egg, SR, channel).read_samples(SR)
    np.testing.assert_array_equal(samples, speech_and_egg[:, channel].astype(np.float32))


def test_select_channel_rejects_index_out_of_range(speech_and_egg):
    with pytest.raises(ValueError, match="0 to 1; got channel=2"):
        open_recording(speech_and_egg, SR, channel=2)


@pytest.mark.slow
@pytest.mark.parametrize("corpus", ["svd", "stem", "arctic"])
def test_select_channel_rejects_real_speech_and_egg_pairs(recordings, corpus):
    for utterance in read_corpus(recordings / corpus):
        with pytest.raises(ValueError, match="--channel"):
            open_recording(np.stack([utterance.speech, utterance.egg]), SR)
