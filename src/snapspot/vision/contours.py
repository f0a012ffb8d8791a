"""From a picture to points on its contours (Li et al. 2016, section 2.1)."""

from dataclasses import dataclass

import cv2
import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.compiled import kernel
from snapspot.vision.preview import shrink

RADIUS = 160
"""R, in pixels of a `Subject`."""
CENTRE = RADIUS + 19.5
_SEARCH_SIDE = 400
"""The size at which a subject is looked for."""
_LEAST_CONTOUR = 36


@dataclass(frozen=True)
class Subject:
    """What a picture shows, on white, scaled so that O is at `CENTRE` and R is `RADIUS`."""

    grey: Pixels
    to_picture: Array
    """A homography from its pixels to the picture's."""


BLANK = Subject(np.full((round(2 * CENTRE) + 1,) * 2, 255, np.uint8), np.eye(3))


def find_subject(grey: Pixels, by_circle: bool, is_photo: bool) -> Subject | None:
    """O and R are those of the contours' smallest enclosing circle, or else of their upright bounding box."""
    small = shrink(grey, _SEARCH_SIDE)
    # A sheet's picture that runs to its edge has a contour there in print. A photo's edge is no contour.
    margin = 0 if is_photo else 8
    padded = cv2.copyMakeBorder(small, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=255)
    chains, _ = cv2.findContours(canny(padded, 15), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not (chains := [chain for chain in chains if len(chain) >= _LEAST_CONTOUR]):
        return None
    points = np.concatenate(chains)[:, 0] - margin
    if by_circle:
        (x, y), radius = cv2.minEnclosingCircle(cv2.convexHull(points))
    else:
        (x, y), radius = (points.min(axis=0) + points.max(axis=0)) / 2, float(np.hypot(*np.ptp(points, axis=0))) / 2
    step = radius / RADIUS
    to_picture = _scaling(small, grey) @ np.array(
        [[step, 0, x - CENTRE * step], [0, step, y - CENTRE * step], [0, 0, 1]]
    )
    source = cv2.GaussianBlur(grey, (0, 0), 0.4 * to_picture[0, 0])
    return Subject(warp(source, to_picture, BLANK.grey.shape), to_picture)


def polar(subject: Subject) -> Pixels:
    """A small picture of the subject with a row for each angle, from which `turn_between` tells how it is turned."""
    soft = cv2.blur(subject.grey, (9, 9))
    return cv2.warpPolar(soft, (16, 120), (CENTRE, CENTRE), RADIUS, cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS)


def turn_between(first: Pixels, second: Pixels) -> Array:
    """The homography that turns one subject about O to look most like another, given `polar` of each."""
    one, other = (np.fft.rfft(each.astype(np.float32), axis=0) for each in (first, second))
    shift = np.fft.irfft((one.conj() * other) @ np.arange(first.shape[1])).argmax()
    return np.vstack([cv2.getRotationMatrix2D((CENTRE, CENTRE), -360 * float(shift) / len(first), 1), [0, 0, 1]])


def canny(grey: Pixels, threshold: float) -> Pixels:
    return cv2.Canny(cv2.GaussianBlur(grey, (0, 0), 1.2), threshold / 2, threshold, L2gradient=True)


def sharpen(grey: Pixels) -> Pixels:
    return cv2.addWeighted(grey, 1.4, cv2.GaussianBlur(grey, (5, 5), 1), -0.4, 0)


def to_fractions(grey: Pixels) -> Array:
    """A homography from pixels, whose centres are whole numbers."""
    height, width = grey.shape
    return np.array([[1 / width, 0, 0.5 / width], [0, 1 / height, 0.5 / height], [0, 0, 1]])


def _scaling(source: Pixels, target: Pixels) -> Array:
    return np.asarray(np.linalg.solve(to_fractions(target), to_fractions(source)))


def warp(grey: Pixels, to_source: Array, size: tuple[int, ...] | list[int]) -> Pixels:
    return cv2.warpPerspective(grey, to_source, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderValue=255)


def grid_points(edges: Pixels, cells: int) -> Array:
    """The centres of the cells that hold a contour, in a square grid of side 2R: x and y from O."""
    rows, columns = np.nonzero(edges)
    taken = np.unique(np.floor((np.column_stack([columns, rows]) - CENTRE) * cells / (2 * RADIUS)), axis=0)
    return np.asarray((taken + 0.5) * 2 * RADIUS / cells, np.float32)


@kernel
def circle_crossings(edges: Pixels, spacing: float) -> Array:
    """Where circles about O, `spacing` pixels apart, cross the contours: x and y from O, one for each crossing."""
    points = np.empty((int(np.pi * RADIUS * (RADIUS / spacing + 2)), 2), np.float32)
    count = 0
    for circle in range(1, int(RADIUS / spacing + 1e-6) + 1):
        radius = circle * spacing
        steps = int(2 * np.pi * radius) + 1
        turn, place = np.exp(2j * np.pi / steps), complex(radius)
        on_contour = np.empty(steps, np.bool_)
        for step in range(steps):
            # Looking at four pixels keeps the circle from slipping through a diagonal line.
            x, y = int(CENTRE + place.real), int(CENTRE + place.imag)
            on_contour[step] = edges[y, x] | edges[y, x + 1] | edges[y + 1, x] | edges[y + 1, x + 1]
            place *= turn
        for first in range(steps):
            if on_contour[first] and not on_contour[first - 1]:
                last = first
                while on_contour[(last + 1) % steps]:
                    last += 1
                angle = (first + last) * np.pi / steps
                points[count] = radius * np.cos(angle), radius * np.sin(angle)
                count += 1
    return points[:count].copy()
