"""The rules that accept or refuse one sheet. docs/confirmation.md gives their reasons.

Each test gives a load, its measurement over its limit, and the reason to give if that is above 1.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import TypeAlias

import numpy as np

from snapspot.methods.confirmation.evidence import Evidence
from snapspot.vision import cells

Tests: TypeAlias = Iterator[tuple[float, str]]

PARTLY = "only a part of it agrees with the photo"
TOO_LITTLE = "too little of it is in view"
OTHER_PRINT = "it has other print than the photo"
OTHER_TYPE = "it has the same words in other type"
_SURE = 0.76
_ODDS_AT_NO_LOAD, _ODDS_AT_THE_LIMIT = 1500, 12


class Verdict(Evidence):
    @cached_property
    def _worst(self) -> tuple[float, str]:
        worst = self._run_tests()
        return self._run_tests() if worst[0] > _SURE and worst[1] == OTHER_PRINT and self.allow_for_tints() else worst

    def _run_tests(self) -> tuple[float, str]:
        worst = 0.0, ""
        for test in _of_print(self) if self.is_print else _of_picture(self):
            if (worst := max(worst, test))[0] > 1:
                break
        return worst

    def outclasses(self, other: Evidence) -> bool:
        """Whether another page on the same spot is so far behind that its strokes need not be read."""
        is_behind = (
            other.alignment.preview.is_page and other.agreement < self.agreement - 0.12 and other.detail < self.detail
        )
        return (
            is_behind and self.is_print and self.load < 0.6 and 0.5 < other.area / self.area < 2 and self.covers(other)
        )

    def dismiss(self) -> None:
        self._worst = math.inf, PARTLY

    def add_test(self, load: float, reason: str) -> None:
        """Takes in a test that needs more than this sheet and the photo."""
        self._worst = max(self._worst, (load, reason))

    @property
    def load(self) -> float:
        """That of the test that came nearest to refusing."""
        return float(self._worst[0])

    @property
    def objection(self) -> str | None:
        """Why this is not the sheet in the photo, if it is not."""
        return self._worst[1] if self.load > 1 else None

    @property
    def confidence(self) -> float:
        """Loads are ratios, so this means the same on sparse and rich sheets."""
        odds = _ODDS_AT_NO_LOAD * (_ODDS_AT_THE_LIMIT / _ODDS_AT_NO_LOAD) ** min(self.load, 1) ** 2
        return round(float(odds / (1 + odds)), 3)

    @property
    def is_sure(self) -> bool:
        """Whether looking longer at the photo is unlikely to turn up a better sheet."""
        return self.load < (1 if self.is_print and self.detail > 40 and self.reading.typical > 0.84 else _SURE)

    @property
    def is_near_miss(self) -> bool:
        return self.agreement > 0.7 and self.detail > 10 and self.objection not in (PARTLY, TOO_LITTLE)

    @property
    def is_worth_flattening(self) -> bool:
        """Whether it may fit badly only because cells slid along edges, stripes or lines of text."""
        if self.alignment.preview.is_page:
            return self.objection is not None and self.agreement > 0.7 and self.alignment.has_strays
        if self.agreement < 0.4 or self.alignment.bend < 3:
            return False
        return self.texture < 12 and 0.035 < self.look.shape_error < 0.45

    def is_improved_by(self, flat: "Verdict") -> bool:
        if self.alignment.preview.is_page:
            return flat.objection is None and flat.agreement > self.agreement - 0.05
        return flat.look.shape_error < min(0.25, self.look.shape_error)


def _of_print(seen: Evidence) -> Tests:
    # Much may be hidden only if the search has more than a stray hit or two to say for it.
    yield max(0.38, 0.8 - 0.13 * seen.votes if seen.votes else 0) / max(seen.agreement, 0.01), PARTLY
    miss, bend = 1 - seen.reading.typical, seen.alignment.bend
    yield miss / 0.25, PARTLY
    strokes = seen.strokes
    # Bending gives a wrong sheet the freedom to fit, though in few cells and loosely.
    yield min(bend / 4, miss / 0.16, 13 / (seen.texture + 0.01)), PARTLY
    yield (12 + 600 * max(0, miss - 0.04)) / max(strokes.inked, 1), TOO_LITTLE
    if 0 < seen.votes < 3:  # seen at some slant, any rows of dots fit any others
        lettered = seen.reading.lettered()
        yield min(8.5 / (lettered + 3 * seen.votes), 0.2 * strokes.inked / (lettered + 0.01)), TOO_LITTLE

    # Noise and shake spoil the likeness of strokes, but whole cells still match, and lie in smooth order.
    along, across = strokes.jitter
    disorder = max(miss / (0.18 if seen.agreement > 0.95 else 0.15), bend / 2)
    if along and (bend > 1 or seen.agreement < 0.95):
        disorder = max(along / 0.56, across / 0.38, miss / 0.23, bend * (0.72 - strokes.likeness))
    yield (
        min((1 - strokes.likeness) / 0.3, max(disorder, min(bend, miss / 0.23 * (0.85 / seen.agreement) ** 2))),
        OTHER_PRINT,
    )

    # Other type moves each letter along its line, and not across. Paper cannot bend so.
    if strokes.likeness > 0.6 and bend > 1:
        leeway = 0.18 + 0.003 * max(0, bend - 10) + 0.4 * max(0, min(across, 0.4) - 0.25)
        yield along / (across + leeway), OTHER_TYPE

    # Blur and creases hide a little of the print.
    blurred = 36 * max(0, 0.88 - strokes.likeness)
    creased = min(1.5 * bend, max(0, 70 * (max(across, 0.8 * along) - 0.16), min(0.5 * (bend - 3), 1)))
    creased = min(creased, 0.06 * strokes.inked, max(0, 0.1 * (strokes.inked - 60)))
    allowed = min(2.4 + 0.001 * strokes.inked + blurred, 0.04 * strokes.inked) + creased
    yield strokes.surely_missing / allowed, OTHER_PRINT
    if seen.detail < 30 and seen.votes:  # on rows of dots, a number or two may be all that differs
        yield 8 * strokes.surely_missing / (seen.texture + 2 * seen.votes), OTHER_PRINT
    # Far from cells that agree, print may lie beyond a fold.
    allowed += strokes.inked * min(0.025 + 0.025 * max(0, bend - 2.5), 0.18)
    yield strokes.missing / allowed, OTHER_PRINT
    # A page that shares a passage with the photo seems to bend where the rest starts. Real creases also jitter cells.
    share = max(0.03, 0.6 * (seen.agreement - 0.55)) + 0.4 * max(0, across - 0.25)
    yield strokes.missing / (3 + strokes.inked * share * min(1, (seen.votes or 3) / 3)), OTHER_PRINT
    # Uneven light excuses many of them. But noise mimics well-lit, bold strokes only here and there.
    yield strokes.replaced / (3 + strokes.inked * (0.115 + 0.3 * max(0, across - 0.3))), OTHER_PRINT
    if seen.alignment.preview.has_colour and bend < 1.5:
        yield from _of_colour(seen)


def _of_picture(seen: Evidence) -> Tests:
    preview = seen.alignment.preview
    by_texture = math.inf if preview.is_page else 4 / (seen.texture + 0.01)
    yield 0.22 / max(seen.agreement, 0.01), PARTLY
    yield min(0.42 / seen.agreement, by_texture if preview.is_cut_out else math.inf), PARTLY

    yield 2.5 / (seen.detail + seen.votes + 0.01) if seen.votes else 0, TOO_LITTLE  # a few edges fit many things

    look = seen.look
    # Products come in near shapes. Covers do not, and suffer more from glare.
    tolerance = 0.1 if seen.detail < 4 else 0.185 if preview.is_cut_out or seen.detail < 18 else 0.36
    if seen.detail > 15 and seen.agreement > 0.68:  # many triangles of its own say that it is no mere near shape
        tolerance += 0.015 * min(max(0, seen.votes - 7), 12)
    elif seen.votes < 3:
        tolerance = min(tolerance, 0.15)
    if preview.is_cut_out and seen.agreement > 0.7 and look.shape_error > 0.14 and seen.alignment.unevenness > 4.5:
        tolerance = 0  # its parts fit only by moving as no curl moves them: a thing of other proportions
    if look.shape_error <= tolerance and seen.agreement >= 0.42:
        yield look.shape_error / tolerance, "its shape differs"
        yield min(look.extra / 0.5, 10 / (seen.texture + 0.3 * seen.votes + 0.01)), "the photo shows more than it does"
    elif seen.votes > 9 and seen.agreement > 0.42 and look.bare < 0.05 and look.contrast < 0.5:
        # Glare on a case or on glass washes out the detail, but many triangles of its own still match.
        yield look.shape_error / 0.6, "its shape differs"
    else:
        yield by_texture, "its shape differs"
        yield _of_texture(seen), "its details differ"

    faintest, boldest = (0.4, 2) if preview.is_cut_out and look.shape_error < 0.2 else (0.2, 3)
    yield max(faintest / look.contrast, look.contrast / boldest) ** 2, "it is much lighter or darker"
    yield from _of_colour(seen)

    if seen.detail > 12:
        yield from _of_series(seen)


def _of_series(seen: Evidence) -> Tests:
    """The next book of a series: where the rest is faithful, little may be missing."""
    faithful = seen.look.shape_error < 0.1
    poor_cells = np.count_nonzero(seen.alignment.cells[:, cells.SCORE] < 0.85)
    if seen.agreement < 0.7 or (faithful and poor_cells > 1):
        strokes = seen.strokes
        allowed = 2.5 + 0.028 * strokes.inked if faithful else 5 + 0.12 * strokes.inked
        yield (strokes.missing + strokes.surely_missing) / 2 / allowed, OTHER_PRINT
    # A large title spoils the shape as a whole, but not the median likeness of strokes.
    if seen.agreement < 0.96 and seen.texture > 12 and (strokes := seen.strokes).likeness > 0.9:
        yield strokes.missing / (3 + strokes.inked * (0.022 + 0.5 * max(0, 0.96 - strokes.likeness))), OTHER_PRINT


def _of_texture(seen: Evidence) -> float:
    """The whole shape does not fit, as on a thing in the round or under glare, so the details must."""
    likeness, look = max(seen.strokes.likeness, 0.01), seen.look
    closely = max(7 / seen.texture, (1 - likeness) / 0.45)
    if not seen.alignment.preview.is_cut_out:
        return max(closely, min((1 - likeness) / 0.35, 0.55 / seen.agreement))
    # A real thing has surroundings where its picture has white. A printed picture has no such excuse.
    backing = min(seen.votes, 3 * (seen.texture - 6))  # with much of it, a plain wall or a white pack is allowed for
    paper = min(0.18 + 0.03 * max(0, backing - 3), 0.5)
    cluttered = min(1, max(look.extra / 0.6, backing / 10 * (look.bare < paper)))
    fit = seen.texture * (1 - look.shape_error) * cluttered + 0.01
    loosely = max(1.4 / fit, 0.9 / (fit * (0.3 + likeness)), min(0.55 / likeness, 3.2 / (seen.votes + 0.01)))
    loosely = max(loosely, look.extra / 1.6, look.bare / paper, 1.5 / (seen.votes + 0.01) if seen.votes else 0)
    least_texture = 15 if look.bare > 0.18 else 7
    return min(max(least_texture / seen.texture, (1 - likeness) / 0.28, 0.5 / seen.agreement), loosely)


def _of_colour(seen: Evidence) -> Tests:
    """Only white paper around a thing tells its colour from that of the light."""
    look, tolerance = seen.look, 0.15 if seen.texture + seen.votes > 12 else 0.3
    black_and_white = look.colourfulness < 0.025 and (seen.is_print or seen.texture > 12)
    if seen.alignment.preview.is_cut_out and look.shape_error < tolerance and not black_and_white:
        yield look.clash / (0.35 if seen.texture < 15 else 0.5), "it has another colour"
        # White beside beige is no clash, but may be all that tells plain things apart, unless the photo is in greys.
        if seen.texture < 12 and look.colourfulness > 0.001:
            yield look.colour_error / (0.065 + 0.6 * look.colourfulness), "it has another colour"
