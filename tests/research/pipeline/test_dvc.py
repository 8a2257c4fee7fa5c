"""The whole pipeline at a tiny size, through DVC and papermill, in a copy of the project."""

import copy
import csv
import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import nbformat
import pandas as pd
import pytest
import yaml
from loopback import start_server, write_source_tables

from eggpro.research.pipeline.cache import get_cache_directory

ROOT = Path(__file__).parents[3]
AUTHOR = {f"GIT_{role}_{key}": "test" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
ENVIRONMENT = os.environ | AUTHOR | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

pytestmark = pytest.mark.slow


def run_shell(directory, command, *, should_fail=False):
    process = subprocess.run(command, shell=True, cwd=directory, env=ENVIRONMENT, text=True, capture_output=True)
    assert bool(process.returncode) == should_fail, (process.stdout + process.stderr)[-4000:]
    return process.stdout + process.stderr if should_fail else process.stdout


def read_files(*directories):
    return {path: path.read_bytes() for directory in directories for path in directory.rglob("*") if path.is_file()}


def append_cell(path, cell):
    notebook = nbformat.read(path, 4)
    notebook.cells.append(cell)
    nbformat.write(notebook, path)


def replace_text(path, old, new, count=-1):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, count))


@contextmanager
def patch_file(path, old, new):
    text = path.read_text()
    replace_text(path, old, new)
    try:
        yield
    finally:
        path.write_text(text)


def list_executed_stages(output):
    """Return the stages that ran, except the first, which always does."""
    return set(re.findall(r"Running stage '(\w+)", output)) - {"extract_cells"}


def list_stale_stages(project):
    run_shell(project, "dvc repro extract_cells")
    status = json.loads(run_shell(project, "dvc status --json"))
    return {name.removesuffix("@demo") for name in status} - {"extract_cells"}


@pytest.fixture(scope="module")
def built_project(tiny_project):
    run_shell(tiny_project, "git init -q")
    # Table I is made even if the noises are unavailable.
    with patch_file(
        tiny_project / "params.yaml", "noise:\n        reader: synthetic", "noise:\n        reader: unavailable"
    ):
        assert "unavailable" in run_shell(tiny_project, "dvc repro", should_fail=True)
    assert (tiny_project / "work/demo/figures/eggcodec/eggcodec_table1.md").exists()
    run_shell(tiny_project, "dvc repro && git add -A && git commit -qm Start")
    return tiny_project


@pytest.fixture
def project(built_project):
    """The built project, restored after each test."""
    yield built_project
    if run_shell(built_project, "git status --short"):
        run_shell(built_project, "git checkout -q . && git clean -fdq && dvc checkout --force --allow-missing")
        run_shell(built_project, "dvc repro --force --single-item publish")


def test_repro_publishes_figures_and_keeps_packaged_weights(project):
    assert len(list(project.glob("figures/demo/*.png"))) == 11
    assert len(list((project / "work/demo/notebooks").glob("*.html"))) == 3
    for name in ("tracker.onnx", "egg.onnx", "codec.onnx"):
        assert (project / "lib/eggpro/weights" / name).read_bytes() == (ROOT / "lib/eggpro/weights" / name).read_bytes()


def test_new_recording_makes_prepare_stale(project):
    shutil.copy(project / "own/train0/take 1.wav", project / "own/train0/take 2.wav")
    assert list_stale_stages(project) == {"prepare"}


def test_profile_with_checkpoints_downloads_scores_a_subset_of_codecs_and_reports(built_project, tmp_path):
    """The path of `pretrained`, on the tiny profile's synthetic recordings and two of its codecs."""
    project = tmp_path / "clone"
    run_shell(tmp_path, f"git clone -q {built_project} clone")
    for name in ("results/demo", "figures/demo"):
        shutil.copytree(built_project / name, project / name)
    codecs = project / "results/demo/codecs"
    (codecs / "seed_1.safetensors").rename(codecs / "mine.safetensors")
    for path in codecs.iterdir():
        if path.stem not in ("optimal", "mine"):
            path.unlink()
    replace_text(project / "results/demo/curves/codecs.csv", "Seed 1", "Mine")
    params = yaml.safe_load((project / "params.yaml").read_text())
    profile = params["profiles"]["rescored"] = copy.deepcopy(params["profiles"]["demo"]) | {
        "checkpoints": "results/demo"
    }
    profile["codecs"]["variants"] = {"Optimal": {}, "Mine": {"seed": 1}}
    profile["data"]["splits"] = ["validation", "test"]
    profile["data"]["corpora"] = {name: {"reader": "public"} for name in profile["data"]["corpora"]}
    make = f"make papers PROFILE=rescored VENV={sys.prefix} INSTALLED="
    with start_server() as server:
        tables = {
            name: serve_corpus(server, built_project / "work/demo/data" / name) for name in profile["data"]["corpora"]
        }
        write_source_tables(project / "sources", **tables)
        (project / "params.yaml").write_text(text := yaml.safe_dump(params | {"mirror": server.url}, sort_keys=False))
        files = dict(server.files)
        altered, missing, *_, dropped = (path for path in files if path.endswith(".flac") and "/test" in path)
        server.files[altered], server.faults[dropped] = b"altered", ["drop"]
        del server.files[missing]
        output = run_shell(project, make, should_fail=True)
        assert re.search(f"{altered}: .*checksum", output) and f"{missing}: HTTP 404" in output
        server.files, server.requests = files, []
        output = run_shell(project, make)
    assert {path for path, _ in server.requests} == {altered, missing}
    assert (project / "params.yaml").read_text() == text and not list(project.glob("work/rescored/kept/train_*"))

    figures = project / "work/rescored/figures"
    assert len(list(figures.glob("*/*.png"))) == 11
    table = pd.read_csv(figures / "eggcodec/eggcodec_table1.csv", index_col="System")["MAE Hz"].dropna()
    expected = pd.read_csv(built_project / "figures/demo/eggcodec_table1.csv", index_col="System")["MAE Hz"]
    assert len(table) == 5 and table["DIO + StoneMask"] == pytest.approx(expected["DIO + StoneMask"], abs=0.1)
    runs = (figures / "eggcodec/eggcodec_more/runs.md").read_text()
    assert "| Mine " in runs and "copied from results/demo" in runs
    claims = pd.read_csv(figures / "eggcodec/eggcodec_more/claims.csv", index_col="No.")
    assert claims.loc["5b", "Verdict"] == "not tested" != claims.loc["1", "Verdict"]
    assert re.search(r"\| eggcodec_table1 .*\| 0\.5 ", output) and "| pro_table2 " in output


def serve_corpus(server, directory):
    """Return the rows of a source table for a prepared corpus."""
    rows = []
    for row in pd.read_csv(directory / "manifest.csv")[["id", "speaker", "sex", "split"]].to_dict("records"):
        name = f"{directory.name}/{row['id']}"
        audio, labels = (directory / f"{row['id']}.flac").read_bytes(), pd.read_csv(directory / f"{row['id']}.f0.csv")
        f0 = labels["f0_hz"].to_csv(index=False, header=False, na_rep="nan").encode()
        grid = f"step_s=0.01;offset_s={labels['time_s'][0]}"
        rows.append(server.add_source(f"{name}.flac", audio, role="speech_egg", **row))
        rows.append(server.add_source(f"{name}.f0", f0, role="f0_reference", transform=grid, **row))
    return rows


def test_gpu_is_checked_before_any_download(project):
    replace_text(project / "params.yaml", "    label:", "    needs_gpu: true\n    label:")
    for stage in ("prepare", "prepare_noise"):
        command = f"CUDA_VISIBLE_DEVICES= dvc repro --force --single-item {stage}"
        assert "This profile needs a GPU" in run_shell(project, command, should_fail=True)


def test_second_repro_runs_no_stage(project):
    assert not list_executed_stages(run_shell(project, "dvc repro"))


def test_repro_accepts_released_stage_names(project):
    names = "prepare train_codecs score_eggcodec score_pro draw_eggcodec draw_pro train_shipped"
    assert not list_executed_stages(run_shell(project, f"dvc repro {names} score_beyond@demo draw_beyond@demo"))


@pytest.mark.parametrize(
    ("file", "stages"),
    [
        ("pitch/pro.py", {"train_dcnn", "score_pro", "draw_pro", "score_beyond", "draw_beyond"}),
        ("nn/losses.py", {"train_codecs", "train_round_1", "train_round_2", "train_shipped"}),
        ("research/evaluation/timing.py", {"score_pro", "score_beyond"}),
        ("research/reporting/figures.py", {"draw_eggcodec", "draw_pro", "draw_beyond"}),
    ],
)
def test_code_edit_invalidates_dependent_stages_and_caches(project, monkeypatch, file, stages):
    monkeypatch.chdir(project)
    names = ("train_codecs", "train_dcnn", "score_pro")
    before = {name: get_cache_directory(Path("work"), name) for name in names}
    with patch_file(project / "lib/eggpro" / file, "\nimport ", "\nEDITED = True\nimport "):
        assert list_stale_stages(project) == stages
        assert {name for name in names if get_cache_directory(Path("work"), name) != before[name]} == stages & set(
            names
        )


def test_prose_outputs_and_machine_settings_invalidate_no_stage(project):
    notebook = "notebooks/01b_noises.ipynb"
    shutil.copy(project / "work/demo" / notebook, project / notebook)
    append_cell(project / "notebooks/05_pro_experiments.ipynb", nbformat.v4.new_markdown_cell("More prose"))
    replace_text(project / "lib/eggpro/audio.py", '"""', '"""\n', count=1)
    for old, new in (
        ("workers: 1", "workers: 2"),
        ("launcher: ''", "launcher: torchrun"),
        ("mirror: null", "mirror: x"),
        ("scheduler: null", "scheduler: x"),
    ):
        replace_text(project / "params.yaml", old, new)
    assert not list_executed_stages(run_shell(project, "dvc repro"))
    append_cell(project / "notebooks/05_pro_experiments.ipynb", nbformat.v4.new_code_cell("edited = True"))
    assert list_stale_stages(project) == {"score_pro"}


def test_new_variant_is_the_only_one_trained(project):
    params = yaml.safe_load((project / "params.yaml").read_text())
    params["profiles"]["demo"]["codecs"]["variants"]["Seed 3"] = {"seed": 3}
    (project / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))
    assert "To train: Seed 3\n" in run_shell(project, "dvc repro train_codecs 2>&1")
    assert len(list((project / "work/demo/results/codecs").iterdir())) == 13


def test_documented_experiments_compare_thresholds_and_restore_from_cache(project):
    before = read_files(project / "results", project / "figures")
    blocks = re.findall("```sh\n(.*?)```", (ROOT / "docs/reproducing.md").read_text(), re.DOTALL)
    *runs, show = next(block for block in blocks if "dvc exp run" in block).splitlines()
    assert list_executed_stages(run_shell(project, runs[0])) == {"score_pro", "draw_pro", "draw_beyond", "publish"}
    assert read_files(project / "results", project / "figures") != before
    run_shell(project, runs[1])
    table = pd.DataFrame(csv.DictReader(run_shell(project, f"{show} --csv").splitlines()))
    (threshold,), (error,) = (table.filter(like=name).columns for name in ("threshold_hz", "pro_wrong_region"))
    assert table.shape[1] < 20 and table[threshold].nunique() == 3 and table[error].nunique() > 1
    run_shell(project, "git checkout -q params.yaml")
    assert list_executed_stages(run_shell(project, "dvc repro")) == {"publish"}
    assert read_files(project / "results", project / "figures") == before


def test_dvc_shows_metrics_and_plots(project):
    metrics = run_shell(project, "dvc metrics show")
    assert all(
        word in metrics for word in ("work/demo", "results/sample", "eggcodec_mae", "pro_hht_amp_ge", "eggpro_mae")
    )
    run_shell(project, "dvc plots show")
    page = (project / "dvc_plots/index.html").read_text()
    assert all(run in page for run in ("w/o GAN", "Layer 1", "DCNN", "Round 1", "Round 3"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("path: own", "path: lost", "path must be a directory; got .*lost"),
        ("threshold_hz: 200", "threshold_hz: high", "threshold_hz\n.*valid number"),
    ],
)
def test_failed_stage_names_cause_and_keeps_published_results(project, old, new, message):
    before = read_files(project / "results", project / "figures")
    replace_text(project / "params.yaml", old, new)
    assert re.search(message, run_shell(project, "dvc repro", should_fail=True))
    assert read_files(project / "results", project / "figures") == before


def test_every_profile_has_stages(project):
    profiles = yaml.safe_load((ROOT / "params.yaml").read_text())["profiles"]
    shutil.copy(ROOT / "params.yaml", project)
    replace_text(project / "params.yaml", "run: [demo]", f"run: [{', '.join(profiles)}]")
    assert "publish@paper_cpu" in run_shell(project, "dvc stage list --name-only")
