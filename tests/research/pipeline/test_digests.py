"""Each stage of `dvc.yaml` depends on the code that it runs and on its inputs, and on no prose."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import chdir
from pathlib import Path

import grimp
import pytest
import yaml
from write_digests import _hash_input, compute_digest

from eggpro.pitch.registry import METHODS
from eggpro.research.pipeline.profile import open_profile
from eggpro.research.pipeline.source_code import RESULT_MODULES, collect_code, extract_computing_cells
from eggpro.research.pipeline.stages import read_stages

ROOT = Path(__file__).parents[3]
STAGES = {name: stage["do"] for name, stage in yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"].items()}
SECTIONS = ("label", "data", "codecs", "baselines", "eggcodec", "pro", "shipped", "beyond")
with chdir(ROOT):
    NOTEBOOKS = {name: stage.notebook for name, stage in read_stages().items()}


def read_stage_code(stage):
    return extract_computing_cells(ROOT / NOTEBOOKS[stage])


@pytest.fixture(scope="module")
def graph():
    """Grimp's imports, less those by which a result plots and saves itself, and with those that the registry names."""
    graph = grimp.build_graph("eggpro", cache_dir=None)
    contract = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0]
    for pattern in contract["ignored_imports"]:
        for lazy in graph.find_matching_direct_imports(pattern):
            assert lazy["importer"] in RESULT_MODULES
            graph.remove_import(**lazy)
    for method in METHODS.values():
        graph.add_import(importer="eggpro.pitch.registry", imported=method.module)
    return graph


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A copy of the project. Edits may accumulate, since each test compares digests before and after its own."""
    tmp_path = tmp_path_factory.mktemp("project")
    for name in ("lib", "notebooks", "sources", "results"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("dvc.yaml", "params.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def compute_digests(project, profile):
    _hash_input.cache_clear()
    with chdir(project):
        settings = open_profile(profile)
        return {name: compute_digest(stage, settings) for name, stage in read_stages().items()}


def find_changed_stages(project, profile, edit):
    before = compute_digests(project, profile)
    edit()
    return {name for name, digest in compute_digests(project, profile).items() if digest != before[name]}


def append_bytes(path, content=b"\n"):
    with path.open("ab") as stream:
        stream.write(content)


def test_every_numbered_notebook_is_a_stage():
    assert {ROOT / path for path in NOTEBOOKS.values()} == set(ROOT.glob("notebooks/[0-9]*.ipynb"))


@pytest.mark.parametrize("stage", NOTEBOOKS)
def test_digest_covers_the_modules_that_grimp_finds(graph, stage, monkeypatch):
    monkeypatch.chdir(ROOT)
    direct = set()
    for module, names in re.findall(r"^ *from (eggpro\S*) import (.*)", read_stage_code(stage), re.MULTILINE):
        direct |= {f"{module}.{name}" if f"{module}.{name}" in graph.modules else module for name in names.split(", ")}
    expected = direct.union(*map(graph.find_upstream_modules, direct))
    packages = {module.rsplit(".", depth)[0] for module in expected for depth in (1, 2)}
    paths = [path for path in collect_code(NOTEBOOKS[stage]) if path.suffix == ".py"]
    actual = {".".join(path.with_suffix("").parts[1:]).removesuffix(".__init__") for path in paths}
    assert expected <= actual <= expected | packages
    assert f"work/${{item}}/digests/{stage}.txt" in STAGES[stage]["deps"]


@pytest.mark.parametrize(
    ("source", "expected"), [("import eggpro", "emd/sifting.py"), ("from eggpro.nn import MelLoss", "nn/losses.py")]
)
def test_collect_code_follows_lazy_imports_of_the_api(tmp_path, monkeypatch, source, expected):
    monkeypatch.chdir(ROOT)
    cell = {"cell_type": "code", "source": source, "metadata": {}}
    (tmp_path / "a.ipynb").write_text(json.dumps({"cells": [cell]}))
    assert Path("lib/eggpro", expected) in collect_code(tmp_path / "a.ipynb")


def test_comments_and_docstrings_change_no_digest(project):
    def rewrite_prose():
        for path in project.glob("lib/**/*.py"):
            path.write_text(re.sub(r'^( *)"""(?=\w)', r'\1"""Edited. ', path.read_text(), flags=re.M) + "\n# Edited\n")

    assert find_changed_stages(project, "sample", rewrite_prose) == set()


@pytest.mark.parametrize(
    ("profile", "path", "expected"),
    [
        ("sample", "lib/eggpro/weights/egg.onnx", {"train_codecs", "score_beyond"}),
        ("sample", "lib/eggpro/weights/tracker.onnx", {"score_pro", "score_beyond"}),
        ("sample", "sources/fda.csv", {"prepare", "prepare_noise"}),
        ("demo", "sources/fda.csv", set()),
        ("pretrained", "lib/eggpro/weights/egg.onnx", {"score_beyond"}),
        ("pretrained", "results/sample/codecs/new.safetensors", {"train_codecs"}),
        ("pretrained", "results/sample/curves/egg.csv", {"train_shipped"}),
    ],
)
def test_input_changes_the_digests_of_its_stages(project, profile, path, expected):
    assert find_changed_stages(project, profile, lambda: append_bytes(project / path)) == expected


def test_new_file_in_a_local_copy_changes_the_digest(project):
    (project / "copy/fda").mkdir(parents=True)
    (project / "params.yaml").write_text((ROOT / "params.yaml").read_text().replace("root: null", "root: copy"))
    assert "prepare" in find_changed_stages(project, "sample", (project / "copy/fda/new.flac").touch)


def test_new_tracker_changes_only_its_scoring_stage(project):
    (project / "lib/eggpro/pitch/new.py").touch()
    append_bytes(project / "lib/eggpro/pitch/registry.py", b'METHODS["new"] = Method("eggpro.pitch.new")\n')
    changed = find_changed_stages(
        project, "sample", lambda: append_bytes(project / "lib/eggpro/pitch/new.py", b"x = 1")
    )
    assert changed == {"score_beyond"}


@pytest.mark.parametrize("stage", NOTEBOOKS)
def test_stage_lists_the_parameters_and_results_that_it_reads(stage):
    code, deps = read_stage_code(stage), STAGES[stage]["deps"]
    sections = {name.split(".")[2] for name in STAGES[stage]["params"] if name.startswith("profiles.")}
    assert sections == set(re.findall(rf"profile\.({'|'.join(SECTIONS)})\b", code))
    assert {f"search.{name}" for name in re.findall(r"\.search\.(\w+)", code)} <= set(STAGES[stage]["params"])
    for name in re.findall(r"profile\.(data|noise)_directory", code):
        assert f"work/${{item}}/{name}" in deps
    for name in re.findall(r"(?:find_result|read_result)\('([\w./]+)'\)", code):
        assert any(Path("work/${item}/results", name).is_relative_to(dep) for dep in deps), name


@pytest.mark.parametrize("stage", NOTEBOOKS)
def test_computing_cells_use_no_name_from_an_illustration(stage):
    command = [sys.executable, "-m", "ruff", "check", "--select", "F821", "--stdin-filename", "cells.py"]
    code = "profile_name = published = round_number = None\n" + read_stage_code(stage)
    process = subprocess.run(command, input=code, text=True, capture_output=True)
    assert process.returncode == 0, process.stdout


def test_extract_computing_cells_ignores_prose_outputs_and_formatting(tmp_path):
    def extract_code(*cells):
        (tmp_path / "a.ipynb").write_text(json.dumps({"cells": cells}))
        return extract_computing_cells(tmp_path / "a.ipynb")

    def make_cell(source, *tags, kind="code", **rest):
        return {"cell_type": kind, "source": source, "metadata": {"tags": tags}} | rest

    plain = extract_code(make_cell(["x = f(1)\n", "%time g(x)"]))
    annotated = extract_code(
        make_cell("Prose", kind="markdown"),
        make_cell("profile_name = 'sample'", "parameters"),
        make_cell("x = f(\n  1)  # why", outputs=["a figure"], execution_count=7),
        make_cell("plot(x)", "illustration"),
        make_cell("%time g(x)"),
    )
    assert plain == annotated != extract_code(make_cell(["x = f(2)\n", "%time g(x)"]))


def test_the_project_names_no_path_outside_its_checkout():
    for name in ("params.yaml", "dvc.yaml", "Makefile"):
        assert "../" not in (ROOT / name).read_text(), name
