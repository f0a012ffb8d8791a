"""The clock behind an answer's `ms`. It stands still while a thread loads code, which a process does only once."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class _Pauses(threading.local):
    seconds = 0.0


_pauses = _Pauses()


def now() -> float:
    """Seconds. Only readings from one thread can be compared."""
    return time.perf_counter() - _pauses.seconds


def ms_since(started: float) -> float:
    return round(1000 * (now() - started), 2)


@contextmanager
def paused() -> Iterator[None]:
    stopped_at = now()
    try:
        yield
    finally:
        _pauses.seconds = time.perf_counter() - stopped_at
