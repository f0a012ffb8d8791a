"""Find the page or picture in a photo."""

from typing import TYPE_CHECKING, Any

from snapspot.answer import Answer, Link, Match, Similar, Spot
from snapspot.errors import (
    ClusterError,
    MediaError,
    SnapspotError,
    StoreError,
    TooLargeError,
    UnknownItemError,
    UsageError,
)
from snapspot.items import Item, SheetName, SpotRule
from snapspot.results import AddReport, CheckReport, Committed, Info, Problem, Progress, UnconfirmedError, Waiting

if TYPE_CHECKING:
    from snapspot.index import Index

__all__ = [
    "AddReport",
    "Answer",
    "CheckReport",
    "ClusterError",
    "Committed",
    "Index",
    "Info",
    "Item",
    "Link",
    "Match",
    "MediaError",
    "Problem",
    "Progress",
    "SheetName",
    "Similar",
    "SnapspotError",
    "Spot",
    "SpotRule",
    "StoreError",
    "TooLargeError",
    "UnconfirmedError",
    "UnknownItemError",
    "UsageError",
    "Waiting",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Loads Index on first use: it brings NumPy and OpenCV, which `snapspot --help` has no time for."""
        if name == "Index":
            from snapspot.index import Index

            return Index
        raise AttributeError(f"module 'snapspot' has no attribute {name!r}")
