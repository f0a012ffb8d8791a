from pathlib import Path

import numpy as np
import pytest

from snapspot.answer import Answer, Match, Similar
from snapspot.errors import UsageError
from snapspot.evaluation.scoring import Summary, judge, overlap
from snapspot.evaluation.truth import Case, Expected, read_truth
from snapspot.geometry.placement import corners

TOP, BOTTOM = corners((0, 0, 1, 0.5)), corners((0, 0.5, 1, 1))


def match(name, page=None, region=TOP):
    return Match(f"shelf/{name}", f"/data/{name}", page, None, page or 1, 0.9, {}, tuple(map(tuple, region)), (), ())


def verdict(expected, status, matches=(), similar=(), background=(), ms=10):
    refused = tuple(Similar(name, name, None, 1, 0.1, "different ink") for name in similar)
    case = Case("photo.jpg", Path("photo.jpg"), "", tuple(expected), background)
    return judge(case, Answer("photo.jpg", status, ms, tuple(matches), refused))


A, B, PAGE_2 = Expected(("a",)), Expected(("shelf/b", "twin")), Expected(("a",), 2, TOP)


@pytest.mark.parametrize(
    ("judged", "right", "wrong", "rank", "miss"),
    [
        (verdict([A], "found", [match("a")]), 1, False, 1, None),
        (verdict([B], "found", [match("b")]), 1, False, 1, None),
        (verdict([B], "found", [match("twin")]), 1, False, 1, None),
        (verdict([A], "found", [match("b")], ["c", "a"]), 0, True, 1 / 3, "wrong"),
        (verdict([A], "found", [match("a"), match("b")]), 1, True, 1, "wrong"),
        (verdict([A], "found", [match("book_1"), match("a")], background=("book_*",)), 1, False, 1, None),
        (verdict([A], "ambiguous", [match("b"), match("a")]), 1, False, 1 / 2, None),
        (verdict([A], "ambiguous", [match("b"), match("c")]), 0, True, 0, "wrong"),
        (verdict([A], "not_found", similar=["a"]), 0, False, 1, "not found"),
        (verdict([A, B], "found", [match("b")]), 0.5, False, 1, "partly found"),
        (verdict([PAGE_2], "found", [match("a", 2)]), 1, False, 1, None),
        (verdict([PAGE_2], "found", [match("a", 3)]), 0, True, 0, "wrong"),
        (verdict([PAGE_2], "found", [match("a", 2, BOTTOM)]), 0, False, 1, "misplaced"),
        (verdict([], "not_found"), None, False, None, None),
        (verdict([], "found", [match("a")]), None, True, None, "wrong"),
        (verdict([A], "error"), 0, False, 0, "unreadable"),
    ],
)
def test_judging(judged, right, wrong, rank, miss):
    assert (judged.right, judged.wrong, judged.reciprocal_rank, judged.miss) == (right, wrong, rank, miss)


def test_absent_photos_count_towards_wrong_but_not_right():
    verdicts = [
        verdict([A], "found", [match("a")], ms=10),
        verdict([A], "not_found", similar=["b", "a"], ms=20),
        verdict([], "ambiguous", [match("a"), match("b")], ms=30),
        verdict([], "not_found", ms=110),
    ]
    assert Summary.of(verdicts) == Summary(4, right=0.5, wrong=0.25, ambiguous=0.25, mrr=0.75, median_ms=25, p95_ms=98)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (TOP, corners((0, 0.25, 1, 0.75)), 1 / 3),
        (TOP, corners((-3, -1, 2, 0.5)), 1),
        (corners((0.5, 0.5, 0.504, 0.504)), corners((0.5, 0.5, 0.502, 0.504)), 0.5),
        (corners((0, 0, 1, 1)), np.array([[0, 0], [1, 0], [1, 0.5], [0.5, 0.5], [0.5, 1], [0, 1]]), 0.75),
        (TOP, np.empty((0, 2)), 0),
    ],
)
def test_overlap(first, second, expected):
    assert overlap(first, second) == pytest.approx(expected, abs=0.01)


def table(folder, text):
    for name in ("1.jpg", "2.jpg"):
        (folder / name).touch()
    (folder / "truth.csv").write_text(text, "utf-8")
    return folder / "truth.csv"


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    text = "\ufeffQuery;Reference;Page\r\n1.jpg;a.pdf | b.pdf;3.0\r\n;;\r\n2.jpg;;\r\n1.jpg;c.jpg;\r\n"
    cases = read_truth(table(tmp_path, text))
    assert [(case.name, case.expected) for case in cases] == [
        ("1.jpg", (Expected(("a.pdf", "b.pdf"), 3), Expected(("c.jpg",)))),
        ("2.jpg", ()),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("query,reference\n", "no photos"),
        ("query,answer\n1.jpg,a\n", "reference"),
        ("query,reference\n3.jpg,a\n", "'3.jpg' is not in"),
        ("query,reference,page\n1.jpg,a,iv\n", "page must be"),
        ("query,reference,region\n1.jpg,a,top\n", "region must be"),
        ('query,reference,region\n1.jpg,a,"[[0, 0], [900, 0], [900, 700]]"\n', "in fractions"),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(UsageError, match=cause):
        read_truth(table(tmp_path, text))
