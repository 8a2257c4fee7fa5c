"""Score a pitch track against a reference, or a corpus of them."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eggpro import metrics
from eggpro.api.validation import add_error_prefix, validate_times
from eggpro.formats.validation import validate_f0_range
from eggpro.track import PitchTrack
from eggpro.util.arrays import Floats
from eggpro.util.files import PathLike

TrackLike = PitchTrack | PathLike | tuple[ArrayLike, ArrayLike] | ArrayLike


def score(reference: TrackLike | Sequence[TrackLike], estimate: TrackLike | Sequence[TrackLike]) -> metrics.Scores:
    """Score an estimate against a reference, by the conventions of `eggpro.metrics`.

    Parameters
    ----------
    reference, estimate : PitchTrack, path, tuple or array_like; or two lists of those
        A track; a file that `PitchTrack.load` reads; a tuple of times (s) and F0; or F0 alone, shape (n_frames,), at
        the other argument's frame times. F0 is in Hz, and 0 and NaN mean unvoiced. For a file that needs an option,
        such as `f0_column` or `threshold`, pass the result of `PitchTrack.load` with that option. Two lists are
        paired by index, and their frames are pooled.

    Returns
    -------
    Scores
        Absolute errors in Hz, and rates from 0 to 1.

    References
    ----------
    docs/methods.md defines each metric.

    Examples
    --------
    >>> scores = score([0, 100, 100, 100], [0, 100, 200, 0])
    >>> scores.mae, scores.vde
    (66.66666666666667, 0.25)
    >>> score([[100, 100, 100], [200]], [[100, 100, 100], [400]]).gpe
    0.25
    """
    lengths = [len(value) if _is_corpus(value) else None for value in (reference, estimate)]  # type: ignore[arg-type]
    if lengths == [None, None]:
        return metrics.compute_scores(_count_pitch_errors(reference, estimate))
    if lengths[0] != lengths[1]:
        actual = " and ".join(f"a list of {length}" if length else "one track" for length in lengths)
        raise ValueError(f"reference and estimate must be two tracks, or two lists of equal length; got {actual}.")
    counts = []
    for index, pair in enumerate(zip(reference, estimate)):  # type: ignore[arg-type]
        with add_error_prefix(f"reference[{index}] and estimate[{index}]"):
            counts.append(_count_pitch_errors(*pair))
    return metrics.pool_scores(counts)


def _is_corpus(value: Any) -> bool:
    """Return whether `value` lists tracks, and not numbers, rows of (time, F0), or times and F0."""
    return isinstance(value, list | tuple) and any(
        isinstance(item, PitchTrack | str | os.PathLike) or (isinstance(value, list) and np.prod(np.shape(item)) > 2)
        for item in value[:2]
    )


def _count_pitch_errors(reference: Any, estimate: Any) -> dict[str, float]:
    """Return `metrics.count_errors` for one pair of arguments of `score`."""
    contours = [_load_contour(reference, "reference"), _load_contour(estimate, "estimate")]
    frame_indices = np.arange(len(contours[0]), dtype=float)  # the time axis if neither argument has one
    times = next((contour.times for contour in contours if isinstance(contour, PitchTrack)), frame_indices)
    tracks = [
        contour if isinstance(contour, PitchTrack) else PitchTrack.from_f0(times, contour) for contour in contours
    ]
    return metrics.count_errors(*tracks)


def _load_contour(value: Any, name: str) -> PitchTrack | Floats:
    """Convert the argument `name` of `score` to a validated track, or to an array of F0 if it has no times."""
    if isinstance(value, str | os.PathLike):
        return PitchTrack.load(value)
    if isinstance(value, tuple) and len(value) == 2 and np.ndim(value[0]):
        value = PitchTrack.from_f0(validate_times(value[0]), value[1])
    if len(value) == 0:
        raise ValueError(f"{name} must have at least one frame; got no frames.")
    if not isinstance(value, PitchTrack):
        value = np.asarray(value, float)
    with add_error_prefix(name):
        validate_f0_range(value.f0 if isinstance(value, PitchTrack) else value)
    return value
