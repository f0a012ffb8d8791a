"""PDF pages as a viewer displays them, through PDFium. Callers hold `LOCK`."""

import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from snapspot.arrays import Array, Pixels
from snapspot.errors import MediaError, TooLargeError
from snapspot.media.files import open_file, reading
from snapspot.media.limits import MAX_PIXELS, MAX_SIDE, check_pages, check_picture
from snapspot.media.raster import grey_if_colourless, scaled_size

LOCK = threading.RLock()
"""PDFium is not thread-safe, even across documents."""

_RENDER_FLAGS = raw.FPDF_ANNOT | raw.FPDF_RENDER_LIMITEDIMAGECACHE
_TAIL_BYTES = 1 << 17
"""Some programs pad a PDF, or append a signature to it."""
_PAGES_BETWEEN_REOPENING = 500
"""PDFium keeps every object that it has parsed until the document is closed."""


class PageObject(NamedTuple):
    handle: Any
    kind: int
    to_page: Array | None
    """For an object inside a form XObject, the matrix from its coordinates to the page's."""


class Pdf:
    def __init__(self, source: Path | bytes, password: str | None = None) -> None:
        self._source = source
        _check_end(source)
        self._document, self._password = _unlock(source, password)
        self._pages_read = 0
        self.protected = bool(self._password)
        """Whether it takes a password to open. One that only forbids printing or copying does not count."""
        self.length = len(self._document)
        try:
            check_pages(self.length)
        except TooLargeError:
            self.close()
            raise

    def close(self) -> None:
        self._document.close()

    def label(self, position: int) -> str | None:
        return self._document.get_page_label(position) or None

    @contextmanager
    def page(self, position: int, max_pixels: int = MAX_PIXELS) -> Iterator["Page"]:
        self._pages_read += 1
        if self._pages_read % _PAGES_BETWEEN_REOPENING == 0:
            self.close()
            self._document, _ = _unlock(self._source, self._password)
        try:
            page = self._document[position]
        except pdfium.PdfiumError as error:
            raise MediaError(f"the PDF is truncated or damaged: page {position + 1} cannot be read") from error
        try:
            yield Page(page, self._document, max_pixels)
        finally:
            page.close()


def _check_end(source: Path | bytes) -> None:
    """PDFium opens what is left of a file that was cut short: some of its pages, or an earlier revision."""
    if isinstance(source, bytes):
        tail = source[-_TAIL_BYTES:]
    else:
        with reading(), open_file(source) as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            tail = file.read()
    end = max(map(tail.rfind, (b"%%EOF", b"startxref", b"trailer")))
    if end < 0 or b" obj" in tail[end:]:
        raise MediaError("the PDF is truncated or damaged: its end is missing")


def _unlock(source: Path | bytes, password: str | None) -> tuple[Any, str | None]:
    """Tries no password first: `--password` covers a whole folder, and must not shut out the files that need none."""
    for attempt in (None, password) if password else (None,):
        try:
            document = pdfium.PdfDocument(source, attempt)
        except (pdfium.PdfiumError, OSError, UnicodeError) as error:
            code = getattr(error, "err_code", None)
            if code == raw.FPDF_ERR_PASSWORD:
                continue
            if code == raw.FPDF_ERR_SECURITY:
                raise MediaError("the PDF is locked with a certificate or DRM, which cannot be opened") from error
            raise MediaError("the PDF is truncated or damaged, or has no pages") from error
        if document.get_formtype() != raw.FORMTYPE_NONE:
            document.init_forms()
            raw.FPDF_SetFormFieldHighlightAlpha(document.formenv, 0)  # The tint of a viewer's fields is not printed.
        return document, attempt
    raise MediaError("the PDF is locked: " + ("the password is wrong" if password else "it needs a password"))


class Page:
    """One page, with /Rotate and CropBox applied."""

    def __init__(self, page: Any, document: Any, max_pixels: int) -> None:
        self.handle, self.document, self.forms = page.raw, document.raw, document.formenv
        self.size: tuple[float, float] = page.get_size()
        if not max(self.size) <= MAX_SIDE:
            inches = " x ".join(f"{side / 72:,.0f}" for side in self.size)
            raise TooLargeError(f"the page is too large: {inches} inches, and the limit is {MAX_SIDE // 72:,} a side")
        self.objects = list(_objects(self.handle, raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject, None))
        for part in self.objects:
            if part.kind == raw.FPDF_PAGEOBJ_IMAGE:
                width, height = ctypes.c_uint(), ctypes.c_uint()
                raw.FPDFImageObj_GetImagePixelSize(part.handle, width, height)
                check_picture(width.value or 1, height.value or 1, max_pixels)

    def render(self, side: int) -> Pixels:
        """The page with its annotations and form fields, on white: in grey if it has no colour, else RGB."""
        width, height = scaled_size(self.size, side)
        # Without an alpha channel, the text in a form's fields gets the coloured fringes meant for a screen.
        layout, channels = (raw.FPDFBitmap_BGRA, 4) if self.forms else (raw.FPDFBitmap_BGR, 3)
        pixels: Pixels = np.full((height, width, channels), 255, np.uint8)
        bitmap = raw.FPDFBitmap_CreateEx(width, height, layout, pixels.ctypes.data, channels * width)
        raw.FPDF_RenderPageBitmap(bitmap, self.handle, 0, 0, width, height, 0, _RENDER_FLAGS)
        if self.forms:
            raw.FPDF_FFLDraw(self.forms, bitmap, self.handle, 0, 0, width, height, 0, _RENDER_FLAGS)
            pixels = cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR)
        raw.FPDFBitmap_Destroy(bitmap)
        pixels = grey_if_colourless(pixels)
        return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)  # PDFium is slower in RGB

    @cached_property
    def to_fractions(self) -> Array:
        """The 3 x 3 matrix from the PDF's coordinates to fractions of the displayed page."""
        x, y = ctypes.c_double(), ctypes.c_double()
        corners = []
        for across, down in ((0, 0), (1, 0), (0, 1)):
            raw.FPDF_DeviceToPage(self.handle, 0, 0, 1, 1, 0, across, down, x, y)
            corners.append((x.value, y.value, 1))
        return np.asarray([[0, 1, 0], [0, 0, 1], [1, 1, 1]] @ cv2.invert(np.array(corners).T)[1])

    def annotations(self) -> Iterator[Any]:
        for index in range(raw.FPDFPage_GetAnnotCount(self.handle)):
            if annotation := raw.FPDFPage_GetAnnot(self.handle, index):
                try:
                    yield annotation
                finally:
                    raw.FPDFPage_CloseAnnot(annotation)


def matrix_of(handle: Any, to_page: Array | None) -> Array:
    """From an object's own coordinates to the page's."""
    m = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(handle, m)
    matrix = np.array([[m.a, m.c, m.e], [m.b, m.d, m.f], [0, 0, 1]])
    return matrix if to_page is None else to_page @ matrix


def _objects(parent: Any, count: Any, child: Any, to_page: Array | None) -> Iterator[PageObject]:
    """In the order of painting. PDFium limits how deep forms nest."""
    for index in range(count(parent)):
        handle = child(parent, index)
        kind = raw.FPDFPageObj_GetType(handle)
        if kind == raw.FPDF_PAGEOBJ_FORM:
            yield from _objects(
                handle, raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject, matrix_of(handle, to_page)
            )
        else:
            yield PageObject(handle, kind, to_page)
