"""Format a table of text as LaTeX, within the line width of a one-column page."""

import numpy as np
import pandas as pd

from eggpro.util.arrays import Floats

LINE_WIDTH = 130  # characters of \scriptsize in a line of 16.5 cm
MAX_COLUMN_WIDTH = 60  # characters
COLUMN_PADDING = 2  # characters
ESCAPES = str.maketrans(
    {character: rf"\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)
TEMPLATE = r"""%% Needs \usepackage{array,booktabs,longtable}
\begingroup\scriptsize\setlength{\tabcolsep}{2pt}
\begin{longtable}{%(columns)s}
\caption{%(title)s}\\
\toprule
%(header)s
\midrule
\endfirsthead
\toprule
%(header)s
\midrule
\endhead
%(body)s
\bottomrule
\end{longtable}
\noindent %(caption)s\par
\endgroup
"""


def escape_latex(text: str) -> str:
    """Escape the special characters of `text`, and replace each run of whitespace by one space."""
    return " ".join(text.split()).translate(ESCAPES)


def format_latex_table(cells: pd.DataFrame, title: str, caption: str) -> str:
    """Return a `longtable` of the strings in `cells`, with `title` above it and `caption` below. All are escaped."""
    # The braces prevent `\\` from reading a leading [ or * of the next row as its argument.
    header, *body = (
        rf"{{}}{' & '.join(map(escape_latex, row))} \\" for row in [cells.columns, *cells.itertuples(index=False)]
    )
    columns = "".join(
        f"\n  >{{\\raggedright\\arraybackslash}}p{{\\dimexpr {fraction:.3f}\\linewidth-2\\tabcolsep\\relax}}"
        for fraction in _compute_column_fractions(cells)
    )
    texts = {"title": escape_latex(title), "caption": escape_latex(caption)}
    return TEMPLATE % (texts | {"columns": columns, "header": header, "body": "\n".join(body)})


def _compute_column_fractions(cells: pd.DataFrame) -> Floats:
    """Return each column's fraction of the line: its longest word, plus as much of its longest cell as fits."""
    word_widths = np.array([max(map(len, " ".join([heading, *cells[heading]]).split())) for heading in cells])
    cell_widths = np.array([max(map(len, cells[heading])) for heading in cells])
    extra_widths = (cell_widths.clip(max=MAX_COLUMN_WIDTH) - word_widths).clip(0)
    widths = word_widths + COLUMN_PADDING
    widths = widths + extra_widths * np.clip((LINE_WIDTH - widths.sum()) / max(extra_widths.sum(), 1), 0, 1)
    return np.floor(1000 * widths / max(widths.sum(), LINE_WIDTH)) / 1000
