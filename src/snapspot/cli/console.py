"""Results to standard output, and messages and progress to standard error."""

import io
import json
import os
import re
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from typing import Any, Self, TextIO, cast

PARTLY, FAILED = 1, 2
"""Exit statuses."""
_BROKEN_PIPE = 141
_SLOW_START = "Still working. The first run after installing compiles the inner loops, which can take a minute."

# Control characters, line separators, and the marks that reorder the text after them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def emit(line: str) -> None:
    """Prints a line of results. Names and metadata in it cannot steer the terminal or forge another line."""
    _write(sys.stdout, _escape(line) + "\n")


def emit_json(value: Any) -> None:
    _write(sys.stdout, json.dumps(value) + "\n")


def emit_file(text: str) -> None:
    """Prints a file's content: exactly and in UTF-8, unless to a terminal."""
    if sys.stdout.isatty():
        for line in text.splitlines():
            emit(line)
    else:
        cast(io.TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
        _write(sys.stdout, text)


def emit_table(rows: Sequence[Sequence[str]], text_columns: int = 1) -> None:
    """Prints aligned columns: the first `text_columns` to the left, and the rest to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{cell:{'<' if i < text_columns else '>'}{widths[i]}}" for i, cell in enumerate(row))
        emit("  ".join(cells).rstrip())


def say(message: str) -> None:
    """Prints a line that is not a result."""
    _write(sys.stderr, _escape(message) + "\n")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def pairs(values: Iterable[tuple[str, Any]]) -> str:
    return ", ".join(f"{key}: {value}" for key, value in values)


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


class Meter:
    """Progress with a time estimate: one line that is redrawn on a terminal, and a line now and then in a log."""

    drawn = 0
    """How many columns of the terminal's last line a meter has filled."""

    def __init__(self, verb: str) -> None:
        self._verb = verb
        self._on_terminal = sys.stderr.isatty()
        self._interval = 0.2 if self._on_terminal else 10
        self._shown_at = time.monotonic()
        self._first: tuple[float, float, str] | None = None
        self._reassurance = threading.Timer(5, say, [_SLOW_START])

    def update(self, done: float, total: float, unit: str) -> None:
        now = time.monotonic()
        if done:
            self._reassurance.cancel()
        if self._first is None or self._first[2] != unit or done < self._first[1] or not self._first[1]:
            # The rate counts from the first finished work, which leaves out start-up and compilation.
            self._first = now, done, unit
        if now - self._shown_at < self._interval or not total:
            return
        self._shown_at = now
        line = f"{self._verb} {done:,.0f} of {total:,.0f} {unit} ({done / total:.0%})"
        since, done_then, _ = self._first
        if done_then < done < total:
            line += f", about {duration((total - done) * (now - since) / (done - done_then))} left"
        if self._on_terminal:
            _write(sys.stderr, line)
            Meter.drawn = len(line)
        else:
            say(line)

    def __enter__(self) -> Self:
        if self._on_terminal:
            self._reassurance.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._reassurance.cancel()
        _write(sys.stderr, "")


def _escape(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _write(stream: TextIO, text: str) -> None:
    try:
        if Meter.drawn and stream.isatty():
            text, Meter.drawn = f"\r{' ' * Meter.drawn}\r{text}", 0
        stream.write(text)
        stream.flush()
    except OSError as error:
        # What is still buffered would fail again when Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(_BROKEN_PIPE)
        raise
