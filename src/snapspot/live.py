"""Following a camera: frames in, answers that do not flicker out."""

import statistics
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import cv2

from snapspot import clock
from snapspot.answer import Answer, Status
from snapspot.errors import MediaError, UsageError
from snapspot.media.photo import Photo, PhotoInput, open_photo

if TYPE_CHECKING:
    from snapspot.index import Index

VOTES = 2
"""Recent frames that must agree on a sheet before it is shown."""
PATIENCE = 4
"""Frames in a row that may miss the sheet shown before it is let go."""
BLURRED = 0.4
"""A frame is skipped when it has less than this share of the recent frames' sharpness."""
VIDEO_RATE = 15.0
"""Frames searched per second of video, at most."""

_SEARCH_SIDE = 1000
_SHARPNESS_SIDE = 480


@dataclass(frozen=True)
class LiveAnswer(Answer):
    """The settled answer after one more frame."""

    held: bool = False
    """Whether this frame was skipped or outvoted. A match's place may then be an earlier frame's."""


@dataclass(frozen=True)
class Seen:
    """A sheet, without its place."""

    id: str
    page: int | None
    label: str | None
    sheet: int


@dataclass(frozen=True)
class Span:
    """A stretch of video with one answer."""

    start: float
    end: float
    """Seconds, at its first and last frame."""
    status: Status
    frames: int
    sheets: tuple[Seen, ...]


@dataclass(frozen=True)
class VideoAnswer(Answer):
    """The answer that most of a video's frames gave."""

    at: float = 0.0
    """Seconds to the frame that the matches' places refer to."""
    frames: int = 0
    """How many frames were looked at."""
    timeline: tuple[Span, ...] = ()


_Verdict: TypeAlias = tuple[Status, frozenset[tuple[str, int | None]]]
"""A status, and ids with pages. The views of one product count as one."""


class Tracker:
    """The state of one camera. Give it that camera's frames in order; the options are those of `Index.find`."""

    def __init__(
        self, index: "Index", *, top: int | None = None, where: Mapping[str, str] | None = None, text: bool = False
    ) -> None:
        self._index, self._stream = index, Stream(top=top, where=where, text=text)

    def update(self, frame: PhotoInput, name: str = "frame") -> LiveAnswer:
        """Takes the next frame. An unreadable one raises MediaError and changes nothing."""
        return self._stream.update(self._index, frame, name)


class Stream:
    """What a Tracker remembers. It holds no index, so it can go to another process with its next frame."""

    def __init__(self, *, top: int | None, where: Mapping[str, str] | None, text: bool) -> None:
        self._top, self._where, self._text = top, where, text
        self._sharpness: deque[float] = deque(maxlen=3)  # their median lets two frames in a row be skipped
        self._shown: Answer | None = None
        self._recent: deque[Answer] = deque(maxlen=PATIENCE)
        self._misses = 0  # frames since the last one that agreed with what is shown

    def update(self, index: "Index", frame: PhotoInput, name: str = "frame") -> LiveAnswer:
        started = clock.now()
        photo = open_photo(frame)
        held = self._is_blurred(photo) and self._shown is not None
        if held:
            self._misses = max(self._misses, 1)  # the page may have been turned behind the blur
        else:
            held = not self._vote(index.find(photo, where=self._where, text=self._text, previous=self._hint()))
        assert self._shown is not None
        shown = replace(
            self._shown,
            photo=name,
            ms=clock.ms_since(started),
            # Cut only now, so that the vote and the hint see every look-alike.
            matches=self._shown.matches[: self._top],
            similar=self._shown.similar[: self._top],
        )
        return LiveAnswer(**vars(shown), held=held)

    def _is_blurred(self, photo: Photo) -> bool:
        now = sharpness(photo)
        blurred = bool(self._sharpness) and now < BLURRED * statistics.median(self._sharpness)
        self._sharpness.append(now)
        return blurred

    def _hint(self) -> Answer | None:
        return next((answer for answer in reversed(self._recent) if answer.matches), None)

    def _vote(self, answer: Answer) -> bool:
        """Counts a frame's own answer, and returns whether it is now the one shown."""
        shown = self._shown or answer  # a camera's first frame has nothing to flicker from
        self._recent.append(answer)
        self._misses += 1
        seconded = sum(_verdict(other) == _verdict(answer) for other in self._recent) >= VOTES
        if _verdict(answer) == _verdict(shown):
            accepted = True
        elif shown.matches and self._misses < PATIENCE:
            accepted = seconded and self._misses >= VOTES and not _says_less(answer, shown)
        else:
            accepted = seconded or not answer.matches

        if accepted:
            self._shown, self._misses = answer, 0
        elif self._misses >= PATIENCE:
            self._shown = replace(answer, status="not_found", matches=(), reason="the frames disagree: hold still")
        else:
            fresh = {(match.id, match.page): match for match in answer.matches}
            self._shown = replace(shown, matches=tuple(fresh.get((m.id, m.page), m) for m in shown.matches))
        return accepted


def sharpness(photo: Photo) -> float:
    """The strength of fine detail across or down, whichever is weaker: a shake smears only one of them."""
    photo.grey(_SEARCH_SIDE, keep_colour=True)  # so that one decoding serves this and the search
    grey = photo.grey(_SHARPNESS_SIDE)
    return min(
        float(cv2.meanStdDev(cv2.Sobel(grey, cv2.CV_16S, across, down))[1][0, 0]) for across, down in ((2, 0), (0, 2))
    )


def track(
    index: "Index",
    frames: Iterable[PhotoInput],
    *,
    top: int | None = None,
    where: Mapping[str, str] | None = None,
    text: bool = False,
) -> Iterator[LiveAnswer]:
    """One settled answer for each frame. The next frame is taken only when the last is answered."""
    tracker = Tracker(index, top=top, where=where, text=text)
    for number, frame in enumerate(frames, 1):
        yield tracker.update(frame, f"frame {number}")


def find_video(
    index: "Index",
    video: str | Path | bytes,
    *,
    name: str | None = None,
    top: int | None = None,
    where: Mapping[str, str] | None = None,
    text: bool = False,
    rate: float = VIDEO_RATE,
) -> VideoAnswer:
    """The majority answer among the frames that show a sheet, and a timeline. Searches `rate` frames a second."""
    from snapspot.media.video import frames

    if not rate > 0:
        raise UsageError(f"rate must be more than 0 frames a second, not {rate}")
    started = clock.now()
    tracker = Tracker(index, where=where, text=text)
    timeline: list[Span] = []
    tallies: dict[_Verdict, _Tally] = {}
    answers = ((seconds, tracker.update(photo)) for seconds, photo in frames(video, rate))
    for verdict, run in groupby(answers, key=lambda timed: _verdict(timed[1])):
        times = []
        for seconds, answer in run:
            times.append(round(seconds, 3))
            if not answer.held:
                tallies.setdefault(verdict, _Tally(answer, seconds)).count(answer, seconds)
        sheets = tuple(Seen(match.id, match.page, match.label, match.sheet) for match in answer.matches[:top])
        timeline.append(Span(times[0], times[-1], answer.status, len(times), sheets))
    if not timeline:
        raise MediaError("the video has no frames")
    winner = max(tallies.values(), key=_Tally.rank)
    best = winner.best
    return VideoAnswer(
        name or ("video" if isinstance(video, bytes) else str(video)),
        best.status,
        clock.ms_since(started),
        best.matches[:top],
        best.similar[:top],
        best.reason,
        photo_size=best.photo_size,
        at=winner.seconds,
        frames=sum(span.frames for span in timeline),
        timeline=tuple(timeline),
    )


@dataclass
class _Tally:
    """The frames that gave one verdict, and the surest of them."""

    best: Answer
    seconds: float
    votes: int = 0

    def rank(self) -> tuple[bool, int, bool]:
        """Frames of the table between pages do not outvote a sheet, but one stray frame does not name one."""
        return bool(self.best.matches) and self.votes >= VOTES, self.votes, bool(self.best.matches)

    def count(self, answer: Answer, seconds: float) -> None:
        self.votes += 1
        if answer.matches and answer.matches[0].confidence > self.best.matches[0].confidence:
            self.best, self.seconds = answer, seconds


def _verdict(answer: Answer) -> _Verdict:
    return answer.status, frozenset((match.id, match.page) for match in answer.matches)


def _says_less(answer: Answer, shown: Answer) -> bool:
    """Whether a frame only fails to see what is shown, or to tell it from its look-alikes."""
    sheets, shown_sheets = _verdict(answer)[1], _verdict(shown)[1]
    if answer.status == "ambiguous":
        return bool(sheets & shown_sheets)
    return not sheets or (shown.status == "found" and sheets < shown_sheets)
