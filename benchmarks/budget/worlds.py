"""Worlds in which any method can train, and whose truth is known. They need NumPy alone, as a peer may."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np

from benchmarks.budget.catalog import GRIDS, STORED

DOUBLINGS = 8  # from the lowest rate to the highest
LENGTHS = (1 / 9, 1 / 3, 1.0)
SLOW_STARTERS_LEAD = 0.07
SLOW_RANKS = (3, 4)  # the two middling candidates of eight take turns as the slow starter
WORST = 2  # in the truth, a run counts as at most so many times the best mean loss, even if it diverged


class Choice(NamedTuple):
    candidate: int
    places: Sequence[float]  # from 0 to 1, for the rate and then for each further setting


@dataclass(frozen=True)
class GridWorld:
    """Losses by candidate, rate, each further setting, length and replicate. A choice gets the nearest training."""

    candidates: Sequence[str]
    val: np.ndarray
    test: np.ndarray

    @classmethod
    def load(cls, name: str) -> Self:
        with np.load(STORED / f"{name}.npz") as stored:
            return cls(GRIDS[name].candidates, stored["val"].astype(float), stored["test"].astype(float))

    @cached_property
    def truths(self) -> np.ndarray:
        """The mean test loss at full length."""
        full = self.test[..., -1, :]
        return np.minimum(full, WORST * full.mean(axis=-1).min()).mean(axis=-1)

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.val.shape[1:-2]

    @property
    def best(self) -> Choice:
        candidate, *cell = np.unravel_index(self.truths.argmin(), self.truths.shape)
        return Choice(int(candidate), np.array(cell) / (np.array(self.sizes) - 1))

    def start(self, random: np.random.Generator) -> list[float]:
        return [random.integers(size) / (size - 1) for size in self.sizes]

    def cell(self, choice: Choice) -> tuple[int, ...]:
        return choice.candidate, *(
            round(place * (size - 1)) for place, size in zip(choice.places, self.sizes, strict=True)
        )

    def losses(self, choice: Choice, length: float, seed: int) -> tuple[float, float]:
        """Seeds are drawn from the replicates with replacement, so their mean is the exact expectation."""
        place = (*self.cell(choice), LENGTHS.index(length), seed % self.val.shape[-1])
        return float(self.val[place]), float(self.test[place])

    def truth(self, choice: Choice) -> float:
        return float(self.truths[self.cell(choice)])

    def expectation(self, choice: Choice) -> float:
        """The mean test loss with no cap. Infinite if any replicate diverged."""
        return float(self.test[self.cell(choice)][-1].mean())

    def with_slow_starter(self, rank: int) -> Self:
        """The candidate of this rank, counted from 0, now finishes ahead of all others, but at full length only."""
        bests = self.truths.min(axis=1)
        candidate = np.argsort(bests)[rank]
        factors = np.ones((*self.val.shape[:3], 1))
        factors[candidate, :, -1] = (1 - SLOW_STARTERS_LEAD) * bests.min() / bests[candidate]
        return replace(self, val=self.val * factors, test=self.test * factors)


class SmoothWorld:
    """Four coupled settings: a bowl at a random place and angle, whose floor moves and rises in a short run.

    The loss rises by 1 to 30% at a quarter of the ranges from the floor. A seed adds 1% to every run, and 0.3% to each.
    """

    candidates = ("linear+adamw",)
    sizes = (None,) * 4  # any value can be trained

    def __init__(self, number: int) -> None:
        random = np.random.default_rng([number, 1])
        self.number, self.best = number, Choice(0, random.uniform(0.15, 0.85, 4))
        rotation = np.linalg.qr(random.normal(size=(4, 4)))[0]
        self._stretch = rotation * 4 * np.sqrt(np.exp(random.uniform(math.log(0.01), math.log(0.3), 4)))
        self._drift = random.normal(0, 0.1, 4)  # of the floor, in a run of a ninth

    def start(self, random: np.random.Generator) -> list[float]:
        return list(random.integers(101, size=4) / 100)

    def cell(self, choice: Choice) -> tuple[int, ...]:
        return tuple(round(place * 1e6) for place in choice.places)

    def losses(self, choice: Choice, length: float, seed: int) -> tuple[float, float]:
        shared = np.random.default_rng([self.number, seed]).normal(0, 0.01, 2)
        own = np.random.default_rng([seed, LENGTHS.index(length), *self.cell(choice)]).normal(0, 0.003, 2)
        val, test = self._mean(choice, length) + shared + own
        return float(val), float(test)

    def truth(self, choice: Choice) -> float:
        return self._mean(choice, 1.0)

    expectation = truth

    def _mean(self, choice: Choice, length: float) -> float:
        floor = self.best.places + self._drift * math.log(length, 1 / 9)
        return float(length**-0.15 * np.sqrt(1 + 2 * (((choice.places - floor) @ self._stretch) ** 2).sum()))


World = GridWorld | SmoothWorld


class Replay:
    """One user's luck: their seeds, and the settings that they start from."""

    def __init__(self, world: World, luck: int | Sequence[int]) -> None:
        self.world, self.random = world, np.random.default_rng(luck)
        self.start = world.start(self.random)
        self._seeds = self.random.integers(2**31, size=1100)
        self.spent = 0.0

    def train(self, choice: Choice, length: float = 1.0, replicate: int = 0) -> tuple[float, float]:
        """The validation loss and the test loss."""
        self.spent += length
        return self.world.losses(choice, length, int(self._seeds[replicate]))

    def regret(self, choice: Choice) -> float:
        """In percent."""
        return 100 * (self.world.truth(choice) / self.world.truth(self.world.best) - 1)


def replay_of(name: str, number: int) -> Replay:
    """`name` is a grid's, with ":slow" after it for a slow starter; or any other, for a series of smooth worlds.

    Every method meets the same luck in the replay of one name and number.
    """
    luck = [zlib.crc32(name.encode()), number]
    if name.removesuffix(":slow") not in GRIDS:
        return Replay(SmoothWorld(luck[0] + number), luck)
    worlds = _worlds_of(name)
    return Replay(worlds[number % len(worlds)], luck)


@cache
def _worlds_of(name: str) -> list[GridWorld]:
    world = GridWorld.load(name.removesuffix(":slow"))
    return [world.with_slow_starter(rank) for rank in SLOW_RANKS] if name.endswith(":slow") else [world]
