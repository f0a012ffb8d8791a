"""Lays a sheet on a photo cell by cell, growing outward from a few matched points.

A cell is looked for where the cells placed so far predict it. Once found, it is an anchor for the next ones.
"""

import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.compiled import float32, inner, int64, kernel
from snapspot.geometry import bending
from snapspot.geometry.bending import (
    BEND_X,
    BEND_Y,
    HOLD,
    HOLD_XX,
    HOLD_XY,
    HOLD_YY,
    PHOTO_X,
    PHOTO_Y,
    SHEET_X,
    SHEET_Y,
)
from snapspot.vision.cells import (
    CELL,
    CORNER,
    LOCAL,
    MARGIN,
    ROOM,
    SCORE,
    TENSOR,
    UNSEEN,
    WIDEST_SEARCH,
    X,
    Y,
    in_view,
    locate,
    match,
    place,
    structure,
)
from snapspot.vision.stretching import TERMS, refine


@inner
def _anchor(anchors: Array, at: int, cell: Array, zoom: float, to_sheet: Array) -> None:
    anchors[SHEET_X, at], anchors[SHEET_Y, at] = cell[X] * zoom, cell[Y] * zoom
    anchors[PHOTO_X, at], anchors[PHOTO_Y, at] = cell[LOCAL], cell[LOCAL + 1]
    weight = cell[SCORE] ** 4
    anchors[HOLD_XX, at], anchors[HOLD_XY, at] = weight * cell[TENSOR], weight * cell[TENSOR + 1]
    anchors[HOLD_YY, at], anchors[HOLD, at] = weight * cell[TENSOR + 2], weight * max(cell[CORNER] - 0.03, 0.001)
    bending.set_bend(anchors, at, to_sheet)


@kernel
def plant(
    in_photo: Array, on_sheet: Array, agreeing: int, grain: float, far: float, photo_side: float
) -> tuple[Array, Array]:
    """Anchors from pairs of points, and the homography of the first `agreeing`. Those stay that lie within `grain`
    of it, and the rest within `far`.
    """
    seeds = np.zeros((bending.ROWS, len(in_photo)), np.float32)
    for i in range(len(in_photo)):
        seeds[SHEET_X, i], seeds[SHEET_Y, i] = on_sheet[i, 0], on_sheet[i, 1]
        seeds[PHOTO_X, i], seeds[PHOTO_Y, i] = in_photo[i, 0], in_photo[i, 1]
        seeds[HOLD_XX, i] = seeds[HOLD_YY, i] = seeds[HOLD, i] = 1
    to_sheet, kept = bending.fit(seeds, agreeing, grain / 10, photo_side), 0
    for i in range(len(in_photo)):
        bending.set_bend(seeds, i, to_sheet)
        if np.sqrt(seeds[BEND_X, i] ** 2 + seeds[BEND_Y, i] ** 2) < (grain if i < agreeing else far):
            for row in range(bending.ROWS):
                seeds[row, kept] = seeds[row, i]
            kept += 1
    return seeds[:, :kept].copy(), to_sheet


@kernel
def grow(
    level: Pixels,
    zoom: float,
    photo: Pixels,
    scale: float,
    cells: Array,
    seeds: Array,
    found: float,
    keenness: float,
) -> tuple[Array, Array]:
    """Places `cells`, in their order, starting from the anchors `seeds`; a cell that scores `found` is an anchor.

    `zoom` is the sheet's pixels for each of the level's. Gives the new anchors and their homography from photo to
    sheet. It gives up, with no anchors, if the first cells fail: late at a `keenness` of 0, and at 1 even if they
    match loosely.
    """
    first = seeds.shape[1]
    anchors = np.empty((bending.ROWS, first + len(cells)), np.float32)
    for row in range(bending.ROWS):
        for i in range(first):
            anchors[row, i] = seeds[row, i] * (0.1 if HOLD_XX <= row <= HOLD else 1)
    room = np.zeros(ROOM, np.float32)
    side = max(photo.shape) / scale
    to_sheet = bending.fit(anchors, first, 1.5 * zoom, side)
    to_photo = bending.inverse(to_sheet)
    count, tried, refit_at, usual_miss, fair, close = first, 0, 3, 0.2, 0, 0
    waiting = np.ones(len(cells), np.bool_)
    for second_chance in (False, True):
        for i in range(len(cells)):
            if not waiting[i]:
                continue
            cell = cells[i]
            # Any line of text fits any other fairly well, so where matches are close an anchor must be as close.
            needed = found if second_chance else max(found, 1 - 2.5 * usual_miss - 0.03)
            place(
                level,
                zoom,
                photo,
                scale,
                cell,
                anchors,
                count,
                to_photo,
                max(found + 0.1, needed),
                int64(WIDEST_SEARCH),
                room,
            )
            if cell[SCORE] == UNSEEN:
                continue
            tried += not second_chance
            if cell[CORNER] == 0:
                structure(level, cell)
            if cell[SCORE] >= needed:
                usual_miss += 0.15 * (1 - cell[SCORE] - usual_miss)
                _anchor(anchors, count, cell, zoom, to_sheet)
                count, waiting[i] = count + 1, False
            if count - first >= refit_at:
                to_sheet = bending.fit(anchors, count, 1.5 * zoom, side)
                to_photo, refit_at = bending.inverse(to_sheet), refit_at * 5 // 2
            close += cell[SCORE] >= found + 0.17 and cell[CORNER] > 0.04
            fair += cell[SCORE] >= found
            too_few = fair < (1.2 * np.sqrt(tried) if keenness else 0.08 * tried - 2)
            if not second_chance and tried >= 8 and (too_few or close < (keenness - 0.5) * (tried - 7) ** 0.7):
                return anchors[:, :0].copy(), to_sheet
    if count - first < 3:
        return anchors[:, :0].copy(), to_sheet
    for row in range(HOLD_XX, HOLD + 1):
        for i in range(first):
            anchors[row, i] *= 0.02
    # The seeds stay in the fit, faintly, for what lone edges leave free.
    to_sheet = bending.fit(anchors, count, 1.0 * zoom, side)
    return anchors[:, first:count].copy(), to_sheet


@kernel
def survey(
    level: Pixels,
    zoom: float,
    photo: Pixels,
    scale: float,
    cells: Array,
    anchors: Array,
    to_sheet: Array,
    good: float,
    widest: int,
) -> None:
    """Places and scores `cells` where the anchors, which stay as they are, predict them."""
    room, to_photo = np.zeros(ROOM, np.float32), bending.inverse(to_sheet)
    for i in range(len(cells)):
        place(level, zoom, photo, scale, cells[i], anchors, anchors.shape[1], to_photo, good, widest, room)


@kernel
def predict(zoom: float, cells: Array, anchors: Array, to_sheet: Array) -> None:
    """Places `cells` where the anchors predict them, without looking."""
    to_photo = bending.inverse(to_sheet)
    for i in range(len(cells)):
        locate(zoom, cells[i], anchors, anchors.shape[1], to_photo)


@kernel
def rematch(level: Pixels, photo: Pixels, scale: float, cells: Array) -> None:
    """Scores `cells` where they already lie."""
    room = np.zeros(ROOM, np.float32)
    for i in range(len(cells)):
        match(level, photo, scale, cells[i], int64(1), room)


@kernel
def distances(cells: Array, zoom: float, seeds: Array) -> Array:
    """The square of each cell's distance from the nearest seed, plus a little of that from the first."""
    out = np.empty(len(cells), np.float32)
    for i in range(len(cells)):
        x, y = float32(cells[i, X] * zoom), float32(cells[i, Y] * zoom)
        nearest = first = (seeds[SHEET_X, 0] - x) ** 2 + (seeds[SHEET_Y, 0] - y) ** 2
        for j in range(seeds.shape[1]):
            nearest = min(nearest, (seeds[SHEET_X, j] - x) ** 2 + (seeds[SHEET_Y, j] - y) ** 2)
        out[i] = nearest + 0.05 * first
    return out


@kernel
def mend(level: Pixels, photo: Pixels, scale: float, cells: Array, good: float) -> int:
    """Where paper bends too sharply for the smooth model, carries each good cell's own affine map over to the poor
    cells beside it, and so on outward. Gives the number mended.
    """
    room, terms = np.zeros(ROOM, np.float32), np.empty((TERMS + 1, CELL * CELL), np.float32)
    xs, ys, trial = cells[:, X].copy(), cells[:, Y].copy(), cells[0].copy()
    poor = np.flatnonzero((cells[:, SCORE] < good) & (cells[:, SCORE] > UNSEEN))
    fresh, fitted = np.flatnonzero(cells[:, SCORE] >= good), np.zeros(len(cells), np.bool_)
    tries, mended = np.zeros(len(cells), np.int64), 0
    while len(fresh):
        newly, count = np.empty(len(poor), np.int64), 0
        for lost in range(len(poor)):
            i = int(poor[lost])
            if cells[i, SCORE] >= good or tries[i] >= 3:
                continue
            nearest, guide = (3.2 * CELL) ** 2, -1
            for near in range(len(fresh)):
                j = int(fresh[near])
                apart = (xs[j] - xs[i]) ** 2 + (ys[j] - ys[i]) ** 2
                if apart < nearest:
                    if cells[j, CORNER] == 0:
                        structure(level, cells[j])
                    apart += (2 * CELL) ** 2 * max(0, 1 - 6 * cells[j, CORNER]) + CELL**2 * (1 - cells[j, SCORE])
                    if apart < nearest:
                        nearest, guide = apart, j
            if guide < 0:
                continue
            tries[i] += 1
            known = cells[guide, LOCAL : LOCAL + 6]
            if not fitted[guide] and cells[guide, CORNER] > 0.1:
                refine(level, photo, scale, cells[guide], known, terms)
                fitted[guide] = True
            for column in range(len(trial)):
                trial[column] = cells[guide if LOCAL <= column < LOCAL + 6 else i, column]
            for axis in range(2):
                trial[LOCAL + axis] += (xs[i] - xs[guide]) * known[2 + axis] + (ys[i] - ys[guide]) * known[4 + axis]
            if not in_view(trial[LOCAL : LOCAL + 6], photo, scale, MARGIN):
                cells[i, SCORE], tries[i] = UNSEEN, 3
                continue
            _settle(level, photo, scale, trial, good, room, terms)
            if trial[SCORE] > cells[i, SCORE] + (0 if trial[SCORE] >= good else 0.1):
                for column in range(len(trial)):
                    cells[i, column] = trial[column]
            if cells[i, SCORE] >= good:
                newly[count], count = i, count + 1
        fresh, mended = newly[:count], mended + count
    return mended


@kernel
def settle(level: Pixels, photo: Pixels, scale: float, cell: Array) -> None:
    """Finds a cell's exact place and shape from a rough place."""
    room, terms = np.zeros(ROOM, np.float32), np.empty((TERMS + 1, CELL * CELL), np.float32)
    _settle(level, photo, scale, cell, 1.0, room, terms)


@kernel
def _settle(level: Pixels, photo: Pixels, scale: float, cell: Array, good: float, room: Array, terms: Array) -> None:
    match(level, photo, scale, cell, int64(2), room)
    if 0.35 < cell[SCORE] < good + 0.05:
        refine(level, photo, scale, cell, cell[LOCAL : LOCAL + 6], terms)
        match(level, photo, scale, cell, int64(1), room)


@kernel
def anchors_of(level: Pixels, zoom: float, cells: Array, to_sheet: Array, good: float) -> Array:
    kept = np.flatnonzero(cells[:, SCORE] >= good)
    anchors = np.empty((bending.ROWS, len(kept)), np.float32)
    for at in range(len(kept)):
        if cells[kept[at], CORNER] == 0:
            structure(level, cells[kept[at]])
        _anchor(anchors, at, cells[kept[at]], zoom, to_sheet)
    return anchors
