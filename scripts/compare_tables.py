"""Compare the accuracy tables of a profile that has `checkpoints` with those of the profile that trained them."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from eggpro.research.pipeline.profile import Profile
from eggpro.research.reporting.report import SEED_COUNT_HEADING, THREE_DECIMAL_KEYWORDS

TOLERANCE = 0.5  # percentage points or Hz
PRO_TOLERANCE = 2.0  # HHT-Amp's path through EEMD's modes amplifies rounding errors
FINE_TOLERANCE, FINE_COLUMNS = 0.01, "|".join(THREE_DECIMAL_KEYWORDS)
KEY_COLUMNS = ("Corpus", "Measure", "Noise", "Reading", "Run", "SNR dB", "Separator", "Source", "Speakers", "System")
REPORT_COLUMNS = ("Table", "Cells", "Largest difference", "Tolerance", "Within", "At")
SKIPPED_TABLES = ("pro_table3", "claims")  # processing times, and verdicts that follow from the other tables


def report_differences(profile: Profile) -> str:
    """Return a Markdown report of the largest difference in each table that the profile has written."""
    assert profile.checkpoints is not None
    committed_directory = Path("figures", profile.checkpoints.name)
    rows = []
    for part in sorted((profile.work_directory / "figures").glob("*")):
        for path in sorted(path for path in part.rglob("*.csv") if path.stem not in SKIPPED_TABLES):
            name, tolerance = path.relative_to(part), PRO_TOLERANCE if part.name == "pro" else TOLERANCE
            name_cell = {"Table": name.with_suffix("").as_posix()}
            rows += [name_cell | row for row in compare_table(path, committed_directory / name, tolerance)]
    failure_count = len({row["Table"] for row in rows if row["Within"] != "yes"})
    return (
        f"### Largest differences of {profile.name} from {committed_directory}\n\n"
        f"{pd.DataFrame(rows, columns=REPORT_COLUMNS).fillna('').to_markdown(index=False, disable_numparse=True)}\n\n"
        f"{failure_count or 'None'} of {len({row['Table'] for row in rows})} tables exceed their tolerance. "
        "Cells counts the committed values that were regenerated; a codec without a checkpoint has none, "
        "nor has a mean over fewer seeds than were committed.\n"
    )


def compare_table(path: Path, committed_path: Path, tolerance: float = TOLERANCE) -> Iterator[dict[str, str]]:
    """Yield a row of the report for each tolerance that applies to the table. Intervals are not compared."""
    committed = _read_cells(committed_path) if committed_path.is_file() else None
    if (
        committed is None
        or (differences := (_read_cells(path).reindex(committed.index) - committed).abs()).isna().all()
    ):
        yield {"Within": "no", "At": "no committed value to compare with"}
        return
    is_fine = differences.index.get_level_values("column").str.contains(FINE_COLUMNS)
    for limit, cells in ((tolerance, differences[~is_fine]), (FINE_TOLERANCE, differences[is_fine])):
        if cells.count():
            largest = round(cells.max(), 6)
            yield {
                "Cells": f"{cells.count()} of {len(cells)}",
                "Largest difference": f"{largest:.3g}",
                "Tolerance": f"{limit:g}",
                "Within": "yes" if largest <= limit else "no",
                "At": "; ".join(cells.idxmax()) if largest else "",
            }


def _read_cells(path: Path) -> pd.Series:
    """Return the table's measured values, indexed by row and column. A row's name includes its seed count."""
    key_columns = (*KEY_COLUMNS, SEED_COUNT_HEADING)
    table = pd.read_csv(path, dtype=dict.fromkeys(key_columns, str))
    row_names = table.filter(key_columns).fillna("").agg(", ".join, axis=1).rename("row")
    values = table.set_index(row_names).select_dtypes("number").rename_axis(columns="column")
    return values.loc[:, ~values.columns.str.contains("(?: low| high)$|published", case=False)].stack().dropna()
