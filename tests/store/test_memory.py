"""What a long-lived process keeps."""

import gc
import tracemalloc

import pytest

from snapspot import MediaError
from tests.store.conftest import page_photo, photo, seen


def test_adding_finding_and_removing_free_their_memory_without_the_collector(library, files):
    def one_round():
        library.put("c", [files / "c.jpg"])
        assert seen(library, 2) == ["c"]
        assert library.find(page_photo(3), text=True).matches[0].text
        with pytest.raises(MediaError):
            library.find(photo(2)[:9000])
        library.remove("c")

    gc.disable()
    try:
        one_round()
        tracemalloc.start()
        held = []
        for _ in range(12):
            one_round()
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held[-1] - held[1] < 200_000, held
