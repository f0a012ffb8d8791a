"""Speed beside the peers, measured by turns on one core, decoding included. For Linux.

    python benchmarks/peers.py SCORER SETS WORK [book] [paper] [covers] [furniture] [--rounds 3]

SCORER is the acceptance suite's score.py, and SETS the folder of its sets. WORK keeps the peers' indexes, which take
minutes to build; the ratio for `add` is printed in the run that builds them.
A figure is the median of the rounds, and each round's ratio follows it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

PEERS = {"book": ["sift"], "paper": ["sift"], "covers": ["sift", "orb"], "furniture": ["sift", "orb"]}
TIMES = "median_ms", "wall_ms_per_photo", "add_s"


def score(scorer, folder, *options):
    one_core = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    command = [*one_core, sys.executable, scorer, folder, "--json", *options]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return result | result["groups"]["all"]


def middle(rounds, key):
    return median(one[key] for one in rounds if one[key])


def compare(options, name, home):
    folder = options.sets / name
    runs = {"own": (folder, "--index", home / name)}
    for peer in PEERS[name]:
        runs[f"{peer} peer"] = folder, "--peer", peer, "--index", options.work / f"{name}-{peer}"
    rounds = [[score(options.scorer, *run) for run in runs.values()] for _ in range(options.rounds)]
    own, *others = zip(*rounds, strict=True)
    keys = "right", "wrong", "ambiguous", "mrr", "index_mb"
    print(name, *(f"{key} {own[0][key]}" for key in keys), *(f"{key} {middle(own, key)}" for key in TIMES))
    for label, theirs in zip(list(runs)[1:], others, strict=True):
        print(f"  {label}: right {theirs[0]['right']} wrong {theirs[0]['wrong']}", end="")
        for key in (key for key in TIMES if theirs[0][key]):
            ratios = [other[key] / one[key] for one, other in zip(own, theirs, strict=True) if other[key]]
            print(f" {key} {middle(theirs, key):g} ({', '.join(f'{ratio:.2f}x' for ratio in ratios)})", end="")
        print(flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("scorer", "sets", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("names", nargs="*", default=PEERS)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for name in options.names:
        with tempfile.TemporaryDirectory() as home:
            compare(options, name, Path(home))


if __name__ == "__main__":
    main()
