"""Call the baselines that do not need torch: Praat, DIO, Harvest, REAPER, pYIN and SwiftF0.

The package's docstring describes the common parameters. Each library is imported on first use.
"""

import ctypes
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from eggpro.audio import SR, Recording
from eggpro.track import PitchTrack
from eggpro.util.arrays import Floats, normalise_peak

BASELINE_RANGE: dict[str, Any] = {"fmin": 50.0, "fmax": 500.0}  # the search range for speech, in Hz
HOP_S = 0.01
WORLD_HOP_MS = 5.0
SWIFTF0_THRESHOLD = 0.5  # its default
REAPER_PEAK = 30_000  # in 16-bit samples
STDOUT_FD = 1

# pyworld, pyreaper and pysptk import pkg_resources.
warnings.filterwarnings("ignore", message="pkg_resources is deprecated")


def track_praat(
    recording: Recording,
    times: Floats,
    *,
    fmin: float,
    fmax: float,
    cross_correlation: bool = False,
    voicing: float = 0.45,
) -> PitchTrack:
    """Track F0 with Praat's autocorrelation or `cross_correlation` method. `voicing` is its voicing threshold.

    Praat centres the cross-correlation's two windows on the frame time only for the longest period, `1 / fmin`, and
    keeps the first window fixed (`Sound_to_Pitch.cpp`). Each frame is moved to their centre for its own period.
    """
    import parselmouth

    sound = parselmouth.Sound(recording.read_samples(SR), SR)
    compute_pitch = sound.to_pitch_cc if cross_correlation else sound.to_pitch_ac
    pitch = compute_pitch(time_step=HOP_S, pitch_floor=fmin, pitch_ceiling=fmax, voicing_threshold=voicing)
    selected, candidates = pitch.selected_array, pitch.to_array()
    # In an unvoiced frame, `f0_filled` is the strongest candidate in the search range.
    is_in_range = (candidates["frequency"] >= fmin) & (candidates["frequency"] <= fmax)
    strongest_indices = np.where(is_in_range, candidates["strength"], -1).argmax(axis=0)
    strongest_hz = np.where(is_in_range, candidates["frequency"], 0)[strongest_indices, np.arange(len(selected))]
    is_voiced = selected["frequency"] > 0
    f0_filled = PitchTrack.from_f0(pitch.xs(), np.where(is_voiced, selected["frequency"], strongest_hz)).f0_filled
    frame_times = pitch.xs()
    if cross_correlation:
        offsets_s = np.nan_to_num(1 / fmin - 1 / f0_filled) / 2
        frame_times = np.maximum.accumulate(frame_times - offsets_s)  # an offset can exceed the hop if fmin < 50
    return PitchTrack(frame_times, f0_filled, is_voiced, selected["strength"]).at(times)


def track_dio(
    recording: Recording, times: Floats, *, fmin: float, fmax: float, allowed_range: float = 0.1
) -> PitchTrack:
    """Track F0 with WORLD's DIO, refined by StoneMask. A larger `allowed_range` makes more frames voiced."""
    import pyworld

    speech = recording.read_samples(SR)
    coarse_f0_hz, frame_times = pyworld.dio(
        speech, SR, f0_floor=fmin, f0_ceil=fmax, frame_period=WORLD_HOP_MS, allowed_range=allowed_range
    )
    return PitchTrack.from_f0(frame_times, pyworld.stonemask(speech, coarse_f0_hz, frame_times, SR)).at(times)


def track_harvest(recording: Recording, times: Floats, *, fmin: float, fmax: float) -> PitchTrack:
    """Track F0 with WORLD's Harvest."""
    import pyworld

    f0_hz, frame_times = pyworld.harvest(
        recording.read_samples(SR), SR, f0_floor=fmin, f0_ceil=fmax, frame_period=WORLD_HOP_MS
    )
    return PitchTrack.from_f0(frame_times, f0_hz).at(times)


def track_reaper(
    recording: Recording, times: Floats, *, fmin: float, fmax: float, unvoiced_cost: float = 0.9
) -> PitchTrack:
    """Track F0 with Google's REAPER. A larger `unvoiced_cost` makes more frames voiced."""
    _, _, frame_times, f0_hz, _ = _run_reaper(recording, fmin, fmax, unvoiced_cost=unvoiced_cost)
    return PitchTrack.from_f0(frame_times, f0_hz).at(times)


def find_reaper_closures(recording: Recording, *, fmin: float, fmax: float) -> Floats:
    """Return the glottal closure instants (s) that REAPER detects, with the search range `fmin` to `fmax` (Hz)."""
    mark_times, is_voiced, *_ = _run_reaper(recording, fmin, fmax)
    return mark_times[is_voiced == 1].astype(float)


def track_pyin(recording: Recording, times: Floats, *, fmin: float, fmax: float, frame: int = 1024) -> PitchTrack:
    """Track F0 with librosa's pYIN. `frame` is the frame length in samples."""
    f0_hz, is_voiced, probability = import_pyin()(
        recording.read_samples(SR),
        sr=SR,
        fmin=fmin,
        fmax=fmax,
        frame_length=frame,
        hop_length=round(HOP_S * SR),
        fill_na=None,
    )
    return PitchTrack(HOP_S * np.arange(len(f0_hz)), f0_hz, is_voiced, probability).at(times)


@cache
def import_pyin() -> Any:
    """Import `librosa.pyin` under a file lock.

    The import compiles numba kernels. Two processes that do so at once leave a cache that crashes every later run.
    """
    from filelock import FileLock
    from platformdirs import user_cache_path

    with FileLock(user_cache_path("eggpro") / "librosa.lock"):
        from librosa import pyin
    return pyin


def track_swiftf0(recording: Recording, times: Floats, *, fmin: float, fmax: float) -> PitchTrack:
    """Track F0 with SwiftF0. It gates on the absolute level, so the speech is normalised to full scale."""
    result = load_swiftf0().detect(normalise_peak(recording.read_samples(SR)), SR, fmin, fmax)
    is_voiced = result.confidence > SWIFTF0_THRESHOLD
    return PitchTrack(result.timestamps, result.pitch_hz, is_voiced, result.confidence).at(times)


@cache
def load_swiftf0() -> Any:
    """Load SwiftF0's detector, which runs on one thread."""
    from swift_f0 import SwiftF0

    return SwiftF0(threads=1)


def _run_reaper(recording: Recording, fmin: float, fmax: float, **options: float) -> Any:
    """Return the result of `pyreaper.reaper`. It crashes on digital silence, so one bit of dither is added."""
    import pyreaper

    speech = recording.read_samples(SR)
    dither = np.random.default_rng(0).integers(-1, 2, len(speech))
    pcm = (normalise_peak(speech, REAPER_PEAK) + dither).astype(np.int16)
    with _suppress_c_stdout():
        return pyreaper.reaper(pcm, SR, minf0=fmin, maxf0=fmax, **options)


@contextmanager
def _suppress_c_stdout() -> Iterator[None]:
    """Discard what C code writes to standard output, which bypasses `sys.stdout`."""
    saved_fd, null_fd = os.dup(STDOUT_FD), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null_fd, STDOUT_FD)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(saved_fd, STDOUT_FD)
        os.close(saved_fd)
        os.close(null_fd)
