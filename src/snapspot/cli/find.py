"""`find`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from snapspot.cli.console import FAILED, PARTLY, Meter, emit, emit_json, say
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

_EXIT_STATUS = {"found": 0, "ambiguous": 0, "not_found": PARTLY, "error": FAILED}


def find(
    index: IndexArgument,
    photos: Annotated[
        list[str], Argument(metavar="PHOTO", help="Photos, scans, videos, folders of them, or - for standard input.")
    ],
    as_json: JsonOption = False,
    top: Annotated[int | None, Option(min=1, metavar="N", help="List at most this many matches a photo.")] = None,
    where: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Search only items with this metadata. Repeatable.")
    ] = None,
    text: Annotated[bool, Option("--text", help="Give the PDF's words and links that are in view.")] = False,
    draw: Annotated[
        Path | None, Option(metavar="DIR", file_okay=False, help="Save each photo beside its sheet, the region marked.")
    ] = None,
    flatten: Annotated[
        bool, Option("--flatten", help="With --draw, also save the photo flattened into the sheet's frame.")
    ] = False,
    password: PasswordOption = None,
    jobs: JobsOption = None,
    cluster: ClusterOption = None,
) -> None:
    """Find the sheet in each photo, and the part in view."""
    if flatten and not draw:
        raise UsageError("--flatten needs --draw DIR")
    filters = key_values("--where", where) or None

    from snapspot.cli.searching import Search, queries_in
    from snapspot.cli.wording import answer_lines, photo_name

    status = 0
    with open_index(index, cluster) as opened, Meter("Answered") as meter:
        queries = list(queries_in(photos, skip=[index, *filter(None, [draw])]))
        search = Search(top, filters, text, password, draw, flatten)
        for done, results in enumerate(search.in_order(opened, queries, jobs), 1):
            for result in results:
                answer = result.answer
                status = max(status, _EXIT_STATUS[answer.status])
                if answer.error:
                    say(f"snapspot: {photo_name(answer)}: {answer.error}")
                drawn = [str(path) for path in result.save()]
                if as_json:
                    emit_json(answer.to_dict() | ({"drawn": drawn} if draw else {}))
                elif not answer.error:
                    for line in (*answer_lines(answer), *(f"  drawn: {path}" for path in drawn)):
                        emit(line)
            meter.update(done, len(queries), "photos")
    raise Exit(status)
