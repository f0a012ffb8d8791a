"""What a photo says about one aligned sheet."""

import math
from dataclasses import dataclass
from functools import cached_property

from snapspot.arrays import Array
from snapspot.compiled import kernel
from snapspot.geometry import bending
from snapspot.media.photo import Photo
from snapspot.vision import cells, colour, ink, strokes
from snapspot.vision.alignment import Alignment
from snapspot.vision.preview import THUMBNAIL_SIDE


@dataclass(eq=False)
class Evidence:
    """A costly measurement is made when a rule first asks for it."""

    sheet: int
    alignment: Alignment
    photo: Photo
    votes: float
    """What the search said for the sheet, before any pixels were compared."""

    def __post_init__(self) -> None:
        aligned = self.alignment
        agreement, detail, texture = _tally(aligned.cells, aligned.found)
        self.agreement = agreement
        """The share of the cells in view that were found."""
        self.detail = detail * (aligned.stride / cells.CELL) ** 2
        """How many whole cells of more than a lone edge were found: a measure of area, not of points."""
        self.texture = texture * (aligned.stride / cells.CELL) ** 2
        """Like `detail`, but of close matches rich in corners."""
        self.area = aligned.lie.area

    @cached_property
    def reading(self) -> ink.Reading:
        return ink.read(self.alignment)

    @cached_property
    def strokes(self) -> strokes.Strokes:
        return strokes.compare(self.reading)

    def allow_for_tints(self) -> bool:
        """Counts a page's strokes again in colour, if that could help. It may cost a second decoding of the photo."""
        if not self.strokes.with_tints:
            return False
        self.strokes = self.strokes.with_tints(self.photo.colour(300))
        return True

    @cached_property
    def look(self) -> colour.Look:
        photo_side = 1.2 * THUMBNAIL_SIDE / self.alignment.share_of_photo
        return colour.compare(self.alignment, self.photo.colour(max(1, round(photo_side))))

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

    def covers(self, other: "Evidence") -> bool:
        """Whether both claim the same part of the photo."""
        smaller, larger = sorted((self, other), key=lambda one: one.area)
        return _share_within(smaller.alignment.lie.footprint, larger.alignment.lie.homography) > 0.6


@kernel
def _tally(seen: Array, found: float) -> tuple[float, float, float]:
    """Agreement, detail and texture, in cells."""
    weights = agreeing = detail = close = rich = 0.0
    for i in range(len(seen)):
        score, corner = seen[i, cells.SCORE], seen[i, cells.CORNER]
        weight = min(seen[i, cells.CONTRAST], 9)  # the faintest are easily lost in a photo
        weights += weight
        if score >= found:
            agreeing += weight
            detail += min((score - found) / 0.15 + 0.3, 1) * min(corner * 3, 1)
        if corner > 0.35:
            rich, close = rich + 1, close + min(max((score - 0.72) / 0.12, 0), 1)
    # Plain things meet in rich cells by chance now and then, so those count for less on sheets that have few.
    return agreeing / weights, detail, close * min(1, rich / len(seen) / 0.33) ** 2


@kernel
def _share_within(footprint: Array, homography: Array) -> float:
    """Of points spread over a footprint, the share that lies on another sheet."""
    centre_x = centre_y = within = 0.0
    for i in range(len(footprint)):
        centre_x, centre_y = centre_x + footprint[i, 0] / len(footprint), centre_y + footprint[i, 1] / len(footprint)
    for i in range(len(footprint)):
        for share in (0.2, 0.5, 0.8):
            x, y = centre_x + share * (footprint[i, 0] - centre_x), centre_y + share * (footprint[i, 1] - centre_y)
            u, v = bending.apply(homography, x, y)
            within += 0 < u < 1 and 0 < v < 1
    return within / (3 * len(footprint))
