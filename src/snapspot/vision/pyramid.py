"""One picture at any scale.

Coordinates are continuous throughout: the first pixel covers 0 to 1, so a change of scale is a multiplication.
"""

from collections.abc import Callable

import cv2
import numpy as np

from snapspot.arrays import Pixels
from snapspot.vision.filters import halve


class Pyramid:
    """Grey pixels at a base size and its halvings. Scales are relative to the full-size picture."""

    def __init__(self, base: Pixels, full_side: int | None = None, decode: Callable[[int], Pixels] | None = None):
        """`decode(side)` gives the picture with at least that longer side, for when `base` is too small."""
        self.full_side = full_side or max(base.shape)
        self._decode = decode
        self._levels = [(base, max(base.shape) / self.full_side)]
        self.size = base.shape[1] / self._levels[0][1], base.shape[0] / self._levels[0][1]

    def level(self, scale: float, stretch: float = 1.0) -> tuple[Pixels, float]:
        """The smallest level of at least `scale`, or the largest there is, and its own scale.

        A level that falls short by no more than the factor `stretch` is preferred to decoding a larger one.
        """
        levels = self._levels
        if self._decode and levels[0][1] * stretch < min(scale, stretch * 0.99):
            larger = self._decode(round(min(scale / stretch, 1) * self.full_side))
            if larger.shape[0] > levels[0][0].shape[0]:
                levels.insert(0, (larger, max(larger.shape) / self.full_side))
        while levels[-1][1] >= 2 * scale and min(levels[-1][0].shape) >= 4:
            levels.append((halve(levels[-1][0]), levels[-1][1] / 2))
        return next((level for level in reversed(levels) if level[1] >= scale), levels[0])

    def view(self, scale: float, window: tuple[int, int, int, int] | None = None, stretch: float = 1.0) -> Pixels:
        """The picture at `scale`, or the `window` (left, top, width, height) of that."""
        pixels, own = self.level(scale * 0.95, stretch)
        left, top, width, height = window or (0, 0, *self.size_at(scale))
        step = own / scale
        to_level = np.array([[step, 0, (left + 0.5) * step - 0.5], [0, step, (top + 0.5) * step - 0.5]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(pixels, to_level, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def size_at(self, scale: float) -> tuple[int, int]:
        return max(1, round(self.size[0] * scale)), max(1, round(self.size[1] * scale))
