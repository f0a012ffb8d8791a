"""A real Ray cluster of two nodes, on loopback. The head is the one that `--cluster local` starts."""

import json
import secrets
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
    deadline = time.monotonic() + 120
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


@pytest.fixture(scope="module")
def second_node():
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as logs:  # short: it holds sockets
        patch.setenv("RAY_TMPDIR", logs)
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())  # or Ray saves one in the home folder
        patch.setenv("RAY_health_check_initial_delay_ms", "0")
        patch.setenv("RAY_health_check_period_ms", "500")
        session.join("local")
        try:
            # As ray.cluster_utils adds one. `ray start` would swap loopback for the LAN address.
            from ray._private.node import Node
            from ray._private.parameter import RayParams

            ports = dict.fromkeys(["node_manager_port", "min_worker_port", "max_worker_port"], 0)
            sizes = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 100 << 20}
            ray = session.import_ray()
            options = RayParams(
                gcs_address=ray.get_runtime_context().gcs_address, include_log_monitor=False, **ports, **sizes
            )
            node = Node(options, head=False, shutdown_at_exit=False, spawn_reaper=False)
            try:
                wait_until(lambda: len(ray.nodes()) == 2)
                yield node
            finally:
                node.kill_all_processes(check_alive=False)
        finally:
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

    spread, single = Index(home / "spread", cluster="local"), Index(home / "single")
    with spread, single, pytest.MonkeyPatch.context() as patch:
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


def test_the_command_line_joins_by_address(indexes, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(photo(1))
    address = session.import_ray().get_runtime_context().gcs_address
    command = [sys.executable, "-m", "snapspot", "find", indexes[0].path, "photo.jpg", "--json", "--cluster", address]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["matches"][0]["id"] == "y.jpg"


def test_storage_that_the_nodes_lack_is_named(indexes, tmp_path):
    file = write(tmp_path, gone=5) / "gone.jpg"

    def delete_once_hashed(event):
        if isinstance(event, Progress) and event.unit == "sheets":
            file.unlink()

    with pytest.raises(ClusterError, match=r"gone\.jpg.*shared storage"):
        indexes[0].add(file, on_event=delete_once_hashed)


def test_an_upload_is_read_where_it_arrived(indexes, tmp_path, monkeypatch):
    spread, _ = indexes
    monkeypatch.setattr(spread._cluster, "crew", None)  # here the nodes share even the temporary folder
    assert spread.put("upload", [write(tmp_path, new=6) / "new.jpg"], names=["new.jpg"]).sheets == 1
    assert spread.find(photo(6)).matches[0].id == "upload"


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
    raylet = psutil.Process(second_node.all_processes["raylet"][0].process.pid)
    for process in [raylet, *raylet.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_until(lambda: answers_or_fails(indexes[0]))
    assert len(ray_workers("Shard")) == 2


def test_a_wrong_address_fails_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ClusterError, match="no Ray cluster answers"):
            session._knock(f"127.0.0.1:{unused.getsockname()[1]}")
    with pytest.raises(UsageError, match="HOST:PORT"):
        session._knock("lokal")
