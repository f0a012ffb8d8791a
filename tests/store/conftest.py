import io
import shutil
from functools import cache

import pytest
from PIL import Image

from snapspot import Index
from snapspot.evaluation import samples
from snapspot.evaluation.camera import Shot, photograph


@cache
def jpeg(seed):
    stream = io.BytesIO()
    Image.fromarray(samples.product(seed)).save(stream, "JPEG", quality=90)
    return stream.getvalue()


@cache
def photo(seed):
    """A simulated photo of `jpeg(seed)`."""
    return photograph(samples.product(seed), seed, Shot(side=800)).jpeg


@cache
def page_photo(number, seed=0):
    return photograph(samples.page(seed, number), number, Shot(view=0.5, centre=(0.4, 0.4))).jpeg


def write(folder, **pictures):
    """Writes NAME.jpg for each NAME=seed, and returns the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, seed in pictures.items():
        (folder / f"{name}.jpg").write_bytes(jpeg(seed))
    return folder


def seen(index, seed, **options):
    return [match.id for match in index.find(photo(seed), **options).matches]


def ids(index):
    return [item.id for item in index.items()]


def changes(report):
    """The parts of a report that are not empty."""
    kinds = "added", "replaced", "renamed", "updated", "removed", "skipped"
    return {kind: getattr(report, kind) for kind in kinds if getattr(report, kind)}


def all_bytes(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def index(tmp_path):
    with Index(tmp_path / "index") as opened:
        yield opened


@pytest.fixture
def files(tmp_path):
    return write(tmp_path / "files", a=0, b=1, c=2)


@pytest.fixture(scope="session")
def _library(tmp_path_factory):
    home = tmp_path_factory.mktemp("library")
    samples.write_book(write(home / "files", a=0, b=1) / "book.pdf", pages=12)
    with Index(home / "index") as index:
        index.add(home / "files", jobs=2)
    return home


@pytest.fixture
def library(_library, tmp_path):
    """A copy of an index of a.jpg, b.jpg and a book of 12 pages."""
    with Index(shutil.copytree(_library / "index", tmp_path / "library")) as opened:
        yield opened
