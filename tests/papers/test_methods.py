"""Every method of the two papers, through a real index."""

import sys
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
from PIL import Image

from snapspot import Index
from snapspot.errors import UsageError
from snapspot.evaluation import samples
from snapspot.evaluation.camera import Shot, photograph
from snapspot.evaluation.scoring import overlap

QUARTER = Shot(view=0.5, centre=(0.4, 0.35), tilt=4, turn=100, side=1024)
ON_A_DESK = Shot(view=1.9, turn=40, clutter=0, side=1024)
PAGE_METHODS = ["srif", "llah", "sift", "surf", "orb"]


def open_index(path, method, **parameters):
    if method == "surf" and not find_spec("mahotas"):
        pytest.skip("needs the surf extra")
    return Index(path / "index", method=method, parameters=parameters)


def save(path, pixels):
    Image.fromarray(pixels).save(path, compress_level=1)
    return path


def names(answer):
    return answer.status, sorted(match.id for match in answer.matches)


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    folder = tmp_path_factory.mktemp("books")
    return [samples.write_book(folder / f"{seed}.pdf", 2 - seed, seed) for seed in range(2)]


@pytest.fixture(scope="module")
def quarters():
    return [photograph(samples.page(seed, number), seed, QUARTER) for seed, number in [(0, 2), (1, 1), (7, 1)]]


@pytest.fixture(scope="module")
def products(tmp_path_factory):
    folder = tmp_path_factory.mktemp("products")
    for seed in range(10):
        save(folder / f"{seed}.png", samples.product(seed))
    return folder


@pytest.mark.parametrize("method", PAGE_METHODS)
def test_pages_are_added_found_placed_and_removed(tmp_path, books, quarters, method):
    first, second, absent = quarters
    with open_index(tmp_path, method) as index:
        for book in books:
            index.add(book, jobs=1)
        (match,) = index.find(first.jpeg).matches
        assert (match.id, match.page) == ("0.pdf", 2)
        assert overlap(np.array(match.region), first.region) > 0.9
        assert index.find(absent.jpeg).status == "not_found"
        index.remove("0.pdf")
        assert index.find(first.jpeg).status == "not_found"
        index.compact()
        assert names(index.find(second.jpeg)) == ("found", ["1.pdf"])


@pytest.mark.parametrize(
    ("method", "parameters"),
    [
        ("srif", {"keypoints": "words"}),
        ("srif", {"keypoints": "letters", "invariant": "lmin", "area_ranks": False}),
        ("llah", {"invariant": "cross_ratio"}),
        ("llah", {"keypoints": "letters", "n": 7}),
        ("orb", {}),
    ],
)
def test_variants_find_a_page_by_the_papers_own_verification(tmp_path, books, quarters, method, parameters):
    with open_index(tmp_path, method, confirm=False, **parameters) as index:
        index.add(*books, jobs=1)
        (match,) = index.find(quarters[0].jpeg).matches
    assert (match.id, match.page) == ("0.pdf", 2)
    assert overlap(np.array(match.region), quarters[0].region) > 0.9


@pytest.mark.parametrize("method", ["srif", "llah"])
def test_a_whole_page_is_found_though_its_letters_run_together(tmp_path, books, method):
    with open_index(tmp_path, method, confirm=False) as index:
        index.add(*books, jobs=1)
        assert names(index.find(photograph(samples.page(1), 0, Shot(tilt=15, side=1200, blur=1)).jpeg)) == (
            "found",
            ["1.pdf"],
        )


@pytest.mark.parametrize(("method", "copies"), [("llah", 11), ("orb", 2), ("sift", 2)])
def test_copies_of_a_page_are_ambiguous_not_lost(tmp_path, method, copies):
    page, folder = samples.page(1, side=1200), tmp_path / "copies"
    folder.mkdir()
    for copy in range(copies):
        page[0, 0] = 254 - copy
        save(folder / f"{copy}.png", page)
    with open_index(tmp_path, method) as index:
        index.add(folder, jobs=1)
        answer = index.find(photograph(page, 0, QUARTER).jpeg)
    assert (answer.status, len(answer.matches)) == ("ambiguous", min(copies, 5))


def test_a_page_that_shares_only_its_top_is_named_by_the_paper_and_refused_by_confirm(tmp_path):
    stored, other = samples.page(1), samples.page(2)
    other[:600] = stored[:600]
    photo, statuses = photograph(other, 0, "whole").jpeg, []
    for confirm in (False, True):
        with open_index(tmp_path / str(confirm), "orb", confirm=confirm) as index:
            index.add(save(tmp_path / "stored.png", stored), jobs=1)
            statuses.append(index.find(photo).status)
    assert statuses == ["found", "not_found"]


@pytest.mark.parametrize("method", [*PAGE_METHODS, "contour"])
def test_an_index_that_starts_with_blank_and_tiny_sheets_still_works(tmp_path, method):
    shapes = [(300, 200), (1, 1), (3, 900)]
    empty = [save(tmp_path / f"{height}.png", np.full((height, width), 255, np.uint8)) for height, width in shapes]
    sheet, shot = (samples.product(3), ON_A_DESK) if method == "contour" else (samples.page(1), QUARTER)
    with open_index(tmp_path, method) as index:
        report = index.add(*empty, jobs=1)
        assert not report.skipped
        assert sum("too little detail" in warning.cause for warning in report.warnings) == 3
        noise = np.random.default_rng(0).integers(0, 256, (300, 400), np.uint8)
        assert {index.find(photo).status for photo in [*empty, noise]} == {"not_found"}
        index.add(save(tmp_path / "real.png", sheet), jobs=1)
        assert names(index.find(photograph(sheet, 0, shot).jpeg)) == ("found", ["real.png"])


def test_contour_adds_finds_places_and_removes(tmp_path, products):
    taken = photograph(samples.product(3), 0, ON_A_DESK)
    with open_index(tmp_path, "contour") as index:
        index.add(products, jobs=1)
        answer = index.find(taken.jpeg)
        assert names(answer) == ("found", ["3.png"])
        true = cv2.perspectiveTransform(np.array([answer.matches[0].outline]), taken.homography)[0]
        assert true == pytest.approx(np.array([[0, 0], [1, 0], [1, 1], [0, 1]]), abs=0.04)
        index.remove("3.png")
        assert index.find(taken.jpeg).status == "not_found"
        index.compact()
        assert names(index.find(photograph(samples.product(5), 0, ON_A_DESK).jpeg)) == ("found", ["5.png"])


@pytest.mark.parametrize(
    "parameters",
    [
        {"density": False, "rings": False},
        {"cascade": True, "keep_inner": 6, "keep_middle": 4, "keep": 2},
        {"fine": False, "sigma": False, "confirm": False},
        {"fine": False},
        {"frame": "box", "patch": 0.5, "confirm": False},
        {"points": "grid"},
    ],
)
def test_contour_works_with_each_stage_switched(tmp_path, products, parameters):
    on_white = cv2.copyMakeBorder(samples.product(3), *[300] * 4, cv2.BORDER_CONSTANT, value=(255, 255, 255))
    photo = photograph(on_white, 0, Shot(view=0.6, centre=(0.5, 0.5), tilt=5, turn=0, side=800)).jpeg
    with open_index(tmp_path, "contour", **parameters) as index:
        index.add(products, jobs=1)
        assert names(index.find(photo)) == ("found", ["3.png"])


def test_the_cascade_passes_over_an_empty_inner_ring(tmp_path):
    def frame(corners):
        polygon = 250 + 230 * np.exp(2j * np.pi * np.arange(corners) / corners)
        points = np.column_stack([polygon.real, polygon.imag]).astype(np.int32)
        return cv2.polylines(np.full((500, 500), 255, np.uint8), [points], True, 60, 16, cv2.LINE_AA)

    parameters = {"cascade": True, "keep_inner": 1, "keep_middle": 4, "fine": False, "sigma": False, "confirm": False}
    with open_index(tmp_path, "contour", **parameters) as index:
        index.add(*(save(tmp_path / f"{corners}.png", frame(corners)) for corners in (3, 4, 5, 6)), jobs=1)
        for corners in (3, 4, 5, 6):
            assert index.find(np.pad(frame(corners), 100, constant_values=255)).matches[0].id == f"{corners}.png"


@pytest.mark.parametrize(
    ("method", "parameters", "message"),
    [
        ("srif", {"m": 9}, "m must be from 4 to 8, not 9"),
        ("srif", {"n": 12}, "more than 252 arrangements"),
        ("llah", {"m": 4}, "m must be from 5 to 8"),
        ("sift", {"dimensions": 0}, "dimensions must be from 2 to 64"),
        ("orb", {"key_bits": 60}, "key_bits must be from 4 to 26"),
        ("contour", {"alpha": 0}, "alpha must be from 0.01 to 0.3"),
    ],
)
def test_parameters_out_of_range_are_refused(tmp_path, method, parameters, message):
    with pytest.raises(UsageError, match=message):
        open_index(tmp_path, method, **parameters)


def test_surf_without_its_extra_says_what_to_install(tmp_path, books, monkeypatch):
    monkeypatch.setitem(sys.modules, "mahotas", None)
    with pytest.raises(UsageError, match=r"snapspot\[surf\]"), Index(tmp_path / "index", method="surf") as index:
        index.add(books[0])
