"""The frames of a video, upright."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, TYPE_CHECKING

import numpy as np

from snapspot.arrays import Pixels
from snapspot.errors import MediaError, TooLargeError
from snapspot.media import files, planes, raster
from snapspot.media.limits import MAX_FRAME_PIXELS
from snapspot.media.photo import Decoder, Photo

if TYPE_CHECKING:
    import av

_CONTAINERS = "mov,matroska,avi"
"""FFmpeg also reads playlists, which would make it open other files and addresses."""
_PHONE_CODECS = "h264", "hevc"


def is_video(source: files.FilePath | bytes) -> bool:
    """By its content. False for what cannot be read, so that opening it as a photo names the cause."""
    if isinstance(source, bytes):
        return files.kind_of(source) == "video"
    try:
        return files.is_regular(source) and files.kind_of(files.read_head(source)) == "video"
    except MediaError:
        return False


def frames(source: files.FilePath | bytes | IO[bytes], rate: float = math.inf) -> Iterator[tuple[float, Photo]]:
    """Up to `rate` frames a second, each with its time in seconds from the first."""
    import av

    with ExitStack() as stack:
        if isinstance(source, str | os.PathLike):
            file = stack.enter_context(files.open_file(source))
        else:
            file = io.BytesIO(source if isinstance(source, bytes) else files.read_stream(source))
        start, last = None, math.inf
        gap = 0.9 / rate  # the slack keeps every second frame of a 30 Hz video whose times are rounded to milliseconds
        try:
            options = {"format_whitelist": _CONTAINERS, "max_pixels": str(MAX_FRAME_PIXELS)}
            container = stack.enter_context(av.open(file, "r", options=options))
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise MediaError("the file has no video that can be decoded")
            codec = stream.codec_context
            if codec.width * codec.height > MAX_FRAME_PIXELS:
                raise TooLargeError(f"the video is too large: {codec.width} x {codec.height}, and the limit is 8K")
            codec.thread_type = "AUTO"
            for number, frame in enumerate(_decoded(container, stream, gap)):
                time = number / float(stream.guessed_rate or 30) if frame.time is None else frame.time
                start = time if start is None else start
                if abs(time - last) >= gap:
                    last = time
                    yield time - start, Photo(_decoder_of(frame), raster.TURNED[round(frame.rotation / 90) % 4])
        except (av.FFmpegError, OSError) as error:
            raise MediaError(f"the video is truncated or damaged: {error.strerror}") from error
        if start is None:
            raise MediaError("the video has no frames")


def _decoded(
    container: "av.container.InputContainer", stream: "av.VideoStream", gap: float
) -> Iterator["av.VideoFrame"]:
    """Of the frames between those that are `gap` seconds apart, it decodes only the ones that others are made from."""
    per_second = float(stream.guessed_rate or 0)
    step = max(1, math.ceil(gap * per_second))
    for packet in container.demux(stream):
        if packet.pts is not None and stream.time_base and stream.codec_context.name in _PHONE_CODECS:
            number = round(float((packet.pts - (stream.start_time or 0)) * stream.time_base) * per_second)
            stream.codec_context.skip_frame = "NONREF" if number % step else "DEFAULT"
        yield from stream.decode(packet)


def _decoder_of(frame: "av.VideoFrame") -> Decoder:
    if frame.format.name in planes.SAMPLE_TYPES and frame.colorspace in planes.LUMA_WEIGHTS:
        return planes.Planes(planes.planes_of(frame), frame.colorspace, frame.color_range == planes.FULL_RANGE)
    return _Frame(frame)


class _Frame:
    """In a format that phones do not record."""

    def __init__(self, frame: "av.VideoFrame") -> None:
        self._frame = frame
        self.size = frame.width, frame.height

    def decode(self, halvings: int, colour: bool) -> Pixels:
        pixels = self._frame.to_ndarray(format="rgb24" if colour else "gray")
        return np.ascontiguousarray(raster.halve(pixels, halvings))
