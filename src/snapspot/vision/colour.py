"""Does the photo have the sheet's tones and colours, allowing for the light? This is what tells plain things apart."""

from dataclasses import dataclass

import cv2
import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.compiled import float32, inner, kernel
from snapspot.geometry import bending
from snapspot.vision.alignment import Alignment
from snapspot.vision.filters import blur, box

_BLACK = 0.15
"""What black ink reflects."""
_BLOCK = 5


@dataclass(frozen=True)
class Look:
    """How a flat sheet's thumbnail compares with the photo laid over it.

    Brightness is compared in logarithms and colour in ratios, so that shadows drop out.
    """

    shape_error: float
    """How much of the sheet's edges and shading the photo lacks, from 0 to 1."""
    tone_error: float
    """The same if each part must also keep its contrast relative to the others."""
    extra: float
    """Edges in the photo where the sheet has none, over the sheet's own."""
    contrast: float
    """The photo's contrast over that of a usual print."""
    colour_error: float
    """What is left of the photo's colour after the sheet's, at a likely saturation and under any tint."""
    clash: float
    """The share of the sheet's content whose colour is plainly another."""
    colourfulness: float
    """The photo's. Near 0 for a print in black and white."""
    bare: float
    """The share of the sheet's white that is plain, bright paper in the photo too."""
    glare: float
    """The share of a cut-out that is burnt out in the photo, and so was not compared."""


def compare(alignment: Alignment, colour: Pixels) -> Look:
    """`colour` is the photo in RGB, at any size."""
    thumbnail = alignment.preview.thumbnail
    height, width = thumbnail.shape[:2]
    scale = colour.shape[1] / alignment.photo.size[0]
    to_photo = np.diag([scale, scale, 1]) @ bending.inverse(alignment.lie.homography) / [2 * width, 2 * height, 1]
    to_photo[:2] -= 0.5 * to_photo[2]
    to_photo[:, 2] += 0.5 * (to_photo[:, 0] + to_photo[:, 1])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid = cv2.warpPerspective(cv2.cvtColor(colour, cv2.COLOR_RGB2RGBA), to_photo, (2 * width, 2 * height), flags=flags)
    laid = cv2.resize(laid, (width, height), interpolation=cv2.INTER_AREA)
    laid, wanted = (cv2.GaussianBlur(image, (5, 5), 0.8) for image in (laid, thumbnail))
    sheet, photo = _opponents(wanted, _BLACK), _opponents(laid, 0.01)
    # Near the sheet's edge the photo shows whatever lies around it.
    inside = cv2.erode(laid[..., 3].copy(), np.ones((5, 5), np.uint8), borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    seen, glare = inside == 255, 0.0
    if alignment.preview.is_cut_out:
        burnt = _glare(sheet[0], photo[0], seen)
        seen, glare = seen & ~burnt, float(burnt.mean())
    mask = seen.astype(np.float32)
    around = blur(mask, box(5)) + np.float32(1e-6)
    bands = [(log - blur(log * mask, box(5)) / around) * mask for log in (np.log(sheet[0]), np.log(photo[0]))]
    return Look(*_shapes(*bands), *_colours(sheet, photo, seen), _bare(sheet[0], photo[0], bands[1], seen), glare)


def _glare(sheet: Array, photo: Array, seen: Array) -> Array:
    """Where the photo is burnt out, if that is a patch on paper that is dimmer elsewhere. Both are brightnesses."""
    burnt: Array = photo > 0.975
    if not 0 < np.count_nonzero(burnt) < 0.4 * burnt.size:
        return np.zeros_like(burnt)
    paper = photo[seen & (sheet > 0.97)]
    return burnt & (2 * np.count_nonzero(paper < 0.92) > len(paper))


@kernel
def _bare(sheet: Array, photo: Array, band: Array, seen: Array) -> float:
    brightest, white, paper = float32(0), 0, 0
    for y in range(seen.shape[0]):
        for x in range(seen.shape[1]):
            brightest = max(brightest, photo[y, x])
    for y in range(seen.shape[0]):
        for x in range(seen.shape[1]):
            is_white = seen[y, x] & (sheet[y, x] > 0.97)
            white += is_white
            paper += is_white & (abs(band[y, x]) < 0.015) & (photo[y, x] > 0.7 * brightest)
    return paper / max(1, white)


@kernel
def _opponents(image: Pixels, black: float) -> Array:
    """Brightness, and red against green and yellow against blue as shares of it."""
    out = np.empty((3, image.shape[0], image.shape[1]), np.float32)
    floor = float32(255 * black / (1 - black))
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            red, green, blue = float32(image[y, x, 0]), float32(image[y, x, 1]), float32(image[y, x, 2])
            light = float32(0.3) * red + float32(0.59) * green + float32(0.11) * blue
            share = float32(3) / (red + green + blue + float32(3) * floor)
            out[0, y, x] = (light + floor) / (float32(255) + floor)
            out[1, y, x] = float32(0.707) * (red - green) * share
            out[2, y, x] = float32(0.408) * (red + green - blue - blue) * share
    return out


@kernel
def _shapes(sheet: Array, photo: Array) -> tuple[float, float, float, float]:
    """Correlates block by block. A faint edge counts nearly as much as a strong one."""
    sums = np.zeros((3, sheet.shape[0] // _BLOCK + 2, sheet.shape[1] // _BLOCK + 2), np.float32)
    for y in range(sheet.shape[0]):
        for x in range(sheet.shape[1]):
            a, b, row, column = sheet[y, x], photo[y, x], y // _BLOCK, x // _BLOCK
            sums[0, row, column] += a * a
            sums[1, row, column] += b * b
            sums[2, row, column] += a * b
    own, theirs, cross = sums[0].ravel(), sums[1].ravel(), sums[2].ravel()
    knee = max(0.1 * own.mean(), _BLOCK**2 * 0.004**2)
    total = shape = log_gain = agreeing = 1e-6
    for i in range(len(own)):
        weight, likeness = own[i] / (own[i] + knee), cross[i] / np.sqrt(own[i] * theirs[i] + 1e-12)
        total, shape = total + weight, shape + weight * (1 - max(likeness, 0))
        if likeness > 0.6:
            weight *= likeness**4
            agreeing, log_gain = agreeing + weight, log_gain + weight * np.log(cross[i] / own[i])
    gain = np.exp(log_gain / agreeing) if agreeing > 0.01 else 1.0
    tone = extra = 0.0
    for i in range(len(own)):
        found = theirs[i] / gain**2
        tone += own[i] / (own[i] + knee) * min(1, (own[i] + found - 2 * cross[i] / gain) / (own[i] + found + 1e-9))
        extra += max(0, found - 3 * own[i] - knee) / (found + 3 * knee)
    return shape / total, tone / total, extra / total, gain


@kernel
def _colours(sheet: Array, photo: Array, seen: Array) -> tuple[float, float, float]:
    """Fits the photo's colour as a tint plus a saturation times the sheet's."""
    values, count = np.empty((7, seen.size), np.float32), 0
    for y in range(seen.shape[0]):
        for x in range(seen.shape[1]):
            if seen[y, x] and photo[0, y, x] < 0.96:
                for axis in range(2):
                    values[axis, count], values[2 + axis, count] = sheet[1 + axis, y, x], photo[1 + axis, y, x]
                values[4, count] = min(1, photo[0, y, x] * 4)  # the dark has little colour but noise
                values[5, count], values[6, count] = min(1, (1.002 - sheet[0, y, x]) * 25), 1
                count += 1
    own_red, own_yellow, red, yellow = values[0], values[1], values[2], values[3]
    light, content, trust = values[4], values[5], values[6]
    tint_red = tint_yellow = mean_red = mean_yellow = saturation = float32(0)
    for _ in range(3):
        total = mean_red = mean_yellow = mean_own_red = mean_own_yellow = cross = energy = float32(1e-6)
        for i in range(count):
            w = trust[i] * light[i] * (float32(4) - float32(3) * content[i])  # white paper tells the tint best
            total, mean_red, mean_yellow = total + w, mean_red + w * red[i], mean_yellow + w * yellow[i]
            mean_own_red, mean_own_yellow = mean_own_red + w * own_red[i], mean_own_yellow + w * own_yellow[i]
            cross += w * (red[i] * own_red[i] + yellow[i] * own_yellow[i])
            energy += w * (own_red[i] * own_red[i] + own_yellow[i] * own_yellow[i])
        cross -= (mean_red * mean_own_red + mean_yellow * mean_own_yellow) / total
        energy -= (mean_own_red * mean_own_red + mean_own_yellow * mean_own_yellow) / total
        saturation = float32(min(max(cross / (abs(energy) + 1e-4), 0.65), 1.5))
        tint_red = (mean_red - saturation * mean_own_red) / total
        tint_yellow = (mean_yellow - saturation * mean_own_yellow) / total
        mean_red, mean_yellow = mean_red / total, mean_yellow / total
        for i in range(count):  # a thumb must not set the tint
            x, y = red[i] - tint_red - saturation * own_red[i], yellow[i] - tint_yellow - saturation * own_yellow[i]
            trust[i] = float32(0.003) / (float32(0.003) + x * x + y * y)
    whole = error = clash = colourful = float32(1e-6)
    for i in range(count):
        w, x, y = light[i] * content[i], red[i] - tint_red, yellow[i] - tint_yellow
        own_x, own_y = saturation * own_red[i], saturation * own_yellow[i]
        miss, stronger = _length(x - own_x, y - own_y), max(_length(x, y), _length(own_x, own_y))
        whole, error = whole + w, error + w * min(miss, float32(0.15) + float32(0.3) * miss)
        # Printers and cameras change saturation a lot and hue a little.
        along = (x * own_x + y * own_y) / (own_x * own_x + own_y * own_y + float32(1e-6))
        along = min(max(along, float32(0.5)), float32(1.8))
        clash += w * float32(_length(x - along * own_x, y - along * own_y) > float32(0.045) + float32(0.38) * stronger)
        colourful += w * _length(red[i] - mean_red, yellow[i] - mean_yellow)
    return error / whole, clash / whole, colourful / whole


@inner
def _length(x: float, y: float) -> float:
    """As `hypot`, which does not vectorise."""
    return float32(np.sqrt(x * x + y * y))
