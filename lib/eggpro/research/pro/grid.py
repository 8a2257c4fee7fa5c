"""The controls, the variations and the separation error of PRO's noise grid, which notebook 05 runs."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from scipy import ndimage

from eggpro.audio import SR
from eggpro.pitch import pro
from eggpro.pitch.pefac import compute_pefac
from eggpro.pitch.systems import ESTIMATORS, Analysis
from eggpro.track import PitchTrack
from eggpro.util.arrays import Bools, Floats, find_true_runs

HOP = SR // 100  # samples
MEDIAN_FRAME_COUNT = 9


def count_separation_errors(reference: PitchTrack, times: Floats, is_high: Bools) -> dict[str, int]:
    """Count the low/high classification errors of the paper's Table I.

    Parameters
    ----------
    reference : PitchTrack
    times : ndarray, shape (n_frames,)
        The times of the decisions, in seconds.
    is_high : ndarray of bool, shape (n_frames,)

    Returns
    -------
    dict
        `voiced` is the number of voiced reference frames, and `wrong_region` the number of those misclassified.
    """
    is_predicted_high = np.interp(reference.times, times, is_high) > 0.5
    is_error = reference.voiced & (is_predicted_high != (reference.f0_filled > pro.BOUNDARY_HZ))
    return {"voiced": int(reference.voiced.sum()), "wrong_region": int(is_error.sum())}


def track_controls(
    analysis: Analysis, reference: PitchTrack, dcnn_is_high: Bools
) -> tuple[dict[str, PitchTrack], Bools]:
    """Run the control systems, which the paper lacks.

    They are PEFAC with and without its path over time; three frame-wise systems with a median filter; and each
    estimator corrected by the low/high labels of PEFAC, of the DCNN and of the reference (the oracle).

    Parameters
    ----------
    analysis : Analysis
        The analysis of one mixture.
    reference : PitchTrack
    dcnn_is_high : ndarray of bool, shape (n_frames,)
        The DCNN's labels at `analysis.times`.

    Returns
    -------
    tracks : dict of str to PitchTrack
        By system name.
    pefac_is_high : ndarray of bool, shape (n_frames,)
        The labels from PEFAC on the mixture itself, without EEMD.
    """
    times, pefac = analysis.times, compute_pefac(analysis.speech.astype(np.float32))
    frame_wise_pefac = replace(pefac.track, f0_filled=pefac.candidates[:, 0].clip(pro.MIN_F0_HZ)).at(times)
    tracks = {
        "PEFAC": pefac.track.at(times),
        "PEFAC, no path": frame_wise_pefac,
        "PEFAC, no path, smoothed": _apply_median_filter(frame_wise_pefac),
        "PRO + SHR, smoothed": _apply_median_filter(analysis.track("SHR", analysis.high)),
        "PRO + SWIPE, smoothed": _apply_median_filter(analysis.track("SWIPE", analysis.high)),
    }
    labels = {
        "PEFAC": tracks["PEFAC"].f0_filled > analysis.settings.threshold_hz,
        "DCNN": dcnn_is_high,
        "Oracle": reference.at(times).f0_filled > pro.BOUNDARY_HZ,
    }
    for separator, estimator in product(labels, ESTIMATORS):
        tracks[f"{separator} labels + {estimator}"] = analysis.track(estimator, labels[separator])
    return tracks, labels["PEFAC"]


def replace_settings(analysis: Analysis, **changes: Any) -> Analysis:
    """Return an analysis of the same signal with other settings.

    Parameters
    ----------
    analysis : Analysis
        Its cached results are reused wherever `changes` do not affect them.
    **changes
        Fields of `eggpro.pitch.systems.Settings`.
    """
    variation = replace(analysis, settings=replace(analysis.settings, **changes))
    variation.cache = analysis.cache
    return variation


def classify_voiced_segments(analysis: Analysis, reference: PitchTrack) -> Bools:
    """Compute PRO's low/high decision from the concatenated voiced segments alone.

    Parameters
    ----------
    analysis : Analysis
    reference : PitchTrack
        Defines the voiced segments.

    Returns
    -------
    ndarray of bool, shape (n_frames,)
        Whether the frame at each of `analysis.times` is high; False where it is unvoiced.
    """
    is_voiced = reference.at(analysis.times).voiced
    padded = np.pad(analysis.speech, (HOP // 2, HOP))  # so that frame i starts at sample i * HOP
    segments = [padded[start * HOP : stop * HOP] for start, stop in find_true_runs(is_voiced)]
    is_high = np.zeros(len(is_voiced), bool)
    if segments:
        is_high[is_voiced] = Analysis(np.concatenate(segments), analysis.settings).high[: is_voiced.sum()]
    return is_high


def _apply_median_filter(track: PitchTrack) -> PitchTrack:
    return replace(track, f0_filled=ndimage.median_filter(track.f0_filled, MEDIAN_FRAME_COUNT, mode="nearest"))
