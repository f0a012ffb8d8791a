"""An immutable file of flat arrays, read through a memory map.

Its parts, in order: records (bytes that carry their own checksums), arrays aligned to 64 bytes, a JSON table of the
arrays, and a footer with the table's length and checksum. The table comes last so that a writer can stream.
"""

import json
import math
import mmap
import os
import secrets
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from snapspot.arrays import Array, Arrays
from snapspot.errors import StoreError

_ALIGNMENT = 64
_BLOCK = 1 << 20
_FOOTER = struct.Struct("<QI")


@dataclass(frozen=True)
class StoredFile:
    """What the database knows of a file."""

    name: str
    size: int
    checksum: int
    """CRC-32 of all that follows the records."""


class DamageError(StoreError):
    """A file of the index is not as it was written."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(name, cause)
        self.name, self.cause = name, cause

    def __str__(self) -> str:
        return (
            f"the index is damaged: {self.name} {self.cause}. "
            "`snapspot check` names the items affected; restore a backup, or run `snapspot reindex`"
        )


def create_private(path: str | Path, flags: int) -> int:
    """An `opener` for files that only their owner may read."""
    return os.open(path, flags, 0o600)


def sync_folder(folder: Path) -> None:
    """Makes the names in `folder` survive a power cut. Windows has no such call, and needs none."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class ArrayWriter:
    """Writes a file under a new name. Until the database lists it, it is litter that the next writer sweeps up."""

    def __init__(self, folder: Path, suffix: str) -> None:
        self._path = folder / (secrets.token_hex(8) + suffix)
        self._file = open(self._path, "x+b", opener=create_private)  # noqa: SIM115
        self._records_end = 0
        self._table: dict[str, Any] = {}
        self._maps: list[np.memmap[Any, Any]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._maps.clear()
        self._file.close()

    def add_records(self, data: bytes | memoryview) -> None:
        """Records must come before the first array."""
        self._records_end += self._file.write(data)

    def add(self, name: str, array: Array) -> None:
        self._declare(name, array.shape, array.dtype)
        self._file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)

    def allocate(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        """A zeroed array that is backed by the file."""
        offset = self._declare(name, shape, np.dtype(dtype))
        size = int(math.prod(shape)) * np.dtype(dtype).itemsize
        if not size:
            return np.zeros(shape, dtype)
        # Real zeros, not a hole: a full disk must fail here and not as a bus error when the map is filled.
        zeros = memoryview(bytes(min(size, _BLOCK)))
        for start in range(0, size, _BLOCK):
            self._file.write(zeros[: size - start])
        self._file.flush()
        self._maps.append(np.memmap(self._file, dtype, "r+", offset, shape))
        self._file.seek(0, os.SEEK_END)
        return np.asarray(self._maps[-1])

    def finish(self) -> StoredFile:
        """Completes the file and waits until the disk has it."""
        for mapped in self._maps:
            mapped.flush()
        table = json.dumps({"records": self._records_end, "arrays": self._table}).encode()
        self._file.write(table + _FOOTER.pack(len(table), zlib.crc32(table)))
        self._file.flush()
        os.fsync(self._file.fileno())
        sync_folder(self._path.parent)
        self._file.seek(self._records_end)
        checksum = 0
        while block := self._file.read(_BLOCK):
            checksum = zlib.crc32(block, checksum)
        return StoredFile(self._path.name, self._file.tell(), checksum)

    def _declare(self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
        if dtype.kind not in "biufc":
            raise TypeError(f"an index stores arrays of numbers, and {name} holds {dtype}")
        self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
        self._table[name] = dtype.str, [int(side) for side in shape], self._file.tell()
        return self._file.tell()


class ArrayFile:
    """A mapped file. Opening reads its table alone; the map lasts as long as any of its arrays."""

    def __init__(self, folder: Path, stored: StoredFile) -> None:
        self.stored = stored
        try:
            with (folder / stored.name).open("rb") as file:
                if (size := os.fstat(file.fileno()).st_size) != stored.size:
                    raise DamageError(stored.name, f"has {size} bytes instead of {stored.size}")
                self.data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        except FileNotFoundError:
            raise DamageError(stored.name, "is missing") from None
        length, checksum = _FOOTER.unpack(self.data[-_FOOTER.size :])
        text = self.data[-_FOOTER.size - length : -_FOOTER.size]
        if not length or zlib.crc32(text) != checksum:
            raise DamageError(stored.name, "does not match its checksum")
        table = json.loads(bytes(text))
        self._records_end: int = table["records"]
        self.arrays: Arrays = {
            name: np.frombuffer(self.data, dtype, math.prod(shape), offset).reshape(shape)
            for name, (dtype, shape, offset) in table["arrays"].items()
        }

    def verify(self) -> None:
        """Reads every array, and raises DamageError if one has changed."""
        if zlib.crc32(self.data[self._records_end :]) != self.stored.checksum:
            raise DamageError(self.stored.name, "does not match its checksum")


def write_arrays(folder: Path, suffix: str, arrays: Arrays) -> StoredFile:
    with ArrayWriter(folder, suffix) as writer:
        for name, array in arrays.items():
            writer.add(name, array)
        return writer.finish()
