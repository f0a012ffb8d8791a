"""Sheets that claim the same part of a photo, compared where they differ."""

import math
from collections.abc import Iterable

from snapspot.methods.confirmation.evidence import Evidence
from snapspot.methods.confirmation.rules import OTHER_PRINT, OTHER_TYPE, TOO_LITTLE, Verdict
from snapspot.vision import ink


def winners(group: list[Verdict]) -> list[Verdict]:
    """The best of a group, and any that it does not beat."""
    best = group[0]
    for rival in group[1:]:
        best = rival if _beats(rival, best) else best
    return [best, *(rival for rival in group if rival is not best and not _beats(best, rival))]


def _beats(one: Evidence, other: Evidence) -> bool:
    if not 0.4 < one.area / other.area < 2.5:  # such as a page, and a picture on it
        if min(one.detail, other.detail) < 0.6 * max(one.detail, other.detail):
            return one.detail > other.detail
        return _misfit(one) < 0.8 * _misfit(other)
    if not one.is_print and min(one.look.shape_error, other.look.shape_error) > 0.19:
        return _appeal(one) > 1.22 * _appeal(other)
    if not (one.is_print and other.is_print):
        for first, second in ((one, other), (other, one)):
            if _misfit(second) > 1.25 * _misfit(first) + 0.02:
                return first is one
        # The rim of glare makes edges of its own, which on plain things may be all that one has and the other lacks.
        if min(one.detail, other.detail) < 12 or (one.look.glare > 0.02 and one.texture < 12):
            return False
    ahead, behind = ink.lead(one.reading, other.reading), ink.lead(other.reading, one.reading)
    if max(ahead, behind) >= (1.2 if one.is_print else 2):
        return ahead > 2 * behind
    coloured = one.alignment.preview.has_colour or other.alignment.preview.has_colour
    return one.is_print and coloured and other.look.colour_error > 1.5 * one.look.colour_error + 0.01


def keeps_in_doubt(refused: Verdict, accepted: Evidence) -> bool:
    """Whether a sheet that just failed fits about as well: a page's twin, or a thing in the round with like texture."""
    is_close = refused.objection == TOO_LITTLE or (refused.load < 1.3 and refused.objection != OTHER_TYPE)
    if accepted.is_print and is_close and refused.agreement > accepted.agreement - 0.1:
        lacks_nothing = refused.is_print and refused.strokes.missing < accepted.strokes.missing + 1
        return lacks_nothing and refused.covers(accepted) and not _beats(accepted, refused)
    if refused.alignment.preview.is_page or accepted.alignment.preview.is_page or refused.agreement < 0.2:
        return False
    rough = accepted.look.shape_error > 0.4 and refused.votes > 0.4 * accepted.votes
    return rough and refused.covers(accepted) and _appeal(refused) > 0.68 * _appeal(accepted)


def passed_by_luck(accepted: Evidence, refused: Iterable[Verdict]) -> bool:
    """Whether it lacks strokes as its refused look-alikes do. Try enough of them, and one will get by."""
    alike = [
        one
        for one in refused
        if one.objection in (OTHER_PRINT, OTHER_TYPE) and one.agreement > 0.8 and one.covers(accepted)
    ]
    if len(alike) < 2:
        return False
    accepted.allow_for_tints()
    missing = sorted(one.strokes.missing for one in alike)
    is_behind = all(one.agreement > accepted.agreement + 0.1 for one in alike)
    # Among many, some come much nearer than is usual.
    allowed = min(0.2 * missing[len(missing) // 2], 0.4 * missing[0] if len(missing) >= 10 else math.inf)
    return accepted.strokes.missing > max(1.2, 0 if is_behind else allowed)


def _misfit(seen: Evidence) -> float:
    return seen.look.tone_error + 4 * seen.look.colour_error


def _appeal(seen: Evidence) -> float:
    """For things in the round, which no flat picture fits well."""
    support = seen.agreement * (seen.texture + 1 + 0.4 * seen.votes) * (1 - seen.look.shape_error)
    return math.sqrt(max(0, support)) / (0.1 + seen.look.colour_error)
