"""Blurring and halving for the search's hot path.

On pictures this small, OpenCV spends more on setting a filter up than on running it.
"""

from functools import cache
from typing import TypeAlias

import cv2
import numpy as np

from snapspot import lanes
from snapspot.arrays import Array, Pixels
from snapspot.compiled import inner, int64, kernel, uint16, uint64

Bounds: TypeAlias = tuple[int, int, int, int]
"""Left, top, right and bottom."""
_STEP = 4 * lanes.WIDTH


@cache
def gaussian(size: int, sigma: float) -> Array:
    return cv2.getGaussianKernel(size, sigma, cv2.CV_32F).ravel()


@cache
def box(size: int) -> Array:
    return np.full(size, 1 / size, np.float32)


def blur(values: Array, taps: Array, part: Bounds | None = None) -> Array:
    """Filters uint8 or float32 values both ways, mirrored at the edges. Beyond `part` they stay as they are."""
    height, width = values.shape
    left, top, right, bottom = part or (0, 0, width, height)
    out = values.copy() if part else np.empty_like(values, order="C")
    bounds = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
    if bounds[0] < bounds[2] and bounds[1] < bounds[3]:
        _blur(np.ascontiguousarray(values), taps, *bounds, 0.5 if values.dtype == np.uint8 else 0.0, out)
    return out


@inner
def _mirrored(place: int, length: int) -> int:
    return max(0, length - 1 - abs(length - 1 - abs(place)))


@kernel
def _blur(
    values: Array, taps: Array, left: int, top: int, right: int, bottom: int, rounding: float, out: Array
) -> None:
    (height, width), size, reach, across = values.shape, len(taps), len(taps) // 2, right - left
    padded = -(-across // _STEP) * _STEP
    line, done = np.zeros(padded + size, np.float32), np.empty(padded, np.float32)
    # The last rows, filtered along their length. Each starts on a cache line, and is listed twice over.
    ring, rows = np.empty(size * (padded + lanes.WIDTH) + lanes.WIDTH, np.float32), np.empty(2 * size, np.int64)
    for i in range(len(rows)):
        rows[i] = -int64(ring.ctypes.data) // 4 % lanes.WIDTH + i % size * (padded + lanes.WIDTH)
    neighbours = np.arange(size)
    for count in range(bottom - top + 2 * reach):
        row = values[_mirrored(top - reach + count, height)]
        source, target = row[left:right], line[reach:]
        for x in range(across):
            target[x] = source[x]
        for x in range(reach):
            line[x] = row[_mirrored(left - reach + x, width)]
            target[across + x] = row[_mirrored(right + x, width)]
        slot = count % size
        _weigh(line, neighbours, taps, 0.0, ring[rows[slot] : rows[slot] + padded])
        if count < size - 1:
            continue
        _weigh(ring, rows[slot + 1 :], taps, rounding, done)
        finished = out[top + count - size + 1, left:right]
        for x in range(across):
            finished[x] = done[x]


@inner
def _weigh(values: Array, starts: Array, taps: Array, rounding: float, out: Array) -> None:
    """The sum over the taps of each one times the run of `values` from its start."""
    for x in range(0, len(out), _STEP):
        a = b = c = d = lanes.zeros() + rounding
        for tap in range(len(taps)):
            at, weight = starts[tap] + x, taps[tap]
            a, b = a + lanes.load(values, at) * weight, b + lanes.load(values, at + lanes.WIDTH) * weight
            at += 2 * lanes.WIDTH
            c, d = c + lanes.load(values, at) * weight, d + lanes.load(values, at + lanes.WIDTH) * weight
        lanes.store(out, x, a)
        lanes.store(out, x + lanes.WIDTH, b)
        lanes.store(out, x + 2 * lanes.WIDTH, c)
        lanes.store(out, x + 3 * lanes.WIDTH, d)


def soften(grey: Pixels, sixteenths: int) -> Pixels:
    """Blurs with three taps, of which the outer two weigh so many sixteenths. That fits 16 bits, and so is quick."""
    side, centre = sixteenths, 16 - 2 * sixteenths
    weights = np.array([side * side, side * centre, centre * centre], np.uint8)
    return _soften(np.ascontiguousarray(grey), weights) if min(grey.shape) > 2 else grey


@kernel
def _soften(grey: Pixels, weights: Array) -> Pixels:
    (height, width), out, each = grey.shape, np.empty_like(grey), (weights[0], weights[1], weights[2])
    flat, done = grey.ravel(), out.ravel()[width + 1 : -width - 1]
    above, row, below = flat, flat[width:], flat[2 * width :]
    for i in range(len(done)):  # as one long row, which gets the rim wrong
        done[i] = _of_nine(above, row, below, i, i + 1, i + 2, each)
    for y in range(height):
        above, row, below = grey[_mirrored(y - 1, height)], grey[y], grey[_mirrored(y + 1, height)]
        for x in range(0, width, width - 1 if 0 < y < height - 1 else 1):
            out[y, x] = _of_nine(above, row, below, _mirrored(x - 1, width), x, _mirrored(x + 1, width), each)
    return out


@inner
def _of_nine(above: Array, row: Array, below: Array, left: int, x: int, right: int, weights: tuple[int, ...]) -> int:
    left, x, right = uint64(left), uint64(x), uint64(right)
    corners = above[left] + above[right] + below[left] + below[right]
    sides = above[x] + below[x] + row[left] + row[right]
    return uint16(weights[0] * corners + weights[1] * sides + weights[2] * row[x] + uint16(128)) >> 8


def halve(grey: Pixels) -> Pixels:
    """Averages blocks of two by two. An odd last row or column is dropped, so that the scale is exactly a half."""
    return _halve(np.ascontiguousarray(grey)) if min(grey.shape) > 1 else np.ascontiguousarray(grey[::2, ::2])


@kernel
def _halve(grey: Pixels) -> Pixels:
    out = np.empty((grey.shape[0] // 2, grey.shape[1] // 2), np.uint8)
    for y in range(len(out)):
        upper, lower, row = grey[2 * y], grey[2 * y + 1], out[y]
        for x in range(len(row)):
            above, below = lanes.pair(upper, 2 * x), lanes.pair(lower, 2 * x)
            row[x] = uint16((above & 255) + (above >> 8) + (below & 255) + (below >> 8) + 2) >> 2
    return out
