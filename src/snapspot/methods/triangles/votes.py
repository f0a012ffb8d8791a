"""From hits to candidates: weigh each hit, then keep for each sheet the hits whose affine maps agree."""

from typing import NamedTuple

import numpy as np

from snapspot.arrays import Array, Arrays
from snapspot.compiled import inner, kernel
from snapspot.methods.triangles import lookup, postings
from snapspot.methods.triangles.lookup import FRAME, NO_HIT, ODDS, ORDER, SHEET

_CHANCE = float(ODDS[24])
"""A lone hit at this distance is as likely chance as not."""
_HITS_A_SHEET = 64


class Hits(NamedTuple):
    """Parallel arrays, one row a hit."""

    in_photo: Array
    on_sheet: Array
    """Still packed."""
    sheets: Array
    orders: Array
    shares: Array
    """The chance that this hit is the true one, among all of its triangle's hits."""
    likeness: Array
    """The same if it had no rivals."""

    def __add__(self, other: "Hits") -> "Hits":  # type: ignore[override]
        return Hits(*map(np.concatenate, zip(self, other, strict=True)))

    def where(self, kept: Array) -> "Hits":
        return Hits(*(column[kept] for column in self))


class Candidate(NamedTuple):
    """A sheet, and pairs of triangles that agree on how it lies in the photo."""

    sheet: int
    votes: float
    """What the agreeing hits say for this sheet and against all others."""
    support: float
    """What they say for it or for any sheet that looks the same there."""
    agreeing: int
    """How many hits agree. Smaller groups of hits follow them."""
    hits: Hits
    rows: Array
    """Of `hits`, filled up with -1."""

    def pairs(self) -> tuple[Array, Array, Array]:
        """The shares, the triangles in the photo, and those on the sheet in fractions of its longer side."""
        hits, rows = self.hits, self.rows[self.rows >= 0]
        return hits.shares[rows], hits.in_photo.take(rows, 0), postings.unpack_frames(hits.on_sheet[rows])


class Tally(NamedTuple):
    """The hits of one sheet."""

    shares: float
    likeness: float
    lone: int
    """How many are mostly its own."""
    fair: int
    """How many it has to share with no more than three others."""


def tally(hits: Hits, sheet: int) -> Tally:
    return Tally(*_tally(hits.sheets, hits.shares, hits.likeness, sheet))


@kernel
def _tally(sheets: Array, shares: Array, likeness: Array, sheet: int) -> tuple[float, float, int, int]:
    all_shares, all_likeness, lone, fair = 0.0, 0.0, 0, 0
    for i in range(len(sheets)):
        if sheets[i] == sheet:
            all_shares, all_likeness = all_shares + shares[i], all_likeness + likeness[i]
            lone, fair = lone + (shares[i] > 0.6), fair + (shares[i] > 0.25)
    return all_shares, all_likeness, lone, fair


def weigh(frames: Array, results: list[Arrays]) -> Hits:
    """Merges the segments' nearest hits before weighing, since a hit's share depends on all its rivals."""

    hits, odds = results[0]["hits"], results[0]["odds"]
    for result in results[1:]:
        hits, odds = hits.copy(), odds + result["odds"]
        lookup.fold(hits, result["hits"])
    return Hits(*_weigh(frames, hits, odds))


@kernel
def _weigh(frames: Array, hits: Array, odds: Array) -> tuple[Array, Array, Array, Array, Array, Array]:
    most = hits.shape[0] * hits.shape[1]
    in_photo, columns = np.empty((most, 3, 2), np.float32), np.empty((3, most), np.int64)
    shares, likeness = np.empty(most), np.empty(most)
    count = 0
    for i in range(len(hits)):
        for j in range(hits.shape[1]):
            if hits[i, j, ORDER] == NO_HIT:
                break
            own = ODDS[hits[i, j, ORDER] >> 56]
            shares[count], likeness[count] = own / (odds[i] + _CHANCE), own / (own + _CHANCE)
            if shares[count] < 0.07 and likeness[count] < 0.6:
                break
            for corner in range(3):
                in_photo[count, corner, 0], in_photo[count, corner, 1] = frames[i, corner, 0], frames[i, corner, 1]
                columns[corner, count] = hits[i, j, corner]
            count += 1
    kept = slice(0, count)
    return (
        in_photo[kept],
        columns[FRAME, kept],
        columns[SHEET, kept],
        columns[ORDER, kept],
        shares[kept],
        likeness[kept],
    )


def candidates(hits: Hits, most: int) -> list[Candidate]:
    """The `most` sheets with the most votes, best first by the votes that agree."""
    sheets, scores, groups, ties = _candidates(*hits, max(most, min(len(hits.sheets) // 60, 40)))
    rows = zip(scores.tolist(), ties.tolist(), sheets.tolist(), range(len(sheets)), strict=True)
    best = sorted((-votes, tie, sheet, support, agreeing, at) for (votes, support, agreeing), tie, sheet, at in rows)
    return [
        Candidate(sheet, -against, support, int(agreeing), hits, groups[at])
        for against, _, sheet, support, agreeing, at in best[:most]
    ]


@kernel
def _candidates(
    in_photo: Array, on_sheet: Array, sheets: Array, orders: Array, shares: Array, likeness: Array, most: int
) -> tuple[Array, Array, Array, Array]:
    # An open-addressed table of the sheets that were hit, each with a linked list of its hits.
    size = 16
    while size < 2 * len(sheets):
        size *= 2
    heads, links, votes = np.full(size, -1, np.int64), np.empty(len(sheets), np.int64), np.zeros(size)
    # Wood grain or a row of dots hits one stored triangle again and again: each posting has one vote to share out.
    crowds, slots = np.zeros(4 * size), np.empty(len(sheets), np.int64)
    for hit in range(len(sheets)):
        slots[hit] = orders[hit] >> 8 & 4 * size - 1
        crowds[slots[hit]] += 0.15 + likeness[hit]
    for hit in range(len(sheets)):
        crowds[slots[hit]] = max(crowds[slots[hit]], 1.5)
    shares, likeness = shares * (1.5 / crowds[slots]) ** 2, likeness * (1.5 / crowds[slots]) ** 2
    for hit in range(len(sheets)):
        slot = sheets[hit] * 40503 & size - 1
        while heads[slot] >= 0 and sheets[heads[slot]] != sheets[hit]:
            slot = slot + 1 & size - 1
        links[hit], heads[slot] = heads[slot], hit
        votes[slot] += shares[hit] * (shares[hit] + 0.15) + 0.002 * likeness[hit]
    best, count = np.empty(most + 1, np.int64), 0
    for slot in range(size):
        if heads[slot] >= 0:
            votes[slot] += (orders[heads[slot]] & 0xFFFFFFFF) * 1e-18  # ties go by content, not by sheet number
            count = _rank(best, count, slot, votes)
    scores, groups = np.zeros((count, 3)), np.full((count, _HITS_A_SHEET), -1, np.int64)
    found, ties = np.empty(count, np.int64), np.empty(count, np.int64)
    strongest = np.empty(_HITS_A_SHEET + 1, np.int64)
    for i in range(count):
        hit, kept = heads[best[i]], 0
        found[i], ties[i] = sheets[hit], orders[hit]
        while hit >= 0:
            kept = _rank(strongest, kept, hit, shares)
            hit = links[hit]
        own = strongest[:kept]
        group, scores[i, 2] = _agreeing(
            in_photo[own], postings.unpack_frames(on_sheet[own]), shares[own], likeness[own]
        )
        for j in range(len(group)):
            groups[i, j] = own[group[j]]
            if j < scores[i, 2]:
                scores[i, 0] += shares[own[group[j]]] + 0.1 * likeness[own[group[j]]]
                scores[i, 1] += likeness[own[group[j]]]
    return found, scores, groups, ties


@inner
def _rank(best: Array, count: int, entry: int, scores: Array) -> int:
    """Inserts `entry` into a ranking that keeps `len(best) - 1`, and gives the new count."""
    place = count
    while place and scores[entry] > scores[best[place - 1]]:
        best[place] = best[place - 1]
        place -= 1
    best[place] = entry
    return min(count + 1, len(best) - 1)


@kernel
def _agreeing(here: Array, there: Array, shares: Array, likeness: Array) -> tuple[Array, int]:
    """The best group of hits whose affine maps predict one another, best-connected first. Paper may bend between."""
    count = len(here)
    maps = np.empty((count, 9), np.float32)  # the 2 x 2 map, both centres, and the size on the sheet
    for i in range(count):
        ux, uy = here[i, 1, 0] - here[i, 0, 0], here[i, 1, 1] - here[i, 0, 1]
        vx, vy = here[i, 2, 0] - here[i, 0, 0], here[i, 2, 1] - here[i, 0, 1]
        for axis in range(2):
            p, q = there[i, 1, axis] - there[i, 0, axis], there[i, 2, axis] - there[i, 0, axis]
            maps[i, 2 * axis] = (p * vy - q * uy) / (ux * vy - uy * vx)
            maps[i, 2 * axis + 1] = (q * ux - p * vx) / (ux * vy - uy * vx)
            maps[i, 4 + axis] = (here[i, 0, axis] + here[i, 1, axis] + here[i, 2, axis]) / 3
            maps[i, 6 + axis] = (there[i, 0, axis] + there[i, 1, axis] + there[i, 2, axis]) / 3
        maps[i, 8] = abs(maps[i, 0] * maps[i, 3] - maps[i, 1] * maps[i, 2]) * abs(ux * vy - uy * vx)
    labels, links = np.arange(count), likeness + shares
    for i in range(count):
        for j in range(i):
            dx, dy = maps[j, 4] - maps[i, 4], maps[j, 5] - maps[i, 5]
            gx, gy = maps[j, 6] - maps[i, 6], maps[j, 7] - maps[i, 7]
            apart, size = gx * gx + gy * gy, max(maps[i, 8], maps[j, 8])
            agree = apart < 200 * size
            for k in (i, j):
                miss = (maps[k, 0] * dx + maps[k, 1] * dy - gx) ** 2 + (maps[k, 2] * dx + maps[k, 3] * dy - gy) ** 2
                agree &= miss < 0.05 * apart + 0.06 * size
            if not agree:
                continue
            gap = norm = 0.0
            for entry in range(4):
                gap += (maps[i, entry] - maps[j, entry]) ** 2
                norm += maps[i, entry] ** 2 + maps[j, entry] ** 2
            if gap < 0.12 * norm:
                links[i] += likeness[j]
                links[j] += likeness[i]
                old = labels[i]
                if old != labels[j]:
                    for k in range(i + 1):
                        labels[k] = labels[j] if labels[k] == old else labels[k]
    totals, members, winner = np.zeros(count), np.zeros(count, np.int64), 0
    for i in range(count):
        members[labels[i]] += 1
        totals[labels[i]] += shares[i] + 0.1 * likeness[i]
        winner = labels[i] if totals[labels[i]] > totals[winner] else winner
    # Beyond a fold, hits agree among themselves but not with the rest. They go last.
    group, size, main = np.empty(count + 1, np.int64), 0, 0
    for i in range(count):
        if labels[i] == winner:
            links[i], main = links[i] + 1000, main + 1
        if labels[i] == winner or members[labels[i]] >= 3:
            size = _rank(group, size, i, links)
    return group[:size], main
