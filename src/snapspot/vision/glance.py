"""A quick look at a photo, to choose where and at what size to start."""

import cv2
import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.compiled import int32, kernel
from snapspot.vision.filters import blur, box, halve, soften

SIDE = 360
"""The size at which these functions expect the photo."""
TILE = 8
_WINDOW = 128
_TAPER = np.outer(*[np.hanning(_WINDOW)] * 2).astype(np.float32)


def busyness(grey: Pixels) -> Array:
    """The amount of fine detail in each tile. It is capped, so that one strong edge counts for little."""
    return _tiles(grey, soften(grey, 5))


@kernel
def _tiles(grey: Pixels, soft: Pixels) -> Array:
    tiles = np.zeros((max(1, grey.shape[0] // TILE), max(1, grey.shape[1] // TILE)), np.float32)
    sums = np.empty(max(TILE, grey.shape[1]), np.int32)
    for row in range(len(tiles)):
        sums[:] = 0
        for y in range(row * TILE, min((row + 1) * TILE, len(grey))):
            for x in range(grey.shape[1]):
                sums[x] += min(abs(int32(grey[y, x]) - int32(soft[y, x])), 10)
        for x in range(tiles.shape[1] * TILE):
            tiles[row, x // TILE] += sums[x] / TILE**2
    return tiles


def edge_strengths(grey: Pixels) -> tuple[float, float]:
    """The strongest steps in brightness over eight pixels and over one. Blur lowers the second alone."""
    soft = cv2.blur(grey, (2, 2))
    coarse, fine = (cv2.morphologyEx(soft, cv2.MORPH_GRADIENT, np.ones((size, size), np.uint8)) for size in (9, 2))
    return _nearly_largest(coarse) / 2, _nearly_largest(fine) / 2


def _nearly_largest(values: Pixels) -> int:
    some = np.ascontiguousarray(values[::3])
    return int(np.searchsorted(cv2.calcHist([some], [0], None, [256], [0, 256]).cumsum(), 0.995 * some.size))


def busiest(tiles: Array, across: float) -> tuple[float, float]:
    """The centre of the square, `across` pixels wide, that has the most detail."""
    size = max(1, round(across / TILE))
    x, y = cv2.minMaxLoc(cv2.blur(tiles, (size, size), borderType=cv2.BORDER_CONSTANT))[3]
    return (x + 0.5) * TILE, (y + 0.5) * TILE


def line_pitch(grey: Pixels, tiles: Array) -> tuple[float, float]:
    """The distance between lines of text, in pixels, and how far its peak stands out of the spectrum."""
    return _pitch(grey, busiest(tiles, 0.7 * _WINDOW))


def wide_pitch(grey: Pixels) -> tuple[float, float]:
    """The same for lines that lie far apart. Finer periods do not count."""
    half = halve(grey)
    pitch, prominence = _pitch(half, (half.shape[1] / 2, half.shape[0] / 2))
    return 2 * pitch, prominence * (6 < pitch < 16)


def _pitch(grey: Pixels, centre: tuple[float, float]) -> tuple[float, float]:
    window = cv2.getRectSubPix(grey, (_WINDOW, _WINDOW), centre).astype(np.float32)
    window = (window - blur(window, box(25))) * _TAPER
    return _strongest_period(cv2.dft(window, flags=cv2.DFT_COMPLEX_OUTPUT))


@kernel
def _strongest_period(spectrum: Array) -> tuple[float, float]:
    lowest, highest = 4, 46
    peaks, totals, counts = np.zeros(highest + 2), np.zeros(highest + 2), np.zeros(highest + 2)
    for v in range(-highest, highest + 1):
        for u in range(highest + 1):
            ring = int(np.sqrt(u * u + v * v) + 0.5)
            if ring <= highest + 1:
                power = spectrum[v, u, 0] ** 2 + spectrum[v, u, 1] ** 2
                peaks[ring], totals[ring], counts[ring] = (
                    max(peaks[ring], power),
                    totals[ring] + power,
                    counts[ring] + 1,
                )
    best = lowest
    for ring in range(lowest, highest + 1):
        best = ring if peaks[ring] * ring > peaks[best] * best else best
    around = energy = 1e-6
    for ring in range(max(lowest, best * 2 // 3), min(highest, best * 3 // 2) + 1):
        around, energy = around + counts[ring], energy + totals[ring]
    return _WINDOW / best, peaks[best] * around / energy
