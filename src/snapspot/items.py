"""What an index holds, as its users see it."""

import json
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snapspot.answer import Box, Metadata
from snapspot.errors import UsageError

MAX_ID_LENGTH = 1024


@dataclass(frozen=True)
class SpotRule:
    """Metadata for some of an item's sheets, or for a box on them. Pages are sheet numbers within the item, from 1."""

    first_page: int | None
    """None for every sheet."""
    last_page: int | None
    box: Box | None
    """None for the whole sheet."""
    metadata: Metadata

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"box": self.box and list(self.box), "metadata": dict(self.metadata)}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "SpotRule":
        return cls(
            fields["first_page"], fields["last_page"], fields["box"] and tuple(fields["box"]), fields["metadata"]
        )


@dataclass(frozen=True)
class Entry:
    """An item as a catalogue asks for it. None stands for the default id, and for "leave as it is"."""

    id: str | None
    files: tuple[Path, ...]
    metadata: Metadata | None = None
    spots: tuple[SpotRule, ...] | None = None


@dataclass(frozen=True)
class Item:
    """A document, or a product with one or more pictures."""

    id: str
    source: str
    """The first of `sources`."""
    sources: tuple[str, ...]
    sheets: int
    metadata: Metadata
    spots: tuple[SpotRule, ...] = ()
    rating: float | None = None
    """The mean over its sheets, from 0, impossible to find, to 1, easy. None if the method gives no ratings."""
    warnings: tuple[str, ...] = ()
    """Which sheets will be hard to find, and why."""

    def to_dict(self) -> dict[str, Any]:
        spots = [rule.to_dict() for rule in self.spots]
        return vars(self) | {"sources": list(self.sources), "spots": spots, "warnings": list(self.warnings)}


@dataclass(frozen=True)
class SheetName:
    """Which sheet of which item."""

    id: str
    source: str
    page: int | None
    sheet: int

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


def normal_text(text: str) -> str:
    """`text` in NFC, with the bytes of a file name that are not Unicode spelled out."""
    return unicodedata.normalize("NFC", text.encode(errors="backslashreplace").decode())


def checked_id(text: str) -> str:
    """`text` as the id of a new item."""
    if not isinstance(text, str) or not text.strip():
        raise UsageError(f"an id must be text that is not blank, not {text!r}")
    if len(text) > MAX_ID_LENGTH:
        raise UsageError(f"an id may have {MAX_ID_LENGTH} characters at most, and this one has {len(text)}")
    if not text.isprintable() and any(unicodedata.category(letter) == "Cc" for letter in text):
        raise UsageError(f"an id may not hold control characters, as {text!r} does")
    return normal_text(text)


def checked_metadata(metadata: Metadata) -> dict[str, Any]:
    """A copy of `metadata` as it will come back from the index."""
    try:
        return dict(json.loads(json.dumps({**metadata}, allow_nan=False, ensure_ascii=False).encode()))
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"metadata must be a mapping that JSON can hold: {error}") from None
