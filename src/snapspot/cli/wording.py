"""Answers as a person reads them."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from snapspot.answer import Answer, Match, Point
from snapspot.cli.console import count, pairs
from snapspot.geometry.placement import area

_MOST_SIMILAR = 3


class NamedSheet(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def page(self) -> int | None: ...
    @property
    def sheet(self) -> int: ...


def sheet_name(sheet: NamedSheet) -> str:
    if sheet.page is None:
        return sheet.id + (f", view {sheet.sheet}" if sheet.sheet > 1 else "")
    label = getattr(sheet, "label", None)
    return f"{sheet.id}, page {sheet.page}" + (f" (numbered {label})" if label and label != str(sheet.page) else "")


def photo_name(answer: Answer) -> str:
    return answer.photo + (f", page {answer.photo_page}" if answer.photo_page else "")


def answer_lines(answer: Answer) -> Iterator[str]:
    """A line that starts with the photo's name, and indented details."""
    name, took = photo_name(answer), f"[{answer.ms:,.0f} ms]"
    if not answer.matches:
        yield f"{name}: not found: {answer.reason}  {took}"
        for candidate in answer.similar[:_MOST_SIMILAR]:
            yield f"  refused {sheet_name(candidate)}: {candidate.reason}"
    elif answer.status == "found" and len(answer.matches) == 1:
        yield f"{name}: {sheet_name(answer.matches[0])}  {took}"
        yield from (f"  {line}" for line in _details(answer.matches[0]))
    else:
        if answer.status == "found":
            yield f"{name}: {count(len(answer.matches), 'sheet')} in view  {took}"
        else:
            yield f"{name}: ambiguous: what is in view is on more than one sheet  {took}"
        for match in answer.matches:
            yield f"  {sheet_name(match)}"
            yield from (f"    {line}" for line in _details(match))
    for span in getattr(answer, "timeline", ()):
        seen = (" or " if span.status == "ambiguous" else "; ").join(map(sheet_name, span.sheets))
        yield f"  {span.start:.1f} to {span.end:.1f} s: {seen or 'nothing'}"


def _details(match: Match) -> Iterator[str]:
    yield f"{_place(match.region)}; confidence {match.confidence:.2f}"
    if match.metadata:
        yield pairs(match.metadata.items())
    yield from (f"spot: {pairs(spot.metadata.items())}" for spot in match.spots)
    for paragraph in (match.text or "").splitlines():
        yield from (f"| {line}" for line in textwrap.wrap(paragraph, 110))
    yield from (f"link: {link.url}" for link in match.links or ())


def _place(region: Sequence[Point]) -> str:
    corners = np.array(region).reshape(-1, 2)
    share = area(corners)
    if share > 0.95:
        return "the whole sheet"
    if share <= 0:
        return "no part of the sheet"
    x, y = (corners.min(axis=0) + corners.max(axis=0)) / 2
    sides = ["top"] * int(y < 0.4) + ["bottom"] * int(y > 0.6) + ["left"] * int(x < 0.4) + ["right"] * int(x > 0.6)
    return f"{max(share, 0.01):.0%} of the sheet, at the {' '.join(sides) or 'middle'}"
