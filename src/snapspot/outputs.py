"""Makes new files and folders without touching what is already there."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def write_new(path: Path, content: bytes) -> Path:
    """Writes to `path` or, if that name is taken, to the first free one of NAME-2, NAME-3 and so on."""
    path.parent.mkdir(parents=True, exist_ok=True)
    names = _numbered(path)
    while True:
        with suppress(FileExistsError), (name := next(names)).open("xb") as file:
            file.write(content)
            return name


def new_folder(path: Path) -> Path:
    """Makes a folder, named in the same way."""
    path.parent.mkdir(parents=True, exist_ok=True)
    names = _numbered(path)
    while True:
        with suppress(FileExistsError):
            (name := next(names)).mkdir()
            return name


def _numbered(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
