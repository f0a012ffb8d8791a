"""What follows from a homography between a photo and a sheet."""

from typing import NamedTuple

import numpy as np

from snapspot.answer import Box
from snapspot.arrays import Array
from snapspot.compiled import inner, kernel
from snapspot.geometry import bending

WHOLE_SHEET: Box = (0, 0, 1, 1)


def corners(box: Box) -> Array:
    """Clockwise from the top left."""
    left, top, right, bottom = box
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], np.float64)


_WHOLE_CORNERS = corners(WHOLE_SHEET)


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
    return _area(np.ascontiguousarray(polygon, np.float64))


@inner
def _area(polygon: Array) -> float:
    total = 0.0
    for i in range(len(polygon)):
        total += polygon[i - 1, 0] * polygon[i, 1] - polygon[i - 1, 1] * polygon[i, 0]
    return total / 2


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


class Lie(NamedTuple):
    """How a sheet lies in a photo."""

    homography: Array
    """From the photo to fractions of the sheet."""
    region: Array
    """The part of the sheet in view, in fractions."""
    footprint: Array
    """The same part, in the photo."""
    area: float
    """Of the footprint."""
    bounds: Box
    """Of the region, in the sheet's pixels."""
    magnification: float
    """The photo's pixels for each of the sheet's; 0 if it is mirrored or collapsed."""
    is_plausible: bool
    """Whether a camera could see a sheet so: not folded, collapsed, or seen from its very edge."""


def lie(to_sheet: Array, anchors: Array, sheet_size: tuple[int, int], photo_size: tuple[float, float]) -> Lie:
    """`to_sheet` leads to the sheet's pixels. Magnification and tilt are taken at the centre of the anchors."""
    return Lie(*_lie(to_sheet, anchors, *sheet_size, float(photo_size[0]), float(photo_size[1]), _WHOLE_CORNERS))


@kernel
def _lie(
    to_sheet: Array, anchors: Array, width: int, height: int, photo_width: float, photo_height: float, whole: Array
) -> tuple[Array, Array, Array, float, Box, float, bool]:
    homography, is_finite = np.empty((3, 3)), True
    for row, size in enumerate((width, height, 1)):
        for column in range(3):
            homography[row, column] = to_sheet[row, column] / size
            is_finite &= np.isfinite(to_sheet[row, column])
    in_view = _region(homography, photo_width, photo_height, whole)
    footprint = _project(bending.inverse(homography), in_view)
    left, top, right, bottom = 1e6, 1e6, 0.0, 0.0
    for i in range(len(in_view)):
        x, y = in_view[i, 0] * width, in_view[i, 1] * height
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    x = y = 0.0
    for i in range(anchors.shape[1]):
        x, y = x + anchors[bending.PHOTO_X, i] / anchors.shape[1], y + anchors[bending.PHOTO_Y, i] / anchors.shape[1]
    (u, v), depth = bending.apply(to_sheet, x, y), to_sheet[2, 0] * x + to_sheet[2, 1] * y + to_sheet[2, 2]
    a, b = (to_sheet[0, 0] - u * to_sheet[2, 0]) / depth, (to_sheet[0, 1] - u * to_sheet[2, 1]) / depth
    c, d = (to_sheet[1, 0] - v * to_sheet[2, 0]) / depth, (to_sheet[1, 1] - v * to_sheet[2, 1]) / depth
    magnification, covered = 1 / np.sqrt(a * d - b * c) if a * d - b * c > 1e-9 else 0.0, _area(footprint)
    is_facing = a * a + b * b + c * c + d * d < 4.2 * (a * d - b * c)
    is_plausible = is_finite and magnification > 0 and is_facing and covered > 400
    return homography, in_view, footprint, covered, (left, top, right, bottom), magnification, is_plausible


def outline(homography: Array, box: Box = WHOLE_SHEET) -> Array:
    """The corners of `box` in pixels of the photo."""
    return project(bending.inverse(np.ascontiguousarray(homography, np.float64)), corners(box))
