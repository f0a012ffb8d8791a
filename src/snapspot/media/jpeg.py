"""The hot path: a JPEG decoded by libjpeg-turbo straight to a reduced size."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import suppress

import simplejpeg

from snapspot.arrays import Pixels
from snapspot.errors import TooLargeError
from snapspot.media.limits import MAX_JPEG_SCANS, MAX_PIXELS, check_picture
from snapspot.media.raster import halve

_MOST_HALVINGS = 3
_APP1, _BASELINE, _START_OF_SCAN = 0xE1, 0xC0, 0xDA
_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
_ORIENTATION, _SHORT = 0x0112, 3


class Jpeg:
    """Decodes a JPEG's pixels as they are stored, before any turning."""

    def __init__(self, data: bytes, max_pixels: int = MAX_PIXELS) -> None:
        self._data = data
        try:
            height, width, self._colour_space, _ = simplejpeg.decode_jpeg_header(data)
        except (ValueError, KeyError):
            from snapspot.media.pictures import open_image

            (width, height), self._colour_space = open_image(io.BytesIO(data), "JPEG").size, "unusual"
        check_picture(width, height, max_pixels)
        self.size: tuple[int, int] = width, height
        self.orientation, components, one_scan = 0, None, False
        for marker, start, end in _segments(data):
            if marker == _APP1 and data.startswith(b"Exif\0", start):
                self.orientation = self.orientation or _orientation_in(data[start + 6 : end])
            elif marker == _BASELINE:
                components = data[start + 5 : start + 6]
            elif marker == _START_OF_SCAN:
                one_scan = components == data[start : start + 1]
        if not one_scan and data.count(b"\xff\xda\0") > MAX_JPEG_SCANS:  # Each one is a pass over the whole picture.
            raise TooLargeError(f"the JPEG has more than {MAX_JPEG_SCANS} scans, which is the limit")

    def decode(self, halvings: int, colour: bool) -> Pixels:
        # Of the eighths that libjpeg offers, only the powers of two have SIMD code: 3/4 is slower than full size.
        in_decoder = min(halvings, _MOST_HALVINGS, min(self.size).bit_length() - 1)
        pixels = self._decode_quickly(in_decoder, colour)
        if pixels is None:
            from snapspot.media.pictures import decode_jpeg

            pixels = decode_jpeg(self._data, in_decoder)
        return halve(pixels, halvings - in_decoder)

    def _decode_quickly(self, halvings: int, colour: bool) -> Pixels | None:
        """None for CMYK and for any irregularity: Pillow tells the harmless ones from a truncated file."""
        if self._colour_space not in ("YCbCr", "Gray", "RGB"):
            return None
        colour = colour and self._colour_space != "Gray"
        width, height = (-(-side >> halvings) for side in self.size)
        try:
            pixels: Pixels = simplejpeg.decode_jpeg(
                self._data, "RGB" if colour else "GRAY", True, True, min_height=height, min_width=width
            )
        except ValueError:
            return None
        return pixels if colour else pixels[..., 0]


def _segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The marker, and the start and end of the content, of each segment up to the first scan's header."""
    at, marker = 2, 0
    while marker != _START_OF_SCAN and (found := _SEGMENT.search(data, at)):
        marker = found[1][0]
        at = found.start(2) + max(2, int.from_bytes(found[2]))
        yield marker, found.end(), at


def _orientation_in(exif: bytes) -> int:
    """Read here, because importing Pillow for it takes longer than finding the photo."""
    order = "<" if exif.startswith(b"II") else ">"
    with suppress(struct.error):  # Broken EXIF is common, and no reason to refuse the pixels.
        (directory,) = struct.unpack_from(order + "I", exif, 4)
        for entry in range(*struct.unpack_from(order + "H", exif, directory)):
            at = directory + 2 + 12 * entry
            tag, kind = struct.unpack_from(order + "HH", exif, at)
            if tag == _ORIENTATION:
                return int(struct.unpack_from(order + ("H" if kind == _SHORT else "I"), exif, at + 8)[0])
    return 1
