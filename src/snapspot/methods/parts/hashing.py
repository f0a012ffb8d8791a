"""The pipeline of SRIF and LLAH, which differ in their invariant alone."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from math import comb
from typing import Literal, TypeVar

import numpy as np

from snapspot.arrays import Array, Arrays, Pixels
from snapspot.compiled import kernel
from snapspot.errors import UsageError
from snapspot.methods.parts.arrangements import Plan, arrangement_keys, clockwise_neighbours, plan
from snapspot.methods.parts.limits import require_within
from snapspot.methods.parts.rows import gather, row_owners
from snapspot.methods.parts.voting import Tally, VotingMethod, VotingParameters, count_votes, hits_on, in_longer_sides
from snapspot.methods.protocol import Collection, Segment
from snapspot.vision.components import letters, words

_MOST_ARRANGEMENTS = 252
_DETECTORS = {"letters": [letters], "words": [words], "both": [letters, words]}


@dataclass(frozen=True)
class HashingParameters(VotingParameters):
    page_side: int = 2200
    """200 dpi on Letter paper."""
    photo_side: int = 1600
    keypoints: Literal["letters", "words", "both"] = "both"
    """With both, words are tried if letters find nothing. The paper has letters, which merge in a whole page."""
    n: int = 8
    """How many nearest neighbours a keypoint has."""
    m: int = 6
    """How many of them an arrangement has."""
    levels: int = 17
    """q: how many values a digit has."""
    area_ranks: bool = True
    """Extend each key by the rank order of its components' areas."""
    crowd: int = 10
    """A bucket with more entries than this shares that much weight among them."""
    largest_bucket: int = 200
    """A bucket with more entries than this, within one segment, is not read."""
    size_penalty: float = 0.002
    """Votes taken off a sheet for each of its keypoints."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within(self, n=(5, 12), m=(4, min(self.n, 9)), levels=(2, 255), size_penalty=(0, 1))
        require_within(self, crowd=(1, 10_000), largest_bucket=(1, 10_000))
        if comb(self.n, self.m) > _MOST_ARRANGEMENTS:
            raise UsageError(f"n={self.n} and m={self.m} give a keypoint more than {_MOST_ARRANGEMENTS} arrangements")


Hashing = TypeVar("Hashing", bound=HashingParameters)


class HashingMethod(VotingMethod[Hashing]):
    """The hash table is one sorted array: each entry has a key in its high bits and its keypoint's row in the rest."""

    @property
    @abstractmethod
    def plan(self) -> Plan:
        """`plan_for` the number of neighbours that the invariant takes."""

    @abstractmethod
    def digits(self, offsets: Array) -> Array:
        """uint8 (keypoint, tuple): the quantised invariants, given each neighbour's offset from its keypoint."""

    def plan_for(self, k: int) -> Plan:
        return plan(self.parameters.n, self.parameters.m, k)

    def neighbourhoods(self, points: Array) -> tuple[Array, Array]:
        """Each keypoint's neighbours and their offsets from it. Too few keypoints have none."""
        n = self.parameters.n
        if len(points) <= n:
            return np.zeros((0, n), np.int64), np.zeros((0, n, 2))
        points = points.astype(np.float64)
        neighbours = clockwise_neighbours(points, n)
        return neighbours, points[neighbours] - points[:, None]

    def keys(self, keypoints: Arrays) -> Array:
        """uint64 (keypoint, arrangement)."""
        neighbours, offsets = self.neighbourhoods(keypoints["points"])
        areas, levels, ranks = keypoints["areas"][neighbours], self.parameters.levels, self.parameters.area_ranks
        return arrangement_keys(self.digits(offsets), areas, self.plan.members, self.plan.digits, levels, ranks)

    def read_sheet(self, grey: Pixels) -> Arrays:
        clouds = [_cloud(*next(detect(grey)), grey) for detect in _DETECTORS[self.parameters.keypoints]]
        clouds = [cloud for cloud in clouds if len(cloud["points"]) > self.parameters.n] or clouds[:1]
        return gather(clouds) | {"clouds": np.array([len(cloud["points"]) for cloud in clouds])}

    def read_photo(self, grey: Pixels) -> Iterator[Arrays]:
        for detect in _DETECTORS[self.parameters.keypoints]:
            for centroids, areas in detect(grey):
                yield _cloud(centroids, areas, grey)

    def tables(self, joined: Arrays) -> Arrays:
        row_mask, ends = _row_mask(joined), joined["clouds"].cumsum()
        entries, filled = np.empty((ends[-1], len(self.plan.members)), np.uint64), 0
        # A sheet's letters and its words are separate clouds: neither are neighbours of the other.
        for start, end in zip(ends - joined["clouds"], ends, strict=True):
            keys = self.keys({name: joined[name][start:end] for name in ("points", "areas")})
            rows = np.arange(start, start + len(keys), dtype=np.uint64)
            entries[filled : filled + len(keys)] = keys & ~row_mask | rows[:, None]
            filled += len(keys)
        table = entries[:filled].ravel()
        table.sort()
        return {"table": table}

    def search(self, segment: Segment, query: Arrays) -> Arrays:
        table, owners, largest = segment.arrays["table"], row_owners(segment, "points"), self.parameters.largest_bucket
        keys, rows = _look_up(table, _row_mask(segment.arrays), query["keys"], owners, segment.wanted, largest)
        return hits_on(segment, rows) | {"key": keys}

    def votes(self, reading: Arrays, collection: Collection) -> list[Tally]:
        keys = self.keys(reading).ravel()
        # In key order the table is read from front to back.
        order = np.argsort(keys)
        if hits := gather(collection.search({"keys": keys[order]})):
            hits["photo_point"] = order[hits["key"]] // len(self.plan.members)
            hits["weight"] = np.minimum(1, self.parameters.crowd / np.bincount(hits["key"])[hits["key"]])
        return count_votes(hits, self.parameters.top, self.parameters.size_penalty)


def _cloud(centroids: Array, areas: Array, grey: Pixels) -> Arrays:
    return {"points": in_longer_sides(centroids, grey), "areas": areas.astype(np.int32)}


def _row_mask(arrays: Arrays) -> np.uint64:
    return np.uint64((1 << len(arrays["points"]).bit_length()) - 1)


@kernel
def _look_up(
    table: Array, row_mask: np.uint64, keys: Array, owners: Array, wanted: Array, largest: int
) -> tuple[Array, Array]:
    """For each wanted entry in the bucket of one of the sorted `keys`: that key's number and the entry's row."""
    # Slicing gives Numba the type of these empty lists.
    numbers, rows, start = [0][:0], [0][:0], 0
    stride = len(table) // max(len(keys), 1) + 1
    for number, key in enumerate(keys):
        end = start
        while end < len(table) and table[end] < key & ~row_mask:
            start, end = end, end + stride
        start += np.searchsorted(table[start:end], key & ~row_mask)
        at, before = start, len(rows)
        while at < len(table) and table[at] <= key | row_mask:
            row = int(np.int64(table[at] & row_mask))
            at += 1
            if wanted[owners[row]]:
                numbers.append(number)
                rows.append(row)
                if len(rows) - before > largest:
                    del numbers[before:], rows[before:]
                    break
    return np.array(numbers, np.int64), np.array(rows, np.int64)
