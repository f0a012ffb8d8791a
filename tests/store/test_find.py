"""What the index makes of a method's finding."""

import io

import numpy as np
import pytest
from PIL import Image

from snapspot import MediaError, SpotRule, UnknownItemError, UsageError
from snapspot.evaluation import samples
from snapspot.evaluation.camera import Shot, photograph_scene
from snapspot.finder import Finder
from tests.store.conftest import jpeg, page_photo, photo, seen, write


def test_a_page_with_its_text_and_spots(library):
    spots = [SpotRule(7, 7, (0.3, 0.3, 0.5, 0.5), {"n": 1}), SpotRule(8, 8, None, {"n": 2})]
    library.update("book.pdf", spots=spots)
    answer = library.find(page_photo(7), text=True, name="shot")
    (match,) = answer.matches
    assert (answer.photo, answer.status, match.id, match.page, match.sheet) == ("shot", "found", "book.pdf", 7, 7)
    assert np.mean(match.region, axis=0) == pytest.approx([0.4, 0.4], abs=0.1)
    assert len(match.text.split()) > 50 and [spot.metadata for spot in match.spots] == [{"n": 1}]
    assert library.find(page_photo(7)).matches[0].text is None


def test_every_kind_of_photo(library, tmp_path):
    (path := tmp_path / "photo.jpg").write_bytes(photo(0))
    with Image.open(path) as image:
        answers = [library.find(one) for one in (path, str(path), io.BytesIO(photo(0)), image, np.asarray(image))]
    assert {answer.matches[0].id for answer in answers} == {"a.jpg"} and answers[0].photo == str(path)


def test_an_unreadable_photo_is_an_error(library):
    with pytest.raises(MediaError):
        library.find(b"not a picture")
    (answer,) = library.find_all("missing.jpg")
    assert (answer.status, answer.photo, answer.error) == ("error", "missing.jpg", "no such file")


def test_a_scan_is_a_photo_for_each_page(library):
    first, second = (Image.open(io.BytesIO(jpeg(seed))) for seed in (1, 0))
    first.save(scan := io.BytesIO(), "TIFF", save_all=True, append_images=[second])
    answers = library.find_all(scan.getvalue())
    assert [(answer.photo_page, answer.matches[0].id) for answer in answers] == [(1, "b.jpg"), (2, "a.jpg")]


def test_an_empty_index_says_so(index):
    assert index.find(photo(0)).reason == "the index is empty" and index.duplicates() == [] and index.check().ok
    assert not index.path.exists()


def test_where_compares_text_and_takes_lists(library):
    library.update("a.jpg", metadata={"size": 4, "tags": ["new", "red"], "odd": "' OR 1 --"})
    for where in ({"size": "4"}, {"size": 4, "tags": "red"}, {"size": ["3", "4"]}, {"odd": "' OR 1 --"}):
        assert seen(library, 0, where=where) == ["a.jpg"] and seen(library, 1, where=where) == []
    assert library.find(photo(0), where={"size": 4, "tags": "old"}).reason == "no item has size=4 and tags=old"
    with pytest.raises(UsageError):
        library.find(photo(0), where="size=4")


def test_where_applies_before_any_shortlist(index, tmp_path):
    (folder := tmp_path / "files").mkdir()
    for number in range(30):  # the same picture, in files that differ
        (folder / f"{number}.jpg").write_bytes(jpeg(0) + bytes(number))
    index.add(folder)
    for number in (0, 13, 29):
        index.update(f"{number}.jpg", metadata={"shop": number})
        assert seen(index, 0, where={"shop": number}) == [f"{number}.jpg"]


def test_the_status_is_decided_before_top_cuts(index, tmp_path):
    index.add(write(tmp_path / "files", a=0, b=0))
    answer = index.find(photo(0), top=1)
    assert (answer.status, len(answer.matches)) == ("ambiguous", 1)
    with pytest.raises(UsageError):
        index.find(photo(0), top=0)


def test_views_that_look_alike_are_one_match(index, files):
    (files / "twin.jpg").write_bytes(jpeg(0) + b"\0")
    index.put("tin", [files / "a.jpg", files / "twin.jpg"])
    assert index.find(photo(0)).status == "found" and seen(index, 0) == ["tin"]


def test_what_is_unsure_beside_what_is_sure_is_only_similar(index, tmp_path):
    index.add(write(tmp_path / "files", a=0, b=1, copy=1))
    answer = index.find(photograph_scene([samples.product(0), samples.product(1)], 0, Shot(), 2).jpeg)
    assert (answer.status, [match.id for match in answer.matches]) == ("found", ["a.jpg"])
    assert {"b.jpg", "copy.jpg"} <= {similar.id for similar in answer.similar}


def test_changing_an_answer_does_not_change_the_next(library):
    library.update("a.jpg", metadata={"tags": ["new"]})
    library.find(photo(0)).matches[0].metadata["tags"].clear()
    assert library.find(photo(0)).matches[0].metadata == {"tags": ["new"]}


def test_a_hint_cannot_bring_back_what_is_removed_or_filtered_out(library):
    library.update("b.jpg", metadata={"kind": "box"})
    previous = library.find(photo(0))
    assert seen(library, 0, previous=previous) == ["a.jpg"]
    assert seen(library, 0, previous=previous, where={"kind": "box"}) == []
    library.remove("a.jpg")
    assert seen(library, 0, previous=previous) == []


def test_an_item_replaced_during_a_search_is_found_as_it_is_now(index, files, monkeypatch):
    index.add(files)
    look = Finder.look

    def look_then_replace(*arguments):
        result = look(*arguments)
        (files / "a.jpg").write_bytes(jpeg(0) + b"\0")
        index.add(files)
        return result

    monkeypatch.setattr(Finder, "look", look_then_replace)
    assert seen(index, 0) == ["a.jpg"]


def test_previews(library):
    assert library.preview("book.pdf", 12).shape[2] == 3
    for item_id, sheet in (("book.pdf", 13), ("book.pdf", 0), ("nothing", 1)):
        with pytest.raises(UnknownItemError):
            library.preview(item_id, sheet)


def test_a_blank_sheet_is_named_and_rated(index, files):
    Image.new("RGB", (600, 400), "white").save(files / "blank.png")
    assert [problem.name for problem in index.add(files).warnings] == ["blank.png"]
    blank, rich = index.item("blank.png"), index.item("a.jpg")
    assert blank.rating < 0.1 < rich.rating and len(blank.warnings) == 1 and not rich.warnings


def test_duplicates(library, tmp_path):
    folder = write(tmp_path / "more", same_file=0, other=2)
    Image.open(io.BytesIO(jpeg(1))).save(folder / "same_picture.png")
    Image.fromarray(samples.page(0, 3)).save(folder / "scan.png")
    library.add(folder)
    assert [[(name.id, name.page) for name in group] for group in library.duplicates()] == [
        [("a.jpg", None), ("same_file.jpg", None)],
        [("b.jpg", None), ("same_picture.png", None)],
        [("book.pdf", 3), ("scan.png", None)],
    ]


def test_duplicates_outlast_a_reindex(index, files):
    Image.open(io.BytesIO(jpeg(1))).save(files / "twin.png")
    index.add(files)
    once = [index.reindex]
    groups = index.duplicates(lambda _: once and once.pop()())
    assert [[name.id for name in group] for group in groups] == [["b.jpg", "twin.png"]] and not once
