"""One search: look at the photo at a ladder of sizes, confirm what the votes suggest, and stop once sure."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.media.photo import Photo
from snapspot.methods.confirmation import Hearing
from snapspot.methods.protocol import Collection, Finding
from snapspot.methods.triangles import postings, votes
from snapspot.methods.triangles.votes import Candidate, Hits
from snapspot.vision import codes, glance
from snapspot.vision.codes import Encoder, Kind

_PITCH = 10.8
"""Pixels from line to line at which words are found best."""
_WINDOW = 224


@dataclass(frozen=True)
class Rung:
    kind: Kind
    side: float
    """The photo's longer side, in pixels."""
    windowed: bool = False
    """Only the busiest part, which is usually enough."""
    thorough: bool = False
    trust: float = 1.0
    """The votes that make a candidate worth confirming."""


class Search:
    def __init__(self, photo: Photo, collection: Collection, encoder: Encoder) -> None:
        self._collection, self._encoder = collection, encoder
        self._prefix = postings.prefix_length(collection.size)
        nothing = self._look_up(np.empty((0, 2), np.uint64), np.empty((0, codes.KEY_BITS), np.float32), 1, 1)
        self._has_words = any(result["word_postings"][0] for result in nothing)
        self.hearing = Hearing(photo, collection, keep_colour=not self._has_words)
        self._pyramid = self.hearing.pyramid
        self._hits: Hits | None = None
        self._tried: dict[int, float] = {}

    def run(self) -> Finding:
        for rung in self._rungs():
            self._climb(rung)
            self._confirm(rung.trust)
            if self.hearing.accepted:
                break
        return self.hearing.finding()

    @cached_property
    def _glance(self) -> Pixels:
        return self._pyramid.view(glance.SIDE / self._pyramid.full_side)

    @cached_property
    def _tiles(self) -> Array:
        return glance.busyness(self._glance)

    def _rungs(self) -> Iterator[Rung]:
        words = [800.0, 560, 1100, 390, 270, 1500, 190] if self._has_words else []
        if words:
            pitch, prominence = glance.line_pitch(self._glance, self._tiles)
            side = glance.SIDE * _PITCH / pitch
            if prominence > 25:
                yield Rung(Kind.WORDS, side, windowed=True)
                yield Rung(Kind.WORDS, side)
                words = [other for other in words if not 0.87 < other / side < 1.15]
        peaks = [
            Rung(Kind.PEAKS, 256),
            Rung(Kind.PEAKS, 360),
            Rung(Kind.PEAKS, 180, thorough=True),
            Rung(Kind.PEAKS, 520, trust=0.5),
            Rung(Kind.PEAKS, 300, thorough=True, trust=0.3),
            Rung(Kind.PEAKS, 130, thorough=True, trust=0.1),
        ]
        while peaks or words:
            if peaks:
                yield peaks.pop(0)
            if words:
                yield Rung(Kind.WORDS, words.pop(0), trust=0.7)

    def _climb(self, rung: Rung) -> None:
        scale = rung.side / self._pyramid.full_side
        width, height = self._pyramid.size_at(scale)
        left = top = 0
        if rung.windowed:
            x, y = (
                at * rung.side / glance.SIDE for at in glance.busiest(self._tiles, _WINDOW * glance.SIDE / rung.side)
            )
            left, top = (round(max(0, min(at - _WINDOW / 2, end - _WINDOW))) for at, end in ((x, width), (y, height)))
            width, height = min(width, _WINDOW), min(height, _WINDOW)
        image = self._pyramid.view(scale, (left, top, width, height), stretch=1.25)
        point_sets, band = codes.detect(image, rung.kind, max(60, image.size // 330))
        frames = codes.triangles(point_sets, rung.kind, rung.thorough)
        frames = np.ascontiguousarray(frames[:: 1 + len(frames) // 3000])
        results = self._look_up(*self._encoder.encode(codes.patches(band, frames), rung.kind), 8, 6)
        hits = votes.weigh((frames + np.array([left, top], np.float32)) / np.float32(scale), results)
        self._hits = hits if self._hits is None else self._hits + hits

    def _look_up(self, found: Array, margins: Array, probes: int, nearest: int) -> list:
        keys = postings.probes(found, margins, self._prefix, probes)
        return self._collection.search({"codes": found, "keys": keys, "shape": np.array([self._prefix, nearest])})

    def _confirm(self, trust: float) -> None:
        assert self._hits is not None
        candidates = votes.candidates(self._hits, 16)
        attempts, leader = 0, None
        for candidate in candidates:
            if leader is not None and candidate.support < 0.3 * leader.support:
                continue
            if leader is None and (candidate.votes < trust or attempts >= 4):
                break
            if candidate.votes > 1.5 * self._tried.get(candidate.sheet, 0):
                attempts += 1
                self._try(candidate)
                if leader is None and candidate.sheet in self.hearing.accepted:
                    leader = candidate

    def _try(self, candidate: Candidate) -> None:
        self._tried[candidate.sheet] = candidate.votes
        frames = candidate.on_sheet[:24]
        grain = float(np.sqrt(np.square(frames[:, 1] - frames[:, 0]).sum(1)).mean())
        self.hearing.try_points(candidate.sheet, candidate.in_photo[:24].reshape(-1, 2), frames.reshape(-1, 2), grain)
