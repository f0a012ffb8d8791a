"""From a candidate's hits to the seeds that an alignment grows from.

Hits agree loosely, since paper bends. In a table, a listing or a weave, hits that lie a period apart agree loosely too,
and together they mislead. There the hits are split into sets that each fit one flat placement.
"""

from collections.abc import Iterator

import numpy as np

from snapspot.arrays import Array
from snapspot.compiled import inner, kernel
from snapspot.geometry import bending
from snapspot.methods.triangles.votes import Candidate
from snapspot.vision.alignment import Seeds


def attempts(candidate: Candidate) -> Iterator[Seeds]:
    """The likeliest first."""
    shares, here, there = candidate.pairs()
    grain, repeats = _survey(here, there, candidate.agreeing)
    whole = Seeds(here.reshape(-1, 2), there.reshape(-1, 2), 3 * candidate.agreeing, grain, candidate.votes)
    if not repeats:
        yield whole
    left = shares + 0.1
    for attempt in range(4):
        members = _flattest(here, there, left)
        if not len(members):
            return
        votes = min(float(left[members].sum()), candidate.votes)
        yield Seeds(here[members].reshape(-1, 2), there[members].reshape(-1, 2), 3 * len(members), grain, votes)
        left[members] = 0
        if repeats and attempt == 0:
            yield whole


@inner
def _apart(triangles: Array, i: int, j: int) -> float:
    """Between centres."""
    x = y = 0.0
    for corner in range(3):
        x, y = (
            x + triangles[i, corner, 0] - triangles[j, corner, 0],
            y + triangles[i, corner, 1] - triangles[j, corner, 1],
        )
    return float(np.sqrt(x * x + y * y) / 3)


@inner
def _edge(triangles: Array, i: int) -> float:
    x, y = triangles[i, 1, 0] - triangles[i, 0, 0], triangles[i, 1, 1] - triangles[i, 0, 1]
    return float(np.sqrt(x * x + y * y))


@kernel
def _survey(here: Array, there: Array, agreeing: int) -> tuple[float, bool]:
    """The size of the triangles on the sheet, and whether many stand for two places."""
    grain, doubled = 0.0, 0
    for i in range(len(here)):
        own, theirs = _edge(here, i), _edge(there, i)
        grain += theirs * (i < agreeing) / agreeing
        for j in range(i):
            gaps = _apart(here, i, j) / own, _apart(there, i, j) / theirs
            if min(gaps) < 0.1 and max(gaps) > 0.35:
                doubled += 1
                break
    return grain, doubled > 0.12 * len(here) + 0.5


@kernel
def _flattest(here: Array, there: Array, weights: Array) -> Array:
    """The heaviest set of hits that one affine map fits closely. Each hit in turn starts one."""
    count = len(here)
    best, most = np.zeros(count, np.bool_), 0.0
    normal, maps, members = np.empty((3, 3)), np.empty((2, 3)), np.empty(count, np.bool_)
    for start in range(count):
        if not weights[start] or best[start]:
            continue
        members[:] = False
        members[start] = True
        for _ in range(5):
            for axis in range(2):
                normal[:], maps[axis] = 0, 0
                for i in range(count):
                    for corner in range(3 * members[i]):
                        point = here[i, corner, 0] * 1.0, here[i, corner, 1] * 1.0, 1.0
                        for row in range(3):
                            maps[axis, row] += point[row] * there[i, corner, axis]
                            for column in range(3):
                                normal[row, column] += point[row] * point[column]
                bending.solve(normal, maps[axis])
            grown = False
            for i in range(count):
                if members[i] or not weights[i]:
                    continue
                miss = 0.0
                for corner in range(3):
                    for axis in range(2):
                        expected = (
                            maps[axis, 0] * here[i, corner, 0] + maps[axis, 1] * here[i, corner, 1] + maps[axis, 2]
                        )
                        miss = max(miss, abs(expected - there[i, corner, axis]))
                members[i] = miss < 0.12 * _edge(there, i) + 0.002 + min(0.03 * _apart(there, i, start), 0.004)
                grown |= members[i]
            if not grown:
                break
        weight = 0.0
        for i in range(count):
            weight += weights[i] * members[i]
        if weight > most:
            best, members, most = members, best, weight
    return np.flatnonzero(best)
