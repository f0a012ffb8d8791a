import asyncio
import json
import socket
from pathlib import Path

import httpx
import pytest
from fastapi import FastAPI
from websockets.exceptions import InvalidStatus

from snapspot.server import guard, looking, tokens
from snapspot.server.app import create_app
from snapspot.server.limits import VisitorLimits, client_key
from snapspot.server.settings import Settings
from snapspot.server.views import without_paths
from tests.server.conftest import BEARER, BOOK, TOKEN, page_photo

SHOP = "https://shop.example"


def operations(server):
    paths = server.owner.get("/openapi.json").json()["paths"]
    listed = [(method, path.replace("{id}", BOOK)) for path in paths for method in paths[path]]
    return [*listed, ("get", "/openapi.json")]


def refusal(server, *query, **options):
    with pytest.raises(InvalidStatus) as refused, server.live(*query, **options):
        pass
    return refused.value.response.status_code


def test_only_the_shell_and_health_need_no_token(server):
    for headers in (
        {},
        {"Authorization": "Bearer wrong"},
        {"Cookie": f"{server.service.keys.cookie_name}=9999999999.0"},
    ):
        statuses = {
            (m, path): server.stranger.request(m, path, headers=headers).status_code for m, path in operations(server)
        }
        assert len(statuses) > 15
        assert {operation for operation, status in statuses.items() if status != 401} == {("get", "/healthz")}
        assert refusal(server, headers=headers) == 401
    assert [server.stranger.get(path).status_code for path in ("/", "/static/main.js")] == [200, 200]
    assert server.stranger.get("/static/..%2Fguard.py").status_code == 404


@pytest.mark.parametrize("prefix", ["/snap", "/static"])
def test_mounted_under_a_prefix_it_guards_the_same_paths(index, prefix):
    outer = FastAPI()
    outer.mount(prefix, create_app(index, Settings(TOKEN, jobs=1)))
    client = httpx.AsyncClient(transport=httpx.ASGITransport(outer), base_url=f"http://127.0.0.1{prefix}")
    statuses = [asyncio.run(client.get(path)).status_code for path in ("/healthz", "/static/main.js", "/v1/items")]
    assert statuses == [200, 200, 401]


def test_the_cookie_stands_in_for_the_token_on_this_site_alone(server):
    cookie = server.stranger.post("/v1/session", headers=BEARER).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and TOKEN not in cookie
    assert server.stranger.get("/v1/items").status_code == 200
    assert server.stranger.post("/v1/session").status_code == 401
    for elsewhere in ({"Origin": SHOP}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        assert server.stranger.delete(f"/v1/items/{BOOK}", headers=elsewhere).status_code == 403
    headers = {"Cookie": cookie.partition(";")[0]}
    assert refusal(server, headers=headers, origin="http://127.0.0.1:1") == 403
    with server.live(headers=headers, origin=server.url) as live:
        live.send(page_photo(1))
        assert json.loads(live.recv())["matches"][0]["id"] == BOOK
    server.stranger.delete("/v1/session")
    assert server.stranger.get("/v1/items").status_code == 401


def test_sessions_end_with_their_token_and_with_time(monkeypatch):
    session = tokens.Keys("old").new_session()
    assert tokens.Keys("old").is_session(session)
    assert not tokens.Keys("new").is_session(session)
    monkeypatch.setattr(tokens, "SESSION_SECONDS", -1)
    assert not tokens.Keys("old").is_session(tokens.Keys("old").new_session())


def test_an_allowed_site_may_call_with_the_token_but_not_with_the_cookie(start):
    server = start(allowed_origins=frozenset([SHOP]))
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    assert server.stranger.options("/v1/find", headers={"Origin": SHOP, **asking}).status_code == 200
    allowed = server.owner.get("/v1/items", headers={"Origin": SHOP})
    assert (allowed.status_code, allowed.headers["access-control-allow-origin"]) == (200, SHOP)
    assert server.owner.get("/v1/items", headers={"Origin": f"{SHOP}.example"}).status_code == 403
    server.stranger.post("/v1/session", headers=BEARER)
    assert server.stranger.get("/v1/items", headers={"Origin": SHOP}).status_code == 401


def test_visitors_see_the_place_and_the_listed_keys_alone(start):
    server = start(public=True, public_keys=frozenset(["Title"]))
    with server.live(headers={}) as live:
        live.send(page_photo(2))
        texts = [live.recv(), server.stranger.post("/v1/find", content=page_photo(2)).text]
    for text in texts:
        (match,) = json.loads(text)["matches"]
        assert (match["id"], match["page"], match["metadata"]) == (BOOK, 2, {"title": "Pump manual"})
        assert [spot["metadata"] for spot in match["spots"]] == [{"title": "Exercise 1"}]
        assert len(match["region"]) >= 4
        assert not any(word in text for word in ("secret", "source", "example.com", '"text"'))
    absent = server.stranger.post("/v1/find", content=page_photo(9)).json()
    assert (absent["status"], absent["similar"]) == ("not_found", [])
    assert "pump" not in json.dumps(absent)


def test_visitors_may_do_nothing_but_search(start, original, monkeypatch):
    server = start(public=True, public_keys=frozenset(["title"]))
    let_in = {path for method, path in operations(server) if server.stranger.request(method, path).status_code != 401}
    assert let_in == {"/healthz", "/v1/find", "/v1/session"}

    def status(query="", content=page_photo(1), **options):  # noqa: B008
        return server.stranger.post(f"/v1/find{query}", content=content, **options).status_code

    assert [status("?where=title=x"), status("?where=cost=secret-41"), status("?text=true")] == [200, 403, 403]
    assert refusal(server, "?text=true", headers={}) == 403
    assert status(headers={"Origin": SHOP}) == 403
    assert status(content=(original / "files" / BOOK).read_bytes()) == 422
    monkeypatch.setattr(looking, "MAX_VISITOR_PIXELS", 1_000_000)
    assert status() == 413


def test_each_visitor_has_a_rate_of_their_own(start):
    server = start(public=True, public_rate=0.01)

    def ask(address):
        return server.stranger.post("/v1/find", content=page_photo(1), headers={"X-Forwarded-For": address})

    assert [ask("192.0.2.1").status_code, ask("192.0.2.2").status_code] == [200, 200]
    again = ask("198.51.100.9, 192.0.2.1")  # the proxy's own entry, the last, is the one that counts
    assert again.status_code == 429 and int(again.headers["retry-after"]) > 0
    assert server.owner.post("/v1/find", content=page_photo(1), headers={"X-Forwarded-For": "192.0.2.1"}).is_success


def test_the_rate_allows_a_burst_and_then_refills(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("snapspot.server.limits.time.monotonic", lambda: now[0])
    limits = VisitorLimits(rate=2)
    assert [limits.take_turn("a") for _ in range(9)] == [0] * 7 + [0.5] * 2
    now[0] = 1
    assert [limits.take_turn("a") for _ in range(3)] == [0, 0, 0.5]


def test_one_ipv6_network_is_one_visitor():
    assert client_key("2001:db8::1") == client_key("2001:db8::ffff:2") != client_key("2001:db8:0:1::1")
    assert client_key("::ffff:192.0.2.1") == "192.0.2.1"


def test_an_upload_that_stalls_is_given_up_on(server, monkeypatch):
    monkeypatch.setattr(guard, "STALL_SECONDS", 0.1)
    with socket.create_connection(("127.0.0.1", server.owner.base_url.port), timeout=30) as client:
        head = f"POST /v1/find HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: 99\r\n\r\n"
        client.sendall(f"{head}abc".encode())
        assert client.makefile("rb").read().startswith(b"HTTP/1.1 408")
    assert server.service.photo_bytes.used == 0


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("ROOT/a/b.pdf is empty", "a/b.pdf is empty"),
        ("a.jpg is missing from ROOT", "a.jpg is missing from docs"),
        ("the id a/b belongs to /home/my files/c.pdf: use --prefix", "the id a/b belongs to c.pdf: use --prefix"),
        ("from C:\\My Files\\c.pdf", "from c.pdf"),
        ("/srv/a.jpg or /srv/b/a.jpg", "a.jpg or a.jpg"),
    ],
)
def test_messages_lose_the_servers_paths(message, shown):
    root = Path("/srv/docs").absolute()
    assert without_paths(message.replace("ROOT", str(root)), root) == shown
