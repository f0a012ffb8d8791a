"""Keeps a crew busy, within files and across them, and yields the results in order from a window of bounded size."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from queue import Empty, SimpleQueue

from snapspot.ingest.crews import Crew
from snapspot.ingest.reading import Chunk, Task

SHEETS_A_TASK = 8
_SHEETS_A_WORKER = 128
"""Enough to keep the workers busy while a batch is committed."""


class _File:
    """A file's first task takes one sheet and tells how many there are; only then can the others go out."""

    def __init__(self, task: Task) -> None:
        self.task, self.next, self.total = task, task.start, task.stop
        self.out: deque[tuple[Future[Chunk | Exception], int]] = deque()
        """Tasks whose results have not been taken, each with its number of sheets."""


class _Window:
    """The files that are being read, by their turn."""

    def __init__(self, crew: Crew, first_tasks: Sequence[Task]) -> None:
        self._crew, self._size = crew, _SHEETS_A_WORKER * crew.size
        self._unopened = deque(enumerate(first_tasks))
        self._files: dict[int, _File] = {}
        self._unfinished: set[int] = set()
        """Those known to have sheets that are in no task yet."""
        self._sheets_out = 0
        self._finished: SimpleQueue[int] = SimpleQueue()  # unlike futures' own waiting, it is safe from Ctrl-C

    def results(self, turn: int) -> Iterator[Chunk | Exception | None]:
        """Those of the earliest file."""
        self._fill(turn)
        file = self._files[turn]
        while file.out:
            future, sheets = file.out[0]
            if future.done():
                self._learn_length(turn)
                file.out.popleft()
                self._sheets_out -= sheets
                yield (result := future.result())
                if isinstance(result, Exception):
                    break
            else:
                try:
                    self._learn_length(self._finished.get(timeout=1))
                except Empty:
                    yield None
            self._fill(turn)
        self._unfinished.discard(turn)
        for future, sheets in self._files.pop(turn).out:
            future.cancel()
            self._sheets_out -= sheets

    def _learn_length(self, turn: int) -> None:
        file = self._files.get(turn)
        if file and file.next == file.task.stop and file.out and isinstance(first := file.out[0][0].result(), Chunk):
            file.total = first.total
            if file.next < file.total:
                self._unfinished.add(turn)

    def _fill(self, earliest: int) -> None:
        for turn in sorted(self._unfinished):
            file = self._files[turn]
            # The earliest file may always fill a window of its own, or the results behind it would block it.
            while file.next < file.total and (
                len(file.out) * SHEETS_A_TASK < self._size if turn == earliest else self._sheets_out < 2 * self._size
            ):
                self._submit(turn, min(SHEETS_A_TASK, -(-(file.total - file.next) // self._crew.size)))
            if file.next < file.total:
                break  # the later ones wait for it
            self._unfinished.remove(turn)
        while self._unopened and (self._sheets_out < self._size or earliest not in self._files):
            turn, task = self._unopened.popleft()
            self._files[turn] = _File(task)
            self._submit(turn, task.stop - task.start)

    def _submit(self, turn: int, sheets: int) -> None:
        file, finished = self._files[turn], self._finished
        future = self._crew.read(replace(file.task, start=file.next, stop=file.next + sheets))
        future.add_done_callback(lambda _: finished.put(turn))  # not through `self`, which would make a cycle
        file.out.append((future, sheets))
        file.next, self._sheets_out = file.next + sheets, self._sheets_out + sheets


def read_in_order(crew: Crew, first_tasks: Sequence[Task]) -> Iterator[tuple[Task, Chunk | Exception | None]]:
    """Each file's chunks with its first task; an error is its last. None comes once a second while waiting."""
    window = _Window(crew, first_tasks)
    for turn, task in enumerate(first_tasks):
        for result in window.results(turn):
            yield task, result
