"""SURF's orientation and descriptor (Bay, Tuytelaars and Van Gool 2006, section 4), from Haar wavelet responses."""

import cv2
import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.compiled import kernel

_SECTORS = 72
_WINDOW = _SECTORS // 6


def haar_descriptors(grey: Pixels, points: Array, scales: Array) -> Array:
    """64 values of unit length for each of `points`, which are x and y in pixels."""
    return _describe(cv2.integral(grey, sdepth=cv2.CV_64F), np.ascontiguousarray(points), np.ascontiguousarray(scales))


@kernel
def _describe(integral: Array, points: Array, scales: Array) -> Array:
    descriptors = np.zeros((len(points), 4, 4, 4), np.float32)
    steps = np.arange(20) - 9.5
    weights = np.exp(-(steps**2) / (2 * 3.3**2))
    for at in range(len(points)):
        x, y, scale = points[at, 0], points[at, 1], scales[at]
        cos, sin = _direction(integral, x, y, scale)
        for row in range(20):
            for column in range(20):
                u, v, weight = steps[column] * scale, steps[row] * scale, weights[row] * weights[column]
                dx, dy = _haar(integral, x + u * cos - v * sin, y + u * sin + v * cos, round(scale))
                along, across = weight * (dx * cos + dy * sin), weight * (dy * cos - dx * sin)
                for part, value in enumerate((along, across, abs(along), abs(across))):
                    descriptors[at, row // 5, column // 5, part] += value
        descriptors[at] /= np.sqrt(np.sum(descriptors[at] ** 2)) + 1e-9
    return descriptors.reshape(len(points), 64)


@kernel
def _direction(integral: Array, x: float, y: float, scale: float) -> tuple[float, float]:
    """The cosine and sine of the largest sum of responses within a sliding window of 60 degrees."""
    sums = np.zeros(_SECTORS, np.complex128)
    for row in range(-6, 7):
        for column in range(-6, 7):
            if row * row + column * column < 36:
                dx, dy = _haar(integral, x + column * scale, y + row * scale, round(2 * scale))
                sector = int((np.arctan2(dy, dx) / (2 * np.pi) + 1) * _SECTORS) % _SECTORS
                sums[sector] += complex(dx, dy) * np.exp(-(row * row + column * column) / (2 * 2.5**2))
    window, best = sums[:_WINDOW].sum(), 1e-9 + 0j
    for sector in range(_SECTORS):
        if window.real**2 + window.imag**2 > best.real**2 + best.imag**2:
            best = window
        window += sums[(sector + _WINDOW) % _SECTORS] - sums[sector]
    return best.real / abs(best), best.imag / abs(best)


@kernel
def _haar(integral: Array, x: float, y: float, half: int) -> tuple[float, float]:
    """Right less left, and lower less upper, in a square about the nearest pixel corner; 0 past the picture's edge."""
    column, row = int(x + 1), int(y + 1)
    left, top, right, bottom = column - half, row - half, column + half, row + half
    if left < 0 or top < 0 or bottom >= integral.shape[0] or right >= integral.shape[1]:
        return 0.0, 0.0
    falling, rising = integral[bottom, right] - integral[top, left], integral[bottom, left] - integral[top, right]
    return (
        falling + rising - 2 * (integral[bottom, column] - integral[top, column]),
        falling - rising - 2 * (integral[row, right] - integral[row, left]),
    )
