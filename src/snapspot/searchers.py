"""Searches side by side. Threads wait on each other for the GIL, so all but one go to worker processes."""

import pickle
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from snapspot.errors import MediaError, SnapspotError
from snapspot.index import Index
from snapspot.workers import Worker, WorkerEndedError, serve

Result = TypeVar("Result")

_REFRESH_SECONDS, _RETRY_SECONDS = 5.0, 20.0
_FEWEST_FOR_WORKERS = 100
"""A worker takes about as long to start as half so many searches."""


class Searchers:
    """This process, and up to `jobs - 1` workers, started when searches first overlap. No search waits for one."""

    def __init__(self, index: Index, jobs: int) -> None:
        self._index = index
        self._most_workers = 0 if index.cluster else jobs - 1
        self._lock = threading.RLock()
        self._workers: set[Worker] = set()
        self._idle: list[Worker] = []
        self._running_here = 0
        self._is_short, self._is_closed = threading.Event(), False
        self._keeper: threading.Thread | None = None
        self._retry_at = 0.0

    @classmethod
    def for_batch(cls, index: Index, jobs: int, searches: int) -> "Searchers":
        """Starts as many workers as a known number of searches will repay."""
        return cls(index, min(jobs, 1 + searches // _FEWEST_FOR_WORKERS))

    def run(self, work: Callable[[Index], Result]) -> Result:
        """`work` only reads, and it and its result can be pickled. Threads may call this at once."""
        with self._lock:
            worker = self._idle.pop() if self._running_here and self._idle else None
        if worker and (results := self._ask(worker, work)):
            if isinstance(results[0], MediaError):
                raise results[0]
            return cast(Result, results[0])
        # What else failed in a worker is done again here, where its error keeps its class and traceback.
        with self._lock:
            self._running_here += 1
            if self._running_here > 1:
                self.grow()
        try:
            return work(self._index)
        finally:
            with self._lock:
                self._running_here -= 1

    def grow(self) -> None:
        """Has one more worker started, if there is room for it."""
        with self._lock:
            if self._is_closed or len(self._workers) >= self._most_workers or time.monotonic() < self._retry_at:
                return
            self._is_short.set()
            if not self._keeper:
                self._keeper = threading.Thread(target=self._keep, name="snapspot-searchers", daemon=True)
                self._keeper.start()

    def close(self) -> None:
        """Call it once every `run` has returned."""
        with self._lock:
            self._is_closed, workers = True, [*self._workers]
        self._is_short.set()
        for worker in workers:
            worker.kill()
        if self._keeper:
            self._keeper.join()
        for worker in workers:
            worker.reap()

    def _ask(self, worker: Worker, question: object) -> Any:
        try:
            answer = worker.ask(pickle.dumps(question, protocol=5))
        except WorkerEndedError:
            with self._lock:
                self._workers.remove(worker)
            return None
        with self._lock:
            self._idle.append(worker)
        return answer

    def _keep(self) -> None:
        while not self._is_closed:
            if self._is_short.wait(_REFRESH_SECONDS):
                self._is_short.clear()
                self._start_worker()
            else:
                self._refresh_idle()

    def _start_worker(self) -> None:
        with suppress(SnapspotError):
            self._index.warm_up()  # so that kernels are compiled once, and not by each process
        worker = None
        with self._lock, suppress(OSError):
            if self._is_closed or len(self._workers) >= self._most_workers:
                return
            self._workers.add(worker := Worker(__name__))
        if worker:
            self._ask(worker, self._index.path)
        if worker not in self._workers:  # whatever kept it from starting would keep the next one too, for a while
            with self._lock:
                self._retry_at = time.monotonic() + _RETRY_SECONDS
                self._is_short.clear()

    def _refresh_idle(self) -> None:
        """A worker holds on to deleted segments, and their space, until it has seen the latest commit."""
        with self._lock:
            idle, self._idle = self._idle, []
        for worker in idle:
            self._ask(worker, Index.info)


def _attempt(index: Index, work: Callable[[Index], Result]) -> list[Result | MediaError]:
    try:
        return [work(index)]
    except MediaError as error:
        return [error]
    except Exception:
        return []


def _set_up(path: Path) -> Callable[[Callable[[Index], Any]], list[Any]]:
    try:
        index = Index(path, create=False)
    except SnapspotError:
        raise SystemExit from None
    _attempt(index, Index.warm_up)
    return partial(_attempt, index)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd signals all processes, but the parent finishes first
    serve(_set_up)
