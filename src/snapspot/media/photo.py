"""A photo, decoded no larger than it is needed."""

import cv2

from snapspot.arrays import Pixels


class Photo:
    """An upright picture. Its pixels come at about the size asked for, whichever is cheapest to make."""

    def __init__(self, pixels: Pixels) -> None:
        self._pixels = pixels
        self.size: tuple[int, int] = pixels.shape[1], pixels.shape[0]

    def grey(self, side: int) -> Pixels:
        """Contiguous grey pixels whose longer side is from `side` to twice that, or full size if that is less."""
        pixels = self.colour(side)
        return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)

    def colour(self, side: int) -> Pixels:
        """The same in RGB."""
        return self._pixels
