import io
import os
import threading

import cv2
import numpy as np
import pi_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from snapspot.errors import MediaError
from snapspot.media import heic
from snapspot.media.photo import Photo, open_photo, open_photos

from .making import difference, encoded, first_sheet, picture, turned

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")

KINDS = ["JPEG", "PNG", "HEIC", "AVIF", "WEBP", "TIFF", "BMP", "GIF"]
CLEAN = picture()
GREY = cv2.cvtColor(CLEAN, cv2.COLOR_RGB2GRAY)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["wrong.PDF", "café 写真 1.JPG", "no extension"])
def test_the_content_decides_the_format(tmp_path, kind, name):
    (tmp_path / name).write_bytes(encoded(CLEAN, kind))
    photo, sheet = open_photo(tmp_path / name), first_sheet(tmp_path / name)
    assert photo.size == (256, 192)
    assert difference(photo.grey(256), GREY) < 3
    assert difference(photo.colour(256), CLEAN) < 4
    assert difference(sheet.pixels, CLEAN) < 4
    assert (sheet.page, sheet.label, sheet.text) == (None, None, None)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "HEIC", "AVIF", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_upright(kind, orientation):
    photo = open_photo(turned(CLEAN, orientation, kind))
    assert photo.size == (256, 192)
    assert difference(photo.grey(128), cv2.resize(GREY, (128, 96))) < 3
    assert difference(photo.exactly(200), cv2.resize(CLEAN, (200, 150))) < 4


@pytest.mark.parametrize("orientation", [1, 2, 3, 6, 8])
def test_a_tiled_heic_agrees_with_libheif(orientation):
    data = turned(picture(300, 200), orientation, "HEIC", tile_size=128)
    assert isinstance(heic.read_heic(data, 10**6)[0], heic.Planes) == (orientation != 2)
    expected = pi_heif.open_heif(io.BytesIO(data))
    assert difference(open_photo(data).colour(300), np.array(expected)) < 1.5
    assert difference(open_photo(data).colour(150), picture(150, 100)) < 4


@pytest.mark.parametrize(("matrix", "full_range"), [(1, 0), (1, 1), (6, 0)])
def test_a_tiled_heic_follows_its_colour_matrix(matrix, full_range):
    data = encoded(CLEAN, "HEIC", tile_size=128, matrix_coefficients=matrix, full_range_flag=full_range)
    assert isinstance(heic.read_heic(data, 10**6)[0], heic.Planes)
    assert difference(open_photo(data).colour(256), CLEAN) < 2.5


@pytest.mark.parametrize("endian", "<>")
def test_exif_in_either_byte_order(endian):
    exif = Image.Exif()
    exif.endian, exif[0x010F], exif[0x0112] = endian, "Maker", 6
    assert open_photo(encoded(CLEAN, "JPEG", exif=exif.tobytes())).size == (192, 256)


@pytest.mark.parametrize("exif", [b"Exif\0\0II*\0\xff\xff\xff\x7f", b"Exif\0\0nonsense"])
def test_broken_exif_is_ignored(exif):
    assert difference(open_photo(encoded(CLEAN, "JPEG", exif=exif)).colour(256), CLEAN) < 4


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        ("CMYK", "JPEG", {}),
        ("CMYK", "TIFF", {"compression": "tiff_lzw"}),
        ("RGB", "JPEG", {"progressive": True}),
        ("RGB", "JPEG", {"keep_rgb": True}),
        ("RGB", "MPO", {"save_all": True, "append_images": [Image.new("RGB", (256, 192))]}),
        ("RGB", "WEBP", {"save_all": True, "append_images": [Image.new("RGB", (256, 192))]}),
        ("P", "PNG", {}),
        ("P", "TIFF", {}),
        ("LAB", "TIFF", {}),
    ],
)
def test_colour_modes(mode, kind, options):
    image = Image.fromarray(CLEAN)
    image = image.quantize() if mode == "P" else image.convert(mode)
    ((page, photo),) = open_photos(encoded(image, kind, **options))
    assert page is None
    assert difference(photo.colour(128), picture(128, 96)) < 4


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (GREY.astype("<u2") * 257, "PNG"),
        (GREY.astype("<u2") * 257, "TIFF"),
        (GREY.astype(">u2") * np.array(257, ">u2"), "TIFF"),
        (GREY.astype("<u2") * 16, "TIFF"),
        (GREY.astype(np.float32) / 255, "TIFF"),
    ],
)
def test_deep_greys_keep_their_tones(values, kind):
    assert difference(open_photo(encoded(values, kind)).grey(256), GREY) < 1
    assert difference(Photo(values).grey(256), GREY) < 1


def test_a_tiff_whose_zero_is_white():
    data = encoded(65535 - GREY.astype("<u2") * 257, "TIFF")
    photometric = b"\x06\x01\x03\0\x01\0\0\0"
    assert difference(open_photo(data.replace(photometric + b"\x01", photometric + b"\0")).grey(256), GREY) < 1


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF", "GIF", "AVIF", "HEIC", "array"])
def test_transparency_lies_on_white(kind):
    layer, expected = np.dstack([CLEAN, np.full_like(GREY, 255)]), CLEAN.copy()
    layer[:, :128], expected[:, :128] = 0, 255
    assert difference(open_photo(layer if kind == "array" else encoded(layer, kind)).colour(256), expected) < 5


def test_a_tiff_has_pages_of_its_own_sizes_and_its_thumbnail_is_not_one(tmp_path):
    ink = [Image.fromarray(picture(*size, seed)[..., 0] > 128) for seed, size in enumerate([(200, 300), (320, 240)])]
    thumbnail = ink[0].resize((20, 30))
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    path = tmp_path / "fax.tif"
    ink[0].save(path, compression="group4", save_all=True, append_images=[thumbnail, ink[1]])
    photos = list(open_photos(path))
    assert [page for page, _ in photos] == [1, 2]
    for (_, photo), expected in zip(photos, ink, strict=True):
        assert np.array_equal(photo.grey(400), np.asarray(expected) * 255)
    assert first_sheet(path).page == 1


def test_a_fax_is_stretched_to_square_pixels():
    assert open_photo(encoded(GREY > 128, "TIFF", compression="group4", dpi=(200, 100))).size == (256, 384)


def test_every_kind_of_source_gives_the_same_photo(tmp_path):
    data = turned(CLEAN, 6, "PNG")
    path = tmp_path / "a.png"
    path.write_bytes(data)
    reversed_twice = CLEAN[..., ::-1].copy()[..., ::-1]
    for source in (path, str(path), data, memoryview(data), io.BytesIO(data), Image.open(path), reversed_twice):
        assert np.array_equal(open_photo(source).colour(256), CLEAN)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes here")
def test_a_pipe_is_a_photo_but_not_a_reference(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with pytest.raises(MediaError, match="not an ordinary file"):
        first_sheet(pipe)
    threading.Thread(target=pipe.write_bytes, args=[encoded(CLEAN, "PNG")], daemon=True).start()
    assert np.array_equal(open_photo(pipe).colour(256), CLEAN)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.integers(1, 1500),
    st.integers(1, 1500),
    st.lists(st.integers(1, 1600), min_size=1, max_size=3),
    st.sampled_from(["JPEG", "BMP"]),
)
def test_pixels_come_at_the_size_asked_for(width, height, sides, kind):
    photo = open_photo(encoded(picture(width, height), kind))
    for side in sides:
        for pixels in (photo.grey(side), photo.colour(side)):
            rows, columns = pixels.shape[:2]
            assert pixels.flags.c_contiguous
            assert min(side, max(width, height)) <= max(rows, columns) <= 2 * side
            assert abs(rows * width - columns * height) <= width + height
        assert max(photo.exactly(side).shape[:2]) == min(side, max(width, height))


def test_stray_bytes_in_a_jpeg_are_harmless():
    data = encoded(CLEAN, "JPEG")
    at = data.index(b"\xff\xdb")
    for odd in (data[:at] + b"\0\0\0" + data[at:], data + b"a motion photo's video"):
        assert difference(open_photo(odd).colour(256), CLEAN) < 4


@pytest.mark.parametrize("kind", [*KINDS, "tiled"])
@pytest.mark.parametrize("share", [0.1, 0.7])
def test_a_truncated_file_is_refused(kind, share):
    noise = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)
    data = encoded(noise, "HEIC", tile_size=64) if kind == "tiled" else encoded(noise, kind)
    with pytest.raises(MediaError, match="truncated"):
        open_photo(data[: int(len(data) * share)]).grey(64)


@pytest.mark.parametrize("kind", [*KINDS, "tiled"])
def test_damage_gives_pixels_or_a_media_error(kind):
    clean = encoded(CLEAN, "HEIC", tile_size=128) if kind == "tiled" else turned(CLEAN, 6, kind)
    random, refused = np.random.default_rng(1), 0
    for _ in range(40):
        data = np.frombuffer(clean, np.uint8).copy()
        data[random.integers(0, random.choice([40, 700]), 4)] = random.integers(0, 256, 4)
        try:
            assert open_photo(data.tobytes(), max_pixels=10**6).grey(64).ndim == 2
        except MediaError:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"", "empty"),
        (b"<html>", "not a JPEG"),
        ("no/such.jpg", "no such file"),
        ("nul\0.jpg", "cannot be read"),
        (io.StringIO("text"), "open as text"),
        (np.zeros((3, 40, 50), np.uint8), "shape"),
        (np.zeros((0, 5), np.uint8), "no pixels"),
        (None, "not NoneType"),
    ],
)
def test_what_is_no_photo_is_named(source, cause):
    with pytest.raises(MediaError, match=cause):
        open_photo(source)
