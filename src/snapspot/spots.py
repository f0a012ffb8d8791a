"""Parts of a sheet with metadata of their own: how they are written, and which ones a photo shows."""

import re
from collections.abc import Iterable
from numbers import Integral, Real

import cv2
import numpy as np

from snapspot.answer import Box, Spot
from snapspot.arrays import Array
from snapspot.errors import UsageError
from snapspot.geometry.placement import WHOLE_SHEET, area, corners, project, region
from snapspot.items import SpotRule, checked_metadata

_PAGES = re.compile(r"(\d{1,9})(?:[.,]0{1,2})?(?:\s*(-|[\u2010-\u2015\u2212]|\.\.|to)\s*(\d{1,9})?)?", re.IGNORECASE)


def parse_pages(text: str) -> tuple[int, int | None]:
    """The first and last page of "12", "12-15" or "12-", which runs to the end."""
    if not (match := _PAGES.fullmatch(text)):
        raise UsageError(
            f"the page {text!r} is not a number or a range such as 12-15 "
            "(if a spreadsheet turns ranges into dates, write 12 to 15)"
        )
    first, dash, last = match.groups()
    return int(first), int(last) if last else None if dash else int(first)


def parse_box(text: str) -> Box:
    """Four fractions or percentages. Decimal commas need spaces or semicolons between the numbers."""
    inner = text.strip("()[] ")
    parts = re.split(r"\s*;\s*|,?\s+(?!%)", inner)
    parts = [part.replace(",", ".") for part in parts] if len(parts) == 4 else inner.split(",")
    try:
        left, top, right, bottom = (float(part.strip().rstrip("%")) / (100 if "%" in part else 1) for part in parts)
    except ValueError:
        raise UsageError(f"the box {text!r} is not left, top, right and bottom, such as 0.1 0.2 0.5 0.4") from None
    return left, top, right, bottom


def checked_rules(rules: Iterable[SpotRule], sheets: int | None = None) -> tuple[SpotRule, ...]:
    """The rules as they will come back from the index. `sheets` is how many the item has, if that is known."""
    return tuple(
        SpotRule(*_checked_pages(rule, sheets), _checked_box(rule.box), checked_metadata(rule.metadata))
        for rule in rules
    )


def _checked_pages(rule: SpotRule, sheets: int | None) -> tuple[int | None, int | None]:
    first, last = rule.first_page, rule.last_page
    for page in (first, last):
        if page is not None and (not isinstance(page, Integral) or page < 1):
            raise UsageError(f"a spot's page is a whole number from 1, not {page!r}")
        if page is not None and sheets is not None and page > sheets:
            raise UsageError(f"a spot is on page {page}, but the item ends at page {sheets}")
    if last is None:
        return first and int(first), None
    if first is not None and last < first:
        raise UsageError(f"a spot's pages run backwards, from {first} to {last}")
    return int(first or 1), int(last)


def _checked_box(box: Box | None) -> Box | None:
    if box is None:
        return None
    if len(box) != 4 or not all(isinstance(edge, Real) and 0 <= edge <= 1 for edge in box):
        raise UsageError(f"a spot's box is four fractions of the sheet, each from 0 to 1, not {box!r}")
    left, top, right, bottom = map(float, box)
    if left >= right or top >= bottom:
        raise UsageError(f"the box {box!r} is empty: give left, top, right and bottom, from the sheet's top left")
    return left, top, right, bottom


def covers(rule: SpotRule, sheet: int) -> bool:
    return (rule.first_page or 1) <= sheet <= (rule.last_page or sheet)


def spots_in_view(
    rules: Iterable[SpotRule], sheet: int, homography: Array, photo_size: tuple[int, int]
) -> tuple[Spot, ...]:
    """The spots on a sheet that the photo shows any part of, nearest its centre first.

    The distance is to a box's edge, so the box under the centre leads however large it is, and of nested boxes the
    innermost. Spots that are whole pages come last, the shortest range of pages first.
    """
    rules = [rule for rule in rules if covers(rule, sheet)]
    if not rules:
        return ()
    homography = np.asarray(homography, np.float64)
    to_photo, centre = np.linalg.inv(homography), (photo_size[0] / 2, photo_size[1] / 2)
    ranked = []
    for rule in rules:
        box = rule.box or WHOLE_SHEET
        shown = region(homography, photo_size, box)
        if area(shown) <= 0:
            continue
        in_photo = project(to_photo, shown)
        distance = max(0.0, -cv2.pointPolygonTest(in_photo.astype(np.float32), centre, True))
        pages = (rule.last_page or np.inf) - (rule.first_page or 1)
        depths = corners(box) @ to_photo[2, :2] + to_photo[2, 2]
        # A corner behind the camera has no place in the photo.
        outline = project(to_photo, corners(box)) if depths.min() * depths.max() > 0 else in_photo
        spot = Spot(box, rule.metadata, tuple((x, y) for x, y in outline.round(1).tolist()))
        ranked.append(((rule.box is None, distance, area(corners(box)), pages), spot))
    return tuple(spot for _, spot in sorted(ranked, key=lambda pair: pair[0]))
