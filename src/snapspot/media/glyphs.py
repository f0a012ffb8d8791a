"""The loops over a page's characters: reading them from PDFium, checking that they show, and joining them.

Boxes are left, top, right and bottom, in pixels of the rendered page.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.compiled import kernel

Getter: TypeAlias = Callable[..., Any]

SHOWN, ON_PLAIN, ON_BLACK, HIDDEN = 0, 1, 2, 3
DARK = 90
_FLAT = 24
_SPACE, _NEWLINE, _JOIN, _HYPHEN = 32, 10, 31, 45
_LINE_END_HYPHEN = 2
_UNSPACED_PIECE = 3


@kernel
def read(
    text_page: int, count: int, get_code: Getter, get_box: Getter, get_angle: Getter, to_pixels: Array
) -> tuple[Array, Array, Array]:
    """Each character's code (0 or white space if it has no ink), box, and quarter turns clockwise from upright."""
    codes, boxes, turns = np.zeros(count, np.uint32), np.zeros((count, 4), np.float32), np.zeros(count, np.uint8)
    page_angle = np.arctan2(to_pixels[1, 0], to_pixels[0, 0])
    edges = np.zeros(4)
    at = np.intp(edges.ctypes.data)
    for i in range(count):
        code = get_code(text_page, i)
        if code in (10, 13):
            codes[i] = _NEWLINE
        elif code in (9, 32, 0xA0, 0x3000) or 0x2000 <= code <= 0x200A:
            codes[i] = _SPACE
        elif (32 < code < 0x110000 or code == _LINE_END_HYPHEN) and get_box(text_page, i, at, at + 8, at + 16, at + 24):
            codes[i] = code
            turns[i] = round((get_angle(text_page, i) + page_angle) / (np.pi / 2)) % 4
            for axis in range(2):
                a, b, c = to_pixels[axis, 0], to_pixels[axis, 1], to_pixels[axis, 2]
                one, other = a * edges[0] + b * edges[2] + c, a * edges[1] + b * edges[3] + c
                boxes[i, axis], boxes[i, axis + 2] = min(one, other), max(one, other)
    return codes, boxes, turns


@kernel
def has_ink(code: int) -> bool:
    return code > _SPACE or code == _LINE_END_HYPHEN


@kernel
def type_sizes(codes: Array, boxes: Array) -> Array:
    """For each character, the largest glyph near it on its line: about the height of a capital."""
    sizes = np.zeros(len(codes), np.float32)
    for i in range(len(codes)):
        for step in (-1, 1):
            for j in range(i, i + 6 * step, step):
                if j < 0 or j >= len(codes) or codes[j] == _NEWLINE:
                    break
                sizes[i] = max(sizes[i], boxes[j, 2] - boxes[j, 0], boxes[j, 3] - boxes[j, 1])
    return sizes


@kernel
def _is_flat(pixels: Pixels, left: float, top: float, right: float, bottom: float, ceiling: int) -> bool:
    """Whether the pixels that a box touches are no lighter than `ceiling` or, if that is white, of one colour."""
    for channel in range(pixels.shape[2]):
        low, high = 255, 0
        for y in range(int(max(0.0, top)), int(min(pixels.shape[0], bottom + 1))):
            for x in range(int(max(0.0, left)), int(min(pixels.shape[1], right + 1))):
                low, high = min(low, int(pixels[y, x, channel])), max(high, int(pixels[y, x, channel]))
                if high > ceiling or (ceiling == 255 and high - low > _FLAT):
                    return False
    return True


@kernel
def _is_on_black(pixels: Pixels, x: float, y: float, side: float) -> bool:
    """Whether the point lies in a solid dark square, wider than any stroke of the type."""
    for up in (0.5, 0.0, 1.0):
        for back in (0.5, 0.0, 1.0):
            left, top = x - back * side, y - up * side
            if _is_flat(pixels, left, top, left + side, top + side, DARK):
                return True
    return False


@kernel
def looks(pixels: Pixels, codes: Array, boxes: Array, sizes: Array) -> Array:
    """What the rendered page shows in each character's place. A grey page comes with one channel."""
    found = np.full(len(codes), SHOWN, np.uint8)
    for i in range(len(codes)):
        if not has_ink(codes[i]):
            continue
        left, top, right, bottom = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]
        x, y = (left + right) / 2, (top + bottom) / 2
        if not (0 <= x < pixels.shape[1] and 0 <= y < pixels.shape[0]):
            found[i] = HIDDEN
            continue
        plain = _is_flat(pixels, left - 1, top - 1, right + 1, bottom + 1, 255)
        if pixels[int(y), int(x), 0] <= DARK and (plain or _is_on_black(pixels, x, y, max(2.0, 0.55 * sizes[i]))):
            found[i] = HIDDEN if plain else ON_BLACK
        elif plain:
            found[i] = ON_PLAIN
    # One blank character among inked ones is OCR's text lying a little off the scan. Two or more were covered.
    plain_ones = found == ON_PLAIN
    for i in range(len(codes)):
        if not plain_ones[i]:
            continue
        before, after = i > 0 and has_ink(codes[i - 1]), i + 1 < len(codes) and has_ink(codes[i + 1])
        covered = (before and plain_ones[i - 1]) or (after and plain_ones[i + 1]) or not (before or after)
        found[i] = HIDDEN if covered else SHOWN
    return found


@kernel
def _is_unspaced(code: int) -> bool:
    """Thai, Lao, Chinese and Japanese."""
    return 0x0E00 <= code < 0x0F00 or 0x3000 <= code < 0xA000


@kernel
def _gap(boxes: Array, i: int, run: Array, axis: int) -> float:
    return float(max(boxes[i, axis] - run[axis + 2], run[axis] - boxes[i, axis + 2]))


@kernel
def join(codes: Array, boxes: Array, turns: Array, sizes: Array) -> tuple[Array, Array, Array, Array, Array]:
    """Joins characters into words and words into runs, which end at a line's end or a wide gap.

    Returns the text's codes; each run's box and the way it reads, in quarter turns; and each word's
    sums of x, y and 1 over its characters, and its run.
    """
    text, length = np.empty(3 * len(codes), np.uint32), 0
    runs, ways, run_count = np.empty((len(codes), 4), np.float32), np.zeros(len(codes), np.int64), 0
    centres, run_of, word_count = np.zeros((len(codes), 3), np.float32), np.empty(len(codes), np.int64), 0
    last, spaced, unspaced = -1, False, 0
    for i in range(len(codes)):
        code = codes[i]
        if not has_ink(code):
            spaced = spaced or code != 0
            continue
        x, y = (boxes[i, 0] + boxes[i, 2]) / 2, (boxes[i, 1] + boxes[i, 3]) / 2
        separator = _NEWLINE
        if last >= 0 and turns[i] == turns[last]:
            size, run, way = max(sizes[i], sizes[last]), runs[run_count - 1], ways[run_count - 1]
            is_second = length == 1 or text[length - 2] == _NEWLINE
            is_below = _gap(boxes, i, run, way % 2) < -0.3 * size < _gap(boxes, i, run, 1 - way % 2) < 0.5 * size
            if is_second and is_below and _is_unspaced(code):
                way = (way + 1) % 4  # Upright characters in a vertical line.
            along, stray = _gap(boxes, i, run, way % 2), _gap(boxes, i, run, 1 - way % 2)
            if along < 1.25 * size and stray < (0.05 if spaced and not is_second else 0.4) * size:
                ways[run_count - 1] = way
                separator = _SPACE if spaced else _JOIN if unspaced >= _UNSPACED_PIECE and _is_unspaced(code) else 0
        if separator == _NEWLINE:
            runs[run_count], ways[run_count] = boxes[i], turns[i]
            run_count += 1
        else:
            for axis in range(2):
                runs[run_count - 1, axis] = min(runs[run_count - 1, axis], boxes[i, axis])
                runs[run_count - 1, axis + 2] = max(runs[run_count - 1, axis + 2], boxes[i, axis + 2])
        if separator:
            if last >= 0:
                text[length] = separator
                length += 1
            run_of[word_count] = run_count - 1
            word_count, unspaced = word_count + 1, 0
        text[length] = _HYPHEN if code == _LINE_END_HYPHEN else code
        length += 1
        centres[word_count - 1, 0] += x
        centres[word_count - 1, 1] += y
        centres[word_count - 1, 2] += 1
        unspaced += _is_unspaced(code)
        last, spaced = i, False
    return text[:length], runs[:run_count], ways[:run_count], centres[:word_count], run_of[:word_count]
