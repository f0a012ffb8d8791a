"""What the routes share."""

from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from snapspot.index import Index
from snapspot.searchers import Searchers
from snapspot.server.limits import Capacity, Lane, VisitorLimits
from snapspot.server.metrics import Metrics
from snapspot.server.schemas import Progress
from snapspot.server.settings import MEGABYTE, Settings
from snapspot.server.tokens import Keys


class Service:
    def __init__(self, index: Index, settings: Settings) -> None:
        self.index = index
        self.settings = settings
        self.keys = Keys(settings.token)
        self.visitors = VisitorLimits(settings.public_rate)
        self.searches = Lane("search", settings.jobs, places=32 + 8 * settings.jobs, longest_wait=5)
        self.searchers = Searchers(index, settings.jobs)
        self.reads = Lane("read", 2, places=256, longest_wait=10)
        self.writes = Lane("write", 1, places=32)
        self.surveys = Lane("survey", 1, places=4)
        """For work that reads the whole collection."""
        self.lanes = self.searches, self.reads, self.writes, self.surveys
        self.photo_bytes = Capacity(512 * MEGABYTE)
        self.cameras = Capacity(256)
        self.metrics = Metrics(index, self.lanes)
        self.progress = Progress()
        """Of the write under way."""


async def _service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


ServiceOf = Annotated[Service, Depends(_service)]
