"""Routes that answer photos and camera frames."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, WebSocket, WebSocketDisconnect
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse

from snapspot.answer import Answer
from snapspot.cli.options import key_values
from snapspot.errors import MediaError
from snapspot.live import Tracker
from snapspot.media import files
from snapspot.media.photo import Photo, open_photo
from snapspot.server import schemas
from snapspot.server.failures import as_http, failure_body
from snapspot.server.service import Service, ServiceOf
from snapspot.server.views import file_name, owner_view, visitor_view

MAX_VISITOR_PIXELS = 64_000_000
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

    def open(self, content: bytes) -> Photo:
        if self.visitor is None:
            return open_photo(content)
        if files.still_kind(content[: files.HEAD_BYTES]) == "PDF":
            raise MediaError("send a picture, not a PDF")  # strangers do not get to run the renderer
        return open_photo(content, max_pixels=MAX_VISITOR_PIXELS)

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
    index = search.service.index
    answer = await search.service.searches.run(
        lambda: index.find(search.open(content), name=name, **search.options), search.visitor is not None
    )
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
    tracker = Tracker(search.service.index, **search.options)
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
            await socket.send_json(await _answer_frame(search, tracker, message.get("bytes")))


async def _answer_frame(search: Search, tracker: Tracker, frame: bytes | None) -> dict[str, Any]:
    def update(content: bytes) -> Answer:
        return tracker.update(search.open(content))

    # A camera waits for its answer, so a late one is all it takes to slow it down.
    while search.visitor is not None and (wait := search.service.visitors.take_turn(search.visitor)):
        await asyncio.sleep(wait)
    try:
        if frame is None:
            raise MediaError("send each frame as a binary message")
        answer = await search.service.searches.run(partial(update, frame), search.visitor is not None)
        return search.view("frame", answer)
    except Exception as error:
        failure = as_http(error)
        return {**failure_body(failure), "code": failure.status_code}
