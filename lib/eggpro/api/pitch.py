"""Track the pitch of a whole recording or of a batch of recordings, with any registered method."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eggpro.api.validation import (
    add_error_prefix,
    select_sample_rate,
    validate_choice,
    validate_hop,
    validate_search_range,
    validate_times,
)
from eggpro.audio import MAX_CHANNELS, AudioLike, open_recording
from eggpro.neural.runtime import validate_checkpoint
from eggpro.pitch.registry import DEFAULT_METHOD, METHODS
from eggpro.track import PitchTrack
from eggpro.util.files import PathLike
from eggpro.util.threads import map_on_all_cores


def track_pitch(
    y: AudioLike,
    *,
    sr: float | None = None,
    fmin: float | None = None,
    fmax: float | None = None,
    hop_s: float = 0.01,
    times: ArrayLike | None = None,
    method: str = DEFAULT_METHOD,
    threshold: float | None = None,
    channel: int | None = None,
    checkpoint: PathLike | None = None,
) -> PitchTrack:
    """Track the pitch of a recording.

    Parameters
    ----------
    y : array_like or path
        Samples, shape (n_samples,) or with channels along the shorter axis; or an audio file. For several
        recordings, use `track_pitch_batch`.
    sr : int, optional
        Sample rate in Hz. Required for an array, since a wrong default would scale every F0; rejected for a file.
    fmin, fmax : float, optional
        Search range in Hz. The default depends on the method: 50 to 1100 for `neural`.
    hop_s : float
        Seconds between frame centres. The first frame is at time 0.
    times : array_like, shape (n_frames,), optional
        Frame centres in seconds, in ascending order; overrides `hop_s`. Frames outside the recording are unvoiced.
    method : str
        A key of `METHODS`.
    threshold : float, optional
        The confidence above which a frame is voiced, in [0, 1). It overrides the method's voicing decision, which for
        `neural` is the threshold in the model's metadata, or 0.55 if the model has none.
    channel : int, optional
        Zero-based channel index. Required only if the channels hold different signals.
    checkpoint : path, optional
        Other weights for `neural` (.onnx) or `eggcodec` (.onnx, or .safetensors with the extra `torch`).

    Returns
    -------
    PitchTrack
        F0 in Hz, voicing and confidence, each of shape (n_frames,).

    References
    ----------
    docs/methods.md gives the source and the limits of each method.

    Examples
    --------
    >>> sawtooth = (120 * np.arange(16_000) / 16_000) % 1 - 0.5
    >>> print(f"{np.nanmedian(track_pitch(sawtooth, sr=16_000).f0):.0f} Hz")
    120 Hz
    """
    options = resolve_pitch_options(method, fmin, fmax, checkpoint, threshold)
    tracker = METHODS[method]
    if checkpoint is None and isinstance(y, str | os.PathLike):
        tracker.preload()
    try:
        recording = open_recording(
            y, sr, channel, max_duration_s=tracker.max_duration_s, operation_name=f"the method {method}"
        )
    except (TypeError, ValueError) as error:
        if _is_single_recording(y):
            raise
        raise type(error)(f"{error} If y is a batch of recordings, use track_pitch_batch.") from None
    if times is not None:
        track = tracker(recording, validate_times(times), **options)
    else:
        track = tracker.track_on_grid(recording, validate_hop(hop_s, recording.sr), **options)
    track = track.with_threshold(threshold)
    is_outside = (track.times < 0) | (track.times > recording.duration_s + 1e-9)
    track.voiced[is_outside], track.confidence[is_outside] = False, 0
    return track


def track_pitch_batch(signals: Iterable[AudioLike], *, sr: float | None = None, **options: Any) -> list[PitchTrack]:
    """Track the pitch of several recordings, in one thread per core. `OMP_NUM_THREADS` limits the threads.

    Parameters
    ----------
    signals : iterable of paths or arrays, or array_like of shape (batch, n_samples) or (batch, 1, n_samples)
        Each item is a `y` of `track_pitch`. Their lengths may differ. A tensor may be on any device.
    sr : int, optional
        Sample rate of the arrays in Hz. A file declares its own.
    **options
        The other keyword arguments of `track_pitch`, which apply to every item.

    Returns
    -------
    list of PitchTrack
        The result of `track_pitch` for each item, in the order of `signals`.

    Raises
    ------
    ValueError, TypeError or OSError
        The error of the first item that fails, prefixed with its index, as in "signals[3]: ...".

    Examples
    --------
    >>> batch = np.outer([120, 200], np.arange(16_000) / 16_000) % 1 - 0.5
    >>> [round(np.nanmedian(track.f0)) for track in track_pitch_batch(batch, sr=16_000)]
    [120, 200]
    """
    if not isinstance(signals, list | tuple) and _is_single_recording(signals):
        raise ValueError(
            "signals must be a list of paths or arrays, or have shape (batch, n_samples); "
            f"got {getattr(signals, 'shape', signals)}. For one recording, use track_pitch."
        )

    def track_item(item: tuple[int, AudioLike]) -> PitchTrack:
        index, y = item
        with add_error_prefix(f"signals[{index}]"):
            return track_pitch(y, sr=select_sample_rate(y, sr), **options)

    return map_on_all_cores(track_item, enumerate(signals))


def resolve_pitch_options(
    method: str, fmin: float | None, fmax: float | None, checkpoint: PathLike | None, threshold: float | None
) -> dict[str, Any]:
    """Validate these arguments of `track_pitch`, and return the method's `fmin`, `fmax` and any `checkpoint`."""
    validate_choice("method", method, METHODS)
    tracker = METHODS[method]
    fmin = tracker.default_hz[0] if fmin is None else fmin
    fmax = tracker.default_hz[1] if fmax is None else fmax
    validate_search_range(fmin, fmax, tracker.allowed_hz, method)
    options: dict[str, Any] = {"fmin": float(fmin), "fmax": float(fmax)}
    if checkpoint is not None:
        if not tracker.checkpoint_kinds:
            raise ValueError(f"checkpoint needs the method neural or eggcodec; got {checkpoint} with {method}.")
        validate_checkpoint(checkpoint, *tracker.checkpoint_kinds)
        options["checkpoint"] = checkpoint
    if threshold is not None and not 0 <= threshold < 1:
        raise ValueError(f"threshold is a confidence, and must be in [0, 1); got {threshold}.")
    return options


def _is_single_recording(y: Any) -> bool:
    """Return whether `y` is one path, or its first item is one sample of each channel instead of a recording."""
    if isinstance(y, str) or not np.iterable(y):
        return True
    return not isinstance(y, Iterator) and any(
        not isinstance(item, str | os.PathLike) and np.prod(np.shape(item)) <= MAX_CHANNELS for item in islice(y, 1)
    )
