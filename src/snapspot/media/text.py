"""A page's words and links, packed small for the index, and read back for a region."""

import json
import re
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import zstandard

from snapspot.answer import Link, Point
from snapspot.arrays import Array
from snapspot.media.bidi import runs_leftward
from snapspot.media.layout import reading_order

JOIN = "\x1f"
"""Parts two words with no space between them, as in Chinese, Japanese and Thai."""

_HEADER = struct.Struct("<IIIBf")
_GRID = 2048
_WORD = re.compile(f"[^ {JOIN}]+[ {JOIN}]?")


def pack(text: str, boxes: Array, turns: Array, places: Array, links: Sequence[Link], aspect: float) -> bytes:
    """Packs runs of words, one on each line of `text`.

    `boxes` are the runs' in fractions of the sheet, and `turns` say how each is turned, in quarter turns
    clockwise. `places` are the words' centres across their run's box, from 0 to 255.
    `aspect` is the sheet's width over its height.
    """
    words = text.encode()
    steps = np.diff(np.rint(boxes.clip(0, 1) * _GRID), axis=0, prepend=0).astype("<i2")
    usual_turn = np.bincount(turns, [len(line) for line in text.split("\n")][: len(turns)], minlength=1).argmax()
    parts = [
        _HEADER.pack(len(boxes), len(places), len(words), usual_turn, aspect),
        steps.view(np.uint8).T.tobytes(),  # Like bytes together, to compress better.
        turns.astype(np.uint8).tobytes(),
        places.astype(np.uint8).tobytes(),
        words,
        json.dumps([[link.url, *link.box] for link in links]).encode(),
    ]
    return zstandard.compress(b"".join(parts), 3)


def text_in(packed: bytes | None, region: Sequence[Point] | Array) -> tuple[str, tuple[Link, ...]]:
    """The words whose centres are in a convex region, in reading order, and the links likewise."""
    polygon = np.asarray(region, np.float64)
    if not packed or len(polygon) < 3:
        return "", ()
    data = zstandard.decompress(packed)
    run_count, word_count, text_length, turn, aspect = _HEADER.unpack_from(data)
    ends = np.cumsum([_HEADER.size, 8 * run_count, run_count, word_count, text_length])
    _, steps, turns, places, text, tail = np.split(np.frombuffer(data, np.uint8), ends)
    links = _links_in(json.loads(tail.tobytes()), polygon)
    if not run_count:
        return "", links
    boxes = steps.reshape(8, -1).T.copy().view("<i2").cumsum(axis=0) / _GRID
    lines = text.tobytes().decode()
    runs = [_WORD.findall(line) for line in lines.split("\n")]
    counts = np.array([len(run) for run in runs])

    run_of = np.repeat(np.arange(run_count), counts)
    shares = np.full((word_count, 2), 0.5)
    shares[np.arange(word_count), turns[run_of] % 2] = places / 255
    inside = _contains(polygon, boxes[run_of, :2] + shares * (boxes[run_of, 2:] - boxes[run_of, :2])).tolist()
    seen = iter(inside)
    shown = ["".join([word for word in run if next(seen)]).replace(JOIN, "").rstrip() for run in runs]

    mirrored = bool(runs_leftward(np.frombuffer(lines.encode("utf-32-le"), "<u4")).mean() > 1 / 3)
    rows = reading_order(_levelled(boxes * (aspect, 1, aspect, 1), turn, mirrored), counts, turns == turn)
    texts = (" ".join(shown[run] for run in row if shown[run]) for row in rows)
    return "\n".join(filter(None, texts)), links


def _links_in(entries: list[list[Any]], polygon: Array) -> tuple[Link, ...]:
    links = [Link(url, (left, top, right, bottom)) for url, left, top, right, bottom in entries]
    centres = np.array([link.box for link in links]).reshape(-1, 2, 2).mean(axis=1)
    return tuple(link for link, inside in zip(links, _contains(polygon, centres), strict=True) if inside)


def _contains(polygon: Array, points: Array) -> Array:
    edges = np.roll(polygon, -1, axis=0) - polygon
    sides = edges[:, :1] * (points[:, 1] - polygon[:, 1:]) - edges[:, 1:] * (points[:, 0] - polygon[:, :1])
    return np.asarray((sides >= -1e-12).all(axis=0) | (sides <= 1e-12).all(axis=0))


def _levelled(boxes: Array, turn: int, mirrored: bool) -> Array:
    """The boxes on a page that is turned, and mirrored if need be, to read from left to right."""
    for _ in range(turn):
        boxes = boxes[:, [1, 2, 3, 0]] * (1, -1, 1, -1)
    return boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) if mirrored else boxes
