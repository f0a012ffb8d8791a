"""Cross-matching ORB features with a few sheets, and checking the pairs (Li et al. 2016, section 2.5)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from snapspot.arrays import Array, Arrays
from snapspot.geometry.ransac import fit_sheet
from snapspot.methods.parts.lsh import as_words, cross_match
from snapspot.methods.parts.rows import gather, rows_of
from snapspot.methods.protocol import Collection, Segment

_TOLERANCE = 3.0


@dataclass(frozen=True)
class FineMatch:
    sheet: int
    cross_matches: int
    inliers: int
    homography: Array | None = None
    """From the photo's subject to the sheet's."""

    @property
    def ratio(self) -> float:
        return self.inliers / max(self.cross_matches, 1)


def accept(
    matches: Sequence[FineMatch], least_inliers: int, least_ratio: float
) -> tuple[list[FineMatch], list[FineMatch]]:
    """Those that pass both thresholds, and the rest, each in falling order of ratio."""
    passed: list[FineMatch] = []
    failed: list[FineMatch] = []
    for match in sorted(matches, key=lambda match: -match.ratio):
        (passed if match.inliers >= least_inliers and match.ratio >= least_ratio else failed).append(match)
    return passed, failed


def match_finely(sheets: Array, features: Arrays, collection: Collection) -> list[FineMatch]:
    """One for each of `sheets`, in order. `features` are the photo's `orb` and `orb_points`."""
    found, matches = gather(collection.search({"pair_with": sheets, "orb": features["orb"]})), {}
    for sheet, count, end in zip(
        found["sheet"].tolist(), found["count"].tolist(), found["count"].cumsum(), strict=True
    ):
        pairs = slice(end - count, end)
        fit = fit_sheet(features["orb_points"][found["photo_point"][pairs]], found["point"][pairs], _TOLERANCE)
        matches[sheet] = FineMatch(sheet, count, int(fit.inliers.sum()) if fit else 0, fit.homography if fit else None)
    return [matches[sheet] for sheet in sheets.tolist()]


def pair_up(segment: Segment, query: Arrays) -> Arrays:
    """A segment's part in `match_finely`: each sheet's `count` of cross-matches, and those pairs end to end."""
    positions = np.flatnonzero(np.isin(segment.sheets, query["pair_with"]))
    photo_points, points = [np.zeros(0, np.int64)], [np.zeros((0, 2), np.float32)]
    for position in positions.tolist():
        stored = rows_of(segment.arrays, position)
        pairs = cross_match(as_words(query["orb"]), as_words(stored["orb"]))
        photo_points.append(pairs[:, 0])
        points.append(stored["orb_points"][pairs[:, 1]])
    return {
        "sheet": segment.sheets[positions],
        "count": np.array([len(each) for each in points[1:]], np.int64),
        "photo_point": np.concatenate(photo_points),
        "point": np.concatenate(points),
    }
