"""A segment's file: a method's arrays for a batch of sheets, and each sheet's preview, text and page."""

import json
import struct
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from snapspot.arrays import Array, Arrays
from snapspot.store.arrayfile import ArrayFile, ArrayWriter, DamageError, StoredFile

SUFFIX = ".segment"
_METHOD = "method/"
_LENGTHS = struct.Struct("<III")


@dataclass(frozen=True)
class SheetRecord:
    """What is kept of a sheet whatever the method."""

    page: int | None
    label: str | None
    preview: bytes
    text: bytes

    def pack(self) -> bytes:
        place = json.dumps([self.page, self.label]).encode()
        return _LENGTHS.pack(len(place), len(self.preview), len(self.text)) + place + self.preview + self.text

    @classmethod
    def unpack(cls, data: memoryview) -> "SheetRecord":
        place, preview, _ = _LENGTHS.unpack_from(data)
        data = data[_LENGTHS.size :]
        page, label = json.loads(bytes(data[:place]))
        return cls(page, label, bytes(data[place : place + preview]), bytes(data[place + preview :]))


class SegmentFile(ArrayFile):
    """An open segment. Ranges of sheets are rows of first number and count."""

    def __init__(self, folder: Path, stored: StoredFile) -> None:
        super().__init__(folder, stored)
        self.sheets, self.ranks = self.arrays["sheets"], self.arrays["ranks"]
        self.method_arrays = {
            name.removeprefix(_METHOD): array for name, array in self.arrays.items() if name.startswith(_METHOD)
        }
        self.cache: dict[str, Any] = {}
        self._order, self._sorted = self.arrays["order"], self.arrays["sorted_sheets"]

    def position(self, sheet: int) -> int | None:
        at = self._sorted.searchsorted(sheet)
        return int(self._order[at]) if at < len(self._sorted) and self._sorted[at] == sheet else None

    def count_in(self, ranges: Array) -> Array:
        """How many sheets of each range are here."""
        starts, ends = self._bounds(ranges)
        counts: Array = ends - starts
        return counts

    def mask(self, ranges: Array) -> Array:
        """For each position, whether its sheet is in one of `ranges`."""
        inside = np.zeros(len(self.sheets), bool)
        if len(ranges):
            starts, ends = (np.bincount(bound, minlength=len(inside) + 1) for bound in self._bounds(ranges))
            inside[self._order] = np.cumsum(starts - ends)[:-1] > 0
        return inside

    def _bounds(self, ranges: Array) -> tuple[Array, Array]:
        return self._sorted.searchsorted(ranges[:, 0]), self._sorted.searchsorted(ranges[:, 0] + ranges[:, 1])

    def packed_record(self, position: int) -> memoryview:
        start, end = self.arrays["record_offsets"][position : position + 2].tolist()
        return self.data[start:end]

    def is_intact(self, position: int) -> bool:
        return bool(zlib.crc32(self.packed_record(position)) == self.arrays["record_checksums"][position])

    def record(self, position: int) -> SheetRecord:
        if not self.is_intact(position):
            raise DamageError(self.stored.name, "holds a sheet that does not match its checksum")
        return SheetRecord.unpack(self.packed_record(position))


def write_segment(folder: Path, sheets: Array, ranks: Array, records: Sequence[bytes], arrays: Arrays) -> StoredFile:
    with ArrayWriter(folder, SUFFIX) as writer:
        for record in records:
            writer.add_records(record)
        _add_directory(writer, sheets, ranks, [len(record) for record in records], [*map(zlib.crc32, records)])
        for name, array in arrays.items():
            writer.add(_METHOD + name, array)
        return writer.finish()


def write_merged(
    folder: Path,
    parts: Sequence[tuple[SegmentFile, Array]],
    fill: Callable[[Callable[[str, tuple[int, ...], DTypeLike], Array]], None],
) -> StoredFile:
    """Writes one segment with the sheets that each part's mask keeps. `fill` writes the method's arrays."""
    for segment, _ in parts:
        segment.verify()  # or damage would get a fresh checksum

    def joined(name: str) -> Array:
        return np.concatenate([segment.arrays[name][kept] for segment, kept in parts])

    with ArrayWriter(folder, SUFFIX) as writer:
        lengths = []
        for segment, kept in parts:
            for position in np.flatnonzero(kept).tolist():
                record = segment.packed_record(position)
                writer.add_records(record)
                lengths.append(len(record))
        _add_directory(writer, joined("sheets"), joined("ranks"), lengths, joined("record_checksums"))
        fill(lambda name, shape, dtype: writer.allocate(_METHOD + name, shape, dtype))
        return writer.finish()


def _add_directory(
    writer: ArrayWriter, sheets: Array, ranks: Array, lengths: list[int], checksums: list[int] | Array
) -> None:
    order = np.argsort(sheets).astype(np.int64)
    writer.add("sheets", sheets)
    writer.add("ranks", ranks)
    writer.add("order", order)
    writer.add("sorted_sheets", sheets[order])
    writer.add("record_offsets", np.cumsum([0, *lengths], dtype=np.int64))
    writer.add("record_checksums", np.asarray(checksums, np.uint32))
