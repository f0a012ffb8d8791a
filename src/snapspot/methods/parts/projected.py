"""Real-valued descriptors, shortened by PCA and searched in kd-trees (Dang et al., section II-B-2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np

from snapspot.arrays import Array, Arrays
from snapspot.methods.parts.features import FeatureMethod, FeatureParameters
from snapspot.methods.parts.kd_forest import build_forest, search_forest
from snapspot.methods.parts.limits import require_within
from snapspot.methods.parts.rows import row_owners
from snapspot.methods.protocol import Segment


@dataclass(frozen=True)
class ProjectedParameters(FeatureParameters):
    dimensions: int = 32
    """How many principal components are kept."""
    trees: int = 4
    checks: int = 256
    """How many descriptors a search compares with each of the photo's."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within(self, dimensions=(2, 64), trees=(1, 32), checks=(1, 100_000))


Projected = TypeVar("Projected", bound=ProjectedParameters)


class ProjectedMethod(FeatureMethod[Projected]):
    sheets_to_learn_from = 32
    descriptor_length: ClassVar[float]
    """The Euclidean norm of the detector's descriptors. Components are stored as bytes, in 160ths of it."""

    def learn(self, sample: Sequence[Arrays]) -> Arrays:
        mean, axes = principal_axes(np.concatenate([sheet["descriptors"] for sheet in sample]))
        return {"mean": mean, "axes": np.ascontiguousarray(axes[:, : self.parameters.dimensions])}

    def encode(self, description: Arrays) -> Arrays:
        components = (description["descriptors"] - self.model["mean"]) @ self.model["axes"]
        return description | {"descriptors": np.clip(np.round(components / self._step), -127, 127).astype(np.int8)}

    def tables(self, joined: Arrays) -> Arrays:
        return build_forest(joined["descriptors"], self.parameters.trees)

    def nearest(self, segment: Segment, descriptors: Array) -> tuple[Array, Array]:
        stored, owners = segment.arrays["descriptors"], row_owners(segment, "points")
        limit = (self.parameters.max_distance / self._step) ** 2
        return search_forest(segment.arrays, stored, owners, segment.wanted, descriptors, self.parameters.checks, limit)

    @property
    def _step(self) -> float:
        return self.descriptor_length / 160


def principal_axes(vectors: Array) -> tuple[Array, Array]:
    """The mean, and orthonormal columns in order of falling variance.

    Where there are too few vectors to settle an axis, as when the first sheet is blank, it is random.
    """
    mean = vectors.sum(axis=0, dtype=np.float64) / max(len(vectors), 1)
    centred = vectors - mean
    noise = np.random.default_rng(0).normal(scale=1e-4, size=(len(mean), len(mean)))
    _, axes = np.linalg.eigh(centred.T @ centred + noise.T @ noise)
    return mean.astype(np.float32), axes[:, ::-1].astype(np.float32)
