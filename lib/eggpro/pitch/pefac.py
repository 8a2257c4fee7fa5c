"""Implement PEFAC at 16 kHz, as VOICEBOX's `v_fxpefac` computes it, including its departures from the paper."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
import scipy  # imports each subpackage on first use
from numpy.lib.stride_tricks import sliding_window_view

from eggpro.audio import SR, Recording
from eggpro.pitch.preprocessing import preprocess_speech
from eggpro.pitch.viterbi import decode_viterbi
from eggpro.track import PitchTrack, fill_gaps
from eggpro.util.arrays import Floats, divide_or_fill, make_batch_slices, slice_with_padding

Mixture = tuple[tuple[float, ...], ...]

FRAME_LENGTH, HOP, FFT_SIZE = 1448, 160, 8192
WINDOW = 0.54 + 0.46 * np.cos(np.pi * (2 * np.arange(FRAME_LENGTH) + 1 - FRAME_LENGTH) / FRAME_LENGTH)
LOG_AXIS_HZ = 10 * 400 ** (np.arange(803) / 802)  # the bands' centres, and the outer edge at each end
CENTRES_HZ = LOG_AXIS_HZ[1:-1]
MAX_GLOBAL_AVERAGE_S = 7  # a shorter signal has one average spectrum, and a longer one a moving average
AVERAGE_RADIUS = 150  # frames
SMOOTHING_RADIUS = 10  # bands
CANDIDATE_COUNT = 3
MIN_PEAK_DISTANCE_HZ = 5  # converted to bands at the lowest candidate, so it is in effect a frequency ratio
MEDIAN_FRAMES = 200

# The remaining constants are those that S. Gonzalez and M. Brookes fitted, as VOICEBOX has them.
# Gaussian mixtures over the two voicing features. Columns: weight, two means, variance, covariance, variance.
UNVOICED_MIXTURE = (
    (0.1461799, 13.38533, 0.4199435, 0.4575519, 0.002619074, 0.01262138),
    (0.3269458, 12.23505, 0.1496836, 0.7547719, 0.008568089, 0.001933864),
    (0.2632178, 12.76646, 0.2581733, 0.5770533, 0.003561592, 0.00527957),
    (0.02331986, 13.69822, 0.6893078, 0.3576287, 0.01388739, 0.04742106),
    (0.06360947, 9.804372, 0.02786567, 0.9049906, 0.01033191, 0.0001887114),
    (0.1767271, 11.03848, 0.07711229, 0.637969, 0.009936445, 0.0007082946),
)
VOICED_MIXTURE = (
    (0.1391365, 15.36667, 0.8961554, 0.196497, -0.002605404, 0.05495016),
    (0.221577, 13.52718, 0.4809653, 0.6054919, 0.007776652, 0.01899244),
    (0.2214025, 13.95531, 0.8901121, 0.5944617, 0.0485788, 0.03511229),
    (0.1375109, 14.56318, 0.6767258, 0.3871268, 0.0292966, 0.02046839),
    (0.1995124, 14.59449, 1.190709, 0.3377683, 0.02839657, 0.04756354),
    (0.08086066, 13.11096, 0.2861982, 1.00439, 0.03595795, 0.006737475),
)

# The long-term average spectrum of speech (Byrne et al. 1994), as an analogue filter in rad/s
SPEECH_GAIN = 19720493.192959
SPEECH_ZEROS = [
    0.0,
    0.0,
    0.0,
    -22550.637578954,
    -11319.635610404 + 70239.177107659j,
    -11319.635610404 - 70239.177107659j,
]
SPEECH_POLES = [
    -253.31327846696 + 672.10855509952j,
    -253.31327846696 - 672.10855509952j,
    -1299.1885437118 + 2301.2064056419j,
    -1299.1885437118 - 2301.2064056419j,
    -10646.952627978 + 68290.702816027j,
    -10646.952627978 - 68290.702816027j,
    -147307.51763333,
]

# Costs of the path through the candidates. A slope is the relative change of F0 per second.
MEDIAN_WEIGHT = 0.825
SLOPE_WEIGHT = 0.01868
MEAN_SLOPE = -0.4238
MAX_SQUARED_SLOPE_ERROR = 0.006773
MISSING_COST = 98.9


@dataclass(frozen=True)
class Pefac:
    """Hold PEFAC's track and its intermediate results."""

    track: PitchTrack  # its confidence is the probability of voicing
    candidates: Floats  # (n_frames, 3), Hz, in descending order of amplitude; 0 where there is none
    amplitudes: Floats  # (n_frames, 3), the harmonic filter's response at each candidate
    features: Floats  # (n_frames, 2), the input of the voicing classifier
    median_f0: Floats  # (n_frames,), Hz; the path is penalised for deviating from it


def compute_pefac(speech: Floats, *, fmin: float = 60.0, fmax: float = 400.0) -> Pefac:
    """Estimate F0 and the probability of voicing every 10 ms with PEFAC.

    Each frame's power spectrum is mapped to a logarithmic frequency axis and normalised to the average spectrum of
    speech, which attenuates narrow-band noise. On that axis the harmonics of every F0 have the same spacing, so one
    comb filter detects them. A Viterbi search through the filter's three highest peaks per frame gives F0.

    Parameters
    ----------
    speech : ndarray, shape (n_samples,)
        Speech at 16 kHz. The FFT, which is most of the work, has the precision of this array.
    fmin, fmax : float
        Search range in Hz.

    Returns
    -------
    Pefac
        The track, whose first frame is at 45 ms, and the intermediate results.

    References
    ----------
    Gonzalez and Brookes, "PEFAC - a pitch estimation algorithm robust to high levels of noise", IEEE/ACM TASLP 22(2),
    2014. PRO applies it to each mode, for its equation 3.
    """
    power = _compute_band_power(slice_with_padding(speech, 0, max(len(speech), FRAME_LENGTH + HOP)))
    times = (np.arange(len(power)) * HOP + (FRAME_LENGTH + 1) / 2) / SR
    power = _normalise_spectra(power, use_global_average=times[-1] < MAX_GLOBAL_AVERAGE_S)
    pitches, filter_matrix = _build_harmonic_filter(fmin, fmax)
    candidates, amplitudes = _find_candidates(power @ filter_matrix, pitches)

    mean_power = power.mean(axis=1)
    features = np.column_stack([np.log(mean_power + 1e-300), 0.001 * amplitudes.sum(axis=1) / (mean_power + 175_000)])
    log_odds = _compute_log_density(features, VOICED_MIXTURE) - _compute_log_density(features, UNVOICED_MIXTURE)
    voicing = np.where(candidates[:, 0] == 0, 0, scipy.special.expit(log_odds))

    median_f0 = _compute_median_f0(candidates[:, 0], voicing)
    f0 = fill_gaps(times, _select_f0(candidates, amplitudes, median_f0))
    return Pefac(PitchTrack(times, f0, voicing > 0.5, voicing), candidates, amplitudes, features, median_f0)


def estimate_pitch(recording: Recording, times: Floats, *, fmin: float, fmax: float) -> PitchTrack:
    """Run `compute_pefac` on `recording` from `fmin` to `fmax` (Hz), and interpolate its track to `times` (s)."""
    return compute_pefac(preprocess_speech(recording.read_samples(SR)), fmin=fmin, fmax=fmax).track.at(times)


def _compute_band_power(speech: Floats) -> Floats:
    """Return the power spectrogram at `CENTRES_HZ`, shape (n_frames, n_bands)."""
    frames = sliding_window_view(speech, FRAME_LENGTH)[::HOP]
    filterbank, window = _build_filterbank(speech.dtype), WINDOW.astype(speech.dtype)
    power, buffer = np.empty((len(frames), len(CENTRES_HZ))), np.zeros((32, FFT_SIZE), speech.dtype)
    for rows in make_batch_slices(len(frames), len(buffer)):
        batch = buffer[: rows.stop - rows.start]  # reused, which is faster than the padding in `rfft`
        np.multiply(frames[rows], window, out=batch[:, :FRAME_LENGTH])
        spectra = scipy.fft.rfft(batch)[:, : filterbank.shape[1]]
        power[rows] = (filterbank @ np.square(np.abs(spectra)).T).T
    return power


@cache
def _build_filterbank(dtype: np.dtype[Any]) -> Any:
    """Return the sparse matrix from FFT bins, through a linear axis with 5 Hz steps, to `CENTRES_HZ`.

    Its shape is (n_bands, n_bins). As in VOICEBOX, the second mapping takes those steps to be 8000 / 1601 Hz.
    """
    to_linear = _build_axis_mapping(np.arange(-1, 2054) * SR / FFT_SIZE, 5.0 * np.arange(-1, 802))
    to_logarithmic = _build_axis_mapping(np.arange(-1, 802) * 8000 / 1601, LOG_AXIS_HZ)
    return (to_linear @ to_logarithmic * _compute_cell_widths(CENTRES_HZ)).T.tocsr().astype(dtype)


def _build_axis_mapping(input_axis: Floats, output_axis: Floats) -> Any:
    """Return the sparse matrix of the overlap integrals of triangular bands on two axes; each column sums to 1.

    An axis lists the bands' centres, and the outer edge at each end. The triangles are linear B-splines. Their products
    are piecewise quadratic, so Simpson's rule is exact.
    """
    breakpoints = np.sort(np.concatenate([input_axis, output_axis]))
    widths = np.diff(breakpoints)
    points = np.concatenate([breakpoints[:-1], breakpoints[:-1] + widths / 2, breakpoints[1:]])
    simpson_weights = np.concatenate([widths, 4 * widths, widths])
    input_bands, output_bands = (
        scipy.interpolate.BSpline.design_matrix(points.clip(axis[0], axis[-1]), np.pad(axis, 1, "edge"), 1)[:, 1:-1]
        for axis in (input_axis, output_axis)
    )
    overlaps = (input_bands.T * simpson_weights) @ output_bands
    return overlaps * (1 / overlaps.sum(axis=0))


def _compute_cell_widths(points: Floats) -> Floats:
    """Return half the distance between each point's neighbours; an end point counts as its own outer neighbour."""
    gaps = np.diff(points, prepend=points[0], append=points[-1])
    return (gaps[1:] + gaps[:-1]) / 2


def _normalise_spectra(power: Floats, *, use_global_average: bool) -> Floats:
    """Scale `power` so that its smoothed average, over all frames or over 3 s, is the average spectrum of speech."""
    smoothing_matrix, target_power = _build_smoothing_matrix(), _compute_speech_spectrum()
    if use_global_average:
        return power * divide_or_fill(target_power, power.mean(axis=0) @ smoothing_matrix)
    normalised, frames = np.empty_like(power), np.arange(len(power))
    # A running sum, as in `scipy.ndimage.uniform_filter1d`, would lose a quiet segment to rounding.
    for rows in make_batch_slices(len(power), AVERAGE_RADIUS):
        context = slice(max(rows.start - AVERAGE_RADIUS, 0), rows.stop + AVERAGE_RADIUS)
        is_near = np.abs(frames[rows, None] - frames[context]) <= AVERAGE_RADIUS
        average_power = (is_near / is_near.sum(axis=1, keepdims=True)) @ power[context]
        normalised[rows] = power[rows] * divide_or_fill(target_power, average_power @ smoothing_matrix)
    return normalised


@cache
def _build_smoothing_matrix() -> Any:
    """Return the sparse matrix of a moving average over the bands, whose window shrinks symmetrically at the ends."""
    bands = np.arange(len(CENTRES_HZ))
    radii = np.minimum(SMOOTHING_RADIUS, np.minimum(bands, bands[::-1]))
    return scipy.sparse.csr_array((np.abs(bands[:, None] - bands) <= radii) / (2 * radii + 1))


@cache
def _compute_speech_spectrum() -> Floats:
    """Return the long-term average power of speech in each band."""
    _, response = scipy.signal.freqs_zpk(SPEECH_ZEROS, SPEECH_POLES, SPEECH_GAIN, worN=2 * np.pi * CENTRES_HZ)
    return np.abs(response) ** 2 * _compute_cell_widths(CENTRES_HZ)


@lru_cache(maxsize=8)
def _build_harmonic_filter(fmin: float, fmax: float) -> tuple[Floats, Floats]:
    """Return the band centres (Hz) in the search range, and a matrix with the comb filter for each as a column."""
    origin = np.argmax(3 * CENTRES_HZ[0] < CENTRES_HZ)
    ratios = CENTRES_HZ / CENTRES_HZ[origin]
    tap_indices = np.flatnonzero((ratios > 0.5) & (ratios < 10.5))
    taps = 1 / (1.8 - np.cos(2 * np.pi * ratios[tap_indices]))
    taps -= np.average(taps, weights=_compute_cell_widths(ratios[tap_indices]))
    pitch_indices = np.flatnonzero((fmin < CENTRES_HZ) & (fmax > CENTRES_HZ))
    offsets = np.arange(len(CENTRES_HZ))[:, None] - pitch_indices
    return CENTRES_HZ[pitch_indices], np.interp(offsets, tap_indices - origin, taps / taps.max(), left=0, right=0)


def _find_candidates(responses: Floats, pitches: Floats) -> tuple[Floats, Floats]:
    """Return the frequencies (Hz) and amplitudes of each frame's highest peaks, shape (n_frames, CANDIDATE_COUNT)."""
    # Infinite separators let one call search all frames, and keep the ends of a frame from being peaks.
    separated = np.pad(responses, ((0, 0), (0, 1)), constant_values=np.inf).ravel()
    peaks, _ = scipy.signal.find_peaks(separated, height=(None, np.finfo(float).max))
    min_distance = MIN_PEAK_DISTANCE_HZ / (pitches[1] - pitches[0])
    while True:  # unlike `distance` in `find_peaks`, VOICEBOX removes the lower peak of all close pairs at once
        (frames, bands), heights = np.divmod(peaks, len(pitches) + 1), separated[peaks]
        pairs = np.flatnonzero((np.diff(frames) == 0) & (np.diff(bands) <= min_distance))
        if len(pairs) == 0:
            break
        peaks = np.delete(peaks, np.where(heights[pairs + 1] <= heights[pairs], pairs + 1, pairs))
    order = np.lexsort((-heights, frames))  # `frames` is already sorted, so this order leaves it unchanged
    ranks = np.arange(len(frames)) - np.searchsorted(frames, frames)
    keep_mask = ranks < CANDIDATE_COUNT
    candidates, amplitudes = np.zeros((2, len(responses), CANDIDATE_COUNT))
    candidates[frames[keep_mask], ranks[keep_mask]] = pitches[bands[order[keep_mask]]]
    amplitudes[frames[keep_mask], ranks[keep_mask]] = heights[order[keep_mask]]
    return candidates, amplitudes


def _compute_log_density(features: Floats, mixture: Mixture) -> Floats:
    """Return the log density of each row of `features` under a Gaussian `mixture`."""
    return np.logaddexp.reduce([np.log(weight) + normal.logpdf(features) for weight, normal in _build_mixture(mixture)])


@cache
def _build_mixture(mixture: Mixture) -> list[tuple[float, Any]]:
    """Return the weight and the distribution of each component of `mixture`."""
    return [
        (weight, scipy.stats.multivariate_normal([mean_x, mean_y], [[xx, xy], [xy, yy]]))
        for weight, mean_x, mean_y, xx, xy, yy in mixture
    ]


def _compute_median_f0(strongest_f0: Floats, voicing: Floats) -> Floats:
    """Return the median of `strongest_f0` over the voiced frames of a 2 s window; 0 if there are none.

    As in VOICEBOX, every window uses the voicing mask of the first 2 s.
    """
    for threshold in (0.6, 0.5, 0.4, 0.3):
        voiced_indices = np.flatnonzero(voicing[:MEDIAN_FRAMES] > threshold)
        if len(voiced_indices):
            starts = np.maximum(np.arange(len(strongest_f0)) - MEDIAN_FRAMES, 0)
            windows = np.arange(starts[-1] + 1)[:, None] + voiced_indices
            return np.median(strongest_f0[windows], axis=1)[starts]
    return np.zeros(len(strongest_f0))


def _select_f0(candidates: Floats, amplitudes: Floats, median_f0: Floats) -> Floats:
    """Return the candidate (Hz) of each frame on the path with the minimum amplitude, median and slope costs."""
    relative_amplitudes = divide_or_fill(amplitudes, amplitudes.max(axis=1, keepdims=True))
    observation_costs = np.where(amplitudes == 0, MISSING_COST, -relative_amplitudes)
    median_distances = divide_or_fill(np.abs(candidates - median_f0[:, None]), median_f0[:, None])
    observation_costs[1:] += MEDIAN_WEIGHT * median_distances[1:]
    previous_f0, next_f0 = candidates[:-1, :, None], candidates[1:, None, :]
    slopes = 2 * SR / HOP * divide_or_fill(next_f0 - previous_f0, next_f0 + previous_f0, np.inf)
    transition_costs = SLOPE_WEIGHT * np.minimum((slopes - MEAN_SLOPE) ** 2, MAX_SQUARED_SLOPE_ERROR)
    return candidates[np.arange(len(candidates)), decode_viterbi(observation_costs, transition_costs)]
