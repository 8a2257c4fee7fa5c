import re
from pathlib import Path

import pandas as pd
import pytest

from eggpro.research.reporting.latex import escape_latex, format_latex_table

ROOT = Path(__file__).parents[3]


def test_escape_latex_escapes_every_special_character():
    assert escape_latex("a_b & 5%\n\n#1 {$}") == r"a\_b \& 5\% \#1 \{\$\}"
    assert escape_latex(r"\x~^<|") == r"\textbackslash{}x\textasciitilde{}\textasciicircum{}\textless{}\textbar{}"


def test_format_latex_table_escapes_title_headings_cells_and_caption():
    text = format_latex_table(pd.DataFrame({"A_1": ["[x] & y"], "B %": ["2"]}), "T#", r"\input{file}")
    for expected in (r"\caption{T\#}", r"{}A\_1 & B \% \\", r"{}[x] \& y & 2 \\", r"\textbackslash{}input\{file\}"):
        assert expected in text


@pytest.mark.parametrize("column_count", [1, 8, 40])
def test_format_latex_table_fits_line_width(column_count):
    cells = pd.DataFrame({f"Column {index}": ["word " * 3 * index] for index in range(column_count)})
    fractions = [float(text) for text in re.findall(r"([\d.]+)\\linewidth", format_latex_table(cells, "", ""))]
    assert len(fractions) == column_count and min(fractions) > 0 and sum(fractions) <= 1 + 1e-9


def test_committed_latex_tables_have_balanced_braces_and_full_rows():
    paths = list(ROOT.glob("figures/sample/**/*.tex"))
    assert len(paths) > 10
    for path in paths:
        text = re.sub(r"\\[{}&]", "", path.read_text(encoding="utf-8"))
        assert text.count("{") == text.count("}"), path
        cell_counts = {line.count("&") + 1 for line in text.splitlines() if line.startswith("{}")}
        assert cell_counts == {text.count(r"\linewidth")}, path
