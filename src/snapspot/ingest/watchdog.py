"""Ends a worker whose renderer is stuck."""

import faulthandler
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from numba.core import event


@cache
def _nowhere() -> int:
    return os.open(os.devnull, os.O_WRONLY)


@cache
def _make_alarms_fatal() -> None:
    """Whoever started this process may have ignored or blocked them."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])


def _arm(seconds: float) -> None:
    """0 disarms. Either timer fires however the process is stuck, and with no parent left."""
    if hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread():
        _make_alarms_fatal()
        signal.setitimer(signal.ITIMER_REAL, seconds)
    elif seconds:  # on Windows, and in a Ray task: this one is slower, since it starts and joins a thread
        faulthandler.dump_traceback_later(seconds, exit=True, file=_nowhere())
    else:
        faulthandler.cancel_dump_traceback_later()


class _OffTheClock(event.Listener):  # type: ignore[misc]
    """Compiling a kernel, on the first run after installing, is no fault of the file."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._depth = seconds, 0

    def on_start(self, _: object) -> None:
        self._depth += 1
        _arm(0)

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if not self._depth:
            _arm(self._seconds)


@contextmanager
def exit_after(seconds: float) -> Iterator[None]:
    _arm(seconds)
    try:
        with event.install_listener("numba:compiler_lock", _OffTheClock(seconds)):
            yield
    finally:
        _arm(0)
