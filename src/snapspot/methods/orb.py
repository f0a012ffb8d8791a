"""ORB features in multi-probe LSH tables (Dang et al. 2015, "ORB-LSH")."""

from dataclasses import dataclass

from snapspot.arrays import Array, Arrays, Pixels
from snapspot.methods.parts.features import FeatureMethod, FeatureParameters
from snapspot.methods.parts.limits import require_within
from snapspot.methods.parts.lsh import build_tables, search_tables
from snapspot.methods.parts.rows import row_owners
from snapspot.methods.protocol import Segment
from snapspot.vision.keypoints import orb_features


@dataclass(frozen=True)
class OrbParameters(FeatureParameters):
    photo_features: int = 1000
    max_distance: float = 45
    contrast: int = 12
    """FAST's threshold, in grey levels."""
    tables: int = 4
    key_bits: int = 22
    probe_radius: int = 1
    """Buckets whose keys differ from the query's in up to this many bits are read too. 0 is plain LSH."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within(self, contrast=(1, 255), tables=(1, 32), key_bits=(4, 26), probe_radius=(0, 2))


class Orb(FeatureMethod[OrbParameters]):
    parameters_type = OrbParameters

    def detect(self, grey: Pixels, most: int) -> tuple[Array, Array]:
        return orb_features(grey, most, self.parameters.contrast)

    def tables(self, joined: Arrays) -> Arrays:
        return build_tables(joined["descriptors"], self.parameters.tables, self.parameters.key_bits)

    def nearest(self, segment: Segment, descriptors: Array) -> tuple[Array, Array]:
        stored, owners = segment.arrays["descriptors"], row_owners(segment, "points")
        radius, limit = self.parameters.probe_radius, self.parameters.max_distance
        return search_tables(segment.arrays, stored, owners, segment.wanted, descriptors, radius, limit)
