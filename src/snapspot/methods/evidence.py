"""What a photo says about one aligned sheet, and the rules that decide. docs/confirmation.md gives their reasons."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property


import numpy as np

from snapspot.geometry import placement
from snapspot.media.photo import Photo
from snapspot.vision import cells, colour, ink, strokes
from snapspot.vision.alignment import Alignment
from snapspot.vision.preview import THUMBNAIL_SIDE

_PARTLY = "only a part of it agrees with the photo"
_TOO_LITTLE = "too little of it is in view"
_OTHER_PRINT = "it has other print than the photo"

_CALIBRATION = 4.0, 6.0


@dataclass
class Evidence:
    """Each measurement is made when a rule first asks for it."""

    sheet: int
    alignment: Alignment
    photo: Photo
    votes: float
    """What the search said for the sheet, before any pixels were compared."""

    @cached_property
    def agreement(self) -> float:
        """The share of the cells in view that were found."""
        seen = self.alignment.cells
        weights = np.minimum(seen[:, cells.CONTRAST], 9)  # the faintest are easily lost in a photo
        return float(weights @ (seen[:, cells.SCORE] >= self.alignment.found) / weights.sum())

    @cached_property
    def detail(self) -> float:
        """How many whole cells of more than a lone edge were found: a measure of area, not of points."""
        found = self.alignment.cells[self.alignment.cells[:, cells.SCORE] >= self.alignment.found]
        sureness = np.minimum((found[:, cells.SCORE] - self.alignment.found) / 0.15 + 0.3, 1)
        return float(sureness @ np.minimum(found[:, cells.CORNER] * 3, 1)) * (self.alignment.stride / cells.CELL) ** 2

    @cached_property
    def reading(self) -> ink.Reading:
        return ink.read(self.alignment)

    @cached_property
    def strokes(self) -> strokes.Strokes:
        return strokes.compare(self.reading, lambda: self.photo.colour(300))

    @cached_property
    def look(self) -> colour.Look:
        sheet_side = max(self.alignment.preview.size) * self.alignment.magnification
        photo_side = 1.2 * THUMBNAIL_SIDE * max(self.photo.size) / sheet_side
        return colour.compare(self.alignment, self.photo.colour(max(1, round(photo_side))))

    @cached_property
    def texture(self) -> float:
        """Like `detail`, but of close matches rich in corners. Plain things meet in such cells by chance now and then,
        so it is discounted on sheets that have few.
        """
        seen = self.alignment.cells
        rich = seen[:, cells.CORNER] > 0.35
        close = np.clip((seen[:, cells.SCORE] - 0.72) / 0.12, 0, 1) @ rich
        discount = min(1, np.count_nonzero(rich) / len(rich) / 0.33) ** 2
        return float(close * discount) * (self.alignment.stride / cells.CELL) ** 2

    @cached_property
    def _tests(self) -> list[tuple[float, str]]:
        """Each test made, with its load: above 1 it refuses the sheet, and no more are made."""
        tests = []
        for load, reason in self._test_print() if self._is_print else self._test_picture():
            tests.append((load, reason))
            if load > 1:
                break
        return tests

    @property
    def objection(self) -> str | None:
        """Why this is not the sheet in the photo, if it is not."""
        load, reason = self._tests[-1]
        return reason if load > 1 else None

    @property
    def confidence(self) -> float:
        """From the test that came nearest to refusing, so it means the same on sparse and rich sheets."""
        return round(1 / (1 + math.exp(_CALIBRATION[0] * max(load for load, _ in self._tests) - _CALIBRATION[1])), 3)

    @cached_property
    def _is_print(self) -> bool:
        """Whether the view is of print, not of a picture, which a page may have too."""
        preview = self.alignment.preview
        if not preview.is_page or preview.is_print_alone or self.agreement < 0.38:
            return preview.is_page
        return self.strokes.inked >= max(40, 0.25 * len(self.reading.cells))

    def _test_print(self) -> Iterator[tuple[float, str]]:
        yield 0.38 / max(self.agreement, 0.01), _PARTLY
        miss, bend = 1 - self.reading.typical, self.alignment.bend
        yield miss / 0.25, _PARTLY
        found = self.strokes
        yield (12 + 600 * max(0, miss - 0.04)) / max(found.inked, 1), _TOO_LITTLE
        # Noise and shake spoil the likeness of strokes, but whole cells still match, and lie in smooth order.
        along, across = found.jitter
        disorder = (
            max(along / 0.56, across / 0.38, miss / 0.23, bend * (0.72 - found.likeness))
            if along
            else max(miss / 0.15, bend / 2)
        )
        yield min((1 - found.likeness) / 0.28, disorder), _OTHER_PRINT
        # Other type moves each letter along its line, and not across. Paper cannot bend so.
        if found.likeness > 0.6 and bend > 1:
            leeway = 0.18 + 0.003 * max(0, bend - 10) + 0.4 * max(0, min(across, 0.4) - 0.25)
            yield along / (across + leeway), "it has the same words in other type"
        # Creases distort and hide a little of the print.
        creased, blurred = (
            min(1.5 * bend, max(0, 70 * (max(across, 0.8 * along) - 0.16))),
            25 * max(0, 0.88 - found.likeness),
        )
        allowed = min(2.4 + 0.001 * found.inked + blurred, 0.04 * found.inked) + min(creased, 0.06 * found.inked)
        yield found.surely_missing / allowed, _OTHER_PRINT
        # Far from cells that agree, print may lie beyond a fold.
        allowed += found.inked * min(0.025 + 0.025 * max(0, bend - 2.5), 0.18)
        yield found.missing / allowed, _OTHER_PRINT
        if self.alignment.preview.has_colour and bend < 3:
            yield from self._test_colour()

    def _test_picture(self) -> Iterator[tuple[float, str]]:
        preview = self.alignment.preview
        by_texture = math.inf if preview.is_page else 4 / (self.texture + 0.01)
        yield 0.22 / max(self.agreement, 0.01), _PARTLY
        yield min(0.42 / self.agreement, by_texture if preview.is_cut_out else math.inf), _PARTLY
        # Products come in near shapes. Covers do not, and suffer more from glare.
        tolerance = 0.1 if self.detail < 4 else 0.185 if preview.is_cut_out or self.detail < 18 else 0.36
        if self.detail > 15 and self.agreement > 0.7:  # many triangles of its own say that it is no mere near shape
            tolerance += 0.015 * min(max(0, self.votes - 7), 12)
        look = self.look
        if look.shape_error <= tolerance and self.agreement >= 0.42:
            yield look.shape_error / tolerance, "its shape differs"
            yield (
                min(look.extra / 0.45, 10 / (self.texture + 0.3 * self.votes + 0.01)),
                "the photo shows more than it does",
            )
        else:
            yield by_texture, "its shape differs"
            yield from self._test_texture()
        faintest, boldest = (0.4, 2) if preview.is_cut_out and look.shape_error < 0.2 else (0.2, 3)
        yield max(faintest / look.contrast, look.contrast / boldest) ** 2, "it is much lighter or darker"
        yield from self._test_colour()
        faithful = look.shape_error < 0.1
        scores = self.alignment.cells[:, cells.SCORE]
        if self.detail > 12 and (self.agreement < 0.7 or (faithful and np.count_nonzero(scores < 0.85) > 1)):
            found = self.strokes
            allowed = 2.5 + 0.028 * found.inked if faithful else 5 + 0.12 * found.inked
            yield (found.missing + found.surely_missing) / 2 / allowed, _OTHER_PRINT

    def _test_texture(self) -> Iterator[tuple[float, str]]:
        """The whole shape does not fit, as on a thing in the round or under glare, so the details must."""
        likeness, look, reason = max(self.strokes.likeness, 0.01), self.look, "its details differ"
        closely = max(7 / self.texture, (1 - likeness) / 0.45)
        if not self.alignment.preview.is_cut_out:
            yield closely, reason
            return
        # A real thing has surroundings where its picture has white. A printed picture has no such excuse.
        fit = self.texture * (1 - look.shape_error) * min(1, look.extra / 0.6) + 0.01
        loosely = max(1.8 / fit, 1.1 / (fit * (0.3 + likeness)), min(0.55 / likeness, 3.2 / (self.votes + 0.01)))
        yield min(max(closely, (1 - likeness) / 0.28, 0.5 / self.agreement), loosely), reason

    def _test_colour(self) -> Iterator[tuple[float, str]]:
        """Only white paper around a thing tells its colour from that of the light."""
        if self.alignment.preview.is_cut_out and self.look.shape_error < (
            0.15 if self.texture + self.votes > 12 else 0.3
        ):
            black_and_white = self.look.colourfulness < 0.025 and (self._is_print or self.texture > 12)
            yield (
                0 if black_and_white else self.look.clash / (0.35 if self.texture < 15 else 0.5),
                "it has another colour",
            )

    @property
    def is_worth_flattening(self) -> bool:
        """Whether it may fit badly only because cells slid along edges, stripes or lines of text."""
        if self.alignment.preview.is_page:
            return self.objection is not None and self.agreement > 0.7 and self.alignment.has_strays
        if self.agreement < 0.4 or self.alignment.bend < 3:
            return False
        return self.texture < 12 and 0.035 < self.look.shape_error < 0.45

    @property
    def is_near_miss(self) -> bool:
        return self.agreement > 0.7 and self.detail > 10 and self.objection not in (_PARTLY, _TOO_LITTLE)

    def keeps_in_doubt(self, accepted: "Evidence") -> bool:
        """Whether this refused thing in the round fits about as well as one that was accepted on texture alone."""
        if self.alignment.preview.is_page or self.agreement < 0.2 or accepted.alignment.preview.is_page:
            return False
        rough = accepted.look.shape_error > 0.4 and self.votes > 0.4 * accepted.votes
        return rough and self.covers(accepted) and self._appeal > 0.65 * accepted._appeal

    def is_one_of(self, refused: list["Evidence"]) -> bool:
        """Whether it lacks strokes as its refused look-alikes do. Try enough of them and one will pass by luck."""
        alike = [
            one.strokes.missing
            for one in refused
            if one.objection == _OTHER_PRINT and one.agreement > 0.85 and one.covers(self)
        ]
        return len(alike) >= 2 and self.strokes.missing > max(1.2, 0.2 * sorted(alike)[len(alike) // 2])

    def is_improved_by(self, flat: "Evidence") -> bool:
        if self.alignment.preview.is_page:
            return flat.objection is None and flat.agreement > self.agreement - 0.05
        return flat.look.shape_error < min(0.25, self.look.shape_error)

    @property
    def score(self) -> float:
        """For ranking those that were refused."""
        return round(self.agreement * (1 - math.exp(-self.detail / 4 - 0.5)), 3)

    @cached_property
    def area(self) -> float:
        return placement.area(self.alignment.footprint)

    def covers(self, other: "Evidence") -> bool:
        """Whether both claim the same part of the photo."""
        smaller, larger = sorted((self, other), key=lambda one: one.area)
        footprint = smaller.alignment.footprint
        points = np.vstack([footprint.mean(0) + share * (footprint - footprint.mean(0)) for share in (0.2, 0.5, 0.8)])
        return bool(np.mean(np.abs(placement.project(larger.alignment.homography, points) - 0.5).max(1) < 0.5) > 0.6)

    def beats(self, other: "Evidence") -> bool:
        """Whether the photo favours this sheet where the two differ."""
        if not 0.4 < self.area / other.area < 2.5:  # a page, and a picture on it
            return (
                self.detail > other.detail
                if min(self.detail, other.detail) < 0.6 * max(self.detail, other.detail)
                else self._misfit < 0.8 * other._misfit
            )
        if not self._is_print and min(self.look.shape_error, other.look.shape_error) > 0.19:
            return self._appeal > 1.25 * other._appeal
        if not (self._is_print and other._is_print):
            for first, second in ((self, other), (other, self)):
                if second._misfit > 1.25 * first._misfit + 0.02:
                    return first is self
            if min(self.detail, other.detail) < 12:
                return False
        ahead, behind = ink.lead(self.reading, other.reading), ink.lead(other.reading, self.reading)
        if max(ahead, behind) >= (1.2 if self._is_print else 2):
            return ahead > 2 * behind
        coloured = self.alignment.preview.has_colour or other.alignment.preview.has_colour
        return self._is_print and coloured and other.look.colour_error > 1.5 * self.look.colour_error + 0.01

    @property
    def _misfit(self) -> float:
        return self.look.tone_error + 4 * self.look.colour_error

    @property
    def _appeal(self) -> float:
        """For things in the round, which no flat picture fits well."""
        return (
            math.sqrt(self.agreement * (self.texture + 1 + 0.4 * self.votes))
            * (1 - self.look.shape_error) ** 0.5
            / (0.1 + self.look.colour_error)
        )
