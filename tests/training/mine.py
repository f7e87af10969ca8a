"""A user's functions, which the tests copy into their projects. Each call leaves a line in calls.txt."""

import os
import signal
import time
from pathlib import Path

import numpy as np

BEST = 0.2


def fit(trial):
    settings, rates = trial.config["model"]["settings"], trial.schedule.values
    share = os.environ["OMP_NUM_THREADS"], os.environ.get("CUDA_VISIBLE_DEVICES")
    with Path("calls.txt").open("a") as calls:
        calls.write(f"{trial.seed} {rates.sum()} {settings} {share[0]} {share[1]}\n")
    if Path(f"raise-{trial.seed}").exists():
        raise OSError("on purpose")
    if Path(f"crash-{trial.seed}").exists() or Path(f"crash-at-{rates.max():g}").exists():
        os.kill(os.getpid(), signal.SIGKILL)
    while Path(f"hold-{trial.seed}").exists():
        trial.log(0, {"held": 1})
        time.sleep(0.05)
    for step in (3, 1, 2):
        trial.log(step, {"train/loss": 1 / step})
    (trial.folder / "mine.txt").write_text("kept")
    loss = np.log2(trial.schedule.peak / BEST) ** 2 + abs(settings.get("width", 2) - 2) + rates[-1] / rates[0]
    random, rows = np.random.default_rng(trial.seed), len(trial.data.test) if trial.data else 50
    return {"val/loss": loss + random.random() / 100, "test/loss": loss + random.random(rows) * (1 + rates[-1])}
