"""`snapspot serve` as a process. Every server here listens on loopback."""

import os
import re
import signal
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import cv2
import httpx
import numpy as np
import pytest

from snapspot.cli.serve import _origin
from snapspot.errors import UsageError
from snapspot.evaluation import samples
from snapspot.server.phone import fingerprint, likeliest_first, own_certificate
from snapspot.server.run import Tls
from snapspot.server.tokens import stored_token
from tests.server.conftest import BEARER, TOKEN, page_photo


@pytest.fixture
def command(index_path, tmp_path):
    @contextmanager
    def started(*arguments, index=index_path, token=""):
        environment = os.environ | {
            "SNAPSPOT_STATE": str(tmp_path / "state"),
            "SNAPSPOT_TOKEN": token,
            "PYTHONUTF8": "1",
        }
        line = [sys.executable, "-m", "snapspot", "serve", index, "--port", "0", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        with subprocess.Popen(line, env=environment, **pipes) as process:
            try:
                printed = ""
                while (text := process.stdout.readline()) and not text.startswith("Token"):
                    printed += text
                yield process, printed + text
            finally:
                process.kill()

    return started


def read_qr_code(printed):
    rows = [line for line in printed.splitlines() if "█" in line]
    light = [[letter in half for letter in row] for row in rows for half in ("█▀", "█▄")]
    picture = np.pad(np.array(light[:-1], np.uint8) * 255, 4, constant_values=255).repeat(8, 0).repeat(8, 1)
    return cv2.QRCodeDetector().detectAndDecode(picture)[0]


def test_phone_serves_https_and_its_qr_code_signs_in(command, tmp_path, index_path):
    with command("--phone", "--host", "127.0.0.1") as (_, printed):
        url, token = read_qr_code(printed).split("#token=")
        assert f"Open {url}#token={token}" in printed and url.startswith("https://127.0.0.1:")
        trust = ssl.create_default_context(cafile=tmp_path / "state" / "certificate.pem")
        with httpx.Client(base_url=url, verify=trust, trust_env=False, timeout=120) as client:
            assert (
                "Secure"
                in client.post("v1/session", headers={"Authorization": f"Bearer {token}"}).headers["set-cookie"]
            )
            assert client.get("v1/items").json()["total"] == 2
    assert stored_token(tmp_path / "state", index_path) == token
    with command("--rotate-token") as (_, printed):
        assert "Open http://127.0.0.1:" in printed and token not in printed
        assert f"Token: {stored_token(tmp_path / 'state', index_path)}" in printed
    if os.name == "posix":
        assert {file.stat().st_mode & 0o777 for file in (tmp_path / "state").iterdir()} == {0o600}


@pytest.mark.skipif(os.name != "posix", reason="Windows has no SIGTERM to catch")
def test_a_long_add_lets_searches_by_and_is_finished_on_shutdown(command, tmp_path, index):
    book, photo = samples.write_book(tmp_path / "long.pdf", pages=120, seed=5), page_photo(1)
    with command(token=TOKEN) as (process, printed), ThreadPoolExecutor(1) as other:
        assert TOKEN not in printed
        url = re.search(r"http\S+", printed)[0]
        with httpx.Client(base_url=url, headers=BEARER, trust_env=False, timeout=120) as client:
            client.post("v1/find", content=photo)
            adding = other.submit(client.put, "v1/items/long", files={"file": book.read_bytes()})
            while client.get("v1/progress").json()["name"] != "long" and not adding.done():
                time.sleep(0.01)
            assert client.post("v1/find", content=photo).json()["status"] == "found"
            assert not adding.done()
            for stop in (signal.SIGTERM, signal.SIGINT):
                process.send_signal(stop)
            assert adding.result().status_code == 201
        assert (process.wait(60), process.stderr.read().split(maxsplit=1)[1]) == (
            0,
            "still finishing the requests that were accepted\n",
        )
    assert index.item("long").sheets == 120


def test_mistakes_get_a_message_and_create_nothing(command, tmp_path):
    (tmp_path / "junk.pem").write_text("junk")
    for arguments, options, cause in [
        ((), {"index": tmp_path / "mistyped"}, "mistyped"),
        (("--cert", tmp_path / "junk.pem"), {}, "PEM"),
        (("--rotate-token",), {"token": TOKEN}, "SNAPSPOT_TOKEN"),
    ]:
        with command(*arguments, **options) as (process, _):
            assert process.wait(60) == 2
            assert cause in process.stderr.read()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["index", "junk.pem"]


def test_the_certificate_is_kept_until_the_address_changes(tmp_path):
    first = fingerprint(own_certificate(tmp_path, ["127.0.0.1", "localhost"]))
    assert fingerprint(own_certificate(tmp_path, ["127.0.0.1"])) == first
    assert fingerprint(own_certificate(tmp_path, ["127.0.0.2"])) != first


@pytest.mark.parametrize("kept", [0, 0.3, 0.9])
def test_a_damaged_certificate_is_made_anew(tmp_path, kept):
    whole = (path := own_certificate(tmp_path, ["127.0.0.1"])).read_bytes()
    path.write_bytes(whole[: int(kept * len(whole))])
    Tls(own_certificate(tmp_path, ["127.0.0.1"])).check()
    assert fingerprint(path) and path.read_bytes() != whole


def test_wifi_comes_before_virtual_networks():
    interfaces = [("lo", "127.0.0.1"), ("docker0", "172.17.0.1"), ("eth1", "169.254.3.3"), ("wlan0", "192.168.1.20")]
    assert likeliest_first(interfaces) == ["192.168.1.20", "172.17.0.1"]


def test_an_origin_may_be_typed_as_it_is_copied():
    assert _origin("https://Shop.example:443/") == "https://shop.example"
    for mistake in ("shop.example", "https://shop.example/basket", "https://*.example"):
        with pytest.raises(UsageError, match="allow-origin"):
            _origin(mistake)
