"""The photo's side of a search: where to look, and the triangles that are there."""

import math
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.compiled import inner, kernel
from snapspot.methods.triangles.rungs import Rung
from snapspot.vision import cells, codes, glance
from snapspot.vision.alignment import Alignment
from snapspot.vision.codes import Kind
from snapspot.vision.pyramid import Pyramid

_PITCH = 10.8
"""Pixels from line to line at which words are found best."""
_MOST_TRIANGLES = 3000
_AROUND = np.ones((3, 3), np.uint8)


class Scan:
    """Parts of the photo are given as masks over the tiles of `glance`."""

    def __init__(self, pyramid: Pyramid) -> None:
        self._pyramid = pyramid
        self._to_tiles = glance.SIDE / glance.TILE / pyramid.full_side
        self.spent = 0
        """The work done so far, in triangles."""

    @cached_property
    def _glance(self) -> Pixels:
        return self._pyramid.view(glance.SIDE / self._pyramid.full_side)

    @cached_property
    def _tiles(self) -> Array:
        return glance.busyness(self._glance)

    def text_side(self) -> float | None:
        """The size at which the photo's lines of text, if it plainly has some, suit `landmarks.words`."""
        pitch, prominence = glance.line_pitch(self._glance, self._tiles)
        if prominence < 25:  # the lines of a close-up show at half the size
            pitch, prominence = glance.wide_pitch(self._glance)
        return glance.SIDE * _PITCH / pitch if prominence > 25 else None

    def _window(self, rung: Rung) -> tuple[int, int, int, int]:
        width, height = self._pyramid.size_at(rung.side / self._pyramid.full_side)
        if not rung.window:
            return 0, 0, width, height
        x, y = width / 2, height / 2
        if rung.kind == Kind.WORDS:
            zoom = rung.side / glance.SIDE
            x, y = (zoom * at for at in glance.busiest(self._tiles, rung.window / zoom))
        left, top = (
            round(max(0, min(at - rung.window / 2, end - rung.window))) for at, end in ((x, width), (y, height))
        )
        return left, top, min(width, rung.window), min(height, rung.window)

    def triangles(self, rung: Rung, tiles: Array | None = None) -> tuple[Array, Array, Array]:
        """A rung's band, its triangles, and those in the full-size photo. `tiles` limits it to a part."""
        scale = rung.side / self._pyramid.full_side
        left, top, width, height = self._window(rung)
        tile = glance.TILE * rung.side / glance.SIDE
        if tiles is not None:
            x, y, across, down = cv2.boundingRect(tiles)
            left, top = max(0, round((x - 1) * tile)), max(0, round((y - 1) * tile))
            width, height = min(width - left, round((across + 2) * tile)), min(height - top, round((down + 2) * tile))
        image = self._pyramid.view(scale, (left, top, width, height), stretch=1.25)
        faintest = rung.faintest * (1.4 if rung.kind == Kind.PEAKS else 1)  # noise makes faint peaks
        point_sets, band = codes.detect(image, rung.kind, max(60, image.size // rung.spacing), faintest)
        frames = codes.triangles(point_sets, rung.kind, rung.thorough)
        corner = np.array([left, top], np.float32)
        if tiles is not None:
            frames = frames.compress(self.are_within(tiles, (frames + corner) / np.float32(scale)), 0)
        frames = np.ascontiguousarray(frames[:: 1 + len(frames) // _MOST_TRIANGLES])
        self.spent += len(frames) + image.size // 1000
        return band, frames, (frames + corner) / np.float32(scale)

    def are_within(self, tiles: Array, frames: Array) -> Array:
        """For triangles in the full-size photo."""
        return _are_within(tiles, frames, self._to_tiles)

    def beyond(self, rung: Rung, tiles: Array) -> Array:
        """Those of `tiles` that are not well inside a rung's window."""
        (left, top, width, height), tile = self._window(rung), glance.TILE * rung.side / glance.SIDE
        seen: Array = np.zeros_like(tiles)
        seen[round(top / tile) : round((top + height) / tile), round(left / tile) : round((left + width) / tile)] = 1
        return (tiles > cv2.erode(seen, _AROUND, iterations=2)).view(np.uint8)

    def tiles_under(self, footprints: Sequence[Array]) -> Array:
        covered = np.zeros(self._tiles.shape, np.uint8)
        for footprint in footprints:
            cv2.fillConvexPoly(covered, np.rint(footprint * self._to_tiles - 0.5).astype(np.int32), 1)
        return covered

    def extra_print(self, aligned: Alignment) -> Array | None:
        """Where a sheet is blank and the photo is about as busy as on its print, if that is a few lines' worth."""
        inked: Array = np.zeros(self._tiles.shape, np.uint8)
        reach = math.ceil(0.65 * cells.CELL * _mark(inked, aligned.cells, self._to_tiles) * self._to_tiles)
        near = cv2.dilate(inked, _AROUND, iterations=reach)
        margin = 2 + min(round(aligned.bend / 2), 4)  # the desk shows where paper curls away
        inside = cv2.erode(self.tiles_under([aligned.lie.footprint]), _AROUND, iterations=margin, borderValue=(0,))
        extra = (inside > near) & (self._tiles > 0.8 * cv2.mean(self._tiles, inked)[0])
        return cv2.dilate(extra.view(np.uint8), _AROUND, iterations=2) if np.count_nonzero(extra) >= 12 else None

    def unexplained(self, footprints: Sequence[Array], items: int, are_pages: bool) -> Array | None:
        """Where there is about as much detail as on the items found, if there is room for a fair part of another."""
        explained = self.tiles_under(footprints)
        busy = self._tiles > 0.6 * cv2.mean(self._tiles, explained)[0]
        if are_pages:  # another page is about as light as these, and a desk seldom is
            light = cv2.resize(self._glance, explained.shape[::-1], interpolation=cv2.INTER_LINEAR)
            busy &= cv2.dilate(light, _AROUND) > 0.62 * cv2.mean(light, explained)[0]
        rest = (busy & (cv2.dilate(explained, _AROUND) == 0)).view(np.uint8)
        rest = cv2.morphologyEx(rest, cv2.MORPH_OPEN, _AROUND)
        if np.count_nonzero(rest) < 0.25 * np.count_nonzero(busy & (explained > 0)) / items + 9:
            return None
        return cv2.dilate(rest, _AROUND)


@inner
def _tile_at(tiles: Array, x: float, y: float) -> tuple[int, int]:
    return min(max(int(y), 0), tiles.shape[0] - 1), min(max(int(x), 0), tiles.shape[1] - 1)


@kernel
def _are_within(tiles: Array, frames: Array, to_tiles: float) -> Array:
    within = np.empty(len(frames), np.bool_)
    for i in range(len(frames)):
        within[i] = tiles[_tile_at(tiles, frames[i, 0, 0] * to_tiles, frames[i, 0, 1] * to_tiles)]
    return within


@kernel
def _mark(tiles: Array, placed: Array, to_tiles: float) -> float:
    """Sets the tiles under cells. Gives the widest step in the photo from pixel to pixel of one, on the near side."""
    widest = 0.0
    for i in range(len(placed)):
        tiles[_tile_at(tiles, placed[i, cells.LOCAL] * to_tiles, placed[i, cells.LOCAL + 1] * to_tiles)] = 1
        for column in range(cells.LOCAL + 2, cells.LOCAL + 6):
            widest = max(widest, abs(placed[i, column]))
    return widest
