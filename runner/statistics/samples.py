"""What is known of one candidate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from runner.settings import Array


class RowScores(NamedTuple):
    """One replicate's test rows. Rows of one unit, such as a patient, may depend on each other. Units do not."""

    values: Array  # the score of each row
    units: Array  # the number of each row's unit


@dataclass(frozen=True)
class Sample:
    """A candidate's test scores. A gain is a score that is signed so that more is better."""

    name: str
    gains: Array  # one for each replicate; NaN where it diverged
    rows: Sequence[RowScores | None] = ()  # each replicate's gains row by row, where they are known
    fingerprints: Sequence[object] = ()  # one for each replicate, equal for two candidates only if their runs are
    estimator_gap: float = 0.0  # where the score is itself estimated from both sides, how far apart those lie
    optimism: float = 0.0  # where its setting was picked from several, how much higher the best of them may score

    @cached_property
    def completed(self) -> Array:
        """The gains of the replicates that did not diverge."""
        return np.asarray(self.gains[~np.isnan(self.gains)])

    @cached_property
    def diverged(self) -> int:
        return len(self.gains) - len(self.completed)

    @cached_property
    def mean(self) -> float:
        """Of the replicates that completed."""
        return float(self.completed.mean()) if len(self.completed) else math.nan

    @cached_property
    def variance(self) -> float:
        """The sample variance of the replicates that completed, of which there must be two."""
        return float(self.completed.var(ddof=1))

    @cached_property
    def scale(self) -> float:
        """The size of its largest score."""
        return float(np.abs(self.completed).max(initial=0))

    def first(self, count: int) -> Self:
        """The sample as it was after `count` replicates."""
        if count >= len(self.gains):
            return self
        return replace(self, gains=self.gains[:count], rows=self.rows[:count], fingerprints=self.fingerprints[:count])
