"""The index against a plain model, and properties of its files and merges."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from snapspot import Index
from snapspot.ingest import merging
from snapspot.store.arrayfile import ArrayFile, ArrayWriter
from snapspot.store.segments import SegmentFile, write_segment
from tests.store.conftest import jpeg, photo, write

quick = settings(derandomize=True, deadline=None, database=None, max_examples=40)
NAMES, SEEDS = st.sampled_from("abcd"), st.integers(0, 4)


class IndexMachine(RuleBasedStateMachine):
    """The model maps each id to its picture and its shelf. A second Index stays open, as another process's would."""

    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp())
        self.index, self.onlooker = Index(self.home / "index"), Index(self.home / "index")
        self.model = {}

    def teardown(self):
        self.index.close()
        self.onlooker.close()
        shutil.rmtree(self.home)

    def shelf_of(self, item_id):
        return self.model.get(item_id, (None, None))[1]

    @rule(pictures=st.dictionaries(NAMES, SEEDS, min_size=1, max_size=3))
    def add_or_replace(self, pictures):
        folder = write(self.home / "files", **pictures)
        report = self.index.add(*(folder / f"{name}.jpg" for name in pictures))
        for name, seed in pictures.items():
            old = self.model.get(item_id := f"{name}.jpg")
            assert item_id in (report.added if not old else report.unchanged if old[0] == seed else report.replaced)
            self.model[item_id] = seed, self.shelf_of(item_id)

    @precondition(lambda self: self.model)
    @rule(data=st.data(), shelf=st.integers(0, 1))
    def update(self, data, shelf):
        item_id = data.draw(st.sampled_from(sorted(self.model)))
        self.index.update(item_id, metadata={"shelf": shelf})
        self.model[item_id] = self.model[item_id][0], shelf

    @precondition(lambda self: self.model)
    @rule(data=st.data())
    def remove(self, data):
        self.index.remove(item_id := data.draw(st.sampled_from(sorted(self.model))))
        del self.model[item_id]

    @rule()
    def compact(self):
        self.index.compact()
        assert self.index.info().removed_sheets == 0 and self.index.info().segments == bool(self.model)

    @rule()
    def reopen(self):
        self.index.close()
        self.index = Index(self.home / "index")

    @precondition(lambda self: self.model)
    @rule(seed=SEEDS, shelf=st.none() | st.integers(0, 1))
    def find(self, seed, shelf):
        answer = self.onlooker.find(photo(seed), where=None if shelf is None else {"shelf": shelf})
        expected = [key for key, (s, on) in sorted(self.model.items()) if s == seed and shelf in (None, on)]
        assert [match.id for match in answer.matches] == expected

    @invariant()
    def agrees_with_the_model(self):
        assert {item.id: item.metadata.get("shelf") for item in self.onlooker} == {
            item_id: shelf for item_id, (_, shelf) in self.model.items()
        }
        assert self.onlooker.info().sheets == len({seed for seed, _ in self.model.values()})
        assert self.index.check().ok


TestIndexMachine = IndexMachine.TestCase
TestIndexMachine.settings = settings(quick, max_examples=15, stateful_step_count=20)


def test_neither_the_order_of_adding_nor_the_segments_change_an_answer(tmp_path, monkeypatch):
    folder = write(tmp_path / "files", **{f"p{seed}": seed for seed in range(4)})
    (folder / "twin.jpg").write_bytes(jpeg(0) + b"\0")
    with Index(tmp_path / "one") as one, Index(tmp_path / "other") as other:
        one.add(folder)
        monkeypatch.setattr(merging, "MAX_SHEETS", 2)
        for file in sorted(folder.iterdir(), reverse=True):
            other.add(file)
        assert (one.info().segments, other.info().segments) == (1, 3)
        for seed in range(3):
            assert one.find(photo(seed)).matches == other.find(photo(seed)).matches != ()


@quick
@given(
    st.lists(
        arrays.arrays(arrays.integer_dtypes() | arrays.boolean_dtypes(), arrays.array_shapes(min_dims=0, min_side=0))
    )
)
def test_arrays_come_back_as_they_were_written(contents):
    with tempfile.TemporaryDirectory() as folder:
        with ArrayWriter(Path(folder), ".test") as writer:
            writer.add_records(b"odd")
            for number, array in enumerate(contents):
                if number % 2:
                    writer.add(str(number), array)
                else:
                    writer.allocate(str(number), array.shape, array.dtype)[...] = array
            stored = writer.finish()
        file = ArrayFile(Path(folder), stored)
        file.verify()
        for number, array in enumerate(contents):
            np.testing.assert_array_equal(file.arrays[str(number)], array, strict=True)
        del file


@quick
@given(
    st.lists(st.integers(0, 40), min_size=1, unique=True), st.lists(st.tuples(st.integers(0, 40), st.integers(1, 9)))
)
def test_masks_mark_the_sheets_in_ranges(sheets, ranges):
    with tempfile.TemporaryDirectory() as folder:
        numbers = np.array(sheets, np.int64)
        segment = SegmentFile(Path(folder), write_segment(Path(folder), numbers, numbers, [b""] * len(sheets), {}))
        mask = segment.mask(np.array(ranges, np.int64).reshape(-1, 2))
        assert mask.tolist() == [any(first <= sheet < first + count for first, count in ranges) for sheet in sheets]
        assert [segment.position(n) for n in range(41)] == [sheets.index(n) if n in sheets else None for n in range(41)]
        del segment


def simulate(batches, policy):
    """The most segments that there ever were, and how often a sheet was copied on average."""
    live, most, copied = [], 0, 0
    for size in batches:
        live.append(size)
        while chosen := policy(live, [0] * len(live)):
            live = [n for i, n in enumerate(live) if i not in chosen] + [sum(live[i] for i in chosen)]
            copied += live[-1]
        most = max(most, len(live))
    assert max(live) <= merging.MAX_SHEETS
    return most, copied / sum(batches)


def test_merging_keeps_segments_few_and_copies_little():
    most, copies = simulate([1] * 10_000, merging.at_rest)
    assert most <= 4 and copies < 60
    most, copies = simulate([300] * 1000, merging.during_add)
    assert most <= 20 and copies < 6
    assert merging.at_rest([90_000, 9000, 900, 100], [0] * 4, added=100_000) == [0, 1, 2, 3]
    assert merging.at_rest([90_000, 900, 100], [0] * 3, added=1000) == [1, 2]
