import numpy as np
import pytest
from PIL import Image

import snapspot
from snapspot.evaluation import samples
from snapspot.evaluation.camera import Shot, photograph
from snapspot.geometry.placement import outline
from snapspot.media.photo import open_photo

from .making import encoded, turned

PRODUCT = samples.product(3)
PHOTO = photograph(PRODUCT, 0, Shot(side=800))
SAVED = {
    "jpeg, turned": lambda pixels: turned(pixels, 7, "JPEG", quality=90),
    "heic, turned": lambda pixels: turned(pixels, 6, "HEIC", tile_size=256),
    "cmyk": lambda pixels: encoded(Image.fromarray(pixels).convert("CMYK"), "JPEG", quality=90),
    "palette": lambda pixels: encoded(pixels, "GIF"),
    "16-bit grey": lambda pixels: encoded(pixels[..., 1].astype(np.uint16) * 257, "TIFF"),
    "scan": lambda pixels: encoded(pixels, "PDF", quality=90),
}


@pytest.mark.parametrize("way", SAVED)
def test_any_way_of_saving_gives_the_same_answer(tmp_path, way):
    (tmp_path / "référence 一.JPG").write_bytes(SAVED[way](PRODUCT))
    with snapspot.Index(tmp_path / "index") as index:
        assert index.add(tmp_path, jobs=1).skipped == []
        (match,) = index.find(SAVED[way](open_photo(PHOTO.jpeg).colour(800))).matches
    expected = outline(PHOTO.homography)
    assert match.id == "référence 一.JPG"
    assert np.abs(match.outline - expected).max() < 12
