"""Ends a worker whose renderer is stuck."""

import faulthandler
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from numba.core import event


@cache
def _nowhere() -> int:
    return os.open(os.devnull, os.O_WRONLY)


def _arm(seconds: float) -> None:
    """faulthandler's timer is a C thread, so it fires however the process is stuck, and with no parent left."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=_nowhere())


class _OffTheClock(event.Listener):  # type: ignore[misc]
    """Compiling a kernel, on the first run after installing, is no fault of the file."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._depth = seconds, 0

    def on_start(self, _: object) -> None:
        self._depth += 1
        faulthandler.cancel_dump_traceback_later()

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
        faulthandler.cancel_dump_traceback_later()
