"""The command line. Its modules import NumPy and the rest inside the commands, which keeps `--help` quick."""

import gc
import io
import os
import sys
import threading
from pathlib import Path

from snapspot.cli.console import FAILED, say
from snapspot.cores import ONE_THREAD
from snapspot.errors import SnapspotError

_START_UP_SECONDS = 2


def main() -> None:
    """Runs the command in `sys.argv`, and exits."""
    for setting, value in (ONE_THREAD | {"OPENCV_LOG_LEVEL": "SILENT"}).items():
        os.environ.setdefault(setting, value)
    for stream in ("stdout", "stderr"):
        if getattr(sys, stream) is None:  # Closed by whoever started us.
            setattr(sys, stream, Path(os.devnull).open("w", encoding="utf-8", errors="ignore"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    _put_off_collecting()
    try:
        from snapspot.cli.app import app

        app(prog_name="snapspot")
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if os.environ.get("SNAPSPOT_DEBUG"):
            raise
        say(f"snapspot: {_explain(error)}")
        sys.exit(FAILED)
    finally:
        gc.freeze()


def _put_off_collecting() -> None:
    """Starting makes hundreds of thousands of objects that live until exit, and scanning them is wasted time."""

    def resume() -> None:
        gc.freeze()
        gc.enable()

    gc.disable()
    gc.set_threshold(50_000)  # compiling kernels makes many more
    timer = threading.Timer(_START_UP_SECONDS, resume)
    timer.daemon = True
    timer.start()


def _explain(error: Exception) -> str:
    if isinstance(error, SnapspotError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory"
    return f"internal error ({type(error).__name__}: {error}). Set SNAPSPOT_DEBUG=1 to see where, and please report it."
