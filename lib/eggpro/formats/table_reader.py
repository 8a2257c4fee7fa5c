"""Parse a text table of times and F0, in the dialects that docs/scoring.md lists.

Error messages name no file; the caller prefixes its path.
"""

import csv
import re
from contextlib import suppress

import numpy as np

from eggpro.formats.validation import MAX_ASCENDING_F0_ROWS, validate_f0_range, validate_times
from eggpro.util.arrays import Floats

Rows = dict[int, list[str]]  # the lower-case cells of each line, not yet stripped, by line number from 1

DELIMITERS = "\t;,| "  # in order of precedence; the space stands for any white space
SAMPLED_LINE_COUNT = 24  # spread over the table, to detect its delimiter
MAX_LINE_LENGTH = 100_000  # the csv module rejects a cell of 131,072 characters
CELL_ALIASES = {"true": "1", "false": "0"} | dict.fromkeys(
    ("", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "null", "none", "--undefined--", "undefined", "-", "?"), "nan"
)

NUMBER_PATTERN = re.compile(r"\s*[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?\s*")
SPREADSHEET_ERRORS = r"div/0!?|n/a|name\?|null!|num!|ref!|value!|spill!|calc!"  # each follows a #
COMMENT_PATTERN = re.compile(rf"\s*(%|#(?!{SPREADSHEET_ERRORS}|#+\s*$))")
# What a program writes in place of a number that it could not compute.
INVALID_NUMBER_PATTERN = re.compile(rf"\s*(#({SPREADSHEET_ERRORS})|err:\d+|[-+]?(inf|infinity|∞|1\.#\w+))\s*")
COLUMN_PATTERNS = {  # match a whole name, after all but its letters and digits are removed
    "time": "(frame)?(t|times?|timestamps?|sec(ond)?s?)(in)?(s|secs?|seconds|ms|msec|milliseconds)?",
    "f0": "(f0|fo|fx|pitch|freq|frequency|fundamentalfrequency|hz)(in)?(hz|hertz)?",
    "f0_filled": "f0filledhz",
    "confidence": "conf(idence)?|periodicity|(voiced|voicing)prob(s|ability)?",
    "voiced": "(is)?(voiced|voicing|vuv)(flag)?",
}
UNIT_WORD_PATTERN = r"semi.?tones?|halbt\w+|demi.?tons?|cents|midi|erbs?"  # unambiguous even in a title
OTHER_UNIT_PATTERN = (
    f"(?<![a-z])(?:pitch|freq|log)?({UNIT_WORD_PATTERN}|st|semit?|ct|cent|mels?|barks?|k.?hz|kilohertz|oct(aves?)?"
    "|notes?|log|ln|lf|z|z.?scored?|periods?)(?:pitch|freq|f|fo|hz)?(?![a-z])"
)
OTHER_MEASURE_PATTERN = (
    "voic|vuv|flag|conf|prob|periodicity|strength|intensity|energy|amplitude|rms|(?<![a-z])db(?![a-z])"
)

MAX_HOP_S = 1.0
# With `hop_s`, an unnamed ascending first column holds times if it starts too low or ascends too long to be F0.
MIN_F0_HZ = 40


def read_table(text: str, hop_s: float | None, f0_column: str | int | None) -> dict[str, Floats]:
    """Parse and validate a table.

    Parameters
    ----------
    text : str
        Content of the file.
    hop_s : float or None
        Frame step in seconds. Required for a table without times.
    f0_column : str, int or None
        Name, or number from 1, of the column of F0 in Hz. Required if several columns could be F0.

    Returns
    -------
    dict of ndarray, shape (n_rows,)
        `time` in seconds, `f0` in Hz, and any other key of `COLUMN_PATTERNS` that the header names. Missing values
        are NaN.
    """
    lines = text.lower().replace("\N{MINUS SIGN}", "-").splitlines()
    if "\0" in text or max(map(len, lines), default=0) > MAX_LINE_LENGTH:
        raise ValueError(
            "expected a text table with one row per frame; got binary data or a huge line. Save it as CSV."
        )
    filled_lines = {number: line for number, line in enumerate(lines, 1) if line.strip(' \t;,|"\N{NO-BREAK SPACE}')}
    delimiter = _detect_delimiter(text, list(filled_lines.values()))
    rows = {number: _split_line(line, delimiter) for number, line in filled_lines.items()}
    names, header_line = _find_header(rows, delimiter, f0_column)
    body = {
        number: cells for number, cells in rows.items() if number > header_line and not COMMENT_PATTERN.match(cells[0])
    }
    _validate_row_lengths(body, names, delimiter)

    indices = _find_columns(body, names, delimiter, hop_s, f0_column)
    column_names = {key: names[index] if index < len(names) else "" for key, index in indices.items()}
    is_declared_hz = f0_column is not None or bool(re.search("hz|hertz", column_names["f0"]))
    title_lines = lines[: header_line - 1 if names else header_line]
    _validate_f0_unit(column_names["f0"], [] if is_declared_hz else title_lines)

    table = {key: _parse_column(body, index) for key, index in indices.items()}
    if "time" in table:
        table["time"] = _convert_times(table["time"], column_names["time"], list(body))
    else:
        _validate_line_spacing([number for number in rows if number >= next(iter(body))])
        table["time"] = (hop_s or 0) * np.arange(len(body), dtype=float)
    validate_f0_range(table["f0"], is_declared_hz=is_declared_hz)
    return table


def _detect_delimiter(text: str, lines: list[str]) -> str:
    """Return the delimiter in `text` with which a sample of its non-blank `lines` best parses as numbers."""
    sample = lines[:: 1 + len(lines) // SAMPLED_LINE_COUNT]
    scores = {delimiter: 0 for delimiter in DELIMITERS if delimiter in text}
    for delimiter in scores:
        for line in sample:
            is_numeric = [_is_number(cell) for cell in _split_line(line, delimiter)]
            # Two cells count at most, so that the comma gains nothing by splitting decimal numbers.
            scores[delimiter] += min(sum(is_numeric), 2) + (len(is_numeric) > 1 and is_numeric[0])
    return max(scores, key=scores.__getitem__, default="\t")


def _split_line(line: str, delimiter: str) -> list[str]:
    """Split a line on its own, so that an unmatched quote, as in a SAMPA label, cannot absorb the following rows."""
    if delimiter == " ":
        return [cell.strip('"') for cell in line.split()]
    if '"' in line:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return line.split(delimiter)


def _is_number(cell: str) -> bool:
    return NUMBER_PATTERN.fullmatch(cell) is not None


def _is_value(cell: str) -> bool:
    """Return whether `cell` is a finite number, a Boolean or a missing value."""
    return cell.strip() in CELL_ALIASES or (_is_number(cell) and np.isfinite(float(cell.replace(",", "."))))


def _is_data_row(cells: list[str], next_cells: list[str]) -> bool:
    """Return whether `cells` is a row of data, possibly corrupt, instead of a title or a header.

    A title such as "2024 pilot study" starts with a number too. However, it has no second one, and that number is not
    a time before that of `next_cells`.
    """
    is_numeric = [_is_number(cell) or INVALID_NUMBER_PATTERN.fullmatch(cell) for cell in cells]
    times = [float(row[0].replace(",", ".")) for row in (cells, next_cells) if row and _is_number(row[0])]
    return (
        all(numeric or _is_value(cell) for numeric, cell in zip(is_numeric, cells))
        or bool(is_numeric[0] and any(is_numeric[1:]))
        or (len(cells) == len(next_cells) and len(times) == 2 and times[0] < times[1])
    )


def _find_header(rows: Rows, delimiter: str, f0_column: str | int | None) -> tuple[list[str], int]:
    """Return the column names, which are empty without a header, and the number of the line that the body follows.

    The header is the last row above the numbers that names a time and an F0 column, since a title may mention both
    too. Failing that, it is the row before the first data row, if it has as many cells and none is a number.
    """
    header: tuple[list[str], int] | None = None
    names: list[str] = []
    previous_line = 0
    for (line_number, cells), next_cells in zip(rows.items(), [*list(rows.values())[1:], []]):
        has_number = any(map(_is_number, cells))
        if header and has_number and not COMMENT_PATTERN.match(cells[0]):
            break
        if cells == ["", *map(str, range(len(cells) - 1))] and next_cells[:1] in (["0"], ["0.0"], ["1"]):
            return [], line_number  # pandas numbers the columns that have no name
        if _is_data_row(cells, next_cells):
            is_named = all(names[1:]) or _match_names(names, "time")
            if len(names) == len(cells) and is_named and not any(map(_is_number, names)):
                return names, previous_line
            return [], previous_line
        names, previous_line = _parse_names(cells, delimiter), line_number
        mentions_f0 = (
            _match_names(names, "f0")
            or str(f0_column).lower() in names
            or re.search(f"f0|pitch|freq|{OTHER_UNIT_PATTERN}", " ".join(names))
        )
        if not has_number and len(names) > 1 and _match_names(names, "time") and mentions_f0:
            header = names, line_number
    if header is None:
        raise ValueError(
            "found no table of times and F0. Name its columns time_s and f0_hz, "
            "and separate them by commas, tabs, semicolons or spaces."
        )
    return header


def _parse_names(cells: list[str], delimiter: str) -> list[str]:
    """Return `cells` as column names, without a comment sign. A bracketed unit belongs to the preceding name."""
    if delimiter == " ":
        return re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", " ".join(cells).lstrip("#% "))
    return [cell.strip() for cell in (cells[0].lstrip("#% "), *cells[1:])]


def _match_names(names: list[str], key: str) -> list[int]:
    """Return the indices of the `names` that match `COLUMN_PATTERNS[key]`."""
    pattern = COLUMN_PATTERNS[key]
    return [index for index, name in enumerate(names) if re.fullmatch(pattern, re.sub("[^a-z0-9]", "", name))]


def _validate_row_lengths(body: Rows, names: list[str], delimiter: str) -> None:
    """Raise `ValueError` if `body` is empty, or if a cell may be misaligned with its column."""
    max_length = max(map(len, body.values()), default=0)
    if max_length == 0 or (delimiter != " " and max_length == 1 < len(names)):
        raise ValueError(f"found no rows that match the {len(names)} columns of the header {', '.join(names)!r}.")
    column_count = len(names) or max_length
    for line_number, cells in body.items():
        has_unnamed_number = len(cells) > column_count and any(map(_is_number, cells[column_count:]))
        has_omitted_cell = delimiter == " " and 1 < len(cells) < column_count  # the later cells would shift left
        if has_unnamed_number or has_omitted_cell:
            raise ValueError(
                f"line {line_number}: expected {column_count} cells; got {len(cells)}. Name each column with one "
                "word, such as time_s and f0_hz, fill empty cells with 0, and do not use the comma as both the "
                "delimiter and the decimal separator."
            )


def _find_columns(
    body: Rows, names: list[str], delimiter: str, hop_s: float | None, f0_column: str | int | None
) -> dict[str, int]:
    """Return the index of each column in `COLUMN_PATTERNS` that the table has. The key `f0` is always present."""
    column_count = max(map(len, body.values()))
    matches = {key: _match_names(names, key) for key in COLUMN_PATTERNS}
    if f0_column is not None:
        matches["f0"] = [_resolve_f0_column(f0_column, names, column_count)]

    if len(matches["time"]) > 1:
        raise ValueError(f"expected one time column; got {', '.join(names[index] for index in matches['time'])}.")
    is_first_unassigned = column_count > 1 and 0 not in matches["time"] + matches["f0"]
    first_index = int(is_first_unassigned and _has_row_numbers(body))  # of the columns that hold data
    if not matches["time"] and is_first_unassigned and not first_index and (not hop_s or _has_leading_times(body)):
        matches["time"] = [0]
    if not matches["time"] and not hop_s:
        raise ValueError("found no time column. Name it time_s, or pass the frame step as --hop (in Python, hop_s=).")

    if not matches["f0"] and (matches["time"] or names):
        other_indices = [index for index in range(first_index, column_count) if index not in matches["time"]]
        numeric_indices = [index for index in other_indices if any(map(_is_number, _get_column(body, index)))]
        # A column without numbers is entirely unvoiced, unless the header omits it.
        matches["f0"] = numeric_indices or [index for index in other_indices if not names or any(names[index:])][:1]
    elif not matches["f0"]:
        has_decimal_point = any("." in cell for row in body.values() for cell in row)
        if column_count == 2 and delimiter == "," and not first_index and not has_decimal_point:
            raise ValueError("a row such as 100,5 could be one value or two. Add a header.")
        matches["f0"] = [first_index]
    if not matches["f0"]:
        raise ValueError(f"found no F0 column; the header is {', '.join(names)!r}. Add a column f0_hz.")
    if len(matches["f0"]) > 1:
        candidates = ", ".join(f"{index + 1} ({_describe_column(body, names, index)})" for index in matches["f0"])
        raise ValueError(
            f"several columns could be F0: {candidates}. Select the one in Hz with --f0-column "
            "(for a reference, --reference-f0-column; in Python, f0_column=)."
        )
    return {key: indices[0] for key, indices in matches.items() if indices}


def _resolve_f0_column(f0_column: str | int, names: list[str], column_count: int) -> int:
    """Convert a column name, or a number from 1, to an index."""
    key = str(f0_column).strip().lower()
    if names.count(key) == 1:
        return names.index(key)
    if key.isdecimal() and 1 <= int(key) <= column_count:
        return int(key) - 1
    raise ValueError(f"f0_column must be a number from 1 to {column_count} or a unique name in {names}; got {key!r}.")


def _has_row_numbers(body: Rows) -> bool:
    """Return whether the first column counts the rows from 0 or 1, as the index of pandas or R does."""
    cells = _get_column(body, 0)
    return len(cells) > 1 and any(cells == list(map(str, range(start, start + len(cells)))) for start in (0, 1))


def _has_leading_times(body: Rows) -> bool:
    """Return whether the first column is ascending and cannot be F0."""
    if not all(map(_is_number, _get_column(body, 0))):
        return False
    values = _parse_column(body, 0)
    return bool((np.diff(values) > 0).all() and (values[:2].max() < MIN_F0_HZ or len(values) > MAX_ASCENDING_F0_ROWS))


def _describe_column(body: Rows, names: list[str], index: int) -> str:
    """Return the name of a column, or else the range of its numbers."""
    if index < len(names) and names[index]:
        return names[index]
    values = [float(cell.replace(",", ".")) for cell in _get_column(body, index) if _is_number(cell)]
    return f"values from {min(values):g} to {max(values):g}"


def _validate_f0_unit(name: str, title_lines: list[str]) -> None:
    """Raise `ValueError` if the F0 column's `name` or a title names another unit than Hz, or another measure."""
    advice = "Provide F0 in Hz, in a column named f0_hz."
    if unit := re.search(OTHER_UNIT_PATTERN, name):
        raise ValueError(f"column {name!r} is not in Hz; its unit is {unit[1]}. {advice}")
    if re.search(OTHER_MEASURE_PATTERN, name) and not re.search("hz|hertz", name):
        raise ValueError(f"column {name!r} is not F0. {advice}")
    if unit := re.search(f"(?<![a-z])({UNIT_WORD_PATTERN})(?![a-z])", "\n".join(title_lines)):
        raise ValueError(f"the title names the unit {unit[1]}. {advice}")


def _get_column(body: Rows, index: int) -> list[str]:
    """Return the stripped cells of a column. A row that is too short gives an empty cell."""
    return [cells[index].strip() if index < len(cells) else "" for cells in body.values()]


def _parse_column(body: Rows, index: int) -> Floats:
    """Parse a column of numbers with decimal points or decimal commas. Missing values become NaN."""
    cells = _get_column(body, index)
    text = "\n".join(map(CELL_ALIASES.get, cells, cells))
    if "," in text and "." in text:  # the comma may be a thousands separator
        line_number, cell = next((number, cell) for number, cell in zip(body, cells) if "," in cell)
        raise ValueError(f"line {line_number}: {cell!r} has a comma, in a column with decimal points. Use only one.")
    with suppress(ValueError):
        values = np.array(text.replace(",", ".").split("\n"), float)
        if "_" not in text and not np.isinf(values).any():  # `float` also accepts "1_000" and "inf"
            return values
    line_number, cell = next((number, cell) for number, cell in zip(body, cells) if not _is_value(cell))
    raise ValueError(f"line {line_number}: expected a finite number; got {cell[:40]!r}.")


def _convert_times(times: Floats, name: str, line_numbers: list[int]) -> Floats:
    """Convert the time column called `name` to seconds, and validate it."""
    times_s = times / 1000 if re.search("ms$|msec|milli", re.sub("[^a-z0-9]", "", name)) else times
    if len(times_s) > 1 and np.mean(np.diff(times_s) >= MAX_HOP_S) > 0.5:
        raise ValueError(
            f"expected times in seconds, but most steps are {MAX_HOP_S:g} or more. "
            "If they are milliseconds, name the column time_ms. Row numbers must be consecutive, from 0 or 1."
        )
    validate_times(times_s, "line", line_numbers)
    return times_s


def _validate_line_spacing(line_numbers: list[int]) -> None:
    """Reject a blank line in a table without times: whether it is a frame decides the time of every later row."""
    steps = np.diff(line_numbers)
    if len(steps) and steps.min() < steps.max():  # uniform double spacing is unambiguous
        blank_line = line_numbers[np.argmax(steps > steps.min())] + 1
        raise ValueError(f"line {blank_line} is blank, and there are no times. Remove it, or write 0 if unvoiced.")
