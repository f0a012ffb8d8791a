"""Retrieval as in Dang et al., section II-A-3: hits vote for sheets, and RANSAC checks the top t."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from snapspot.arrays import Array, Arrays, Pixels
from snapspot.compiled import kernel
from snapspot.geometry.ransac import fit_sheet
from snapspot.media.photo import Photo
from snapspot.media.raster import to_grey
from snapspot.methods.parts.limits import require_within
from snapspot.methods.parts.rows import RowMethod, row_counts, row_owners
from snapspot.methods.parts.verdict import Candidate, conclude, lay_on_photo
from snapspot.methods.protocol import Collection, Description, Finding, Placement, Refusal, Segment
from snapspot.vision.preview import shrink

TOO_LITTLE_DETAIL = "too little detail: move closer, or hold the camera still"
_EASY_POINTS = 200
_MOST_PAIRS = 300


@dataclass(frozen=True)
class VotingParameters:
    page_side: int = 1200
    """Pixels along the longer side at which a sheet is read. Pictures are not enlarged."""
    photo_side: int = 1024
    """The most at which a photo is read."""
    top: int = 5
    """t: how many of the sheets with most votes go to RANSAC."""
    tolerance: float = 6.0
    """RANSAC's, in pixels of the photo at `photo_side`."""
    least_inliers: int = 8
    confirm: bool = True
    """Compare the photo with the sheet's stored picture before answering. The paper has no such step."""

    def __post_init__(self) -> None:
        require_within(self, page_side=(100, 5000), photo_side=(100, 5000), top=(1, 1000))
        require_within(self, tolerance=(0.1, 100), least_inliers=(5, 10_000))


@dataclass(frozen=True)
class Tally:
    """One sheet's votes, and the pairs of points that cast them."""

    sheet: int
    votes: float
    photo_points: Array
    """Their numbers among the photo's points."""
    sheet_points: Array


Voting = TypeVar("Voting", bound=VotingParameters)


class VotingMethod(RowMethod[Voting]):
    """Its descriptions have `points`: x and y in units of the picture's longer side."""

    @abstractmethod
    def read_sheet(self, grey: Pixels) -> Arrays:
        """The description of a sheet."""

    @abstractmethod
    def read_photo(self, grey: Pixels) -> Iterator[Arrays]:
        """Descriptions of a photo, to be tried in turn until one finds a sheet."""

    @abstractmethod
    def votes(self, reading: Arrays, collection: Collection) -> list[Tally]:
        """The top t sheets for one description of the photo."""

    def sheet_side(self, native_side: float, is_pdf: bool) -> int:
        return self.parameters.page_side

    def describe(self, pixels: Pixels, is_pdf: bool) -> Description:
        arrays = self.read_sheet(to_grey(pixels))
        count = len(arrays["points"])
        warning = f"too little detail: {count} keypoints" if count < 2 * self.parameters.least_inliers else None
        return Description(arrays, min(1.0, count / _EASY_POINTS), warning)

    def find(self, photo: Photo, collection: Collection, previous: Sequence[Placement] = ()) -> Finding:
        side, failures = self.parameters.photo_side, []
        for reading in self.read_photo(shrink(photo.grey(side), side)):
            if len(reading["points"]) >= self.parameters.least_inliers:
                tallies = self.votes(reading, collection) if collection.size else []
                finding = _verify(tallies, reading["points"], photo, collection, self.parameters)
                if finding.sightings:
                    return finding
                failures.append(finding)
        return failures[0] if failures else Finding(reason=TOO_LITTLE_DETAIL)


def in_longer_sides(points: Array, grey: Pixels) -> Array:
    """From pixels, whose centres are whole numbers."""
    return np.asarray((points + 0.5) / max(grey.shape), np.float32)


def hits_on(segment: Segment, rows: Array) -> Arrays:
    """What voting needs to know of these rows of a segment's `points`, which are in units of the longer side."""
    positions = row_owners(segment, "points")[rows]
    return {
        "sheet": segment.sheets[positions],
        "rank": segment.ranks[positions],
        "row": rows,
        "point": segment.arrays["points"][rows],
        "sheet_size": row_counts(segment.arrays, "points")[positions],
    }


def count_votes(hits: Arrays, top: int, size_penalty: float = 0) -> list[Tally]:
    """The `top` sheets by votes. `hits` is `hits_on` with each hit's `photo_point` and `weight`.

    A photo point votes once for a sheet and a sheet point is used once, heaviest pair first. No vote exceeds 1.
    `size_penalty` times a sheet's number of points is taken off, since full sheets gather more votes by chance.
    """
    if not hits or not len(hits["sheet"]):
        return []
    order = np.argsort(hits["sheet"], kind="stable")
    bounds = np.flatnonzero(np.diff(hits["sheet"][order], prepend=-1, append=-1))
    votes, cast = _vote(order, bounds, hits["photo_point"], hits["row"], hits["weight"])
    firsts = order[bounds[:-1]]
    votes -= size_penalty * hits["sheet_size"][firsts]
    tallies = []
    for group in np.lexsort((hits["rank"][firsts], -votes))[:top]:
        voters = cast[bounds[group] : bounds[group + 1]]
        voters = voters[voters >= 0]
        sheet = int(hits["sheet"][firsts[group]])
        tallies.append(Tally(sheet, float(votes[group]), hits["photo_point"][voters], hits["point"][voters]))
    return tallies


@kernel
def _vote(order: Array, bounds: Array, photo_points: Array, rows: Array, weights: Array) -> tuple[Array, Array]:
    """Each group's votes, and within its bounds the hits that cast them, padded with -1."""
    votes = np.zeros(len(bounds) - 1)
    cast = np.full(len(order), -1)
    voted_for = np.full(photo_points.max() + 1, -1)
    for group in range(len(votes)):
        members = order[bounds[group] : bounds[group + 1]]
        own_rows = rows[members] - rows[members].min()
        pairs = own_rows * len(voted_for) + photo_points[members]
        by_pair = np.argsort(pairs)
        # Hits on one pair of points pool their weight in the first of them.
        pooled, first = np.zeros(len(members)), by_pair[0]
        for member in by_pair:
            if pairs[member] != pairs[first]:
                first = member
            pooled[first] += weights[members[member]]
        used, at = np.zeros(own_rows.max() + 1, np.bool_), bounds[group]
        for member in np.argsort(-pooled):
            hit = members[member]
            if pooled[member] > 0 and voted_for[photo_points[hit]] != group and not used[own_rows[member]]:
                voted_for[photo_points[hit]], used[own_rows[member]] = group, True
                votes[group] += min(pooled[member], 1.0)
                cast[at] = hit
                at += 1
    return votes, cast


@kernel
def _company(here: Array, there: Array) -> Array:
    """For each pair, the share of the pairs near it in the photo that are also near it on the sheet."""
    shares = np.empty(len(here))
    for i in range(len(here)):
        near_here = near_in_both = 0
        for j in range(len(here)):
            is_near = (here[i, 0] - here[j, 0]) ** 2 + (here[i, 1] - here[j, 1]) ** 2 < 0.06**2
            near_here += is_near
            near_in_both += is_near & ((there[i, 0] - there[j, 0]) ** 2 + (there[i, 1] - there[j, 1]) ** 2 < 0.06**2)
        shares[i] = (near_in_both - 1) / (near_here + 3)
    return shares


def _verify(
    tallies: list[Tally], points: Array, photo: Photo, collection: Collection, parameters: VotingParameters
) -> Finding:
    """Of the sheets that RANSAC can lay on the photo, the one with most votes. `points` are the photo's."""
    candidates, refusals = [], []
    for tally in tallies:
        fit = None
        if len(tally.photo_points) >= parameters.least_inliers:
            tolerance = parameters.tolerance / parameters.photo_side
            here, there = points[tally.photo_points], tally.sheet_points
            # In a small index most features vote for each sheet, and too few of them rightly for RANSAC to cope.
            chosen = np.argsort(-_company(here, there), kind="stable")[:_MOST_PAIRS]
            fit = fit_sheet(here[chosen], there[chosen], tolerance)
        if fit and fit.support >= parameters.least_inliers:
            homography = lay_on_photo(fit.homography, photo, collection.preview(tally.sheet))
            candidates.append(Candidate(tally.sheet, homography, tally.votes, fit.support))
        else:
            refusals.append(Refusal(tally.sheet, max(tally.votes, 0) / len(points), "too few points agree on a place"))
    return conclude(candidates, refusals, photo, collection, parameters.confirm)
