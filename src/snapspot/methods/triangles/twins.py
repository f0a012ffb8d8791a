"""Triangles with which to ask what else looks like the part of a page that is in view.

A photo that barely hit one page may have missed its twin. The page's own stored picture is sharp and square, and hits
every page that has the same passage, wherever on it.
"""

import numpy as np

from snapspot.arrays import Array
from snapspot.geometry import bending
from snapspot.vision import cells, codes, growth
from snapspot.vision.alignment import Alignment
from snapspot.vision.codes import Kind
from snapspot.vision.preview import PAGE_SIDE
from snapspot.vision.pyramid import Pyramid

_WINDOW = 140
_ZOOM = 2.0
"""That of the level at which pages are aligned."""


def triangles(aligned: Alignment, side: int) -> tuple[Array, Array, Array]:
    """As `Scan.triangles`, of the words around the best-held anchors, with a page `side` pixels long."""
    scale, anchors = side / min(max(aligned.preview.size), PAGE_SIDE), aligned.anchors
    places = anchors[: bending.SHEET_Y + 1]
    near = np.abs(places[:, None] - places[:, :: 1 + places.shape[1] // 24, None]).max(0) < _WINDOW / scale / 2
    centre = places[:, :: 1 + places.shape[1] // 24][:, (near @ anchors[bending.HOLD]).argmax()] * scale
    (left, width), (top, height) = (
        _span(at, start * scale, end * scale)
        for at, start, end in zip(centre.tolist(), aligned.lie.bounds[:2], aligned.lie.bounds[2:], strict=True)
    )
    image = Pyramid(aligned.preview.grey).view(scale, (left, top, width, height))
    point_sets, band = codes.detect(image, Kind.WORDS, 0)
    frames = codes.triangles(point_sets, Kind.WORDS)
    corners = (frames.reshape(-1, 2) + np.array([left, top], np.float32)) / np.float32(scale)
    placed = cells.centred_on(corners / _ZOOM)
    growth.predict(_ZOOM, placed, bending.thinned(anchors, 1), aligned.to_sheet)
    return band, frames, placed[:, cells.LOCAL : cells.LOCAL + 2].copy().reshape(frames.shape)


def _span(centre: float, start: float, end: float) -> tuple[int, int]:
    """The start and length of a window around `centre`, moved or cut to lie within the view."""
    length = max(1, min(_WINDOW, round(end - start)))
    return round(max(start, min(centre - length / 2, end - length))), length
