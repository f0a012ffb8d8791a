"""Confirm: `found` means that what the sheet shows inside the view is there in the photo.

Any method may end here. docs/confirmation.md gives the rules and their reasons.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from snapspot.arrays import Array
from snapspot.geometry import placement
from snapspot.media.photo import Photo
from snapspot.methods.protocol import Collection, Finding, Placement, Refusal
from snapspot.vision import cells, colour, ink
from snapspot.vision.alignment import FOUND, Alignment, align
from snapspot.vision.preview import THUMBNAIL_SIDE
from snapspot.vision.pyramid import Pyramid

BASE_SIDE = 600
"""The photo is first decoded at this size or up to twice it."""


@dataclass
class Evidence:
    """What the photo says about one aligned sheet. Each measurement is made when a rule first asks for it."""

    sheet: int
    alignment: Alignment
    photo: Photo

    @cached_property
    def agreement(self) -> float:
        """The share of the cells in view that were found."""
        return float(np.mean(self.alignment.cells[:, cells.SCORE] >= FOUND))

    @cached_property
    def detail(self) -> float:
        """How many whole cells of more than a lone edge were found: a measure of area, not of points."""
        found = self.alignment.cells
        sureness = np.clip((found[:, cells.SCORE] - FOUND) / 0.15 + 0.3, 0, 1) * (found[:, cells.SCORE] >= FOUND)
        return float(sureness @ np.minimum(found[:, cells.CORNER] * 3, 1)) * (self.alignment.stride / cells.CELL) ** 2

    @cached_property
    def reading(self) -> ink.Reading:
        return ink.read(self.alignment)

    @cached_property
    def scrutiny(self) -> Array:
        return ink.scrutinise(self.reading)

    @cached_property
    def differing(self) -> Array:
        s = self.scrutiny
        return (s[:, 0] > 0.15 + 1.5 * s[:, 1]) & (s[:, 2] > 0.3) & (abs(s[:, 3] - 1) < 0.12)

    @cached_property
    def look(self) -> colour.Look:
        sheet_side = max(self.alignment.preview.size) * self.alignment.magnification
        return colour.compare(
            self.alignment, self.photo.colour(round(1.2 * THUMBNAIL_SIDE * max(self.photo.size) / sheet_side))
        )

    @cached_property
    def objection(self) -> str | None:
        """Why this is not the sheet in the photo, if it is not."""
        if self.agreement < 0.4:
            return "only a part of it agrees with the photo"
        if self.alignment.preview.is_page:
            if self.detail < 5:
                return "too little of it is in view"
            if self.differing.sum() > 2 + 0.02 * len(self.differing):
                return "it has other print than the photo"
            return None
        if self.detail < 16 and self.look.shape_error > 0.2:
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


class Hearing:
    """The candidates for one photo, and what became of them."""

    def __init__(self, photo: Photo, collection: Collection, keep_colour: bool = False) -> None:
        self.photo, self._collection = photo, collection
        self.pyramid = Pyramid(photo.grey(BASE_SIDE, keep_colour), max(photo.size), photo.grey)
        self.accepted: dict[int, Evidence] = {}
        self.refused: dict[int, Evidence] = {}
        self._unplaced: dict[int, float] = {}

    def try_points(self, sheet: int, in_photo: Array, on_sheet: Array, grain: float) -> Evidence | None:
        """Tries a sheet from pairs of points. `on_sheet` and `grain` are in fractions of its longer side."""
        preview = self._collection.preview(sheet)
        side = max(preview.size)
        alignment = align(preview, self.pyramid, in_photo, on_sheet * side, grain * side)
        if alignment is None:
            self._unplaced.setdefault(sheet, 0.01 / (1 + len(self._unplaced)))
            return None
        evidence = Evidence(sheet, alignment, self.photo)
        if evidence.objection is None:
            self.accepted[sheet] = evidence
        elif sheet not in self.refused or evidence.score > self.refused[sheet].score:
            self.refused[sheet] = evidence
        return evidence

    def try_placement(self, sheet: int, homography: Array) -> Evidence | None:
        """Tries a sheet from a rough homography, such as the last frame's."""
        region = placement.region(homography, self.photo.size)
        if len(region) < 3:
            return None
        centre, size = region.mean(0), np.array(self._collection.preview(sheet).size)
        points = np.vstack([centre, centre + 0.4 * (region - centre)])
        in_photo = placement.project(np.linalg.inv(homography), points)
        return self.try_points(sheet, in_photo, points * size / size.max(), 0.12 * math.sqrt(placement.area(region)))

    def groups(self) -> list[list[Evidence]]:
        """The accepted sheets, grouped by the part of the photo that they claim."""
        groups: list[list[Evidence]] = []
        for evidence in sorted(self.accepted.values(), key=lambda one: -one.detail * one.agreement):
            group = next((group for group in groups if group[0].covers(evidence)), None)
            if group is None:
                groups.append([evidence])
            else:
                group.append(evidence)
        return groups

    def finding(self) -> Finding:
        sightings, refusals = [], []
        for group in self.groups():
            best = group[0]
            for rival in group[1:]:
                best = rival if rival.beats(best) else best
            tied = [best, *(rival for rival in group if rival is not best and not best.beats(rival))]
            sightings.append(
                [Placement(one.sheet, one.alignment.homography, one.confidence / len(tied)) for one in tied]
            )
            beaten = (one for one in group if all(one is not other for other in tied))
            refusals += [Refusal(one.sheet, one.score, "a look-alike fits the photo better") for one in beaten]
        refused = sorted(
            (one for one in self.refused.values() if one.sheet not in self.accepted), key=lambda one: -one.score
        )
        refusals += [Refusal(one.sheet, one.score, str(one.objection)) for one in refused]
        refusals += [
            Refusal(sheet, score, "a few features match, but not what lies around them")
            for sheet, score in self._unplaced.items()
            if sheet not in self.accepted and sheet not in self.refused
        ]
        return Finding(sightings, refusals, None if sightings else "nothing agrees")


def confirm(photo: Photo, collection: Collection, candidates: Sequence[Placement]) -> Finding:
    """Confirms or refuses each candidate, and compares those that claim the same place."""
    hearing = Hearing(photo, collection)
    for candidate in candidates:
        hearing.try_placement(candidate.sheet, candidate.homography)
    return hearing.finding()
