"""Define the options and the thresholds of the cycle analysis.

`CycleConfig` contains the user's options, and a group of thresholds for each step. The groups are named tuples because
numba kernels accept those as arguments.

An amplitude is peak-to-peak, and a radius is the extent of a window on either side of its centre. A candidate is a
rising edge of the signal; `eggpro.egg.candidates` defines its features.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from eggpro.egg.peakdet import PeakMethod

Polarity = Literal["auto", "rising", "falling"]


class HumConfig(NamedTuple):
    """Thresholds for the detection of mains hum. Frames are 0.1 s long."""

    mains_hz: tuple[int, ...] = (50, 60)
    median_radius_frames: int = 5  # hum must be stationary within this radius
    min_stationarity: float = 3.0  # a tone's amplitude over its median absolute deviation
    max_phase_drift: float = 0.4  # radians per frame, which is 0.6 Hz
    period_tolerance: float = 0.01  # the relative error within which a cycle is a multiple of the mains period

    # A tone is the fundamental of a voice if the rest of the signal has its period, and no shorter one.
    min_harmonic_correlation: float = 0.8
    min_harmonic_power_ratio: float = 0.05  # of that rest to the tone

    # Buzz is measured in the unvoiced segments, whose power is near the minimum.
    floor_quantile: float = 0.05  # of the power of each mains period
    max_floor_ratio: float = 2.0  # of an unvoiced period's power to that quantile
    buzz_power_range: tuple[float, float] = (1e-5, 0.1)  # relative to the strongest voice of the recording
    buzz_lags: tuple[int, ...] = (1, 6, 30)  # mains periods; each refines the estimate of the period
    min_buzz_correlation: float = 0.6  # at each of those lags but the last
    max_mains_deviation: float = 0.006  # relative to the nominal frequency
    steady_voice_change: float = 0.005  # the relative power of the change between periods, in a synthetic voice
    buzz_sigma_periods: float = 20.0  # of the Gaussian window under which the waveform is averaged


class PolarityConfig(NamedTuple):
    """Parameters of the polarity estimate, and of the detection of a derivative (dEGG) channel."""

    sr: int = 8000  # the approximate rate of the fine derivative; the coarse one has half of it
    frame_s: float = 0.05
    drift_radius: int = 20  # samples at the coarse rate
    signal_skewness_weight: float = 0.4  # relative to the skewness of the derivative
    max_weight_quantile: float = 0.95  # frames are weighted by their variance, up to this quantile
    clipped_skewness_weight: float = 5.0  # replaces `signal_skewness_weight`, since clipping removes steep slopes

    # A dEGG is skewed, as its integral is in the same direction, whereas its own derivative is not.
    integral_radius: int = 200  # samples at the coarse rate, for the mean that is subtracted before integration
    integral_skewness_weight: float = 1.5  # relative to the skewness of the signal
    derivative_skewness_weight: float = 0.5
    max_drift_ratio: float = 0.02  # a breathy EGG has narrow pulses too, but drifts; this much lowers the score by 1
    min_degg_score: float = 1.0


class CandidateConfig(NamedTuple):
    """Thresholds for rising edges, and the windows of their features."""

    drift_window_s: float = 0.02  # two moving averages of this length pass what is slower than about 20 Hz
    # For each scale, the fractions of the local amplitude below which an edge is ripple; each gives one search.
    # The second search of the second scale finds periodic cycles that have a large bump in their open phase.
    ripple_ratios: tuple[tuple[float, ...], ...] = ((0.2,), (0.2, 0.6), (0.2,), (0.2,))
    amplitude_frame_s: float = 0.002
    amplitude_radius_frames: int = 12
    min_quantisation_steps: float = 2.5  # in one edge

    crest_radius_s: float = 0.02
    click_radius_s: float = 0.0006
    min_net_rise: float = 0.5  # of the total variation within `click_radius_s`; a click has no net rise
    noise_frame_s: float = 0.05
    noise_radius_frames: int = 20


class SelectionConfig(NamedTuple):
    """Thresholds that accept candidates as closures, and intervals between closures as cycles."""

    # Periodic runs. Their evidence is the sum of log((1 - neutral_correlation) / (1 - correlation)).
    max_regular_period_s: float = 0.025  # slower waves without abrupt edges are movements of the larynx
    max_regular_period_ratio: float = 1.25  # of consecutive periods
    neutral_correlation: float = 0.7  # counts neither for nor against periodicity
    max_correlation: float = 0.985  # bounds the evidence of one cycle
    min_evidence: float = 9.0
    min_periodic_run_s: float = 0.015

    # Crest factors. That of a sine wave is 1.6.
    seed_crest_factor: float = 7.0  # 5.6 standard deviations of Gaussian noise
    abrupt_crest_factor: float = 3.0
    noisy_abrupt_crest_factor: float = 4.5  # for a candidate that is not known to be above the noise

    # Slopes, relative to those of nearby closures.
    neighbourhood_frame_s: float = 0.05
    neighbourhood_radius_frames: int = 5
    min_seed_slope_ratio: float = 0.1  # to the maximum in the neighbourhood
    artefact_slope_ratio: float = 3.0  # to the maximum of the two closures on either side

    # Region growing. Ratios compare a candidate with the last accepted closure.
    min_amplitude_ratio: float = 0.15  # applies to slopes too
    min_enclosed_amplitude_ratio: float = 0.5  # the same, for a candidate between two closures
    max_rise_time_ratio: float = 2.5
    min_growth_correlation: float = 0.5
    min_slope_to_noise_ratio: float = 7.0

    # Voicing onsets and offsets.
    residue_slope_ratio: float = 1 / 40  # to the maximum in the neighbourhood; a weaker and slow edge is hum
    residue_rise_time_s: float = 0.001
    max_boundary_run_s: float = 0.1  # a longer run without abrupt edges is a voiced segment of its own
    max_boundary_period_ratio: float = 1.15  # of consecutive periods
    min_boundary_slope_ratio: float = 0.5  # to the abrupt closure next to the run
    max_notch_fraction: float = 0.3  # of the period: nearer abrupt edges in a periodic voice are one closure

    # Interference. Relative slopes are fractions of `reference_slope_quantile` of the recording's slopes.
    reference_slope_quantile: float = 0.98
    min_relative_slope: float = 1e-3
    hum_relative_slope: float = 1 / 40  # weaker closures are hum if they are phase-locked to the mains
    hum_relative_slope_in_hum: float = 1 / 6  # the same, where the hum ratio exceeds `moderate_hum_ratio`
    moderate_hum_ratio: float = 0.1
    strong_hum_ratio: float = 0.5  # above it, all phase-locked closures but abrupt ones are hum
    lock_tolerance_s: float = 0.0002
    lock_tolerance_fraction: float = 0.15  # of the rise time; the larger tolerance applies
    lock_median_radius: int = 25  # closures
    max_locked_slope_ratio: float = 2.0  # to the median within that radius

    # Unvoiced intervals.
    interval_radius: int = 3  # intervals; in creak, only every second or third one may be long
    max_interval_ratio: float = 3.5  # to the longest interval within that radius
    long_interval_ratio: float = 1.7  # to the typical interval, as when one closure is missing
    decay_amplitude_ratio: float = 0.9  # to both closures further from the interval
    max_steady_period_ratio: float = 1.5  # among the periods around a consonant; creak is less regular
    min_creak_crest_factor: float = 5.0
    min_creak_amplitude_ratio: float = 0.2  # to the maximum within `interval_radius`
    min_run_cycles: int = 2
    min_interval_overlap: float = 0.75  # the fraction by which a corrected interval matches a detected one


class MeasurementConfig(NamedTuple):
    """Parameters of closure times and openings. A sigma is that of the Gaussian that smooths a noisy signal."""

    closure_noise_weight: float = 3.8  # gives a sigma that limits the timing error to 3% of the rise time
    high_noise_ratio: float = 0.03  # of the amplitude; such noise shortens the apparent rise time, so sigma is raised
    closure_sigma_radius: int = 2  # closures, for the median filter
    max_closure_sigma_fraction: float = 0.2  # of the time since the previous closure
    max_closure_sigma_s: float = 0.002
    closure_peak_radius_s: float = 0.0004  # a closure's maximum slope is this near to its time

    opening_noise_weight: float = 0.05
    max_opening_sigma_fraction: float = 0.08  # of the period
    max_opening_sigma_s: float = 0.001
    baseline_fraction: float = 0.25  # of the period: the segment before each closure that defines the baseline
    max_baseline_s: float = 0.003
    guard_fraction: float = 0.03  # of the period: no opening peak is accepted this near to a closure
    peak_width_level: float = 0.9  # the fraction of an opening peak's height at which its width is measured
    max_peak_width_fraction: float = 0.13  # of the period; the peak of a sine wave is wider
    max_peak_width_s: float = 0.0015
    max_secondary_peak_ratio: float = 0.92  # to the height of the main peak
    prominence_level: float = 0.4  # a peak is prominent if both of its sides drop below this fraction of it


class SignalCheckConfig(NamedTuple):
    """Thresholds that tell an EGG from speech, chosen on training and validation speakers."""

    max_weight_quantile: float = 0.9  # groups of cycles are weighted by their amplitude, up to this quantile
    min_steepness: float = 5.3  # amplitudes per period; a sine wave has 3.1
    steep_rise_time_s: float = 0.00055  # a shorter rise is steep enough at any F0
    ripple_per_steepness: float = 0.028  # the steeper the closure, the more ripple is allowed
    max_ripple_range: tuple[float, float] = (0.025, 0.12)
    min_drift_ratio: float = 0.35  # of the amplitude

    # In a clipped EGG, a part of the cycle is identical in consecutive cycles, although their quotients differ.
    min_clipped_fraction: float = 0.3  # of the groups of cycles, weighted by their amplitude
    max_plateau_deviation: float = 1.8e-4  # of the amplitude
    min_quotient_change: float = 1e-3  # a synthetic EGG has plateaus too, but a constant quotient
    sampling_quotient_change: float = 2.0  # divided by the squared period in samples, and added to that minimum


@dataclass(frozen=True, kw_only=True)
class CycleConfig:
    """The user's options, which `eggpro.egg_cycles` documents, and the thresholds of each step.

    Examples
    --------
    >>> config = CycleConfig(fmin=40, selection=SelectionConfig(min_run_cycles=3))
    >>> config.fmax, config.selection.min_run_cycles
    (1100.0, 3)
    """

    fmin: float = 10.0
    fmax: float = 1100.0
    method: PeakMethod = "barycentre"
    polarity: Polarity = "auto"
    level: float = 3 / 7  # that of Howard's hybrid quotient
    smoothing_s: float | None = None

    hum: HumConfig = HumConfig()
    auto_polarity: PolarityConfig = PolarityConfig()
    candidates: CandidateConfig = CandidateConfig()
    selection: SelectionConfig = SelectionConfig()
    measurement: MeasurementConfig = MeasurementConfig()
    signal_check: SignalCheckConfig = SignalCheckConfig()
