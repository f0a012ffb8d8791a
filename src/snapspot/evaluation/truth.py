"""The table that says what each photo shows."""

import json
import unicodedata
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

import numpy as np

from snapspot.answer import Match, Similar
from snapspot.arrays import Array
from snapspot.catalog import read_table
from snapspot.errors import UsageError


@dataclass(frozen=True)
class Expected:
    """One thing that is in a photo."""

    references: tuple[str, ...]
    """Ids or file names, any of which will do."""
    page: int | None = None
    region: Array | None = None

    def is_named_by(self, candidate: Match | Similar) -> bool:
        same_page = self.page is None or self.page == (candidate.page or 1)
        return same_page and not names_of(candidate.id, candidate.source).isdisjoint(self.references)

    def __str__(self) -> str:
        return " or ".join(self.references) + (f", page {self.page}" if self.page else "")


@dataclass(frozen=True)
class Case:
    """A photo and all that it shows."""

    name: str
    path: Path
    group: str
    expected: tuple[Expected, ...]
    """Empty if it shows nothing that is in the index."""
    background: tuple[str, ...] = ()
    """Patterns of references that may lie in view too, and count neither for nor against."""

    def is_shown(self, candidate: Match | Similar) -> bool:
        return any(thing.is_named_by(candidate) for thing in self.expected)

    def may_be_behind(self, match: Match) -> bool:
        return any(fnmatchcase(name, glob) for name in names_of(match.id, match.source) for glob in self.background)


def names_of(id: str, *sources: str) -> set[str]:
    """What the table may call an item."""
    return {_normal(name) for name in (id, *(PurePath(source).name for source in sources))}


def read_truth(table: Path, photos: Path | None = None) -> list[Case]:
    """Reads the CSV. Photos are looked for in `photos`, or else in `queries/` beside the table and then beside it."""
    folders = [photos] if photos else [table.parent / "queries", table.parent]
    rows: dict[str, list[dict[str, str]]] = {}
    for row in read_table(table, required=("query", "reference")):
        rows.setdefault(row["query"], []).append(dict(row))
    if not rows:
        raise UsageError(f"{table} lists no photos")
    cases = []
    for name, its_rows in rows.items():
        path = next((folder / name for folder in folders if (folder / name).is_file()), None)
        if path is None:
            raise UsageError(f"{table}: the photo '{name}' is not in {' or '.join(map(str, folders))}")
        expected = tuple(_expected(row, f"{table}, {name}") for row in its_rows if _split(row["reference"]))
        background = tuple(glob for row in its_rows for glob in _split(row.get("also", "")))
        cases.append(Case(name, path, its_rows[0].get("group", ""), expected, background))
    return cases


def _expected(row: dict[str, str], where: str) -> Expected:
    page, region = row.get("page", "").removesuffix(".0"), None  # Data frames write 12.0 in a column with gaps.
    if page and not (page.isdecimal() and int(page) > 0):
        raise UsageError(f"{where}: the page must be a number from 1, not '{page}'")
    if row.get("region"):
        try:
            region = np.array(json.loads(row["region"]), np.float64)
        except (ValueError, TypeError):
            region = np.empty(0)
        if region.shape[1:] != (2,) or len(region) < 3 or not np.all(np.abs(region - 0.5) < 50):
            raise UsageError(f"{where}: the region must be three or more corners in fractions, as [[x, y], ...]")
    return Expected(_split(row["reference"]), int(page) if page else None, region)


def _split(cell: str) -> tuple[str, ...]:
    return tuple(_normal(part.strip()) for part in cell.split("|") if part.strip())


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", name)
