"""`add` and `reindex`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from snapspot.cli.console import FAILED, PARTLY, count, emit, emit_json, say
from snapspot.cli.listener import Listener
from snapspot.cli.options import (
    ClusterOption,
    IndexArgument,
    JobsOption,
    JsonOption,
    PasswordOption,
    key_values,
    open_index,
)
from snapspot.errors import UsageError
from snapspot.results import AddReport

_CHANGES = {"added": "add", "replaced": "replace", "renamed": "rename", "updated": "update", "removed": "remove"}


def add(
    index: IndexArgument,
    paths: Annotated[
        list[Path] | None, Argument(metavar="PATH", help="PDFs, pictures and folders.", readable=False)
    ] = None,
    method: Annotated[
        str | None,
        Option(metavar="NAME", help="triangles (the default), srif, llah, sift, surf, orb, contour, or a plug-in's."),
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set one of the method's parameters. Repeatable.")
    ] = None,
    catalog: Annotated[
        Path | None, Option(metavar="CSV", help="A table with a 'file' column, an optional 'id', and metadata.")
    ] = None,
    prefix: Annotated[str, Option(metavar="TEXT", help="Put this before each id.")] = "",
    exclude: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Leave out files and folders that match. Repeatable.")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Let a file take an id that came from another path.")] = False,
    sync: Annotated[bool, Option("--sync", help="Also follow renames, and remove what is gone.")] = False,
    yes: Annotated[bool, Option("--yes", help="Confirm a sync that would remove most items.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan, and change nothing.")] = False,
    password: PasswordOption = None,
    keep_protected_content: Annotated[
        bool, Option("--keep-protected-content", help="Store the text and readable previews of protected PDFs too.")
    ] = False,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Skip a file if one page takes longer to read.  [default: 30]")
    ] = None,
    jobs: JobsOption = None,
    cluster: ClusterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add PDFs, pictures and folders, creating INDEX if need be."""
    if not paths and not catalog:
        raise UsageError("name the PDFs, pictures or folders to add, or a --catalog")
    parameters = {key: values[-1] for key, values in key_values("--set", settings).items()}

    from snapspot.index import Index

    with (
        Index(index, method=method, parameters=parameters, cluster=cluster) as opened,
        Listener("Read", print_commits=not as_json) as listener,
    ):
        report = opened.add(
            *paths or (),
            catalog=catalog,
            prefix=prefix,
            exclude=exclude or (),
            replace=replace,
            sync=sync,
            confirmed=yes,
            dry_run=dry_run,
            password=password,
            keep_protected_content=keep_protected_content,
            jobs=jobs,
            timeout=timeout,
            on_event=listener,
        )
    _conclude(report, listener, as_json, dry_run)


def reindex(
    index: IndexArgument,
    yes: Annotated[
        bool, Option("--yes", help="Go ahead even if items without their files cannot be kept whole.")
    ] = False,
    password: PasswordOption = None,
    jobs: JobsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rebuild from the source files; keep items that have none."""
    with open_index(index) as opened, Listener("Read", print_commits=False) as listener:
        report = opened.reindex(password=password, confirmed=yes, jobs=jobs, on_event=listener)
    _conclude(report, listener, as_json)


def _conclude(report: AddReport, listener: Listener, as_json: bool, dry_run: bool = False) -> None:
    """Prints what was done, and exits with the status that says how much of it."""
    for problem in report.warnings:
        say(f"warning: {problem}")
    tally = {name: len(getattr(report, name)) for name in (*_CHANGES, "unchanged", "skipped")}
    if as_json:
        emit_json(report.to_dict())
    else:
        if dry_run:
            for change, verb in _CHANGES.items():
                for id in getattr(report, change):
                    emit(f"would {verb} {f'{report.former_ids[id]} to ' if id in report.former_ids else ''}{id}")
        summary = ", ".join(f"{number:,} {name}" for name, number in tally.items() if number) or "nothing to add"
        if dry_run:
            say(f"Dry run, nothing was changed. The plan: {summary}.")
        else:
            say(summary.capitalize() + f"; {count(report.sheets, 'sheet')} read" * bool(report.sheets) + ".")
    if sum(tally.values()) == tally["skipped"]:
        raise Exit(FAILED)
    if report.skipped:
        raise Exit(PARTLY)
