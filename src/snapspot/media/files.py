"""Opens a file and tells its kind from its first bytes, whatever its name says."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Literal, TypeAlias

from snapspot.errors import MediaError
from snapspot.media.limits import check_bytes

Kind: TypeAlias = Literal["JPEG", "PNG", "HEIC", "AVIF", "WEBP", "TIFF", "BMP", "GIF", "PDF", "video"]
FilePath: TypeAlias = str | os.PathLike[str]

HEAD_BYTES = 1024
"""A PDF may start anywhere in its first kilobyte."""

_SIGNATURES: dict[Kind, tuple[bytes, ...]] = {
    "JPEG": (b"\xff\xd8\xff",),
    "PNG": (b"\x89PNG\r\n\x1a\n",),
    "TIFF": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "GIF": (b"GIF87a", b"GIF89a"),
    "video": (b"\x1a\x45\xdf\xa3",),
}
_BRANDS: dict[Kind, set[bytes]] = {
    "AVIF": {b"avif", b"avis"},
    "HEIC": {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"},
}


def kind_of(head: bytes) -> Kind | None:
    """The kind of a file that starts with `head`, or None if snapspot reads no such files."""
    for kind, signatures in _SIGNATURES.items():
        if head.startswith(signatures):
            return kind
    if head[4:8] == b"ftyp":
        brands = {head[at : at + 4] for at in range(8, min(int.from_bytes(head[:4]), HEAD_BYTES), 4)}
        if brands & {b"M4A ", b"M4B ", b"crx "}:  # Sound and camera raw files share the container.
            return None
        return next((kind for kind, known in _BRANDS.items() if brands & known), "video")
    if head[4:8] in (b"moov", b"mdat", b"wide") and head[0] < 32:
        return "video"
    if head.startswith(b"RIFF"):
        return "WEBP" if head[8:12] == b"WEBP" else "video" if head[8:12] == b"AVI " else None
    if head.startswith(b"BM") and head[15:18] == b"\0\0\0":
        return "BMP"
    return "PDF" if b"%PDF-" in head[:HEAD_BYTES] else None


def still_kind(head: bytes) -> Kind:
    """The same for what has to be a picture or a PDF."""
    if not head:
        raise MediaError("the file is empty")
    kind = kind_of(head)
    if kind == "video":
        raise MediaError("this is a video, not a picture or a PDF")
    if kind is None:
        raise MediaError("not a JPEG, PNG, HEIC, AVIF, WebP, TIFF, BMP, GIF or PDF file")
    return kind


def read_head(path: FilePath) -> bytes:
    with reading(), open_file(path) as file:
        return file.read(HEAD_BYTES)


def is_regular(path: FilePath) -> bool:
    """False for a pipe, which can be read once only and may wait for ever."""
    with reading():
        return stat.S_ISREG(os.stat(path).st_mode)  # noqa: PTH116


def open_file(path: FilePath) -> IO[bytes]:
    with reading():
        return open(path, "rb")  # noqa: PTH123


def read_whole(file: IO[bytes]) -> bytes:
    """All of a file that can seek."""
    with reading():
        size = file.seek(0, os.SEEK_END)
        check_bytes(size)
        file.seek(0)
        return file.read(size)


def read_stream(stream: IO[bytes]) -> bytes:
    """The rest of a stream of unknown length."""
    chunks, size = [], 0
    with reading():
        while chunk := stream.read(1 << 20):
            if not isinstance(chunk, bytes):
                raise MediaError('the file is open as text: open it with mode "rb"')
            chunks.append(chunk)
            check_bytes(size := size + len(chunk))
    return b"".join(chunks)


@contextmanager
def reading() -> Iterator[None]:
    """Turns the system's refusals into a MediaError."""
    try:
        yield
    except FileNotFoundError as error:
        raise MediaError("no such file") from error
    except IsADirectoryError as error:
        raise MediaError("this is a folder, not a file") from error
    except PermissionError as error:
        raise MediaError("permission denied: the file is locked or belongs to someone else") from error
    except (OSError, ValueError) as error:
        raise MediaError(f"the file cannot be read: {getattr(error, 'strerror', None) or error}") from error
