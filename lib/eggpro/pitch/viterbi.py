"""Find the minimum-cost path through each frame's pitch candidates."""

import numpy as np

from eggpro.util.arrays import Floats, Ints
from eggpro.util.jit import compile_kernel


@compile_kernel
def decode_viterbi(observation_costs: Floats, transition_costs: Floats) -> Ints:
    """Select one candidate per frame by the Viterbi algorithm. Ties go to the lowest index.

    Parameters
    ----------
    observation_costs : ndarray, shape (n_frames, n_candidates)
        The cost of each candidate. It may be infinite, but not NaN.
    transition_costs : ndarray, shape (n_frames - 1, n_candidates, n_candidates)
        Element `[i, j, k]` is the cost of moving from candidate j in frame i to candidate k in frame i + 1.

    Returns
    -------
    ndarray of int, shape (n_frames,)
        The candidate indices of the path with the minimum total cost.
    """
    frame_count, candidate_count = observation_costs.shape
    path_costs = observation_costs.copy()  # of the best path that ends in each candidate
    backpointers = np.zeros(observation_costs.shape, np.int64)
    for i in range(1, frame_count):
        for k in range(candidate_count):
            min_cost = path_costs[i - 1, 0] + transition_costs[i - 1, 0, k]
            for j in range(1, candidate_count):
                cost = path_costs[i - 1, j] + transition_costs[i - 1, j, k]
                if cost < min_cost:
                    backpointers[i, k], min_cost = j, cost
            path_costs[i, k] += min_cost
    path = np.full(frame_count, path_costs[-1].argmin())
    for i in range(frame_count - 1, 0, -1):
        path[i - 1] = backpointers[i, path[i]]
    return path
