"""Confirm: `found` means that what the sheet shows inside the view is there in the photo.

Any method may end here. docs/confirmation.md gives the rules and their reasons.
"""

import math
from collections.abc import Sequence

import numpy as np

from snapspot.arrays import Array
from snapspot.geometry import placement
from snapspot.media.photo import Photo
from snapspot.methods.confirmation import rivals
from snapspot.methods.confirmation.rules import OTHER_PRINT, Verdict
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
        self.accepted: list[Verdict] = []
        self._winners_of: dict[tuple[int, ...], list[Verdict]] = {}
        self.refused: dict[int, Verdict] = {}
        self._unplaced: dict[int, float] = {}

    def try_seeds(self, sheet: int, seeds: Seeds) -> Verdict | None:
        alignment = align(self._collection.preview(sheet), self.pyramid, seeds)
        if alignment is None:
            self.mention(sheet)
            return None
        evidence = Verdict(sheet, alignment, self.photo, seeds.votes)
        if any(one.outclasses(evidence) for one in self.accepted):
            evidence.dismiss()
        elif evidence.is_worth_flattening:
            flat = Verdict(sheet, flatten(alignment), self.photo, seeds.votes)
            evidence = flat if evidence.is_improved_by(flat) else evidence
        if evidence.objection is None:
            self.accepted += [evidence] * (
                not any(one.sheet == sheet and one.covers(evidence) for one in self.accepted)
            )
        elif sheet not in self.refused or evidence.score > self.refused[sheet].score:
            self.refused[sheet] = evidence
        return evidence

    def try_placement(self, sheet: int, homography: Array) -> Verdict | None:
        """Tries a sheet from a rough homography, such as the last frame's."""
        region = placement.region(homography, self.photo.size)
        if len(region) < 3:
            return None
        centre, size = region.mean(0), np.array(self._collection.preview(sheet).size)
        points = np.vstack([centre, centre + 0.4 * (region - centre)])
        in_photo = placement.project(np.linalg.inv(homography), points)
        grain = 0.12 * math.sqrt(placement.area(region))
        return self.try_seeds(sheet, Seeds(in_photo, points * size / size.max(), len(points), grain))

    def cross_examine(self, verdict: Verdict, outdone: float) -> None:
        """Refuses an accepted sheet if look-alikes fit the photo better in more than a cell or so."""
        verdict.add_test(outdone / 1.5, OTHER_PRINT)
        if verdict.objection:
            self.accepted.remove(verdict)
            self.refused[verdict.sheet] = verdict

    def mention(self, sheet: int) -> None:
        """Lists a sheet among the similar ones, after all that could be laid on the photo."""
        self._unplaced.setdefault(sheet, round(0.01 / (1 + len(self._unplaced)), 4))

    def has_accepted(self, sheet: int) -> bool:
        return any(one.sheet == sheet for one in self.accepted)

    def has_settled(self, sheet: int) -> bool:
        """Whether to stop trying a sheet. One that lay well and was refused could only pass by luck."""
        refused = self.refused.get(sheet)
        return self.has_accepted(sheet) or bool(refused and refused.agreement > 0.9 and refused.alignment.bend < 2)

    def sightings(self) -> list[list[Verdict]]:
        """For each part of the photo that accepted sheets claim, the best of them and any that it does not beat."""
        groups: list[list[Verdict]] = []
        for evidence in sorted(self.accepted, key=lambda one: -one.detail * one.agreement):
            group = next((group for group in groups if group[0].covers(evidence)), None)
            if group is None:
                groups.append([evidence])
            else:
                group.append(evidence)
        sightings: dict[int, list[Verdict]] = {}
        for tied in map(self._winners, groups):
            if rivals.passed_by_luck(tied[0], self.refused.values()):
                continue
            doubts = [
                one
                for one in self.refused.values()
                if not self.has_accepted(one.sheet) and rivals.keeps_in_doubt(one, tied[0])
            ]
            sightings.setdefault(tied[0].sheet, tied + doubts)  # two copies of one thing are one answer
        return list(sightings.values())

    def _winners(self, group: list[Verdict]) -> list[Verdict]:
        key = tuple(map(id, group))
        if key not in self._winners_of:
            self._winners_of[key] = rivals.winners(group)
        return self._winners_of[key]

    def finding(self) -> Finding:
        sightings = self.sightings()
        refused = sorted(self.refused.values(), key=lambda one: -one.score)
        beaten = "a look-alike fits the photo better" if sightings else OTHER_PRINT
        refusals: dict[int, Refusal] = {}
        for refusal in (
            *(Refusal(one.sheet, one.score, beaten) for one in self.accepted),
            *(Refusal(one.sheet, one.score, str(one.objection)) for one in refused),
            *(
                Refusal(*entry, "a few features match, but not what lies around them")
                for entry in self._unplaced.items()
            ),
        ):
            refusals.setdefault(refusal.sheet, refusal)
        named = {one.sheet for tied in sightings for one in tied}
        return Finding(
            [
                [Placement(one.sheet, one.alignment.lie.homography, one.confidence / len(tied)) for one in tied]
                for tied in sightings
            ],
            [refusal for sheet, refusal in refusals.items() if sheet not in named],
            None if sightings else self._advice(refused),
        )

    def _advice(self, refused: list[Verdict]) -> str:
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
