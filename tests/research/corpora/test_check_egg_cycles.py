"""Test the script that computes the tables of docs/cycles.md."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner


@pytest.fixture(scope="module")
def command():
    return runpy.run_path(str(Path(__file__).parents[3] / "scripts/check_egg_cycles.py"))["main"]


def test_check_egg_cycles_finds_no_errors_in_synthetic_corpus(command, synthetic_utterance, tmp_path):
    corpus = tmp_path / "synthetic"
    corpus.mkdir()
    soundfile.write(corpus / "a.flac", np.column_stack(synthetic_utterance[:2]), 16000)
    (corpus / "manifest.csv").write_text("id,split,has_egg\na,train,1\n")
    lines = CliRunner().invoke(command, [str(tmp_path)], catch_exceptions=False).output.splitlines()
    errors, accuracy = ([cell.strip() for cell in line.split("|")] for line in lines if "synthetic" in line)
    assert errors[2:6] == ["train, validation", "0 of 1", "0 of 1", "0 of 1"]
    assert float(accuracy[3]) > 90


def test_check_egg_cycles_rejects_directory_without_corpora(command, tmp_path):
    result = CliRunner().invoke(command, [str(tmp_path)])
    assert result.exit_code == 1 and str(tmp_path) in result.output
