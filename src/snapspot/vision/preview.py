"""The picture of a sheet that an index keeps, to confirm a match against and to show.

Black print on white is kept as four greys, which is a third the size of a JPEG and quicker to read.
Anything else is a JPEG.
"""

import struct
from functools import cached_property

import cv2
import numpy as np
import zstandard

from snapspot.arrays import Array, Pixels
from snapspot.vision.pyramid import halve

PAGE_SIDE = 1000
PICTURE_SIDE = 320
THUMBNAIL_SIDE = 80
UNREADABLE_SIDE = 224
"""Ten-point type on A4 is under three pixels tall at this size."""

_HEADER = struct.Struct("<cHH")
_FOUR_GREYS, _JPEG = b"4", b"J"
_SHIFTS = np.arange(0, 8, 2, dtype=np.uint8)
_UNPACKED = (((np.arange(256, dtype=np.uint8)[:, None] >> _SHIFTS) & 3) * 85).view(np.uint32).ravel()


def to_grey(pixels: Pixels) -> Pixels:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def shrink(pixels: Pixels, side: float) -> Pixels:
    """`pixels` with its longer side no more than `side`."""
    height, width = pixels.shape[:2]
    scale = side / max(height, width)
    if scale >= 1:
        return pixels
    size = max(1, round(width * scale)), max(1, round(height * scale))
    # Area averaging is quick only by whole factors.
    factor = int(1 / scale + 0.4)
    if factor > 1:
        pixels = cv2.resize(pixels, (size[0] * factor, size[1] * factor), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if factor > 1 else cv2.INTER_LINEAR)


def is_paper(grey: Pixels) -> bool:
    """Whether a picture is large and mostly one flat tone with fine print on it, as a scanned page is."""
    if max(grey.shape) < 700:
        return False
    sample = grey[::4, ::4]
    ground = int(np.median(sample))
    return bool(np.mean(cv2.absdiff(sample, np.full_like(sample, ground)) < 24) > 0.55)


class Preview:
    """A stored picture, decoded on first use."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._kind, width, height = _HEADER.unpack_from(data)
        self.size: tuple[int, int] = width, height
        self._levels: dict[tuple[int, bool], Pixels] = {}

    @classmethod
    def of(cls, pixels: Pixels, is_pdf: bool, readable: bool = True) -> "Preview":
        """The preview of a sheet. Unless `readable`, it is too small to read body text from."""
        side = max(pixels.shape[:2])
        if not readable:
            pixels = shrink(pixels, UNREADABLE_SIDE)
        elif side <= PAGE_SIDE and not is_pdf and not is_paper(to_grey(pixels)):
            pixels = shrink(pixels, max(PICTURE_SIDE, side / 2))
        height, width = pixels.shape[:2]
        if max(height, width) >= 700 and _is_plain_print(pixels):
            return cls(_HEADER.pack(_FOUR_GREYS, width, height) + _pack(to_grey(pixels)))
        stored = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        jpeg = cv2.imencode(".jpg", stored, [cv2.IMWRITE_JPEG_QUALITY, 70, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1]
        return cls(_HEADER.pack(_JPEG, width, height) + jpeg.tobytes())

    @property
    def is_plain_print(self) -> bool:
        return bool(self._kind == _FOUR_GREYS)

    @property
    def is_page(self) -> bool:
        """Whether it is kept large enough to compare words."""
        return max(self.size) >= 700

    def level(self, zoom: int, soft: bool = True) -> Pixels:
        """Grey, `zoom` times smaller, a power of two; if `soft`, about as blurred as a sharp photo is."""
        if (zoom, soft) not in self._levels:
            if soft:
                level = cv2.GaussianBlur(self.level(zoom, False), (3, 3), 0.55)
            else:
                level = self.grey if zoom == 1 else halve(self.level(zoom // 2, False))
            self._levels[zoom, soft] = level
        return self._levels[zoom, soft]

    @cached_property
    def thumbnail(self) -> Pixels:
        """RGB, about 80 pixels long."""
        return shrink(self.colour, THUMBNAIL_SIDE)

    @cached_property
    def grey(self) -> Pixels:
        if not self.is_plain_print:
            return self._decode(cv2.IMREAD_GRAYSCALE)
        width, height = self.size
        packed = np.frombuffer(zstandard.decompress(self.data[_HEADER.size :]), np.uint8)
        return _UNPACKED.take(packed).view(np.uint8)[: width * height].reshape(height, width)

    @property
    def colour(self) -> Pixels:
        """RGB."""
        if self.is_plain_print:
            return cv2.cvtColor(self.grey, cv2.COLOR_GRAY2RGB)
        return self._decode(cv2.IMREAD_COLOR_RGB)

    def _decode(self, flags: int) -> Pixels:
        return np.asarray(cv2.imdecode(np.frombuffer(self.data, np.uint8, offset=_HEADER.size), flags))


def _is_plain_print(pixels: Pixels) -> bool:
    """Whether four greys lose next to nothing."""
    small = shrink(pixels, max(pixels.shape[:2]) // 4)
    if small.ndim == 3 and np.mean(np.ptp(small, axis=2) > 24) > 0.01:
        return False
    return bool(np.mean(cv2.dilate(to_grey(small), np.ones((5, 5), np.uint8)) < 245) < 0.02)


def _pack(grey: Pixels) -> bytes:
    levels: Array = np.zeros(-(-grey.size // 4) * 4, np.uint8)
    levels[: grey.size] = cv2.convertScaleAbs(grey, alpha=1 / 85).ravel()
    packed = levels[0::4] | levels[1::4] << 2 | levels[2::4] << 4 | levels[3::4] << 6
    return zstandard.compress(packed.tobytes(), 1)
