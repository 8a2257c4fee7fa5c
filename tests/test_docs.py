"""The scores that the docs quote are those of the committed tables. The wording around them is free."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

from eggpro.research.reporting.labels import replace_identifiers

ROOT = Path(__file__).parents[1]


def read_cell(table, column, *row):
    """Return the value, as printed, in the first row that starts with the cells `row`."""
    lines = replace_identifiers((ROOT / f"figures/sample/{table}.md").read_text(encoding="utf-8")).splitlines()
    column, row = replace_identifiers(column), tuple(map(replace_identifiers, row))
    header, *rows = ([text.strip() for text in line.split("|")[1:-1]] for line in lines if line.startswith("|"))
    return next(cells for cells in rows if tuple(cells[: len(row)]) == row)[header.index(column)].split(" [")[0]


def read_value(table, column, system):
    """Return the value in the table's CSV file, which has more digits than are printed."""
    return pd.read_csv(ROOT / f"figures/sample/{table}.csv", index_col="System").loc[system, column]


def count_verdicts(paper):
    """Return the number of the paper's claims, and of those reproduced, not reproduced and inconclusive."""
    claims = pd.read_csv(ROOT / f"figures/sample/{paper}_more/claims.csv", dtype=str)
    verdicts = claims.loc[~claims["No."].str.startswith("Ours"), "Verdict"].tolist()
    counts = [verdicts.count(verdict) for verdict in ("reproduced", "not reproduced", "inconclusive")]
    return [str(count) for count in (len(verdicts), *counts)]


def read_column(table, column, *systems, corpus=()):
    return [read_cell(table, column, *corpus, system) for system in systems]


def read_pitch_scores(table, *row):
    return [read_cell(table, column, *row) for column in ("MAE Hz", "RPA %", "GPE %", "VDE %")]


def read_codec_score(column, run="Mean of the seeds"):
    return read_cell("eggcodec_more/runs", column, run)


def read_pro_effect(corpus, system, column="GE %"):
    return read_column("pro_more/controls", column, system, f"PRO + {system}", corpus=[corpus])


def iter_readme_scores():
    for column in ("Clean", "Dry", "Near field, DRR +6 dB", "Far field, DRR -9 dB"):
        yield read_column("beyond/headline", column, "eggpro", "SwiftF0")
    for column in ("forced GE %", "GE with its own voicing %"):
        yield read_column("beyond/noisy", column, "eggpro", "SwiftF0", corpus=["fda"])
    yield [str(read_value("eggcodec_table1", "MAE published", "Optimal")), read_codec_score("MAE Hz")]
    yield [str(read_value("eggcodec_table1", "PPMCC published", "Optimal")), read_codec_score("PPMCC, fda")]
    yield count_verdicts("eggcodec")
    yield count_verdicts("pro")
    yield read_pro_effect("timit", "HHT-Amp")
    yield [read_pro_effect("timit", "HHT-Amp", column)[1] for column in ("GE %", "Forced GE %")]


def iter_results_scores():
    yield count_verdicts("eggcodec")
    yield count_verdicts("pro")
    yield [read_codec_score("PPMCC, fda"), read_cell("eggcodec_more/by_speaker", "PPMCC, arctic (17)", "Optimal")]
    yield [read_cell("eggcodec_more/readings", "MAE Hz", "test", "As packaged")]
    yield [read_codec_score("MAE Hz")]
    yield [read_codec_score("MAE Hz", "Recorded pairs")]
    yield [
        read_cell("eggcodec_more/by_speaker", f"MAE Hz, {speaker}", "Optimal")
        for speaker in ("RL (male)", "SB (female)")
    ]
    seed_scores = [read_codec_score("MAE Hz", run) for run in ("Optimal", "Seed 1", "Seed 2")]
    yield [min(seed_scores, key=float), max(seed_scores, key=float)]
    yield [read_cell("eggcodec_more/by_speaker", "PPMCC, fda (1)", "w/o Time")]
    codec_vde = read_value("eggcodec_table1", "VDE %", "Optimal")
    dio_vde = read_value("eggcodec_table1", "VDE %", "DIO + StoneMask")
    yield [f"{100 * (1 - codec_vde / dio_vde):.0f}", f"{dio_vde:.1f}"]
    yield [f"{read_value('eggcodec_table1', 'RPA %', 'Wav2F0 (our reading)'):.1f}"]
    yield read_pro_effect("timit", "HHT-Amp", "Forced GE %")[1:]
    yield read_pro_effect("timit", "HHT-Amp")
    yield read_pro_effect("fda", "HHT-Amp")
    yield read_pro_effect("timit", "HHT-Amp, our rule")
    yield read_pro_effect("timit", "HHT-Amp, our rule", "Forced GE %")[1:]
    short_frames, long_frames = read_column(
        "pro_more/readings", "HHT-Amp", "As we read it", "HHT-Amp on frames of 0.4 s"
    )
    yield [f"{float(short_frames) - float(long_frames):.1f}"]
    for separator in ("PRO", "PEFAC alone (control)"):
        yield [read_cell("pro_table1", "Mean", "fda", separator, "all")]
    yield read_pro_effect("fda", "SHR", "Clean, forced GE %")


def iter_model_card_scores():
    yield read_column("beyond/conditions", "Mean", "eggpro", "SwiftF0", "FCPE")
    yield read_pitch_scores("beyond/clean", "eggpro")
    yield read_pitch_scores("eggcodec_more/readings", "test", "Open data, read as packaged")
    yield [read_codec_score("PPMCC, fda", "Open data")]
    yield [read_cell("beyond/voices", "Singing: F1 %", "eggpro")]
    for corpus in ("arctic", "fda"):
        yield [read_cell("beyond/egg", "PPMCC", corpus, "eggpro")]


def test_dio_has_one_setting_in_all_tables():
    table_one, comparison = (
        json.loads((ROOT / "results/sample" / name).read_text())["DIO"]
        for name in ("eggcodec/baselines.json", "beyond/settings.json")
    )
    assert table_one == comparison


@pytest.mark.parametrize(
    ("page", "iter_scores"),
    [
        ("README.md", iter_readme_scores),
        ("docs/results.md", iter_results_scores),
        ("docs/model-card.md", iter_model_card_scores),
    ],
)
def test_page_has_each_group_of_scores_in_order_in_one_paragraph(page, iter_scores):
    text = (ROOT / page).read_text(encoding="utf-8")
    patterns = [".*".join(rf"(?<![\d.]){re.escape(score)}(?!\d)" for score in scores) for scores in iter_scores()]
    assert [pattern for pattern in patterns if not re.search(pattern, text)] == []
