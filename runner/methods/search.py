"""Which recipes are most worth training next, and which are the best so far. It sees tuning trainings alone."""

import functools
from collections.abc import Sequence

import numpy as np

from runner.methods.gaussian import given, knowledge_gradient
from runner.methods.history import History, Order
from runner.methods.losses import LossModel, Runs
from runner.methods.space import Space
from runner.settings import Array

DRAWS = 250  # of points to choose from, in each of two rounds
REACH = 6  # the steps by which a rate may lie beyond those tried
FAILED = 2.0  # added to the expected warped loss beside a training that failed
OPTIMISM = 1.25  # points contend for a run by their mean less so many deviations
# How many contend, and by how many steps their rate may lie from their candidate's best. Without that limit the model
# would try rates that are far off, as it takes them to be as likely to beat its guess as to fall short of it.
CONTENDERS = {"full": (48, 6.1), "short": (96, 9.1)}
NEAR = 3.1  # the steps within which a favourite among several candidates stays


class Search:
    def __init__(self, history: History) -> None:
        self.history, self.space = history, Space(history.settings)
        self.trainings = [each for each in history.trainings if each.order.purpose == "tuning"]
        self.points = self.space.points([each.order for each in self.trainings])
        self._states = np.array([each.state for each in self.trainings], str)
        self._is_full = np.array([each.order.share == 1 for each in self.trainings], bool)
        self._replicates = np.array([each.order.replicate for each in self.trainings], int)
        self._random = np.random.default_rng(len(self.trainings))

    @functools.cached_property
    def model(self) -> LossModel | None:
        scored = [each for each in self.trainings if each.state != "failed"]
        return LossModel(self.space, scored) if "completed" in self._states else None

    def ranking(self) -> dict[str, Order]:
        """Each candidate's best recipe, best first. One that had a full run comes before one that had none."""
        if self.model is None:
            return {}
        expected = self.model.means(self.points)
        if not self.history.seeds_matter:
            expected = np.where(self._is_full, [each.loss for each in self.trainings], expected)
        has_diverged = _among(self.points, self.points[self._is_full & (self._states == "diverged")])
        best: dict[str, Order] = {}
        for row in np.lexsort((expected, ~self._is_full, has_diverged)):
            order, state, _ = self.trainings[row]
            if state == "completed" and (name := self.history.candidate(order)) not in self.history.set_aside:
                best.setdefault(name, order)
        return best

    def favourites(self, names: Sequence[str], count: int = 1, replicate: int = 0) -> list[Order]:
        """Full runs of the recipes that are expected to be best.

        Far from its runs, a candidate is expected to be like the others, which would lure a slow starter away from its
        best rate. So among several, each stays near that, or near the rate of a candidate that has done better.
        """
        points, _ = self._pool(names)
        is_wanted = self._is_new(points, replicate, is_short=False)
        if len(bests := self.ranking()) > 1:
            owners, is_near = self.space.candidates_of(points), np.zeros(len(points), bool)
            for rank, rate in enumerate(self.space.points([*bests.values()])[:, 1]):
                is_near |= ~np.isin(owners, [*bests][:rank]) & (np.abs(points[:, 1] - rate) <= NEAR)
            is_wanted &= is_near | ~np.isin(owners, [*bests])
        new = points[is_wanted]
        return [self.space.order(point, replicate) for point in new[:count]]

    def short_runs(self, names: Sequence[str], count: int) -> list[Order]:
        """Those that help most to find each candidate's own best recipe, since every one will get a full run."""
        points, means = self._pool(names)
        shares = np.array([each.short for each in self.space.settings])[self.space.settings_of(points)]
        runs = Runs.of(points, shares, 0).at(shares < 1)
        return self._most_useful(runs, means[shares < 1], self._own_bests(runs.points), count)

    def full_runs(self, names: Sequence[str], count: int, replicate: int) -> list[Order]:
        """Those that help most to find the best recipe of all."""
        points, means = self._pool(names)
        return self._most_useful(Runs.of(points, 1.0, replicate), means, np.zeros(len(points), int), count)

    def open_sides(self, order: Order) -> list[int]:
        """1 if its candidate has had no full run at a higher rate, and −1 if none at a lower one."""
        is_own = self.space.candidates_of(self.points) == self.history.candidate(order)
        steps = self.points[is_own & self._is_full, 1] - self.space.points([order])[0, 1]
        return [side for side in (1, -1) if not (side * steps > 0).any()]

    def beyond(self, order: Order, steps: Sequence[int]) -> list[Order]:
        """Full runs of its recipe at rates so many steps away, where that is on an open side."""
        steps = [each for each in steps if np.sign(each) in self.open_sides(order)]
        points = np.repeat(self.space.points([order]), len(steps), axis=0)
        points[:, 1] += steps
        points = self.space.nearest(points)
        is_worth_it = self._is_safe(points) & self._is_new(points, order.replicate, is_short=False)
        return [self.space.order(point, order.replicate) for point in points[is_worth_it]]

    def importance(self, name: str) -> dict[str, float]:
        """The total effect of each key (Sobol 2001) on the model's mean, among the values that the candidate tried.

        It is the mean squared change when that key alone is drawn anew, as a share of the sum over the keys.
        """
        points = self.points[(self.space.candidates_of(self.points) == name) & (self._states != "failed")]
        if self.model is None or not len(points):
            return {}
        tried = self.space.coordinates(points, np.zeros(len(points)))
        one, other = ([self._random.choice(rows, DRAWS) for rows in tried] for _ in range(2))
        means, effects = self.model.means_at(one), {}
        for place, key in enumerate(self.space.keys):
            if np.ptp(tried[place], axis=0).any():
                changed = self.model.means_at([*one[:place], other[place], *one[place + 1 :]])
                effects[key] = float(np.mean((changed - means) ** 2))
        total = sum(effects.values())
        return {key: effects[key] / total for key in sorted(effects, key=lambda key: -effects[key]) if total}

    def _most_useful(self, runs: Runs, means: Array, leaders: Array, count: int) -> list[Order]:
        """So many of the runs, each with the highest knowledge gradient once those before it are known.

        They come by their points' `means`, least first. Each point is a rival of the one at its place in `leaders`.
        """
        if not len(means):
            return []
        is_short, replicate = bool(runs.shares[0] < 1), int(runs.replicates[0])
        is_new = self._is_new(runs.points, replicate, is_short=is_short)

        def orders(rows: Array) -> list[Order]:
            return [self.space.order(runs.points[row], replicate, float(runs.shares[row])) for row in rows]

        if self.model is None:
            return orders(np.flatnonzero(is_new)[:count])
        most, reach = CONTENDERS["short" if is_short else "full"]
        gaps, rates = means - means[leaders], runs.points[:, 1]
        hopes = np.argsort(gaps - OPTIMISM * self.model.gap_deviations(runs.points, leaders), kind="stable")
        hopes = hopes[np.abs(rates - rates[self._own_bests(runs.points)])[hopes] <= reach]
        rivals, options = np.union1d(hopes[:most], leaders), np.sort(hopes[is_new[hopes]][: max(most, count)])
        covariance = self.model.covariance(Runs.of(runs.points[rivals]).then(runs.at(options)))
        ahead, size = np.searchsorted(rivals, leaders[rivals]), len(rivals)

        chosen: list[int] = []
        for _ in options[:count]:
            with_gaps = covariance[:size, size:] - covariance[ahead, size:]
            worth = knowledge_gradient(gaps[rivals], with_gaps, covariance.diagonal()[size:])
            worth[chosen] = -1
            # The first run of a length on a seed says nothing alone. So it is of the favourite, for the rest to beat.
            chosen.append(int(worth.argmax()) if chosen or self._alike(replicate, is_short).any() else 0)
            covariance = given(covariance, size + chosen[-1])
        return orders(options[chosen])

    def _own_bests(self, points: Array) -> Array:
        """For each point, the place of its candidate's first."""
        _, firsts, owners = np.unique(self.space.candidates_of(points), return_index=True, return_inverse=True)
        return np.asarray(firsts[owners])

    def _alike(self, replicate: int, is_short: bool) -> Array:
        """Which trainings had this seed and length."""
        return np.asarray((self._replicates == replicate) & (self._is_full != is_short))

    def _is_new(self, points: Array, replicate: int, *, is_short: bool) -> Array:
        return ~_among(points, self.points[self._alike(replicate, is_short)])

    def _pool(self, names: Sequence[str]) -> tuple[Array, Array]:
        """Points of these candidates and their expected losses, least first: those tried, and others near the best."""
        space, rates = self.space, self.points[:, 1]
        starts = space.nearest(space.starts(np.array([self._first_setting(name) for name in names])))
        if self.model is None:  # nothing has trained yet, and the likeliest cause is too high a rate
            starts[:, 1] = rates.min(initial=REACH) - REACH
            drawn = space.around(np.resize(starts, (DRAWS, starts.shape[1])), self._random)
            points = _distinct(space.nearest(np.vstack([starts, drawn])))
            return points, np.arange(len(points), dtype=float)

        points = _distinct(np.vstack([self.points[np.isin(space.candidates_of(self.points), names)], starts]))
        means = self._expected(self.model, points)
        for _ in range(2):
            ranked = points[np.argsort(means, kind="stable")]
            bests = ranked[np.unique(self._own_bests(ranked))]
            drawn = space.around(np.resize(np.vstack([ranked[:4], bests]), (DRAWS, points.shape[1])), self._random)
            drawn[:, 1] = np.clip(drawn[:, 1], rates.min() - REACH, rates.max() + REACH)
            points = _distinct(np.vstack([points, space.nearest(drawn)]))
            means = np.append(means, self._expected(self.model, points[len(means) :]))
        rows = np.argsort(means, kind="stable")[: np.isfinite(means).sum()]
        return points[rows], means[rows]

    def _first_setting(self, name: str) -> int:
        """Of the candidate's settings that have failed least, the one that is most like the baseline."""
        settings = self.space.settings
        usual = next((each.choices for each in settings if each.candidate == self.history.baseline), {})
        own = [number for number, each in enumerate(settings) if each.candidate == name]
        failed = [each.order.setting for each in self.trainings if each.state == "failed"]
        return max(own, key=lambda each: (-failed.count(each), len(settings[each].choices.items() & usual.items())))

    def _expected(self, model: LossModel, points: Array) -> Array:
        """The model's means, raised beside a failure, and infinite where a training should diverge."""
        if not len(points):
            return np.zeros(0)
        means = np.where(self._is_safe(points), model.means(points), np.inf)
        is_current = [each.order.share in (1, self.space.settings[each.order.setting].short) for each in self.trainings]
        if len(failed := self.points[(self._states == "failed") & is_current]):
            means += FAILED * model.closeness(failed, points).sum(axis=0)
        return np.asarray(means)

    def _is_safe(self, points: Array) -> Array:
        """False if the same recipe diverged at no higher a rate, and no run as long has completed above that."""
        is_safe = np.ones(len(points), bool)
        for row in np.flatnonzero(self._states == "diverged"):
            diverged = self.points[row]
            completed = self.points[(self._states == "completed") & (self._is_full >= self._is_full[row])]
            if not (_on_line(completed, diverged) & (completed[:, 1] > diverged[1])).any():
                is_safe &= ~(_on_line(points, diverged) & (points[:, 1] >= diverged[1]))
        return is_safe


def _on_line(points: Array, point: Array) -> Array:
    """Which differ from it in the rate alone."""
    return np.asarray(np.delete(points == point, 1, axis=1).all(axis=1))


def _among(points: Array, others: Array) -> Array:
    return np.asarray((points[:, None] == others).all(axis=2).any(axis=1))


def _distinct(points: Array) -> Array:
    return np.array(list(dict.fromkeys(map(tuple, points.tolist()))))
