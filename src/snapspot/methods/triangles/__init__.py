"""The default method: neighbouring points give a frame, and the pixels in that frame give the description."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from snapspot.arrays import Arrays, Pixels
from snapspot.media.photo import Photo
from snapspot.methods.protocol import Allocate, Collection, Description, Finding, Method, Placement, Segment
from snapspot.methods.triangles import lookup, postings, sheets
from snapspot.methods.triangles.search import Search
from snapspot.vision import codes


@dataclass(frozen=True)
class TrianglesParameters:
    """There is nothing to choose."""


class Triangles(Method[TrianglesParameters]):
    parameters_type = TrianglesParameters

    @classmethod
    def initial_model(cls, parameters: TrianglesParameters) -> Arrays:
        with np.load(Path(codes.__file__).with_name("codes.npz")) as model:
            return dict(model)

    @cached_property
    def _encoder(self) -> codes.Encoder:
        return codes.Encoder(self.model)

    def sheet_side(self, native_side: float, is_pdf: bool) -> int:
        return sheets.sheet_side(native_side, is_pdf)

    def describe(self, pixels: Pixels, is_pdf: bool) -> Description:
        return sheets.describe(pixels, self._encoder)

    def build(self, sheets: Sequence[Arrays]) -> Arrays:
        return postings.build(sheets)

    def merge(self, segments: Sequence[Segment], allocate: Allocate) -> None:
        postings.merge(segments, allocate)

    def search(self, segment: Segment, query: Arrays) -> Arrays:
        return lookup.search(segment, query)

    def find(self, photo: Photo, collection: Collection, previous: Sequence[Placement] = ()) -> Finding:
        finding = Search(photo, collection, self._encoder).run(previous)
        return finding if finding.sightings else self._find_mirrored(photo, collection) or finding

    def _find_mirrored(self, photo: Photo, collection: Collection) -> Finding | None:
        """Webcams mirror their frames. Only print and rich pictures count: a left-hand sofa is not a right-hand one."""
        search = Search(Mirrored(photo), collection, self._encoder)
        finding = search.run(briefly=True)
        if not finding.sightings or min(one.texture for one in search.hearing.accepted) < 16:
            return None
        mirror = np.array([[-1, 0, photo.size[0]], [0, 1, 0], [0, 0, 1]])
        return Finding(
            [[replace(one, homography=one.homography @ mirror) for one in tied] for tied in finding.sightings]
        )


class Mirrored(Photo):
    def __init__(self, photo: Photo) -> None:
        self._photo, self.size = photo, photo.size

    def grey(self, side: int, keep_colour: bool = False) -> Pixels:
        return cv2.flip(self._photo.grey(side, keep_colour), 1)

    def colour(self, side: int) -> Pixels:
        return cv2.flip(self._photo.colour(side), 1)
