"""`eggpro score` on files and directories."""

import io
from pathlib import Path

import pandas as pd
import pytest
from commands import run_command

CLEAN = "time_s,f0_hz\n0,0\n0.01,100\n0.02,110\n"
CREPE = "time,frequency,confidence\n0,150,0.1\n0.01,100,0.9\n0.02,110,0.9\n"
REAPER = "EST_File Track\nNumFrames 3\nEST_Header_End\n0.00 0 -1\n0.01 1 100\n0.02 1 110\n"


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def run_score(*arguments, status=0):
    """Return the table, or None, and the lines on standard error."""
    result = run_command("score", *arguments, status=status)
    return pd.read_csv(io.StringIO(result.stdout)) if result.stdout else None, result.stderr.splitlines()


def test_score_matches_directories_by_name_and_pools_frames():
    write_files({"ref/a.f0.csv": "0,100\n0.01,100", "ref/s/a.txt": "0 0\n0.01 100"})
    write_files({"est/a.csv": "0,100\n0.01,200", "est/s/a.csv": "0,\n0.01,100"})
    table, messages = run_score("ref", "est")
    assert table["gpe_percent"].tolist() == [50, 0, 33.33] and not messages


def test_score_reports_every_skipped_file():
    write_files(dict.fromkeys(["ref/a.csv", "ref/manifest.csv", "ref/b.xlsx", "est/a.csv", "est/extra.csv"], CLEAN))
    table, messages = run_score("ref", "est")
    assert len(table) == 2
    assert all(word in "".join(messages) for word in ("manifest.csv", ".xlsx", "extra.csv"))


def test_score_continues_after_bad_files():
    bad_files = {
        "binary.csv": "PK\x03\x04\0\0",
        "deep.json": '{"format": ' + "[" * 100_000,
        "empty.json": '{"format": 1, "time_s": [], "f0_hz": [], "confidence": [], "f0_filled_hz": []}',
        "grid.Pitch": 'File type = "ooTextFile"\nObject class = "TextGrid"\n0 1 <absent>\n',
        "long.csv": '"' + "1" * 200_000,
        "outlier.csv": CLEAN + "1700000000,100\n",
        "duplicate.csv": CLEAN,
        "duplicate.txt": CLEAN,
    }
    write_files({f"est/{name}": text for name, text in (bad_files | {"valid.csv": CLEAN}).items()})
    write_files({f"ref/{Path(name).stem}.csv": CLEAN for name in [*bad_files, "valid", "unpaired"]})
    table, messages = run_score("ref", "est", status=1)
    assert table["file"].tolist() == [str(Path("est/valid.csv"))]
    assert all(name in "".join(messages) for name in [*bad_files, "unpaired.csv"])
    assert len(messages) == 9 and "8 of 9" in messages[-1] and "Unexpected" not in "".join(messages)


def test_score_selects_ambiguous_column_by_option():
    write_files({"clean.csv": CLEAN, "reaper.f0": REAPER})
    _, (message,) = run_score("clean.csv", "reaper.f0", status=1)
    assert "-1 to 110" in message and "--f0-column" in message
    for arguments in ("clean.csv reaper.f0 --f0-column 3", "reaper.f0 clean.csv --reference-f0-column 3"):
        table, _ = run_score(*arguments.split())
        assert table.loc[0, ["mae_hz", "vde_percent"]].tolist() == [0, 0]


def test_score_reports_unused_confidence_column():
    write_files({"ref/a.csv": CLEAN, "ref/b.csv": CLEAN, "est/a.f0.csv": CREPE, "est/b.f0.csv": CREPE})
    table, (message,) = run_score("ref", "est")
    assert "--threshold" in message and table["vde_percent"].tolist() == [33.33] * 3
    for arguments in ("ref est --threshold 0.5", "est ref --reference-threshold 0.5"):
        table, messages = run_score(*arguments.split())
        assert table["vde_percent"].tolist() == [0] * 3 and not messages


def test_score_rejects_reference_without_f0_and_estimate_at_other_times():
    write_files({"clean.csv": CLEAN, "times.csv": "time_s\n0\n0.01\n0.02\n", "late.csv": "100,100\n100.01,110\n"})
    table, (message,) = run_score("times.csv", "clean.csv", status=1)
    assert table is None and "times.csv: found no F0 column" in message
    table, (message,) = run_score("clean.csv", "late.csv", status=1)
    assert table is None and "late.csv" in message and "no time in common" in message
