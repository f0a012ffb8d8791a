import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import cv2
import numpy as np
import psutil
import pytest
from reportlab.lib.colors import black, white
from reportlab.lib.pdfencrypt import StandardEncryption

from snapspot.errors import MediaError
from snapspot.media import limits, pdf_photos
from snapspot.media.pdf import Page, Pdf
from snapspot.media.photo import open_photo, open_photos
from snapspot.media.sheets import open_document

from .making import difference, encoded, first_sheet, picture, raw_pdf, reframed, stream, write_pdf


def square(canvas):
    canvas.rect(100, 600, 100, 100, stroke=0, fill=1)


def blank(canvas):
    pass


def ink_box(pixels):
    left, top, width, height = cv2.boundingRect((pixels < 128).astype(np.uint8))
    return np.array([left, top, left + width, top + height]) / (pixels.shape[::-1] * 2)


@pytest.mark.parametrize(
    ("rotation", "crop", "shape", "box"),
    [
        (0, None, (800, 600), (1 / 6, 1 / 8, 2 / 6, 2 / 8)),
        (90, None, (600, 800), (6 / 8, 1 / 6, 7 / 8, 2 / 6)),
        (0, (100, 400, 300, 800), (800, 400), (0, 0.25, 0.5, 0.5)),
        (270, (100, 400, 300, 800), (400, 800), (0.25, 0.5, 0.5, 1)),
    ],
)
def test_a_page_is_as_a_viewer_shows_it(tmp_path, rotation, crop, shape, box):
    pixels = first_sheet(reframed(write_pdf(tmp_path / "a.pdf", square), rotation, crop), 800).pixels
    assert pixels.shape == shape
    assert ink_box(pixels) == pytest.approx(box, abs=0.005)


def test_labels_sizes_blank_pages_and_colour(tmp_path):
    def preface(canvas):
        canvas.addPageLabel(0, style="ROMAN_LOWER", start=4)
        canvas.addPageLabel(1, style="ARABIC", start=1, prefix="A-")

    def red_landscape(canvas):
        canvas.setPageSize((1600, 800))
        canvas.setFillColorRGB(1, 0, 0)
        square(canvas)

    with open_document(write_pdf(tmp_path / "a.pdf", preface, red_landscape)) as document:
        assert (len(document), document.is_pdf, document.protected) == (2, True, False)
        empty, red = (document.sheet(position, lambda side, is_pdf: int(side / 2)) for position in range(2))
    assert (empty.page, empty.label, empty.text, empty.pixels.shape, empty.pixels.min()) == (
        1,
        "iv",
        None,
        (400, 300),
        255,
    )
    assert (red.page, red.label, red.pixels.shape) == (2, "A-1", (400, 800, 3))
    assert red.pixels[75, 75].tolist() == [255, 0, 0]


def test_form_fields_are_drawn_without_a_tint(tmp_path):
    def form(canvas):
        canvas.acroForm.textfield(
            "WWWW", x=300, y=380, width=200, height=40, fillColor=white, textColor=black, borderWidth=0
        )

    pixels = first_sheet(write_pdf(tmp_path / "a.pdf", form)).pixels
    assert pixels.ndim == 2
    assert ink_box(pixels)[:2] == pytest.approx((0.5, 0.49), abs=0.03)


def test_stamps_are_drawn(tmp_path):
    stamp = b"<< /Type /Annot /Subtype /Stamp /Rect [300 400 600 800] /AP << /N 6 0 R >> >>"
    look = stream(b"/Subtype /Form /BBox [0 0 1 1]", b"0 0 1 1 re f")
    path = tmp_path / "a.pdf"
    path.write_bytes(raw_pdf(b"", objects=[stamp, look], page=b"/MediaBox [0 0 600 800] /Annots [5 0 R]"))
    assert ink_box(first_sheet(path).pixels) == pytest.approx((0.5, 0, 1, 0.5), abs=0.005)


@pytest.mark.parametrize("read", [first_sheet, open_photo])
def test_passwords(tmp_path, read):
    locked = write_pdf(tmp_path / "a.pdf", square, encrypt="sesame")
    with pytest.raises(MediaError, match="needs a password"):
        read(locked)
    with pytest.raises(MediaError, match="password is wrong"):
        read(locked, password="barley")
    assert read(locked, password="sesame")


@pytest.mark.parametrize(("user", "protected"), [("sesame", True), ("", False)])
def test_only_a_password_to_open_protects(tmp_path, user, protected):
    path = write_pdf(tmp_path / "a.pdf", square, encrypt=StandardEncryption(user, "owner", canCopy=0))
    with open_document(path, "sesame") as document:
        assert document.protected == protected


@pytest.mark.parametrize("read", [first_sheet, open_photo])
def test_a_truncated_pdf_is_refused(tmp_path, read):
    path = write_pdf(tmp_path / "a.pdf", square)
    whole = path.read_bytes()
    for cut in (whole[:400], whole + b"99 0 obj\n<< /Length 900 >>\nstream\nhalf of a later revision"):
        path.write_bytes(cut)
        with pytest.raises(MediaError, match="truncated"):
            read(path)
    path.write_bytes(b"A mail header\n" + whole + bytes(5000))
    assert read(path)


def test_threads_may_render_at_once(tmp_path):
    path = write_pdf(tmp_path / "a.pdf", lambda canvas: canvas.drawString(50, 50, "Threads " * 9))
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: first_sheet(path).pixels.tobytes(), range(24)))) == 1


def test_a_long_pdf_is_read_to_its_end(tmp_path):
    with open_document(write_pdf(tmp_path / "a.pdf", *[blank] * 600, square, encrypt="x"), "x") as document:
        darkest = [document.sheet(at, lambda *_: 32, with_text=False).pixels.min() for at in range(len(document))]
    assert darkest == [255] * 600 + [0]


def scan(entries=b"", drawing=b"400 0 0 300 0 0 cm /I Do", rotation=0, objects=()):
    header = b"/Subtype /Image /Width 256 /Height 192 /ColorSpace /DeviceRGB /BitsPerComponent 8 /Filter /DCTDecode "
    image = stream(header + entries, encoded(picture(), "JPEG"))
    page = b"/MediaBox [0 0 400 300] /Rotate %d" % rotation
    return raw_pdf(drawing, b"/XObject << /I 5 0 R >>", [image, *objects], page)


MASK = stream(b"/Subtype /Image /Width 2 /Height 1 /ColorSpace /DeviceGray /BitsPerComponent 8", b"\0\xff")


@pytest.mark.parametrize(
    ("data", "is_plain"),
    [
        *[(scan(rotation=turn), True) for turn in (0, 90, 180, 270)],
        *[(scan(drawing=b"-400 0 0 300 400 0 cm /I Do", rotation=turn), True) for turn in (0, 90, 180, 270)],
        (scan(b"/Decode [0 1 0 1 0 1]"), True),
        (scan(b"/Decode [1 0 1 0 0 1]"), False),
        (scan(b"/SMask 6 0 R", objects=[MASK]), False),
        (scan(drawing=b"200 0 0 300 0 0 cm /I Do"), False),
        (scan(drawing=b"0 0 200 300 re W n 400 0 0 300 0 0 cm /I Do"), False),
        (scan(drawing=b"q 400 0 0 300 0 0 cm /I Do Q 0 0 200 300 re f"), False),
    ],
    ids=range(14),
)
def test_a_scan_as_a_photo_or_a_sheet_is_what_the_page_shows(tmp_path, data, is_plain):
    (tmp_path / "a.pdf").write_bytes(data)
    photo = open_photo(tmp_path / "a.pdf")
    assert max(photo.size) == (256 if is_plain else pdf_photos.PAGE_SIDE)
    with closing(Pdf(data)) as pdf, pdf.page(0) as page:
        rendered = page.render(256)
    assert difference(photo.exactly(256), rendered) < 3
    assert difference(first_sheet(tmp_path / "a.pdf", 256).pixels, rendered) < 3


def test_a_plain_scan_is_rendered_only_if_it_is_too_small_or_damaged(tmp_path, monkeypatch):
    sides, render = [], Page.render
    monkeypatch.setattr(Page, "render", lambda page, side: sides.append(side) or render(page, side))
    (tmp_path / "a.pdf").write_bytes(scan())
    assert [first_sheet(tmp_path / "a.pdf", side).pixels.shape for side in (200, 400)] == [(150, 200, 3), (300, 400, 3)]
    (tmp_path / "a.pdf").write_bytes(scan().replace(b"\xff\xc0", b"\0\0", 1))
    assert first_sheet(tmp_path / "a.pdf", 100).pixels.shape[:2] == (75, 100)
    assert sides == [400, 100]


def test_a_pdf_is_a_photo_a_page(tmp_path):
    data = write_pdf(tmp_path / "a.pdf", blank, square).read_bytes()
    photos = list(open_photos(io.BytesIO(data)))
    assert [(page, photo.size, photo.grey(500).min()) for page, photo in photos] == [
        (1, (1500, 2000), 255),
        (2, (1500, 2000), 0),
    ]


def test_a_pdf_that_hangs_the_renderer_costs_an_error(monkeypatch):
    open_photo(scan())  # So that starting the renderer is not counted.
    with monkeypatch.context() as patch:
        patch.setattr(limits, "MAX_PAGE_SECONDS", 1.0)
        with pytest.raises(MediaError, match="took over 1 seconds on page 1"):
            open_photo(raw_pdf(b"0 0 m 600 800 l 0 800 l 600 0 l 300 800 l f*\n" * 20_000))
    assert open_photo(scan()).size == (256, 192)


def test_a_renderer_that_dies_costs_an_error(tmp_path):
    photos = open_photos(write_pdf(tmp_path / "a.pdf", blank, square))
    next(photos)
    (renderer,) = [child for child in psutil.Process().children() if pdf_photos.__name__ in child.cmdline()]
    renderer.kill()
    with pytest.raises(MediaError, match="crashed on page 2"):
        next(photos)
    assert open_photo(scan()).size == (256, 192)
