"""The schema, and every query on it."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from snapspot.arrays import Array
from snapspot.errors import UnknownItemError
from snapspot.items import Item, normal_text
from snapspot.store.arrayfile import DamageError, StoredFile
from snapspot.store.records import Content, Record, Settings, tags

FORMAT = 2
APPLICATION_ID = 0x536E6170  # "Snap"
DATABASE = "index.sqlite"

# Each `body` is JSON under a checksum, since SQLite does not notice a changed value. `uses` and `tags` repeat parts of
# the items' bodies for look-up. Contents that no item uses are unfinished or about to go, and searches skip them.
SCHEMA = f"""
BEGIN;
CREATE TABLE state (generation INTEGER NOT NULL, next_sheet INTEGER NOT NULL, body BLOB, checksum INTEGER);
INSERT INTO state VALUES (0, 0, NULL, NULL);
CREATE TABLE segments (name TEXT PRIMARY KEY, size INTEGER NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE contents (
    first_sheet INTEGER PRIMARY KEY, sheets INTEGER NOT NULL, digest TEXT NOT NULL, used INTEGER NOT NULL,
    body BLOB NOT NULL, checksum INTEGER NOT NULL);
CREATE INDEX contents_by_digest ON contents (digest);
CREATE INDEX unused_contents ON contents (first_sheet) WHERE NOT used;
CREATE TABLE tombstones (first_sheet INTEGER PRIMARY KEY, sheets INTEGER NOT NULL);
CREATE TABLE items (id TEXT PRIMARY KEY, body BLOB NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE uses (
    item TEXT NOT NULL, path BLOB NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (item, path, digest)) WITHOUT ROWID;
CREATE INDEX uses_by_path ON uses (path);
CREATE INDEX uses_by_digest ON uses (digest);
CREATE TABLE tags (
    item TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (item, key, value)) WITHOUT ROWID;
CREATE INDEX tags_by_value ON tags (key, value);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""
TABLES = "state", "segments", "contents", "tombstones", "items", "uses", "tags"


def _seal(text: str) -> tuple[bytes, int]:
    return text.encode(), zlib.crc32(text.encode())


def _unseal(body: bytes, checksum: int) -> bytes:
    if not isinstance(body, bytes) or zlib.crc32(body) != checksum:
        raise DamageError(DATABASE, "holds a record that does not match its checksum")
    return body


def unknown_item(item_id: str) -> UnknownItemError:
    return UnknownItemError(f"no item has the id {item_id!r}")


def path_key(path: str) -> bytes:
    """Paths are kept as bytes, since a file's name need not be Unicode."""
    return path.encode(errors="surrogatepass")


class Tables:
    """The database through one connection. The caller begins and ends transactions."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def rows(self, query: str, *values: Any) -> list[Any]:
        return self.connection.execute(query, values).fetchall()

    def _number(self, query: str) -> int:
        return int(self.rows(query)[0][0] or 0)

    def _ranges(self, query: str, *values: Any) -> Array:
        return np.array(self.rows(query, *values), np.int64).reshape(-1, 2)

    def _records(self, clause: str, *values: Any) -> list[Record]:
        rows = self.rows(f"SELECT body, checksum FROM items {clause}", *values)
        return [Record.from_json(_unseal(*row)) for row in rows]

    def _contents(self, clause: str, *values: Any) -> list[Content]:
        rows = self.rows(f"SELECT body, checksum FROM contents {clause}", *values)
        return [Content.from_json(_unseal(*row)) for row in rows]

    def generation(self) -> int:
        """How many commits there have been."""
        return self._number("SELECT generation FROM state")

    def next_sheet(self) -> int:
        return self._number("SELECT next_sheet FROM state")

    def settings(self) -> Settings | None:
        rows = self.rows("SELECT body, checksum FROM state WHERE body NOT NULL")
        return Settings.from_json(_unseal(*rows[0])) if rows else None

    def segments(self) -> list[StoredFile]:
        return [StoredFile(*row) for row in self.rows("SELECT name, size, checksum FROM segments ORDER BY rowid")]

    def files(self) -> list[StoredFile]:
        settings = self.settings()
        return self.segments() + ([settings.model] if settings else [])

    def count_items(self) -> int:
        return self._number("SELECT count(*) FROM items")

    def has(self, item_id: str) -> bool:
        return bool(self.rows("SELECT 1 FROM items WHERE id = ?", item_id))

    def ids(self) -> list[str]:
        return [row[0] for row in self.rows("SELECT id FROM items ORDER BY id")]

    def record(self, item_id: str) -> Record | None:
        return next(iter(self._records("WHERE id = ?", item_id)), None)

    def item(self, item_id: str) -> Item:
        if not (record := self.record(normal_text(item_id))):
            raise unknown_item(item_id)
        return record.to_item(self.contents_of(record))

    def records_after(self, item_id: str, limit: int) -> list[Record]:
        return self._records("WHERE id > ? ORDER BY id LIMIT ?", item_id, limit)

    def records(self) -> Iterator[Record]:
        last = ""
        while page := self.records_after(last, 1000):
            yield from page
            last = page[-1].id

    def records_at(self, path: str) -> list[Record]:
        return self._records("WHERE id IN (SELECT item FROM uses WHERE path = ?) ORDER BY id", path_key(path))

    def users(self, digest: str) -> list[str]:
        return [row[0] for row in self.rows("SELECT DISTINCT item FROM uses WHERE digest = ? ORDER BY item", digest)]

    def contents(self, digest: str) -> list[Content]:
        """At most one complete and one unfinished, oldest first."""
        return self._contents("WHERE digest = ? ORDER BY first_sheet", digest)

    def contents_of(self, record: Record) -> list[Content]:
        """One for each of its sources."""
        found = [self._contents("WHERE digest = ? AND used", digest) for digest in record.digests]
        if not all(found):
            raise DamageError(DATABASE, f"lacks the sheets of {record.id}")
        return [contents[0] for contents in found]

    def content_with(self, sheet: int) -> Content | None:
        """The content that holds a sheet, if an item uses it."""
        clause = "WHERE first_sheet = (SELECT max(first_sheet) FROM contents WHERE first_sheet <= ?) AND used"
        return next((c for c in self._contents(clause, sheet) if sheet < c.first_sheet + c.sheets), None)

    def used_contents(self) -> list[Content]:
        return self._contents("WHERE used ORDER BY first_sheet")

    def tombstones(self) -> Array:
        return self._ranges("SELECT first_sheet, sheets FROM tombstones")

    def hidden(self) -> Array:
        """The ranges of sheets that no search may see."""
        unused = self._ranges("SELECT first_sheet, sheets FROM contents WHERE NOT used")
        return np.concatenate([self.tombstones(), unused])

    def matching(self, where: Mapping[str, Iterable[str]]) -> Array:
        """The ranges of sheets of the items that have, for each key, one of its values."""
        one_key = "SELECT item FROM tags WHERE key = ? AND value IN (SELECT value FROM json_each(?))"
        query = (
            "SELECT first_sheet, sheets FROM contents WHERE used AND digest IN"
            f" (SELECT digest FROM uses WHERE item IN ({' INTERSECT '.join([one_key] * len(where))}))"
        )
        return self._ranges(query, *(part for key, values in where.items() for part in (key, json.dumps([*values]))))

    def is_indexed(self, record: Record) -> bool:
        """Whether the look-up tables agree with a record."""
        uses = set(self.rows("SELECT path, digest FROM uses WHERE item = ?", record.id))
        has_tags = set(self.rows("SELECT key, value FROM tags WHERE item = ?", record.id)) == set(tags(record.metadata))
        return has_tags and uses == {(path_key(source.path), source.digest) for source in record.sources}

    def reserve_sheets(self, up_to: int) -> None:
        self.rows("UPDATE state SET next_sheet = max(next_sheet, ?)", up_to)

    def replace_all(self, other: "Tables") -> None:
        """Takes every row from another database, but goes on counting commits."""
        generation = self.generation()
        for table in TABLES:
            self.rows(f"DELETE FROM {table}")
            rows = other.connection.execute(f"SELECT * FROM {table}")
            self.connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows.description))})", rows)
        self.rows("UPDATE state SET generation = ?", generation)
        self.rows(f"PRAGMA user_version = {other.format()}")

    def set_settings(self, settings: Settings) -> None:
        self.rows("UPDATE state SET body = ?, checksum = ?", *_seal(settings.to_json()))

    def add_segment(self, file: StoredFile) -> None:
        self.rows("INSERT INTO segments VALUES (?, ?, ?)", file.name, file.size, file.checksum)
        self.rows(f"PRAGMA user_version = {FORMAT}")  # an earlier release would misread its previews

    def format(self) -> int:
        return self._number("PRAGMA user_version")

    def drop_segment(self, file: StoredFile) -> None:
        self.rows("DELETE FROM segments WHERE name = ?", file.name)

    def put_content(self, content: Content) -> None:
        """Once complete, it takes the place of any earlier reading of the same bytes."""
        if content.is_complete:
            self._bury("digest = ? AND first_sheet != ?", content.digest, content.first_sheet)
        used = content.is_complete and bool(self.users(content.digest))
        row = content.first_sheet, content.sheets, content.digest, used, *_seal(content.to_json())
        self.rows("INSERT OR REPLACE INTO contents VALUES (?, ?, ?, ?, ?, ?)", *row)
        self.reserve_sheets(content.first_sheet + content.sheets)

    def put_record(self, record: Record) -> None:
        self.drop_record(record.id)
        self.rows("INSERT INTO items VALUES (?, ?, ?)", record.id, *_seal(record.to_json()))
        for source in record.sources:
            self.rows("INSERT OR IGNORE INTO uses VALUES (?, ?, ?)", record.id, path_key(source.path), source.digest)
            complete = next(content for content in self.contents(source.digest) if content.is_complete)
            self.rows("UPDATE contents SET used = 1 WHERE first_sheet = ?", complete.first_sheet)
        for key, value in set(tags(record.metadata)):
            self.rows("INSERT INTO tags VALUES (?, ?, ?)", record.id, key, value)

    def drop_record(self, item_id: str) -> None:
        self.rows(
            "UPDATE contents SET used = 0 WHERE digest IN (SELECT digest FROM uses WHERE item = ?)"
            " AND NOT EXISTS (SELECT 1 FROM uses WHERE digest = contents.digest AND item != ?)",
            item_id,
            item_id,
        )
        self.rows("DELETE FROM items WHERE id = ?", item_id)
        self.rows("DELETE FROM uses WHERE item = ?", item_id)
        self.rows("DELETE FROM tags WHERE item = ?", item_id)

    def bury_unused(self) -> None:
        """Gives up the contents that no item uses, so that merging drops their sheets."""
        self._bury("NOT used")

    def bury_unfinished(self) -> None:
        for content in self._contents("WHERE NOT used"):
            if not content.is_complete:
                self._bury("first_sheet = ?", content.first_sheet)

    def _bury(self, condition: str, *values: Any) -> None:
        self.rows(f"INSERT INTO tombstones SELECT first_sheet, sheets FROM contents WHERE {condition}", *values)
        self.rows(f"DELETE FROM contents WHERE {condition}", *values)

    def drop_tombstones(self, ranges: Array) -> None:
        self.connection.executemany("DELETE FROM tombstones WHERE first_sheet = ?", ranges[:, :1].tolist())
