import numpy as np
import pytest

from snapspot import drawing
from snapspot.answer import Match
from snapspot.evaluation import samples
from snapspot.evaluation.camera import Shot, photograph
from snapspot.media.photo import open_photo
from snapspot.media.raster import fit


def true_match(photo):
    return Match("a", "a", None, None, 1, 1, {}, photo.region.tolist(), (), photo.homography.tolist())


@pytest.mark.parametrize("limit", [4096, 300])
def test_flattening_undoes_the_camera(limit, monkeypatch):
    monkeypatch.setattr(drawing, "FLAT_SIDE", limit)
    sheet = samples.product(2)[:, 60:660]
    photo = photograph(sheet, 1, Shot(view=1.7, tilt=35, turn=200, uneven=0))
    flat = drawing.flattened(open_photo(photo.jpeg), true_match(photo), (300, 360))
    assert len(flat) <= limit and flat.shape[1] / len(flat) == pytest.approx(600 / 720, abs=0.005)
    assert np.corrcoef(fit(flat, (200, 240)).ravel(), fit(sheet, (200, 240)).ravel())[0, 1] > 0.98


def test_the_part_in_view_is_tinted_on_a_copy_of_the_sheet():
    sheet = np.full((400, 300, 3), 255, np.uint8)
    photo = photograph(sheet, 0, Shot(view=0.5, centre=(0.75, 0.25), tilt=0, turn=0, side=400))
    picture = drawing.beside(open_photo(photo.jpeg), [(sheet, true_match(photo))], height=400)
    top_right, bottom_right = picture[100, -80], picture[300, -80]
    assert top_right[1] > top_right[0] + 10 and bottom_right.tolist() == [255, 255, 255]
    assert sheet.min() == 255
