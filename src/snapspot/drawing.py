"""Pictures of an answer: the photo beside the sheet, and the photo flattened into the sheet's frame."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from snapspot.answer import Match
from snapspot.arrays import Array, Pixels
from snapspot.geometry import placement
from snapspot.media.photo import Photo
from snapspot.vision.preview import shrink

MOST_SHEETS_DRAWN = 12
FLAT_SIDE = 4096
_GROUND = 238, 240, 243
_COLOURS = (0, 170, 110), (240, 110, 20), (40, 120, 240), (220, 50, 140), (140, 80, 220), (200, 160, 0)


def beside(photo: Photo, sheets: Sequence[tuple[Pixels, Match | None]], height: int = 900) -> Pixels:
    """The photo, and to its right the RGB sheets, with each match's region marked in one colour on both."""
    shown = _fit(photo.colour(height), 2 * height, height)
    scale = np.array(shown.shape[1::-1]) / photo.size
    sheets = sheets[:MOST_SHEETS_DRAWN]
    margin = max(4, height // 45)
    rows = max(1, round(math.sqrt(len(sheets) / 1.2)))
    tile_height = (height - (rows - 1) * margin) // rows
    tiles = [_fit(pixels, 3 * tile_height // 2, tile_height) for pixels, _ in sheets]
    for number, (tile, (_, match)) in enumerate(zip(tiles, sheets, strict=True)):
        if match is not None and len(match.region) >= 3:
            colour, region = _COLOURS[number % len(_COLOURS)], np.array(match.region)
            tint = 0.16 if placement.area(region) < 0.85 else 0  # Over a whole sheet it would only falsify the colours.
            _mark(tile, region * tile.shape[1::-1], colour, height, tint)
            _mark(shown, placement.project(np.linalg.inv(match.homography), region) * scale, colour, height, tint=0)

    columns = math.ceil(len(tiles) / rows)
    step = max((tile.shape[1] for tile in tiles), default=0) + margin
    canvas = np.full((height + 2 * margin, shown.shape[1] + 2 * margin + columns * step, 3), _GROUND, np.uint8)
    _paste(canvas, shown, margin, margin + (height - len(shown)) // 2)
    for number, tile in enumerate(tiles):
        row, column = divmod(number, columns)
        top = margin + row * (tile_height + margin) + (tile_height - len(tile)) // 2
        _paste(canvas, tile, shown.shape[1] + 2 * margin + column * step, top)
    return canvas


def flattened(photo: Photo, match: Match, sheet_size: tuple[int, int]) -> Pixels:
    """The photo as if scanned: in the sheet's proportions, about as sharp as it was taken, and white out of view."""
    homography, region = np.array(match.homography), np.array(match.region)
    seen = abs(placement.area(placement.project(np.linalg.inv(homography), region)))
    photo_pixels_per_sheet_pixel = math.sqrt(seen / (placement.area(region) * math.prod(sheet_size)))
    scale = min(photo_pixels_per_sheet_pixel, FLAT_SIDE / max(sheet_size))
    width, height = (max(1, round(side * scale)) for side in sheet_size)
    side = math.ceil(max(photo.size) * scale / photo_pixels_per_sheet_pixel)
    pixels = shrink(photo.colour(side), side)
    # OpenCV counts from the centres of pixels, and homographies from their corners.
    from_centres = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    to_full_size = np.diag([photo.size[0] / pixels.shape[1], photo.size[1] / pixels.shape[0], 1])
    warp = np.linalg.inv(from_centres) @ np.diag([width, height, 1]) @ homography @ to_full_size @ from_centres
    return cv2.warpPerspective(pixels, warp, (width, height), flags=cv2.INTER_CUBIC, borderValue=(255, 255, 255))


def to_jpeg(pixels: Pixels, quality: int = 90) -> bytes:
    blue_first = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", blue_first, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def _fit(pixels: Pixels, width: int, height: int) -> Pixels:
    """A copy that just fits in `width` by `height`."""
    scale = min(width / pixels.shape[1], height / pixels.shape[0])
    size = max(1, round(pixels.shape[1] * scale)), max(1, round(pixels.shape[0] * scale))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def _mark(pixels: Pixels, polygon: Array, colour: tuple[int, int, int], height: int, tint: float) -> None:
    points = [np.rint(polygon).astype(np.int32)]
    if tint:
        cv2.addWeighted(cv2.fillPoly(pixels.copy(), points, colour), tint, pixels, 1 - tint, 0, dst=pixels)
    cv2.polylines(pixels, points, True, colour, max(2, height // 200), cv2.LINE_AA)


def _paste(canvas: Pixels, pixels: Pixels, left: int, top: int) -> None:
    canvas[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
