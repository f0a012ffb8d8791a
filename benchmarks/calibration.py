"""Does `confidence` mean what it says, on sparse and on rich sheets? The share of `found` answers that are right.

python benchmarks/calibration.py INDEX TRUTH_CSV [INDEX TRUTH_CSV ...]
"""

import argparse
import statistics
from itertools import pairwise
from pathlib import Path

import snapspot
from snapspot.evaluation.scoring import evaluate
from snapspot.evaluation.truth import read_truth

BANDS = 0, 0.9, 0.97, 0.99, 1.001


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", type=Path, nargs="+")
    paths = parser.parse_args().paths
    claims = []
    for folder, truth in zip(paths[::2], paths[1::2], strict=True):
        with snapspot.Index(folder, create=False) as index:
            for verdict in evaluate(index, read_truth(truth)).verdicts:
                if verdict.answer.status == "found":
                    match = min(verdict.answer.matches, key=lambda match: match.confidence)
                    kind = "rich" if index.item(match.id).rating >= 1 or match.page else "sparse"
                    claims.append((kind, match.confidence, not verdict.wrong))
    for kind in ("sparse", "rich"):
        for low, high in pairwise(BANDS):
            if band := [claim[1:] for claim in claims if claim[0] == kind and low <= claim[1] < high]:
                stated, right = map(statistics.fmean, zip(*band, strict=True))
                print(f"{kind:7}{low:.2f} to {high:.2f} {len(band):5} answers, mean {stated:.3f}, right {right:.3f}")


if __name__ == "__main__":
    main()
