import csv
import io
import json
import shutil
import tempfile
from urllib.parse import quote

import cv2
import numpy as np
import pytest

from snapspot.evaluation import samples
from snapspot.index import Index
from snapspot.server.settings import SyncSource
from tests.server.conftest import BOOK, BOOK_METADATA, page_photo, product_file, product_photo, serving


def views(*seeds):
    return [("file", (f"view-{seed}.png", product_file(seed))) for seed in seeds]


def found(server, photo):
    return [match["id"] for match in server.owner.post("/v1/find", content=photo).json()["matches"]]


def upload(server, table, *files):
    response = server.owner.post("/v1/catalog", files=[("catalog", ("shop.csv", table)), *files])
    assert response.status_code == 200, response.text
    return response.json()


def test_an_item_is_found_from_its_put_until_its_delete(server, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    item_id = "tins/thé #1?.png"
    url = f"/v1/items/{quote(item_id)}"
    added = server.owner.put(url, files={"file": ("../../x.png", product_file(2))}, data={"metadata": '{"price": 4}'})
    assert (added.status_code, added.json()["sources"], added.json()["metadata"]) == (201, ["x.png"], {"price": 4})
    assert server.owner.get(f"/v1/items/{quote(item_id, safe='')}").json() == added.json()
    assert found(server, product_photo(2)) == [item_id]
    assert server.owner.put(url, files=views(3), headers={"If-None-Match": "*"}).status_code == 412

    replaced = server.owner.put(url, files=views(3))
    assert (replaced.status_code, replaced.json()["metadata"]) == (200, {"price": 4})
    assert (found(server, product_photo(2)), found(server, product_photo(3))) == ([], [item_id])
    assert [server.owner.delete(url).status_code for _ in range(2)] == [204, 404]
    assert found(server, product_photo(3)) == []
    assert not list(scratch.iterdir())


def test_a_put_drops_no_view_or_metadata_unless_told_to(server):
    url = "/v1/items/chair"
    server.owner.put(url, files=views(2, 3), data={"metadata": '{"colour": "red", "price": 4}'})
    refused = server.owner.put(url, files=views(2))
    assert refused.status_code == 409 and "view-3.png" in refused.json()["error"]
    appended = server.owner.put(f"{url}?views=append", files=views(4), data={"metadata": '{"price": 5}'}).json()
    assert (appended["sheets"], appended["metadata"]) == (3, {"colour": "red", "price": 5})
    assert server.owner.put(f"{url}?views=replace", files=views(2)).json()["sources"] == ["view-2.png"]


def test_views_may_share_a_name_as_a_phones_photos_do(server):
    same = [("file", ("image.png", product_file(seed))) for seed in (2, 3, 4)]
    assert server.owner.put("/v1/items/sofa", files=same[:2]).json()["sheets"] == 2
    assert server.owner.put("/v1/items/sofa", files=same[2:]).status_code == 409
    assert server.owner.put("/v1/items/sofa?views=append", files=same[2:]).json()["sources"] == ["image.png"] * 3
    assert [found(server, product_photo(seed)) for seed in (2, 3, 4)] == [["sofa"]] * 3


def test_an_export_comes_back_with_its_keys_and_types(server):
    metadata = {"stock": 5, "Colour": "red", "colour": "blue", "tags": ["a"], "Page": True}
    spots = [{"first_page": 1, "last_page": 1, "box": [0.1, 0.1, 0.5, 0.5], "metadata": {"Price": 4.5}}]
    item = server.owner.patch("/v1/items/tin.png", json={"metadata": metadata, "spots": spots}).json()
    export = server.owner.get("/v1/catalog").content
    assert upload(server, export)["updated"] == []
    upload(server, export.replace(b"red", b"green"))
    assert server.owner.get("/v1/items/tin.png").json() == item | {"metadata": metadata | {"Colour": "green"}}


def test_a_put_that_fails_names_the_upload_and_changes_nothing(server):
    before = server.owner.get("/v1/items").json()
    broken = server.owner.put("/v1/items/tin.png", files=[*views(2), ("file", ("notes.jpg", b"no picture"))])
    assert broken.status_code == 422
    assert "notes.jpg" in broken.json()["error"] and "upload" not in broken.json()["error"]
    for item_id in ("..%2F..%2Fx", "%2Fetc%2Fx", "a%5C..%5Cb", "%20", ""):
        assert server.owner.put(f"/v1/items/{item_id}", files=views(2)).status_code == 422
    for metadata in ("[1]", "{", '{"a": NaN}'):
        assert server.owner.put("/v1/items/x", files=views(2), data={"metadata": metadata}).status_code == 422
    assert server.owner.delete("/v1/items/tin.png%0A").status_code == 404
    assert server.owner.get("/v1/items").json() == before


def test_patch_changes_the_keys_given_and_the_spots(server):
    url = f"/v1/items/{BOOK}"
    item = server.owner.patch(url, json={"metadata": {"cost": None, "tags": ["a"]}}).json()
    assert item["metadata"] == {"title": "Pump manual", "url": BOOK_METADATA["url"], "tags": ["a"]}
    assert len(item["spots"]) == 1
    spot = {"first_page": 1, "last_page": 1, "box": [0.1, 0.1, 0.9, 0.9], "metadata": {"title": "New"}}
    assert server.owner.patch(url, json={"spots": [spot]}).json() == item | {"spots": [spot]}
    (match,) = server.owner.post("/v1/find", content=page_photo(1)).json()["matches"]
    assert match["spots"][0]["metadata"] == {"title": "New"}
    for bad in ({"cost": 1}, {"spots": [{"box": [0.5, 0, 0.2, 1]}]}, {"spots": [{"first_page": 9}]}):
        assert server.owner.patch(url, json=bad).status_code == 422
    assert server.owner.patch(url, data={"metadata": "{}"}).status_code == 415
    lone_surrogate = json.dumps({"metadata": {"a": "\ud800"}})
    assert (
        server.owner.patch(url, content=lone_surrogate, headers={"Content-Type": "application/json"}).status_code == 422
    )


def test_listing_pages_filters_and_shows_no_path(server):
    first = server.owner.get("/v1/items?limit=1").json()
    second = server.owner.get("/v1/items", params={"limit": 1, "after": first["next"]}).json()
    assert [item["id"] for item in first["items"] + second["items"]] == [BOOK, "tin.png"]
    assert (first["total"], second["next"]) == (2, None)
    assert 0 < first["items"][0]["rating"] <= 1
    assert [item["id"] for item in server.owner.get("/v1/items?contains=PUMP MAN").json()["items"]] == [BOOK]
    for path in ("/v1/items", f"/v1/items/{BOOK}", "/v1/catalog"):
        assert "private-folder" not in server.owner.get(path).text


def test_a_preview_is_that_sheet_in_its_colours(server):
    def preview(path):
        return cv2.imdecode(np.frombuffer(server.owner.get(path).content, np.uint8), cv2.IMREAD_COLOR_RGB)

    assert np.allclose(preview("/v1/previews/tin.png").mean((0, 1)), samples.product(1).mean((0, 1)), atol=3)
    assert max(preview(f"/v1/previews/{BOOK}?sheet=3&side=100").shape) == 100
    assert server.owner.get(f"/v1/previews/{BOOK}?sheet=4").status_code == 404


def test_duplicates_are_listed(server):
    server.owner.put("/v1/items/again", files=views(1))
    (group,) = server.owner.get("/v1/duplicates").json()["groups"]
    assert sorted((sheet["id"], sheet["source"]) for sheet in group) == [
        ("again", "view-1.png"),
        ("tin.png", "tin.png"),
    ]


def test_a_catalogue_brings_its_files_and_may_update_without_them(server):
    table = "\ufeffFile;ID;Code\nimg/View-2.png;P1;001.024.52\nimg/view-3.png;P1;\nlost.png;P2;7\n"
    report = upload(server, table, *views(2, 3, 4))
    assert report["added"] == ["P1"]
    assert [problem["name"] for problem in report["skipped"]] == ["P2", "view-4.png"]
    assert found(server, product_photo(3)) == ["P1"]
    assert upload(server, "file,id,price\nview-2.png,P1,9\n")["updated"] == ["P1"]
    item = server.owner.get("/v1/items/P1").json()
    assert (item["sheets"], item["metadata"]) == (2, {"code": "001.024.52", "price": "9"})
    refused = server.owner.post("/v1/catalog", files={"catalog": ("shop.csv", "name\nx\n")})
    assert refused.status_code == 422 and refused.json()["error"].startswith("shop.csv needs a header")


def test_a_catalogue_cannot_name_a_file_on_the_server(server, original, monkeypatch):
    monkeypatch.chdir(original / "files")
    cells = [original / "files" / "tin.png", "tin.png", "../files/tin.png", "/no/such/tin.png"]
    report = upload(server, "file,id\n" + "".join(f"{cell},new{i}\n" for i, cell in enumerate(cells)))
    assert (report["added"], len(report["skipped"])) == ([], 4)
    assert len({problem["cause"] for problem in report["skipped"]}) == 1  # nor tell which files exist


def test_a_spot_past_the_last_page_is_named_and_the_rest_goes_in(server):
    report = upload(server, f"file,page,title\n{BOOK},,Second edition\n{BOOK},4,Index\n")
    assert (report["updated"], report["skipped"][0]["name"]) == ([BOOK], f"the spots of {BOOK}")
    assert len(server.owner.get(f"/v1/items/{BOOK}").json()["spots"]) == 1


def test_one_upload_is_not_taken_for_two_files_of_that_name(server):
    report = upload(server, "file,id\nred/view-2.png,R\nblue/view-2.png,B\n", *views(2))
    assert (report["added"], len(report["skipped"])) == ([], 2)


def test_the_export_can_be_edited_and_uploaded(server):
    before = server.owner.get("/v1/items").json()
    export = server.owner.get("/v1/catalog").content
    assert [row["file"] for row in csv.DictReader(io.StringIO(export.decode("utf-8-sig")))] == [BOOK, BOOK, "tin.png"]
    assert upload(server, export)["unchanged"] == 2
    assert server.owner.get("/v1/items").json() == before
    assert upload(server, export.replace(b"Exercise 1", b"Exercise 2"))["updated"] == [BOOK]
    assert [spot["metadata"]["title"] for spot in server.owner.get(f"/v1/items/{BOOK}").json()["spots"]] == [
        "Exercise 2"
    ]


def test_sync_needs_a_folder_given_at_start(server):
    assert server.owner.post("/v1/sync").status_code == 409


@pytest.fixture
def synced(tmp_path):
    (folder := tmp_path / "private-folder" / "files").mkdir(parents=True)
    with Index(tmp_path / "synced") as index, serving(index, sync=SyncSource(folder)) as server:
        yield server, folder


def test_sync_follows_that_folder_and_asks_before_emptying_the_index(synced):
    server, folder = synced
    (folder / "a.png").write_bytes(product_file(2))
    (folder / "empty.jpg").touch()
    assert server.owner.post("/v1/sync?dry_run=true").json()["added"][0] == "a.png"
    assert server.owner.get("/v1/items").json()["total"] == 0
    done = server.owner.post("/v1/sync")
    assert (done.json()["added"], done.json()["skipped"][0]["name"]) == (["a.png"], "empty.jpg")
    server.owner.put("/v1/items/uploaded", files=views(3))

    shutil.rmtree(folder)
    refused = server.owner.post("/v1/sync")
    assert refused.status_code == 409
    assert "private-folder" not in done.text + refused.text
    assert server.owner.post("/v1/sync?confirmed=true").json()["removed"] == ["a.png"]
    assert found(server, product_photo(3)) == ["uploaded"]
