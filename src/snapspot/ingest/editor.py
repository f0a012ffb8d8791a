"""Each way of changing an index, from checking its arguments to its last commit."""

import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace

from snapspot.answer import Metadata
from snapspot.errors import MediaError, UsageError
from snapspot.ingest import merging
from snapspot.ingest.changes import Change, Plan
from snapspot.ingest.gather import Request, absolute
from snapspot.ingest.pipeline import Ingest, Options
from snapspot.ingest.plan import make_plan
from snapspot.ingest.reporting import dry_run
from snapspot.ingest.sources import Survey, hash_file
from snapspot.items import Item, SpotRule, checked_id, checked_metadata, normal_text
from snapspot.media.files import FilePath
from snapspot.results import AddReport, Committed, Problem, UnconfirmedError, Waiting
from snapspot.store.folder import Folder, connect_to_nothing
from snapspot.store.records import Record, Source
from snapspot.store.tables import Tables, unknown_item
from snapspot.store.writer import Writer, writing


class Editor:
    """Changes the index in a folder. Only `add` and `put` make one."""

    def __init__(self, folder: Folder, options: Options) -> None:
        self._folder, self._options = folder, options

    def _writing(self) -> AbstractContextManager[Writer]:
        return writing(self._folder, lambda: self._options.on_event(Waiting()))

    def _exists(self) -> bool:
        with self._folder.explaining_errors():
            return self._folder.is_claimed()

    def _plan(self, tables: Tables, request: Request, overwrite: bool, sync: bool) -> Plan:
        self._options.choice.check_against(tables.settings())
        paths = dict.fromkeys(path for wish in (*request.listed, *request.loose) for path in wish.paths)
        survey = Survey(tables, paths, self._options.jobs, self._options.on_event)
        return make_plan(tables, request, survey, overwrite, sync)

    def preview(self, request: Request, overwrite: bool, sync: bool) -> AddReport:
        self._refuse_if_empty(request, sync)
        with self._folder.explaining_errors(), closing(self._folder.connect() or connect_to_nothing()) as connection:
            plan = self._plan(Tables(connection), request, overwrite, sync)
        if plan.doubt:
            plan.warnings.append(Problem("--sync", f"it will need confirming, since {plan.doubt}"))
        return dry_run(plan, self._options.on_event)

    def add(self, request: Request, overwrite: bool, sync: bool, confirmed: bool) -> AddReport:
        self._refuse_if_empty(request, sync)
        with self._writing() as writer:
            plan = self._plan(writer.tables, request, overwrite, sync)
            if plan.doubt and not confirmed:
                advice = "see the plan with --dry-run, and confirm it with --yes"
                raise UnconfirmedError(f"the sync changed nothing, since {plan.doubt}: {advice}")
            return Ingest(writer, self._options).run(plan)

    def _refuse_if_empty(self, request: Request, sync: bool) -> None:
        """Before anything is made on disk. A sync may have something to remove."""
        if not request.listed and not request.loose and not (sync and request.barren and self._exists()):
            causes = "; ".join(map(str, [*request.barren, *request.problems[:5]]))
            raise UsageError(f"nothing to add: {causes or 'name a file, a folder or a catalogue'}")

    def put(
        self,
        item_id: str,
        files: Sequence[FilePath],
        names: Sequence[str] | None,
        metadata: Metadata | None,
        append: bool,
    ) -> Item:
        item_id = checked_id(item_id)
        metadata = None if metadata is None else checked_metadata(metadata)
        if isinstance(files, str | os.PathLike) or not files or (names is not None and len(names) != len(files)):
            raise UsageError("an item needs a list of one or more files, and as many names if there are any")
        paths = [str(absolute(file)) for file in files]
        shown = dict(zip(paths, names or paths, strict=True))
        on_disk = []
        for path in paths:
            try:
                on_disk.append(hash_file(path))
            except MediaError as error:
                raise type(error)(f"{shown[path]}: {error}") from None
        sources = [Source(normal_text(shown[s.path]), s.digest, "") if names else s for s in on_disk]
        with self._writing() as writer:
            ingest = Ingest(writer, self._options)
            ingest.read(ingest.tasks_for(on_disk))
            for source in on_disk:
                if failure := ingest.errors.get(source.digest):
                    ingest.remove([])
                    raise type(failure)(f"{shown[source.path]}: {failure}")
            old = writer.tables.record(item_id)
            views = {source.digest: source for source in (*(old.sources if old and append else ()), *sources)}
            record = replace(old or Record(item_id, (), {}), sources=tuple(views.values()), is_named=True)
            ingest.run(Plan([Change(record if metadata is None else replace(record, metadata=metadata), old)]))
            return writer.tables.item(item_id)

    def update(self, item_id: str, metadata: Metadata | None, spots: Iterable[SpotRule] | None) -> Item:
        from snapspot.spots import checked_rules

        metadata = None if metadata is None else checked_metadata(metadata)
        if not self._exists():
            raise unknown_item(item_id)
        with self._writing() as writer:
            with writer.commit() as tables:
                item = tables.item(item_id)
                rules = item.spots if spots is None else checked_rules(spots, item.sheets)
                record = tables.record(item.id)
                assert record
                tables.put_record(
                    replace(record, metadata=item.metadata if metadata is None else metadata, spots=rules)
                )
            self._options.on_event(Committed(item.id, "updated"))
            return writer.tables.item(item.id)

    def remove(self, ids: Sequence[str]) -> None:
        if not all(isinstance(item_id, str) for item_id in ids):
            raise UsageError("give each id as a text argument of its own")
        ids = list(dict.fromkeys(map(normal_text, ids)))
        if not ids:
            return
        if not self._exists():
            raise unknown_item(ids[0])
        with self._writing() as writer:
            for item_id in ids:
                if not writer.tables.has(item_id):
                    raise unknown_item(item_id)
            Ingest(writer, self._options).remove(ids)

    def compact(self) -> None:
        if not self._exists():
            return
        with self._writing() as writer:
            with writer.commit() as tables:
                tables.bury_unused()
            ingest = Ingest(writer, self._options)
            merging.merge(writer, lambda: ingest.method, merging.completely)
            writer.tables.rows("VACUUM")

    def reindex(self, confirmed: bool) -> AddReport:
        from snapspot.ingest.rebuild import rebuild

        if not self._exists():
            return AddReport()
        with self._writing() as writer:
            return rebuild(writer, self._options, confirmed)
