"""From `find`'s arguments to its answers, in order and on several cores."""

import itertools
import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from snapspot.answer import Answer
from snapspot.cores import usable_cores
from snapspot.errors import MediaError, UsageError
from snapspot.index import Index
from snapspot.media import files, video
from snapspot.media.photo import Photo, open_photos
from snapspot.media.walk import walk
from snapspot.outputs import write_new
from snapspot.searchers import Searchers
from snapspot.view import Where

_LONGEST_STEM = 50  # Four bytes a letter still leave room for a suffix in a name of 255 bytes.
_MOST_BYTES_TO_SEND = 32 << 20


@dataclass(frozen=True)
class Query:
    name: str
    source: Path | bytes | MediaError
    """The error is why there is nothing to read."""


@dataclass(frozen=True)
class Result:
    answer: Answer
    pictures: Sequence[tuple[Path, bytes]] = ()

    def save(self) -> list[Path]:
        return [write_new(path, jpeg) for path, jpeg in self.pictures]


def queries_in(arguments: Sequence[str], skip: Sequence[Path]) -> Iterator[Query]:
    """One query for each file. Folders in `skip` are not entered."""
    if arguments.count("-") > 1:
        raise UsageError("standard input (-) can be read only once")
    for argument in arguments:
        try:
            if argument == "-":
                yield Query(argument, _read_standard_input())
            elif os.path.isdir(argument):  # noqa: PTH112 (to pathlib, "" is the current folder)
                yield from _queries_under(argument, skip)
            else:
                yield Query(argument, Path(argument))
        except MediaError as error:
            yield Query(argument, error)


def _read_standard_input() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise MediaError("nothing is piped to standard input")
    return files.read_stream(sys.stdin.buffer)


def _queries_under(folder: str, skip: Sequence[Path]) -> list[Query]:
    queries: list[Query] = []

    def note_error(path: Path, cause: str) -> None:
        queries.append(Query(str(path), MediaError(cause)))

    queries.extend(Query(str(path), path) for path in walk(folder, skip=skip, videos=True, on_error=note_error))
    if not queries:
        raise MediaError("the folder has no photos or videos")
    return queries


def _lone_picture(source: Path) -> bytes | None:
    """The content of a file that holds one photo. A worker gets that, since a path like /dev/stdin is not its own."""
    with suppress(MediaError), files.reading():
        is_small = source.is_file() and source.stat().st_size < _MOST_BYTES_TO_SEND
        if is_small and files.still_kind(files.read_head(source)) not in ("PDF", "TIFF"):
            return source.read_bytes()
    return None


@dataclass(frozen=True)
class Search:
    """The options of one `find`."""

    top: int | None
    where: Where | None
    text: bool
    password: str | None
    draw: Path | None
    flatten: bool

    def in_order(self, index: Index, queries: Sequence[Query], jobs: int | None) -> Iterator[Iterable[Result]]:
        """Each query's results: several for a scan of several pages."""
        threads = min(jobs or usable_cores(), len(queries))
        if threads <= 1:
            yield from (self._results(query, index) for query in queries)
            return
        pool, searchers = ThreadPoolExecutor(threads), Searchers.for_batch(index, threads, len(queries))
        started: deque[Future[Iterable[Result]]] = deque()
        try:
            for query in queries:
                started.append(pool.submit(self._start, query, index, searchers))
                if len(started) > 16 * threads:
                    yield started.popleft().result()
            while started:
                yield started.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
            searchers.close()

    def _start(self, query: Query, index: Index, searchers: Searchers) -> Iterable[Result]:
        """Answers a photo now. Videos and further pages are left to the main thread, where Ctrl-C can stop them."""
        if isinstance(query.source, Path) and (picture := _lone_picture(query.source)):
            return searchers.run(partial(self._all_results, Query(query.name, picture)))
        results = self._results(query, index)
        if isinstance(query.source, MediaError) or video.is_video(query.source):
            return results
        return itertools.chain([next(results)], results)

    def _all_results(self, query: Query, index: Index) -> list[Result]:
        return list(self._results(query, index))

    def _results(self, query: Query, index: Index) -> Iterator[Result]:
        source, name = query.source, query.name
        try:
            if isinstance(source, MediaError):
                raise source
            if isinstance(source, Path) and not files.is_regular(source):
                with files.open_file(source) as pipe:  # A video, or drawing, opens it again, which a pipe forbids.
                    source = files.read_stream(pipe)
            for result in self._look(index, source, name):
                # Asking only of what is no picture spares each photo a second opening.
                yield self._watch(index, source, name) if result.answer.error and video.is_video(source) else result
        except MediaError as error:
            yield Result(Answer(name, "error", 0, error=str(error)))

    def _watch(self, index: Index, source: Path | bytes, name: str) -> Result:
        from snapspot.live import find_video

        answer = find_video(index, source, name=name, top=self.top, where=self.where, text=self.text)
        if not (self.draw and answer.matches):
            return Result(answer)
        frame = next(frame for seconds, frame in video.frames(source) if seconds >= answer.at)
        return self._drawn(index, answer, frame, self.draw)

    def _look(self, index: Index, source: Path | bytes, name: str) -> Iterator[Result]:
        photos = open_photos(source, self.password)  # opened only if something is drawn
        for answer in index.find_all(
            source, name=name, top=self.top, where=self.where, text=self.text, password=self.password
        ):
            if self.draw and answer.matches:
                yield self._drawn(
                    index, answer, next(photo for page, photo in photos if page == answer.photo_page), self.draw
                )
            else:
                yield Result(answer)

    def _drawn(self, index: Index, answer: Answer, photo: Photo, folder: Path) -> Result:
        from snapspot import drawing

        stem = "stdin" if answer.photo == "-" else Path(answer.photo).stem[:_LONGEST_STEM]
        stem += f"-page-{answer.photo_page}" if answer.photo_page else ""
        sheets = [(index.preview(match.id, match.sheet), match) for match in answer.matches]
        pictures = [(f"{stem}-match.jpg", drawing.beside(photo, sheets))]
        if self.flatten:
            # Ambiguous matches all lie in one place, so one picture serves.
            for pixels, match in sheets if answer.status == "found" else sheets[:1]:
                pictures.append((f"{stem}-flat.jpg", drawing.flattened(photo, match, (pixels.shape[1], len(pixels)))))
        return Result(answer, [(folder / name, drawing.to_jpeg(pixels)) for name, pixels in pictures])
