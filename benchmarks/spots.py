"""A page has six spots. How often does a photo's answer put the one at its centre first?

    python benchmarks/spots.py [--shots 420] [--pages 20]

Photos are simulated: every kind of shot in turn, each aimed at a random point inside a random spot. A photo whose
page is not found counts as a miss.
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

import snapspot
from snapspot.evaluation import samples
from snapspot.evaluation.camera import SHOTS, photograph
from snapspot.geometry.placement import project

BOXES = [
    (0.08 + 0.43 * column, 0.08 + 0.28 * row, 0.49 + 0.43 * column, 0.34 + 0.28 * row)
    for row in range(3)
    for column in range(2)
]


def measure(folder: Path, shots: int, pages: int) -> dict[str, Counter[str]]:
    samples.write_book(folder / "book.pdf", pages)
    rows = [
        f"book.pdf,{page},{' '.join(map(str, box))},{page}.{number}"
        for page in range(1, pages + 1)
        for number, box in enumerate(BOXES)
    ]
    (folder / "spots.csv").write_text("\n".join(["file,page,box,name", *rows]), encoding="utf-8")
    sheets = [samples.page(number=page) for page in range(1, pages + 1)]
    outcomes: dict[str, Counter[str]] = {name: Counter() for name in SHOTS}
    random = np.random.default_rng(0)
    with snapspot.Index(folder / "index") as index:
        index.add(catalog=folder / "spots.csv")
        for seed in range(shots):
            name, page, number = list(SHOTS)[seed % len(SHOTS)], random.integers(pages), random.integers(len(BOXES))
            aim = random.uniform(BOXES[number][:2], BOXES[number][2:])
            photo = photograph(sheets[page], seed, replace(SHOTS[name], centre=tuple(aim)))
            assert np.allclose(project(photo.homography, np.array([photo.size]) / 2), aim, atol=0.005)
            answer = index.find(photo.jpeg)
            if answer.status != "found":
                outcomes[name]["not found"] += 1
            else:
                first = [spot.metadata["name"] for spot in answer.matches[0].spots[:1]]
                outcomes[name]["right" if first == [f"{page + 1}.{number}"] else "wrong"] += 1
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shots", type=int, default=420)
    parser.add_argument("--pages", type=int, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        outcomes = measure(Path(folder), options.shots, options.pages)
    total = sum(outcomes.values(), Counter())
    print("| shot | right spot first | another spot | page not found |\n|---|---|---|---|")
    for name, counts in (outcomes | {"all": total}).items():
        print(f"| {name} | {counts['right']} | {counts['wrong']} | {counts['not found']} |")
    print(f"\n{total['right'] / total.total():.1%} of {total.total()} simulated shots")


if __name__ == "__main__":
    main()
