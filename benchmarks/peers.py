"""Speed beside the peers, each pair measured in one run on one core, decoding included. For Linux.

    python benchmarks/peers.py SCORER SETS WORK [book] [paper] [covers] [furniture]

SCORER is the acceptance suite's score.py, and SETS the folder of its sets. WORK keeps the peers' indexes, which take
minutes to build; the ratio for `add` is printed in the run that builds them.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

PEERS = {"book": ["sift"], "paper": ["sift"], "covers": ["sift", "orb"], "furniture": ["sift", "orb"]}
TIMES = "median_ms", "wall_ms_per_photo", "add_s"


def score(scorer, folder, *options):
    one_core = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    command = [*one_core, sys.executable, scorer, folder, "--json", *options]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return result | result["groups"]["all"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("scorer", "sets", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("names", nargs="*", default=PEERS)
    options = parser.parse_args()
    for name in options.names:
        own = score(options.scorer, options.sets / name)
        print(name, *(f"{key} {own[key]}" for key in ("right", "wrong", "ambiguous", "mrr", "index_mb", *TIMES)))
        for peer in PEERS[name]:
            index = options.work / f"{name}-{peer}"
            theirs = score(options.scorer, options.sets / name, "--peer", peer, "--index", index)
            ratios = (f"{key} {theirs[key]} ({theirs[key] / own[key]:.1f}x)" for key in TIMES if theirs[key])
            print(f"  {peer} peer: right {theirs['right']} wrong {theirs['wrong']}", *ratios, flush=True)


if __name__ == "__main__":
    main()
