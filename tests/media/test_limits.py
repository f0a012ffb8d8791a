import struct
import subprocess
import sys

import pytest
from PIL import Image

from snapspot.errors import TooLargeError
from snapspot.media import limits
from snapspot.media.photo import open_photo

from .making import encoded, first_sheet, jpeg_declaring, picture, png_declaring, raw_pdf, stream

pytestmark = pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")


def patched(kind, at, layout, *values):
    data = bytearray(encoded(picture(8, 8), kind))
    struct.pack_into(layout, data, at, *values)
    return bytes(data)


def jpeg_of_many_scans():
    data = encoded(picture(8, 8), "JPEG", progressive=True)
    return data[:-2] + data[data.rindex(b"\xff\xda") : -2] * 500 + data[-2:]


HUGE_IMAGE = stream(b"/Subtype /Image /Width 60000 /Height 60000 /ColorSpace /DeviceGray /BitsPerComponent 8", b"\0")
TOO_LARGE = {
    "png": png_declaring(90_000, 90_000),
    "png just over": png_declaring(17_000, 17_000),
    "png one column": png_declaring(1, 200_000_000),
    "jpeg": jpeg_declaring(65_000, 65_000),
    "jpeg scans": jpeg_of_many_scans(),
    "gif": patched("GIF", 6, "<HH", 65_000, 65_000),
    "bmp": patched("BMP", 18, "<ii", 90_000, 90_000),
    "tiff": patched("TIFF", 18, "<I", 2_000_000_000),
    "pdf page": raw_pdf(b"", page=b"/MediaBox [0 0 20000000 20000000]"),
    "pdf picture": raw_pdf(b"600 0 0 800 0 0 cm /I Do", b"/XObject << /I 5 0 R >>", [HUGE_IMAGE]),
}


@pytest.mark.parametrize("name", TOO_LARGE)
@pytest.mark.parametrize("read", [open_photo, first_sheet])
def test_past_a_limit_the_header_is_enough_to_refuse(tmp_path, name, read):
    (tmp_path / "file").write_bytes(TOO_LARGE[name])
    with pytest.raises(TooLargeError, match="limit"):
        read(tmp_path / "file")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "HEIC", "TIFF", "PDF"])
def test_a_caller_may_lower_the_limit(kind):
    with pytest.raises(TooLargeError, match="256 x 192"):
        open_photo(encoded(picture(), kind), max_pixels=40_000)


def test_too_many_pages(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PAGES", 2)
    page = Image.new("1", (8, 8))
    for name in ("a.pdf", "a.tif"):
        page.save(tmp_path / name, save_all=True, append_images=[page])
        assert first_sheet(tmp_path / name).page == 1
        page.save(tmp_path / name, save_all=True, append_images=[page, page])
        with pytest.raises(TooLargeError, match="more than 2 pages"):
            first_sheet(tmp_path / name)


PEAK = """
import sys
from pathlib import Path
from snapspot.media.photo import open_photo
photo = open_photo(sys.argv[1])
print(*photo.size, photo.grey(1000)[-1, -1], Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize(
    ("kind", "size", "megabytes"), [("JPEG", (16_320, 12_240), 150), ("PNG", (12_000, 10_000), 300)]
)
def test_the_largest_real_pictures_fit_in_memory(tmp_path, kind, size, megabytes):
    Image.new("L", size, 77).save(tmp_path / "large", kind, compress_level=1)
    output = subprocess.check_output([sys.executable, "-c", PEAK, tmp_path / "large"])
    width, height, tone, kilobytes = map(int, output.split())
    assert ((width, height), tone) == (size, 77)
    assert kilobytes < megabytes * 1024
