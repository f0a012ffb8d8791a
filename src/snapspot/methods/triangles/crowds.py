"""One letter among thousands on a template.

The template's triangles hit every letter alike, so no letter gathers votes. But any of them tells how the page lies,
and where the photo differs from it. The triangles there put the crowd in a rough order. They cannot read a name or a
number, so those few cells of each letter's preview are then compared with the photo, until one fits.
"""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from snapspot.arrays import Array, Arrays, Pixels
from snapspot.compiled import float32, kernel
from snapspot.geometry import bending, placement
from snapspot.methods.triangles import postings, votes
from snapspot.methods.triangles.votes import Candidate, Hits
from snapspot.vision import cells, growth
from snapspot.vision.alignment import Alignment, Seeds
from snapspot.vision.ink import Reading
from snapspot.vision.preview import Preview

LARGEST_CROWD = 20_000
"""No more previews than this are compared with one photo."""
_MOST_ENTRIES, _WITNESSES = 48, 200


def template(hits: Hits) -> Candidate | None:
    """Any one of a crowd of sheets that many hits fit equally, with the hits of them all."""
    shared = np.flatnonzero((hits.likeness > 0.85) & (hits.shares < 0.1))
    if len(shared) < 60:
        return None
    # In a large collection, common words are shared too. On a template they are shared at one place.
    places = (postings.unpack_frames(hits.on_sheet[shared])[:, 0] * 200).astype(np.int64) @ (1, 256)
    places += (hits.in_photo[shared].sum((1, 2)) * 64).astype(np.int64) << 16
    if np.count_nonzero(np.unique(places, return_counts=True)[1] >= 4) < 6:
        return None
    shared = shared[np.argsort(hits.orders[shared], kind="stable")]
    shared = shared[np.sort(np.unique(hits.on_sheet[shared], return_index=True)[1])]
    pooled = hits.where(shared)
    pooled = pooled._replace(sheets=np.zeros_like(pooled.sheets), shares=pooled.likeness)
    candidate = votes.candidates(pooled, 1)[0]
    if candidate.agreeing < 8:
        return None
    member = int(hits.sheets[shared[candidate.rows[0]]])
    return candidate._replace(sheet=member, votes=3.0)  # no chance, but not its own either


def entries(reading: Reading) -> Array:
    """The cells in which the photo differs most from the sheet that was read, placed as the rest of it predicts."""
    scores = reading.cells[:, cells.SCORE]
    poor = np.flatnonzero(scores < min(reading.typical - 0.05, 1 - 2.5 * (1 - reading.typical)))
    worst: Array = reading.cells[poor[np.argsort(scores[poor], kind="stable")[:_MOST_ENTRIES]]]
    aligned = reading.alignment
    good = growth.anchors_of(reading.level, float(reading.zoom), reading.cells, aligned.to_sheet, reading.typical)
    growth.predict(float(reading.zoom), worst, good, aligned.to_sheet)
    return worst


def places(reading: Reading, in_photo: Array) -> Array:
    """Where on the template these points of the photo lie, and how far off that may be."""
    aligned = reading.alignment
    on_sheet = placement.project(aligned.to_sheet, in_photo) / max(aligned.preview.size)
    return np.column_stack([on_sheet, np.full(len(on_sheet), 0.006 + aligned.bend / 400)])


def members(tallies: list[Arrays]) -> list[int]:
    """The sheets with a fair share of the best tally, best first."""
    sheets, ranks, tally = (np.concatenate([one[name] for one in tallies]) for name in ("sheets", "ranks", "tally"))
    order = np.lexsort((ranks, -tally))[:LARGEST_CROWD]
    return list(sheets[order[tally[order] > 0.4 * tally.max(initial=0)]].tolist())


def screen(reading: Reading, wanted: Array, crowd: list[int], preview: Callable[[int], Preview]) -> Iterator[list[int]]:
    """The members that fit the `wanted` cells better than any before them, or as well, from ever larger batches."""
    if not len(wanted):
        yield crowd[:4]
        return
    start, best = 0, 0.0
    while start < len(crowd):
        batch, start = crowd[start : 2 * start + 16], 2 * start + 16
        scores = np.array([_scores(reading, wanted, preview(sheet)) for sheet in batch])
        fits = np.square(np.maximum(scores - 0.4, 0)).sum(1)
        best = max(best, fits.max())
        yield [batch[i] for i in np.argsort(-fits, kind="stable")[:4] if fits[i] >= 0.9 * best]


def outdone(reading: Reading, crowd: list[int], preview: Callable[[int], Preview]) -> float:
    """In how many cells other members fit the photo clearly better than this one.

    Of thousands, some letter nearly fits. But where it is wrong another is right, while dirt or a thumb suits none.
    """
    wanted = entries(reading)
    if not len(wanted):
        return 0.0
    best = np.max([_scores(reading, wanted, preview(sheet)) for sheet in crowd[:_WITNESSES]], 0)
    lead = best - _scores(reading, wanted, reading.alignment.preview)
    return float(((lead - 0.04) / 0.04).clip(0, 1) @ (best > reading.typical - 0.2))


def prevails(reading: Reading, rival: Preview) -> bool:
    """Whether the view has places where a sheet of the same layout differs, and the photo sides with this one there."""
    own, theirs = (one.level(reading.zoom, soft=False) for one in (reading.alignment.preview, rival))
    if own.shape != theirs.shape:
        return False
    wanted = reading.cells[np.argsort(-_gaps(own, theirs, reading.cells), kind="stable")[:_MOST_ENTRIES]]
    lead = _scores(reading, wanted, reading.alignment.preview) - _scores(reading, wanted, rival)
    return bool(np.count_nonzero(lead > 0.08) >= 2 and lead.min() > -0.04)


@kernel
def _gaps(own: Pixels, theirs: Pixels, placed: Array) -> Array:
    """The squared difference of two levels in each cell."""
    gaps, pixels = np.zeros(len(placed), np.float32), np.empty((2, cells.CELL**2), np.float32)
    for i in range(len(placed)):
        cells.cut(own, placed[i], pixels[0])
        cells.cut(theirs, placed[i], pixels[1])
        gap = float32(0)
        for at in range(cells.CELL**2):
            gap += (pixels[0, at] - pixels[1, at]) ** 2
        gaps[i] = gap
    return gaps


def _scores(reading: Reading, wanted: Array, preview: Preview) -> Array:
    level, trial = preview.level(reading.zoom, soft=False), wanted.copy()
    if np.abs(np.subtract(level.shape, reading.level.shape)).max() > 8 or min(level.shape) < cells.CELL:
        return np.zeros(len(wanted), np.float32)
    for axis in range(2):  # scans of one form differ in size by a pixel or two
        trial[:, axis] = np.minimum(trial[:, axis], level.shape[1 - axis] - cells.CELL // 2)
    cells.measure(level, trial)
    growth.rematch(level, *reading.photo, trial)
    return trial[:, cells.SCORE]


def same_layout(hits: Hits, sheet: int, aligned: Alignment) -> list[int]:
    """Other sheets with hits at the very places where this one lies. Even one such hit is no chance."""
    to_sheet, tolerance = aligned.to_sheet, 0.006 + aligned.bend / 500
    own, others = _lying_alike(*hits[:3], hits.likeness, sheet, to_sheet, max(aligned.preview.size), tolerance)
    support: Counter[int] = Counter()
    for hit in sorted(others.tolist(), key=hits.orders.item):
        support[hits.sheets.item(hit)] += hits.likeness.item(hit)
    least = max(0.5, min(0.25 * own, 0.9))
    return [other for other, weight in support.most_common(8) if weight >= least]


@kernel
def _lying_alike(
    in_photo: Array, on_sheet: Array, sheets: Array, likeness: Array, sheet: int, to_sheet: Array, side: int,
    tolerance: float,
) -> tuple[float, Array]:  # fmt: skip
    """Of the hits that lie where the homography says: the likeness of the sheet's own, and the rows of the others."""
    frames, others, count, own = postings.unpack_frames(on_sheet), np.empty(len(sheets), np.int64), 0, 0.0
    for i in range(len(sheets)):
        x = y = u = v = 0.0
        for corner in range(3):
            x, y = x + in_photo[i, corner, 0] / 3, y + in_photo[i, corner, 1] / 3
            u, v = u + frames[i, corner, 0] / 3, v + frames[i, corner, 1] / 3
        x, y = bending.apply(to_sheet, x, y)
        if max(abs(x / side - u), abs(y / side - v)) < tolerance:
            own, others[count], count = own + likeness[i] * (sheets[i] == sheet), i, count + (sheets[i] != sheet)
    return own, others[:count]


def seeds_like(aligned: Alignment) -> Seeds:
    """Seeds for another sheet that lies as this one does."""
    anchors = aligned.anchors[:, np.argsort(-aligned.anchors[bending.HOLD], kind="stable")[:100]]
    return Seeds(anchors[2:4].T, anchors[:2].T / max(aligned.preview.size), anchors.shape[1], 0.04)
