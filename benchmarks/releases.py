"""Whole commands, side by side with an earlier commit's:  python -m benchmarks.releases COMMIT"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.commands import Bench
from benchmarks.measure import at_least

ROUNDS = 5
README_COMPARISON = "task=compare", "task.schedules=[constant,linear,triangular2,one_cycle]", "train.epochs=3"
# 4 schedules × 25 tuned settings, each at 25 rates. It stops where training would begin.
PLANNING = """
import gc, tempfile, time, runner
from runner.tasks import Compare

def stop(task, study):
    print(time.process_time() - began)
    raise KeyboardInterrupt

Compare.run = stop
with tempfile.TemporaryDirectory() as folder:
    runner.train("task=preview", folder=folder + "/imports")
    gc.set_threshold(100_000)  # as the command line does
    tune = {"optimizer.momentum": [0, 0.5, 0.8, 0.9, 0.95], "optimizer.weight_decay": [0, 1e-5, 1e-4, 1e-3, 1e-2]}
    began = time.process_time()
    try:
        runner.compare(schedules=["linear", "cosine", "wsd", "one_cycle"], tune=tune, tracking="none", folder=folder)
    except KeyboardInterrupt:
        pass
"""


def comparison(bench: Bench) -> float:
    return bench.cost(["-m", "runner", *README_COMPARISON, "task.seeds=40"], trials=161, steps=111).seconds


def sweep(bench: Bench) -> float:
    return bench.sweep(seeds=8).seconds


def planning(bench: Bench) -> float:
    environment = os.environ | {"PYTHONPATH": str(bench.source)}
    return float(subprocess.check_output([sys.executable, "-c", PLANNING], cwd=bench.folder, env=environment))


def side_by_side(measure: Callable[[Bench], float], earlier: Bench, ours: Bench) -> float:
    """They take turns, to share any noise."""
    rounds = [(measure(earlier), measure(ours)) for _ in range(ROUNDS)]
    before, now = map(statistics.median, zip(*rounds, strict=True))
    print(f"{measure.__name__}, s: {now:.1f}; before {before:.1f}")
    return before / now


def main(commit: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        source, theirs, ours = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(3))
        archive = subprocess.check_output(["git", "archive", commit, "runner", "conf"])
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        benches = Bench(theirs, source), Bench(ours)
        met = [
            at_least("as fast", side_by_side(comparison, *benches), 2, aim=3),
            at_least("as fast", side_by_side(sweep, *benches), 1.15, aim=1.3),
            at_least("as fast", side_by_side(planning, *benches), 10),
        ]
    return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.releases", description=__doc__)
    parser.add_argument("commit")
    sys.exit(0 if main(parser.parse_args().commit) else 1)
