"""Undoing what a camera does to a sheet of white paper: its perspective, and its uneven light."""

from functools import cache

import cv2
import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.geometry.placement import WHOLE_SHEET, area, corners
from snapspot.vision.contours import to_fractions, warp

_FACE_ON_SIDE = 512
_MARGIN = 0.015
"""Of the sheet, cut off so that no desk is left at its edge."""
_CELLS = 32


def is_all_paper(grey: Pixels) -> bool:
    """Whether the photo's rim is about as light as anything in it."""
    sample = grey[::8, ::8]
    rim = np.concatenate([sample[0], sample[-1], sample[:, 0], sample[:, -1]])
    return bool(np.median(rim) > 0.75 * np.percentile(sample, 99))


def sheet_outline(grey: Pixels) -> Array | None:
    """The largest quadrilateral that is lighter than what lies round it, clockwise, in fractions of the photo."""
    small = cv2.pyrDown(grey)
    edges = cv2.dilate(cv2.Canny(small, 15, 45), np.ones((2, 2), np.uint8))
    least_area = 0.02 * small.size
    chains, _ = cv2.findContours(edges, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    hulls = [cv2.convexHull(chain) for chain in chains if len(chain) ** 2 > 8 * least_area]
    for hull in sorted((hull for hull in hulls if cv2.contourArea(hull) > least_area), key=cv2.contourArea)[::-1]:
        outline = cv2.approxPolyDP(hull, 0.02 * cv2.arcLength(hull, True), True)[:, 0].astype(np.float32)
        if len(outline) == 4 and area(outline) ** 2 > 0.9 * cv2.contourArea(hull) ** 2 and _is_lighter(small, outline):
            fractions: Array = (outline if area(outline) > 0 else outline[::-1]) / small.shape[::-1]
            return fractions
    return None


def _is_lighter(grey: Pixels, outline: Array) -> bool:
    along = np.linspace(outline, np.roll(outline, 1, axis=0), 12)[1:-1].reshape(-1, 2)
    outwards = along - outline.mean(axis=0)
    outwards *= 4 / np.linalg.norm(outwards, axis=1, keepdims=True)
    x, y = np.clip([along - outwards, along + outwards], 0, np.array(grey.shape[::-1]) - 1).round().astype(int).T
    inside, outside = grey[y, x].T
    return bool(np.mean(inside > 1.04 * outside) > 0.7)


def face_on(grey: Pixels, outline: Array) -> tuple[Pixels, Array]:
    """The sheet within `outline` seen from the front, and a homography from its pixels to fractions of the photo."""
    to_photo = cv2.getPerspectiveTransform(corners(WHOLE_SHEET).astype(np.float32), outline.astype(np.float32))
    # With a phone's usual focal length, the first two columns give the true lengths of the sheet's sides.
    (height, width), focal = grey.shape, max(grey.shape)
    camera = np.array([[focal / width, 0, 0.5], [0, focal / height, 0.5], [0, 0, 1]])
    sides = np.linalg.norm(np.linalg.solve(camera, to_photo)[:, :2], axis=0)
    size = np.maximum(np.round(sides / sides.max() * _FACE_ON_SIDE), 8).astype(int)
    step = (1 - 2 * _MARGIN) / size
    to_photo = to_photo @ np.array([[step[0], 0, _MARGIN], [0, step[1], _MARGIN], [0, 0, 1]])
    return warp(cv2.blur(grey, (3, 3)), np.linalg.solve(to_fractions(grey), to_photo), size.tolist()), to_photo


def whiten_paper(grey: Pixels) -> Pixels:
    """Divides out the light, as a smooth surface fitted to the paper that is seen round the subject."""
    cells = cv2.resize(grey[::4, ::4], (_CELLS, _CELLS), interpolation=cv2.INTER_AREA).ravel().astype(np.float64)
    terms, near_edge = _surface()
    is_paper = near_edge
    for tolerance in (0.1, 0.04, 0.02, 0.01, 0.01):
        known = terms[is_paper]
        light = terms @ np.linalg.solve(known.T @ known + 1e-6 * np.eye(known.shape[1]), cells[is_paper] @ known)
        # Away from the edge, what is a little darker than paper may be white furniture.
        is_paper = (abs(cells - light) <= tolerance * light) & (near_edge | (cells > light))
    light = cv2.resize(np.clip(light, 1, 255).astype(np.float32).reshape(_CELLS, _CELLS), grey.shape[::-1])
    return np.asarray(cv2.divide(grey, light, scale=255, dtype=cv2.CV_8U))


@cache
def _surface() -> tuple[Array, Array]:
    """The terms of a quadratic at each cell, and which cells are near the edge."""
    x, y = (axis.ravel() for axis in np.meshgrid(*[np.linspace(-1, 1, _CELLS)] * 2))
    return np.column_stack([x**i * y**j for i in range(3) for j in range(3 - i)]), np.maximum(abs(x), abs(y)) > 0.7
