"""The variance of the mean difference between two candidates, over replicates that share their test rows.

Replicates are not independent: they test on the same finite data, so the usual s² / J shrinks to nothing as they are
added, though the data may favour one candidate by luck. Bengio and Grandvalet (2004), "No unbiased estimator of the
variance of K-fold cross-validation", show the trouble. We add a term for the rows, as in Bayle, Bayle, Janson and
Mackey (2020), "Cross-validation confidence intervals for test error", and cluster it by unit.

    J        the number of replicates
    d_ji     the difference between the candidates in test row i of replicate j, which has n_j rows
    d_j, d   the mean of those in replicate j; the mean of the d_j
    s²       the sample variance of the d_j
    U        the number of units (rows, or groups of rows) that any replicate tested

    variance = rows term + runs term
    runs term = max(s² − w, 0) / J

The rows term is the luck of which units were sampled. The runs term is the luck of seeds, training rows and tuning.
Part of s² comes from each replicate having other test rows. The rows term holds that part, w, so it is taken out.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from runner.settings import Array
from runner.statistics.samples import RowScores


@dataclass(frozen=True)
class Variance:
    """The variance of a mean difference, split by what would lower it."""

    floor: float  # only more data lowers this part
    reducible: float  # this part shrinks in proportion as replicates are added
    replicates: float
    units: float = math.inf

    def deviation(self, replicates: float | Array) -> Array:
        """The standard error that so many replicates would give."""
        return np.sqrt(self.floor + self.reducible * self.replicates / replicates)


class _Tested(NamedTuple):
    """The units of one replicate."""

    units: Array  # each once, numbered from 0 to U − 1
    unit_of_row: Array  # for each row, a place in `units`


def paired_variance(means: Array, rows: Sequence[RowScores] = ()) -> Variance:
    """From the d_j and, where they are known, the d_ji. Without those it is s² / J."""
    replicates = len(means)
    between = float(means.var(ddof=1))
    units, tested = _numbered(tuple(each.units.astype(np.int64).tobytes() for each in rows))
    if units < 2:
        return Variance(0.0, between / replicates, replicates)
    rows_term, floor = _rows_term(rows, tested, units)
    runs_term = max(between - _explained_by_rows(rows, tested), 0) / replicates
    return Variance(floor, rows_term + runs_term - floor, replicates, units)


@functools.lru_cache(maxsize=3)
def _numbered(replicates: tuple[bytes, ...]) -> tuple[int, list[_Tested]]:
    """U, and what each replicate tested. Sorting the units is most of a pair's cost, and all pairs have the same."""
    each = [np.unique(np.frombuffer(units, np.int64), return_inverse=True) for units in replicates]
    all_units = np.unique(np.concatenate([own for own, _ in each])) if each else np.zeros(0)
    return len(all_units), [_Tested(np.searchsorted(all_units, own), unit_of_row) for own, unit_of_row in each]


def _rows_term(rows: Sequence[RowScores], tested: Sequence[_Tested], units: int) -> tuple[float, float]:
    """The rows term, and the floor: the part of it that no number of replicates removes.

    Unit u, in replicate j, moves the overall mean by c_ju = Σ (d_ji − d) / (n_j J), summed over its rows. Units are
    independent, so their squared totals add up to the variance (the cluster-robust estimator):

        rows term = U / (U − 1) · Σ_u (Σ_j c_ju)²

    A unit that was tested t_u times has t_u² products in its square. The t_u (t_u − 1) of them that join two different
    replicates hold only what lasts from one to the next. Scaled up to all t_u², they give the floor.
    """
    overall = np.mean([each.values.mean() for each in rows])
    totals = np.zeros(units)  # Σ_j c_ju
    times_tested = np.zeros(units)  # t_u
    own_squares = 0.0  # Σ_u Σ_j c_ju²
    for replicate, own in zip(rows, tested, strict=True):
        moves = np.bincount(own.unit_of_row, replicate.values - overall) / len(replicate.values) / len(rows)
        totals[own.units] += moves
        times_tested[own.units] += 1
        own_squares += float(moves @ moves)

    bessel = units / (units - 1)
    rows_term = float(totals @ totals * bessel)
    cross_products = totals @ totals - own_squares
    cross_count = max(float(times_tested @ (times_tested - 1)), 1)
    floor = cross_products * bessel * (times_tested @ times_tested) / cross_count
    return rows_term, float(np.clip(floor, 0, rows_term))


def _explained_by_rows(rows: Sequence[RowScores], tested: Sequence[_Tested]) -> float:
    """w: the variance that a replicate's mean gets from its own rows, averaged over the replicates.

    Each is the cluster-robust variance of one mean. Where all replicates share one test set, what a row scores in all
    of them moves every d_j alike and adds nothing to s². It is taken out first, which costs one degree of freedom.
    """
    if all(np.array_equal(each.units, rows[0].units) for each in rows):
        shared, freedom = np.mean([each.values for each in rows], axis=0), max(len(rows) - 1, 1)
    else:
        shared, freedom = 0, len(rows)
    explained = 0.0
    for replicate, own in zip(rows, tested, strict=True):
        values = replicate.values - shared
        moves = np.bincount(own.unit_of_row, values - values.mean()) / len(values)
        explained += float(moves @ moves) * len(own.units) / max(len(own.units) - 1, 1) / freedom
    return explained
