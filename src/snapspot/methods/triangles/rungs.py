"""The ways of looking at a photo, in the order most likely to find something soon."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from snapspot.methods.triangles.sheets import GAPS_SIDE, WORDS_SIDE
from snapspot.vision.codes import Kind


@dataclass(frozen=True)
class Rung:
    kind: Kind
    side: float
    """The photo's longer side, in pixels."""
    window: int = 0
    """If not 0, only a square this wide: the busiest for words, and the middle for peaks, where people aim."""
    thorough: bool = False
    trust: float = 1.2
    """The votes that make a candidate worth confirming."""
    spacing: int = 140
    """At most one bright and one dark peak for this many pixels."""
    faintest: float = 1.0
    """The least contrast of a point, as a multiple of the usual."""


_PEAKS = (
    Rung(Kind.PEAKS, 270, window=200, spacing=260, trust=1.5),
    Rung(Kind.PEAKS, 400, window=220),
    Rung(Kind.PEAKS, 200),
    Rung(Kind.PEAKS, 580, window=240, trust=1.0),
    Rung(Kind.PEAKS, 75, thorough=True, trust=0.7),
    Rung(Kind.PEAKS, 330, trust=0.8, spacing=200),
    Rung(Kind.PEAKS, 150, thorough=True, trust=0.7, spacing=200),
    Rung(Kind.PEAKS, 470, window=160, thorough=True, trust=0.6, spacing=200),
    Rung(Kind.PEAKS, 105, thorough=True, trust=0.6),
    Rung(Kind.PEAKS, 290, window=110, thorough=True, trust=0.6, faintest=0.5),
    Rung(Kind.PEAKS, 860, window=240, trust=0.6, spacing=100),
    Rung(Kind.PEAKS, 230, window=170, thorough=True, trust=0.6, spacing=260, faintest=2),
    Rung(Kind.PEAKS, 760, trust=0.5, spacing=500),
    Rung(Kind.PEAKS, 200, window=80, thorough=True, trust=0.3, spacing=60, faintest=0.5),
)
# Creases and coarse noise make blobs too, but fainter ones than print does.
_BOLD_WORDS = [Rung(Kind.WORDS, side, thorough=True, trust=0.9, faintest=2.5) for side in (760, 1080)]
_WORD_SIDES = 820.0, 185.0, 560.0, 240.0, 1600.0, 150.0, 1150.0, 390.0, 305.0, 470.0, 2200.0


def ladder(has_words: bool, mostly_pages: bool, text_side: float | None) -> Iterator[Rung]:
    """`text_side` is that of `Scan.text_side`."""
    sides = []
    if text_side:
        # Lines may be spaced unusually, or the period that stood out may be that of letters or of paragraphs.
        yield Rung(Kind.WORDS, 1.03 * text_side, window=184, trust=1.1)
        yield Rung(Kind.WORDS, 1.42 * text_side, window=280, trust=1.1)
        sides = [text_side * factor for factor in (1.42, 0.95, 0.72, 2.1, 0.3, 0.4, 0.53)]
    elif mostly_pages:
        yield Rung(Kind.WORDS, 880, window=380, trust=1.1)  # a whole page
    for side in _WORD_SIDES if has_words else ():
        sides += [side] * all(not 0.89 < side / other < 1.12 for other in sides)
    words = [
        Rung(
            Kind.WORDS,
            side,
            window=600 if 690 < side < 1000 else 420 if not text_side or 0.6 < side / text_side < 1 else 240,
            thorough=side < 400,
            trust=0.6 if side < 400 else 1.2,
        )
        for side in sides[bool(text_side) :]
        if 130 < side < 2400
    ]
    words[6:6] = _BOLD_WORDS * has_words
    order: tuple[Sequence[Rung | None], ...] = _PEAKS, words
    if text_side:
        between = Rung(Kind.PEAKS, 1.1 * text_side * GAPS_SIDE / WORDS_SIDE, window=200, trust=0.7)
        order = [*words[:2], None, *words[2:]], [None, between, *_PEAKS]
    yield from filter(None, chain.from_iterable(zip_longest(*order)))
