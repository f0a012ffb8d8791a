"""Scale and Rotation Invariant Features (Dang et al. 2015): angles and length ratios among a keypoint's neighbours."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from snapspot.arrays import Array
from snapspot.compiled import kernel
from snapspot.methods.parts.arrangements import Plan
from snapspot.methods.parts.hashing import HashingMethod, HashingParameters


@dataclass(frozen=True)
class SrifParameters(HashingParameters):
    invariant: Literal["lmax", "lmin"] = "lmax"
    """The angle between two neighbours is multiplied by the longer distance over the shorter, or the reverse."""


class Srif(HashingMethod[SrifParameters]):
    parameters_type = SrifParameters

    @property
    def plan(self) -> Plan:
        return self.plan_for(2)

    def digits(self, offsets: Array) -> Array:
        values = invariants(offsets, self.plan.tuples, self.parameters.invariant == "lmax")
        return quantise(values, self.parameters.levels)


@kernel
def invariants(offsets: Array, pairs: Array, longer_over_shorter: bool) -> Array:
    """Equation 1 for each keypoint and pair of its neighbours, with the angle in radians from 0 to pi."""
    values = np.empty((len(offsets), len(pairs)))
    angles, lengths = np.empty(offsets.shape[1]), np.empty(offsets.shape[1])
    for point in range(len(offsets)):
        for neighbour in range(len(angles)):
            x, y = offsets[point, neighbour, 0], offsets[point, neighbour, 1]
            # A dot inside a ring has the ring's centroid.
            angles[neighbour], lengths[neighbour] = np.arctan2(y, x), max(np.sqrt(x * x + y * y), 1e-9)
        for pair in range(len(pairs)):
            i, j = pairs[pair, 0], pairs[pair, 1]
            turn = abs(angles[i] - angles[j])
            ratio = max(lengths[i], lengths[j]) / min(lengths[i], lengths[j])
            values[point, pair] = min(turn, 2 * np.pi - turn) * (ratio if longer_over_shorter else 1 / ratio)
    return values


def quantise(values: Array, levels: int) -> Array:
    """Equation 2, capped so that each digit is below q."""
    whole = np.trunc(values)
    digits: Array = np.minimum(2 * whole + (values - whole >= 0.5), levels - 1).astype(np.uint8)
    return digits
