"""Which segments to merge, and merging them."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from snapspot.arrays import Array
from snapspot.methods.protocol import Method, Segment
from snapspot.store.arrayfile import StoredFile
from snapspot.store.segments import SegmentFile, write_merged
from snapspot.store.writer import Writer

MAX_SHEETS = 1 << 17
"""In one segment. It bounds the time and the spare disk that a merge takes, and gives a cluster shards to spread."""
_SMALL = 8
"""A segment costs a search about the same up to this size, so it counts as this large."""

Policy: TypeAlias = Callable[[Sequence[int], Sequence[int]], list[int]]
"""Given each segment's live and removed sheets, the segments to merge into one next."""


def _smallest(live: Sequence[int], ratio: float, least: int = _SMALL) -> list[int]:
    """The smallest segments, up to the last that is no more than `ratio` times all smaller ones, or times `least`."""
    order = sorted(range(len(live)), key=live.__getitem__)
    sums = list(accumulate(live[i] for i in order))
    ends = [
        n for n in range(1, len(order)) if sums[n] <= MAX_SHEETS and live[order[n]] <= ratio * max(sums[n - 1], least)
    ]
    return sorted(order[: ends[-1] + 1]) if ends else []


def during_add(live: Sequence[int], removed: Sequence[int]) -> list[int]:
    """Rarely and many at once, so that a long add copies each sheet only a few times."""
    return _smallest(live, 0.25) if len(live) > 16 else []


def at_rest(live: Sequence[int], removed: Sequence[int], added: int = 0) -> list[int]:
    """Leaves each segment under a third removed, and over eight times the size of all smaller ones.

    Only the smallest may be under eight times the sheets just `added`: copying those costs little beside reading these.
    """
    worn = [i for i in range(len(live)) if 2 * removed[i] >= live[i]]
    return _smallest(live, 8, max(added, _SMALL)) or worn[:1]


def completely(live: Sequence[int], removed: Sequence[int]) -> list[int]:
    return _smallest(live, MAX_SHEETS) or [i for i, count in enumerate(removed) if count][:1]


def merged_file(folder: Path, method: Method[Any], parts: Sequence[tuple[SegmentFile, Array]]) -> StoredFile:
    segments = [Segment(file.method_arrays, file.sheets, file.ranks, kept) for file, kept in parts]
    return write_merged(folder, parts, partial(method.merge, segments))


def merge(writer: Writer, method: Callable[[], Method[Any]], policy: Policy) -> None:
    """Merges until `policy` is content. Each merge is a commit of its own."""
    while _merge_once(writer, method, policy):
        writer.sweep()


def _merge_once(writer: Writer, method: Callable[[], Method[Any]], policy: Policy) -> bool:
    files = [SegmentFile(writer.folder.data, stored) for stored in writer.tables.segments()]
    tombstones = writer.tables.tombstones()
    buried = [file.count_in(tombstones) for file in files]
    removed = [int(counts.sum()) for counts in buried]
    live = [len(file.sheets) - count for file, count in zip(files, removed, strict=True)]
    chosen = [i for i, count in enumerate(live) if not count] or policy(live, removed)
    if not chosen:
        return False
    parts = [(files[i], ~files[i].mask(tombstones)) for i in chosen if live[i]]
    merged = merged_file(writer.folder.data, method(), parts) if parts else None
    elsewhere = sum((buried[i] for i in range(len(files)) if i not in chosen), np.zeros(len(tombstones), np.int64))
    with writer.commit() as tables:
        for i in chosen:
            tables.drop_segment(files[i].stored)
        if merged:
            tables.add_segment(merged)
        tables.drop_tombstones(tombstones[elsewhere == 0])
    return True
