"""Pictures as video codecs give them, in HEIC files too."""

from typing import TYPE_CHECKING, cast

import cv2
import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.media import raster

if TYPE_CHECKING:
    import av

LUMA_WEIGHTS = {1: (0.2126, 0.0722), 2: (0.299, 0.114), 5: (0.299, 0.114), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}
"""Of red and blue, by the number of the matrix in ITU-T H.273."""
FULL_RANGE = 2
SAMPLE_TYPES = {"yuv420p": "u1", "yuvj420p": "u1", "yuv420p10le": "<u2"}
"""For FFmpeg's formats that `Planes` takes."""


def planes_of(frame: "av.VideoFrame") -> list[Array]:
    """Views of the frame's own memory."""
    kind = SAMPLE_TYPES[frame.format.name]
    return [
        np.frombuffer(cast(bytes, plane), kind).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes
    ]


class Planes:
    """Luma, and chroma at half its size. Grey needs no conversion, and colour is converted after shrinking."""

    def __init__(self, planes: list[Array], matrix: int, full_range: bool) -> None:
        self._luma, *self._chroma = planes
        self.size = self._luma.shape[1], self._luma.shape[0]
        self._full_range = full_range
        red, blue = LUMA_WEIGHTS[matrix]
        from_blue, from_red = 2 * (1 - blue), 2 * (1 - red)
        to_green = np.array([from_blue * blue, from_red * red]) / (red + blue - 1)
        chroma = np.array([[0, from_red], to_green, [from_blue, 0]]) * (1 if full_range else 255 / 224)
        self._to_rgb = np.column_stack([np.ones(3), chroma, -128 * chroma.sum(axis=1)])

    def decode(self, halvings: int, colour: bool) -> Pixels:
        luma = _halved_bytes(self._luma, halvings)
        if not self._full_range:
            luma = cv2.addWeighted(luma, 255 / 219, luma, 0, -16 * 255 / 219)
        if not colour:
            return luma
        chroma = [cv2.resize(_halved_bytes(plane, halvings - 1), luma.shape[::-1]) for plane in self._chroma]
        return cv2.transform(cv2.merge([luma, *chroma]), self._to_rgb)


def _halved_bytes(plane: Array, halvings: int) -> Pixels:
    """From samples of 8 or 10 bits."""
    plane = raster.halve(plane, halvings)
    return np.ascontiguousarray(plane) if plane.itemsize == 1 else cv2.convertScaleAbs(plane, alpha=1 / 4)
