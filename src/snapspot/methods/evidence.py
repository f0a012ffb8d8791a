"""What a photo says about one aligned sheet, and the rules that decide. docs/confirmation.md gives their reasons."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from snapspot.geometry import bending, placement
from snapspot.media.photo import Photo
from snapspot.vision import cells, colour, ink, strokes
from snapspot.vision.alignment import FOUND, Alignment
from snapspot.vision.preview import THUMBNAIL_SIDE


@dataclass
class Evidence:
    """Each measurement is made when a rule first asks for it."""

    sheet: int
    alignment: Alignment
    photo: Photo

    @cached_property
    def agreement(self) -> float:
        """The share of the cells in view that were found."""
        return np.count_nonzero(self.alignment.cells[:, cells.SCORE] >= FOUND) / len(self.alignment.cells)

    @cached_property
    def detail(self) -> float:
        """How many whole cells of more than a lone edge were found: a measure of area, not of points."""
        found = self.alignment.cells[self.alignment.cells[:, cells.SCORE] >= FOUND]
        sureness = np.minimum((found[:, cells.SCORE] - FOUND) / 0.15 + 0.3, 1)
        return float(sureness @ np.minimum(found[:, cells.CORNER] * 3, 1)) * (self.alignment.stride / cells.CELL) ** 2

    @cached_property
    def bend(self) -> float:
        """How far the sheet is from flat: the root mean square, in thousandths of its longer side."""
        bends = self.alignment.anchors[bending.BEND_X :]
        return 1000 * math.sqrt(np.vdot(bends, bends) / bends.shape[1]) / max(self.alignment.preview.size)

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
    def objection(self) -> str | None:
        """Why this is not the sheet in the photo, if it is not."""
        if self.agreement < 0.3:
            return "only a part of it agrees with the photo"
        return self._objection_to_page() if self.alignment.preview.is_page else self._objection_to_picture()

    def _objection_to_page(self) -> str | None:
        if self.agreement < 0.45 or self.reading.typical < 0.75:
            return "only a part of it agrees with the photo"
        found = self.strokes
        if found.inked < 12:
            return "too little of it is in view"
        if found.likeness < 0.7 and self.reading.typical < (0.84 if self.bend < 3 else 0.9):
            return "it has other print than the photo"
        along, across = found.drift
        if along > 0.25 and across < 0.3 and along > 1.3 * (across + 0.05):
            return "it has the same words in other type"
        slack = max(0, self.bend - 2.5)
        if found.surely_missing > min(3, 0.04 * found.inked) + min(0.9 * slack, 0.06 * found.inked):
            return "it has other print than the photo"
        if found.missing > 3.5 + found.inked * min(0.03 * slack, 0.18):
            return "it has other print than the photo"
        return None

    def _objection_to_picture(self) -> str | None:
        if (self.detail < 18 or self.agreement < 0.5) and self.look.shape_error > 0.2:
            return "its shape differs"
        return None

    @property
    def confidence(self) -> float:
        return 0.9

    @property
    def score(self) -> float:
        return self.agreement * (1 - math.exp(-self.detail / 4 - 0.5))

    def covers(self, other: "Evidence") -> bool:
        """Whether both claim the same part of the photo."""
        own, theirs = self.alignment.footprint, other.alignment.footprint
        shared = cv2.intersectConvexConvex(own, theirs)[0]
        return bool(shared > 0.5 * min(placement.area(own), placement.area(theirs)))

    def beats(self, other: "Evidence") -> bool:
        """Whether the photo favours this sheet where the two differ."""
        if not self.alignment.preview.is_page and not other.alignment.preview.is_page:
            a, b = self.look, other.look
            return b.shape_error > 1.5 * a.shape_error + 0.01 or b.colour_error > 1.5 * a.colour_error + 0.005
        ahead = ink.lead(self.reading, other.reading)
        return ahead >= 1 and ahead > 2 * ink.lead(other.reading, self.reading)
