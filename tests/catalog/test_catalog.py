import io
import unicodedata
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from snapspot.catalog import read_catalog, write_catalog
from snapspot.errors import UsageError
from snapspot.items import Entry, Item, SpotRule

CLEAN = "file,id,name,price\nfront.jpg,001.024.52,Café chair,049.90\nback.jpg,001.024.52,,\nfront.jpg,007,Set,1\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("front.jpg", "back.jpg", "book.pdf", unicodedata.normalize("NFD", "sub/é.jpg")):
        (tmp_path / name).touch()

    def read(text, *folders):
        (tmp_path / "products.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_catalog(tmp_path / "products.csv", folders)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("\n", ",,\n\n,,,\n"),
        CLEAN.replace("file,id,name", "File,ID,NAME"),
        CLEAN.replace(",,\n", "\n"),
        CLEAN.replace("007", '"=""007"""'),
        CLEAN.replace("back.jpg", "BACK.JPG"),
        CLEAN.replace("\nback", "\nfile,id,name,price\nback"),
        unicodedata.normalize("NFD", CLEAN),
        'Spring range, "final"; see file\n\n' + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_as_spreadsheets_save_it(read, tmp_path, text):
    catalog, front, back = read(text), tmp_path / "front.jpg", tmp_path / "back.jpg"
    assert catalog.entries == (
        Entry("001.024.52", (front, back), {"name": "Café chair", "price": "049.90"}),
        Entry("007", (front,), {"name": "Set", "price": "1"}),
    )
    assert catalog.problems == catalog.warnings == ()


def test_a_file_column_is_enough(read, tmp_path):
    (entry,) = read("file\nsub\\é.jpg\n").entries
    assert entry == Entry(None, tuple((tmp_path / "sub").iterdir()))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.encode("cp1252"), "line 2: this is not UTF-8"),
        ("picture,id\nfront.jpg,1\n", "needs a header row with the column 'file'"),
        ("", "empty"),
        ("file,id\n", "no rows"),
        ("file,Name,name\nfront.jpg,a,b\n", "two columns are named 'name'"),
        ("file,name\nfront.jpg,Chair, red\n", "line 2: 'red' is in column 3"),
        ('file,name\nfront.jpg,"Chair\nback.jpg,Table\n', "line 2: .* quote"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(read, text, message):
    with pytest.raises(UsageError, match=message):
        read(text)


def test_bad_rows_are_named_and_the_rest_is_read(read):
    catalog = read(
        'file,id,page,box,note\nfront.jpg,a,,,"two\nlines"\ngone.jpg,a\n,b\nback.jpg,4.00638E+12\n'
        "book.pdf,c,03-Jan\nbook.pdf,c,2,10 20 300 400\nbook.pdf,c,9-3\nback.jpg,d,214\n"
    )
    causes = ["gone.jpg is missing", "no file", "rounded", "dates", "fractions", "backwards", "no page 214"]
    assert [problem.name for problem in catalog.problems] == [f"products.csv, line {line}" for line in range(4, 11)]
    assert all(cause in problem.cause for cause, problem in zip(causes, catalog.problems, strict=True))
    assert [entry.id for entry in catalog.entries] == ["a", "c", "d"]
    assert catalog.incomplete >= {"a", "b", "c", "d"}


def test_likely_slips_get_a_warning(read):
    catalog = read("file,id,colour\nfront.jpg,chair,red\nback.jpg,chair,blue\nback.jpg,Chair,red\n")
    assert catalog.entries[0].metadata == {"colour": "red"}
    assert ["'blue' is not kept" in catalog.warnings[0].cause, "two items" in catalog.warnings[1].cause] == [True, True]


def test_a_name_in_two_folders_is_not_guessed(read, tmp_path):
    (tmp_path / "sub" / "front.jpg").touch()
    assert read("file\nfront.jpg\n", tmp_path / "sub").entries[0].files == (tmp_path / "sub" / "front.jpg",)
    assert "could be" in read("file\nfront.jpg\n", tmp_path / "sub", tmp_path).problems[0].cause


def test_locate_alone_finds_the_files(read, tmp_path):
    read(CLEAN)
    catalog = read_catalog(tmp_path / "products.csv", locate=lambda name: Path("uploads", name))
    assert catalog.entries[1].files == (Path("uploads/front.jpg"),)


def test_spots(read):
    book, chair = read(
        "file;id;page;box;title\nbook.pdf;maths;;;Maths\nbook.pdf;;3;0,1 0,2 0,5 0,6;Exercise\n;maths;4 to 9;;Chapter\n"
        "front.jpg;chair;;;Chair\nback.jpg;chair;;0 0 0.5 0.5;Label\n"
    ).entries
    assert book.metadata == {"title": "Maths"}
    assert book.spots == (
        SpotRule(3, 3, (0.1, 0.2, 0.5, 0.6), {"title": "Exercise"}),
        SpotRule(4, 9, None, {"title": "Chapter"}),
    )
    assert chair.spots == (SpotRule(2, 2, (0, 0, 0.5, 0.5), {"title": "Label"}),)


def exported(*items):
    stream = io.StringIO()
    write_catalog(items, stream)
    return stream.getvalue()


def test_an_export_reads_back(read, tmp_path):
    box = (0.1, 0.2, 1 / 3, 0.6)
    spots = (
        SpotRule(2, 2, box, {"link": "https://example.com/?a=1,2"}),
        SpotRule(5, None, None, {}),
        SpotRule(None, None, box, {}),
    )
    book = Item("=book", "book.pdf", ("book.pdf",), 9, {"page": "A4", "metadata.id": "x"}, spots)
    chair = Item("007", "front.jpg", ("front.jpg", "back.jpg"), 2, {"price": "-1.5"}, spots[:1])
    assert read(exported(book, chair)).entries == tuple(
        Entry(item.id, tuple(tmp_path / name for name in item.sources), item.metadata, item.spots)
        for item in (book, chair)
    )


@settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.text("ab1 ,;\t|\"'=+-@\né", min_size=1).map(str.strip).filter(bool))
def test_any_text_survives_an_export(read, value):
    (entry,) = read(exported(Item("a", "front.jpg", ("front.jpg",), 1, {"note": value}))).entries
    assert entry.metadata == {"note": value}


def test_an_export_holds_no_formula():
    text = exported(Item("@a", "front.jpg", ("front.jpg",), 1, {"=key": "=1+1", "cold": "-5", "sum": "-5+A1"}))
    assert text == "file,id,page,box,'=key,cold,sum\nfront.jpg,'@a,,,'=1+1,-5,'-5+A1\n"
