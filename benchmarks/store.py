"""What the store costs: many small adds, a sync with nothing to do, opening, and the index's share of a search.

    taskset -c 0 python benchmarks/store.py [adds] [sync] [--adds 1000] [--files 10000]

The pictures are generated and the photos simulated.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median
from unittest.mock import patch

import numpy as np
from PIL import Image

import snapspot
from snapspot.evaluation import samples
from snapspot.evaluation.camera import photograph
from snapspot.media.photo import open_photo


def ms(call: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    call(*arguments)
    return 1000 * (time.perf_counter() - started)


def open_and_read(path: Path) -> None:
    with snapspot.Index(path) as index, index._reader.reading() as tables:
        index._reader.view(tables)


def many_adds(home: Path, count: int) -> None:
    files = [home / f"{seed}.jpg" for seed in range(count)]
    for seed, file in enumerate(files):
        Image.fromarray(samples.product(seed)).save(file)
    photos = [photograph(samples.product(seed), seed).jpeg for seed in range(0, count, max(1, count // 40))]
    with snapspot.Index(home / "first") as first:  # loads the kernels
        for file in files[:2]:
            first.add(file)
    with snapspot.Index(home / "grown") as grown:
        times, tenth = [ms(grown.add, file) for file in files], max(1, count // 10)
        for name, part in (("first", times[:tenth]), ("last", times[-tenth:])):
            print(f"{name} {tenth} of {count} single-file adds: median {median(part):.1f} ms, mean {mean(part):.1f} ms")
        shutil.copytree(grown.path, home / "compacted")
        with snapspot.Index(home / "compacted") as compacted:
            compacted.compact()
            pairs = [(ms(grown.find, photo), ms(compacted.find, photo)) for photo in photos * 3][len(photos) :]
            loose, tight = map(median, zip(*pairs, strict=True))
            segments = grown.info().segments
            print(f"find: {loose:.2f} ms in {segments} segments, {tight:.2f} ms compacted, {loose / tight:.2f}x")
        photo = open_photo(photos[0])
        view, finding = grown.finder.look(photo)
        with patch.object(view.method, "find", lambda *_: finding):
            print(f"find without the method: {median(ms(grown.find, photo) for _ in range(500)):.3f} ms")
    for name, sheets in (("first", 2), ("grown", count)):
        print(f"opening {sheets} sheets: {median(ms(open_and_read, home / name) for _ in range(50)):.2f} ms")


def unchanged_sync(home: Path, count: int) -> None:
    """The files differ, but are tiny: a sync that reads none does not depend on their size."""
    rng, rows = np.random.default_rng(0), ["file,id,name,price"]
    for number in range(count):
        (file := home / "files" / f"{number % 100}" / f"{number}.png").parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (8, 8), np.uint8)).save(file)
        rows.append(f"{number % 100}/{number}.png,P{number},Product {number},{number % 90}.50")
    (home / "products.csv").write_text("\n".join(rows))
    command = [sys.executable, "-m", "snapspot", "add", "synced", "files", "--sync"]
    for name, options in (("a folder", []), ("a folder and a catalogue", ["--catalog", "products.csv"])):

        def run(options: list[str] = options) -> None:
            subprocess.run([*command, *options], cwd=home, capture_output=True, check=True)

        run()
        print(f"`add --sync` of {name}, {count} files unchanged: {median(ms(run) for _ in range(3)) / 1000:.2f} s")
    print(f"opening {count} sheets: {median(ms(open_and_read, home / 'synced') for _ in range(50)):.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["adds", "sync"])
    parser.add_argument("--adds", type=int, default=1000)
    parser.add_argument("--files", type=int, default=10_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        if "adds" in options.parts:
            many_adds(Path(home), options.adds)
        if "sync" in options.parts:
            unchanged_sync(Path(home), options.files)


if __name__ == "__main__":
    main()
