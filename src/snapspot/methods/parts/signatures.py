"""Bags of words by ring, and the rough match between them (Li et al. 2016, sections 2.3 and 2.4)."""

from collections.abc import Sequence

import cv2
import numpy as np

from snapspot.arrays import Array
from snapspot.compiled import kernel

RINGS = 3
_MOST_TO_CLUSTER = 30_000


def learn_vocabulary(descriptors: Array, words: int) -> Array:
    """k-means. Random directions make up the numbers when the first sheets have too few points."""
    random = np.random.default_rng(0)
    filler = random.normal(size=(max(words - len(descriptors), 0), descriptors.shape[1]))
    filler /= np.linalg.norm(filler, axis=1, keepdims=True)
    sample = np.concatenate([random.permutation(descriptors)[:_MOST_TO_CLUSTER], filler]).astype(np.float32)
    cv2.setRNGSeed(0)
    labels = np.zeros(len(sample), np.int32)
    return np.asarray(
        cv2.kmeans(sample, words, labels, (cv2.TERM_CRITERIA_MAX_ITER, 15, 0), 1, cv2.KMEANS_PP_CENTERS)[2]
    )


def count_words(descriptors: Array, rings: Array, vocabulary: Array, softness: float = 0) -> Array:
    """(ring, word): how many of each ring's descriptors are nearest to each word.

    With `softness`, a descriptor is shared among the words by a Gaussian of its distance, with that variance.
    """
    nearness = descriptors.astype(np.float32) @ vocabulary.T - (vocabulary**2).sum(axis=1) / 2
    nearness -= nearness.max(axis=1, keepdims=True)
    shares = np.exp(np.maximum(nearness / softness, -30)) if softness else (nearness == 0).astype(np.float32)
    counts: Array = np.eye(RINGS, dtype=np.float32)[:, rings] / shares.sum(axis=1) @ shares
    return counts


def normalise(counts: Array) -> Array:
    """Each histogram at unit length. An empty one stays zero."""
    lengths: Array = np.linalg.norm(counts, axis=-1, keepdims=True)
    return (counts / np.maximum(lengths, 1e-3)).astype(np.float32)


@kernel
def squared_distances(histograms: Array, query: Array, rows: Array) -> Array:
    """(row, ring), between these rows of `histograms` and `query`."""
    squares = np.empty((len(rows), len(query)), np.float32)
    for at, row in enumerate(rows):
        for ring in range(len(query)):
            total = np.float32(0)
            for word in range(query.shape[1]):
                total += (histograms[row, ring, word] - query[ring, word]) ** 2
            squares[at, ring] = total
    return squares


def sigma(histogram: Array) -> float:
    """Equation 2."""
    mean = histogram.mean()
    return float(np.abs(histogram - mean).sum() / mean) if mean else 0.0


def cascade(distances: Array, ranks: Array, keeps: Sequence[int]) -> Array:
    """The rows left, best first, after each column of `distances` has kept its number. `ranks` break ties."""
    rows = np.arange(len(distances))
    for column, keep in enumerate(keeps):
        rows = rows[np.lexsort((ranks[rows], distances[rows, column]))[:keep]]
    return rows
