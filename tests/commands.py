"""Run `eggpro` as a user does, on files that a test creates."""

import io
import subprocess
import sys
from pathlib import Path

import pandas as pd
import soundfile
from click.testing import CliRunner
from parselmouth.praat import call

from eggpro.cli import main

EGGPRO_COMMAND = [sys.executable, "-m", "eggpro"]
TIMEOUT_S = 300


def run_command(*arguments, status=0):
    """Run `eggpro` in this process, and assert its exit status."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run_process(*arguments, **options):
    """Run `eggpro` in a subprocess, for tests of signals, resource limits and real standard streams."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "timeout": TIMEOUT_S} | options
    return subprocess.run([*EGGPRO_COMMAND, *arguments], **options)


def run_for_table(*arguments, status=0):
    """Run `eggpro` in this process, and parse its standard output as CSV."""
    return pd.read_csv(io.StringIO(run_command(*arguments, status=status).stdout))


def write_audio(path, samples):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, 16000)


def save_textgrid(path, labels, tiers=("words",), interval_s=0.5):
    """Save with Praat a TextGrid whose interval `tiers` all have `labels`, followed by an empty point tier."""
    textgrid = call("Create TextGrid", 0, interval_s * len(labels), " ".join([*tiers, "marks"]), "marks")
    for tier_number in range(1, len(tiers) + 1):
        for interval_number, label in enumerate(labels, 1):
            if interval_number < len(labels):
                call(textgrid, "Insert boundary", tier_number, interval_number * interval_s)
            call(textgrid, "Set interval text", tier_number, interval_number, label)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    textgrid.save(str(path))


def read_directory(directory):
    """Return the content of every file below `directory`, hidden ones included, by relative path."""
    files = sorted(path for path in Path(directory).rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}
