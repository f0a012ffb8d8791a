"""The compiled searches against plain ones, and RANSAC's checks."""

import cv2
import numpy as np
import pytest

from snapspot.evaluation import samples
from snapspot.geometry.placement import project
from snapspot.geometry.ransac import fit_sheet, is_possible
from snapspot.methods.parts.kd_forest import build_forest, search_forest
from snapspot.methods.parts.lsh import as_words, build_tables, cross_match, search_tables
from snapspot.methods.parts.projected import principal_axes
from snapspot.vision.haar import haar_descriptors

CAMERA = np.array([[0.9, 0.2, 30], [-0.1, 1.1, 10], [2e-4, 3e-4, 1]])


def vectors(count, seed=0):
    return (np.random.default_rng(seed).normal(size=(count, 32)) * np.geomspace(30, 4, 32)).clip(-127, 127).astype("i1")


def in_forest(stored, queries, checks, limit=1e9, wanted=(True,)):
    owners = np.arange(len(stored), dtype=np.int32) % len(wanted)
    return search_forest(build_forest(stored, 4), stored, owners, np.array(wanted), queries, checks, limit)


def squares(stored, queries):
    first, second = queries.astype(float), stored.astype(float)
    return (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T


@pytest.mark.parametrize("count", [1, 11, 12, 500])
def test_a_forest_with_checks_enough_is_exact(count):
    stored, queries = vectors(count), vectors(40, seed=1)
    rows, distances = in_forest(stored, queries, checks=10_000)
    assert distances.tolist() == squares(stored, queries).min(axis=1).tolist()
    assert squares(stored, queries)[range(40), rows[:, 0]].tolist() == distances.tolist()


def test_the_forest_finds_as_many_neighbours_as_opencvs_flann_at_its_default_checks():
    stored, queries = vectors(20_000), vectors(300, seed=1)
    truth = squares(stored, queries).argmin(axis=1)
    cv2.setRNGSeed(0)
    floats = stored.astype(np.float32)
    flann = cv2.flann.Index(floats, {"algorithm": 1, "trees": 4})
    theirs, _ = flann.knnSearch(queries.astype(np.float32), 1, params={"checks": 32})
    assert np.mean(in_forest(stored, queries, checks=256)[0][:, 0] == truth) >= np.mean(theirs[:, 0] == truth) > 0.1


def test_the_forest_keeps_ties_and_leaves_out_what_is_far_or_unwanted():
    stored = np.repeat(vectors(100), 3, axis=0)
    queries = np.vstack([stored[30:31], vectors(1, seed=1)])
    rows, _ = in_forest(stored, queries, checks=500, limit=50, wanted=(True, False, True))
    assert [sorted(row[row >= 0]) for row in rows] == [[30, 32], []]


def test_probing_finds_what_one_bucket_misses_and_keeps_only_close_pairs():
    random = np.random.default_rng(0)
    stored = random.integers(0, 256, (5000, 32), np.uint8)
    flips = random.random((300, 256)) < 0.12
    queries, tables = stored[:300] ^ np.packbits(flips, axis=1), build_tables(stored, 4, 22)

    def search(radius, limit):
        return search_tables(tables, stored, np.zeros(5000, np.int32), np.array([True]), queries, radius, limit)

    recalls = [np.mean(search(radius, 60)[0][:, 0] == range(300)) for radius in (0, 1, 2)]
    # With 13 bits a key, a table agrees in all with chance 0.19, in all but one 0.53, in all but two 0.80.
    assert recalls == pytest.approx([1 - 0.81**4, 1 - 0.47**4, 1 - 0.2**4], abs=0.07)
    rows, distances = search(2, 30)
    kept = rows[:, 0] >= 0
    assert 0 < kept.sum() <= (flips.sum(axis=1) <= 30).sum()
    assert distances[kept].tolist() == flips.sum(axis=1)[kept].tolist()


def test_cross_matches_are_mutually_nearest():
    first, second = np.split(np.random.default_rng(0).integers(0, 256, (150, 32), np.uint8), [60])
    distances = np.unpackbits(first[:, None] ^ second, axis=2).sum(axis=2)
    mutual = {(i, j) for i, j in enumerate(distances.argmin(axis=1)) if distances[:, j].argmin() == i}
    assert set(map(tuple, cross_match(as_words(first), as_words(second)))) == mutual
    assert len(cross_match(as_words(first), as_words(second[:0]))) == 0


def test_principal_axes_come_in_order_of_variance():
    mean, axes = principal_axes(np.array([[3.0, 4, 0], [-3, -4, 0], [0, 0, 1], [0, 0, -1]]) + 10)
    assert mean.tolist() == [10, 10, 10]
    assert np.abs(axes.T) == pytest.approx(np.array([[0.6, 0.8, 0], [0, 0, 1], [0.8, 0.6, 0]]), abs=1e-4)


@pytest.mark.parametrize(("turn", "scale"), [(30, 1), (90, 1), (180, 1), (200, 1.5)])
def test_surf_descriptors_ignore_turn_scale_and_contrast(turn, scale):
    grey = samples.page(side=1000)[100:500, 100:500]
    points = np.random.default_rng(0).uniform(130, 270, (200, 2))
    matrix = cv2.getRotationMatrix2D((199.5, 199.5), turn, scale)
    moved = project(np.vstack([matrix, [0, 0, 1]]), points)
    before = haar_descriptors(grey, points, np.full(200, 4.0))
    after = haar_descriptors(cv2.warpAffine(grey, matrix, (400, 400)) // 2, moved, np.full(200, 4.0 * scale))
    assert np.mean((before @ after.T).argmax(axis=1) == range(200)) > 0.4  # Chance is 0.005.


@pytest.mark.parametrize("seed", range(5))
def test_ransac_recovers_the_camera_among_as_many_wrong_pairs(seed):
    random = np.random.default_rng(seed)
    sheet = random.uniform(0, 800, (100, 2))
    photo = project(CAMERA, sheet) + random.normal(0, 0.3, (100, 2))
    photo[50:] = random.uniform(0, 800, (50, 2))
    fit = fit_sheet(photo, sheet, 3)
    assert fit.inliers.tolist() == [True] * 50 + [False] * 50
    assert project(fit.homography, project(CAMERA, sheet)) == pytest.approx(sheet, abs=1.5)


def test_ransac_refuses_a_line_and_counts_a_repeated_point_once():
    line = np.linspace((0, 0), (800, 300), 40) + np.random.default_rng(0).normal(0, 0.3, (40, 2))
    assert fit_sheet(project(CAMERA, line), line, 3) is None
    repeated = np.repeat(np.random.default_rng(0).uniform(0, 800, (6, 2)), 10, axis=0)
    assert fit_sheet(project(CAMERA, repeated), repeated, 3).support == 6


@pytest.mark.parametrize(
    "fault", [np.diag([-1, 1, 1]), np.diag([1, 0.1, 1]), np.array([[1, 0, 0], [0, 1, 0], [-0.003, 0, 1]])]
)
def test_no_camera_mirrors_squashes_or_folds(fault):
    box = np.array([[0.0, 0], [800, 800]])
    assert is_possible(CAMERA, box)
    assert is_possible(-CAMERA, box)
    assert not is_possible(CAMERA @ fault, box)
