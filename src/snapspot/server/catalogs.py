"""Applies an uploaded catalogue. Its `file` cells name uploads or an item's own files, never paths on the server."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from snapspot.catalog import read_catalog, with_cells, with_rules
from snapspot.errors import MediaError, UsageError
from snapspot.index import Index
from snapspot.items import Entry, Item, normal_text
from snapspot.results import AddReport, OnEvent, Problem, Progress
from snapspot.server.uploads import Upload, in_client_terms
from snapspot.server.views import file_name
from snapspot.spots import checked_rules


def apply_catalog(index: Index, table: Upload, files: Sequence[Upload], on_event: OnEvent) -> AddReport:
    """As with `add --catalog`, nothing that the catalogue leaves out is removed or blanked."""
    catalog = read_catalog(table.path, locate=_as_named)
    report = AddReport(skipped=list(catalog.problems), warnings=list(catalog.warnings))
    cells = Counter(_key(file) for file in {file for entry in catalog.entries for file in entry.files})
    names = Counter(_key(upload.name) for upload in files)
    uploads = {_key(upload.name): upload for upload in files}
    for done, entry in enumerate(catalog.entries):
        on_event(Progress(done, len(catalog.entries), "files"))
        item_id = entry.id or entry.files[0].as_posix()
        try:
            for key in uploads.keys() & map(_key, entry.files):
                if names[key] > 1 or cells[key] > 1:
                    raise UsageError(f"more than one file is named {uploads[key].name}; uploads go by name alone")
            _apply(index, item_id, entry, uploads, report)
        except (MediaError, UsageError) as error:
            report.skipped.append(Problem(item_id, in_client_terms(str(error), files)))
    report.skipped += [Problem(upload.name, "no row names it") for key, upload in uploads.items() if key not in cells]
    return report


def _as_named(cell: str) -> Path:
    """A name to compare. It is never opened."""
    path = PureWindowsPath(cell)
    return Path(path.name) if path.anchor or ".." in path.parts else Path(*path.parts)


def _key(file: str | Path) -> str:
    return normal_text(file_name(str(file))).casefold()


def _apply(index: Index, item_id: str, entry: Entry, uploads: dict[str, Upload], report: AddReport) -> None:
    old = item = index.item(item_id) if item_id in index else None
    held, named = [_key(source) for source in (old.sources if old else ())], list(map(_key, entry.files))
    if missing := [file.name for file in entry.files if _key(file) not in (*uploads, *held)]:
        raise UsageError(f"{', '.join(missing)} was not uploaded, and is not part of this item yet")
    if entry.spots and named[: len(held)] != held:
        raise UsageError("spots count sheets through the item's files: list all of them, in their order")
    if sent := [uploads[key] for key in named if key in uploads]:
        item = _put(index, item_id, sent, held)
    assert item is not None
    spots = item.spots
    try:
        spots = with_rules(spots, checked_rules(entry.spots or (), item.sheets), item.sources)
    except UsageError as error:  # known only now that the files are in
        report.skipped.append(Problem(f"the spots of {item_id}", str(error)))
    metadata = with_cells(item.metadata, entry.metadata or {})
    differs = (metadata, spots) != (item.metadata, item.spots)
    if differs:
        index.update(item_id, metadata=metadata, spots=spots)
    outcome = report.added if not old else report.replaced if sent else report.updated if differs else report.unchanged
    outcome.append(item_id)
    report.warnings += [Problem(item_id, warning) for warning in item.warnings if sent]


def _put(index: Index, item_id: str, sent: Sequence[Upload], held: Sequence[str]) -> Item:
    keys = [_key(upload.name) for upload in sent]
    kept = Counter(held) - Counter(keys)
    if kept and not set(keys).isdisjoint(held):
        raise UsageError("to replace one of this item's files, upload all of them")
    paths, names = [upload.path for upload in sent], [upload.name for upload in sent]
    return index.put(item_id, paths, names=names, append=bool(kept))
