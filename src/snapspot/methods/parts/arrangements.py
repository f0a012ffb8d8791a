"""From keypoints to hash keys, as LLAH and SRIF share it (Dang et al., sections II-A-1 and II-A-2).

An arrangement is m of a keypoint's n nearest neighbours, clockwise. Its digits are an invariant of each k of those m.
Arrangements overlap, so the invariant is computed once for each ordered k of the n, and a `Plan` says where to look.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from snapspot.arrays import Array
from snapspot.compiled import kernel


@dataclass(frozen=True)
class Plan:
    tuples: Array
    """Every clockwise run of k neighbours, from any of them: (tuple, k)."""
    members: Array
    """The neighbours in an arrangement, from a given start: (arrangement, start, m)."""
    digits: Array
    """The tuples that give its digits: (arrangement, start, m choose k). The first is the start and its successors."""


@cache
def plan(n: int, m: int, k: int) -> Plan:
    members = [[subset[start:] + subset[:start] for start in range(m)] for subset in combinations(range(n), m)]
    numbers: dict[tuple[int, ...], int] = {}
    digits = [
        [[numbers.setdefault(chosen, len(numbers)) for chosen in combinations(turned, k)] for turned in turns]
        for turns in members
    ]
    return Plan(np.array(list(numbers)), np.array(members), np.array(digits))


@kernel
def clockwise_neighbours(points: Array, n: int) -> Array:
    """For each of more than `n` points, the numbers of its `n` nearest, in clockwise order on a screen."""
    order = np.argsort(points[:, 1])
    xs, ys = points[order, 0], points[order, 1]
    neighbours = np.empty((len(points), n), np.int64)
    nearest, distances = np.empty(n, np.int64), np.empty(n)
    for centre in range(len(points)):
        distances[:] = np.inf
        for step in (-1, 1):
            other = centre + step
            while 0 <= other < len(points) and (ys[other] - ys[centre]) ** 2 < distances[-1]:
                distance = (xs[other] - xs[centre]) ** 2 + (ys[other] - ys[centre]) ** 2
                if distance < distances[-1]:
                    _insert(distances, nearest, n - 1, distance, other)
                other += step
        for slot in range(n):
            other = nearest[slot]
            _insert(distances, nearest, slot, np.arctan2(ys[other] - ys[centre], xs[other] - xs[centre]), other)
        for slot in range(n):
            neighbours[order[centre], slot] = order[nearest[slot]]
    return neighbours


@kernel
def _insert(keys: Array, values: Array, slot: int, key: float, value: int) -> None:
    """One step of an insertion sort, overwriting `slot`."""
    while slot > 0 and keys[slot - 1] > key:
        keys[slot], values[slot] = keys[slot - 1], values[slot - 1]
        slot -= 1
    keys[slot], values[slot] = key, value


@kernel
def canonical_start(leading: Array) -> int:
    """The start with the largest invariant; ties are broken by the invariants of the starts that follow it."""
    best, m = 0, len(leading)
    for start in range(1, m):
        for step in range(m):
            mine, theirs = leading[(start + step) % m], leading[(best + step) % m]
            if mine != theirs:
                best = start if mine > theirs else best
                break
    return best


@kernel
def hash_digits(digits: Array, base: int) -> np.uint64:
    """Equation 3, with a table size of 2 ** 64."""
    key = np.uint64(0)
    for at in range(len(digits) - 1, -1, -1):
        key = key * np.uint64(base) + np.uint64(digits[at])
    return key


@kernel
def arrangement_keys(values: Array, areas: Array, members: Array, digits: Array, levels: int, ranks: bool) -> Array:
    """uint64 (keypoint, arrangement), from each keypoint's quantised `values` by tuple and `areas` by neighbour."""
    arrangements, m, count = digits.shape
    # An odd base never shifts a digit out of 64 bits.
    base = max(levels, m) | 1
    keys = np.empty((len(values), arrangements), np.uint64)
    leading, vector = np.empty(m, np.uint8), np.zeros(count + m, np.uint8)
    for point in range(len(values)):
        for arrangement in range(arrangements):
            for start in range(m):
                leading[start] = values[point, digits[arrangement, start, 0]]
            start = canonical_start(leading)
            for at in range(count):
                vector[at] = values[point, digits[arrangement, start, at]]
            for at in range(m if ranks else 0):
                own, rank = areas[point, members[arrangement, start, at]], 0
                for other in range(m):
                    rank += areas[point, members[arrangement, start, other]] > own
                vector[count + at] = rank
            # Fibonacci hashing spreads the key into the high bits, which are the ones that a segment keeps.
            keys[point, arrangement] = hash_digits(vector, base) * np.uint64(0x9E3779B97F4A7C15)
    return keys
