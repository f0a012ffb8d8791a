import cv2
import numpy as np
import pytest

from snapspot.evaluation import samples
from snapspot.evaluation.camera import SHOTS, Shot, photograph, photograph_scene
from snapspot.geometry.placement import area, outline, project
from snapspot.media.photo import open_photo


def target(x, y):
    """A white sheet with one blue dot, at these fractions."""
    sheet = np.full((800, 600, 3), 255, np.uint8)
    return cv2.circle(sheet, (round(600 * x), round(800 * y)), 9, (0, 0, 255), -1)


def dot_in(photo):
    pixels = open_photo(photo.jpeg).colour(max(photo.size)).astype(int)
    return np.argwhere(pixels[..., 2] - pixels[..., 0] > 100).mean(axis=0)[::-1] + 0.5


@pytest.mark.parametrize("seed", range(8))
def test_the_homography_says_where_the_ink_is(seed):
    view, tilt, turn = np.random.default_rng(seed).uniform((0.5, 0, 0), (2, 50, 360))
    photo = photograph(target(0.42, 0.55), seed, Shot(view, (0.5, 0.5), tilt, turn, clutter=0, side=803))
    assert project(photo.homography, dot_in(photo)[None])[0] == pytest.approx((0.42, 0.55), abs=0.003)


def test_each_sheet_of_a_scene_has_its_own_homography():
    blank = np.full((300, 500), 255, np.uint8)
    scene = photograph_scene([blank, blank, target(0.7, 0.2)], 1, Shot(clutter=0, side=900))
    assert project(scene.sheets[2].homography, dot_in(scene)[None])[0] == pytest.approx((0.7, 0.2), abs=0.005)


def test_half_the_span_shows_a_quarter_of_the_sheet():
    photo = photograph(target(0.5, 0.5), 0, Shot(view=0.5, centre=(0.25, 0.75), tilt=0, turn=0, side=400))
    assert area(photo.region) == pytest.approx(0.25)
    assert photo.region.mean(axis=0) == pytest.approx((0.25, 0.75))


def test_a_turn_is_clockwise():
    photo = photograph(target(0.5, 0.5), 0, Shot(view=2, centre=(0.5, 0.5), tilt=0, turn=90, side=400))
    top_left = outline(photo.homography)[0]
    assert top_left[0] > photo.size[0] / 2 and top_left[1] < photo.size[1] / 2


@pytest.mark.parametrize(
    "change",
    [{"curl": 0.09}, {"crumple": 0.01}, {"blur": 3}, {"shake": 9}, {"glare": 1}, {"thumb": True}, {"noise": 12}],
    ids=str,
)
def test_each_hardship_changes_the_picture_but_not_the_truth(change):
    page = samples.page(side=700)
    plain, hard = (photograph(page, 3, Shot(view=0.7, side=600, **settings)) for settings in ({}, change))
    assert np.array_equal(plain.homography, hard.homography)
    assert np.mean(cv2.absdiff(open_photo(plain.jpeg).grey(600), open_photo(hard.jpeg).grey(600)) > 15) > 0.01


def test_a_seed_fixes_the_photo():
    first, again, other = (photograph(target(0.5, 0.5), seed, SHOTS["rough"]).jpeg for seed in (1, 1, 2))
    assert first == again != other


def test_a_sample_page_is_that_page_of_the_book(tmp_path):
    import pypdfium2

    with pypdfium2.PdfDocument(samples.write_book(tmp_path / "book.pdf", 3, seed=4)) as book:
        rendered = book[2].render(scale=2, grayscale=True).to_numpy().squeeze()
        assert np.array_equal(rendered, samples.page(4, 3))
        assert len(book[2].get_textpage().get_text_range().split()) > 400


def test_variants_of_a_product_differ_in_colour_alone():
    red, blue = (samples.product(3, colour).astype(float) for colour in ("red", "blue"))
    assert np.mean(red[..., 0] - blue[..., 0]) > 20 and np.mean(blue[..., 2] - red[..., 2]) > 20
    assert np.corrcoef(red.mean(axis=2).ravel(), blue.mean(axis=2).ravel())[0, 1] > 0.99
