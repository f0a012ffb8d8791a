"""Small files for the tests to read."""

import io
import struct
import zlib

import cv2
import numpy as np
import pypdfium2
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from snapspot.media.sheets import open_document

WHOLE = [(0, 0), (1, 0), (1, 1), (0, 1)]
UNTURN = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
"""What a camera did to the upright picture before it wrote each EXIF orientation."""


def picture(width=256, height=192, seed=0):
    """Smooth colours that differ in every corner, so that any turn or swap of channels shows."""
    coarse = np.random.default_rng(seed).integers(30, 226, (3, 4, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR)


def encoded(image, kind, **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    stream = io.BytesIO()
    if kind == "HEIC":
        import pillow_heif

        pillow_heif.from_pillow(image).save(stream, quality=80, enc_params={"preset": "ultrafast"}, **options)
    else:
        image.save(stream, kind, **options)
    return stream.getvalue()


def turned(pixels, orientation, kind, **options):
    image, exif = Image.fromarray(pixels), Image.Exif()
    exif[0x0112] = orientation
    stored = image.transpose(UNTURN[orientation]) if orientation in UNTURN else image
    return encoded(stored, kind, exif=exif.tobytes(), **options)


def difference(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(int) - other).mean()


def png_declaring(width, height):
    data = bytearray(encoded(picture(8, 8), "PNG"))
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


def jpeg_declaring(width, height):
    data = encoded(picture(8, 8), "JPEG")
    at = data.index(b"\xff\xc0") + 5
    return data[:at] + struct.pack(">HH", height, width) + data[at + 4 :]


def write_pdf(path, *pages, size=(600, 800), **options):
    """Each of `pages` draws on a ReportLab canvas."""
    canvas = Canvas(str(path), pagesize=size, **options)
    for draw in pages:
        draw(canvas)
        canvas.showPage()
    canvas.save()
    return path


def reframed(path, rotation=0, crop=None):
    document = pypdfium2.PdfDocument(path.read_bytes())
    page = document[0]
    page.set_rotation(rotation)
    if crop:
        page.set_cropbox(*crop)
    document.save(path)
    document.close()
    return path


def raw_pdf(content, resources=b"", objects=(), page=b"/MediaBox [0 0 600 800]", catalog=b""):
    """One page. `objects` are numbered from 5."""
    bodies = [
        b"<< /Type /Catalog /Pages 2 0 R %s >>" % catalog,
        b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        b"<< /Type /Page /Parent 2 0 R %s /Contents 4 0 R /Resources << %s >> >>" % (page, resources),
        stream(b"", content),
        *objects,
    ]
    numbered = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(bodies, 1))
    return b"%PDF-1.7\n" + numbered + b"trailer\n<< /Root 1 0 R >>\n%%EOF\n"


def stream(entries, data):
    return b"<< %s /Length %d >>\nstream\n%s\nendstream" % (entries, len(data), data)


def first_sheet(path, side=1000, **options):
    with open_document(path, **options) as document:
        return document.sheet(0, lambda native, is_pdf: side)
