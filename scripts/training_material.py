"""Generated pages and pictures for training the codes, and pairs of patches from simulated views of them.

The material is drawn here from free fonts and a word list, with the public-domain photographs in scikit-image.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageFont

from snapspot.vision import codes
from snapspot.vision.codes import Kind
from snapspot.vision.landmarks import WORD_EM
from snapspot.vision.pyramid import Pyramid

SAMPLES = {Kind.WORDS: 256, Kind.PEAKS: 192}
"""Triangles of words are larger, and fewer samples would alias their lines."""
FAMILIES = "Liberation", "DejaVu", "OpenSans-", "EBGaramond12", "lmroman10", "lmsans10", "lmmono10", "Nimbus", "P052"
SHORT_WORDS = "the of and to a in is that for it as with be on by this are or an not if we can".split()  # noqa: SIM905
MONOSPACED = "LiberationMono", "DejaVuSansMono", "lmmono10", "NimbusMono"
CODE = "{}", "{}", "{}_{}", "\\{}{{{}}}", "{}({})", "{}.{},", "=", "{{", "}}", "#1", "<-"
PHOTOGRAPHS = "astronaut", "camera", "chelsea", "coffee", "rocket", "coins", "brick", "gravel"


@cache
def font_files(*families):
    found = sorted(
        path for root in ("/usr/share/fonts", "/usr/share/texmf") for path in Path(root).rglob("*.[ot]t[fc]")
    )
    return [path for path in found if path.name.startswith(families) and "Math" not in path.name]


@cache
def font(path, size):
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


@cache
def vocabulary():
    return [word for word in Path("/usr/share/dict/words").read_text().split() if word.isalpha()]


def pick(rng, options):
    return options[rng.integers(len(options))]


def word(rng):
    chance = rng.random()
    if chance < 0.06:
        return f"{rng.random() * 10 ** rng.integers(1, 6):.{pick(rng, (0, 2))}f}"
    return pick(rng, SHORT_WORDS if chance < 0.45 else vocabulary())


@dataclass(frozen=True)
class Style:
    """What the pages of one book have in common."""

    layout: str
    face: ImageFont.FreeTypeFont
    leading: float

    @classmethod
    def choose(cls, rng, em=18):
        layout = pick(rng, ["prose"] * 5 + ["form", "table", "listing", "listing", "chinese", "chinese", "music"])
        if layout == "chinese":
            face = font(pick(rng, font_files("NotoSansCJK-Regular", "NotoSerifCJK-Regular")), em)
        else:
            families = MONOSPACED if layout == "listing" else FAMILIES
            face = font(pick(rng, font_files(*families)), round(em * rng.uniform(0.8, 1.15)))
        return cls(layout, face, em * rng.uniform(1.1, 2.2 if layout in ("form", "table") else 1.5))


def _token(rng, layout):
    if layout == "chinese" and rng.random() < 0.8:
        return "".join(map(chr, rng.integers(0x4E00, 0x6000, rng.integers(2, 12)))) + "\u3002"
    if layout == "listing":
        return pick(rng, CODE).format(word(rng), word(rng))
    return word(rng)


def page(rng, style, side=900):
    """Prose, Chinese, a form, a table, a program or music."""
    image = Image.new("L", (side, side), 255)
    draw = ImageDraw.Draw(image)
    layout, face, em = style.layout, style.face, style.face.size
    ruled = layout == "table" or (layout == "chinese" and rng.random() < 0.3)
    columns = np.sort(rng.uniform(0.15, 0.9, rng.integers(1, 5)) * side) if ruled else []
    for x in columns if rng.random() < 0.6 else []:
        draw.line((x - em / 2, 30, x - em / 2, side - 30), 0)
    y = 30.0
    while y < side - 40:
        if layout == "music" and rng.random() < 0.6:
            _staff(draw, rng, y + em, em * 0.45, side)
            y += 5 * em
            continue
        gap = max(face.getlength(" "), em * rng.uniform(0.25, 0.45))
        indent = 30 + em * pick(rng, (0, 1, 2, 3, 5) if layout == "listing" else (0, 0, 0, 2))
        for x, last in zip([indent, *columns], [*columns, side - 10], strict=True):
            is_full = not ruled and layout != "listing" and rng.random() < 0.75
            end = last - 70 if is_full else x + rng.uniform(0.1, 0.7) * (last - x)
            while x < end:
                text = _token(rng, layout)
                draw.text((x, y), text, int(rng.integers(40)), face)
                x += face.getlength(text) + gap
                x += rng.uniform(2, 12) * em * (layout == "form" and rng.random() < 0.4)
        if (ruled or layout == "form") and rng.random() < 0.3 + 0.4 * ruled:
            draw.line((30, y + 1.3 * em, side - 30, y + 1.3 * em), int(rng.integers(160)))
        y += style.leading * pick(rng, (1, 1, 1, 1, 1, 1.5, 2))
    return np.asarray(image)


def _staff(draw, rng, top, space, side):
    for line in range(5):
        draw.line((40, top + line * space, side - 40, top + line * space), 0)
    x = 60.0
    while x < side - 60:
        y = top + space * rng.integers(-2, 11) / 2
        draw.ellipse((x, y - space / 2, x + 1.3 * space, y + space / 2), pick(rng, (0, 0, None)), 0, 2)
        stem = pick(rng, (-3.5, 3.5)) * space
        draw.line((x, y, x, y + stem), 0)
        step = space * rng.uniform(2.2, 6)
        if rng.random() < 0.3:
            draw.line((x, y + stem, x + step, y + stem + rng.uniform(-1, 1) * space), 0, 4)
        x += step


def picture(rng, side=512):
    """A product of shaded slabs and rods on white, a cover with lettering, or a page seen from afar."""
    style = pick(rng, ["product"] * 4 + ["cover"] * 4 + ["page"])
    if style == "page":
        return cv2.resize(
            page(rng, Style.choose(rng, int(rng.integers(12, 30)))), (side, side), interpolation=cv2.INTER_AREA
        )
    canvas = np.full((side, side), 255 if style == "product" else rng.integers(256), np.float32)
    if style == "cover" and rng.random() < 0.5:
        source = getattr(skimage.data, pick(rng, PHOTOGRAPHS))()
        source = source if source.ndim == 2 else source[..., rng.integers(3)]
        size = int(rng.uniform(0.5, 1) * min(source.shape))
        top, left = (rng.integers(length - size + 1) for length in source.shape)
        canvas = cv2.resize(source[top : top + size, left : left + size], (side, side)).astype(np.float32)
        canvas = pick(rng, (canvas, canvas.T, 255 - canvas, 255 - canvas.T)).copy()
    tone, spread = rng.uniform(30, 245), rng.uniform(5, 50) if style == "product" else 80
    axes = rng.normal(0, 0.15, 3) + np.array([0, np.pi / 2, rng.uniform(0.3, 2.8)])
    if rng.random() < 0.15:  # weave or grain, whose patches must not all get one code
        grain = rng.standard_normal(rng.permutation([rng.integers(4, 40), rng.integers(30, 120)]), np.float32)
        canvas = np.float32(tone) + cv2.resize(grain, (side, side), interpolation=cv2.INTER_CUBIC) * np.float32(
            rng.uniform(8, 30)
        )
    for _ in range(rng.integers(4, 28)):
        _shape(canvas, rng, axes, np.clip(rng.normal(tone, spread), 5, 250))
    image = Image.fromarray(canvas.clip(0, 255).astype(np.uint8))
    for _ in range(rng.integers(2, 9) if style == "cover" else 0):
        face = font(pick(rng, font_files(*FAMILIES)), int(pick(rng, (16, 24, 32, 48, 64, 90))))
        text = pick(rng, (str.upper, str.title))(f"{word(rng)} {word(rng)}")
        ImageDraw.Draw(image).text((rng.uniform(0, side / 3), rng.uniform(0, side)), text, pick(rng, (10, 245)), face)
    return np.asarray(image)


def _shape(canvas, rng, axes, tone):
    side = len(canvas)
    mask = np.zeros(canvas.shape, np.uint8)
    centre, lengths = rng.uniform(0.2, 0.8, 2) * side, np.exp(rng.uniform(np.log(0.008), np.log(0.35), 2)) * side
    if rng.random() < 0.25:
        box = tuple(centre), tuple(2 * lengths + 8), rng.uniform(0, 180)
        cv2.ellipse(mask, box, 255, int(pick(rng, (-1, -1, 3, 8))), cv2.LINE_AA)
    else:
        angles = rng.permutation(axes)[:2]
        u, v = np.stack([np.cos(angles), np.sin(angles)], 1) * lengths[:, None]
        for repeat in range(pick(rng, (1, 1, 1, 2, 4)) if lengths[0] < 12 else 1):
            quad = centre + np.array([-u - v, u - v, u + v, v - u]) + repeat * u * 6
            cv2.fillConvexPoly(mask, quad.round().astype(np.int32), 255, cv2.LINE_AA)
    cover = cv2.GaussianBlur(mask, (0, 0), pick(rng, (0.6, 0.6, 0.6, 3))) / np.float32(255)
    canvas += cover * (tone + _waves(rng, canvas.shape, pick(rng, (3, 3, 8, 24))) * rng.uniform(1, 14) - canvas)


def _waves(rng, shape, across):
    return cv2.resize(rng.standard_normal((across, across), np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC)


def view(sheet, scale, rng, backdrop):
    """A simulated photo of `sheet` at about `scale`, and the homography to it."""
    side = int(len(sheet) * scale * 1.25)
    turn, lean = (cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), 1)[:, :2] for _ in range(2))
    squeeze = np.cos(np.radians(rng.uniform(0, pick(rng, (30, 56))))) ** 0.5
    warp = np.eye(3)
    warp[:2, :2] = turn @ np.diag([squeeze, 1 / squeeze]) @ lean * scale * np.exp(rng.uniform(-0.25, 0.25))
    warp[2, :2] = rng.normal(0, 0.15, 2) / len(sheet)
    centre = np.array([[1, 0, -len(sheet) / 2], [0, 1, -len(sheet) / 2], [0, 0, 1]])
    warp = np.array([[1, 0, side / 2], [0, 1, side / 2], [0, 0, 1]]) @ warp @ centre
    source, own = Pyramid(sheet).level(2 * scale)
    to_double = np.diag([2, 2, 1]) @ warp @ np.diag([1 / own, 1 / own, 1])
    half_pixel = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    scene = cv2.resize(backdrop, (2 * side, 2 * side))
    to_double = np.linalg.inv(half_pixel) @ to_double @ half_pixel
    cv2.warpPerspective(source, to_double, scene.shape, scene, borderMode=cv2.BORDER_TRANSPARENT)
    scene = (cv2.resize(scene, (side, side), interpolation=cv2.INTER_AREA) / np.float32(255)) ** rng.uniform(0.7, 1.5)
    black = rng.uniform(0.03, 0.35)
    light = rng.uniform(0.5, 0.9) * (1 + 0.06 * _waves(rng, scene.shape, 3))
    if rng.random() < 0.3:
        light *= 1 - rng.uniform(0.1, 0.25) * (1 + np.tanh(_waves(rng, scene.shape, 3) * rng.uniform(2, 20)))
    light *= 1 + pick(rng, (0, 0.01, 0.03)) * _waves(rng, scene.shape, 20)
    if rng.random() < 0.2:  # crumpled: facets that catch the light differently, and move the print a little
        facets = [np.abs(_waves(rng, scene.shape, max(3, side // 28))) for _ in range(3)]
        light *= 1 - rng.uniform(0.03, 0.14) * np.minimum(facets[0], 2) * np.sign(facets[1] - 0.6)
        bend = np.stack(facets[1:], 2) * np.float32(rng.uniform(0.5, 2))
        bend -= bend.mean((0, 1))
        grid = np.indices(scene.shape, np.float32)[::-1].transpose(1, 2, 0)
        scene = cv2.remap(scene, grid - bend, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    scene = (black + (1 - black) * scene) * light * 255
    blur = pick(rng, (0.5, 0.8, 1.2, 1.8))
    scene = cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.2, blur), sigmaY=rng.uniform(0.2, blur))
    scene += rng.standard_normal(scene.shape, np.float32) * rng.uniform(0.3, 2.5)
    return scene.clip(0, 255).astype(np.uint8), warp


def pairs(kind, wanted, rng):
    """Patches of triangles on sheets of one style, and of the same triangles as views of the sheets show them."""
    on_sheets, in_views, count = [], [], 0
    backdrop, style = np.full((8, 8), 255, np.uint8), Style.choose(rng)
    while count < wanted:
        sheet = page(rng, style) if kind == Kind.WORDS else picture(rng)
        for _ in range(4):
            scale = (
                WORD_EM / 18 * pick(rng, (1, 1, 1, 1.42)) * rng.uniform(0.9, 1.1)
                if kind == Kind.WORDS
                else np.exp(rng.uniform(-2.4, -0.7))
            )
            sets, band = codes.detect(Pyramid(sheet).view(scale), kind, 120)
            photo, warp = view(sheet, scale, rng, pick(rng, (backdrop, np.full((8, 8), 255, np.uint8))))
            seen_sets, seen_band = codes.detect(photo, kind, 400)
            for points, seen in zip(sets, seen_sets, strict=True):
                frames = rng.permutation(codes.triangles([points], kind))[:500]
                if not len(frames) or not len(seen):
                    continue
                expected = cv2.perspectiveTransform(frames.reshape(1, -1, 2) / np.float32(scale), warp)[0]
                gaps, nearest = cv2.batchDistance(expected, seen[:, :2].copy(), cv2.CV_32F, normType=cv2.NORM_L2, K=1)
                sizes = np.linalg.norm(frames - frames.mean(1, keepdims=True), axis=2).mean(1)
                kept = np.flatnonzero(gaps.reshape(-1, 3).max(1) < 1.5 + 0.12 * sizes)
                kept = kept[: 200 if kind == Kind.WORDS else 50]
                found = np.ascontiguousarray(seen[nearest, :2].reshape(-1, 3, 2)[kept])
                on_sheets.append(codes.patches(band, frames[kept], SAMPLES[kind]).astype(np.float16))
                in_views.append(codes.patches(seen_band, found, SAMPLES[kind]).astype(np.float16))
                count += len(kept)
        backdrop = sheet
    return np.concatenate(on_sheets)[:wanted], np.concatenate(in_views)[:wanted]
