"""The script of the stored comparison: a noisy bowl, whose floor depends on the schedule."""

import math
import random
import sys
from pathlib import Path

rate, schedule, seed, steps, out = sys.argv[1:]
floor = {"cosine": 0.2, "linear": 0.3}[schedule] + 0.02 * math.log(float(rate) / 0.04) ** 2
for step in range(int(steps) // 4, int(steps) + 1, int(steps) // 4):
    print(f"step={step} val_loss={floor + 1 / step + random.Random(seed + schedule).gauss(0, 0.01):.5f}")
Path(out, "model.txt").write_text("The script wrote this.\n")
