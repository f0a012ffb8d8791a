"""Every picture but an ordinary JPEG: any mode and depth in, 8-bit grey or RGB on white out."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from snapspot.arrays import Pixels
from snapspot.errors import MediaError, SnapspotError
from snapspot.media import raster
from snapspot.media.limits import MAX_PIXELS, check_pages, check_picture, too_many_pixels

# Pillow's own guard is process-wide and refuses a 200-megapixel photo: raise it to our limit, and no further.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")

_STRIP_PIXELS = 1 << 20
_DEEP_MODES = ("I", "F", "I;16", "I;16B", "I;16L", "I;16N")
_THUMBNAIL_OR_MASK = 0b101
"""Bits of a TIFF's NewSubfileType."""


@contextmanager
def decoding(kind: str) -> Iterator[None]:
    """Decoders raise a dozen types on a damaged file; all become a MediaError."""
    try:
        yield
    except SnapspotError:
        raise
    except Image.DecompressionBombError as error:
        raise too_many_pixels(f"over {2 * MAX_PIXELS // 10**6} megapixels") from error
    except MemoryError as error:
        raise MediaError(f"there is not enough memory to decode this {kind} file") from error
    except UnidentifiedImageError as error:
        raise MediaError(f"the {kind} file is truncated or damaged: its header cannot be read") from error
    except Exception as error:
        raise MediaError(f"the {kind} file is truncated or damaged: {str(error).strip()}") from error


def open_image(file: IO[bytes], kind: str) -> Image.Image:
    """Reads the header only."""
    with decoding(kind):
        image = Image.open(file, formats=[kind])
    check_picture(*image.size)
    return image


def page_frames(image: Image.Image) -> list[int]:
    """The frames of a TIFF that are pages, and not a scanner's thumbnails or a map's overviews."""
    frames = []
    with decoding("TIFF"), suppress(EOFError):
        while True:
            check_pages(image.tell() + 1)
            if not image.getexif().get(ExifTags.Base.NewSubfileType, 0) & _THUMBNAIL_OR_MASK:
                frames.append(image.tell())
            image.seek(image.tell() + 1)
    return frames or [0]


def decode_jpeg(data: bytes, halvings: int) -> Pixels:
    image = open_image(io.BytesIO(data), "JPEG")
    image.draft(None, (image.width >> halvings, image.height >> halvings))
    return Picture(image).decode(0, True)


class Picture:
    """The current frame of a Pillow image, loaded now and converted on demand."""

    def __init__(self, image: Image.Image, max_pixels: int = MAX_PIXELS, copy: bool = False) -> None:
        check_picture(*image.size, max_pixels)
        with decoding(image.format or "picture"):
            image.load()  # It turns a TIFF upright, and drops the tag.
            self.orientation = 1
            with suppress(Exception):
                self.orientation = int(image.getexif().get(ExifTags.Base.Orientation, 1))
            # Pillow heeds a TIFF's "white is zero" at 8 bits or fewer only.
            self._inverted = getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0
            self._image = _with_square_pixels(image.copy() if copy else image, image.format)
        self.size: tuple[int, int] = self._image.size

    def decode(self, halvings: int, colour: bool) -> Pixels:
        """Works in strips, which stay in the cache and spare a large map a second and third copy."""
        (width, height), block = self.size, 2 << halvings
        rows = max(1, _STRIP_PIXELS // (width * block)) * block
        # The last strip takes the remainder, so that none is too thin to be halved.
        tops = range(0, max(1, height - block + 1), rows)
        with decoding("picture"):
            return np.concatenate(
                [
                    self._convert(self._image.crop((0, top, width, bottom)), halvings)
                    for top, bottom in zip(tops, [*tops[1:], height], strict=True)
                ]
            )

    def _convert(self, strip: Image.Image, halvings: int) -> Pixels:
        if strip.mode in _DEEP_MODES:
            values = np.asarray(strip)
            grey = raster.to_bytes(values, self._white)
            if "transparency" in strip.info:
                grey[values == strip.info["transparency"]] = 255
            return raster.halve(~grey if self._inverted else grey, halvings)
        mode = "L" if strip.mode in ("1", "L", "LA") else "RGB"
        if strip.has_transparency_data:
            layer, strip = strip.convert("RGBA"), Image.new("RGB", strip.size, "white")
            strip.paste(layer, mask=layer)
        elif strip.mode == "CMYK" and self._press_profile is not None:
            strip = self._press_profile.apply(strip)
        strip = strip if strip.mode == mode else strip.convert(mode)
        return np.asarray(strip.reduce(1 << halvings) if halvings else strip)

    @cached_property
    def _white(self) -> int:
        width, height = self.size
        sample = self._image.resize((min(width, 1024), min(height, 1024)), Image.Resampling.NEAREST)
        return raster.white_level(float(np.nanmax(np.asarray(sample))), sample.mode == "F")

    @cached_property
    def _press_profile(self) -> Any:
        """Without its profile, CMYK comes out far more saturated than it prints."""
        from PIL import ImageCms

        with suppress(KeyError, TypeError, OSError, ImageCms.PyCMSError):
            profile = io.BytesIO(self._image.info["icc_profile"])
            return ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), "CMYK", "RGB")
        return None


def _with_square_pixels(image: Image.Image, kind: str | None) -> Image.Image:
    """A fax has about 200 dots an inch across and 100 down."""
    across, down = image.info.get("dpi", (1, 1)) if kind == "TIFF" else (1, 1)
    if not (down > 0 and 1.5 < across / down < 4.5):
        return image
    size = image.width, round(image.height * float(across / down))
    check_picture(*size)
    return image.resize(size, Image.Resampling.NEAREST)
