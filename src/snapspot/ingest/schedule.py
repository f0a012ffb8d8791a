"""Keeps a crew busy, within files and across them, and yields the results in order from a window of bounded size."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from queue import Empty, SimpleQueue

from snapspot.ingest.crews import Crew
from snapspot.ingest.reading import Chunk, Task

SHEETS_A_TASK = 8
_TASKS_A_WORKER = 16
"""Enough small pictures to keep the workers busy while a batch is committed."""


class _File:
    """A file's first task takes one sheet and tells how many there are; only then can the others go out."""

    def __init__(self, task: Task, crew: Crew, finished: SimpleQueue[object]) -> None:
        self.task, self._crew, self._finished = task, crew, finished
        self.futures: deque[Future[Chunk | Exception]] = deque()
        self._submit(task)
        self._first = self.futures[0]
        self._total: int | None = None

    def _submit(self, task: Task) -> None:
        self.futures.append(self._crew.read(task))
        finished = self._finished  # not through `self`: that cycle would keep the sheets and the model alive
        self.futures[-1].add_done_callback(lambda _: finished.put(None))
        self._next = task.stop

    def submit_next(self) -> bool:
        if self._total is None and self._first.done():
            self._total = first.total if isinstance(first := self._first.result(), Chunk) else 0
        if self._total is None or self._next >= self._total:
            return False
        size = min(SHEETS_A_TASK, -(-(self._total - self._next) // self._crew.size))  # smaller towards the end
        self._submit(replace(self.task, start=self._next, stop=self._next + size))
        return True


def read_in_order(crew: Crew, first_tasks: Sequence[Task]) -> Iterator[tuple[Task, Chunk | Exception | None]]:
    """Each file's chunks with its first task; an error is its last. None comes once a second while waiting."""
    window = _TASKS_A_WORKER * crew.size
    unopened = deque(first_tasks)
    files: deque[_File] = deque()
    finished: SimpleQueue[object] = SimpleQueue()  # unlike futures' own waiting, it is safe from Ctrl-C
    while files or unopened:
        out = sum(len(file.futures) for file in files)
        ahead = 0
        for file in files:  # the earliest file may always fill the window, or the results behind it would block it
            while ahead + len(file.futures) < window and (file is files[0] or out < 2 * window) and file.submit_next():
                out += 1
            ahead += len(file.futures)
        while unopened and out < window:
            files.append(_File(unopened.popleft(), crew, finished))
            out += 1
        head = files[0]
        if not head.futures:
            files.popleft()
        elif head.futures[0].done():
            result = head.futures.popleft().result()
            if isinstance(result, Exception):
                for future in files.popleft().futures:
                    future.cancel()
            yield head.task, result
        else:
            try:
                finished.get(timeout=1)
            except Empty:
                yield head.task, None
