"""Tune the voicing threshold and the other settings of a tracker by a grid search on validation speakers."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from eggpro.metrics import Scores, compute_scores, count_errors
from eggpro.research.baselines.trackers import BASELINE_RANGE
from eggpro.research.corpora.utterances import Utterance
from eggpro.research.evaluation.scoring import Row, Scorer
from eggpro.track import PitchTrack

Choice = dict[str, Any]  # one value for each setting
Tracker = Callable[..., PitchTrack]  # takes a recording, the frame times and keyword options
Candidates = Callable[..., Iterable[tuple[Choice, PitchTrack]]]
# None is the tracker's built-in voicing decision.
THRESHOLDS = (None, 0.001, 0.003, 0.01, 0.02, *np.arange(0.05, 1, 0.05).round(2).tolist())


def tune_settings(
    scorer: Scorer,
    iter_candidates: Candidates,
    validation: list[Utterance],
    compute_error: Callable[[Scores], float],
    *,
    tolerance: float = 0,
    **arguments: Any,
) -> Choice:
    """Select the settings with the lowest error, pooled over the validation utterances.

    Parameters
    ----------
    scorer : Scorer
    iter_candidates : callable
        `iter_candidates(utterance, **arguments)` yields each choice of settings, with the track that it produces.
    validation : list of Utterance
    compute_error : callable
        Maps the pooled `Scores` to the value to minimise.
    tolerance : float
        The first choice whose error is within `tolerance` of the minimum is selected.

    Returns
    -------
    dict
        The selected choice.
    """
    rows = scorer.run(score_candidates, validation, iter_candidates=iter_candidates, arguments=arguments)
    totals = rows.groupby("choice", sort=False).sum(numeric_only=True)
    errors = {choice: compute_error(compute_scores(counts)) for choice, counts in totals.iterrows()}
    best = min(errors, key=errors.__getitem__)
    return json.loads(next((choice for choice in errors if errors[choice] <= errors[best] + tolerance), best))


def score_candidates(utterance: Utterance, iter_candidates: Candidates, arguments: Mapping[str, Any]) -> Iterator[Row]:
    """Yield the error counts of each candidate, with its choice of settings as JSON."""
    reference = utterance.reference
    for choice, track in iter_candidates(utterance, **arguments):
        yield {"choice": json.dumps(choice)} | count_errors(reference, track)


def expand_grid(**grid: Sequence[Any]) -> list[Choice]:
    """Return every combination of one value for each setting. The last setting varies fastest.

    Examples
    --------
    >>> expand_grid(frame=[680, 1024], size=["full"])
    [{'frame': 680, 'size': 'full'}, {'frame': 1024, 'size': 'full'}]
    """
    return [dict(zip(grid, values)) for values in product(*grid.values())]


def iter_tracker_candidates(
    utterance: Utterance, tracker: Tracker, options: list[Choice], thresholds: Sequence[float | None] = THRESHOLDS
) -> Iterator[tuple[Choice, PitchTrack]]:
    """Yield the choice and the track for each of `options` at each of `thresholds`, for `tune_settings`.

    The tracker runs once for all thresholds.
    """
    for choice in options:
        track = run_tracker(tracker, utterance, **choice)
        for threshold in thresholds:
            yield choice | {"threshold": threshold}, track.with_threshold(threshold)


def run_tracker(tracker: Tracker, utterance: Utterance, threshold: float | None = None, **options: Any) -> PitchTrack:
    """Run a tracker at the frame times of an utterance's reference.

    Parameters
    ----------
    tracker : callable
        `tracker(recording, times, *, fmin, fmax, ...)` returns a `PitchTrack`.
    utterance : Utterance
    threshold : float, optional
        The confidence above which a frame is voiced. With None, the tracker decides.
    **options
        The tracker's keyword arguments. `fmin` and `fmax` (Hz) default to `BASELINE_RANGE`.
    """
    track = tracker(utterance.recording, utterance.reference.times, **(BASELINE_RANGE | options))
    return track.with_threshold(threshold)
