"""SIFT features, PCA and randomised kd-trees (Dang et al. 2015, "SIFT-PCA-FLANN")."""

from dataclasses import dataclass

from snapspot.arrays import Array, Pixels
from snapspot.methods.parts.projected import ProjectedMethod, ProjectedParameters
from snapspot.vision.keypoints import sift_features


@dataclass(frozen=True)
class SiftParameters(ProjectedParameters):
    page_side: int = 1000
    max_distance: float = 100


class Sift(ProjectedMethod[SiftParameters]):
    parameters_type = SiftParameters
    descriptor_length = 512

    def detect(self, grey: Pixels, most: int) -> tuple[Array, Array]:
        return sift_features(grey, most)
