"""An index's folder: telling it from other folders, making it, and connecting to its database.

The database keeps SQLite's rollback journal. A write-ahead log would need write access to read, would not work on a
shared file system, and would keep removed content. The price is that a reader waits out the moment of a commit, so
transactions stay short and no search runs inside one.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from snapspot.errors import StoreError
from snapspot.store.arrayfile import DamageError, sync_folder
from snapspot.store.tables import APPLICATION_ID, DATABASE, FORMAT, SCHEMA

_BUSY_SECONDS = 120
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


class Folder:
    """Where an index is, or will be."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = os.fspath(path)
        if not self.name or "\0" in self.name:
            raise StoreError(f"{self.name!r} is not a path for an index")
        self.path = Path(os.path.realpath(Path(path).expanduser()))
        self.database = self.path / DATABASE
        self.lock = self.path / "write.lock"
        self.data = self.path / "data"

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Turns what the system and SQLite raise into errors that name the index."""
        try:
            yield
        except BrokenPipeError:  # from a listener that prints
            raise
        except OSError as error:
            raise StoreError(f"cannot use the index {self.name}: {error.strerror or error}") from error
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise DamageError(DATABASE, f"cannot be read ({error})") from error
            raise StoreError(f"cannot use the index {self.name}: {error}") from error

    def is_claimed(self) -> bool:
        """True for an index, false for a place where one may be made. Anything else is an error."""
        if not self.path.exists():
            return False
        if not self.path.is_dir():
            raise StoreError(f"{self.name} is a file, and an index is a folder")
        names = {entry.name for entry in self.path.iterdir()} - _LITTER
        if names and not names & {DATABASE, self.lock.name}:
            raise StoreError(f"{self.name} is not an index: it is a folder with other files in it")
        return bool(names)

    def claim(self) -> None:
        """Makes the folder if need be, for its owner alone."""
        if not self.is_claimed():
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            self.path.chmod(0o700)
            sync_folder(self.path.parent)
        elif not os.access(self.path, os.W_OK):
            raise StoreError(f"the index {self.name} is read-only: it can be searched, but not changed")

    def connect(self) -> sqlite3.Connection | None:
        """None if nothing has been written yet."""
        # Asked first, since the data folder is made after the schema and another process may be making both now.
        has_data = self.data.is_dir() and any(self.data.iterdir())
        if self.database.exists():
            connection = _open(self.database)
            try:
                if self._has_schema(connection):
                    # EXTRA also syncs the journal's removal, which is the commit. Spilling would lock readers out.
                    for pragma in ("synchronous = EXTRA", "fullfsync = ON", "secure_delete = ON", "cache_spill = OFF"):
                        connection.execute(f"PRAGMA {pragma}")
                    return connection
            except BaseException:
                connection.close()
                raise
            connection.close()
        if has_data:
            raise DamageError(DATABASE, "is missing or empty")
        return None

    def connect_or_create(self) -> sqlite3.Connection:
        """For the holder of the write lock."""
        while not (connection := self.connect()):
            new = _open(self.database)
            try:
                self.database.chmod(0o600)
                new.executescript(SCHEMA)
            finally:
                new.close()
        if not self.data.is_dir():
            self.data.mkdir(0o700)
            sync_folder(self.path)
        return connection

    def _has_schema(self, connection: sqlite3.Connection) -> bool:
        application, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and application != APPLICATION_ID:
            raise StoreError(f"{self.name} is not an index: its {DATABASE} belongs to another program")
        if version > FORMAT:
            raise StoreError(
                f"the index {self.name} has format {version}, and this release reads up to {FORMAT}: upgrade snapspot"
            )
        return bool(tables)


def _open(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)


def connect_to_nothing() -> sqlite3.Connection:
    """An empty database, which stands in for an index that has not been written yet."""
    connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    connection.executescript(SCHEMA)
    return connection
