"""What a photo says about one aligned sheet."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from snapspot.geometry import placement
from snapspot.media.photo import Photo
from snapspot.vision import cells, colour, ink, strokes
from snapspot.vision.alignment import Alignment
from snapspot.vision.preview import THUMBNAIL_SIDE


@dataclass(eq=False)
class Evidence:
    """Each measurement is made when a rule first asks for it."""

    sheet: int
    alignment: Alignment
    photo: Photo
    votes: float
    """What the search said for the sheet, before any pixels were compared."""

    @cached_property
    def agreement(self) -> float:
        """The share of the cells in view that were found."""
        seen = self.alignment.cells
        weights = np.minimum(seen[:, cells.CONTRAST], 9)  # the faintest are easily lost in a photo
        return float(weights @ (seen[:, cells.SCORE] >= self.alignment.found) / weights.sum())

    @cached_property
    def detail(self) -> float:
        """How many whole cells of more than a lone edge were found: a measure of area, not of points."""
        found = self.alignment.cells[self.alignment.cells[:, cells.SCORE] >= self.alignment.found]
        sureness = np.minimum((found[:, cells.SCORE] - self.alignment.found) / 0.15 + 0.3, 1)
        return float(sureness @ np.minimum(found[:, cells.CORNER] * 3, 1)) * (self.alignment.stride / cells.CELL) ** 2

    @cached_property
    def reading(self) -> ink.Reading:
        return ink.read(self.alignment)

    @cached_property
    def strokes(self) -> strokes.Strokes:
        return strokes.compare(self.reading, lambda: self.photo.colour(300))

    @cached_property
    def look(self) -> colour.Look:
        sheet_side = max(self.alignment.preview.size) * self.alignment.magnification
        photo_side = 1.2 * THUMBNAIL_SIDE * max(self.photo.size) / sheet_side
        return colour.compare(self.alignment, self.photo.colour(max(1, round(photo_side))))

    @cached_property
    def texture(self) -> float:
        """Like `detail`, but of close matches rich in corners. Plain things meet in such cells by chance now and then,
        so it is discounted on sheets that have few.
        """
        seen = self.alignment.cells
        rich = seen[:, cells.CORNER] > 0.35
        close = np.clip((seen[:, cells.SCORE] - 0.72) / 0.12, 0, 1) @ rich
        discount = min(1, np.count_nonzero(rich) / len(rich) / 0.33) ** 2
        return float(close * discount) * (self.alignment.stride / cells.CELL) ** 2

    @cached_property
    def is_print(self) -> bool:
        """Whether the view is of print, not of a picture, which a page may have too."""
        preview = self.alignment.preview
        if not preview.is_page or preview.is_print_alone or self.agreement < 0.38:
            return preview.is_page
        return self.strokes.inked >= max(40, 0.25 * len(self.reading.cells))

    @property
    def score(self) -> float:
        """For ranking those that were refused."""
        return round(self.agreement * (1 - math.exp(-self.detail / 4 - 0.5)), 3)

    @cached_property
    def area(self) -> float:
        return placement.area(self.alignment.footprint)

    def covers(self, other: "Evidence") -> bool:
        """Whether both claim the same part of the photo."""
        smaller, larger = sorted((self, other), key=lambda one: one.area)
        footprint = smaller.alignment.footprint
        points = np.vstack([footprint.mean(0) + share * (footprint - footprint.mean(0)) for share in (0.2, 0.5, 0.8)])
        return bool(np.mean(np.abs(placement.project(larger.alignment.homography, points) - 0.5).max(1) < 0.5) > 0.6)
