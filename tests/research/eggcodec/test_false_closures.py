import numpy as np

from eggpro.research.eggcodec.figures import count_false_closures


def test_count_false_closures_counts_only_those_far_from_recorded_closures():
    excerpt = {"egg/closures": np.array([0.1, 0.11, 0.12]), "optimal/closures": np.array([0.03, 0.101, 0.13, 0.3])}
    assert count_false_closures(excerpt, "optimal") == 2
    assert count_false_closures(excerpt | {"egg/closures": np.array([])}, "optimal") == 4
