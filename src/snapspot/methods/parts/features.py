"""The systems of Dang et al., section II-B, which differ in their detector and their neighbour search alone."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from snapspot.arrays import Array, Arrays, Pixels
from snapspot.media.photo import Photo
from snapspot.methods.parts.limits import require_within
from snapspot.methods.parts.rows import RowMethod, gather
from snapspot.methods.parts.voting import VotingParameters, count_votes, hits_on, rated, verify
from snapspot.methods.protocol import Collection, Description, Finding, Placement, Segment
from snapspot.vision.preview import shrink, to_grey


@dataclass(frozen=True)
class FeatureParameters(VotingParameters):
    sheet_features: int = 5000
    """The most that are kept of a sheet."""
    photo_features: int = 2000
    max_distance: float = 0
    """Delta: a feature whose nearest neighbour is farther than this does not vote."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within(self, sheet_features=(10, 100_000), photo_features=(10, 100_000), max_distance=(0, 10_000))


Features = TypeVar("Features", bound=FeatureParameters)


class FeatureMethod(RowMethod[Features]):
    """Each feature of the photo votes for the sheet that holds its nearest neighbour."""

    @abstractmethod
    def detect(self, grey: Pixels, most: int) -> tuple[Array, Array]:
        """Up to `most` keypoints as x and y in pixels, and their descriptors."""

    @abstractmethod
    def nearest(self, segment: Segment, descriptors: Array) -> tuple[Array, Array]:
        """The rows nearest to each encoded descriptor, and their distance, as the module `nearest` lays them out."""

    def sheet_side(self, native_side: float, is_pdf: bool) -> int:
        return self.parameters.page_side

    def describe(self, pixels: Pixels, is_pdf: bool) -> Description:
        return rated(self._features(to_grey(pixels), self.parameters.sheet_features), self.parameters)

    def search(self, segment: Segment, query: Arrays) -> Arrays:
        rows, distances = self.nearest(segment, query["descriptors"])
        features, slots = np.nonzero(rows >= 0)
        return hits_on(segment, rows[features, slots]) | {"photo_point": features, "distance": distances[features]}

    def find(self, photo: Photo, collection: Collection, previous: Sequence[Placement] = ()) -> Finding:
        side = self.parameters.photo_side
        features = self._features(shrink(photo.grey(side), side), self.parameters.photo_features)
        hits = {}
        if collection.size and len(features["points"]):
            hits = gather(collection.search({"descriptors": self.encode(features)["descriptors"]}))
        if hits:
            # Each segment has named its own nearest; only the nearest of all may vote.
            least = np.full(len(features["points"]), np.inf)
            np.minimum.at(least, hits["photo_point"], hits["distance"])
            nearest = hits["distance"] == least[hits["photo_point"]]
            hits = {name: column[nearest] for name, column in hits.items()}
            hits["weight"] = 1 / np.bincount(hits["photo_point"])[hits["photo_point"]]
        return verify(count_votes(hits, self.parameters.top), features["points"], photo, collection, self.parameters)

    def _features(self, grey: Pixels, most: int) -> Arrays:
        points, descriptors = self.detect(grey, most)
        return {"points": ((points + 0.5) / max(grey.shape)).astype(np.float32), "descriptors": descriptors}
