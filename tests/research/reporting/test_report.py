import matplotlib as mpl
import numpy as np
import pandas as pd

from eggpro.research.reporting.figures import plot_stacked_signals, use_style
from eggpro.research.reporting.labels import SPEAKER_LABELS
from eggpro.research.reporting.report import Report, Table


def test_save_table_writes_estimate_with_interval(tmp_path):
    estimate = np.append(50.0, np.linspace(0, 100, 1001))
    Report(tmp_path, "test data").save_table(Table("Title", [{"MAE": estimate}]), "table")
    expected = {"MAE": 50, "MAE low": 2.5, "MAE high": 97.5, "data": "test data"}
    assert pd.read_csv(tmp_path / "table.csv").to_dict("records") == [expected]
    assert "50.0 [2.5, 97.5]" in (tmp_path / "table.md").read_text()
    assert "50.0 [2.5, 97.5]" in (tmp_path / "table.tex").read_text()


def test_save_table_shows_display_names_and_stores_identifiers(tmp_path):
    table = Table("On timit", [{"Corpus": "fda", "rl": "a|b"}], labels=SPEAKER_LABELS["fda"])
    Report(tmp_path, "my_data").save_table(table, "table")
    assert (tmp_path / "table.csv").read_text().split() == ["Corpus,rl,data", "fda,a|b,my_data"]
    markdown, latex = ((tmp_path / f"table.{suffix}").read_text() for suffix in ("md", "tex"))
    assert all(name in markdown and name in latex for name in ("TIMIT", "CSTR-FDA", "RL (male)"))
    assert r"a\|b" in markdown and r"my\_data" in latex


def test_save_table_stores_csv_rows_instead_of_their_summary(tmp_path):
    Report(tmp_path, "x").save_table(Table("Title", [{"MAE": "1 (2)"}], csv_rows=[{"MAE": 1, "Paper": 2}]), "table")
    assert (tmp_path / "table.csv").read_text().split() == ["MAE,Paper,data", "1,2,x"]


def test_save_figure_writes_identical_files_with_truetype_fonts_and_corpus_names(tmp_path):
    for name in ("first", "second"):
        with mpl.rc_context():
            use_style()
            figure = plot_stacked_signals({"Signal of fda": np.sin(np.arange(160))}, start_s=0, seconds=0.01)
            Report(tmp_path, r"$\invalid$ math markup").save_figure(figure, name)
    assert figure.axes[0].get_title("left") == "Signal of CSTR-FDA"
    pdf = (tmp_path / "first.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    for suffix in ("png", "pdf"):
        assert (tmp_path / f"first.{suffix}").read_bytes() == (tmp_path / f"second.{suffix}").read_bytes()
