"""Is the sheet's ink there in the photo?

Extra ink only darkens, and whatever hides ink also changes the paper around it. Different ink, and bare paper, are
the only things that leave plain paper where the sheet has a stroke. So this looks for missing strokes.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.compiled import kernel
from snapspot.geometry import bending
from snapspot.vision import cells
from snapspot.vision.alignment import Alignment
from snapspot.vision.cells import CELL, CONTRAST, GAIN, GROUND, LOCAL, SCORE, UNSEEN, X, Y

_MOST_CELLS = 2600
_TERMS = 13
UNEXPLAINED, USUAL, MISSING, SHADE, EXTRA = range(5)


@dataclass
class Reading:
    """The cells of an aligned sheet, scored at the finest level that the photo can show."""

    alignment: Alignment
    zoom: int
    level: Pixels
    """Softened to about the photo's sharpness."""
    cells: Array
    typical: float
    """The median score."""

    def survey(self, wanted: Array, good: float) -> None:
        aligned = self.alignment
        photo = aligned.photo_level(self.zoom)
        cells.survey(self.level, float(self.zoom), *photo, wanted, aligned.anchors, aligned.to_sheet, good)


def read(alignment: Alignment) -> Reading:
    zoom = 1
    left, top, right, bottom = alignment.box(1).tolist()
    while (
        zoom * alignment.magnification < 0.6 or (right - left) * (bottom - top) > 2 * _MOST_CELLS * (zoom * CELL) ** 2
    ):
        zoom *= 2
    sharp, box = alignment.preview.level(zoom, soft=False), alignment.box(zoom)
    level = _soften(sharp, box, 0.8)
    reading = Reading(alignment, zoom, level, cells.inked(level, box, CELL, 9.0), 0.0)
    probe = reading.cells[:: 1 + len(reading.cells) // 24].copy()
    for blur in (1.4, 2.1, None):
        reading.survey(probe, 0.0)
        typical = _median(probe[:, SCORE][probe[:, SCORE] > UNSEEN])
        if typical < reading.typical + 0.015:
            reading.level = level
            break
        reading.typical, level = typical, reading.level
        if typical > 0.9 or blur is None:
            break
        reading.level = _soften(sharp, box, blur)
        cells.measure(reading.level, probe)
    if blur != 1.4:
        reading.cells = cells.inked(reading.level, box, CELL, 7.0)
    reading.survey(reading.cells, reading.typical - 0.15)
    reading.cells = reading.cells[reading.cells[:, SCORE] > UNSEEN]
    reading.typical = _median(reading.cells[:, SCORE])
    return reading


def _median(values: Array) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2]) if len(values) else 0.0


def _soften(sharp: Pixels, box: Array, sigma: float) -> Pixels:
    left, top, right, bottom = np.maximum(box + np.array([-24, -24, 24, 24]), 0).astype(int).tolist()
    soft = sharp.copy()
    if (part := sharp[top:bottom, left:right]).size:
        size = 2 * int(2.2 * sigma) + 1
        cv2.GaussianBlur(part, (size, size), sigma, soft[top:bottom, left:right])
    return soft


def scrutinise(reading: Reading) -> Array:
    return _scrutinise(reading.level, *reading.alignment.photo_level(reading.zoom), reading.cells, reading.typical)


@kernel
def _scrutinise(level: Pixels, photo: Pixels, scale: float, seen: Array, typical: float) -> Array:
    """A second look at each cell that scores worse than is typical."""
    out = np.zeros((len(seen), 5), np.float32)
    terms, patch = np.empty((_TERMS, CELL * CELL), np.float32), np.empty(CELL * CELL, np.float32)
    xs, ys, scores = seen[:, X].copy(), seen[:, Y].copy(), seen[:, SCORE].copy()
    for i in range(len(seen)):
        if 1 - scores[i] < 0.06 + 1.5 * (1 - typical):
            continue
        # What the neighbours that do agree say about sharpness, contrast and light here.
        total = usual = contrast = ground = 1e-12
        for j in range(len(seen)):
            if scores[j] > min(0.7, typical - 0.05) and j != i and seen[j, GROUND] > 8:
                weight = 1 / (1 + ((xs[j] - xs[i]) ** 2 + (ys[j] - ys[i]) ** 2) / (2 * CELL) ** 2) ** 3
                total, usual = total + weight, usual + weight * (1 - scores[j] ** 2)
                contrast, ground = (
                    contrast + weight * seen[j, GAIN] / seen[j, GROUND],
                    ground + weight * seen[j, GROUND],
                )
        local = seen[i, LOCAL : LOCAL + 6].copy()
        out[i, UNEXPLAINED] = _refine(level, photo, scale, seen[i], local, terms, patch)
        out[i, USUAL] = usual / total
        out[i, MISSING], out[i, SHADE], out[i, EXTRA] = _missing(terms[0], patch, contrast / total, ground / total)
    return out


@kernel
def _refine(level: Pixels, photo: Pixels, scale: float, cell: Array, local: Array, terms: Array, patch: Array) -> float:
    """Lucas-Kanade on one cell: lets it stretch, blur and catch uneven light. Gives the variance left unexplained.

    `terms[0]` is left holding the sheet's pixels, and `patch` the photo's.
    """
    height, width = level.shape
    for i in range(CELL * CELL):
        x, y = int(cell[X]) - CELL // 2 + i % CELL, int(cell[Y]) - CELL // 2 + i // CELL
        left, right, up, down = max(x - 1, 0), min(x + 1, width - 1), max(y - 1, 0), min(y + 1, height - 1)
        here, west, east = np.float32(level[y, x]), np.float32(level[y, left]), np.float32(level[y, right])
        north, south = np.float32(level[up, x]), np.float32(level[down, x])
        twist = np.float32(level[down, right]) + level[up, left] - level[up, right] - level[down, left]
        u, v, gx, gy = i % CELL - 7.5, i // CELL - 7.5, (east - west) / 2, (south - north) / 2
        terms[0, i], terms[1, i], terms[2, i], terms[3, i] = here, 1, u, v
        terms[4, i], terms[5, i], terms[6, i], terms[7, i], terms[8, i], terms[9, i] = (
            gx,
            gy,
            gx * u,
            gy * u,
            gx * v,
            gy * v,
        )
        terms[10, i], terms[11, i], terms[12, i] = east + west - 2 * here, south + north - 2 * here, twist / 4
    normal, weights, projections = np.empty((_TERMS, _TERMS)), np.empty(_TERMS), np.empty(_TERMS)
    for a in range(_TERMS):
        for b in range(a, _TERMS):
            normal[a, b] = _dot(terms[a], terms[b])
        normal[a, a] *= 1.03 if a > 3 else 1.000001
        normal[a, a] += 1e-3
    unexplained = 1.0
    for attempt in range(4):
        cells.sample(photo, scale, local, CELL, patch)
        for a in range(_TERMS):
            weights[a] = projections[a] = _dot(terms[a], patch)
        bending.solve(normal.copy(), weights)
        energy = _dot(patch, patch)
        spread = energy - projections[1] ** 2 / CELL**2 - (projections[2] ** 2 + projections[3] ** 2) / normal[2, 2]
        for a in range(_TERMS):
            energy -= weights[a] * projections[a]
        unexplained = min(1.0, (energy + 16) / (spread + 16)) if weights[0] > 0 else 1.0
        if attempt == 3 or unexplained > 0.8:
            break
        before = local.copy()
        for part in range(3):
            limit = 0.12 if part else 1.0
            dx = min(max(weights[4 + 2 * part] / weights[0], -limit), limit)
            dy = min(max(weights[5 + 2 * part] / weights[0], -limit), limit)
            local[2 * part] -= dx * before[2] + dy * before[4]
            local[2 * part + 1] -= dx * before[3] + dy * before[5]
    return unexplained


@kernel
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for i in range(len(first)):
        total += np.float64(first[i]) * np.float64(second[i])
    return total


@kernel
def _missing(sheet: Array, patch: Array, contrast: float, white: float) -> tuple[float, float, float]:
    """The share of the sheet's ink that the photo lacks, how its ground compares with the neighbours', and its ink
    where the sheet has none.
    """
    lightest, darkest, mean = sheet[0], sheet[0], 0.0
    for value in sheet:
        lightest, darkest, mean = max(lightest, value), min(darkest, value), mean + value / len(sheet)
    sign = 1.0 if lightest - mean <= mean - darkest else -1.0  # -1 for light print on dark
    ground = lightest if sign > 0 else darkest
    seen_ground = 0.0
    for attempt in range(3):  # about the 85th percentile: the mean of what lies beyond the mean, twice
        total = count = 1e-9
        for value in patch:
            if attempt == 0 or sign * (value - seen_ground) >= 0:
                total, count = total + value, count + 1
        seen_ground = total / count
    expected_ground = white * (1 - contrast * (255 - ground))
    shade = 1 + (seen_ground - expected_ground) / white
    gain = contrast * white * min(shade, 1)
    lacking = whole = extra = 1e-9
    for i in range(len(sheet)):
        expected, actual = sign * gain * (ground - sheet[i]), sign * (seen_ground - patch[i])
        lacking, whole = lacking + expected * max(0, expected - max(actual, 0)), whole + expected * expected
        extra += max(0, actual - expected) ** 2
    return lacking / whole, shade, extra / whole


def lead(first: Reading, second: Reading) -> float:
    """The number of `first`'s cells that the photo bears out while `second` has something else there, or nothing."""
    own = first.cells[first.cells[:, SCORE] > max(0.6, first.typical - 0.15)]
    aligned = second.alignment
    theirs = _transfer(own, second.level, float(second.zoom), aligned.anchors, aligned.to_sheet)
    on_sheet = theirs[:, X] > 0
    own, theirs = own[on_sheet], theirs[on_sheet]
    cells.measure(second.level, theirs)
    second.survey(theirs, second.typical - 0.15)
    seen = theirs[:, SCORE] > UNSEEN
    own_miss = 1 - own[seen, SCORE]
    their_miss = np.where(theirs[seen, CONTRAST] < 2, 1, 1 - theirs[seen, SCORE])
    allowance = max(0.0, _median(their_miss - own_miss)) if first.typical - second.typical < 0.1 else 0.0
    return float(np.clip((their_miss - allowance - 1.6 * own_miss - 0.04) / 0.08, 0, 1).sum())


@kernel
def _transfer(own: Array, level: Pixels, zoom: float, anchors: Array, to_sheet: Array) -> Array:
    """Cells of another sheet that lie on the same places in the photo. X is 0 where they would be off it."""
    out, local, to_photo = np.zeros_like(own), np.empty(6, np.float32), bending.inverse(to_sheet)
    for i in range(len(own)):
        x, y = wanted_x, wanted_y = bending.apply(to_sheet, own[i, LOCAL], own[i, LOCAL + 1])
        bending.locate(anchors, anchors.shape[1], to_photo, x, y, CELL * zoom, local)
        reached_x, reached_y = bending.apply(to_sheet, local[0], local[1])
        x, y = np.rint((x + wanted_x - reached_x) / zoom), np.rint((y + wanted_y - reached_y) / zoom)
        if CELL / 2 <= x <= level.shape[1] - CELL / 2 and CELL / 2 <= y <= level.shape[0] - CELL / 2:
            out[i, X], out[i, Y] = x, y
    return out
