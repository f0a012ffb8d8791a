"""SRIF's and LLAH's equations, on values worked out by hand, and their invariances."""

import math

import numpy as np
import pytest

from snapspot.geometry.placement import project
from snapspot.methods import llah, srif
from snapspot.methods.parts.arrangements import canonical_start, clockwise_neighbours, hash_digits, plan
from snapspot.methods.parts.voting import count_votes

SEEDS = range(10)


def cloud(seed, count=60):
    random = np.random.default_rng(seed)
    return {"points": random.random((count, 2)), "areas": random.permutation(count).astype(np.int32)}


def make_llah(**parameters):
    method = llah.Llah(llah.LlahParameters(**parameters), {})
    return llah.Llah(method.parameters, method.learn([cloud(99, 400) | {"clouds": np.array([400])}]))


@pytest.mark.parametrize(
    ("lmax", "expected"), [(True, [math.pi, 5 * math.pi / 4]), (False, [math.pi / 4, math.pi / 5])]
)
def test_equation_1(lmax, expected):
    # Lengths 2 and 4 at a right angle; then lengths 2 and 5 at a right angle, across the cut of arctan2.
    offsets = np.array([[[2.0, 0], [0, 4], [-1.2, 1.6], [-4, -3]]])
    assert srif.invariants(offsets, np.array([[0, 1], [2, 3]]), lmax)[0] == pytest.approx(expected)


def test_equation_2_counts_half_units_and_is_capped():
    values = np.array([0, 0.49, 0.5, 0.99, 1, 2.3, 2.7, 8.4, 1e12])
    assert srif.quantise(values, 17).tolist() == [0, 0, 1, 1, 2, 4, 5, 16, 16]


def test_equation_3():
    assert hash_digits(np.array([3, 0, 2], np.uint8), 17) == 3 + 2 * 289
    digits = np.arange(21, dtype=np.uint8) % 17
    assert hash_digits(digits, 17) == sum(int(digit) * 17**at for at, digit in enumerate(digits)) % 2**64


def test_the_affine_invariant_and_the_cross_ratio():
    # Areas: ABC 6, ACD 11, ABD 10, ADE 6.5, ACE 10.5.
    points = np.array([[[0.0, 0], [4, 0], [5, 3], [1, 5], [-2, 3]]])
    assert llah.invariants(points, np.array([[0, 1, 2, 3]]))[0, 0] == pytest.approx(11 / 6)
    assert llah.invariants(points, np.array([[0, 1, 2, 3, 4]]))[0, 0] == pytest.approx(6 * 6.5 / (10 * 10.5))


@pytest.mark.parametrize(
    ("leading", "start"), [([1, 5, 2, 3], 1), ([5, 1, 5, 2], 2), ([2, 0, 5, 1, 0, 5], 5), ([5, 2, 1, 5, 2, 3], 3)]
)
def test_the_start_is_the_largest_invariant_and_its_successors_break_ties(leading, start):
    assert canonical_start(np.array(leading, np.uint8)) == start


def test_the_papers_n_and_m_give_28_vectors_of_15_digits():
    assert plan(8, 6, 2).digits.shape == plan(8, 6, 4).digits.shape == (28, 6, 15)
    assert plan(8, 6, 5).digits.shape == (28, 6, 6)


@pytest.mark.parametrize("seed", SEEDS)
def test_neighbours_are_the_nearest_in_clockwise_order(seed):
    points = cloud(seed)["points"]
    for centre, neighbours in zip(points, clockwise_neighbours(points, 8), strict=True):
        nearest = np.argsort(np.linalg.norm(points - centre, axis=1))[1:9]
        assert neighbours.tolist() == sorted(nearest, key=lambda at: math.atan2(*(points[at] - centre)[::-1]))


@pytest.mark.parametrize(
    "make",
    [
        lambda: srif.Srif(srif.SrifParameters(), {}),
        lambda: srif.Srif(srif.SrifParameters(invariant="lmin"), {}),
        make_llah,
        lambda: make_llah(invariant="cross_ratio"),
    ],
)
def test_keys_ignore_turn_scale_and_shift_but_tell_clouds_apart(make):
    method = make()
    for seed in SEEDS:
        before, random = cloud(seed), np.random.default_rng(seed)
        moved = (before["points"] @ [1, 1j]) * complex(*random.normal(size=2)) + complex(*random.normal(size=2))
        after = {"points": np.column_stack([moved.real, moved.imag]), "areas": 3 * before["areas"]}
        # Not all: an arrangement whose leading digits repeat with a period has no one start.
        assert np.mean(method.keys(before)[:, :, None] == method.keys(after)[:, None]) * 28 > 0.95
        assert np.isin(method.keys(before), method.keys(cloud(seed + 50))).mean() < 0.01


@pytest.mark.parametrize("seed", SEEDS)
def test_the_affine_invariant_survives_a_shear_and_only_the_cross_ratio_survives_perspective(seed):
    random = np.random.default_rng(seed)
    points, homography = random.random((8, 2)), np.eye(3)
    homography[:2] = random.normal(size=(2, 3))

    def survives(k):
        values = [llah.invariants(each[None], plan(8, 6, k).tuples) for each in (points, project(homography, points))]
        return np.allclose(*values, rtol=1e-5)

    assert survives(4)
    homography[2, :2] = random.uniform(0.2, 0.6, 2)
    assert survives(5)
    assert not survives(4)


def test_area_ranks_tell_apart_points_that_lie_alike():
    one = cloud(0)
    other = one | {"areas": one["areas"][::-1].copy()}
    ranked, unranked = (srif.Srif(srif.SrifParameters(area_ranks=ranks), {}) for ranks in (True, False))
    assert np.mean(ranked.keys(one) == ranked.keys(other)) < 0.02
    assert np.array_equal(unranked.keys(one), unranked.keys(other))


def test_llahs_levels_are_equally_frequent():
    method = make_llah()
    digits = method.digits(method.neighbourhoods(cloud(1, 1000)["points"])[1])
    assert np.bincount(digits.ravel()) / digits.size == pytest.approx([1 / 15] * 15, abs=0.01)


def test_each_point_votes_once_for_a_sheet_and_full_sheets_pay():
    # Sheet 7: photo point 0 hits row 1 twice and row 2 once; point 1 wants row 1 too; point 2 has a crowded bucket.
    sheet, photo_point, row, weight = np.array(
        [[7, 0, 1, 1], [7, 0, 2, 1], [9, 0, 5, 1], [7, 0, 1, 1], [7, 1, 1, 1], [7, 2, 3, 0.25]]
    ).T
    hits = {"sheet": sheet.astype(int), "photo_point": photo_point.astype(int), "row": row.astype(int)}
    hits |= {"weight": weight.copy(), "rank": hits["sheet"], "point": row, "sheet_size": np.where(sheet == 7, 100, 10)}
    first, second = count_votes(hits, top=5)
    assert (first.sheet, first.votes, second.sheet, second.votes) == (7, 1.25, 9, 1)
    assert (first.photo_points.tolist(), first.sheet_points.tolist()) == ([0, 2], [1, 3])
    assert [(tally.sheet, tally.votes) for tally in count_votes(hits, 1, size_penalty=0.01)] == [(9, 0.9)]
