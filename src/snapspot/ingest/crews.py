"""Who does the work of an `add` on this machine: worker processes, or threads for a few pictures."""

import pickle
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from snapspot.cores import usable_cores
from snapspot.errors import MediaError, SnapspotError, UsageError
from snapspot.ingest.reading import Chunk, Numbered, Renderer, Task, build_segment
from snapspot.ingest.sources import size_in
from snapspot.ingest.worker import attempt
from snapspot.media.files import kind_of, read_head
from snapspot.methods.protocol import Method
from snapspot.store.arrayfile import StoredFile
from snapspot.store.records import Source
from snapspot.workers import Worker, WorkerEndedError

_FEW_PICTURES, _FEW_BYTES = 32, 32 << 20
_WATCHDOG_STATUS = -signal.SIGALRM if hasattr(signal, "SIGALRM") else 1
_TASKS_AT_HAND = 4


class Crew(Protocol):
    size: int
    """How many tasks it works on at once."""

    def read(self, task: Task) -> Future[Chunk | Exception]:
        """The future's result is an error if the file is at fault; it raises one if the crew is."""

    def build(self, method: Method[Any], folder: Path, sheets: Sequence[Numbered]) -> StoredFile: ...

    def close(self) -> None:
        """Gives up the tasks that are left."""


def checked_jobs(jobs: int | None) -> int:
    """By default, one for each core that this process may use."""
    if jobs is not None and jobs < 1:
        raise UsageError(f"jobs must be 1 or more, not {jobs}")
    return min(jobs or usable_cores(), 4 * usable_cores())


def local_crew(method: Method[Any], sources: Sequence[Source], jobs: int) -> Crew:
    """A few pictures are done before a worker would have started. PDFs never run here: one can hang its renderer."""
    with suppress(MediaError):
        is_little = len(sources) <= _FEW_PICTURES and sum(size_in(source.stamp) for source in sources) <= _FEW_BYTES
        if is_little and not any(kind_of(read_head(source.path)) in ("PDF", "TIFF") for source in sources):
            return Threads(method, min(jobs, 2))
    return _Processes(method, jobs)


class Threads:
    """Reads files within this process."""

    def __init__(self, method: Method[Any], size: int) -> None:
        self.size = size
        self._method = method
        self._threads = ThreadPoolExecutor(size, "snapspot-add")

    def read(self, task: Task) -> Future[Chunk | Exception]:
        return self._threads.submit(self._run, task)

    def build(self, method: Method[Any], folder: Path, sheets: Sequence[Numbered]) -> StoredFile:
        return build_segment(method, folder, sheets)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def _run(self, task: Task) -> Chunk | Exception:
        return attempt(Renderer(self._method, may_exit=False), task)


@dataclass(eq=False)
class _Job:
    task: Task
    future: Future[Chunk | Exception]
    deaths: int = 0


class _Processes(Threads):
    """Each thread feeds one worker. It answers in order, so its death is charged to the right file."""

    def __init__(self, method: Method[Any], size: int) -> None:
        super().__init__(method, size)
        self._pickled_method = pickle.dumps(method, protocol=5)
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._workers: list[Worker] = []
        self._starting = threading.Lock()
        self._is_closed = False
        for _ in range(size):
            self._threads.submit(self._feed)

    def read(self, task: Task) -> Future[Chunk | Exception]:
        self._jobs.put(job := _Job(task, Future()))
        return job.future

    def close(self) -> None:
        with self._starting:
            self._is_closed = True
        for worker in self._workers:
            worker.kill()
        for _ in range(self.size):
            self._jobs.put(None)
        super().close()
        for worker in self._workers:
            worker.reap()

    def _feed(self) -> None:
        worker: Worker | None = None
        held: deque[_Job] = deque()
        while self._take(held):
            try:
                worker = worker or self._start()
                self._work_off(worker, held)
            except WorkerEndedError:
                worker = None
            except Exception as error:
                if worker:  # its answers are out of step now
                    worker.kill()
                worker = None
                held.popleft().future.set_exception(error)

    def _take(self, held: deque[_Job]) -> bool:
        """Waits until it holds a job. False once the crew is closed."""
        while not held and (job := self._jobs.get()):
            if job.future.set_running_or_notify_cancel():
                held.append(job)
        return bool(held) and not self._is_closed

    def _take_spare(self) -> _Job | None:
        """One that no other worker could start on soon."""
        with suppress(Empty):
            while self._jobs.qsize() > 2 * self.size and (job := self._jobs.get_nowait()):
                if job.future.set_running_or_notify_cancel():
                    return job
        return None

    def _work_off(self, worker: Worker, held: deque[_Job]) -> None:
        """While there are plenty, the worker has its next tasks at hand, and never waits for this process."""
        for job in held:
            worker.send(pickle.dumps(job.task))
        while held:
            while len(held) < _TASKS_AT_HAND and (spare := self._take_spare()):
                held.append(spare)
                worker.send(pickle.dumps(spare.task))
            started, job, timeout = time.monotonic(), held[0], held[0].task.timeout
            try:
                job.future.set_result(worker.receive())
            except WorkerEndedError as ended:
                job.deaths += 1
                # On Windows the watchdog's status is that of any failure.
                if ended.status == _WATCHDOG_STATUS and (ended.status < 0 or time.monotonic() - started >= timeout):
                    _give_up(held, MediaError(f"the renderer hung on it: a page took more than {timeout:g} seconds"))
                elif job.deaths > 1:  # the first may have had another cause, such as a lack of memory
                    _give_up(held, MediaError("the renderer crashed on it"))
                raise
            held.popleft()

    def _start(self) -> Worker:
        for _ in range(2):
            with self._starting:
                if self._is_closed:
                    break
                self._workers.append(worker := Worker(attempt.__module__))
            with suppress(WorkerEndedError):
                worker.ask(self._pickled_method)
                return worker
        raise SnapspotError(f"a worker process could not be started with {sys.executable}")


def _give_up(held: deque[_Job], error: MediaError) -> None:
    """On the first job's file. Its other tasks would only hang or crash the next worker."""
    for job in [job for job in held if job.task.source == held[0].task.source]:
        held.remove(job)
        job.future.set_result(error)
