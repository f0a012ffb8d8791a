"""Which triangles to keep of a sheet. Nothing is chosen by the user: a sheet gets words, peaks or both."""

import cv2
import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.methods.protocol import Description
from snapspot.methods.triangles import postings
from snapspot.vision import codes
from snapspot.vision.codes import Encoder, Kind
from snapspot.media.raster import to_grey
from snapspot.vision.preview import PAGE_SIDE
from snapspot.vision.pyramid import Pyramid

WORDS_SIDE = 690
"""Ten-point type on A4 or Letter comes out at `landmarks.WORD_EM`."""
_LARGEST_SIDE = 4000
_PICTURE_SIDES = 56, 76, 104, 140, 190, 260
_PAGE_SIDES = 100, 145, 210, 300
_PICTURE_BUDGET, _PAGE_BUDGET, _LEAST_PEAKS = 620, 640, 90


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

    def keep(kind: Kind, image: Pixels, budget: int, scale: float) -> int:
        point_sets, band = codes.detect(image, kind, max(8, budget // 4 + 4))
        frames = codes.triangles(point_sets, kind)
        frames = frames[:: 1 + len(frames) // (2 * budget + 1)]
        parts.append((encoder.encode(codes.patches(band, np.ascontiguousarray(frames)), kind)[0], frames / scale))
        return len(frames)

    sides: list[float] = list(_PICTURE_SIDES)
    budget = _PICTURE_BUDGET
    if side >= 600:
        words = 0
        for size in sorted({WORDS_SIDE, max(WORDS_SIDE, round(side * WORDS_SIDE / PAGE_SIDE))}):
            image = pyramid.view(size / side)
            words = keep(Kind.WORDS, 255 - image if is_dark(image) else image, round(1000 * pages), size)
        small = pyramid.view(128 / side)
        if np.mean(cv2.dilate(small, np.ones((3, 3), np.uint8)) < 200) < 0.03:  # print alone, no pictures
            sides, budget = list(_PAGE_SIDES), max(_LEAST_PEAKS, _PAGE_BUDGET - words)
            sides = sides if budget > 2 * _LEAST_PEAKS else sides[1:3]
        else:
            sides, budget = [*sides, 360, 500], 2 * _PICTURE_BUDGET
    # Finer scales have room for more triangles, and inherit what coarser ones could not use.
    for position, peak_side in enumerate(sides):
        share = peak_side / sum(sides[position:])
        budget -= keep(Kind.PEAKS, pyramid.view(peak_side / side), max(1, round(budget * share)), peak_side)
    detail = 1.4 * max(sides[-1], 360)
    while pages > 1 and detail < 0.6 * side:
        keep(Kind.PEAKS, pyramid.view(detail / side), round(detail**2 * min(grey.shape) / side / 500), detail)
        detail *= 1.4
    all_codes, frames = map(np.concatenate, zip(*parts, strict=True))
    rating, warning = _rate(all_codes, side, float(grey[::2, ::2].std()))
    return Description({"codes": all_codes, "frames": postings.pack_frames(frames)}, rating, warning)


def is_dark(grey: Pixels) -> bool:
    """Whether fine print here is light on dark: then most pixels lie below the mean of those around them."""
    detail = cv2.subtract(grey[::2, ::2], cv2.blur(grey[::2, ::2], (9, 9)), dtype=cv2.CV_32F).ravel()
    return bool(np.dot(detail * detail, detail) > 0.5 * np.dot(detail, detail) ** 1.5 / len(detail) ** 0.5)


def _rate(sheet_codes: Array, side: int, contrast: float) -> tuple[float, str | None]:
    count = len(sheet_codes)
    if count < 4:
        return 0.0, "it is blank, or nearly so"
    distinct = len(np.unique(sheet_codes[:, 0] >> np.uint64(44)))
    rating = round(float((1 - np.exp(-distinct / 70)) * min(1, contrast / 12) ** 0.5 * min(1, side / 120)), 2)
    if side < 100:
        return rating, f"it is tiny: {side} pixels along its longer side"
    if distinct < 0.3 * count:
        return min(rating, 0.4), "it repeats one pattern, so its parts look alike"
    return rating, "it has little detail or contrast" if rating < 0.5 else None
