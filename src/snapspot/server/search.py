"""Routes that answer photos and camera frames."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Query, Request, WebSocket, WebSocketDisconnect
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse

from snapspot.answer import Answer
from snapspot.cli.options import key_values
from snapspot.errors import MediaError
from snapspot.index import Index
from snapspot.live import Stream
from snapspot.server import looking, schemas
from snapspot.server.failures import as_http, failure_body
from snapspot.server.service import Service, ServiceOf
from snapspot.server.views import file_name, owner_view, visitor_view

Given = TypeVar("Given")
Result = TypeVar("Result")

IDLE_SECONDS = 60

router = APIRouter(prefix="/v1", tags=["search"])

_BINARY = {"type": "string", "format": "binary"}
_PHOTO_BODY = {
    "required": True,
    "content": {
        "application/octet-stream": {"schema": _BINARY},
        "multipart/form-data": {"schema": {"type": "object", "properties": {"photo": _BINARY}, "required": ["photo"]}},
    },
}


@dataclass(frozen=True)
class Search:
    """One client's options, and what that client may do and see."""

    service: Service
    visitor: str | None
    options: dict[str, Any]

    async def run(self, look: Callable[[bytes, bool, Given, Index], Result], content: bytes, given: Given) -> Result:
        is_visitor = self.visitor is not None
        work = partial(look, content, is_visitor, given)
        return await self.service.searches.run(partial(self.service.searchers.run, work), is_visitor)

    def view(self, kind: str, answer: Answer) -> dict[str, Any]:
        self.service.metrics.count_answer(kind, answer)
        return owner_view(answer) if self.visitor is None else visitor_view(answer, self.service.settings.is_public)


async def _search(
    connection: HTTPConnection,
    service: ServiceOf,
    top: Annotated[int | None, Query(ge=1, le=1000, description="At most this many matches.")] = None,
    where: Annotated[list[str] | None, Query(description="KEY=VALUE: only items with this metadata.")] = None,
    text: Annotated[bool, Query(description="Also give the PDF's words and links in view.")] = False,
) -> Search:
    visitor, wanted = connection.state.visitor, key_values("where", where)
    # Filtering by a key would reveal its values, one guess at a time.
    if visitor is not None and (text or not all(map(service.settings.is_public, wanted))):
        raise HTTPException(403, "text, and filters on metadata that is not public, need the token")
    return Search(service, visitor, {"top": top, "where": wanted or None, "text": text})


SearchOf = Annotated[Search, Depends(_search)]


@router.post("/find", response_model=schemas.Answer, openapi_extra={"requestBody": _PHOTO_BODY})
async def find(request: Request, search: SearchOf) -> JSONResponse:
    """Answers one photo, sent as the body or as the multipart field `photo`. It is not kept."""
    name, content = await _photo_in(request)
    answer = await search.run(looking.at_photo, content, search.options | {"name": name})
    return JSONResponse(search.view("photo", answer))


async def _photo_in(request: Request) -> tuple[str, bytes]:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return "photo", await request.body()
    async with request.form(max_files=1, max_fields=16) as form:
        photo = form.get("photo")
        if not isinstance(photo, UploadFile):
            raise HTTPException(422, "the form has no file in the field 'photo'")
        return file_name(photo.filename or "photo"), await photo.read()


@router.websocket("/live")
async def live(socket: WebSocket, search: SearchOf) -> None:
    """Each binary message is a frame, and gets one JSON message back."""
    stream = Stream(**search.options)
    await socket.accept()
    with suppress(WebSocketDisconnect):
        while True:
            try:
                async with asyncio.timeout(IDLE_SECONDS):
                    message = await socket.receive()
            except TimeoutError:
                return await socket.close(reason="no frames")
            if message["type"] == "websocket.disconnect":
                return
            reply, stream = await _answer_frame(search, stream, message.get("bytes"))
            await socket.send_json(reply)


async def _answer_frame(search: Search, stream: Stream, frame: bytes | None) -> tuple[dict[str, Any], Stream]:
    # A camera waits for its answer, so a late one is all it takes to slow it down.
    while search.visitor is not None and (wait := search.service.visitors.take_turn(search.visitor)):
        await asyncio.sleep(wait)
    try:
        if frame is None:
            raise MediaError("send each frame as a binary message")
        answer, stream = await search.run(looking.at_frame, frame, stream)
        return search.view("frame", answer), stream
    except Exception as error:
        failure = as_http(error)
        return {**failure_body(failure), "code": failure.status_code}, stream
