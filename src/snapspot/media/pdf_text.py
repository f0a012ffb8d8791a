"""The words and links that a PDF's page shows. What it hides is dropped here, and never reaches the index.

The rendered page is the judge, so it makes no difference whether the cover is a shape, a picture, an annotation or
part of a scan.
"""

import ctypes
import re
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import cv2
import numpy as np
import pypdfium2.raw as raw

from snapspot.answer import Link
from snapspot.arrays import Array, Pixels
from snapspot.media import glyphs
from snapspot.media.bidi import in_logical_order
from snapspot.media.pdf import Page
from snapspot.media.raster import to_grey
from snapspot.media.text import pack

_LEGIBLE = 5
"""The height of capitals in pixels, below which a page is rendered again to judge its text."""
_LARGEST_RENDER = 4000
_LABELLED_ANNOTATIONS = (raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_SQUARE, raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_WIDGET)
_TYPED_FIELDS = (raw.FPDF_FORMFIELD_TEXTFIELD, raw.FPDF_FORMFIELD_COMBOBOX)
_SHAPED_LETTERS = re.compile("[\ufb00-\ufdf9\ufe80-\ufefc]")
"""Ligatures and Arabic's joined forms, which no search for the word would find."""

# With plain numbers for arguments, a compiled loop can call these.
_address = ctypes.c_ssize_t
_GET_CODE = ctypes.cast(raw.FPDFText_GetUnicode, ctypes.CFUNCTYPE(ctypes.c_uint, _address, ctypes.c_int))
_GET_ANGLE = ctypes.cast(raw.FPDFText_GetCharAngle, ctypes.CFUNCTYPE(ctypes.c_float, _address, ctypes.c_int))
_GET_BOX = ctypes.cast(raw.FPDFText_GetCharBox, ctypes.CFUNCTYPE(ctypes.c_int, _address, ctypes.c_int, *[_address] * 4))


def packed_text(page: Page, pixels: Pixels) -> bytes | None:
    """For `text.text_in`, given the page as rendered; None if it shows neither words nor links."""
    with closing(_Characters(page, pixels)) as characters:
        characters.find_hidden()
        links = sorted(set(_links(page, characters)), key=lambda link: (round(link.box[1], 2), link.box[0], link.url))
    parts = [characters.shown(), *_field_entries(page, characters)]
    codes, runs, turns, sums, run_of = glyphs.join(*map(np.concatenate, zip(*parts, strict=True)))
    if not len(codes) and not links:
        return None
    axes = turns[run_of] % 2
    centres = sums[np.arange(len(sums)), axes] / sums[:, 2]
    starts, ends = runs[run_of, axes], runs[run_of, axes + 2]
    places = np.rint(255 * (centres - starts) / np.maximum(ends - starts, 1e-3)).clip(0, 255)
    # PDFium gives a character outside the basic plane whole, or as two halves.
    text = (
        codes.tobytes().decode("utf-32", "surrogatepass").encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )
    text = _SHAPED_LETTERS.sub(lambda shaped: unicodedata.normalize("NFKC", shaped[0]).replace(" ", ""), text)
    return pack(text, runs / characters.extent, turns, places, links, page.size[0] / page.size[1])


class _Characters:
    def __init__(self, page: Page, pixels: Pixels) -> None:
        self._page, self._text = page, raw.FPDFText_LoadPage(page.handle)
        self._read(pixels)
        sizes = self.sizes[self.codes > 32]
        side = max(pixels.shape)
        if side < _LARGEST_RENDER and np.count_nonzero(sizes < _LEGIBLE) > len(sizes) / 2:
            needed = side * 1.4 * _LEGIBLE / max(float(np.median(sizes)), 0.01)
            self._read(page.render(round(min(needed, _LARGEST_RENDER))))

    def _read(self, pixels: Pixels) -> None:
        self._pixels, self.extent = pixels.reshape(*pixels.shape[:2], -1), np.array(pixels.shape[1::-1] * 2)
        self.to_pixels = np.diag([*self.extent[:2], 1]) @ self._page.to_fractions
        count = max(0, raw.FPDFText_CountChars(self._text))
        self.codes, self.boxes, self.turns = glyphs.read(
            _address_of(self._text), count, _GET_CODE, _GET_BOX, _GET_ANGLE, self.to_pixels
        )
        self.sizes = glyphs.type_sizes(self.codes, self.boxes)
        self._centres = (self.boxes[:, :2] + self.boxes[:, 2:]) / 2

    def close(self) -> None:
        raw.FPDFText_ClosePage(self._text)

    def find_hidden(self) -> None:
        looks = glyphs.looks(self._pixels, self.codes, self.boxes, self.sizes)
        self.hidden = looks == glyphs.HIDDEN
        for index in np.flatnonzero(looks == glyphs.ON_BLACK).tolist():
            self.hidden[index] = not self._is_light(index)
        self._hide_under_shapes()
        self._hide_under_annotations()

    def shown(self) -> tuple[Array, Array, Array, Array]:
        """The arguments of `glyphs.join`, with a space for whatever is hidden."""
        return in_logical_order(np.where(self.hidden, np.uint32(32), self.codes), self.boxes, self.turns, self.sizes)

    def hides(self, box: Array) -> bool:
        """Whether any word in the box is hidden or, where there are none, it is solid black."""
        under = self.within(box)
        return bool(self.hidden[under].any()) if len(under) else self.is_mostly(box, 0, share=0.95)

    def _is_light(self, index: int) -> bool:
        """Light type on a dark ground is there to be read."""
        colour = [ctypes.c_uint() for _ in range(4)]
        raw.FPDFText_GetFillColor(self._text, index, *colour)
        return _tone(colour) > glyphs.DARK

    def _hide_under_shapes(self) -> None:
        """A box that bears a label is not plain, so go by the order of painting: it hides what came before it."""
        order: dict[int, int] = {}
        edges, colour = [ctypes.c_float() for _ in range(4)], [ctypes.c_uint() for _ in range(4)]
        fills, strokes = ctypes.c_int(), ctypes.c_int()
        for place, part in enumerate(self._page.objects):
            if part.kind != raw.FPDF_PAGEOBJ_PATH:
                continue
            raw.FPDFPageObj_GetBounds(part.handle, *edges)
            left, bottom, right, top = (edge.value for edge in edges)
            if part.to_page is None and min(right - left, top - bottom) < 3:
                continue
            raw.FPDFPath_GetDrawMode(part.handle, fills, strokes)
            if not fills.value or raw.FPDFPageObj_HasTransparency(part.handle):
                continue
            box = self.box_of(left, bottom, right, top, part.to_page)
            under = self.within(box)
            if not len(under) or not raw.FPDFPageObj_GetFillColor(part.handle, *colour):
                continue
            order = order or {_address_of(other.handle): at for at, other in enumerate(self._page.objects)}
            owners = (_address_of(raw.FPDFText_GetTextObject(self._text, index)) for index in under.tolist())
            earlier = under[[order.get(owner, place) < place for owner in owners]]
            if len(earlier) and self.is_mostly(box, _tone(colour)):
                self.hidden[earlier] = True

    def _hide_under_annotations(self) -> None:
        for annotation in self._page.annotations():
            kind, rectangle = raw.FPDFAnnot_GetSubtype(annotation), raw.FS_RECTF()
            if kind in (*_LABELLED_ANNOTATIONS, raw.FPDF_ANNOT_REDACT) and raw.FPDFAnnot_GetRect(annotation, rectangle):
                box = self.box_of(rectangle.left, rectangle.bottom, rectangle.right, rectangle.top)
                if kind == raw.FPDF_ANNOT_REDACT or self.is_mostly(box, 0):
                    self.hidden[self.within(box)] = True

    def box_of(self, left: float, bottom: float, right: float, top: float, to_page: Array | None = None) -> Array:
        matrix = self.to_pixels if to_page is None else self.to_pixels @ to_page
        corners = matrix[:2] @ [[left, right, left, right], [bottom, bottom, top, top], [1, 1, 1, 1]]
        return np.concatenate([corners.min(axis=1), corners.max(axis=1)])

    def within(self, box: Array) -> Array:
        x, y = self._centres.T
        return np.flatnonzero((x >= box[0]) & (x <= box[2]) & (y >= box[1]) & (y <= box[3]) & (self.codes > 32))

    def is_mostly(self, box: Array, tone: float, share: float = 0.6) -> bool:
        pixels = self._crop(box)
        return bool(pixels.size and np.mean(abs(pixels - np.float32(tone)) < 48) > share)

    def shows_writing(self, box: Array) -> bool:
        """Whether there is ink inside a field's border, and no part of it is blacked out."""
        pixels = self._crop(box + np.array([2, 2, -2, -2]))
        if not pixels.size or np.ptp(pixels) < 48:
            return False
        side = int(np.clip(min(pixels.shape) // 2, 4, 7))
        return bool(cv2.dilate(pixels, np.ones((side, side), np.uint8)).min() > glyphs.DARK)

    def _crop(self, box: Array) -> Pixels:
        left, top, right, bottom = np.rint(box.clip(0, self.extent)).astype(int)
        crop = self._pixels[top:bottom, left:right]
        return to_grey(crop) if crop.size and crop.shape[2] == 3 else crop[..., 0]


def _address_of(handle: Any) -> int:
    return ctypes.addressof(handle.contents) if handle else 0


def _tone(colour: list[ctypes.c_uint]) -> float:
    return 0.299 * colour[0].value + 0.587 * colour[1].value + 0.114 * colour[2].value


def _field_entries(page: Page, characters: _Characters) -> Iterator[tuple[Array, Array, Array, Array]]:
    """The codes, boxes, turns and sizes of what is typed into a form, which PDFium keeps apart from the page's text."""
    for field in page.annotations() if page.forms else ():
        if (
            raw.FPDFAnnot_GetFormFieldType(page.forms, field) not in _TYPED_FIELDS
            or raw.FPDFAnnot_GetFormFieldFlags(page.forms, field) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
            or raw.FPDFAnnot_GetFlags(field) & (raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW)
        ):
            continue
        buffer = (raw.FPDF_WCHAR * (raw.FPDFAnnot_GetFormFieldValue(page.forms, field, None, 0) // 2))()
        raw.FPDFAnnot_GetFormFieldValue(page.forms, field, buffer, ctypes.sizeof(buffer))
        value = " ".join(bytes(buffer)[:-2].decode("utf-16-le", "replace").split())
        edges = raw.FS_RECTF()
        if not value or not raw.FPDFAnnot_GetRect(field, edges):
            continue
        if not characters.shows_writing(characters.box_of(edges.left, edges.bottom, edges.right, edges.top)):
            continue
        # Where each letter lies is not known: they go evenly along the field's first line.
        top, size = edges.top - min((edges.top - edges.bottom) / 2, 10) + 4, 8
        step = min(0.6 * size, (edges.right - edges.left) / len(value))
        first = characters.box_of(edges.left, top - size, edges.left + step, top)
        boxes = first + np.arange(len(value))[:, None] * np.tile(step * characters.to_pixels[:2, 0], 2)
        turns = np.full(len(value), raw.FPDFPage_GetRotation(page.handle), np.uint8)
        sizes = np.full(len(value), max(first[2:] - first[:2]), np.float32)
        yield np.array([ord(letter) for letter in value], np.uint32), boxes.astype(np.float32), turns, sizes


def _links(page: Page, characters: _Characters) -> Iterator[Link]:
    """Links to the web. One on hidden words is as secret as they are."""
    position, link, rectangle = ctypes.c_int(), raw.FPDF_LINK(), raw.FS_RECTF()
    while raw.FPDFLink_Enumerate(page.handle, position, ctypes.byref(link)):
        action = raw.FPDFLink_GetAction(link)
        if not action or raw.FPDFAction_GetType(action) != raw.PDFACTION_URI:
            continue
        buffer = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(page.document, action, None, 0) + 1)
        raw.FPDFAction_GetURIPath(page.document, action, buffer, len(buffer))
        url = buffer.value.decode(errors="replace").strip()
        if not url.lower().startswith(("http://", "https://")) or not raw.FPDFLink_GetAnnotRect(link, rectangle):
            continue
        box = characters.box_of(rectangle.left, rectangle.bottom, rectangle.right, rectangle.top)
        if not characters.hides(box):
            left, top, right, bottom = (box / characters.extent).clip(0, 1).round(4).tolist()
            if left < right and top < bottom:
                yield Link(url, (left, top, right, bottom))
