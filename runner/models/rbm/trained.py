"""A trained RBM, for use outside a run."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from runner.models.base import Picture, Trained, Weights
from runner.models.rbm import annealing, likelihood
from runner.models.rbm.gibbs import Gibbs
from runner.settings import Array, Count, InputError, Whole, checked

Method: TypeAlias = Literal["exact", "ais", "reverse"]
DRAWN_FILTERS, DRAWN_SAMPLES = 64, 32


@dataclass(frozen=True)
class TrainedRBM(Trained):
    def transform(self, rows: Any) -> Array:
        """p(h = 1 | v) for raw rows."""
        gibbs, weights = self._gibbs()
        x = gibbs.backend.array(self.encoding.inputs(rows)[None])
        return np.asarray(gibbs.up("hidden", weights, x).means[0])

    def free_energy(self, rows: Any) -> Array:
        """−log Σ_h exp(−E(v, h)) for each raw row, cut at one half as in scoring."""
        return -self._log_weight(self.encoding.inputs(rows))

    def log_likelihood(
        self, rows: Any, *, method: Method | None = None, chains: int = 100, temperatures: int = 10_000, seed: int = 0
    ) -> Array:
        """log p(v) for each raw row. Unset, `method` is exact where a layer has 20 units or fewer, and else ais.

        An estimate starts from the model's modes and from clusters of `rows`, so give many. It warns if in doubt.
        """
        x = self.encoding.inputs(rows)
        is_small = likelihood.can_enumerate(*self.weights["weight"].shape)
        if checked("method", method, Method | None) is None:
            method = "exact" if is_small else "ais"
        if method == "exact" and not is_small:
            raise InputError(f"an exact likelihood needs a layer of {likelihood.MAX_ENUMERATED_UNITS} units or fewer")
        chains = checked("chains", chains, Count)
        temperatures = checked("temperatures", temperatures, Count)
        annealing.check_effort(chains, temperatures)
        gibbs, weights = self._gibbs(checked("seed", seed, Whole))
        with gibbs.backend.active():
            if method == "exact":
                return np.asarray(self._log_weight(x) - likelihood.exact_log_partition(gibbs, weights))
            estimate = annealing.anneal(gibbs, weights, [x], [x], chains, temperatures)
        forward, reverse, floor = estimate.log_partition[0], estimate.reverse[0], estimate.floor[0]
        if reason := annealing.distrust(forward - reverse, estimate.standard_error[0], floor - forward):
            warnings.warn(f"the estimate cannot be trusted: {reason}. Raise temperatures", stacklevel=2)
        log_partition = reverse if method == "reverse" else max(forward, floor)
        return np.asarray(self._log_weight(x) - log_partition)

    def sample(self, count: int, *, gibbs_steps: int = 1000, seed: int = 0, probabilities: bool = False) -> Array:
        """(count, features) zeros and ones, or their probabilities: the ends of Gibbs chains from random starts."""
        gibbs, weights = self._gibbs()
        random = np.random.default_rng(seed)

        def draw(means: Array) -> Array:
            return gibbs.backend.array(random.random(means.shape) < means)

        hidden = np.full((1, count, self.weights["weight"].shape[1]), 0.5)
        for _ in range(max(gibbs_steps, 1)):
            means = gibbs.down("visible", weights, draw(hidden)).means
            visible = draw(means)
            hidden = gibbs.up("hidden", weights, visible).means
        return np.asarray(means[0] if probabilities else visible[0])

    def pictures(self) -> dict[str, Picture]:
        """The strongest filters, and the ends of Gibbs chains."""
        every = self.weights["weight"].T
        filters = every[np.argsort(-np.linalg.norm(every, axis=1))[:DRAWN_FILTERS]]
        filters = filters / np.maximum(np.abs(filters).max(axis=1, keepdims=True), 1e-30)
        if len(filters) == len(every):
            title = "Each hidden unit's weights: red positive, blue negative"
        else:
            title = f"The {len(filters)} strongest of {len(every)} units' weights: red positive, blue negative"
        samples = self.sample(DRAWN_SAMPLES, probabilities=True)
        return {
            "filters": Picture(title, filters, low=-1),
            "samples": Picture("Visible probabilities after 1,000 Gibbs steps", samples, low=0),
        }

    def _gibbs(self, seed: int = 0) -> tuple[Gibbs, Weights]:
        backend, weights = self._stack_of_one()
        return Gibbs(backend, [seed]), weights

    def _log_weight(self, x: Array) -> Array:
        gibbs, weights = self._gibbs()
        return np.asarray(likelihood.log_weight(gibbs, weights, [x[None]])[0])
