"""Time, accuracy and memory as a collection grows: a set's own sheets, among more and more generated pages. For Linux.

    python benchmarks/scale.py SET WORK [--sizes 10000 30000 100000] [--plot docs/images/scale.png]

SET has refs/ and truth.csv. The filler is prose of dictionary words (Debian's wamerican) in six real fonts.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
from reportlab.lib.pagesizes import A4
from reportlab.pdfgen.canvas import Canvas

import snapspot
from snapspot.evaluation.scoring import evaluate
from snapspot.evaluation.truth import read_truth

FONTS = "Times-Roman", "Times-Italic", "Times-Bold", "Helvetica", "Helvetica-Oblique", "Courier"
COMMON = "the of and to a in is that for it as with be on by this are or an not if we can".split()  # noqa: SIM905
BOOK_PAGES = 1000


def write_filler(path, seed, pages, vocabulary):
    chance, canvas = random.Random(seed), Canvas(str(path), A4, invariant=True, pageCompression=0)
    for _ in range(pages):
        font, size = chance.choice(FONTS), chance.choice((9, 10, 10, 11, 12))
        letters = int(chance.uniform(380, 450) / size / (0.6 if font == "Courier" else 0.46))
        text = canvas.beginText(72, 770)
        text.setFont(font, size, size * chance.uniform(1.2, 1.5))
        for _ in range(chance.randrange(18, 40)):
            line = " ".join(chance.choices(vocabulary, k=20))
            ends = chance.random() < 0.2
            text.textLine(line[: chance.randrange(20, letters) if ends else letters].rpartition(" ")[0])
            if ends:
                text.moveCursor(0, size / 2)
        canvas.drawText(text)
        canvas.showPage()
    canvas.save()


def run(*arguments):
    """A command's output, and the most memory that it and its workers held besides mapped files, in MB."""
    process, peak = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE), 0
    while process.poll() is None:
        try:
            memories = [one.memory_info() for one in (process, *process.children(recursive=True))]
        except psutil.NoSuchProcess:
            continue
        peak = max(peak, sum(memory.rss - memory.shared for memory in memories))
        time.sleep(0.2)
    return process.stdout.read(), round(peak / 1e6)


def build(own_set, work, sizes):
    """An index for each size, grown from a copy of the last. WORK keeps them, with what adding took."""
    (work / "filler").mkdir(parents=True, exist_ok=True)
    words = [word for word in Path("/usr/share/dict/words").read_text().split() if word.isascii() and word.isalpha()]
    vocabulary, last, books = words + COMMON * (len(words) // len(COMMON)), None, 0
    for size in (0, *sizes):
        index = work / f"{size}.idx"
        new = [work / "filler" / f"{number}.pdf" for number in range(books, size // BOOK_PAGES)]
        if not index.with_suffix(".json").exists():
            for path in (path for path in new if not path.exists()):
                write_filler(path, path.stem, BOOK_PAGES, vocabulary)
            if last and not index.exists():
                shutil.copytree(last, index)
            add_mb = run("-m", "snapspot", "add", index, *(new or [own_set / "refs"]))[1]
            with snapspot.Index(index, create=False) as opened:
                pages, disk_mb = opened.info().sheets, sum(path.stat().st_size for path in index.rglob("*")) // 10**6
            index.with_suffix(".json").write_text(json.dumps({"pages": pages, "disk_mb": disk_mb, "add_mb": add_mb}))
        last, books = index, size // BOOK_PAGES
        yield index


def search(folder, truth):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with snapspot.Index(folder, create=False) as index:
        evaluate(index, cases := read_truth(truth))  # once for the page cache
        result = evaluate(index, cases)
    summary = result.groups["all"]
    unlisted = [verdict.reciprocal_rank == 0 for verdict in result.verdicts if verdict.reciprocal_rank is not None]
    figures = {"right": summary.right, "wrong": summary.wrong, "median_ms": summary.median_ms}
    print(json.dumps(figures | {"shortlist_misses": sum(unlisted) / len(unlisted)}))


def plot(rows, path):
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(1, 2, figsize=(8, 2.8), layout="constrained")
    for panel, key, label, factor in zip(
        axes, ("median_ms", "right"), ("median ms", "right, %"), (1, 100), strict=True
    ):
        values = [factor * row[key] for row in rows]
        panel.semilogx([row["pages"] for row in rows], values, "o-")
        panel.set(xlabel="pages", ylabel=label, ylim=(0, 1.2 * max(values)) if factor == 1 else (90, 100))
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 30_000, 100_000])
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--search-only", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.search_only:
        return search(options.work, options.set / "truth.csv")
    rows = []
    for index in list(build(options.set, options.work, options.sizes)):
        output, search_mb = run(__file__, options.set, index, "--search-only")
        rows.append(json.loads(index.with_suffix(".json").read_text()) | json.loads(output) | {"search_mb": search_mb})
        print(json.dumps(rows[-1]), flush=True)
    if options.plot:
        plot(rows, options.plot)


if __name__ == "__main__":
    main()
