"""A sheet laid on a photo, from coarse to fine."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from snapspot.arrays import Array
from snapspot.geometry import bending, placement
from snapspot.vision import cells, growth
from snapspot.vision.preview import Preview
from snapspot.vision.pyramid import Pyramid

_MOST_CELLS = 1100
_STRIDES = (200, 16), (110, 12), (-1, 8)
"""For a view of more than so many pixels across, cells lie so far apart."""


@dataclass
class Alignment:
    """Places on the sheet are in pixels of its preview, and places in the photo in pixels of the full size."""

    preview: Preview
    photo: Pyramid
    to_sheet: Array
    anchors: Array
    zoom: int
    """The preview's pixels for each of the level at which `cells` were placed."""
    cells: Array
    """Those in view."""
    stride: int

    def __post_init__(self) -> None:
        self.lie = placement.lie(self.to_sheet, self.anchors, self.preview.size, self.photo.size)

    @cached_property
    def bend(self) -> float:
        """How far the sheet is from flat, in thousandths of its longer side. A few stray anchors do not count."""
        return 750 * bending.usual_bend(self.anchors) / max(self.preview.size)

    @cached_property
    def unevenness(self) -> float:
        """Like `bend`, but of what a quadratic, as of one smooth curl, leaves over. Sliding along an edge is free."""
        x, y, _, _, xx, xy, yy, _, u, v = self.anchors.astype(np.float64)
        x, y = (x - x.mean()) / max(self.preview.size), (y - y.mean()) / max(self.preview.size)
        terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], 1)
        holds = np.array([[xx, xy], [xy, yy]]) / (xx + yy)
        normal = np.einsum("abn,ni,nj->aibj", holds, terms, terms).reshape(12, 12)
        curl = np.linalg.solve(normal + 1e-4 * np.eye(12), (np.einsum("abn,bn->an", holds, [u, v]) @ terms).ravel())
        left = np.array([u, v]) - curl.reshape(2, 6) @ terms.T
        misses = np.einsum("an,abn,bn->n", left, holds, left)
        return 750 * math.sqrt(max(0, np.quantile(misses, 7 / 8))) / max(self.preview.size)

    @property
    def share_of_photo(self) -> float:
        """The whole sheet's longer side over the photo's."""
        return max(self.preview.size) * self.lie.magnification / self.photo.full_side

    @property
    def has_strays(self) -> bool:
        """Whether most anchors lie on one plane, but not all."""
        bends = np.hypot(*self.anchors[bending.BEND_X :]) / self.zoom
        return bool(np.mean(bends < 1.5) > 0.4 and bends.max() > 1.5)

    def box(self, zoom: int) -> Array:
        """The bounds of the view at a level, with a margin for bent paper."""
        left, top, right, bottom = self.lie.bounds
        return np.array([left / zoom - 8, top / zoom - 8, right / zoom + 8, bottom / zoom + 8])

    @property
    def found(self) -> float:
        """The correlation at which a cell counts as found. Levelling lowers it on pages."""
        return 0.55 if self.preview.is_page else 0.62

    def inked(self, zoom: int, stride: int) -> Array:
        """The cells of a level that may be in view, not yet placed."""
        found = cells.inked(self.preview.level(zoom), self.box(zoom), stride, 7.0 if self.preview.is_page else 2.0)
        found[:, cells.LEVELLING] = 0.6 * self.preview.is_page
        return found

    def photo_level(self, zoom: int) -> tuple[Array, float]:
        return self.photo.level(0.75 / (self.lie.magnification * zoom), stretch=1.15)


@dataclass(frozen=True)
class Seeds:
    """Pairs of points to grow an alignment from, the surest first."""

    in_photo: Array
    on_sheet: Array
    """In fractions of the sheet's longer side."""
    agreeing: int
    """So many lie on about one plane. The rest may lie beyond a fold, or be wrong."""
    grain: float
    """The size, on the sheet, of the features that gave the points: it tells how far off they may be."""
    votes: float = 0
    """What the search says for the sheet, in lone and close hits."""
    is_last_hope: bool = False

    @property
    def strong(self) -> bool:
        """Whether a poor start is no reason to give up: chance is ruled out, or there is nothing else to try."""
        return self.votes > 2.9 or self.is_last_hope


def align(preview: Preview, photo: Pyramid, pairs: Seeds) -> Alignment | None:
    """Grows an alignment, or gives None if the photo does not bear the seeds out."""
    side = max(preview.size)
    grain = pairs.grain * side
    far = 0.12 * side if preview.is_page else grain / 3
    in_photo, on_sheet = (np.ascontiguousarray(some, np.float32) for some in (pairs.in_photo, pairs.on_sheet * side))
    seeds, to_sheet = growth.plant(in_photo, on_sheet, pairs.agreeing, grain, far, float(photo.full_side))
    result = Alignment(preview, photo, to_sheet, seeds, 1, seeds[:0], cells.CELL)
    if seeds.shape[1] < 3 or not result.lie.is_plausible:
        return None

    left, top, right, bottom = result.box(1).tolist()
    in_view = math.sqrt((right - left) * (bottom - top))
    finest = max(
        1.5 if max(preview.size) > 240 else 1, 0.55 / result.lie.magnification, in_view / 16 / _MOST_CELLS**0.5
    )
    finest = 1 << math.ceil(math.log2(finest))
    coarseness = 1 if preview.is_page and grain < 70 else min(grain / 14, in_view / 64)
    zoom = max(finest, 1 << round(math.log2(max(1, coarseness))))
    while zoom >= finest:
        level = preview.level(zoom)
        stride = next(step for least, step in _STRIDES if in_view / zoom > least)
        inked = result.inked(zoom, stride)
        inked = inked.take(growth.distances(inked, float(zoom), result.anchors).argsort(), 0)
        keenness = 0.0 if pairs.strong else 1.0 if preview.is_page and zoom == finest else 0.5
        photo_level = result.photo_level(zoom)
        anchors, to_sheet = growth.grow(level, float(zoom), *photo_level, inked, result.anchors, result.found, keenness)
        if anchors.shape[1] and zoom == finest and preview.is_page:
            anchors, to_sheet = _follow_bends(level, zoom, photo_level, inked, anchors, to_sheet, pairs.strong)
        seen = cells.seen(inked)
        poor = anchors.shape[1] < 0.3 * len(seen) or not anchors.shape[1]
        if anchors.shape[1] and not (poor and pairs.strong and zoom > finest):
            result = Alignment(preview, photo, to_sheet, anchors, zoom, seen, stride)
            if not result.lie.is_plausible:
                return None
        if poor and not pairs.strong:
            break
        zoom //= 2
    return result if len(result.cells) else None


def flatten(alignment: Alignment) -> Alignment:
    """Grows it again as a flat sheet, which sheds cells that slid along edges or to the next stripe."""
    result, level, zoom = alignment, alignment.preview.level(alignment.zoom), float(alignment.zoom)
    photo = alignment.photo_level(alignment.zoom)
    for widest in (5, 3, 1):
        inked = result.inked(alignment.zoom, alignment.stride)
        growth.survey(level, zoom, *photo, inked, result.anchors[:, :0].copy(), result.to_sheet, 0.85, widest)
        anchors = growth.anchors_of(level, zoom, inked, result.to_sheet, result.found)
        if anchors.shape[1] < 6:
            return alignment
        to_sheet = bending.fit(anchors, anchors.shape[1], 0.3 * widest * zoom, float(alignment.photo.full_side))
        result = replace(result, to_sheet=to_sheet, anchors=anchors, cells=cells.seen(inked))
        if not result.lie.is_plausible:
            return alignment
    return result


def _follow_bends(
    level: Array, zoom: int, photo: tuple[Array, float], inked: Array, anchors: Array, to_sheet: Array, strong: bool
) -> tuple[Array, Array]:
    """Mends what growth got wrong on curled or crumpled paper, and keeps only close matches as anchors."""
    scores = inked[:, cells.SCORE]
    seen = np.sort(scores[scores > cells.UNSEEN])
    good = max(0.64, min(0.8, 1 - 2.5 * (1 - float(seen[len(seen) * 3 // 4])) - 0.05))
    if seen[len(seen) * (15 if strong else 12) // 16] < good or seen[len(seen) // 16] >= good - 0.04:
        return anchors, to_sheet
    growth.mend(level, *photo, inked, good)
    anchors = growth.anchors_of(level, float(zoom), inked, to_sheet, good)
    untried = (scores > cells.UNSEEN) & (inked[:, cells.CORNER] > 0.2)
    failures = 0
    while failures < (10 if strong else 5) and len(lost := np.flatnonzero(untried & (scores < good - 0.08))) > 1:
        # Islands of print beyond a fold: look far around for the one that has most lost cells.
        places = inked[lost, : cells.Y + 1]
        near = np.abs(places[:, None] - places).max(2) <= 1.5 * cells.CELL
        centre = int(near.sum(1).argmax())
        untried[lost[near[centre]]] = False
        cell = inked[lost[centre]].copy()
        if _look_far(level, zoom, photo, cell, anchors, to_sheet) and cell[cells.SCORE] >= good:
            inked[lost[centre]] = cell
            growth.mend(level, *photo, inked, good)
            anchors = growth.anchors_of(level, float(zoom), inked, to_sheet, good)
        else:
            failures += 1
    if anchors.shape[1] >= 8:
        to_sheet = bending.fit(anchors, anchors.shape[1], 1.0 * zoom, max(photo[0].shape) / photo[1])
    return anchors, to_sheet


def _look_far(
    level: Array, zoom: int, photo: tuple[Array, float], cell: Array, anchors: Array, to_sheet: Array
) -> bool:
    """Moves a cell to where a patch twice its size correlates best, as far off as the anchors leave in doubt."""
    local = cell[cells.LOCAL : cells.LOCAL + 6]
    x, y = cell[: cells.Y + 1].tolist()
    gap = cells.locate(float(zoom), cell, anchors, anchors.shape[1], bending.inverse(to_sheet))
    reach = int(min(40, 4 + 0.5 * gap))
    size = 2 * (cells.CELL + reach)
    window = np.empty(size * size, np.float32)
    cells.sample(*photo, local, size, window)
    patch = cv2.getRectSubPix(level, (2 * cells.CELL, 2 * cells.CELL), (x - 0.5, y - 0.5)).astype(np.float32)
    _, score, _, (left, top) = cv2.minMaxLoc(cv2.matchTemplate(window.reshape(size, size), patch, cv2.TM_CCOEFF_NORMED))
    local[:2] += (left - reach) * local[2:4] + (top - reach) * local[4:]
    if score > 0.5:
        growth.settle(level, *photo, cell)
    return bool(score > 0.5)
