"""Compute F0 labels for corpora that have no reference, and measure the EGG-to-microphone delay.

Labels are arrays of shape (n_frames, 2): time (s), and F0 (Hz), which is 0 where unvoiced and NaN where unknown.
"""

import numpy as np
from scipy import linalg, ndimage, signal

from eggpro.audio import SR, Recording
from eggpro.metrics import GROSS_ERROR_RATIO
from eggpro.research.baselines.trackers import BASELINE_RANGE, track_dio, track_praat, track_reaper, track_swiftf0
from eggpro.track import IRREGULAR_CYCLE_CONFIDENCE, convert_cycles_to_track, make_frame_times
from eggpro.util.arrays import Bools, Floats, Ints, extract_frames

ENSEMBLE = (track_praat, track_dio, track_reaper, track_swiftf0)
MIN_AGREEING_TRACKERS = 3
AGREEMENT_TOLERANCE = 0.05  # relative difference of F0
MAINS_HZ = np.array([50, 60, 100, 120])  # hum, and its rectified form
MAINS_TOLERANCE = 0.04  # relative difference of F0
MIN_HUM_FRAMES = 10  # a decaying voice stays at one F0 for fewer
HUM_FRAME_LENGTH = SR // 40  # 25 ms
SPEECH_RANGE_DB = 25  # below the loudest frame
UNVERIFIED = "corpus, unverified"  # the `label_origin` of a reference that may be corrupt
MAX_CONFLICT_FRACTION = 0.3  # of the voiced frames; with more, a reference or an EGG counts as corrupt
EXCITATION_LAGS = np.arange(-SR // 1000, 3 * SR // 1000)  # samples after a closure: -1 to 3 ms
LPC_ORDER, LPC_HOP, LPC_FFT_SIZE = 18, 160, 1024
PRE_EMPHASIS = 0.97


def compute_cycle_labels(starts: Floats, ends: Floats, duration_s: float) -> Floats:
    """Label 10 ms frames from the glottal cycles between `starts` and `ends` (s).

    The labels are the frames of `eggpro.track_egg_pitch`, except that those of irregular cycles are unknown.
    """
    track = convert_cycles_to_track(starts, ends, make_frame_times(duration_s))
    f0_hz = np.where(track.confidence == IRREGULAR_CYCLE_CONFIDENCE, np.nan, np.nan_to_num(track.f0))
    return np.column_stack([track.times, f0_hz])


def compute_ensemble_labels(recording: Recording) -> Floats:
    """Label 10 ms frames by the consensus of the four trackers of `ENSEMBLE`.

    F0 is the median of the largest set of agreeing trackers, if that has three or more members. A frame is unvoiced
    if three trackers call it so or if it is mains hum, and otherwise unknown.
    """
    times = make_frame_times(recording.duration_s)
    estimates_hz = np.column_stack([tracker(recording, times, **BASELINE_RANGE).f0 for tracker in ENSEMBLE])
    pair_agrees = np.abs(estimates_hz[:, None, :] / estimates_hz[:, :, None] - 1) <= AGREEMENT_TOLERANCE
    in_largest_set = pair_agrees[np.arange(len(times)), pair_agrees.sum(axis=2).argmax(axis=1)]
    f0_hz = np.where(np.isnan(estimates_hz).sum(axis=1) >= MIN_AGREEING_TRACKERS, 0, np.nan)
    has_consensus = in_largest_set.sum(axis=1) >= MIN_AGREEING_TRACKERS
    f0_hz[has_consensus] = np.nanmedian(np.where(in_largest_set, estimates_hz, np.nan)[has_consensus], axis=1)
    f0_hz[_detect_hum(recording.read_samples(SR), times, estimates_hz)] = 0
    return np.column_stack([times, f0_hz])


def detect_loud_frames(speech: Floats, centres: Ints, frame_length: int) -> Bools:
    """Return whether the power of the frame at each of `centres` is within `SPEECH_RANGE_DB` of the maximum."""
    power = extract_frames(speech, centres, frame_length).var(axis=1)
    return power > power.max() * 10 ** (-SPEECH_RANGE_DB / 10)


def mask_conflicts(labels: Floats, ensemble_hz: Floats) -> Floats:
    """Return EGG-based `labels` with NaN where the ensemble's F0 contradicts them, as when electrodes lose contact.

    The two frames next to a voicing onset or offset stay unvoiced, since the EGG is more accurate there.
    """
    times, f0_hz = labels.T
    is_missed = ndimage.binary_erosion(f0_hz == 0, iterations=2)
    is_gross_error = (f0_hz > 0) & (np.abs(f0_hz - ensemble_hz) > GROSS_ERROR_RATIO * ensemble_hz)
    is_conflict = (ensemble_hz > 0) & (is_missed | is_gross_error)
    return np.column_stack([times, np.where(is_conflict, np.nan, f0_hz)])


def is_corrupt(labels: Floats, ensemble_hz: Floats) -> bool:
    """Return whether `labels` conflict with the ensemble's F0 in over `MAX_CONFLICT_FRACTION` of the voiced frames.

    A conflict is a different voicing decision or a gross error. Frames that are NaN in either array do not count.
    """
    is_voiced = labels[:, 1] + ensemble_hz > 0
    is_conflict = np.abs(labels[:, 1] - ensemble_hz) > GROSS_ERROR_RATIO * ensemble_hz
    return bool(is_conflict.sum() > MAX_CONFLICT_FRACTION * is_voiced.sum())


def compute_excitation_envelope(speech: Floats, closures: Floats) -> Floats:
    """Sum the normalised Hilbert envelope of the LPC residual at `EXCITATION_LAGS` over all `closures` (s).

    The sum has its maximum at the EGG-to-microphone delay.
    """
    if len(closures) == 0:
        return np.zeros(len(EXCITATION_LAGS))
    envelope = np.abs(signal.hilbert(_compute_lpc_residual(speech)))
    indices = np.round(closures * SR).astype(int)[:, None] + EXCITATION_LAGS
    segments = envelope.take(indices, mode="clip")
    return (segments / (segments.mean(axis=1, keepdims=True) + 1e-12)).sum(axis=0)


def _detect_hum(speech: Floats, times: Floats, estimates_hz: Floats) -> Bools:
    """Mark runs of quiet frames in which half of the trackers report `MAINS_HZ`. A voice at such an F0 is louder."""
    is_quiet = ~detect_loud_frames(speech, np.round(times * SR).astype(int), HUM_FRAME_LENGTH)
    is_mains = (np.abs(estimates_hz[..., None] / MAINS_HZ - 1) < MAINS_TOLERANCE).any(axis=2)
    is_seed = ndimage.binary_opening(is_quiet & (is_mains.mean(axis=1) >= 0.5), np.ones(MIN_HUM_FRAMES))
    return ndimage.binary_propagation(is_seed, mask=is_quiet & is_mains.any(axis=1))


def _compute_lpc_residual(speech: Floats) -> Floats:
    """Inverse-filter `speech` by linear predictive coding (LPC), with the autocorrelation method on 30 ms frames."""
    emphasised = signal.lfilter([1, -PRE_EMPHASIS], 1, speech)
    frames = extract_frames(emphasised, np.arange(LPC_HOP // 2, len(speech) + LPC_HOP, LPC_HOP), 3 * LPC_HOP)
    power_spectra = np.abs(np.fft.rfft(frames * np.hanning(3 * LPC_HOP), LPC_FFT_SIZE)) ** 2
    autocorrelations = np.fft.irfft(power_spectra)[:, : LPC_ORDER + 1]
    autocorrelations[:, 0] = autocorrelations[:, 0] * 1.0001 + 1e-12  # regularisation
    filters = (np.append(1, -linalg.solve_toeplitz(row[:-1], row[1:])) for row in autocorrelations)
    residuals = [np.convolve(frame, taps)[LPC_HOP : 2 * LPC_HOP] for frame, taps in zip(frames, filters)]
    return np.concatenate(residuals)[: len(speech)]
