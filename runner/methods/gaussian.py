"""The formulas of a Gaussian process with mean zero (Rasmussen and Williams 2006, chapters 2, 4 and 5)."""

import numpy as np
import scipy

from runner.settings import Array


def matern(squared_distance: Array) -> Array:
    """The Matérn correlation of order 5/2: (1 + r + r²/3) exp(−r), where r is √5 times the distance."""
    r = np.sqrt(5 * squared_distance)
    return np.asarray((1 + r + r * r / 3) * np.exp(-r))


class Observed:
    """n observations with the covariance K = L Lᵀ.

    With k for their covariance with some quantity, its mean given their values y is whiten(k)ᵀ whiten(y). The
    covariance of two quantities falls by whiten(k)ᵀ whiten(k').
    """

    def __init__(self, covariance: Array) -> None:
        self._factor = scipy.linalg.cholesky(covariance, lower=True, check_finite=False)

    def whiten(self, columns: Array) -> Array:
        """L⁻¹ times `columns`, which has n rows."""
        return np.asarray(scipy.linalg.solve_triangular(self._factor, columns, lower=True, check_finite=False))

    def log_density(self, values: Array) -> Array:
        """Of each column y of `values`: −yᵀK⁻¹y / 2 − log|K| / 2 − n log(2π) / 2."""
        constant = np.log(self._factor.diagonal()).sum() + len(values) * np.log(2 * np.pi) / 2
        return np.asarray(-(self.whiten(values) ** 2).sum(axis=0) / 2 - constant)


def given(covariance: Array, place: int) -> Array:
    """The covariance once the quantity at `place` is observed, whatever its value: C − c cᵀ / c[place]."""
    column = covariance[place]
    return np.asarray(covariance - np.outer(column, column) / max(column[place], 1e-9))


def knowledge_gradient(gaps: Array, covariances: Array, variances: Array) -> Array:
    """For each of m observations, by how much it is expected to lower the least mean, summed over r rivals.

    A rival's mean lies `gaps` (r,) above the leader's. An observation has `variances` (m,), and `covariances` (r, m)
    with that gap. So it moves the gap by s Z, where s = |covariance| / √variance and Z is standard normal, and
    E max(0, s Z − gap) = s (φ(u) − u Φ(−u)) with u = gap / s (Frazier, Powell and Dayanik 2009).
    """
    moves = np.abs(covariances) / np.sqrt(np.maximum(variances, 1e-9)) + 1e-12
    u = np.minimum(gaps[:, None] / moves, 30)
    return np.asarray((moves * (np.exp(-u * u / 2) / np.sqrt(2 * np.pi) - u * scipy.special.ndtr(-u))).sum(axis=0))
