"""Register the pitch methods by name. A method's module is imported when the method is first used.

An entry in `METHODS` adds a method to the API, the command line, the benchmark and the tables of notebook 10.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from math import inf
from typing import Any

import numpy as np

from eggpro.audio import SR, Recording
from eggpro.neural.runtime import CODEC_KINDS, MAX_CODEC_DURATION_S
from eggpro.track import PitchTrack, make_frame_times
from eggpro.util.arrays import Floats

FrequencyRange = tuple[float, float]
RANGE_TOLERANCE = 1.01  # an F0 within this ratio of the search range is clipped to it, and stays voiced


@dataclass(frozen=True)
class Method:
    """Describe a pitch tracker: the function that implements it, and its limits.

    Parameters
    ----------
    module : str
        The absolute name of the module that defines the functions below.
    default_hz, allowed_hz : tuple of float
        The default search range in Hz, and the widest one that a caller may request.
    max_duration_s : float
        The longest input in seconds. It is finite for a method that reads the whole recording into memory at 16 kHz.
    options : mapping
        Fixed keyword arguments of `function`.
    function : str
        The name of a function `(recording, times, *, fmin, fmax, **options) -> PitchTrack`.
    grid_function : str, optional
        The name of a variant that takes `hop_s` instead of `times`, and so does not need the duration in advance.
    preload_function : str, optional
        The name of a function without arguments that starts to load the packaged weights in the background.
    checkpoint_kinds : tuple of str
        The kinds of file, as in `validate_checkpoint`, that `function` takes as the keyword argument `checkpoint`.
    paper : str, optional
        The reproduced paper whose experiment scores this method.
    """

    module: str
    default_hz: FrequencyRange = (50, 500)
    allowed_hz: FrequencyRange = (50, 500)
    max_duration_s: float = inf
    options: Mapping[str, Any] = field(default_factory=dict)
    function: str = "estimate_pitch"
    grid_function: str | None = None
    preload_function: str | None = None
    checkpoint_kinds: tuple[str, ...] = ()
    paper: str | None = None

    def __call__(self, recording: Recording, times: Floats, **settings: Any) -> PitchTrack:
        """Track `recording` at the ascending `times` (s). `settings` are `fmin`, `fmax` and other keyword arguments."""
        return self._run_tracker(self.function, recording, times, settings)

    def track_on_grid(self, recording: Recording, hop_s: float, **settings: Any) -> PitchTrack:
        """Track `recording` every `hop_s` seconds from time 0, avoiding an extra decoding pass to find its duration."""
        if self.grid_function:
            return self._run_tracker(self.grid_function, recording, hop_s, settings)
        if self.max_duration_s < inf:
            recording.preload(SR)
        return self(recording, make_frame_times(recording.duration_s, hop_s), **settings)

    def preload(self) -> None:
        """Start to load the packaged weights in the background, if the method supports that."""
        if self.preload_function:
            self._call_function(self.preload_function)

    def _run_tracker(
        self, name: str, recording: Recording, frames: Floats | float, settings: dict[str, Any]
    ) -> PitchTrack:
        track = self._call_function(name, recording, frames, **self.options, **settings)
        return enforce_search_range(track, settings["fmin"], settings["fmax"])

    def _call_function(self, name: str, /, *arguments: Any, **settings: Any) -> Any:
        return getattr(import_module(self.module), name)(*arguments, **settings)


def enforce_search_range(track: PitchTrack, fmin: float, fmax: float) -> PitchTrack:
    """Mark the frames of `track` outside `fmin` to `fmax` (Hz) unvoiced and clip their F0, in place; return `track`.

    The network and PRO's correction can give an F0 outside the range, and the classical methods NaN for silence.
    """
    is_in_range = (track.f0_filled >= fmin / RANGE_TOLERANCE) & (track.f0_filled <= fmax * RANGE_TOLERANCE)
    track.voiced[~is_in_range], track.confidence[~is_in_range] = False, 0
    np.nan_to_num(track.f0_filled, copy=False, nan=np.sqrt(fmin * fmax))
    np.clip(track.f0_filled, fmin, fmax, out=track.f0_filled)
    return track


def _make_pro_system(
    estimator: str, default_hz: FrequencyRange, allowed_hz: FrequencyRange, max_duration_s: float, *, corrected: bool
) -> Method:
    """Describe one of the PRO paper's estimators, with or without its correction."""
    options = {"estimator": estimator, "corrected": corrected}
    return Method("eggpro.pitch.systems", default_hz, allowed_hz, max_duration_s, options, paper="PRO")


METHODS = {
    "neural": Method(
        "eggpro.neural.tracker",
        default_hz=(50, 1100),
        allowed_hz=(45, 1150),
        grid_function="estimate_pitch_on_grid",
        preload_function="preload_model",
        checkpoint_kinds=("pitch",),
    ),
    "eggcodec": Method(
        "eggpro.pitch.eggcodec",
        default_hz=(50, 500),
        allowed_hz=(30, 1000),
        max_duration_s=MAX_CODEC_DURATION_S,
        checkpoint_kinds=CODEC_KINDS,
        paper="EGGCodec",
    ),
    "pefac": Method("eggpro.pitch.pefac", (60, 400), (30, 1000), 1800, paper="PRO"),
    "shr": _make_pro_system("SHR", (50, 500), (35, 1200), 1800, corrected=False),
    "swipe": _make_pro_system("SWIPE", (50, 500), (30, 2000), 1800, corrected=False),
    "hht-amp": _make_pro_system("HHT-Amp", (50, 400), (40, 1000), 600, corrected=False),
    "pro-shr": _make_pro_system("SHR", (50, 500), (50, 500), 600, corrected=True),
    "pro-swipe": _make_pro_system("SWIPE", (50, 500), (50, 500), 600, corrected=True),
    "pro-hht-amp": _make_pro_system("HHT-Amp", (50, 400), (50, 500), 600, corrected=True),
}
DEFAULT_METHOD = "neural"
