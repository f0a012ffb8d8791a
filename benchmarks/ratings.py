"""Whether a sheet's rating predicts misses: the share of photos missed in each band of rating.

python benchmarks/ratings.py INDEX TRUTH_CSV
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np

import snapspot
from snapspot.evaluation.scoring import evaluate
from snapspot.evaluation.truth import names_of, read_truth

BANDS = 0, 0.5, 0.8, 0.95, 1.001


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("index", type=Path)
    parser.add_argument("truth", type=Path)
    options = parser.parse_args()
    with snapspot.Index(options.index, create=False) as index:
        rating_of = {name: item.rating for item in index for name in names_of(item.id, *item.sources)}
        cases = [case for case in read_truth(options.truth) if len(case.expected) == 1]
        verdicts = evaluate(index, cases).verdicts
    ratings = np.array([rating_of[verdict.case.expected[0].references[0]] for verdict in verdicts])
    missed = np.array([verdict.right != 1 for verdict in verdicts])
    for low, high in pairwise(BANDS):
        if (inside := (low <= ratings) & (ratings < high)).any():
            print(f"rating {low:.2f} to {high:.2f}: {missed[inside].sum()} of {inside.sum()} photos missed")
    if missed.any() and not missed.all():
        lower = (1 + np.sign(ratings[~missed] - ratings[missed, None]).mean()) / 2
        print(f"a missed sheet is rated below a found one in {lower:.0%} of pairs (50% is chance)")


if __name__ == "__main__":
    main()
