"""The database's rows as objects.

Sheets belong to a file's content, not to an item. So a rename, new metadata or a second id for one picture
never reads or stores the picture again.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from snapspot.answer import Metadata
from snapspot.items import Item, SpotRule, normal_text
from snapspot.store.arrayfile import StoredFile

_CONCEALED = "it is protected and kept unreadable, so close-ups may be missed; see --keep-protected-content"


@dataclass(frozen=True)
class Settings:
    """What the first `add` fixes."""

    method: str
    parameters: dict[str, Any]
    model: StoredFile

    def to_json(self) -> str:
        return json.dumps(vars(self) | {"model": vars(self.model)})

    @classmethod
    def from_json(cls, text: str | bytes) -> "Settings":
        fields = json.loads(text)
        return cls(fields["method"], fields["parameters"], StoredFile(**fields["model"]))


@dataclass
class Content:
    """The sheets of a file with certain bytes. They have consecutive numbers."""

    digest: str
    first_sheet: int
    sheets: int
    is_pdf: bool
    protection: Literal["none", "concealed", "kept"]
    """Whether it took a password, and if so whether its text and readable previews were stored."""
    stored: int = 0
    """How many of the sheets are in segments. An interrupted `add` carries on from here."""
    rating_sum: float = 0
    rated: int = 0
    warnings: list[tuple[int | None, str]] = field(default_factory=list)
    """Page and cause."""

    @property
    def is_complete(self) -> bool:
        return self.stored == self.sheets

    @property
    def span(self) -> tuple[int, int]:
        return self.first_sheet, self.sheets

    def to_json(self) -> str:
        return json.dumps(vars(self))

    @classmethod
    def from_json(cls, text: str | bytes) -> "Content":
        return cls(**json.loads(text))


class Source(NamedTuple):
    """One of an item's files."""

    path: str
    """Absolute, or the name of an upload."""
    digest: str
    stamp: str
    """Size and times when it was hashed: while they stay the same, it is not read again. Empty for an upload."""

    @property
    def shown_path(self) -> str:
        """With any bytes that are not Unicode spelled out, so that it can be printed."""
        return self.path.encode(errors="backslashreplace").decode()


@dataclass(frozen=True, slots=True)
class Record:
    """An item."""

    id: str
    sources: tuple[Source, ...]
    metadata: Metadata
    spots: tuple[SpotRule, ...] = ()
    origin: str = ""
    """The folder, file or catalogue whose `add` brought it, which decides whether a sync may remove it."""
    is_named: bool = False
    """Whether the user chose its id."""
    is_listed: bool = False
    """Whether `origin` is a catalogue."""

    @property
    def digests(self) -> list[str]:
        return [source.digest for source in self.sources]

    def warnings(self, contents: Sequence[Content]) -> Iterator[tuple[str, str]]:
        """The place and cause of each warning about its sheets. The place is empty if it has one sheet."""
        for view, content in enumerate(contents, 1):
            if content.protection == "concealed":
                yield f"view {view}" if len(contents) > 1 else "", _CONCEALED
            for page, cause in content.warnings:
                places = [f"view {view}"] * (len(contents) > 1) + [f"page {page}"] * (content.sheets > 1)
                yield ", ".join(places), cause

    def to_item(self, contents: Sequence[Content]) -> Item:
        paths = tuple(source.shown_path for source in self.sources)
        rated = sum(content.rated for content in contents)
        rating = round(sum(content.rating_sum for content in contents) / rated, 3) if rated else None
        warnings = tuple(f"{place}: {cause}" if place else cause for place, cause in self.warnings(contents))
        sheets = sum(content.sheets for content in contents)
        return Item(self.id, paths[0], paths, sheets, self.metadata, self.spots, rating, warnings)

    def to_json(self) -> str:
        spots = [rule.to_dict() for rule in self.spots]
        history = self.origin, self.is_named, self.is_listed
        return json.dumps([self.id, self.sources, dict(self.metadata), spots, *history])

    @classmethod
    def from_json(cls, text: str | bytes) -> "Record":
        item_id, sources, metadata, spots, *history = json.loads(text)
        rules = tuple(map(SpotRule.from_dict, spots))
        return cls(item_id, tuple(map(Source._make, sources)), metadata, rules, *history)


def tag_key(key: str) -> str:
    """In any letter case, since a catalogue's columns are."""
    return normal_text(key).lower()


def tags(metadata: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Keys and values as filters compare them: as text, and a list as each of its values."""
    for key, values in metadata.items():
        for value in values if isinstance(values, list | tuple | set | frozenset) else [values]:
            yield tag_key(key), normal_text(value if isinstance(value, str) else json.dumps(value))
