"""Cells: small squares of a sheet, each looked for in the photo by normalised correlation."""

import numpy as np

from snapspot import lanes
from snapspot.arrays import Array, Pixels
from snapspot.compiled import float32, inner, int32, int64, kernel, uint32
from snapspot.geometry import bending
from snapspot.ranks import ranked

CELL = 16
WIDEST_SEARCH = 8
ROOM = 6, 1168
"""The shape of the scratch space that `match` needs: a row holds the widest window, and a little more."""

X, Y, CONTRAST, CORNER, SCORE, GAIN, GROUND, LOCAL = range(8)
"""The columns of a cell. X and Y are its centre, in pixels of the level. CORNER is near 0 for a lone edge. SCORE is the
correlation, or UNSEEN. GAIN is the photo's contrast over the sheet's and GROUND the brightness that white has there.
From LOCAL on stands the affine map from the level into the full-size photo, as `bending.locate` writes it."""
TENSOR = LOCAL + 6
MEAN = TENSOR + 3
LEVELLING = MEAN + 1
"""The share of each row's mean that matching ignores. Any line of text fits any other by its rows alone."""
_COLUMNS = LEVELLING + 1
UNSEEN = -2.0
MARGIN = 6.0
"""A cell is in view if its centre is this far inside the photo."""


def centred_on(points: Array) -> Array:
    """Cells of which only the place is known."""
    return np.pad(points.astype(np.float32), ((0, 0), (0, _COLUMNS - 2)))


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
                sums[x] += int32(line[x])
                squares[x] += int32(line[x]) * int32(line[x])
        for column in range(across):
            left = min((first_x + column) * stride, width - CELL)
            total = energy = 0
            for x in range(uint32(left), uint32(left + CELL)):
                total, energy = total + sums[x], energy + squares[x]
            contrast = np.sqrt(max(0.0, energy / CELL**2 - (total / CELL**2) ** 2))
            if contrast >= faintest:
                cells[count, X], cells[count, Y], cells[count, CONTRAST] = left + CELL / 2, top + CELL / 2, contrast
                cells[count, SCORE], cells[count, MEAN] = UNSEEN, total / CELL**2
                count += 1
    return cells[:count]


@kernel
def seen(cells: Array) -> Array:
    """Those that were in view."""
    kept, count = np.empty_like(cells), 0
    for i in range(len(cells)):
        for column in range(_COLUMNS):
            kept[count, column] = cells[i, column]
        count += cells[i, SCORE] > UNSEEN
    return kept[:count]


@kernel
def typical_score(cells: Array) -> float:
    """The median of those in view."""
    scores, count = np.empty(len(cells), np.float32), 0
    for i in range(len(cells)):
        scores[count] = cells[i, SCORE]
        count += cells[i, SCORE] > UNSEEN
    return ranked(scores[:count], count // 2)


@inner
def row_at(level: Pixels, y: int, left: int) -> lanes.Lanes:
    return lanes.load(level, y * level.shape[1] + left)


@inner
def cut(level: Pixels, cell: Array, out: Array) -> None:
    """The cell's own pixels, row by row."""
    for y in range(CELL):
        lanes.store(out, y * CELL, row_at(level, int64(cell[Y] - CELL / 2) + y, int64(cell[X] - CELL / 2)))


@kernel
def measure(level: Pixels, cells: Array) -> None:
    """Sets the contrast of cells that were not cut from this level."""
    for cell in cells:
        left, top = uint32(cell[X] - CELL / 2), uint32(cell[Y] - CELL / 2)
        total = energy = 0
        for y in range(top, top + uint32(CELL)):
            for x in range(left, left + uint32(CELL)):
                total, energy = total + int32(level[y, x]), energy + int32(level[y, x]) * int32(level[y, x])
        cell[MEAN] = total / CELL**2
        cell[CONTRAST] = np.sqrt(max(0.01, energy / CELL**2 - (total / CELL**2) ** 2))


@kernel
def sample(photo: Pixels, scale: float, local: Array, size: int, out: Array) -> None:
    """A square of `size` samples around `local`'s origin, bilinearly, from a level of the photo at `scale`."""
    work = np.empty((4, size * size + lanes.WIDTH), np.float32)
    _sample(photo, scale, local[0], local[1], local[2], local[3], local[4], local[5], size, work)
    for i in range(size * size):
        out[i] = work[0, i]


@inner
def _sample(
    photo: Pixels, scale: float, x: float, y: float, ux: float, uy: float, vx: float, vy: float, size: int, room: Array
) -> None:
    """Leaves the samples in the first row of `room`, and works in the next three."""
    height, width = photo.shape
    ux, uy, vx, vy = float32(ux * scale), float32(uy * scale), float32(vx * scale), float32(vy * scale)
    half = float32((size - 1) / 2)
    x0, y0 = float32(x * scale - 0.5) - half * (ux + vx), float32(y * scale - 0.5) - half * (uy + vy)
    right, bottom, zero = float32(width - 1.01), float32(height - 1.01), float32(0)
    # Three loops, so that the first and the last vectorise. The middle one reads pixels two at a time.
    count, per_row = -(-size * size // lanes.WIDTH) * lanes.WIDTH, float32(1 / size)
    out, across, down, places = room[0], room[1], room[2], room[3].view(np.uint32)
    for i in range(count):
        row = np.floor((float32(int32(i)) + float32(0.5)) * per_row)
        column = float32(int32(i)) - row * float32(size)
        x1, y1 = x0 + column * ux + row * vx, y0 + column * uy + row * vy
        x1, y1 = x1 if x1 > zero else zero, y1 if y1 > zero else zero  # written so that NaN becomes 0
        x1, y1 = x1 if x1 < right else right, y1 if y1 < bottom else bottom
        across[i], down[i] = x1 - np.floor(x1), y1 - np.floor(y1)
        places[i] = int32(y1) * int32(width) + int32(x1)
    for i in range(count):
        places[i] = lanes.pair(photo, places[i]) | lanes.pair(photo, places[i] + width) << 16
    for i in range(count):
        four = int32(places[i])
        a, b = float32(int32(four & 255)), float32(int32(four >> 8 & 255))
        c, d = float32(int32(four >> 16 & 255)), float32(int32(four >> 24 & 255))
        upper, lower = a + across[i] * (b - a), c + across[i] * (d - c)
        out[i] = upper + down[i] * (lower - upper)


@inner
def match(level: Pixels, photo: Pixels, scale: float, cell: Array, radius: int, room: Array) -> bool:
    """Moves the cell's map to its best correlation within `radius`. False if the best lies on the rim."""
    size, span = CELL + 2 * radius, 2 * radius + 1
    window, crosses, sums, template, scores = room[0], room[1], room[2], room[4], room[5]
    local = cell[LOCAL : LOCAL + 6]
    # To level rows, window and template lie column by column, so that each lane adds up one row. Otherwise they lie
    # row by row, which is quicker to load, and x and y below change places.
    is_turned = cell[LEVELLING] != 0
    along_x, along_y = (2, 4) if is_turned else (4, 2)
    ux, uy, vx, vy = local[along_x], local[along_x + 1], local[along_y], local[along_y + 1]
    _sample(photo, scale, local[0], local[1], vx, vy, ux, uy, size, room)
    left, top, mean = int64(cell[X] - CELL / 2), int64(cell[Y] - CELL / 2), cell[MEAN]
    offset, own_rows = window[size * size // 2], lanes.zeros()
    for x in range(CELL):
        column = lanes.column(level, top, left + x) if is_turned else row_at(level, top + x, left)
        column -= mean
        lanes.store(template, x * CELL, column)
        own_rows += column
    # Levelling both sides takes this share of the rows' variance out of the product and out of each norm.
    ignored = float32(cell[LEVELLING] * (2 - cell[LEVELLING]))
    levelled = own_rows * (ignored / CELL)
    norm = float32(np.sqrt(max((CELL * cell[CONTRAST]) ** 2 - lanes.total(levelled * own_rows), 1e-2)))
    for at in range(0, size * size, lanes.WIDTH):  # or the squares would drown small variances
        lanes.store(window, at, lanes.load(window, at) - offset)
    _correlate(size, levelled, ignored, room)
    for at in range(0, span * span, lanes.WIDTH):
        spread = lanes.root(lanes.at_least(lanes.load(scores, at), 0) + 16)
        lanes.store(scores, at, lanes.load(crosses, at) / (spread * norm))
    best, at = float32(-9), 0
    for dy in range(span):
        for dx in range(span):
            # Of equal places, as along an edge or a row of dots, the nearest wins.
            score = scores[uint32(dy * span + dx)] - float32(0.012) * float32(abs(dx - radius) + abs(dy - radius))
            best, at = max(best, score), dy * span + dx if score > best else at
    best_y, best_x = int64(uint32(at) // uint32(span)), int64(uint32(at) % uint32(span))
    cell[GAIN] = crosses[at] / norm**2
    cell[GROUND] = sums[at] / CELL**2 + offset + cell[GAIN] * (255 - mean)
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
    local[0] += shift_x * ux + shift_y * vx
    local[1] += shift_x * uy + shift_y * vy
    return inside


@inner
def _correlate(size: int, levelled: lanes.Lanes, ignored: float, room: Array) -> None:
    """For `match`: at each shift, the product with the template, the window's sum and its variance.

    It takes three shifts at once, since they share all but two of their loads.
    """
    window, crosses, sums, template, variances, span = room[0], room[1], room[2], room[4], room[5], size - CELL + 1
    for dy in range(span):
        for group in range(0, span, 3):
            dx = min(group, span - 3)
            start = dx * size + dy
            a = first = lanes.load(window, start)
            b = second = lanes.load(window, start + size)
            one = two = three = rows = squares = lanes.zeros()
            for x in range(CELL):
                c, wanted = lanes.load(window, start + (x + 2) * size), lanes.load(template, x * CELL)
                one, two, three = one + a * wanted, two + b * wanted, three + c * wanted
                rows, squares = rows + a, squares + a * a
                a, b = b, c
            at = dy * span + dx
            crosses[at], sums[at], variances[at] = _totals(one, rows, squares, levelled, ignored)
            rows, squares = rows + a - first, squares + a * a - first * first
            crosses[at + 1], sums[at + 1], variances[at + 1] = _totals(two, rows, squares, levelled, ignored)
            rows, squares = rows + b - second, squares + b * b - second * second
            crosses[at + 2], sums[at + 2], variances[at + 2] = _totals(three, rows, squares, levelled, ignored)


@inner
def _totals(
    products: lanes.Lanes, rows: lanes.Lanes, squares: lanes.Lanes, levelled: lanes.Lanes, ignored: float
) -> tuple[float, float, float]:
    plain, energy = lanes.total(rows), lanes.total(squares - rows * rows * (ignored * float32(1 / CELL)))
    variance = energy - (float32(1) - ignored) * plain * plain * float32(1 / CELL**2)
    return lanes.total(products - levelled * rows), plain, variance


@inner
def structure(level: Pixels, cell: Array) -> None:
    """Sets how firmly the cell holds in each direction: its structure tensor, scaled to a larger eigenvalue of 1."""
    left, top = int64(cell[X] - CELL / 2), int64(cell[Y] - CELL / 2)
    across = mixed = down = lanes.zeros()
    upper, inside = row_at(level, top, left), lanes.following(lanes.zeros() + 1)
    for y in range(top + 1, top + CELL):
        lower = row_at(level, y, left)
        falling, rising = lanes.following(lower) - upper * inside, lanes.following(upper) - lower * inside
        dx, dy, upper = falling + rising, falling - rising, lower
        across, mixed, down = across + dx * dx, mixed + dx * dy, down + dy * dy
    xx, xy, yy = np.float64(lanes.total(across)), np.float64(lanes.total(mixed)), np.float64(lanes.total(down))
    spread = np.sqrt((xx - yy) ** 2 / 4 + xy**2)
    larger = (xx + yy) / 2 + spread + 1
    cell[TENSOR], cell[TENSOR + 1], cell[TENSOR + 2] = xx / larger, xy / larger, yy / larger
    cell[CORNER] = ((xx + yy) / 2 - spread) / larger


@inner
def in_view(local: Array, photo: Pixels, scale: float, margin: float) -> bool:
    reach_x, reach_y = (abs(local[2]) + abs(local[4])) * margin, (abs(local[3]) + abs(local[5])) * margin
    upright = local[2] * local[5] > local[3] * local[4]
    across = reach_x < local[0] < photo.shape[1] / scale - reach_x
    return bool(upright and across and reach_y < local[1] < photo.shape[0] / scale - reach_y)


@inner
def locate(zoom: float, cell: Array, anchors: Array, count: int, to_photo: Array) -> float:
    """Sets the cell's map as the anchors predict it. Gives their distance, in pixels of the level."""
    gap = bending.locate(anchors, count, to_photo, cell[X] * zoom, cell[Y] * zoom, CELL * zoom, cell[LOCAL : LOCAL + 6])
    for i in range(LOCAL + 2, LOCAL + 6):
        cell[i] *= zoom
    return gap / zoom


@inner
def place(
    level: Pixels, zoom: float, photo: Pixels, scale: float, cell: Array, anchors: Array, count: int, to_photo: Array,
    good: float, widest: int, room: Array,
) -> None:  # fmt: skip
    """Predicts a cell and looks there; if that is not `good`, as far around as the prediction may be off."""
    local = cell[LOCAL : LOCAL + 6]
    gap = locate(zoom, cell, anchors, count, to_photo)
    if not in_view(local, photo, scale, MARGIN):
        cell[SCORE] = UNSEEN
        return
    x, y = local[0], local[1]
    settled = match(level, photo, scale, cell, int64(1), room)
    if not settled and cell[SCORE] > 0.4:
        settled = match(level, photo, scale, cell, int64(1), room)
    if (not settled or cell[SCORE] < good) and widest > 1:
        local[0], local[1] = x, y
        if not match(level, photo, scale, cell, min(widest, max(3, int(1.5 + gap / 7))), room):
            cell[SCORE] = min(cell[SCORE], 0.45)


@inner
def total(values: Array) -> float:
    """As `values.sum()`, which Numba does not vectorise, and takes a second to compile."""
    result = float32(0)
    for i in range(len(values)):
        result += values[i]
    return result
