"""Trains the projections that turn a triangle's patch into its code, and writes them into the package.

    apt-get install wamerican fonts-liberation2 fonts-dejavu-core fonts-open-sans fonts-ebgaramond fonts-lmodern \\
        fonts-urw-base35 fonts-noto-cjk
    pip install torch scikit-image
    python scripts/train_codes.py

It takes about a quarter of an hour on one core. An index keeps the projections that it was made with.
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
HIDDEN, BATCH = 256, 512
# Each prefix is trained as a code in its own right, so that a key of any length is steady and evenly spread.
# The second number scales agreement to a logit.
PREFIXES = (14, 0.9), (20, 0.7), (codes.KEY_BITS, 0.55), (codes.BITS, 0.2)


def train(on_sheets, in_views, steps):
    net = nn.Sequential(
        nn.Linear(codes.SAMPLES, HIDDEN),
        nn.ReLU(),
        nn.Linear(HIDDEN, codes.BITS, bias=False),
        nn.BatchNorm1d(codes.BITS, affine=False, momentum=0.01),
    )
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps, pct_start=0.05)
    held_out, labels = 5000, torch.arange(BATCH)
    for step in range(steps):
        rows = torch.randint(held_out, len(on_sheets), (BATCH,))
        outputs = net(torch.cat([on_sheets[rows], in_views[rows]]).float())[:, 1:]  # the first bit will be the kind
        first, second = torch.tanh(outputs * (1.5 + 2 * step / steps)).chunk(2)
        loss = sum(
            nn.functional.cross_entropy(first[:, : bits - 1] @ second[:, : bits - 1].T * sharpness, labels)
            for bits, sharpness in PREFIXES
        )
        correlation = outputs.T @ outputs / len(outputs) - torch.eye(codes.BITS - 1)
        loss += (
            0.3 * correlation[: codes.KEY_BITS, : codes.KEY_BITS].square().sum() + 0.003 * correlation.square().sum()
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    net.eval()
    with torch.no_grad():
        first, second = (net(side[:held_out].float())[:, 1:].sign() for side in (on_sheets, in_views))
        flipped = (first != second).float()
        nearest = ((first @ second.T).argmax(1) == torch.arange(held_out)).float().mean()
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
    parser.add_argument("--pairs", type=int, default=500_000)
    parser.add_argument("--steps", type=int, default=14000)
    options = parser.parse_args()
    torch.manual_seed(0)
    model = {}
    for kind in Kind:
        material = map(torch.from_numpy, pairs(kind, options.pairs, np.random.default_rng(kind)))
        for part, values in train(*material, options.steps).items():
            model[f"{kind.name.lower()}_{part}"] = np.ascontiguousarray(values.detach().numpy(), np.float16)
    np.savez(MODEL, **model)


if __name__ == "__main__":
    main()
