"""Confirm: `found` means that what the sheet shows inside the view is there in the photo.

Any method may end here. docs/confirmation.md gives the rules and their reasons.
"""

import math
from collections.abc import Sequence

import numpy as np

from snapspot.arrays import Array
from snapspot.geometry import placement
from snapspot.media.photo import Photo
from snapspot.methods.evidence import Evidence
from snapspot.methods.protocol import Collection, Finding, Placement, Refusal
from snapspot.vision import glance
from snapspot.vision.alignment import Seeds, align, flatten
from snapspot.vision.pyramid import Pyramid

_PICTURE_SIDE, _PAGE_SIDE = 600, 1020
"""The photo is first decoded at this size or up to twice it. Print needs the pixels, and pictures the colour."""


class Hearing:
    """The candidates for one photo, and what became of them."""

    def __init__(self, photo: Photo, collection: Collection, expect_page: bool = True) -> None:
        self.photo, self._collection = photo, collection
        self.pyramid = Pyramid(
            photo.grey(_PAGE_SIDE if expect_page else _PICTURE_SIDE, not expect_page), max(photo.size), photo.grey
        )
        self.accepted: dict[int, Evidence] = {}
        self.refused: dict[int, Evidence] = {}
        self._unplaced: dict[int, float] = {}

    def try_seeds(self, sheet: int, seeds: Seeds) -> Evidence | None:
        alignment = align(self._collection.preview(sheet), self.pyramid, seeds)
        if alignment is None:
            self._unplaced.setdefault(sheet, 0.01 / (1 + len(self._unplaced)))
            return None
        evidence = Evidence(sheet, alignment, self.photo)
        if evidence.is_worth_flattening:
            flat = Evidence(sheet, flatten(alignment), self.photo)
            evidence = flat if evidence.is_improved_by(flat) else evidence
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
        grain = 0.12 * math.sqrt(placement.area(region))
        return self.try_seeds(sheet, Seeds(in_photo, points * size / size.max(), len(points), grain, strong=False))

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
        return Finding(sightings, refusals, None if sightings else self._advice(refused))

    def _advice(self, refused: list[Evidence]) -> str:
        """Why nothing was found, and what to do about it."""
        if refused and refused[0].is_near_miss:
            return f"a look-alike is in the collection, but {refused[0].objection}"
        grey = self.pyramid.view(min(1, 640 / self.pyramid.full_side))
        if grey.max() < 45:
            return "the photo is too dark: add light"
        coarse, fine = glance.edge_strengths(grey)
        if coarse < 4:
            return "the photo has too little detail: aim at print or a picture"
        if fine < 0.22 * coarse:
            return "the photo is blurred: hold still, and let the camera focus"
        return "nothing agrees with the photo: it may not be in the collection, or needs to fill more of the frame"


def confirm(photo: Photo, collection: Collection, candidates: Sequence[Placement]) -> Finding:
    """Confirms or refuses each candidate, and compares those that claim the same place."""
    hearing = Hearing(photo, collection)
    for candidate in candidates:
        hearing.try_placement(candidate.sheet, candidate.homography)
    return hearing.finding()
