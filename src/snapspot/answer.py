"""What `find` returns, the same in Python, on the command line and over HTTP."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Status: TypeAlias = Literal["found", "ambiguous", "not_found", "error"]
Point: TypeAlias = tuple[float, float]
Box: TypeAlias = tuple[float, float, float, float]
"""Left, top, right and bottom, in fractions of the sheet."""
Metadata: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class Spot:
    """A part of a sheet with metadata of its own."""

    box: Box
    metadata: Metadata
    outline: tuple[Point, ...] = ()
    """The box's corners in pixels of the photo."""


@dataclass(frozen=True)
class Link:
    """A PDF's link to the web."""

    url: str
    box: Box


@dataclass(frozen=True)
class Match:
    """A sheet that is in the photo, and where."""

    id: str
    source: str
    page: int | None
    label: str | None
    sheet: int
    """Which of the item's sheets, from 1: the page of a document, or the view of a product."""
    confidence: float
    metadata: Metadata
    region: tuple[Point, ...]
    """The part of the sheet in view, in fractions of the sheet."""
    outline: tuple[Point, ...]
    """The sheet's corners in pixels of the upright, full-size photo, clockwise from its top left."""
    homography: tuple[tuple[float, ...], ...]
    """From those pixels to fractions of the sheet."""
    spots: tuple[Spot, ...] = ()
    text: str | None = None
    links: tuple[Link, ...] | None = None


@dataclass(frozen=True)
class Similar:
    """A candidate that was not confirmed. Never a claim."""

    id: str
    source: str
    page: int | None
    sheet: int
    score: float
    reason: str


@dataclass(frozen=True)
class Answer:
    """The answer to one photo."""

    photo: str
    status: Status
    ms: float
    matches: tuple[Match, ...] = ()
    similar: tuple[Similar, ...] = ()
    reason: str | None = None
    """Why nothing was found."""
    error: str | None = None
    photo_page: int | None = None
    photo_size: tuple[int, int] | None = field(default=None)
    """Width and height of the upright, full-size photo."""

    def to_dict(self) -> dict[str, Any]:
        """The JSON object. Fields that do not apply are left out, except `page` and `label`."""
        return dict(_plain(self))


def _plain(value: Any) -> Any:
    if hasattr(value, "__dataclass_fields__"):
        return {key: _plain(part) for key, part in vars(value).items() if part is not None or key in ("page", "label")}
    return [_plain(part) for part in value] if isinstance(value, tuple) else value
