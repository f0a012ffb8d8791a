"""The experiments of Li et al.: 15 groups of photos of printed furniture, its ablations, and the rotation table."""

import time
from dataclasses import dataclass, field

import cv2
import numpy as np
from opened import open_index

from snapspot.evaluation.camera import Shot, photograph
from snapspot.media.photo import open_photo

GROUPS = 15
TURNS = range(0, 180, 15)
TURNED_PICTURES = 30


@dataclass(frozen=True)
class Row:
    label: str
    search: dict = field(default_factory=dict)
    """Parameters that need no index of their own."""
    build: dict = field(default_factory=dict)
    method: str = "contour"
    most_photos: int = 100
    """In each group."""


UNCONFIRMED = {"confirm": False}
ROUGH = UNCONFIRMED | {"fine": False, "sigma": False}
ROWS = {
    "contour": Row("`contour`"),
    "unconfirmed": Row("without Confirm", UNCONFIRMED),
    "all-eight": Row("ORB on all eight", UNCONFIRMED | {"fine_within": 10**6}),
    "cascade": Row("the ring-by-ring cascade", UNCONFIRMED | {"cascade": True}),
    "no-density": Row("no density filter", UNCONFIRMED | {"density": False}),
    "no-fine": Row("no fine stage", ROUGH | {"sigma": True}),
    "no-sigma": Row("no fine stage, no sigma", ROUGH),
    "no-rings": Row("plain bag of words (Fei-Fei)", ROUGH, {"rings": False}),
    "grid": Row("32 x 32 grid on edges (Eitz)", ROUGH, {"points": "grid", "rings": False, "density": False}),
    "published": Row(
        "every parameter as published",
        UNCONFIRMED | {"cascade": True, "fine_within": 10**6, "least_inliers": 100, "least_ratio": 0.7},
        {"frame": "box", "patch": 0.5, "softness": 0},
    ),
    "every-picture": Row(
        "ORB against every picture",
        UNCONFIRMED | {"keep": 10**6, "fine_within": 10**6, "density": False},
        most_photos=1,
    ),
    "triangles": Row("`triangles`", method="triangles"),
}


def mean_reciprocal_rank(rankings, truths):
    """Equation 4. A ranking without its truth counts 0."""
    pairs = zip(rankings, truths, strict=True)
    return float(np.mean([1 / (ranking.index(truth) + 1) if truth in ranking else 0 for ranking, truth in pairs]))


def _on_paper(picture, margin):
    reach = round(margin * max(picture.shape[:2]))
    return cv2.copyMakeBorder(picture, reach, reach, reach, reach, cv2.BORDER_CONSTANT, value=(255, 255, 255))


def _photo(sheets, group, number, work):
    """A picture printed on white, tilted by up to 15 degrees: about upright in even groups, at any turn in odd ones."""
    random = np.random.default_rng([group, number])
    sheet, path = sheets[random.integers(len(sheets))], work / "photos" / f"{group}-{number}.jpg"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        turn = random.uniform(0, 360) if group % 2 else None
        view, tilt, centre = random.uniform(0.42, 0.5), random.uniform(0, 15), tuple(random.uniform(0.48, 0.52, 2))
        shot = Shot(view=view, centre=centre, tilt=tilt, turn=turn, uneven=0.1, clutter=0, side=1280)
        path.write_bytes(photograph(_on_paper(sheet.pixels(500), 1), GROUPS * number + group, shot).jpeg)
    return sheet.number, path.read_bytes()


def measure(name, folder, work, count):
    row = ROWS[name]
    count = min(count, row.most_photos)
    with open_index(work / f"{name if row.build else row.method}.idx", folder, row.method, row.build) as index:
        method, fine_seconds = index.method(**row.search), []
        if row.method == "contour":
            method.choose = _timed(method.choose, fine_seconds)
        index.find(method, open_photo(_photo(index.sheets, 0, 0, work)[1]))  # loads the kernels
        groups, times, right, wrong = [], [], [], []
        for group in range(GROUPS):
            truths, photos = zip(*(_photo(index.sheets, group, at, work) for at in range(count)), strict=True)
            rankings = []
            for truth, photo in zip(truths, photos, strict=True):
                fine_seconds.clear()
                finding, seconds = index.find(method, open_photo(photo))
                named = [each.sheet for sighting in finding.sightings for each in sighting]
                rankings.append(named + [refusal.sheet for refusal in finding.refusals])
                times.append((seconds - sum(fine_seconds), sum(fine_seconds), seconds))
                right.append(truth in named)
                wrong.append(bool(named) and truth not in named)
            groups.append(mean_reciprocal_rank(rankings, truths))
        result = {"sheets": len(index.sheets), "photos": GROUPS * count, "groups": groups}
        result |= {"right": np.mean(right), "wrong": np.mean(wrong), "ms": (1000 * np.median(times, axis=0)).tolist()}
        if name == "contour":
            result["rotation"] = [_rotation(each, index.sheets) for each in (method, index.method(softness=0))]
        return result


def _timed(function, seconds):
    def timed(*arguments):
        started = time.process_time()
        result = function(*arguments)
        seconds.append(time.process_time() - started)
        return result

    return timed


def _rotation(method, sheets):
    """Table 2, as medians over a sample: the points, and how far the words' frequencies are from the upright ones."""
    points, distances = [], []
    for sheet in sheets[:: max(1, len(sheets) // TURNED_PICTURES)][:TURNED_PICTURES]:
        picture, counts = _on_paper(sheet.pixels(440), 0.22), []
        height, width = picture.shape[:2]
        for turn in TURNS:
            matrix = cv2.getRotationMatrix2D((width / 2, height / 2), turn, 1)
            turned = cv2.warpAffine(picture, matrix, (width, height), flags=cv2.INTER_CUBIC, borderValue=(255,) * 3)
            counts.append(method.count_words(method.describe(turned, False).arrays).sum(axis=0))
        points.append(np.sum(counts, axis=1))
        frequencies = counts / np.maximum(points[-1], 1)[:, None]
        distances.append(np.linalg.norm(frequencies - frequencies[0], axis=1))
    return {
        "pictures": len(points),
        "points": np.median(points, axis=0).tolist(),
        "distances": np.median(distances, axis=0).tolist(),
    }
