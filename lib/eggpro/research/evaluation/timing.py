"""Measure the CPU time of a function on one core."""

import os
import time
import timeit
from collections.abc import Callable
from unittest.mock import patch

from threadpoolctl import threadpool_limits


def measure_cpu_seconds(job: Callable[[], object], repeats: int, calls_per_repeat: int = 1) -> float:
    """Measure the CPU time of `job`, with eggpro, BLAS and OpenMP limited to one thread.

    Parameters
    ----------
    job : callable
        Takes no arguments.
    repeats : int
        The number of measurements.
    calls_per_repeat : int
        The number of calls in each measurement.

    Returns
    -------
    float
        The seconds of the fastest measurement, which excludes warm-up and interference from other programs.
    """
    timer = timeit.Timer(job, setup="import gc; gc.enable()", timer=time.process_time)
    with patch.dict(os.environ, OMP_NUM_THREADS="1"), threadpool_limits(1):
        return min(timer.repeat(repeats, calls_per_repeat))
