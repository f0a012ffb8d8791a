"""One search: look at the photo rung by rung, confirm what the votes suggest, and stop once sure."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from snapspot.arrays import Array, Arrays
from snapspot.media.photo import Photo
from snapspot.methods.confirmation import Hearing
from snapspot.methods.confirmation.rules import Verdict
from snapspot.methods.protocol import Collection, Finding, Placement
from snapspot.methods.triangles import crowds, lookup, seeding, twins, votes
from snapspot.methods.triangles.rungs import Rung, ladder
from snapspot.methods.triangles.scan import Scan
from snapspot.methods.triangles.sheets import LETTERS_SIDE, WORDS_SIDE
from snapspot.methods.triangles.votes import Candidate, Hits
from snapspot.vision import cells
from snapspot.vision.codes import Encoder, Kind

_NEAREST, _NEAREST_AMONG_TIES = 6, 48
_COST_OF_A_TRY = 150
"""In triangles looked up."""
_PATIENCE, _PATIENCE_WITH_TEXT = 24000, 5800
"""Triangles to look up before giving up. Clear text that matches nothing is soon known to be absent."""


class Search:
    def __init__(self, photo: Photo, collection: Collection, encoder: Encoder) -> None:
        self._collection, self._encoder = collection, encoder
        self._prefix = lookup.prefix_length(collection.size)
        word_postings, all_postings = lookup.census(collection)
        self._has_words = word_postings > 0
        self._mostly_pages = word_postings > 0.1 * all_postings
        self.hearing = Hearing(photo, collection, self._mostly_pages)
        self._pyramid = self.hearing.pyramid
        self._hits: Hits | None = None
        self._climbed: list[Rung] = []
        """Those that gave the hits, if they were not limited to some tiles."""
        self._tried: dict[int, float] = {}
        self._support = 0.0
        """That of the first accepted sheet."""
        self._scan = Scan(self._pyramid)
        self._crowd: list[int] = []
        self._examined: set[Verdict] = set()
        self._followed: set[int] = set()
        self._only_hinted: set[int] = set()
        """Accepted from the last frame's place. Until they have votes, their look-alikes cannot have any either."""

    def run(self, previous: Sequence[Placement] = (), briefly: bool = False) -> Finding:
        for placement in previous:
            self.hearing.try_placement(placement.sheet, placement.homography)
        self._followed = {one.sheet for one in self.hearing.accepted if one.is_sure}
        self._only_hinted = {one.sheet for one in self.hearing.accepted}
        text_side = self._scan.text_side() if self._mostly_pages else None
        doubts, patience = 0, float(_PATIENCE)
        for step, rung in enumerate(ladder(self._has_words, self._mostly_pages, text_side)):
            self._climb(rung)
            self._confirm(rung.trust)
            self._search_crowd()
            self._cross_examine()
            if backed := [one for one in self.hearing.accepted if one.sheet not in self._only_hinted]:
                doubts += 1
                if doubts > 2 or any(one.is_sure for one in backed):
                    break
            if text_side and step == 0:  # dense prose has the most triangles, and the steadiest
                patience = _PATIENCE_WITH_TEXT * (1 if self._scan.spent > 170 and text_side > 400 else 1.9)
            if self._scan.spent > patience or (briefly and (step or patience == _PATIENCE_WITH_TEXT)):
                break
        if not self.hearing.accepted and not briefly and self._mostly_pages:
            self._insist(3 if patience > _PATIENCE_WITH_TEXT else 5)
        if self.hearing.accepted:
            if len(self._followed) < len(self.hearing.accepted):
                self._widen(rung)
                self._cross_examine()
            self._look_around(rung)
        elif self._hits is not None:
            for candidate in votes.candidates(self._hits, 5):
                self.hearing.mention(candidate.sheet)
        return self.hearing.finding()

    def _query(self, band: Array, frames: Array, rung: Rung, nearest: int = _NEAREST) -> Arrays:
        found = self._encoder.encode(band, frames, rung.kind)
        is_close_up = rung.kind == Kind.WORDS and rung.side < 400 and rung.thorough
        probes = 16 if len(frames) <= (500 if is_close_up else 100) else 6
        keys = lookup.probes(found.bits, found.margins, self._prefix, probes)
        return {"codes": found.bits, "weights": found.weights, "keys": keys, "shape": np.array([self._prefix, nearest])}

    def _climb(self, rung: Rung, nearest: int = _NEAREST, tiles: Array | None = None) -> None:
        """Adds one rung's hits."""
        band, frames, in_photo = self._scan.triangles(rung, tiles)
        hits = votes.weigh(in_photo, self._collection.search(self._query(band, frames, rung, nearest)))
        self._hits = hits if self._hits is None else self._hits + hits
        self._climbed += [rung] * (tiles is None)

    def _confirm(self, trust: float, most: int = 12) -> None:
        """Tries the best candidates until one is accepted, and then all that may look like it."""
        assert self._hits is not None
        attempts, leader, least_support = 0, None, 0.0
        candidates = votes.candidates(self._hits, most)
        self._only_hinted -= {one.sheet for one in candidates if one.votes >= trust}
        self._stop_following_the_doubtful(candidates)
        # While a stream still shows the last frame's sheet, only one with clearly more votes can be the next page.
        followed = max((one.votes for one in candidates if one.sheet in self._followed), default=0)
        for candidate in (one for one in candidates if one.votes > 1.25 * followed):
            if leader is None:
                if candidate.votes < trust or attempts >= (5 if trust > 0.65 else 9):
                    break
            elif candidate.support < least_support and candidate.votes < max(0.25 * leader.votes, 1.5):
                continue
            has_gained = candidate.votes > 1.4 * self._tried.get(candidate.sheet, 0)
            if has_gained and not self.hearing.has_settled(candidate.sheet):
                attempts += 1
                self._try(candidate)
            if leader is None and self.hearing.has_accepted(candidate.sheet):
                leader, least_support = candidate, max(0.25 * candidate.support, min(2.5, 0.8 * candidate.support))
                self._support = candidate.support

    def _stop_following_the_doubtful(self, candidates: Sequence[Candidate]) -> None:
        """A look-alike may have taken the last frame's sheet's place, and differ in no more than a few digits."""
        own = max((one.support for one in candidates if one.sheet in self._followed), default=0)
        rivals = [one.sheet for one in candidates if one.sheet not in self._followed and one.support > 0.5 * own]
        for verdict in (one for one in self.hearing.accepted if one.sheet in self._followed):
            if verdict.is_print and verdict.strokes.missing < 1:
                holds = all(crowds.prevails(verdict.reading, self._collection.preview(rival)) for rival in rivals)
            else:
                holds = not verdict.is_print and not rivals
            if not holds:
                self._followed.clear()

    def _try(self, candidate: Candidate) -> None:
        is_retry = candidate.sheet in self._tried
        self._tried[candidate.sheet] = candidate.votes
        self._scan.spent += _COST_OF_A_TRY
        most = 1 if candidate.votes < 2 and candidate.support < 3.5 else 2 if is_retry else 4
        for seeds in islice(seeding.attempts(candidate), most):
            evidence = self.hearing.try_seeds(candidate.sheet, seeds)
            if evidence and (
                evidence.objection is None
                or self.hearing.has_settled(candidate.sheet)
                or (evidence.agreement > 0.7 and not evidence.alignment.preview.is_page)
            ):
                break

    def _insist(self, least_hits: int) -> None:
        """On tables and close-ups the hits are shared and loose, and an alignment starts poorly. But many agree."""
        assert self._hits is not None
        if any(one.is_near_miss and one.votes > 3 for one in self.hearing.refused.values()):
            return  # the photo is of a look-alike that is not here
        hopes = [one for one in votes.candidates(self._hits, 40) if one.agreeing >= least_hits and one.votes < 3]
        for candidate in sorted(hopes, key=lambda one: -one.agreeing)[:3]:
            for seeds in islice(seeding.attempts(candidate), 2):
                if not self.hearing.has_settled(candidate.sheet):
                    self.hearing.try_seeds(candidate.sheet, replace(seeds, is_last_hope=True))

    def _tally(self, sheet: int) -> votes.Tally:
        assert self._hits is not None
        return votes.tally(self._hits, sheet)

    def _search_crowd(self) -> None:
        """Once, if many hits are shared by a crowd of sheets on one template."""
        assert self._hits is not None
        if self._crowd or any(self._tally(one.sheet).lone >= 4 for one in self.hearing.accepted):
            return
        if not (member := crowds.template(self._hits)):
            return
        if any(one.is_print and len(crowds.entries(one.reading)) < 3 for one in self.hearing.accepted):
            return
        if not self.hearing.accepted:
            self._try(member)
        laid = [one for one in (*self.hearing.accepted, *self.hearing.refused.values()) if one.agreement > 0.6]
        if laid := [one for one in laid if one.alignment.preview.is_page]:
            self._pick_from_crowd(max(laid, key=lambda one: one.detail))

    def _pick_from_crowd(self, member: Verdict) -> None:
        reading, aligned = member.reading, member.alignment
        entries = crowds.entries(reading)
        rung = Rung(Kind.WORDS, WORDS_SIDE / aligned.share_of_photo, window=0 if len(entries) else 200, thorough=True)
        band, frames, in_photo = self._scan.triangles(
            rung, self._scan.tiles_under([aligned.lie.footprint]) if len(entries) else None
        )
        gaps = np.abs(in_photo[:, :1] - entries[:, cells.LOCAL : cells.LOCAL + 2]).max(2).min(1, initial=np.inf)
        chosen = gaps < 30 * aligned.lie.magnification
        chosen[:: 1 + len(chosen) // 60] = True  # so that each letter is listed, whatever its entries
        query = self._query(band, frames[chosen], rung) | {"places": crowds.places(reading, in_photo[chosen, 0])}
        self._crowd = crowds.members(self._collection.search(query)) or [member.sheet]
        self._cross_examine()
        seeds = crowds.seeds_like(aligned)
        for batch in crowds.screen(reading, entries, self._crowd, self._collection.preview):
            for sheet in batch:
                if not self.hearing.has_settled(sheet):
                    self.hearing.try_seeds(sheet, seeds)
            self._cross_examine()
            if any(one.sheet in batch and one.load < 0.7 and not one.strokes.missing for one in self.hearing.accepted):
                break

    def _cross_examine(self) -> None:
        waiting = [one for one in self.hearing.accepted if one not in self._examined] if self._crowd else []
        for verdict in (one for one in waiting if one.is_print):
            self._examined.add(verdict)
            self.hearing.cross_examine(verdict, crowds.outdone(verdict.reading, self._crowd, self._collection.preview))

    def _widen(self, rung: Rung) -> None:
        """When the leader shares its hits with many sheets, the shortlist may have missed the right one."""
        assert self._hits is not None
        first = self.hearing.accepted[0]
        if first.is_print and (extra := self._scan.extra_print(first.alignment)) is not None:
            # Extra ink does not refute a sheet, but a fuller version of it may be in the index too.
            self._climb(Rung(Kind.WORDS, WORDS_SIDE / first.alignment.share_of_photo), tiles=extra)
            if not self._crowd:  # whose members have been compared already
                self._confirm(rung.trust)
        for sheet in crowds.same_layout(self._hits, first.sheet, first.alignment):
            if not self.hearing.has_settled(sheet):
                self.hearing.try_seeds(sheet, crowds.seeds_like(first.alignment))
        own = self._tally(first.sheet)
        crowded = own.shares < 0.2 * own.likeness and own.fair < 2 and not self._crowd
        is_small = first.is_print and first.detail < 30
        if not is_small and (crowded or len(self.hearing.accepted) >= _NEAREST - 1):
            self._hits, self._climbed = None, []
            self._climb(replace(rung, window=rung.window * (rung.kind == Kind.PEAKS)), _NEAREST_AMONG_TIES)
            self._confirm(0, 32)
        if is_small or (first.is_print and self._support < 5.5 and not self._crowd):
            self._try_twins(first)

    def _try_twins(self, first: Verdict) -> None:
        """A few lines may well stand on other pages too, and a few hits may have passed those by."""
        found = []
        for side in (WORDS_SIDE, LETTERS_SIDE) if first.detail < 30 else (WORDS_SIDE,):
            band, frames, in_photo = twins.triangles(first.alignment, side)
            query = self._query(band, frames, Rung(Kind.WORDS, side), _NEAREST_AMONG_TIES)
            found.append(votes.weigh(in_photo, self._collection.search(query)))
        candidates = votes.candidates(sum(found[1:], found[0]), 32)
        own = max((one.support for one in candidates), default=0)
        for candidate in candidates:
            if candidate.support > min(0.3 * own, 5) + 0.5 and not self.hearing.has_settled(candidate.sheet):
                self._try(candidate._replace(votes=first.votes))  # these votes are not the photo's

    def _look_around(self, rung: Rung) -> None:
        """Looks for more items in what the accepted ones leave unexplained, for as long as it finds some."""
        for _ in range(6):
            sightings = self.hearing.sightings()
            accepted = [one for tied in sightings for one in tied]
            if not accepted:
                return
            first = accepted[0].alignment
            words = first.preview.is_page and rung.kind == Kind.WORDS
            rest = self._scan.unexplained([one.alignment.lie.footprint for one in accepted], len(sightings), words)
            if rest is None:
                return
            item_side = first.share_of_photo
            side = min(1200, max(256, (200 if first.preview.is_page else 130) / item_side))
            side = min(WORDS_SIDE / item_side, 2400) if words else side
            self._climb_within(Rung(rung.kind if words else Kind.PEAKS, side, spacing=260), rest)
            assert self._hits is not None
            for candidate in votes.candidates(self._hits, 40):
                if candidate.votes > 1.8 and all(one.sheet != candidate.sheet for one in accepted):
                    self._try(candidate)
            self._cross_examine()
            if len(self.hearing.sightings()) <= len(sightings):
                return

    def _climb_within(self, rung: Rung, tiles: Array) -> None:
        """Leaves only hits in `tiles`. What an earlier rung of about that size has seen is not looked up again."""
        alike = next(
            (one for one in self._climbed if one.kind == rung.kind and 0.87 < one.side / rung.side < 1.15), None
        )
        hits, self._hits, self._climbed = self._hits, None, []
        if alike and hits:
            self._hits = hits.where(self._scan.are_within(tiles, hits.in_photo))
            tiles = self._scan.beyond(alike, tiles)
        if tiles.any():
            self._climb(rung, tiles=tiles)
