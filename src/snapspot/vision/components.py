"""Centroids and areas of the letters or words of dark print, after Nakai, Kise and Iwamura."""

from collections.abc import Iterator

import cv2
import numpy as np

from snapspot.arrays import Array, Pixels

MOST_COMPONENTS = 12_000
"""A dense page has 6,000 letters. Halftone and noise have no end of specks, and the largest are kept."""
_LETTER_SIZE = 5
"""Words are found on a copy scaled so that a letter is this many pixels across."""
_WORD_BLUR = 0.3 * _LETTER_SIZE
_SIZE_GUESSES = (1, 0.56, 0.75)
"""In a small or soft photo whole words run together, and measure up to twice what their letters would."""


def letters(grey: Pixels) -> Iterator[tuple[Array, Array]]:
    """One reading of each connected piece of ink: its centroid as x and y in pixels, and its area."""
    yield _components(_ink(_even(grey)), least_area=5)


def words(grey: Pixels) -> Iterator[tuple[Array, Array]]:
    """The same after a blur has run each word together: a reading for each guess at the letters' size, best first."""
    even = _even(grey)
    measured, darkness, full_size = letter_size(_ink(even)), cv2.bitwise_not(even), np.array(grey.shape[::-1])
    for guess in _SIZE_GUESSES:
        size = np.ceil(full_size * min(_LETTER_SIZE / (measured * guess), 1.5)).astype(int)
        small = cv2.resize(darkness, size.tolist(), interpolation=cv2.INTER_AREA).astype(np.float32)
        blurred = cv2.GaussianBlur(small, (0, 0), _WORD_BLUR)
        blobs = blurred > cv2.blur(blurred, (4 * _LETTER_SIZE + 1,) * 2) + 6
        centroids, areas = _components(blobs.view(np.uint8), least_area=_LETTER_SIZE**2 // 2)
        yield (centroids + 0.5) * full_size / size - 0.5, areas


def letter_size(ink: Pixels) -> float:
    """The commonest breadth of the pieces of ink. Unlike their area, it holds when letters touch or strokes swell."""
    contours, _ = cv2.findContours(ink, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    # Holes run the other way round, and have a positive area.
    pieces = [each for each in contours[:: len(contours) // 1000 + 1] if cv2.contourArea(each, oriented=True) < -3]
    if not pieces:
        return _LETTER_SIZE
    breadths = np.array([min(cv2.minAreaRect(piece)[1]) + 1 for piece in pieces])
    logs = np.log(breadths)
    # Weighing by size keeps dot leaders from winning.
    counts = np.bincount((10 * logs).astype(int), np.minimum(breadths, 20), minlength=5)
    mode = (np.convolve(counts, [1, 2, 3, 2, 1], "same").argmax() + 0.5) / 10
    return float(np.exp(logs[np.abs(logs - mode) < 0.4].mean()))


def _even(grey: Pixels) -> Pixels:
    """With the paper's brightness divided out, so that one threshold adapts to shadows."""
    smooth = cv2.GaussianBlur(grey, (3, 3), 0.6)
    paper = cv2.morphologyEx(np.ascontiguousarray(smooth[::4, ::4]), cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    return cv2.divide(smooth, cv2.resize(cv2.blur(paper, (3, 3)), grey.shape[::-1]), scale=255)


def _ink(even: Pixels) -> Pixels:
    """Sharpening parts the letters that a lens has run together."""
    sharp = cv2.addWeighted(even, 2.5, cv2.GaussianBlur(even, (7, 7), 1.5), -1.5, 0)
    threshold, _ = cv2.threshold(np.ascontiguousarray(sharp[::3, ::3]), 0, 255, cv2.THRESH_OTSU)
    return np.asarray(cv2.threshold(sharp, min(threshold, 200), 255, cv2.THRESH_BINARY_INV)[1])


def _components(mask: Pixels, least_area: int) -> tuple[Array, Array]:
    _, _, statistics, centroids = cv2.connectedComponentsWithStats(mask)
    areas = statistics[1:, cv2.CC_STAT_AREA]
    kept = np.argsort(-areas, kind="stable")[: min(int(np.sum(areas >= least_area)), MOST_COMPONENTS)]
    return centroids[1:][kept], areas[kept]
