"""Multi-probe locality-sensitive hashing (Lv et al. 2007) of 256-bit descriptors, as flat arrays.

A table's key is a fixed random choice of the descriptor's bits. A search reads the query's own bucket in each table,
and the buckets whose keys differ from it in up to `probe_radius` bits.
"""

from functools import cache
from itertools import combinations

import numpy as np

from snapspot.arrays import Array, Arrays
from snapspot.compiled import kernel
from snapspot.methods.parts.nearest import no_neighbours, offer

_MOST_READ_IN_A_BUCKET = 512


def build_tables(descriptors: Array, tables: int, key_bits: int) -> Arrays:
    """Keys are shortened for a small set, which would otherwise pay for millions of empty buckets."""
    key_bits = min(key_bits, max(len(descriptors).bit_length(), 4))
    random = np.random.default_rng(0)
    bits = np.array([random.permutation(256)[:key_bits] for _ in range(tables)], np.uint8)
    buckets, members = _fill(as_words(descriptors), bits)
    return {"lsh_bits": bits, "lsh_buckets": buckets, "lsh_members": members}


def search_tables(
    tables: Arrays, descriptors: Array, owners: Array, wanted: Array, queries: Array, probe_radius: int, limit: float
) -> tuple[Array, Array]:
    """For each query, the nearest rows of wanted owners (see `nearest`) and their Hamming distance, up to `limit`."""
    rows, distances = no_neighbours(len(queries), limit)
    bits, buckets, members = tables["lsh_bits"], tables["lsh_buckets"], tables["lsh_members"]
    flips = _flips(bits.shape[1], probe_radius)
    _probe(bits, buckets, members, flips, as_words(descriptors), owners, wanted, as_words(queries), rows, distances)
    return rows, distances


def as_words(descriptors: Array) -> Array:
    return np.ascontiguousarray(descriptors).view(np.uint64)


@kernel
def hamming(first: Array, i: int, second: Array, j: int) -> int:
    """Between rows of four words. LLVM turns the bit tricks into a population count instruction."""
    total = np.uint64(0)
    for word in range(4):
        x = first[i, word] ^ second[j, word]
        x -= (x >> np.uint64(1)) & np.uint64(0x5555555555555555)
        x = (x & np.uint64(0x3333333333333333)) + ((x >> np.uint64(2)) & np.uint64(0x3333333333333333))
        x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
        total += (x * np.uint64(0x0101010101010101)) >> np.uint64(56)
    return int(np.int64(total))


@kernel
def cross_match(first: Array, second: Array) -> Array:
    """By brute force, the pairs of rows that are each other's nearest, closest pair first. Takes `as_words`."""
    # With the distance in the high bits and the row in the low, one minimum finds both.
    for_first, for_second = np.full(len(first), 1 << 40), np.full(len(second), 1 << 40)
    for i in range(len(first)):
        least = 1 << 40
        for j in range(len(second)):
            distance = hamming(first, i, second, j) << 20
            least, for_second[j] = min(least, distance | j), min(for_second[j], distance | i)
        for_first[i] = least
    pairs, count = np.empty((len(first), 2), np.int64), 0
    for i in np.argsort(for_first):
        j = for_first[i] & 0xFFFFF
        if len(second) and for_second[j] & 0xFFFFF == i:
            pairs[count] = i, j
            count += 1
    return pairs[:count]


@cache
def _flips(key_bits: int, radius: int) -> Array:
    chosen = (bits for count in range(radius + 1) for bits in combinations(range(key_bits), count))
    return np.array([sum(1 << bit for bit in bits) for bits in chosen], np.int64)


@kernel
def _key(words: Array, row: int, bits: Array) -> int:
    key = 0
    for bit in bits:
        key = 2 * key + int(np.int64(words[row, bit >> 6]) >> (bit & 63) & 1)
    return key


@kernel
def _fill(words: Array, bits: Array) -> tuple[Array, Array]:
    """A counting sort of the rows by key, for each table."""
    buckets = np.zeros((len(bits), (1 << bits.shape[1]) + 1), np.uint32)
    members = np.empty((len(bits), len(words)), np.uint32)
    keys = np.empty(len(words), np.int32)
    for table in range(len(bits)):
        own_bits, bounds = bits[table], buckets[table]
        for row in range(len(words)):
            keys[row] = _key(words, row, own_bits)
        for key in keys:
            bounds[key] += 1
        bounds[:] = np.cumsum(bounds)
        for row in range(len(words) - 1, -1, -1):
            bounds[keys[row]] -= 1
            members[table, bounds[keys[row]]] = row
    return buckets, members


@kernel
def _probe(
    bits: Array,
    buckets: Array,
    members: Array,
    flips: Array,
    words: Array,
    owners: Array,
    wanted: Array,
    queries: Array,
    rows: Array,
    distances: Array,
) -> None:
    listed = np.empty(len(flips) * _MOST_READ_IN_A_BUCKET, np.uint32)
    for table in range(len(bits)):
        for query in range(len(queries)):
            key, count = _key(queries, query, bits[table]), 0
            # Listing the rows first lets the processor fetch many descriptors at once in the second loop.
            for flip in flips:
                start = np.int64(buckets[table, key ^ flip])
                for at in range(start, min(buckets[table, (key ^ flip) + 1], start + _MOST_READ_IN_A_BUCKET)):
                    listed[count] = members[table, at]
                    count += 1
            for at in range(count):
                distance = hamming(queries, query, words, listed[at])
                if distance <= distances[query] and wanted[owners[listed[at]]]:
                    offer(rows, distances, query, listed[at], distance)
