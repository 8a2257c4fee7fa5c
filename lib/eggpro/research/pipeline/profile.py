"""Load a profile of `params.yaml`, and locate the files that its stages read and write."""

import os
import re
from pathlib import Path

import yaml

from eggpro.research.pipeline import settings

PARAMS_PATH = Path("params.yaml")
SHARED_KEYS = ("search", "workers", "launcher", "mirror")  # top-level keys, which apply to every profile


class Profile(settings.CheckedSettings):
    """The validated sections of one profile.

    Stages write below `work/<name>`, which DVC caches. The last stage copies to `results/<name>` and `figures/<name>`.
    """

    name: str
    label: str  # describes the data in every figure and table
    needs_gpu: bool = False
    checkpoints: Path | None = None  # the results that the training stages copy; with null, they train
    data: settings.DataSettings
    codecs: settings.CodecsSection
    baselines: settings.BaselinesSection
    eggcodec: settings.EggCodecSection
    pro: settings.ProSection
    shipped: settings.ShippedSection
    beyond: settings.BeyondSection
    search: settings.SearchSection
    workers: int = -1  # concurrent processes; -1 is one per core
    launcher: str = ""
    mirror: str | None = None
    published: bool = False  # read and write `results` and `figures`, and not `work`

    @property
    def training_remark(self) -> str:
        """A caption for the figures and tables of training logs; empty if this profile trained the networks."""
        return f"Training logs are copied from {self.checkpoints}." if self.checkpoints else ""

    @property
    def work_directory(self) -> Path:
        """The directory below which the stages write."""
        return Path("work", self.name)

    @property
    def data_directory(self) -> Path:
        """The directory of the prepared corpora, which must exist."""
        return self._require_path(self.work_directory / "data")

    @property
    def noise_directory(self) -> Path:
        """The directory of the prepared noises and room impulse responses, which must exist."""
        return self._require_path(self.work_directory / "noise")

    def find_result(self, name: str) -> Path:
        """Return the path of a result such as `pro/grid.csv.gz`; the published copy if its stage has not run."""
        path, published_path = self.work_directory / "results" / name, Path("results", self.name, name)
        return self._require_path(path if path.exists() and not self.published else published_path)

    def make_output_path(self, name: str) -> Path:
        """Return the path at which to write the result `name`, and create its directory."""
        path = (Path("results", self.name) if self.published else self.work_directory / "results") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def get_figure_directory(self, part: str) -> Path:
        """Return the directory for the figures and tables of `part`."""
        return Path("figures", self.name) if self.published else self.work_directory / "figures" / part

    def _require_path(self, path: Path) -> Path:
        if not path.exists():
            raise FileNotFoundError(
                f"{path} does not exist. Run `make repro PROFILE={self.name}`, "
                "or only the stages that this notebook's experiment names."
            )
        return path


def open_profile(name: str, *, published: bool = False) -> Profile:
    """Read and validate a profile. In `notebooks/`, first change to the project's root, where DVC runs the stages.

    Parameters
    ----------
    name : str
        A key of `profiles` in `params.yaml`.
    published : bool
        Read and write the published results and figures, and not those below `work`.
    """
    if Path.cwd().name == "notebooks":
        os.chdir(Path.cwd().parent)
    params = yaml.safe_load(PARAMS_PATH.read_text(encoding="utf-8"))
    if name not in params["profiles"]:
        raise ValueError(f"params.yaml has no profile {name!r}; choose from {', '.join(params['profiles'])}.")
    shared = {key: params[key] for key in SHARED_KEYS if params.get(key)}
    return Profile(**shared | params["profiles"][name], name=name, published=published)


def to_slug(name: str) -> str:
    """Convert the name of a training run to a file stem.

    Examples
    --------
    >>> to_slug("w/o GAN")
    'w_o_gan'
    """
    return re.sub(r"[^a-z0-9]+", "_", name.lower())
