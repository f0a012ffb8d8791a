"""From a triangle to a 128-bit code: sample the image in the triangle's frame, then a small learned projection."""

from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np

from snapspot import lanes
from snapspot.arrays import Array, Arrays, Pixels
from snapspot.compiled import float32, int32, int64, kernel, uint64
from snapspot.geometry import mesh
from snapspot.vision import landmarks

BITS = 128
KEY_BITS = 28
"""The leading bits, which training makes the steadiest. Postings are sorted by them."""
WEIGHT_BITS = 3
_WEIGHT_STEP = 1.5 / 7
"""In standard deviations of an output. Beyond 1.5 a bit is as sure as it gets."""
_PANEL = 2 * lanes.WIDTH
"""A layer has a multiple of so many outputs."""


class Kind(IntEnum):
    """Where a triangle's corners come from."""

    WORDS = 0
    PEAKS = 1


@cache
def _spiral(samples: int) -> Array:
    """Points over a disc around an equilateral triangle of side 1, as multiples of the edges from its first corner.

    They thin out toward the rim, where an error in the corners moves them most.
    """
    order = np.arange(samples) + 0.5
    spots = 1.35 * (order / samples) ** 0.6 * np.exp(1j * order * np.pi * (3 - np.sqrt(5)))
    edges = np.array([[1, 0.5], [0, np.sqrt(0.75)]])
    return np.ascontiguousarray(np.linalg.solve(edges, np.stack([spots.real, spots.imag])) + 1 / 3, np.float32)


def detect(grey: Pixels, kind: Kind, most: int, faintest: float = 1.0) -> tuple[list[Array], Array]:
    """Sets of points, and the image to sample between them. `faintest` scales the least contrast of a point."""
    return landmarks.words(grey, faintest) if kind == Kind.WORDS else landmarks.peaks(grey, 0.5 * faintest, most)


def triangles(point_sets: list[Array], kind: Kind, thorough: bool = False) -> Array:
    longest, thinnest = (75.0, 2.8) if kind == Kind.WORDS else (70.0, 3.0)
    return np.concatenate([mesh.frames(points, longest, thinnest, thorough) for points in point_sets])


def patches(band: Array, frames: Array, samples: int) -> Array:
    """Each triangle's samples, compressed so that faint detail counts, at a mean square of 1."""
    return _sample(band, frames, _spiral(samples))


@kernel
def _sample(band: Array, frames: Array, grid: Array) -> Array:
    (height, width), samples = band.shape, grid.shape[1]
    flat = band.ravel()
    out = np.empty((len(frames), samples), np.float32)
    places = np.empty(samples, np.uint32)
    along, across = grid[0], grid[1]
    right, bottom, zero = float32(width - 1), float32(height - 1), float32(0)
    for i in range(len(frames)):
        x0, y0 = frames[i, 0, 0], frames[i, 0, 1]
        ux, uy, vx, vy = frames[i, 1, 0] - x0, frames[i, 1, 1] - y0, frames[i, 2, 0] - x0, frames[i, 2, 1] - y0
        row = out[i]
        for j in range(samples):
            x, y = x0 + along[j] * ux + across[j] * vx, y0 + along[j] * uy + across[j] * vy
            inside = (x >= zero) & (x <= right) & (y >= zero) & (y <= bottom)
            places[j] = int32(y) * int32(width) + int32(x) if inside else 0
            row[j] = inside
        for j in range(samples):
            row[j] *= flat[places[j]]
        total = float32(1e-6)
        for j in range(samples):
            total += abs(row[j])
        gain = float32(samples) / total
        for j in range(samples):
            value = row[j] * gain
            row[j] = value / np.sqrt(abs(value) + float32(0.3))
    return out


class Codes(NamedTuple):
    """One row a triangle."""

    bits: Array
    """Two uint64. The first bit is the kind."""
    weights: Array
    """How sure each bit is, from 0 to 7, as three planes shaped like `bits`: the fours, the twos and the ones."""
    margins: Array
    """The same for the key bits, unrounded."""


class Encoder:
    """One hidden layer for each kind of triangle; the signs of its outputs are the code."""

    def __init__(self, model: Arrays) -> None:
        self._layers = [
            [_packed(model, f"{kind.name.lower()}_{layer}") for layer in ("hidden", "output")] for kind in Kind
        ]

    def encode(self, band: Array, frames: Array, kind: Kind) -> Codes:
        hidden, output = self._layers[kind]
        values = _layer(patches(band, frames, hidden.shape[1] - 1), hidden, 0.0)
        return Codes(*_signs(_layer(values, output, -np.inf), int(kind)))


def _packed(model: Arrays, layer: str) -> Array:
    """A layer's weights above its bias, cut into panels of columns."""
    weights = np.vstack([model[layer], model[f"{layer}_bias"]])
    return lanes.aligned(weights.reshape(len(weights), -1, _PANEL).transpose(1, 0, 2))


@kernel
def _layer(inputs: Array, panels: Array, floor: float) -> Array:
    """`max(inputs @ weights + bias, floor)`. At these sizes, BLAS spends as long on packing and is no quicker."""
    (count, depth), width = inputs.shape, len(panels) * _PANEL
    out = np.empty((count, width), np.float32)
    for block in range(0, count, 64):
        for panel in range(len(panels)):
            start = panel * (depth + 1) * _PANEL
            for a in range(block, min(block + 64, count), 4):  # four rows at once keep the multipliers busy
                b, c, d = uint64(min(a + 1, count - 1)), uint64(min(a + 2, count - 1)), uint64(min(a + 3, count - 1))
                a0 = b0 = c0 = d0 = lanes.load(panels, start + depth * _PANEL)
                a1 = b1 = c1 = d1 = lanes.load(panels, start + depth * _PANEL + lanes.WIDTH)
                for k in range(depth):
                    left = lanes.load(panels, start + k * _PANEL)
                    right = lanes.load(panels, start + k * _PANEL + lanes.WIDTH)
                    a0, a1 = a0 + left * inputs[uint64(a), k], a1 + right * inputs[uint64(a), k]
                    b0, b1 = b0 + left * inputs[b, k], b1 + right * inputs[b, k]
                    c0, c1 = c0 + left * inputs[c, k], c1 + right * inputs[c, k]
                    d0, d1 = d0 + left * inputs[d, k], d1 + right * inputs[d, k]
                for row, first, second in ((uint64(a), a0, a1), (b, b0, b1), (c, c0, c1), (d, d0, d1)):
                    at = int64(row) * width + panel * _PANEL
                    lanes.store(out, at, lanes.at_least(first, floor))
                    lanes.store(out, at + lanes.WIDTH, lanes.at_least(second, floor))
    return out


@kernel
def _signs(values: Array, kind: int) -> tuple[Array, Array, Array]:
    codes, weights = np.empty((len(values), 2), np.uint64), np.empty((len(values), WEIGHT_BITS, 2), np.uint64)
    margins = np.empty((len(values), KEY_BITS), np.float32)
    flags = np.empty(BITS, np.uint8)
    octets = flags.view(np.uint64)
    for i in range(len(values)):
        values[i, 0] = 1e6 if kind else -1e6
        for j in range(BITS):
            value = values[i, j]
            weight = int32(min(abs(value) * float32(1 / _WEIGHT_STEP) + float32(0.5), float32(7)))
            flags[j] = weight | 8 * (value > 0)
        for word in range(2):
            for plane in range(WEIGHT_BITS + 1):
                bits = uint64(0)
                for octet in range(8):  # the product gathers one bit from each of eight bytes
                    lowest = octets[8 * word + octet] >> uint64(WEIGHT_BITS - plane) & uint64(0x0101010101010101)
                    bits = bits << uint64(8) | lowest * uint64(0x8040201008040201) >> uint64(56)
                if plane:
                    weights[i, plane - 1, word] = bits
                else:
                    codes[i, word] = bits
        for j in range(KEY_BITS):
            margins[i, j] = abs(values[i, j])
    return codes, weights, margins
