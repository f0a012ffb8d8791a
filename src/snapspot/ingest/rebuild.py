"""`reindex`: builds a successor within the index's folder, then takes it over in one commit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from snapspot.arrays import Arrays
from snapspot.ingest import merging
from snapspot.ingest.crews import Threads
from snapspot.ingest.pipeline import Ingest, Options
from snapspot.ingest.reading import Chunk, ReadSheet, Task
from snapspot.ingest.recipe import Choice, stored_method
from snapspot.ingest.sources import Survey
from snapspot.methods.protocol import Method
from snapspot.results import AddReport, Problem, UnconfirmedError
from snapspot.store.arrayfile import sync_folder, write_arrays
from snapspot.store.folder import Folder
from snapspot.store.reader import find_record
from snapspot.store.records import Content, Record, Settings, Source
from snapspot.store.upkeep import Audit
from snapspot.store.writer import REBUILD, Writer, writing
from snapspot.vision.preview import Preview


def rebuild(writer: Writer, options: Options, confirmed: bool) -> AddReport:
    if not (settings := writer.tables.settings()):
        return AddReport()
    options = replace(options, choice=Choice(settings.method, settings.parameters))
    with writing(Folder(writer.folder.path / REBUILD), lambda: None) as successor:
        report = _Rebuild(writer, successor, settings, options, confirmed).run()
        for file in successor.tables.files():
            (successor.folder.data / file.name).rename(writer.folder.data / file.name)
        sync_folder(writer.folder.data)
        with writer.commit() as tables:
            tables.replace_all(successor.tables)
    return report


class _Rebuild:
    def __init__(self, old: Writer, new: Writer, settings: Settings, options: Options, confirmed: bool) -> None:
        self._old, self._new, self._settings, self._options, self._confirmed = old, new, settings, options, confirmed
        self._records = list(old.tables.records())
        self._contents = {content.digest: content for content in old.tables.used_contents()}
        self._sources = {source.digest: source for record in self._records for source in record.sources}
        paths = [source.path for record in self._records for source in record.sources if source.stamp]
        self._survey = Survey(new.tables, paths, options.jobs, options.on_event)
        self._audit = Audit(old.folder.data, old.tables)
        self._audit.verify()

    def run(self) -> AddReport:
        tasks = self._tasks()
        expected = [self._contents[digest] for digest in self._wanted(set(tasks)) - tasks.keys()]
        keeps_model = self._start(bool(expected))
        self._confirm(expected, keeps_model)
        ingest = Ingest(self._new, self._options)
        for path, error in self._survey.errors.items():
            ingest.reporter.skip(Problem(path, f"{error}; what the index has of it is kept"))
        ingest.read(list(tasks.values()))
        read = tasks.keys() - ingest.errors.keys()
        unread = [self._contents[digest] for digest in sorted(self._wanted(read) - read)]
        self._confirm(unread, keeps_model)
        kept = [content for content in unread if self._audit.has_sheets(*content.span)]
        with self._new.commit() as tables:
            tables.bury_unfinished()
        if keeps_model:
            self._carry_over(kept, ingest.method)
        else:
            self._describe_previews(kept, ingest)
        self._put_records(read, ingest)
        ingest.remove([])
        return ingest.report

    def _tasks(self) -> dict[str, Task]:
        """By digest. A protected PDF stays as readable in the index as it was."""
        tasks: dict[str, Task] = {}
        for record in self._records:
            for old in record.sources:
                source, protection = self._now(old), self._contents[old.digest].protection
                if source.digest and source.stamp and (protection == "none" or self._options.password):
                    task = Task(source, 0, 1, self._options.password, protection == "kept", self._options.timeout)
                    tasks.setdefault(source.digest, task)
                elif source.digest and source.stamp:
                    self._survey.errors[source.path] = UnconfirmedError("it needs its password")
        return tasks

    def _now(self, source: Source) -> Source:
        return self._survey.sources[source.path] if source.stamp else source

    def _renewed(self, record: Record, readable: set[str]) -> Record:
        return replace(
            record, sources=tuple(self._now(s) if self._now(s).digest in readable else s for s in record.sources)
        )

    def _wanted(self, readable: set[str]) -> set[str]:
        return {digest for record in self._records for digest in self._renewed(record, readable).digests}

    def _start(self, has_missing: bool) -> bool:
        """Keeps the old model if it is this release's, or was learned from sheets that cannot all be read again."""
        fresh = self._options.choice.new_method()
        model = stored_method(self._old.folder.data, self._settings).model if self._audit.is_model_sound else None
        keeps = model is not None and (has_missing if fresh.sheets_to_learn_from else _equal(model, fresh.model))
        with self._new.commit() as tables:
            tables.reserve_sheets(self._old.tables.next_sheet())
            if keeps and model is not None:
                tables.set_settings(replace(self._settings, model=write_arrays(self._new.folder.data, ".model", model)))
        return keeps

    def _confirm(self, unread: Sequence[Content], keeps_model: bool) -> None:
        lost = [content for content in unread if not self._audit.has_sheets(*content.span)]
        if self._confirmed or not (at_risk := lost or (not keeps_model and unread)):
            return
        fate = (
            "their sheets in the index are damaged, so they would be removed"
            if lost
            else "the method's model has changed, so they would be described from their previews, which show less"
        )
        names = ", ".join(self._sources[content.digest].shown_path for content in at_risk[:5])
        raise UnconfirmedError(
            f"nothing was changed, since {len(at_risk)} of the source files cannot be read ({names}) and {fate}. "
            "Restore the files, or confirm with --yes"
        )

    def _carry_over(self, contents: Sequence[Content], method: Method[Any]) -> None:
        spans = np.array([content.span for content in contents], np.int64).reshape(-1, 2)
        parts = [(segment, segment.mask(spans)) for segment in self._audit.sound]
        files = [merging.merged_file(self._new.folder.data, method, [part]) for part in parts if part[1].any()]
        with self._new.commit() as tables:
            for file in files:
                tables.add_segment(file)
            for content in contents:
                tables.put_content(content)

    def _describe_previews(self, contents: Sequence[Content], ingest: Ingest) -> None:
        options = replace(self._options, make_crew=lambda method, *_: _Previews(method, self._contents, self._audit))
        tasks = [Task(self._sources[c.digest], 0, 1, None, c.protection == "kept", 0) for c in contents]
        Ingest(self._new, options).read(tasks)
        for task in tasks:
            ingest.reporter.warn(Problem(task.source.shown_path, "described from its preview; add it again if you can"))

    def _put_records(self, read: set[str], ingest: Ingest) -> None:
        with self._new.commit() as tables:
            for old in self._records:
                record = self._renewed(old, read)
                sources = tuple(s for s in record.sources if any(c.is_complete for c in tables.contents(s.digest)))
                if not sources:
                    ingest.report.removed.append(old.id)
                    continue
                tables.put_record(replace(record, sources=sources))
                is_rebuilt = sources != record.sources or any(source.digest in read for source in sources)
                (ingest.report.replaced if is_rebuilt else ingest.report.unchanged).append(old.id)


class _Previews(Threads):
    """A crew that reads the previews in the index instead of files."""

    def __init__(self, method: Method[Any], contents: dict[str, Content], audit: Audit) -> None:
        super().__init__(method, 1)
        self._contents, self._segments = contents, audit.sound

    def _run(self, task: Task) -> Chunk:
        content, sheets = self._contents[task.source.digest], []
        for position in range(task.start, min(task.stop, content.sheets)):
            record = find_record(self._segments, content.first_sheet + position)
            description = self._method.describe(Preview(record.preview).colour, content.is_pdf)
            sheets.append(ReadSheet(record.page, record.pack(), description))
        return Chunk(task.start, sheets, content.sheets, content.is_pdf, content.protection != "none")


def _equal(one: Arrays, other: Arrays) -> bool:
    return one.keys() == other.keys() and all(np.array_equal(one[name], other[name]) for name in one)
