"""Run a notebook's experiment if its inputs exist, and otherwise show the committed results.

Only cells that are tagged `illustration` import this module, so it is part of no stage's digest.
"""

import ast
from functools import cache
from pathlib import Path

import nbformat
import yaml
from IPython.core.interactiveshell import ExecutionInfo, InteractiveShell
from IPython.display import Markdown, display
from matplotlib.figure import Figure

from eggpro.display.style import GREY
from eggpro.research.pipeline.profile import Profile, open_profile
from eggpro.research.pipeline.stages import Stage, read_stages

COMMITTED_PROFILE = "sample"
START_CALL = "= start_experiment("  # identifies the cell after which the computing cells begin
PAPERMILL_HEADER = "# Parameters\n"  # the first line of the cell that papermill injects


def start_experiment(stage_name: str, profile_name: str | None) -> Profile:
    """Make the kernel skip the notebook's computing cells if an input of its stage is missing, or stop skipping them.

    The skipped cells are those between the calling cell and the last illustration that are not illustrations
    themselves. If papermill has set the parameters, as it does under DVC, no cell is skipped, so that a missing input
    is an error.

    Parameters
    ----------
    stage_name : str
        A notebook stage of `dvc.yaml`.
    profile_name : str or None
        The profile to compute. With None, the computing cells are always skipped.

    Returns
    -------
    Profile
        The profile whose results the illustrations read: that of `profile_name`, or else the published `sample`.
    """
    skipper = _install_cell_skipper()
    skipper.cell_keys = set()
    profile = open_profile(profile_name or COMMITTED_PROFILE)  # also changes to the project's root
    stages = read_stages()
    stage = stages[stage_name]
    executed_sources = InteractiveShell.instance().user_ns["In"]
    is_parameterised = any(source.startswith(PAPERMILL_HEADER) for source in executed_sources)
    if profile_name and (is_parameterised or _has_inputs(stage, profile)):
        display(Markdown(f"The cells below compute the `{profile.name}` profile."))
        return profile
    skipper.cell_keys = {key for cell in _read_computing_cells(stage.notebook) for key in (cell.id, cell.source)}
    *_, last_stage_name = (name for name in stages if stages[name].notebook == stage.notebook)
    command = f"make -C .. repro PROFILE={COMMITTED_PROFILE} STAGES={last_stage_name}"
    display(
        Markdown(f"**Not computed here.** The results below are `{COMMITTED_PROFILE}`'s. To recompute: `{command}`")
    )
    return open_profile(COMMITTED_PROFILE, published=True)


def show_result(result: object, profile: Profile) -> None:
    """Display `result` with the name and label of `profile`: in the footer of a figure, or above anything else."""
    caption = f"Profile: {profile.name}. Data: {profile.label}"
    if isinstance(result, Figure):
        result.supxlabel(caption, x=0.995, ha="right", fontsize=7, color=GREY)  # it is displayed when the cell ends
    else:
        display(Markdown(caption), result)


class _CellSkipper(ast.NodeTransformer):
    """Empty each cell whose ID or source is in `cell_keys`. JupyterLab sends a cell's ID, and nbclient does not."""

    def __init__(self) -> None:
        self.cell_keys: set[str] = set()
        self.should_skip = False

    def check_cell(self, info: ExecutionInfo) -> None:
        self.should_skip = not self.cell_keys.isdisjoint([info.cell_id, info.raw_cell])

    def visit_Module(self, node: ast.Module) -> ast.Module:
        should_skip, self.should_skip = self.should_skip, False  # a silent request does not call `check_cell`
        return ast.Module([], []) if should_skip else node


@cache
def _install_cell_skipper() -> _CellSkipper:
    shell, skipper = InteractiveShell.instance(), _CellSkipper()
    shell.events.register("pre_run_cell", skipper.check_cell)
    shell.ast_transformers.append(skipper)
    return skipper


def _has_inputs(stage: Stage, profile: Profile) -> bool:
    """Return whether the stage's `deps` exist. As in `Profile.find_result`, a result may be the published copy."""
    if stage.is_training and profile.checkpoints:
        return False  # such a profile trains nothing
    deps = yaml.safe_load(Path("dvc.yaml").read_text(encoding="utf-8"))["stages"][stage.name]["do"]["deps"]
    paths = [Path(dep).relative_to("work/${item}") for dep in deps if "/digests/" not in dep]
    return all(
        (profile.work_directory / path).exists()
        or (path.parts[0] == "results" and Path("results", profile.name, *path.parts[1:]).exists())
        for path in paths
    )


def _read_computing_cells(notebook: Path) -> list[nbformat.NotebookNode]:
    """Return the cells between the call of `start_experiment` and the last illustration, except for illustrations."""
    cells = [cell for cell in nbformat.read(notebook, as_version=4).cells if cell.cell_type == "code"]
    indices = [index for index, cell in enumerate(cells) if "illustration" in cell.metadata.get("tags", [])]
    start = next(index for index in indices if START_CALL in cells[index].source)
    return [cells[index] for index in range(start, indices[-1]) if index not in indices]
