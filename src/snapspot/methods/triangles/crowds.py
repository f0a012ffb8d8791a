"""One letter among thousands on a template.

The template's triangles hit every letter alike, so no letter gathers votes. But any of them tells how the page lies.
Flattened into that frame, the photo gives nearly the very triangles that were stored, and a hit counts only at its own
place. The few from the entries then pick the letter out.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from snapspot.arrays import Array, Arrays
from snapspot.geometry import bending, placement
from snapspot.methods.triangles import postings, votes
from snapspot.methods.triangles.sheets import LETTERS_SIDE, WORDS_SIDE
from snapspot.methods.triangles.votes import Candidate, Hits
from snapspot.vision import cells, codes
from snapspot.vision.alignment import Alignment, Seeds
from snapspot.vision.codes import Kind
from snapspot.vision.ink import Reading

LookUp = Callable[[Array, Array], list[Arrays]]


def template(hits: Hits) -> Candidate | None:
    """Any one of a crowd of sheets that many hits fit equally, with the hits of them all."""
    shared = np.flatnonzero((hits.likeness > 0.85) & (hits.shares < 0.1))
    if len(shared) < 60:
        return None
    shared = shared[np.argsort(hits.orders[shared], kind="stable")]
    shared = shared[np.sort(np.unique(hits.on_sheet[shared], return_index=True)[1])]
    pooled = hits.where(shared)
    pooled = pooled._replace(sheets=np.zeros_like(pooled.sheets), shares=pooled.likeness)
    candidate = votes.candidates(pooled, 1)[0]
    if candidate.agreeing < 8:
        return None
    frames = postings.unpack_frames(pooled.on_sheet)
    member = shared[np.abs(frames - candidate.on_sheet[0]).sum((1, 2)).argmin()]
    return replace(candidate, sheet=int(hits.sheets[member]))


def shortlist(reading: Reading, look_up: LookUp, most: int) -> list[tuple[int, float]]:
    """The sheets that best fit the photo where it differs from the one that was read, with their votes."""
    aligned = reading.alignment
    poor = reading.cells[reading.cells[:, cells.SCORE] < reading.typical - 0.1]
    entries = poor[:, : cells.Y + 1] * reading.zoom / max(aligned.preview.size)
    parts = []
    for side in (WORDS_SIDE, LETTERS_SIDE):
        scale = side / max(aligned.preview.size)
        photo, own = aligned.photo.level(scale / aligned.magnification)
        half_pixel = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
        to_flat = np.diag([scale, scale, 1]) @ aligned.to_sheet @ np.diag([1 / own, 1 / own, 1])
        size = [round(scale * length) for length in aligned.preview.size]
        flat = cv2.warpPerspective(
            photo, np.linalg.inv(half_pixel) @ to_flat @ half_pixel, size, borderMode=cv2.BORDER_REPLICATE
        )
        point_sets, band = codes.detect(flat, Kind.WORDS, 0)
        frames = codes.triangles(point_sets, Kind.WORDS, thorough=True)[:4000]
        if 3 < len(entries) < 400:
            frames = frames[np.abs(frames.mean(1)[:, None] / side - entries).max(2).min(1) < 0.03]
        hits = votes.weigh_by_lead(frames / np.float32(side), look_up(band, frames))
        apart = np.abs(postings.unpack_frames(hits.on_sheet) - hits.in_photo).max((1, 2), initial=0)
        parts.append(hits.where(apart < 0.006 + aligned.bend / 500))
    hits = parts[0] + parts[1]
    found, first, places = np.unique(hits.sheets, return_index=True, return_inverse=True)
    totals = np.bincount(places, hits.shares, len(found))
    return [(int(found[i]), float(totals[i])) for i in np.lexsort((hits.orders[first], -totals))[:most]]


def same_layout(hits: Hits, sheet: int, aligned: Alignment) -> list[int]:
    """Other sheets with a fair share of hits at the very places where this one lies. Even one such hit is no chance."""
    centres = placement.project(aligned.to_sheet, hits.in_photo.sum(1) / 3) / max(aligned.preview.size)
    apart = np.abs(postings.unpack_frames(hits.on_sheet).sum(1) / 3 - centres).max(1, initial=0)
    kept = np.flatnonzero(apart < 0.006 + aligned.bend / 500)
    support: Counter[int] = Counter()
    for hit in kept[np.argsort(hits.orders[kept])].tolist():
        support[int(hits.sheets[hit])] += hits.likeness[hit]
    least = max(0.5, 0.25 * support.pop(sheet, 0))
    return [other for other, weight in support.most_common(8) if weight >= least]


def seeds_like(aligned: Alignment) -> Seeds:
    """Seeds for another sheet that lies as this one does."""
    anchors = aligned.anchors[:, np.argsort(-aligned.anchors[bending.HOLD], kind="stable")[:100]]
    return Seeds(anchors[2:4].T, anchors[:2].T / max(aligned.preview.size), anchors.shape[1], 0.04)
