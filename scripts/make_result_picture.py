"""Draws docs/images/result.jpg: real answers to two simulated photos of the project's own samples."""

import tempfile
from pathlib import Path

import numpy as np

from snapspot import Index, drawing
from snapspot.evaluation import samples
from snapspot.evaluation.camera import Shot, photograph, photograph_scene
from snapspot.media.photo import open_photo

page_shot = Shot(view=0.5, centre=(0.3, 0.24), tilt=24, turn=-12, curl=0.02, thumb=True, noise=2, uneven=0.15)
cards_shot = Shot(view=1.3, centre=(0.5, 0.5), tilt=16, turn=7, noise=2, uneven=0.15, clutter=0)
photos = [
    photograph(samples.page(number=7), 3, page_shot),
    photograph_scene([samples.product(seed) for seed in (1, 2, 3, 4)], 2, cards_shot, gap=0.1),
]
with tempfile.TemporaryDirectory() as folder, Index(Path(folder, "index")) as index:
    samples.write_book(Path(folder, "book.pdf"), 12)
    samples.write_catalogue(folder, 12)
    index.add(folder)
    panels = []
    for shot in photos:
        photo = open_photo(shot.jpeg)
        sheets = [(index.preview(match.id, match.sheet), match) for match in index.find(photo).matches]
        panels.append(drawing.beside(photo, sheets, height=520))
(Path(__file__).parent.parent / "docs/images/result.jpg").write_bytes(drawing.to_jpeg(np.hstack(panels), quality=72))
