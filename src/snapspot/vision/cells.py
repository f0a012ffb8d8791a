"""Lays a sheet on a photo cell by cell, growing outward from a few matched triangles.

A cell is a small square of the sheet. Where the cells placed so far predict it, the photo is sampled and searched for
the best normalised correlation. A cell that is found becomes an anchor for the next ones.
"""

import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.compiled import kernel
from snapspot.geometry import bending
from snapspot.geometry.bending import HOLD, HOLD_XX, HOLD_XY, HOLD_YY, PHOTO_X, PHOTO_Y, SHEET_X, SHEET_Y

CELL = 16
WIDEST_SEARCH = 9
_ROOM = (CELL + 2 * WIDEST_SEARCH + 1) ** 2

X, Y, CONTRAST, CORNER, SCORE, GAIN, GROUND, LOCAL = range(8)
"""The columns of a cell. X and Y are its centre, in pixels of the level. CORNER is near 0 for a lone edge. SCORE is the
correlation, or UNSEEN. GAIN is the photo's contrast over the sheet's and GROUND the brightness that white has there.
From LOCAL on stands the affine map from the level into the full-size photo, as `bending.locate` writes it."""
_TENSOR = LOCAL + 6
_COLUMNS = _TENSOR + 3
UNSEEN = -2.0


@kernel
def inked(level: Pixels, box: Array, stride: int, faintest: float) -> Array:
    """The cells within `box` (left, top, right, bottom) that show anything."""
    height, width = level.shape
    first_x, first_y = int(max(box[0], 0)) // stride, int(max(box[1], 0)) // stride
    across = max(0, -int((CELL - min(box[2], width)) // stride) + 1 - first_x) if width >= CELL else 0
    down = max(0, -int((CELL - min(box[3], height)) // stride) + 1 - first_y) if height >= CELL else 0
    cells, count = np.zeros((across * down, _COLUMNS), np.float32), 0
    sums, squares = np.empty(width, np.int32), np.empty(width, np.int32)
    for row in range(down):
        top = min((first_y + row) * stride, height - CELL)
        sums[:], squares[:] = 0, 0
        for y in range(top, top + CELL):
            line = level[y]
            for x in range(width):
                sums[x] += np.int32(line[x])
                squares[x] += np.int32(line[x]) * np.int32(line[x])
        for column in range(across):
            left = min((first_x + column) * stride, width - CELL)
            total = energy = 0
            for x in range(np.uint32(left), np.uint32(left + CELL)):
                total, energy = total + sums[x], energy + squares[x]
            contrast = np.sqrt(max(0.0, energy / CELL**2 - (total / CELL**2) ** 2))
            if contrast >= faintest:
                cells[count, X], cells[count, Y], cells[count, CONTRAST] = left + CELL / 2, top + CELL / 2, contrast
                cells[count, SCORE] = UNSEEN
                count += 1
    return cells[:count]


@kernel
def measure(level: Pixels, cells: Array) -> None:
    """Sets the contrast of cells that were not cut from this level."""
    for cell in cells:
        total = energy = 0.0
        for y in range(int(cell[Y]) - CELL // 2, int(cell[Y]) + CELL // 2):
            for x in range(int(cell[X]) - CELL // 2, int(cell[X]) + CELL // 2):
                total, energy = total + level[y, x], energy + float(level[y, x]) ** 2
        cell[CONTRAST] = np.sqrt(max(0.01, energy / CELL**2 - (total / CELL**2) ** 2))


@kernel
def sample(photo: Pixels, scale: float, local: Array, size: int, out: Array) -> None:
    """A square of `size` samples around `local`'s origin, bilinearly, from a level of the photo at `scale`."""
    height, width = photo.shape
    flat, stride = photo.ravel(), np.uint32(width)
    ux, uy = np.float32(local[2] * scale), np.float32(local[3] * scale)
    vx, vy = np.float32(local[4] * scale), np.float32(local[5] * scale)
    half = np.float32((size - 1) / 2)
    x0 = np.float32(local[0] * scale - 0.5) - half * (ux + vx)
    y0 = np.float32(local[1] * scale - 0.5) - half * (uy + vy)
    right, bottom, zero = np.float32(width - 1.01), np.float32(height - 1.01), np.float32(0)
    per_row, one = np.float32(1 / size), np.uint32(1)
    for i in range(size * size):
        row = np.floor((np.float32(i) + np.float32(0.5)) * per_row)
        column = np.float32(i) - row * np.float32(size)
        x, y = x0 + column * ux + row * vx, y0 + column * uy + row * vy
        x, y = x if x > zero else zero, y if y > zero else zero  # written so that NaN becomes 0
        x, y = x if x < right else right, y if y < bottom else bottom
        fx, fy = x - np.floor(x), y - np.floor(y)
        at = np.uint32(np.uint32(np.int32(y)) * stride + np.uint32(np.int32(x)))
        a, b = np.float32(flat[at]), np.float32(flat[at + one])
        c, d = np.float32(flat[at + stride]), np.float32(flat[at + stride + one])
        upper, lower = a + fx * (b - a), c + fx * (d - c)
        out[i] = upper + fy * (lower - upper)


@kernel
def _match(level: Pixels, photo: Pixels, scale: float, cell: Array, radius: int, room: Array) -> bool:
    """Moves the cell's map to its best correlation within `radius`. False if the best lies on the rim."""
    size, span = CELL + 2 * radius, 2 * radius + 1
    window, template, mask, scores = room[0], room[1], room[2], room[3]
    local = cell[LOCAL : LOCAL + 6]
    sample(photo, scale, local, size, window)
    # Template and window share one row length, so that each correlation is a single loop that vectorises.
    length = size * (CELL - 1) + CELL
    for i in range(length):
        template[i], mask[i] = 0, 0
    left, top, total = np.uint32(cell[X] - CELL / 2), np.uint32(cell[Y] - CELL / 2), np.float32(0)
    for y in range(np.uint32(CELL)):
        for x in range(np.uint32(CELL)):
            template[y * np.uint32(size) + x], mask[y * np.uint32(size) + x] = level[top + y, left + x], 1
    for i in range(length):
        total += template[i]
    mean, offset = total / np.float32(CELL**2), window[size * size // 2]
    for i in range(length):
        template[i] -= mean * mask[i]
    for i in range(size * size):
        window[i] -= offset
    best, best_x, best_y = np.float32(-9), 0, 0
    for dy in range(span):
        for dx in range(span):
            start = np.uint32(dy * size + dx)
            cross = plain = square = np.float32(0)
            for i in range(np.uint32(length)):
                value = window[start + i] * mask[i]
                cross, plain, square = cross + value * template[i], plain + value, square + value * value
            score = cross / (CELL * cell[CONTRAST] * np.sqrt(max(square - plain * plain / CELL**2, 0) + 16))
            scores[dy * span + dx] = score
            # Of equal places, as along an edge or a row of dots, the nearest wins.
            score -= 0.012 * (abs(dx - radius) + abs(dy - radius))
            if score > best:
                best, best_x, best_y = score, dx, dy
                cell[GAIN] = cross / (CELL * cell[CONTRAST]) ** 2
                cell[GROUND] = plain / CELL**2 + offset + cell[GAIN] * (255 - mean)
    at = best_y * span + best_x
    cell[SCORE] = scores[at]
    shift_x, shift_y = float(best_x - radius), float(best_y - radius)
    inside = 0 < best_x < span - 1 and 0 < best_y < span - 1
    if inside:
        gx, gy = (scores[at + 1] - scores[at - 1]) / 2, (scores[at + span] - scores[at - span]) / 2
        xx = max(2 * scores[at] - scores[at - 1] - scores[at + 1], 0) + 0.01
        yy = max(2 * scores[at] - scores[at - span] - scores[at + span], 0) + 0.01
        xy = (scores[at + span - 1] + scores[at - span + 1] - scores[at + span + 1] - scores[at - span - 1]) / 4
        xy = min(max(xy, -0.9 * np.sqrt(xx * yy)), 0.9 * np.sqrt(xx * yy))
        step_x = min(max((yy * gx - xy * gy) / (xx * yy - xy * xy), -0.7), 0.7)
        step_y = min(max((xx * gy - xy * gx) / (xx * yy - xy * xy), -0.7), 0.7)
        shift_x, shift_y = shift_x + step_x, shift_y + step_y
        cell[SCORE] = min(1, scores[at] + (gx * step_x + gy * step_y) / 2)
    local[0] += shift_x * local[2] + shift_y * local[4]
    local[1] += shift_x * local[3] + shift_y * local[5]
    return inside


@kernel
def _structure(level: Pixels, cell: Array) -> None:
    """Sets how firmly the cell holds in each direction: its structure tensor, scaled to a larger eigenvalue of 1."""
    left, top, one = np.uint32(cell[X] - CELL / 2), np.uint32(cell[Y] - CELL / 2), np.uint32(1)
    xx = xy = yy = 0
    for y in range(top, top + np.uint32(CELL - 1)):
        for x in range(left, left + np.uint32(CELL - 1)):
            falling = np.int32(level[y + one, x + one]) - np.int32(level[y, x])
            rising = np.int32(level[y, x + one]) - np.int32(level[y + one, x])
            xx, xy, yy = xx + (falling + rising) ** 2, xy + falling**2 - rising**2, yy + (falling - rising) ** 2
    spread = np.sqrt((xx - yy) ** 2 / 4 + float(xy) ** 2)
    larger = (xx + yy) / 2 + spread + 1
    cell[_TENSOR], cell[_TENSOR + 1], cell[_TENSOR + 2] = xx / larger, xy / larger, yy / larger
    cell[CORNER] = ((xx + yy) / 2 - spread) / larger


@kernel
def _in_view(local: Array, photo: Pixels, scale: float) -> bool:
    reach_x, reach_y = (abs(local[2]) + abs(local[4])) * 6, (abs(local[3]) + abs(local[5])) * 6
    upright = local[2] * local[5] > local[3] * local[4]
    across = reach_x < local[0] < photo.shape[1] / scale - reach_x
    return bool(upright and across and reach_y < local[1] < photo.shape[0] / scale - reach_y)


@kernel
def _place(
    level: Pixels, zoom: float, photo: Pixels, scale: float, cell: Array, anchors: Array, count: int, to_photo: Array,
    good: float, widest: int, room: Array,
) -> None:  # fmt: skip
    """Predicts a cell and looks there; if that is not `good`, as far around as the prediction may be off."""
    local = cell[LOCAL : LOCAL + 6]
    gap = bending.locate(anchors, count, to_photo, cell[X] * zoom, cell[Y] * zoom, CELL * zoom, local) / zoom
    for i in range(2, 6):
        local[i] *= zoom
    if not _in_view(local, photo, scale):
        cell[SCORE] = UNSEEN
        return
    x, y = local[0], local[1]
    settled = _match(level, photo, scale, cell, 1, room)
    if not settled and cell[SCORE] > 0.4:
        settled = _match(level, photo, scale, cell, 1, room)
    if (not settled or cell[SCORE] < good) and widest > 1:
        local[0], local[1] = x, y
        if not _match(level, photo, scale, cell, min(widest, max(3, int(1.5 + gap / 8))), room):
            cell[SCORE] = min(cell[SCORE], 0.45)


@kernel
def _anchor(anchors: Array, at: int, cell: Array, zoom: float, to_sheet: Array) -> None:
    anchors[SHEET_X, at], anchors[SHEET_Y, at] = cell[X] * zoom, cell[Y] * zoom
    anchors[PHOTO_X, at], anchors[PHOTO_Y, at] = cell[LOCAL], cell[LOCAL + 1]
    weight = cell[SCORE] ** 4
    anchors[HOLD_XX, at], anchors[HOLD_XY, at] = weight * cell[_TENSOR], weight * cell[_TENSOR + 1]
    anchors[HOLD_YY, at], anchors[HOLD, at] = weight * cell[_TENSOR + 2], weight * max(cell[CORNER] - 0.03, 0.001)
    bending.set_bend(anchors, at, to_sheet)


@kernel
def grow(
    level: Pixels, zoom: float, photo: Pixels, scale: float, cells: Array, seeds: Array, found: float
) -> tuple[Array, Array]:
    """Places `cells`, in their order, starting from the anchors `seeds`; a cell that scores `found` is an anchor.

    `zoom` is the sheet's pixels for each of the level's. Gives the new anchors and their homography from photo to
    sheet. It gives up, with no anchors, if the first cells fail.
    """
    first = seeds.shape[1]
    anchors = np.empty((bending.ROWS, first + len(cells)), np.float32)
    for row in range(bending.ROWS):
        for i in range(first):
            anchors[row, i] = seeds[row, i] * (0.1 if HOLD_XX <= row <= HOLD else 1)
    room = np.zeros((4, _ROOM), np.float32)
    side = max(photo.shape) / scale
    to_sheet = bending.fit(anchors, first, 1.5 * zoom, side)
    to_photo = bending.inverse(to_sheet)
    count, tried, refit_at = first, 0, 3
    waiting = np.ones(len(cells), np.bool_)
    for second_chance in (False, True):
        for i in range(len(cells)):
            if not waiting[i]:
                continue
            cell = cells[i]
            _place(level, zoom, photo, scale, cell, anchors, count, to_photo, found + 0.1, WIDEST_SEARCH, room)
            if cell[SCORE] == UNSEEN:
                continue
            tried += not second_chance
            if cell[CORNER] == 0:
                _structure(level, cell)
            if cell[SCORE] >= found:
                _anchor(anchors, count, cell, zoom, to_sheet)
                count, waiting[i] = count + 1, False
            if count - first >= refit_at:
                to_sheet = bending.fit(anchors, count, 1.5 * zoom, side)
                to_photo, refit_at = bending.inverse(to_sheet), refit_at * 5 // 2
            if not second_chance and tried >= 8 and count - first < 1.2 * np.sqrt(tried):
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
    level: Pixels, zoom: float, photo: Pixels, scale: float, cells: Array, anchors: Array, to_sheet: Array, good: float
) -> None:
    """Places and scores `cells` where the anchors, which stay as they are, predict them."""
    room, to_photo = np.zeros((4, _ROOM), np.float32), bending.inverse(to_sheet)
    for i in range(len(cells)):
        _place(level, zoom, photo, scale, cells[i], anchors, anchors.shape[1], to_photo, good, 3, room)


@kernel
def distances(cells: Array, zoom: float, seeds: Array) -> Array:
    """The square of each cell's distance from the nearest seed, plus a little of that from the first."""
    out = np.empty(len(cells), np.float32)
    for i in range(len(cells)):
        x, y = np.float32(cells[i, X] * zoom), np.float32(cells[i, Y] * zoom)
        nearest = first = (seeds[SHEET_X, 0] - x) ** 2 + (seeds[SHEET_Y, 0] - y) ** 2
        for j in range(seeds.shape[1]):
            nearest = min(nearest, (seeds[SHEET_X, j] - x) ** 2 + (seeds[SHEET_Y, j] - y) ** 2)
        out[i] = nearest + 0.05 * first
    return out
