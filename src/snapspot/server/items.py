"""Routes that list, show, add, change and remove items."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any, Literal

import cv2
from fastapi import APIRouter, Form, Header, Path, Query, Response, UploadFile
from pydantic import Json
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from snapspot.answer import Metadata
from snapspot.errors import UnknownItemError, UsageError
from snapspot.items import Item, checked_id, normal_text
from snapspot.results import OnEvent
from snapspot.server import schemas
from snapspot.server.service import ServiceOf
from snapspot.server.uploads import Upload, staged, write
from snapspot.server.views import file_name, item_view
from snapspot.vision.preview import shrink

router = APIRouter(prefix="/v1", tags=["items"])

ItemId = Annotated[str, Path(description="It may hold slashes.")]


@router.get("/items", response_model=schemas.ItemPage)
async def list_items(
    service: ServiceOf,
    after: Annotated[str | None, Query(description="Start after this id.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    contains: Annotated[str, Query(description="Only items with this in their id or metadata, in any case.")] = "",
) -> JSONResponse:
    """Items in order of id."""
    wanted = normal_text(contains).casefold()

    def is_wanted(item: Item) -> bool:
        return any(wanted in str(text).casefold() for text in (item.id, *item.metadata.values()))

    def page() -> JSONResponse:
        candidates = service.index.items(after=after, limit=None if wanted else limit + 1)
        found = list(islice(filter(is_wanted, candidates), limit + 1))
        following = found[limit - 1].id if len(found) > limit else None
        items = list(map(item_view, found[:limit]))
        return JSONResponse({"items": items, "next": following, "total": len(service.index)})

    return await service.reads.run(page)


@router.get("/items/{id:path}", response_model=schemas.Item)
async def show_item(service: ServiceOf, id: ItemId) -> JSONResponse:
    return JSONResponse(item_view(await service.reads.run(lambda: service.index.item(id))))


@router.put("/items/{id:path}", response_model=schemas.Item, responses={201: {"model": schemas.Item}})
async def put_item(
    service: ServiceOf,
    id: ItemId,
    file: list[UploadFile],
    metadata: Annotated[
        Json[schemas.MetadataBody] | None, Form(description="A JSON object of keys to set. The others stay.")
    ] = None,
    password: Annotated[str | None, Form(description="Of a protected PDF.")] = None,
    views: Annotated[
        Literal["append", "replace"] | None,
        Query(description="What to do with the views that the item has, when the upload leaves some out."),
    ] = None,
    if_none_match: Annotated[str | None, Header(description="With *, only if the id is new.")] = None,
) -> JSONResponse:
    """Adds or replaces an item, from one `file` for each view. It is searchable on return."""
    if not {".", ".."}.isdisjoint(checked_id(id).replace("\\", "/").split("/")) or id.startswith(("/", "\\")):
        raise UsageError("an id may not start with a slash, or have . or .. as a part")

    def put(on_event: OnEvent) -> JSONResponse:
        old = None
        with suppress(UnknownItemError):
            old = service.index.item(id)
        if old and if_none_match == "*":
            raise HTTPException(412, f"there is already an item '{id}'")
        with staged(file) as uploads:
            if old and views is None:
                _refuse_to_drop_views(old, uploads)
            item = service.index.put(
                id,
                [upload.path for upload in uploads],
                names=[upload.name for upload in uploads],
                metadata=None if metadata is None else _merged(old.metadata if old else {}, metadata),
                append=old is not None and views == "append",
                password=password,
                on_event=on_event,
            )
        return JSONResponse(item_view(item), 200 if old else 201)

    return await write(service, id, put)


@router.patch("/items/{id:path}", response_model=schemas.Item)
async def change_item(service: ServiceOf, id: ItemId, change: schemas.ItemChange) -> JSONResponse:
    """Changes metadata or spots, without redoing the pictures."""
    spots = None if change.spots is None else tuple(spot.as_rule() for spot in change.spots)

    def update(_: OnEvent) -> Item:
        metadata = None if change.metadata is None else _merged(service.index.item(id).metadata, change.metadata)
        return service.index.update(id, metadata=metadata, spots=spots)

    return JSONResponse(item_view(await write(service, id, update)))


@router.delete("/items/{id:path}", status_code=204)
async def remove_item(service: ServiceOf, id: ItemId) -> None:
    await write(service, id, lambda _: service.index.remove(id))


@router.get("/previews/{id:path}", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
async def show_preview(
    service: ServiceOf,
    id: ItemId,
    sheet: Annotated[int, Query(ge=1, le=schemas.LAST_SHEET)] = 1,
    side: Annotated[int, Query(ge=16, le=4096, description="The longer side at most, in pixels.")] = 1024,
) -> Response:
    """The index's own picture of a sheet."""

    def jpeg() -> bytes:
        pixels = cv2.cvtColor(shrink(service.index.preview(id, sheet), side), cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()

    return Response(await service.reads.run(jpeg), media_type="image/jpeg")


@router.get("/progress")
async def show_progress(service: ServiceOf) -> schemas.Progress:
    """How far the write under way has come."""
    return service.progress


def _merged(old: Metadata, changes: Metadata) -> dict[str, Any]:
    return {key: value for key, value in {**old, **changes}.items() if value is not None or key not in changes}


def _refuse_to_drop_views(old: Item, uploads: Sequence[Upload]) -> None:
    left_out = Counter(map(file_name, old.sources)) - Counter(upload.name for upload in uploads)
    if len(old.sources) > 1 and left_out:
        raise HTTPException(
            409, f"this would drop {', '.join(left_out)} from '{old.id}'; send them too, or ?views=append or replace"
        )
