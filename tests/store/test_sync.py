"""Catalogues, and collections that change."""

import shutil

import pytest

from snapspot import SpotRule, UnconfirmedError
from snapspot.catalog import write_catalog
from snapspot.ingest import sources
from tests.store.conftest import all_bytes, changes, ids, photo, seen, write


@pytest.fixture
def catalog(files):
    def written(*rows):
        (files.parent / "products.csv").write_text("\n".join(rows))
        return files.parent / "products.csv"

    return written


def views(index, item_id):
    return [source[-5] for source in index.item(item_id).sources]


def test_unchanged_files_are_not_read(index, files, monkeypatch):
    index.add(files)
    before = all_bytes(index.path)
    monkeypatch.delattr(sources, "hash_file")
    assert index.add(files, sync=True).unchanged == ["a.jpg", "b.jpg", "c.jpg"]
    assert all_bytes(index.path) == before


def test_dry_run_gives_the_plan_that_a_sync_then_follows(index, files):
    index.add(files)
    index.update("a.jpg", metadata={"note": "mine"})
    (files / "a.jpg").rename(files / "z.jpg")
    (files / "b.jpg").unlink()
    write(files, c=3, d=4)
    before = all_bytes(index.path)
    plan = index.add(files, sync=True, dry_run=True)
    assert changes(plan) == {"added": ["d.jpg"], "replaced": ["c.jpg"], "renamed": ["z.jpg"], "removed": ["b.jpg"]}
    assert plan.former_ids == {"z.jpg": "a.jpg"} and all_bytes(index.path) == before
    report = index.add(files, sync=True)
    assert changes(report) == changes(plan) and report.sheets == 2
    assert ids(index) == ["c.jpg", "d.jpg", "z.jpg"] and index.item("z.jpg").metadata == {"note": "mine"}


def test_a_dry_run_makes_no_index(index, files):
    assert len(index.add(files, dry_run=True).added) == 3 and not index.path.exists()


@pytest.mark.parametrize(
    ("after", "notes"),
    [
        ({"a": 1, "b": 0}, {"a.jpg": "was b", "b.jpg": "was a"}),
        ({"a": 5, "b": 0, "d": 1}, {"a.jpg": None, "b.jpg": "was a", "d.jpg": "was b"}),
    ],
)
def test_metadata_follows_content_through_swaps_and_shifts(index, tmp_path, after, notes):
    index.add(folder := write(tmp_path / "files", a=0, b=1))
    for name in "ab":
        index.update(f"{name}.jpg", metadata={"note": f"was {name}"})
    index.add(write(folder, **after), sync=True)
    assert {item.id: item.metadata.get("note") for item in index} == notes
    assert all(seen(index, seed) == [f"{name}.jpg"] for name, seed in after.items())


def test_without_sync_nothing_is_removed(index, files):
    index.add(files)
    (files / "a.jpg").unlink()
    assert changes(index.add(files)) == {} and len(index) == 3


@pytest.mark.parametrize(("left", "doubt"), [("c", "2 of its 3"), ("", "no pictures"), (None, "no such")])
def test_a_sync_that_looks_like_an_accident_needs_confirming(index, files, left, doubt):
    index.add(files)
    shutil.rmtree(files)
    if left is not None:
        write(files, **dict.fromkeys(left, 2))
    with pytest.raises(UnconfirmedError, match=doubt):
        index.add(files, sync=True)
    assert doubt in index.add(files, sync=True, dry_run=True).warnings[0].cause and len(index) == 3
    index.add(files, sync=True, confirmed=True)
    assert len(index) == len(left or "")


def test_a_sync_leaves_other_folders_uploads_and_excluded_files_alone(index, files, tmp_path):
    index.add(files, other := write(tmp_path / "files2", d=3))
    index.put("upload", [files / "a.jpg"], names=[str(files / "gone.jpg")])
    shutil.rmtree(other)
    assert changes(index.add(files, sync=True, exclude=["a.*"])) == {} and len(index) == 5


def test_a_sync_follows_a_folder_that_moved(index, files, tmp_path):
    index.add(write(files, d=3, e=4))
    moved = files.rename(tmp_path / "moved")
    (moved / "a.jpg").unlink()
    report = index.add(write(moved, b=5), sync=True)
    assert changes(report) == {"replaced": ["b.jpg"], "updated": ["c.jpg", "d.jpg", "e.jpg"], "removed": ["a.jpg"]}
    assert index.item("c.jpg").source == str(moved / "c.jpg")


def test_a_sync_does_not_take_the_ids_of_another_folder(index, files, tmp_path):
    index.add(files)
    assert changes(index.add(write(tmp_path / "other", a=3, b=4), sync=True)).keys() == {"skipped"}


def test_views_are_one_item_and_a_picture_may_serve_several(index, files, catalog):
    path = catalog("file,id,colour", "a.jpg,chair,red", "b.jpg,chair,red", "c.jpg,small,red", "c.jpg,large,blue")
    assert index.add(files, catalog=path).sheets == 3
    (match,) = index.find(photo(1)).matches
    assert (match.id, match.sheet, match.page, match.source) == ("chair", 2, None, str(files / "b.jpg"))
    assert index.find(photo(2)).status == "ambiguous" and seen(index, 2) == ["large", "small"]
    assert index.find(photo(2), where={"Colour": "blue"}).status == "found"


def test_new_metadata_redoes_no_picture_and_only_a_sync_blanks(index, files, catalog):
    index.add(files, catalog=catalog("file,id,price,name", "a.jpg,A,1,Anna", "b.jpg,A,1,Anna", "c.jpg,C,3,"))
    path = catalog("file,id,price,name", "files/a.jpg,A,2,", "files/c.jpg,C,3,")
    report = index.add(catalog=path)
    assert changes(report) == {"updated": ["A"]} and report.sheets == 0
    assert index.item("A").metadata == {"price": "2", "name": "Anna"} and views(index, "A") == ["a", "b"]
    assert index.add(catalog=path, sync=True).sheets == 0
    assert index.item("A").metadata == {"price": "2"} and views(index, "A") == ["a"] and seen(index, 1) == []


def test_a_sync_removes_deleted_rows_but_not_faulty_ones(index, files, catalog):
    rows = "file,id,box,link", "files/a.jpg,A,0 0 .5 .5,one", "files/b.jpg,B,,", "files/c.jpg,C,,"
    index.add(catalog=catalog(*rows))
    report = index.add(catalog=catalog(rows[0], "files/a.jpg,A,0 0 .5,one", rows[2]), sync=True)
    assert report.removed == ["C"] and len(report.skipped) == 1
    assert index.item("A").spots[0].metadata == {"link": "one"}


def test_a_catalogue_names_files_that_are_already_in(index, files, catalog):
    index.add(files)
    index.update("a.jpg", metadata={"note": "mine"})
    report = index.add(files, catalog=catalog("file,id,price", "a.jpg,A,1", "b.jpg,A,1", "c.jpg,,3"))
    assert changes(report) == {"renamed": ["A"], "updated": ["c.jpg"]} and report.sheets == 0
    assert ids(index) == ["A", "c.jpg"] and index.item("A").metadata == {"note": "mine", "price": "1"}


def test_a_sync_of_the_folder_alone_keeps_a_catalogues_items(index, files, catalog):
    index.add(files, catalog=catalog("file,id,price", "a.jpg,A,1", "b.jpg,B,2", "c.jpg,B,2"))
    (files / "a.jpg").rename(files / "z.jpg")
    (files / "b.jpg").unlink()
    assert changes(index.add(files, sync=True)) == {"updated": ["A"], "replaced": ["B"]}
    assert (views(index, "A"), views(index, "B"), index.item("A").metadata) == (["z"], ["c"], {"price": "1"})


def test_spots_stay_on_their_pictures_when_views_change_places(index, files, catalog):
    header, box = "file,id,box,on", "0 0 1 1"
    index.add(catalog=catalog(header, f"files/a.jpg,A,{box},a", f"files/b.jpg,A,{box},b"))
    index.add(catalog=catalog(header, f"files/c.jpg,A,{box},c", f"files/b.jpg,A,{box},b"))

    def spots_on(seed):
        return [spot.metadata["on"] for spot in index.find(photo(seed)).matches[0].spots]

    assert [spots_on(seed) for seed in range(3)] == [["a"], ["b"], ["c"]]
    (files / "a.jpg").unlink()
    index.add(files, sync=True)
    assert [spots_on(seed) for seed in (1, 2)] == [["b"], ["c"]]


def test_a_spot_past_the_last_page_gets_a_warning(library, _library, catalog):
    report = library.add(catalog=catalog("file,page,link", f"{_library / 'files/book.pdf'},40,x"))
    assert report.updated == ["book.pdf"] and "ends at page 12" in report.warnings[0].cause


def spots_by_view(index):
    return {views(index, "X")[rule.first_page - 1]: rule.metadata["name"] for rule in index.item("X").spots}


@pytest.mark.parametrize("is_new", [True, False])
def test_spots_stay_on_their_pictures_when_a_view_cannot_be_read(index, files, catalog, is_new):
    def listing(names):
        spots = (f"{name}.jpg,X,0.1 0.1 0.9 0.9,on {name}" for name in names)
        return catalog("file,id,box,name", *(f"{name}.jpg,X,," for name in names), *spots)

    if not is_new:
        index.add(files, catalog=listing("bc"))
    (files / "a.jpg").write_bytes((files / "a.jpg").read_bytes()[:300])
    assert len(index.add(files, catalog=listing("abc"), sync=True).skipped) == 1
    assert spots_by_view(index) == {"b": "on b", "c": "on c"}
    index.add(write(files, a=0), catalog=listing("abc"))
    assert spots_by_view(index) == {"a": "on a", "b": "on b", "c": "on c"}


@pytest.mark.parametrize("damaged", [0, 1])
def test_an_item_whose_file_is_damaged_is_not_lost_by_becoming_a_view(index, files, catalog, damaged):
    index.add(files)
    (files / f"{'ab'[damaged]}.jpg").write_bytes(b"junk")
    index.add(files, catalog=catalog("file,id", "a.jpg,X", "b.jpg,X"))
    assert [seen(index, 0), seen(index, 1)] == [["X"], ["b.jpg" if damaged else "X"]]


def test_a_sync_keeps_the_keys_and_types_of_unedited_cells(index, files, catalog):
    index.add(files)
    spot = SpotRule(1, 1, (0.1, 0.1, 0.5, 0.5), {"Price": 2})
    index.update("a.jpg", metadata={"Price": 4.5, "inStock": True, "gone": "x"}, spots=[spot])
    table = catalog("file,page,box,Price,inStock", "a.jpg,,,4.5,false", "a.jpg,1,0.1 0.1 0.5 0.5,2,")
    index.add(files, catalog=table, sync=True)
    assert (index.item("a.jpg").metadata, index.item("a.jpg").spots) == ({"Price": 4.5, "inStock": "false"}, (spot,))


def test_a_view_that_is_spared_because_another_cannot_be_read_keeps_its_spot(index, files, catalog):
    def listing(second):
        return catalog("file,id,box,name", "a.jpg,X,,", f"{second}.jpg,X,,", f"{second}.jpg,X,0.1 0.1 0.5 0.5,knob")

    index.add(files, catalog=listing("b"))
    (files / "b.jpg").unlink()
    (files / "new.jpg").write_bytes(b"\xff\xd8\xffbroken")
    assert len(index.add(files, catalog=listing("new"), sync=True).skipped) == 1
    assert spots_by_view(index) == {"b": "knob"}


@pytest.mark.parametrize("sync", [False, True])
def test_importing_an_unedited_export_changes_nothing(index, files, catalog, tmp_path, sync):
    index.add(files, catalog=catalog("file,id", "a.jpg,X", "b.jpg,X", "c.jpg,Y"))
    box, texts = (0.1, 0.1, 0.5, 0.5), ["", " x ", "12\xa0kg", "two\r\nlines\n", "=1"]
    index.update("X", metadata=dict(zip("abcde", texts, strict=True)), spots=[SpotRule(None, None, box, {"N": 1})])
    twice = [SpotRule(1, 1, box, {"A": 1}), SpotRule(1, 1, box, {"B": 2})]
    index.update("Y", spots=[SpotRule(None, None, None, {"N": 1}), *twice])
    before = list(index.items())
    with (export := tmp_path / "export.csv").open("w", encoding="utf-8", newline="") as stream:
        write_catalog(before, stream)
    assert index.add(files, catalog=export, sync=sync).unchanged == ["X", "Y"] and list(index.items()) == before

    export.write_text(
        export.read_text().replace("b.jpg,X,2,0.1 0.1 0.5 0.5,,,,,,1", "b.jpg,X,2,0.1 0.1 0.5 0.5,,,,,,7")
    )
    index.add(files, catalog=export, sync=sync)
    assert index.item("X").spots == (SpotRule(1, 1, box, {"N": 1}), SpotRule(2, 2, box, {"N": "7"}))
