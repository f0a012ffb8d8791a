"""An aligned sheet read at its finest level, and two such sheets compared where they differ."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.compiled import kernel
from snapspot.geometry import bending
from snapspot.vision import cells, growth
from snapspot.vision.alignment import Alignment
from snapspot.vision.cells import CELL, CONTRAST, LOCAL, MEAN, SCORE, UNSEEN, X, Y
from snapspot.vision.filters import blur, gaussian, soften

_MOST_CELLS = 2600


@dataclass
class Reading:
    """The cells of an aligned sheet, scored at the finest level that the photo can show."""

    alignment: Alignment
    zoom: int
    level: Pixels
    """Softened to about the photo's sharpness."""
    cells: Array
    typical: float
    """The median score."""

    @property
    def agreeing(self) -> Array:
        """The cells that the photo bears out."""
        return self.cells.compress(self.cells[:, SCORE] > max(0.6, self.typical - 0.15), 0)

    @cached_property
    def photo(self) -> tuple[Pixels, float]:
        """A level with at least a pixel for each of the sheet's, if there is one, and its scale."""
        return self.alignment.photo.level(0.95 / (self.alignment.lie.magnification * self.zoom), stretch=1.15)

    @cached_property
    def _anchors(self) -> Array:
        """A flat page needs few, and each prediction visits them all."""
        aligned = self.alignment
        return bending.thinned(aligned.anchors, 1 + aligned.anchors.shape[1] // 64 if aligned.bend < 1 else 1)

    def lettered(self) -> int:
        """How many cells that agree hold more than dots. Darkness over contrast is free of the ink's paleness."""
        agreeing = self.agreeing
        return int(np.count_nonzero(255 - agreeing[:, MEAN] > 0.4 * agreeing[:, CONTRAST]))

    def survey(self, wanted: Array, good: float) -> None:
        growth.survey(
            self.level, float(self.zoom), *self.photo, wanted, self._anchors, self.alignment.to_sheet, good, 3
        )


def read(alignment: Alignment) -> Reading:
    zoom = 1
    left, top, right, bottom = alignment.box(1).tolist()
    while (
        zoom * alignment.lie.magnification < 0.72
        or (right - left) * (bottom - top) > 2 * _MOST_CELLS * (zoom * CELL) ** 2
    ):
        zoom *= 2
    sharp, box = alignment.preview.level(zoom, soft=False), alignment.box(zoom)
    level = soften(sharp, 3)
    reading = Reading(alignment, zoom, level, cells.inked(level, box, CELL, 9.0), 0.0)
    probe = reading.cells[:: 1 + len(reading.cells) // 24].copy()
    for sigma in (1.1, 1.8, None):
        reading.survey(probe, 0.0)
        typical = cells.typical_score(probe)
        if typical < reading.typical + 0.01:
            reading.level = level
            break
        reading.typical, level = typical, reading.level
        if typical > 0.915 or sigma is None:
            break
        reading.level = _blurred_within(sharp, box, sigma)
        cells.measure(reading.level, probe)
    if sigma != 1.1:
        reading.cells = cells.inked(reading.level, box, CELL, 7.0)
    reading.survey(reading.cells, reading.typical - 0.2)
    reading.cells = cells.seen(reading.cells)
    reading.typical = cells.typical_score(reading.cells)
    if len(reading.cells) and alignment.bend > 2:
        good = min(max(0.72, 1 - 2 * (1 - reading.typical) - 0.05), 0.84)
        growth.mend(reading.level, *reading.photo, reading.cells, good)
        reading.cells = cells.seen(reading.cells)
        reading.typical = cells.typical_score(reading.cells)
    return reading


def _blurred_within(sharp: Pixels, box: Array, sigma: float) -> Pixels:
    left, top, right, bottom = map(int, box.tolist())
    return blur(sharp, gaussian(2 * int(2.2 * sigma) + 1, sigma), (left - 24, top - 24, right + 24, bottom + 24))


def lead(first: Reading, second: Reading) -> float:
    """The number of `first`'s cells that the photo bears out while `second` has something else there, or nothing."""
    own = first.agreeing
    places, margin = own[:, LOCAL : LOCAL + 2], CELL * first.zoom * first.alignment.lie.magnification
    own = own[((places > margin) & (places < np.subtract(first.alignment.photo.size, margin))).all(1)]
    aligned = second.alignment
    theirs = _transfer(own, second.level, float(second.zoom), aligned.anchors, aligned.to_sheet)
    on_sheet = theirs[:, X] > 0
    own, theirs = own[on_sheet], theirs[on_sheet]
    cells.measure(second.level, theirs)
    second.survey(theirs, second.typical - 0.15)
    if first.level.shape == second.level.shape:
        # On one template, the very same place is the fairest, whatever `second`'s alignment made of it.
        twins = own.copy()
        cells.measure(second.level, twins)
        growth.rematch(second.level, *second.photo, twins)
        better = (twins[:, SCORE] > theirs[:, SCORE]) & (twins[:, CONTRAST] >= 2)
        theirs[better] = twins[better]
    seen = theirs[:, SCORE] > UNSEEN
    own_miss = 1 - own[seen, SCORE]
    their_miss = np.where(theirs[seen, CONTRAST] < 2, 1, 1 - theirs[seen, SCORE])
    # Two renderings of one page differ a little everywhere. Look-alikes differ a lot in a few places.
    gaps = np.sort(their_miss - own_miss)
    allowance = min(0.08, max(0.0, 2.5 * float(gaps[len(gaps) * 4 // 5]))) if len(gaps) else 0.0
    return float(np.clip((their_miss - allowance - 1.6 * own_miss - 0.04) / 0.08, 0, 1).sum())


@kernel
def _transfer(own: Array, level: Pixels, zoom: float, anchors: Array, to_sheet: Array) -> Array:
    """Cells of another sheet that lie on the same places in the photo. X is 0 where they would be off it."""
    out, local, to_photo = np.zeros_like(own), np.empty(6, np.float32), bending.inverse(to_sheet)
    for i in range(len(own)):
        x, y = wanted_x, wanted_y = bending.apply(to_sheet, own[i, LOCAL], own[i, LOCAL + 1])
        bending.locate(anchors, anchors.shape[1], to_photo, x, y, CELL * zoom, local)
        reached_x, reached_y = bending.apply(to_sheet, local[0], local[1])
        x, y = np.rint((x + wanted_x - reached_x) / zoom), np.rint((y + wanted_y - reached_y) / zoom)
        if CELL / 2 <= x <= level.shape[1] - CELL / 2 and CELL / 2 <= y <= level.shape[0] - CELL / 2:
            out[i, X], out[i, Y] = x, y
    return out
