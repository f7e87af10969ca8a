"""Whole commands, side by side with an earlier commit's:  python -m benchmarks.releases COMMIT"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.commands import LARGE_COMPARISON, Bench
from benchmarks.measure import at_least

ROUNDS = 5
README_COMPARISON = "task=compare", "task.schedules=[constant,linear,triangular2,one_cycle]", "train.epochs=3"
OPENING = """
import time
began = time.perf_counter()
import runner
assert len(runner.results("stored").table) == 10
print(time.perf_counter() - began)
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


def opening(bench: Bench) -> float:
    """A comparison of 2,800 trials that the same release has stored, in a new process, with its imports."""
    if not (bench.folder / "stored").exists():
        bench.execute([*LARGE_COMPARISON, "train.steps=100", "tracking=none", "hydra.run.dir=stored"])
    return _seconds_printed(bench, OPENING)


def memory(bench: Bench) -> float:
    return bench.large_table().peak_bytes / 1e9


def reading(bench: Bench) -> float:
    lines = (form.format(n=n, x=1 / (n + 3)) for form in OUTPUT for n in range(50_000))
    (bench.folder / "output.txt").write_text("".join(lines))
    return _seconds_printed(bench, READING)


def _seconds_printed(bench: Bench, code: str) -> float:
    environment = os.environ | {"PYTHONPATH": str(bench.source)}
    return float(subprocess.check_output([sys.executable, "-c", code], cwd=bench.folder, env=environment))


def side_by_side(measure: Callable[[Bench], float], earlier: Bench, ours: Bench) -> float:
    """They take turns, to share any noise."""
    rounds = [(measure(earlier), measure(ours)) for _ in range(1 if measure is memory else ROUNDS)]
    before, now = map(statistics.median, zip(*rounds, strict=True))
    print(f"{measure.__name__}, {'GB' if measure is memory else 's'}: {now:.2f}; before {before:.2f}")
    return before / now


TARGETS = {comparison: (1.2, 1.5), sweep: (1.2, 1.5), opening: (1, 5), reading: (1,), memory: (1,)}  # with any aim


def main(commit: str, only: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        source, theirs, ours = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(3))
        archive = subprocess.check_output(["git", "archive", commit, "runner", "conf"])
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        benches = Bench(theirs, source), Bench(ours)
        chosen = [measure for measure in TARGETS if measure.__name__ in only]
        met = [at_least("as good", side_by_side(measure, *benches), *TARGETS[measure]) for measure in chosen]
    return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.releases", description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--only", nargs="+", choices=(names := [each.__name__ for each in TARGETS]), default=names)
    sys.exit(0 if main(**vars(parser.parse_args())) else 1)
