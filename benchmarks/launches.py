"""The kernels that the real CuPy launches for a step, beside its matrix products. They are counted on a null card."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from benchmarks import null_card
from benchmarks.measure import report
from benchmarks.workloads import FUSED, WORKLOADS, Workload
from runner.backends import CuPyBackend
from runner.models import RBM

SMALL, GPU = WORKLOADS["small"], CuPyBackend()


class Count(NamedTuple):
    what: str
    kernels: float
    required: int
    aim: int


def run() -> Iterator[bool]:
    print("Kernels on a GPU")
    for what, kernels, required, aim in counts():
        what = f"  {what} (aim {aim}: {'met' if kernels <= aim else 'missed'})"
        yield report(what, f"{kernels:g}", f"required ≤ {required}", kernels <= required)


def counts() -> list[Count]:
    found = []
    for name, optimizer in FUSED.items():
        for what, each in (name, optimizer), (f"{name}, clipped", replace(optimizer, clip_norm=1.0)):
            found.append(Count(what, _of_a_step(SMALL._replace(optimizer=each)), 14, 8))
    wide = WORKLOADS["wide"]._replace(optimizer=replace(FUSED["adamw"], clip_norm=1.0))
    return [
        *found,
        Count("adamw, clipped, MLP 784-256-10", _of_a_step(wide), 14, 8),
        Count("an RBM's step", _of_a_step(SMALL._replace(model=RBM())), 16, 10),
        Count("a persistent RBM's step", _of_a_step(SMALL._replace(model=RBM(persistent=True))), 16, 10),
        Count("an AIS temperature", _for_each(_anneal) / 2, 16, 6),  # it is passed forwards, and then in reverse
    ]


def _of_a_step(workload: Workload) -> float:
    return _for_each(lambda steps: workload.cohort(GPU, 2).advance(steps))


def _anneal(temperatures: int) -> None:
    SMALL._replace(model=RBM(hidden=32, ais_temperatures=temperatures)).cohort(GPU, 2).final_scores()


def _for_each(work: Callable[[int], object]) -> float:
    """The kernels that each further unit of work adds."""
    card, totals = null_card.install(), []
    for units in 10, 20:
        card.kernels.clear()
        with GPU.active():
            work(units)
        totals.append(len(card.kernels))
    return (totals[1] - totals[0]) / 10
