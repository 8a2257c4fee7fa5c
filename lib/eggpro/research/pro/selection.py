"""The DCNN baseline's selection among F0 candidates (PRO, equations 9 to 11), reconstructed from a summary.

`dcnn.Dcnn` gives the probability that a frame is high.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, signal

from eggpro.audio import SR
from eggpro.pitch import pro
from eggpro.pitch.viterbi import decode_viterbi
from eggpro.track import PitchTrack
from eggpro.util.arrays import Floats, divide_or_fill, extract_frames, make_batch_slices
from eggpro.util.jit import compile_kernel

FRAME_LENGTH, FFT_SIZE = 960, 4096  # samples
BINS = slice(13, 564)  # 50 to 2200 Hz
FREQUENCIES_HZ = np.fft.rfftfreq(FFT_SIZE, 1 / SR)[BINS]
CANDIDATE_FACTORS = np.array([1, 1 / 4, 1 / 3, 1 / 2, 2, 3, 4])  # of the estimator's F0
PEAK_COUNT = 5
MIN_PEAK_HEIGHT = 1e-3  # of the frame's largest power, or -30 dB
MIN_PEAK_DISTANCE = 11  # bins, or 40 Hz rounded up
COMB_STEP = 1e-3
COMB_RATIOS = np.arange(0, 16, COMB_STEP)  # frequency over F0; the comb is flat beyond
COMB = 0.5 + 0.5 * np.cos(2 * np.pi * COMB_RATIOS) * np.exp(-COMB_RATIOS)


@dataclass(frozen=True)
class FrameFeatures:
    """The inputs of `select_candidates` that do not depend on the estimator."""

    power: Floats  # shape (n_frames, n_bins), at `FREQUENCIES_HZ`; each row sums to 1
    peaks_hz: Floats  # shape (n_frames, PEAK_COUNT): the lowest spectral peaks, padded with NaN
    high_probability: Floats  # shape (n_frames,)


def extract_features(speech: Floats, times: Floats, classify: Callable[[Floats, Floats], Floats]) -> FrameFeatures:
    """Compute the power spectrum, the lowest spectral peaks and the low/high probability of each frame.

    Parameters
    ----------
    speech : ndarray, shape (n_samples,)
        Speech at 16 kHz.
    times : ndarray, shape (n_frames,)
        Frame centres, in seconds.
    classify : callable
        Takes `speech` and `times`, and returns each frame's probability that F0 is above 200 Hz.
    """
    centres, power = np.round(times * SR).astype(int), np.empty((len(times), len(FREQUENCIES_HZ)))
    for batch in make_batch_slices(len(times), 32):
        frames = (extract_frames(speech, centres[batch], FRAME_LENGTH) * np.hanning(FRAME_LENGTH)).astype(np.float32)
        power[batch] = np.abs(fft.rfft(frames, FFT_SIZE)[:, BINS]) ** 2
    return FrameFeatures(
        power=divide_or_fill(power, power.sum(axis=1, keepdims=True)),
        peaks_hz=_find_lowest_peaks(power),
        high_probability=classify(speech, times),
    )


def select_candidates(
    track: PitchTrack, features: FrameFeatures, *, weight: float = 1.0, alpha: float = 0.5
) -> PitchTrack:
    """Replace each frame's F0 by a multiple or submultiple in the region that the DCNN predicts.

    A good candidate matches the spectral peaks and a comb filter, and is near those of the adjacent frames. The cost
    of equation 11 is minimised over each run of voiced or of unvoiced frames.

    Parameters
    ----------
    track : PitchTrack
        An estimator's track. It is returned unchanged if `f0_filled` has a NaN.
    features : FrameFeatures
        The features at `track.times`.
    weight, alpha : float
        The regularisation parameters lambda and alpha of equation 11.

    References
    ----------
    Queiroz and Coelho, "Noisy Speech Based Temporal Decomposition to Improve Fundamental Frequency Estimation", 2021.
    """
    if np.isnan(track.f0_filled).any():
        return track
    high_probability = features.high_probability[:, None]
    candidates_hz = track.f0_filled[:, None] * CANDIDATE_FACTORS
    is_in_range = (candidates_hz >= pro.MIN_F0_HZ) & (candidates_hz <= pro.MAX_F0_HZ)
    is_allowed = is_in_range & ((candidates_hz > pro.BOUNDARY_HZ) == (high_probability > 0.5))
    is_allowed[:, 0] |= ~is_allowed.any(axis=1)  # with no candidate in the region, keep the estimator's F0

    scores = _apply_comb_filter(features.power, candidates_hz * is_allowed) / alpha + (CANDIDATE_FACTORS == 1)
    has_peaks = ~np.isnan(features.peaks_hz[:, :1])
    scores += has_peaks / (compute_peak_deviation(features.peaks_hz, candidates_hz) + 0.1)  # finite at a perfect match
    confidence = np.maximum(high_probability, 1 - high_probability)
    observation_costs = np.where(is_allowed, weight / (confidence * scores + 1e-9), np.inf)

    log_f0, is_same_run = np.log(candidates_hz), track.voiced[1:] == track.voiced[:-1]
    transition_costs = np.abs(log_f0[:-1, :, None] - log_f0[1:, None, :]) * is_same_run[:, None, None]
    path = decode_viterbi(observation_costs, transition_costs)
    return replace(track, f0_filled=track.f0_filled * CANDIDATE_FACTORS[path])


def compute_peak_deviation(peaks_hz: Floats, candidates_hz: Floats) -> Floats:
    """Compute equation 9: the relative distance of the spectral peaks from each candidate's first harmonics.

    Parameters
    ----------
    peaks_hz : ndarray, shape (n_frames, PEAK_COUNT)
        NaN entries are ignored.
    candidates_hz : ndarray, shape (n_frames, n_candidates)

    Returns
    -------
    ndarray, shape (n_frames, n_candidates)
    """
    relative_errors = peaks_hz[:, None, :] / (candidates_hz[:, :, None] * np.arange(1, PEAK_COUNT + 1)) - 1
    return np.sqrt(np.nansum(relative_errors**2, axis=2))


def _find_lowest_peaks(power: Floats) -> Floats:
    """Return `FrameFeatures.peaks_hz`. Of two peaks within `MIN_PEAK_DISTANCE`, the higher is kept."""
    # One call on all frames is faster than one for each. The padding separates them, and neither it nor the first or
    # last bin can reach its minimum height.
    padded = np.pad(power, ((0, 0), (0, MIN_PEAK_DISTANCE)))
    min_heights = np.full(padded.shape, np.inf)
    min_heights[:, 1 : power.shape[1] - 1] = MIN_PEAK_HEIGHT * power.max(axis=1, keepdims=True)
    indices, _ = signal.find_peaks(padded.ravel(), height=min_heights.ravel(), distance=MIN_PEAK_DISTANCE)
    frames, bins = np.unravel_index(indices, padded.shape)
    peaks_hz = np.full(power.shape, np.nan)
    peaks_hz[frames, bins] = FREQUENCIES_HZ[bins]
    return np.sort(peaks_hz)[:, :PEAK_COUNT]


@compile_kernel
def _apply_comb_filter(power: Floats, candidates_hz: Floats) -> Floats:
    """Compute equation 10 for each candidate; 0 for a candidate of 0 Hz."""
    responses = np.zeros(candidates_hz.shape)
    for (frame, candidate), f0_hz in np.ndenumerate(candidates_hz):
        if f0_hz > 0:
            total, steps_per_hz = 0.0, 1 / (f0_hz * COMB_STEP)
            for k in range(len(FREQUENCIES_HZ)):
                total += power[frame, k] * COMB[min(int(FREQUENCIES_HZ[k] * steps_per_hz + 0.5), len(COMB) - 1)]
            responses[frame, candidate] = total
    return responses
