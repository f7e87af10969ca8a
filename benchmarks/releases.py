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
# Of each kind, 50,000 lines: scores, a dict as Transformers prints it, Lightning's bar, a plain bar, and prose.
OUTPUT = (
    "step={n} val/loss={x:.4f}\n",
    "{{'loss': {x:.4f}, 'grad_norm': {x}, 'learning_rate': {x}, 'epoch': 1.0}}\n",
    "Epoch 1:  50%|#####     | {n}/50000 [00:01<00:02, {x:.2f}it/s, v_num=0, train_loss={x:.3f}]\r",
    " 50%|#####     | {n}/50000 [00:01<00:02, {x:.2f}it/s]\r",
    "Loading shard {n} from data/shards/{n}.tar\n",
)
READING = """
import tempfile, time, runner

for command in ["echo", "val/loss=1"], ["cat", "output.txt"]:
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        runner.train(model=runner.Command(command), executor={"workers": 0}, tracking="none", folder=folder)
print(time.process_time() - began)
"""


def comparison(bench: Bench) -> float:
    return bench.cost(["-m", "runner", *README_COMPARISON, "task.seeds=40"], trials=161, steps=111).seconds


def sweep(bench: Bench) -> float:
    return bench.sweep(seeds=8).seconds


def planning(bench: Bench) -> float:
    return _seconds_printed(bench, PLANNING)


def reading(bench: Bench) -> float:
    lines = (form.format(n=n, x=1 / (n + 3)) for form in OUTPUT for n in range(50_000))
    (bench.folder / "output.txt").write_text("".join(lines))
    return _seconds_printed(bench, READING)


def _seconds_printed(bench: Bench, code: str) -> float:
    environment = os.environ | {"PYTHONPATH": str(bench.source)}
    return float(subprocess.check_output([sys.executable, "-c", code], cwd=bench.folder, env=environment))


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
            at_least("as fast", side_by_side(reading, *benches), 1),
        ]
    return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.releases", description=__doc__)
    parser.add_argument("commit")
    sys.exit(0 if main(parser.parse_args().commit) else 1)
