"""Times whole `snapspot` processes on files of your own, from start to exit.

    python benchmarks/commands.py find INDEX PHOTOS [INDEX PHOTOS ...]
    python benchmarks/commands.py add FOLDER [FOLDER ...]

find  `--help`, and a process for each of 11 photos in the folder PHOTOS, on one core. The indexes take turns.
add   a new index of each folder, on one core and on two, with the segments left and the memory besides mapped files

Use an installed copy, whose bytecode is compiled. It needs the `test` extra, and Linux or Windows.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

from snapspot import Index

CORES = psutil.Process().cpu_affinity()
PHOTOS = 11


def anonymous_bytes(process):
    with suppress(psutil.Error):
        family = [member.memory_info() for member in (process, *process.children(recursive=True))]
        return sum(memory.rss - getattr(memory, "shared", 0) for memory in family)
    return 0


def run(cores, *arguments):
    """Its seconds, and the most memory that it and its workers held together."""
    psutil.Process().cpu_affinity(CORES[:cores])
    started, most = time.perf_counter(), 0
    command = [sys.executable, "-m", "snapspot", *arguments]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        while True:
            with suppress(subprocess.TimeoutExpired):
                _, errors = process.communicate(timeout=0.5)
                assert process.returncode in (0, 1), errors
                return time.perf_counter() - started, most
            most = max(most, anonymous_bytes(process))


def find(paths):
    turns = []
    for index, folder in zip(paths[::2], paths[1::2], strict=True):
        photos = sorted(folder.iterdir())
        photos = [photos[n * len(photos) // PHOTOS] for n in range(PHOTOS)]
        run(1, "find", index, *photos)  # compiles what they need
        turns.append([(index, photo) for photo in photos])
    print(f"--help: {median(run(1, '--help')[0] for _ in range(5)):.2f} s")
    rounds = [[run(1, "find", *turn)[0] for turn in one_each] for one_each in zip(*turns, strict=True)]
    for index, times in zip(paths[::2], zip(*rounds, strict=True), strict=True):
        print(f"find in {index.name}: median {median(times):.2f} s, slowest {max(times):.2f} s")


def add(folders):
    for folder in folders:
        with tempfile.TemporaryDirectory() as home:
            sample = min((path for path in folder.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)
            run(1, "add", Path(home, "first"), sample)  # compiles the kernels
            times = []
            for cores in (1, 2)[: len(CORES)]:
                seconds, memory = run(cores, "add", path := Path(home, str(cores)), folder)
                times.append(seconds)
                with Index(path) as index:
                    info = index.info()
                print(
                    f"add {folder}, cores {cores}: {seconds:.1f} s ({times[0] / seconds:.2f}x one core), "
                    f"{memory / 2**20:.0f} MB; sheets {info.sheets:,}, segments {info.segments}"
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["find", "add"])
    parser.add_argument("paths", nargs="+", type=Path)
    options = parser.parse_args()
    if options.command == "find" and len(options.paths) % 2:
        parser.error("each index needs a folder of photos")
    {"find": find, "add": add}[options.command](options.paths)


if __name__ == "__main__":
    main()
