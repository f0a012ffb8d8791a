"""Small operations on pixels that every decoder needs."""

import cv2
import numpy as np

from snapspot.arrays import Array, Pixels
from snapspot.errors import MediaError
from snapspot.media.limits import check_picture

TURNED = (1, 8, 3, 6)
"""EXIF's orientation for each count of quarter turns anticlockwise."""


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """Undoes an EXIF orientation. Values outside 2 to 8 mean that there is none."""
    if orientation in (6, 8):
        return cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE if orientation == 6 else cv2.ROTATE_90_COUNTERCLOCKWISE)
    if orientation in (5, 7):
        pixels = cv2.transpose(pixels)
    flip = {2: 1, 3: -1, 4: 0, 7: -1}.get(orientation)
    return pixels if flip is None else cv2.flip(pixels, flip)


def halve(pixels: Pixels, times: int = 1) -> Pixels:
    """Averages blocks of two by two, for which OpenCV has code several times faster than for any other size."""
    for _ in range(times):
        height, width = pixels.shape[:2]
        pixels = cv2.resize(
            pixels, None, fx=0.5 if width > 1 else 1, fy=0.5 if height > 1 else 1, interpolation=cv2.INTER_AREA
        )
    return pixels


def fit(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Shrinks by less than half. Enlarging to twice `size` and halving is as smooth as INTER_AREA, and quicker."""
    if pixels.shape[1::-1] == size:
        return pixels
    if size[0] * size[1] > 4_000_000:  # Not worth four times the memory.
        return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return halve(cv2.resize(pixels, (2 * size[0], 2 * size[1]), interpolation=cv2.INTER_LINEAR))


def scaled_size(size: tuple[float, float], side: float) -> tuple[int, int]:
    """`size` with its longer side brought to `side`."""
    scale = side / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def to_grey(pixels: Pixels) -> Pixels:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def grey_if_colourless(pixels: Pixels) -> Pixels:
    if pixels.ndim == 2:
        return pixels
    red, green, blue = cv2.split(pixels[::4])
    has_colour = max(cv2.norm(red, green, cv2.NORM_INF), cv2.norm(blue, green, cv2.NORM_INF)) > 2
    return pixels if has_colour else to_grey(pixels)


def to_rgb(pixels: Pixels) -> Pixels:
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def white_level(brightest: float, is_float: bool) -> int:
    """The value that stands for white. Scanners put 12 bits in files of 16, and floats run to 1 or to 255."""
    if is_float and brightest <= 1.5:
        return 1
    return next((level for level in (255, 4095, 65535) if brightest <= level), int(min(2**32, brightest)))


def to_bytes(values: Array, white: int) -> Pixels:
    scaled = np.nan_to_num(values.astype(np.float32) * (255 / white) + 0.5, copy=False)
    return np.asarray(scaled.clip(0, 255), np.uint8)


def from_array(values: Array) -> Pixels:
    """Contiguous 8-bit grey or RGB from an array of any depth, with any transparency laid on white."""
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    if values.dtype.kind not in "buif" or not (values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= 4)):
        raise MediaError(f"an array of shape {values.shape} and type {values.dtype} is not a grey, RGB or RGBA picture")
    check_picture(values.shape[1], values.shape[0] if values.size else 0)
    if values.dtype != np.uint8:
        values = to_bytes(values, white_level(float(np.nanmax(values)), values.dtype.kind in "bf"))
    values = np.ascontiguousarray(values)
    if values.ndim == 2 or values.shape[2] == 3:
        return values
    *colours, alpha = cv2.split(values)
    return cv2.merge([255 - cv2.multiply(255 - colour, alpha, scale=1 / 255) for colour in colours])
