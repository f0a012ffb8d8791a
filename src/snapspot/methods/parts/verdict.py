"""From geometrically verified candidates to a finding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from snapspot.arrays import Array
from snapspot.media.photo import Photo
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


def lay_on_photo(homography: Array, photo: Photo, preview: Preview) -> Array:
    """Converts a homography between points in units of the longer side to one from pixels to fractions."""
    width, height = preview.size
    to_fractions = np.diag([max(width, height) / width, max(width, height) / height, 1])
    converted: Array = to_fractions @ homography @ np.diag([1 / max(photo.size), 1 / max(photo.size), 1])
    return converted


def conclude(
    candidates: Sequence[Candidate], refusals: Sequence[Refusal], photo: Photo, collection: Collection, confirm: bool
) -> Finding:
    """The first of `candidates`, with any that tie with it."""
    if not candidates:
        return Finding(refusals=refusals, reason=NOTHING_AGREES)
    placements = [Placement(each.sheet, each.homography, each.inliers / (each.inliers + 8)) for each in candidates]
    tied = sum(each.score == candidates[0].score for each in candidates)
    outscored = [Refusal(each.sheet, each.confidence, "another sheet scored higher") for each in placements[tied:]]
    return Finding([placements[:tied]], [*outscored, *refusals])
