"""Format tables of scores, and save a notebook's tables and figures with a label that describes their data."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import Image, display
from matplotlib.figure import Figure
from matplotlib.text import Text

from eggpro.research.reporting.bootstrap import compute_interval, format_estimate
from eggpro.research.reporting.labels import CORPUS_LABELS, replace_identifiers
from eggpro.research.reporting.latex import format_latex_table
from eggpro.util.arrays import Floats
from eggpro.util.files import write_atomically, write_text

THREE_DECIMAL_KEYWORDS = ("PPMCC", "spread", "Ratio", "OQ")  # in the heading of a column
METRIC_HEADINGS = {"mae": "MAE Hz", "rpa": "RPA %", "gpe": "GPE %", "vde": "VDE %"}
SEED_COUNT_HEADING = "Seeds"  # the number of training runs that a row averages
CAPTION_CHARACTERS_PER_INCH = 16


@dataclass(frozen=True)
class Table:
    """A table of scores, which a notebook displays as Markdown.

    Markdown and LaTeX show the corpora by their names in `CORPUS_LABELS`, and the CSV file by their identifiers.

    Parameters
    ----------
    title : str
    rows : list of dict
        The cells by heading. A cell is text, a number, a bootstrap estimate or None.
    caption : str
        The text below the table.
    digits : int
        The decimals of a number, unless it is a published value or its heading has one of `THREE_DECIMAL_KEYWORDS`.
    labels : mapping of str to str
        The display names of further identifiers, such as speakers.
    csv_rows : list of dict, optional
        The rows of the CSV file, if `rows` summarises them.
    """

    title: str
    rows: list[dict[str, object]] = field(repr=False)  # otherwise a stored notebook would hold every resample
    caption: str = field(default="", repr=False)
    digits: int = 1
    labels: Mapping[str, str] = field(default_factory=dict, repr=False)
    csv_rows: list[dict[str, object]] | None = field(default=None, repr=False)

    def to_markdown(self) -> str:
        """Format the title, the table and the caption."""
        cells = self._format_cells().replace(r"\|", r"\\|", regex=True)
        text = f"### {self._label(self.title)}\n\n{cells.to_markdown(index=False, disable_numparse=True)}\n"
        return f"{text}\n{self._label(self.caption)}\n" if self.caption else text

    _repr_markdown_ = to_markdown

    def to_latex(self, footer: str = "") -> str:
        """Format the title, the table, the caption and `footer`, with all text escaped."""
        caption = f"{self._label(self.caption)} {footer}"
        return format_latex_table(self._format_cells(), self._label(self.title), caption)

    def _label(self, text: str) -> str:
        return replace_identifiers(text, CORPUS_LABELS | dict(self.labels))

    def _format_cells(self) -> pd.DataFrame:
        cells = pd.DataFrame({key: self._format_cell(key, value) for key, value in row.items()} for row in self.rows)
        return cells.fillna("").map(self._label).rename(columns=self._label)

    def _format_cell(self, heading: str, value: object) -> str:
        digits = 3 if any(keyword in heading for keyword in THREE_DECIMAL_KEYWORDS) else self.digits
        if isinstance(value, np.ndarray):
            return format_estimate(value, digits)
        if isinstance(value, float):
            return f"{value:g}" if "published" in heading.lower() else f"{value:.{digits}f}"
        return "" if value is None else str(value)


@dataclass(frozen=True)
class Report:
    """A writer of figures and tables. Equal content gives identical files.

    Parameters
    ----------
    output_directory : Path
    data_label : str
        A description of the data, which is added to every figure and table.
    """

    output_directory: Path
    data_label: str

    def save_figure(self, figure: Figure, name: str, *, shows_data: bool = True, caption: str = "") -> None:
        """Write `<name>.png` and `<name>.pdf`, close the figure, and display the PNG file in the notebook.

        If `shows_data`, a footer with `caption` and the data label is added. Corpora get their display names.
        """
        if shows_data:
            footer = replace_identifiers(f"{caption} Data: {self.data_label}.".lstrip())
            footer = textwrap.fill(footer, round(CAPTION_CHARACTERS_PER_INCH * figure.get_figwidth()))
            figure.supxlabel(footer, x=0.005, ha="left", fontsize=8, parse_math=False)
        for text in figure.findobj(Text):
            text.set_text(replace_identifiers(text.get_text()))
        for suffix, metadata in (("png", None), ("pdf", {"CreationDate": None})):
            with write_atomically(self.output_directory / f"{name}.{suffix}") as temporary_path:
                figure.savefig(temporary_path, metadata=metadata)
        plt.close(figure)  # otherwise the notebook would render it a third time
        display(Image(self.output_directory / f"{name}.png"))

    def save_table(self, table: Table, name: str) -> Table:
        """Write `<name>.csv`, `<name>.md` and `<name>.tex`, and return `table` for the notebook to display."""
        values = pd.DataFrame(map(_expand_estimates, table.csv_rows or table.rows)).assign(data=self.data_label)
        write_text(self.output_directory / f"{name}.csv", values.to_csv(index=False, float_format="%.4g"))
        write_text(self.output_directory / f"{name}.md", f"{table.to_markdown()}\nData: {self.data_label}.\n")
        write_text(self.output_directory / f"{name}.tex", table.to_latex(f"Data: {self.data_label}."))
        return table


def format_beside_published(estimate: Floats | None, published: float | None, digits: int) -> str:
    """Format our `estimate` with half the width of its interval, followed by the `published` value in parentheses.

    Examples
    --------
    >>> format_beside_published(np.append(20.0, np.linspace(18, 22, 401)), 13.69, digits=1)
    '20.0 ±1.9 (13.69)'
    """
    parts = []
    if estimate is not None:
        low, high = compute_interval(estimate)
        parts.append(f"{estimate[0]:.{digits}f}" + ("" if np.isnan(low) else f" ±{(high - low) / 2:.{digits}f}"))
    if published is not None:
        parts.append(f"({published:g})")
    return " ".join(parts)


def _expand_estimates(row: dict[str, object]) -> dict[str, object]:
    """Replace each estimate in `row` by three cells: its value and the bounds of its interval."""
    cells: dict[str, object] = {}
    for heading, value in row.items():
        cells[heading] = value
        if isinstance(value, np.ndarray):
            low, high = compute_interval(value)
            cells |= {heading: value[0], f"{heading} low": low, f"{heading} high": high}
    return cells
