"""A model of the validation loss of every recipe, at any length and on any seed: a Gaussian process on warped losses.

    warped loss = recipe's effect + setting's own effect + seed's luck + an offset for each seed and length

The offset is large, so only differences between runs of one seed and length count.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from runner.methods.gaussian import Observed, matern
from runner.methods.history import Training
from runner.methods.space import Space
from runner.settings import Array

# Standard deviations, in warped losses.
JOINT = 1.0  # of what the keys do together
ALONE = 0.5  # of what each does alone
RATE_ALONE = 0.8
TREND = 1.0  # of a slow change with the rate, so that what is bad is not expected to get better further out
LUCK = 0.25  # of a seed's effect that similar recipes share
WHITE = 0.2  # of its effect on one run
OFFSET = 2.0  # of its effect on all runs of one length
OWN = 0.2  # of a setting's effect at one length, such as a slow starter's

MEAN = 2.0
BY_LENGTH = 0.35  # minus the log of the correlation between a full run and a ninth of one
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


class Pairs(NamedTuple):
    """How each of n runs stands to each of m."""

    distances: Array  # squared, by key: (keys, n, m)
    lengths_apart: Array
    same_setting: Array
    same_point: Array
    same_seed: Array


def covariance(pairs: Pairs, factors: Array) -> Array:
    """Of the warped losses, before any is known. `factors` scale the luck, each key, the length and the own effect."""
    noise, *weights, by_length, own = factors
    distances = pairs.distances * np.array(weights)[:, None, None]
    alone, joint = matern(distances), matern(distances.sum(axis=0))
    shared = JOINT**2 * joint + RATE_ALONE**2 * alone[0] + ALONE**2 * alone[1:].sum(axis=0)
    if TREND:
        shared += TREND**2 * matern(pairs.distances[0] / 16)
    same_length = pairs.lengths_apart == 0
    total = shared * np.exp(-BY_LENGTH * by_length * pairs.lengths_apart)
    total += (OWN * own) ** 2 * (pairs.same_setting & same_length)
    if pairs.same_seed.any():
        luck = LUCK**2 * joint * 0.5**pairs.lengths_apart + WHITE**2 * (pairs.same_point & same_length)
        total += pairs.same_seed * (noise**2 * luck + OFFSET**2 * same_length)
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
        self._doubts = np.where(np.isfinite(losses), 1e-8, 1.0)  # a divergence says little of how bad
        pairs = self._pairs(self.runs, self.runs)
        values, jacobians = warped(losses, (pairs.same_seed & (pairs.lengths_apart == 0)).argmax(axis=0))

        def evidence(factors: Array) -> Array:
            observed = Observed(covariance(pairs, factors) + np.diag(self._doubts))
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
        self._observed = Observed(covariance(pairs, self.factors) + np.diag(self._doubts))
        self._white = self._observed.whiten(values[:, best.argmax()])

    def means(self, points: Array) -> Array:
        """At full length, over all seeds."""
        return np.asarray(self._white @ self._whitened(Runs.of(points)))

    def means_at(self, coordinates: Sequence[Array]) -> Array:
        """Likewise for any coordinates, even of no setting. So it leaves out the settings' own effects."""
        distances = _distances(self.space.coordinates(self.runs.points, self.runs.shortness), coordinates)
        never = np.zeros(distances.shape[1:], bool)
        pairs = Pairs(distances, self.runs.shortness[:, None] + never, never, never, never)
        return np.asarray(self._white @ self._observed.whiten(covariance(pairs, self.factors)))

    def covariance(self, runs: Runs) -> Array:
        """Of their warped losses, given the trainings."""
        white = self._whitened(runs)
        return np.asarray(self._between(runs, runs) - white.T @ white)

    def gap_deviations(self, points: Array, leaders: Array) -> Array:
        """The standard deviation of each point's gap to another, whose place is in `leaders`."""
        distinct, row = np.unique(leaders, return_inverse=True)
        white, prior = self._whitened(Runs.of(points)), self._between(Runs.of(points[distinct]), Runs.of(points))
        variances = 2 * (prior[row, leaders] - prior[row, np.arange(len(points))])
        return np.asarray(np.sqrt(np.maximum(variances - ((white - white[:, leaders]) ** 2).sum(axis=0), 0)))

    def closeness(self, first: Array, second: Array) -> Array:
        return matern(4 * self._pairs(Runs.of(first), Runs.of(second)).distances.sum(axis=0))

    def _whitened(self, runs: Runs) -> Array:
        return self._observed.whiten(self._between(self.runs, runs))

    def _between(self, first: Runs, second: Runs) -> Array:
        return covariance(self._pairs(first, second), self.factors)

    def _pairs(self, first: Runs, second: Runs) -> Pairs:
        ones, others = (self.space.coordinates(each.points, each.shortness) for each in (first, second))
        return Pairs(
            _distances(ones, others),
            np.abs(np.subtract.outer(first.shortness, second.shortness)),
            np.equal.outer(first.points[:, 0], second.points[:, 0]),
            cdist(first.points, second.points) == 0,
            np.equal.outer(first.replicates, second.replicates) & (second.replicates >= 0),
        )


def _distances(ones: Sequence[Array], others: Sequence[Array]) -> Array:
    return np.array([cdist(one, other, "sqeuclidean") for one, other in zip(ones, others, strict=True)])
