"""The compiled parts, against plain versions and their defining properties."""

import cv2
import numpy as np
import pytest

from snapspot.geometry import bending, mesh, placement
from snapspot.methods.protocol import Segment
from snapspot.methods.triangles import Triangles, lookup, postings, seeding
from snapspot.methods.triangles.votes import Candidate, Hits
from snapspot.ranks import ranked
from snapspot.vision import cells, codes, filters, greys, landmarks
from snapspot.vision.preview import Preview

from .making import letter

seeds = pytest.mark.parametrize("seed", range(5))


@seeds
def test_no_point_lies_inside_a_delaunay_circle(seed):
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 300, (60, 3)) if seed else np.c_[np.mgrid[:7, :7].reshape(2, -1).T * 10, np.ones(49)]
    points = points.astype(np.float32)
    corners = mesh.delaunay(points)[0].reshape(-1, 3)
    triangles = points[corners[corners.max(1) < len(points)], :2].astype(float)
    for a, b, c in triangles:
        centre = np.linalg.solve(2 * np.array([b - a, c - a]), [b @ b - a @ a, c @ c - a @ a])
        assert np.linalg.norm(points[:, :2] - centre, axis=1).min() > np.linalg.norm(a - centre) - 1e-3
    hull = cv2.contourArea(cv2.convexHull(points[:, :2].copy()))
    assert sum(map(placement.area, triangles)) == pytest.approx(hull, rel=0.01)


@seeds
def test_a_patch_does_not_change_under_an_affine_map(seed):
    rng = np.random.default_rng(seed)
    band = cv2.GaussianBlur(rng.standard_normal((400, 400), np.float32), (0, 0), 6)
    warp = cv2.getRotationMatrix2D((200, 200), rng.uniform(0, 360), 1) + np.c_[rng.uniform(-0.15, 0.15, (2, 2)), [0, 0]]
    frame = np.array([[[180, 180], [225, 185], [200, 220]]], np.float32)
    moved = codes.patches(cv2.warpAffine(band, warp, (400, 400)), cv2.transform(frame - 0.5, warp) + 0.5, 160)
    assert np.corrcoef(codes.patches(band, frame, 160)[0], moved[0])[0, 1] > 0.97


def test_words_are_found_at_their_centres():
    page = np.full((80, 120), 230, np.uint8)
    page[20:24, 10:40] = page[50:54, 70:90] = 40
    assert landmarks.words(page)[0][0][:, :2] == pytest.approx(np.array([[25, 22], [80, 52]]), abs=0.1)


@seeds
def test_sampling_is_bilinear(seed):
    rng = np.random.default_rng(seed)
    photo, local = rng.integers(0, 256, (90, 90), np.uint8), np.r_[45, 45, rng.uniform(-1.2, 1.2, 4)].astype(np.float32)
    out = np.empty(18 * 18, np.float32)
    cells.sample(photo, 1.0, local, 18, out)
    steps = np.mgrid[:18, :18].reshape(2, -1)[::-1].T - 8.5
    x, y = (local[:2] - 0.5 + steps @ local[2:].reshape(2, 2)).T
    weights = [np.maximum(0, 1 - np.abs(at[:, None] - np.arange(90))) for at in (y, x)]
    assert out == pytest.approx(np.einsum("ny,nx,yx->n", *weights, photo), abs=0.05)


@seeds
@pytest.mark.parametrize("levelling", [0, 0.6])
def test_a_match_finds_the_shift_with_the_best_levelled_correlation(seed, levelling):
    rng = np.random.default_rng(seed)
    level = cv2.normalize(
        cv2.GaussianBlur(rng.random((64, 64)), (0, 0), 1.2), None, 20, 220, cv2.NORM_MINMAX, cv2.CV_8U
    )
    photo = (0.5 * level + 30 + rng.normal(0, 3, level.shape)).round().astype(np.uint8)
    cell = cells.inked(level, np.array([16.0, 16, 32, 32]), 16, 1.0)[0]
    cell[cells.LEVELLING], cell[cells.LOCAL : cells.LOCAL + 6] = levelling, (24 + 2, 24 - 1, 1, 0, 0, 1)
    assert cells.match(level, photo, 1.0, cell, 3 + seed, np.zeros(cells.ROOM, np.float32))
    levelled = [part - levelling * part.mean(1, keepdims=True) for part in (level[16:32, 16:32], photo[16:32, 16:32])]
    assert cell[cells.SCORE] == pytest.approx(np.corrcoef(*(part.ravel() for part in levelled))[0, 1], abs=0.005)
    assert cell[cells.LOCAL : cells.LOCAL + 2] == pytest.approx([24, 24], abs=0.15)
    assert cell[cells.GAIN] == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 3), (13, 31), (70, 65)])
def test_filters_equal_opencv_at_any_size(shape):
    grey = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    size = max(1, min(13, min(shape) - 1 | 1))
    taps, values = filters.gaussian(size, 2.0), grey.astype(np.float32)
    assert filters.blur(values, taps) == pytest.approx(cv2.sepFilter2D(values, -1, taps, taps), abs=0.01)
    assert (filters.blur(np.full_like(grey, 255), filters.box(25)) == 255).all()
    partly = filters.blur(grey, taps, (-5, 5, 9, 999))
    assert (partly[5:, :9] == filters.blur(grey, taps)[5:, :9]).all()
    assert (partly[:5] == grey[:5]).all()
    if min(shape) > 2:
        three = np.array([3, 10, 3]) / 16
        assert filters.soften(grey, 3) == pytest.approx(cv2.sepFilter2D(values, -1, three, three), abs=0.51)
    if min(shape) > 1:
        even = grey[: shape[0] // 2 * 2, : shape[1] // 2 * 2]
        assert (filters.halve(grey) == cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)).all()


@seeds
def test_a_code_holds_the_signs_of_the_outputs_and_its_weights_their_sizes(seed):
    rng = np.random.default_rng(seed)
    outputs = rng.standard_normal(codes.BITS).astype(np.float32)
    layers = {
        "hidden": np.zeros((8, 32)),
        "hidden_bias": np.zeros(32),
        "output": np.zeros((32, codes.BITS)),
        "output_bias": outputs,
    }
    encoder = codes.Encoder(
        {f"{kind}_{part}": values for kind in ("words", "peaks") for part, values in layers.items()}
    )
    code = encoder.encode(np.zeros((9, 9), np.float32), np.zeros((1, 3, 2), np.float32), codes.Kind.PEAKS)
    signs, planes = (np.unpackbits(words[0].astype(">u8").view(np.uint8), axis=-1) for words in code[:2])
    assert signs.tolist() == [1, *(outputs[1:] > 0)]
    assert ([4, 2, 1] @ planes).tolist() == [7, *np.minimum(np.abs(outputs[1:]) * 7 / 1.5, 7).round()]


@pytest.mark.parametrize("count", [0, 1, 3, 4, 66, 131])
def test_the_encoder_equals_the_plain_network_for_any_number_of_triangles(count):
    rng, model = np.random.default_rng(count), Triangles.initial_model(None)
    band, frames = rng.standard_normal((90, 90), np.float32), rng.uniform(20, 70, (count, 3, 2)).astype(np.float32)
    inputs = codes.patches(band, frames, len(model["words_hidden"]))
    hidden = np.maximum(inputs @ model["words_hidden"] + model["words_hidden_bias"], 0)
    outputs = hidden @ model["words_output"] + model["words_output_bias"]
    margins = codes.Encoder(model).encode(band, frames, codes.Kind.WORDS).margins
    assert margins[:, 1:] == pytest.approx(np.abs(outputs[:, 1 : codes.KEY_BITS]), abs=1e-3)


@seeds
def test_ranks_equal_sorting(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 3 + 20 * seed, 1 + 17 * seed).astype(np.float32)
    assert [ranked(values.copy(), rank) for rank in range(len(values))] == sorted(values)
    assert ranked(values[:0], 0) == 0
    assert np.isnan(ranked(np.full(5, np.nan, np.float32), 2))


@seeds
def test_a_cells_structure_is_that_of_its_diagonal_differences(seed):
    level = np.random.default_rng(seed).integers(0, 256, (16, 16), np.uint8).cumsum(1, np.uint8) // (1 + seed)
    cell, pixels = cells.inked(level, np.array([0.0, 0, 16, 16]), 16, 1.0)[0], level.astype(float)
    cells.structure(level, cell)
    falling, rising = (pixels[1:, 1:] - pixels[:-1, :-1]).ravel(), (pixels[:-1, 1:] - pixels[1:, :-1]).ravel()
    changes = np.array([falling + rising, falling - rising])
    smaller, larger = np.linalg.eigvalsh(tensor := changes @ changes.T)
    assert cell[cells.TENSOR : cells.TENSOR + 3] == pytest.approx(tensor.ravel()[[0, 1, 3]] / larger, abs=1e-4)
    assert cell[cells.CORNER] == pytest.approx(smaller / larger, abs=1e-4)


def test_a_few_points_give_every_triple():
    points = np.array([[0, 0, 4], [30, 2, 8], [33, 28, 16], [2, 31, 32], [14, 45, 64]], np.float32)
    frames = mesh.frames(points, 70.0, 1.0, True)
    assert len({frozenset(map(tuple, frame.tolist())) for frame in frames}) == len(frames) == 10


def test_hits_that_lie_a_period_apart_are_seeded_apart():
    corners = np.array([[0, 0], [30, 0], [0, 30]]) + np.mgrid[:3, :3].reshape(2, -1).T[:, None] * 40
    in_photo = np.concatenate([corners, corners[:5]]).astype(np.float32)
    on_sheet = in_photo / 1000 + np.float32(0.2)
    on_sheet[9:, :, 1] += 0.016
    rows, shares = np.arange(14), np.full(14, 0.3)
    hits = Hits(in_photo, postings.pack_frames(on_sheet), 0 * rows, rows, shares, shares)
    first = next(seeding.attempts(Candidate(0, 5, 9, 14, hits, rows)))
    assert first.in_photo.tolist() == corners.reshape(-1, 2).tolist()


@seeds
def test_the_fit_recovers_a_homography_despite_strays(seed):
    rng = np.random.default_rng(seed)
    truth = np.eye(3) + rng.normal(0, [[0.1, 0.1, 30], [0.1, 0.1, 30], [1e-4, 1e-4, 0]])
    in_photo = rng.uniform(0, 1000, (100, 2))
    anchors = np.zeros((bending.ROWS, 100), np.float32)
    anchors[:2], anchors[2:4] = placement.project(truth, in_photo).T, in_photo.T
    anchors[[bending.HOLD_XX, bending.HOLD_YY]] = 1
    anchors[0, :8] += 30
    fitted = bending.fit(anchors, 100, 2.0, 1000.0)
    assert placement.project(fitted, in_photo) == pytest.approx(placement.project(truth, in_photo), abs=0.5)


@seeds
def test_the_region_is_what_the_photo_shows_of_the_sheet(seed):
    rng = np.random.default_rng(seed)
    homography = np.diag([1e-3, 1e-3, 1]) @ (
        np.eye(3) + rng.normal(0, [[0.3, 0.3, 200], [0.3, 0.3, 200], [3e-4, 3e-4, 0]])
    )
    in_photo = placement.project(np.linalg.inv(homography), rng.uniform(0, 1, (40000, 2)))
    share = ((in_photo > 0) & (in_photo < (800, 600))).all(1).mean()
    assert placement.area(placement.region(homography, (800, 600))) == pytest.approx(share, abs=0.01)


@seeds
def test_packed_triangles_keep_their_shape(seed):
    rng = np.random.default_rng(seed)
    sizes = 10 ** rng.uniform(-2.5, -0.5, (200, 1, 1))
    frames = rng.uniform(0.3, 0.7, (200, 1, 2)) + sizes * rng.uniform(-0.5, 0.5, (200, 3, 2))
    assert (np.abs(postings.unpack_frames(postings.pack_frames(frames)) - frames) < 0.01 * sizes + 1e-4).all()


def segment(sheets, numbers, wanted):
    return Segment(postings.build(sheets), np.array(numbers), np.array(numbers) * 7919 << 20, np.array(wanted))


@seeds
def test_search_equals_brute_force_however_the_postings_are_cut_and_merged(seed):
    rng = np.random.default_rng(seed)
    common = rng.integers(0, 1 << 64, (60, 2), np.uint64)

    def noisy():
        return common ^ np.bitwise_and.reduce(rng.integers(0, 1 << 64, (4, 60, 2), np.uint64))

    sheets = [{"codes": noisy(), "frames": rng.integers(0, 1 << 62, 60)} for _ in range(9)]
    wanted, prefix = np.arange(9) != seed, 3 + 2 * seed
    keys = lookup.probes(common, rng.random((60, codes.KEY_BITS), np.float32), prefix, 4)
    weights = rng.integers(0, 1 << 64, (60, codes.WEIGHT_BITS, 2), np.uint64)
    query = {"codes": common, "weights": weights, "keys": keys, "shape": np.array([prefix, 3])}
    parts = [segment(sheets[a:b], range(a, b), wanted[a:b]) for a, b in ((0, 1), (1, 7), (7, 9))]
    merged = {}
    postings.merge(parts, lambda name, shape, kind: merged.setdefault(name, np.zeros(shape, kind)))
    numbers = np.flatnonzero(wanted)
    whole = lookup.search(Segment(merged, numbers, numbers * 7919 << 20, np.ones(8, bool)), query)
    first, *others = (lookup.search(part, query) for part in parts)
    for other in others:
        lookup.fold(first["hits"], other["hits"])
    assert (first["hits"] == whole["hits"]).all()

    stored = np.concatenate([sheets[number]["codes"] for number in numbers])
    for row, code in enumerate(common):
        flips = stored[np.isin(stored[:, 0] >> (64 - prefix), keys[row].astype(np.uint64))] ^ code
        weighed, whole_weight = (
            np.bitwise_count(bits).sum(-1).astype(int) @ [4, 2, 1]
            for bits in (flips[:, None] & weights[row], weights[row])
        )
        distances = weighed * ((220 << 16) // (whole_weight - 6)) + (1 << 15) >> 16
        distances = np.sort(distances[distances <= lookup.FARTHEST])
        assert (whole["hits"][row, : len(distances), lookup.ORDER] >> 56).tolist() == distances[:3].tolist()
        assert whole["odds"][row] == lookup.ODDS[distances].sum()


@pytest.mark.parametrize(("ink", "error"), [(0, 43), (180, 9)])
def test_a_preview_of_print_is_small_and_keeps_pale_ink(ink, error):
    page = np.maximum(cv2.resize(letter(1), (707, 1000), interpolation=cv2.INTER_AREA), ink)
    preview = Preview(Preview.of(page, is_pdf=True).data)
    assert preview.is_print_alone
    assert len(preview.data) < 20_000
    assert cv2.absdiff(preview.grey, page).max() <= error


@pytest.mark.parametrize("bits", [2, 4])
def test_packed_greys_come_back_as_the_nearest_level_at_any_size(bits):
    random, step = np.random.default_rng(bits), 255 // (2**bits - 1)
    for width, height in random.integers(1, 70, (30, 2)).tolist():
        grey = random.integers(0, 256, (height, width), np.uint8)
        assert np.array_equal(greys.unpack(greys.pack(grey, bits), bits, (width, height)), np.rint(grey / step) * step)
