import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from snapspot.errors import ClusterError, StoreError
from snapspot.server import schemas
from tests.server.conftest import BOOK, BOOK_METADATA, page_photo, product_photo


def test_the_answer_is_the_librarys_but_for_the_path(server, index):
    over_http = server.owner.post("/v1/find?text=true", content=page_photo(2)).json()
    direct = json.loads(json.dumps(index.find(page_photo(2), text=True).to_dict()))
    (match,) = over_http["matches"]
    assert (over_http["status"], match["id"], match["page"], match["source"]) == ("found", BOOK, 2, "pump.pdf")
    assert match == direct["matches"][0] | {"source": "pump.pdf"}
    assert match["metadata"] == BOOK_METADATA
    assert match["text"].startswith("2.1")
    assert match["spots"][0]["metadata"]["title"] == "Exercise 1"
    assert over_http.keys() <= schemas.Answer.model_fields.keys()
    assert match.keys() == schemas.Match.model_fields.keys()


def test_a_photo_may_come_as_a_form_field_or_with_curls_default_type(server):
    form = server.owner.post("/v1/find", files={"photo": ("C:\\shots\\é 1.jpg", product_photo(1))}).json()
    assert (form["photo"], form["matches"][0]["id"]) == ("é 1.jpg", "tin.png")
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert server.owner.post("/v1/find", content=product_photo(1), headers=headers).json()["status"] == "found"


def test_where_filters(server):
    def status(where):
        return server.owner.post("/v1/find", params={"where": where}, content=page_photo(1)).json()["status"]

    assert (status("title=Pump manual"), status("title=Other")) == ("found", "not_found")


def test_bad_requests_get_json_with_the_right_status(start, original):
    client = start(max_upload=1 << 20).owner
    for status, cause, response in [
        (422, "empty", client.post("/v1/find")),
        (422, "", client.post("/v1/find", content=page_photo(1)[:200])),
        (422, "", client.post("/v1/find", content=str(original / "files" / "tin.png"))),
        (422, "'photo'", client.post("/v1/find", files={"picture": page_photo(1)})),
        (422, "top", client.post("/v1/find?top=0", content=page_photo(1))),
        (422, "KEY=VALUE", client.post("/v1/find?where=red", content=page_photo(1))),
        (413, "1 MB", client.post("/v1/find", content=bytes(2 << 20))),
        (413, "1 MB", client.post("/v1/find", content=iter([bytes(1 << 19)] * 4))),
        (413, "1 MB", client.put("/v1/items/big", files={"file": bytes(2 << 20)})),
        (404, "", client.get("/v1/nothing")),
        (405, "", client.get("/v1/find")),
    ]:
        assert (response.status_code, response.json()["status"]) == (status, "error")
        assert cause in response.json()["error"]


@pytest.mark.parametrize(("fault", "status"), [(ClusterError, 503), (StoreError, 500), (ZeroDivisionError, 500)])
def test_the_servers_own_faults_are_errors_that_name_no_path(server, index, monkeypatch, fault, status):
    def fail(*_, **__):
        raise fault("/srv/private is gone")

    monkeypatch.setattr(index, "find", fail)
    response = server.owner.post("/v1/find", content=page_photo(1))
    with server.live() as socket:
        socket.send(page_photo(1))
        frame = socket.recv()
    assert response.status_code == json.loads(frame)["code"] == status
    assert response.json()["status"] == "error"
    assert "private" not in response.text + frame


def test_live_answers_each_frame_and_survives_a_bad_one(server):
    with server.live("?text=true") as socket:
        answers = []
        for frame in (page_photo(1), b"not a picture", "not binary", page_photo(2), page_photo(2)):
            socket.send(frame)
            answers.append(json.loads(socket.recv()))
    assert [answer["status"] for answer in answers] == ["found", "error", "error", "found", "found"]
    assert [(a["matches"][0]["page"], a["held"]) for a in answers[3:]] == [(1, True), (2, False)]
    assert answers[-1]["matches"][0]["text"].startswith("2.1")
    assert answers[-1]["matches"][0]["source"] == "pump.pdf"


def test_overload_is_refused_while_the_accepted_work_still_waits(start, index, monkeypatch):
    server, release, find = start(jobs=1), threading.Event(), index.find
    server.service.searches.places.limit = 2
    monkeypatch.setattr(index, "find", lambda *photo, **options: release.wait(60) and find(*photo, **options))
    refusals = threading.Semaphore(0)

    def ask(_):
        response = server.owner.post("/v1/find", content=product_photo(1))
        if response.status_code == 503:
            refusals.release()
        return response.status_code, response.headers.get("retry-after")

    product_photo(1)
    with ThreadPoolExecutor(5) as clients:
        responses = clients.map(ask, range(5))
        refused_in_time = all(refusals.acquire(timeout=20) for _ in range(3))
        assert server.owner.get("/v1/items").status_code == 200
        release.set()
    assert refused_in_time
    assert sorted(responses, key=str) == [(200, None)] * 2 + [(503, "1")] * 3
    assert server.service.searches.places.used == 0


def test_a_search_that_waits_too_long_is_refused_while_the_slow_one_still_runs(start, index, monkeypatch):
    server, started, release, find = start(jobs=1), threading.Event(), threading.Event(), index.find
    server.service.searches._longest_wait = 0.2
    monkeypatch.setattr(index, "find", lambda *photo, **_: started.set() or (release.wait(60) and find(*photo)))
    with ThreadPoolExecutor(1) as other:
        slow = other.submit(server.owner.post, "/v1/find", content=product_photo(1))
        assert started.wait(60)
        late = server.owner.post("/v1/find", content=product_photo(1))
        assert (late.status_code, slow.done()) == (503, False)
        release.set()
        assert slow.result().json()["status"] == "found"


def test_metrics_count_answers(server):
    server.owner.post("/v1/find", content=page_photo(1))
    server.stranger.get("/metrics")
    lines = server.owner.get("/metrics").text.splitlines()
    assert 'snapspot_answer_seconds_count{kind="photo",status="found"} 1.0' in lines
    assert 'snapspot_responses_total{code="401"} 1.0' in lines
    assert "snapspot_items 2.0" in lines
