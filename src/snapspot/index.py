"""The index: the one way in for Python, the command line and the server."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import cv2

from snapspot import clock
from snapspot.answer import Answer, Metadata
from snapspot.arrays import Pixels
from snapspot.errors import ClusterError, MediaError, StoreError, UnknownItemError, UsageError
from snapspot.finder import Finder
from snapspot.ingest.recipe import Choice
from snapspot.items import Item, SheetName, SpotRule, normal_text
from snapspot.media.files import FilePath
from snapspot.media.photo import PhotoInput, open_photo, open_photos
from snapspot.results import AddReport, CheckReport, Info, OnEvent, ignore
from snapspot.store.arrayfile import DamageError
from snapspot.store.folder import Folder
from snapspot.store.reader import Reader
from snapspot.view import Filter, View, Where, parse_filter, search_here

if TYPE_CHECKING:
    from snapspot.cluster.connection import Cluster
    from snapspot.ingest.editor import Editor

_ITEMS_AT_ONCE = 256


class Index:
    """A folder of searchable sheets. Threads may share one Index, and processes one folder.

    `method` and `parameters` take effect at the first `add`; after that, others are refused. With `create`, a path
    that does not exist yet is an empty index, and appears on disk at the first write. `cluster` is the address of a
    Ray cluster to work on, or "local".
    """

    def __init__(
        self,
        path: FilePath,
        *,
        method: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        create: bool = True,
        cluster: str | None = None,
    ) -> None:
        folder = self._folder = Folder(path)
        self.path, self.cluster = folder.path, cluster
        self._choice = Choice(method, dict(parameters or {}))
        with folder.explaining_errors():
            if not folder.is_claimed() and not create:
                raise StoreError(f"there is no index at {folder.name}: check the path, or make one with `snapspot add`")
        self._reader: Reader[View] = Reader(folder, lambda tables, earlier: View(folder.data, tables, earlier))
        self._cluster: Cluster | None = None
        settings = None
        try:
            with suppress(DamageError), self._reader.reading() as tables:  # `check` must be able to report damage
                self._choice.check_against(settings := tables.settings())
            if cluster:
                from snapspot.cluster.connection import connect

                self._cluster = connect(cluster, folder, settings)
        except BaseException:
            self._reader.close()
            raise
        self._warming, self._is_warm = threading.Lock(), False
        self.finder = Finder(self._reader, self._cluster.search if self._cluster else search_here)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Index({self._folder.name!r})"

    def close(self) -> None:
        """Lets go of the files and the cluster. Nothing waits to be written: each change was committed when made."""
        self._reader.close()
        if self._cluster:
            self._cluster.close()

    # Finding

    def find(
        self,
        photo: PhotoInput,
        *,
        top: int | None = None,
        where: Where | None = None,
        text: bool = False,
        previous: Answer | None = None,
        name: str | None = None,
    ) -> Answer:
        """What a photo shows. Raises MediaError if it cannot be read.

        `where` maps metadata keys to a value, or to a list of which any will do. `previous` is the answer to the
        last frame from the same camera, which is tried first. `name` is what the answer calls the photo.
        """
        started = clock.now()
        conditions = _checked(top, where)
        answer = self.finder.answer(open_photo(photo), top, conditions, text, previous)
        return replace(answer, photo=_name(photo, name), ms=clock.ms_since(started))

    def find_all(
        self,
        photo: PhotoInput,
        *,
        top: int | None = None,
        where: Where | None = None,
        text: bool = False,
        name: str | None = None,
        password: str | None = None,
    ) -> Iterator[Answer]:
        """An answer for each page of a scanned PDF or TIFF, or for the one photo in anything else.

        What cannot be read gets an answer with the status "error".
        """
        started, name = clock.now(), _name(photo, name)
        conditions = _checked(top, where)
        try:
            with closing(open_photos(photo, password)) as photos:
                for page, one in photos:
                    try:
                        answer = self.finder.answer(one, top, conditions, text, None)
                    except (MediaError, ClusterError) as error:
                        answer = Answer(name, "error", 0, error=str(error))
                    yield replace(answer, photo=name, photo_page=page, ms=clock.ms_since(started))
                    started = clock.now()
        except MediaError as error:
            yield Answer(name, "error", clock.ms_since(started), error=str(error))

    def warm_up(self) -> None:
        """Loads the method and its kernels, so that the first photo is answered as quickly as the rest."""
        with self._warming:
            if not self._is_warm:
                for item in {item.sheets > 1: item for item in self.items(limit=32)}.values():  # a document, a picture
                    with suppress(UnknownItemError, MediaError):
                        pixels = self.preview(item.id, (item.sheets + 1) // 2)
                        self.find(cv2.imencode(".jpg", pixels[..., ::-1])[1].tobytes())
                    self._is_warm = True

    def duplicates(self, on_event: OnEvent | None = None, jobs: int | None = None) -> list[tuple[SheetName, ...]]:
        """The groups of sheets that a camera could not tell apart."""
        from snapspot.duplicates import find_duplicates
        from snapspot.ingest.crews import checked_jobs

        with self._reader.reading() as tables:
            view = self._reader.view(tables)
        return find_duplicates(self, view, checked_jobs(jobs), on_event or ignore)

    # Looking

    def __len__(self) -> int:
        with self._reader.reading() as tables:
            return tables.count_items()

    def __bool__(self) -> bool:
        return True

    def __contains__(self, id: object) -> bool:
        with self._reader.reading() as tables:
            return isinstance(id, str) and tables.has(normal_text(id))

    def __iter__(self) -> Iterator[Item]:
        return self.items()

    def items(self, after: str | None = None, limit: int | None = None) -> Iterator[Item]:
        """The items in order of id, from the first past `after`."""
        last, left = normal_text(after or ""), float("inf") if limit is None else limit
        while left > 0:
            with self._reader.reading() as tables:
                records = tables.records_after(last, int(min(left, _ITEMS_AT_ONCE)))
                page = [record.to_item(tables.contents_of(record)) for record in records]
            if not page:
                return
            last, left = page[-1].id, left - len(page)
            yield from page

    def item(self, id: str) -> Item:
        with self._reader.reading() as tables:
            return tables.item(id)

    def preview(self, id: str, sheet: int = 1) -> Pixels:
        """The stored picture of an item's page or view, in RGB."""
        with self._reader.reading() as tables:
            view = self._reader.view(tables)
            if (number := view.sheet_number(tables, normal_text(id), sheet)) is None:
                raise UnknownItemError(f"{id} has no sheet {sheet}: its last is {tables.item(id).sheets}")
        return view.preview(number).colour

    def info(self) -> Info:
        with self._reader.reading() as tables:
            settings, snapshot = tables.settings(), self._reader.view(tables).snapshot
            database = self._folder.database
            return Info(
                path=str(self.path),
                format=tables.format(),
                method=settings.method if settings else self._choice.name,
                parameters=settings.parameters if settings else self._choice.parsed(),
                items=tables.count_items(),
                sheets=snapshot.size,
                removed_sheets=sum(len(segment.sheets) for segment in snapshot.segments) - snapshot.size,
                segments=len(snapshot.segments),
                bytes=sum(file.size for file in tables.files()) + (database.stat().st_size if database.exists() else 0),
            )

    # Changing

    def add(
        self,
        *paths: FilePath,
        catalog: FilePath | None = None,
        prefix: str = "",
        exclude: Iterable[str] = (),
        replace: bool = False,
        sync: bool = False,
        confirmed: bool = False,
        dry_run: bool = False,
        password: str | None = None,
        keep_protected_content: bool = False,
        jobs: int | None = None,
        timeout: float | None = None,
        on_event: OnEvent | None = None,
    ) -> AddReport:
        """Adds PDFs, pictures and folders. A file that cannot be added is in the report's `skipped`.

        With `sync` it also follows renames and removes what is gone; if that looks like an accident, it raises
        UnconfirmedError unless `confirmed`. `timeout` is the seconds that a page may take to render.
        """
        from snapspot.ingest.gather import gather

        with self._editing(on_event, password, keep_protected_content, jobs, timeout) as editor:
            request = gather(paths, catalog, prefix, exclude, self.path)
            return editor.preview(request, replace, sync) if dry_run else editor.add(request, replace, sync, confirmed)

    def put(
        self,
        id: str,
        files: Sequence[FilePath],
        *,
        names: Sequence[str] | None = None,
        metadata: Metadata | None = None,
        append: bool = False,
        password: str | None = None,
        on_event: OnEvent | None = None,
    ) -> Item:
        """Makes `files` the views of one item or, with `append`, further views. If one cannot be read, nothing changes.

        `names` are recorded in place of the paths of files that will not last, such as uploads. The item keeps its
        spots, and its metadata unless that is given.
        """
        with self._editing(on_event, password, is_local=names is not None) as editor:  # no other node has an upload
            return editor.put(id, files, names, metadata, append)

    def update(
        self,
        id: str,
        *,
        metadata: Metadata | None = None,
        spots: Iterable[SpotRule] | None = None,
        on_event: OnEvent | None = None,
    ) -> Item:
        """Replaces an item's metadata, its spots, or both."""
        with self._editing(on_event) as editor:
            return editor.update(id, metadata, spots)

    def remove(self, *ids: str, on_event: OnEvent | None = None) -> None:
        """Removes all these items or, if one is unknown, none. Their content stays on disk until `compact`."""
        with self._editing(on_event) as editor:
            editor.remove(ids)

    # Upkeep

    def compact(self, on_event: OnEvent | None = None) -> None:
        """Merges the segments, and erases all that was removed or replaced."""
        self._reader.forget_view()  # Windows does not delete a file that is mapped
        with self._editing(on_event) as editor:
            editor.compact()

    def reindex(
        self,
        *,
        password: str | None = None,
        confirmed: bool = False,
        jobs: int | None = None,
        on_event: OnEvent | None = None,
    ) -> AddReport:
        """Rebuilds from the source files with this release's model, in one commit. Items whose files are missing stay.

        If they could not stay exactly as they are, it raises UnconfirmedError unless `confirmed`.
        """
        with self._editing(on_event, password, jobs=jobs) as editor:
            return editor.reindex(confirmed)

    def check(self) -> CheckReport:
        """Verifies every file and record against its checksum."""
        from snapspot.store.upkeep import check

        return check(self._folder)

    def backup(self, destination: FilePath) -> None:
        """Copies the latest commit to a new folder, which is then an index. Writers may go on meanwhile."""
        from snapspot.store.upkeep import backup

        backup(self._folder, Folder(destination))

    @contextmanager
    def _editing(
        self,
        on_event: OnEvent | None,
        password: str | None = None,
        keep_protected_content: bool = False,
        jobs: int | None = None,
        timeout: float | None = None,
        is_local: bool = False,
    ) -> Iterator["Editor"]:
        """The writing side is imported here, since a process that only searches has no time for it."""
        from snapspot.ingest.crews import checked_jobs, local_crew
        from snapspot.ingest.editor import Editor
        from snapspot.ingest.pipeline import RENDER_SECONDS, Options

        if timeout is not None and not 0 < timeout <= 86_400:
            raise UsageError(f"timeout must be more than 0 seconds and at most a day, not {timeout}")
        crew = self._cluster.crew if self._cluster and not is_local else local_crew
        limits = checked_jobs(jobs), timeout or RENDER_SECONDS
        yield Editor(
            self._folder, Options(self._choice, password, keep_protected_content, *limits, on_event or ignore, crew)
        )
        self._reader.refresh()


def _checked(top: int | None, where: Where | None) -> Filter:
    if top is not None and top < 1:
        raise UsageError(f"top must be 1 or more, not {top}")
    return parse_filter(where)


def _name(photo: PhotoInput, name: str | None) -> str:
    if name is not None:
        return name
    given = photo if isinstance(photo, str | os.PathLike) else getattr(photo, "name", None)
    return os.fspath(given) if isinstance(given, str | os.PathLike) else ""
