"""Reading an index while others write to it."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Generic, TypeVar

from snapspot.errors import StoreError
from snapspot.store.arrayfile import DamageError
from snapspot.store.folder import Folder, connect_to_nothing
from snapspot.store.segments import SegmentFile, SheetRecord
from snapspot.store.tables import DATABASE, Tables

View = TypeVar("View")


class Snapshot:
    """The segments of one commit. Being mapped, they outlast their merging and removal.

    It must be taken within a transaction: that holds up the commit after which a writer would delete them.
    """

    def __init__(self, data: Path, tables: Tables, earlier: "Snapshot | None" = None) -> None:
        self.data = data
        self.settings = tables.settings()
        still_open = {segment.stored: segment for segment in earlier.segments} if earlier else {}
        self.segments: list[SegmentFile] = [
            still_open.get(file) or SegmentFile(data, file) for file in tables.segments()
        ]
        hidden = tables.hidden()
        self.visible = [~segment.mask(hidden) for segment in self.segments]
        self.size = sum(int(mask.sum()) for mask in self.visible)

    def record(self, sheet: int) -> SheetRecord:
        return find_record(self.segments, sheet)

    def shows(self, sheet: int) -> bool:
        pairs = zip(self.segments, self.visible, strict=True)
        return any(visible[at] for segment, visible in pairs if (at := segment.position(sheet)) is not None)


def find_record(segments: Sequence[SegmentFile], sheet: int) -> SheetRecord:
    for segment in segments:
        if (position := segment.position(sheet)) is not None:
            return segment.record(position)
    raise DamageError(DATABASE, "lists a sheet that no segment holds")


class Reader(Generic[View]):
    """One connection that threads take turns on, and a view of the latest commit, made anew when there is a later."""

    def __init__(self, folder: Folder, make_view: Callable[[Tables, View | None], View]) -> None:
        self._folder = folder
        self._make_view = make_view
        self._lock = threading.RLock()
        self._tables: Tables | None = None
        self._identity: tuple[int, ...] | None = None
        self._view: View | None = None
        self._generation = -1

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        """A short transaction. Writers cannot commit during it."""
        with self._lock, self._folder.explaining_errors():
            tables = self._connected()
            try:
                tables.connection.execute("BEGIN")
                yield tables
            finally:
                tables.connection.rollback()

    def view(self, tables: Tables) -> View:
        """Call it within `reading`."""
        generation = tables.generation()
        if self._view is None or generation != self._generation:
            self._view, self._generation = self._make_view(tables, self._view), generation
        return self._view

    def refresh(self) -> None:
        """Moves an open view to the latest commit, so that the files which that deleted free their space."""
        with suppress(StoreError), self.reading() as tables:
            if self._view is not None:
                self.view(tables)

    def forget_view(self) -> None:
        with self._lock:
            self._view = None

    def close(self) -> None:
        with self._lock:
            if self._tables:
                self._tables.connection.close()
            self._tables = self._view = None

    def _connected(self) -> Tables:
        """Connects again after a fork, or when another folder, such as a backup, has taken this one's place."""
        try:
            identity = os.getpid(), self._folder.database.stat().st_ino
        except FileNotFoundError:
            if self._identity:
                raise StoreError(f"the index {self._folder.name} has been moved or deleted") from None
            identity = None
        if self._tables is None or identity != self._identity:
            self.close()
            connection = self._folder.connect()
            self._tables, self._identity = Tables(connection or connect_to_nothing()), identity if connection else None
        return self._tables
