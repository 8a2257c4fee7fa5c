"""Train one network: load batches, validate after each epoch, and resume exactly after an interruption."""

import copy
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from eggpro.nn.checkpoint import Network
from eggpro.research.pipeline.settings import CheckedSettings
from eggpro.research.training.devices import average_over_ranks, count_loader_workers, get_device, get_rank
from eggpro.research.training.optimisers import Losses, Optimiser
from eggpro.util.arrays import Floats
from eggpro.util.files import write_atomically, write_text

CHECKPOINT_NAME, CURVE_NAME, STATE_NAME = "network.safetensors", "curve.csv", "state.pt"
LOSS_CHECK_INTERVAL = 100  # steps; reading a loss makes the host wait for the GPU


class TrainingSettings(CheckedSettings):
    """The settings of every network. An epoch is the interval between two validations."""

    epochs: PositiveInt
    steps_per_epoch: PositiveInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    seed: NonNegativeInt = 0

    @property
    def step_count(self) -> int:
        """The number of steps in all epochs."""
        return self.epochs * self.steps_per_epoch


Settings = TypeVar("Settings", bound=TrainingSettings)


class StepDataset(Dataset, ABC):
    """A dataset whose item `step` is a whole batch, which depends only on `settings.seed` and `step`.

    Batches are therefore the same with any number of loader workers, and in a resumed run.
    """

    settings: TrainingSettings

    def __getitem__(self, step: int) -> tuple[int, list[Floats]]:
        """Return the seed of torch's generators for `step`, and the batch in float32."""
        rng = np.random.default_rng([self.settings.seed, step])
        torch_seed = int(rng.integers(2**31))
        return torch_seed, [np.asarray(array, np.float32) for array in self.sample_batch(rng)]

    @abstractmethod
    def sample_batch(self, rng: np.random.Generator) -> Iterable[ArrayLike]:
        """Return the arrays of one batch, each with one row for every example. This may run in a loader worker."""


class TrainingModule(ABC, Generic[Settings]):
    """A network with its dataset, optimiser, losses and validation. Subclasses set the first three in `__init__`."""

    network: Network
    dataset: StepDataset
    optimiser: Optimiser
    checkpoint_selection: Literal["lowest_error", "last"] = "lowest_error"

    def __init__(self, settings: Settings) -> None:
        self.settings, self.device = settings, get_device()
        torch.manual_seed(settings.seed)
        torch.set_flush_denormal(self.device.type == "cpu")  # denormal numbers slow a CPU down many times

    @property
    def stateful_components(self) -> list[Any]:
        """The objects whose `state_dict` a resumed run restores."""
        return self.optimiser.stateful_components

    @abstractmethod
    def run_step(self, batch: list[Tensor], step: int) -> Losses:
        """Update the weights on `batch`, and return the losses, still on the device."""

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """Return the scores on the validation speakers, including `error`, by which the checkpoint is selected."""


def make_loader(dataset: StepDataset, steps: range, worker_count: int) -> DataLoader:
    """Return a loader of the items `steps` of `dataset`, in order. With `worker_count` 0, it starts no process."""
    return DataLoader(
        dataset,
        batch_size=None,
        sampler=steps,
        num_workers=worker_count,
        pin_memory=get_device().type == "cuda",
        worker_init_fn=_limit_worker_threads,
        # Forked workers share the corpora in memory; other start methods copy them.
        multiprocessing_context="fork" if worker_count and sys.platform == "linux" else None,
    )


def fit(module: TrainingModule, output_directory: Path, name: str = "") -> None:
    """Train `module.network`, or resume after the last complete epoch. On a CPU, both give the same weights.

    Parameters
    ----------
    module : TrainingModule
        Afterwards its network has the weights of the selected epoch.
    output_directory : Path
        Receives `CHECKPOINT_NAME` and then `CURVE_NAME`, which has the mean losses and the scores of each epoch.
    name : str
        The label of the progress bar.

    Raises
    ------
    FloatingPointError
        If a loss is not finite.
    """
    settings, state_path = module.settings, output_directory / STATE_NAME
    curve: list[dict[str, float]] = []
    selected_weights: dict[str, Tensor] = {}
    if state_path.exists():
        curve, selected_weights, states = torch.load(state_path, module.device, weights_only=True)
        for component, state in zip(module.stateful_components, states, strict=True):
            component.load_state_dict(state)
    for epoch in range(len(curve) + 1, settings.epochs + 1):
        steps = range((epoch - 1) * settings.steps_per_epoch, epoch * settings.steps_per_epoch)
        losses = _train_epoch(module, steps, f"{name}, epoch {epoch} of {settings.epochs}")
        module.network.eval()
        scores = {key: float(value) for key, value in module.validate().items()}
        if module.checkpoint_selection == "last" or all(scores["error"] <= row["error"] for row in curve):
            selected_weights = copy.deepcopy(module.network.state_dict())
        curve.append({"round": epoch, "step": steps.stop} | losses | scores)
        if get_rank() == 0:
            tqdm.write(", ".join(f"{key}={value:.3g}" for key, value in scores.items()), sys.stderr)
            states = [component.state_dict() for component in module.stateful_components]
            with write_atomically(state_path) as temporary_path:
                torch.save([curve, selected_weights, states], temporary_path)
    module.network.load_state_dict(selected_weights)
    if get_rank() == 0:
        module.network.save(output_directory / CHECKPOINT_NAME)
        write_text(output_directory / CURVE_NAME, pd.DataFrame(curve).to_csv(index=False, float_format="%.5g"))
        state_path.unlink()


def _train_epoch(module: TrainingModule, steps: range, description: str) -> dict[str, float]:
    """Run `steps`, and return the mean of each loss over the ranks and over the steps that report it."""
    module.network.train()
    loader = make_loader(module.dataset, steps, count_loader_workers(module.device))
    progress = tqdm(loader, description, disable=get_rank() > 0, mininterval=5)
    totals: dict[str, Tensor] = {}  # the sum and the count of each loss
    for step, (torch_seed, batch) in enumerate(progress, steps.start):
        torch.default_generator.manual_seed(torch_seed)
        if module.device.type == "cuda":  # without a GPU, torch would queue each call with its stack trace
            torch.cuda.manual_seed(torch_seed)
        losses = module.run_step([tensor.to(module.device, non_blocking=True) for tensor in batch], step)
        for name, loss in losses.items():
            totals[name] = totals.get(name, 0) + torch.stack([loss.detach(), torch.ones_like(loss)]).double()
        if step % LOSS_CHECK_INTERVAL == 0 or step == steps[-1]:
            means = {name: average_over_ranks(total / count).item() for name, (total, count) in totals.items()}
            if not np.isfinite(list(means.values())).all():
                raise FloatingPointError(f"Training diverged: expected finite losses up to step {step}, got {means}.")
            progress.set_postfix(means, refresh=False)
    return means


def _limit_worker_threads(worker_index: int) -> None:
    """Restrict NumPy's BLAS to one thread, since there is a loader worker for each core."""
    threadpool_limits(1)
