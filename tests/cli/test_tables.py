"""The tables of `pitch` and `cycles` for the labelled intervals of a TextGrid."""

import io
import unicodedata

import numpy as np
import pandas as pd
import pytest
from commands import run_command, run_for_table, save_textgrid, write_audio
from signals import make_egg, make_voice

pytestmark = pytest.mark.usefixtures("working_directory")

PITCH_SUMMARY = "median_f0_hz,min_f0_hz,p05_f0_hz,p95_f0_hz,max_f0_hz,voiced_share"
CYCLE_MEASURES = ["f0_hz", "open_quotient", "contact_quotient", "open_quotient_peaks", "peak_amplitude"]
CYCLE_SUMMARY = ",".join(["cycles", *(f"median_{name}" for name in CYCLE_MEASURES)])


@pytest.mark.parametrize(
    ("arguments", "expected_header"),
    [
        (["pitch"], "time_s,f0_hz,confidence,f0_filled_hz"),
        (["pitch", "--summary"], f"file,{PITCH_SUMMARY}"),
        (["pitch", "--textgrid", "."], f"file,tier,label,start_s,end_s,{PITCH_SUMMARY}"),
        (["cycles"], ",".join(["time_s", *CYCLE_MEASURES])),
        (["cycles", "--summary"], f"file,{CYCLE_SUMMARY}"),
        (["cycles", "--textgrid", "."], f"file,tier,label,start_s,end_s,{CYCLE_SUMMARY}"),
        (["egg"], "file,closures,egg_file,closures_file"),
    ],
)
def test_header_starts_with_released_columns(arguments, expected_header):
    save_textgrid("a.TextGrid", ["a", "", "b"])
    assert run_command(*arguments, "a.wav").stdout.startswith(expected_header)


def test_points_joins_directory_into_one_table():
    for name, labels in {"0": ["sil", "", ""], "x/1": ["a1", "sil", "a2"], "y/1": ["", "a3", ""]}.items():
        write_audio(f"in/{name}.wav", np.concatenate([make_voice(100, 0.5), np.zeros(8000), make_voice(200, 0.5)]))
        save_textgrid(f"textgrids/{name}.TextGrid", labels, tiers=("words", "tones"))
    rows = run_for_table(
        "pitch", "in", "--textgrid", "textgrids", "--tier", 2, "--label", r"\d$", "--points", 2, "-o", "out"
    )
    assert rows["file"].tolist() == ["in/x/1.wav"] * 4 + ["in/y/1.wav"] * 2 and set(rows["tier"]) == {"tones"}
    assert rows["interval"].tolist() == [1, 1, 3, 3, 2, 2]
    assert rows["time_s"].tolist() == [0.125, 0.375, 1.125, 1.375, 0.625, 0.875]
    np.testing.assert_allclose(rows["f0_semitones"], [0, 0, 12, 12, np.nan, np.nan], atol=0.1)
    pd.testing.assert_frame_equal(pd.read_csv("out/x/1.points.csv"), rows[:4])
    assert list(pd.read_csv("out/0.points.csv")) == list(rows)


def test_label_without_match_is_reported():
    save_textgrid("a.TextGrid", ["a", "", "b"])
    result = run_command("pitch", "a.wav", "--textgrid", ".", "--label", "A")
    assert len(result.stdout.splitlines()) == 1 and "matches A" in result.stderr


@pytest.mark.parametrize("command", [["pitch"], ["pitch", "--points", 1], ["cycles"], ["cycles", "--each-cycle"]])
def test_as_typed_disables_formula_escaping(command):
    write_audio("a.wav", make_egg(seconds=0.5))
    save_textgrid("a.TextGrid", ["@"])
    assert set(run_for_table(*command, "a.wav", "--textgrid", ".")["label"]) == {"'@"}
    assert set(run_for_table(*command, "a.wav", "--textgrid", ".", "--as-typed")["label"]) == {"@"}


def test_each_cycle_adds_interval_labels():
    for name in "ab":
        write_audio(f"{name}.wav", make_egg(125, 1.5))
        save_textgrid(f"{name}.TextGrid", [name, "", "i"], tiers=("words", "vowels"))
    rows = run_for_table("cycles", ".", "--textgrid", ".", "--tier", "vowels", "--each-cycle").fillna({"label": ""})
    rows = rows[rows["file"] == "b.wav"]
    assert rows["time_s"].tolist() == run_for_table("cycles", "b.wav")["time_s"].tolist()
    assert rows["label"].tolist() == [["b", "", "i"][int(time / 0.5)] for time in rows["time_s"]]
    assert "label_vowels" in run_for_table("cycles", "a.wav", "--textgrid", ".", "--each-cycle")
    assert "--tier" in run_command("cycles", ".", "--textgrid", ".", "--each-cycle", status=1).stderr


@pytest.mark.parametrize(
    ("recording", "textgrid_path"),
    [
        ("my word.wav", "my_word.TextGrid"),  # as Praat names it
        ("b.egg.wav", "b.TextGrid"),
        (unicodedata.normalize("NFD", "é.wav"), "é.textgrid"),
    ],
)
def test_textgrid_is_found_under_equivalent_name(recording, textgrid_path):
    write_audio(recording, make_voice())
    save_textgrid(textgrid_path, ["a"])
    assert run_for_table("pitch", recording, "--textgrid", ".")["label"].tolist() == ["a"]


def test_textgrid_of_other_recording_is_not_used():
    for name in ("in/a b.wav", "in/a_b.wav"):
        write_audio(name, make_voice())
    save_textgrid("in/a_b.TextGrid", ["a"])
    result = run_command("pitch", "in", "--textgrid", "in", status=1)
    assert "no TextGrid in/a b.TextGrid" in result.stderr
    assert pd.read_csv(io.StringIO(result.stdout))["file"].tolist() == ["in/a_b.wav"]
