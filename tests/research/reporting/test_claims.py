"""Test each paper's claims on synthetic scores that agree with the paper, and on scores that contradict it."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from eggpro.research.eggcodec import claims as eggcodec_claims
from eggpro.research.eggcodec.scores import BASELINES, SEED_RUNS, VARIANTS, CodecScores
from eggpro.research.evaluation.conditions import CLEAN, PAPER_NOISES
from eggpro.research.pipeline.profile import to_slug
from eggpro.research.pro import claims as pro_claims
from eggpro.research.pro.scores import GridScores
from eggpro.research.reporting.bootstrap import RESAMPLE_COUNT, compute_interval
from eggpro.research.reporting.names import HHT_SYSTEMS, PAPER_SYSTEMS, THRESHOLDED_PEAK_SUFFIX
from eggpro.research.reporting.verdicts import INCONCLUSIVE, NOT_REPRODUCED, NOT_TESTED, REPRODUCED

AGREEING_ERRORS = {"Optimal": 5, "w/o GAN": 6}
AGREEING_PPMCCS = {"Optimal": 0.85, "7dB NDA": 0.9, "w/o Time": 0.01}
CONTRADICTING_PPMCCS = {"Optimal": 0.55, "7dB NDA": 0.9}
RESULTS_DIRECTORY = Path(__file__).parents[3] / "results/sample/eggcodec"


def make_counts(error, forced_error=None):
    """Return the counts of an utterance in which every error, in percent or Hz, equals `error`."""
    rates = {"error_hz": error, "gross": error / 100, "gross_forced": (forced_error or error) / 100}
    rates |= {"accurate": 1 - error / 100, "voicing_errors": error / 50, "both": 1, "voiced": 1, "frames": 2}
    return {name: 100 * rate for name, rate in rates.items()}


def make_codec_scores(errors, ppmccs, utterance_count=10, runs=(*VARIANTS, *SEED_RUNS[1:])):
    """Return scores that are equal in every utterance. By default a seed scores as Optimal does."""
    pitch_rows, egg_rows = [], []
    for system, utterance in product((*BASELINES, *runs), range(utterance_count)):
        stored_name = system if system in BASELINES else to_slug(system)
        keys = {"corpus": "c", "speaker": "s", "utterance": utterance, "system": stored_name}
        variant = "Optimal" if system in SEED_RUNS else system
        pitch_rows.append(keys | make_counts(errors.get(system, errors.get(variant, 12))))
        egg_rows.append(keys | {"ppmcc": ppmccs.get(variant, 0.5), "ppmcc_unfiltered": 0.2})
    return CodecScores(pd.DataFrame(pitch_rows), pd.DataFrame(egg_rows))


def compute_codec_verdicts(errors, ppmccs, **options):
    scores = make_codec_scores(errors, ppmccs, **options)
    return {claim.number: claim.verdict for claim in eggcodec_claims.measure_claims(scores)}


def test_eggcodec_claims_are_reproduced_if_optimal_is_best():
    assert set(compute_codec_verdicts(AGREEING_ERRORS, AGREEING_PPMCCS).values()) == {REPRODUCED}


def test_eggcodec_claims_are_not_reproduced_on_contradicting_scores_of_inaccurate_codec():
    verdicts = compute_codec_verdicts({"Optimal": 30, "7dB NDA": 1, "w/o GAN": 40}, CONTRADICTING_PPMCCS)
    assert set(verdicts.values()) == {NOT_REPRODUCED}


def test_eggcodec_claims_are_inconclusive_with_nine_utterances():
    assert set(compute_codec_verdicts(AGREEING_ERRORS, AGREEING_PPMCCS, utterance_count=9).values()) == {INCONCLUSIVE}


def test_eggcodec_ablation_is_inconclusive_with_one_seed_and_not_tested_without_scores():
    verdicts = compute_codec_verdicts(AGREEING_ERRORS, AGREEING_PPMCCS, runs=["Optimal", "Cos"])
    assert (verdicts["1"], verdicts["5b"], verdicts["7"]) == (REPRODUCED, INCONCLUSIVE, NOT_TESTED)


def test_high_pass_claim_compares_both_codecs_on_one_target():
    assert compute_codec_verdicts({}, {"Optimal": 0.85, "Unfiltered": 0.85})["10a"] == NOT_REPRODUCED


def test_variant_interval_is_prediction_interval_of_students_t():
    scores = make_codec_scores({"Optimal": 18, "Seed 1": 20, "Seed 2": 22, "Cos": 30}, {}, runs=[*SEED_RUNS, "Cos"])
    difference = scores.estimate_across_seeds("Cos", "mae") - scores.estimate_across_seeds("Optimal", "mae")
    low, high = compute_interval(difference)
    assert difference[0] == pytest.approx(10)
    assert (high - low) / 2 == pytest.approx(4.303 * 2 * np.sqrt(1 + 1 / 3), rel=0.15)  # t(0.975, df=2) = 4.303


def test_null_controls_replace_every_variant_by_held_out_seed():
    scores = make_codec_scores({"Optimal": 18, "Seed 1": 20, "Seed 2": 22}, {}, runs=SEED_RUNS)
    maes = [[null.estimate(name, "mae")[0] for name in ("Cos", "Optimal")] for null in scores.iter_null_controls()]
    np.testing.assert_allclose(maes, [[18, 21], [20, 20], [22, 19]])


def test_null_control_reproduces_no_claim_of_difference_on_committed_scores():
    scores = CodecScores(*(pd.read_csv(RESULTS_DIRECTORY / name) for name in ("pitch.csv", "egg.csv")))
    rows = {row["No."]: row for row in eggcodec_claims.evaluate_claims(scores, {"size": "a", "drift": "b"}).rows}
    numbers = set(eggcodec_claims.ABLATION_CLAIMS) - {"9"}  # claim 9 asserts that there is no difference
    assert {rows[number][eggcodec_claims.NULL_CONTROL_HEADING] for number in numbers} == {"0 of 3"}
    assert [rows[number]["Differs from the paper"] for number in ("4", "10b")] == ["a", "a; b"]


def evaluate_pro_claims(sign, thresholded_sign=None):
    """Return the rows of the claims table, by number, for systems whose errors lie around 50.

    A `sign` of -1 reverses every difference between systems. `thresholded_sign` replaces it for our peak rule.
    """
    offsets = dict(zip(PAPER_SYSTEMS, [5, 0, -5, 20, 25, 18, -10, -8, -15]))
    offsets |= {f"PEFAC on mode {k}": -10 for k in range(1, 5)} | {"PEFAC, no path": -30}
    relative_sign = sign * (thresholded_sign or sign)
    offsets |= {system + THRESHOLDED_PEAK_SUFFIX: relative_sign * offsets[system] for system in HHT_SYSTEMS}
    grid_rows, separation_rows = [], []
    conditions = [*product(PAPER_NOISES, [-5, 0]), (CLEAN, np.inf)]
    for corpus, utterance, (noise, snr_db) in product("ab", range(10), conditions):
        keys = {"corpus": corpus, "utterance": utterance, "noise": noise, "snr_db": snr_db}
        for system, offset in offsets.items():
            forced_offset = offset - 15 * ("SWIPE" in system) + 20 * (noise == CLEAN and "PRO" in system)
            counts = make_counts(50 + sign * offset, 50 + sign * forced_offset)
            if system == "DCNN + SWIPE":  # the paper claims a higher GE than SWIPE's, but a lower MAE
                counts["error_hz"] -= 1000 * sign
            grid_rows.append(keys | {"system": system} | counts)
        for system, offset in (("PRO", -5), ("DCNN", 5)):
            separation_rows.append(keys | {"system": system, "voiced": 100, "wrong_region": 20 + sign * offset})
    scores = GridScores(pd.DataFrame(grid_rows), pd.DataFrame(separation_rows), ["a", "b"])
    run_times = {
        system: np.full(RESAMPLE_COUNT + 1, 2.0 + sign * (system in pro_claims.EEMD_SYSTEMS))
        for system in PAPER_SYSTEMS
    }
    table = pro_claims.evaluate_claims(scores, run_times, np.full(RESAMPLE_COUNT + 1, 0.5 - 0.2 * sign))
    return {row["No."]: row for row in table.rows}


def test_pro_claims_are_reproduced_with_departures_if_its_systems_are_best():
    rows = evaluate_pro_claims(1)
    assert {row["Verdict"] for row in rows.values()} == {REPRODUCED}
    assert all(row["Differs from the paper"] for row in rows.values())
    assert all("DCNN" in row["Differs from the paper"] for row in rows.values() if "DCNN" in row["Claim"])


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_pro_claims_are_not_reproduced_on_reversed_scores_whatever_our_peak_rule_gives():
    rows = evaluate_pro_claims(-1, thresholded_sign=1)
    assert {row["Verdict"] for row in rows.values()} == {NOT_REPRODUCED}
    assert rows["3b"][pro_claims.PEAK_RULE_HEADING].endswith(f", {REPRODUCED}")
