"""Locally Likely Arrangement Hashing (Nakai, Kise and Iwamura): ratios of areas among a keypoint's neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from snapspot.arrays import Array, Arrays
from snapspot.compiled import kernel
from snapspot.methods.parts.arrangements import Plan
from snapspot.methods.parts.hashing import HashingMethod, HashingParameters
from snapspot.methods.parts.limits import require_within

_RANDOM_POINTS = 200


@dataclass(frozen=True)
class LlahParameters(HashingParameters):
    keypoints: Literal["letters", "words", "both"] = "words"
    levels: int = 15
    invariant: Literal["affine", "cross_ratio"] = "affine"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within(self, m=(5, self.n))


class Llah(HashingMethod[LlahParameters]):
    parameters_type = LlahParameters
    sheets_to_learn_from = 32

    @property
    def plan(self) -> Plan:
        return self.plan_for(4 if self.parameters.invariant == "affine" else 5)

    def learn(self, sample: Sequence[Arrays]) -> Arrays:
        """Levels that are equally frequent. A few random points keep them sound when the first sheets are blank."""
        clouds = [np.random.default_rng(0).random((_RANDOM_POINTS, 2))]
        clouds += [cloud for sheet in sample for cloud in np.split(sheet["points"], sheet["clouds"].cumsum()[:-1])]
        values = [invariants(self.neighbourhoods(cloud)[1][:500], self.plan.tuples) for cloud in clouds]
        shares = np.arange(1, self.parameters.levels) / self.parameters.levels
        return {"level_edges": np.quantile(np.concatenate(values), shares)}

    def digits(self, offsets: Array) -> Array:
        return quantise(invariants(offsets, self.plan.tuples), self.model["level_edges"])


@kernel
def invariants(offsets: Array, tuples: Array) -> Array:
    """For each keypoint and tuple of its neighbours: of four, the affine invariant; of five, the cross-ratio."""
    values = np.empty((len(offsets), len(tuples)))
    for point in range(len(offsets)):
        around = offsets[point]
        for at in range(len(tuples)):
            a, b, c, d, e = tuples[at, 0], tuples[at, 1], tuples[at, 2], tuples[at, 3], tuples[at, -1]
            if tuples.shape[1] == 4:
                values[point, at] = _area(around, a, c, d) / _area(around, a, b, c)
            else:
                above = _area(around, a, b, c) * _area(around, a, d, e)
                values[point, at] = above / (_area(around, a, b, d) * _area(around, a, c, e))
    return values


@kernel
def _area(points: Array, a: int, b: int, c: int) -> float:
    """Twice the triangle's, and never quite 0: words on a line are collinear."""
    x, y = points[a, 0], points[a, 1]
    return float(max(abs((points[b, 0] - x) * (points[c, 1] - y) - (points[b, 1] - y) * (points[c, 0] - x)), 1e-15))


@kernel
def quantise(values: Array, edges: Array) -> Array:
    """How many of `edges` each value has reached."""
    flat, digits = values.ravel(), np.zeros(values.size, np.uint8)
    for edge in edges:
        for at in range(len(flat)):
            digits[at] += flat[at] >= edge
    return digits.reshape(values.shape)
