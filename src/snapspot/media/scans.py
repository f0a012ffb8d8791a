"""A scanned page is one JPEG in a wrapper. Decoding that at reduced size is several times faster than rendering."""

import ctypes
import mmap
import re
from pathlib import Path

import numpy as np
import pypdfium2.raw as raw

from snapspot.media.pdf import Page, matrix_of

_ORIENTATIONS = {
    (1, 0, 0, 1): 1,
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, -1, 1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, 1, -1, 0): 8,
}
"""EXIF's number for each map from the stored picture's axes to the page's."""
_ROWS_DOWN = np.array([[1, 0, 0], [0, -1, 1], [0, 0, 1]])
_TOLERANCE = 0.002
_ALTERATION = re.compile(
    rb"/(SMask(?!\s*/None)|Mask|OC\b|Indexed|Separation|DeviceN|Lab\b|ColorTransform\s+0|Decode\s*\[(?!(\s*0\s+1)+\s*\]))"
)
_LARGEST_SEARCHED = 1 << 28


def shows_jpegs_unaltered(source: Path | bytes) -> bool:
    """PDFium does not tell whether a picture has a mask or a colour map, so look for any in the file.

    A stream's dictionary is never compressed or encrypted, so none can be missed.
    """
    if isinstance(source, bytes):
        return not _ALTERATION.search(source)
    with source.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return len(data) <= _LARGEST_SEARCHED and not _ALTERATION.search(data)


def scan_of(page: Page) -> tuple[bytes, int] | None:
    """The JPEG that fills the page, and its orientation, if the page shows nothing else."""
    drawn = (
        part
        for part in page.objects
        if part.kind != raw.FPDF_PAGEOBJ_TEXT
        or raw.FPDFTextObj_GetTextRenderMode(part.handle) != raw.FPDF_TEXTRENDERMODE_INVISIBLE
    )
    image = next(drawn, None)
    if image is None or image.kind != raw.FPDF_PAGEOBJ_IMAGE or image.to_page is not None or next(drawn, None):
        return None
    if raw.FPDFPage_GetAnnotCount(page.handle) or raw.FPDFPageObj_HasTransparency(image.handle):
        return None
    if raw.FPDFClipPath_CountPaths(raw.FPDFPageObj_GetClipPath(image.handle)) > 0:
        return None

    placed = page.to_fractions @ matrix_of(image.handle, None) @ _ROWS_DOWN
    axes = np.rint(placed[:2, :2])
    orientation = _ORIENTATIONS.get(tuple(axes.ravel().tolist()))
    error = max(abs(placed[:2, :2] - axes).max(), abs(placed[:2] @ (0.5, 0.5, 1) - 0.5).max())
    if orientation is None or error > _TOLERANCE:
        return None

    name, filters = ctypes.create_string_buffer(16), raw.FPDFImageObj_GetImageFilterCount(image.handle)
    raw.FPDFImageObj_GetImageFilter(image.handle, filters - 1, name, len(name))
    if name.value != b"DCTDecode":
        return None
    # This undoes any filter before the last, and leaves the JPEG as it is.
    jpeg = ctypes.create_string_buffer(raw.FPDFImageObj_GetImageDataDecoded(image.handle, None, 0))
    raw.FPDFImageObj_GetImageDataDecoded(image.handle, jpeg, len(jpeg))
    return jpeg.raw, orientation
