import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import eggpro
from eggpro.cli import main
from eggpro.cli.bench import BENCH_PARTS
from eggpro.research import bench


def run_bench(*arguments):
    result = CliRunner().invoke(main, ["bench", *arguments])
    assert result.exit_code == 0, result.output
    return pd.read_csv(io.StringIO(result.stdout))


def test_bench_offers_every_part():
    assert tuple(bench.PARTS) == BENCH_PARTS


def test_bench_decode_compares_with_baselines(monkeypatch):
    monkeypatch.setattr(bench.calls, "SHORT_S", 0.2)
    rows = run_bench("decode", "--scale", "0.0005")
    assert rows["job"].unique().tolist() == ["decode WAV", "decode FLAC", "decode M4A"]
    assert rows["peer"].notna().all()
    np.testing.assert_allclose(rows["times_faster"], rows["peer_s"] / rows["ours_s"], rtol=0.05)


@pytest.mark.slow
def test_bench_eemd_compares_with_both_baselines(monkeypatch):
    monkeypatch.setattr(bench.calls, "SHORT_S", 0.01)
    rows = run_bench("eemd", "--scale", "0.002")
    assert rows["peer"].tolist() == 4 * ["pyemd-rs", "PyEMD"]


@pytest.mark.slow
def test_bench_ceemdan_compares_with_both_baselines(monkeypatch):
    monkeypatch.setattr(bench.calls, "SHORT_S", 0)
    eggpro.ceemdan(np.arange(10))  # loads the kernels, since each job is timed once
    rows = run_bench("ceemdan", "--scale", "0.01")
    assert rows["peer"].tolist() == 2 * ["pyemd-rs", "PyEMD"]
    assert (rows.loc[rows["peer"] == "PyEMD", "times_faster"] > 20).all()


def test_run_pyemd_rs_ensemble_matches_eemd(synthetic_utterance):
    speech = synthetic_utterance[0][4000:6000].astype(float)
    np.testing.assert_allclose(
        bench.calls.run_pyemd_rs_ensemble(speech, 3), eggpro.eemd(speech, trials=3)[:4], atol=1e-10
    )


@pytest.mark.slow
def test_bench_hours_measures_separate_processes():
    rows = run_bench("hours", "--scale", "0.0005")
    assert rows["job"].tolist() == ["eggpro pitch", "eggpro egg", "eggpro pitch"]
    assert sys.platform == "win32" or (rows["ours_mb"] > 10).all()


@pytest.mark.slow
def test_bench_times_every_method_and_command(monkeypatch):
    monkeypatch.setattr(bench.calls, "SHORT_S", 0.5)
    monkeypatch.setattr(bench.commands, "measure_python_process", lambda arguments, repeats: (2.0, 100.0))
    rows = run_bench("swipe", "pitch", "egg", "commands", "--scale", "0.004")
    assert {f"track_pitch({method})" for method in eggpro.METHODS} < set(rows["job"])
    assert {"reconstruct_egg", "eggpro cycles", "eggpro score", "eggpro pitch -m shr"} < set(rows["job"])
    assert rows.loc[rows["job"] == "eggpro pitch", "times_faster"].tolist() == [1, 1, 1]


def test_measure_python_process_reports_failure():
    with pytest.raises(OSError, match="expected failure"):
        bench.commands.measure_python_process(["-c", "raise SystemExit('expected failure')"], 1)


def test_bench_measures_time_without_memory_on_windows(monkeypatch):
    windows_preamble = "import subprocess, sys; sys.platform = 'win32'; sys.modules['resource'] = None"
    command = [sys.executable, "-c", windows_preamble + bench.commands.MEASURING_SCRIPT, sys.executable, "-c", "pass"]
    assert np.isnan([float(value) for value in subprocess.check_output(command).split()]).tolist() == [False, True]
    monkeypatch.setattr("platform.system", lambda: "Windows")
    assert "memory" in bench.describe_hardware()
