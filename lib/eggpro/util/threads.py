"""Run functions that release the global interpreter lock on the cores available to this process."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
SIGNAL_POLL_INTERVAL_S = 0.1


def count_available_cores() -> int:
    """Return `OMP_NUM_THREADS`, which joblib and batch schedulers set for their workers, or else the core count."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdigit() and int(limit) > 0:
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_on_all_cores(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return `function(item)` for each of `items`, computed in one thread for each available core."""
    return list(map_in_threads(function, items, count_available_cores()))


def map_in_threads(function: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Iterator[Result]:
    """Yield `function(item)` for each of `items` in order, computed in `workers` threads.

    Unlike `ThreadPoolExecutor.map`, it reads only `workers` items ahead, so memory does not grow with the item count.
    """
    remaining_items = iter(items)
    first_items = list(islice(remaining_items, 2))
    if workers == 1 or len(first_items) < 2:
        yield from map(function, chain(first_items, remaining_items))
        return
    from concurrent.futures import Future, ThreadPoolExecutor, wait  # slow to import, and unused for one short file

    def wait_for_result(future: Future[Result]) -> Result:
        # Signal handlers run in the main thread, and a signal delivered to a worker does not interrupt its wait.
        while not wait([future], SIGNAL_POLL_INTERVAL_S).done:
            pass
        return future.result()

    with ThreadPoolExecutor(workers) as executor:
        futures: deque[Future[Result]] = deque()
        for item in chain(first_items, remaining_items):
            futures.append(executor.submit(function, item))
            if len(futures) > workers:
                yield wait_for_result(futures.popleft())
        while futures:
            yield wait_for_result(futures.popleft())
