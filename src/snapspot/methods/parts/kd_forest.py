"""FLANN's randomised kd-trees (Muja and Lowe 2009) over int8 vectors, as flat arrays that can be memory-mapped.

Each tree halves its rows at the median of an axis drawn from the five that vary most. The trees are complete, so node
i has children 2i and 2i + 1, and leaf j of L holds the j-th L-th of the tree's `order`. One priority queue of
branches not taken serves all trees.
"""

import heapq

import numpy as np

from snapspot.arrays import Array, Arrays
from snapspot.compiled import kernel
from snapspot.methods.parts.nearest import no_neighbours, offer

_LEAF_SIZE = 12
_AXES_TO_DRAW_FROM = 5
_ROWS_TO_JUDGE_BY = 100


def build_forest(vectors: Array, trees: int) -> Arrays:
    leaves = 1 << (len(vectors) // _LEAF_SIZE).bit_length()
    random = np.random.default_rng(0)
    order = np.array([random.permutation(len(vectors)) for _ in range(trees)], np.uint32)
    splits = np.zeros((trees, leaves, 2), np.int8)
    for tree in range(trees):
        _grow(
            vectors, random.integers(min(_AXES_TO_DRAW_FROM, vectors.shape[1]), size=leaves), order[tree], splits[tree]
        )
    return {"kd_order": order, "kd_splits": splits}


def search_forest(
    forest: Arrays, vectors: Array, owners: Array, wanted: Array, queries: Array, checks: int, limit: float
) -> tuple[Array, Array]:
    """For each query, the nearest rows of wanted owners (see `nearest`) and their squared distance, up to `limit`."""
    rows, distances = no_neighbours(len(queries), limit)
    # Rows that a filter hides use up checks too, so a narrow filter gets more of them.
    checks = round(checks / max(float(wanted.mean()), 1 / 32))
    _search(forest["kd_order"], forest["kd_splits"], vectors, owners, wanted, queries, checks, rows, distances)
    return rows, distances


@kernel
def _grow(vectors: Array, draws: Array, order: Array, splits: Array) -> None:
    """Rearranges the shuffled `order`, and sets each node's axis and value in `splits`."""
    values, moved = np.empty(len(order), np.int16), np.empty_like(order)
    level = 1
    while level < len(splits):
        for at in range(level):
            start, middle, end = [(2 * at + half) * len(order) // (2 * level) for half in range(3)]
            rows = order[start:end]
            axis = _axes_by_variance(vectors, rows)[draws[level + at]]
            for row in range(len(rows)):
                values[row] = vectors[rows[row], axis]
            splits[level + at] = axis, _partition(rows, values[: len(rows)], middle - start, moved)
        level *= 2


@kernel
def _axes_by_variance(vectors: Array, rows: Array) -> Array:
    sample = rows[:: len(rows) // _ROWS_TO_JUDGE_BY + 1]
    sums, squares = np.zeros(vectors.shape[1], np.float32), np.zeros(vectors.shape[1], np.float32)
    for row in sample:
        for axis in range(vectors.shape[1]):
            sums[axis] += vectors[row, axis]
            squares[axis] += np.float32(vectors[row, axis]) ** 2
    return np.argsort(sums * sums / len(sample) - squares)


@kernel
def _partition(rows: Array, values: Array, count: int, scratch: Array) -> int:
    """Moves the `count` rows with the lowest values to the front, and returns the lowest value of the rest."""
    histogram = np.zeros(256, np.int32)
    for value in values:
        histogram[value + 128] += 1
    median, ties_in_front = -128, count
    while histogram[median + 128] <= ties_in_front:
        ties_in_front -= histogram[median + 128]
        median += 1
    front, back = 0, count
    for at in range(len(rows)):
        if values[at] < median or (values[at] == median and ties_in_front > 0):
            ties_in_front -= values[at] == median
            scratch[front] = rows[at]
            front += 1
        else:
            scratch[back] = rows[at]
            back += 1
    rows[:] = scratch[: len(rows)]
    return median


@kernel
def _search(
    order: Array,
    splits: Array,
    vectors: Array,
    owners: Array,
    wanted: Array,
    queries: Array,
    checks: int,
    rows: Array,
    distances: Array,
) -> None:
    trees, leaves = splits.shape[:2]
    for query in range(len(queries)):
        branches, checked = [(0, tree, 1) for tree in range(trees)], 0
        while branches and checked < checks:
            bound, tree, node = heapq.heappop(branches)
            if bound > distances[query]:
                break
            while node < leaves:
                gap = np.int64(queries[query, splits[tree, node, 0]]) - splits[tree, node, 1]
                node = 2 * node + (gap >= 0)
                if bound + gap * gap <= distances[query]:
                    heapq.heappush(branches, (bound + gap * gap, tree, node ^ 1))
            leaf = node - leaves
            for row in order[tree, leaf * len(vectors) // leaves : (leaf + 1) * len(vectors) // leaves]:
                distance = np.int32(0)
                for axis in range(vectors.shape[1]):
                    step = np.int32(np.int32(queries[query, axis]) - np.int32(vectors[row, axis]))
                    distance = np.int32(distance + step * step)
                if distance <= distances[query] and wanted[owners[row]]:
                    offer(rows, distances, query, row, float(distance))
                checked += 1
