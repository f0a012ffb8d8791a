"""Small collections of look-alikes, and simulated photos of them."""

import random
from itertools import pairwise

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import snapspot
from snapspot.evaluation import samples
from snapspot.evaluation.camera import photograph

WORDS = """account address agreed amount annual balance before carriage charge claim collected contract copy credit date
delivery deposit due enclosed estimate following goods held include invoice item late month notice number office order
paid payment period please price receipt record refund return service signed supply terms total transfer within the of
and to in for with by on at is are will be our your this""".split()  # noqa: SIM905


def phrase(seed, count):
    return " ".join(random.Random(seed).choices(WORDS, k=count))


def letter(entries=None, body="body", changed_line=None, lines=14):
    """A form above a few paragraphs, at 144 dpi. `entries` seeds what is filled in; None leaves it blank."""
    image = Image.new("L", (1190, 1684), 255)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(22)
    draw.text((120, 100), "Harbour Freight Supplies Ltd", 0, ImageFont.load_default(44))
    draw.text((120, 165), phrase("address", 10), 0, font)
    draw.text((120, 195), phrase("terms", 11), 0, font)
    for row in range(6):
        draw.text((120, 330 + 52 * row), phrase(row, 2).capitalize() + ":", 0, font)
        if entries is not None:
            draw.text((480, 330 + 52 * row), phrase(f"{entries} {row}" if row % 2 else f"same {row}", 3), 0, font)
    for row in range(lines):
        draw.text((120, 720 + 30 * row), phrase("new" if row == changed_line else f"{body} {row}", 12), 0, font)
    return np.array(image)


def numbered(number):
    """One letter, but for three references of equal length."""
    image = Image.fromarray(letter(0, lines=6))
    for row in (0, 2, 4):
        digits = str(random.Random(f"{number} {row}").randrange(10**9, 10**10))
        ImageDraw.Draw(image).text((850, 330 + 52 * row), digits, 0, ImageFont.load_default(24))
    return np.array(image)


def prose(*passages):
    """A page of passages, each a name and a number of lines. The same name gives the same lines."""
    image = Image.new("L", (1190, 1684), 255)
    lines = [line for name, count in passages for line in (*(phrase(f"{name} {n}", 11) for n in range(count)), "")]
    for row, line in enumerate(lines):
        ImageDraw.Draw(image).text((130, 140 + 29 * row), line, 0, ImageFont.load_default(21))
    return np.array(image)


def contents(seed, rows, pitch, step):
    """A table of contents, with `pitch` pixels from row to row and `step` from dot to dot."""
    image, font = Image.new("L", (1190, 1684), 255), ImageFont.load_default(21)
    draw = ImageDraw.Draw(image)
    for row, y in enumerate(range(160, 160 + rows * pitch, pitch)):
        draw.text((130, y), phrase(f"{seed} {row}", 2), 0, font)
        draw.text((1040, y), str(3 + 7 * row), 0, font)
        for x in range(340, 1020, step):
            draw.circle((x, y + 17), 1.6, 0)
    return np.array(image)


def cover(title):
    """One of a series: the same picture and author's line, and its own title."""
    image = Image.new("RGB", (600, 900), (24, 60, 110))
    for place, seed in (((20, 330), 3), ((305, 330), 4), ((20, 580), 5), ((305, 580), 6)):
        image.paste(Image.fromarray(samples.product(seed)).resize((275, 240)), place)
    draw = ImageDraw.Draw(image)
    draw.text((40, 30), "The Workshop Library of Useful Things", "white", ImageFont.load_default(28))
    draw.multiline_text((40, 110), title, (255, 220, 90), ImageFont.load_default(72))
    draw.text((40, 840), "Second edition, with new drawings", "white", ImageFont.load_default(28))
    return np.array(image)


def cabinet(colour, joins=(250, 400, 560)):
    """A plain product on white: three drawers on legs. `joins` are the heights at which the drawers end."""
    image, edge = Image.new("RGB", (720, 720), "white"), tuple(int(0.55 * value) for value in colour)
    draw = ImageDraw.Draw(image)
    for x in (160, 530):
        draw.rectangle((x, joins[-1], x + 30, 660), edge)
    for top, bottom in pairwise((90, *joins)):
        draw.rectangle((140, top, 580, bottom), colour, edge, 5)
        for x in (240, 460):
            draw.circle((x + 11, (top + bottom) // 2), 11, (50, 50, 50))
    return np.array(image)


def index_of(folder, sheets):
    """An index of `sheets`, a dict of ids and pixels, added in that order."""
    folder.mkdir(exist_ok=True)
    index = snapspot.Index(folder / "index")
    for name, pixels in sheets.items():
        Image.fromarray(pixels).save(folder / f"{name}.png", compress_level=1)
    index.add(*(folder / f"{name}.png" for name in sheets), jobs=1)
    return index


def names(answer):
    return answer.status, sorted(match.id.removesuffix(".png") for match in answer.matches)


def seen(index, pixels, shot="whole", seed=0):
    return names(index.find(photograph(pixels, seed, shot).jpeg))


def found(*ids):
    return "found", sorted(ids)


NOTHING = "not_found", []
