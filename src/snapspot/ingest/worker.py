"""A worker process: tasks come pickled on standard input, and their results leave on standard output."""

import gc
import os
import pickle
import sys
import traceback
from contextlib import suppress

import cv2

from snapspot.errors import MediaError, SnapspotError
from snapspot.ingest.reading import Chunk, Renderer, Task
from snapspot.media.limits import cap_memory


def attempt(renderer: Renderer, task: Task) -> Chunk | Exception:
    """The chunk, or an error that is sure to survive pickling."""
    try:
        return renderer.read(task)
    except SnapspotError as error:
        return error
    except MemoryError:
        return MediaError("there is not enough memory to read it")
    except Exception as error:
        failure = MediaError(f"it could not be described ({type(error).__name__}: {str(error).strip()})")
        failure.add_note(traceback.format_exc())
        return failure


def main() -> None:
    tasks, results = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the results
    cv2.setNumThreads(1)
    cap_memory()
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # the parent has finished, or was killed
        renderer, result = Renderer(pickle.load(tasks), may_exit=True), None
        gc.freeze()  # what the imports made lives until exit, so the collector was off for them
        gc.enable()
        while True:
            pickle.dump(result, results, protocol=5)
            results.flush()
            result = attempt(renderer, pickle.load(tasks))
    os._exit(0)
