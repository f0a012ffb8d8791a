"""Trains the projections that turn a triangle's patch into its code, and writes them into the package.

    apt-get install wamerican fonts-liberation2 fonts-dejavu-core fonts-open-sans fonts-ebgaramond fonts-lmodern \\
        fonts-urw-base35 fonts-noto-cjk
    pip install torch scikit-image
    python scripts/train_codes.py

It takes about half an hour on one core. An index keeps the projections that it was made with.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn
from training_material import pairs

from snapspot.vision import codes
from snapspot.vision.codes import Kind

MODEL = Path(codes.__file__).with_name("codes.npz")
HIDDEN = {Kind.WORDS: 384, Kind.PEAKS: 256}
# A batch holds few styles, as a book does, so that no bit is spent on telling one font from another.
BATCH, STYLES_A_BATCH, PAIRS_A_STYLE = 512, 4, 2048
# Each prefix is trained as a code in its own right, so that a key of any length is steady and evenly spread.
# The second number scales agreement to a logit.
PREFIXES = (14, 0.7), (20, 0.58), (codes.KEY_BITS, 0.5), (codes.BITS, 0.2)
HANDICAP = 3
"""Taken from the true pair's logit, as if it had e^3 times as many rivals as the batch holds."""


def train(material, hidden, steps):
    """`material` is indexed by style, sheet or view, pair and sample. The first two styles are held out."""
    net = nn.Sequential(
        nn.Linear(material.shape[-1], hidden),
        nn.ReLU(),
        nn.Linear(hidden, codes.BITS, bias=False),
        nn.BatchNorm1d(codes.BITS, affine=False, momentum=0.002),
    )
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps, pct_start=0.05)
    labels, handicaps, each = torch.arange(BATCH), -HANDICAP * torch.eye(BATCH), BATCH // STYLES_A_BATCH
    for step in range(steps):
        styles = torch.randint(2, len(material), (STYLES_A_BATCH,)).repeat_interleave(each)
        rows = torch.cat([torch.randperm(PAIRS_A_STYLE)[:each] for _ in range(STYLES_A_BATCH)])
        samples = torch.cat([material[styles, 0, rows], material[styles, 1, rows]]).float()
        outputs = net(samples)[:, 1:]  # the first bit will be the kind
        first, second = torch.tanh(outputs * (1.5 + 2 * step / steps)).chunk(2)
        loss = sum(
            nn.functional.cross_entropy(
                torch.addmm(handicaps, first[:, : bits - 1] * sharpness, second[:, : bits - 1].T), labels
            )
            for bits, sharpness in PREFIXES
        )
        correlation = (outputs.T @ outputs / len(outputs) - torch.eye(codes.BITS - 1)).square()
        loss += 0.06 * correlation[: codes.KEY_BITS, : codes.KEY_BITS].sum() + 0.003 * correlation.sum()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    net.eval()
    with torch.no_grad():
        first, second = (net(material[:2, side].flatten(0, 1).float())[:, 1:].sign() for side in range(2))
        flipped = (first != second).float()
        nearest = ((first @ second.T).argmax(1) == torch.arange(len(first))).float().mean()
        print(
            f"bits flipped {flipped.mean():.3f}, in keys {flipped[:, :18].mean():.3f}; nearest is right {nearest:.3f}"
        )
        spread = (net[3].running_var + net[3].eps).sqrt()
        return {
            "hidden": net[0].weight.T,
            "hidden_bias": net[0].bias,
            "output": net[2].weight.T / spread,
            "output_bias": -net[3].running_mean / spread,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--styles", type=int, default=500, help=f"of {PAIRS_A_STYLE} pairs each")
    parser.add_argument("--steps", type=int, default=14000)
    parser.add_argument("--only", choices=[kind.name.lower() for kind in Kind], help="keep the other projection")
    options = parser.parse_args()
    model = dict(np.load(MODEL)) if options.only else {}
    for kind in [Kind[options.only.upper()]] if options.only else Kind:
        torch.manual_seed(0)
        rng = np.random.default_rng(kind)
        material = torch.from_numpy(np.array([pairs(kind, PAIRS_A_STYLE, rng) for _ in range(options.styles)]))
        for part, values in train(material, HIDDEN[kind], options.steps).items():
            model[f"{kind.name.lower()}_{part}"] = np.ascontiguousarray(values.detach().numpy(), np.float16)
    np.savez(MODEL, **model)


if __name__ == "__main__":
    main()
