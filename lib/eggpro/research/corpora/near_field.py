"""Simulate the room impulse responses (RIRs) of shoebox rooms whose microphone is near the talker."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyroomacoustics

from eggpro.audio import SR
from eggpro.research.corpora.noise import NEAR_FIELD, Noise
from eggpro.util.arrays import Floats


class RoomDistribution(NamedTuple):
    """The ranges from which a room is sampled."""

    sizes_m: tuple[tuple[float, float, float], tuple[float, float, float]]  # minimum and maximum
    t60_range_s: tuple[float, float]  # by Sabine's formula
    distances_m: tuple[float, float, float]  # from the mouth to the microphone: minimum, mode and maximum


# These values define a test set, with a median direct-to-reverberant ratio near +6 dB. After a change, scores would
# not compare with earlier ones.
EVALUATION_ROOMS = RoomDistribution(((3, 3, 2.5), (8, 6, 3.5)), (0.3, 0.45), (0.12, 0.25, 1.0))
ROOM_COUNT = 24  # in each of the validation and test splits
TRAINING_ROOMS = RoomDistribution(((2.5, 2.5, 2.4), (10, 8, 4)), (0.2, 0.6), (0.08, 0.15, 2.0))
MOUTH_HEIGHT_RANGE_M = (1.1, 1.8)
TALKER_MARGIN_M, MICROPHONE_MARGIN_M = 1.2, 0.1  # from the walls
RIR_DURATION_S = 0.6


def simulate_near_field_rooms(training_count: int = 0) -> Iterator[Noise]:
    """Yield the 16 kHz RIRs of the validation and test rooms, and of `training_count` more varied training rooms.

    References
    ----------
    Allen and Berkley (1979): the image-source method.
    """
    for split, seed, count, distribution in (
        ("validation", 1, ROOM_COUNT, EVALUATION_ROOMS),
        ("test", 2, ROOM_COUNT, EVALUATION_ROOMS),
        ("train", 3, training_count, TRAINING_ROOMS),
    ):
        for index in range(count):
            rir = _simulate_rir(distribution, np.random.default_rng([seed, index]))
            yield Noise(f"{split}_{index:02}", split, rir, "CC0", "synthetic: pyroomacoustics", NEAR_FIELD)


def _simulate_rir(distribution: RoomDistribution, rng: np.random.Generator) -> Floats:
    """Simulate a shoebox room with a random size, reverberation time, talker and microphone."""
    size_m = rng.uniform(*distribution.sizes_m)
    absorption, max_order = pyroomacoustics.inverse_sabine(rng.uniform(*distribution.t60_range_s), size_m)
    room = pyroomacoustics.ShoeBox(size_m, SR, materials=pyroomacoustics.Material(absorption), max_order=max_order)
    mouth_m = np.append(rng.uniform(TALKER_MARGIN_M, size_m[:2] - TALKER_MARGIN_M), rng.uniform(*MOUTH_HEIGHT_RANGE_M))
    distance_m, azimuth = rng.triangular(*distribution.distances_m), rng.uniform(0, 2 * np.pi)
    microphone_m = mouth_m + distance_m * np.array([np.cos(azimuth), np.sin(azimuth), 0])
    room.add_source(mouth_m)
    room.add_microphone(microphone_m.clip(MICROPHONE_MARGIN_M, size_m - MICROPHONE_MARGIN_M))
    room.compute_rir()
    return room.rir[0][0][: round(RIR_DURATION_S * SR)]
