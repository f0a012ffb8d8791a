"""A catalogue: a CSV file that gives items their ids, views, metadata and spots."""

import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from snapspot.answer import Metadata
from snapspot.errors import MediaError, UsageError
from snapspot.items import Entry, Item, SpotRule, checked_id, normal_text
from snapspot.media.walk import are_pictures
from snapspot.results import Problem
from snapspot.spots import checked_rules, covers, parse_box, parse_pages
from snapspot.tables import Row, as_read_back, read_table, write_table

__all__ = ["Catalog", "read_catalog", "read_table", "with_cells", "with_rules", "write_catalog"]

_RESERVED = ("file", "id", "page", "box")
_ESCAPE = "metadata."
"""Goes before a metadata key that has the name of a reserved column."""
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d+")


@dataclass(frozen=True)
class Catalog:
    entries: tuple[Entry, ...]
    problems: tuple[Problem, ...]
    """Rows that were left out."""
    warnings: tuple[Problem, ...] = ()
    incomplete: frozenset[str | Path] = frozenset()
    """The items that lost a row, by id or, without one, by file. What the index has of them is best left alone."""


@dataclass
class _Draft:
    """The rows of one item."""

    files: list[Path] = field(default_factory=list)
    rows: list[tuple[Row, Path | None]] = field(default_factory=list)


def read_catalog(
    csv_path: str | os.PathLike[str],
    folders: Iterable[str | os.PathLike[str]] = (),
    *,
    locate: Callable[[str], Path] | None = None,
) -> Catalog:
    """Reads a catalogue whose files are in `folders` or beside it. `locate`, if given, alone finds the files."""
    rows, name = read_table(csv_path, ["file"]), Path(csv_path).name
    if not rows:
        raise UsageError(f"{name} has no rows below its header")
    locate = locate or _Finder([Path(folder) for folder in folders], Path(csv_path).parent)
    problems: list[tuple[int, str]] = []
    warnings: list[tuple[int, str]] = []
    drafts: dict[str | Path, _Draft] = {}
    incomplete: set[str | Path] = set()
    ids_of_file: dict[str, set[str]] = {}
    for row in rows:
        if row.get("id"):
            ids_of_file.setdefault(row["file"], set()).add(row["id"])

    for row in rows:
        given = row.get("id")
        if not given and _is_spot(row) and row["file"] and len(ids_of_file.get(row["file"], ())) == 1:
            (given,) = ids_of_file[row["file"]]
        try:
            key, file = _identify(row, given, locate)
        except (MediaError, UsageError) as error:
            problems.append((row.line, str(error)))
            incomplete.update([given] if given else [])
            continue
        draft = drafts.setdefault(key, _Draft())
        draft.rows.append((row, file))
        if file is not None and file not in draft.files:
            draft.files.append(file)

    warnings += _near_twins(drafts)
    entries = []
    for key, draft in drafts.items():
        known = len(problems)
        if draft.files:
            entries.append(_entry(key if isinstance(key, str) else None, draft, problems, warnings))
        else:
            problems += [(row.line, f"no file is given for {key}") for row, _ in draft.rows]
        if len(problems) > known:
            incomplete.add(key)
    named = (tuple(Problem(f"{name}, line {line}", cause) for line, cause in sorted(of)) for of in (problems, warnings))
    return Catalog(tuple(entries), next(named), next(named), frozenset(incomplete))


def _identify(row: Row, given: str | None, locate: Callable[[str], Path]) -> tuple[str | Path, Path | None]:
    if given and _ROUNDED_NUMBER.fullmatch(given):
        raise UsageError(f"the id {given} is a long number that a spreadsheet has rounded; format the column as text")
    file = locate(row["file"]) if row["file"] else None
    key = checked_id(given) if given else file
    if key is None:
        raise UsageError("no file is given")
    return key, file


def _near_twins(drafts: dict[str | Path, _Draft]) -> Iterator[tuple[int, str]]:
    """Ids are kept as typed, so a slip of the keyboard would split an item unnoticed."""
    first: dict[str, str] = {}
    for key, draft in drafts.items():
        if isinstance(key, str):
            twin = first.setdefault(_folded(key).rstrip("."), key)
            if twin != key:
                yield (
                    draft.rows[0][0].line,
                    f"the ids {twin!r} and {key!r} are two items; to make one, spell them alike",
                )


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _is_spot(row: Row) -> bool:
    return bool(row.get("page") or row.get("box"))


def _metadata(row: Row) -> dict[str, str]:
    return {key.removeprefix(_ESCAPE): value for key, value in row.items() if value and key not in _RESERVED}


def _entry(
    item_id: str | None, draft: _Draft, problems: list[tuple[int, str]], warnings: list[tuple[int, str]]
) -> Entry:
    metadata: dict[str, str] = {}
    spots = []
    for row, file in draft.rows:
        if _is_spot(row):
            try:
                spots.append(_spot(row, file, draft.files))
            except UsageError as error:
                problems.append((row.line, str(error)))
            continue
        for key, value in _metadata(row).items():
            if metadata.setdefault(key, value) != value:
                kept = f"{item_id or row['file']} has the {key} {metadata[key]!r} from an earlier row"
                warnings.append((row.line, f"{kept}, so {value!r} is not kept"))
    columns = draft.rows[0][0].keys()
    describes_item = columns - set(_RESERVED) and not all(_is_spot(row) for row, _ in draft.rows)
    describes_spots = "page" in columns or "box" in columns
    return Entry(
        item_id, tuple(draft.files), metadata if describes_item else None, tuple(spots) if describes_spots else None
    )


def _spot(row: Row, file: Path | None, files: list[Path]) -> SpotRule:
    first, last = parse_pages(row["page"]) if row.get("page") else (None, None)
    rule = SpotRule(first, last, parse_box(row["box"]) if row.get("box") else None, _metadata(row))
    if file is not None and are_pictures(files):
        view = files.index(file) + 1
        if first is not None and (first != last or first not in (1, view)):
            raise UsageError(
                f"{row['file']} is one picture, with no page {row['page']}; "
                f"to keep that as metadata, name the column {_ESCAPE}page"
            )
        rule = replace(rule, first_page=view, last_page=view) if len(files) > 1 else rule
    elif file not in (None, files[0]):
        raise UsageError(f"pages count on through an item's files: name the first, {files[0].name}, and count from it")
    return checked_rules([rule])[0]


class _Finder:
    """Finds a file as the catalogue's author's own system would: with either slash, in any case or accent form."""

    def __init__(self, folders: list[Path], beside: Path) -> None:
        self._folders = list(dict.fromkeys(path.parent if path.is_file() else path for path in folders))
        self._beside = beside
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def __call__(self, cell: str) -> Path:
        name = cell.replace("\\", "/")
        found = [path for folder in self._folders if (path := self._find(folder, name))]
        if any(not path.samefile(found[0]) for path in found[1:]):
            raise UsageError(f"{cell} could be {' or '.join(map(str, found))}")
        path = found[0] if found else self._find(self._beside, name)
        if path is None:
            places = " or ".join(dict.fromkeys(str(folder.absolute()) for folder in [*self._folders, self._beside]))
            raise MediaError(f"{cell} is missing" + ("" if Path(name).is_absolute() else f" from {places}"))
        return Path(os.path.abspath(path))  # noqa: PTH100

    def _find(self, folder: Path, name: str) -> Path | None:
        path = folder
        for part in Path(name).parts:
            spellings = self._listing(path).get(_folded(part), [])
            exact = [spelling for spelling in spellings if normal_text(spelling) == part] or spellings
            path /= exact[0] if len(exact) == 1 else part
        return path if os.path.isfile(path) else None  # noqa: PTH113

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            with suppress(OSError, ValueError):
                for name in os.listdir(folder):  # noqa: PTH208
                    listing.setdefault(_folded(name), []).append(name)
        return self._listings[folder]


def write_catalog(items: Iterable[Item], stream: IO[str]) -> None:
    """Writes a row for each view and each spot, which `read_catalog` reads back."""
    rows = [row for item in items for row in _rows(item)]
    columns = list(dict.fromkeys([*_RESERVED, *(column for row in rows for column in row)]))
    write_table(stream, [columns, *([row.get(column, "") for column in columns] for row in rows)])


def _rows(item: Item) -> Iterator[dict[str, str]]:
    for source in item.sources:
        yield {"file": source, "id": item.id} | _cells(item.metadata)
    by_view = are_pictures(item.sources)
    for rule in item.spots:
        first, last = rule.first_page, rule.last_page
        if by_view and len(item.sources) > 1:
            places = [(source, str(view)) for view, source in enumerate(item.sources, 1) if covers(rule, view)]
        elif by_view:
            places = [(item.source, "" if first is None and rule.box else "1")]
        elif first is None:
            places = [(item.source, "" if rule.box else "1-")]
        else:
            places = [(item.source, str(first) if first == last else f"{first}-{last or ''}")]
        box = " ".join(map(str, rule.box or ()))
        for source, page in places:
            yield {"file": source, "id": item.id, "page": page, "box": box} | _cells(rule.metadata)


def _cells(metadata: Metadata) -> dict[str, str]:
    cells = {}
    for key, value in metadata.items():
        column = " ".join(key.lower().split())
        if not column or column in _RESERVED or column.startswith(_ESCAPE):
            column = _ESCAPE + column
        while column in cells:  # Keys that differ in case alone.
            column += "_"
        cells[column] = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return cells


def with_cells(metadata: Metadata, cells: Metadata, alone: bool = False) -> dict[str, Any]:
    """Updated from a catalogue's row. An exported cell goes back to its own key, and keeps its type unless edited.

    With `alone`, a key without a cell is removed, unless its value was empty anyway.
    """
    exported = {
        column.removeprefix(_ESCAPE): (key, as_read_back(text))
        for key, (column, text) in zip(metadata, _cells(metadata).items(), strict=True)
    }
    updated = {key: metadata[key] for key, text in exported.values() if not (alone and text)}
    for column, value in cells.items():
        key, text = exported.get(column, (column, None))
        updated[key] = metadata[key] if value == text else value
    return updated


def with_rules(
    old: Sequence[SpotRule], new: Sequence[SpotRule], paths: Sequence[str], alone: bool = False
) -> tuple[SpotRule, ...]:
    """An item's spots, updated from a catalogue's rows for the same places. `paths` are the item's files.

    With `alone`, the spots that have no row go, and the rest take the rows' order.
    """
    views = range(1, len(paths) + 1) if are_pictures(paths) else ()

    def places(rule: SpotRule) -> tuple[Hashable, ...]:
        on_views = tuple((view, view, rule.box) for view in views if covers(rule, view))
        return on_views or ((rule.first_page or 1, rule.last_page, rule.box),)

    waiting = defaultdict(list)
    for number, rule in enumerate(new):
        waiting[places(rule)].append(number)
    kept: list[SpotRule] = []
    of_row: dict[int, list[SpotRule]] = {}
    for rule in old:
        # A spot on several views is exported as a row for each.
        keys = [own] if waiting[own := places(rule)] else [(place,) for place in own]
        if not all(waiting[key] for key in keys):
            kept.append(rule)
            continue
        rows = [waiting[key].pop(0) for key in keys]
        updated = [replace(new[row], metadata=with_cells(rule.metadata, new[row].metadata, alone)) for row in rows]
        if all(one.metadata == updated[0].metadata for one in updated):
            updated = [replace(rule, metadata=updated[0].metadata)]
        kept += updated
        of_row |= {row: updated if row == rows[0] else [] for row in rows}
    if alone:
        return tuple(one for row, rule in enumerate(new) for one in of_row.get(row, [rule]))
    return (*kept, *(rule for row, rule in enumerate(new) if row not in of_row))
