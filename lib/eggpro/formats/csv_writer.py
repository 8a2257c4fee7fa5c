"""Format CSV that is safe to open in a spreadsheet. Missing values are empty cells."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from numpy.typing import NDArray

from eggpro.util.arrays import make_batch_slices

FORMULA_PREFIXES = ("=", "+", "-", "@")
QUOTED_CHARACTERS = frozenset(',"\r\n')
NUMBER_FORMATS = {"s": "%.6f", "hz": "%.3f", "percent": "%.2f"}  # by the unit that ends a column's name
ROWS_PER_CHUNK = 10_000  # so that ten hours of frames are never in memory as one string


def format_columns_csv(columns: Mapping[str, NDArray[Any]], *, escape_formulas: bool = True) -> Iterator[str]:
    """Yield the header and then the rows of a table, in chunks of text.

    Parameters
    ----------
    columns : mapping of str to ndarray, shape (n_rows,)
        Numbers or text, by column name.
    escape_formulas : bool
        Prefix an apostrophe to text that a spreadsheet would evaluate as a formula.
    """
    yield _format_line(columns, columns, escape_formulas=False)
    has_only_floats = all(column.dtype.kind == "f" for column in columns.values())
    line_format = ",".join(map(_get_number_format, columns)) + "\n"
    for batch in make_batch_slices(len(next(iter(columns.values()))), ROWS_PER_CHUNK):
        rows = zip(*(column[batch].tolist() for column in columns.values()))
        if has_only_floats:  # several times faster, but it would erase the label "nan" from a text column
            yield "".join([line_format % row for row in rows]).replace("nan", "")
        else:
            yield "".join([_format_line(columns, row, escape_formulas) for row in rows])


def format_rows_csv(rows: Iterable[Mapping[str, Any]], *, escape_formulas: bool = True) -> Iterator[str]:
    """Yield the header and then each row of a table, as soon as the row is available.

    Parameters
    ----------
    rows : iterable of mappings
        Numbers or text, by column name. All rows have the same keys in the same order, which are the header.
    escape_formulas : bool
        As for `format_columns_csv`.
    """
    for index, row in enumerate(rows):
        if index == 0:
            yield _format_line(row, row, escape_formulas=False)
        yield _format_line(row, row.values(), escape_formulas)


def _format_line(names: Iterable[str], values: Iterable[Any], escape_formulas: bool) -> str:
    return ",".join([_format_cell(name, value, escape_formulas) for name, value in zip(names, values)]) + "\n"


def _format_cell(name: str, value: Any, escape_formulas: bool) -> str:
    if isinstance(value, str):
        text = "'" + value if escape_formulas and value.lstrip().startswith(FORMULA_PREFIXES) else value
        return text if QUOTED_CHARACTERS.isdisjoint(text) else '"' + text.replace('"', '""') + '"'
    if isinstance(value, int):
        return str(value)
    if value is None or math.isnan(value):
        return ""
    return _get_number_format(name) % value


def _get_number_format(name: str) -> str:
    return NUMBER_FORMATS.get(name.rpartition("_")[2], "%.4f")
