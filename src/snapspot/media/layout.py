"""The order in which a person reads a page, from where its runs of words lie.

The order of drawing is no guide: a form's entries follow all its labels, and some programs draw columns line by line.
"""

from bisect import bisect_left
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from snapspot.arrays import Array

_COLUMN_LINES = 3
_COLUMN_WORDS = 3
"""With fewer words to a line, a column belongs to a table or a form, which reads across."""
_TALLEST_COLUMN = 400
"""In bands. It bounds the search on pages with thousands of labels."""


class _Run(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float
    words: int
    number: int


def reading_order(boxes: Array, words: Array, level: Array) -> list[list[int]]:
    """Rows of run numbers. Runs that are not `level`, such as a note up the margin, come last."""
    runs = list(map(_Run, *boxes.T.tolist(), words.tolist(), range(len(boxes))))
    rows = _read([run for run in runs if level[run.number]])
    return [[run.number for run in row] for row in rows] + [[run.number] for run in runs if not level[run.number]]


def _read(runs: list[_Run]) -> list[list[_Run]]:
    """Goes down the page. Where successive bands share a gutter between columns of prose, it reads each in turn."""
    bands, rows, start = _bands(runs), [], 0
    while start < len(bands):
        end, columns = _columns(bands, start)
        if len(columns) > 1:
            rows += [row for column in columns for row in _read(column)]
        else:
            rows += _rows([run for band in bands[start:end] for run in band])
        start = end
    return rows


def _bands(runs: list[_Run]) -> list[list[_Run]]:
    """Groups of runs with clear paper between one group and the next, right across the page."""
    bands: list[list[_Run]] = []
    bottom = float("-inf")
    for run in sorted(runs, key=lambda run: run.top):
        if run.top >= bottom:
            bands.append([])
        bands[-1].append(run)
        bottom = max(bottom, run.bottom - 0.25 * (run.bottom - run.top))
    return bands


def _columns(bands: list[list[_Run]], start: int) -> tuple[int, list[list[_Run]]]:
    """How far down from `start` a gutter stays open, and the columns that it makes."""
    spans = _spans([(run.left, run.right) for run in bands[start]])
    gutters = [(left[1], right[0]) for left, right in pairwise(spans)]
    block, end = list(bands[start]), start + 1
    while gutters and end < min(len(bands), start + _TALLEST_COLUMN):
        wider = _spans(spans + [(run.left, run.right) for run in bands[end]])
        gaps = [(left[1], right[0]) for left, right in pairwise(wider)]
        still_open = [gap for gap in gaps if any(a <= gap[0] and gap[1] <= b for a, b in gutters)]
        if not still_open or _is_far_below(bands[end], block):
            break
        spans, gutters, block, end = wider, still_open, block + bands[end], end + 1

    edges = [left for left, _ in gutters]
    strips: list[list[_Run]] = [[] for _ in range(len(edges) + 1)]
    for run in block:
        strips[bisect_left(edges, run.right)].append(run)
    prose = [_is_prose(strip) for strip in strips]
    # Numbers, bullets and prices stay with the prose beside them.
    cuts = [0, *[n for n in range(1, len(strips)) if prose[n] and any(prose[:n])], len(strips)]
    if len(cuts) == 2:
        return start + 1, [bands[start]]
    return end, [[run for strip in strips[a:b] for run in strip] for a, b in pairwise(cuts)]


def _is_far_below(band: list[_Run], block: list[_Run]) -> bool:
    """As the columns are below a running head, and a footer below them."""
    last = max(block[-8:], key=lambda run: run.bottom)
    return band[0].top - last.bottom > (1.5 if len(block) < 2 * _COLUMN_LINES else 3) * (last.bottom - last.top)


def _spans(intervals: list[tuple[float, float]]) -> list[tuple[float, float]]:
    spans: list[tuple[float, float]] = []
    for left, right in sorted(intervals):
        if spans and left <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(right, spans[-1][1])
        else:
            spans.append((left, right))
    return spans


def _is_prose(runs: list[_Run]) -> bool:
    return len(runs) >= _COLUMN_LINES and median(run.words for run in runs) >= _COLUMN_WORDS


def _rows(runs: list[_Run]) -> list[list[_Run]]:
    rows: list[list[_Run]] = []
    for run in sorted(runs, key=lambda run: run.top + run.bottom):
        if rows and (run.top + run.bottom) / 2 <= max(other.bottom for other in rows[-1][-4:]):
            rows[-1].append(run)
        else:
            rows.append([run])
    return [sorted(row) for row in rows]
