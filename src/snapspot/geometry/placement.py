"""What follows from a homography between a photo and a sheet."""

import numpy as np

from snapspot.answer import Box
from snapspot.arrays import Array

WHOLE_SHEET: Box = (0, 0, 1, 1)


def corners(box: Box) -> Array:
    """Clockwise from the top left."""
    left, top, right, bottom = box
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], np.float64)


def project(homography: Array, points: Array) -> Array:
    mapped: Array = points @ homography[:, :2].T + homography[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


def area(polygon: Array) -> float:
    """Positive when the corners run clockwise on a screen."""
    x, y = polygon.T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1] + x[-1] * y[0] - x[0] * y[-1]) / 2 if len(polygon) else 0.0


def region(homography: Array, photo_size: tuple[float, float], box: Box = WHOLE_SHEET) -> Array:
    """The part of `box` that the photo shows, in fractions of the sheet; empty if there is none.

    It clips the box against the photo's edges in homogeneous coordinates, so a horizon in view does no harm.
    """
    to_photo = np.linalg.inv(homography)
    # A homography's sign is arbitrary. What the photo's centre shows lies in front of the camera.
    in_front = homography[2] @ (photo_size[0] / 2, photo_size[1] / 2, 1) > 0
    polygon = _clip(to_photo if in_front else -to_photo, photo_size, box)
    return polygon if len(polygon) else _clip(-to_photo if in_front else to_photo, photo_size, box)


def _clip(to_photo: Array, photo_size: tuple[float, float], box: Box) -> Array:
    x, y, w = to_photo
    polygon = corners(box).tolist()
    for edge in (x, y, photo_size[0] * w - x, photo_size[1] * w - y):
        a, b, c = edge.tolist()
        sides = [a * u + b * v + c for u, v in polygon]
        kept = []
        for i, (u, v) in enumerate(polygon):
            if (sides[i] >= 0) != (sides[i - 1] >= 0):
                share = sides[i] / (sides[i] - sides[i - 1])
                kept.append([u + share * (polygon[i - 1][0] - u), v + share * (polygon[i - 1][1] - v)])
            if sides[i] >= 0:
                kept.append([u, v])
        polygon = kept
    return np.array(polygon, np.float64).reshape(-1, 2)


def outline(homography: Array, box: Box = WHOLE_SHEET) -> Array:
    """The corners of `box` in pixels of the photo."""
    return project(np.linalg.inv(homography), corners(box))
