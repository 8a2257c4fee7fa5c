"""Test the extraction of segments and envelopes from a stream of blocks."""

import numpy as np
import pytest

from eggpro.display.waveforms import compute_envelope, iter_segments

SAMPLES = np.random.default_rng(0).normal(size=200).astype(np.float32)


def split_randomly(samples, rng):
    return np.split(samples, np.sort(rng.integers(0, len(samples), rng.integers(0, 12))))


@pytest.mark.parametrize("seed", range(30))
def test_iter_segments_is_independent_of_block_boundaries(seed):
    rng = np.random.default_rng(seed)
    index_ranges = [(start, start + rng.integers(0, 90)) for start in np.sort(rng.integers(0, 230, 10))]
    segments = iter_segments(split_randomly(SAMPLES, rng), index_ranges)
    for (start, stop), segment in zip(index_ranges, segments, strict=True):
        np.testing.assert_array_equal(segment, SAMPLES[start:stop])


@pytest.mark.parametrize("seed", range(10))
def test_compute_envelope_is_independent_of_block_boundaries(seed):
    frames = SAMPLES.reshape(-1, 8)
    envelope = compute_envelope(split_randomly(SAMPLES, np.random.default_rng(seed)), 8)
    np.testing.assert_array_equal(envelope, [frames.min(axis=1), frames.max(axis=1)])
