"""The demo's files: a small book and catalogue, simulated photos of them, and the truth about those."""

import csv
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from snapspot.evaluation import samples
from snapspot.evaluation.camera import SimulatedPhoto, SimulatedScene, Truth, photograph, photograph_scene

PAGES, PRODUCTS = 24, 20
_PHOTOS_A_GROUP = 2
_PAGE_SHOTS = "whole", "quarter", "patch", "steep", "curled", "crumpled", "rough"
_PRODUCT_SHOTS = "warm", "small", "turned"


@dataclass(frozen=True)
class DemoFiles:
    book: Path
    catalogue: Path
    truth: Path


def write_demo(folder: Path) -> DemoFiles:
    collection, queries, truth = folder / "collection", folder / "queries", folder / "truth.csv"
    book = samples.write_book(collection / "handbook.pdf", PAGES)
    catalogue = samples.write_catalogue(collection, PRODUCTS)
    queries.mkdir()
    with truth.open("w", newline="", encoding="utf-8") as stream:
        rows = csv.writer(stream)
        rows.writerow(["query", "reference", "page", "group", "region"])
        for number, (group, photo, shown) in enumerate(_photos(), 1):
            name = f"photo-{number:02}.jpg"
            (queries / name).write_bytes(photo.jpeg)
            for reference, page, place in shown:
                rows.writerow([name, reference, page, group, json.dumps(place.region.round(3).tolist())])
            if not shown:
                rows.writerow([name, "", "", group, ""])
    return DemoFiles(book, catalogue, truth)


def _photos() -> Iterator[tuple[str, SimulatedPhoto | SimulatedScene, list[tuple[str, int | None, Truth]]]]:
    """Each photo's group, the photo, and the id, page and place of each sheet of the collection that is in it."""
    for seed, shot in enumerate(_PAGE_SHOTS * _PHOTOS_A_GROUP):
        page = 1 + 5 * seed % PAGES
        photo = photograph(samples.page(number=page), seed, shot)
        yield f"page, {shot}", photo, [("handbook.pdf", page, photo)]
    for seed, shot in enumerate(_PRODUCT_SHOTS * _PHOTOS_A_GROUP):
        photo = photograph(samples.product(seed), seed, shot)
        yield f"product, {shot}", photo, [(f"P{seed:03}", None, photo)]
    for seed in range(_PHOTOS_A_GROUP):
        numbers = range(6 + 4 * seed, 10 + 4 * seed)
        scene = photograph_scene([samples.product(number) for number in numbers], seed)
        yield "four products", scene, [(f"P{n:03}", None, at) for n, at in zip(numbers, scene.sheets, strict=True)]
    for seed, stranger in enumerate([samples.product(PRODUCTS), samples.page(seed=1)]):
        yield "not in the collection", photograph(stranger, seed), []
