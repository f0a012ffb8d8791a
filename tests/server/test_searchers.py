"""Searches that overlap, and so run in worker processes."""

import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial

import psutil
import pytest
from PIL import Image

from snapspot import searchers
from snapspot.errors import MediaError, StoreError
from snapspot.live import Stream, track
from snapspot.searchers import Searchers
from snapspot.server import looking
from tests.server.conftest import BOOK, page_photo, product_photo


def process_id(index):
    return os.getpid()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def worker_of(pool):
    return wait_for(lambda: (pid := pool.run(process_id)) != os.getpid() and pid)


@contextmanager
def occupied(pool):
    """Keeps this process's place taken."""
    started, release = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(pool.run, lambda _: started.set() or release.wait())
        started.wait()
        try:
            yield
        finally:
            release.set()


@pytest.fixture
def pool(index, monkeypatch):
    monkeypatch.setattr(searchers, "_RETRY_SECONDS", 3600)  # only a worker that fails to start may put off the next
    with closing(Searchers(index, 2)) as opened, occupied(opened):
        worker_of(opened)
        yield opened


def test_a_worker_answers_as_this_process_does_and_sees_each_commit(pool, index):
    look = partial(looking.at_photo, product_photo(1), False, {})
    assert replace(pool.run(look), ms=0) == replace(index.find(product_photo(1)), ms=0)
    with pytest.raises(MediaError):
        pool.run(partial(looking.at_photo, b"no picture", False, {}))
    index.remove("tin.png")
    assert pool.run(look).status == "not_found"

    frames, stream, shown = [page_photo(n) for n in (1, 1, 2, 2, 2)], Stream(top=None, where=None, text=False), []
    for frame in frames:
        answer, stream = pool.run(partial(looking.at_frame, frame, False, stream))
        shown.append(answer.matches[0].page)
    assert shown == [answer.matches[0].page for answer in track(index, frames)] == [1, 1, 1, 2, 2]


def test_a_worker_finds_duplicates(pool, index, monkeypatch, tmp_path):
    Image.fromarray(index.preview(BOOK, 2)).save(tmp_path / "scan.png")
    index.add(tmp_path / "scan.png")
    monkeypatch.setattr(Searchers, "for_batch", lambda *_: pool)
    monkeypatch.setattr(index.finder, "look", None)  # so this process cannot be the one that looks
    assert [{(name.id, name.page) for name in group} for group in index.duplicates(jobs=1)] == [
        {(BOOK, 2), ("scan.png", None)}
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="signals")
def test_a_worker_outlasts_sigterm_and_its_death_costs_no_answer(pool):
    first = worker_of(pool)
    os.kill(first, signal.SIGTERM)
    assert [worker_of(pool) for _ in range(3)] == [first] * 3
    os.kill(first, signal.SIGKILL)
    assert pool.run(partial(looking.at_photo, page_photo(2), False, {})).matches[0].id == BOOK
    assert worker_of(pool) != first


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's mapped files")
def test_an_idle_worker_lets_go_of_erased_segments_and_ends_with_the_pool(index, monkeypatch):
    def mapped():
        return {one.path for one in worker.memory_maps() if str(index.path) in one.path}

    monkeypatch.setattr(searchers, "_REFRESH_SECONDS", 0.1)
    with closing(Searchers(index, 2)) as pool:
        with occupied(pool):
            worker = psutil.Process(worker_of(pool))
        before = mapped()
        assert before
        index.remove(BOOK)
        index.compact()
        wait_for(lambda: mapped() != before and not any("deleted" in path for path in mapped()))
    assert not worker.is_running()


def test_no_worker_takes_a_missing_folder_for_an_empty_index_and_a_later_one_starts(index, monkeypatch):
    monkeypatch.setattr(searchers, "_RETRY_SECONDS", 0.2)
    index.warm_up()
    away = index.path.rename(index.path.with_name("away"))
    with closing(Searchers(index, 2)) as pool, occupied(pool):
        pool.grow()
        wait_for(lambda: pool._retry_at)
        with pytest.raises(StoreError, match="moved or deleted"):
            pool.run(partial(looking.at_photo, page_photo(2), False, {}))
        away.rename(index.path)
        assert worker_of(pool)
