"""Made-up books and catalogues for the demo and the tests. The same seed gives the same sheets."""

import csv
import random
import textwrap
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import pypdfium2
from PIL import Image

from snapspot.arrays import Pixels
from snapspot.evaluation.products import COLOURS, product, product_name
from snapspot.media.pdf import LOCK

__all__ = ["COLOURS", "page", "product", "write_book", "write_catalogue"]

A4 = 595, 842
_MARGIN = 68

_THINGS = """anchor axle barrel beam bearing bell blade boiler bolt bracket bridge cable canal chain chamber channel
chimney clock coil compass counterweight crank current cylinder dam dial drum engine fan filter flywheel foundation
frame furnace gate gauge gear governor harbour hinge hull instrument jet keel ladder lamp lens lever lighthouse lock
magnet mast mechanism mill mirror nozzle oar observatory pendulum pier pin pipe piston platform pulley pump rail
reservoir rim rod rope rudder sail screw shaft signal sluice spindle spring telescope thermometer tide tower tunnel
turbine valve vane wall weir wheel winch wire workshop"""
_QUALITIES = """adjustable auxiliary brass broad circular cold copper curved damp deep delicate dry eastern empty fixed
heavy hollow horizontal idle inner iron large light long loose low main narrow new oak old original outer polished
portable rear second shallow simple slow small spare steady steel temporary thin twin upper vertical wet wooden worn"""
_ACTIONS = """balances carries clears controls cools covers crosses drives engages feeds fills follows grips guides
holds joins lifts locks lowers measures meets moves opens overhangs protects reaches regulates releases replaces
shields slows steadies strengthens supplies supports surrounds tilts touches turns warms"""
_PLACES = (
    "above across against along at behind below beneath beside beyond by in inside near on over through under with"
)
_OPENINGS = (
    "After a storm,|As a rule,|At dawn|At low water|By design,|Even so,|For this reason|In practice|In winter|"
    "Meanwhile|Once a week|On older models|Under load|When all is well,|With care,"
)
_JOINS = ", and|, although|, but|, so|, while| as| because| before| if| until| unless| whenever"


def page(seed: int = 0, number: int = 1, side: int = 1684) -> Pixels:
    """Page `number` of the book that `write_book` makes from `seed`, in grey, `side` pixels tall."""
    with LOCK, pypdfium2.PdfDocument(_pdf([_typeset(seed, number)])) as document:
        pixels: Pixels = document[0].render(scale=side / A4[1], grayscale=True).to_numpy().copy()
    return pixels.reshape(pixels.shape[:2])


def write_book(path: Path | str, pages: int = 8, seed: int = 0) -> Path:
    """Writes an A4 PDF with real text, in 10 to 11 point type."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_pdf([_typeset(seed, number) for number in range(1, pages + 1)]))
    return path


def write_catalogue(folder: Path | str, count: int = 8, seed: int = 0) -> Path:
    """Writes `product-000.jpg` onwards, and a CSV of their file, id, name and price, whose path it returns.

    Picture `i` is `product(1000 * seed + i)`, and its id is `P000` onwards.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    table = folder / "catalogue.csv"
    with table.open("w", newline="", encoding="utf-8") as stream:
        rows = csv.writer(stream)
        rows.writerow(["file", "id", "name", "price"])
        for i in range(count):
            file, own_seed = f"product-{i:03}.jpg", 1000 * seed + i
            Image.fromarray(product(own_seed)).save(folder / file, quality=92)
            rows.writerow([file, f"P{i:03}", product_name(own_seed), f"{4 + own_seed * 7 % 23}.50"])
    return table


def _sentence(chance: random.Random) -> str:
    def thing() -> str:
        words = [chance.choice(_QUALITIES.split())] * (chance.random() < 0.5) + [chance.choice(_THINGS.split())]
        article = chance.choice(["the", "the", "the", "each", "its", "an" if words[0][0] in "aeiou" else "a"])
        return " ".join([article, *words])

    def clause() -> str:
        where = f" {chance.choice(_PLACES.split())} {thing()}" * (chance.random() < 0.5)
        return f"{thing()} {chance.choice(_ACTIONS.split())} {thing()}{where}"

    opening = f"{chance.choice(_OPENINGS.split('|'))} " * (chance.random() < 0.3)
    first, join, second = clause(), chance.choice(_JOINS.split("|")), clause()
    return (opening + first + f"{join} {second}" * (chance.random() < 0.6) + ".").capitalize()


def _typeset(seed: int, number: int) -> bytes:
    """The drawing commands of one page."""
    chance = random.Random(f"page {seed} {number}")
    size = random.Random(seed).choice([10, 10.5, 11])
    letters_a_line = int((A4[0] - 2 * _MARGIN) / (0.415 * size))

    def lines() -> Iterator[tuple[str, float, float, str]]:
        """Each line's font, size, space above and words."""
        for section in range(1, 99):
            title = f"The {chance.choice(_QUALITIES.split())} {chance.choice(_THINGS.split())}"
            yield "Bold", 13, 30, f"{number}.{section}  {title}"
            for _ in range(chance.randint(2, 4)):
                paragraph = " ".join(_sentence(chance) for _ in range(chance.randint(3, 7)))
                for i, line in enumerate(textwrap.wrap(paragraph, letters_a_line)):
                    yield "Body", size, size * (1.35 if i else 2), line

    commands, y = [f"BT /Body 9 Tf {A4[0] / 2 - 4} 40 Td ({number}) Tj ET"], A4[1] - 50.0
    body = []
    for font, points, space, words in lines():
        y -= space
        if y < _MARGIN + 24 * (font == "Bold"):
            break
        body.append(f"BT /{font} {points} Tf {_MARGIN} {y:.1f} Td ({words}) Tj ET")
    return "\n".join(body + commands).encode("ascii")


def _pdf(pages: Sequence[bytes]) -> bytes:
    """A PDF in two of the standard fonts, which every reader carries."""
    font = b"<</Type/Font/Subtype/Type1/BaseFont/%s>>"
    fonts = b"/Font<</Body%s/Bold%s>>" % (font % b"Times-Roman", font % b"Helvetica-Bold")
    kids = b" ".join(b"%d 0 R" % (3 + 2 * i) for i in range(len(pages)))
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"<</Type/Pages/Count %d/Kids[%s]>>" % (len(pages), kids)]
    for packed in map(zlib.compress, pages):
        layout = b"/MediaBox[0 0 %d %d]/Resources<<%s>>" % (*A4, fonts)
        objects.append(b"<</Type/Page/Parent 2 0 R%s/Contents %d 0 R>>" % (layout, len(objects) + 2))
        objects.append(b"<</Length %d/Filter/FlateDecode>>stream\n%s\nendstream" % (len(packed), packed))
    file, table = bytearray(b"%PDF-1.4\n"), [b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)]
    for number, content in enumerate(objects, 1):
        table.append(b"%010d 00000 n \n" % len(file))
        file += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    table.append(b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (len(objects) + 1, len(file)))
    return bytes(file) + b"".join(table)
