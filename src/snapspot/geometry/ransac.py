"""From point pairs, some of them wrong, to a homography that a camera could have produced."""

from dataclasses import dataclass

import cv2
import numpy as np

from snapspot.arrays import Array
from snapspot.geometry.placement import area, corners, project

MOST_STRETCH = 3.0
"""A sheet tilted by 70 degrees is this much longer one way than the other."""
MOST_DEPTH_RATIO = 3.0
"""Between the farthest and the nearest corner of the supported part."""
_ROUNDS = 1000


@dataclass(frozen=True)
class Fit:
    homography: Array
    """From photo points to sheet points."""
    inliers: Array
    """bool, by pair."""
    support: int
    """Inliers at distinct places: a detector may report one corner at several scales."""


def fit_sheet(photo_points: Array, sheet_points: Array, tolerance: float) -> Fit | None:
    """The homography that most pairs agree with to within `tolerance` in the photo, unless it is impossible.

    Both sets of points must have the same unit along x and y.
    """
    if len(photo_points) < 5:
        return None
    here, there = photo_points.astype(np.float64), sheet_points.astype(np.float64)
    to_photo, _ = cv2.findHomography(there, here, cv2.USAC_DEFAULT, tolerance, maxIters=_ROUNDS, confidence=0.999)
    if to_photo is None:
        return None
    # RANSAC's own mask can be stale, and says nothing about a collapsed model.
    inliers = _residuals(to_photo, there, here) < tolerance
    if inliers.sum() < 5 or _thickness(here[inliers]) < tolerance / 2:
        return None
    to_photo = _simplest(to_photo, there[inliers], here[inliers])
    if not is_possible(to_photo, there[inliers]):
        return None
    inliers = _residuals(to_photo, there, here) < tolerance
    places = np.unique(np.round(here[inliers] / tolerance) @ [1, 1j])
    return Fit(np.linalg.inv(to_photo), inliers, len(places))


def is_possible(to_photo: Array, sheet_points: Array) -> bool:
    """Whether the box round `sheet_points` is seen from the front, and neither folded nor squashed."""
    (left, top), (right, bottom) = sheet_points.min(axis=0), sheet_points.max(axis=0)
    box = corners((left, top, right, bottom))
    depths = box @ to_photo[2, :2] + to_photo[2, 2]
    depths *= np.sign(depths[0])
    if not 0 < depths.max() < MOST_DEPTH_RATIO * depths.min() or area(project(to_photo, box)) <= 0:
        return False
    centre = project(to_photo, box.mean(axis=0, keepdims=True))[0]
    longest, shortest = np.linalg.svd(to_photo[:2, :2] - np.outer(centre, to_photo[2, :2]), compute_uv=False)
    return bool(longest < MOST_STRETCH * shortest)


def _residuals(to_photo: Array, there: Array, here: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.hypot(*(project(to_photo, there) - here).T))


def _thickness(points: Array) -> float:
    """The standard deviation across the line that fits the points best."""
    return float(np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[1] / np.sqrt(len(points)))


def _simplest(to_photo: Array, there: Array, here: Array) -> Array:
    """An affine map if the pairs show no perspective: fitted to noise, it would throw the far corners anywhere."""
    affine = np.eye(3)
    affine[:2] = np.linalg.lstsq(np.column_stack([there, np.ones(len(there))]), here)[0].T
    affine_error, error = (np.sum(_residuals(model, there, here) ** 2) for model in (affine, to_photo))
    # An F test of the two further parameters, at about one chance in a thousand.
    return to_photo if (affine_error - error) / 2 > 8 * error / (2 * len(here) - 8) else affine
