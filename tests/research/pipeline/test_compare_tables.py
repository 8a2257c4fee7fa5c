from pathlib import Path

import pandas as pd
from compare_tables import KEY_COLUMNS, SKIPPED_TABLES, compare_table, report_differences

from eggpro.research.pipeline.profile import Profile

ROOT = Path(__file__).parents[3]


def write_table(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def test_report_gives_the_largest_difference_beside_its_tolerance(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    header = "System,MAE Hz,MAE Hz low,PPMCC\n"
    write_table("figures/base/one.csv", f"{header}A,10,1,0.8\nB,20,1,0.7\nC,30,1,0.6\n")
    write_table("work/again/figures/part/one.csv", f"{header}New,99,1,0.1\nB,20.25,9,0.75\nA,10.125,1,0.8\nC,,,\n")
    write_table("work/again/figures/part/more/extra.csv", f"{header}A,10,1,0.8\n")
    report = report_differences(Profile.model_construct(name="again", checkpoints=Path("results/base")))
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in report.splitlines() if line.startswith("|")]
    assert rows[2:] == [
        ["more/extra", "", "", "", "no", "no committed value to compare with"],
        ["one", "2 of 3", "0.25", "0.5", "yes", "B; MAE Hz"],
        ["one", "2 of 3", "0.05", "0.01", "no", "B; PPMCC"],
    ]
    assert "2 of 2 tables exceed" in report


def test_compare_table_skips_mean_over_fewer_seeds(tmp_path):
    write_table(tmp_path / "committed.csv", "System,MAE Hz,Seeds\nA,10,1\nB,21,3\n")
    write_table(tmp_path / "new.csv", "System,MAE Hz,Seeds\nA,10,1\nB,23,1\n")
    (row,) = compare_table(tmp_path / "new.csv", tmp_path / "committed.csv")
    assert (row["Cells"], row["Within"]) == ("1 of 2", "yes")


def test_every_committed_table_has_unique_row_names():
    paths = [path for path in ROOT.glob("figures/sample/**/*.csv") if path.stem not in SKIPPED_TABLES]
    assert len(paths) > 15
    for path in paths:
        assert not pd.read_csv(path).filter(KEY_COLUMNS).duplicated().any(), path
        assert {row["Largest difference"] for row in compare_table(path, path)} == {"0"}
