"""A stored grid as a world in which any method can train, and whose truth is known."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

STORED = Path(__file__).with_name("stored")
LENGTHS = (Fraction(1, 9), Fraction(1, 3), Fraction(1))
SLOW_STARTERS_LEAD = 0.07
WORST = 2  # in the truth, a run counts as at most so many times the best mean loss, even if it diverged


class Choice(NamedTuple):
    candidate: int
    rate: int  # its place among the grid's rates


@dataclass(frozen=True)
class World:
    """Losses by candidate, rate, length and stored replicate."""

    val: np.ndarray
    test: np.ndarray

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as grid:
            return cls(grid["val"].astype(float), grid["test"].astype(float))

    @cached_property
    def truth(self) -> np.ndarray:
        """The mean test loss at full length, by candidate and rate."""
        full = self.test[:, :, -1]
        return np.minimum(full, WORST * full.mean(axis=-1).min()).mean(axis=-1)

    def regret(self, choice: Choice) -> float:
        return float(self.truth[choice] / self.truth.min() - 1)

    def with_slow_starter(self, rank: int) -> Self:
        """The candidate of this rank, counted from 0, now finishes ahead of all others, but at full length only."""
        bests = self.truth.min(axis=1)
        candidate = np.argsort(bests)[rank]
        factors = np.ones((*self.val.shape[:3], 1))
        factors[candidate, :, -1] = (1 - SLOW_STARTERS_LEAD) * bests.min() / bests[candidate]
        return type(self)(self.val * factors, self.test * factors)


class Replay:
    """One user's luck: the stored replicate that each of their seeds gives, and the rate that they start from.

    Seeds are drawn with replacement, so the mean over the stored replicates is their exact expectation.
    """

    def __init__(self, world: World, number: int) -> None:
        self.world, self.random = world, np.random.default_rng(number)
        self.candidates, self.rates, _, stored = world.val.shape
        self.start = int(self.random.integers(self.rates))
        self._replicates = self.random.integers(stored, size=1100)
        self.spent = Fraction(0)

    def train(self, choice: Choice, length: Fraction, seed: int = 0) -> tuple[float, float]:
        """The validation loss and the test loss."""
        self.spent += length
        place = (*choice, LENGTHS.index(length), self._replicates[seed])
        return float(self.world.val[place]), float(self.world.test[place])


class ReplayOfEquals(Replay):
    """Every candidate is the world's best one, on seeds of its own. At full length the rate makes no difference."""

    def train(self, choice: Choice, length: Fraction, seed: int = 0) -> tuple[float, float]:
        candidate, rate = np.unravel_index(self.world.truth.argmin(), self.world.truth.shape)
        own_seed = int(self.random.integers(len(self._replicates)))
        return super().train(Choice(candidate, rate if length == 1 else choice.rate), length, own_seed)
