"""Judges an index's answers against the truth."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import cv2
import numpy as np

from snapspot.answer import Answer, Match
from snapspot.arrays import Array
from snapspot.evaluation.truth import Case, Expected, names_of
from snapspot.index import Index

LEAST_OVERLAP = 0.6
"""The intersection over union at which a region counts as placed."""
COLUMNS = "photos", "right", "wrong", "ambiguous", "MRR", "median ms", "p95 ms"


@dataclass(frozen=True)
class Verdict:
    """How one photo was answered."""

    case: Case
    answer: Answer
    right: float | None
    """The share of the things shown that were named and placed; None if nothing was shown."""
    wrong: bool
    """Whether the answer vouched for something that is not there."""
    reciprocal_rank: float | None

    @property
    def miss(self) -> str | None:
        """What went wrong, if anything did."""
        if self.answer.status == "error":
            return "unreadable"
        if self.wrong:
            return "wrong"
        if self.right in (1, None):
            return None
        named = [any(map(thing.is_named_by, self.answer.matches)) for thing in self.case.expected]
        return "misplaced" if all(named) else "partly found" if any(named) else "not found"


@dataclass(frozen=True)
class Summary:
    """Figures for a group of photos. `right` and `mrr` are None if none of them shows anything."""

    photos: int
    right: float | None
    wrong: float
    ambiguous: float
    mrr: float | None
    median_ms: float
    p95_ms: float

    @classmethod
    def of(cls, verdicts: Sequence[Verdict]) -> "Summary":
        def mean(values: list[float | None]) -> float | None:
            known = [value for value in values if value is not None]
            return round(statistics.fmean(known), 4) if known else None

        median, p95 = np.percentile([verdict.answer.ms for verdict in verdicts], [50, 95]).round(1).tolist()
        return cls(
            photos=len(verdicts),
            right=mean([verdict.right for verdict in verdicts]),
            wrong=mean([verdict.wrong for verdict in verdicts]) or 0.0,
            ambiguous=mean([verdict.answer.status == "ambiguous" for verdict in verdicts]) or 0.0,
            mrr=mean([verdict.reciprocal_rank for verdict in verdicts]),
            median_ms=median,
            p95_ms=p95,
        )

    def cells(self) -> list[str]:
        """The figures as text, in the order of `COLUMNS`."""
        formats = ",", ".1%", ".1%", ".1%", ".3f", ".1f", ".1f"
        figures = zip(vars(self).values(), formats, strict=True)
        return ["-" if figure is None else format(figure, form) for figure, form in figures]


@dataclass(frozen=True)
class Evaluation:
    """One index's results."""

    name: str
    method: str
    verdicts: tuple[Verdict, ...]

    @property
    def groups(self) -> dict[str, Summary]:
        """Each named group in order of appearance, and last "all"."""
        groups: dict[str, list[Verdict]] = {}
        for verdict in self.verdicts:
            groups.setdefault(verdict.case.group, []).append(verdict)
        named = {name: Summary.of(verdicts) for name, verdicts in groups.items() if name not in ("", "all")}
        return named | {"all": Summary.of(self.verdicts)}

    @property
    def misses(self) -> list[Verdict]:
        """Wrong answers first."""
        return sorted((verdict for verdict in self.verdicts if verdict.miss), key=lambda verdict: not verdict.wrong)

    def to_dict(self) -> dict[str, Any]:
        return {
            "index": self.name,
            "method": self.method,
            "groups": {name: asdict(summary) for name, summary in self.groups.items()},
            "misses": [
                {"query": verdict.case.name, "miss": verdict.miss, "answer": verdict.answer.to_dict()}
                for verdict in self.misses
            ],
        }


def evaluate(
    index: Index, cases: Sequence[Case], name: str = "", on_photo: Callable[[int], None] = lambda done: None
) -> Evaluation:
    """Answers the photos one after another, so that their times do not disturb each other."""
    verdicts = []
    for case in cases:
        verdicts.append(judge(case, next(index.find_all(case.path))))
        on_photo(len(verdicts))
    return Evaluation(name, index.info().method, tuple(verdicts))


def side_by_side(evaluations: Sequence[Evaluation]) -> list[list[str]]:
    """A header, and a row for each group and index. One index alone gets no column for its name."""
    several = len(evaluations) > 1
    groups = [evaluation.groups for evaluation in evaluations]
    return [["group", *["index", "method"] * several, *COLUMNS]] + [
        [group, *[evaluation.name, evaluation.method] * several, *summaries[group].cells()]
        for group in groups[0]
        for evaluation, summaries in zip(evaluations, groups, strict=True)
    ]


def unknown_references(index: Index, cases: Sequence[Case]) -> list[str]:
    """What the truth expects and the index does not hold, which no answer could get right."""
    known = {name for item in index.items() for name in names_of(item.id, *item.sources)}
    things = (thing for case in cases for thing in case.expected)
    return sorted({"|".join(thing.references) for thing in things if known.isdisjoint(thing.references)})


def judge(case: Case, answer: Answer) -> Verdict:
    found = answer.status == "found"
    claims = [match for match in answer.matches if case.is_shown(match) or not (found and case.may_be_behind(match))]
    true = [case.is_shown(match) for match in claims]
    wrong = bool(claims) and not (all(true) if found else any(true))
    if not case.expected:
        return Verdict(case, answer, None, wrong, None)
    right = statistics.fmean(any(_is_placed(thing, match) for match in claims) for thing in case.expected)
    ranking = true + [case.is_shown(candidate) for candidate in answer.similar]
    return Verdict(case, answer, right, wrong, 1 / (ranking.index(True) + 1) if any(ranking) else 0)


def overlap(first: Array, second: Array) -> float:
    """The intersection over union of two polygons inside the sheet, to about 0.01. They need not be convex."""
    if min(len(first), len(second)) < 3:
        return 0.0
    both = np.vstack([first, second]).clip(0, 1)
    origin, span = both.min(axis=0), np.maximum(np.ptp(both, axis=0), 1e-4)
    one, other = (
        cv2.fillPoly(np.zeros((512, 512), np.uint8), [np.rint((polygon - origin) / span * 511).astype(np.int32)], [1])
        for polygon in (first, second)
    )
    return int(np.count_nonzero(np.logical_and(one, other))) / max(int(np.count_nonzero(np.logical_or(one, other))), 1)


def _is_placed(thing: Expected, match: Match) -> bool:
    if not thing.is_named_by(match):
        return False
    return thing.region is None or overlap(np.array(match.region), thing.region) >= LEAST_OVERLAP
