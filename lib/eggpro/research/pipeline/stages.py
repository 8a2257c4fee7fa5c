"""Read the stages of `dvc.yaml` that run a notebook."""

import re
from dataclasses import dataclass
from pathlib import Path

import yaml


@dataclass(frozen=True)
class Stage:
    """A stage's notebook, the sections of a profile that it reads, and its outputs below `work/<profile>/results`."""

    name: str
    notebook: Path
    sections: list[str]  # such as "baselines.dcnn"
    results: list[str]

    @property
    def is_training(self) -> bool:
        """Whether a profile with `checkpoints` copies the results in place of running the notebook."""
        return self.name.startswith("train_")


def read_stages() -> dict[str, Stage]:
    """Return the notebook stages by name."""
    stages = {}
    for name, group in yaml.safe_load(Path("dvc.yaml").read_text(encoding="utf-8"))["stages"].items():
        stage = group.get("do", group)
        if notebook := re.search(r" (notebooks/\S+\.ipynb)", str(stage["cmd"])):
            sections = [key.split(".", 2)[2] for key in stage.get("params", []) if key.startswith("profiles.")]
            results = re.findall(r"work/\$\{item\}/results/([\w./]+)", str([stage.get("outs"), stage.get("plots")]))
            stages[name] = Stage(name, Path(notebook[1]), sections, results)
    return stages
