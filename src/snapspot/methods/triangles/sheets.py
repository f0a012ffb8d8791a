"""Which triangles to keep of a sheet. Nothing is chosen by the user: a sheet gets words, peaks or both."""

import cv2
import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.media.raster import to_grey
from snapspot.methods.protocol import Description
from snapspot.methods.triangles import postings
from snapspot.vision import codes
from snapspot.vision.codes import Encoder, Kind
from snapspot.vision.preview import PAGE_SIDE
from snapspot.vision.pyramid import Pyramid

WORDS_SIDE = 690
"""Ten-point type on A4 or Letter comes out at `landmarks.WORD_EM`."""
LETTERS_SIDE = 980
"""At this size words fall apart into groups of letters."""
GAPS_SIDE = 400
"""At this size peaks stand in for words where there are too few: on lone lines, and in ruled tables."""
_LARGEST_SIDE = 4000
_MOST_WORDS, _MOST_IN_GAPS = 500, 90
_PICTURE_SIDES = 44, 56, 72, 92, 118, 150, 192, 250
_PAGE_SIDES = 100, 145, 210, 300
_PICTURE_BUDGET, _PAGE_BUDGET, _LEAST_PEAKS = 860, 500, 70


def sheet_side(native_side: float, is_pdf: bool) -> int:
    """A page's size for most sheets. Posters and maps, whose parts are photographed alone, get more."""
    larger = native_side * (1 if is_pdf else 0.28)
    return PAGE_SIDE if larger < 1.15 * PAGE_SIDE else min(round(larger), _LARGEST_SIDE)


def describe(pixels: Pixels, encoder: Encoder) -> Description:
    grey = to_grey(pixels)
    pyramid = Pyramid(grey)
    side = pyramid.full_side
    pages = max(1.0, grey.size / PAGE_SIDE**2)
    parts: list[tuple[Array, Array]] = []

    def keep(kind: Kind, budget: int, scale: float, in_gaps: bool = False) -> int:
        image = pyramid.view(scale / side)
        point_sets, band = codes.detect(image, kind, 3000 if in_gaps else max(8, budget // 4 + 4), 8 if in_gaps else 1)
        frames = codes.triangles(point_sets, kind)
        if kind == Kind.PEAKS and side < 600 and len(frames) < min(20, budget / 4):  # a plain thing
            frames = codes.triangles(point_sets, kind, thorough=True)[:budget]
        if in_gaps:
            frames = frames[_is_in_gap(frames / scale, np.concatenate([kept for _, kept in parts]))]
        frames = _spread(frames, budget, scale) if kind == Kind.WORDS or in_gaps else frames
        parts.append((encoder.encode(band, np.ascontiguousarray(frames), kind).bits, frames / scale))
        return len(frames)

    sides: list[float] = list(_PICTURE_SIDES)
    budget = _PICTURE_BUDGET
    if side >= 600:
        small = pyramid.view(128 / side)
        ground = np.median(small)
        pictured = (
            np.mean(cv2.morphologyEx(small, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)) < ground - 40) > 0.03
            or ground < 150
        )
        words = 0
        for size in sorted({WORDS_SIDE, max(WORDS_SIDE, round(side * WORDS_SIDE / PAGE_SIDE))}):
            words = keep(Kind.WORDS, round(_MOST_WORDS * pages), size)
        if pictured:
            sides, budget = [*sides, 340, 480], 1400
        else:
            # A page with few words has room for groups of letters, which a close-up needs, and for coarse peaks.
            if words < _PAGE_BUDGET - _LEAST_PEAKS - 60:
                words += keep(Kind.WORDS, (_PAGE_BUDGET - words) * 3 // 4, size * LETTERS_SIDE // WORDS_SIDE)
            words += keep(Kind.PEAKS, round(_MOST_IN_GAPS * pages), size * GAPS_SIDE / WORDS_SIDE, in_gaps=True) // 2
            budget = max(_LEAST_PEAKS, _PAGE_BUDGET - words)
            sides = list(_PAGE_SIDES if budget > 1.5 * _LEAST_PEAKS else _PAGE_SIDES[1:3])
    # Finer scales have room for more triangles, and inherit what coarser ones could not use.
    for position, peak_side in enumerate(sides):
        share = peak_side / sum(sides[position:])
        budget -= keep(Kind.PEAKS, max(1, round(budget * share)), peak_side)
    detail = 1.4 * max(sides[-1], 360)
    while pages > 1 and detail < 0.6 * side:
        keep(Kind.PEAKS, round(detail**2 * min(grey.shape) / side / 500), detail)
        detail *= 1.4
    all_codes, frames = map(np.concatenate, zip(*parts, strict=True))
    rating, warning = _rate(all_codes, side, float(cv2.meanStdDev(grey)[1][0, 0]))
    return Description({"codes": all_codes, "frames": postings.pack_frames(frames)}, rating, warning)


def _is_in_gap(frames: Array, kept: Array) -> Array:
    """Whether few of the `kept` triangles lie around each one. Both are in fractions of the sheet."""
    columns, rows = (kept.reshape(-1, 2) * 64).astype(np.intp).clip(0, 63).T
    counts = np.bincount(rows * 64 + columns, minlength=64 * 64).reshape(64, 64).astype(np.float32)
    columns, rows = (frames[:, 0] * 64).astype(np.intp).clip(0, 63).T
    return np.asarray(cv2.boxFilter(counts, -1, (5, 5), normalize=False)[rows, columns] < 14)


def _spread(frames: Array, most: int, side: float) -> Array:
    """At most `most` triangles. It thins out crowded places first, so that any part of the sheet keeps some."""
    if len(frames) <= most:
        return frames
    columns, rows = (frames[:, 0] * (12 / min(side, WORDS_SIDE))).astype(np.int64).T
    places = rows * 1000 + columns
    u, v = frames[:, 1] - frames[:, 0], frames[:, 2] - frames[:, 0]
    shapeliness = (u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0]) / (np.square(u) + np.square(v) + np.square(u - v)).sum(1)
    order = np.lexsort((-shapeliness, places))
    ranks = np.arange(len(order)) - np.searchsorted(places[order], places[order])
    return frames[order[np.argsort(ranks, kind="stable")[:most]]]


def _rate(sheet_codes: Array, side: int, contrast: float) -> tuple[float, str | None]:
    count = len(sheet_codes)
    if count < 4:
        return 0.0, "it is blank, or nearly so"
    distinct = 1 + np.count_nonzero(np.diff(np.sort(sheet_codes[:, 0] >> np.uint64(44))))  # np.unique is slower
    rating = round(float((1 - np.exp(-distinct / 70)) * min(1, contrast / 12) ** 0.5 * min(1, side / 120)), 2)
    if side < 100:
        return rating, f"it is tiny: {side} pixels along its longer side"
    if distinct < 0.3 * count:
        return min(rating, 0.4), "it repeats one pattern, so its parts look alike"
    return rating, "it has little detail or contrast" if rating < 0.5 else None
