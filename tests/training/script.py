"""A user's script, which the tests copy into their projects. Its best rate is 0.2, and calls.txt lists its runs."""

import argparse
import math
import random
from pathlib import Path

GAPS = {"linear": 0.0, "cosine": 0.1}

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--sched", default="linear")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--steps", type=int, default=3)
parser.add_argument("--width", type=int, default=2)
args = parser.parse_args()

with Path("calls.txt").open("a") as calls:
    calls.write(f"{args.sched} {args.lr} {args.seed} {args.steps} {args.width}\n")
noise = random.Random(f"{args.seed} {args.sched}").random() / 100
loss = 1 + math.log2(args.lr / 0.2) ** 2 + GAPS.get(args.sched, 0) + abs(args.width - 2) + noise
for step in range(3):
    print({"step": step, "loss": loss + 1 / (1 + step)})
print(f"eval_loss = {loss}")
