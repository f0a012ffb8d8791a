"""Every release must open the indexes of the releases before it. scripts/make_fixture_index.py makes these."""

import shutil
from pathlib import Path

import pytest

from snapspot import Index
from snapspot.store.tables import FORMAT
from tests.store.conftest import ids, seen


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_an_index_of_each_format_still_works(version, tmp_path, files):
    fixture = Path(__file__).with_name("fixtures") / f"format-{version}"
    with Index(shutil.copytree(fixture / "index", tmp_path / "index"), create=False) as index:
        assert index.check().ok and ids(index) == ["book", "tin"] and index.info().format == version
        (page,) = index.find(fixture / "page.jpg", text=True).matches
        assert (page.id, page.page, page.spots[0].metadata) == ("book", 2, {"topic": "pumps"}) and page.text
        index.add(files / "c.jpg")
        assert index.info().format == FORMAT
        index.compact()
        assert index.find(fixture / "page.jpg").matches[0].page == 2
        assert index.find(fixture / "tin.jpg", where={"price": "4.50"}).matches[0].id == "tin"
        assert seen(index, 2) == ["c.jpg"] and seen(index, 1) == []


def test_a_reindexed_index_states_the_format_that_it_now_has(tmp_path):
    with Index(shutil.copytree(Path(__file__).with_name("fixtures") / "format-1/index", tmp_path / "index")) as index:
        index.reindex(confirmed=True)
        assert index.info().format == FORMAT and index.check().ok
