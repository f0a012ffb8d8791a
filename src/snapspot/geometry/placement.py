"""What follows from a homography between a photo and a sheet."""

import numpy as np

from snapspot.answer import Box
from snapspot.arrays import Array
from snapspot.compiled import kernel
from snapspot.geometry import bending

WHOLE_SHEET: Box = (0, 0, 1, 1)


def corners(box: Box) -> Array:
    """Clockwise from the top left."""
    left, top, right, bottom = box
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], np.float64)


def project(homography: Array, points: Array) -> Array:
    return _project(np.ascontiguousarray(homography, np.float64), np.ascontiguousarray(points, np.float64))


@kernel
def _project(homography: Array, points: Array) -> Array:
    out = np.empty((len(points), 2))
    for i in range(len(points)):
        out[i, 0], out[i, 1] = bending.apply(homography, points[i, 0], points[i, 1])
    return out


def area(polygon: Array) -> float:
    """Positive when the corners run clockwise on a screen."""
    points = polygon.tolist()
    return float(sum(x * v - y * u for (x, y), (u, v) in zip(points, points[1:] + points[:1], strict=True)) / 2)


def region(homography: Array, photo_size: tuple[float, float], box: Box = WHOLE_SHEET) -> Array:
    """The part of `box` that the photo shows, in fractions of the sheet; empty if there is none.

    It clips the box against the photo's edges in homogeneous coordinates, so a horizon in view does no harm.
    """
    return _region(
        np.ascontiguousarray(homography, np.float64), float(photo_size[0]), float(photo_size[1]), corners(box)
    )


@kernel
def _region(homography: Array, width: float, height: float, box: Array) -> Array:
    to_photo = bending.inverse(homography)
    # A homography's sign is arbitrary. What the photo's centre shows lies in front of the camera.
    depth, determinant = homography[2, 0] * width / 2 + homography[2, 1] * height / 2 + homography[2, 2], 0.0
    for i in range(3):
        determinant += homography[0, i] * to_photo[i, 0]
    sign = 1.0 if depth * determinant > 0 else -1.0
    polygon = box
    for _ in range(2):
        polygon = box
        for x, y, w in ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (-1.0, 0.0, width), (0.0, -1.0, height)):
            polygon = _clip(polygon, to_photo, sign * x, sign * y, sign * w)
        if len(polygon):
            break
        sign = -sign
    return polygon


@kernel
def _clip(polygon: Array, to_photo: Array, x: float, y: float, w: float) -> Array:
    """The part of a convex polygon on the positive side of the photo's line (x, y, w)."""
    sides, kept, count = np.zeros(len(polygon)), np.empty((2 * len(polygon), 2)), 0
    for i in range(len(polygon)):
        for axis in range(3):
            along = x * to_photo[0, axis] + y * to_photo[1, axis] + w * to_photo[2, axis]
            sides[i] += along * (polygon[i, axis] if axis < 2 else 1)
    for i in range(len(polygon)):
        if (sides[i] >= 0) != (sides[i - 1] >= 0):
            share = sides[i] / (sides[i] - sides[i - 1])
            for axis in range(2):
                kept[count, axis] = polygon[i, axis] + share * (polygon[i - 1, axis] - polygon[i, axis])
            count += 1
        if sides[i] >= 0:
            kept[count, 0], kept[count, 1], count = polygon[i, 0], polygon[i, 1], count + 1
    return kept[:count]


def outline(homography: Array, box: Box = WHOLE_SHEET) -> Array:
    """The corners of `box` in pixels of the photo."""
    return project(bending.inverse(np.ascontiguousarray(homography, np.float64)), corners(box))
