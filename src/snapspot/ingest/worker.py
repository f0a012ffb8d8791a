"""What a worker process of an `add` runs."""

import traceback
from functools import partial

import cv2

from snapspot.errors import MediaError, SnapspotError
from snapspot.ingest.reading import Chunk, Renderer, Task
from snapspot.media.limits import cap_memory
from snapspot.workers import serve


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
    cv2.setNumThreads(1)
    cap_memory()
    serve(lambda method: partial(attempt, Renderer(method, may_exit=True)))
