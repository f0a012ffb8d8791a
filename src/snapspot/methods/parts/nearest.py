"""The result of a nearest neighbour search: for each query a distance, and the rows at that distance.

Keeping ties gives copies of a page the same votes, so that the answer can be `ambiguous`.
"""

import numpy as np

from snapspot.arrays import Array
from snapspot.compiled import kernel

MOST_TIES = 8


def no_neighbours(queries: int, limit: float) -> tuple[Array, Array]:
    """Rows, where -1 is none, and distances. Nothing farther than `limit` will be kept."""
    return np.full((queries, MOST_TIES), -1, np.int64), np.full(queries, limit, np.float64)


@kernel
def offer(rows: Array, distances: Array, query: int, row: int, distance: float) -> None:
    """Records a row that is no farther from the query than any so far."""
    if distance < distances[query]:
        distances[query] = distance
        rows[query] = -1
    for slot in range(MOST_TIES):
        if rows[query, slot] < 0 or rows[query, slot] == row:
            rows[query, slot] = row
            return
