import re
import shutil

import pytest

from tests.cli.conftest import snapspot

TRUTH = """query,reference,page,group
photos/page.jpg,book.pdf,2,<i>pages</i>
stranger.jpg,book.pdf,1,<i>pages</i>
photos/tin.jpg,product-002.jpg,,products
"""


@pytest.fixture(scope="module")
def compared(home, tmp_path_factory):
    """Two indexes on a truth in which two labels are false, and a report whose name is taken."""
    folder = tmp_path_factory.mktemp("compared")
    (folder / "truth.csv").write_text(TRUTH)
    (folder / "report.html").write_text("mine")
    snapspot(folder, "add", "book.idx", home / "refs/book.pdf", "--jobs", 1)
    options = "--photos", home, "--report", "report.html", "--json"
    return folder, snapspot(folder, "eval", home / "idx", "book.idx", "truth.csv", *options)


def test_indexes_are_scored_side_by_side(compared):
    folder, done = compared
    everything, book_only = done.rows
    assert (everything["groups"]["<i>pages</i>"]["right"], everything["groups"]["products"]["wrong"]) == (0.5, 1)
    assert [(miss["query"], miss["miss"]) for miss in everything["misses"]] == [
        ("photos/tin.jpg", "wrong"),
        ("stranger.jpg", "not found"),
    ]
    assert (book_only["index"], book_only["groups"]["all"]["wrong"]) == ("book.idx", 0)
    assert "book.idx lacks 1 reference that the truth expects: product-002.jpg" in done.err
    assert (folder / "report.html").read_text() == "mine" and "report-2.html" in done.err


def test_the_report_shows_the_misses_in_a_browser(compared):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium, args=flags) as browser,
    ):
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.goto((compared[0] / "report-2.html").as_uri())
        assert page.locator("tbody th").first.inner_text() == "<i>pages</i>"
        assert page.locator(".badge").all_inner_texts()[:3] == ["wrong", "not found", "right"]
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 300).length") == 6
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_demo_finds_its_photos_and_leaves_a_folder_in_use_alone(tmp_path):
    (tmp_path / "truth.csv").write_text("mine")
    done = snapspot(tmp_path, "demo", ".")
    assert re.search(r"\nall +24 +100.0% +0.0% +0.0% ", done.out), done.out
    assert (tmp_path / "snapspot-demo/report.html").read_text("utf-8").count("<img") == 12
    assert (tmp_path / "truth.csv").read_text() == "mine"
