"""A worker process: questions go pickled to its standard input, and answers come from its standard output.

Not multiprocessing, whose spawned workers run the user's script again unless that has a __main__ guard.
"""

import gc
import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, NoReturn, cast

from snapspot.cores import ONE_THREAD

_START = "import gc, json, sys; gc.disable(); sys.path[:] = json.loads(sys.argv[1]); from {} import main; main()"


class WorkerEndedError(Exception):
    def __init__(self, status: int) -> None:
        self.status = status


class Worker:
    """Runs the `main` of a module, which calls `serve`. The first question sets it up."""

    def __init__(self, module: str) -> None:
        # In a group of its own, so that Ctrl-C reaches the parent alone, which may want to finish.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START.format(module), json.dumps([*map(str, sys.path)])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._questions, self._answers = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)

    def ask(self, pickled: bytes) -> Any:
        self.send(pickled)
        return self.receive()

    def send(self, pickled: bytes) -> None:
        """If the worker has ended, `receive` says so, after the answers that it did give."""
        with suppress(OSError):
            self._questions.write(pickled)
            self._questions.flush()

    def receive(self) -> Any:
        try:
            return pickle.load(self._answers)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise WorkerEndedError(self.reap()) from None

    def kill(self) -> None:
        """Another thread may be waiting for an answer."""
        self._process.kill()

    def reap(self) -> int:
        """Lets it end, and gives its exit status."""
        for pipe in (self._questions, self._answers):
            with suppress(OSError):
                pipe.close()
        return self._process.wait()


def serve(set_up: Callable[[Any], Callable[[Any], Any]]) -> NoReturn:
    """The worker's side. `set_up` takes the first question, and gives the function that answers the rest."""
    questions, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the answers
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # the parent has finished, or was killed
        answer, result = set_up(pickle.load(questions)), None
        gc.freeze()  # what the imports made lives until exit, so the collector was off for them
        gc.enable()
        while True:
            pickle.dump(result, answers, protocol=5)
            answers.flush()
            result = answer(pickle.load(questions))
    os._exit(0)
