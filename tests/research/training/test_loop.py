from functools import partial

import pandas as pd
import pytest
import torch

from eggpro.nn.checkpoint import Network
from eggpro.research.eggcodec.training import CodecTrainingModule
from eggpro.research.training.loop import (
    CHECKPOINT_NAME,
    CURVE_NAME,
    StepDataset,
    TrainingModule,
    TrainingSettings,
    fit,
)
from eggpro.research.training.optimisers import Optimiser


class NoiseDataset(StepDataset):
    def __init__(self, settings):
        self.settings = settings

    def sample_batch(self, rng):
        return [rng.standard_normal((self.settings.batch_size, 1))]


class LinearModule(TrainingModule):
    """One linear layer, trained for three epochs of two steps."""

    def __init__(self):
        super().__init__(TrainingSettings(epochs=3, steps_per_epoch=2, batch_size=4, learning_rate=0.1))
        self.network, self.dataset = Network(), NoiseDataset(self.settings)
        self.network.layer = torch.nn.Linear(1, 1, device=self.device)
        self.optimiser = Optimiser(self.network, torch.optim.SGD(self.network.parameters(), 0.1))

    def run_step(self, batch, step):
        return self.optimiser.update_weights({"loss": self.network.layer(*batch).square().mean()})

    def validate(self):
        return {"error": 0}


@pytest.mark.parametrize("changes", [{"decay_share": 0.8}, {"muon": True}], ids=["adam", "muon"])
def test_fit_resumes_to_the_result_of_an_uninterrupted_run(pairs, make_codec_settings, tmp_path, changes):
    make_module = partial(CodecTrainingModule, make_codec_settings(epochs=2, **changes), pairs, pairs[:1])
    fit(make_module(), tmp_path / "expected")

    interrupted = make_module()
    interrupted.run_step = lambda batch, step: (
        CodecTrainingModule.run_step(interrupted, batch, step) if step < 3 else 1 / 0
    )
    with pytest.raises(ZeroDivisionError):
        fit(interrupted, tmp_path / "actual")
    assert not (tmp_path / "actual" / CHECKPOINT_NAME).exists()

    resumed, steps = make_module(), []
    resumed.run_step = lambda batch, step: steps.append(step) or CodecTrainingModule.run_step(resumed, batch, step)
    fit(resumed, tmp_path / "actual")
    assert steps == [2, 3]
    for name in (CHECKPOINT_NAME, CURVE_NAME):
        assert (tmp_path / "actual" / name).read_bytes() == (tmp_path / "expected" / name).read_bytes()
    curve = pd.read_csv(tmp_path / "expected" / CURVE_NAME)
    assert resumed.validate()["error"] == pytest.approx(curve["error"].min(), 1e-4)


def test_fit_seeds_the_device_generator_by_step(tmp_path):
    """On a GPU this needs CUDA's generator to be seeded too, or a resumed run would repeat the first steps' numbers."""

    def record_draws(name, earlier_draw_count):
        module, draws = LinearModule(), []
        torch.rand(earlier_draw_count, device=module.device)
        module.run_step = lambda batch, step: draws.append(torch.rand(1, device=module.device).item()) or {}
        fit(module, tmp_path / name)
        return draws

    first, second = record_draws("first", 0), record_draws("second", 100)
    assert first == second
    assert len(set(first)) == 6


@pytest.mark.parametrize(("selection", "expected_index"), [("lowest_error", 1), ("last", 2)])
def test_fit_keeps_the_selected_epoch(tmp_path, selection, expected_index):
    module, errors, weights = LinearModule(), iter([2, 1, 3]), []

    def record_weight():
        weights.append(module.network.layer.weight.item())
        return {"error": next(errors)}

    module.checkpoint_selection, module.validate = selection, record_weight
    fit(module, tmp_path)
    assert weights.index(module.network.layer.weight.item()) == expected_index


def test_fit_averages_each_loss_over_the_steps_that_report_it(tmp_path):
    def report_step(batch, step):
        return dict.fromkeys(["all", "odd"] if step % 2 else ["all"], torch.tensor(float(step)))

    module = LinearModule()
    module.run_step = report_step
    fit(module, tmp_path)
    assert pd.read_csv(tmp_path / CURVE_NAME).to_dict("list") == {
        "round": [1, 2, 3],
        "step": [2, 4, 6],
        "all": [0.5, 2.5, 4.5],
        "odd": [1, 3, 5],
        "error": [0, 0, 0],
    }


def test_fit_rejects_a_single_non_finite_loss(tmp_path):
    module = LinearModule()
    module.run_step = lambda batch, step: {"loss": torch.tensor(torch.nan if step == 2 else 1.0)}
    with pytest.raises(FloatingPointError, match="nan"):
        fit(module, tmp_path)
    assert not (tmp_path / CHECKPOINT_NAME).exists()
