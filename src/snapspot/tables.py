"""CSV as spreadsheets save it and as they will open it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import IO

from snapspot.errors import UsageError

_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_NO_BREAK_SPACES = {0xA0: " ", 0x202F: " "}
_FORMULA = re.compile(r"'*(?![-+]?\d+([.,]\d+)?$)[-+=@\t\r]")
"""What a spreadsheet would run. An apostrophe before it keeps it text."""
_TEXT_FORMULA = re.compile(r'="([^"]*)"')
"""How some programs protect leading zeros."""


class Row(dict[str, str]):
    """Each cell as typed, less the spaces around it, under its column's name in lower case."""

    line: int


def read_table(path: str | PathLike[str], required: Iterable[str]) -> list[Row]:
    """The rows that are not empty, below the first row that names every `required` column."""
    name, required = Path(path).name, tuple(required)
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f'{name}, line {line}: this is not UTF-8 text; save it as "CSV UTF-8"') from error
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from error

    lines = io.StringIO(text).readlines()
    start, delimiter = _find_header(lines, required, name)
    (_, header), *records = _records(lines, start, delimiter, name)
    columns = [_column(cell) for cell in header]
    for column in filter(None, columns):
        if columns.count(column) > 1:
            raise UsageError(f"{name}, line {start + 1}: two columns are named {column!r}; rename one")

    rows = []
    for line, cells in records:
        values = [_value(cell) for cell in cells]
        values += [""] * (len(columns) - len(values))
        if not any(values) or all(_column(value) == column for value, column in zip(values, columns, strict=False)):
            continue
        for place, value in enumerate(values):
            if value and (place >= len(columns) or not columns[place]):
                raise UsageError(
                    f"{name}, line {line}: {value[:40]!r} is in column {place + 1}, which has no name; "
                    f"name the column, or put quotes around any value that holds {delimiter!r}"
                )
        row = Row((column, value) for column, value in zip(columns, values, strict=False) if column)
        row.line = line
        rows.append(row)
    return rows


def write_table(stream: IO[str], rows: Iterable[Sequence[str]]) -> None:
    csv.writer(stream, lineterminator="\n").writerows(map(_cell, row) for row in rows)


def as_read_back(text: str) -> str:
    """What `read_table` makes of a text that `write_table` wrote."""
    return _value(_cell(text))


def _cell(text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return "'" + text if _FORMULA.match(text) else text


def _find_header(lines: list[str], required: tuple[str, ...], name: str) -> tuple[int, str]:
    """The header's line, from 0, and the delimiter that makes it one."""
    for start, line in islice(filter(lambda pair: pair[1].strip(), enumerate(lines)), _ROWS_ABOVE_HEADER):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            try:
                cells = next(csv.reader(lines[start : start + 20], delimiter=delimiter, skipinitialspace=True))
            except csv.Error:
                continue
            if set(required) <= {_column(cell) for cell in cells}:
                return start, delimiter
    first = next((line.strip()[:80] for line in lines if line.strip()), None)
    found = f"it starts with {first!r}" if first else "it is empty"
    raise UsageError(
        f"{name} needs a header row with the column {' and the column '.join(map(repr, required))}; {found}"
    )


def _records(lines: list[str], start: int, delimiter: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """Strictly, since a quote that is never closed would swallow the rows below it."""
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise UsageError(
            f"{name}, line {line}: {error}; a value that starts with a quote must end with one, "
            "and any quote inside it is doubled"
        ) from error


def _column(cell: str) -> str:
    return " ".join(_value(cell).lower().split())


def _value(cell: str) -> str:
    value = unicodedata.normalize("NFC", cell.strip("\0\ufeff\u200b").translate(_NO_BREAK_SPACES).strip())
    if value.startswith("'") and _FORMULA.match(value):
        return value[1:]
    return protected[1] if value.startswith("=") and (protected := _TEXT_FORMULA.fullmatch(value)) else value
