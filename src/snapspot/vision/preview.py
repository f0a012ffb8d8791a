"""The picture of a sheet that an index keeps, to confirm a match against and to show.

Print on white is kept as four greys (sixteen if it is pale), which is a third the size of a JPEG and quicker to read;
a small JPEG after them gives the ink its colour, if it has any. Anything else is a JPEG.
"""

import struct
from functools import cached_property

import cv2
import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.media import raster
from snapspot.media.jpeg import Jpeg
from snapspot.media.photo import Photo
from snapspot.media.raster import to_grey, to_rgb
from snapspot.vision import greys
from snapspot.vision.filters import halve, soften

PAGE_SIDE = 1000
PICTURE_SIDE = 320
THUMBNAIL_SIDE = 80
UNREADABLE_SIDE = 224
"""Ten-point type on A4 is under three pixels tall at this size."""

_HEADER = struct.Struct("<BHHI")
"""Bits for each grey, or 0 for a JPEG alone; width; height; the length of the greys."""
_IN_STRIPS = 128
"""Added to the bits since index format 2."""


def shrink(pixels: Pixels, side: float) -> Pixels:
    """`pixels` with its longer side no more than `side`."""
    height, width = pixels.shape[:2]
    scale = side / max(height, width)
    if scale >= 1:
        return pixels
    size = max(1, round(width * scale)), max(1, round(height * scale))
    # Area averaging is quick only by halves, so the rest is done first, by interpolation.
    halvings = int(0.5 - np.log2(scale))
    pixels = cv2.resize(pixels, (size[0] << halvings, size[1] << halvings), interpolation=cv2.INTER_LINEAR)
    return raster.halve(pixels, halvings)


class Preview:
    """A stored picture, decoded on first use."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        packing, width, height, length = _HEADER.unpack_from(data)
        self._in_strips, self._bits = divmod(packing, _IN_STRIPS)
        self.size: tuple[int, int] = width, height
        self._greys, self._jpeg = data[_HEADER.size : _HEADER.size + length], data[_HEADER.size + length :]
        self._levels: dict[tuple[int, bool], Pixels] = {}

    @classmethod
    def of(cls, pixels: Pixels, is_pdf: bool, readable: bool = True) -> "Preview":
        """The preview of a sheet. Unless `readable`, it is too small to read body text from."""
        side = max(pixels.shape[:2])
        if not readable:
            pixels = shrink(pixels, UNREADABLE_SIDE)
        elif side <= PAGE_SIDE and not is_pdf and not _is_paper(to_grey(pixels)):
            pixels = shrink(pixels, max(PICTURE_SIDE, side / 2))
        height, width = pixels.shape[:2]
        if max(height, width) >= 700 and _is_print(small := raster.halve(pixels, 3)):
            grey = to_grey(pixels)
            bits = 4 if _is_pale(grey) else 2
            packed, tints = greys.pack(grey, bits), _jpeg(small) if _tinted(small).any() else b""
            return cls(_HEADER.pack(_IN_STRIPS + bits, width, height, len(packed)) + packed + tints)
        return cls(_HEADER.pack(0, width, height, 0) + _jpeg(pixels))

    @cached_property
    def is_page(self) -> bool:
        """Whether it is print on plain paper, kept large enough to compare words."""
        return bool(self._bits) or _is_paper(self.grey)

    @property
    def is_print_alone(self) -> bool:
        """Whether it is a page without pictures or coloured areas."""
        return bool(self._bits)

    @property
    def has_four_greys(self) -> bool:
        return bool(self._bits == 2)

    @cached_property
    def is_cut_out(self) -> bool:
        """Whether it has a white margin, as a product's picture has."""
        white = cv2.inRange(self.thumbnail, (226, 226, 226), (255, 255, 255))
        rim = np.concatenate([white[0], white[-1], white[:, 0], white[:, -1]])
        return cv2.countNonZero(rim) > 0.45 * rim.size and cv2.countNonZero(white) > 0.12 * white.size

    @cached_property
    def has_colour(self) -> bool:
        """Whether more than a few words or a logo are in colour."""
        return bool(self._jpeg) and not self._bits and bool(np.mean(_tinted(self.thumbnail)) > 0.08)

    @cached_property
    def grey(self) -> Pixels:
        if not self._bits:
            return self._photo().grey(max(self.size))
        return greys.unpack(self._greys, self._bits, self.size, along_rows=not self._in_strips)

    def level(self, zoom: int, soft: bool = True) -> Pixels:
        """Grey, `zoom` times smaller, a power of two; if `soft`, about as blurred as a sharp photo is."""
        if (zoom, soft) not in self._levels:
            if soft:
                level = soften(self.level(zoom, False), 2)
            else:
                level = self.grey if zoom == 1 else halve(self.level(zoom // 2, False))
            self._levels[zoom, soft] = level
        return self._levels[zoom, soft]

    @property
    def colour(self) -> Pixels:
        """RGB."""
        if not self._bits:
            return self._photo().colour(max(self.size))
        if not self._jpeg:
            return to_rgb(self.grey)
        ink = 255 - self._photo().colour(max(self.size)).astype(np.float32)
        hues = cv2.resize((ink + 2) / (to_grey(ink)[..., None] + 2), self.size)
        return np.asarray(255 - np.minimum(hues * (255 - self.grey)[..., None], 255), np.uint8)

    @cached_property
    def thumbnail(self) -> Pixels:
        """RGB, `THUMBNAIL_SIDE` pixels long."""
        return to_rgb(
            shrink(self._photo().colour(3 * THUMBNAIL_SIDE // 2) if self._jpeg else self.grey, THUMBNAIL_SIDE)
        )

    def _photo(self) -> Photo:
        """A new one each time, so that only the pixels that searches need are kept."""
        return Photo(self._decoder)

    @cached_property
    def _decoder(self) -> Jpeg:
        return Jpeg(self._jpeg)


def _is_paper(grey: Pixels) -> bool:
    """Whether a picture is large and is mostly fine print on one flat tone, as a scanned page or a slide is."""
    if max(grey.shape) < 700 or min(grey.shape) < 3:
        return False
    sample = cv2.resize(grey, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_NEAREST)
    ground = int(np.median(sample[::4, ::4]))
    marked = (cv2.absdiff(sample, np.full_like(sample, ground)) > 24).view(np.uint8)
    solid = cv2.dilate(cv2.erode(marked, np.ones((4, 4), np.uint8)), np.ones((9, 9), np.uint8))
    fine = np.count_nonzero(marked > solid) / marked.size
    return bool(np.mean(marked) < 0.45 and fine > max(0.002, 0.15 * np.mean(marked)))


def _tinted(pixels: Pixels) -> Array:
    if pixels.ndim == 2:
        return np.zeros(pixels.shape, np.bool_)
    red, green, blue = cv2.split(pixels)
    return np.maximum(cv2.absdiff(red, green), cv2.absdiff(green, blue)) > 12


def _is_print(small: Pixels) -> bool:
    """Whether the paper between the strokes is white, or a pale grey, nearly everywhere."""
    paper = cv2.dilate(small, np.ones((3, 3), np.uint8))
    return bool(
        np.mean(_tinted(paper) & (to_grey(paper) > 150)) < 0.06
        and np.mean(to_grey(paper) < 190) < 0.015
        and np.median(paper) > 215
    )


def _is_pale(grey: Pixels) -> bool:
    """Whether more than a little of the print is too faint for four greys."""
    darkest = cv2.erode(cv2.erode(grey, np.ones((7, 1), np.uint8))[::4], np.ones((1, 7), np.uint8))[:, ::4].copy()
    return bool(np.count_nonzero((darkest > 150) & (darkest < 215)) > 0.15 * np.count_nonzero(darkest < 215))


def _jpeg(pixels: Pixels) -> bytes:
    stored = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", stored, [cv2.IMWRITE_JPEG_QUALITY, 70, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1].tobytes()
