import io

import pytest

import snapspot
from snapspot.catalog import write_catalog
from snapspot.evaluation import samples
from snapspot.evaluation.camera import Shot, photograph

BOXES = [(0.1 + 0.4 * (n % 2), 0.1 + 0.27 * (n // 2), 0.5 + 0.4 * (n % 2), 0.35 + 0.27 * (n // 2)) for n in range(6)]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spots")
    samples.write_book(folder / "book.pdf", pages=2)
    rows = [f"book.pdf,2,{' '.join(map(str, box))},{number}" for number, box in enumerate(BOXES)]
    (folder / "spots.csv").write_text("\n".join(["file,page,box,name", *rows]))
    with snapspot.Index(folder / "index") as index:
        index.add(catalog=folder / "spots.csv", jobs=1)
        yield index


@pytest.mark.parametrize("number", range(6))
def test_the_spot_aimed_at_comes_first(index, number):
    left, top, _, _ = BOXES[number]
    photo = photograph(
        samples.page(number=2), number, Shot(view=0.6, centre=(left + 0.03, top + 0.03), turn=60 * number)
    )
    (match,) = index.find(photo.jpeg).matches
    assert len(match.spots) > 1
    assert match.spots[0].metadata == {"name": str(number)}


def test_adding_an_export_changes_nothing(index, tmp_path):
    before, stream = list(index.items()), io.StringIO()
    write_catalog(before, stream)
    (tmp_path / "export.csv").write_text(stream.getvalue(), encoding="utf-8")
    assert index.add(catalog=tmp_path / "export.csv").skipped == []
    assert list(index.items()) == before
