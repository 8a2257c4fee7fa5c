"""Estimate the speech level, against which the networks judge whether a periodic sound is a voice or background.

The local level is that of the loudest periodic sound within ten seconds. In a longer pause that sound would be mains
noise, so the level of the last speech is held wherever no voice is near. Unlike mains noise, a voice is modulated: its
power exceeds the noise floor both before and after it. All signals are at 8 kHz, and a frame lasts 80 ms.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eggpro.util.arrays import Floats, Ints, compute_sliding_max, slice_with_padding

# The local level
SPEECH_LEVEL_HOP = 640  # samples
SPEECH_LEVEL_WINDOW = 512  # samples
SPEECH_LEVEL_RADIUS = 128  # frames
PERIOD_LAGS = slice(1, 161)  # F0 down to 50 Hz
MIN_PERIODICITY = 0.5  # normalised autocorrelation above which a frame may be speech
MIN_SUSTAINED_FRAMES = 3  # a shorter periodic transient does not set the sustained level

# The held level
NOISE_FLOOR_FRAMES = 25  # on each side of a frame; their minimum power is that side's noise floor
MIN_VOICE_TO_FLOOR_RATIO = 6  # of powers
VOICE_RADIUS = 64  # frames around a voice frame in which the local level applies
MIN_SPEECH_FRAMES = 8  # voice frames within that radius that replace the held level; a chirp or a squeak has fewer
ONSET_RADIUS = 8  # frames for which live input treats an onset as a voice, since its end is not yet known
ASSUMED_SPEECH_POWER = 0.01  # of live input before its first speech: 20 dB below full scale


def estimate_speech_level(speech: Floats) -> Floats:
    """Estimate the local level: the power of the periodic sound within ten seconds of each frame.

    Parameters
    ----------
    speech : ndarray, shape (n_samples,)
        Speech at 8 kHz.

    Returns
    -------
    ndarray, shape (n_samples // SPEECH_LEVEL_HOP + 1, 2)
        The maximum power that `MIN_SUSTAINED_FRAMES` periodic frames attain, and the maximum of any periodic frame.
        Each is 0 where there are no such frames.
    """
    frame_count = len(speech) // SPEECH_LEVEL_HOP + 1
    padded = slice_with_padding(np.asarray(speech, np.float32), 0, frame_count * SPEECH_LEVEL_HOP)
    return _compute_local_levels(_measure_powers(padded)[1], 0)


class SpeechLevelMeter:
    """Estimate the speech level in overlapping segments of one signal, measuring each frame once.

    Call `measure_segment` and then `apply_held_level` for each segment, in the order of their starts.

    Parameters
    ----------
    is_live : bool
        Whether the segments end at the present, instead of ten seconds after the frames that are used.

    Attributes
    ----------
    held_powers : list of float
        The held level from the current segment's first frame on. Its first element is the initial state.
    """

    def __init__(self, *, is_live: bool = False) -> None:
        self.held_powers = [ASSUMED_SPEECH_POWER if is_live else 0.0]
        self._is_live = is_live
        self._first_frame = 0  # of the current segment
        self._powers = np.zeros((2, SPEECH_LEVEL_RADIUS), np.float32)  # from that many frames before `_first_frame`

    def measure_segment(self, speech: Floats, start: int) -> tuple[Floats, Ints]:
        """Return the local levels of `speech`, which starts at sample `start`, and the voice frames near each frame.

        The levels have the layout of `estimate_speech_level`. The counts have the shape (n_frames,).
        """
        drop_count = start // SPEECH_LEVEL_HOP - self._first_frame
        self._first_frame += drop_count
        self._powers, self.held_powers = self._powers[:, drop_count:], self.held_powers[drop_count:]
        measured_stop = (self._first_frame + self._powers.shape[1] - SPEECH_LEVEL_RADIUS) * SPEECH_LEVEL_HOP - start
        complete_stop = len(speech) - (start + len(speech)) % SPEECH_LEVEL_HOP
        # The latest window substitutes for the incomplete last frame, and is not stored.
        last_frame = slice_with_padding(speech[-SPEECH_LEVEL_WINDOW:], 0, SPEECH_LEVEL_HOP)
        new_powers = _measure_powers(np.concatenate([speech[measured_stop:complete_stop], last_frame]))
        power, periodic_power = powers = np.hstack([self._powers, new_powers])
        self._powers = powers[:, :-1]

        voice_counts = _count_voice_frames(power, periodic_power)
        if self._is_live:
            noise_floor = _compute_running_min(np.pad(power, ONSET_RADIUS, "edge"), 2 * ONSET_RADIUS + 1)
            voice_counts += compute_sliding_max(periodic_power, ONSET_RADIUS) > MIN_VOICE_TO_FLOOR_RATIO * noise_floor
        return _compute_local_levels(periodic_power, SPEECH_LEVEL_RADIUS), voice_counts[SPEECH_LEVEL_RADIUS:]

    def apply_held_level(self, local_levels: Floats, voice_counts: Ints) -> Floats:
        """Return the `local_levels` of `measure_segment`, raised to the held level where `voice_counts` is 0."""
        held_power, self.held_powers = self.held_powers[0], []
        for local_power, voice_count in zip(local_levels[:, 0].tolist(), voice_counts.tolist()):
            held_power = local_power if voice_count >= MIN_SPEECH_FRAMES else max(held_power, local_power)
            self.held_powers.append(held_power)
        return np.maximum(local_levels, np.where(voice_counts, 0, self.held_powers)[:, None], dtype=np.float32)


def _measure_powers(speech: Floats) -> Floats:
    """Return two rows for the whole frames of `speech`: their power, and the same with 0 for aperiodic frames."""
    spectrum = np.fft.rfft(speech.reshape(-1, SPEECH_LEVEL_HOP)[:, :SPEECH_LEVEL_WINDOW], norm="ortho")
    spectrum[:, 0] = 0
    autocorrelation = np.fft.irfft(spectrum * spectrum.conj(), norm="ortho") / SPEECH_LEVEL_WINDOW**0.5
    power, lagged = autocorrelation[:, 0], autocorrelation[:, PERIOD_LAGS]
    # Before its first zero crossing, the autocorrelation of any low-pass signal is high.
    is_past_zero_crossing = np.logical_or.accumulate(lagged < 0, axis=1)
    is_periodic = (lagged * is_past_zero_crossing).max(axis=1) > MIN_PERIODICITY * power
    return np.array([power, np.where(is_periodic, power, 0)])


def _compute_local_levels(periodic_power: Floats, first_frame: int) -> Floats:
    """Return the rows of `estimate_speech_level` from `first_frame` on."""
    radius = SPEECH_LEVEL_RADIUS
    padded_power = slice_with_padding(periodic_power, first_frame - radius, len(periodic_power) + radius)
    return np.sort(sliding_window_view(padded_power, 2 * radius + 1))[:, [-MIN_SUSTAINED_FRAMES, -1]]


def _count_voice_frames(power: Floats, periodic_power: Floats) -> Ints:
    """Count, within `VOICE_RADIUS` of each frame, the pairs of consecutive periodic frames above both noise floors."""
    floors = _compute_running_min(np.pad(power, NOISE_FLOOR_FRAMES, "edge"), NOISE_FLOOR_FRAMES + 1)
    noise_floor = np.maximum(floors[:-NOISE_FLOOR_FRAMES], floors[NOISE_FLOOR_FRAMES:])
    is_prominent = periodic_power > MIN_VOICE_TO_FLOOR_RATIO * noise_floor
    is_voice = np.append(False, is_prominent[1:] & is_prominent[:-1])
    return np.convolve(is_voice, np.ones(2 * VOICE_RADIUS + 1, int))[VOICE_RADIUS:-VOICE_RADIUS]


def _compute_running_min(values: Floats, length: int) -> Floats:
    """Return the minimum of each `length` consecutive `values`."""
    return sliding_window_view(values, length).min(axis=1)
