"""Test the thread pool."""

import signal
import threading
import time

import pytest

from eggpro.util.threads import map_in_threads


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="requires POSIX signals")
def test_map_in_threads_handles_signal_delivered_to_worker():
    handled_event = threading.Event()

    def send_signal_and_wait(item):
        time.sleep(0.2)  # until the main thread is waiting for the result
        signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)
        return handled_event.wait(timeout=20)

    previous_handler = signal.signal(signal.SIGUSR1, lambda *_: handled_event.set())
    try:
        assert all(map_in_threads(send_signal_and_wait, range(2), 2))
    finally:
        signal.signal(signal.SIGUSR1, previous_handler)
