"""Use a recorded electroglottograph (EGG) signal as the reference for a pitch track or for an estimated EGG."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eggpro import metrics
from eggpro.api.cycles import measure_cycles
from eggpro.api.validation import select_sample_rate, validate_hop, validate_times
from eggpro.audio import SR, AudioLike, open_recording
from eggpro.egg.cycles import Cycles
from eggpro.egg.filters import apply_highpass
from eggpro.reconstruction import Reconstruction
from eggpro.track import PitchTrack, convert_cycles_to_track, make_frame_times
from eggpro.util.arrays import divide_or_fill, slice_with_padding

REFERENCE_FMIN_HZ = 40.0  # that of `find_cycles`, which makes the pipeline's references
MAX_LAG_S = 0.05
MAX_DURATION_DIFFERENCE_S = 0.05  # a codec may pad its last frame


def track_egg_pitch(
    egg: AudioLike, *, sr: float | None = None, hop_s: float = 0.01, times: ArrayLike | None = None, **options: Any
) -> PitchTrack:
    """Compute a reference pitch track from the glottal cycles of a recorded EGG.

    A frame is voiced if it lies inside a cycle, and its period is interpolated between the centres of the cycles.

    Parameters
    ----------
    egg : path or array_like, shape (n_samples,) or (n_samples, n_channels)
        The EGG, of either polarity. It may be clipped, or be the derivative (dEGG).
    sr : int, optional
        Sample rate in Hz. Required for an array, and rejected for a file.
    hop_s : float
        Seconds between frame centres. The first frame is at time 0.
    times : array_like, shape (n_frames,), optional
        Frame centres in seconds, in ascending order; overrides `hop_s`. Frames outside the recording are unvoiced.
    **options
        `channel`, `fmin`, `fmax`, `polarity`, `closures` and `force`, as for `egg_cycles`. `fmin` defaults to 40 Hz.

    Returns
    -------
    PitchTrack
        The confidence is 0 where unvoiced, 0.5 in a cycle whose period differs from an adjacent one by a ratio of over
        1.35 (creak, or a missed closure), and otherwise 1.

    Raises
    ------
    ValueError
        If the signal has cycles that are not an EGG's, as a microphone signal does, unless `force` is true.

    Examples
    --------
    >>> contact = np.interp((100 * np.arange(16_000) / 16_000) % 1, [0, 0.03, 0.35, 0.48, 1], [0, 1, 0.8, 0, 0])
    >>> track_egg_pitch(contact, sr=16_000, times=[0.25, 0.5]).f0.round()
    array([100., 100.])
    """
    cycles = _measure_reference(egg, sr, **options)
    if times is None:
        times = make_frame_times(cycles.seconds, validate_hop(hop_s, cycles.recording.sr))
    return convert_cycles_to_track(cycles.starts, cycles.ends, validate_times(times))


def score_egg(
    reference: AudioLike,
    estimate: Reconstruction | AudioLike,
    *,
    sr: float | None = None,
    lag_s: float = 0.0,
    **options: Any,
) -> metrics.EggScores:
    """Score an estimated EGG and its closures against a recorded EGG, by the conventions of `eggpro.metrics`.

    The waveforms are correlated at 16 kHz, after the reference is given rising closures, high-passed at 50 Hz and
    delayed by `lag_s`. The estimate is neither inverted nor filtered, and no lag is fitted.

    Parameters
    ----------
    reference : path or array_like, shape (n_samples,) or (n_samples, n_channels)
        The recorded EGG, unfiltered and of either polarity.
    estimate : Reconstruction, path or array_like, shape (n_samples,)
        An EGG of the same duration, with rising closures. A `Reconstruction` supplies its closures, and those of a
        signal are detected.
    sr : int, optional
        Sample rate of the arrays in Hz. A file or a `Reconstruction` declares its own.
    lag_s : float
        The delay of the estimate in seconds, from -0.05 to 0.05. Use one value for a whole corpus, since it depends
        on the distance of the microphone.
    **options
        For the reference, as in `track_egg_pitch`.

    Returns
    -------
    EggScores
        `ppmcc`, `identification_rate`, `timing_bias_s` and `timing_spread_s`. All are NaN for a reference without
        cycles. For a clipped EGG or a dEGG, `ppmcc` is NaN with a warning, unless `force` is true.

    Raises
    ------
    ValueError
        If the durations differ, or if `track_egg_pitch` would reject the reference.

    References
    ----------
    PPMCC is the measure of Feng et al. (arXiv:2508.08924). docs/scoring.md defines each score.

    Examples
    --------
    >>> contact = np.interp((100 * np.arange(16_000) / 16_000) % 1, [0, 0.03, 0.35, 0.48, 1], [0, 1, 0.8, 0, 0])
    >>> scores = score_egg(contact, np.roll(contact, 8), sr=16_000)
    >>> print(f"{scores.identification_rate:.0%} identified, {1000 * scores.timing_bias_s:.1f} ms late")
    100% identified, 0.5 ms late
    """
    if not abs(lag_s) <= MAX_LAG_S:
        raise ValueError(f"lag_s is in seconds (0.001 is 1 ms), and must be within {MAX_LAG_S} of 0; got {lag_s}.")
    cycles = _measure_reference(reference, select_sample_rate(reference, sr), **options)
    if isinstance(estimate, Reconstruction):
        recording, closures_s = open_recording(estimate.egg, estimate.sr), estimate.closures
    else:
        detected = measure_cycles(estimate, sr=select_sample_rate(estimate, sr), fmin=REFERENCE_FMIN_HZ)
        recording, closures_s = detected.recording, detected.closures
    if abs(recording.duration_s - cycles.seconds) > MAX_DURATION_DIFFERENCE_S:
        raise ValueError(
            "reference and estimate must have the same duration; "
            f"got {cycles.seconds:.3f} s and {recording.duration_s:.3f} s."
        )
    samples, delay = recording.read_samples(SR), round(lag_s * SR)
    target = apply_highpass(cycles.recording.read_samples(SR), SR) * (1 if cycles.polarity == "rising" else -1)
    counts = metrics.count_closure_errors(cycles.closures + lag_s, closures_s)
    ppmcc = metrics.compute_ppmcc(slice_with_padding(target, -delay, len(samples) - delay), samples)
    if is_distorted := cycles.warning_message is not None and not options.get("force"):
        warnings.warn(
            f"reference ({cycles.recording.name}) is clipped or is a derivative (dEGG), so only its closures are "
            "scored. ppmcc is NaN unless you pass force=True.",
            stacklevel=2,
        )
    return metrics.EggScores(
        ppmcc=np.nan if is_distorted or len(cycles.starts) == 0 else ppmcc,
        identification_rate=float(divide_or_fill(counts["identified"], counts["cycles"], np.nan)),
        timing_bias_s=float(divide_or_fill(counts["error_ms"], counts["identified"], np.nan)) / 1000,
        timing_spread_s=float(np.sqrt(divide_or_fill(counts["squared_ms"], counts["identified"], np.nan))) / 1000,
    )


def _measure_reference(
    egg: AudioLike, sr: float | None, *, fmin: float = REFERENCE_FMIN_HZ, force: bool = False, **options: Any
) -> Cycles:
    """Return `measure_cycles`. Unless `force` is true, raise `ValueError` if the signal is not an EGG."""
    cycles = measure_cycles(egg, sr=sr, fmin=fmin, **options)
    if not force and not cycles.is_egg:
        raise ValueError(
            f"{cycles.recording.name} does not look like an EGG. Check that channel= selects the EGG, or pass "
            "force=True to use this signal as a reference anyway."
        )
    return cycles
