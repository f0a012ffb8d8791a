"""One commit of an index as a search sees it: what a method is handed, and who owns each sheet."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from snapspot import clock
from snapspot.arrays import Arrays
from snapspot.errors import ClusterError, UsageError
from snapspot.ingest.recipe import stored_method
from snapspot.items import SheetName
from snapspot.methods.protocol import Method, Segment
from snapspot.store.reader import Snapshot
from snapspot.store.records import Record, Source, tag_key, tags
from snapspot.store.tables import Tables

if TYPE_CHECKING:
    from snapspot.vision.preview import Preview

Where: TypeAlias = Mapping[str, Any]
Filter: TypeAlias = tuple[tuple[str, frozenset[str]], ...]
"""Keys, each with the values that pass."""
SearchSegments: TypeAlias = Callable[["View", Sequence[Segment], Arrays], list[Arrays]]

_PREVIEW_BYTES = 40 << 20
_KEPT_FILTERS, _KEPT_OWNERS = 32, 4096


class OutdatedError(ClusterError):
    """A shard could not open a segment of this view, as happens once a writer has merged it away."""


def parse_filter(where: Where | None) -> Filter:
    try:
        keys = {tag_key(key): tags({key: values}) for key, values in (where or {}).items()}
        return tuple((key, frozenset(value for _, value in keys[key])) for key in sorted(keys))
    except (TypeError, AttributeError):
        raise UsageError("`where` maps metadata keys to a value or a list of values") from None


@dataclass(frozen=True)
class Owner:
    """An item that has a certain sheet, and where in it."""

    record: Record
    source: Source
    sheet: int
    page: int | None
    label: str | None

    def passes(self, where: Filter) -> bool:
        has = set(tags(self.record.metadata)) if where else set()
        return all(any((key, value) in has for value in values) for key, values in where)

    @property
    def name(self) -> SheetName:
        return SheetName(self.record.id, self.source.shown_path, self.page, self.sheet)


class _Previews:
    """The previews used last, decoded. Sheet numbers are never reused, so they stay valid from commit to commit."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: OrderedDict[int, Preview] = OrderedDict()
        self._bytes = 0

    @staticmethod
    def _cost(preview: "Preview") -> int:
        """With the pixels that it keeps once decoded, at several sizes."""
        return len(preview.data) + 3 * preview.size[0] * preview.size[1]

    def get(self, sheet: int, snapshot: Snapshot) -> "Preview":
        with self._lock:
            if sheet in self._kept:
                self._kept.move_to_end(sheet)
                return self._kept[sheet]
            from snapspot.vision.preview import Preview  # it brings Numba, which listing items has no need of

            preview = self._kept[sheet] = Preview(snapshot.record(sheet).preview)
            self._bytes += self._cost(preview)
            while self._bytes > _PREVIEW_BYTES:
                self._bytes -= self._cost(self._kept.popitem(last=False)[1])
            return preview

    def drop_removed(self, snapshot: Snapshot) -> None:
        with self._lock:
            for sheet in [sheet for sheet in self._kept if not snapshot.shows(sheet)]:
                self._bytes -= self._cost(self._kept.pop(sheet))


class View:
    """Its methods that take `tables` run within the reader's transaction, and so one at a time."""

    def __init__(self, data: Path, tables: Tables, earlier: "View | None") -> None:
        self.snapshot: Snapshot = Snapshot(data, tables, earlier.snapshot if earlier else None)
        is_successor = earlier is not None and earlier.snapshot.settings == self.snapshot.settings
        self._previews: _Previews = earlier._previews if earlier and is_successor else _Previews()
        self._previews.drop_removed(self.snapshot)
        self._method: Method[Any] | None = earlier._method if earlier and is_successor else None
        self._segments = [
            Segment(file.method_arrays, file.sheets, file.ranks, visible, file.cache)
            for file, visible in zip(self.snapshot.segments, self.snapshot.visible, strict=True)
        ]
        self._filtered: dict[Filter, list[Segment]] = {}
        self._owners: dict[int, list[Owner]] = {}
        self._records: dict[str, Record | None] = {}

    @cached_property
    def method(self) -> Method[Any]:
        assert self.snapshot.settings, "an index with sheets has settings"
        with clock.paused():
            self._method = self._method or stored_method(self.snapshot.data, self.snapshot.settings)
        return self._method

    def preview(self, sheet: int) -> "Preview":
        return self._previews.get(sheet, self.snapshot)

    def segments(self, tables: Tables, where: Filter) -> list[Segment]:
        """One for each of the snapshot's, wanting the sheets that pass the filter."""
        if not where:
            return self._segments
        if where not in self._filtered:
            if len(self._filtered) >= _KEPT_FILTERS:
                self._filtered.clear()
            passing = tables.matching(dict(where))
            pairs = zip(self._segments, self.snapshot.segments, strict=True)
            self._filtered[where] = [replace(segment, wanted=file.mask(passing)) for segment, file in pairs]
        return self._filtered[where]

    def record(self, tables: Tables, item_id: str) -> Record | None:
        if item_id not in self._records:
            if len(self._records) >= _KEPT_OWNERS:
                self._records.clear()
            self._records[item_id] = tables.record(item_id)
        return self._records[item_id]

    def owners(self, tables: Tables, sheet: int) -> list[Owner]:
        """By id. There are none if the sheet has been removed."""
        if sheet not in self._owners:
            if len(self._owners) >= _KEPT_OWNERS:
                self._owners.clear()
            self._owners[sheet] = self._find_owners(tables, sheet)
        return self._owners[sheet]

    def _find_owners(self, tables: Tables, sheet: int) -> list[Owner]:
        if not (content := tables.content_with(sheet)):
            return []
        stored, owners = self.snapshot.record(sheet), []
        for item_id in tables.users(content.digest):
            if record := self.record(tables, item_id):
                view = record.digests.index(content.digest)
                before = sum(earlier.sheets for earlier in tables.contents_of(record)[:view]) if view else 0
                number = before + sheet - content.first_sheet + 1
                owners.append(Owner(record, record.sources[view], number, stored.page, stored.label))
        return owners

    def sheet_number(self, tables: Tables, item_id: str, sheet: int) -> int | None:
        """The number within the index of an item's sheet, counted from 1."""
        record = self.record(tables, item_id)
        for content in tables.contents_of(record) if record else ():
            if 1 <= sheet <= content.sheets:
                return content.first_sheet + sheet - 1
            sheet -= content.sheets
        return None


def search_here(view: View, segments: Sequence[Segment], query: Arrays) -> list[Arrays]:
    return [view.method.search(segment, query) for segment in segments]


class Sheets:
    """The Collection that a method is handed."""

    def __init__(self, view: View, segments: Sequence[Segment], search: SearchSegments) -> None:
        self.size = view.snapshot.size
        self._view, self._segments, self._search = view, segments, search

    def search(self, query: Arrays) -> list[Arrays]:
        return self._search(self._view, self._segments, query)

    def preview(self, sheet: int) -> "Preview":
        return self._view.preview(sheet)
