"""Whether a verdict holds where there is no test score: the real tuner and looks, on scores whose means are known.

python -m benchmarks.validation_only [COMPARISONS]
"""

import sys
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import runner
from benchmarks.measure import report
from runner.records.folder import Folder, Outcome
from runner.study.plan import Plan
from runner.study.study import Study
from runner.tasks.base import task_of
from runner.training.run import Run

NAMES = ("linear", "cosine", "constant")


@dataclass(frozen=True)
class World:
    mean: Callable[[int, int], float]  # of the candidate with this number, at this rung
    noise: Callable[[np.random.Generator, int], float]  # of one training; its mean is 0


WORLDS = {
    # The best of a noisy candidate's tuning runs looks far better than a steady one's.
    "equals, with unequal noise": World(lambda k, rung: 1, lambda random, k: 0.01 * 3**k * random.standard_normal()),
    "equals, with skewed noise": World(lambda k, rung: 1, lambda random, k: 0.05 * (random.exponential() - 1)),
    "true gaps, and a best rate": World(
        lambda k, rung: 1 + 0.03 * k + 0.02 * (rung - k) ** 2, lambda random, k: 0.04 * random.standard_normal()
    ),
}


class Simulated(Study):
    """It trains nothing. A trial's score is its mean, its seed's luck, which all candidates share, and its own."""

    def __init__(self, plan: Plan, world: World, number: int) -> None:
        super().__init__(Path("nowhere"), plan)
        self.world, self.number = world, number

    def mean(self, trial) -> float:
        return self.world.mean(NAMES.index(trial.tags["candidate"]), int(trial.tags["rung"]))

    def scores(self, trials, label=""):
        return [{"val/loss": self._score(trial)} for trial in trials]

    def run(self, trials, label=""):
        runs = [Run(trial, Folder(self.root)) for trial in trials]
        for run, scores in zip(runs, self.scores(trials), strict=True):
            vars(run)["outcome"] = Outcome("completed", 0, scores)
        return runs

    def _score(self, trial) -> float:
        name = trial.tags["candidate"]
        shared = np.random.default_rng([self.number, trial.seed])
        own = np.random.default_rng([self.number, trial.seed, zlib.crc32(f"{name} {trial.tags['rung']}".encode())])
        return self.mean(trial) + 0.05 * shared.standard_normal() + self.world.noise(own, NAMES.index(name))


def _fit(trial) -> dict:
    return {"val/loss": abs(trial.schedule.peak - 0.05) + trial.schedule(9) + trial.seed}


def planned() -> Plan:
    """A real comparison's plan, with the usual looks at 10, 20 and 40 replicates."""
    settings = {"data": "none", "train": {"steps": 10}, "executor": {"workers": 0}, "tracking": "none", "seeds": 2}
    with tempfile.TemporaryDirectory() as folder:
        plan = runner.compare(model=_fit, schedules=NAMES, folder=folder, **settings).study.plan
    return replace(plan, shared=plan.shared | {"task": plan.shared["task"] | {"seeds": None}})


def measure(plan: Plan, world: World, count: int) -> tuple[float, float]:
    """The shares of comparisons whose intervals all hold, and that call some candidate better than one no worse."""
    held = wrong = 0
    for number in range(count):
        study = Simulated(plan, world, number)
        result = task_of(study).run(study)
        truth = {each.name: study.mean(each.best.trial) for each in result.comparison.candidates}
        pairs = [(pair, truth[pair.behind] - truth[pair.ahead]) for pair in result.comparison.verdict.pairs]
        held += all(pair.low <= gap <= pair.high for pair, gap in pairs)
        wrong += any(pair.verdict == "better" and gap <= 0 for pair, gap in pairs)
    return held / count, wrong / count


if __name__ == "__main__":
    plan, met = planned(), []
    for name, world in WORLDS.items():
        held, wrong = measure(plan, world, int(sys.argv[1]) if sys.argv[1:] else 1000)
        print(name)
        met.append(report("  all intervals hold together", f"{held:.1%}", "required ≥ 93%", held >= 0.93))
        met.append(report("  a false winner", f"{wrong:.1%}", "required ≤ 5%", wrong <= 0.05))
    sys.exit(0 if all(met) else 1)
