"""The computing cells of every stage on tiny data. One kernel runs them all, so that imports are paid for once."""

import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

from eggpro.research.pipeline.source_code import extract_computing_cells
from eggpro.research.pipeline.stages import read_stages

ROOT = Path(__file__).parents[3]
ADD_METHOD = """
from eggpro.pitch.registry import METHODS, Method
METHODS["shr-again"] = Method("eggpro.pitch.systems", options={"estimator": "SHR"})
"""
RESET_PARAMETERS = "%reset -f\nprofile_name, published, round_number = 'demo', False, {}"
ROUND_NUMBERS = {"train_round_1": 1, "train_round_2": 2, "train_shipped": 3}


@pytest.fixture(scope="module")
def project(tiny_project):
    sources = [ADD_METHOD]
    with chdir(tiny_project):
        for stage in read_stages().values():
            sources += [RESET_PARAMETERS.format(ROUND_NUMBERS.get(stage.name)), extract_computing_cells(stage.notebook)]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    NotebookClient(notebook, resources={"metadata": {"path": tiny_project}}).execute()
    subprocess.run([sys.executable, "scripts/publish_results.py", "demo"], cwd=tiny_project, check=True)
    return tiny_project


def read_table(project, name, **options):
    return pd.read_csv(project / f"figures/demo/{name}.csv", **options)


def test_stages_write_eleven_figures_and_four_tables(project):
    file_counts = [len(list(project.glob(f"figures/demo/*.{suffix}"))) for suffix in ("png", "pdf", "csv", "md", "tex")]
    assert file_counts == [11, 11, 4, 4, 4]
    table = read_table(project, "eggcodec_table1", index_col="System")
    assert len(table) == 14 and table["MAE Hz"].notna().all() and table["data"].str.contains("synthetic").all()
    assert table.loc["DIO + StoneMask", "GPE %"] < 15
    assert "Wav2F0 (our reading; pretrained weights left out)" in table.index


@pytest.mark.parametrize("name", ["clean", "noisy"])
def test_comparison_includes_new_method(project, name):
    assert "shr-again" in read_table(project, f"beyond/{name}")["System"].tolist()


@pytest.mark.parametrize(("name", "column"), [("clean", "F1 %"), ("egg", "PPMCC")])
def test_comparison_separates_trained_from_packaged_network(project, name, column):
    scores = read_table(project, f"beyond/{name}").groupby("System")[column].mean()
    assert scores["eggpro"] > 1.2 * abs(scores["Trained by this profile"])


def test_room_conditions_differ_from_dry_conditions(project):
    table = read_table(project, "beyond/conditions")
    for dry, reverberant in (("clean", "R"), ("M", "RM"), ("S", "SR"), ("SM", "SRM")):
        assert (table[dry] != table[reverberant]).any()
    assert "near-field" in (project / "figures/demo/beyond/conditions.md").read_text()


def test_headline_agrees_with_table_of_conditions(project):
    headline, conditions = (read_table(project, f"beyond/{name}", index_col=0) for name in ("headline", "conditions"))
    expected = conditions.loc["SwiftF0"]
    assert headline.loc["SwiftF0", "Dry"] == pytest.approx(expected[["clean", "M", "S", "SM"]].mean(), abs=0.02)
    lead = headline.loc["eggpro less SwiftF0", "Mean of eight, near field"]
    assert lead == pytest.approx(expected["Ours less it"], abs=0.02)
    assert headline.loc["HSPE (not run)"].dropna().index.tolist() == ["Published, on other data", "data"]


def test_subset_of_slow_baseline_has_row_of_packaged_network(project):
    table = read_table(project, "beyond/clean", index_col="System")
    baseline, ours = table.loc["CREPE"], table.loc["eggpro on CREPE's subset"]
    assert baseline["Utterances"] == ours["Utterances"] < table.loc["eggpro", "Utterances"]
    assert baseline["MAE Hz"] - ours["MAE Hz"] == pytest.approx(baseline["MAE less ours"], abs=0.1)


def test_precision_table_is_labelled_synthetic(project):
    table = read_table(project, "beyond/precision", index_col="System")
    assert table.loc["Praat cc", "Timing error ms"] < 0.5 and (table["data"] == "synthetic harmonic tones").all()
