"""Reading files in other processes."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from reportlab.pdfgen.canvas import Canvas

from snapspot import Index, Progress
from snapspot.evaluation import samples
from snapspot.ingest import crews, pipeline
from snapspot.ingest.reading import Chunk, Task
from snapspot.ingest.schedule import read_in_order
from snapspot.methods import registry
from snapspot.methods.triangles import Triangles
from snapspot.store.records import Source
from snapspot.store.segments import SegmentFile
from snapspot.vision.preview import UNREADABLE_SIDE
from tests.store.conftest import ids, page_photo


class Crashing(Triangles):
    """Stands in for a renderer that a page of a certain size brings down."""

    def sheet_side(self, native_side, is_pdf):
        if native_side == 666:
            os.abort()
        return super().sheet_side(native_side, is_pdf)


def write_endless_pdf(path):
    """A few kilobytes that ask for 20 to the power of 9 lines."""
    canvas = Canvas(str(path))
    for depth in range(10):
        canvas.beginForm(f"level{depth}")
        for _ in range(20):
            canvas.doForm(f"level{depth - 1}") if depth else canvas.line(0, 0, 500, 700)
        canvas.endForm()
    canvas.doForm("level9")
    canvas.save()


def test_files_that_hang_or_crash_the_renderer_are_named(tmp_path, files, monkeypatch):
    monkeypatch.setitem(registry.BUILT_IN, "crashing", f"{__name__}:Crashing")
    write_endless_pdf(files / "b-hang.pdf")
    canvas = Canvas(str(files / "a-crash.pdf"))
    for size in (500, 666):
        canvas.setPageSize((400, size))
        canvas.showPage()
    canvas.save()
    children = psutil.Process().children()
    with Index(tmp_path / "index", method="crashing") as index:
        crashed, hung = index.add(files, timeout=2, jobs=1).skipped
        assert crashed.name.endswith("a-crash.pdf") and "crashed" in crashed.cause
        assert hung.name.endswith("b-hang.pdf") and "hung" in hung.cause
        assert ids(index) == ["a.jpg", "b.jpg", "c.jpg"] and index.info().sheets == 3 and index.check().ok
    assert psutil.Process().children() == children


def test_files_queued_behind_one_that_crashes_its_worker_are_added(tmp_path, monkeypatch):
    monkeypatch.setitem(registry.BUILT_IN, "crashing", f"{__name__}:Crashing")
    (files := tmp_path / "many").mkdir()
    for number in range(14):
        canvas = Canvas(str(files / f"{number:02}.pdf"), (400, 666 if number in (2, 3) else 500))
        canvas.drawString(50, 50, f"Page {number}")
        canvas.save()
    with Index(tmp_path / "index", method="crashing") as index:
        report = index.add(files, jobs=1)
    assert [problem.name[-6:] for problem in report.skipped] == ["02.pdf", "03.pdf"] and len(report.added) == 12


def test_compiling_is_not_taken_for_a_hang():
    script = """
import signal, time, numba
from snapspot.ingest.watchdog import exit_after
signal.signal(getattr(signal, "SIGALRM", signal.SIGINT), signal.SIG_IGN)
with exit_after(1):
    with numba.core.compiler_lock.global_compiler_lock:
        time.sleep(1.2)
    print("compiled", flush=True)
    time.sleep(60)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout.strip(), done.returncode) == ("compiled", crews._WATCHDOG_STATUS)


def test_a_script_needs_no_main_guard(tmp_path):
    samples.write_book(tmp_path / "book.pdf", pages=1)
    (tmp_path / "script.py").write_text(
        "import snapspot\nprint('once')\nprint(snapspot.Index('i').add('book.pdf').added)"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["once", "['book.pdf']"]


def test_a_few_pictures_start_no_worker(index, files, monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    assert len(index.add(files).added) == 3


def test_an_interrupted_pdf_is_unseen_and_then_carried_on(index, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "BATCH_SECONDS", 0)
    book = samples.write_book(tmp_path / "book.pdf", pages=12)

    def interrupt(event):
        if event == Progress(12, 12, "sheets"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index.add(book, jobs=1, on_event=interrupt)
    assert len(index) == 0 and not index.find(page_photo(7)).matches and index.check().ok
    with ThreadPoolExecutor(1) as other_thread:
        assert other_thread.submit(index.add, book, jobs=1).result().sheets == 3
    assert [index.find(page_photo(page)).matches[0].page for page in (7, 11)] == [7, 11]


def test_a_protected_pdf_leaves_nothing_readable_unless_asked(index, tmp_path):
    canvas = Canvas(str(secret := tmp_path / "secret.pdf"), encrypt="sesame")
    for line in range(40):
        canvas.drawString(60, 780 - 18 * line, f"Account {line * 7919} owes {line**3} to the harbour office")
    canvas.save()

    def stored():
        with index._reader.reading() as tables:
            (segment,) = [SegmentFile(index.path / "data", file) for file in tables.segments()]
        return [segment.record(at).text for at in range(len(segment.sheets))], max(index.preview("secret.pdf").shape)

    index.add(secret, password="sesame")
    assert "--keep-protected-content" in index.item("secret.pdf").warnings[0]
    assert stored() == ([b""], UNREADABLE_SIDE)
    assert index.reindex().unchanged == ["secret.pdf"] and stored() == ([b""], UNREADABLE_SIDE)
    assert index.add(secret, password="sesame", keep_protected_content=True).sheets == 1
    (text,), side = stored()
    assert text and side > 3 * UNREADABLE_SIDE
    assert index.item("secret.pdf").warnings == ()


class CountingCrew:
    """Reads files whose digest is their number of pages, and counts the sheets asked for."""

    size = 2

    def __init__(self, threads):
        self.threads, self.sheets = threads, 0

    def read(self, task):
        self.sheets += task.stop - task.start
        total = int(task.source.digest)
        return self.threads.submit(Chunk, task.start, [*range(task.start, min(task.stop, total))], total, True, False)


def test_sheets_come_in_order_from_a_bounded_window():
    lengths = [10_000, 1, 3, 500, *[1] * 200, *[40] * 50]
    tasks = [Task(Source(str(n), str(length), ""), 0, 1, None, False, 1) for n, length in enumerate(lengths)]
    with ThreadPoolExecutor(2) as threads:
        crew, sheets = CountingCrew(threads), []
        for task, chunk in filter(lambda pair: pair[1], read_in_order(crew, tasks)):
            assert crew.sheets - len(sheets) <= 400 * crew.size
            sheets += [(int(task.source.path), sheet) for sheet in chunk.sheets]
    assert sheets == [(n, sheet) for n, length in enumerate(lengths) for sheet in range(length)]
