"""SURF features, PCA and randomised kd-trees (Dang et al. 2015, "SURF-PCA-FLANN")."""

from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from snapspot.arrays import Array, Arrays, Pixels
from snapspot.errors import UsageError
from snapspot.methods.parts.projected import ProjectedMethod, ProjectedParameters
from snapspot.vision.haar import haar_descriptors

_SMALLEST_SIDE = 40
_WINDOW = 1.5
"""Of Bay's. On text, a window that reaches the next line gives about a quarter more right matches."""


@dataclass(frozen=True)
class SurfParameters(ProjectedParameters):
    page_side: int = 1000
    max_distance: float = 0.6


class Surf(ProjectedMethod[SurfParameters]):
    parameters_type = SurfParameters
    descriptor_length = 1

    def __init__(self, parameters: SurfParameters, model: Arrays) -> None:
        if find_spec("mahotas") is None:
            raise UsageError(
                "the surf method needs an extra, since OpenCV leaves SURF out for its patent: "
                'pip install "snapspot[surf]"'
            )
        super().__init__(parameters, model)

    def detect(self, grey: Pixels, most: int) -> tuple[Array, Array]:
        from mahotas.features.surf import interest_points

        # Rows begin y, x, scale, and the strongest come first.
        rows = (
            interest_points(grey, threshold=1, max_points=most)
            if min(grey.shape) >= _SMALLEST_SIDE
            else np.zeros((0, 5))
        )
        points = rows[:, 1::-1]
        # mahotas's own descriptors change as the picture turns: a half turn leaves 2% of them matching.
        return points, haar_descriptors(grey, points, _WINDOW * rows[:, 2]).astype(np.float16)
