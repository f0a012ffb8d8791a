"""The order in which a person reads a page, from where its runs of words lie.

The order of drawing is no guide: a form's entries follow all its labels, and some programs draw columns line by line.
"""

from bisect import bisect_left
from itertools import chain, pairwise
from statistics import median
from typing import NamedTuple

from snapspot.arrays import Array

_COLUMN_LINES = 3
_COLUMN_WORDS = 3
"""With fewer words to a line, a column belongs to a table or a form, which reads across."""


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
    bands, start = _bands(runs), 0
    rows: list[list[_Run]] = []
    above: list[list[_Run]] = []
    while start < len(bands):
        end, gutters = _gutters(bands, start)
        if gutters:
            block = bands[start:end]
            # One column may start higher than the others, as it does beside a figure.
            while above and _leaves_open(above[-1], gutters) and not _is_far_below(block[0], above[-1]):
                block.insert(0, above.pop())
            rows += [row for band in above for row in _rows(band)]
            rows += [row for column in _strips(block, gutters) for row in _read(column)]
            above = []
        else:
            above += bands[start:end]
        start = end
    return rows + [row for band in above for row in _rows(band)]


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


def _gutters(bands: list[list[_Run]], start: int) -> tuple[int, list[float]]:
    """How far down from `start` a gap stays open, and where the gaps are that part columns of prose."""
    spans = _spans([(run.left, run.right) for run in bands[start]])
    gutters = [(left[1], right[0]) for left, right in pairwise(spans)]
    block, end = list(bands[start]), start + 1
    while gutters and end < len(bands):
        wider = _spans(spans + [(run.left, run.right) for run in bands[end]])
        gaps = [(left[1], right[0]) for left, right in pairwise(wider)]
        still_open = [gap for gap in gaps if any(a <= gap[0] and gap[1] <= b for a, b in gutters)]
        is_page_number = len(bands[end]) == 1 and any(
            a < bands[end][0].left < bands[end][0].right < b for a, b in gutters
        )
        if not still_open or is_page_number or _is_far_below(bands[end], block):
            break
        block += bands[end]
        spans, gutters, end = wider, still_open, end + 1

    middles = [(left + right) / 2 for left, right in gutters]
    prose = [_is_prose(strip) for strip in _strips([block], middles)]
    # Numbers, bullets and prices stay with the prose beside them.
    return end, [middle for n, middle in enumerate(middles, 1) if prose[n] and any(prose[:n])]


def _strips(bands: list[list[_Run]], gutters: list[float]) -> list[list[_Run]]:
    strips: list[list[_Run]] = [[] for _ in range(len(gutters) + 1)]
    for run in chain.from_iterable(bands):
        strips[bisect_left(gutters, run.right)].append(run)
    return strips


def _leaves_open(band: list[_Run], gutters: list[float]) -> bool:
    return not any(run.left < gutter < run.right for run in band for gutter in gutters)


def _is_far_below(band: list[_Run], block: list[_Run]) -> bool:
    """As the columns are below a running head, and a footer below them."""
    last = max(block[-8:], key=lambda run: run.bottom)
    return band[0].top - last.bottom > (1.8 if len(block) < 2 * _COLUMN_LINES else 3) * (last.bottom - last.top)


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
