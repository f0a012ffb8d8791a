"""What one request asks of the index. A worker process may run it, so nothing here imports the web framework."""

from typing import Any

from snapspot.answer import Answer
from snapspot.errors import MediaError
from snapspot.index import Index
from snapspot.live import Stream
from snapspot.media import files
from snapspot.media.photo import Photo, open_photo

MAX_VISITOR_PIXELS = 64_000_000


def at_photo(content: bytes, is_visitor: bool, options: dict[str, Any], index: Index) -> Answer:
    return index.find(_open(content, is_visitor), **options)


def at_frame(content: bytes, is_visitor: bool, stream: Stream, index: Index) -> tuple[Answer, Stream]:
    """Gives the stream back, since a worker changes only its own copy."""
    return stream.update(index, _open(content, is_visitor)), stream


def _open(content: bytes, is_visitor: bool) -> Photo:
    if not is_visitor:
        return open_photo(content)
    if files.still_kind(content[: files.HEAD_BYTES]) == "PDF":
        raise MediaError("send a picture, not a PDF")  # strangers do not get to run the renderer
    return open_photo(content, max_pixels=MAX_VISITOR_PIXELS)
