"""The stored notebooks, and Run All in a clone without `work/`."""

import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import nbformat
import pytest
from execute_notebooks import execute_notebook
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook, new_output

from eggpro.research.pipeline.experiment import START_CALL, _read_computing_cells
from eggpro.research.pipeline.source_code import IGNORED_TAGS
from eggpro.research.pipeline.stages import read_stages

ROOT = Path(__file__).parents[3]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("[0-9]*.ipynb"))
EXPERIMENT_NOTEBOOKS = [path for path in NOTEBOOKS if '"## The experiment' in path.read_text(encoding="utf-8")]
with chdir(ROOT):
    STAGES = read_stages()
START_SOURCE = """from eggpro.research.pipeline.experiment import start_experiment
shown_profile = start_experiment("train_dcnn", profile_name)"""
COMPUTING_SOURCE = """from eggpro.research.pipeline.profile import open_profile
print(open_profile(profile_name).noise_directory.as_posix())"""


def list_outputs(cells):
    return [output for cell in cells for output in cell.get("outputs", [])]


def count_figures(cell):
    return sum("image/png" in output.get("data", {}) for output in cell.get("outputs", []))


def find_cell_index(notebook, text):
    (index,) = (index for index, cell in enumerate(notebook.cells) if text in cell.source)
    return index


def make_client(notebook, project):
    """Return a client whose kernel starts in `notebooks/`, as JupyterLab's does."""
    return NotebookClient(notebook, resources={"metadata": {"path": project / "notebooks"}})


@pytest.fixture
def clone(tmp_path):
    """The committed files that the notebooks read, without `work/`."""
    for name in ("notebooks", "sources", "results/sample", "figures/sample"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("dvc.yaml", "params.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


@pytest.fixture
def minimal_notebook(clone):
    """The path of the notebook of `train_dcnn` in `clone`, replaced by one with a single computing cell."""
    cells = [
        new_code_cell('profile_name = "demo"', metadata={"tags": ["parameters"]}),
        new_code_cell(START_SOURCE, metadata={"tags": ["illustration"]}),
        new_code_cell(COMPUTING_SOURCE),
        new_code_cell("print(shown_profile.name)", metadata={"tags": ["illustration"]}),
        new_code_cell("print('appended')"),
    ]
    path = clone / STAGES["train_dcnn"].notebook
    nbformat.write(new_notebook(cells=cells, metadata=nbformat.read(path, 4).metadata), path)
    return path


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_stored_notebook_has_figures_and_no_errors_or_paths(path):
    stored = list_outputs(nbformat.read(path, 4).cells)
    assert any("image/png" in output.get("data", {}) for output in stored)
    assert not any(output.output_type == "error" or output.get("name") == "stderr" for output in stored)
    assert not re.search(r"/(home|root|tmp|work|Users)/\w+/", "".join(output.get("text", "") for output in stored))


def test_stored_notebooks_are_small():
    assert sum(path.stat().st_size for path in NOTEBOOKS) < 10e6


@pytest.mark.parametrize("path", EXPERIMENT_NOTEBOOKS, ids=lambda path: path.stem)
def test_experiment_can_skip_every_computing_cell_and_stores_only_labelled_results(path):
    notebook = nbformat.read(path, 4)
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    expected = [cell for cell in code_cells if IGNORED_TAGS.isdisjoint(cell.metadata.get("tags", []))]
    assert _read_computing_cells(path) == expected

    start_cell, *later_cells = notebook.cells[find_cell_index(notebook, START_CALL) :]
    assert {ROOT / STAGES[name].notebook for name in re.findall(r'"(\w+)"', start_cell.source)} == {path}
    assert "PROFILE=sample" in start_cell.outputs[0].data["text/markdown"]
    result_cells = [cell for cell in later_cells if cell.get("outputs")]
    assert result_cells and all("show_result(" in cell.source for cell in result_cells)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_commands_resolve_in_the_notebooks_directory(path):
    cells = nbformat.read(path, 4).cells
    texts = [cell.source for cell in cells if cell.cell_type == "markdown"]
    texts += [output.get("data", {}).get("text/markdown", "") for output in list_outputs(cells)]
    commands = re.findall(r"`((?:dvc repro|make|python)\b[^`]*)`", "\n".join(texts))
    assert commands
    for program, *arguments in map(shlex.split, commands):
        if program == "python":
            assert (path.parent / arguments[0]).is_file()
        else:
            assert program == "make", "dvc repro reads dvc.yaml from the working directory"
            subprocess.run(["make", "--dry-run", *arguments], cwd=path.parent, check=True, capture_output=True)
            stage_lists = [argument.removeprefix("STAGES=") for argument in arguments if "STAGES=" in argument]
            assert set(" ".join(stage_lists).split()) <= set(STAGES)


@pytest.mark.slow
def test_computing_cells_are_skipped_until_all_inputs_exist(clone, minimal_notebook):
    notebook = nbformat.read(minimal_notebook, 4)
    client = make_client(notebook, clone)

    def run_all_cells():
        for index, cell in enumerate(notebook.cells):
            client.execute_cell(cell, index)
        return "".join(output.text for output in list_outputs(notebook.cells[2:])).split()

    with client.setup_kernel():
        assert run_all_cells() == ["sample", "appended"] and not (clone / "work").exists()
        (clone / "work/demo/data").mkdir(parents=True)
        assert run_all_cells() == ["sample", "appended"]
        # JupyterLab sends the cell's ID, so an edit that is not saved yet is skipped too.
        request = client.kc.session.msg("execute_request", {"code": "1 / 0", "silent": False})
        request["metadata"] = {"cellId": notebook.cells[2].id}
        client.kc.shell_channel.send(request)
        assert client.wait_for_reply(request["header"]["msg_id"])["content"]["status"] == "ok"
        (clone / "work/demo/noise").mkdir()
        assert run_all_cells() == ["work/demo/noise", "demo", "appended"]


@pytest.mark.slow
def test_missing_input_is_an_error_under_papermill(clone, minimal_notebook):
    command = [sys.executable, "-m", "papermill", minimal_notebook, "output.ipynb", "-p", "profile_name", "demo"]
    process = subprocess.run(command, cwd=clone, text=True, capture_output=True)
    assert process.returncode and "work/demo/noise does not exist" in process.stderr


@pytest.mark.slow
def test_execute_notebook_skips_experiment_and_keeps_outputs_that_need_sample_data(clone, minimal_notebook):
    for name in ("data", "noise"):
        (clone / "work/demo" / name).mkdir(parents=True)
    notebook = nbformat.read(minimal_notebook, 4)
    notebook.cells[-1] = new_code_cell("shown_profile.data_directory", outputs=[new_output("stream", text="stored")])
    nbformat.write(notebook, minimal_notebook)
    assert [output.text for output in list_outputs(execute_notebook(minimal_notebook).cells[2:])] == [
        "sample\n",
        "stored",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_run_all_in_a_fresh_clone_keeps_every_figure(clone, path):
    notebook = nbformat.read(path, 4)
    expected = [count_figures(cell) for cell in notebook.cells]
    make_client(notebook, clone).execute()
    assert [count_figures(cell) for cell in notebook.cells] == expected


def test_stored_plain_emd_equals_compiled_emd():
    notebook = nbformat.read(ROOT / STAGES["score_pro"].notebook, 4)
    (output,) = notebook.cells[find_cell_index(notebook, "compute_imfs(")].outputs
    assert float(re.search(r"\de-\d+", output.text)[0]) < 1e-9


@pytest.mark.slow
def test_pro_lesson_follows_its_settings(clone):
    notebook = nbformat.read(ROOT / STAGES["score_pro"].notebook, 4)
    settings_cell = notebook.cells[find_cell_index(notebook, "voice_f0_hz, seconds, snr_db =")]
    settings_cell.source = settings_cell.source.replace("260, 2.5, 0", "300, 3.217, 30").replace("= 4, 20", "= 3, 5")
    threshold_cell = notebook.cells[find_cell_index(notebook, "threshold_hz = 200")]
    threshold_cell.source = threshold_cell.source.replace("= 200", "= 1000")
    source = "print(*F.shape, *(compute_gross_error(reference, f0_hz) for f0_hz in estimates_hz.values()))"
    notebook.cells[find_cell_index(notebook, START_CALL) :] = [new_code_cell(source)]
    make_client(notebook, clone).execute()
    frame_count, mode_count, shr_error, pro_error = map(float, notebook.cells[-1].outputs[0].text.split())
    assert frame_count == pytest.approx(322, abs=1) and mode_count == 3
    assert shr_error < 0.2 and pro_error > 0.9  # at this threshold every frame of the high voice is classified as low
