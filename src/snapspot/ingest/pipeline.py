"""Carries out a plan: reads what is new, and commits it a batch of sheets at a time."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from snapspot.errors import SnapspotError, StoreError
from snapspot.ingest import merging
from snapspot.ingest.changes import Change, Plan
from snapspot.ingest.crews import Crew
from snapspot.ingest.reading import Chunk, Numbered, Task, rank_of
from snapspot.ingest.recipe import Choice, stored_method
from snapspot.ingest.reporting import Estimate, Reporter
from snapspot.ingest.schedule import read_in_order
from snapspot.methods.protocol import Method
from snapspot.results import AddReport, OnEvent, Problem
from snapspot.store.arrayfile import write_arrays
from snapspot.store.records import Content, Settings, Source
from snapspot.store.writer import Writer

BATCH_BYTES = 48 << 20
BATCH_SECONDS = 5.0
"""About the most work that an interruption loses."""
RENDER_SECONDS = 30.0


@dataclass(frozen=True)
class Options:
    """How to read files."""

    choice: Choice
    password: str | None
    keep_protected_content: bool
    jobs: int
    timeout: float
    on_event: OnEvent
    make_crew: Callable[[Method[Any], Sequence[Source], int], Crew]


class Ingest:
    """One writer's work on one plan."""

    def __init__(self, writer: Writer, options: Options) -> None:
        self._writer, self._tables, self._options = writer, writer.tables, options
        self._settings = self._tables.settings()
        options.choice.check_against(self._settings)
        self.reporter = Reporter(options.on_event)
        self.report = self.reporter.report
        self.errors: dict[str, Exception] = {}
        """By digest, for the files that could not be read."""
        self._next_sheet = self._tables.next_sheet()
        self._contents: dict[str, Content] = {}
        """Those being read, or with sheets in the batch."""
        self._batch: list[Numbered] = []
        self._batch_bytes = 0
        self._last_commit = time.monotonic()
        self._ready: list[Change] = []
        self._written: set[str] = set()
        self._waiting: defaultdict[str, list[Change]] = defaultdict(list)
        """By the digest of the last file that they need."""

    @cached_property
    def method(self) -> Method[Any]:
        if self._settings:
            return stored_method(self._writer.folder.data, self._settings)
        return self._options.choice.new_method()

    def run(self, plan: Plan) -> AddReport:
        self.reporter.start(plan)
        self.errors[""] = SnapspotError("the file could not be hashed")
        tasks = self.tasks_for(
            source
            for change in plan.changes
            for source in change.record.sources
            if not change.old or source not in change.old.sources or self._options.keep_protected_content
        )
        turns = {task.source.digest: turn for turn, task in enumerate(tasks)}
        for change in plan.changes:
            last = max(filter(turns.__contains__, change.record.digests), key=turns.__getitem__, default=None)
            (self._waiting[last] if last else self._ready).append(change)
        self._commit(None)
        self.read(tasks)
        self.remove(plan.removals)
        return self.report

    def remove(self, ids: Sequence[str]) -> None:
        """Ends the work: removes these items and all that no item uses, and merges."""
        with self._writer.commit() as tables:
            for item_id in ids:
                tables.drop_record(item_id)
            tables.bury_unused()
        self.report.removed += ids
        for item_id in ids:
            self.reporter.announce(item_id, "removed")
        self._merge(partial(merging.at_rest, added=self.report.sheets))

    def tasks_for(self, sources: Iterable[Source]) -> list[Task]:
        """The first task for each content whose sheets the index lacks."""
        distinct: dict[str, Source] = {}
        for source in sources:
            if source.stamp:
                distinct.setdefault(source.digest, source)
        return [task for source in distinct.values() if (task := self._task_for(source))]

    def _task_for(self, source: Source) -> Task | None:
        keep = self._options.keep_protected_content
        start = 0
        for content in self._tables.contents(source.digest):
            if content.is_complete and not (keep and content.protection == "concealed"):
                return None
            if not content.is_complete and content.protection != ("concealed" if keep else "kept"):
                self._contents[source.digest], start = content, content.stored
        return Task(source, start, start + 1, self._options.password, keep, self._options.timeout)

    def read(self, tasks: Sequence[Task]) -> None:
        """Stores the contents of files, and commits the changes that wait for them."""
        if not tasks:
            return
        estimate = Estimate(tasks)
        self._options.on_event(estimate.progress())
        crew = self._options.make_crew(self.method, [task.source for task in tasks], self._options.jobs)
        with closing(crew):
            for task, result in read_in_order(crew, tasks):
                if isinstance(result, Chunk):
                    self._take(task, result)
                elif result:
                    self._fail(task.source, result)
                if result:
                    self._options.on_event(estimate.after(task, result))
                if self._is_commit_due():
                    self._commit(crew)
                    self._merge(merging.during_add)
            self._commit(crew)

    def _take(self, task: Task, chunk: Chunk) -> None:
        digest = task.source.digest
        if not (content := self._contents.get(digest)):
            content = self._contents[digest] = Content(digest, self._next_sheet, chunk.total, chunk.is_pdf, "none")
            if chunk.is_protected:
                content.protection = "kept" if task.keep_protected_content else "concealed"
            self._next_sheet += chunk.total
        for position, sheet in enumerate(chunk.sheets, chunk.start):
            self._batch.append(Numbered(content.first_sheet + position, rank_of(digest, position), sheet))
            self._batch_bytes += len(sheet.record) + sum(array.nbytes for array in sheet.description.arrays.values())
            content.stored += 1
            if sheet.description.rating is not None:
                content.rating_sum += float(sheet.description.rating)
                content.rated += 1
            if sheet.description.warning:
                content.warnings.append((sheet.page, sheet.description.warning))
        if content.is_complete:
            self._ready += self._waiting.pop(digest, ())

    def _fail(self, source: Source, error: Exception) -> None:
        self.errors[source.digest] = error
        waiting = self._waiting.pop(source.digest, [])
        copies = (other.path for change in waiting for other in change.record.sources if other.digest == source.digest)
        for path in dict.fromkeys([source.path, *copies]):
            self.reporter.skip(Problem(path, str(error)))
        self._ready += waiting

    def _is_commit_due(self) -> bool:
        if not self._batch or (not self._settings and len(self._batch) < self.method.sheets_to_learn_from):
            return False
        return self._batch_bytes >= BATCH_BYTES or time.monotonic() - self._last_commit >= BATCH_SECONDS

    def _commit(self, crew: Crew | None) -> None:
        changes = [possible for change in self._ready if (possible := change.without(self.errors))]
        segment = None
        if crew and self._batch:
            self._settings = self._settings or self._first_settings()
            segment = crew.build(self.method, self._writer.folder.data, self._batch)
        with self._writer.commit() as tables:
            if segment and self._settings:
                tables.set_settings(self._settings)
                tables.add_segment(segment)
                for content in self._contents.values():
                    tables.put_content(content)
            for change in changes:
                for former in change.former_ids - self._written:  # unless another item has taken over the id
                    tables.drop_record(former)
                if change.needs_writing:
                    tables.put_record(change.record)
                    self._written.add(change.record.id)
        self.report.sheets += len(self._batch)
        self._contents = {digest: content for digest, content in self._contents.items() if not content.is_complete}
        self._batch, self._batch_bytes, self._ready, self._last_commit = [], 0, [], time.monotonic()
        for change in changes:
            self.reporter.note(change)
            if change.action:
                self.reporter.warn_about(change, self._tables.contents_of(change.record))
            self.reporter.announce(change.record.id, change.action)

    def _first_settings(self) -> Settings:
        """Fixes the method, and lets it learn from the first sheets if it has to."""
        choice, data = self._options.choice, self._writer.folder.data
        sample = [numbered.sheet.description.arrays for numbered in self._batch[: self.method.sheets_to_learn_from]]
        model = write_arrays(data, ".model", self.method.learn(sample) if sample else self.method.model)
        settings = Settings(choice.name, choice.parsed(), model)
        self.method = stored_method(data, settings)
        return settings

    def _merge(self, policy: merging.Policy) -> None:
        """What was committed stands whether or not there is room to merge."""
        try:
            merging.merge(self._writer, lambda: self.method, policy)
        except (OSError, sqlite3.OperationalError, StoreError) as error:
            problem = Problem(self._writer.folder.name, f"its segments could not be merged: {error}")
            if problem not in self.report.warnings:
                self.reporter.warn(problem)
            self._writer.sweep()
