"""Checking and copying an index. Both work on one commit, and hold up no writer."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from shutil import rmtree

import numpy as np

from snapspot.arrays import Array
from snapspot.errors import StoreError
from snapspot.results import CheckReport, Problem
from snapspot.store.arrayfile import ArrayFile, DamageError, create_private, sync_folder
from snapspot.store.folder import Folder, connect_to_nothing
from snapspot.store.segments import SUFFIX, SegmentFile
from snapspot.store.tables import DATABASE, Tables


class Audit:
    """The files of one commit, and which of them and of their sheets can be trusted."""

    def __init__(self, data: Path, tables: Tables) -> None:
        self.tables = tables
        self.files: list[ArrayFile] = []
        self.problems: list[Problem] = []
        self.is_model_sound = True
        self.sound: list[SegmentFile] = []
        """The segments whose arrays are as they were written. `verify` fills it."""
        self._good_sheets: Array = np.zeros(0, np.int64)
        for stored in tables.files():
            with self._noting_damage():
                self.files.append((SegmentFile if stored.name.endswith(SUFFIX) else ArrayFile)(data, stored))

    @contextmanager
    def _noting_damage(self) -> Iterator[None]:
        try:
            yield
        except DamageError as damage:
            if (problem := Problem(damage.name, damage.cause)) not in self.problems:
                self.problems.append(problem)
            self.is_model_sound &= damage.name == DATABASE or damage.name.endswith(SUFFIX)

    def verify(self) -> None:
        """Reads every byte."""
        good = [self._good_sheets]
        for file in self.files:
            with self._noting_damage():
                file.verify()
                if isinstance(file, SegmentFile):
                    self.sound.append(file)
                    intact = np.array([file.is_intact(position) for position in range(len(file.sheets))])
                    good.append(file.sheets[intact & ~file.mask(self.tables.hidden())])
                    if not intact.all():
                        raise DamageError(file.stored.name, f"has sheets that fail their checksums: {(~intact).sum()}")
        self._good_sheets = np.sort(np.concatenate(good))

    def has_sheets(self, first: int, count: int) -> bool:
        """Whether each sheet of a range is there, intact, once."""
        start, end = self._good_sheets.searchsorted([first, first + count])
        return np.array_equal(self._good_sheets[start:end], np.arange(first, first + count))

    def report(self) -> CheckReport:
        self.verify()
        for (message,) in self.tables.rows("PRAGMA integrity_check(3)"):
            if message != "ok":
                self.problems.append(Problem(DATABASE, message))
        ids = self.tables.ids()
        affected = [item_id for item_id in ids if not self._is_sound(item_id) or not self.is_model_sound]
        if affected and not self.problems:
            self.problems.append(Problem(DATABASE, "lists sheets that are not in the segments"))
        return CheckReport(self.problems, affected, len(ids), len(self.tables.files()) + 1)

    def _is_sound(self, item_id: str) -> bool:
        with self._noting_damage():
            record = self.tables.record(item_id)
            if not record or record.id != item_id or not self.tables.is_indexed(record):
                raise DamageError(DATABASE, "has tables that disagree")
            return all(self.has_sheets(*content.span) for content in self.tables.contents_of(record))
        return False


@contextmanager
def _frozen(folder: Folder) -> Iterator[Audit]:
    """The latest commit: its database copied to memory, and its files mapped before a writer can delete them."""
    with folder.explaining_errors(), closing(sqlite3.connect(":memory:")) as copy:
        with closing(folder.connect() or connect_to_nothing()) as connection:
            connection.execute("BEGIN")
            Tables(connection).generation()  # takes the lock
            connection.backup(copy)
            audit = Audit(folder.data, Tables(copy))
        yield audit


def check(folder: Folder) -> CheckReport:
    try:
        with _frozen(folder) as audit:
            return audit.report()
    except DamageError as damage:
        return CheckReport([Problem(damage.name, f"{damage.cause}, which affects every item")], [], 0, 0)


def backup(folder: Folder, destination: Folder) -> None:
    """The copy gets its name only when it is whole."""
    with destination.explaining_errors():
        if destination.path.exists() and (not destination.path.is_dir() or any(destination.path.iterdir())):
            raise StoreError(f"{destination.name} exists, and a backup overwrites nothing: give it a new name")
    if destination.path.is_relative_to(folder.path):
        raise StoreError("a backup cannot go inside the index itself")
    with _frozen(folder) as audit, destination.explaining_errors():
        if problems := audit.report().problems:
            raise DamageError(problems[0].name, problems[0].cause)
        destination.path.parent.mkdir(parents=True, exist_ok=True)
        partial = Folder(tempfile.mkdtemp(".partial", f".{destination.path.name}-", destination.path.parent))
        try:
            _write_copy(audit, partial)
            if destination.path.exists():
                destination.path.rmdir()
            partial.path.rename(destination.path)
            sync_folder(destination.path.parent)
        finally:
            rmtree(partial.path, ignore_errors=True)


def _write_copy(audit: Audit, copy: Folder) -> None:
    with closing(copy.connect_or_create()) as connection:
        audit.tables.connection.backup(connection)
    for file in audit.files:
        with open(copy.data / file.stored.name, "xb", opener=create_private) as out:
            out.write(file.data)
            out.flush()
            os.fsync(out.fileno())
    sync_folder(copy.data)
