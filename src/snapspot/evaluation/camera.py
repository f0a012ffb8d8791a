"""A simulated phone camera, for photos whose right answer is known. The same seed gives the same photo."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from snapspot.arrays import Array, Pixels
from snapspot.geometry import placement


@dataclass(frozen=True)
class Shot:
    """How a photo is taken. Lengths are in pixels of the photo and angles in degrees."""

    view: float = 1.12
    """How much the frame spans, in sheets: 0.5 shows a quarter of the sheet, and 2 leaves room around it."""
    centre: tuple[float, float] | None = None
    """Where the camera aims, in fractions of the sheet; None for somewhere at random."""
    tilt: float = 12
    """From straight above, in a random direction."""
    turn: float | None = None
    """About the lens's axis, clockwise; None for within 8 degrees of upright."""
    curl: float = 0
    """How far the sheet arches off the table, as a share of its longer side."""
    crumple: float = 0
    """The depth of its creases, likewise."""
    blur: float = 0.8
    """The standard deviation of the lens's blur."""
    shake: float = 0
    """The length of the smear that a moving hand leaves."""
    noise: float = 3
    """The standard deviation of the sensor's noise, in grey levels."""
    uneven: float = 0.18
    """The share of the light that the darkest part of the frame lacks."""
    light: tuple[float, float, float] = (1.0, 0.98, 0.94)
    """The light's red, green and blue."""
    glare: float = 0
    """The strength of a bright reflection; 1 hides what is under its centre."""
    thumb: bool = False
    clutter: int = 4
    """How many other things lie on the table."""
    side: int = 1600
    """The photo's longer side. It is 4:3, and upright if the sheet is."""
    quality: int = 85


SHOTS = {
    "clean": Shot(view=1.05, tilt=0, turn=0, blur=0.5, noise=1, uneven=0, light=(1, 1, 1), clutter=0),
    "whole": Shot(),
    "quarter": Shot(view=0.5),
    "patch": Shot(view=0.3, blur=1.3),
    "small": Shot(view=2.4, clutter=14),
    "turned": Shot(view=0.7, turn=130),
    "steep": Shot(view=0.8, tilt=45),
    "curled": Shot(view=0.8, tilt=20, curl=0.09),
    "crumpled": Shot(view=0.8, tilt=20, crumple=0.012),
    "blurred": Shot(view=0.6, blur=2.4, shake=7),
    "warm": Shot(light=(1.0, 0.84, 0.62), uneven=0.35),
    "glare": Shot(view=0.8, glare=1),
    "thumb": Shot(view=0.8, thumb=True),
    "rough": Shot(view=0.6, tilt=28, curl=0.04, blur=1.4, shake=4, noise=7, uneven=0.45, glare=0.5, thumb=True),
}

_FOCAL_LENGTH = 0.85  # Of the frame's longer side, as on a phone's main camera.
_COARSE = 8  # Whatever varies slowly across the frame is worked out at every eighth pixel.


@dataclass(frozen=True)
class Truth:
    """Where a sheet lies in a photo. For bent paper, this is the plane that it bends about."""

    region: Array
    """The part of the sheet in view, as a polygon in fractions of the sheet."""
    homography: Array
    """From pixels of the photo to fractions of the sheet."""


@dataclass(frozen=True)
class SimulatedPhoto(Truth):
    """A photo of one sheet."""

    jpeg: bytes
    size: tuple[int, int]


@dataclass(frozen=True)
class SimulatedScene:
    """A photo of several sheets."""

    jpeg: bytes
    size: tuple[int, int]
    sheets: tuple[Truth, ...]


def photograph(pixels: Pixels, seed: int = 0, shot: str | Shot = "whole") -> SimulatedPhoto:
    """A photo of a grey or RGB sheet on a table. `shot` is a `Shot`, or a name in `SHOTS`."""
    scene = photograph_scene([pixels], seed, shot)
    return SimulatedPhoto(scene.sheets[0].region, scene.sheets[0].homography, scene.jpeg, scene.size)


def photograph_scene(
    sheets: Sequence[Pixels], seed: int = 0, shot: str | Shot = "whole", columns: int | None = None, gap: float = 0.06
) -> SimulatedScene:
    """A photo of sheets laid out in rows, `gap` of their height apart. The shot treats the layout as one sheet."""
    shot = SHOTS[shot] if isinstance(shot, str) else shot
    random = np.random.default_rng(seed)
    paper, boxes = _lay_out(sheets, columns or math.ceil(math.sqrt(len(sheets))), gap)
    extent = np.array(paper.shape[1::-1], np.float64)
    size = (shot.side, shot.side * 3 // 4) if extent[0] >= extent[1] else (shot.side * 3 // 4, shot.side)

    rays, position = _aim(extent, size, shot, random)
    to_table = np.array([[-position[2], 0, position[0]], [0, -position[2], position[1]], [0, 0, 1]]) @ rays
    points, shading = _trace(rays, position, size, _relief(extent, shot, random), extent)

    photo = _table(size, shot.clutter, random)
    _paint(
        photo, paper, points, magnification=_FOCAL_LENGTH * shot.side * math.cos(math.radians(shot.tilt)) / -position[2]
    )
    if shot.thumb:
        _draw_thumb(photo, random)
    photo = _expose(_illuminate(photo, shading, shot, random), shot, random)

    truths = []
    for left, top, width, height in boxes:
        homography = np.array([[1 / width, 0, -left / width], [0, 1 / height, -top / height], [0, 0, 1]]) @ to_table
        homography /= homography[2, 2]
        truths.append(Truth(placement.region(homography, size), homography))
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(photo, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, shot.quality])[1]
    return SimulatedScene(jpeg.tobytes(), size, tuple(truths))


def _lay_out(sheets: Sequence[Pixels], columns: int, gap: float) -> tuple[Pixels, list[tuple[int, int, int, int]]]:
    """The sheets at one height on a transparent ground, and the left, top, width and height of each."""
    height = max(sheet.shape[0] for sheet in sheets)
    widths = [max(1, round(sheet.shape[1] * height / sheet.shape[0])) for sheet in sheets]
    space = round(gap * height)
    boxes = [
        (i % columns * (max(widths) + space), i // columns * (height + space), width, height)
        for i, width in enumerate(widths)
    ]
    paper = np.zeros((boxes[-1][1] + height, max(left + width for left, _, width, _ in boxes), 4), np.uint8)
    for sheet, (left, top, width, _) in zip(sheets, boxes, strict=True):
        opaque = cv2.cvtColor(sheet, cv2.COLOR_GRAY2RGBA if sheet.ndim == 2 else cv2.COLOR_RGB2RGBA)
        paper[top : top + height, left : left + width] = cv2.resize(opaque, (width, height))
    return paper, boxes


def _aim(extent: Array, size: tuple[int, int], shot: Shot, random: Generator) -> tuple[Array, Array]:
    """The matrix from a pixel to its ray, and the camera's position. The table is z = 0, and z points into it."""
    slack = max(0.02, min(abs(1 - shot.view) * 0.35, 0.5))
    anywhere, towards, wobble = (
        random.uniform(-slack, slack, 2) + 0.5,
        random.uniform(0, math.tau),
        random.uniform(-8, 8),
    )
    target = np.append((anywhere if shot.centre is None else shot.centre) * extent, 0)
    tilt = cv2.Rodrigues(math.radians(shot.tilt) * np.array([math.cos(towards), math.sin(towards), 0]))[0]
    turn = cv2.Rodrigues(np.array([0, 0, -math.radians(wobble if shot.turn is None else shot.turn)]))[0]
    focal = _FOCAL_LENGTH * shot.side
    rays = tilt @ turn @ np.array([[1, 0, -size[0] / 2], [0, 1, -size[1] / 2], [0, 0, focal]])
    return rays, target - tilt[:, 2] * focal * shot.view * max(extent / size)


def _relief(extent: Array, shot: Shot, random: Generator) -> Array:
    """The paper's height over a grid that spans it, in its own pixels."""
    y, x = np.mgrid[-1:1:96j, -1:1:96j]
    height = -shot.curl * (x + 0.25 * random.uniform(-1, 1) * y) ** 2
    for angle, offset, depth in random.uniform((0, -0.8, -1), (math.pi, 0.8, 1), (24, 3)):
        height += (
            shot.crumple * depth * np.maximum(0, 1 - 5 * np.abs(x * math.cos(angle) + y * math.sin(angle) - offset))
        )
    return np.asarray((height - height.mean()) * extent.max(), np.float32)


def _trace(rays: Array, position: Array, size: tuple[int, int], relief: Array, extent: Array) -> tuple[Array, Array]:
    """The point of the paper that each pixel sees, and, coarsely, how its slope there shades it."""
    # One more sample on every side, so that enlarging the grid never has to guess past its edge.
    y, x = (np.mgrid[-1 : size[1] // _COARSE + 2, -1 : size[0] // _COARSE + 2] + 0.5) * _COARSE
    directions = np.dstack([x, y, np.ones_like(x)]) @ rays.T
    slopes = directions[..., :2] / np.maximum(directions[..., 2:], 1e-3 * max(size))

    def sample(field: Array, points: Array) -> Array:
        cells = (points / extent * (len(field) - 1)).astype(np.float32)
        return cv2.remap(field, cells[..., 0], cells[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    points = position[:2] - position[2] * slopes
    for _ in range(3 if relief.any() else 0):
        points = position[:2] - (position[2] + sample(relief, points)[..., None]) * slopes
    on_paper = np.all((points >= 0) & (points <= extent), axis=2)
    shading = 1 + 0.35 * on_paper * sample(np.gradient(relief, extent[0] / len(relief), axis=1), points)
    full = cv2.resize(points.astype(np.float32), None, fx=_COARSE, fy=_COARSE)
    return full[_COARSE : _COARSE + size[1], _COARSE : _COARSE + size[0]], shading[1:-2, 1:-2]


def _table(size: tuple[int, int], clutter: int, random: Generator) -> Pixels:
    width, height = size[0] // 2, size[1] // 2
    grain = cv2.resize(random.normal(1, 0.05, (90, 5, 1)) * (0.62, 0.47, 0.34), (width, height))
    table = cv2.convertScaleAbs(grain, alpha=random.uniform(150, 260))
    for _ in range(clutter):
        centre, colour = random.uniform(0, (width, height)), random.integers(30, 220, 3).tolist()
        length, breadth = random.uniform((0.08, 0.01), (0.3, 0.12)) * width
        if random.random() < 0.3:
            cv2.circle(table, centre.astype(int).tolist(), int(breadth), colour, 3 + int(length / 12), cv2.LINE_AA)
        else:
            shape = cv2.boxPoints((centre.tolist(), (length, breadth), random.uniform(0, 180)))
            cv2.fillConvexPoly(table, shape.astype(np.int32), colour, cv2.LINE_AA)
    return cv2.resize(table, size)


def _paint(photo: Pixels, paper: Pixels, points: Array, magnification: float) -> None:
    if magnification < 0.8:  # Sampling alone would drop thin strokes.
        height, width = paper.shape[:2]
        smaller = max(1, round(width * magnification * 1.25)), max(1, round(height * magnification * 1.25))
        paper = cv2.resize(paper, smaller, interpolation=cv2.INTER_AREA)
        points = points * np.array([smaller[0] / width, smaller[1] / height], np.float32)
    x, y = cv2.split(points - np.float32(0.5))
    seen = cv2.remap(paper, x, y, cv2.INTER_LINEAR)
    uncovered = cv2.cvtColor(255 - cv2.extractChannel(seen, 3), cv2.COLOR_GRAY2RGB)
    cv2.add(cv2.multiply(photo, uncovered, scale=1 / 255), cv2.cvtColor(seen, cv2.COLOR_RGBA2RGB), dst=photo)


def _draw_thumb(photo: Pixels, random: Generator) -> None:
    height, width = photo.shape[:2]
    side = random.choice([-1, 1])
    base = np.array([width * (0.5 + side * 0.55), height * random.uniform(0.6, 0.9)])
    tip = base - width * np.array([side * random.uniform(0.2, 0.27), 0.1])
    for start, thickness, colour in (
        (base, 0.13, (176, 126, 102)),
        (base, 0.11, (212, 160, 132)),
        (tip + 0.12 * (base - tip), 0.07, (228, 186, 172)),
    ):
        cv2.line(
            photo, start.astype(int).tolist(), tip.astype(int).tolist(), colour, int(thickness * width), cv2.LINE_AA
        )


def _illuminate(photo: Pixels, shading: Array, shot: Shot, random: Generator) -> Pixels:
    size, (rows, columns) = photo.shape[1::-1], shading.shape
    shadow = cv2.resize(random.random((3, 3)), (columns, rows), interpolation=cv2.INTER_CUBIC)
    light = shading * (1 - shot.uneven * (shadow - shadow.min()) / np.ptp(shadow))
    gain = cv2.resize(cv2.convertScaleAbs(light[..., None] * shot.light, alpha=128), size)
    # Ink is never quite black, nor paper quite white.
    photo = cv2.multiply(cv2.convertScaleAbs(photo, alpha=0.85, beta=20), gain, scale=1 / 128)
    if shot.glare:
        y, x = np.mgrid[0 : 1 : rows * 1j, 0 : 1 : columns * 1j] - random.uniform(0.25, 0.75, (2, 1, 1))
        spot = cv2.convertScaleAbs(np.exp(-((x / 0.16) ** 2) - (y / 0.1) ** 2), alpha=255 * shot.glare)
        photo = cv2.add(photo, cv2.cvtColor(cv2.resize(spot, size), cv2.COLOR_GRAY2RGB))
    return photo


def _expose(photo: Pixels, shot: Shot, random: Generator) -> Pixels:
    if shot.blur:
        photo = cv2.GaussianBlur(photo, (0, 0), shot.blur)
    if shot.shake:
        reach, angle = math.ceil(shot.shake / 2), random.uniform(0, math.pi)
        path = np.outer(np.linspace(-0.5, 0.5, 64) * shot.shake, (math.cos(angle), math.sin(angle)))
        smear = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
        np.add.at(smear, tuple(np.rint(path + reach).astype(int).T), 1 / len(path))
        photo = cv2.filter2D(photo, -1, smear)
    height, width = photo.shape[:2]
    tile = np.rint(random.normal(0, shot.noise, (251, 241, 1))).astype(np.int8).repeat(3, axis=2)
    noise = np.tile(tile, (height // 251 + 1, width // 241 + 1, 1))[:height, :width]
    return cv2.add(photo, noise, dtype=cv2.CV_8U)
