"""Are the sheet's strokes there in the photo?

A cell is compared by its derivative along the line of text. That leaves out rules, bands and shading, which any two
lines of text share, and keeps the strokes, which they do not. Projecting the photo on the sheet's own strokes is blind
to noise and to extra ink. Whatever hides ink also changes the paper around it. So strokes that are missing from plain
paper mean different ink, or none.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from snapspot import lanes
from snapspot.arrays import Array, Pixels
from snapspot.compiled import boolean, float32, inner, int32, int64, kernel
from snapspot.geometry import bending
from snapspot.ranks import ranked
from snapspot.vision import cells, stretching
from snapspot.vision.cells import CELL, CORNER, GAIN, GROUND, LOCAL, SCORE, TENSOR, X, Y
from snapspot.vision.ink import Reading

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
_SAMPLES = 20


@dataclass(frozen=True)
class Strokes:
    """Counts are of cells."""

    inked: float = 0
    """Those in view that have strokes."""
    missing: float = 0
    """Those whose strokes are missing from plain paper."""
    surely_missing: float = 0
    """Those of them that lie beside cells that agree, and so cannot have been looked for in the wrong place."""
    likeness: float = 0
    """The median correlation of strokes."""
    jitter: tuple[float, float] = (0, 0)
    """How far cells lie from the midpoint of their neighbours, along the sheet's rows and across, in pixels."""
    replaced: float = 0
    """Those where the photo has bold strokes, but others, whatever the light there."""
    with_tints: "Callable[[Pixels], Strokes] | None" = None
    """Counts again with the photo in RGB, which shows where something tinted hides strokes. None if few are missing."""


def compare(reading: Reading) -> Strokes:
    seen, aligned = reading.cells, reading.alignment
    measured, suspects, sample = _examine(
        reading.level, *reading.photo, seen, reading.typical, aligned.to_sheet, float(reading.zoom)
    )
    if not len(sample):
        return Strokes()
    inked = len(sample) * (1 + len(seen) // (2 * _SAMPLES))
    jitter = _jitter(seen, reading.level)
    likeness, lacking, replaced, foreign = _judge(measured, suspects, sample)
    if aligned.preview.has_four_greys and reading.zoom == 1:
        _excuse_garbled(aligned.preview.grey, seen, suspects, lacking)
    in_blocks = max(0, foreign - 0.09 * inked) * (aligned.bend < 1.5)
    if lacking.sum() < 1:
        return Strokes(inked, in_blocks, 0, likeness, jitter, replaced)

    own = measured[suspects]
    agreeing = seen[seen[:, SCORE] >= reading.typical]
    paper = float(np.quantile(agreeing[:, GROUND], 0.66))
    glare = own[:, BRIGHTNESS] > max(min(1.12 * paper, 243), paper + 6)
    hidden = glare | (np.abs(own[:, SHADE] - 1) > 0.12)
    places = seen[suspects][:, [X, Y]]

    def counted(hidden: Array) -> Strokes:
        missing = _in_runs(places, lacking, hidden)
        surely_missing = float(missing @ (own[:, SUPPORT] > 1.5))
        return Strokes(inked, max(float(missing.sum()), in_blocks), surely_missing, likeness, jitter, replaced)

    def with_tints(rgb: Pixels) -> Strokes:
        tints = [_tints(rgb, some, aligned.photo.size[0]) for some in (seen[suspects], agreeing)]
        low, high = np.quantile(tints[1], [0.03, 0.97], axis=0)
        return counted(hidden | ((tints[0] < low - 0.03) | (tints[0] > high + 0.03)).any(1))

    strokes = counted(hidden)
    return replace(strokes, with_tints=with_tints) if strokes.missing > 1 and aligned.preview.is_page else strokes


@kernel
def _judge(measured: Array, suspects: Array, sample: Array) -> tuple[float, Array, int, int]:
    """The median likeness, how far each suspect lacks its strokes, how many have others, clearly lit or on
    paper as light as expected.
    """
    likeness, usual_boldness = _median(measured, sample, int64(LIKENESS)), _median(measured, sample, int64(BOLDNESS))
    presence, brightness = _median(measured, sample, int64(PRESENCE)), _median(measured, sample, int64(BRIGHTNESS))
    # Noise and shake, which show in a low likeness everywhere, drown thin strokes first.
    faintest = max(1.6 * FAINTEST, _median(measured, sample, int64(STRENGTH)) * min(4 * (0.9 - likeness), 0.6))
    lacking, replaced, foreign = np.empty(len(suspects), np.float32), 0, 0
    for i in range(len(suspects)):
        own = measured[suspects[i]]
        boldness = own[BOLDNESS] / (usual_boldness + 1e-6)
        unlike = (1 - own[LIKENESS] - 0.07 - 1.9 * (1 - min(max(own[USUAL_LIKENESS], 0.55), 1))) / 0.12
        absent = (0.86 - own[PRESENCE] / (own[USUAL_PRESENCE] + 1e-6)) / 0.15
        # Toner that shines, or has rubbed off, is faint but still alike. Other ink is not faint, and none is not alike.
        faded = _share((0.65 - boldness) / 0.15) * _share((own[LIKENESS] - 0.3) / 0.15)
        lacking[i] = _share(unlike) * _share(absent) * (1 - faded) * (own[STRENGTH] > faintest)
        # A whole block of other print has no neighbours that agree, and may be pale. It is held against the rest.
        is_other = own[LIKENESS] < likeness - 0.4 and own[PRESENCE] < 0.5 * presence
        foreign += is_other and boldness > 0.6 and abs(own[SHADE] - 1) < 0.12
        is_other = own[LIKENESS] < likeness - 0.25 and own[PRESENCE] < 0.92 * presence
        replaced += is_other and boldness * min(1, own[BRIGHTNESS] / brightness) > 0.6
    return likeness, lacking, replaced, foreign


@inner
def _share(value: float) -> float:
    return min(max(value, 0.0), 1.0)


@kernel
def _median(measured: Array, rows: Array, column: int) -> float:
    values = np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        values[i] = measured[rows[i], column]
    return ranked(values, len(rows) // 2)


@kernel
def _excuse_garbled(sharp: Pixels, seen: Array, suspects: Array, lacking: Array) -> None:
    """Four greys garble print that is tiny and pale."""
    pixels = np.empty(CELL * CELL, np.float32)
    for i in range(len(suspects)):
        cells.cut(sharp, seen[suspects[i]], pixels)
        dark = marked = 0
        for at in range(len(pixels)):
            dark, marked = dark + (pixels[at] < 128), marked + (pixels[at] < 255)
        lacking[i] *= dark > 0.22 * marked


def _tints(rgb: Pixels, some: Array, photo_width: float) -> Array:
    """The shares of red and of blue at the cells: a thumb or a sticky note shows, even if as light as paper."""
    x, y = (some[:, LOCAL : LOCAL + 2] * rgb.shape[1] / photo_width).astype(int).T
    values = rgb[y.clip(0, rgb.shape[0] - 1), x.clip(0, rgb.shape[1] - 1)].astype(np.float32) + 10
    shares: Array = values[:, ::2] / values.sum(1, keepdims=True)
    return shares


@kernel
def _in_runs(places: Array, lacking: Array, hidden: Array) -> Array:
    """Counts a cell only beside another that lacks strokes too, and not at the rim of something that hides them."""
    out = np.zeros(len(places), np.float32)
    for i in range(len(places)):
        company = 0.0
        for j in range(len(places) if lacking[i] else 0):
            if max(abs(places[i, 0] - places[j, 0]), abs(places[i, 1] - places[j, 1])) <= CELL:
                company += -9.0 if hidden[j] else lacking[j] * (i != j)
        out[i] = lacking[i] * min(max(company, 0), 1)
    return out


@kernel
def _jitter(seen: Array, level: Pixels) -> tuple[float, float]:
    grid = np.full((level.shape[0] // CELL + 3, level.shape[1] // CELL + 3), -1, np.int32)
    for i in range(len(seen)):
        if seen[i, SCORE] > 0.6 and seen[i, X] % CELL == seen[i, Y] % CELL == CELL // 2:
            grid[int(seen[i, Y]) // CELL + 1, int(seen[i, X]) // CELL + 1] = i
    along = across = 0.0
    count = 0
    for i in range(0, len(seen), 1 + len(seen) // 200):
        row, column = int(seen[i, Y]) // CELL + 1, int(seen[i, X]) // CELL + 1
        if grid[row, column] != i:
            continue
        if seen[i, CORNER] == 0:
            cells.structure(level, seen[i])
        if seen[i, CORNER] < 0.25:
            continue
        for before, after in (
            (grid[row, column - 1], grid[row, column + 1]),
            (grid[row - 1, column], grid[row + 1, column]),
        ):
            if min(before, after) >= 0:
                x, y, ux, uy, vx, vy = seen[i, LOCAL : LOCAL + 6]
                x -= (seen[before, LOCAL] + seen[after, LOCAL]) / 2
                y -= (seen[before, LOCAL + 1] + seen[after, LOCAL + 1]) / 2
                along += min(1, abs((x * vy - y * vx) / (ux * vy - uy * vx)))
                across += min(1, abs((y * ux - x * uy) / (ux * vy - uy * vx)))
                count += 1
    return (along / count, across / count) if count >= 20 else (0.0, 0.0)


@kernel
def _examine(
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
    for i in range(0, len(seen), 1 + len(seen) // (2 * _SAMPLES)):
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
