"""A change to one item, and a plan of them."""

from collections.abc import Container
from dataclasses import dataclass, field, replace

from snapspot.errors import SnapspotError
from snapspot.results import Action, Problem
from snapspot.store.records import Record


@dataclass(frozen=True, slots=True)
class Change:
    """An item as it shall be. It is committed whole, once all its files have been read."""

    record: Record
    old: Record | None = None
    """The item that it succeeds, under this id or another."""
    absorbed: tuple[str, ...] = ()
    """The ids of further items whose files become views of this one."""

    @property
    def action(self) -> Action | None:
        """None if a user would see no difference."""
        new, old = self.record, self.old
        if old is None:
            return "added"
        if new.id != old.id:
            return "renamed"
        if new.digests != old.digests:
            return "replaced"
        same_paths = all(a.path == b.path for a, b in zip(new.sources, old.sources, strict=True))
        return None if same_paths and new.metadata == old.metadata and new.spots == old.spots else "updated"

    @property
    def needs_writing(self) -> bool:
        return self.record is not self.old and (self.old is None or self.record.to_json() != self.old.to_json())

    @property
    def former_ids(self) -> set[str]:
        return {*self.absorbed, (self.old or self.record).id} - {self.record.id}

    def without(self, unreadable: Container[str]) -> "Change | None":
        """What is left of it if the files with these digests cannot be read. The item then keeps its old files."""
        good = [source for source in self.record.sources if source.digest not in unreadable]
        if len(good) == len(self.record.sources):
            return self
        if not good:
            return None
        files = {source.path: source for source in good if source.stamp}  # uploads may share a name
        kept = [files.get(source.path, source) for source in (self.old.sources if self.old else ())]
        return replace(self, record=replace(self.record, sources=(*kept, *(new for new in good if new not in kept))))


@dataclass
class Plan:
    """What an `add` is going to do."""

    changes: list[Change] = field(default_factory=list)
    removals: list[str] = field(default_factory=list)
    skipped: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    errors: dict[str, SnapspotError] = field(default_factory=dict)
    """By path, for the files that could not even be hashed. Their sources have an empty digest."""
    doubt: str | None = None
    """Why the removals need confirming."""
