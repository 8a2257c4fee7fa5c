"""Test the claims of the EGGCodec paper. Each measure is one function, applied to our scores and to the published."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from eggpro.research.eggcodec.scores import BASELINES, PUBLISHED_SCORES, VARIANTS, CodecScores, MissingScoresError
from eggpro.research.reporting.report import Table
from eggpro.research.reporting.verdicts import NOT_TESTED, REPRODUCED, Claim, build_claims_table, compute_worst_margin
from eggpro.util.arrays import Floats

ScoreGetter = Callable[[str, str], Floats]  # returns the estimate of a system and a metric
ERROR_SIGNS = {"mae": 1, "rpa": -1, "gpe": 1, "vde": 1}  # each metric times its sign is better when lower
MAX_UNCORRELATED_PPMCC = 0.1
MIN_ESSENTIAL_PPMCC_GAIN = 0.1
ABLATION_CLAIMS = ("5a", "5b", "6a", "6b", "7", "8a", "8b", "9", "10a", "10b", "11")
NULL_CONTROL_HEADING = "Null control: seeds that pass"
# The claims that a departure from the paper can affect, by its topic. One of any other topic can affect them all.
CLAIMS_BY_TOPIC = {
    "DIO": ("1", "2a", "2b", "3"),
    "Wav2F0": ("1", "2b", "3", "12"),
    "pairs": ("4", "5a", "6a", "10a", "11"),
    "level": ("5a", "5b"),
    "discriminator": ("6a", "6b", "7", "9"),
    "drift": ("10a", "10b"),
}


def evaluate_claims(scores: CodecScores, departures: Mapping[str, str]) -> Table:
    """Test each claim on `scores`, and each ablation claim on their null controls too.

    Parameters
    ----------
    scores : CodecScores
    departures : mapping of str to str
        What differs from the paper in this profile, by topic. See `CLAIMS_BY_TOPIC`.

    Returns
    -------
    Table
        The verdicts. The intervals include the variation between training seeds.
    """
    null_claim_lists = [measure_claims(null_scores) for null_scores in scores.iter_null_controls()]
    claims = []
    for claim, *null_claims in zip(measure_claims(scores), *null_claim_lists):
        outcome = ""
        if claim.number in ABLATION_CLAIMS:
            pass_count = sum(null_claim.verdict == REPRODUCED for null_claim in null_claims)
            outcome = f"{pass_count} of {len(null_claims)}" if null_claims else NOT_TESTED
        texts = [
            text for topic, text in departures.items() if claim.number in CLAIMS_BY_TOPIC.get(topic, [claim.number])
        ]
        claims.append(replace(claim, departures=[*texts, *claim.departures], controls={NULL_CONTROL_HEADING: outcome}))
    caption = (
        f"Optimal is the mean over its seeds ({len(scores.list_runs('Optimal'))} here), and each other variant one "
        "run. Intervals are paired over utterances, and include the variation between seeds, by Student's t "
        "distribution; with one seed, a variant has none. The null control puts each seed of Optimal in turn in the "
        "variant's place, against the other seeds, and counts how often the claim is reproduced. That should be "
        "never, except for claim 9, which asserts that there is no difference. The control takes the variation from "
        "all the seeds, so it detects a biased measure, and is no independent test of that variation. The bounds for "
        "'near', 'essential' and 'almost nothing' are ours."
    )
    return build_claims_table("EGGCodec's claims", claims, caption)


def measure_claims(scores: CodecScores) -> list[Claim]:
    """Measure each claim on `scores`. One that needs a variant without scores has no estimate."""
    get_measured_score = cache(scores.estimate_across_seeds)

    def make_claim(
        number: str, statement: str, measure: str, compute: Callable[[ScoreGetter], Floats], **options: Any
    ) -> Claim:
        published = float(compute(_get_published_score)[0])
        options["published"] = "" if np.isnan(published) else published
        try:
            return Claim(number, statement, measure, compute(get_measured_score), **options)
        except MissingScoresError as error:
            options["departures"] = [f"no checkpoint of {error}"]
            return Claim(number, statement, measure, None, **options)

    return [
        make_claim(
            "1",
            "Optimal has a lower MAE than every baseline",
            "Best baseline's MAE less Optimal's, Hz",
            lambda get: _compute_margin(get, "mae", *BASELINES),
        ),
        make_claim(
            "2a",
            "It makes fewer voicing errors than DIO",
            "DIO's VDE less Optimal's, in % of DIO's",
            lambda get: 100 * (1 - get("Optimal", "vde") / get("DIO", "vde")),
        ),
        make_claim(
            "2b",
            "Its VDE is lower than every baseline's",
            "Best baseline's VDE less Optimal's, points",
            lambda get: _compute_margin(get, "vde", *BASELINES),
        ),
        make_claim(
            "3",
            "It is the best on several metrics",
            "Its second largest lead among the four",
            lambda get: np.sort([_compute_margin(get, metric, *BASELINES) for metric in ERROR_SIGNS], axis=0)[-2],
        ),
        make_claim(
            "4",
            "The EGG of another corpus is rebuilt at r near 0.83",
            "Optimal's PPMCC",
            lambda get: get("Optimal", "ppmcc"),
            bound=0.8,
        ),
        make_claim(
            "5a",
            "The cosine term is essential",
            "Optimal's PPMCC less that of L1/L2",
            lambda get: get("Optimal", "ppmcc") - get("L1/L2", "ppmcc"),
            bound=MIN_ESSENTIAL_PPMCC_GAIN,
        ),
        make_claim(
            "5b",
            "L1 and L2 beside it help a little",
            "MAE of Cos less Optimal's, Hz",
            lambda get: _compute_margin(get, "mae", "Cos"),
        ),
        make_claim(
            "6a",
            "With no time loss the waveform is uncorrelated",
            "Absolute PPMCC of w/o Time",
            lambda get: np.abs(get("w/o Time", "ppmcc")),
            bound=MAX_UNCORRELATED_PPMCC,
            above=False,
        ),
        make_claim(
            "6b",
            "and F0 is poor",
            "MAE of w/o Time less Optimal's, Hz",
            lambda get: _compute_margin(get, "mae", "w/o Time"),
        ),
        make_claim(
            "7",
            "The mel loss helps",
            "MAE of w/o Freq less Optimal's, Hz",
            lambda get: _compute_margin(get, "mae", "w/o Freq"),
        ),
        make_claim(
            "8a",
            "3 dB beats 5 dB, 7 dB and no noise on all four metrics",
            "Optimal's least lead among the twelve",
            lambda get: compute_worst_margin(
                _compute_margin(get, metric, "5dB NDA", "7dB NDA", "w/o NDA") for metric in ERROR_SIGNS
            ),
        ),
        make_claim(
            "8b",
            "Without noise, false peaks appear in unvoiced segments",
            "Unvoiced frames called voiced: w/o NDA less Optimal, points",
            lambda get: get("w/o NDA", "false_alarm_rate") - get("Optimal", "false_alarm_rate"),
        ),
        make_claim(
            "9",
            "Dropping the GAN costs almost nothing",
            "MAE of w/o GAN less Optimal's, Hz",
            lambda get: _compute_margin(get, "mae", "w/o GAN"),
            bound=2,
            above=False,
        ),
        make_claim(
            "10a",
            "The 50 Hz high-pass is essential to the correlation",
            "Optimal's PPMCC less Unfiltered's, both against the high-passed EGG",
            lambda get: get("Optimal", "ppmcc") - get("Unfiltered", "ppmcc"),
            bound=MIN_ESSENTIAL_PPMCC_GAIN,
            departures=["one target, where the authors' code scores Unfiltered against the unfiltered EGG"],
        ),
        make_claim(
            "10b",
            "and to F0",
            "MAE of Unfiltered less Optimal's, Hz",
            lambda get: _compute_margin(get, "mae", "Unfiltered"),
        ),
        make_claim(
            "11",
            "The best correlation need not give the best F0",
            "MAE of the best-correlated variant less the others' lowest, Hz",
            _compute_best_correlated_mae_excess,
        ),
        make_claim(
            "12",
            "F0 through the EGG beats F0 from learned features",
            "Wav2F0's MAE less Optimal's, Hz",
            lambda get: _compute_margin(get, "mae", "Wav2F0"),
        ),
    ]


def _get_published_score(system: str, metric: str) -> Floats:
    """Return the published value as an estimate without resamples; NaN if there is none."""
    return np.array([PUBLISHED_SCORES[system].get(metric, np.nan)])


def _compute_margin(get: ScoreGetter, metric: str, *systems: str) -> Floats:
    """Return the margin by which Optimal is better than the best of `systems`."""
    return compute_worst_margin(ERROR_SIGNS[metric] * (get(name, metric) - get("Optimal", metric)) for name in systems)


def _compute_best_correlated_mae_excess(get: ScoreGetter) -> Floats:
    """Return the MAE of the variant with the highest PPMCC, minus the lowest MAE of the other variants."""
    best = max(VARIANTS, key=lambda variant: get(variant, "ppmcc")[0])
    other_maes = [get(variant, "mae") for variant in VARIANTS if variant != best]
    return get(best, "mae") - min(other_maes, key=lambda mae: mae[0])
