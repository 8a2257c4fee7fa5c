"""Test the Viterbi decoder."""

from itertools import product

import numpy as np
import pytest

from eggpro.pitch.viterbi import decode_viterbi


@pytest.mark.parametrize("frame_count", [1, 2, 5])
def test_decode_viterbi_matches_exhaustive_search(frame_count):
    rng, frames = np.random.default_rng(0), np.arange(frame_count)
    observation_costs, transition_costs = rng.random((frame_count, 3)), rng.random((frame_count - 1, 3, 3))
    observation_costs[0, 0] = np.inf
    paths = np.array(list(product(range(3), repeat=frame_count)))
    path_costs = observation_costs[frames, paths].sum(axis=1)
    path_costs += transition_costs[frames[:-1], paths[:, :-1], paths[:, 1:]].sum(axis=1)
    np.testing.assert_array_equal(decode_viterbi(observation_costs, transition_costs), paths[path_costs.argmin()])


def test_decode_viterbi_breaks_ties_by_lowest_index():
    assert decode_viterbi(np.zeros((3, 2)), np.zeros((2, 2, 2))).tolist() == [0, 0, 0]
