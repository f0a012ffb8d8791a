"""Turns the paths and the catalogue of an `add` into a list of wanted items."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from snapspot.answer import Metadata
from snapspot.errors import UsageError
from snapspot.items import SpotRule, checked_id
from snapspot.media.files import FilePath
from snapspot.media.walk import walk
from snapspot.results import Problem

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


@dataclass(frozen=True, slots=True)
class Wish:
    """An item as it is asked for. Its fields are those of a Record; None leaves one as it is."""

    id: str
    paths: tuple[str, ...]
    origin: str
    metadata: Metadata | None = None
    spots: tuple[SpotRule, ...] | None = None
    is_named: bool = False
    is_listed: bool = False


@dataclass
class Request:
    """All that one `add` asks for."""

    folders: list[Path] = field(default_factory=list)
    catalog: str | None = None
    listed: list[Wish] = field(default_factory=list)
    """From the catalogue."""
    loose: list[Wish] = field(default_factory=list)
    """One for each file of the paths."""
    faulty: set[str] = field(default_factory=set)
    """Ids of items with a row that could not be used, so that the catalogue does not say all about them."""
    barren: list[Problem] = field(default_factory=list)
    """The paths that gave no file."""
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


def absolute(path: FilePath) -> Path:
    """One spelling for each file. A link to a file keeps its own name, as it does in the id."""
    path = Path(path).expanduser()
    return Path(os.path.realpath(path.parent), path.name)


def gather(
    paths: Sequence[FilePath], catalog: FilePath | None, prefix: str, exclude: Iterable[str], index: Path
) -> Request:
    request = Request()
    exclude = [exclude] if isinstance(exclude, str) else list(exclude)

    def note(path: Path, cause: str) -> None:
        request.problems.append(Problem(str(path), cause))

    for given in paths:
        if not isinstance(given, str | os.PathLike) or not os.fspath(given) or "\0" in os.fspath(given):
            raise UsageError(f"{given!r} is not the path of a file or a folder")
        path, before = absolute(given), len(request.loose)
        if os.path.isfile(path) or (os.path.exists(path) and not os.path.isdir(path)):  # noqa: PTH110, PTH112, PTH113
            request.loose.append(Wish(_default_id(prefix, path.name), (str(path),), str(path)))
            continue
        request.folders.append(folder := Path(os.path.realpath(path)))
        if not os.path.exists(folder):  # noqa: PTH110
            request.barren.append(Problem(os.fspath(given), "no such file or folder"))
            continue
        origin = str(folder)
        for file in map(str, walk(folder, exclude, [index], on_error=note)):
            request.loose.append(Wish(_default_id(prefix, file[len(origin) :].lstrip(os.sep)), (file,), origin))
        if len(request.loose) == before and catalog is None:
            request.barren.append(Problem(os.fspath(given), "the folder has no pictures or PDFs"))
    if catalog is not None:
        _add_catalog(request, absolute(catalog), prefix)
    return request


def _add_catalog(request: Request, path: Path, prefix: str) -> None:
    from snapspot.catalog import read_catalog

    catalog = read_catalog(path, [*request.folders, *(w.origin for w in request.loose if w.origin == w.paths[0])])
    request.catalog = str(path)
    request.problems += catalog.problems
    request.warnings += catalog.warnings
    loose_ids = {wish.paths[0]: wish.id for wish in request.loose}
    real_folder = cache(os.path.realpath)
    folder = os.path.join(path.parent, "")  # noqa: PTH118

    def spelled(file: Path) -> str:
        parent, name = os.path.split(file)
        return os.path.join(real_folder(parent), name)  # noqa: PTH118

    def id_for(key: str | Path) -> str:
        if isinstance(key, str):
            return checked_id(prefix + key)
        file = spelled(key)
        return loose_ids.get(file) or _default_id(prefix, file[len(folder) :] if file.startswith(folder) else key.name)

    request.faulty = set(map(id_for, catalog.incomplete))
    for entry in catalog.entries:
        files, is_named = tuple(dict.fromkeys(map(spelled, entry.files))), entry.id is not None
        item_id = id_for(entry.id or entry.files[0])
        request.listed.append(Wish(item_id, files, str(path), entry.metadata, entry.spots, is_named, is_listed=True))
    if not request.listed:
        request.barren.append(Problem(str(path), "the catalogue has no row that can be used"))


def _default_id(prefix: str, relative: str) -> str:
    return checked_id(prefix + _CONTROL.sub(lambda found: repr(found[0])[1:-1], relative.replace(os.sep, "/")))
