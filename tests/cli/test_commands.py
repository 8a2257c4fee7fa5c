"""The options and outputs of `pitch`, `egg` and `cycles`."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth
import pytest
import soundfile
from commands import run_command, run_for_table, save_textgrid, write_audio
from parselmouth.praat import call
from signals import make_egg, make_voice

from eggpro.cli import COMMANDS

pytestmark = pytest.mark.usefixtures("working_directory")


def test_pitch_prints_track_of_single_file():
    result = run_command("pitch", "a.wav")
    lines = result.stdout.splitlines()
    assert lines[0].startswith("time_s,f0_hz") and len(lines) == 152 and result.stderr == ""
    assert lines[76].startswith("0.750000,,")
    assert json.loads(run_command("pitch", "a.wav", "-f", "json").stdout)["f0_hz"][25] == pytest.approx(120, abs=1)


def test_batch_continues_after_bad_file_and_deduplicates_names():
    for name, f0 in (("in/x/a.wav", 100), ("in/y/a.wav", 200), ("in/y/a.flac", 300), ("in/y/B.WAV", 400)):
        write_audio(name, make_voice(f0))
    Path("in/bad.wav").write_text("no audio")
    Path("in/._a.wav").write_text("macOS metadata")
    result = run_command("pitch", "in", "-o", "out", status=1)
    assert "bad.wav" in result.stderr and "1 of 5" in result.stderr
    assert pd.read_csv(io.StringIO(result.stdout))["median_f0_hz"].round(-1).tolist() == [100, 400, 300, 200]
    output_paths = sorted(path.as_posix() for path in Path("out").rglob("*") if path.is_file())
    assert output_paths == ["out/x/a.csv", "out/y/B.csv", "out/y/a.flac.csv", "out/y/a.wav.csv"]
    assert Path("out/x/a.csv").read_text() == run_command("pitch", "in/x/a.wav").stdout


def test_output_is_replaced_only_with_overwrite():
    Path("a.csv").write_text("existing")
    assert "--overwrite" in run_command("pitch", "a.wav", "-o", "a.csv", status=1).stderr
    assert Path("a.csv").read_text() == "existing"
    run_command("pitch", "a.wav", "-o", "a.csv", "--overwrite")
    assert Path("a.csv").read_text().startswith("time_s")
    before = Path("a.wav").read_bytes()
    assert "is an input" in run_command("egg", "a.wav", "-o", "a.wav", "--overwrite", status=1).stderr
    assert Path("a.wav").read_bytes() == before


def test_failed_job_leaves_no_file():
    soundfile.write("nan.wav", np.append(np.tile(make_voice(), 40), np.nan), 16000, "FLOAT")
    message = run_command("egg", "nan.wav", "-o", "out", status=1).stderr
    assert "nan.wav" in message and "NaN" in message
    assert list(Path("out").iterdir()) == []


def test_pitch_writes_pitch_tier_and_figure():
    write_audio("$x_$.wav", make_voice())
    run_command("pitch", "$x_$.wav", "-o", "a.PitchTier", "--plot")
    assert call(parselmouth.read("a.PitchTier"), "Get value at time", 0.25) == pytest.approx(150, abs=1)
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_pitch_summarises_intervals_and_escapes_formulas():
    write_audio("=a.wav", soundfile.read("a.wav")[0])
    save_textgrid("=a.TextGrid", ['=1+1,"x"', "", "ə"])
    for textgrid_path in ("=a.TextGrid", "."):
        rows = run_for_table("pitch", "=a.wav", "--textgrid", textgrid_path)
        assert rows["file"].tolist() == ["'=a.wav"] * 2 and rows["label"].tolist() == ['\'=1+1,"x"', "ə"]
        assert rows["median_f0_hz"].tolist() == pytest.approx([120, 240], abs=1.5)
    assert "words" in run_command("pitch", "=a.wav", "--textgrid", ".", "--tier", "phones", status=1).stderr
    assert "a.TextGrid" in run_command("pitch", "a.wav", "--textgrid", ".", status=1).stderr


def test_cycles_reads_egg_channel_of_stereo_file():
    write_audio("lab.wav", np.stack([make_voice(125, 1.5), make_egg(125, 1.5)], axis=1))
    assert "--channel" in run_command("cycles", "lab.wav", status=1).stderr
    assert run_for_table("cycles", "lab.wav", "--channel", 1)["f0_hz"].median() == pytest.approx(125, abs=0.1)
    save_textgrid("lab.TextGrid", ["", "a", ""])
    (row,) = run_for_table("cycles", "lab.wav", "--channel", 1, "--textgrid", "lab.TextGrid").to_dict("records")
    assert row["cycles"] in (62, 63) and row["median_open_quotient"] == pytest.approx(0.6, abs=0.03)


@pytest.mark.parametrize(("output_format", "query_arguments"), [("PointProcess", []), ("TextGrid", [1])])
def test_egg_writes_closures_that_praat_reads(synthetic_utterance, output_format, query_arguments):
    write_audio("b.wav", synthetic_utterance[0])
    write_audio("silent.wav", np.zeros(999))
    run_command("egg", "b.wav")
    times = pd.read_csv("b.closures.csv")["time_s"]
    assert soundfile.info("b.egg.wav").frames == len(synthetic_utterance[0]) and len(times) > 100
    assert len(run_for_table("egg", ".", "-o", "out", "--closures", output_format)) == 3  # b.egg.wav is no input
    for name, count in (("b", len(times)), ("silent", 0)):
        assert (
            call(parselmouth.read(f"out/{name}.closures.{output_format}"), "Get number of points", *query_arguments)
            == count
        )


@pytest.mark.parametrize(
    "arguments",
    [
        ["--fmin", "900", "--fmax", "100"],
        ["a.wav", ".", "-o", "one.csv"],
        ["-o", "a.csv", "-f", "json"],
        ["--tier", "x"],
        ["--points", "3"],
        ["--label", "a"],
        ["--textgrid", ".", "--label", "("],
        ["--resume"],
        ["-o", "out.txt"],
        ["-o", "c.PointProcess"],
        ["-o", "-"],
        [".", "-o", "out.txt"],
    ],
)
def test_usage_error_writes_nothing(arguments):
    assert run_command("pitch", "a.wav", *arguments, status=2).stdout == ""
    assert list(Path().iterdir()) == [Path("a.wav")]


@pytest.mark.parametrize("name", ["run.2", "run.v2", "hop_0.01", "out.txt/", "out.csv/"])
def test_output_directory_may_contain_dot(name):
    run_command("pitch", "a.wav", "-o", name)
    assert Path(name, "a.csv").is_file()


@pytest.mark.parametrize("command", ["egg", "cycles"])
def test_output_may_name_closures_file(command):
    write_audio("a.wav", make_egg(125) if command == "cycles" else make_voice(125))
    run_command(command, "a.wav", "-o", "c.PointProcess")
    period_s = call(parselmouth.read("c.PointProcess"), "Get mean period", 0, 0, 0.001, 0.02, 1.3)
    assert period_s == pytest.approx(1 / 125, rel=0.02)
    assert sorted(Path().iterdir()) == [Path("a.wav"), Path("c.PointProcess")]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(command):
    assert f"  eggpro {command} " in run_command(command, "--help").stdout


def test_pitch_imports_no_slow_modules():
    code = "import sys; from eggpro.cli import main; main(['pitch', 'a.wav'], standalone_mode=False);"
    code += "print(*sys.modules, file=sys.stderr)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stderr.split()
    assert "eggpro.cli.batch" in modules
    assert not {"matplotlib", "numba", "pandas", "parselmouth", "scipy", "tqdm"} & set(modules)
