import shutil
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache

import cv2
import httpx
import pytest
from websockets.sync.client import connect

from snapspot.evaluation import camera, samples
from snapspot.index import Index
from snapspot.items import SpotRule
from snapspot.server import run
from snapspot.server.service import Service
from snapspot.server.settings import Settings

TOKEN = "a-token-for-tests-only"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
BOOK = "manuals/pump.pdf"
BOOK_METADATA = {"title": "Pump manual", "url": "https://example.com/pump", "cost": "secret-41"}
SPOT = SpotRule(2, 2, (0.3, 0.4, 0.7, 0.6), {"title": "Exercise 1", "url": "https://example.com/1", "key": "secret-7"})


@cache
def page_photo(number, seed=0, shot="whole"):
    """A simulated photo of a page of the book. The index has pages 1 to 3."""
    return camera.photograph(samples.page(0, number), seed, shot).jpeg


@cache
def product_file(seed):
    return cv2.imencode(".png", cv2.cvtColor(samples.product(seed), cv2.COLOR_RGB2BGR))[1].tobytes()


@cache
def product_photo(seed):
    return camera.photograph(samples.product(seed), seed).jpeg


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    """A folder with `files`, and the `index` of them that each test copies."""
    root = tmp_path_factory.mktemp("private-folder")
    samples.write_book(root / "files" / BOOK, pages=3)
    (root / "files" / "tin.png").write_bytes(product_file(1))
    with Index(root / "index") as index:
        index.add(root / "files")
        index.update(BOOK, metadata=BOOK_METADATA, spots=[SPOT])
    return root


@pytest.fixture
def index_path(original, tmp_path):
    return shutil.copytree(original / "index", tmp_path / "index")


@pytest.fixture
def index(index_path):
    with Index(index_path) as opened:
        yield opened


@dataclass
class Server:
    url: str
    owner: httpx.Client
    stranger: httpx.Client
    service: Service

    def live(self, query="", headers=BEARER, **options):
        return connect(f"ws{self.url[4:]}/v1/live{query}", additional_headers=headers, proxy=None, **options)


@contextmanager
def serving(index, **settings):
    server = run.make_server(index, Settings(TOKEN, **settings))
    with run.listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        options = {"base_url": url, "trust_env": False, "verify": False, "timeout": 120}
        try:
            with httpx.Client(headers=BEARER, **options) as owner, httpx.Client(**options) as stranger:
                yield Server(url, owner, stranger, server.config.app.state.service)
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def start(index):
    """Starts a real server on loopback, with the given settings."""
    with ExitStack() as running:
        yield lambda **settings: running.enter_context(serving(index, **settings))


@pytest.fixture
def server(start):
    return start()
