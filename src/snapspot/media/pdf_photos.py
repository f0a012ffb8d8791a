"""A PDF given as a photo. A child process reads it, so one that hangs or crashes the renderer costs only an error.

Parent and child exchange messages of a JSON header and some bytes. One child is kept between photos.
"""

import atexit
import faulthandler
import json
import os
import queue
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from snapspot.errors import MediaError, TooLargeError
from snapspot.media import limits
from snapspot.media.jpeg import Jpeg
from snapspot.media.photo import Photo

PAGE_SIDE = 2000
"""Pixels along the longer side of a page that is not simply a scanned JPEG."""

_LENGTHS = struct.Struct("<IQ")
_idle: queue.Queue["_Child"] = queue.Queue(maxsize=1)


def page_photos(source: Path | bytes, password: str | None, max_pixels: int) -> Iterator[tuple[int, Photo]]:
    child = _idle_child() or _Child()
    try:
        path, data = (str(source.absolute()), b"") if isinstance(source, Path) else (None, source)
        opened, _ = child.ask({"path": path, "password": password, "max_pixels": max_pixels}, data)
        for position in range(opened["pages"]):
            header, data = child.ask({"page": position})
            if "shape" in header:
                yield position + 1, Photo(np.frombuffer(data, np.uint8).reshape(header["shape"]))
            else:
                yield position + 1, Photo(Jpeg(data, max_pixels), header["orientation"])
    finally:
        child.release()


class _Child:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
        )
        self._requests, self._replies = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        self._parent, self._in_step = os.getpid(), True
        atexit.register(self.stop)

    @property
    def usable(self) -> bool:
        return self._in_step and self._parent == os.getpid() and self._process.poll() is None

    def ask(self, request: dict[str, Any], data: bytes = b"") -> tuple[dict[str, Any], bytes]:
        self._in_step, seconds, start = False, limits.MAX_PAGE_SECONDS, time.monotonic()
        try:
            _send(self._requests, request | {"seconds": seconds}, data)
            header, data = _receive(self._replies)
        except (OSError, EOFError) as error:
            fault = f"took over {seconds:g} seconds" if time.monotonic() - start >= seconds else "crashed"
            where = f"page {request['page'] + 1}" if "page" in request else "this file"
            raise MediaError(f"the PDF renderer {fault} on {where}") from error
        self._in_step = True
        if "error" in header:
            raise (TooLargeError if header["too_large"] else MediaError)(header["error"])
        return header, data

    def release(self) -> None:
        """Has it forget the document, and keeps it for the next if no other is waiting."""
        with suppress(MediaError, queue.Full):
            if self.usable:
                self.ask({"close": True})
                return _idle.put_nowait(self)
        self.stop()

    def stop(self) -> None:
        atexit.unregister(self.stop)
        if self._parent == os.getpid():
            with suppress(OSError), self._process:
                self._process.kill()


def _idle_child() -> _Child | None:
    with suppress(queue.Empty):
        child = _idle.get_nowait()
        if child.usable:
            return child
        child.stop()
    return None


def _send(stream: IO[bytes], header: dict[str, Any], data: bytes = b"") -> None:
    text = json.dumps(header).encode()
    stream.writelines([_LENGTHS.pack(len(text), len(data)), text, data])
    stream.flush()


def _receive(stream: IO[bytes]) -> tuple[dict[str, Any], bytes]:
    def exactly(count: int) -> bytes:
        if len(data := stream.read(count)) < count:
            raise EOFError
        return data

    header_length, data_length = _LENGTHS.unpack(exactly(_LENGTHS.size))
    return json.loads(exactly(header_length)), exactly(data_length)


class _Renderer:
    """The child's side."""

    def __init__(self) -> None:
        self._pdf: Any = None
        self._max_pixels, self._unaltered = limits.MAX_PIXELS, False

    def answer(self, request: dict[str, Any], data: bytes) -> tuple[dict[str, Any], bytes]:
        from snapspot.media.pdf import Pdf
        from snapspot.media.scans import scan_of, shows_jpegs_unaltered

        if "page" in request:
            with self._pdf.page(request["page"], self._max_pixels) as page:
                if self._unaltered and (scan := scan_of(page)):
                    return {"orientation": scan[1]}, scan[0]
                pixels = page.render(PAGE_SIDE)
                return {"shape": pixels.shape}, pixels.tobytes()
        self.close()
        if "close" in request:
            return {}, b""
        source = Path(request["path"]) if request["path"] else data
        self._pdf = Pdf(source, request["password"])
        self._max_pixels, self._unaltered = request["max_pixels"], shows_jpegs_unaltered(source)
        return {"pages": self._pdf.length}, b""

    def close(self) -> None:
        if self._pdf is not None:
            self._pdf.close()
        self._pdf = None


def _serve() -> None:
    limits.cap_memory()
    with suppress(EOFError, KeyboardInterrupt), closing(_Renderer()) as renderer:
        while True:
            request, data = _receive(sys.stdin.buffer)
            # This watchdog is a thread in C, so it ends a stuck child even if the parent has gone.
            faulthandler.dump_traceback_later(request["seconds"], exit=True)
            try:
                reply = renderer.answer(request, data)
            except MediaError as error:
                reply = {"error": str(error), "too_large": isinstance(error, TooLargeError)}, b""
            faulthandler.cancel_dump_traceback_later()
            _send(sys.stdout.buffer, *reply)
            del data, reply


if __name__ == "__main__":
    _serve()
