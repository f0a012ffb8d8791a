import av
import cv2
import numpy as np
import pytest

from snapspot.errors import MediaError, UsageError
from snapspot.evaluation.camera import Shot
from snapspot.live import Tracker, find_video, track
from tests.server.conftest import BOOK, page_photo, product_file, product_photo

CLOSE = Shot(view=0.6, side=960)
ABSENT = 9


def frame(page, seed=0):
    return page_photo(page, seed, CLOSE)


def pixels(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)


def smeared(page):
    return cv2.blur(pixels(frame(page)), (25, 1))


def pages(answers):
    return [answer.matches[0].page if answer.matches else None for answer in answers]


@pytest.mark.parametrize(
    ("seen", "settled"),
    [
        ([1, 1, 2, 2, 2], [1, 1, 1, 2, 2]),
        ([1, 2, 1, ABSENT, 1, 3, 1], [1] * 7),
        ([1, ABSENT, ABSENT, ABSENT, ABSENT, 2, 2], [1, 1, 1, 1, None, None, 2]),
        ([1, ABSENT, ABSENT, 2, 3, 3], [1, 1, 1, 1, None, 3]),
        ([ABSENT, 1, ABSENT, 1, ABSENT], [None, None, None, 1, 1]),
    ],
    ids=["a turn", "stray frames", "the page leaves", "no majority", "found now and then"],
)
def test_the_vote(index, seen, settled):
    answers = list(track(index, map(frame, seen)))
    assert pages(answers) == settled
    outvoted = [(shown or ABSENT) != page for page, shown in zip(seen, settled, strict=True)]
    assert [answer.held for answer in answers] == outvoted


def test_the_outline_follows_the_camera(index):
    *_, moved = track(index, [frame(1, 0), frame(1, 1)])
    assert np.allclose(moved.matches[0].outline, index.find(frame(1, 1)).matches[0].outline, atol=12)


def test_blurred_frames_are_skipped_but_not_for_ever(index, monkeypatch):
    hints, find = [], index.find
    monkeypatch.setattr(
        index, "find", lambda photo, **options: hints.append(options["previous"]) or find(photo, **options)
    )
    tracker, searches = Tracker(index), []
    for picture in [frame(1)] * 3 + [smeared(1)] * 3:
        assert pages([tracker.update(picture)]) == [1]
        searches.append(len(hints))
    assert searches == [1, 2, 3, 3, 3, 4]
    assert hints[0] is None and pages(hints[1:]) == [1, 1, 1]


@pytest.mark.parametrize(("page", "settled"), [(2, [1, 1, 1, 2, 2]), (ABSENT, [1, 1, 1, 1, None])])
def test_a_turn_through_blurred_frames_is_followed_within_five(index, page, settled):
    frames = [frame(1)] * 3 + [smeared(1), smeared(page)] + [frame(page)] * 3
    assert pages(track(index, frames))[3:] == settled


def test_look_alikes_stay_ambiguous_whatever_top_is(index, tmp_path):
    (tmp_path / "again.png").write_bytes(product_file(1))
    index.put("again", [tmp_path / "again.png"])
    answers = list(track(index, [product_photo(1)] * 3, top=1))
    assert [(answer.status, len(answer.matches)) for answer in answers] == [("ambiguous", 1)] * 3


def write_video(path, codec, frames):
    with av.open(path, "w") as video:
        options = {"deadline": "realtime", "cpu-used": "8"} if codec == "libvpx" else {}
        stream = video.add_stream(codec, 30, options=options, width=720, height=960, bit_rate=20_000_000)
        for jpeg in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels(jpeg))))
        video.mux(stream.encode())
    return path


@pytest.mark.parametrize(("name", "codec"), [("clip.mp4", "mpeg4"), ("clip.MOV", "mpeg4"), ("clip.webm", "libvpx")])
def test_a_video_gives_its_majority_and_a_timeline(index, tmp_path, name, codec):
    video = write_video(tmp_path / name, codec, [frame(1)] * 6 + [frame(3)] * 10 + [frame(ABSENT)] * 10)
    answer = find_video(index, video)
    assert (answer.status, answer.matches[0].id, answer.matches[0].page, answer.frames) == ("found", BOOK, 3, 13)
    assert 0.2 <= answer.at < 16 / 30
    timeline = answer.to_dict()["timeline"]
    assert [[sheet["page"] for sheet in span["sheets"]] for span in timeline] == [[1], [3], []]
    assert [span["start"] for span in timeline] == pytest.approx([0, 8 / 30, 22 / 30], abs=0.002)


def test_one_stray_frame_names_no_sheet_and_a_broken_video_is_an_error(index, tmp_path):
    video = write_video(tmp_path / "clip.mp4", "mpeg4", [frame(1)] + [frame(ABSENT)] * 12)
    answer = find_video(index, video.read_bytes())
    assert answer.status == "not_found" and answer.reason
    with pytest.raises(MediaError):
        find_video(index, video.read_bytes()[:3000])


def test_a_rate_of_nothing_is_refused(index):
    with pytest.raises(UsageError, match="rate"):
        find_video(index, b"", rate=0)
