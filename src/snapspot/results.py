"""What the index reports while it works, and when it has finished."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

from snapspot.errors import UsageError

Action: TypeAlias = Literal["added", "replaced", "renamed", "updated", "removed"]


@dataclass(frozen=True)
class Problem:
    """Something that was skipped, is damaged, or deserves a warning."""

    name: str
    cause: str

    def __str__(self) -> str:
        return f"{self.name}: {self.cause}"


@dataclass(frozen=True)
class Progress:
    """How far a stage has come. `total` is an estimate until every document has been opened."""

    done: int
    total: int
    unit: Literal["files", "sheets"]


@dataclass(frozen=True)
class Committed:
    """A change to an item is on disk, and searches see it."""

    id: str
    action: Action


@dataclass(frozen=True)
class Waiting:
    """Another writer has the index; this one goes on when that has finished."""


Event: TypeAlias = Progress | Committed | Problem | Waiting
OnEvent: TypeAlias = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener of those who give none."""


class UnconfirmedError(UsageError):
    """The call could lose something, so it did nothing. Repeat it with `confirmed=True` to go ahead."""


class _Report:
    def to_dict(self: Any) -> dict[str, Any]:
        return asdict(self)


@dataclass
class AddReport(_Report):
    """What an `add` did to which ids or, in a dry run, would do."""

    added: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    """Items whose sheets changed."""
    renamed: list[str] = field(default_factory=list)
    """The new ids; `former_ids` has the old ones."""
    updated: list[str] = field(default_factory=list)
    """Items whose metadata, spots or paths changed, but not their sheets."""
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    former_ids: dict[str, str] = field(default_factory=dict)
    skipped: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    sheets: int = 0
    """How many sheets were read and stored."""


@dataclass(frozen=True)
class Info(_Report):
    """An index in figures."""

    path: str
    format: int
    method: str
    parameters: dict[str, Any]
    items: int
    sheets: int
    """A picture that several items share counts once."""
    removed_sheets: int
    """Sheets that still take space, which `compact` frees."""
    segments: int
    bytes: int


@dataclass(frozen=True)
class CheckReport(_Report):
    """What `check` found."""

    problems: list[Problem]
    """The damaged files and records."""
    affected: list[str]
    """The ids of the items that depend on them."""
    items: int
    files: int

    @property
    def ok(self) -> bool:
        return not self.problems

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok} | asdict(self)
