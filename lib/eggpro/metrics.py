"""Score a pitch track, an electroglottograph (EGG) signal or its closures against a reference.

Conventions
-----------
- The reference is the first argument, and its frame times are the grid for scoring. No time shift is fitted.
  Beyond its ends by more than one hop, the estimate counts as unvoiced. Tracks with no time in common are an error.
- Mean absolute error (MAE), raw pitch accuracy (RPA, within 50 cents) and gross pitch error (GPE, over 20%) are over
  the reference's voiced frames. An unvoiced estimate counts as 0 Hz, so abstaining earns nothing. Voicing decision
  error (VDE) is over all frames. These four are the metrics of the EGGCodec paper's Table I.
- They reward a low voicing threshold, so alone they cannot rank trackers. Pitch F1 can: it is the number of frames
  that are voiced in both tracks and within 50 cents, over the mean of the two tracks' voiced frame counts.
- Gross error (GE) is the PRO paper's name for GPE. `*_forced` scores use the estimate's `f0_filled` and ignore its
  voicing decision. `*_both` scores are over the frames that are voiced in both tracks.
- A corpus score pools frames across files: pass each file's `count_errors` to `pool_scores`.
- The Pearson product-moment correlation coefficient (PPMCC) is per utterance; a corpus score is its mean. The
  reference is the recorded EGG, with rising closures, high-passed at 50 Hz and shifted by one lag per corpus.
- A cycle of the reference is identified if it has exactly one estimated closure. The spread of the timing errors is
  taken about each utterance's mean, so that a constant delay does not affect it.
- Rates run from 0 to 1; only tables show percent. With no frame to score, a rate is NaN.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from eggpro.track import PitchTrack
from eggpro.util.arrays import Floats, divide_or_fill

GROSS_ERROR_RATIO = 0.2
RPA_CENTS = 50
MAX_CYCLE_S = 0.02  # closures further apart are separated by an unvoiced segment

# The numerator and the denominator of each metric, as keys of the result of `count_errors`.
RATIOS = {
    "mae": ("error_hz", "voiced"),
    "rpa": ("accurate", "voiced"),
    "gpe": ("gross", "voiced"),
    "vde": ("voicing_errors", "frames"),
    "ge": ("gross", "voiced"),
    "ge_forced": ("gross_forced", "voiced"),
    "mae_forced": ("error_hz_forced", "voiced"),
    "mae_both": ("error_hz_both", "both"),
    "gpe_both": ("gross_both", "both"),
    "f1": ("accurate", "mean_voiced"),
}


@dataclass(frozen=True)
class Scores:
    """The pitch metrics that `eggpro.metrics` defines. `mae*` are in Hz, and the others are fractions from 0 to 1."""

    mae: float
    rpa: float
    gpe: float
    vde: float
    ge: float
    ge_forced: float
    mae_forced: float
    mae_both: float
    gpe_both: float
    f1: float


@dataclass(frozen=True)
class EggScores:
    """The scores of an estimated EGG and its closures, as `eggpro.metrics` defines them.

    Attributes
    ----------
    ppmcc : float
        Pearson's correlation of the waveforms, from -1 to 1.
    identification_rate : float
        The fraction of the reference's cycles that have exactly one estimated closure.
    timing_bias_s, timing_spread_s : float
        The mean and the standard deviation of those closures' errors in seconds. A late estimate has a positive bias.
    """

    ppmcc: float
    identification_rate: float
    timing_bias_s: float
    timing_spread_s: float


def count_errors(reference: PitchTrack, estimate: PitchTrack) -> dict[str, float]:
    """Compute the frame counts and error sums of one file, from which every pitch metric follows.

    Parameters
    ----------
    reference, estimate : PitchTrack
        Non-empty tracks. Their frame times may differ, but their time ranges must overlap.

    Returns
    -------
    dict
        The numerators and denominators in `RATIOS`. `error_hz*` are sums in Hz, and the others count frames.
    """
    resampled = estimate.at(reference.times)
    hop_s = np.median(np.diff(estimate.times)) if len(estimate) > 1 else 0.0
    (start_s, end_s), margin_s = estimate.times[[0, -1]], hop_s / 2 + 1e-9
    if len(reference) and (reference.times[0] > end_s + margin_s or reference.times[-1] < start_s - margin_s):
        raise ValueError(
            f"The reference ({reference.times[0]:g} to {reference.times[-1]:g} s) and the estimate ({start_s:g} to "
            f"{end_s:g} s) have no time in common. Both must count seconds from the start of the same recording."
        )
    overhang_s = np.abs(resampled.times - resampled.times.clip(start_s, end_s))
    estimate_voiced = resampled.voiced & (overhang_s <= hop_s + 1e-9)

    # These arrays have one element for each voiced frame of the reference.
    reference_hz = reference.f0_filled[reference.voiced]
    estimate_hz = np.nan_to_num(resampled.f0_filled[reference.voiced])
    both_voiced = estimate_voiced[reference.voiced]
    forced_error_hz = np.abs(estimate_hz - reference_hz)
    error_hz = np.where(both_voiced, forced_error_hz, reference_hz)
    is_gross = error_hz > GROSS_ERROR_RATIO * reference_hz
    error_cents = 1200 * np.log2(estimate_hz[both_voiced] / reference_hz[both_voiced])
    return {
        "frames": len(reference),
        "voiced": len(reference_hz),
        "mean_voiced": (len(reference_hz) + int(estimate_voiced.sum())) / 2,
        "both": int(both_voiced.sum()),
        "voicing_errors": int((estimate_voiced != reference.voiced).sum()),
        "accurate": int((np.abs(error_cents) < RPA_CENTS).sum()),
        "gross": int(is_gross.sum()),
        "gross_both": int(is_gross[both_voiced].sum()),
        "gross_forced": int((forced_error_hz > GROSS_ERROR_RATIO * reference_hz).sum()),
        "error_hz": float(error_hz.sum()),
        "error_hz_both": float(error_hz[both_voiced].sum()),
        "error_hz_forced": float(forced_error_hz.sum()),
    }


def compute_scores(counts: Mapping[str, Any]) -> Scores:
    """Compute the metrics from `counts`, the result of `count_errors` or a sum of such results."""
    return Scores(
        **{
            metric: float(divide_or_fill(counts[numerator], counts[denominator], np.nan))
            for metric, (numerator, denominator) in RATIOS.items()
        }
    )


def pool_scores(counts: list[dict[str, float]]) -> Scores:
    """Compute the metrics over all frames of several files, from one result of `count_errors` per file."""
    return compute_scores({key: sum(file_counts[key] for file_counts in counts) for key in counts[0]})


def compute_ppmcc(reference: Floats, estimate: Floats) -> float:
    """Compute the Pearson correlation of two signals.

    Parameters
    ----------
    reference, estimate : ndarray, shape (n_samples,)
        Time-aligned signals at the same sample rate.

    Returns
    -------
    float
        From -1 to 1; 0 if either signal is constant.
    """
    reference, estimate = reference - reference.mean(), estimate - estimate.mean()
    return float(divide_or_fill(reference @ estimate, np.sqrt((reference @ reference) * (estimate @ estimate))))


def compute_closure_errors(reference: Floats, estimate: Floats) -> tuple[int, Floats]:
    """Match estimated glottal closure instants to the larynx cycles of a reference.

    A larynx cycle surrounds a reference closure and extends halfway to each neighbour. Both neighbours must lie
    within `MAX_CYCLE_S`. A cycle is identified if it contains exactly one estimate.

    Parameters
    ----------
    reference, estimate : ndarray, shapes (n_reference,) and (n_estimate,)
        Closure instants in seconds, sorted in ascending order.

    Returns
    -------
    cycle_count : int
        Number of larynx cycles.
    errors_s : ndarray, shape (n_identified,)
        Estimate minus reference in each identified cycle, in seconds.
    """
    periods_s = np.diff(reference)
    indices = 1 + np.flatnonzero((periods_s[:-1] <= MAX_CYCLE_S) & (periods_s[1:] <= MAX_CYCLE_S))
    first_estimates = np.searchsorted(estimate, reference[indices] - periods_s[indices - 1] / 2)
    is_identified = np.searchsorted(estimate, reference[indices] + periods_s[indices] / 2) - first_estimates == 1
    return len(indices), estimate[first_estimates[is_identified]] - reference[indices[is_identified]]


def count_closure_errors(reference: Floats, estimate: Floats) -> dict[str, float]:
    """Compute the counts and error sums of one file's closures, with the arguments of `compute_closure_errors`.

    Returns
    -------
    dict
        The number of `cycles` and of `identified` ones; the sum of the timing errors (`error_ms`), and the sum of
        their squared deviations from their mean (`squared_ms`).
    """
    cycle_count, errors_s = compute_closure_errors(reference, estimate)
    return {
        "cycles": cycle_count,
        "identified": len(errors_s),
        "error_ms": float((1000 * errors_s).sum()),
        "squared_ms": float(len(errors_s) * (1000 * errors_s).var()) if len(errors_s) else 0.0,
    }
