import csv
import io

import numpy as np
import pytest

from eggpro.formats.csv_writer import format_columns_csv, format_rows_csv

LABELS = ["@", "=1+1", " -a", "nan", 'a,"b"', "c\rd", ""]
ESCAPED_LABELS = ["'@", "'=1+1", "' -a", *LABELS[3:]]


@pytest.mark.parametrize(("options", "expected"), [({}, ESCAPED_LABELS), ({"escape_formulas": False}, LABELS)])
def test_csv_escapes_formulas_by_default(options, expected):
    columns = {"label, first": np.array(LABELS, object), "f0_hz": np.array([np.nan, *range(-1, 5)])}
    text = "".join(format_columns_csv(columns, **options))
    assert text == "".join(format_rows_csv([dict(zip(columns, row)) for row in zip(*columns.values())], **options))
    rows = list(csv.DictReader(io.StringIO(text, newline="")))
    assert [row["label, first"] for row in rows] == expected
    assert [row["f0_hz"] for row in rows[:2]] == ["", "-1.000"]
