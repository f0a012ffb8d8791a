"""A change to one item, and a plan of them."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace

from snapspot.errors import SnapspotError
from snapspot.items import SpotRule
from snapspot.media.walk import DOCUMENT_SUFFIXES
from snapspot.results import Action, Problem
from snapspot.store.records import Record, Source


@dataclass(frozen=True, slots=True)
class Change:
    """An item as it shall be. It is committed whole, once all its files have been read."""

    record: Record
    old: Record | None = None
    """The item that it succeeds, under this id or another."""
    absorbed: tuple[Record, ...] = ()
    """Further items whose files become views of this one."""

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
        return {record.id for record in (*self.absorbed, self.old or self.record)} - {self.record.id}

    def without(self, unreadable: Container[str]) -> "Change | None":
        """What is left of it if the files with these digests cannot be read. The item then keeps its old files."""
        good = [source for source in self.record.sources if source.digest not in unreadable]
        if len(good) == len(self.record.sources):
            return self
        if not good:
            return None
        files = {source.path: source for source in good if source.stamp}  # uploads may share a name
        kept = [files.get(source.path, source) for source in (self.old.sources if self.old else ())]
        planned, sources = self.record.sources, (*kept, *(new for new in good if new not in kept))
        if not _has_documents([*planned, *sources]):
            spots = renumbered(self.record.spots, planned, sources) + self._spots_of_spared(sources)
        elif all(one.path == other.path for one, other in zip(planned, sources, strict=False)):
            spots = self.record.spots
        else:  # pages count on through the files, so the new spots' numbers no longer hold
            spots = self.old.spots if self.old else ()
        absorbed = tuple(record for record in self.absorbed if record.sources[0].path in files)
        return Change(replace(self.record, sources=sources, spots=spots), self.old, absorbed)

    def _spots_of_spared(self, sources: Sequence[Source]) -> tuple[SpotRule, ...]:
        """The old spots on those of the views that were to go."""
        planned = {key for source in self.record.sources for key in (source.path, source.digest)}
        spared = [view for view, source in enumerate(sources, 1) if planned.isdisjoint((source.path, source.digest))]
        spots = renumbered(self.old.spots, self.old.sources, sources) if self.old else ()
        return tuple(rule for rule in spots if rule.first_page == rule.last_page and rule.first_page in spared)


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


def renumbered(spots: tuple[SpotRule, ...], before: Sequence[Source], after: Sequence[Source]) -> tuple[SpotRule, ...]:
    """Keeps each spot on its own picture when an item's views change places, and drops it with its picture."""
    if not spots or before == after or len(before) == len(after) == 1 or _has_documents([*before, *after]):
        return spots
    views = {key: view for view, source in enumerate(after, 1) for key in (source.path, source.digest)}
    moved = []
    for rule in spots:
        if not rule.first_page or rule.first_page != rule.last_page or rule.first_page > len(before):
            moved.append(rule)
        elif view := views.get((source := before[rule.first_page - 1]).digest) or views.get(source.path):
            moved.append(replace(rule, first_page=view, last_page=view))
    return tuple(moved)


def _has_documents(sources: Sequence[Source]) -> bool:
    """A file without a suffix, as shops' pictures often are, counts as one sheet."""
    return any(source.path.lower().endswith(DOCUMENT_SUFFIXES) for source in sources)
