"""Triangles over a set of points. Three corners fix an affine frame, which takes out turn, scale and tilt."""

import numpy as np

from snapspot.arrays import Array
from snapspot.compiled import inner, kernel

FEW_POINTS = 7


@kernel
def delaunay(points: Array) -> tuple[Array, Array]:
    """Lawson's insertion with flips. Gives the corners of each triangle, clockwise on a screen, and its neighbours.

    Edge `3 * t + i` runs from corner i of triangle t to the next, and `twins` holds the same edge in the triangle
    beyond, or -1. Corners from `len(points)` up belong to a helper triangle around everything.
    """
    count = len(points)
    x, y = np.empty(count + 3), np.empty(count + 3)
    for i in range(count):
        x[i], y[i] = points[i, 0], points[i, 1]
    x[count], y[count], x[count + 1], y[count + 1], x[count + 2], y[count + 2] = -1e5, -1e5, 3e5, -1e5, -1e5, 3e5
    corners, twins = np.empty(6 * count + 3, np.int32), np.empty(6 * count + 3, np.int32)
    for i in range(3):
        corners[i], twins[i] = count + i, -1
    pending = np.empty(2 * count + 8, np.int32)
    used, at = 3, 0
    for point in range(count):
        px, py = x[point], y[point]
        side = 0
        for _ in range(3 * used):  # bounded, since rounding could make the walk circle
            a, b = corners[at + side], corners[at + (side + 1) % 3]
            if (x[b] - x[a]) * (py - y[a]) < (y[b] - y[a]) * (px - x[a]) and twins[at + side] >= 0:
                at, side = twins[at + side] // 3 * 3, 0
            elif side == 2:
                break
            else:
                side += 1
        # Split the triangle in three. In each, the first edge is the one that faces the new point.
        for start, side in ((used, 1), (used + 3, 2)):
            corners[start], corners[start + 1] = corners[at + side], corners[at + (side + 1) % 3]
            corners[start + 2] = point
            _join(twins, start, twins[at + side])
        corners[at + 2] = point
        _join(twins, at + 1, used + 2)
        _join(twins, used + 1, used + 5)
        _join(twins, used + 4, at + 2)
        pending[0], pending[1], pending[2] = at, used, used + 3
        waiting, used = 3, used + 6
        while waiting:
            waiting -= 1
            edge = pending[waiting]
            twin = twins[edge]
            if twin < 0:
                continue
            far = twin // 3 * 3
            after, before = far + (twin + 1) % 3, far + (twin + 2) % 3
            a, b, d = corners[edge], corners[edge + 1], corners[before]
            ax, ay, bx, by, cx, cy = x[a] - x[d], y[a] - y[d], x[b] - x[d], y[b] - y[d], px - x[d], py - y[d]
            inside = (ax * ax + ay * ay) * (bx * cy - cx * by) + (bx * bx + by * by) * (cx * ay - ax * cy)
            if inside + (cx * cx + cy * cy) * (ax * by - bx * ay) > 0:
                beyond_ad, beyond_db, beyond_bp = twins[after], twins[before], twins[edge + 1]
                corners[edge + 1], corners[far], corners[far + 1], corners[far + 2] = d, d, b, point
                _join(twins, edge, beyond_ad)
                _join(twins, far, beyond_db)
                _join(twins, far + 1, beyond_bp)
                _join(twins, edge + 1, far + 2)
                pending[waiting], pending[waiting + 1] = edge, far
                waiting += 2
    return corners[:used], twins[:used]


@inner
def _join(twins: Array, edge: int, other: int) -> None:
    twins[edge] = other
    if other >= 0:
        twins[other] = edge


@kernel
def frames(points: Array, longest: float, thinnest: float, thorough: bool) -> Array:
    """The mesh's well-shaped triangles as (n, 3, 2), strongest corner first.

    If `thorough`, also those that a slightly different view would have given: the other diagonal of each pair of
    neighbours, and the second corner first where it is nearly as strong. Of a few points, every triple.
    """
    if thorough and len(points) <= FEW_POINTS:
        return _all_triples(points, longest, thinnest)
    corners, twins = delaunay(points)
    out = np.empty((len(corners) * 3 if thorough else len(corners) // 3, 3, 2), np.float32)
    count = 0
    for edge in range(len(corners)):
        start = edge // 3 * 3
        a, b, c = corners[edge], corners[start + (edge + 1) % 3], corners[start + (edge + 2) % 3]
        if edge == start:
            count = _emit(points, a, b, c, longest, thinnest, 0.75 if thorough else 2.0, out, count)
        if thorough and twins[edge] >= 0:
            d = corners[twins[edge] // 3 * 3 + (twins[edge] + 2) % 3]
            count = _emit(points, a, d, c, longest, thinnest, 2.0, out, count)
    return out[:count]


@kernel
def _all_triples(points: Array, longest: float, thinnest: float) -> Array:
    out, count = np.empty((len(points) ** 3, 3, 2), np.float32), 0
    for a in range(len(points)):
        for b in range(a):
            for c in range(a):  # one of the two orders runs clockwise
                count = _emit(points, a, b, c, longest, thinnest, 0.75, out, count)
    return out[:count]


@inner
def _emit(
    points: Array, a: int, b: int, c: int, longest: float, thinnest: float, rival: float, out: Array, count: int
) -> int:
    if max(a, b, c) >= len(points):
        return count
    ux, uy = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1]
    vx, vy = points[c, 0] - points[a, 0], points[c, 1] - points[a, 1]
    side = np.sqrt(max(ux * ux + uy * uy, vx * vx + vy * vy, (ux - vx) ** 2 + (uy - vy) ** 2))
    if side > longest or ux * vy - uy * vx <= side * max(thinnest, side / 9):
        return count
    strongest, led = max(points[a, 2], points[b, 2], points[c, 2]), False
    for _ in range(3):
        if (points[a, 2] == strongest and not led) or points[a, 2] > rival * strongest:
            led = True
            for axis in range(2):
                out[count, 0, axis], out[count, 1, axis] = points[a, axis], points[b, axis]
                out[count, 2, axis] = points[c, axis]
            count += 1
        a, b, c = b, c, a
    return count
