"""The two kinds of work that `add` hands out: reading some sheets of a file, and building a segment."""

import hashlib
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from snapspot.errors import MediaError
from snapspot.ingest.sources import stamp_of
from snapspot.methods.protocol import Description, Method
from snapspot.store.arrayfile import StoredFile
from snapspot.store.records import Source
from snapspot.store.segments import SheetRecord, write_segment


@dataclass(frozen=True)
class Task:
    """Read the sheets from `start` to `stop`, or to the end of the file if that comes first."""

    source: Source
    start: int
    stop: int
    password: str | None
    keep_protected_content: bool
    timeout: float
    """Seconds that opening the file, or rendering one sheet, may take."""


class ReadSheet(NamedTuple):
    page: int | None
    record: bytes
    description: Description


@dataclass(frozen=True)
class Chunk:
    """The result of a task."""

    start: int
    sheets: list[ReadSheet]
    total: int
    is_pdf: bool
    is_protected: bool


class Numbered(NamedTuple):
    """A sheet with its place in the index."""

    number: int
    rank: int
    sheet: ReadSheet


def rank_of(digest: str, position: int) -> int:
    """Made from the content, so that neither the order of adding nor a rename changes how a tie is broken."""
    return int.from_bytes(hashlib.blake2b(f"{digest}:{position}".encode(), digest_size=8).digest()) >> 1


class Renderer:
    """Runs tasks. It keeps the last document open, since opening a long PDF costs more than a few of its pages."""

    def __init__(self, method: Method[Any], may_exit: bool) -> None:
        """With `may_exit`, a renderer that runs past a task's timeout ends the process."""
        self._method = method
        self._may_exit = may_exit
        self._open = ExitStack()
        self._source: Source | None = None

    def read(self, task: Task) -> Chunk:
        from snapspot.media.sheets import open_document

        try:
            if task.source != self._source:
                self.close()
                with self._watchdog(task):
                    self._document = self._open.enter_context(open_document(Path(task.source.path), task.password))
                self._source = task.source
            if not len(document := self._document):
                raise MediaError("the file has no pages")
            sheets = [self._read_sheet(task, at) for at in range(task.start, min(task.stop, len(document)))]
            if stamp_of(task.source.path) != task.source.stamp:
                raise MediaError("the file changed while it was being read")
            chunk = Chunk(task.start, sheets, len(document), document.is_pdf, document.protected)
        except BaseException:
            self.close()
            raise
        if task.stop >= chunk.total:
            self.close()
        return chunk

    def close(self) -> None:
        self._source = None
        self._open.close()

    def _read_sheet(self, task: Task, position: int) -> ReadSheet:
        from snapspot.vision.preview import Preview

        is_pdf, readable = self._document.is_pdf, task.keep_protected_content or not self._document.protected
        with self._watchdog(task):
            sheet = self._document.sheet(position, self._method.sheet_side, with_text=readable)
        preview = Preview.of(sheet.pixels, is_pdf, readable)
        record = SheetRecord(sheet.page, sheet.label if readable else None, preview.data, sheet.text or b"")
        return ReadSheet(sheet.page, record.pack(), self._method.describe(sheet.pixels, is_pdf))

    def _watchdog(self, task: Task) -> AbstractContextManager[None]:
        if not self._may_exit:
            return nullcontext()
        from snapspot.ingest.watchdog import exit_after

        return exit_after(task.timeout)


def build_segment(method: Method[Any], folder: Path, sheets: Sequence[Numbered]) -> StoredFile:
    numbers, ranks, read = zip(*sheets, strict=True)
    arrays = method.build([sheet.description.arrays for sheet in read])
    records = [sheet.record for sheet in read]
    return write_segment(folder, np.array(numbers, np.int64), np.array(ranks, np.int64), records, arrays)
