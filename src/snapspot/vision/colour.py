"""Does the photo have the sheet's tones and colours, allowing for the light? This is what tells plain things apart."""

from dataclasses import dataclass

import cv2
import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.compiled import kernel
from snapspot.geometry import bending
from snapspot.vision.alignment import Alignment


@dataclass(frozen=True)
class Look:
    """How a flat sheet's thumbnail compares with the photo laid over it. Colours are shares of white's brightness."""

    shape_error: float
    """The share of the photo's edges and shading that the sheet does not explain."""
    tone_error: float
    """What is left of the photo's brightness after the sheet's, under smooth light, over the sheet's own contrast."""
    contrast: float
    """The photo's contrast over the sheet's."""
    colour_error: float
    """What is left of the photo's colour after the sheet's, at a likely saturation and under any tint."""
    clash: float
    """The share of the sheet's content whose colour is plainly another."""
    colourfulness: float
    """The photo's. Near 0 for a print in black and white."""


def compare(alignment: Alignment, colour: Pixels) -> Look:
    """`colour` is the photo in RGB, at any size."""
    thumbnail = alignment.preview.thumbnail
    height, width = thumbnail.shape[:2]
    scale = colour.shape[1] / alignment.photo.size[0]
    to_photo = np.diag([scale, scale, 1]) @ bending.inverse(alignment.homography) / [2 * width, 2 * height, 1]
    to_photo[:2] -= 0.5 * to_photo[2]
    to_photo[:, 2] += 0.5 * (to_photo[:, 0] + to_photo[:, 1])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid = cv2.warpPerspective(cv2.cvtColor(colour, cv2.COLOR_RGB2RGBA), to_photo, (2 * width, 2 * height), flags=flags)
    laid = cv2.resize(laid, (width, height), interpolation=cv2.INTER_AREA)
    laid, wanted = (cv2.GaussianBlur(image, (5, 5), 0.9) for image in (laid, thumbnail))
    return Look(*_compare(wanted, laid))


@kernel
def _compare(sheet: Pixels, photo: Pixels) -> tuple[float, float, float, float, float, float]:
    height, width = sheet.shape[:2]
    # Rows: the sheet's brightness and two colour differences, the same of the photo, x, y and a weight.
    values, count = np.empty((9, height * width), np.float32), 0
    bright = np.full((2, height, width), -1, np.float32)
    for y in range(2, height - 2):
        for x in range(2, width - 2):
            if photo[y, x, 3] == 255:
                _opponents(sheet, y, x, values, 0, count)
                _opponents(photo, y, x, values, 3, count)
                bright[0, y, x], bright[1, y, x] = values[0, count], values[3, count]
                values[6, count], values[7, count], values[8, count] = 2 * x / width - 1, 2 * y / height - 1, 1
                count += 1
    if count < 30:
        return 0.0, 0.0, 1.0, 0.0, 0.0, 0.0
    white, black, tone_error = _light(values, count)
    colour_error, clash, colourfulness = _colours(values, count, white, black)
    return _shape_error(bright), tone_error, 1 - black, colour_error, clash, colourfulness


@kernel
def _opponents(image: Pixels, y: int, x: int, values: Array, row: int, at: int) -> None:
    red, green, blue = image[y, x, 0] / 255, image[y, x, 1] / 255, image[y, x, 2] / 255
    values[row, at] = 0.3 * red + 0.59 * green + 0.11 * blue
    values[row + 1, at], values[row + 2, at] = (red - green) * 0.707, (red + green - 2 * blue) * 0.408


@kernel
def _shape_error(bright: Array) -> float:
    """1 less the correlation of the gradients, compressed so that a faint edge counts beside a strong one."""
    energies = np.full(2, 1e-9)
    for side in range(2):
        for y in range(bright.shape[1] - 1):
            for x in range(bright.shape[2] - 1):
                here, right, below = bright[side, y, x], bright[side, y, x + 1], bright[side, y + 1, x]
                if min(here, right, below) >= 0:
                    energies[side] += (right - here) ** 2 + (below - here) ** 2
    knees = 1.5 * np.sqrt(energies / bright[0].size)
    cross = first = second = 1e-9
    for y in range(bright.shape[1] - 1):
        for x in range(bright.shape[2] - 1):
            if min(bright[0, y, x], bright[0, y, x + 1], bright[0, y + 1, x]) >= 0:
                ax, ay = bright[0, y, x + 1] - bright[0, y, x], bright[0, y + 1, x] - bright[0, y, x]
                bx, by = bright[1, y, x + 1] - bright[1, y, x], bright[1, y + 1, x] - bright[1, y, x]
                a, b = 1 / np.sqrt(ax * ax + ay * ay + knees[0] ** 2), 1 / np.sqrt(bx * bx + by * by + knees[1] ** 2)
                cross += (ax * bx + ay * by) * a * b
                first, second = first + (ax * ax + ay * ay) * a * a, second + (bx * bx + by * by) * b * b
    return float(1 - cross / np.sqrt(first * second))


@kernel
def _light(values: Array, count: int) -> tuple[Array, float, float]:
    """Fits photo = light(x, y) * (black + (1 - black) * sheet), robustly.

    Gives the light at each pixel, black, and the tone error. Leaves low weights on shadows, glare and thumbs.
    """
    sheet, photo, xs, ys, weights = values[0], values[3], values[6], values[7], values[8]
    terms = np.empty((5, count), np.float32)
    normal, fit = np.empty((5, 5)), np.empty(5)
    white = np.empty(count, np.float32)
    black, miss = 0.15, 0.0
    for _ in range(3):
        for i in range(count):
            tone = np.float32(black + (1 - black) * sheet[i])
            terms[0, i], terms[1, i], terms[2, i] = tone, tone * xs[i], tone * ys[i]
            terms[3, i], terms[4, i] = tone * (xs[i] * xs[i] + ys[i] * ys[i]), 1 - sheet[i]
        for a in range(5):
            fit[a] = _weighted(terms[a], photo, weights)
            for b in range(a, 5):
                normal[a, b] = _weighted(terms[a], terms[b], weights) + 1e-4 * (a == b)
        bending.solve(normal, fit)
        miss = 0.0
        for i in range(count):
            white[i] = max(0.02, fit[0] + fit[1] * xs[i] + fit[2] * ys[i] + fit[3] * (xs[i] * xs[i] + ys[i] * ys[i]))
            weights[i] = (photo[i] - white[i] * terms[0, i] - fit[4] * terms[4, i]) / white[i]
            miss += abs(weights[i]) / count
        for i in range(count):
            weights[i] = 1 / (1 + (weights[i] / (2 * miss + 0.004)) ** 2)
        black = min(max(black + fit[4] / max(fit[0], 0.02), -3.0), 0.97)
    mean = spread = 0.0
    for i in range(count):
        mean, spread = mean + sheet[i] / count, spread + sheet[i] ** 2 / count
    return white, black, miss / ((1 - black) * np.sqrt(max(spread - mean * mean, 0)) + 0.01)


@kernel
def _weighted(first: Array, second: Array, weights: Array) -> float:
    total = np.float32(0)
    for i in range(len(first)):
        total += first[i] * second[i] * weights[i]
    return float(total)


@kernel
def _colours(values: Array, count: int, white: Array, black: float) -> tuple[float, float, float]:
    """Fits the photo's colour differences as tint * brightness + saturation * the sheet's."""
    sheet, photo, weights = values[0], values[3], values[8]
    normal, fit = np.zeros((3, 3)), np.zeros(3)
    for i in range(count):
        light = max(white[i], photo[i], 0.1)
        for row in range(3, 6):
            values[row, i] /= light
        # White paper tells the tint best.
        weight = weights[i] * (1 + 4 * (sheet[i] > 0.97))
        for axis in range(2):
            normal[axis, axis] += weight * photo[i] ** 2
            normal[axis, 2] += weight * photo[i] * values[1 + axis, i]
            normal[2, 2] += weight * values[1 + axis, i] ** 2
            fit[axis] += weight * photo[i] * values[4 + axis, i]
            fit[2] += weight * values[1 + axis, i] * values[4 + axis, i]
    free = fit.copy()
    bending.solve(normal + 1e-6 * np.eye(3), free)
    likely = min(max(1 - black, 0.3), 1.0)
    saturation = min(max(free[2], 0.7 * likely), 1.5 * likely)
    tint_red = (fit[0] - saturation * normal[0, 2]) / (normal[0, 0] + 1e-6)
    tint_yellow = (fit[1] - saturation * normal[1, 2]) / (normal[1, 1] + 1e-6)
    plain_red, plain_yellow = fit[0] / (normal[0, 0] + 1e-6), fit[1] / (normal[1, 1] + 1e-6)
    content = error = clash = colourful = 1e-9
    for i in range(count):
        weight = weights[i] * min(1, (1.002 - sheet[i]) * 20)
        red, yellow = values[4, i] - tint_red * photo[i], values[5, i] - tint_yellow * photo[i]
        own_red, own_yellow = saturation * values[1, i], saturation * values[2, i]
        miss = np.sqrt((red - own_red) ** 2 + (yellow - own_yellow) ** 2)
        stronger = np.sqrt(max(red * red + yellow * yellow, own_red * own_red + own_yellow * own_yellow))
        content, error = content + weight, error + weight * miss
        clash += weight * (miss > 0.05 + 0.6 * stronger)
        colourful += weight * np.hypot(values[4, i] - plain_red * photo[i], values[5, i] - plain_yellow * photo[i])
    return error / content, clash / content, colourful / content
