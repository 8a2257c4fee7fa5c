"""Correct the octave errors of any tracker with PRO."""

import os

import numpy as np

from eggpro.api.validation import validate_integer, validate_times
from eggpro.audio import SR, AudioLike, Recording, open_recording
from eggpro.formats.validation import validate_f0_range
from eggpro.pitch.preprocessing import preprocess_speech
from eggpro.pitch.systems import Analysis, Settings
from eggpro.track import PitchTrack
from eggpro.util.arrays import Floats
from eggpro.util.files import PathLike

MAX_DURATION_S = 600  # the modes of the whole recording are held in memory
MAX_FIRST_FRAME_S = 0.07  # half of a long analysis window; a track that starts later is an excerpt
EDGE_TOLERANCE_S = 0.15  # trackers pad or drop up to one analysis window at the end


def correct_octaves(
    track: PitchTrack | PathLike,
    y: AudioLike,
    *,
    sr: float | None = None,
    threshold_hz: float = 200.0,
    trials: int = 20,
    seed: int = 0,
    channel: int | None = None,
) -> PitchTrack:
    """Shift each frame of a pitch track by octaves into the low or high region that PRO selects from the speech.

    The regions are 50 to 200 Hz and 200 to 400 Hz, so PRO does not suit singing or other voices above 400 Hz. A wrong
    decision turns a correct frame into an octave error: docs/methods.md shows when PRO helps and when it harms.

    Parameters
    ----------
    track : PitchTrack or path
        Any tracker's estimate for `y`, at any frame times; or a file that `PitchTrack.load` reads. For arrays of times
        and F0, pass `PitchTrack.from_f0(times, f0)`.
    y : array_like or path
        Up to 10 minutes of speech, shape (n_samples,) or with channels along the shorter axis; or an audio file.
    sr : int, optional
        Sample rate in Hz. Required for an array; rejected for a file.
    threshold_hz : float
        A frame is high if the consensus F0 of the speech's modes exceeds this (equation 6). It does not move the
        boundary between the two regions.
    trials, seed : int
        As for `eggpro.eemd`, which gives the modes.
    channel : int, optional
        Zero-based channel index. Required only if the channels hold different signals.

    Returns
    -------
    PitchTrack
        The times, voicing and confidence of `track`, with each F0 multiplied by a power of two.

    Raises
    ------
    ValueError
        If `track` has frames outside the recording, or starts with the recording and ends before it.

    References
    ----------
    Queiroz and Coelho, "Noisy speech based temporal decomposition to improve fundamental frequency estimation", 2021.

    Examples
    --------
    >>> sawtooth = (250 * np.arange(16_000) / 16_000) % 1 - 0.5
    >>> track = PitchTrack.from_f0([0.3, 0.5, 0.7], [250, 125, 0])
    >>> correct_octaves(track, sawtooth, sr=16_000).f0
    array([250., 250.,  nan])
    """
    validate_integer("trials", trials, minimum=1)
    validate_integer("seed", seed, minimum=0)
    settings = Settings(threshold_hz=threshold_hz, trials=trials)
    if isinstance(track, str | os.PathLike):
        track = PitchTrack.load(track)
    if not isinstance(track, PitchTrack):
        raise TypeError(f"track must be a path or a PitchTrack.from_f0(times, f0); got {type(track).__name__}.")
    validate_f0_range(track.f0)
    recording = open_recording(y, sr, channel, max_duration_s=MAX_DURATION_S, operation_name="octave correction")
    _validate_time_range(validate_times(track.times), recording)
    return Analysis(preprocess_speech(recording.read_samples(SR)), settings, seed=seed).correct_track(track)


def _validate_time_range(times: Floats, recording: Recording) -> None:
    """Raise `ValueError` unless the frames at `times` (s) cover the whole `recording`, or a later excerpt of it."""
    is_outside = times[0] < -EDGE_TOLERANCE_S or times[-1] > recording.duration_s + EDGE_TOLERANCE_S
    ends_early = times[-1] + np.diff(times).max(initial=0) < recording.duration_s - EDGE_TOLERANCE_S
    if is_outside or (times[0] <= MAX_FIRST_FRAME_S and ends_early):
        raise ValueError(
            f"{recording.name} lasts {recording.duration_s:.3f} s, but the track runs from {times[0]:.3f} to "
            f"{times[-1]:.3f} s. Pass the audio that was tracked, and check the hop and sample rate behind the times."
        )
