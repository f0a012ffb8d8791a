"""The commands that look at an index or look after it."""

import io
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from snapspot.cli.console import FAILED, PARTLY, count, emit, emit_file, emit_json, emit_table, pairs, say
from snapspot.cli.listener import Listener
from snapspot.cli.options import IndexArgument, JobsOption, JsonOption, open_index
from snapspot.errors import UsageError


def remove(index: IndexArgument, ids: Annotated[list[str], Argument(metavar="ID", help="As `list` shows.")]) -> None:
    """Remove items.

    Their content stays on disk until `compact`.
    """
    with open_index(index) as opened, Listener("Removed", print_commits=True) as listener:
        known = {id: id in opened for id in ids}
        for id in (id for id in known if not known[id]):
            say(f"skipped {id}: no item has this id; `snapspot list` shows them")
        if not any(known.values()):
            raise Exit(FAILED)
        opened.remove(*filter(known.get, known), on_event=listener)
    if not all(known.values()):
        raise Exit(PARTLY)


def list_items(
    index: IndexArgument,
    as_json: JsonOption = False,
    as_csv: Annotated[bool, Option("--csv", help="Print a catalogue that `add --catalog` reads.")] = False,
) -> None:
    """List the items, with a rating of how easy each is to find."""
    if as_json and as_csv:
        raise UsageError("choose one of --json and --csv")
    with open_index(index) as opened:
        if as_csv:
            from snapspot.catalog import write_catalog

            write_catalog(opened.items(), table := io.StringIO())
            emit_file(table.getvalue())
        elif as_json:
            for item in opened.items():
                emit_json(item.to_dict())
        else:
            emit("sheets  rating  id")
            for item in opened.items():
                rating = "-" if item.rating is None else f"{item.rating:.2f}"
                metadata = f"  ({pairs(item.metadata.items())})" if item.metadata else ""
                emit(f"{item.sheets:6}  {rating:>6}  {item.id}{metadata}")


def info(index: IndexArgument, as_json: JsonOption = False) -> None:
    """Show the method, its parameters, and the index's size."""
    with open_index(index) as opened:
        figures = opened.info()
    if as_json:
        emit_json(figures.to_dict())
        return
    removed = f", and {figures.removed_sheets:,} removed ones that `compact` would free" * bool(figures.removed_sheets)
    rows = {
        "index": figures.path,
        "format": str(figures.format),
        "method": figures.method,
        "parameters": " ".join(f"{key}={value}" for key, value in figures.parameters.items()) or "none",
        "items": f"{figures.items:,}",
        "sheets": f"{figures.sheets:,}{removed}",
        "segments": str(figures.segments),
        "size": _megabytes(figures.bytes),
    }
    emit_table(list(rows.items()), text_columns=2)


def check(index: IndexArgument, as_json: JsonOption = False) -> None:
    """Verify every checksum, and name the items that damage affects."""
    with open_index(index) as opened:
        report = opened.check()
    if as_json:
        emit_json(report.to_dict())
    elif report.ok:
        emit(f"ok: {count(report.items, 'item')} in {count(report.files, 'file')}")
    else:
        for problem in report.problems:
            emit(f"damaged: {problem}")
        for id in report.affected:
            emit(f"affected: {id}")
        say("Restore a backup, or rebuild from the source files with `snapspot reindex`.")
    if not report.ok:
        raise Exit(PARTLY)


def compact(index: IndexArgument, as_json: JsonOption = False) -> None:
    """Free the space of removed items, and erase their content."""
    with open_index(index) as opened, Listener("Merged") as listener:
        before = opened.info()
        opened.compact(on_event=listener)
        after = opened.info()
    if as_json:
        emit_json({"bytes_before": before.bytes, **after.to_dict()})
    else:
        emit(f"compacted from {_megabytes(before.bytes)} to {_megabytes(after.bytes)}")


def duplicates(index: IndexArgument, jobs: JobsOption = None, as_json: JsonOption = False) -> None:
    """List the sheets that a camera could not tell apart."""
    from snapspot.cli.wording import sheet_name

    with open_index(index) as opened, Listener("Compared") as listener:
        groups = opened.duplicates(on_event=listener, jobs=jobs)
    for number, group in enumerate(groups, 1):
        if as_json:
            emit_json({"sheets": [sheet.to_dict() for sheet in group]})
        else:
            emit(f"group {number}:")
            for sheet in group:
                emit(f"  {sheet_name(sheet)}")
    say(f"{count(len(groups), 'group')} of sheets that look alike.")


def backup(
    index: IndexArgument,
    destination: Annotated[Path, Argument(metavar="DESTINATION", help="A folder that does not exist yet.")],
) -> None:
    """Copy one consistent snapshot, even while others write."""
    with open_index(index) as opened:
        opened.backup(destination)
    emit(f"copied {index} to {destination}")


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
