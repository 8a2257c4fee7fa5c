"""Implement the steps of PRO, which classifies each frame's pitch as low or high and corrects octave errors.

Ensemble empirical mode decomposition (EEMD) splits the speech into modes, and PEFAC estimates the F0 of the first four.
The two estimates that agree best with the others decide on which side of 200 Hz the frame lies. Another estimator's F0
is then shifted by octaves into that region. `eggpro.pitch.systems` combines the steps, and notebook 05 explains them.

References
----------
Queiroz and Coelho, "Noisy speech based temporal decomposition to improve fundamental frequency estimation", 2021. The
equation numbers are theirs. Equations 3 to 8 are reconstructed from the paper's prose: see docs/interpretations.md.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eggpro.audio import SR
from eggpro.util.arrays import Bools, Floats

MODE_COUNT = 4
MIN_F0_HZ, BOUNDARY_HZ, MAX_F0_HZ = 50.0, 200.0, 400.0
VOICING_FRAME_S = 0.03
NOISE_FLOOR_PERCENTILE = 2  # of the frame energies


def compute_consensus_f0(mode_pitches: Floats, *, distance_frames: int = 1) -> Floats:
    """Average the F0 of the two modes with the smallest summed distance to all others (equations 3 to 5).

    Parameters
    ----------
    mode_pitches : ndarray, shape (n_frames, n_modes)
        F0 in Hz (equation 3). A silent mode is NaN, and is excluded.
    distance_frames : int
        Consecutive frames over which the distances are averaged.

    Returns
    -------
    ndarray, shape (n_frames,)
        F0 in Hz, which equation 6 compares with the threshold.

    Examples
    --------
    >>> compute_consensus_f0(np.array([[110.0, 112, 220, 108]]))
    array([111.])
    """
    f0, other_f0 = mode_pitches[:, :, None], mode_pitches[:, None, :]
    distances = np.nansum(np.abs(f0 - other_f0) / (f0 + other_f0), axis=2)  # equation 4; row sums of equation 5
    padded = np.pad(distances, ((distance_frames // 2, (distance_frames - 1) // 2), (0, 0)), "symmetric")
    distances = sliding_window_view(padded, distance_frames, axis=0).mean(axis=2)
    distances = np.where(np.isnan(mode_pitches), np.inf, distances.round(9))  # rounded, so ties go to the lower mode
    selected_modes = distances.argsort(axis=1, kind="stable")[:, :2]
    first_f0, second_f0 = np.take_along_axis(mode_pitches, selected_modes, axis=1).T
    return np.where(np.isnan(second_f0), first_f0, (first_f0 + second_f0) / 2)


def shift_into_region(f0: Floats, is_high: Bools) -> Floats:
    """Shift F0 by octaves into 50 to 200 Hz in low frames (equation 7), and 200 to 400 Hz in high ones (equation 8).

    Parameters
    ----------
    f0 : ndarray
        Candidates in Hz, of any shape.
    is_high : ndarray of bool
        The decision of equation 6. It broadcasts to the shape of `f0`.

    Returns
    -------
    ndarray
        The corrected candidates in Hz, with the shape of `f0`.

    Examples
    --------
    >>> shift_into_region(np.array([130.0, 130, 300, 300]), np.array([False, True, False, True]))
    array([130., 260., 150., 300.])
    """
    f0 = f0 * 2 ** np.ceil(np.log2(MIN_F0_HZ / f0)).clip(0)
    low_f0 = f0 / 2 ** np.ceil(np.log2(f0 / BOUNDARY_HZ)).clip(0)
    high_f0 = f0 / 2 ** np.ceil(np.log2(f0 / MAX_F0_HZ)).clip(-2)
    return np.where(is_high, high_f0, low_f0)


def detect_voicing(
    speech: Floats, times: Floats, *, range_db: float, max_crossing_rate: float, floor_fraction: float | None = None
) -> Bools:
    """Detect voicing from the energy and the zero-crossing rate of 30 ms frames. The paper gives no thresholds.

    Parameters
    ----------
    speech : ndarray, shape (n_samples,)
        Speech at 16 kHz.
    times : ndarray, shape (n_frames,)
        Frame centres in seconds.
    range_db : float
        A voiced frame's energy is within this many dB of the maximum over all frames.
    max_crossing_rate : float
        A voiced frame has fewer zero crossings per second than this, and at least one.
    floor_fraction : float, optional
        A voiced frame's energy also exceeds the noise floor by this fraction of the range in dB from that floor to the
        maximum, so the threshold follows the SNR. None suits a signal without pauses, which has no noise floor.

    Returns
    -------
    ndarray of bool, shape (n_frames,)
        True for voiced frames.
    """
    edges_s = np.array([times - VOICING_FRAME_S / 2, times + VOICING_FRAME_S / 2])
    starts, stops = np.round(edges_s * SR).astype(int).clip(0, len(speech) - 1)
    speech = speech - speech.mean()
    cumulative_energy = np.cumsum(speech**2)
    cumulative_crossings = np.cumsum(np.diff(speech > 0, prepend=False))
    energy = cumulative_energy[stops] - cumulative_energy[starts]
    crossing_counts = cumulative_crossings[stops] - cumulative_crossings[starts]
    threshold = energy.max() * 10 ** (-range_db / 10)
    if floor_fraction is not None:
        noise_floor = np.percentile(energy, NOISE_FLOOR_PERCENTILE)
        threshold = max(threshold, noise_floor ** (1 - floor_fraction) * energy.max() ** floor_fraction)
    return (energy > threshold) & (crossing_counts > 0) & (crossing_counts < max_crossing_rate * VOICING_FRAME_S)
