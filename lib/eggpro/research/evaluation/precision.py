"""Measure a tracker's timing error on synthetic glides, and its pitch error on synthetic steady tones.

The signals have 30 harmonics of amplitude 1/k below the Nyquist frequency, and no noise. Errors are those of
`f0_filled`, so they do not depend on the voicing threshold.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from eggpro.audio import SR, open_recording
from eggpro.research.corpora.sounds import synthesise_harmonic_tone
from eggpro.track import PitchTrack, make_frame_times
from eggpro.util.arrays import Floats, normalise_peak

SEARCH_RANGE = {"fmin": 50.0, "fmax": 1100.0}  # the default method's default range, in Hz
GLIDE_BANDS_HZ = tuple(pairwise((55, 150, 400, 1050)))
TONES_HZ = np.geomspace(55, 1050, 24)
SWEEP_S = 2.0  # of a glide's rise, and of its fall
TONE_S = 0.8
MARGIN_S = 0.25  # frames nearer to an end of the signal or to a glide's turning point are not scored
MAX_GLIDE_ERROR_CENTS = 100  # a frame with a larger error does not follow the glide
HARMONIC_AMPLITUDES = 1 / np.arange(1, 31)


def measure_precision(tracker: Callable[..., PitchTrack]) -> dict[str, float]:
    """Measure `tracker` on a glide in each of `GLIDE_BANDS_HZ`, and on a steady tone at each of `TONES_HZ`.

    Parameters
    ----------
    tracker : callable
        `tracker(recording, times, *, fmin, fmax)` returns a `PitchTrack`. For a checkpoint of our tracker, pass
        `functools.partial(METHODS["neural"], checkpoint=path)`.

    Returns
    -------
    dict
        `lag_ms_<low>_<high>` is `measure_glide_lag_ms` in each band, and `timing_error_ms` is the largest magnitude
        among those that are not NaN. `median_cents` and `max_cents` are the absolute errors over all frames of all
        tones that have an estimate, and `voiced_fraction` is the fraction of the tones' frames that are voiced.
    """
    lags_ms = {f"lag_ms_{low}_{high}": measure_glide_lag_ms(tracker, low, high) for low, high in GLIDE_BANDS_HZ}
    times = MARGIN_S + make_frame_times(TONE_S - 2 * MARGIN_S)
    tracks = [_track_contour(tracker, np.full(round(TONE_S * SR), f0_hz), times) for f0_hz in TONES_HZ]
    errors_cents = 1200 * np.abs(np.log2([track.f0_filled for track in tracks] / TONES_HZ[:, None]))
    return lags_ms | {
        "timing_error_ms": float(np.fmax.reduce(np.abs(list(lags_ms.values())))),
        "median_cents": float(np.nanmedian(errors_cents)),
        "max_cents": float(np.nanmax(errors_cents)),
        "voiced_fraction": float(np.mean([track.voiced for track in tracks])),
    }


def measure_glide_lag_ms(tracker: Callable[..., PitchTrack], low_hz: float, high_hz: float) -> float:
    """Measure the delay of the contour of `tracker` on a glide from `low_hz` to `high_hz` and back.

    A delay lowers the estimate on the rise and raises it on the fall. Each frame of the rise is compared with the
    frame of the fall that has the same F0, so a pitch bias cancels.

    Returns
    -------
    float
        The mean delay in ms; negative if the contour is early. NaN if fewer than half of the pairs of frames are
        within `MAX_GLIDE_ERROR_CENTS`.
    """
    cents_per_s = 1200 * np.log2(high_hz / low_hz) / SWEEP_S

    def compute_f0_hz(times: Floats) -> Floats:
        return high_hz * 2 ** (-cents_per_s * np.abs(times - SWEEP_S) / 1200)

    rise_times = MARGIN_S + make_frame_times(SWEEP_S - 2 * MARGIN_S)
    times = np.append(rise_times, SWEEP_S + rise_times)
    # The phase is a cumulative sum, so each F0 applies to the interval before its sample.
    track = _track_contour(tracker, compute_f0_hz((np.arange(2 * SWEEP_S * SR) - 0.5) / SR), times)
    rise_cents, fall_cents = np.split(1200 * np.log2(track.f0_filled / compute_f0_hz(times)), 2)
    fall_cents = fall_cents[::-1]
    is_tracked = np.maximum(np.abs(rise_cents), np.abs(fall_cents)) < MAX_GLIDE_ERROR_CENTS
    if is_tracked.mean() < 0.5:
        return np.nan
    return float(1000 * (fall_cents - rise_cents)[is_tracked].mean() / (2 * cents_per_s))


def _track_contour(tracker: Callable[..., PitchTrack], f0_hz: Floats, times: Floats) -> PitchTrack:
    """Run `tracker` at `times` (s) on a harmonic tone whose F0 at each 16 kHz sample is `f0_hz`."""
    tone = synthesise_harmonic_tone(f0_hz, HARMONIC_AMPLITUDES, np.zeros_like(HARMONIC_AMPLITUDES))
    return tracker(open_recording(normalise_peak(tone.astype(float), 0.5), SR), times, **SEARCH_RANGE)
