"""Prometheus metrics. No label holds an id or anything else that a client chooses."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from snapspot.answer import Answer
from snapspot.index import Index
from snapspot.server.limits import Lane

_SECONDS = (0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12)


class Metrics:
    def __init__(self, index: Index, lanes: Sequence[Lane]) -> None:
        self._index, self._lanes = index, lanes
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._responses = Counter("snapspot_responses", "HTTP responses.", ["code"], registry=registry)
        self._answers = Histogram(
            "snapspot_answer_seconds", "Time to answer.", ["kind", "status"], buckets=_SECONDS, registry=registry
        )
        self._items = Gauge("snapspot_items", "Items in the index.", registry=registry)
        self._work = Gauge("snapspot_work", "Work running or waiting.", ["lane"], registry=registry)

    def count_response(self, code: int) -> None:
        self._responses.labels(code).inc()

    def count_answer(self, kind: str, answer: Answer) -> None:
        self._answers.labels(kind, answer.status).observe(answer.ms / 1000)

    def render(self) -> bytes:
        self._items.set(len(self._index))
        for lane in self._lanes:
            self._work.labels(lane.name).set(lane.places.used)
        return generate_latest(self._registry)
