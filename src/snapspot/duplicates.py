"""Finds the sheets that a camera could not tell apart, by taking each sheet's preview for a photo."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import islice

import cv2

from snapspot.arrays import Pixels
from snapspot.index import Index
from snapspot.items import SheetName
from snapspot.media import raster
from snapspot.media.photo import Photo
from snapspot.results import OnEvent, Progress
from snapspot.searchers import Searchers
from snapspot.view import View
from snapspot.vision.preview import Preview

_AT_ONCE = 32


def find_duplicates(index: Index, view: View, jobs: int, on_event: OnEvent) -> list[tuple[SheetName, ...]]:
    """One search a sheet, at most: a sheet that is already in a group needs none."""
    snapshot = view.snapshot
    sheets = sorted(
        n for file, shown in zip(snapshot.segments, snapshot.visible, strict=True) for n in file.sheets[shown].tolist()
    )
    groups: dict[int, set[int]] = {}

    searchers = Searchers.for_batch(index, jobs, len(sheets))

    def look_alikes(sheet: int) -> set[int]:
        return searchers.run(partial(_look_alikes, sheet, snapshot.record(sheet).preview))

    ungrouped = (sheet for sheet in sheets if sheet not in groups)
    with closing(searchers), ThreadPoolExecutor(jobs) as threads:
        while batch := list(islice(ungrouped, _AT_ONCE)):
            for alike in threads.map(look_alikes, batch):
                _join(groups, alike)
            on_event(Progress(len(groups), len(sheets), "sheets"))
    owners = index.finder.owners(sorted(groups))
    if 2 * sum(not owners[sheet] for sheet in sheets) > len(sheets):  # a reindex has renumbered them meanwhile
        return index.duplicates(on_event, jobs)
    named = []
    for group in {id(group): group for group in groups.values()}.values():
        if len(names := [owner.name for sheet in group for owner in owners[sheet]]) > 1:
            named.append(tuple(sorted(names, key=_order)))
    return sorted(named, key=lambda names: _order(names[0]))


def _look_alikes(sheet: int, preview: bytes, index: Index) -> set[int]:
    finding = index.finder.look(Photo(_as_photographed(raster.grey_if_colourless(Preview(preview).colour))))[1]
    sightings = [{placement.sheet for placement in sighting} for sighting in finding.sightings]
    # Other sightings are things shown on the sheet, unless it was itself taken for one of them.
    return next((seen for seen in sightings if sheet in seen), sightings[0] if sightings else set()) | {sheet}


def _as_photographed(pixels: Pixels) -> Pixels:
    """Slightly turned and soft. An exact copy would single out its own sheet by details that no camera sees."""
    height, width = pixels.shape[:2]
    margin = max(height, width) // 25
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), 3, 1)
    turn[:, 2] += margin
    turned = cv2.warpAffine(pixels, turn, (width + 2 * margin, height + 2 * margin), borderValue=(255, 255, 255))
    return cv2.GaussianBlur(turned, (0, 0), 0.7)


def _order(name: SheetName) -> tuple[str, int]:
    return name.id, name.sheet


def _join(groups: dict[int, set[int]], alike: set[int]) -> None:
    """Union by size."""
    parts = [groups.setdefault(sheet, {sheet}) for sheet in alike]
    largest = max(parts, key=len)
    for part in parts:
        if part is not largest:
            largest |= part
            groups.update(dict.fromkeys(part, largest))
