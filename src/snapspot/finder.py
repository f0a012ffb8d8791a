"""From a photo to an answer: runs the method on a view of the index, and names what it saw."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from snapspot.answer import Answer, Match, Similar
from snapspot.arrays import Array
from snapspot.geometry import placement as geometry
from snapspot.media.photo import Photo
from snapspot.methods.protocol import Finding, Placement
from snapspot.store.reader import Reader
from snapspot.view import Filter, OutdatedError, Owner, SearchSegments, Sheets, View

_ATTEMPTS = 3


class Seen(NamedTuple):
    """A sheet in the photo, as one item's."""

    owner: Owner
    placement: Placement

    @property
    def key(self) -> tuple[str, int | None]:
        """The same for all views of an item, and different for its pages."""
        return self.owner.record.id, self.owner.page


class Finder:
    """Answers photos. Threads may share it."""

    def __init__(self, reader: Reader[View], search: SearchSegments) -> None:
        self._reader, self._search = reader, search

    def look(self, photo: Photo, where: Filter = (), previous: Answer | None = None) -> tuple[View, Finding]:
        with self._reader.reading() as tables:
            view = self._reader.view(tables)
            segments = view.segments(tables, where)
            hints = [
                Placement(number, np.array(match.homography), match.confidence)
                for match in (previous.matches if previous else ())
                if (number := view.sheet_number(tables, match.id, match.sheet)) is not None
                and any(owner.passes(where) for owner in view.owners(tables, number))
            ]
            if not view.snapshot.size:
                return view, Finding(reason="the index is empty")
            if where and not any(segment.wanted.any() for segment in segments):
                conditions = " and ".join(f"{key}={' or '.join(sorted(values))}" for key, values in where)
                return view, Finding(reason=f"no item has {conditions}")
            method = view.method  # while its model cannot be deleted
        return view, method.find(photo, Sheets(view, segments, self._search), hints)

    def owners(self, sheets: Sequence[int], where: Filter = ()) -> dict[int, list[Owner]]:
        """As of now, which may be a later commit than the one that was searched."""
        with self._reader.reading() as tables:
            view = self._reader.view(tables)
            return {sheet: [owner for owner in view.owners(tables, sheet) if owner.passes(where)] for sheet in sheets}

    def answer(self, photo: Photo, top: int | None, where: Filter, text: bool, previous: Answer | None) -> Answer:
        """The answer, but for the photo's name and the time taken."""
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                view, finding = self.look(photo, where, previous)
            except OutdatedError:
                if attempts_left:
                    continue
                raise
            placed = [placement.sheet for sighting in finding.sightings for placement in sighting]
            owners = self.owners(placed + [refusal.sheet for refusal in finding.refusals], where)
            if all(owners[sheet] for sheet in placed):  # or one was replaced or removed meanwhile
                break
        sightings = [_alternatives(sighting, owners) for sighting in finding.sightings]
        sure = _once([alternatives[0] for alternatives in sightings if len(alternatives) == 1])
        unsure = _once([seen for alternatives in sightings if len(alternatives) > 1 for seen in alternatives])
        similar = [
            _similar(seen.owner, seen.placement.confidence, "what is in view of it is on other sheets too")
            for seen in (unsure if sure else ())
        ]
        similar += [
            _similar(o, refusal.score, refusal.reason) for refusal in finding.refusals for o in owners[refusal.sheet]
        ]
        shown = sure or unsure
        return Answer(
            photo="",
            status="found" if sure else "ambiguous" if unsure else "not_found",
            ms=0,
            matches=tuple(_match(seen, photo.size, view if text else None) for seen in shown[:top]),
            similar=tuple(_new_ones(similar, {seen.key for seen in shown}))[:top],
            reason=None if shown else finding.reason or "nothing in the index agrees with the photo",
            photo_size=photo.size,
        )


def _alternatives(sighting: Sequence[Placement], owners: Mapping[int, list[Owner]]) -> list[Seen]:
    return _once([Seen(owner, placement) for placement in sighting for owner in owners[placement.sheet]])


def _once(all_seen: Sequence[Seen]) -> list[Seen]:
    first: dict[Any, Seen] = {}
    for seen in all_seen:
        first.setdefault(seen.key, seen)
    return list(first.values())


def _new_ones(similar: Sequence[Similar], named: set[tuple[str, int | None]]) -> Iterator[Similar]:
    for candidate in similar:
        if (candidate.id, candidate.page) not in named:
            named.add((candidate.id, candidate.page))
            yield candidate


def _similar(owner: Owner, score: float, reason: str) -> Similar:
    return Similar(owner.record.id, owner.source.shown_path, owner.page, owner.sheet, round(float(score), 4), reason)


def _points(points: Array, decimals: int) -> tuple[tuple[float, float], ...]:
    return tuple((x, y) for x, y in (points.round(decimals) + 0.0).tolist())


def _match(seen: Seen, photo_size: tuple[int, int], text_from: View | None) -> Match:
    owner, homography = seen.owner, np.asarray(seen.placement.homography, np.float64)
    region = geometry.region(homography, photo_size)
    match = Match(
        id=owner.record.id,
        source=owner.source.shown_path,
        page=owner.page,
        label=owner.label,
        sheet=owner.sheet,
        confidence=round(float(seen.placement.confidence), 4),
        metadata=copy.deepcopy(owner.record.metadata),  # the record is cached, and callers may change what they get
        region=_points(region, 5),
        outline=_points(geometry.outline(homography), 1),
        homography=tuple(map(tuple, homography.tolist())),
    )
    if owner.record.spots:
        from snapspot.spots import spots_in_view

        spots = spots_in_view(owner.record.spots, owner.sheet, homography, photo_size)
        match = replace(match, spots=tuple(replace(spot, metadata=copy.deepcopy(spot.metadata)) for spot in spots))
    if text_from:
        from snapspot.media.text import text_in

        words, links = text_in(text_from.snapshot.record(seen.placement.sheet).text, region)
        match = replace(match, text=words, links=links)
    return match
