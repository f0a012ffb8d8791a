"""Writes the tiny index that tests/store/test_formats.py opens, for the format of this release.

    python scripts/make_fixture_index.py

Once a format has been released, its fixture must never be made again: it stands for the indexes that users have.
"""

import shutil
import tempfile
from pathlib import Path

from PIL import Image

import snapspot
from snapspot.evaluation import samples
from snapspot.evaluation.camera import Shot, photograph
from snapspot.store.tables import FORMAT

FIXTURE = Path(__file__).parents[1] / "tests" / "store" / "fixtures" / f"format-{FORMAT}"


def main() -> None:
    shutil.rmtree(FIXTURE, ignore_errors=True)
    with tempfile.TemporaryDirectory() as temporary, snapspot.Index(Path(temporary, "index")) as index:
        book = samples.write_book(Path(temporary, "book.pdf"), pages=2, seed=1)
        index.put("book", [book], names=["book.pdf"])  # as uploads, so that no path of this machine is kept
        index.update("book", spots=[snapspot.SpotRule(2, 2, (0.1, 0.1, 0.6, 0.6), {"topic": "pumps"})])
        for seed, name in enumerate(["tin", "removed"]):
            Image.fromarray(samples.product(seed)).save(file := Path(temporary, f"{name}.jpg"))
            index.put(name, [file], names=[file.name], metadata={"price": "4.50"})
        index.remove("removed")
        index.backup(FIXTURE / "index")
    shot = Shot(view=0.5, centre=(0.35, 0.35), side=900)
    (FIXTURE / "page.jpg").write_bytes(photograph(samples.page(1, 2), 0, shot).jpeg)
    (FIXTURE / "tin.jpg").write_bytes(photograph(samples.product(0), 0, Shot(side=640)).jpeg)


if __name__ == "__main__":
    main()
