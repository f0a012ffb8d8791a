"""Measures the strokes of a sheet's cells in the photo.

A cell is compared by its derivative along the line of text. That leaves out rules, bands and shading, which any two
lines of text share, and keeps the strokes, which they do not. Projecting the photo on the sheet's own strokes is blind
to noise and to extra ink.
"""

import numpy as np

from snapspot import lanes
from snapspot.arrays import Array, Pixels
from snapspot.compiled import boolean, float32, inner, int32, int64, kernel
from snapspot.geometry import bending
from snapspot.vision import cells, stretching
from snapspot.vision.cells import CELL, CORNER, GAIN, GROUND, LOCAL, SCORE, TENSOR, X, Y

STRENGTH, LIKENESS, PRESENCE, USUAL_LIKENESS, USUAL_PRESENCE, SUPPORT, SHADE, BRIGHTNESS, BOLDNESS = range(9)
"""The columns of a cell's measurements:

STRENGTH    the root mean square of the sheet's derivative; 0 if the cell was not measured
LIKENESS    its correlation with the photo's
PRESENCE    the photo's projection on it, over the brightness of the paper
USUAL_      the same two among the neighbours that agree, and SUPPORT, how many and how near those are
SHADE       the ground of the cell over what the neighbours lead one to expect
BRIGHTNESS  the photo's mean
BOLDNESS    the photo's own strokes, whatever they are, over the sheet's, each relative to its brightness
"""
FAINTEST = 3.0


@inner
def sample_step(count: int) -> int:
    """Every so many cells make a sample of 20 to 40."""
    return 1 + count // 40


@kernel
def examine(
    level: Pixels, photo: Pixels, scale: float, seen: Array, typical: float, to_sheet: Array, zoom: float
) -> tuple[Array, Array, Array]:
    """Measures the cells that score worse than is typical, and a sample of all. Gives the measurements, and the
    numbers of the cells of each kind that have strokes.
    """
    out = np.zeros((len(seen), BOLDNESS + 1), np.float32)
    terms = np.empty((stretching.TERMS + 1, CELL * CELL), np.float32)
    xs, ys = seen[:, X].copy(), seen[:, Y].copy()
    doubtful = 1 - seen[:, SCORE] > min(0.02 + 1.6 * (1 - typical), 0.25)
    usable = ~doubtful & (seen[:, GROUND] > 8)
    sample, sampled = np.empty(len(seen), np.int64), 0
    for i in range(0, len(seen), sample_step(len(seen))):
        if _measure(level, photo, scale, seen[i], out[i], terms, boolean(False)):
            sample[sampled], sampled = i, sampled + 1
    suspects, suspected = np.empty(len(seen), np.int64), 0
    apart = np.empty(len(seen), np.float32)
    for i in range(len(seen)):
        if not doubtful[i] or not _measure(level, photo, scale, seen[i], out[i], terms, boolean(False)):
            continue
        if out[i, LIKENESS] > 0.84 or not cells.in_view(seen[i, LOCAL : LOCAL + 6], photo, scale, 0.7 * CELL):
            continue
        suspects[suspected], suspected = i, suspected + 1
        for j in range(len(seen)):
            apart[j] = (xs[j] - xs[i]) ** 2 + (ys[j] - ys[i]) ** 2 if usable[j] else np.inf
        total = support = likeness = presence = contrast = white = 1e-9
        wanted, guide, dimmest, brightest = 4, -1, 1e3, 0.0
        for _ in range(16):
            j = _least(apart)
            if apart[j] == np.inf or not wanted:
                break
            weight = nearness = 1 / (1 + apart[j] / (2 * CELL) ** 2)
            apart[j] = np.inf
            usable[j] = _measure(level, photo, scale, seen[j], out[j], terms, boolean(False))
            if usable[j]:
                guide = j if guide < 0 or out[j, LIKENESS] > out[guide, LIKENESS] + 0.05 else guide
                if nearness > 0.4:
                    dimmest, brightest = min(dimmest, seen[j, GROUND]), max(brightest, seen[j, GROUND])
                weight *= max(out[j, LIKENESS], 0.1) ** 4  # a neighbour may lie in the same changed field
                wanted, total, white = wanted - 1, total + weight, white + weight * seen[j, GROUND]
                likeness, presence = likeness + weight * out[j, LIKENESS], presence + weight * out[j, PRESENCE]
                contrast, support = contrast + weight * seen[j, GAIN] / seen[j, GROUND], support + nearness
        out[i, USUAL_LIKENESS], out[i, USUAL_PRESENCE], out[i, SUPPORT] = likeness / total, presence / total, support
        if 0.15 < out[i, LIKENESS] < 0.85 * likeness / total:
            _measure(level, photo, scale, seen[i], out[i], terms, boolean(True))
        if out[i, LIKENESS] < 0.85 * likeness / total and guide >= 0:
            _look_again(
                level, photo, scale, seen[i], seen[guide], to_sheet, zoom, 0.9 * likeness / total, out[i], terms
            )
        _load(level, photo, scale, seen[i], terms)
        out[i, SHADE] = _shade(terms[0], terms[-1], contrast / total, white / total)
        out[i, PRESENCE] *= max(seen[i, GROUND], 8) / (white / total * min(max(out[i, SHADE], 0.3), 1))
        if brightest > 1.5 * dimmest and out[i, LIKENESS] > 0.5:  # the edge of a shadow runs through it
            out[i, SHADE] = 0
    return out, suspects[:suspected], sample[:sampled]


@kernel
def _least(values: Array) -> int:
    """As `np.argmin`, for values that are not negative: their bits order as they do, and integers vectorise."""
    bits, least = values.view(np.int32), int64(1 << 62)
    for i in range(len(bits)):
        least = min(least, int64(bits[i]) << 20 | i)
    return least & (1 << 20) - 1


@kernel
def _look_again(
    level: Pixels,
    photo: Pixels,
    scale: float,
    cell: Array,
    guide: Array,
    to_sheet: Array,
    zoom: float,
    wanted: float,
    out: Array,
    terms: Array,
) -> None:
    """A cell may have slid along its line. Tries it beside `guide`, as if flat, and believes only a close match."""
    trial, measured = cell.copy(), np.zeros_like(out)
    local, to_photo = trial[LOCAL : LOCAL + 6], bending.inverse(to_sheet)
    x, y = bending.apply(to_sheet, guide[LOCAL], guide[LOCAL + 1])
    x, y = x + (cell[X] - guide[X]) * zoom, y + (cell[Y] - guide[Y]) * zoom
    local[0], local[1] = bending.apply(to_photo, x, y)
    local[2], local[3] = bending.apply(to_photo, x + zoom, y)
    local[4], local[5] = bending.apply(to_photo, x, y + zoom)
    for i in range(2, 6):
        local[i] -= local[i % 2]
    cells.match(level, photo, scale, trial, int64(3), np.zeros(cells.ROOM, np.float32))
    _measure(level, photo, scale, trial, measured, terms, boolean(False))
    if measured[LIKENESS] >= wanted:
        out[LIKENESS], out[PRESENCE] = measured[LIKENESS], measured[PRESENCE]


@kernel
def _load(level: Pixels, photo: Pixels, scale: float, cell: Array, terms: Array) -> None:
    cells.cut(level, cell, terms[0])
    cells.sample(photo, scale, cell[LOCAL : LOCAL + 6], int64(CELL), terms[-1])


@kernel
def _measure(level: Pixels, photo: Pixels, scale: float, cell: Array, out: Array, terms: Array, bend: bool) -> bool:
    """Fills the first columns of `out`, once; with `bend`, again if a stretched cell fits better. False if the
    cell has no strokes to speak of, as a lone rule has not: hairlines fade in print.
    """
    if out[STRENGTH] > 0 and not bend:
        return bool(out[STRENGTH] >= FAINTEST)
    if cell[CORNER] == 0:
        cells.structure(level, cell)
    if bend:
        stretching.refine(level, photo, scale, cell, cell[LOCAL : LOCAL + 6].copy(), terms)
    else:
        _load(level, photo, scale, cell, terms)
    # Print runs along or across a sheet: the line's direction is the one with less change.
    is_level = cell[TENSOR] <= 1.6 * cell[TENSOR + 2]
    sheet, patch = terms[0], terms[-1]
    ones = lanes.zeros() + 1
    inside = lanes.following(lanes.following(ones)) if is_level else ones
    crosses = owns = others = lanes.zeros()
    row_spread = 0.0
    for start in range(0, CELL * (CELL if is_level else CELL - 2), CELL):
        a, b = _change(sheet, start, is_level) * inside, _change(patch, start, is_level) * inside
        crosses, owns, others = crosses + a * b, owns + a * a, others + b * b
        row_spread += 0 if is_level else lanes.total(a * a) ** 2
    cross, own, theirs = lanes.total(crosses) + 1e-3, lanes.total(owns) + 1e-3, lanes.total(others) + 1e-3
    likeness = cross / np.sqrt(own * (theirs + CELL**2))
    if not bend or likeness > out[LIKENESS]:
        out[LIKENESS], out[PRESENCE] = likeness, cross / own * 255 / max(cell[GROUND], 8)
    # The end of a rule, or the side of a box, changes in one place along the line. Strokes change all along it.
    spread = lanes.total(owns * owns) if is_level else row_spread
    out[STRENGTH] = np.sqrt(own) / (2 * CELL) if own * own > 3.2 * (spread + 1e-3) else 0.01
    out[BRIGHTNESS] = cells.total(patch) / CELL**2
    out[BOLDNESS] = np.sqrt(theirs / own) * cell[cells.MEAN] / (out[BRIGHTNESS] + 1)
    return bool(out[STRENGTH] >= FAINTEST)


@inner
def _change(pixels: Array, start: int, is_level: bool) -> lanes.Lanes:
    """From one row of a cell to the pixels two further along, or two further down."""
    row = lanes.load(pixels, start)
    return (lanes.following(lanes.following(row)) if is_level else lanes.load(pixels, start + 2 * CELL)) - row


@kernel
def _shade(sheet: Array, patch: Array, contrast: float, white: float) -> float:
    lightest, darkest, mean = 0, 255, cells.total(sheet) / CELL**2
    for i in range(len(sheet)):
        lightest, darkest = max(lightest, int32(sheet[i])), min(darkest, int32(sheet[i]))
    sign = float32(1 if lightest - mean <= mean - darkest or lightest > 250 else -1)  # -1 for light print on dark
    ground = -sign * float32(1000)
    for _ in range(3):  # about the 85th percentile: the mean of what lies beyond the mean, twice
        total = count = float32(1e-9)
        for i in range(len(patch)):
            beyond = float32(sign * (patch[i] - ground) >= 0)
            total, count = total + patch[i] * beyond, count + beyond
        ground = total / count
    shade = contrast * (255 - (lightest if sign > 0 else darkest)) + ground / white
    # A stamp or a heavy pen leaves paper showing, but darkens the cell more than other print would.
    overall = contrast * (255 - mean) + cells.total(patch) / CELL**2 / white
    return float(min(shade, overall + 0.02) if sign > 0 else shade)
