"""A reference file as a sequence of sheets."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Protocol, TypeAlias

from snapspot.arrays import Pixels
from snapspot.errors import MediaError
from snapspot.media import files, raster
from snapspot.media.jpeg import Jpeg
from snapspot.media.photo import Photo, TiffPages, read_picture

if TYPE_CHECKING:
    from snapspot.media.pdf import Page

SideFor: TypeAlias = Callable[[float, bool], int]
"""From a sheet's longer side in points or pixels, and whether it is a PDF's, to the pixels wanted along it."""


@dataclass(frozen=True)
class Sheet:
    pixels: Pixels
    """Upright and on white; grey if the sheet has no colour, else RGB."""
    page: int | None = None
    label: str | None = None
    text: bytes | None = None
    """Its visible words and links, for `text.text_in`."""


class Document(Protocol):
    is_pdf: bool
    protected: bool
    """Whether it took a password to open."""

    def __len__(self) -> int: ...

    def sheet(self, position: int, side_for: SideFor, with_text: bool = True) -> Sheet:
        """The sheet at `position`, from 0."""


@contextmanager
def open_document(path: files.FilePath, password: str | None = None) -> Iterator[Document]:
    """Reads little more than the header. A MediaError, here or from `sheet`, gives the cause without the name."""
    if not files.is_regular(path):
        raise MediaError("not an ordinary file")
    kind = files.still_kind(files.read_head(path))
    if kind != "PDF":
        with files.open_file(path) as file:
            yield _Pictures(file, kind)
        return
    with closing(_PdfPages(Path(path), password)) as document:
        yield document


class _Pictures:
    is_pdf = protected = False

    def __init__(self, file: IO[bytes], kind: files.Kind) -> None:
        self._file, self._kind = file, kind
        self._tiff = TiffPages(file) if kind == "TIFF" else None

    def __len__(self) -> int:
        return 1 if self._tiff is None else len(self._tiff)

    def sheet(self, position: int, side_for: SideFor, with_text: bool = True) -> Sheet:
        page, photo = (None, read_picture(self._file, self._kind)) if self._tiff is None else self._tiff.page(position)
        return Sheet(photo.exactly(side_for(max(photo.size), False)), page)


class _PdfPages:
    is_pdf = True

    def __init__(self, path: Path, password: str | None) -> None:
        from snapspot.media.pdf import LOCK, Pdf

        self._lock, self._path = LOCK, path
        self._is_unaltered: bool | None = None
        with self._lock:
            self._pdf = Pdf(path, password)
        self.protected = self._pdf.protected

    def __len__(self) -> int:
        return self._pdf.length

    def sheet(self, position: int, side_for: SideFor, with_text: bool = True) -> Sheet:
        with self._lock, self._pdf.page(position) as page:
            side = side_for(max(page.size), True)
            if (pixels := self._as_scanned(page, side)) is None:
                pixels = page.render(side)
            text = None
            if with_text:
                from snapspot.media.pdf_text import packed_text

                text = packed_text(page, pixels)
            return Sheet(pixels, position + 1, self._pdf.label(position), text)

    def _as_scanned(self, page: "Page", side: int) -> Pixels | None:
        """The page straight from its JPEG, if it is only that, in the page's proportions and with pixels enough."""
        from snapspot.media import scans

        if not (scan := scans.scan_of(page)):
            return None
        if self._is_unaltered is None:
            self._is_unaltered = scans.shows_jpegs_unaltered(self._path)
        with suppress(MediaError):  # the renderer shows what it can of a damaged one
            photo, size = Photo(Jpeg(scan[0]), scan[1]), raster.scaled_size(page.size, side)
            is_stretched = math.dist(raster.scaled_size(photo.size, side), size) > 2
            if self._is_unaltered and max(photo.size) >= side and not is_stretched:
                return raster.grey_if_colourless(raster.fit(photo.exactly(side), size))
        return None

    def close(self) -> None:
        with self._lock:
            self._pdf.close()
