import numpy as np
import pytest

from snapspot.errors import UsageError
from snapspot.items import SpotRule
from snapspot.spots import checked_rules, parse_box, parse_pages, spots_in_view

TOP_LEFT_QUARTER = np.diag([1 / 2000, 1 / 2000, 1])


def names(rules, sheet=1, homography=TOP_LEFT_QUARTER):
    rules = [SpotRule(*rule, {"name": name}) for name, rule in rules.items()]
    return [spot.metadata["name"] for spot in spots_in_view(rules, sheet, homography, (1000, 1000))]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_spot_under_the_centre_leads(sign):
    rules = {
        "chapter": (1, 9, None),
        "page": (1, 1, None),
        "partly in view": (1, 1, (0.45, 0.45, 0.9, 0.9)),
        "small and close": (1, 1, (0.22, 0.22, 0.24, 0.24)),
        "large": (None, None, (0.245, 0, 1, 1)),
        "inside the large one": (1, 1, (0.245, 0.2, 0.4, 0.3)),
        "out of view": (1, 1, (0.6, 0.6, 0.9, 0.9)),
        "on other pages": (2, None, (0.2, 0.2, 0.3, 0.3)),
    }
    expected = ["inside the large one", "large", "small and close", "partly in view", "page", "chapter"]
    assert names(rules, 1, sign * TOP_LEFT_QUARTER) == expected
    assert names(rules, 10) == ["on other pages", "large"]


def test_an_outline_is_in_pixels_of_the_photo():
    (spot,) = spots_in_view([SpotRule(1, 1, (0.1, 0.2, 0.6, 0.3), {})], 1, TOP_LEFT_QUARTER, (1000, 1000))
    assert spot.outline == ((200, 400), (1200, 400), (1200, 600), (200, 600))


def test_a_box_that_passes_behind_the_camera_is_cut_to_the_photo():
    homography = np.linalg.inv([[1000, 0, 0], [0, 1000, 0], [0, -1.5, 1]])
    (spot,) = spots_in_view([SpotRule(1, 1, None, {})], 1, homography, (1000, 1000))
    assert np.min(spot.outline) >= 0 and np.max(spot.outline) == pytest.approx(1000)


@pytest.mark.parametrize(
    "text",
    ["0.1,0.2,0.5,1", ".1, .2, .5, 1", "0,1;0,2;0,5;1", "0,1, 0,2, 0,5, 1", "[0.1 0.2 0.5 1]", "10% 20 % 50% 100%"],
)
def test_boxes_as_people_type_them(text):
    assert parse_box(text) == (0.1, 0.2, 0.5, 1)


@pytest.mark.parametrize("text", ["0,1,0,2,0,5,1", "0.1 0.2 0.5", "12 pieces"])
def test_what_is_no_box(text):
    with pytest.raises(UsageError, match="left, top, right and bottom"):
        parse_box(text)


@pytest.mark.parametrize(("text", "pages"), [("7", (7, 7)), ("7.0", (7, 7)), ("7 \u2013 9", (7, 9)), ("7-", (7, None))])
def test_pages_as_people_type_them(text, pages):
    assert parse_pages(text) == pages


@pytest.mark.parametrize(
    "rule",
    [
        (0, 1, None),
        (3, 6, None),
        (1.5, 2, None),
        (1, 1, (0.5, 0, 0.5, 1)),
        (1, 1, (0, 0, 1, float("nan"))),
        (1, 1, (0, 0, 1)),
    ],
)
def test_a_rule_that_can_never_show_is_refused(rule):
    with pytest.raises(UsageError):
        checked_rules([SpotRule(*rule, {})], sheets=5)
