"""The stages of Li et al., and the checks that their paper gives."""

import cv2
import numpy as np
import pytest

from snapspot.evaluation import samples
from snapspot.evaluation.camera import Shot, photograph
from snapspot.geometry.placement import outline, project
from snapspot.media.photo import open_photo
from snapspot.media.raster import to_grey
from snapspot.methods.contour import Contour, ContourParameters
from snapspot.methods.parts import signatures
from snapspot.methods.parts.fine_match import FineMatch, accept
from snapspot.vision import contours
from snapspot.vision.contours import CENTRE, RADIUS
from snapspot.vision.galif import galif
from snapspot.vision.paper import face_on, sheet_outline


def turned(picture, degrees, scale=1.0, shift=0):
    picture = cv2.resize(picture, (420, 420), interpolation=cv2.INTER_AREA)
    matrix = cv2.getRotationMatrix2D((210, 210), degrees, scale)
    matrix[:, 2] += 110 + shift
    return cv2.warpAffine(picture, matrix, (640, 640), flags=cv2.INTER_CUBIC, borderValue=(255, 255, 255))


@pytest.fixture(scope="module")
def method():
    untrained = Contour(ContourParameters(), {})
    sample = [untrained.describe(samples.product(seed), False).arrays for seed in range(12)]
    return Contour(untrained.parameters, untrained.learn(sample))


def frequencies(method, picture):
    counts = method.count_words(method.describe(picture, False).arrays).sum(axis=0)
    return counts / counts.sum()


def test_table_2_signatures_hardly_change_as_a_picture_turns(method):
    picture = samples.product(3)
    upright, *others = (frequencies(method, turned(picture, degrees)) for degrees in range(0, 180, 15))
    distances = np.linalg.norm(others - upright, axis=1)
    assert distances.max() < 0.02


def test_signatures_ignore_scale_and_shift_but_not_the_picture(method):
    own = frequencies(method, turned(samples.product(3), 0))
    moved = frequencies(method, turned(samples.product(3), 0, scale=0.8, shift=50))
    others = [frequencies(method, turned(samples.product(seed), 0)) for seed in (0, 1, 2, 4)]
    assert 2 * np.linalg.norm(moved - own) < np.linalg.norm(others - own, axis=1).min()


def test_equation_2_and_3_sigma_ignores_scaling():
    histogram = np.array([4, 11, 7, 0, 0, 2, 1, 1, 1, 1])  # Figure 9; its mean is 2.8
    expected = (1.2 + 8.2 + 4.2 + 2 * 2.8 + 0.8 + 4 * 1.8) / 2.8
    assert [signatures.sigma(factor * histogram) for factor in (1, 0.01, 37)] == pytest.approx([expected] * 3)
    assert signatures.sigma(np.zeros(5)) == 0


def test_table_4_selects_f2():
    cross_matches, inliers = [106, 218, 187, 91, 182, 161, 97, 116], [1, 171, 92, 8, 87, 53, 7, 13]
    passed, failed = accept(list(map(FineMatch, range(1, 9), cross_matches, inliers)), 100, 0.7)
    assert [(match.sheet, round(match.ratio, 3)) for match in passed] == [(2, 0.784)]
    assert [match.sheet for match in failed] == [3, 5, 6, 8, 4, 7, 1]


def test_words_are_counted_by_ring():
    descriptors = np.array([[0.9, 0], [0.1, 0.2], [0, 3], [2, 0]])
    counts = signatures.count_words(descriptors, np.array([1, 1, 2, 1]), np.array([[1.0, 0], [0, 0], [0, 2]]))
    assert counts.tolist() == [[0, 0, 0], [2, 1, 0], [0, 0, 1]]
    # Squared distances of 0 and 2, at a variance of 1, share it as 1 to 1 / e.
    soft = signatures.count_words(np.array([[1.0, 0]]), np.array([0]), np.eye(2), softness=1)
    assert soft[0] == pytest.approx([0.7311, 0.2689], abs=1e-4)
    assert signatures.normalise(np.array([[0, 0], [3, 4]])) == pytest.approx(np.array([[0, 0], [0.6, 0.8]]))


def test_each_stage_of_the_cascade_sees_only_what_the_last_one_kept():
    distances = np.array([[9, 0, 0], [1, 9, 0], [2, 1, 5], [3, 2, 4]])
    assert signatures.cascade(distances, np.arange(4), [3, 2, 2]).tolist() == [3, 2]


def test_a_line_through_the_centre_crosses_each_of_40_circles_twice():
    edges = cv2.line(np.zeros_like(contours.BLANK.grey), (0, 0), (359, 359), 255)
    points = contours.circle_crossings(edges, 0.025 * RADIUS)
    assert np.hypot(*points.T) == pytest.approx(np.repeat(np.arange(1, 41) * 4, 2), abs=1e-3)
    assert points[:, 0] == pytest.approx(points[:, 1], abs=1.5)


@pytest.mark.parametrize(("by_circle", "radius"), [(True, 100), (False, 100 * np.sqrt(2))])
def test_o_and_r_of_a_disc(by_circle, radius):
    picture = cv2.circle(np.full((300, 400), 255, np.uint8), (250, 140), 100, 0, cv2.FILLED)
    subject = contours.find_subject(picture, by_circle, is_photo=False)
    found = project(subject.to_picture, np.array([[CENTRE, CENTRE], [CENTRE + RADIUS, CENTRE]]))
    assert found == pytest.approx(np.array([[250, 140], [250 + radius, 140]]), abs=1.5)


def test_galif_is_relative_to_the_radial_direction_and_ignores_light():
    edge = np.zeros((41, 41), np.uint8)
    edge[:, 21:] = 200

    def describe(image, upwards):
        return galif(image, np.array([[20.0, 20]]), np.array([upwards], float), 12)[0]

    upright = describe(edge, (0, -1))
    assert np.abs(upright).reshape(8, 4).sum(axis=1).argmax() == 0
    assert np.abs(describe(edge, (1, 0))).reshape(8, 4).sum(axis=1).argmax() == 4
    assert describe(np.rot90(edge, -1) // 2 + 40, (1, 0)) == pytest.approx(upright, abs=1e-3)


def test_the_turn_between_two_subjects():
    upright, other = (
        contours.polar(contours.find_subject(turned(to_grey(samples.product(3)), degrees), True, is_photo=False))
        for degrees in (0, 90)
    )
    top = project(contours.turn_between(upright, other), np.array([[CENTRE, CENTRE - 100]]))[0]
    assert top == pytest.approx([CENTRE - 100, CENTRE], abs=6)


def test_perspective_is_undone_where_the_sheets_outline_shows():
    taken = photograph(np.full((400, 600), 255, np.uint8), 1, Shot(view=1.8, tilt=30, clutter=0, side=640))
    grey = open_photo(taken.jpeg).grey(640)
    found = sheet_outline(grey)
    gaps = np.linalg.norm(found[:, None] * taken.size - outline(taken.homography), axis=2)
    assert gaps.min(axis=0).max() < 6
    short, long = sorted(face_on(grey, found)[0].shape)
    assert long / short == pytest.approx(1.5, abs=0.1)
    assert sheet_outline(cv2.rectangle(np.full((480, 640), 220, np.uint8), (100, 100), (400, 300), 60, -1)) is None
