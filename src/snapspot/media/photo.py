"""A photo, decoded no larger than it is needed."""

import io
import os
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import IO, TYPE_CHECKING, Protocol, TypeAlias, Union, cast

import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.errors import MediaError
from snapspot.media import files, raster
from snapspot.media.jpeg import Jpeg
from snapspot.media.limits import MAX_PIXELS

if TYPE_CHECKING:
    from PIL import Image

PhotoInput: TypeAlias = Union[files.FilePath, bytes, bytearray, memoryview, IO[bytes], "Image.Image", Array, "Photo"]
NumberedPhotos: TypeAlias = Generator[tuple[int | None, "Photo"], None, None]


class Decoder(Protocol):
    size: tuple[int, int]

    def decode(self, halvings: int, colour: bool) -> Pixels:
        """The stored pixels, halved so many times. Grey only if the picture is, or if `colour` is not wanted."""


class _Decoded:
    def __init__(self, values: Array) -> None:
        self._pixels = raster.from_array(values)
        self.size = self._pixels.shape[1], self._pixels.shape[0]

    def decode(self, halvings: int, colour: bool) -> Pixels:
        return raster.halve(self._pixels, halvings)


class Photo:
    """An upright picture. Its pixels come at about the size asked for, whichever is cheapest to make.

    A JPEG is decoded on first use, so `grey` and `colour` may raise MediaError. Do not write to what they return.
    """

    def __init__(self, pixels: Pixels | Decoder, orientation: int = 1) -> None:
        self._decoder = _Decoded(pixels) if isinstance(pixels, np.ndarray) else pixels
        self._orientation = orientation
        width, height = self._decoder.size
        self.size: tuple[int, int] = (height, width) if 5 <= orientation <= 8 else (width, height)
        # Both are keyed by the number of halvings and by whether the pixels have all the colour there is.
        self._stored: dict[tuple[int, bool], Pixels] = {}
        self._upright: dict[tuple[int, bool], Pixels] = {}

    def grey(self, side: int, keep_colour: bool = False) -> Pixels:
        """Contiguous grey pixels whose longer side is from `side` to twice that, or full size if that is less.

        Most of a JPEG's cost is the same at any size. If `colour` may be called later, `keep_colour` makes this
        call a fifth slower and saves a second decoding.
        """
        key = self._halvings(side), False
        if key not in self._upright:
            pixels = self._level(key[0], keep_colour and isinstance(self._decoder, Jpeg))
            self._upright[key] = raster.upright(raster.to_grey(pixels), self._orientation)
        return self._upright[key]

    def colour(self, side: int) -> Pixels:
        """The same in RGB."""
        key = self._halvings(side), True
        if key not in self._upright:
            self._upright[key] = raster.to_rgb(raster.upright(self._level(*key), self._orientation))
        return self._upright[key]

    def exactly(self, side: int) -> Pixels:
        """The picture with a longer side of `side`, or at full size if that is less: grey if it is stored so."""
        pixels = raster.upright(self._level(self._halvings(side), True), self._orientation)
        return raster.fit(pixels, raster.scaled_size(self.size, min(side, max(self.size))))

    def _halvings(self, side: int) -> int:
        return max(1, int(max(self.size) // max(1, side))).bit_length() - 1

    def _level(self, halvings: int, colour: bool) -> Pixels:
        """Shrinks the nearest pixels at hand, and decodes only if there are none."""
        for finer in range(halvings, -1, -1):
            for has_colour in (True,) if colour else (False, True):
                if (pixels := self._stored.get((finer, has_colour))) is not None:
                    pixels = self._stored[halvings, has_colour] = raster.halve(pixels, halvings - finer)
                    return pixels
        pixels = self._decoder.decode(halvings, colour)
        self._stored[halvings, colour or pixels.ndim == 3] = pixels
        return pixels


def open_photo(source: PhotoInput, password: str | None = None, max_pixels: int = MAX_PIXELS) -> Photo:
    """The photo in a path, bytes, binary file, PIL image or array; of a PDF or TIFF, its first page."""
    if isinstance(source, Photo):
        return source
    with closing(open_photos(source, password, max_pixels)) as photos:
        return next(photos)[1]


def open_photos(source: PhotoInput, password: str | None = None, max_pixels: int = MAX_PIXELS) -> NumberedPhotos:
    """A photo for each page of a PDF or multi-page TIFF, with its number; of anything else, one photo and None.

    A file that declares more than `max_pixels` is refused before it is decoded.
    """
    if isinstance(source, Photo | np.ndarray):
        yield None, source if isinstance(source, Photo) else Photo(source)
    elif isinstance(source, str | os.PathLike):
        with files.open_file(source) as file:
            if file.seekable():
                yield from _photos_in(file, source, password, max_pixels)
            else:
                yield from open_photos(file, password, max_pixels)
    elif isinstance(source, bytes | bytearray | memoryview):
        yield from _photos_in(io.BytesIO(source), None, password, max_pixels)
    elif hasattr(source, "read"):
        yield from open_photos(files.read_stream(cast(IO[bytes], source)), password, max_pixels)
    else:
        from PIL import Image

        if not isinstance(source, Image.Image):
            expected = "a path, bytes, a binary file, a PIL image or an array"
            raise MediaError(f"a photo is {expected}, not {type(source).__name__}")
        yield None, _photo_of(source, max_pixels)


def _photos_in(file: IO[bytes], path: files.FilePath | None, password: str | None, max_pixels: int) -> NumberedPhotos:
    with files.reading():
        kind = files.still_kind(file.read(files.HEAD_BYTES))
    if kind == "PDF":
        from snapspot.media.pdf_photos import page_photos

        yield from page_photos(files.read_whole(file) if path is None else Path(path), password, max_pixels)
    elif kind == "TIFF":
        pages = TiffPages(file, max_pixels)
        yield from map(pages.page, range(len(pages)))
    else:
        yield None, read_picture(file, kind, max_pixels)


def read_picture(file: IO[bytes], kind: files.Kind, max_pixels: int = MAX_PIXELS) -> Photo:
    """The first picture in a file of any kind but PDF."""
    if kind == "JPEG":
        jpeg = Jpeg(files.read_whole(file), max_pixels)
        return Photo(jpeg, jpeg.orientation)
    if kind == "HEIC":
        from snapspot.media.heic import read_heic

        return Photo(*read_heic(files.read_whole(file), max_pixels))
    from snapspot.media.pictures import open_image

    return _photo_of(open_image(file, kind), max_pixels)


def _photo_of(image: "Image.Image", max_pixels: int, copy: bool = False) -> Photo:
    from snapspot.media.pictures import Picture

    picture = Picture(image, max_pixels, copy)
    return Photo(picture, picture.orientation)


class TiffPages:
    """The pages of a TIFF, read one at a time."""

    def __init__(self, file: IO[bytes], max_pixels: int = MAX_PIXELS) -> None:
        from snapspot.media import pictures

        self._image = pictures.open_image(file, "TIFF")
        self._frames = pictures.page_frames(self._image)
        self._max_pixels = max_pixels

    def __len__(self) -> int:
        return len(self._frames)

    def page(self, position: int) -> tuple[int | None, Photo]:
        from snapspot.media import pictures

        with pictures.decoding("TIFF"):
            self._image.seek(self._frames[position])
        several = len(self) > 1
        return position + 1 if several else None, _photo_of(self._image, self._max_pixels, copy=several)
