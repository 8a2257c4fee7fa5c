import numpy as np

from eggpro.research.corpora.voices import synthesise_corpus
from eggpro.research.eggcodec.wav2f0 import Backbone, HeadSettings, HiddenStateDataset


def test_hidden_state_dataset_maps_the_states_from_disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    utterances = list(synthesise_corpus(speakers={"train": 2}, utterances=1, seconds=1))
    dataset = HiddenStateDataset(HeadSettings(layer=1), Backbone(1, pretrained=False), utterances)
    assert isinstance(dataset.states, np.memmap)
    assert len(dataset.f0) == len(dataset.states) == 2 * 49
    expected = Backbone(1, pretrained=False)(utterances[1].speech)
    np.testing.assert_array_equal(dataset.states_by_utterance[utterances[1]], expected)
