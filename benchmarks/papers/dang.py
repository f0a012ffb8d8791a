"""Table I of Dang et al.: videos of a quarter of a page, each frame turned by 0, 90 and 180 degrees."""

import json
from itertools import islice

import cv2
import numpy as np
from opened import open_index

from snapspot.errors import UsageError
from snapspot.evaluation.camera import Shot, photograph
from snapspot.geometry import placement
from snapspot.media.photo import Photo
from snapspot.media.raster import to_grey

ROWS = {
    "srif": ("srif", {}),
    "llah": ("llah", {}),
    "llah-letters": ("llah", {"keypoints": "letters"}),
    "sift": ("sift", {}),
    "surf": ("surf", {}),
    "orb": ("orb", {}),
    "triangles": ("triangles", {}),
}
FRAMES = 15
ANGLES = 0, 90, 180
QUARTERS = (0, 0), (1, 0), (0, 1), (1, 1)
LEAST_INK = 0.003


def is_right(reported, true):
    """Whether more than 60% of the reported region is the true one."""
    if len(reported) < 3:
        return False
    shared, _ = cv2.intersectConvexConvex(reported.astype(np.float32), true.astype(np.float32))
    return shared > 0.6 * abs(placement.area(reported))


def accuracy(frames_right):
    """The share of videos in which more than half of the frames are right."""
    return float(np.mean(np.mean(frames_right, axis=1) > 0.5))


def videos(sheets, work):
    """In a fixed random order, for each quarter that is not blank: its sheet, and each frame with its true region."""
    for choice in np.random.default_rng(0).permutation(4 * len(sheets)).tolist():
        sheet, folder = sheets[choice // 4], work / "videos" / str(choice)
        if not (folder / "regions.json").exists():
            _record(to_grey(sheet.pixels(2200)), QUARTERS[choice % 4], choice, folder)
        if regions := json.loads((folder / "regions.json").read_text()):
            frames = [cv2.imdecode(np.fromfile(folder / f"{at}.jpg", np.uint8), 0) for at in range(FRAMES)]
            yield sheet, list(zip(frames, map(np.array, regions), strict=True))


def _record(page, quarter, seed, folder):
    folder.mkdir(parents=True, exist_ok=True)
    random, regions = np.random.default_rng(seed), []
    seen = np.array_split(np.array_split(page, 2)[quarter[1]], 2, axis=1)[quarter[0]]
    for frame in range(FRAMES if np.mean(seen < 128) > LEAST_INK else 0):
        centre = 0.25 + 0.5 * np.array(quarter) + random.normal(0, 0.003, 2)
        turn, blur = random.normal(0, 1), random.uniform(0.6, 1.1)
        shot = Shot(view=0.5, centre=tuple(centre), tilt=2, turn=turn, blur=blur, clutter=0, side=1024)
        taken = photograph(page, FRAMES * seed + frame, shot)
        (folder / f"{frame}.jpg").write_bytes(taken.jpeg)
        regions.append(taken.region.tolist())
    (folder / "regions.json").write_text(json.dumps(regions))


def measure(row, folder, work, count):
    name, parameters = ROWS[row]
    with open_index(work / f"{row}.idx", folder, name, parameters) as index:
        shipped = index.method()
        as_published = shipped if name == "triangles" else index.method(confirm=False)
        trials = {str(angle): (as_published, angle) for angle in ANGLES}
        if as_published is not shipped:
            trials["confirmed"] = shipped, 0
        outcomes = {trial: [] for trial in trials}
        for number, (sheet, frames) in enumerate(islice(videos(index.sheets, work), count)):
            if not number:
                index.find(shipped, Photo(frames[0][0]))  # loads the kernels
            for trial, (method, angle) in trials.items():
                outcomes[trial].append([_judge(index, method, sheet, angle, *frame) for frame in frames])
        if not outcomes["0"]:
            raise UsageError(f"the pages in {folder} are blank")
        stored = [segment.arrays.get("table", segment.arrays.get("descriptors")) for segment in index.segments]
        return {
            "sheets": len(index.sheets),
            "videos": len(outcomes["0"]),
            "descriptors": None if name == "triangles" else sum(map(len, stored)),
            "trials": {trial: _summarise(np.array(outcome)) for trial, outcome in outcomes.items()},
        }


def _judge(index, method, sheet, angle, frame, region):
    """Whether the first answer is right, whether it names another page, and the time taken."""
    photo = Photo(np.ascontiguousarray(np.rot90(frame, angle // 90)))
    finding, seconds = index.find(method, photo)
    if not finding.sightings:
        return False, False, seconds
    first = finding.sightings[0][0]
    right = first.sheet == sheet.number and is_right(placement.region(first.homography, photo.size), region)
    return right, all(each.sheet != sheet.number for each in finding.sightings[0]), seconds


def _summarise(outcome):
    right, wrong, seconds = outcome.transpose(2, 0, 1)
    return {"accuracy": accuracy(right), "frames": right.mean(), "wrong": wrong.mean(), "ms": 1000 * seconds.mean()}
