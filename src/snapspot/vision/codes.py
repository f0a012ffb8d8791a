"""From a triangle to a 128-bit code: sample the image in the triangle's frame, then a small learned projection."""

from enum import IntEnum

import numpy as np

from snapspot.arrays import Array, Arrays, Pixels
from snapspot.compiled import float32, int32, kernel, uint64
from snapspot.geometry import mesh
from snapspot.vision import landmarks

BITS = 128
KEY_BITS = 28
"""The leading bits, which training makes the steadiest. Postings are sorted by them."""
SAMPLES = 160


class Kind(IntEnum):
    """Where a triangle's corners come from."""

    WORDS = 0
    PEAKS = 1


def _spiral(radius: float) -> Array:
    """Points over a disc around an equilateral triangle of side 1, as multiples of the edges from its first corner.

    They thin out toward the rim, where an error in the corners moves them most.
    """
    order = np.arange(SAMPLES) + 0.5
    spots = radius * (order / SAMPLES) ** 0.6 * np.exp(1j * order * np.pi * (3 - np.sqrt(5)))
    edges = np.array([[1, 0.5], [0, np.sqrt(0.75)]])
    return np.ascontiguousarray(np.linalg.solve(edges, np.stack([spots.real, spots.imag])) + 1 / 3, np.float32)


_GRID = _spiral(1.35)


def detect(grey: Pixels, kind: Kind, most: int, faintest: float = 1.0) -> tuple[list[Array], Array]:
    """Sets of points, and the image to sample between them. `faintest` scales the least contrast of a point."""
    return landmarks.words(grey, faintest) if kind == Kind.WORDS else landmarks.peaks(grey, 0.5 * faintest, most)


def triangles(point_sets: list[Array], kind: Kind, thorough: bool = False) -> Array:
    longest, thinnest = (75.0, 2.8) if kind == Kind.WORDS else (70.0, 3.0)
    return np.concatenate([mesh.frames(points, longest, thinnest, thorough) for points in point_sets])


def patches(band: Array, frames: Array) -> Array:
    """Each triangle's samples, compressed so that faint detail counts, at a mean square of 1."""
    return _sample(band, frames, _GRID)


@kernel
def _sample(band: Array, frames: Array, grid: Array) -> Array:
    height, width = band.shape
    flat = band.ravel()
    out = np.empty((len(frames), SAMPLES), np.float32)
    places = np.empty(SAMPLES, np.uint32)
    along, across = grid[0], grid[1]
    right, bottom, zero = float32(width - 1), float32(height - 1), float32(0)
    for i in range(len(frames)):
        x0, y0 = frames[i, 0, 0], frames[i, 0, 1]
        ux, uy, vx, vy = frames[i, 1, 0] - x0, frames[i, 1, 1] - y0, frames[i, 2, 0] - x0, frames[i, 2, 1] - y0
        row = out[i]
        for j in range(SAMPLES):
            x, y = x0 + along[j] * ux + across[j] * vx, y0 + along[j] * uy + across[j] * vy
            inside = (x >= zero) & (x <= right) & (y >= zero) & (y <= bottom)
            places[j] = int32(y) * int32(width) + int32(x) if inside else 0
            row[j] = inside
        for j in range(SAMPLES):
            row[j] *= flat[places[j]]
        total = float32(1e-6)
        for j in range(SAMPLES):
            total += abs(row[j])
        gain = float32(SAMPLES) / total
        for j in range(SAMPLES):
            value = row[j] * gain
            row[j] = value / np.sqrt(abs(value) + float32(0.3))
    return out


class Encoder:
    """One hidden layer for each kind of triangle; the signs of its outputs are the code."""

    def __init__(self, model: Arrays) -> None:
        parts = "hidden", "hidden_bias", "output", "output_bias"
        self._layers = [[model[f"{kind.name.lower()}_{part}"].astype(np.float32) for part in parts] for kind in Kind]

    def encode(self, samples: Array, kind: Kind) -> tuple[Array, Array]:
        """Codes as (n, 2) uint64, and how sure each key bit is. The first bit is the kind, and is certain."""
        hidden, hidden_bias, output, output_bias = self._layers[kind]
        return _signs(_rectify(samples @ hidden, hidden_bias) @ output, output_bias, int(kind))


@kernel
def _rectify(values: Array, bias: Array) -> Array:
    for i in range(len(values)):
        for j in range(len(bias)):
            values[i, j] = max(values[i, j] + bias[j], float32(0))
    return values


@kernel
def _signs(values: Array, bias: Array, kind: int) -> tuple[Array, Array]:
    codes = np.empty((len(values), 2), np.uint64)
    margins = np.empty((len(values), KEY_BITS), np.float32)
    for i in range(len(values)):
        row = values[i]
        row[0] = 1e6 if kind else -1e6
        for word in range(2):
            bits = uint64(0)
            for j in range(64):
                bits |= uint64(row[64 * word + j] + bias[64 * word + j] > 0) << uint64(63 - j)
            codes[i, word] = bits
        for j in range(KEY_BITS):
            margins[i, j] = abs(row[j] + bias[j])
    return codes, margins
