"""Reruns the experiments of Dang et al. 2015 and Li et al. 2016 on your own files, with a simulated camera.

    python benchmarks/papers WORK --pages FOLDER --pictures FOLDER [--rows srif llah] [--plot papers.png]

WORK keeps the indexes, photos and results of one pair of folders, so a row can be rerun alone. The tables show every
row measured so far. Times are the CPU time of one thread.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import argparse
import json
import sys
from pathlib import Path

import cv2
import dang
import li
import report

from snapspot.errors import SnapspotError


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--pages", type=Path, help="PDFs or scans, for Dang et al.'s experiment")
    parser.add_argument("--pictures", type=Path, help="products on white, for Li et al.'s")
    parser.add_argument("--rows", nargs="+", choices=list(dang.ROWS | li.ROWS), help="measure only these")
    parser.add_argument("--videos", type=int, default=100, help="of 15 frames; the paper has 1,630")
    parser.add_argument("--photos", type=int, default=100, help="in each of the 15 groups")
    parser.add_argument("--plot", type=Path, help="needs the extra `plots`")
    options = parser.parse_args()
    if min(options.videos, options.photos) < 1:
        parser.error("--videos and --photos must be at least 1")
    cv2.setNumThreads(1)
    options.work.mkdir(parents=True, exist_ok=True)
    kept = options.work / "results.json"
    results = json.loads(kept.read_text()) if kept.exists() else {"dang": {}, "li": {}}
    for experiment, folder, count in ((dang, options.pages, options.videos), (li, options.pictures, options.photos)):
        for row in experiment.ROWS if folder else ():
            if row in (options.rows or experiment.ROWS):
                print(f"{experiment.__name__}: {row}", file=sys.stderr)
                work = options.work / experiment.__name__
                results[experiment.__name__][row] = experiment.measure(row, folder, work, count)
                kept.write_text(json.dumps(results))
    print(report.tables(results))
    if options.plot:
        report.plot(results, options.plot)


if __name__ == "__main__":
    try:
        main()
    except SnapspotError as error:
        sys.exit(str(error))
