"""What runs on the nodes. It is the code of a single machine, given paths on the storage that they share."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from snapspot.arrays import Array, Arrays
from snapspot.ingest.reading import Chunk, Numbered, Renderer, Task, build_segment
from snapspot.ingest.recipe import stored_method
from snapspot.ingest.worker import attempt
from snapspot.methods.protocol import Method, Segment
from snapspot.store.arrayfile import DamageError, StoredFile
from snapspot.store.records import Settings
from snapspot.store.segments import SegmentFile


def unreachable(readable: Sequence[str], changeable: Sequence[str]) -> list[str]:
    """The paths that this node cannot use."""
    asked = [(path, os.R_OK) for path in readable] + [(path, os.W_OK) for path in changeable]
    return [path for path, mode in asked if not os.access(path, mode)]


def read(method: Method[Any], task: Task) -> Chunk | Exception:
    cv2.setNumThreads(1)
    renderer = Renderer(method, may_exit=True)
    try:
        return attempt(renderer, task)
    finally:
        renderer.close()


def build(method: Method[Any], folder: Path, sheets: list[Numbered]) -> StoredFile:
    for _, _, sheet in sheets:
        sheet.description.arrays.update(writable(sheet.description.arrays))
    return build_segment(method, folder, sheets)


def writable(arrays: Arrays) -> Arrays:
    """Ray hands arrays over read-only, for which every kernel would be compiled a second time."""
    return {name: np.array(array) for name, array in arrays.items()}


class Shard:
    """Keeps some segments open. Each request names them and their wanted sheets, so a restart loses nothing."""

    def __init__(self, data: Path) -> None:
        cv2.setNumThreads(1)
        self._data = data
        self._lock = threading.Lock()
        self._settings: Settings | None = None
        self._files: dict[StoredFile, SegmentFile] = {}

    def search(
        self, settings: Settings, parts: Sequence[tuple[StoredFile, Array | None]], query: Arrays
    ) -> list[Arrays] | DamageError:
        """A part is a segment with its mask in bits, or with None if all its sheets are wanted."""
        with self._lock:
            try:
                if settings != self._settings:
                    self._method, self._settings = stored_method(self._data, settings), settings
                self._files = {file: self._files.get(file) or SegmentFile(self._data, file) for file, _ in parts}
            except DamageError as damage:
                return damage
            method, files = self._method, self._files
        query, results = writable(query), []
        for stored, bits in parts:
            file = files[stored]
            count = len(file.sheets)
            wanted = np.ones(count, bool) if bits is None else np.unpackbits(bits, count=count).astype(bool)
            results.append(
                method.search(Segment(file.method_arrays, file.sheets, file.ranks, wanted, file.cache), query)
            )
        return results
