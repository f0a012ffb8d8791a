"""The systems of Dang et al., section II-B, which differ in their detector and their neighbour search alone."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from snapspot.arrays import Array, Arrays, Pixels
from snapspot.methods.parts.limits import require_within
from snapspot.methods.parts.rows import gather
from snapspot.methods.parts.voting import Tally, VotingMethod, VotingParameters, count_votes, hits_on, in_longer_sides
from snapspot.methods.protocol import Collection, Segment
from snapspot.vision.preview import shrink

_PHOTO_SIZES = (0.55, 1, 0.3)
"""Shares of `photo_side`. They bring a quarter page, a whole page and a few lines to about the sheets' own scale."""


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


class FeatureMethod(VotingMethod[Features]):
    """Each feature of the photo votes for the sheet that holds its nearest neighbour."""

    @abstractmethod
    def detect(self, grey: Pixels, most: int) -> tuple[Array, Array]:
        """Up to `most` keypoints as x and y in pixels, and their descriptors."""

    @abstractmethod
    def nearest(self, segment: Segment, descriptors: Array) -> tuple[Array, Array]:
        """The rows nearest to each encoded descriptor, and their distance, as the module `nearest` lays them out."""

    def read_sheet(self, grey: Pixels) -> Arrays:
        return self._features(grey, self.parameters.sheet_features)

    def read_photo(self, grey: Pixels) -> Iterator[Arrays]:
        for side in dict.fromkeys(min(share * self.parameters.photo_side, max(grey.shape)) for share in _PHOTO_SIZES):
            yield self._features(shrink(grey, side), self.parameters.photo_features)

    def search(self, segment: Segment, query: Arrays) -> Arrays:
        rows, distances = self.nearest(segment, query["descriptors"])
        features, slots = np.nonzero(rows >= 0)
        return hits_on(segment, rows[features, slots]) | {"photo_point": features, "distance": distances[features]}

    def votes(self, reading: Arrays, collection: Collection) -> list[Tally]:
        if hits := gather(collection.search({"descriptors": self.encode(reading)["descriptors"]})):
            # Each segment has named its own nearest; only the nearest of all may vote.
            least = np.full(len(reading["points"]), np.inf)
            np.minimum.at(least, hits["photo_point"], hits["distance"])
            nearest = hits["distance"] == least[hits["photo_point"]]
            hits = {name: column[nearest] for name, column in hits.items()}
            hits["weight"] = 1 / np.bincount(hits["photo_point"])[hits["photo_point"]]
        return count_votes(hits, self.parameters.top)

    def _features(self, grey: Pixels, most: int) -> Arrays:
        points, descriptors = self.detect(grey, most)
        return {"points": in_longer_sides(points, grey), "descriptors": descriptors}
