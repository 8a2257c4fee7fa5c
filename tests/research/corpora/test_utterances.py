import numpy as np
import pytest

from eggpro.research.corpora.utterances import Utterance, read_manifest, select_balanced_subset


def test_select_balanced_subset_cycles_through_speakers():
    corpus = [Utterance("", speaker, "", "test", np.zeros(1)) for speaker in "aaabbbccc"]
    assert [utterance.speaker for utterance in select_balanced_subset(corpus, 4)] == ["a", "b", "c", "a"]


def test_sample_labels_interpolates_between_frames():
    labels = np.column_stack([0.01 * np.arange(6), [100, 110, 220, np.nan, 0, 100]])
    utterance = Utterance("a", "a", "", "train", np.zeros(800), labels=labels)
    f0_hz = utterance.sample_labels(np.array([-0.01, 0.005, 0.014, 0.024, 0.026, 0.036, 0.046, 0.06]))
    np.testing.assert_allclose(f0_hz, [0, 105, 110, 220, np.nan, 0, 100, 0])


def test_read_manifest_rejects_unknown_split(tmp_path):
    (tmp_path / "manifest.csv").write_text("id,split\na,dev\n")
    with pytest.raises(ValueError, match="split .*'dev'"):
        read_manifest(tmp_path, ["id"])
