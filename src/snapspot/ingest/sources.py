"""Tells which files are new or changed, reading only those."""

import hashlib
import os
import stat
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from snapspot.errors import MediaError, SnapspotError
from snapspot.media import files
from snapspot.media.limits import check_bytes
from snapspot.results import OnEvent, Progress
from snapspot.store.records import Record, Source
from snapspot.store.tables import Tables

_HASHED_AT_ONCE = 64


def stamp_of(path: str) -> str:
    """The change time is part of it because copying tools put back the modification time."""
    with files.reading():
        status = os.stat(path)  # noqa: PTH116
    if not stat.S_ISREG(status.st_mode):
        raise MediaError("this is not a regular file")
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def size_in(stamp: str) -> int:
    return int(stamp.partition(":")[0] or 0)


def hash_file(path: str) -> Source:
    stamp = stamp_of(path)
    with files.reading(), files.open_file(path) as file:
        head = file.read(files.HEAD_BYTES)
        if files.still_kind(head) not in ("PDF", "TIFF"):
            check_bytes(size_in(stamp))
        digest = hashlib.sha256(head)
        while block := file.read(1 << 20):
            digest.update(block)
    return Source(path, digest.hexdigest()[:32], stamp)


def is_gone(source: Source) -> bool:
    """False for an upload, and for a file that may only be out of reach."""
    try:
        return bool(source.stamp) and not stat.S_ISREG(os.stat(source.path).st_mode)  # noqa: PTH116
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)


class Survey:
    """Some files as they are now, and the items that the index has from each."""

    def __init__(self, tables: Tables, paths: Iterable[str], jobs: int, on_event: OnEvent) -> None:
        self.owners: dict[str, list[Record]] = {path: tables.records_at(path) for path in paths}
        self.errors: dict[str, SnapspotError] = {}
        self.sources: dict[str, Source] = {path: source for path in self.owners if (source := self._unchanged(path))}
        unknown = iter([path for path in self.owners if path not in self.sources])
        with ThreadPoolExecutor(jobs) as threads:
            while batch := list(islice(unknown, _HASHED_AT_ONCE)):
                on_event(Progress(len(self.sources), len(self.owners), "files"))
                self.sources.update(zip(batch, threads.map(self._hash, batch), strict=True))

    def _unchanged(self, path: str) -> Source | None:
        try:
            stamp = self.owners[path] and stamp_of(path)
        except MediaError:
            return None
        known = (source for record in self.owners[path] for source in record.sources)
        return next((source for source in known if source.path == path and source.stamp == stamp), None)

    def _hash(self, path: str) -> Source:
        try:
            return hash_file(path)
        except MediaError as error:
            self.errors[path] = error
            return Source(path, "", "")
