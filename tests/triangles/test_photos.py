"""Hard photos, several items in one photo, and what is said when nothing is found."""

import cv2
import numpy as np
import pytest

from snapspot.evaluation import samples
from snapspot.evaluation.camera import SHOTS, Shot, photograph, photograph_scene
from snapspot.geometry import placement

from .making import NOTHING, cover, found, index_of, names, seen


def slide():
    return np.ascontiguousarray(255 - samples.page(7)[150:820])


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    sheets = {f"page{n}": samples.page(0, n) for n in range(1, 5)} | {f"thing{n}": samples.product(n) for n in range(9)}
    with index_of(tmp_path_factory.mktemp("mixed"), sheets | {"slide": slide()}) as index:
        yield index


@pytest.mark.parametrize("shot", SHOTS)
def test_every_kind_of_shot_of_a_page_is_found_and_placed(index, shot):
    photo = photograph(samples.page(0, 2), 1, shot)
    answer = index.find(photo.jpeg)
    assert names(answer) == found("page2")
    centre = np.array([photo.size]) / 2
    places = [placement.project(np.array(h), centre) for h in (answer.matches[0].homography, photo.homography)]
    assert np.abs(places[0] - places[1]).max() < (0.06 if SHOTS[shot].curl or SHOTS[shot].crumple else 0.005)


@pytest.mark.parametrize("shot", ["whole", "small", "warm", Shot(tilt=45), Shot(turn=170, blur=2)])
def test_products(index, shot):
    assert [seen(index, samples.product(n), shot, n) for n in (0, 1, 2)] == [found(f"thing{n}") for n in (0, 1, 2)]


def test_what_is_not_in_the_collection(index):
    assert [seen(index, samples.page(5, n), "quarter", n) for n in range(1, 4)] == [NOTHING] * 3


def test_a_few_lines_as_a_clean_crop(index):
    assert names(index.find(samples.page(0, 3)[500:640, 100:800])) == found("page3")


@pytest.mark.parametrize("view", [0.2, 0.26])
def test_a_close_up(index, view):
    assert seen(index, samples.page(0, 3), Shot(view=view, centre=(0.45, 0.36), turn=40)) == found("page3")


def test_white_text_on_a_dark_slide(index):
    assert [seen(index, slide(), shot) for shot in ("whole", "quarter")] == [found("slide")] * 2


def test_a_photo_of_a_screen(index):
    page = cv2.resize(samples.page(0, 1, side=900), None, fx=3, fy=3, interpolation=cv2.INTER_NEAREST)
    lit = np.zeros((*page.shape, 3), np.uint8)
    for channel in range(3):
        lit[:, :, channel] = page * 0.45
        lit[:, channel::3, channel] = page[:, channel::3]
    assert seen(index, lit, Shot(view=0.6, blur=0.5)) == found("page1")


def test_a_mirrored_frame_is_found_and_its_outline_is_mirrored(index):
    frame = cv2.imdecode(np.frombuffer(photograph(samples.page(0, 4), 0, Shot(turn=0)).jpeg, np.uint8), 0)
    answer = index.find(frame[:, ::-1])
    assert names(answer) == found("page4")
    (left, _), (right, _), *_ = answer.matches[0].outline
    assert left > right


@pytest.mark.parametrize(
    ("ids", "columns"),
    [(["page1", "page2"], 2), (["thing0", "thing1", "thing2", "thing3"], 4), ([f"thing{n}" for n in range(6)], 3)],
    ids=["spread", "shelf", "grid"],
)
def test_several_items_each_with_its_outline(index, ids, columns):
    sheets = [samples.page(0, int(id[-1])) if "page" in id else samples.product(int(id[-1])) for id in ids]
    scene = photograph_scene(sheets, 0, Shot(side=2000), columns)
    answer = index.find(scene.jpeg)
    assert names(answer) == found(*ids)
    for match in answer.matches:
        truth = placement.outline(scene.sheets[ids.index(match.id.removesuffix(".png"))].homography)
        assert np.abs(np.array(match.outline) - truth).max() < 25


def test_references_far_larger_and_smaller_than_they_are_seen(tmp_path):
    art = cover("Tables")
    large, tiny = cv2.resize(art, None, fx=4.44, fy=4.44), cv2.resize(samples.product(1), (200, 200), interpolation=3)
    with index_of(tmp_path, {"large": large, "tiny": tiny}) as index:
        assert seen(index, art, Shot(view=3, side=1000)) == found("large")
        assert seen(index, samples.product(1), Shot(view=1, side=3000)) == found("tiny")


def test_a_corner_of_a_100_megapixel_map(tmp_path):
    rng = np.random.default_rng(0)
    land = cv2.resize(rng.integers(190, 255, (30, 40), np.uint8), (12000, 8400))
    for _ in range(900):
        road = rng.uniform(0, (12000, 8400)) + np.cumsum(rng.normal(rng.normal(0, 60, 2), 40, (12, 2)), 0)
        cv2.polylines(land, [road.astype(np.int32)], False, int(rng.integers(130)), int(rng.integers(4, 14)))
        cv2.putText(land, str(rng.integers(1e5)), road[0].astype(int).tolist(), cv2.FONT_HERSHEY_SIMPLEX, 2.5, 0, 6)
    with index_of(tmp_path, {"map": land}) as index:
        answer = index.find(photograph(land[-1500:, -2000:], 0, Shot(view=0.85)).jpeg)
    assert names(answer) == found("map")
    assert np.min(answer.matches[0].region) > 0.78


@pytest.mark.parametrize(
    ("photo", "advice"),
    [
        (np.full((600, 800), 8, np.uint8), "too dark"),
        (np.full((600, 800), 180, np.uint8), "too little detail"),
        (np.zeros((1, 1), np.uint8), "too dark"),
        (np.full((3, 2000), 200, np.uint8), "too little detail"),
        (cv2.GaussianBlur(samples.product(40), (0, 0), 14), "blurred"),
        (samples.page(6), "may not be in the collection"),
    ],
)
def test_not_found_says_what_to_do(index, photo, advice):
    answer = index.find(photo)
    assert answer.status == "not_found"
    assert advice in answer.reason


@pytest.mark.parametrize("shape", [(1, 900), (900, 1), (2, 1500), (1, 1)])
def test_a_sliver_of_a_picture_is_added(tmp_path, shape):
    with index_of(tmp_path, {"sliver": np.random.default_rng(0).integers(200, 255, shape, np.uint8)}) as index:
        assert "sliver.png" in index
