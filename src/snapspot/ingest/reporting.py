"""What an `add` tells its caller: the report, and progress."""

from collections.abc import Sequence

from snapspot.ingest.changes import Change, Plan
from snapspot.ingest.reading import Chunk, Task
from snapspot.ingest.sources import size_in
from snapspot.items import normal_text
from snapspot.results import Action, AddReport, Committed, OnEvent, Problem, Progress
from snapspot.store.records import Content

_GUESSED_BYTES_A_PAGE = 20_000


class Reporter:
    """Fills in a report, and tells the listener as it does."""

    def __init__(self, on_event: OnEvent) -> None:
        self.report = AddReport()
        self._on_event = on_event

    def start(self, plan: Plan) -> None:
        for problem in (*plan.skipped, *(Problem(path, str(error)) for path, error in plan.errors.items())):
            self.skip(problem)
        for problem in plan.warnings:
            self.warn(problem)

    def skip(self, problem: Problem) -> None:
        self.report.skipped.append(Problem(normal_text(problem.name), normal_text(problem.cause)))
        self._on_event(self.report.skipped[-1])

    def warn(self, problem: Problem) -> None:
        self.report.warnings.append(problem)

    def warn_about(self, change: Change, contents: Sequence[Content]) -> None:
        """Names new sheets that will be hard to find, and spots on pages that the item does not have."""
        record, sheets = change.record, sum(content.sheets for content in contents)
        for place, cause in record.warnings(contents) if change.action in ("added", "replaced") else ():
            self.warn(Problem(f"{record.id}, {place}" if place else record.id, cause))
        for page in sorted({rule.first_page for rule in record.spots if rule.first_page and rule.first_page > sheets}):
            self.warn(Problem(record.id, f"a spot is on page {page}, but the item ends at page {sheets}"))

    def note(self, change: Change) -> None:
        getattr(self.report, change.action or "unchanged").append(change.record.id)
        if change.old and change.action == "renamed":
            self.report.former_ids[change.record.id] = change.old.id

    def announce(self, item_id: str, action: Action | None) -> None:
        if action:
            self._on_event(Committed(item_id, action))


def dry_run(plan: Plan, on_event: OnEvent) -> AddReport:
    reporter = Reporter(on_event)
    reporter.start(plan)
    for change in plan.changes:
        if possible := change.without({""}):
            reporter.note(possible)
    reporter.report.removed = plan.removals
    return reporter.report


class Estimate:
    """Progress in sheets. The length of a PDF that has not been opened yet is guessed from its size."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._done = self._left_in_file = 0
        self._unopened = len(tasks)
        self._unopened_bytes = sum(map(self._pdf_bytes, tasks))
        self._seen_bytes, self._seen_pages = _GUESSED_BYTES_A_PAGE, 1
        self._current: Task | None = None

    @staticmethod
    def _pdf_bytes(task: Task) -> int:
        return size_in(task.source.stamp) if task.source.path.lower().endswith(".pdf") else 0

    def after(self, task: Task, result: Chunk | Exception) -> Progress:
        if task is not self._current:
            self._current = task
            self._unopened -= 1
            self._unopened_bytes -= self._pdf_bytes(task)
            if isinstance(result, Chunk) and self._pdf_bytes(task):
                self._seen_bytes += self._pdf_bytes(task)
                self._seen_pages += result.total - 1
        self._left_in_file = 0
        if isinstance(result, Chunk):
            self._done += len(result.sheets)
            self._left_in_file = result.total - result.start - len(result.sheets)
        return self.progress()

    def progress(self) -> Progress:
        guessed = self._unopened + self._unopened_bytes * self._seen_pages // self._seen_bytes
        return Progress(self._done, self._done + self._left_in_file + guessed, "sheets")
