"""Sample room impulse responses (RIRs): synthetic, near-field and recorded ones, resampled to other room sizes."""

import numpy as np
import soxr
from pydantic import PositiveFloat
from scipy import fft

from eggpro.audio import SR
from eggpro.research.corpora.noise import NEAR_FIELD, Noise
from eggpro.research.pipeline.settings import CheckedSettings, Fraction, Range
from eggpro.util.arrays import Floats

DECAY_DB = 60  # in one reverberation time


class RoomSettings(CheckedSettings):
    """The distribution of RIRs. A gain is the norm of the reflections divided by that of the direct sound."""

    near_field_probability: Fraction = 0.4
    near_field_speeds: tuple[PositiveFloat, ...] = (0.8, 0.9, 1, 1.1, 1.25)
    synthetic_probability: Fraction = 0.35  # given that the room is not a near-field one
    synthetic_gain: Range = (0.3, 3.5)
    reverberation_s: Range = (0.15, 1.5)
    mixing_time_s: Range = (0.01, 0.08)  # earlier reflections are sparse
    recorded_speeds: tuple[PositiveFloat, ...] = tuple(percent / 100 for percent in range(60, 141, 5))
    unmixed_probability: Fraction = 0.7  # that a recorded RIR is used alone, and not added to a direct sound
    recorded_gain: Range = (0.3, 3)


class RirSampler:
    """Random RIRs at the sample rate `sr`. The direct or strongest arrival is at time 0, so labels keep their times."""

    def __init__(self, settings: RoomSettings, rooms: list[Noise], sr: int) -> None:
        self.settings, self.sr = settings, sr
        near_field_rooms = [room for room in rooms if room.room_kind == NEAR_FIELD]
        recorded_rooms = [room for room in rooms if room.room_kind != NEAR_FIELD]
        self.near_field_rirs = self._resample_rirs(near_field_rooms, settings.near_field_speeds)
        self.recorded_rirs = self._resample_rirs(recorded_rooms, settings.recorded_speeds)

    def apply_reverberation(self, speech: Floats, rng: np.random.Generator) -> Floats:
        """Convolve `speech` with a random RIR, and keep its length."""
        rir, origin = self._sample_rir(rng)
        fft_size = fft.next_fast_len(len(speech) + len(rir), real=True)
        return fft.irfft(fft.rfft(speech, fft_size) * fft.rfft(rir, fft_size), fft_size)[origin : origin + len(speech)]

    def _resample_rirs(self, rooms: list[Noise], speeds: tuple[float, ...]) -> list[tuple[Floats, int]]:
        """Return the RIR of each of `rooms` at each of `speeds`, with the index of its strongest arrival."""
        sr = self.sr
        return [
            (soxr.resample(room.samples, SR * speed, sr), round(np.abs(room.samples).argmax() * sr / SR / speed))
            for room in rooms
            for speed in speeds
        ]

    def _sample_rir(self, rng: np.random.Generator) -> tuple[Floats, int]:
        """Return an RIR and the index of time 0."""
        settings = self.settings
        if self.near_field_rirs and rng.random() < settings.near_field_probability:
            return self.near_field_rirs[rng.integers(len(self.near_field_rirs))]
        if not self.recorded_rirs or rng.random() < settings.synthetic_probability:
            reflections, gain = self._synthesise_reflections(rng), rng.uniform(*settings.synthetic_gain)
        else:
            reflections, peak_index = self.recorded_rirs[rng.integers(len(self.recorded_rirs))]
            gain = rng.uniform(*settings.recorded_gain)
            if rng.random() < settings.unmixed_probability:
                return reflections, peak_index  # up to a third of the power precedes the peak
        rir = reflections * (gain / np.linalg.norm(reflections))
        rir[0] += 1
        return rir, 0

    def _synthesise_reflections(self, rng: np.random.Generator) -> Floats:
        """Return exponentially decaying Gaussian noise, whose density rises quadratically until the mixing time."""
        t60_s = rng.uniform(*self.settings.reverberation_s)
        times = np.arange(1, round(t60_s * self.sr)) / self.sr
        density = ((times / rng.uniform(*self.settings.mixing_time_s)) ** 2).clip(min=0.02, max=1)
        reflections = rng.standard_normal(len(times)) * (rng.random(len(times)) < density) / np.sqrt(density)
        return np.append(0, reflections * 10 ** (-DECAY_DB / 20 * times / t60_s)).astype(np.float32)
