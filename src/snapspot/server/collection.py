"""Routes that work on the whole collection: catalogues, duplicates and sync."""

import io
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, File, Query, Response, UploadFile
from starlette.exceptions import HTTPException

from snapspot.catalog import write_catalog
from snapspot.errors import MediaError, UsageError
from snapspot.items import Item
from snapspot.results import AddReport, OnEvent, Problem
from snapspot.server import schemas
from snapspot.server.catalogs import apply_catalog
from snapspot.server.service import ServiceOf
from snapspot.server.uploads import in_client_terms, staged, write
from snapspot.server.views import file_name, without_paths

router = APIRouter(prefix="/v1", tags=["collection"])


@router.post("/catalog")
async def upload_catalog(
    service: ServiceOf,
    catalog: UploadFile,
    file: Annotated[list[UploadFile], File(default_factory=list, description="New files that its rows name.")],
) -> schemas.Report:
    """Applies a catalogue in CSV. Rows for files that are already in need no upload."""

    def apply(on_event: OnEvent) -> schemas.Report:
        with staged([catalog, *file]) as uploads:
            report = apply_catalog(service.index, uploads[0], uploads[1:], on_event)
            return _report(report, lambda text: in_client_terms(text, uploads))

    return await write(service, "catalog", apply)


@router.get("/catalog", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
async def export_catalog(service: ServiceOf) -> Response:
    """Every item's metadata and spots, as a catalogue in CSV."""

    def export() -> bytes:
        stream = io.StringIO()
        write_catalog(map(_without_server_paths, service.index.items()), stream)
        return stream.getvalue().encode("utf-8-sig")  # the mark tells spreadsheets that it is UTF-8

    headers = {"Content-Disposition": 'attachment; filename="catalogue.csv"'}
    return Response(await service.surveys.run(export), headers=headers, media_type="text/csv")


@router.get("/duplicates")
async def list_duplicates(service: ServiceOf) -> schemas.Duplicates:
    """Groups of sheets that a camera could not tell apart."""
    groups = [
        [schemas.Sheet(id=name.id, source=file_name(name.source), page=name.page, sheet=name.sheet) for name in group]
        for group in await service.surveys.run(service.index.duplicates)
    ]
    return schemas.Duplicates(groups=groups)


@router.post("/sync")
async def sync(
    service: ServiceOf,
    dry_run: Annotated[bool, Query(description="Only report the plan.")] = False,
    confirmed: Annotated[bool, Query(description="Go ahead even if most items would go.")] = False,
) -> schemas.Report:
    """Makes the index match the folder and catalogue that the server was started with."""
    source = service.settings.sync
    if source is None:
        raise HTTPException(409, "the server was started without --sync-folder")
    folders = [source.folder, *([source.catalog.parent] if source.catalog else [])]

    def run(on_event: OnEvent) -> schemas.Report:
        try:
            report = service.index.add(
                source.folder,
                catalog=source.catalog,
                prefix=source.prefix,
                exclude=source.exclude,
                sync=True,
                confirmed=confirmed,
                dry_run=dry_run,
                on_event=on_event,
            )
        except (MediaError, UsageError) as error:
            raise type(error)(without_paths(str(error), *folders)) from None
        return _report(report, lambda text: without_paths(text, *folders))

    return await write(service, "sync", run)


def _without_server_paths(item: Item) -> Item:
    """A default id is its file's path inside the folder that was added, which is where `add` will look for it."""
    names = [file_name(source) for source in item.sources]
    sources = tuple(item.id if item.id.endswith(f"/{name}") else name for name in names)
    return replace(item, source=sources[0], sources=sources)


def _report(report: AddReport, reword: Callable[[str], str]) -> schemas.Report:
    def problems(found: list[Problem]) -> list[dict[str, str]]:
        return [{"name": reword(problem.name), "cause": reword(problem.cause)} for problem in found]

    shown = {"skipped": problems(report.skipped), "warnings": problems(report.warnings)}
    return schemas.Report.model_validate(vars(report) | shown | {"unchanged": len(report.unchanged)})
