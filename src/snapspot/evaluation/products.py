"""Pictures of made-up groceries: a tin, bottle, pouch or carton in a pattern of its own, with a label."""

import random
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont

from snapspot.arrays import Pixels

Colour: TypeAlias = tuple[int, int, int]

COLOURS: dict[str, Colour] = {
    "red": (200, 52, 48),
    "orange": (232, 128, 40),
    "yellow": (226, 182, 36),
    "green": (58, 138, 76),
    "teal": (24, 136, 144),
    "blue": (44, 88, 178),
    "purple": (122, 66, 156),
    "pink": (222, 96, 140),
}
SIDE = 720
_CANVAS = 1000  # Drawn large and shrunk, for smooth edges.
_CREAM, _INK = (250, 243, 226), (36, 34, 44)

_BRANDS = "Harbour Meadow Summit Lantern Orchard Compass Juniper Thistle Estuary Copper Willow Beacon"
_FLAVOURS = "Smoked Wild Golden Spiced Roasted Alpine Dark Sweet Salted Morning Winter Garden"
# The goods, the left, top and bottom of the body, the radius of its corners, and the left and top of the lid.
_PACKS = (
    ("Tea Cocoa Pepper", 215, 170, 920, 26, 203, 90),
    ("Syrup Cider Vinegar", 270, 200, 930, 110, 420, 60),
    ("Coffee Almonds Rice", 190, 130, 920, 54, 190, 80),
    ("Oats Biscuits Crackers", 170, 100, 920, 8, 170, 76),
    ("Honey Olives Mustard", 180, 250, 900, 90, 230, 150),
)


def product_name(seed: int) -> str:
    chance = random.Random(f"name {seed}")
    return " ".join(chance.choice(words.split()) for words in (_BRANDS, _FLAVOURS, _PACKS[seed % len(_PACKS)][0]))


def product(seed: int = 0, colour: Colour | str | None = None) -> Pixels:
    """An RGB picture of a product on white. One seed in another `colour` (RGB, or in `COLOURS`) is its variant."""
    chance = random.Random(f"product {seed}")
    own_colour = chance.choice(list(COLOURS))
    colour = colour or own_colour
    main = COLOURS[colour] if isinstance(colour, str) else colour
    _, left, top, bottom, radius, lid_left, lid_top = _PACKS[seed % len(_PACKS)]
    right = _CANVAS - left

    shape = Image.new("L", (_CANVAS, _CANVAS))
    ImageDraw.Draw(shape).rounded_rectangle((left, top, right, bottom), radius, 255)
    lid = lid_left, lid_top, _CANVAS - lid_left, top + 14
    ImageDraw.Draw(shape).rounded_rectangle(lid, 12, 255)
    wrapper = _pattern(left, top, main, chance)
    ImageDraw.Draw(wrapper).rectangle(lid, _mix(main, _INK, 0.72))
    _label(ImageDraw.Draw(wrapper), chance.randint(top + 210, bottom - 220), product_name(seed), main, chance)

    across = np.clip((np.arange(_CANVAS) - left) / (right - left), 0, 1)
    shading = Image.fromarray((255 - 150 * np.abs(across - 0.42) ** 2).astype(np.uint8)[None])
    shadow = Image.new("L", (_CANVAS // 8, _CANVAS // 8), 255)
    ImageDraw.Draw(shadow).ellipse([value / 8 for value in (left - 24, bottom - 30, right + 40, bottom + 22)], 170)
    picture = shadow.filter(ImageFilter.GaussianBlur(2)).resize(shape.size, Image.Resampling.BILINEAR).convert("RGB")
    picture.paste(
        ImageChops.multiply(wrapper, shading.resize(shape.size, Image.Resampling.NEAREST).convert("RGB")), shape
    )
    return np.array(picture.resize((SIDE, SIDE), Image.Resampling.HAMMING))


def _mix(first: Colour, second: Colour, share: float) -> Colour:
    red, green, blue = (round(a + share * (b - a)) for a, b in zip(first, second, strict=True))
    return red, green, blue


def _pattern(left: int, top: int, main: Colour, chance: random.Random) -> Image.Image:
    """Tiles of arcs, wedges and dots, in shades of one colour."""
    shades = [main, main, _mix(main, _INK, 0.6), _mix(main, _CREAM, 0.5), _CREAM]
    pattern = Image.new("RGB", (_CANVAS, _CANVAS), main)
    side = (_CANVAS - 2 * left) // chance.randint(5, 7) + 1
    for y in range(top, _CANVAS, side):
        for x in range(left, _CANVAS - left, side):
            ground, figure = chance.sample(range(1, len(shades)), 2)
            tile = Image.new("RGB", (side, side), shades[ground * (chance.random() < 0.7)])
            pen, ink, kind = ImageDraw.Draw(tile), shades[figure], chance.randrange(5)
            if kind == 0:
                pen.ellipse((-side, -side, side, side), ink)
            elif kind == 1:
                pen.polygon([(0, 0), (side, 0), (0, side)], ink)
            elif kind == 2:
                pen.circle((side / 2, side / 2), side * chance.uniform(0.15, 0.38), ink)
            elif kind == 3:
                pen.ellipse((0, side / 2, side, side * 1.5), ink)
                pen.circle((side / 2, side / 4), side / 9, ink)
            else:
                pen.rounded_rectangle((6, 6, side - 6, side - 6), side * 0.42, ink, corners=(True, False, True, False))
            pattern.paste(tile.rotate(90 * chance.randrange(4)), (x, y))
    return pattern


def _label(pen: ImageDraw.ImageDraw, y: int, name: str, main: Colour, chance: random.Random) -> None:
    x, dark = _CANVAS // 2, _mix(main, _INK, 0.45)
    pen.rounded_rectangle((x - 180, y - 140, x + 180, y + 140), chance.choice([6, 40, 90]), _CREAM, dark, 5)
    brand, flavour, goods = name.split()
    for words, offset, size, ink in (
        (" ".join(brand.upper()), -90, 26, dark),
        (flavour, -32, 58, _INK),
        (goods, 30, 66, _INK),
        (f"No. {chance.randint(2, 98)}  /  {chance.randrange(100, 800, 25)} g", 96, 24, dark),
    ):
        pen.text((x, y + offset), words, ink, ImageFont.load_default(size), "mm", stroke_width=size // 50)
