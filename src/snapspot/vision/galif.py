"""The improved GALIF descriptor (Li et al. 2016, section 2.2): Gabor filters on a small patch round each point."""

from functools import cache

import cv2
import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.compiled import kernel

ORIENTATIONS = 8
SAMPLES = 5
"""A patch is this many samples each way, whatever its side."""
_WAVELENGTH, _SIGMA = 5.0, 1.3


def galif(image: Pixels, points: Array, upwards: Array, side: float, of_lines: bool = False) -> Array:
    """32 values of unit length for each of `points`: the mean response of each filter in each quadrant.

    `side` is the patch's, in pixels. Each patch is turned so that its y axis lies along its row of `upwards`.
    A response is signed, to tell which side of an edge is darker, unless the image is one `of_lines`.
    """
    step = side / SAMPLES
    patches = _sample(cv2.GaussianBlur(image.astype(np.float32), (0, 0), max(0.5 * step, 0.8)), points, upwards, step)
    filters, quadrants = _filters(), _quadrants()
    if of_lines:
        means = np.abs(np.tensordot(patches, filters, 1)) @ quadrants
    else:
        # Filtering and averaging are both linear, so one small matrix does both.
        means = np.tensordot(patches, filters.imag @ quadrants, 1)
    descriptors: Array = means.reshape(len(points), 4 * ORIENTATIONS)
    lengths: Array = np.linalg.norm(descriptors, axis=1, keepdims=True)
    return descriptors / (lengths + 1e-3)


@cache
def _filters() -> Array:
    """Complex, by (sample, orientation, the sample it is centred on). Each is cut to the patch and ignores its mean."""
    y, x = np.mgrid[:SAMPLES, :SAMPLES].reshape(2, -1)
    dx, dy = (axis[:, None, None] - axis for axis in (x, y))
    angles = np.arange(ORIENTATIONS)[:, None] * np.pi / ORIENTATIONS
    envelope = np.exp(-(dx**2 + dy**2) / (2 * _SIGMA**2))
    filters: Array = envelope * np.exp(2j * np.pi * (dx * np.cos(angles) + dy * np.sin(angles)) / _WAVELENGTH)
    filters -= envelope * filters.sum(axis=0) / envelope.sum(axis=0)
    return filters.astype(np.complex64)


@cache
def _quadrants() -> Array:
    """Weights by (sample, quadrant). The middle row and column are shared."""
    first_half = np.clip(SAMPLES / 2 - np.arange(SAMPLES), 0, 1)
    halves = np.column_stack([first_half, 1 - first_half]) / (SAMPLES / 2)
    return np.kron(halves, halves).astype(np.float32)


@kernel
def _sample(image: Array, points: Array, upwards: Array, step: float) -> Array:
    patches = np.empty((len(points), SAMPLES * SAMPLES), np.float32)
    right, bottom = image.shape[1] - 1.001, image.shape[0] - 1.001
    for at in range(len(points)):
        scale = step / np.hypot(upwards[at, 0], upwards[at, 1])
        up_x, up_y = upwards[at, 0] * scale, upwards[at, 1] * scale
        for sample in range(SAMPLES * SAMPLES):
            across, up = sample % SAMPLES - SAMPLES // 2, SAMPLES // 2 - sample // SAMPLES
            x = min(max(points[at, 0] + up * up_x - across * up_y, 0), right)
            y = min(max(points[at, 1] + up * up_y + across * up_x, 0), bottom)
            column, row = int(x), int(y)
            above = image[row, column] + (x - column) * (image[row, column + 1] - image[row, column])
            below = image[row + 1, column] + (x - column) * (image[row + 1, column + 1] - image[row + 1, column])
            patches[at, sample] = above + (y - row) * (below - above)
    return patches
