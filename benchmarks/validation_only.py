"""Whether a verdict holds where there is no test score: the real tuner and looks, on scores whose means are known.

python -m benchmarks.validation_only [COMPARISONS]
"""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks.measure import report
from runner.methods.grid import Grid
from runner.methods.history import RATE, History, Judge, Order, Range, Setting, Training
from runner.methods.looks import take_look, verdict_at
from runner.statistics.samples import Sample
from runner.statistics.verdict import Verdict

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


def compare(world: World, number: int) -> tuple[Verdict, dict[str, float]]:
    """The usual method and looks, with nothing trained. It gives the verdict, and the true mean of what was tested."""
    settings = [Setting(name, {RATE: Range(2**-9, 2**9, 1.0)}) for name in NAMES]
    history, method = History(settings, has_test_score=False), Grid(climbs=True)

    def samples() -> list[Sample]:
        return [Sample(name, np.array([-each.loss for each in history.tests(name)])) for name in NAMES]

    while asked := method.next(history, math.inf, 1):
        if isinstance(asked, Judge):
            history.looks.append(take_look(history, asked, samples(), None))
        else:
            history.trainings += [Training(order, "completed", _loss(world, number, order)) for order in asked]
    truth = {name: world.mean(order.setting, _rung(order)) for name, order in method.best(history).items()}
    return verdict_at(history.looks, samples(), None, None), truth


def _rung(order: Order) -> int:
    return round(math.log2(order.numbers[RATE]))


def _loss(world: World, number: int, order: Order) -> float:
    """Its mean, its seed's luck, which all candidates share, and its own."""
    shared = np.random.default_rng([number, order.replicate])
    own = np.random.default_rng([number, order.replicate, 1 + order.setting, 100 + _rung(order)])
    return world.mean(order.setting, _rung(order)) + 0.05 * shared.standard_normal() + world.noise(own, order.setting)


def measure(world: World, count: int) -> tuple[float, float]:
    """The shares of comparisons whose intervals all hold, and that call some candidate better than one no worse."""
    held = wrong = 0
    for number in range(count):
        verdict, truth = compare(world, number)
        pairs = [(pair, truth[pair.behind] - truth[pair.ahead]) for pair in verdict.pairs]
        held += all(pair.low <= gap <= pair.high for pair, gap in pairs)
        wrong += any(pair.verdict == "better" and gap <= 0 for pair, gap in pairs)
    return held / count, wrong / count


if __name__ == "__main__":
    met = []
    for name, world in WORLDS.items():
        held, wrong = measure(world, int(sys.argv[1]) if sys.argv[1:] else 1000)
        print(name)
        met.append(report("  all intervals hold together", f"{held:.1%}", "required ≥ 93%", held >= 0.93))
        met.append(report("  a false winner", f"{wrong:.1%}", "required ≤ 5%", wrong <= 0.05))
    sys.exit(0 if all(met) else 1)
