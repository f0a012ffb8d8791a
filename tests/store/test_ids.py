"""What `add`, `put`, `update` and `remove` do to items."""

import os
import sys
import unicodedata

import pytest

from snapspot import Committed, Index, MediaError, SpotRule, UnknownItemError, UsageError
from tests.store.conftest import changes, ids, jpeg, seen, write


def test_ids_are_relative_paths_in_nfc(index, tmp_path):
    decomposed = unicodedata.normalize("NFD", "café")
    write(tmp_path / "files" / "sub", **{decomposed: 0})
    write(tmp_path / "other", lone=1)
    index.add(tmp_path / "files", tmp_path / "other/lone.jpg", prefix="x/")
    assert ids(index) == ["x/lone.jpg", "x/sub/café.jpg"]
    assert f"x/sub/{decomposed}.jpg" in index
    assert seen(index, 0) == ["x/sub/café.jpg"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_text_get_printable_ids(index, tmp_path):
    folder = write(tmp_path / "files", **{os.fsdecode(b"caf\xe9"): 0, "two\nlines": 1})
    assert index.add(folder).added == ["caf\\udce9.jpg", "two\\nlines.jpg"]
    assert index.item("caf\\udce9.jpg").source.isprintable()
    assert changes(index.add(folder, sync=True)) == {}


def test_same_content_does_nothing_and_new_content_replaces(index, files):
    index.add(files)
    index.update("a.jpg", metadata={"kept": "yes"})
    write(files, a=3, b=1)
    events = []
    report = index.add(files, on_event=events.append)
    assert changes(report) == {"replaced": ["a.jpg"]} and report.sheets == 1
    assert [event for event in events if isinstance(event, Committed)] == [Committed("a.jpg", "replaced")]
    assert (seen(index, 0), seen(index, 3)) == ([], ["a.jpg"])
    assert index.item("a.jpg").metadata == {"kept": "yes"}


def test_a_change_that_keeps_size_and_date_is_noticed(index, tmp_path):
    file = tmp_path / "a.jpg"
    for seed in (0, 1):
        file.write_bytes(jpeg(seed).ljust(400_000, b"\0"))
        os.utime(file, (1e9, 1e9))
        report = index.add(file)
    assert report.replaced == ["a.jpg"]


def test_other_content_from_another_path_needs_prefix_or_replace(index, files, tmp_path):
    index.add(files)
    other = write(tmp_path / "other", a=3, b=1)
    report = index.add(other)
    (problem,) = report.skipped
    assert problem.name == str(other / "a.jpg") and "--prefix" in problem.cause and "--replace" in problem.cause
    assert report.unchanged == ["b.jpg"] and seen(index, 0) == ["a.jpg"]
    assert index.add(other / "a.jpg", replace=True).replaced == ["a.jpg"]
    assert (seen(index, 0), seen(index, 3)) == ([], ["a.jpg"])


def test_two_files_with_one_id_in_one_add(index, files, tmp_path):
    report = index.add(files, write(tmp_path / "other", a=3), replace=True)
    assert [problem.name for problem in report.skipped] == [str(tmp_path / "other/a.jpg")]
    assert seen(index, 0) == ["a.jpg"]


def test_a_file_is_not_added_twice_under_another_id(index, tmp_path):
    folder = write(tmp_path / "files" / "sub", a=0)
    index.add(folder.parent, folder)
    assert changes(index.add(folder / "a.jpg", prefix="again/")) == {}
    write(folder, a=1)
    assert changes(index.add(folder)) == {"replaced": ["sub/a.jpg"]}
    assert ids(index) == ["sub/a.jpg"]


def test_copies_share_one_sheet_until_the_last_goes(index, tmp_path):
    assert index.add(write(tmp_path / "files", a=0, b=0)).sheets == 1
    assert seen(index, 0) == ["a.jpg", "b.jpg"]
    index.remove("a.jpg")
    index.compact()
    assert seen(index, 0) == ["b.jpg"]


def test_bad_files_are_named_and_the_rest_goes_in(index, files):
    (files / "empty.jpg").touch()
    (files / "cut.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    report = index.add(files, files / "mistyped.jpg")
    assert report.added == ["a.jpg", "b.jpg", "c.jpg"]
    causes = {os.path.basename(problem.name): problem.cause for problem in report.skipped}  # noqa: PTH119
    assert causes.keys() == {"empty.jpg", "cut.png", "mistyped.jpg"} and "empty" in causes["empty.jpg"]


@pytest.mark.parametrize("content", [b"", b"\x89PNG\r\n\x1a\n\0\0"])
def test_a_file_that_broke_leaves_its_item_as_it_was(index, files, content):
    index.add(files)
    (files / "a.jpg").write_bytes(content)
    assert changes(index.add(files, sync=True)).keys() == {"skipped"}
    assert seen(index, 0) == ["a.jpg"]


def test_an_index_within_the_folder_is_not_added_to_itself(files):
    with Index(files / "index") as index:
        index.add(files)
        assert changes(index.add(files)) == {}


def test_put_replaces_or_appends_views_and_keeps_metadata(index, files):
    index.put("chair", [files / "a.jpg"], names=["front.jpg"], metadata={"price": 5})
    item = index.put("chair", [files / "b.jpg"], names=["back.jpg"], append=True)
    assert (item.sources, item.sheets, item.metadata) == (("front.jpg", "back.jpg"), 2, {"price": 5})
    assert index.put("chair", [files / "c.jpg"], metadata={}).metadata == {}
    assert (seen(index, 0), seen(index, 2)) == ([], ["chair"])


def test_put_with_one_bad_file_changes_nothing(index, files):
    before = index.put("chair", [files / "a.jpg"])
    (files / "bad.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    with pytest.raises(MediaError, match=r"^side\.png: "):
        index.put("chair", [files / "b.jpg", files / "bad.png"], names=["front.jpg", "side.png"])
    assert list(index) == [before] and seen(index, 1) == []


@pytest.mark.parametrize("bad", ["", "  ", "a\0b", "x" * 2000, 7])
def test_bad_ids_are_refused(index, files, bad):
    with pytest.raises(UsageError, match="an id"):
        index.put(bad, [files / "a.jpg"])
    assert not index.path.exists()


def test_update_checks_what_it_is_given(library):
    for metadata in ({"x": float("nan")}, {"x": object()}, ["x"]):
        with pytest.raises(UsageError, match="metadata"):
            library.update("a.jpg", metadata=metadata)
    with pytest.raises(UsageError, match="ends at page 12"):
        library.update("book.pdf", spots=[SpotRule(13, 13, None, {})])
    with pytest.raises(UnknownItemError):
        library.update("nothing", metadata={})


def test_remove_is_all_or_nothing(library):
    with pytest.raises(UnknownItemError, match="typo"):
        library.remove("a.jpg", "typo")
    library.remove("b.jpg", "b.jpg")
    assert ids(library) == ["a.jpg", "book.pdf"] and seen(library, 1) == []


def test_items_come_in_pages(library, monkeypatch):
    monkeypatch.setattr("snapspot.index._ITEMS_AT_ONCE", 2)
    assert ids(library) == ["a.jpg", "b.jpg", "book.pdf"]
    assert [item.id for item in library.items(after="a.jpg", limit=1)] == ["b.jpg"]


def test_the_first_add_fixes_the_method_and_parameters(tmp_path, files):
    with Index(tmp_path / "index", method="orb", parameters={"key-bits": "16", "confirm": "no"}) as index:
        index.add(files / "a.jpg")
    with Index(tmp_path / "index", parameters={"key_bits": 16}) as index:
        info = index.info()
    assert (info.method, info.parameters["key_bits"], info.parameters["confirm"]) == ("orb", 16, False)
    refused = {
        "uses the method orb": {"method": "triangles"},
        "has key_bits=16": {"parameters": {"key_bits": 18}},
        "a whole number": {"parameters": {"key_bits": "1.5"}},
        "no parameter 'bits'": {"parameters": {"bits": 1}},
        "no method called": {"method": "orbs"},
    }
    for message, options in refused.items():
        with pytest.raises(UsageError, match=message):
            Index(tmp_path / "index", **options)
