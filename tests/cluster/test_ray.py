"""A real Ray cluster of two nodes, on loopback. The head is the one that `--cluster local` starts."""

import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from ipaddress import ip_address

import psutil
import pytest

from snapspot import ClusterError, Index, Progress, UsageError
from snapspot.cluster import session
from snapspot.evaluation import samples
from snapspot.ingest import merging, pipeline
from tests.store.conftest import page_photo, photo, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Ray has clusters on Linux only")
pytest.importorskip("ray", reason="needs the cluster extra")
PAGES = 20


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def ray_workers(doing):
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if " ".join(process.cmdline()).startswith(f"ray::{doing}"):
                found.append(process)
    return found


def kill_tree(process):
    for member in [*process.children(recursive=True), process]:
        with suppress(psutil.Error):
            member.kill()


@pytest.fixture(scope="module")
def second_node():
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as logs:  # short: it holds sockets
        patch.setenv("RAY_TMPDIR", logs)
        patch.setenv("RAY_health_check_initial_delay_ms", "0")
        patch.setenv("RAY_health_check_period_ms", "500")
        session.join("local")
        ray = session.import_ray(True)
        address = ray.get_runtime_context().gcs_address
        options = f"--address={address}", "--num-cpus=1", "--object-store-memory=100000000", "--block"
        node = psutil.Popen([sys.executable, "-m", "ray.scripts.scripts", "start", *options], stdout=subprocess.DEVNULL)
        try:
            wait_until(lambda: len(ray.nodes()) == 2)
            yield node
        finally:
            with suppress(psutil.Error):
                kill_tree(node)
            node.wait()
            session.leave()


@pytest.fixture(scope="module")
def indexes(second_node, tmp_path_factory):
    """The same files added on the cluster, with its workers killed on the way, and on one machine."""
    home = tmp_path_factory.mktemp("cluster")
    samples.write_book(write(home / "files", x=0, y=1, z=2) / "book.pdf", pages=PAGES)
    killed = []

    def kill_busy_workers():
        wait_until(lambda: killed.extend(ray_workers("read")) or killed)
        for worker in killed:
            worker.kill()

    killer = threading.Thread(target=kill_busy_workers)

    def after_the_first_sheet(event):
        if isinstance(event, Progress) and (event.done, event.unit) == (1, "sheets"):
            killer.start()

    with Index(home / "spread", cluster="local") as spread, Index(home / "single") as single:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(pipeline, "BATCH_SECONDS", 0)
            patch.setattr(merging, "MAX_SHEETS", 12)  # so that each node gets segments
            report = spread.add(home / "files", on_event=after_the_first_sheet)
        killer.join()
        single.add(home / "files")
        assert killed and not report.skipped and report.sheets == PAGES + 3
        yield spread, single


def without_time(answer):
    return answer.to_dict() | {"ms": 0}


def answers_or_fails(index):
    """Whether a photo of each segment's sheets is answered. If it is not, the answer must be an error."""
    answers = [next(index.find_all(one)) for one in (page_photo(2), page_photo(15), photo(1))]
    assert {answer.status for answer in answers} <= {"found", "error"}
    return all(answer.status == "found" for answer in answers)


def test_a_killed_worker_loses_and_doubles_nothing(indexes):
    spread, single = indexes
    assert list(spread) == list(single) and spread.check().ok
    assert (spread.info().sheets, spread.info().removed_sheets) == (PAGES + 3, 0)


def test_answers_equal_the_single_machines(indexes):
    spread, single = indexes
    for index in indexes:
        index.update("x.jpg", metadata={"shelf": "1"})
        index.remove("z.jpg")
    photos = [page_photo(2), page_photo(15), page_photo(1, seed=9), photo(0), photo(1), photo(2)]
    for where in (None, {"shelf": "1"}):
        expected = [without_time(single.find(one, where=where, text=True)) for one in photos]
        assert [without_time(spread.find(one, where=where, text=True)) for one in photos] == expected
        assert {answer["status"] for answer in expected} == {"found", "not_found"}
    assert len(ray_workers("Shard")) == 2 <= spread.info().segments


def test_nothing_listens_or_talks_beyond_loopback(indexes):
    assert answers_or_fails(indexes[0])
    ends = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            assert not any(word.endswith("dashboard.py") for word in process.cmdline())
            ends += [end.ip for link in process.net_connections() for end in (link.laddr, link.raddr) if end]
    assert ends and all(ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in ends), set(ends)


def test_storage_that_the_nodes_lack_is_named(indexes, tmp_path):
    file = write(tmp_path, gone=5) / "gone.jpg"

    def delete_once_hashed(event):
        if isinstance(event, Progress) and event.unit == "sheets":
            file.unlink()

    with pytest.raises(ClusterError, match=r"gone\.jpg.*shared storage"):
        indexes[0].add(file, on_event=delete_once_hashed)


def test_a_lost_shard_gives_errors_until_it_is_back(indexes):
    spread = indexes[0]
    assert answers_or_fails(spread)
    shard = ray_workers("Shard")[0]
    shard.suspend()  # so that it dies with a search under way
    killer = threading.Timer(2, shard.kill)
    killer.start()
    assert next(spread.find_all(page_photo(2))).status == "error"
    killer.join()
    wait_until(lambda: answers_or_fails(spread))


def test_the_shard_of_a_lost_node_moves_to_another(indexes, second_node):
    kill_tree(second_node)
    wait_until(lambda: answers_or_fails(indexes[0]))
    assert len(ray_workers("Shard")) == 2


def test_a_wrong_address_fails_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ClusterError, match="no Ray cluster answers"):
            session._knock(f"127.0.0.1:{unused.getsockname()[1]}")
    with pytest.raises(UsageError, match="HOST:PORT"):
        session._knock("lokal")
