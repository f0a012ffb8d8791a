"""An index opened below `Index`, so that parameters which only affect searching can vary without building it again."""

import time
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

import snapspot
from snapspot.errors import UsageError
from snapspot.media.sheets import open_document
from snapspot.store.folder import Folder
from snapspot.store.reader import Reader
from snapspot.view import Sheets, View


@dataclass(frozen=True)
class Printed:
    """A sheet of the collection."""

    source: str
    position: int
    number: int

    def pixels(self, side):
        with open_document(self.source) as document:
            return document.sheet(self.position, lambda native, is_pdf: side, with_text=False).pixels


@dataclass(frozen=True)
class OpenIndex:
    view: View
    segments: list
    sheets: list[Printed]

    def method(self, **changes):
        method = self.view.method
        return type(method)(replace(method.parameters, **changes), method.model)

    def find(self, method, photo):
        """The finding, and the CPU seconds that it took."""
        sheets = Sheets(self.view, self.segments, lambda _, parts, query: [method.search(one, query) for one in parts])
        started = time.process_time()
        finding = method.find(photo, sheets)
        return finding, time.process_time() - started


@contextmanager
def open_index(path, folder, method, parameters):
    """Builds it from `folder` unless it is there."""
    with snapspot.Index(path, method=method, parameters=parameters) as index:
        index.add(folder)
        items = list(index.items())
    if not items:
        raise UsageError(f"{folder} has no PDFs or pictures")
    home = Folder(path)
    with closing(Reader(home, lambda tables, earlier: View(home.data, tables, earlier))) as reader:
        with reader.reading() as tables:
            view = reader.view(tables)
            sheets = [
                Printed(item.source, position, view.sheet_number(tables, item.id, position + 1))
                for item in items
                for position in range(item.sheets)
            ]
            segments = view.segments(tables, ())
        yield OpenIndex(view, segments, sheets)
