"""The median time of searches in several indexes, which take turns every ten photos so that noise hits all alike.

    taskset -c 0 python benchmarks/medians.py INDEX PHOTOS [INDEX PHOTOS ...]

PHOTOS is a folder. Each round opens the indexes afresh, and prints each median and its ratio to the first.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from snapspot import Index

TURN = 10


def medians(paths):
    folders = [sorted(folder.iterdir()) for folder in paths[1::2]]
    times = [[] for _ in folders]
    with ExitStack() as stack:
        indexes = [stack.enter_context(Index(path, create=False)) for path in paths[::2]]
        for start in range(0, max(map(len, folders)), TURN):
            for index, photos, own in zip(indexes, folders, times, strict=True):
                own += [index.find(photo).ms for photo in photos[start : start + TURN]]
    return list(map(median, times))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for _ in range(options.rounds):
        times = medians(options.paths)
        pairs = zip(options.paths[::2], times, strict=True)
        print("; ".join(f"{path.name} {ms:.1f} ms ({ms / times[0]:.2f}x)" for path, ms in pairs), flush=True)


if __name__ == "__main__":
    main()
