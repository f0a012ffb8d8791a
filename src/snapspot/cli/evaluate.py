"""`eval` and `demo`."""

import shlex
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from snapspot.cli.console import PARTLY, Meter, count, emit, emit_json, emit_table, say
from snapspot.cli.options import JsonOption, open_index
from snapspot.errors import MediaError, UsageError
from snapspot.outputs import new_folder, write_new

if TYPE_CHECKING:
    from snapspot.evaluation.demo import DemoFiles
    from snapspot.evaluation.scoring import Evaluation
    from snapspot.evaluation.truth import Case
    from snapspot.index import Index


def evaluate(
    indexes: Annotated[list[Path], Argument(metavar="INDEX", help="Several are set side by side.")],
    truth: Annotated[Path, Argument(metavar="TRUTH_CSV", help="Has the columns 'query' and 'reference'.")],
    as_json: JsonOption = False,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", dir_okay=False, help="Write a report with the misses as pictures.")
    ] = None,
    photos: Annotated[
        Path | None, Option(metavar="DIR", help="Where the photos are.  [default: beside the CSV, or in queries/]")
    ] = None,
) -> None:
    """Measure accuracy and speed on photos whose answers you know."""
    from snapspot.evaluation.report import report as html_report
    from snapspot.evaluation.truth import read_truth

    with ExitStack() as stack:
        opened = [stack.enter_context(open_index(path)) for path in indexes]
        cases = read_truth(truth, photos)
        evaluations = [_score(index, str(path), cases) for index, path in zip(opened, indexes, strict=True)]
        _print(evaluations, as_json)
        if report:
            names = " and ".join(f"{evaluation.name} ({evaluation.method})" for evaluation in evaluations)
            note = f"{count(len(cases), 'photo')} from {truth.name}, answered by {names}."
            page = html_report(list(zip(opened, evaluations, strict=True)), "snapspot evaluation", note)
            say(f"Report: {write_new(report, page)}")
    if any(verdict.answer.error for evaluation in evaluations for verdict in evaluation.verdicts):
        raise Exit(PARTLY)


def demo(
    folder: Annotated[
        Path | None, Argument(metavar="DIR", help="Where to put it all.  [default: snapspot-demo]")
    ] = None,
) -> None:
    """Try it on a made-up book and catalogue, and write a report."""
    from snapspot.evaluation.demo import PAGES, PRODUCTS, write_demo
    from snapspot.evaluation.report import report as html_report
    from snapspot.evaluation.truth import read_truth
    from snapspot.index import Index

    if folder and folder.is_file():
        raise UsageError(f"{folder} is a file, not a folder")
    if folder is None or (folder.exists() and any(folder.iterdir())):
        folder = new_folder((folder or Path()) / "snapspot-demo")
    what = f"a book of {PAGES} pages and a catalogue of {PRODUCTS} products"
    say(f"Making {what}, and simulated photos of them, in {folder}")
    files = write_demo(folder)
    cases, path = read_truth(files.truth), folder / "demo.idx"
    with Index(path) as index:
        say("Adding them to an index, and finding the photos. The first run compiles for up to a minute.")
        _add_and_compile(index, files, cases)
        evaluation = _score(index, path.name, cases)
        _print([evaluation], as_json=False)
        note = f"{len(cases)} simulated photos, looked up in {what}."
        report = write_new(folder / "report.html", html_report([(index, evaluation)], "snapspot demo", note))
    emit("")
    emit(f"Report: {report.resolve().as_uri()}")
    emit(f"Next:   {shlex.join(['snapspot', 'find', path.as_posix(), cases[1].path.as_posix(), '--text'])}")


def _add_and_compile(index: "Index", files: "DemoFiles", cases: Sequence["Case"]) -> None:
    """Adds the demo's collection, and leaves nothing to compile while its photos are timed."""
    skipped = index.add(catalog=files.catalogue, jobs=1).skipped
    # Another core compiles what searching needs, into the shared cache, while this one does so for PDFs.
    search = [sys.executable, "-m", "snapspot", "find", "--", str(index.path), str(cases[0].path)]
    with subprocess.Popen(search, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        skipped += index.add(files.book, jobs=1).skipped
    if skipped:
        raise MediaError(str(skipped[0]))
    for case in cases:
        index.find(case.path)


def _score(index: "Index", name: str, cases: Sequence["Case"]) -> "Evaluation":
    from snapspot.evaluation import scoring

    if unknown := scoring.unknown_references(index, cases):
        some = ", ".join(unknown[:5]) + ", ..." * (len(unknown) > 5)
        say(f"warning: {name} lacks {count(len(unknown), 'reference')} that the truth expects: {some}")
    with Meter("Answered") as meter:
        evaluation = scoring.evaluate(index, cases, name, lambda done: meter.update(done, len(cases), "photos"))
    for verdict in evaluation.verdicts:
        if verdict.answer.error:
            say(f"unreadable, and counted as a miss: {verdict.case.name}: {verdict.answer.error}")
    return evaluation


def _print(evaluations: Sequence["Evaluation"], as_json: bool) -> None:
    from snapspot.evaluation.scoring import COLUMNS, side_by_side

    if as_json:
        for evaluation in evaluations:
            emit_json(evaluation.to_dict())
    else:
        rows = side_by_side(evaluations)
        emit_table(rows, text_columns=len(rows[0]) - len(COLUMNS))
