"""The one writer. A file is written and synced first, and a commit of the database then makes it part of the index."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from shutil import rmtree

from snapspot.errors import UsageError
from snapspot.store.folder import Folder
from snapspot.store.tables import Tables

REBUILD = "rebuild"
"""The folder within an index where `reindex` builds its successor."""
_holders: dict[Path, int] = {}
"""The thread of this process that has each index's lock."""


class Writer:
    """The right to change an index."""

    def __init__(self, folder: Folder, connection: sqlite3.Connection) -> None:
        self.folder = folder
        self.tables = Tables(connection)

    @contextmanager
    def commit(self) -> Iterator[Tables]:
        connection = self.tables.connection
        try:
            connection.execute("BEGIN IMMEDIATE")
            before = connection.total_changes
            yield self.tables
            if connection.total_changes != before:
                connection.execute("UPDATE state SET generation = generation + 1")
            connection.commit()
        finally:
            connection.rollback()

    def sweep(self) -> None:
        """Deletes the files that the database does not list. Windows keeps one that is mapped for a later sweep."""
        self.tables.connection.rollback()  # Ctrl-C can strike before a transaction's own clean-up
        listed = {file.name for file in self.tables.files()}
        present = {path.name for path in self.folder.data.iterdir()}
        # If a listed file is missing, the database may be the damaged part, and the others may be all there is.
        for name in present - listed if listed <= present else ():
            with suppress(OSError):
                (self.folder.data / name).unlink()
        rmtree(self.folder.path / REBUILD, ignore_errors=True)


@contextmanager
def writing(folder: Folder, on_wait: Callable[[], None]) -> Iterator[Writer]:
    """Waits for other writers, in this process or another, and makes the index if there is none."""
    with folder.explaining_errors():
        if connection := folder.is_claimed() and folder.connect():  # refuses what is not ours before touching it
            connection.close()
        folder.claim()
        with _locked(folder, on_wait), closing(folder.connect_or_create()) as connection:
            writer = Writer(folder, connection)
            writer.sweep()
            try:
                yield writer
            finally:
                with suppress(OSError, sqlite3.Error):
                    writer.sweep()


@contextmanager
def _locked(folder: Folder, on_wait: Callable[[], None]) -> Iterator[None]:
    """Holds SQLite's lock on an empty file: it is the same on every system, and ends with the process."""
    if _holders.get(folder.path) == threading.get_ident():
        raise UsageError("`on_event` cannot change the index that it hears from: do so after the call has returned")
    with closing(sqlite3.connect(folder.lock, timeout=0.02, isolation_level=None)) as lock:
        folder.lock.chmod(0o600)
        has_waited = False
        while True:
            try:
                lock.execute("PRAGMA journal_mode = OFF")
                lock.execute("BEGIN EXCLUSIVE")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
            if not has_waited:
                has_waited = True
                on_wait()
        try:
            _holders[folder.path] = threading.get_ident()
            yield
        finally:
            _holders.pop(folder.path, None)
