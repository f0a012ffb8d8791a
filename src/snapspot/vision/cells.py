"""Cells: small squares of a sheet, each looked for in the photo by normalised correlation."""

import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.compiled import float32, int32, int64, kernel, uint16, uint32, uint64
from snapspot.geometry import bending

CELL = 16
WIDEST_SEARCH = 8
ROOM = 5, (CELL + 2 * WIDEST_SEARCH + 1) ** 2
"""The shape of the scratch space that `match` needs."""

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
TERMS = 12
MARGIN = 6.0
"""A cell is in view if its centre is this far inside the photo."""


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
def measure(level: Pixels, cells: Array) -> None:
    """Sets the contrast of cells that were not cut from this level."""
    for cell in cells:
        total = energy = 0.0
        for y in range(int(cell[Y]) - CELL // 2, int(cell[Y]) + CELL // 2):
            for x in range(int(cell[X]) - CELL // 2, int(cell[X]) + CELL // 2):
                total, energy = total + level[y, x], energy + float(level[y, x]) ** 2
        cell[MEAN] = total / CELL**2
        cell[CONTRAST] = np.sqrt(max(0.01, energy / CELL**2 - (total / CELL**2) ** 2))


@kernel
def sample(photo: Pixels, scale: float, local: Array, size: int, out: Array) -> None:
    """A square of `size` samples around `local`'s origin, bilinearly, from a level of the photo at `scale`."""
    height, width = photo.shape
    flat, stride = photo.ravel(), uint64(width)
    ux, uy = float32(local[2] * scale), float32(local[3] * scale)
    vx, vy = float32(local[4] * scale), float32(local[5] * scale)
    half = float32((size - 1) / 2)
    x0 = float32(local[0] * scale - 0.5) - half * (ux + vx)
    y0 = float32(local[1] * scale - 0.5) - half * (uy + vy)
    right, bottom, zero = float32(width - 1.01), float32(height - 1.01), float32(0)
    # Three loops, so that the first and the last vectorise. The middle one reads pixels two at a time.
    count, per_row = size * size, float32(1 / size)
    places, fractions = np.empty(count, np.uint32), np.empty((2, count), np.float32)
    for i in range(count):
        row = np.floor((float32(int32(i)) + float32(0.5)) * per_row)
        column = float32(int32(i)) - row * float32(size)
        x, y = x0 + column * ux + row * vx, y0 + column * uy + row * vy
        x, y = x if x > zero else zero, y if y > zero else zero  # written so that NaN becomes 0
        x, y = x if x < right else right, y if y < bottom else bottom
        fractions[0, i], fractions[1, i] = x - np.floor(x), y - np.floor(y)
        places[i] = int32(y) * int32(width) + int32(x)
    for i in range(count):
        at, one = uint64(places[i]), uint64(1)
        upper_pair = uint16(flat[at] | uint16(flat[at + one]) << uint16(8))
        lower_pair = uint16(flat[at + stride] | uint16(flat[at + stride + one]) << uint16(8))
        places[i] = upper_pair | uint32(lower_pair) << uint32(16)
    for i in range(count):
        four = int32(places[i])
        a, b = float32(int32(four & 255)), float32(int32(four >> 8 & 255))
        c, d = float32(int32(four >> 16 & 255)), float32(int32(four >> 24 & 255))
        upper, lower = a + fractions[0, i] * (b - a), c + fractions[0, i] * (d - c)
        out[i] = upper + fractions[1, i] * (lower - upper)


@kernel
def match(level: Pixels, photo: Pixels, scale: float, cell: Array, radius: int, room: Array) -> bool:
    """Moves the cell's map to its best correlation within `radius`. False if the best lies on the rim."""
    size, span = CELL + 2 * radius, 2 * radius + 1
    window, template, mask, scores = room[0], room[1], room[2], room[3]
    local = cell[LOCAL : LOCAL + 6]
    sample(photo, scale, local, size, window)
    # Template and window share one row length, so that each correlation is a single loop that vectorises.
    length = -(-size * CELL // 32) * 32
    for i in range(length):
        template[i], mask[i] = 0, 0
    left, top, mean = uint32(cell[X] - CELL / 2), uint32(cell[Y] - CELL / 2), cell[MEAN]
    for y in range(uint32(CELL)):
        for x in range(uint32(CELL)):
            template[y * uint32(size) + x], mask[y * uint32(size) + x] = level[top + y, left + x] - mean, 1
    offset, norm = window[size * size // 2], CELL * cell[CONTRAST]
    for i in range(size * size):
        window[i] -= offset
    # Levelling both sides takes this share of the rows' variance out of the product and out of each norm.
    ignored, row_sums = cell[LEVELLING] * (2 - cell[LEVELLING]), room[4]
    if ignored:
        rows_variance = 0.0
        for y in range(CELL):
            row = template[y * size : y * size + CELL]
            row_mean = total(row) / float32(CELL)
            rows_variance += CELL * row_mean**2
            for x in range(CELL):
                row[x] -= ignored * row_mean
        norm = np.sqrt(max(norm**2 - ignored * rows_variance, 1))
        for y in range(size):
            running = total(window[y * size : y * size + CELL])
            for dx in range(span):
                row_sums[uint32(dx * size + y)] = running
                running += window[uint32(y * size + dx + CELL)] - window[uint32(y * size + dx)]
    best, best_x, best_y = float32(-9), 0, 0
    for dy in range(span):
        for dx in range(span):
            start = uint32(dy * size + dx)
            cross = plain = square = rows_square = float32(0)
            for i in range(uint32(length)):
                value = window[start + i] * mask[i]
                cross, plain, square = cross + value * template[i], plain + value, square + value * value
            for i in range(uint32(CELL if ignored else 0)):
                rows_square += row_sums[uint32(dx * size + dy) + i] ** 2
            variance = square - (1 - ignored) * plain * plain / CELL**2 - ignored * rows_square / CELL
            score = cross / (norm * np.sqrt(max(variance, 0) + 16))
            scores[dy * span + dx] = score
            # Of equal places, as along an edge or a row of dots, the nearest wins.
            score -= 0.012 * (abs(dx - radius) + abs(dy - radius))
            if score > best:
                best, best_x, best_y = score, dx, dy
                cell[GAIN] = cross / norm**2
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
def structure(level: Pixels, cell: Array) -> None:
    """Sets how firmly the cell holds in each direction: its structure tensor, scaled to a larger eigenvalue of 1."""
    left, top, one = uint32(cell[X] - CELL / 2), uint32(cell[Y] - CELL / 2), uint32(1)
    xx = xy = yy = 0
    for y in range(top, top + uint32(CELL - 1)):
        for x in range(left, left + uint32(CELL - 1)):
            falling = int32(level[y + one, x + one]) - int32(level[y, x])
            rising = int32(level[y, x + one]) - int32(level[y + one, x])
            xx, xy, yy = xx + (falling + rising) ** 2, xy + falling**2 - rising**2, yy + (falling - rising) ** 2
    spread = np.sqrt((xx - yy) ** 2 / 4 + float(xy) ** 2)
    larger = (xx + yy) / 2 + spread + 1
    cell[TENSOR], cell[TENSOR + 1], cell[TENSOR + 2] = xx / larger, xy / larger, yy / larger
    cell[CORNER] = ((xx + yy) / 2 - spread) / larger


@kernel
def in_view(local: Array, photo: Pixels, scale: float, margin: float) -> bool:
    reach_x, reach_y = (abs(local[2]) + abs(local[4])) * margin, (abs(local[3]) + abs(local[5])) * margin
    upright = local[2] * local[5] > local[3] * local[4]
    across = reach_x < local[0] < photo.shape[1] / scale - reach_x
    return bool(upright and across and reach_y < local[1] < photo.shape[0] / scale - reach_y)


@kernel
def place(
    level: Pixels, zoom: float, photo: Pixels, scale: float, cell: Array, anchors: Array, count: int, to_photo: Array,
    good: float, widest: int, room: Array,
) -> None:  # fmt: skip
    """Predicts a cell and looks there; if that is not `good`, as far around as the prediction may be off."""
    local = cell[LOCAL : LOCAL + 6]
    gap = bending.locate(anchors, count, to_photo, cell[X] * zoom, cell[Y] * zoom, CELL * zoom, local) / zoom
    for i in range(2, 6):
        local[i] *= zoom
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


@kernel
def refine(level: Pixels, photo: Pixels, scale: float, cell: Array, local: Array, terms: Array) -> float:
    """Lucas-Kanade on one cell: lets `local` stretch, and the cell blur and catch uneven light.

    Gives the share of the photo's variance left unexplained. Leaves the sheet's pixels in the first row of `terms`
    and the photo's in the last.
    """
    height, width = level.shape
    patch, mean = terms[TERMS], float32(0)
    for row in range(CELL):
        y = uint32(cell[Y] - CELL // 2 + row)
        above, line, below = level[max(int64(y) - 1, 0)], level[y], level[min(int64(y) + 1, height - 1)]
        for column in range(CELL):
            x, i = uint32(cell[X] - CELL // 2 + column), uint32(row * CELL + column)
            left, right = uint32(max(int64(x) - 1, 0)), uint32(min(int64(x) + 1, width - 1))
            here, west, east = float32(line[x]), float32(line[left]), float32(line[right])
            north, south = float32(above[x]), float32(below[x])
            terms[0, i], terms[1, i], terms[2, i] = here, column - 7.5, row - 7.5
            terms[3, i], terms[4, i] = (east - west) / 2, (south - north) / 2
            terms[9, i], terms[10, i] = east + west - 2 * here, south + north - 2 * here
            terms[11, i] = (float32(below[right]) + above[left] - above[right] - below[left]) / 4
    for a in range(4):
        for i in range(CELL * CELL):
            terms[5 + a, i] = terms[3 + a % 2, i] * terms[1 + a // 2, i]
    normal, weights, projections = np.empty((TERMS, TERMS)), np.empty(TERMS), np.empty(TERMS)
    sums = np.zeros(TERMS + 1, np.float32)
    for a in range(TERMS):
        sums[a] = total(terms[a])
    for a in range(TERMS):
        for b in range(a, TERMS):
            normal[a, b] = _dot(terms, a, b) - np.float64(sums[a]) * sums[b] / CELL**2
        normal[a, a] = normal[a, a] * (1.03 if a > 2 else 1.0001) + 1
    unexplained = 1.0
    for attempt in range(4):
        sample(photo, scale, local, int64(CELL), patch)
        mean = total(patch) / float32(CELL**2)
        patch -= mean
        for a in range(TERMS):
            weights[a] = projections[a] = _dot(terms, a, TERMS)
        bending.solve(normal.copy(), weights)
        energy = _dot(terms, TERMS, TERMS)
        spread = energy - (projections[1] ** 2 + projections[2] ** 2) / normal[1, 1]
        for a in range(TERMS):
            energy -= weights[a] * projections[a]
        before, unexplained = unexplained, min(1.0, (energy + 16) / (spread + 16)) if weights[0] > 0 else 1.0
        if attempt == 3 or unexplained > min(0.85, before - 0.02):
            break
        ux, uy, vx, vy = local[2], local[3], local[4], local[5]
        for part in range(3):
            limit = 0.12 if part else 1.0
            dx = min(max(weights[3 + 2 * part] / weights[0], -limit), limit)
            dy = min(max(weights[4 + 2 * part] / weights[0], -limit), limit)
            local[2 * part] -= dx * ux + dy * vx
            local[2 * part + 1] -= dx * uy + dy * vy
    patch += mean
    return unexplained


@kernel
def total(values: Array) -> float:
    """As `values.sum()`, which Numba does not vectorise, and takes a second to compile."""
    result = float32(0)
    for i in range(len(values)):
        result += values[i]
    return result


@kernel
def _dot(terms: Array, a: int, b: int) -> float:
    total = float32(0)
    for i in range(terms.shape[1]):
        total += terms[a, i] * terms[b, i]
    return float(total)
