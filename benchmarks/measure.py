"""Timing, and the lines in which figures meet their targets."""

import statistics
import time
from collections.abc import Callable
from typing import TypeAlias

from benchmarks.workloads import REPEATS
from runner.settings import Array

Chunk: TypeAlias = Callable[[], Array]  # takes CHUNK more steps, and returns their losses (CHUNK, K) on the host


def seconds(*works: Callable[[], object], repeats: int = REPEATS) -> list[float]:
    """The median time of each of `works`, after a round to warm up. They take turns, to share any noise."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(1 + repeats):
        for work, own in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            own.append(time.perf_counter() - start)
    return [statistics.median(own[1:]) for own in times]


class Learner:
    """A chunk that keeps its losses, since the speed of a contender that does not learn means nothing."""

    def __init__(self, chunk: Chunk) -> None:
        self.chunk, self.losses = chunk, []

    def __call__(self) -> None:
        self.losses.append(self.chunk())
        if len(self.losses) > REPEATS and not (self.losses[-1].mean(axis=0) < self.losses[0].mean(axis=0)).all():
            raise RuntimeError(f"the loss did not fall in {self.chunk.__qualname__}")


def speed(chunk: Chunk) -> float:
    """Trial-steps a second."""
    (elapsed,) = seconds(learner := Learner(chunk))
    return learner.losses[0].size / elapsed


def report(what: str, figure: str, target: str, met: bool) -> bool:
    print(f"{what:<58}{figure:>10}   {target:<18}{'met' if met else 'MISSED'}", flush=True)
    return met


def at_least(what: str, ratio: float, required: float, aim: float | None = None) -> bool:
    if aim:
        what += f" (aim {aim:g}×: {'met' if ratio >= aim else 'missed'})"
    return report(f"  {what}", f"{ratio:.2f}×", f"required ≥ {required:g}×", ratio >= required)


def at_most(what: str, ratio: float, required: float, aim: float | None = None) -> bool:
    if aim:
        what += f" (aim {aim:g}×: {'met' if ratio <= aim else 'missed'})"
    return report(f"  {what}", f"{ratio:.2f}×", f"required ≤ {required:g}×", ratio <= required)
