"""Arguments and options that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from snapspot.errors import UsageError

if TYPE_CHECKING:
    from snapspot.index import Index

IndexArgument = Annotated[Path, Argument(metavar="INDEX", help="The index's folder.", readable=False)]
JsonOption = Annotated[bool, Option("--json", help="Print JSON, one object a line.")]
JobsOption = Annotated[int | None, Option(min=1, metavar="N", help="How many cores to use.  [default: all]")]
ClusterOption = Annotated[
    str | None, Option(metavar="ADDRESS", help="Do the work on this Ray cluster; 'local' starts one here.")
]
PasswordOption = Annotated[
    str | None, Option(metavar="P", envvar="SNAPSPOT_PASSWORD", help="The password of protected PDFs.")
]


def open_index(path: Path, cluster: str | None = None) -> "Index":
    """An index that must exist already."""
    from snapspot.index import Index

    return Index(path, create=False, cluster=cluster)


def key_values(option: str, given: Sequence[str] | None) -> dict[str, list[str]]:
    """The values that a repeated KEY=VALUE option gives each key."""
    values: dict[str, list[str]] = {}
    for text in given or ():
        key, equals, value = map(str.strip, text.partition("="))
        if not key or not equals:
            raise UsageError(f"{option} takes KEY=VALUE, not '{text}'")
        values.setdefault(key, []).append(value)
    return values
