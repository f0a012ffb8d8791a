"""An index is never lost, and never harms what is not an index."""

import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from snapspot import Committed, Index, StoreError, UnconfirmedError, UsageError, Waiting
from snapspot.methods.triangles import Triangles
from tests.store.conftest import all_bytes, changes, ids, page_photo, photo, seen, write

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or modes")


def segments(index):
    """Smallest first."""
    return sorted((index.path / "data").glob("*.segment"), key=lambda path: path.stat().st_size)


def flip(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)


def test_what_is_not_an_index_is_refused_and_left_alone(tmp_path, files):
    (foreign := tmp_path / "foreign").mkdir()
    with closing(sqlite3.connect(foreign / "index.sqlite")) as database:
        database.execute("CREATE TABLE mine (x)")
    before = all_bytes(tmp_path)
    for path, message in {files: "not an index", files / "a.jpg": "is a file", foreign: "another program"}.items():
        with pytest.raises(StoreError, match=message):
            Index(path).add(files)
    with pytest.raises(StoreError, match="no index at"):
        Index(tmp_path / "typo", create=False)
    with pytest.raises(UsageError, match="no such file or folder"):
        Index(tmp_path / "new").add(tmp_path / "typo")
    assert all_bytes(tmp_path) == before and sorted(path.name for path in tmp_path.iterdir()) == ["files", "foreign"]


def test_a_newer_format_is_refused(library):
    with closing(sqlite3.connect(library.path / "index.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    before = all_bytes(library.path)
    with pytest.raises(StoreError, match=r"format 99.*upgrade"):
        Index(library.path)
    with pytest.raises(StoreError, match="format 99"):
        library.compact()
    assert all_bytes(library.path) == before


@posix
def test_an_index_is_its_owners_alone(index, files, tmp_path):
    index.path.mkdir(0o755)
    index.add(files)
    index.backup(tmp_path / "copy")
    for folder in (index.path, tmp_path / "copy"):
        assert {path.stat().st_mode & 0o77 for path in (folder, *folder.rglob("*"))} == {0}


@posix
def test_a_read_only_index_can_be_searched(library, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(photo(0))
    for path in (*library.path.rglob("*"), library.path):
        path.chmod(0o500 if path.is_dir() else 0o400)
    script = (
        "import snapspot; index = snapspot.Index('library')\n"
        "print(index.find('photo.jpg').matches[0].id, index.check().ok); index.remove('a.jpg')"
    )
    obeying_modes = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    done = subprocess.run([*obeying_modes, sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    for path in (library.path, library.path / "data"):
        path.chmod(0o700)
    assert done.stdout.split() == ["a.jpg", "True"] and "is read-only" in done.stderr


def test_an_index_answers_after_a_move_and_without_its_sources(index, files, tmp_path):
    index.add(files)
    index.close()
    shutil.rmtree(files)
    with Index(index.path.rename(tmp_path / "moved ? #1"), create=False) as moved:
        assert seen(moved, 1) == ["b.jpg"]


@posix
def test_a_reader_follows_a_backup_put_in_its_place(library, tmp_path):
    library.backup(tmp_path / "copy")
    library.remove("a.jpg")
    assert seen(library, 0) == []
    shutil.rmtree(library.path)
    with pytest.raises(StoreError, match="moved or deleted"):
        seen(library, 0)
    (tmp_path / "copy").rename(library.path)
    assert seen(library, 0) == ["a.jpg"]


def test_readers_and_backups_go_on_while_another_process_writes(library, tmp_path):
    write(tmp_path / "more", **{f"p{seed}": seed for seed in range(2, 8)})
    script = (
        "import snapspot, pathlib; index = snapspot.Index('library')\n"
        "for file in sorted(pathlib.Path('more').iterdir()): index.add(file); index.compact()\n"
        "index.remove('b.jpg')"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as writer:
        copies = set()
        while writer.poll() is None:
            assert seen(library, 0) == ["a.jpg"]
            if (count := len(library)) not in copies:
                copies.add(count)
                library.backup(tmp_path / f"copy{count}")
    assert writer.returncode == 0 and "b.jpg" not in seen(library, 1) and seen(library, 7) == ["p7.jpg"]
    for count in copies:
        with Index(tmp_path / f"copy{count}", create=False) as copy:
            assert copy.check().ok and seen(copy, 0) == ["a.jpg"]


def test_a_second_writer_waits_and_says_so(index, files):
    waiting, second = threading.Event(), []

    def start_second_writer(event):
        if event == Committed("a.jpg", "added"):
            second.append(threads.submit(index.remove, "c.jpg", on_event=lambda e: e == Waiting() and waiting.set()))
            assert waiting.wait(60) and not second[0].done()

    with ThreadPoolExecutor(1) as threads:
        index.add(files, on_event=start_second_writer)
    second[0].result()
    assert ids(index) == ["a.jpg", "b.jpg"]


def test_a_listener_that_writes_gets_an_error_and_no_deadlock(index, files):
    with pytest.raises(UsageError, match="on_event"):
        index.add(files, on_event=lambda event: isinstance(event, Committed) and index.remove(event.id))
    index.remove("a.jpg")
    assert ids(index) == ["b.jpg", "c.jpg"]


@posix
def test_kills_interrupts_and_full_disks_lose_nothing():
    script = Path(__file__).parents[2] / "scripts" / "interrupt_writes.py"
    options = "--kills", "6", "--interrupts", "2", "--full-disks", "2", "--no-pdfs"
    done = subprocess.run([sys.executable, script, *options], capture_output=True, text=True)
    assert done.returncode == 0 and "SIGKILL: 6 struck" in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("damage", "affected"),
    [
        (lambda path: os.truncate(path, 1000), ["a.jpg", "b.jpg", "c.jpg"]),
        (lambda path: path.unlink(), ["a.jpg", "b.jpg", "c.jpg"]),
        (lambda path: flip(path, -3000), ["a.jpg", "b.jpg", "c.jpg"]),
        (lambda path: flip(path, -20), ["a.jpg", "b.jpg", "c.jpg"]),
        (lambda path: flip(path, 1000), ["a.jpg"]),
    ],
    ids=["truncated", "missing", "array", "table", "preview"],
)
def test_check_names_the_damage_and_reindex_repairs_it(index, files, tmp_path, damage, affected):
    index.add(files)
    index.close()
    damage(segment := segments(index)[0])
    report = index.check()
    assert [problem.name for problem in report.problems] == [segment.name] and report.affected == affected
    with pytest.raises(StoreError, match="damaged"):
        index.backup(tmp_path / "copy")
    index.reindex()
    assert index.check().ok and seen(index, 0) == ["a.jpg"]


def test_merging_does_not_hide_damage(index, files):
    index.add(files / "a.jpg")
    index.close()
    flip(segments(index)[0], -3000)
    assert "could not be merged" in index.add(files / "b.jpg").warnings[0].cause
    assert index.check().affected == ["a.jpg"]
    index.remove("a.jpg")
    assert index.check().ok


def test_check_finds_an_altered_record_or_model(library):
    library.update("a.jpg", metadata={"price": "1234.50"})
    library.close()
    database = library.path / "index.sqlite"
    flip(database, database.read_bytes().index(b'"1234.50"') + 1)
    assert library.check().affected == ["a.jpg"]
    flip(next((library.path / "data").glob("*.model")), 100)
    assert library.check().affected == ["a.jpg", "b.jpg", "book.pdf"]


@pytest.mark.parametrize("size", [0, 5000])
def test_a_truncated_database_is_not_taken_for_an_empty_index(library, files, size):
    library.close()
    os.truncate(library.path / "index.sqlite", size)
    before = all_bytes(library.path)
    with Index(library.path) as index:
        assert index.check().problems[0].name == "index.sqlite"
        with pytest.raises(StoreError, match="damaged"):
            index.add(files)
    assert all_bytes(library.path) == before


def test_compact_leaves_nothing_of_a_removed_item(library, files):
    library.put("confidential-id", [files / "c.jpg"], names=["confidential.jpg"], metadata={"x": "confidential" * 900})
    with library._reader.reading() as tables:
        view = library._reader.view(tables)
        preview = view.preview(view.sheet_number(tables, "confidential-id", 1))
        traces = b"confidential", preview.data[700:764], tables.record("confidential-id").digests[0].encode()
    del view

    def on_disk():
        return [any(trace in content for content in all_bytes(library.path).values()) for trace in traces]

    assert all(on_disk())
    library.remove("confidential-id")
    before = library.info()
    library.compact()
    assert not any(on_disk()) and (before.removed_sheets, library.info().removed_sheets) == (1, 0)
    assert library.info().bytes < before.bytes and library.find(page_photo(7)).matches[0].page == 7


def test_backup_overwrites_nothing(library, files):
    for destination in (files, files / "a.jpg", library.path, library.path / "inner"):
        with pytest.raises(StoreError):
            library.backup(destination)


def test_reindex_keeps_items_whose_files_are_missing(index, files):
    index.add(files)
    index.update("a.jpg", metadata={"note": "mine"})
    index.put("upload", [write(files.parent, upload=4) / "upload.jpg"], names=[str(files / "c.jpg")])
    before = list(index)
    (files / "a.jpg").unlink()
    write(files, b=3)
    report = index.reindex()
    assert changes(report).keys() == {"replaced", "skipped"} and report.unchanged == ["a.jpg", "upload"]
    assert [seen(index, seed) for seed in range(5)] == [["a.jpg"], [], ["c.jpg"], ["b.jpg"], ["upload"]]
    assert index.item("a.jpg") == before[0] and index.check().ok and not (index.path / "rebuild").exists()


def test_a_new_model_needs_confirming_if_files_are_missing(index, files, monkeypatch):
    index.add(files)
    (files / "a.jpg").unlink()
    preview, model = index.preview("a.jpg"), Triangles.initial_model(None)
    monkeypatch.setattr(Triangles, "initial_model", lambda _: model | {"newer": preview[0]})
    before = all_bytes(index.path)
    with pytest.raises(UnconfirmedError, match=r"a\.jpg"):
        index.reindex()
    assert all_bytes(index.path) == before
    assert "preview" in index.reindex(confirmed=True).warnings[0].cause
    assert seen(index, 0) == ["a.jpg"] and (index.preview("a.jpg") == preview).all()


def test_damaged_items_without_files_go_only_when_confirmed(index, files):
    index.add(files)
    index.close()
    flip(segments(index)[0], 1000)
    (files / "a.jpg").unlink()
    with pytest.raises(UnconfirmedError, match="would be removed"):
        index.reindex()
    assert index.reindex(confirmed=True).removed == ["a.jpg"] and index.check().ok
