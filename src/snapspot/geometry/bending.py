"""A sheet's shape in a photo: a homography, plus a smooth correction for paper that is curled or crumpled.

Both come from anchors. An anchor ties a point of the sheet to a point of the photo, firmly across an edge and loosely
along it. Anchors are the columns of a float32 array, so that loops over them vectorise.
"""

import numpy as np

from snapspot import lanes
from snapspot.arrays import Array
from snapspot.compiled import float32, inner, kernel
from snapspot.ranks import ranked

SHEET_X, SHEET_Y, PHOTO_X, PHOTO_Y, HOLD_XX, HOLD_XY, HOLD_YY, HOLD, BEND_X, BEND_Y = range(10)
"""HOLD_ is a 2 x 2 weight and HOLD its smaller eigenvalue. BEND_ is what the homography leaves over, on the sheet."""
ROWS = 10


@inner
def solve(matrix: Array, vector: Array) -> None:
    """Solves a small positive definite system in place, leaving the solution in `vector`."""
    size = len(vector)
    for i in range(size):
        for row in range(i + 1, size):
            factor = matrix[i, row] / matrix[i, i]
            for column in range(row, size):
                matrix[row, column] -= factor * matrix[i, column]
            vector[row] -= factor * vector[i]
    for i in range(size - 1, -1, -1):
        for column in range(i + 1, size):
            vector[i] -= matrix[i, column] * vector[column]
        vector[i] /= matrix[i, i]


@kernel
def inverse(matrix: Array) -> Array:
    """Of a homography, up to a positive factor if it does not mirror."""
    out = np.empty((3, 3))
    for i in range(3):
        for j in range(3):
            a, b, c, d = (j + 1) % 3, (j + 2) % 3, (i + 1) % 3, (i + 2) % 3
            out[i, j] = matrix[a, c] * matrix[b, d] - matrix[a, d] * matrix[b, c]
    return out


@inner
def apply(matrix: Array, x: float, y: float) -> tuple[float, float]:
    w = matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2]
    return (matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2]) / w, (
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2]
    ) / w


@kernel
def fit(anchors: Array, count: int, tolerance: float, photo_side: float) -> Array:
    """The homography from photo to sheet, by reweighted least squares. Sets the anchors' BEND rows.

    Perspective is held back until the anchors spread far enough to show it.
    """
    x0 = y0 = u0 = v0 = 0.0
    for i in range(count):
        x0, y0 = x0 + anchors[PHOTO_X, i] / count, y0 + anchors[PHOTO_Y, i] / count
        u0, v0 = u0 + anchors[SHEET_X, i] / count, v0 + anchors[SHEET_Y, i] / count
    h, normal, first, second = np.zeros(8), np.empty((8, 8)), np.zeros(8), np.zeros(8)
    previous = np.zeros(8)
    for attempt in range(3):
        normal[:], h[:] = 0, 0
        for i in range(0, count, 1 + count // 100):
            x, y = (anchors[PHOTO_X, i] - x0) / photo_side, (anchors[PHOTO_Y, i] - y0) / photo_side
            u, v = anchors[SHEET_X, i] - u0, anchors[SHEET_Y, i] - v0
            xx, xy, yy = anchors[HOLD_XX, i], anchors[HOLD_XY, i], anchors[HOLD_YY, i]
            w = previous[6] * x + previous[7] * y + 1
            du = (previous[0] * x + previous[1] * y + previous[2]) / w - u
            dv = (previous[3] * x + previous[4] * y + previous[5]) / w - v
            miss = (xx * du * du + 2 * xy * du * dv + yy * dv * dv) / (xx + yy) / tolerance**2
            weight = 1 / (w * w * (1 + miss)) if attempt else 1.0
            first[0], first[1], first[2], first[6], first[7] = x, y, 1, -u * x, -u * y
            second[3], second[4], second[5], second[6], second[7] = x, y, 1, -v * x, -v * y
            for row in range(8):
                a, b = weight * (xx * first[row] + xy * second[row]), weight * (xy * first[row] + yy * second[row])
                h[row] += a * u + b * v
                for column in range(8):
                    normal[row, column] += a * first[column] + b * second[column]
        for row in range(8):
            normal[row, row] += 0.6 * tolerance**2 if row >= 6 else 1e-9
        solve(normal, h)
        h, previous = previous, h
    h, out = previous, np.empty((3, 3))
    out[2, 0], out[2, 1] = h[6] / photo_side, h[7] / photo_side
    out[2, 2] = 1 - out[2, 0] * x0 - out[2, 1] * y0
    for row, centre in enumerate((u0, v0)):
        a, b = h[3 * row] / photo_side, h[3 * row + 1] / photo_side
        out[row, 0], out[row, 1] = a + centre * out[2, 0], b + centre * out[2, 1]
        out[row, 2] = h[3 * row + 2] - a * x0 - b * y0 + centre * out[2, 2]
    for i in range(count):
        set_bend(anchors, i, out)
    return out


@inner
def set_bend(anchors: Array, i: int, to_sheet: Array) -> None:
    u, v = apply(to_sheet, anchors[PHOTO_X, i], anchors[PHOTO_Y, i])
    anchors[BEND_X, i], anchors[BEND_Y, i] = u - anchors[SHEET_X, i], v - anchors[SHEET_Y, i]


@kernel
def thinned(anchors: Array, step: int) -> Array:
    """Every so many anchors. Ones that are far off and hold nothing fill them up to whole vectors, for `locate`."""
    count = -(-anchors.shape[1] // step)
    kept = np.zeros((ROWS, -(-count // lanes.WIDTH) * lanes.WIDTH), np.float32)
    kept[SHEET_X, count:] = 1e5
    for row in range(ROWS):
        for i in range(count):
            kept[row, i] = anchors[row, i * step]
    return kept


@kernel
def usual_bend(anchors: Array) -> float:
    """How far the anchors lie off their homography, but for the farthest eighth."""
    squares = np.empty(anchors.shape[1], np.float32)
    for i in range(len(squares)):
        squares[i] = anchors[BEND_X, i] * anchors[BEND_X, i] + anchors[BEND_Y, i] * anchors[BEND_Y, i]
    return float(np.sqrt(ranked(squares, len(squares) * 7 // 8)))


@inner
def locate(anchors: Array, count: int, to_photo: Array, x: float, y: float, reach: float, local: Array) -> float:
    """Writes the affine map around a point of the sheet into `local`: its place in the photo, then the steps for x
    and for y. Anchors within about `reach` count most. Gives roughly the distance to the nearest anchors.
    """
    x, y, softening = float32(x), float32(y), float32(reach * reach)
    xs, ys, holds, us, vs = anchors[SHEET_X], anchors[SHEET_Y], anchors[HOLD], anchors[BEND_X], anchors[BEND_Y]
    near = s = sx = sy = sxx = sxy = syy = su = sv = sux = suy = svx = svy = float32(0)
    for i in range(count):
        dx, dy = xs[i] - x, ys[i] - y
        closeness = softening / (softening + dx * dx + dy * dy)
        closeness *= closeness * closeness
        w = closeness * holds[i]
        near += closeness
        s, sx, sy, sxx, sxy, syy = (
            s + w,
            sx + w * dx,
            sy + w * dy,
            sxx + w * dx * dx,
            sxy + w * dx * dy,
            syy + w * dy * dy,
        )
        u, v = w * us[i], w * vs[i]
        su, sv, sux, suy, svx, svy = su + u, sv + v, sux + u * dx, suy + u * dy, svx + v * dx, svy + v * dy
    total = s + 0.02 * near + 1e-7
    mx, my, mu, mv = sx / total, sy / total, su / total, sv / total
    stiffness = 0.3 * softening + 0.5 * (mx * mx + my * my)
    a, b, c = sxx / total - mx * mx + stiffness, sxy / total - mx * my, syy / total - my * my + stiffness
    pux, puy, pvx, pvy = sux / total - mu * mx, suy / total - mu * my, svx / total - mv * mx, svy / total - mv * my
    det = a * c - b * b
    ux, uy = float32((c * pux - b * puy) / det), float32((a * puy - b * pux) / det)
    vx, vy = float32((c * pvx - b * pvy) / det), float32((a * pvy - b * pvx) / det)
    u0, v0 = float32(mu - ux * mx - uy * my), float32(mv - vx * mx - vy * my)

    # Edges and rules could not take part above, as they hold one way only. They correct the shift.
    xxs, xys, yys = anchors[HOLD_XX], anchors[HOLD_XY], anchors[HOLD_YY]
    sxx = sxy = syy = su = sv = float32(0)
    for i in range(count):
        dx, dy = xs[i] - x, ys[i] - y
        w = softening / (softening + dx * dx + dy * dy)
        w *= w * w
        u, v = us[i] - u0 - ux * dx - uy * dy, vs[i] - v0 - vx * dx - vy * dy
        sxx, sxy, syy = sxx + w * xxs[i], sxy + w * xys[i], syy + w * yys[i]
        su, sv = su + w * (xxs[i] * u + xys[i] * v), sv + w * (xys[i] * u + yys[i] * v)
    a, c = sxx + 0.1 * near + 1e-7, syy + 0.1 * near + 1e-7
    det = a * c - sxy * sxy
    flat_x, flat_y = x + u0 + (c * su - sxy * sv) / det, y + v0 + (a * sv - sxy * su) / det

    depth = to_photo[2, 0] * flat_x + to_photo[2, 1] * flat_y + to_photo[2, 2]
    local[0], local[1] = apply(to_photo, flat_x, flat_y)
    for axis in range(2):
        along_x = (to_photo[axis, 0] - local[axis] * to_photo[2, 0]) / depth
        along_y = (to_photo[axis, 1] - local[axis] * to_photo[2, 1]) / depth
        local[2 + axis], local[4 + axis] = along_x * (1 + ux) + along_y * vx, along_x * uy + along_y * (1 + vy)
    return float(reach * (near + 1e-12) ** (-1 / 6))
