import re
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from snapspot.cli import console
from tests.cli.conftest import snapspot


@pytest.fixture
def copy(home, tmp_path):
    shutil.copytree(home / "idx", tmp_path / "idx")
    return tmp_path


def ids(folder, index="idx"):
    return [row["id"] for row in snapspot(folder, "list", index, "--json").rows]


def test_help_loads_no_heavy_library():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "snapspot", "--help"], capture_output=True)
    assert b"duplicates" in done.stdout
    loaded = set(re.findall(r"\| +(\w+)", done.stderr.decode()))
    assert "typer" in loaded and not loaded & {"numpy", "cv2", "numba", "PIL", "rich", "fastapi"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["find", "typo.idx", "a.jpg"], "typo.idx"),
        (["find", "idx"], "PHOTO"),
        (["find", "idx", "a.jpg", "--where", "red"], "KEY=VALUE"),
        (["find", "idx", "a.jpg", "--top", "0"], "--top"),
        (["find", "idx", "a.jpg", "--flatten"], "--draw"),
        (["add", "idx"], "folders to add"),
        (["add", "idx", "nowhere"], "nowhere"),
        (["add", "idx", ".", "--method", "magic"], "triangles"),
        (["add", "idx", ".", "--method", "orb", "--set", "magic=1"], "magic"),
        (["compact", "typo.idx"], "typo.idx"),
    ],
)
def test_bad_usage_names_the_cause_and_creates_nothing(tmp_path, arguments, cause):
    done = snapspot(tmp_path, *arguments, status=2)
    assert cause in done.err and done.out == ""
    assert list(tmp_path.iterdir()) == []


def test_add_names_what_it_skips_and_what_will_be_hard_to_find(home, tmp_path):
    Image.new("RGB", (600, 600), "white").save(tmp_path / "blank.png")
    files = home / "refs/product-000.jpg", home / "empty.jpg", "blank.png"
    done = snapspot(tmp_path, "add", "idx", *files, "--prefix", "shop/", "--jobs", 1, status=1)
    assert "added shop/product-000.jpg\n" in done.out
    assert len(re.findall(r"skipped .*empty.jpg: the file is empty", done.err)) == 1
    assert len(re.findall(r"warning: .*blank.png", done.err)) == 1


def test_sync_shows_its_plan_and_asks_before_removing_most(home, tmp_path):
    shutil.copytree(home / "refs", tmp_path / "refs", ignore=shutil.ignore_patterns("*.csv"))
    add = "add", "idx", "refs", "--jobs", 1
    snapspot(tmp_path, *add)
    (tmp_path / "refs/product-000.jpg").rename(tmp_path / "refs/tin.jpg")
    for name in ("book.pdf", "product-001.jpg", "product-002.jpg"):
        (tmp_path / "refs" / name).unlink()
    plan = snapspot(tmp_path, *add, "--sync", "--dry-run").out
    assert "would rename product-000.jpg to tin.jpg\n" in plan and "would remove book.pdf\n" in plan
    assert "--yes" in snapspot(tmp_path, *add, "--sync", status=2).err
    assert len(ids(tmp_path)) == 4
    snapspot(tmp_path, *add, "--sync", "--yes")
    assert ids(tmp_path) == ["tin.jpg"]


def test_list_and_info(home):
    assert re.search(r"\n +3 +[01]\.\d\d  book.pdf\n", snapspot(home, "list", "idx").out)
    assert re.search(r"product-001.jpg,.*11.50", snapspot(home, "list", "idx", "--csv").out)
    assert re.search(r"method +triangles\n.*\nitems +4\nsheets +6\n", snapspot(home, "info", "idx").out)


def test_remove_compact_back_up_and_reindex(copy):
    done = snapspot(copy, "remove", "idx", "P001", "typo", status=1)
    assert done.out == "removed P001\n" and "typo" in done.err
    snapspot(copy, "remove", "idx", "P001", status=2)
    (sizes,) = snapspot(copy, "compact", "idx", "--json").rows
    assert sizes["bytes"] < sizes["bytes_before"] and sizes["removed_sheets"] == 0
    snapspot(copy, "backup", "idx", "saved")
    (report,) = snapspot(copy, "reindex", "saved", "--json", "--jobs", 1).rows
    assert report["sheets"] == 5
    assert ids(copy, "saved") == ["P000", "P002", "book.pdf"]


def test_check_names_the_items_that_damage_affects(copy):
    assert snapspot(copy, "check", "idx").out.startswith("ok: 4 items")
    segment_file = max(copy.glob("idx/*/**/*.*"), key=lambda path: path.stat().st_size)
    segment_file.write_bytes(segment_file.read_bytes()[:-100])
    assert "affected: book.pdf" in snapspot(copy, "check", "idx", status=1).out


def test_a_page_in_two_files_is_a_duplicate_and_ambiguous(home, copy):
    (copy / "twin.pdf").write_bytes((home / "refs/book.pdf").read_bytes() + b"\n")
    snapspot(copy, "add", "idx", "twin.pdf", "--jobs", 1)
    assert "  book.pdf, page 2\n  twin.pdf, page 2\n" in snapspot(copy, "duplicates", "idx").out
    found = snapspot(copy, "find", "idx", home / "photos/page.jpg", "--top", 1).out
    assert "ambiguous" in found and found.count(".pdf, page 2") == 1


def test_progress_estimates_the_time_left_without_the_start_up(monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(console.time, "monotonic", iter([0, 1, 30, 40]).__next__)
        meter = console.Meter("Read")
        for done in (0, 10, 110):
            meter.update(done, 3110, "sheets")
    assert capsys.readouterr().err.splitlines()[-1] == "Read 110 of 3,110 sheets (4%), about 5 min left"
