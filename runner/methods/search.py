"""Which recipes are most worth training next, and which are the best so far. It sees tuning trainings alone."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from runner.methods.history import History, Order
from runner.methods.losses import LossModel, Runs
from runner.methods.space import Space
from runner.settings import Array

DRAWS = 200  # of points to choose from, in each of two rounds
RIVALS = 24
REACH = 6  # the steps by which a rate may lie beyond those tried
FAILED = 2.0  # added to the expected warped loss beside a training that failed
SHORT_OPTIONS = 96


class Search:
    def __init__(self, history: History) -> None:
        self.history, self.space = history, Space(history.settings)
        self.trainings = [each for each in history.trainings if each.order.purpose == "tuning"]
        self.points = self.space.points([each.order for each in self.trainings])
        self._states = np.array([each.state for each in self.trainings], str)
        self._is_full = np.array([each.order.share == 1 for each in self.trainings], bool)
        scored = [each for each in self.trainings if each.state != "failed"]
        self.model = LossModel(self.space, scored) if "completed" in self._states else None
        self._random = np.random.default_rng(len(self.trainings))
        self._ordered = [each.order for each in self.trainings]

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

    def likeliest(self, name: str, replicate: int = 0) -> Order | None:
        """A full run of the recipe that is expected to be the candidate's best."""
        points, means = self._pool([name])
        return self._first_new(points[np.argsort(means, kind="stable")], replicate, is_short=False)

    def most_useful(
        self, names: Sequence[str], count: int, replicate: int, *, is_short: bool, exploit: bool = False
    ) -> list[Order]:
        """So many runs, each with the highest knowledge gradient once those before it are known."""
        points, means = self._pool(names)
        shares = np.array([each.short if is_short else 1.0 for each in self.space.settings])[
            self.space.settings_of(points)
        ]
        rows = np.flatnonzero(shares < 1) if is_short else np.arange(len(points))
        if self.model is not None and len(rows):
            by_promise = self.model.by_promise(points, means)
            rivals = by_promise[:RIVALS]
            rows = by_promise[shares[by_promise] < 1][:SHORT_OPTIONS] if is_short else rivals
        orders: list[Order] = []
        for _ in range(count if len(rows) else 0):
            options = Runs.of(points[rows], shares[rows], replicate)
            is_first = not any(
                order.replicate == replicate and (order.share < 1) == is_short for order in self._ordered
            )
            if self.model is None or is_first or (exploit and len(orders) == count - 1):
                worth = -means[rows]
            else:
                worth = self.model.worth(options, points[rivals], means[rivals])
            order = self._first_new(options.points[np.argsort(-worth, kind="stable")], replicate, is_short)
            if order is None:
                break
            orders.append(order)
        return orders

    def edge(self, order: Order) -> Literal["lowest", "highest"] | None:
        """Whether its rate is at one end of the rates at which its candidate had full runs, if those are several."""
        (point,) = self.space.points([order])
        is_own = self.space.candidates_of(self.points) == self.history.candidate(order)
        rates = self.points[is_own & self._is_full, 1]
        has_lower, has_higher = (rates < point[1]).any(), (rates > point[1]).any()
        return None if has_lower == has_higher else "lowest" if has_higher else "highest"

    def beyond(self, order: Order) -> Order | None:
        """A full run at half or twice its rate, if that lies at an edge."""
        if (edge := self.edge(order)) is None:
            return None
        points = self.space.points([order])
        points[0, 1] += -2 if edge == "lowest" else 2
        points = self.space.nearest(points)
        return self._first_new(points[self._is_safe(points)], order.replicate, is_short=False)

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

    def _first_new(self, points: Array, replicate: int, is_short: bool) -> Order | None:
        """A run of the first point that has had none such. The model then counts on its score."""
        for point in points:
            order = self.space.order(point, replicate, self.space.settings[int(point[0])].short if is_short else 1.0)
            if order not in self._ordered:
                self._ordered.append(order)
                if self.model is not None:
                    self.model.expect(Runs.of(point[None], order.share, replicate))
                return order
        return None

    def _pool(self, names: Sequence[str]) -> tuple[Array, Array]:
        """Points of these candidates, and their expected losses: those tried, and random ones around the best."""
        space = self.space
        starts = space.nearest(space.starts(np.array([self._first_setting(name) for name in names])))
        if self.model is None:  # nothing has trained yet, and the likeliest cause is too high a rate
            starts[:, 1] = self.points[:, 1].min(initial=REACH) - REACH
            points = np.vstack([starts, space.around(np.resize(starts, (DRAWS, starts.shape[1])), self._random)])
            return space.nearest(points), np.arange(len(points), dtype=float)

        points = _distinct(np.vstack([self.points[np.isin(space.candidates_of(self.points), names)], starts]))
        means = self._expected(self.model, points)
        for _ in range(2):
            ranked = points[np.argsort(means, kind="stable")]
            bests = ranked[np.unique(space.candidates_of(ranked), return_index=True)[1]]
            centres = np.resize(np.vstack([ranked[:4], bests]), (DRAWS, points.shape[1]))
            drawn = space.around(centres, self._random)
            drawn[:, 1] = np.clip(drawn[:, 1], self.points[:, 1].min() - REACH, self.points[:, 1].max() + REACH)
            points = _distinct(np.vstack([points, space.nearest(drawn)]))
            means = np.append(means, self._expected(self.model, points[len(means) :]))
        return points, means

    def _first_setting(self, name: str) -> int:
        """The candidate's setting that is most like the baseline."""
        settings = self.space.settings
        usual = next((each.choices for each in settings if each.candidate == self.history.baseline), {})
        own = [number for number, each in enumerate(settings) if each.candidate == name]
        return max(own, key=lambda number: len(settings[number].choices.items() & usual.items()))

    def _expected(self, model: LossModel, points: Array) -> Array:
        """The model's means, raised where a training is likely to give no score."""
        if not len(points):
            return np.zeros(0)
        means = model.means(points) + 100 * ~self._is_safe(points)
        is_current = [each.order.share in (1, self.space.settings[each.order.setting].short) for each in self.trainings]
        if len(failed := self.points[(self._states == "failed") & is_current]):
            means += FAILED * model.closeness(failed, points).sum(axis=0)
        return np.asarray(means)

    def _is_safe(self, points: Array) -> Array:
        """False if the same recipe diverged at no higher a rate, and has never completed above that."""
        is_safe, completed = np.ones(len(points), bool), self.points[self._states == "completed"]
        for diverged in self.points[self._states == "diverged"]:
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
