"""An index's use of a cluster: a crew of Ray tasks for `add`, and shards in actors for `find`."""

import secrets
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np

from snapspot.arrays import Arrays
from snapspot.cluster import remote, session
from snapspot.errors import ClusterError, MediaError, SnapspotError
from snapspot.ingest.crews import Crew
from snapspot.ingest.reading import Chunk, Numbered, Task
from snapspot.methods.protocol import Method, Segment
from snapspot.store.arrayfile import DamageError, StoredFile
from snapspot.store.folder import Folder
from snapspot.store.records import Settings, Source
from snapspot.view import OutdatedError, View

ANSWER_SECONDS = 120
"""How long a node may take to answer. Its first search may have to compile the kernels."""
_RETRIES = 2
_SOURCES_TO_PROBE = 100


def connect(address: str, folder: Folder, settings: Settings | None) -> "Cluster":
    session.join(address)
    cluster = Cluster(folder)
    try:
        if settings:  # the model's name is random, so another index at the same path does not pass
            cluster.require_shared([str(folder.data / settings.model.name)], [])
    except BaseException:
        cluster.close()
        raise
    return cluster


@contextmanager
def _explaining(doing: str) -> Iterator[None]:
    from ray.exceptions import RayError

    try:
        yield
    except RayError as error:
        cause = getattr(error, "cause", None) or error
        if isinstance(cause, SnapspotError | OSError) and not isinstance(cause, RayError):
            raise cause from None
        raise ClusterError(f"the cluster failed to {doing}: {str(cause).strip().splitlines()[0]}") from error


class Cluster:
    def __init__(self, folder: Folder) -> None:
        self._ray = session.import_ray()
        self._folder = folder
        self._lock = threading.Lock()
        self.shards: dict[str, Any] = {}
        """The actors, by the id of the node that each was meant for. They start at the first search."""
        self._is_open = True

    def close(self) -> None:
        with self._lock:
            if self._is_open:
                self._is_open = False
                for shard in self.shards.values():
                    self._ray.kill(shard)
                session.leave()

    def _nodes(self) -> list[dict[str, Any]]:
        if not self._is_open:
            raise ClusterError("the index has been closed, and has left the cluster")
        nodes = [node for node in self._ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        if not nodes:
            raise ClusterError("the cluster has no node with a CPU to work on")
        return nodes

    def _on(self, node_id: str, soft: bool) -> Any:
        return self._ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(node_id, soft=soft)

    def require_shared(self, readable: list[str], writable: list[str]) -> None:
        nodes, probe = self._nodes(), self._ray.remote(remote.unreachable)
        with _explaining("start (each node needs this release of snapspot)"):
            options = [probe.options(num_cpus=0, scheduling_strategy=self._on(node["NodeID"], False)) for node in nodes]
            answers = self._ray.get([task.remote(readable, writable) for task in options], timeout=ANSWER_SECONDS)
        for node, paths in zip(nodes, answers, strict=True):
            if paths:
                raise ClusterError(
                    f"the node {node['NodeManagerAddress']} cannot use {paths[0]}: every node must have the index and "
                    "the files to add on shared storage, at the same paths and as the same user"
                )

    def crew(self, method: Method[Any], sources: Sequence[Source], jobs: int) -> Crew:
        marker = self._folder.data / f"{secrets.token_hex(8)}.probe"
        marker.touch()
        try:
            sample = sources[:: -(-len(sources) // _SOURCES_TO_PROBE)]
            self.require_shared([str(marker), *(source.path for source in sample)], [str(self._folder.data)])
        finally:
            marker.unlink()
        return _Tasks(self._ray, method, max(1, int(sum(node["Resources"]["CPU"] for node in self._nodes()))))

    def search(self, view: View, segments: Sequence[Segment], query: Arrays) -> list[Arrays]:
        """Every segment's result or an error, since a search that missed a shard could give a false `not_found`."""
        shards, files = self._running_shards(), view.snapshot.segments
        shares = dict(zip(shards, _share_out([len(segment.sheets) for segment in segments], len(shards)), strict=True))
        masks = [None if segment.wanted.all() else np.packbits(segment.wanted) for segment in segments]
        results: dict[int, Arrays] = {}
        with _explaining("search a shard, which is being restarted"):
            calls = {
                node: shards[node].search.remote(
                    view.snapshot.settings, [(files[i].stored, masks[i]) for i in share], query
                )
                for node, share in shares.items()
                if share
            }
            for node, call in calls.items():
                try:
                    found = self._ray.get(call, timeout=ANSWER_SECONDS)
                except (self._ray.exceptions.ActorDiedError, self._ray.exceptions.GetTimeoutError):
                    self._replace_shard(node, shards[node])
                    raise
                if isinstance(found, DamageError):
                    raise OutdatedError(f"a shard cannot open the index: {found.name} {found.cause}")
                results.update(zip(shares[node], map(remote.writable, found), strict=True))
        return [results[i] for i in range(len(segments))]

    def _running_shards(self) -> dict[str, Any]:
        with self._lock:
            if not self.shards or not self._is_open:
                self._threads = {node["NodeID"]: max(1, int(node["Resources"]["CPU"])) for node in self._nodes()}
                self.shards = {node_id: self._start_shard(node_id) for node_id in self._threads}
            return dict(self.shards)

    def _start_shard(self, node_id: str) -> Any:
        """Ray restarts it, on another node if need be. It reserves no CPU, so that an `add` can run beside it."""
        options = {"max_restarts": -1, "max_concurrency": self._threads[node_id], "num_cpus": 0}
        actor = self._ray.remote(remote.Shard).options(scheduling_strategy=self._on(node_id, True), **options)
        return actor.remote(self._folder.data)

    def _replace_shard(self, node_id: str, lost: Any) -> None:
        """For one that Ray has given up on, or that is stuck."""
        with self._lock:
            if self._is_open and self.shards[node_id] is lost:
                self._ray.kill(lost)
                self.shards[node_id] = self._start_shard(node_id)


def _share_out(sizes: Sequence[int], shards: int) -> list[list[int]]:
    """Largest first, each to the shard with least so far. So the large segments stay put as small ones come and go."""
    shares: list[list[int]] = [[] for _ in range(shards)]
    loads = [0] * shards
    for i in sorted(range(len(sizes)), key=lambda i: -sizes[i]):
        lightest = loads.index(min(loads))
        shares[lightest].append(i)
        loads[lightest] += sizes[i]
    return shares


class _Tasks:
    """A crew. Its tasks change nothing but new files under random names, so Ray may run one twice."""

    def __init__(self, ray: Any, method: Method[Any], size: int) -> None:
        self.size = size
        self._ray = ray
        self._method = ray.put(method)
        self._read = ray.remote(remote.read).options(max_retries=_RETRIES)
        self._build = ray.remote(remote.build).options(max_retries=_RETRIES, num_cpus=0)  # not queued behind the reads
        self._running: dict[Future[Chunk | Exception], Any] = {}

    def read(self, task: Task) -> Future[Chunk | Exception]:
        outcome: Future[Chunk | Exception] = Future()
        outcome.set_running_or_notify_cancel()

        def settle(call: Future[Any]) -> None:
            self._running.pop(outcome, None)
            try:
                with _explaining("read a file"):
                    crashed = isinstance(call.exception(), self._ray.exceptions.WorkerCrashedError)
                    outcome.set_result(MediaError("the renderer crashed or hung on it") if crashed else call.result())
            except BaseException as error:
                outcome.set_exception(error)

        call = self._running[outcome] = self._read.remote(self._method, task)
        call.future().add_done_callback(settle)
        return outcome

    def build(self, method: Method[Any], folder: Path, sheets: Sequence[Numbered]) -> StoredFile:
        with _explaining("build a segment"):
            return cast(StoredFile, self._ray.get(self._build.remote(method, folder, sheets)))

    def close(self) -> None:
        for call in list(self._running.values()):
            self._ray.cancel(call)
