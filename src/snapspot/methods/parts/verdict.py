"""From geometrically verified candidates to a finding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from snapspot.arrays import Array
from snapspot.media.photo import Photo
from snapspot.methods.confirmation import confirm
from snapspot.methods.protocol import Collection, Finding, Placement, Refusal
from snapspot.vision.preview import Preview

NOTHING_AGREES = "nothing in the index agrees with the photo"


@dataclass(frozen=True)
class Candidate:
    sheet: int
    homography: Array
    """From pixels of the photo to fractions of the sheet."""
    score: float
    """What its paper ranks it by."""
    inliers: int

    @property
    def confidence(self) -> float:
        """Uncalibrated: the Confirm stage replaces it."""
        return self.inliers / (self.inliers + 8)


def lay_on_photo(homography: Array, photo: Photo, preview: Preview) -> Array:
    """Converts a homography between points in units of the longer side to one from pixels to fractions."""
    width, height = preview.size
    to_fractions = np.diag([max(width, height) / width, max(width, height) / height, 1])
    converted: Array = to_fractions @ homography @ np.diag([1 / max(photo.size), 1 / max(photo.size), 1])
    return converted


def conclude(
    candidates: Sequence[Candidate], refusals: Sequence[Refusal], photo: Photo, collection: Collection, confirming: bool
) -> Finding:
    """What the Confirm stage makes of `candidates`; or, as in the papers, the first and any that tie with it."""
    if not candidates:
        return Finding(refusals=refusals, reason=NOTHING_AGREES)
    placements = [Placement(each.sheet, each.homography, each.confidence) for each in candidates]
    if confirming:
        finding = confirm(photo, collection, placements)
        return replace(finding, refusals=[*finding.refusals, *refusals])
    tied = sum(each.score == candidates[0].score for each in candidates)
    outscored = [Refusal(each.sheet, each.confidence, "another sheet scored higher") for each in placements[tied:]]
    return Finding([placements[:tied]], [*outscored, *refusals])
