"""An evaluation as one HTML file that needs no other file and no network."""

import base64
from collections.abc import Sequence
from html import escape
from importlib.resources import files

from snapspot import drawing
from snapspot.answer import Match, Similar
from snapspot.arrays import Pixels
from snapspot.errors import SnapspotError
from snapspot.evaluation.scoring import COLUMNS, LEAST_OVERLAP, Evaluation, Verdict, side_by_side
from snapspot.evaluation.truth import Expected, names_of
from snapspot.index import Index
from snapspot.media.photo import open_photo

MOST_MISSES = 100
"""Pictures for each index. Any further misses are listed by name."""

_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title><style>{style}</style></head>
<body><main><h1>{title}</h1><p class="note">{note}</p>{table}
<p class="note"><b>Right</b>: of the things shown, the share that was named and, where the true region is known, placed
with an overlap of {overlap}. <b>Wrong</b>: of all photos, the share whose answer vouched for something that is not
there. <b>MRR</b>: the mean reciprocal rank of the right sheet. Times include decoding the photo.</p>
{sections}</main></body></html>
"""


def report(results: Sequence[tuple[Index, Evaluation]], title: str, note: str = "") -> bytes:
    """The figures, and for each index its misses and one right answer from each group as pictures."""
    evaluations = [evaluation for _, evaluation in results]
    return _PAGE.format(
        title=escape(title),
        note=escape(note),
        style=files(__package__).joinpath("report.css").read_text("utf-8"),
        table=_table(side_by_side(evaluations)),
        overlap=LEAST_OVERLAP,
        sections="".join(_Gallery(index).sections(evaluation, len(results) > 1) for index, evaluation in results),
    ).encode("utf-8", "replace")


def _table(rows: list[list[str]]) -> str:
    def cells(row: list[str], tag: str) -> str:
        names, figures = row[: -len(COLUMNS)], row[-len(COLUMNS) :]
        return "".join(f'<th class="name">{escape(name)}</th>' for name in names) + "".join(
            f"<{tag}>{figure}</{tag}>" for figure in figures
        )

    body = "".join(f'<tr class="{"total" * (row[0] == "all")}">{cells(row, "td")}</tr>' for row in rows[1:])
    return (
        f'<div class="table"><table><thead><tr>{cells(rows[0], "th")}</tr></thead><tbody>{body}</tbody></table></div>'
    )


class _Gallery:
    """The pictures of one index's answers."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._items = {name: item for item in index.items() for name in names_of(item.id, *item.sources)}

    def sections(self, evaluation: Evaluation, named: bool) -> str:
        of_index = escape(f": {evaluation.name} ({evaluation.method})") if named else ""
        misses = evaluation.misses
        examples = {verdict.case.group: verdict for verdict in evaluation.verdicts if not verdict.miss}
        parts = [f"<h2>Misses{of_index}</h2>", self._cards(misses[:MOST_MISSES]) if misses else "<p>None.</p>"]
        if rest := [verdict.case.name for verdict in misses[MOST_MISSES:]]:
            parts.append(f"<p>And {len(rest):,} more: {escape(', '.join(rest))}</p>")
        if examples:
            parts += [f"<h2>A right answer from each group{of_index}</h2>", self._cards(list(examples.values())[:24])]
        return "".join(parts)

    def _cards(self, verdicts: Sequence[Verdict]) -> str:
        return f'<div class="cards">{"".join(map(self._card, verdicts))}</div>'

    def _card(self, verdict: Verdict) -> str:
        case, answer = verdict.case, verdict.answer
        facts = {"Answer": f"{answer.status.replace('_', ' ')}: "}
        facts["Answer"] += answer.error or answer.reason or "; ".join(map(_name, answer.matches))
        if verdict.miss:
            facts["Truth"] = "; ".join(map(str, case.expected)) or "nothing that is in the index"
            if answer.similar:
                facts["Refused"] = "; ".join(f"{_name(other)} ({other.reason})" for other in answer.similar[:3])
        badge = "right" if not verdict.miss else "wrong" if verdict.wrong else "missed"
        details = " · ".join(filter(None, [case.group, f"{answer.ms:.0f} ms"]))
        terms = "".join(f"<dt>{term}</dt><dd>{escape(fact)}</dd>" for term, fact in facts.items())
        return (
            f'<figure>{self._picture(verdict)}<figcaption><span class="badge {badge}">{verdict.miss or "right"}</span> '
            f'<b>{escape(case.name)}</b> <span class="note">{escape(details)}</span><dl>{terms}</dl>'
            "</figcaption></figure>"
        )

    def _picture(self, verdict: Verdict) -> str:
        """The photo, the sheets that were named, with their regions, and those that should have been, without."""
        matches = verdict.answer.matches
        missing = [thing for thing in verdict.case.expected if not any(map(thing.is_named_by, matches))]
        try:
            sheets: list[tuple[Pixels, Match | None]] = [(self._index.preview(m.id, m.sheet), m) for m in matches]
            sheets += [(pixels, None) for pixels in map(self._preview, missing) if pixels is not None]
            picture = drawing.beside(open_photo(verdict.case.path), sheets, height=440)
        except SnapspotError as error:
            return f'<p class="absent">No picture: {escape(str(error))}</p>'
        data = base64.b64encode(drawing.to_jpeg(picture, quality=75)).decode()
        return f'<img alt="The photo, and beside it the sheets listed below" src="data:image/jpeg;base64,{data}">'

    def _preview(self, thing: Expected) -> Pixels | None:
        item = next((self._items[name] for name in thing.references if name in self._items), None)
        sheet = thing.page or 1
        return self._index.preview(item.id, sheet) if item and sheet <= item.sheets else None


def _name(candidate: Match | Similar) -> str:
    return candidate.id + (f", page {candidate.page}" if candidate.page else "")
