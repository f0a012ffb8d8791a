"""Segments that are their sheets' arrays end to end, plus search tables derived from those."""

from collections.abc import Sequence

import numpy as np

from snapspot.arrays import Array, Arrays
from snapspot.methods.protocol import Allocate, Method, Parameters, Segment

_STARTS = "_starts"


class RowMethod(Method[Parameters]):
    """Supplies `build` and `merge`. Each array of a description is joined to its namesakes along the first axis."""

    def encode(self, description: Arrays) -> Arrays:
        """What to store of a description. Unlike `describe`, it may use the model."""
        return description

    def tables(self, joined: Arrays) -> Arrays:
        """Further arrays that speed up `search`. They are made afresh at each merge."""
        return {}

    def build(self, sheets: Sequence[Arrays]) -> Arrays:
        return self._join([self.encode(sheet) for sheet in sheets])

    def merge(self, segments: Sequence[Segment], allocate: Allocate) -> None:
        sheets = [rows_of(segment.arrays, int(at)) for segment in segments for at in np.flatnonzero(segment.wanted)]
        for name, array in self._join(sheets).items():
            allocate(name, array.shape, array.dtype)[...] = array

    def _join(self, sheets: Sequence[Arrays]) -> Arrays:
        if not sheets:
            return {}
        joined = {}
        for name in sheets[0]:
            joined[name] = np.concatenate([sheet[name] for sheet in sheets])
            joined[name + _STARTS] = np.cumsum([0, *(len(sheet[name]) for sheet in sheets)], dtype=np.int64)
        return joined | self.tables(joined)


def rows_of(arrays: Arrays, position: int) -> Arrays:
    """What a segment stores of one sheet."""
    return {
        name: arrays[name][arrays[name + _STARTS][position] : arrays[name + _STARTS][position + 1]]
        for name in arrays
        if name + _STARTS in arrays
    }


def row_counts(arrays: Arrays, name: str) -> Array:
    """How many rows of the array `name` each sheet has."""
    return np.diff(arrays[name + _STARTS])


def row_owners(segment: Segment, name: str) -> Array:
    """int32: for each row of the array `name`, the position of its sheet."""
    key = f"owners of {name}"
    if key not in segment.cache:
        positions = np.arange(len(segment.sheets), dtype=np.int32)
        segment.cache[key] = np.repeat(positions, row_counts(segment.arrays, name))
    owners: Array = segment.cache[key]
    return owners


def gather(results: Sequence[Arrays]) -> Arrays:
    """The results of searching each segment, as one."""
    return {name: np.concatenate([result[name] for result in results]) for name in results[0]} if results else {}
