import pickle
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from eggpro.research.eggcodec.training import CodecTrainingModule
from eggpro.research.pipeline.cache import compute_fingerprint
from eggpro.research.training.runs import ReloadableList, train_networks

# A module that saves the state of each rank. The ranks import it by name.
SPY_SOURCE = """
from unittest.mock import Mock
import torch
from eggpro.research.eggcodec.training import CodecTrainingModule
from eggpro.research.training.devices import get_rank

class SpyModule(CodecTrainingModule):
    def __init__(self, *args):
        super().__init__(*args)
        self.dataset.sample_example = Mock(wraps=self.dataset.sample_example)

    def validate(self):
        states = [self.network.state_dict(), self.discriminator.state_dict()]
        path = f"rank{get_rank()}_{self.settings.authors_gate}.pt"
        torch.save([self.dataset.sample_example.call_count, *states], path)
        return super().validate()
"""


def test_train_networks_skips_finished_runs(pairs, make_codec_settings, tmp_path, capsys):
    def make_factory(utterances, seed):
        settings = make_codec_settings(epochs=1, steps_per_epoch=1, gan=False, seed=seed)
        return partial(CodecTrainingModule, settings, utterances, pairs[:1])

    train_networks({"A": make_factory(pairs, 0)}, tmp_path)
    factories = {"A": make_factory(pairs, 0), "B": make_factory(pairs, 1), "w/o C": make_factory(pairs[:1], 0)}
    runs = train_networks(factories, tmp_path)
    assert capsys.readouterr().out.splitlines() == ["To train: A", "To train: B, w/o C"]
    assert runs.read_curves()["run"].tolist() == ["A", "B", "w/o C"]
    assert runs.read_curves("B")["run"].tolist() == ["B"]

    runs.copy_checkpoints(tmp_path / "copies")
    assert {path.stem for path in (tmp_path / "copies").iterdir()} == {"a", "b", "w_o_c"}
    assert (tmp_path / "copies/b.safetensors").read_bytes() == runs.get_checkpoint("B").read_bytes()


def test_reloadable_list_is_pickled_as_its_call_and_hashed_by_its_items(tmp_path):
    path = tmp_path / "values.bin"
    path.write_bytes(bytes(range(256)) * 100)
    values = ReloadableList(Path.read_bytes, path)
    assert len(pickle.dumps(values)) < 1000
    assert pickle.loads(pickle.dumps(values)) == values == list(path.read_bytes())
    assert compute_fingerprint(values) == compute_fingerprint(list(values))


@pytest.mark.slow
def test_launcher_divides_batches_and_keeps_the_ranks_equal(pairs, make_codec_settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("spy_module.py").write_text(SPY_SOURCE)
    from spy_module import SpyModule

    variants = {
        str(gate): make_codec_settings(authors_gate=gate, time_weight=0.3, feature_weight=0) for gate in (False, True)
    }
    launcher = f"{sys.executable} -m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --no-python"
    training = ReloadableList(list, pairs)
    factories = {name: partial(SpyModule, settings, training, pairs) for name, settings in variants.items()}
    actual = train_networks(factories, tmp_path, launcher=launcher).read_curves()
    for name, settings in variants.items():
        (first_count, *first), (second_count, *second) = (torch.load(f"rank{rank}_{name}.pt") for rank in range(2))
        assert (first_count, second_count) == (2 * settings.step_count, settings.step_count)
        assert any("codebook.embed" in key for key in first[0])
        torch.testing.assert_close(first, second, rtol=0, atol=0)

    factories = {name: partial(CodecTrainingModule, settings, pairs, pairs) for name, settings in variants.items()}
    expected = train_networks(factories, tmp_path).read_curves()
    np.testing.assert_allclose(actual["loss_time"], expected["loss_time"], rtol=0.05)
