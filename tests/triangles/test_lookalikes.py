"""Different ink refutes; extra or hidden ink does not."""

import cv2
import numpy as np
import pytest

from snapspot.evaluation import samples
from snapspot.evaluation.camera import Shot, photograph

from .making import NOTHING, cabinet, contents, cover, found, index_of, letter, names, numbered, prose, seen

OAK = 190, 150, 100


@pytest.fixture(scope="module")
def letters(tmp_path_factory):
    with index_of(tmp_path_factory.mktemp("letters"), {f"letter{n}": letter(n) for n in range(4)}) as index:
        yield index


@pytest.mark.parametrize("shot", ["whole", "curled", "warm"])
def test_the_photographed_letter_is_told_from_its_siblings(letters, shot):
    shot = Shot(curl=0.05) if shot == "curled" else shot
    assert [seen(letters, letter(n), shot, n) for n in range(4)] == [found(f"letter{n}") for n in range(4)]


def test_a_sibling_is_not_named_for_a_letter_that_is_absent(letters):
    assert [seen(letters, letter(n), seed=n) for n in range(4, 8)] == [NOTHING] * 4
    answer = letters.find(photograph(letter(9)).jpeg)
    assert "look-alike" in answer.reason
    assert answer.similar[0].reason == "it has other print than the photo"


def test_a_view_of_what_all_share_is_ambiguous(letters):
    body = Shot(view=0.3, centre=(0.4, 0.58))
    assert seen(letters, letter(2), body) == ("ambiguous", [f"letter{n}" for n in range(4)])


def test_the_last_frames_letter_is_not_named_for_a_sibling_laid_in_its_place(tmp_path):
    with index_of(tmp_path, {f"letter{n}": numbered(n) for n in range(3)}) as index:
        for seed, side in enumerate((1000, 1000, 800, 800)):
            first, second = (photograph(numbered(n), seed, Shot(side=side)).jpeg for n in range(2))
            last = index.find(first)
            answers = last, index.find(first, previous=last), index.find(second, previous=last)
            assert [[match.id for match in one.matches] for one in answers] == [["letter0.png"]] * 2 + [["letter1.png"]]


def test_the_last_frames_pack_is_not_named_for_another_size_of_it_that_is_far_off(tmp_path):
    packs = {weight: samples.product(3).copy() for weight in ("250 g", "500 g")}
    for weight, pack in packs.items():
        height, width = pack.shape[:2]
        pack[height * 2 // 3 : height * 23 // 30, width // 3 : width * 2 // 3] = 255
        cv2.putText(pack, weight, (width // 3 + 5, height * 29 // 39), 0, width / 330, (0, 0, 0), 3)
    with index_of(tmp_path, packs) as index:
        for seed in range(3):
            first, second = (photograph(pack, seed, "small").jpeg for pack in packs.values())
            assert [match.id for match in index.find(second, previous=index.find(first)).matches] == ["500 g.png"]


def test_a_shared_letterhead_carries_no_match(letters):
    assert seen(letters, letter(50, body="other")) == NOTHING


def test_a_filled_in_form_is_not_found_from_the_blank(letters):
    assert seen(letters, letter()) == NOTHING


def test_a_blank_form_is_found_from_its_filled_in_copy_unless_that_is_in_too(tmp_path):
    with index_of(tmp_path, {"blank": letter(), "filled": letter(1)}) as index:
        assert [seen(index, letter(n)) for n in (None, 1, 2)] == [found("blank"), found("filled"), found("blank")]


def test_revisions_that_differ_in_one_line(tmp_path):
    with index_of(tmp_path, {"old": letter(1), "new": letter(1, changed_line=5)}) as index:
        assert seen(index, letter(1)) == found("old")
        assert seen(index, letter(1, changed_line=5)) == found("new")
        assert seen(index, letter(1, changed_line=9)) == NOTHING


@pytest.mark.parametrize(("shared", "own", "seeds"), [(14, 8, [10]), (24, 14, [0, 4]), (20, 7, [10])])
def test_a_page_that_shares_its_first_passage_is_not_named_in_a_rough_photo(tmp_path, shared, own, seeds):
    present, absent = (prose(("shared", shared), (rest, own)) for rest in ("own", "other"))
    with index_of(tmp_path, {"one": present}) as index:
        assert {(seen(index, absent, "rough", n)[0], seen(index, present, "rough", n)[0]) for n in seeds} == {
            ("not_found", "found")
        }


def test_a_passage_that_stands_elsewhere_on_another_page_is_ambiguous(tmp_path):
    pages = {"one": prose(("a", 3), ("shared", 20), ("b", 22)), "two": prose(("c", 20), ("shared", 20), ("d", 5))}
    with index_of(tmp_path, pages) as index:
        for seed in range(10, 22):
            assert seen(index, pages["one"], Shot(view=0.25, centre=(0.4, 0.33)), seed) == ("ambiguous", ["one", "two"])


def scribbled(page):
    rng = np.random.default_rng(0)
    for top in (340, 480, 760, 900, 1300):
        pen = np.array([200, top]) + np.cumsum(rng.normal((9, 0), (7, 9), (80, 2)), 0)
        cv2.polylines(page, [pen.astype(np.int32)], False, (20, 30, 140), 2, cv2.LINE_AA)


def highlighted(page):
    for top in (382, 750, 780, 900):
        page[top : top + 28, 110:900] = page[top : top + 28, 110:900] * np.array([1, 0.55, 0.75])


def stamped(page):
    cv2.circle(page, (600, 800), 170, (190, 30, 30), 10, cv2.LINE_AA)
    cv2.putText(page, "PAID", (470, 830), cv2.FONT_HERSHEY_SIMPLEX, 3.4, (190, 30, 30), 10)


def with_sticky_note(page):
    page[760:1000, 500:760] = 255, 240, 130


@pytest.mark.parametrize("mark", [scribbled, highlighted, stamped, with_sticky_note])
def test_marks_on_a_page_do_not_refute_it(letters, mark):
    page = cv2.cvtColor(letter(1), cv2.COLOR_GRAY2RGB)
    mark(page)
    assert seen(letters, page) == found("letter1")


@pytest.mark.parametrize("shot", [Shot(glare=1), Shot(thumb=True)])
def test_hidden_print_does_not_refute(tmp_path, shot):
    with index_of(tmp_path, {"page": samples.page(1)}) as index:
        assert [seen(index, samples.page(1), shot, seed) for seed in range(3)] == [found("page")] * 3


@pytest.mark.parametrize("light", [(1, 1, 1), (1, 0.84, 0.62), (0.78, 0.9, 1)])
def test_one_product_in_several_colours_under_coloured_light(tmp_path, light):
    colours = {"red": (190, 50, 45), "green": (50, 130, 70), "blue": (55, 95, 190)}
    with index_of(tmp_path, {name: samples.product(2, rgb) for name, rgb in colours.items()}) as index:
        for name, rgb in colours.items():
            assert seen(index, samples.product(2, rgb), Shot(light=light)) == found(name)
        index.remove("red.png")
        assert seen(index, samples.product(2, colours["red"]), Shot(light=light)) == NOTHING


@pytest.mark.parametrize(
    ("own", "twin"),
    [(cabinet((225, 205, 170)), cabinet((225, 225, 225))), (cabinet(OAK), cabinet(OAK, joins=(234, 416, 544)))],
    ids=["white for beige", "other proportions"],
)
def test_a_plain_product_is_not_named_for_its_near_twin(tmp_path, own, twin):
    with index_of(tmp_path, {"own": own}) as index:
        assert [seen(index, own, seed=seed) for seed in range(4)] == [found("own")] * 4
        assert [seen(index, twin, seed=seed) for seed in range(4)] == [NOTHING] * 4


def test_a_plain_product_under_glare(tmp_path):
    with index_of(tmp_path, {"own": cabinet(OAK)}) as index:
        assert [seen(index, cabinet(OAK), Shot(glare=2.5), seed) for seed in range(4)] == [found("own")] * 4


def test_glare_is_not_taken_for_white_paint(tmp_path):
    two_tone = cabinet(OAK)
    drawer = two_tone[258:393, 148:573]
    drawer[(drawer == OAK).all(2)] = 255
    with index_of(tmp_path, {"oak": cabinet(OAK), "two-tone": two_tone}) as index:
        assert all("oak" in seen(index, cabinet(OAK), Shot(glare=2.5, side=1200), seed)[1] for seed in range(12))


def test_a_plain_product_in_a_grey_photo(tmp_path):
    with index_of(tmp_path, {"own": cabinet(OAK)}) as index:
        grey = cv2.imdecode(np.frombuffer(photograph(cabinet(OAK)).jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
        assert names(index.find(grey)) == found("own")


def test_colour_printed_in_black_and_white(tmp_path):
    page = cv2.cvtColor(samples.page(3), cv2.COLOR_GRAY2RGB)
    page[300:900, 200:1000] = cv2.resize(cover("Lamps"), (800, 600))
    with index_of(tmp_path, {"page": page, "cover": cover("Joints and\nFixings")}) as index:
        assert seen(index, cv2.cvtColor(page, cv2.COLOR_RGB2GRAY)) == found("page")
        assert seen(index, cv2.cvtColor(cover("Joints and\nFixings"), cv2.COLOR_RGB2GRAY)) == found("cover")


def test_a_book_series(tmp_path):
    titles = {"joints": "Joints and\nFixings", "paints": "Paints and\nVarnishes", "garden": "Garden\nFurniture"}
    with index_of(tmp_path, {name: cover(title) for name, title in titles.items()}) as index:
        assert [seen(index, cover(title)) for title in titles.values()] == [found(name) for name in titles]
        assert seen(index, cover("Clocks and\nMechanisms")) == NOTHING


@pytest.mark.parametrize(("curl", "most_wrong"), [(0, 0), (0.07, 1)])
def test_the_only_book_of_a_series_is_seldom_named_for_the_next(tmp_path, curl, most_wrong):
    own, other, shot = cover("Joints and\nFixings"), cover("Clocks and\nMechanisms"), Shot(side=1200, curl=curl)
    with index_of(tmp_path, {"joints": own}) as index:
        assert [seen(index, own, shot, seed) for seed in range(4)] == [found("joints")] * 4
        assert sum(seen(index, other, shot, seed) != NOTHING for seed in range(12)) <= most_wrong


def test_rows_of_dots_alone_name_no_page(tmp_path):
    own, other = contents(1, rows=4, pitch=28, step=15), contents(2, rows=45, pitch=29, step=16)
    with index_of(tmp_path, {"own": own}) as index:
        assert seen(index, own) == found("own")
        assert [seen(index, other, Shot(view=0.25, centre=(0.57, 0.4)), seed) for seed in range(6)] == [NOTHING] * 6


def test_a_page_in_two_files_is_ambiguous_at_any_resolution(tmp_path):
    with index_of(tmp_path, {"first": samples.page(1), "second": samples.page(1, side=2400)}) as index:
        for seed, shot in enumerate(["whole", "quarter", "steep"]):
            assert seen(index, samples.page(1), shot, seed) == ("ambiguous", ["first", "second"])


def test_one_letter_among_many_in_any_order_of_adding(tmp_path):
    sheets = {f"letter{n}": letter(n, lines=5) for n in range(40)}
    photos = [photograph(letter(n, lines=5), n).jpeg for n in (0, 17, 39, 99)]
    with (
        index_of(tmp_path / "a", sheets) as forward,
        index_of(tmp_path / "b", {"letter39": sheets["letter39"]}) as back,
    ):
        for start in (30, 15, 0):
            back.add(*(tmp_path / "a" / f"letter{n}.png" for n in reversed(range(start, min(start + 15, 39)))), jobs=1)
        answers = [[index.find(photo) for photo in photos] for index in (forward, back)]
    assert [names(answer) for answer in answers[0]] == [found("letter0"), found("letter17"), found("letter39"), NOTHING]
    for first, second in zip(*answers, strict=True):
        assert [(m.id, m.homography) for m in first.matches] == [(m.id, m.homography) for m in second.matches]
        assert [one.id for one in first.similar] == [one.id for one in second.similar]


def test_a_pack_of_the_same_shape_and_lettering_is_not_taken_for_an_absent_one(tmp_path):
    with index_of(tmp_path, {f"pack{n}": samples.product(n) for n in (0, 1, 5, 8, 17)}) as index:
        assert [seen(index, samples.product(n), seed=1) for n in (20, 24, 28, 107)] == [NOTHING] * 4


def test_one_letter_among_many_that_differ_in_digits_alone(tmp_path):
    with index_of(tmp_path, {f"letter{n}": numbered(n) for n in range(120)}) as index:
        assert [seen(index, numbered(n), seed=n) for n in (3, 60, 119)] == [found(f"letter{n}") for n in (3, 60, 119)]
        assert [seen(index, numbered(n), seed=n) for n in (200, 201)] == [NOTHING] * 2


def test_the_edge_of_a_shadow_does_not_refute(letters):
    for edge in (300, 420, 540):
        light = 0.65 + 0.35 * np.tanh((np.arange(1190) - edge) / 8)
        assert seen(letters, (letter(1) * light).astype(np.uint8)) == found("letter1")


def test_a_shared_footer_does_not_carry_a_pale_block_of_other_print(tmp_path):
    def page(body):
        pixels = letter(body="footer", lines=12)
        pixels[280:660] = np.maximum(letter(body=body)[710:1090], 110)
        return pixels

    with index_of(tmp_path, {"first": page("first")}) as index:
        assert [seen(index, page(body), Shot(blur=1.2)) for body in ("first", "second")] == [found("first"), NOTHING]


@pytest.mark.parametrize("shorter", [8, 18])
def test_a_page_is_not_taken_for_an_earlier_shorter_version(tmp_path, shorter):
    covered = cv2.ellipse(letter(1, lines=30), (600, 1520), (260, 90), 0, 0, 360, 110, -1)
    with index_of(tmp_path, {"short": letter(1, lines=shorter), "long": letter(1, lines=30)}) as index:
        assert [seen(index, letter(1, lines=30), seed=seed) for seed in range(4)] == [found("long")] * 4
        assert seen(index, covered) == found("long")
        assert seen(index, letter(1, lines=shorter)) == found("short")
