"""Decides what becomes of each item: the rules for ids, and those of a sync."""

import os
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from snapspot.catalog import with_cells, with_rules
from snapspot.ingest.changes import Change, Plan, renumbered
from snapspot.ingest.gather import Request, Wish
from snapspot.ingest.sources import Survey, is_gone
from snapspot.results import Problem
from snapspot.store.records import Record, Source
from snapspot.store.tables import Tables


def make_plan(tables: Tables, request: Request, survey: Survey, overwrite: bool, sync: bool) -> Plan:
    return _Planner(tables, request, survey, overwrite, sync).decide()


class _Planner:
    def __init__(self, tables: Tables, request: Request, survey: Survey, overwrite: bool, sync: bool) -> None:
        self.tables, self.request, self.survey, self.overwrite, self.sync = tables, request, survey, overwrite, sync
        self.plan = Plan(skipped=[*request.barren, *request.problems], warnings=request.warnings, errors=survey.errors)
        self.changes: dict[str, Change] = {}
        self.vacated: set[str] = set()
        """Ids whose items live on under other ids."""
        self.listed_ids = {wish.id for wish in request.listed} | request.faulty
        self.known = {record.id: record for records in survey.owners.values() for record in records}
        self.origins = {request.catalog}
        """The catalogue, and the catalogues and folders that these paths succeed."""
        self.scope = self._scope() if sync else {}
        """The items that a sync answers for, and may remove."""
        self.unlisted: set[str] = set()
        """Those of them that the catalogue no longer has."""

    def decide(self) -> Plan:
        for wish in self.request.listed:
            self._place_listed(wish)
        if self.sync:
            self._find_unlisted()
            self._follow_renames()
        for record in self.known.values():  # the other items that have one of these files
            if not self._is_settled(record.id) and record.id not in self.unlisted:
                self._refresh(record)
        claimed = self._claimed_paths()
        unclaimed = {wish.paths[0]: wish for wish in reversed(self.request.loose) if wish.paths[0] not in claimed}
        for wish in reversed(unclaimed.values()):
            self._place(wish, self._record(wish.id))
        if self.request.catalog and unclaimed:
            cause = f"it has no row for {len(unclaimed)} of the files, which get their default ids and no metadata"
            self.plan.warnings.append(Problem(self.request.catalog, cause))
        if self.sync:
            self._plan_removals()
        self.plan.changes = list(self.changes.values())
        return self.plan

    def _record(self, item_id: str) -> Record | None:
        if item_id in self.vacated:
            return None
        return self.known.get(item_id) or self.scope.get(item_id) or self.tables.record(item_id)

    def _is_settled(self, item_id: str) -> bool:
        return item_id in self.changes or item_id in self.vacated

    def _claimed_paths(self) -> set[str]:
        in_changes = {source.path for change in self.changes.values() for source in change.record.sources}
        return in_changes | {path for wish in self.request.listed for path in wish.paths}

    def _current(self, source: Source) -> Source:
        return self.survey.sources.get(source.path, source) if source.stamp else source

    def _place_listed(self, wish: Wish) -> None:
        """A file that is already in under its default id, or the row under another, is not added twice."""
        old = self._record(wish.id)
        owners = {record.id: record for path in wish.paths for record in self.survey.owners[path]}
        free = [r for r in owners.values() if r.id not in self.listed_ids and not self._is_settled(r.id)]
        if not wish.is_named:
            if free and wish.id not in owners:
                wish, old = replace(wish, id=free[0].id), free[0]
            self._place(wish, old)
            return
        free = [record for record in free if not record.is_named and len(record.sources) == 1]
        if old is None and free:
            old = free.pop(0)
        absorbed = tuple(record for record in free if self.sync or not (record.metadata or record.spots))
        if self._place(wish, old, absorbed) and old:
            self.vacated.update({old.id, *(record.id for record in absorbed)} - {wish.id})

    def _place(self, wish: Wish, old: Record | None, absorbed: tuple[Record, ...] = ()) -> bool:
        sources = tuple(self.survey.sources[path] for path in wish.paths)
        digests = [source.digest for source in sources]
        if rival := self.changes.get(wish.id):
            if rival.record.digests != digests:
                self._refuse(wish, rival.record, "add them one after the other, with --prefix for one")
            return False
        metadata, spots = wish.metadata, wish.spots
        old_metadata, old_spots = old.metadata if old else {}, old.spots if old else ()
        if old:
            if (kept := self._sources_for(wish, sources, old)) is None:
                self._refuse(wish, old, "use --prefix to keep both, or --replace to keep this one")
                return False
            spots = None if wish.id in self.request.faulty else spots and renumbered(spots, sources, kept)
            sources, old_spots = kept, renumbered(old_spots, old.sources, kept)
        if wish.id in self.unlisted:
            metadata, spots, old_metadata, old_spots = {}, (), {}, ()
        alone, paths = self._is_exact(wish), [source.path for source in sources]
        metadata = old_metadata if metadata is None else with_cells(old_metadata, metadata, alone)
        spots = old_spots if spots is None else with_rules(old_spots, spots, paths, alone)
        record = Record(wish.id, sources, metadata, spots, wish.origin, wish.is_named, wish.is_listed)
        if old and old.id == wish.id:
            record = replace(record, is_named=old.is_named or wish.is_named)
            if old.sources == sources and not wish.is_listed and wish.id not in self.unlisted:
                record = old
        self.changes[wish.id] = Change(record, old, absorbed)
        return True

    def _is_exact(self, wish: Wish) -> bool:
        """Whether what the wish leaves out is to go."""
        return self.sync and wish.id not in self.request.faulty

    def _sources_for(self, wish: Wish, sources: tuple[Source, ...], old: Record) -> tuple[Source, ...] | None:
        """The files that an existing item is to have, or None if the wish may not have its id."""
        shares_a_path = any(source.path in wish.paths for source in old.sources)
        may_overwrite = self.overwrite or (self._is_exact(wish) and (shares_a_path or old.id in self.scope))
        if may_overwrite and wish.id not in self.request.faulty:
            return sources
        # The same content from another path is the same view, and takes the place of a file that has gone.
        kept, new = list(map(self._current, old.sources)), []
        for source in sources:
            if source not in kept:
                twin = next((i for i, known in enumerate(kept) if known.digest == source.digest), None)
                if twin is None:
                    new.append(source)
                elif is_gone(kept[twin]):
                    kept[twin] = source
        is_a_stranger = len(new) == len(sources) and any(source.digest for source in new)
        return None if is_a_stranger else (*kept, *new)

    def _refuse(self, wish: Wish, holder: Record, advice: str) -> None:
        cause = f"the id {wish.id} belongs to other content, from {holder.sources[0].path}: {advice}"
        self.plan.skipped.append(Problem(wish.paths[0], cause))

    def _refresh(self, old: Record, record: Record | None = None) -> None:
        """Keeps an item, with its files as they are now."""
        record = record or old
        sources = tuple(map(self._current, record.sources))
        if old.id in self.scope:
            sources = tuple(source for source in sources if not self._has_gone(source))
        if sources != record.sources:
            record = replace(record, sources=sources, spots=renumbered(record.spots, record.sources, sources))
        if sources:
            self.changes[record.id] = Change(record, old)

    def _has_gone(self, source: Source) -> bool:
        return source.path not in self.survey.sources and is_gone(source)

    def _scope(self) -> dict[str, Record]:
        """The items from these folders and this catalogue, and from where they were before they moved."""
        records = list(self.tables.records())
        wished = {wish.id: wish for wish in (*self.request.loose, *self.request.listed)}

        def has_moved_here(record: Record) -> bool:
            wish = wished.get(record.id)
            if wish is None or wish.is_listed != record.is_listed:
                return False
            return any(self.survey.sources[path].digest in record.digests for path in wish.paths)

        sizes = Counter((record.origin, record.is_listed) for record in records)
        moved = Counter((record.origin, record.is_listed) for record in records if has_moved_here(record))
        self.origins |= {
            origin
            for (origin, is_listed), count in moved.items()
            if origin and 2 * count > sizes[origin, is_listed] and (is_listed or not Path(origin).exists())
        }
        roots = tuple(os.path.join(folder, "") for folder in self.request.folders)  # noqa: PTH118
        return {
            record.id: record
            for record in records
            if record.origin in self.origins or any(s.stamp and s.path.startswith(roots) for s in record.sources)
        }

    def _find_unlisted(self) -> None:
        self.unlisted = {
            record.id
            for record in self.scope.values()
            if self.request.catalog and record.is_listed and record.origin in self.origins
            if record.id not in self.listed_ids and not self._is_settled(record.id)
        }

    def _follow_renames(self) -> None:
        """Pairs contents that have left a path with paths where they are new."""
        arrivals: defaultdict[str, list[Wish]] = defaultdict(list)
        claimed = self._claimed_paths()
        for wish in self.request.loose:
            source = self.survey.sources[path := wish.paths[0]]
            if path not in claimed and not any(source.digest in owner.digests for owner in self.survey.owners[path]):
                arrivals[source.digest].append(wish)
        moves: dict[str, Wish] = {}
        for old in self.scope.values():
            if self._is_settled(old.id) or old.id in self.unlisted or not any(map(arrivals.get, old.digests)):
                continue
            if old.is_named or len(old.sources) > 1:
                self._refresh(old, replace(old, sources=tuple(self._followed(s, arrivals) for s in old.sources)))
            elif self._has_gone(source := old.sources[0]) or self._current(source).digest not in (source.digest, ""):
                wishes = arrivals[source.digest]
                moves[old.id] = min(wishes, key=lambda wish: wish.id != old.id)
                wishes.remove(moves[old.id])
        # An id is free only if its own item moves away too, as in a swap.
        while blocked := [key for key, wish in moves.items() if wish.id not in moves and self._is_taken(wish.id)]:
            for key in blocked:
                del moves[key]
        for old_id, wish in moves.items():
            if wish.id not in self.changes:
                old, source = self.scope[old_id], self.survey.sources[wish.paths[0]]
                self.changes[wish.id] = Change(Record(wish.id, (source,), old.metadata, old.spots, wish.origin), old)
                self.vacated.add(old_id)

    def _is_taken(self, item_id: str) -> bool:
        return item_id in self.changes or self._record(item_id) is not None

    def _followed(self, source: Source, arrivals: dict[str, list[Wish]]) -> Source:
        new_paths = [wish.paths[0] for wish in arrivals[source.digest] if not self.survey.owners[wish.paths[0]]]
        return self.survey.sources[new_paths[0]] if new_paths and self._has_gone(source) else source

    def _plan_removals(self) -> None:
        for record in self.scope.values():
            if not self._is_settled(record.id) and record.id not in self.unlisted:
                self._refresh(record)
        removals = self.plan.removals = [item_id for item_id in self.scope if not self._is_settled(item_id)]
        if self.request.barren:
            self.plan.doubt = str(self.request.barren[0])
        elif 2 * len(removals) > len(self.scope):
            self.plan.doubt = f"{len(removals)} of its {len(self.scope)} items would go"
        if others := self.tables.count_items() - len(self.scope.keys() | self.known.keys()):
            self.plan.warnings.append(Problem("--sync", f"items that came from elsewhere are left alone: {others}"))
