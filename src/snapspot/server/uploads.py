"""Uploaded files on their way into the index, and the writes that take them."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

from snapspot.errors import MediaError, StoreError, UsageError
from snapspot.items import normal_text
from snapspot.results import Event, OnEvent, Progress
from snapspot.server import schemas
from snapspot.server.service import Service
from snapspot.server.views import file_name, without_paths

Result = TypeVar("Result")


@dataclass(frozen=True)
class Upload:
    name: str
    """As the client calls it, without folders."""
    path: Path


@contextmanager
def staged(files: Sequence[UploadFile]) -> Iterator[list[Upload]]:
    """The files on disk, under names of our own making, until the block ends."""
    with tempfile.TemporaryDirectory(prefix="snapspot-upload-", ignore_cleanup_errors=True) as folder:
        uploads = []
        for number, file in enumerate(files):
            name = normal_text(file_name(file.filename or "")) or "upload"
            uploads.append(Upload(name, Path(folder, f"{number}.upload")))
            with uploads[-1].path.open("wb") as copy:
                shutil.copyfileobj(file.file, copy)
        try:
            yield uploads
        except (MediaError, UsageError) as error:
            raise type(error)(in_client_terms(str(error), uploads)) from None


def in_client_terms(message: str, uploads: Sequence[Upload]) -> str:
    """`message` with the client's names for its files in place of ours."""
    if not uploads:
        return message
    message = without_paths(message, uploads[0].path.parent)
    for upload in reversed(uploads):  # 11.upload before 1.upload
        message = message.replace(upload.path.name, upload.name)
    return message


async def write(service: Service, name: str, change: Callable[[OnEvent], Result]) -> Result:
    """Runs a change in its turn, and publishes its progress. It is finished even if the client goes away."""

    def on_event(event: Event) -> None:
        if isinstance(event, Progress):
            service.progress = schemas.Progress(name=name, done=event.done, total=event.total, unit=event.unit)

    def work() -> Result:
        service.progress = schemas.Progress(name=name)
        try:
            return change(on_event)
        except StoreError as error:  # a full disk or a read-only index, which the owner can mend
            raise HTTPException(500, without_paths(str(error), service.index.path)) from error
        finally:
            service.progress = schemas.Progress()

    return await service.writes.run(work)
