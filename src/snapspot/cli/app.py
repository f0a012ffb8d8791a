"""The table of commands."""

from typing import Annotated

import typer

from snapspot.cli import add, evaluate, find, manage, serve
from snapspot.cli.console import emit

# Plain help: loading Rich to colour it would double the time that it takes.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        emit(f"snapspot {version('snapspot')}")
        raise typer.Exit


@app.callback()
def _snapspot(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Point a camera at a printed page or a product picture: which one is it, and which part?

    \b
    snapspot add my.idx FOLDER
    snapspot find my.idx PHOTO
    """


app.command("demo")(evaluate.demo)
app.command("add")(add.add)
app.command("find")(find.find)
app.command("serve")(serve.serve)
app.command("remove")(manage.remove)
app.command("list")(manage.list_items)
app.command("info")(manage.info)
app.command("check")(manage.check)
app.command("compact")(manage.compact)
app.command("reindex")(add.reindex)
app.command("duplicates")(manage.duplicates)
app.command("backup")(manage.backup)
app.command("eval")(evaluate.evaluate)
