"""A cell's exact shape in the photo, where paper bends too sharply for a shift alone."""

import numpy as np

from snapspot import lanes
from snapspot.arrays import Array, Pixels
from snapspot.compiled import float32, inner, int64, kernel
from snapspot.geometry import bending
from snapspot.vision.cells import CELL, X, Y, row_at, sample, total

TERMS = 12
_STEPS = np.arange(CELL, dtype=np.float32) - (CELL - 1) / 2


@kernel
def refine(level: Pixels, photo: Pixels, scale: float, cell: Array, local: Array, terms: Array) -> float:
    """Lucas-Kanade on one cell: lets `local` stretch, and the cell blur and catch uneven light.

    Gives the share of the photo's variance left unexplained. Leaves the sheet's pixels in the first row of `terms`
    and the photo's in the last.
    """
    height, width = level.shape
    patch, mean = terms[TERMS], float32(0)
    left, top = int64(cell[X] - CELL / 2), int64(cell[Y] - CELL / 2)
    before, after = max(left - 1, 0), min(left + 1, width - CELL)
    for row in range(CELL):
        y, at = top + row, row * CELL
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        here, west, east = row_at(level, y, left), row_at(level, y, before), row_at(level, y, after)
        north, south = row_at(level, above, left), row_at(level, below, left)
        twist = row_at(level, below, after) + row_at(level, above, before)
        twist -= row_at(level, above, after) + row_at(level, below, before)
        for term, values in (
            (0, here),
            (1, lanes.load(_STEPS, 0)),
            (2, lanes.zeros() + _STEPS[row]),
            (3, (east - west) * 0.5),
            (4, (south - north) * 0.5),
            (9, east + west - 2 * here),
            (10, south + north - 2 * here),
            (11, twist * 0.25),
        ):
            lanes.store(terms, term * CELL * CELL + at, values)
    for a in range(4):
        for i in range(CELL * CELL):
            terms[5 + a, i] = terms[3 + a % 2, i] * terms[1 + a // 2, i]
    normal, weights, projections = np.empty((TERMS, TERMS)), np.empty(TERMS), np.empty(TERMS)
    sums = np.zeros(TERMS + 1, np.float32)
    for a in range(TERMS):
        sums[a] = total(terms[a])
    for a in range(TERMS):
        for b in range(a, TERMS):
            normal[a, b] = _dot(terms, a, b) - np.float64(sums[a]) * sums[b] / CELL**2
        normal[a, a] = normal[a, a] * (1.03 if a > 2 else 1.0001) + 1
    unexplained = 1.0
    for attempt in range(4):
        sample(photo, scale, local, int64(CELL), patch)
        mean = total(patch) / float32(CELL**2)
        patch -= mean
        for a in range(TERMS):
            weights[a] = projections[a] = _dot(terms, a, TERMS)
        bending.solve(normal.copy(), weights)
        energy = _dot(terms, TERMS, TERMS)
        spread = energy - (projections[1] ** 2 + projections[2] ** 2) / normal[1, 1]
        for a in range(TERMS):
            energy -= weights[a] * projections[a]
        last, unexplained = unexplained, min(1.0, (energy + 16) / (spread + 16)) if weights[0] > 0 else 1.0
        if attempt == 3 or unexplained > min(0.85, last - 0.02):
            break
        ux, uy, vx, vy = local[2], local[3], local[4], local[5]
        for part in range(3):
            limit = 0.12 if part else 1.0
            dx = min(max(weights[3 + 2 * part] / weights[0], -limit), limit)
            dy = min(max(weights[4 + 2 * part] / weights[0], -limit), limit)
            local[2 * part] -= dx * ux + dy * vx
            local[2 * part + 1] -= dx * uy + dy * vy
    patch += mean
    return unexplained


@inner
def _dot(terms: Array, a: int, b: int) -> float:
    even = odd = lanes.zeros()
    for at in range(0, CELL * CELL, 2 * CELL):
        even += lanes.load(terms, a * CELL * CELL + at) * lanes.load(terms, b * CELL * CELL + at)
        odd += lanes.load(terms, a * CELL * CELL + at + CELL) * lanes.load(terms, b * CELL * CELL + at + CELL)
    return float(lanes.total(even + odd))
