import struct

import av
import numpy as np
import pytest

from snapspot.errors import MediaError
from snapspot.media.photo import Photo
from snapspot.media.video import frames, is_video

from .making import difference, encoded, picture


def write_video(path, pictures, codec="mpeg4", layout="yuv420p", rate=10, options=None):
    with av.open(str(path), "w") as container:
        video = container.add_stream(codec, rate, options)
        video.codec_context.height, video.codec_context.width = pictures[0].shape[:2]
        video.codec_context.pix_fmt, video.codec_context.bit_rate = layout, 2_000_000
        for pixels in pictures:
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")))
        container.mux(video.encode())
    return path


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "mpeg4"), ("a.mov", "mpeg4"), ("a.webm", "libvpx")])
def test_frames_come_in_order_with_their_times(tmp_path, name, codec):
    pictures = [picture(seed=seed) for seed in range(3)]
    path = write_video(tmp_path / name, pictures, codec).rename(tmp_path / "misnamed.jpg")
    assert is_video(path)
    for source in (path, path.read_bytes()):
        times, photos = zip(*frames(source), strict=True)
        assert times == pytest.approx((0, 0.1, 0.2))
        assert all(difference(photo.colour(256), pixels) < 4 for photo, pixels in zip(photos, pictures, strict=True))


@pytest.mark.parametrize(
    ("codec", "layout", "options"),
    [
        ("libx264", "yuv420p", {"x264-params": "bframes=3:b-adapt=0:scenecut=0"}),
        ("libx264", "yuv444p", {}),
        ("libx265", "yuv420p10le", {"x265-params": "bframes=3:b-adapt=0:scenecut=0:log-level=none"}),
    ],
)
@pytest.mark.parametrize("per_second", [25, 30, 60])
def test_skipping_frames_leaves_the_others_as_they_were(tmp_path, codec, layout, options, per_second):
    pictures = [np.roll(picture(), 4 * shift, 1) for shift in range(13)]
    path = write_video(tmp_path / "a.mp4", pictures, codec, layout, per_second, options)
    step = 4 if per_second == 60 else 2
    every, some = list(frames(path))[::step], list(frames(path, 15))
    assert [time for time, _ in some] == [time for time, _ in every]
    for (_, photo), (_, expected), pixels in zip(some, every, pictures[::step], strict=True):
        assert np.array_equal(photo.colour(256), expected.colour(256))
        assert difference(photo.colour(256), pixels) < 4
        assert difference(photo.grey(128), Photo(pixels).grey(128)) < 4


@pytest.mark.parametrize(("clockwise", "cosine", "sine"), [(1, 0, 1), (2, -1, 0), (3, 0, -1)])
def test_a_phone_held_any_way_gives_upright_frames(tmp_path, clockwise, cosine, sine):
    data = bytearray(write_video(tmp_path / "a.mp4", [np.rot90(picture(), clockwise)]).read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = struct.pack(">5i", *(value << 16 for value in (cosine, sine, 0, -sine, cosine)))
    ((_, photo),) = frames(bytes(data))
    assert difference(photo.colour(256), picture()) < 4


def test_pictures_in_the_same_container_are_not_videos(tmp_path):
    assert not any(
        is_video(source) for source in (encoded(picture(), "AVIF"), encoded(picture(), "HEIC"), tmp_path / "gone.mp4")
    )


def test_a_truncated_video_is_refused(tmp_path):
    with pytest.raises(MediaError, match="truncated"):
        list(frames(write_video(tmp_path / "a.mp4", [picture()]).read_bytes()[:500]))


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "private.mp4", [picture()])
    with pytest.raises(MediaError):
        list(frames(b"ffconcat version 1.0\nfile private.mp4\n"))
