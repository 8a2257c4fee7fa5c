"""Test the claims of the PRO paper, and three of our own about PRO."""

from dataclasses import replace
from itertools import product

import numpy as np

from eggpro.research.evaluation.conditions import CLEAN, PAPER_NOISES
from eggpro.research.pro.scores import PAPER_CORPORA, PUBLISHED_GROSS_ERRORS, PUBLISHED_SEPARATION_ERRORS, GridScores
from eggpro.research.reporting.bootstrap import format_estimate
from eggpro.research.reporting.names import PAPER_SYSTEMS
from eggpro.research.reporting.report import Table
from eggpro.research.reporting.verdicts import NOT_TESTED, Claim, build_claims_table, compute_worst_margin
from eggpro.util.arrays import Floats

BEST_SYSTEM = "PRO + HHT-Amp"  # according to the paper
PRO_SYSTEMS = {system for system in PAPER_SYSTEMS if system.startswith("PRO")}
SWIPE_SYSTEMS = {system for system in PAPER_SYSTEMS if "SWIPE" in system}
EEMD_SYSTEMS = {system for system in PAPER_SYSTEMS if system.startswith("PRO") or "HHT" in system}
HHT_CLAIMS = ("3b", "4a", "4b", "5c", "6", "7a", "7b", "9a", "9b", "10a", "10b", "Ours C")
PEAK_RULE_HEADING = "With our rule for peaks"
# What differs from the paper, and the claims that it can affect
CLAIMS_BY_DEPARTURE = {
    "other noises": "1a,1b,2a,2b,3a,3b,4a,4b,5a,5b,5c,6,7a,7b,8,9a,9b,10a,10b,Ours A",
    "our EEMD settings": "1a,1b,2a,2b,3a,3b,4a,4b,5b,5c,6,7a,7b,9a,9b,10a,10b,11,Ours A,Ours B,Ours C",
    "our sampling rate": "1a,1b,2a,2b",
    "our own DCNN, trained in noise": "2a,2b,4a,4b,5a,5b,5c,6,7a,7b,8,10a,10b,11",
    "our choice among HHT-Amp's candidates": ",".join(HHT_CLAIMS),
    "our voicing thresholds": "3a,3b,4a,4b,5a,5b,5c,6,7a,7b,8,9a,9b,10a,10b",
    "our references for TIMIT": "2a,4b,6,7a,7b,9b,Ours A,Ours B,Ours C",
    "our implementations and processor": "11",
}


def evaluate_claims(scores: GridScores, run_times: dict[str, Floats], early_power_fraction: Floats) -> Table:
    """Test each claim, and return a table of the verdicts.

    Parameters
    ----------
    scores : GridScores
    run_times : dict of str to ndarray
        A bootstrap estimate of the CPU time of each of `PAPER_SYSTEMS`, in any one unit.
    early_power_fraction : ndarray
        A bootstrap estimate of the fraction of the noises' power that lies in the first four modes.
    """
    claim_pairs = zip(
        _measure_claims(scores, run_times, early_power_fraction),
        _measure_claims(scores.with_thresholded_peaks(), run_times, early_power_fraction),
    )
    claims = []
    for claim, thresholded_claim in claim_pairs:
        departures = [text for text, numbers in CLAIMS_BY_DEPARTURE.items() if claim.number in numbers.split(",")]
        outcome = ""
        if claim.number in HHT_CLAIMS and thresholded_claim.estimate is not None:
            outcome = f"{format_estimate(thresholded_claim.estimate)}, {thresholded_claim.verdict}"
        claims.append(replace(claim, departures=departures, controls={PEAK_RULE_HEADING: outcome}))
    caption = (
        f"The corpora are {' and '.join(scores.corpora.values())}, for the paper's CSTR and TIMIT. HHT-Amp has the "
        "paper's rule for peaks, except in the column that says otherwise. Intervals are paired over utterances. A "
        "claim with several parts is measured by its worst part. Where no value is published, the paper states the "
        "claim in words, or in a table that is not available to us. The last three claims are ours, not the paper's."
    )
    return build_claims_table("PRO's claims", claims, caption)


def _measure_claims(scores: GridScores, run_times: dict[str, Floats], early_power_fraction: Floats) -> list[Claim]:
    def compute_gain(corpus: str, baseline: str, system: str, metric: str = "ge", **condition: object) -> Floats:
        """Return the error of `baseline` minus that of `system`."""
        baseline_error = scores.estimate(corpus, baseline, metric, **condition)
        return baseline_error - scores.estimate(corpus, system, metric, **condition)

    def compute_best_margin(corpus: str, metric: str = "ge", **condition: object) -> Floats:
        """Return the smallest gain of `BEST_SYSTEM` over the other eight systems."""
        errors = {system: scores.estimate(corpus, system, metric, **condition) for system in PAPER_SYSTEMS}
        return compute_worst_margin(errors[system] - errors[BEST_SYSTEM] for system in errors if system != BEST_SYSTEM)

    def compute_swipe_excess(metric: str) -> Floats:
        """Return the lowest error of `SWIPE_SYSTEMS` minus the highest of the others, at the two lowest SNRs."""
        errors = {system: scores.estimate("fda", system, metric, snr_db=scores.snrs_db[:2]) for system in PAPER_SYSTEMS}
        return np.min([errors[a] - errors[b] for a, b in product(SWIPE_SYSTEMS, set(errors) - SWIPE_SYSTEMS)], axis=0)

    def compute_lowest_mae(corpus: str, systems: set[str]) -> Floats:
        return np.min([scores.estimate(corpus, system, "mae") for system in systems], axis=0)

    conditions = [{"noise": noise, "snr_db": snr_db} for noise, snr_db in product(PAPER_NOISES, scores.snrs_db)]
    published_timit = PUBLISHED_GROSS_ERRORS["timit", "all", "mean"]
    published_helicopter = PUBLISHED_GROSS_ERRORS["fda", "helicopter", -15]
    return [
        Claim(
            "1a",
            "PEFAC on each of the first four modes mostly follows F0 at 0 dB",
            "Frames within 20% for the worst mode on CSTR, %",
            compute_worst_margin(100 - scores.estimate("fda", f"PEFAC on mode {k}", "ge_forced") for k in range(1, 5)),
            bound=50,
        ),
        Claim(
            "1b",
            "The noise sits mostly in later modes",
            "Power of noise alone in the first four, mean of the six, %",
            100 * early_power_fraction,
            bound=50,
            above=False,
        ),
        Claim(
            "2a",
            "PRO separates better than DCNN in every condition",
            "DCNN's error less PRO's in PRO's worst condition, points",
            compute_worst_margin(
                scores.estimate_separation_error(corpus, "DCNN", **condition)
                - scores.estimate_separation_error(corpus, "PRO", **condition)
                for corpus, condition in product(PAPER_CORPORA, conditions)
            ),
        ),
        Claim(
            "2b",
            "and so on average",
            "DCNN's mean error less PRO's on CSTR, points",
            scores.estimate_separation_error("fda", "DCNN") - scores.estimate_separation_error("fda", "PRO"),
            published=PUBLISHED_SEPARATION_ERRORS["fda", "DCNN"] - PUBLISHED_SEPARATION_ERRORS["fda", "PRO"],
        ),
        Claim(
            "3a",
            "On CSTR, PRO lowers the GE of SHR",
            "GE without PRO less with, points",
            compute_gain("fda", "SHR", "PRO + SHR"),
        ),
        Claim(
            "3b",
            "and that of HHT-Amp",
            "GE without PRO less with, points",
            compute_gain("fda", "HHT-Amp", BEST_SYSTEM),
            published=f"{published_helicopter['HHT-Amp'] - published_helicopter[BEST_SYSTEM]:.1f} (one condition)",
        ),
        Claim(
            "4a",
            "PRO + HHT-Amp has the lowest GE on CSTR",
            "Its lead over the next of the nine, points",
            compute_best_margin("fda"),
        ),
        Claim(
            "4b",
            "and in every condition on TIMIT",
            "Its lead in its worst condition, points",
            compute_worst_margin(compute_best_margin("timit", **condition) for condition in conditions),
        ),
        Claim(
            "5a",
            "On CSTR, DCNN lowers SHR's GE in Train and Helicopter",
            "The smaller gain, points",
            compute_worst_margin(
                compute_gain("fda", "SHR", "DCNN + SHR", noise=noise) for noise in ("train", "helicopter")
            ),
        ),
        Claim(
            "5b",
            "by less than PRO does",
            "GE of DCNN + SHR less PRO + SHR in those noises, points",
            compute_gain("fda", "DCNN + SHR", "PRO + SHR", noise=["train", "helicopter"]),
        ),
        Claim(
            "5c",
            "and raises the GE of SWIPE and HHT-Amp",
            "The smaller rise, points",
            compute_worst_margin(compute_gain("fda", f"DCNN + {name}", name) for name in ("SWIPE", "HHT-Amp")),
        ),
        Claim(
            "6",
            "On TIMIT, PRO beats DCNN for SHR and HHT-Amp",
            "The smaller lead in GE, points",
            compute_worst_margin(
                compute_gain("timit", f"DCNN + {name}", f"PRO + {name}") for name in ("SHR", "HHT-Amp")
            ),
            published=min(
                published_timit[f"DCNN + {name}"] - published_timit[f"PRO + {name}"] for name in ("SHR", "HHT-Amp")
            ),
        ),
        Claim(
            "7a",
            "PRO gives the lowest MAE on both corpora",
            "The best PRO system's smaller lead, Hz",
            compute_worst_margin(
                compute_lowest_mae(corpus, set(PAPER_SYSTEMS) - PRO_SYSTEMS) - compute_lowest_mae(corpus, PRO_SYSTEMS)
                for corpus in PAPER_CORPORA
            ),
        ),
        Claim(
            "7b",
            "PRO + HHT-Amp is best in every noise but Volvo on TIMIT",
            "Its lead in MAE in its worst noise, Hz",
            compute_worst_margin(
                compute_best_margin(corpus, "mae", noise=noise)
                for corpus, noise in product(PAPER_CORPORA, PAPER_NOISES)
                if (corpus, noise) != ("timit", "volvo")
            ),
        ),
        Claim(
            "8",
            "On CSTR, DCNN lowers the MAE of SHR and SWIPE in SSN, Cafeteria and Helicopter",
            "The smaller gain over those noises, Hz",
            compute_worst_margin(
                compute_gain("fda", name, f"DCNN + {name}", "mae", noise=["ssn", "cafeteria", "helicopter"])
                for name in ("SHR", "SWIPE")
            ),
        ),
        Claim("9a", "HHT-Amp beats SHR on CSTR", "Its lead in GE, points", compute_gain("fda", "SHR", "HHT-Amp")),
        Claim("9b", "and on TIMIT", "Its lead in GE, points", compute_gain("timit", "SHR", "HHT-Amp")),
        Claim(
            "10a",
            "SWIPE's systems have the largest errors in severe noise",
            "Their best GE less the others' worst, two lowest SNRs on CSTR, points",
            compute_swipe_excess("ge"),
        ),
        Claim(
            "10b",
            "SWIPE's voicing decision is to blame",
            "How far that falls with forced scoring, points",
            compute_swipe_excess("ge") - compute_swipe_excess("ge_forced"),
        ),
        Claim(
            "11",
            "The systems with EEMD take the longest",
            "The fastest of them over the slowest of the others",
            compute_worst_margin(
                run_times[a] / run_times[b] for a, b in product(EEMD_SYSTEMS, set(PAPER_SYSTEMS) - EEMD_SYSTEMS)
            ),
            bound=1,
        ),
        Claim(
            "Ours A",
            "Frame by frame, PEFAC alone beats PRO + SHR and PRO + SWIPE",
            "Its least lead in forced GE on either corpus, without its path over time, points",
            compute_worst_margin(
                compute_gain(corpus, f"PRO + {name}", "PEFAC, no path", "ge_forced")
                for corpus, name in product(PAPER_CORPORA, ("SHR", "SWIPE"))
            ),
            published=NOT_TESTED,
        ),
        Claim(
            "Ours B",
            "PRO harms clean speech for SHR and SWIPE",
            "The least rise in forced GE on either corpus, points",
            compute_worst_margin(
                compute_gain(corpus, f"PRO + {name}", name, "ge_forced", noise=CLEAN)
                for corpus, name in product(PAPER_CORPORA, ("SHR", "SWIPE"))
            ),
            published=NOT_TESTED,
        ),
        Claim(
            "Ours C",
            "and for HHT-Amp",
            "The least rise in forced GE on either corpus, points",
            compute_worst_margin(
                compute_gain(corpus, BEST_SYSTEM, "HHT-Amp", "ge_forced", noise=CLEAN) for corpus in PAPER_CORPORA
            ),
            published=NOT_TESTED,
        ),
    ]
