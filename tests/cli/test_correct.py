"""Test `eggpro correct` on a voice at 280 Hz whose track is an octave too low."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import run_command, run_for_table, write_audio
from signals import compute_vibrato_f0, make_voice

from eggpro.track import PitchTrack, make_frame_times

pytestmark = pytest.mark.usefixtures("working_directory")


def write_example(track_duration_s=0.5):
    """Write 0.5 s of speech, and a table in CREPE's format whose first ten frames have a low confidence."""
    write_audio("a.wav", make_voice(lambda times: compute_vibrato_f0(times) * 280 / 150, seconds=0.5))
    times = make_frame_times(track_duration_s)
    table = pd.DataFrame({"time": times, "frequency": 140.0, "confidence": np.where(times < 0.095, 0.1, 0.9)})
    table.to_csv("a.f0.csv", index=False)


def test_correct_prints_track_with_original_voicing():
    write_example()
    table = run_for_table("correct", "a.f0.csv", "a.wav", "--threshold", 0.5)
    assert table["f0_hz"].isna().tolist() == [True] * 10 + [False] * 41 and table["f0_hz"].median() == 280


def test_correct_writes_file_and_reports_missing_threshold():
    write_example()
    result = run_command("correct", "a.f0.csv", "a.wav", "-o", "a.PitchTier")
    assert "--threshold" in result.stderr and np.nanmedian(PitchTrack.load("a.PitchTier").f0) == 280


def test_correct_never_replaces_its_track():
    write_example()
    assert (
        "is an input" in run_command("correct", "a.f0.csv", "a.wav", "-o", "a.f0.csv", "--overwrite", status=1).stderr
    )


def test_correct_rejects_track_of_other_recording():
    write_example(track_duration_s=2)
    result = run_command("correct", "a.f0.csv", "a.wav", "-o", "out.csv", status=1)
    assert "lasts 0.500 s, but the track runs from 0.000 to 2.000 s" in result.stderr and not Path("out.csv").exists()


def test_correct_rejects_directory_of_recordings():
    write_example()
    assert "one audio file" in run_command("correct", "a.f0.csv", ".", status=2).stderr
