"""Points that a photo and its sheet have in common: centroids of words, and peaks of light and dark.

A set of points is float32 rows of x, y and strength. Each detector also gives the band-passed image that patches
are sampled from.
"""

import cv2
import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.compiled import float32, kernel, uint32
from snapspot.ranks import ranked
from snapspot.vision.filters import blur, box, gaussian

WORD_EM = 8.5
"""The size of type, in pixels, that `words` is made for. It tolerates a quarter more or less."""

_WORD_EDGE = 0.012
_WORD_AREAS = 14, 900
_CLOSING = np.ones((7, 7), np.uint8)


def words(grey: Pixels, faintest: float = 1.0) -> tuple[list[Array], Array]:
    """Centroids of the blobs that words melt into, be they dark or light."""
    if is_light_on_dark(grey):
        grey = 255 - grey
    # Dividing by the paper's own brightness takes out shadows and the edge of the page.
    ink = _share_of_paper(grey, cv2.morphologyEx(grey, cv2.MORPH_CLOSE, _CLOSING))
    soft = blur(ink, gaussian(7, 1.2))
    band = soft - blur(soft, box(11))
    return [_blobs(band, float32(_WORD_EDGE * faintest))], band


def peaks(grey: Pixels, faintest: float, most: int) -> tuple[list[Array], Array]:
    """The bright and the dark peaks of a difference of Gaussians: up to `most` of each, well spread."""
    soft = blur(cv2.LUT(grey, _LIGHTNESS), gaussian(9, 1.5))
    wide = blur(soft, gaussian(13, 2.2))
    bright, dark = _extrema(soft - wide, float32(faintest))
    band = soft - blur(wide, box(13))
    return [_strongest(points, most) for points in (bright, dark)], band


# A mild curve, so that detail in shade and on dark covers counts for more.
_LIGHTNESS = (255 * ((np.arange(256) + 12) / 267) ** 0.7).astype(np.float32)


@kernel
def _share_of_paper(grey: Pixels, paper: Pixels) -> Array:
    ink = np.empty(grey.shape, np.float32)
    for y in range(grey.shape[0]):
        for x in range(grey.shape[1]):
            ink[y, x] = (float32(paper[y, x]) - float32(grey[y, x])) / (float32(paper[y, x]) + float32(8))
    return ink


@kernel
def _blobs(band: Array, edge_level: float) -> Array:
    """Weighted centroids of the 4-connected blobs above the edge level, joined run by run."""
    height, width = band.shape
    most = height * (width // 2 + 1)
    parent, starts, ends = np.empty(most, np.int32), np.empty(most, np.int32), np.empty(most, np.int32)
    sums = np.empty((most, 4), np.float32)  # area, weight, weight x, weight y
    edges = np.empty(width + 2, np.uint32)
    runs = above = row_start = 0
    for y in range(height):
        row = band[y]
        crossings, was_inside = uint32(0), False
        for x in range(width):
            inside = row[x] > edge_level
            edges[crossings] = x
            crossings = uint32(crossings + (inside != was_inside))
            was_inside = inside
        edges[crossings] = width
        above, row_start = row_start, runs
        for edge in range(0, crossings, 2):
            start, end = edges[edge], edges[edge + 1]
            weight = moment = float32(0)
            for x in range(start, end):
                value = min(row[x], float32(4) * edge_level)
                weight += value
                moment += value * float32(x)
            parent[runs], starts[runs], ends[runs] = runs, start, end
            sums[runs, 0], sums[runs, 1], sums[runs, 2], sums[runs, 3] = end - start, weight, moment, weight * y
            while above < row_start and ends[above] <= start:
                above += 1
            other = above
            while other < row_start and starts[other] < end:
                root = other
                while parent[root] != root:
                    parent[root] = parent[parent[root]]
                    root = parent[root]
                if root != runs:
                    parent[root] = runs
                    for column in range(4):
                        sums[runs, column] += sums[root, column]
                other += 1
            runs += 1
    points, count = np.empty((runs, 3), np.float32), 0
    for run in range(runs):
        if parent[run] == run and _WORD_AREAS[0] <= sums[run, 0] < _WORD_AREAS[1]:
            points[count, 0] = sums[run, 2] / sums[run, 1] + 0.5
            points[count, 1] = sums[run, 3] / sums[run, 1] + 0.5
            points[count, 2] = sums[run, 1]
            count += 1
    return points[:count]


@kernel
def _extrema(dog: Array, faintest: float) -> tuple[Array, Array]:
    """Maxima and minima to a fraction of a pixel, without those that could slide along an edge."""
    height, width = dog.shape
    found = np.empty((2, dog.size // 4 + 1, 3), np.float32)
    counts = np.zeros(2, np.int64)
    extreme = np.zeros(width, np.bool_)
    for y in range(1, height - 1):
        up, row, down = dog[y - 1], dog[y], dog[y + 1]
        for x in range(width - 2):
            value = row[x + 1]
            above = (value > faintest) & (value > row[x]) & (value >= row[x + 2])
            below = (value < -faintest) & (value < row[x]) & (value <= row[x + 2])
            above &= (value > up[x + 1]) & (value >= down[x + 1])
            below &= (value < up[x + 1]) & (value <= down[x + 1])
            extreme[x + 1] = above | below
        for x in range(1, width - 1):
            if not extreme[x]:
                continue
            value = row[x]
            if value > 0:
                if value <= max(up[x - 1], up[x + 1]) or value < max(down[x - 1], down[x + 1]):
                    continue
            elif value >= min(up[x - 1], up[x + 1]) or value > min(down[x - 1], down[x + 1]):
                continue
            xx, yy = row[x - 1] + row[x + 1] - 2 * value, up[x] + down[x] - 2 * value
            xy = (down[x + 1] + up[x - 1] - down[x - 1] - up[x + 1]) / 4
            if (xx + yy) ** 2 < 15 * (xx * yy - xy * xy):
                side = int(value < 0)
                found[side, counts[side], 0] = x + 0.5 - (row[x + 1] - row[x - 1]) / (2 * xx)
                found[side, counts[side], 1] = y + 0.5 - (down[x] - up[x]) / (2 * yy)
                found[side, counts[side], 2] = abs(value)
                counts[side] += 1
    return found[0, : counts[0]], found[1, : counts[1]]


@kernel
def _strongest(points: Array, most: int) -> Array:
    if len(points) <= most:
        return points
    weakest = ranked(points[:, 2].copy(), len(points) - most)
    ties, count = most, 0
    for i in range(len(points)):
        ties -= points[i, 2] > weakest
    for i in range(len(points)):
        if points[i, 2] > weakest or (points[i, 2] == weakest and ties):
            ties -= points[i, 2] == weakest
            points[count, 0], points[count, 1], points[count, 2] = points[i, 0], points[i, 1], points[i, 2]
            count += 1
    return points[:count]


@kernel
def is_light_on_dark(grey: Pixels) -> bool:
    """Whether the fine print here is lighter than its ground: then the second derivative is skewed that way."""
    squares = cubes = 1e-9
    for y in range(2, grey.shape[0] - 2, 4):
        up, row, down = grey[y - 2], grey[y], grey[y + 2]
        row_squares = row_cubes = float32(0)
        for x in range(grey.shape[1] - 4):
            detail = float32(4) * row[x + 2] - row[x] - row[x + 4] - up[x + 2] - down[x + 2]
            row_squares, row_cubes = row_squares + detail * detail, row_cubes + detail * detail * detail
        squares, cubes = squares + row_squares, cubes + row_cubes
    return bool(cubes > 0.4 * squares**1.5 / (grey.size / 4) ** 0.5)
