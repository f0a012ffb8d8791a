"""Bounds on the work that the server takes on. Past them it refuses at once. All of it runs on the event loop."""

import asyncio
import ipaddress
import math
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from starlette.exceptions import HTTPException

Result = TypeVar("Result")


def overloaded() -> HTTPException:
    return HTTPException(503, "the server is busy; try again in a moment", {"Retry-After": "1"})


class Capacity:
    """Something that requests hold a part of. Visitors get half at most, so that they cannot shut the owner out."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.used = 0

    def check(self, amount: int = 1, visitor: bool = False) -> None:
        if self.used + amount > (self.limit // 2 if visitor else self.limit):
            raise overloaded()

    @contextmanager
    def hold(self, amount: int = 1, visitor: bool = False) -> Iterator[None]:
        self.check(amount, visitor)
        self.used += amount
        try:
            yield
        finally:
            self.used -= amount


class Lane:
    """Threads for one kind of work, with a bounded queue, so that no kind waits behind another."""

    def __init__(self, name: str, threads: int, places: int, longest_wait: float | None = None) -> None:
        self.name = name
        self.places = Capacity(places)
        self._longest_wait = longest_wait
        self._threads = ThreadPoolExecutor(threads, f"snapspot-{name}")

    async def run(self, work: Callable[[], Result], visitor: bool = False) -> Result:
        with self.places.hold(visitor=visitor):
            waiting = [work]
            job = self._threads.submit(lambda: waiting[0]())
            answer = asyncio.wrap_future(job)
            await asyncio.wait([answer], timeout=self._longest_wait)
            if job.cancel():  # which fails once it has started
                waiting.clear()  # the job stays in the queue, and would keep its photo there
                raise overloaded()
            return await answer

    def finish(self) -> None:
        """Waits for the work that was accepted."""
        self._threads.shutdown()


class VisitorLimits:
    """Each visitor's rate (a token bucket, kept as the time at which it is full again) and open requests."""

    BURST_SECONDS = 3
    MOST_REMEMBERED = 100_000

    def __init__(self, rate: float) -> None:
        self._interval = 1 / rate
        self._most_open = max(4, math.ceil(rate))
        self._full_at: OrderedDict[str, float] = OrderedDict()
        self._open: Counter[str] = Counter()

    def take_turn(self, client: str) -> float:
        """Takes one of the client's turns and returns 0, or returns the seconds until there is one."""
        now = time.monotonic()
        full_at = max(self._full_at.pop(client, now), now)
        wait = max(0.0, full_at - now - self.BURST_SECONDS)
        self._full_at[client] = full_at if wait else full_at + self._interval
        if len(self._full_at) > self.MOST_REMEMBERED:
            self._full_at.popitem(last=False)
        return wait

    @contextmanager
    def admit(self, client: str) -> Iterator[None]:
        wait = 1.0 if self._open[client] >= self._most_open else self.take_turn(client)
        if wait:
            raise HTTPException(429, "too many requests; slow down", {"Retry-After": str(math.ceil(wait))})
        self._open[client] += 1
        try:
            yield
        finally:
            self._open[client] -= 1
            if not self._open[client]:
                del self._open[client]


def client_key(address: str) -> str:
    """What counts as one client: an IPv4 address, or an IPv6 /64, since one household holds all of that."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
