"""Train several networks, in this process, in parallel processes or under a launcher such as `torchrun`."""

import os
import pickle
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from joblib import Parallel, delayed
from torch import distributed

from eggpro.research.pipeline.cache import compute_fingerprint
from eggpro.research.pipeline.profile import to_slug
from eggpro.research.training.devices import get_device
from eggpro.research.training.loop import CHECKPOINT_NAME, CURVE_NAME, TrainingModule, fit
from eggpro.util.files import write_atomically

ModuleFactory = Callable[[], TrainingModule]  # a `functools.partial` of a module's class, its settings and its data


class ReloadableList(list):
    """The list `load(*args)`, which is pickled as that call: each process that receives it reads the files itself."""

    def __init__(self, load: Callable[..., Iterable[Any]], *args: Any) -> None:
        super().__init__(load(*args))
        self.call = load, *args

    def __reduce__(self) -> tuple[Any, ...]:
        return ReloadableList, self.call


@dataclass(frozen=True)
class TrainedRuns:
    """The output directories of finished runs, by the name of the run."""

    directories: dict[str, Path]

    def get_checkpoint(self, name: str) -> Path:
        """Return the path of the checkpoint that the run `name` selected."""
        return self.directories[name] / CHECKPOINT_NAME

    def read_curves(self, *names: str) -> pd.DataFrame:
        """Return one row for each epoch of the runs `names` (by default all), with the name in the column `run`."""
        curves = {name: pd.read_csv(self.directories[name] / CURVE_NAME) for name in names or self.directories}
        return pd.concat(curves, names=["run"]).reset_index("run")

    def copy_checkpoints(self, output_directory: Path) -> None:
        """Replace the contents of `output_directory` with the checkpoints, named by `to_slug`."""
        with write_atomically(output_directory) as temporary_directory:
            temporary_directory.mkdir()
            for name in self.directories:
                shutil.copy(self.get_checkpoint(name), temporary_directory / f"{to_slug(name)}.safetensors")


def train_networks(
    factories: Mapping[str, ModuleFactory], cache_directory: Path, *, workers: int = 1, launcher: str = ""
) -> TrainedRuns:
    """Train each network that is not in the cache, and resume any interrupted run.

    Parameters
    ----------
    factories : mapping of str to callable
        By the name of the run, in the order of training. A hash of the factory's settings and data is the cache key.
    cache_directory : Path
        Receives one directory for each run.
    workers : int
        The number of concurrent runs on a CPU, where a small network uses several cores poorly; -1 is one per core.
    launcher : str
        A command such as `torchrun --nproc-per-node 4 --no-python`, whose ranks then share each run. They receive
        `factories` in a pickle file, so pass a corpus as a `ReloadableList`.

    Returns
    -------
    TrainedRuns
    """
    directories = {name: cache_directory / compute_fingerprint(factory) for name, factory in factories.items()}
    pending = {path: name for name, path in directories.items() if not (path / CURVE_NAME).exists()}
    print(f"To train: {', '.join(pending.values()) or 'nothing'}")
    jobs = [(factories[name], path, name) for path, name in pending.items()]
    if jobs and launcher:
        jobs_path = cache_directory / "jobs.pickle"
        with write_atomically(jobs_path) as temporary_path:
            temporary_path.write_bytes(pickle.dumps(jobs))
        try:
            subprocess.run([*shlex.split(launcher), sys.executable, "-m", __name__, jobs_path], check=True)
        finally:
            jobs_path.unlink()
    else:
        Parallel(1 if torch.cuda.is_available() else workers, max_nbytes=None)(delayed(_run_job)(*job) for job in jobs)
    return TrainedRuns(directories)


def _run_job(factory: ModuleFactory, output_directory: Path, name: str) -> None:
    """Build a training module in the process that trains it, and train it."""
    fit(factory(), output_directory, name)


if __name__ == "__main__":  # one rank of the launcher
    # The process group comes first: the quantiser checks only at construction whether to synchronise its codebooks.
    if "RANK" in os.environ:
        if torch.cuda.is_available():
            torch.cuda.set_device(get_device())
        distributed.init_process_group("nccl" if torch.cuda.is_available() else "gloo")
    for job in pickle.loads(Path(sys.argv[1]).read_bytes()):
        _run_job(*job)
    if distributed.is_initialized():
        distributed.barrier()
        distributed.destroy_process_group()
