"""Print in four or sixteen greys, packed small.

A byte holds pixels that lie one above the other. So a letter is a run of bytes wherever it stands along its line, and
zstd finds it again.
"""

import cv2
import numpy as np
import zstandard

from snapspot.arrays import Array, Pixels
from snapspot.compiled import int32, kernel, uint16


def pack(grey: Pixels, bits: int) -> bytes:
    return zstandard.compress(_to_strips(np.ascontiguousarray(grey), bits).tobytes(), 3)


def unpack(data: bytes, bits: int, size: tuple[int, int], along_rows: bool = False) -> Pixels:
    """With `along_rows`, a byte holds pixels that follow one another, as in index format 1."""
    (width, height), packed = size, np.frombuffer(zstandard.decompress(data), np.uint8)
    if along_rows:
        pixels: Pixels = cv2.merge(list(_from_strips(packed[None], bits)))
        return pixels.ravel()[: width * height].reshape(height, width)
    return _from_strips(packed.reshape(-1, width), bits)[:height]


@kernel
def _to_strips(grey: Pixels, bits: int) -> Array:
    each, white = 8 // bits, uint16((1 << bits) - 1)
    strips = np.zeros((-(-len(grey) // each), grey.shape[1]), np.uint8)
    for y in range(len(grey)):
        row, strip, place = grey[y], strips[y // each], uint16(1 << y % each * bits)
        for x in range(len(row)):
            strip[x] |= uint16(row[x] * white + 127) // uint16(255) * place
    return strips


@kernel
def _from_strips(strips: Array, bits: int) -> Pixels:
    each, white = 8 // bits, (1 << bits) - 1
    grey = np.empty((len(strips) * each, strips.shape[1]), np.uint8)
    for y in range(len(grey)):
        row, strip, shift = grey[y], strips[y // each], y % each * bits & 7
        for x in range(len(row)):
            row[x] = (int32(strip[x]) >> shift & white & 15) * (255 // white & 255)
    return grey
