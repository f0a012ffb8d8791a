"""The postings nearest to a photo's codes.

There are no cells to train. A search reads all postings that share a prefix with the query, and the prefix grows with
the collection, so the work for each triangle hardly does.
"""

import math

import numpy as np

from snapspot.arrays import Array, Arrays
from snapspot.compiled import bits_set, inner, int64, kernel, prefetch, uint64
from snapspot.methods.protocol import Collection, Segment
from snapspot.methods.triangles.postings import lies_at
from snapspot.vision.codes import KEY_BITS, WEIGHT_BITS

FARTHEST = 42
"""A distance adds up the query's weights of the bits that differ, out of `_WHOLE_WEIGHT`. Beyond this it is no hit."""
_WHOLE_WEIGHT = 220
ODDS = np.round(2.0 ** ((FARTHEST - np.arange(FARTHEST + 1)) / 3.3) * 16).astype(np.int64)
"""How much a hit at each distance counts against the others. Integers, so that sums over segments are exact."""

_ODDS_OR_NONE = np.append(ODDS, 0)
_BLOCK = 256

_DOUBTFUL_BITS = 7
# Which of the least certain bits to flip, likeliest first: the margin of the i-th least certain is about i + 1.
_FLIPS = np.array(
    sorted(range(1 << _DOUBTFUL_BITS), key=lambda flips: sum(i + 1.4 for i in range(_DOUBTFUL_BITS) if flips >> i & 1))
)
_ANYWHERE = np.empty((0, 3))


def prefix_length(sheets: int) -> int:
    """A function of the whole collection, so that how it is cut into segments cannot change an answer."""
    return min(KEY_BITS, max(3, round(6.75 + 0.97 * math.log2(max(sheets, 1)))))


@kernel
def probes(codes: Array, margins: Array, prefix: int, count: int) -> Array:
    """For each code, the `count` prefixes under which its true match most likely lies."""
    doubtful = min(_DOUBTFUL_BITS, prefix - 1)
    flips = _FLIPS[1 << doubtful > _FLIPS][:count]
    keys = np.empty((len(codes), len(flips)), np.int64)
    masks = np.zeros(KEY_BITS, np.int64)
    for i in range(len(codes)):
        row = margins[i]
        for bit in range(prefix):
            rank = 0
            for other in range(prefix):
                rank += row[other] < row[bit]
            for other in range(bit):
                rank += row[other] == row[bit]
            masks[rank] = 1 << prefix - 1 - bit
        for j in range(len(flips)):
            key = int64(codes[i, 0] >> uint64(64 - prefix))
            for rank in range(_DOUBTFUL_BITS):
                key ^= masks[rank] * (flips[j] >> rank & 1)
            keys[i, j] = key
    return keys


def census(collection: Collection) -> tuple[int, int]:
    """How many postings of words there are, and how many in all."""
    counts = [result["postings"].tolist() for result in collection.search({})]
    return sum(words for words, _ in counts), sum(both for _, both in counts)


def search(segment: Segment, query: Arrays) -> Arrays:
    """The nearest postings of each query code, and the summed odds of all its hits, kept or not.

    With `places` (x, y and a tolerance for each code's first corner), a tally of each sheet's hits there instead.
    """
    arrays = segment.arrays
    if not query:
        return {"postings": _count_wanted(segment)}
    prefix, nearest = query["shape"].tolist()
    stored = arrays["codes"], arrays["owners"], arrays["frames"], arrays["starts"]
    asked = query["codes"], query["weights"], query["keys"], query.get("places", _ANYWHERE)
    hits, odds, tally = _search(*stored, segment.sheets, segment.ranks, segment.wanted, *asked, prefix, nearest)
    if "places" not in query:
        return {"hits": hits, "odds": odds}
    some = np.flatnonzero(tally)
    return {"sheets": segment.sheets[some], "ranks": segment.ranks[some], "tally": tally[some]}


def _count_wanted(segment: Segment) -> Array:
    """Without those of removed sheets, so that merging them away changes no answer."""
    owners, starts = segment.arrays["owners"], segment.arrays["starts"]
    half = len(starts) // 2  # the first bit is the kind, so words end here
    if segment.wanted.all():
        return starts[half::half]
    if "counts" not in segment.cache:
        counts = np.zeros((2, len(segment.wanted)), np.int64)
        _count_by_sheet(owners, int(starts[half]), counts)
        segment.cache["counts"] = counts
    return np.asarray(segment.cache["counts"] @ segment.wanted)


@kernel
def _count_by_sheet(owners: Array, words: int, counts: Array) -> None:
    for at in range(len(owners)):
        counts[0, owners[at]] += at < words
        counts[1, owners[at]] += 1


ORDER, SHEET, FRAME = range(3)
"""The columns of a hit. ORDER holds the distance in its top byte, above a hash that breaks ties."""
NO_HIT = np.iinfo(np.int64).max


@kernel
def _search(
    codes: Array, owners: Array, frames: Array, starts: Array, sheets: Array, ranks: Array, wanted: Array,
    queries: Array, weights: Array, keys: Array, places: Array, prefix: int, nearest: int,
) -> tuple[Array, Array, Array]:  # fmt: skip
    hits = np.full((len(queries), nearest, 3), NO_HIT, np.int64)
    odds, tally = np.zeros(len(queries), np.int64), np.zeros(len(sheets) if len(places) else 0, np.int64)
    ranges, unwanted = _ranges(starts, keys, prefix), 0
    for i in range(len(wanted)):
        unwanted += not wanted[i]
    distances, near = np.empty(2 * _BLOCK, np.int64), np.empty((2, 2 * _BLOCK), np.int64)
    flat, seen = codes.ravel(), np.empty(FARTHEST + 1, np.int64)
    for i in range(len(queries)):
        # `limit` falls as soon as `nearest` hits lie nearer. Only those within it are looked at more closely.
        seen[:], limit, within, count, summed = 0, FARTHEST, 0, 0, 0
        for j in range(keys.shape[1]):
            for at in range(ranges[i + 1, j, 0], min(ranges[i + 1, j, 1], ranges[i + 1, j, 0] + 96), 4):
                prefetch(codes.ctypes.data + uint64(16 * at))  # the next query's postings
            for start in range(ranges[i, j, 0], ranges[i, j, 1], _BLOCK):
                size = min(_BLOCK, ranges[i, j, 1] - start)
                _measure(flat[2 * start : 2 * (start + size)], queries[i], weights[i], keys[i, j], prefix, distances)
                for k in range(size if unwanted or len(places) else 0):
                    if distances[k] <= FARTHEST and not wanted[owners[start + k]]:
                        distances[k] = FARTHEST + 1
                    elif distances[k] <= FARTHEST and len(places) and lies_at(frames[start + k], places[i]):
                        tally[owners[start + k]] += FARTHEST + 1 - distances[k]
                for k in range(0 if len(places) else size):
                    distance = uint64(distances[k])
                    summed += _ODDS_OR_NONE[distance]
                    if int64(distance) <= limit:
                        prefetch(owners.ctypes.data + uint64(owners.itemsize * (start + k)))
                        prefetch(frames.ctypes.data + uint64(8 * (start + k)))
                        near[0, count], near[1, count], count = start + k, distance, count + 1
                        seen[distance], within = seen[distance] + 1, within + 1
                        while within - seen[limit] >= nearest:
                            within, limit = within - seen[limit], limit - 1
                if count >= _BLOCK:
                    _keep_all(hits, i, near, count, limit, owners, frames, sheets, ranks)
                    count = 0
        _keep_all(hits, i, near, count, limit, owners, frames, sheets, ranks)
        odds[i] = summed
    return hits, odds, tally


@kernel
def _ranges(starts: Array, keys: Array, prefix: int) -> Array:
    """Where each key's postings lie, and a spare row. Read at one go, many cache misses are waited for at once."""
    spare = int64(bits_set(uint64(len(starts) - 2))) - prefix
    ranges = np.zeros((len(keys) + 1, keys.shape[1], 2), np.int64)
    for i in range(len(keys)):
        for j in range(keys.shape[1]):
            entry = keys[i, j] << spare if spare >= 0 else keys[i, j] >> -spare
            ranges[i, j, 0], ranges[i, j, 1] = starts[entry], starts[entry + (1 << max(spare, 0))]
    return ranges


@inner
def _measure(flat: Array, query: Array, weights: Array, key: int, prefix: int, distances: Array) -> None:
    """The distance of each code in `flat`, or FARTHEST + 1 if it is more or has another prefix.

    The second half of `distances` is scratch space.
    """
    high, low, shift, whole = query[0], query[1], uint64(64 - prefix), -6  # the kind's bit cannot differ
    for plane in range(WEIGHT_BITS):
        whole += bits_set(weights[plane, 0]) + bits_set(weights[plane, 1]) << WEIGHT_BITS - 1 - plane
    fours, twos, ones = weights[0, 0], weights[1, 0], weights[2, 0]
    low_fours, low_twos, low_ones = weights[0, 1], weights[1, 1], weights[2, 1]
    halves = distances[_BLOCK:].view(np.int32)
    for k in range(len(flat)):  # word by word, which vectorises without gathering
        is_low = k & 1 == 1
        flips = flat[k] ^ (low if is_low else high)
        total = bits_set(flips & (low_fours if is_low else fours))
        total = 2 * total + bits_set(flips & (low_twos if is_low else twos))
        total = 2 * total + bits_set(flips & (low_ones if is_low else ones))
        halves[k] = total if is_low | (flat[k] >> shift == uint64(key)) else 1000
    pairs, scale = distances[_BLOCK:], (_WHOLE_WEIGHT << 16) // whole
    for k in range(len(flat) // 2):
        distances[k] = min(((pairs[k] >> 32) + (pairs[k] & 0xFFFF)) * scale + (1 << 15) >> 16, FARTHEST + 1)


@inner
def _keep_all(
    hits: Array, row: int, near: Array, count: int, limit: int, owners: Array, frames: Array, sheets: Array,
    ranks: Array,
) -> None:  # fmt: skip
    for k in range(count):
        at, distance = uint64(near[0, k]), near[1, k]
        if distance <= limit:
            tie = (ranks[owners[at]] ^ frames[at] * 0x2545F4914F6CDD1D) >> 8 & (1 << 56) - 1
            _keep(hits, row, distance << 56 | tie, sheets[owners[at]], frames[at])


@inner
def _keep(hits: Array, row: int, order: int, sheet: int, frame: int) -> None:
    place = hits.shape[1] - 1
    if order >= hits[row, place, ORDER]:
        return
    while place and order < hits[row, place - 1, ORDER]:
        for column in range(3):
            hits[row, place, column] = hits[row, place - 1, column]
        place -= 1
    hits[row, place, ORDER], hits[row, place, SHEET], hits[row, place, FRAME] = order, sheet, frame


@kernel
def fold(hits: Array, more: Array) -> None:
    """Keeps in `hits` the nearest of both segments' hits."""
    for row in range(len(more)):
        for place in range(more.shape[1]):
            _keep(hits, row, more[row, place, ORDER], more[row, place, SHEET], more[row, place, FRAME])
