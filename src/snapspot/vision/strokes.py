"""Are the sheet's strokes there in the photo?

Whatever hides ink also changes the paper around it. So strokes that are missing from plain paper mean different ink,
or none.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.compiled import inner, int64, kernel
from snapspot.ranks import ranked
from snapspot.vision import cells, stroke_measures
from snapspot.vision.cells import CELL, CORNER, GROUND, LOCAL, SCORE, X, Y
from snapspot.vision.ink import Reading
from snapspot.vision.stroke_measures import (
    BOLDNESS,
    BRIGHTNESS,
    FAINTEST,
    LIKENESS,
    PRESENCE,
    SHADE,
    STRENGTH,
    SUPPORT,
    USUAL_LIKENESS,
    USUAL_PRESENCE,
)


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
    measured, suspects, sample = stroke_measures.examine(
        reading.level, *reading.photo, seen, reading.typical, aligned.to_sheet, float(reading.zoom)
    )
    if not len(sample):
        return Strokes()
    inked = len(sample) * stroke_measures.sample_step(len(seen))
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
