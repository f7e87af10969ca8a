"""What it would take to decide an undecided pair, if the gap and the variance seen so far are the truth."""

from typing import NamedTuple

import numpy as np
import scipy

from runner.settings import Array
from runner.statistics.pairs import Pair
from runner.statistics.variance import Variance

POWER = 0.8  # the chance of a decision that a forecast aims at
MOST_REPLICATES = 1000
MOST_DATA = 1000  # times the test rows


class Forecast(NamedTuple):
    replicates: int | None = None  # the fewest that have that power
    data_factor: float | None = None  # or else by what factor the test rows would have to grow


def forecast(pair: Pair, level: float) -> Forecast:
    """For one further look, at `level`."""
    variance, margin = pair.variance, pair.margin
    if variance is None:
        return Forecast()
    counts = np.arange(pair.replicates + 1, MOST_REPLICATES + 1)
    power = _power(pair.difference, margin, half_width_at(counts, variance, level), variance.deviation(counts))
    if (power >= POWER).any():
        return Forecast(replicates=int(counts[power >= POWER][0]))
    if not variance.floor:
        return Forecast()

    factors = np.geomspace(1, MOST_DATA, 200)
    half_widths = half_width_at(MOST_REPLICATES, variance, level) / factors**0.5
    deviations = variance.deviation(MOST_REPLICATES) / factors**0.5
    enough = factors[_power(pair.difference, margin, half_widths, deviations) >= POWER]
    return Forecast(data_factor=float(f"{enough[0]:.2g}")) if len(enough) else Forecast()


def half_width_at(replicates: int | Array, variance: Variance, level: float) -> Array:
    """Half the interval that so many replicates would give."""
    freedom = np.minimum(replicates, variance.units) - 1
    return np.asarray(scipy.special.stdtrit(freedom, 1 - level / 2) * variance.deviation(replicates))


def _power(gap: float, margin: float, half_width: Array, deviation: Array) -> Array:
    """The chance of a decision, where the gap that will be seen, g, is normal around `gap`.

    With h for the half-width, |g| > h is "better" or "equivalent", and |g| < margin − h is "equivalent".
    """

    def chance_within(limit: Array) -> Array:
        return np.asarray(
            scipy.special.ndtr((limit - gap) / deviation) - scipy.special.ndtr((-limit - gap) / deviation)
        )

    excludes_zero = 1 - chance_within(half_width)
    equivalent_though_it_holds_zero = chance_within(np.clip(margin - half_width, 0, half_width))
    return np.asarray(excludes_zero + equivalent_though_it_holds_zero)
