"""Shows what the index reports while it works."""

from snapspot.cli.console import Meter, emit, say
from snapspot.results import Committed, Event, Problem, Progress, Waiting


class Listener(Meter):
    def __init__(self, verb: str, print_commits: bool = False) -> None:
        super().__init__(verb)
        self._print_commits = print_commits

    def __call__(self, event: Event) -> None:
        match event:
            case Progress():
                self.update(event.done, event.total, event.unit)
            case Committed() if self._print_commits:
                emit(f"{event.action} {event.id}")
            case Problem():
                say(f"skipped {event}")
            case Waiting():
                say("Another process is writing to this index. Waiting for it to finish.")
