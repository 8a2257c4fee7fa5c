"""Run the PRO paper's three estimators, with or without its correction, on one shared analysis of a signal.

Equation numbers are those of the paper: see `eggpro.pitch.pro`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any

import numpy as np

from eggpro.audio import SR, Recording
from eggpro.emd import NoiseSource, compute_eemd, generate_trial_noise
from eggpro.pitch import pro
from eggpro.pitch.hht_amp import HhtAmp, compute_envelopes, compute_hht_amp
from eggpro.pitch.pefac import compute_pefac
from eggpro.pitch.preprocessing import preprocess_speech
from eggpro.pitch.shr import compute_shr
from eggpro.pitch.swipe import compute_swipe
from eggpro.track import PitchTrack, fill_gaps, make_frame_times
from eggpro.util.arrays import Bools, Floats, find_nearest_indices
from eggpro.util.threads import Result

ESTIMATORS = ("SHR", "SWIPE", "HHT-Amp")
DEFAULT_FMAX_HZ = 500.0  # of SHR and SWIPE
EEMD_SETTINGS = ("trials", "sifts", "noise", "first_mode")


@dataclass(frozen=True)
class Settings:
    """Hold the paper's free parameters. The defaults suit clean speech; the pipeline tunes its own values in noise.

    Parameters
    ----------
    threshold_hz : float
        The boundary between low and high frames: gamma in equation 6.
    trials, sifts, noise
        As for `eggpro.eemd`.
    first_mode : int
        One-based number of the first of the four modes that PEFAC analyses.
    distance_frames : int
        Consecutive frames over which the distances of equation 4 are averaged.
    voicing_range_db, voicing_crossings : float
        For SHR and HHT-Amp, a voiced frame is within this many dB of the maximum energy, and has fewer than this many
        zero crossings per second.
    voicing_floor_fraction : float or None
        The `floor_fraction` of `pro.detect_voicing`, which sets a second energy threshold from the noise floor.
    swipe_prime : bool
        Whether to use SWIPE' instead of SWIPE.
    swipe_threshold : float
        The pitch strength above which SWIPE calls a frame voiced.
    hht_frame_s : float
        HHT-Amp's frame length in seconds.
    hht_peak_share : float or None
        HHT-Amp's candidate is the first autocorrelation peak of at least this fraction of the highest. None selects
        the paper's literal rule.
    """

    threshold_hz: float = pro.BOUNDARY_HZ
    trials: int = 20
    sifts: int = 10
    noise: float = 0.2
    first_mode: int = 1
    distance_frames: int = 1
    voicing_range_db: float = 30.0
    voicing_crossings: float = 3000.0
    voicing_floor_fraction: float | None = None
    swipe_prime: bool = False
    swipe_threshold: float = 0.2
    hht_frame_s: float = 0.024
    hht_peak_share: float | None = 1.0

    def __post_init__(self) -> None:
        if not pro.MIN_F0_HZ < self.threshold_hz < pro.MAX_F0_HZ:
            raise ValueError(f"threshold_hz must lie between 50 and 400 Hz; got {self.threshold_hz}.")
        for name, value in vars(self).items():
            if name in ("voicing_floor_fraction", "hht_peak_share"):
                if not 0 <= (value or 0) <= 1:
                    raise ValueError(f"{name} must be None or from 0 to 1; got {value}.")
            elif name not in ("noise", "swipe_prime") and not value > 0:
                raise ValueError(f"{name} must be positive; got {value}.")
        if self.noise < 0:
            raise ValueError(f"noise must be >= 0; got {self.noise}.")


def _cache_by(*setting_names: str) -> Callable[[Callable[["Analysis"], Result]], "cached_property[Result]"]:
    """Make a cached property that analyses share through `Analysis.cache` if they agree on `setting_names`."""

    def decorator(compute: Callable[["Analysis"], Result]) -> "cached_property[Result]":
        @wraps(compute)
        def get_result(analysis: "Analysis") -> Any:
            key = (compute.__name__, *(getattr(analysis.settings, name) for name in setting_names))
            if key not in analysis.cache:
                analysis.cache[key] = compute(analysis)
            return analysis.cache[key]

        return cached_property(get_result)

    return decorator


@dataclass
class Analysis:
    """Analyse one signal on a 10 ms grid. Each step is a property that is computed on first use and then cached.

    Parameters
    ----------
    speech : ndarray, shape (n_samples,)
        Speech at 16 kHz.
    settings : Settings
        The free parameters.
    fmin, fmax : float
        Search range in Hz. By default `fmax` is 400 for HHT-Amp, and 500 for SHR and SWIPE.
    noise_source, seed
        Passed to `eggpro.emd.compute_eemd`.
    """

    speech: Floats
    settings: Settings = Settings()
    fmin: float = 50.0
    fmax: float | None = None
    noise_source: NoiseSource = generate_trial_noise
    seed: int = 0
    # Analyses that differ only in `settings` may share one cache.
    cache: dict[tuple[Any, ...], Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def track(self, estimator: str, is_high: Bools | None = None) -> PitchTrack:
        """Run one estimator, and optionally correct its candidates by equations 7 and 8.

        Parameters
        ----------
        estimator : str
            One of `ESTIMATORS`.
        is_high : ndarray of bool, shape (n_frames,), optional
            Each frame's region, such as PRO's decision `self.high`. None applies no correction.

        Returns
        -------
        PitchTrack
            One frame for each of `self.times`.
        """
        if estimator == "HHT-Amp":
            candidates = self.hht.candidates
            if is_high is not None:
                candidates = pro.shift_into_region(candidates, is_high[:, None])
            f0, scores = self.hht.select(candidates)
            return PitchTrack(self.times, fill_gaps(self.times, f0), self.voiced & (f0 > 0), scores)
        if estimator == "SHR":
            voiced = self.voiced & self._shr_track.voiced
            track = replace(self._shr_track, voiced=voiced, confidence=voiced.astype(float))
        elif estimator == "SWIPE":
            times, f0, strength = self._swipe_output
            track = PitchTrack(times, f0, strength > self.settings.swipe_threshold, strength.clip(0, 1))
        else:
            raise ValueError(f"Unknown estimator {estimator!r}; choose from {', '.join(ESTIMATORS)}.")
        return track if is_high is None else replace(track, f0_filled=pro.shift_into_region(track.f0_filled, is_high))

    def correct_track(self, track: PitchTrack) -> PitchTrack:
        """Apply equations 7 and 8 to any `track` of this signal. Each frame takes the nearest decision of `high`."""
        is_high = self.high[find_nearest_indices(self.times, track.times - 1e-9)]  # ties as in `PitchTrack.at`
        f0 = pro.shift_into_region(np.where(track.f0_filled > 0, track.f0_filled, np.nan), is_high)
        return PitchTrack(track.times.copy(), f0, track.voiced.copy(), track.confidence.copy())

    @cached_property
    def times(self) -> Floats:
        """Return the frame centres in seconds, shape (n_frames,)."""
        return make_frame_times(len(self.speech) / SR)

    @_cache_by(*EEMD_SETTINGS)
    def modes(self) -> Floats:
        """Return the EEMD modes of the speech (equations 1 and 2), shape (first_mode + 3, n_samples)."""
        return compute_eemd(
            self.speech,
            n_imfs=self.settings.first_mode - 1 + pro.MODE_COUNT,
            trials=self.settings.trials,
            sifts=self.settings.sifts,
            noise=self.settings.noise,
            seed=self.seed,
            noise_source=self.noise_source,
        )[:-1]

    @_cache_by(*EEMD_SETTINGS)
    def mode_pitches(self) -> Floats:
        """Return PEFAC's F0 in Hz for each of the last four `modes` (equation 3), shape (n_frames, 4)."""
        modes = self.modes[-pro.MODE_COUNT :].astype(np.float32)  # twice as fast; rounding is far below EEMD's noise
        return np.column_stack([compute_pefac(mode).track.at(self.times).f0_filled for mode in modes])

    @cached_property
    def high(self) -> Bools:
        """Return whether each frame's consensus F0 exceeds `threshold_hz` (equation 6), shape (n_frames,)."""
        consensus_f0 = pro.compute_consensus_f0(self.mode_pitches, distance_frames=self.settings.distance_frames)
        return consensus_f0 > self.settings.threshold_hz

    @_cache_by("voicing_range_db", "voicing_crossings", "voicing_floor_fraction")
    def voiced(self) -> Bools:
        """Return the paper's voicing decision, from energy and zero crossings, shape (n_frames,)."""
        return pro.detect_voicing(
            self.speech,
            self.times,
            range_db=self.settings.voicing_range_db,
            max_crossing_rate=self.settings.voicing_crossings,
            floor_fraction=self.settings.voicing_floor_fraction,
        )

    @_cache_by(*EEMD_SETTINGS, "hht_frame_s", "hht_peak_share")
    def hht(self) -> HhtAmp:
        """Return HHT-Amp's candidates, before any correction or selection."""
        return compute_hht_amp(
            self._envelopes,
            self.times,
            fmin=self.fmin,
            fmax=self.fmax or pro.MAX_F0_HZ,
            frame_s=self.settings.hht_frame_s,
            min_peak_ratio=self.settings.hht_peak_share,
        )

    @_cache_by(*EEMD_SETTINGS)
    def _envelopes(self) -> Floats:
        return compute_envelopes(self.modes)

    @_cache_by()
    def _shr_track(self) -> PitchTrack:
        times, f0, *_ = compute_shr(self.speech, fmin=self.fmin, fmax=self.fmax or DEFAULT_FMAX_HZ)
        return PitchTrack.from_f0(times, f0).at(self.times)

    @_cache_by("swipe_prime")
    def _swipe_output(self) -> tuple[Floats, Floats, Floats]:
        return compute_swipe(
            self.speech, fmin=self.fmin, fmax=self.fmax or DEFAULT_FMAX_HZ, prime=self.settings.swipe_prime
        )


def estimate_pitch(
    recording: Recording, times: Floats, *, fmin: float, fmax: float, estimator: str, corrected: bool = False
) -> PitchTrack:
    """Run one of `ESTIMATORS` at `times` (s) from `fmin` to `fmax` (Hz), with PRO's correction if `corrected`."""
    analysis = Analysis(preprocess_speech(recording.read_samples(SR)), fmin=fmin, fmax=fmax)
    return analysis.track(estimator, analysis.high if corrected else None).at(times)
