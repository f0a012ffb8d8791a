"""HEIC. A phone's is a grid of HEVC tiles, which FFmpeg decodes in a third of libheif's time.

The boxes read here are those of ISO/IEC 14496-12 and 23008-12. Any other kind of HEIC goes to libheif.
"""

import io
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pi_heif

from snapspot.arrays import Pixels
from snapspot.errors import MediaError
from snapspot.media import raster
from snapspot.media.limits import check_picture
from snapspot.media.pictures import decoding
from snapspot.media.planes import FULL_RANGE, Planes, planes_of


def read_heic(data: bytes, max_pixels: int) -> tuple[Pixels | Planes, int]:
    """The picture and its orientation, which the container gives. The EXIF tag only repeats it."""
    with decoding("HEIC"):
        heif = pi_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=True)
        width, height = heif.size
        check_picture(width, height, max_pixels)
        boxes = dict(_boxes(data))
        if heif.mode == "RGB" and heif.info["bit_depth"] == 8:
            with suppress(LookupError, ValueError, OSError):
                return _read_grid(_Container(data, boxes[b"meta"]), heif.size)
        return raster.from_array(np.array(heif)), 1  # A copy: the buffer is freed with `heif`.


def _read_grid(container: "_Container", upright_size: tuple[int, int]) -> tuple[Planes, int]:
    """Raises LookupError or ValueError for anything but a whole, unmirrored grid of 4:2:0 tiles."""
    tiles, grid = container.tiles[container.primary], _Fields(container.item(container.primary))
    own, first = container.properties[container.primary], container.properties[tiles[0]]
    wide = grid.take(2) & 1
    rows, columns = grid.take(1) + 1, grid.take(1) + 1
    width, height = grid.take(2 << wide), grid.take(2 << wide)
    turns = own.get(b"irot", b"\0")[0] & 3
    if b"imir" in own or len(tiles) != rows * columns or (width, height)[:: -1 if turns % 2 else 1] != upright_size:
        raise ValueError("not a plain grid")

    import av

    decoder = av.VideoCodecContext.create("hevc", "r")
    decoder.extradata, decoder.thread_type = first[b"hvcC"], "AUTO"
    # Deblocking is a fifth of the work, and what it mends is lost when the picture is halved.
    decoder.options = {"skip_loop_filter": "all", "max_pixels": str(4 * width * height), "err_detect": "explode"}
    planes = [np.zeros((-(-height // step), -(-width // step)), np.uint8) for step in (1, 2, 2)]
    packets = [*(av.Packet(container.item(tile)) for tile in tiles), None]
    frames = (frame for packet in packets for frame in decoder.decode(packet))
    for (row, column), frame in zip(np.ndindex(rows, columns), frames, strict=True):
        if (
            frame.format.name not in ("yuv420p", "yuvj420p")
            or columns * frame.width < width
            or rows * frame.height < height
        ):
            raise ValueError("not a plain tile")
        for whole, tile in zip(planes, planes_of(frame), strict=True):
            place = whole[row * tile.shape[0] :, column * tile.shape[1] :][: tile.shape[0], : tile.shape[1]]
            place[:] = tile[: place.shape[0], : place.shape[1]]
    if colours := own.get(b"nclx", first.get(b"nclx")):
        return Planes(planes, int.from_bytes(colours[4:6]), bool(colours[6] & 0x80)), raster.TURNED[turns]
    return Planes(planes, frame.colorspace, frame.color_range == FULL_RANGE), raster.TURNED[turns]


class _Fields:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def take(self, length: int) -> int:
        self._at += length
        if self._at > len(self._data):
            raise ValueError("the box ends early")
        return int.from_bytes(self._data[self._at - length : self._at])


def _boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 0
    while at + 8 <= len(data):
        length, kind, header = int.from_bytes(data[at : at + 4]), data[at + 4 : at + 8], 8
        if length == 1:
            length, header = int.from_bytes(data[at + 8 : at + 16]), 16
        if length < header:
            return
        if kind == b"mdat" and at + length > len(data):  # libheif would fill the missing tiles in without a word.
            raise MediaError("the HEIC file is truncated")
        yield kind, b"" if kind == b"mdat" else data[at + header : at + length]
        at += length


class _Container:
    """The items of a HEIF file whose numbers fit in 16 bits, as every camera's do."""

    def __init__(self, data: bytes, meta_box: bytes) -> None:
        meta = dict(_boxes(meta_box[4:]))
        groups = dict(_boxes(meta[b"iprp"]))
        if meta[b"pitm"][0] or meta[b"iref"][0] or groups[b"ipma"][0] or meta[b"iloc"][0] > 1:
            raise ValueError("32-bit item numbers")
        self.primary = int.from_bytes(meta[b"pitm"][4:6])
        self.tiles = {
            int.from_bytes(body[:2]): np.frombuffer(body[4:], ">u2").tolist()
            for kind, body in _boxes(meta[b"iref"][4:])
            if kind == b"dimg"
        }
        self._stores = data, meta.get(b"idat", b"")
        self._extents = dict(self._locations(_Fields(meta[b"iloc"])))
        pool = [(body[:4], body[4:]) if kind == b"colr" else (kind, body) for kind, body in _boxes(groups[b"ipco"])]
        self.properties = dict(self._associations(_Fields(groups[b"ipma"]), pool))

    def item(self, number: int) -> bytes:
        store, extents = self._extents[number]
        if any(start + length > len(self._stores[store]) for start, length in extents):
            raise MediaError("the HEIC file is truncated")
        return b"".join(self._stores[store][start : start + length] for start, length in extents)

    @staticmethod
    def _locations(fields: _Fields) -> Iterator[tuple[int, tuple[int, list[tuple[int, int]]]]]:
        version = fields.take(4) >> 24
        (offset_size, length_size), (base_size, index_size) = divmod(fields.take(1), 16), divmod(fields.take(1), 16)
        if not length_size or (version and index_size):
            raise ValueError("unusual extents")
        for _ in range(fields.take(2)):
            number, store, _, base = (fields.take(size) for size in (2, 2 * version, 2, base_size))
            extents = [(base + fields.take(offset_size), fields.take(length_size)) for _ in range(fields.take(2))]
            yield number, (store, extents)

    @staticmethod
    def _associations(fields: _Fields, pool: list[tuple[bytes, bytes]]) -> Iterator[tuple[int, dict[bytes, bytes]]]:
        size, mask = (2, 0x7FFF) if fields.take(4) & 1 else (1, 0x7F)
        for _ in range(fields.take(4)):
            number = fields.take(2)
            places = [fields.take(size) & mask for _ in range(fields.take(1))]
            yield number, dict(pool[place - 1] for place in places if place)
