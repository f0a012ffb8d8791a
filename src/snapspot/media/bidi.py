"""Hebrew and Arabic in the order in which they are read.

PDFium gives them in that order or as they lie from left to right, depending on what wrote the file. So go by position.
"""

from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from snapspot.arrays import Array


class _Word(NamedTuple):
    place: float
    leftward: bool
    characters: list[int]


def runs_leftward(codes: Array) -> Array:
    """Which characters are right-to-left letters. Arabic digits are not."""
    letters = ((codes >= 0x590) & (codes < 0x900)) | ((codes >= 0xFB1D) & (codes < 0xFE00))
    digits = ((codes >= 0x660) & (codes < 0x66D)) | ((codes >= 0x6F0) & (codes < 0x6FA))
    return np.asarray((letters & ~digits) | ((codes >= 0xFE70) & (codes < 0xFEFD)))


def in_logical_order(codes: Array, boxes: Array, turns: Array, sizes: Array) -> tuple[Array, Array, Array, Array]:
    """The arguments of `glyphs.join`, put in order within each line, with one space after each word."""
    leftward = runs_leftward(codes)
    if not leftward.any():
        return codes, boxes, turns, sizes
    every, axes = np.arange(len(codes)), turns % 2
    along = (boxes[every, axes] + boxes[every, axes + 2]) * np.where(turns < 2, 1, -1)
    near, far = boxes[every, 1 - axes], boxes[every, 3 - axes]
    lines: list[list[_Word]] = []
    band = (np.inf, -np.inf)
    for start, end in pairwise([-1, *np.flatnonzero((codes == 32) | (codes == 10)).tolist(), len(codes)]):
        characters = [at for at in range(start + 1, end) if codes[at]]
        if not characters:
            continue
        letters = [at for at in characters if leftward[at]]
        if letters and along[letters[0]] < along[letters[-1]]:
            characters.reverse()
        low, high = near[characters].min(), far[characters].max()
        if min(high, band[1]) - max(low, band[0]) < 0.3 * min(high - low, band[1] - band[0]) or not lines:
            lines.append([])
            band = low, high
        lines[-1].append(_Word(along[characters[0]], bool(letters), characters))
    order, boxes = [], boxes.copy()
    for phrase, is_turned in (phrase for line in lines for phrase in _phrases(line)):
        order += [at for word in phrase for at in (*word.characters, -1)]
        if is_turned:  # Its start lies far from the word before. This bridges the gap, so that the line stays whole.
            own = boxes[[at for word in phrase for at in word.characters]]
            boxes[phrase[0].characters[0]] = *own[:, :2].min(axis=0), *own[:, 2:].max(axis=0)
    return np.where(np.array(order) < 0, np.uint32(32), codes[order]), boxes[order], turns[order], sizes[order]


def _phrases(line: list[_Word]) -> list[tuple[list[_Word], bool]]:
    """The line's phrases in the direction of most of its words. Those that run the other way are turned round."""
    leftward = 2 * sum(word.leftward for word in line) >= len(line)
    phrases = groupby(sorted(line, reverse=leftward), key=lambda word: word.leftward)
    return [(list(phrase)[:: 1 if way == leftward else -1], way != leftward) for way, phrase in phrases]
