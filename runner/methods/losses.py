"""A model of the validation loss of every recipe, at any length and on any seed: a Gaussian process on warped losses.

    warped loss = recipe's effect + setting's own effect + seed's luck + an offset for each seed and length

The offset is large, so only differences between runs of one seed and length count.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from runner.methods.gaussian import Observed, matern
from runner.methods.history import Training
from runner.methods.space import Space
from runner.settings import Array

# Standard deviations, in warped losses.
JOINT = 1.0  # of what the keys do together
ALONE = 0.5  # of what each does alone
RATE_ALONE = 0.7
TREND = 1.0  # of a slow change with the rate, so that what is bad is not expected to get better further out
LUCK = 0.25  # of a seed's effect that similar recipes share
WHITE = 0.15  # of its effect on one run
OFFSET = 2.0  # of its effect on all runs of one length
OWN = 0.2  # of a setting's effect at one length, such as a slow starter's

MEAN = 1.5  # the warped loss that is expected far from every run, where the best run's is 0
BY_LENGTH = 0.25  # minus the log of the correlation between a full run and a ninth of one
SCALES = 2.0 ** np.arange(-11, 0.1, 0.5)  # of the warp, as shares of the widest gap
WORST_GAP = 1.5
DIVERGED = 2.5  # the least warped loss that a divergence counts as

# Each of the model's factors is 1, unless one of these explains the losses better by DOUBT times its squared log.
NOISES, WEIGHTS, BY_LENGTHS, OWNS = (0.25, 0.5, 2.0), (0.25, 3.0), (0.3, 3.0), (3.0, 6.0)
DOUBT = 0.5


class Runs(NamedTuple):
    points: Array
    shares: Array
    replicates: Array

    @classmethod
    def of(cls, points: Array, share: float | Array = 1.0, replicate: int = -1) -> "Runs":
        """The replicate −1 stands for the mean over all seeds."""
        return cls(points, np.broadcast_to(share, len(points)), np.full(len(points), replicate))

    def at(self, rows: Array) -> "Runs":
        return Runs(*(each[rows] for each in self))

    def then(self, others: "Runs") -> "Runs":
        return Runs(*(np.concatenate(both) for both in zip(self, others, strict=True)))

    @property
    def shortness(self) -> Array:
        """0 at full length, and 1 at a ninth of it."""
        return np.asarray(-np.log(self.shares) / math.log(9))


class Pairs:
    """How each of n runs stands to each of m, which lie at these coordinates."""

    def __init__(self, first: Runs, second: Runs, ones: Sequence[Array], others: Sequence[Array]) -> None:
        cdist = scipy.spatial.distance.cdist
        self.distances = np.array([cdist(*both, "sqeuclidean") for both in zip(ones, others, strict=True)])  # by key
        self.lengths_apart = np.abs(np.subtract.outer(first.shortness, second.shortness))
        self.same_length = self.lengths_apart == 0
        self.same_setting = np.equal.outer(first.points[:, 0], second.points[:, 0])
        self.same_seed = np.equal.outer(first.replicates, second.replicates) & (second.replicates >= 0)
        self.same_point = self.same_setting & ~self.distances.any(axis=0)
        distances = self.distances
        self.along = functools.cache(lambda key, weight: matern(weight * distances[key]))  # one key's correlation


def covariance(pairs: Pairs, factors: Array) -> Array:
    """Of the warped losses, before any is known. `factors` scale the luck, each key, the length and the own effect."""
    noise, *weights, by_length, own = factors
    joint = matern(np.einsum("k,knm->nm", weights, pairs.distances))
    rate, *others = (pairs.along(key, weight) for key, weight in enumerate(weights))
    shared = JOINT**2 * joint + RATE_ALONE**2 * rate + ALONE**2 * sum(others) + TREND**2 * pairs.along(0, 1 / 16)
    total = shared * np.exp(-BY_LENGTH * by_length * pairs.lengths_apart)
    total += (OWN * own) ** 2 * (pairs.same_setting & pairs.same_length)
    if pairs.same_seed.any():
        luck = LUCK**2 * joint * np.exp2(-pairs.lengths_apart) + WHITE**2 * (pairs.same_point & pairs.same_length)
        total += pairs.same_seed * (noise**2 * luck + OFFSET**2 * pairs.same_length)
    return np.asarray(total)


def warped(losses: Array, groups: Array) -> tuple[Array, Array]:
    """For each of `SCALES`: a column of warped losses, and the log of the warp's Jacobian up to a constant.

    A gap is log(loss / best) within a group, with a wider unit where the best is near 0 and so tells of no scale. Its
    warp is asinh(gap / scale), which keeps small gaps apart and large ones from mattering much.
    """
    completed = np.isfinite(losses)
    gaps = np.zeros(len(losses))
    for group in np.unique(groups[completed]):
        own = completed & (groups == group)
        best = losses[own].min()
        unit = max(abs(best), np.median(losses[own] - best) / 3) or 1.0
        gaps[own] = np.minimum(np.log1p((losses[own] - best) / unit), WORST_GAP)
    scales = SCALES * (gaps.max() or 1.0)
    ratios = gaps[:, None] / scales
    values = np.arcsinh(ratios)
    values[~completed] = np.maximum(values.max(axis=0), DIVERGED)
    return values - MEAN, -np.log(scales * np.hypot(1, ratios[gaps > 0])).sum(axis=0)


class LossModel:
    """Fitted to tuning trainings, of which at least one completed."""

    def __init__(self, space: Space, trainings: Sequence[Training]) -> None:
        self.space = space
        orders = [each.order for each in trainings]
        shares, replicates = np.array([(order.share, order.replicate) for order in orders]).T
        self.runs = Runs(space.points(orders), shares, replicates)
        losses = np.array([each.loss for each in trainings])
        doubts = np.diag(np.where(np.isfinite(losses), 1e-8, 1.0))  # a divergence says little of how bad
        pairs = self._pairs(self.runs, self.runs)
        values, jacobians = warped(losses, (pairs.same_seed & pairs.same_length).argmax(axis=0))

        def evidence(factors: Array) -> Array:
            observed = Observed(covariance(pairs, factors) + doubts)
            return np.asarray(observed.log_density(values) + jacobians - DOUBT * (np.log(factors) ** 2).sum())

        choices = [NOISES, *[WEIGHTS] * len(space.keys), BY_LENGTHS, OWNS]
        self.factors = np.ones(len(choices))
        best = evidence(self.factors)
        for place, alternatives in enumerate(choices):
            for factor in alternatives:
                factors = self.factors.copy()
                factors[place] = factor
                if (found := evidence(factors)).max() > best.max():
                    self.factors, best = factors, found
        self._observed = Observed(covariance(pairs, self.factors) + doubts)
        self._white = self._observed.whiten(values[:, best.argmax()])

    def means(self, points: Array) -> Array:
        """At full length, over all seeds."""
        return np.asarray(self._white @ self._whitened(Runs.of(points)))

    def means_at(self, coordinates: Sequence[Array]) -> Array:
        """Likewise for any coordinates, even of no setting. So it leaves out the settings' own effects."""
        nowhere = Runs.of(np.full((len(coordinates[0]), 1), -1))
        pairs = Pairs(self.runs, nowhere, self._coordinates(self.runs), coordinates)
        return np.asarray(self._white @ self._observed.whiten(covariance(pairs, self.factors)))

    def covariance(self, runs: Runs) -> Array:
        """Of their warped losses, given the trainings."""
        white = self._whitened(runs)
        return np.asarray(self._between(runs, runs) - white.T @ white)

    def gap_deviations(self, points: Array, leaders: Array) -> Array:
        """The standard deviation of each point's gap to another, whose place is in `leaders`."""
        distinct, row = np.unique(leaders, return_inverse=True)
        white = self._whitened(Runs.of(points))
        prior = self._between(Runs.of(points[distinct]), Runs.of(points))
        variances = 2 * (prior[row, leaders] - prior[row, np.arange(len(points))])
        return np.asarray(np.sqrt(np.maximum(variances - ((white - white[:, leaders]) ** 2).sum(axis=0), 0)))

    def closeness(self, first: Array, second: Array) -> Array:
        """Of each point to each other: from 1 if they are the same, down to 0 within a few steps."""
        return matern(4 * self._pairs(Runs.of(first), Runs.of(second)).distances.sum(axis=0))

    def _whitened(self, runs: Runs) -> Array:
        return self._observed.whiten(self._between(self.runs, runs))

    def _between(self, first: Runs, second: Runs) -> Array:
        return covariance(self._pairs(first, second), self.factors)

    def _pairs(self, first: Runs, second: Runs) -> Pairs:
        return Pairs(first, second, self._coordinates(first), self._coordinates(second))

    def _coordinates(self, runs: Runs) -> list[Array]:
        return self.space.coordinates(runs.points, runs.shortness)
