"""Trained models, for use outside a run: plain NumPy on one trial's weights."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from runner.backends import NumPyBackend
from runner.data.encoding import Encoding
from runner.data.schema import BLOCK_ROWS
from runner.models import annealing, likelihood
from runner.models.gibbs import Gibbs
from runner.models.rbm import RBM
from runner.settings import Array, Count, InputError, Whole, checked

Method: TypeAlias = Literal["exact", "ais", "reverse"]


def _sigmoid(x: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(x / 2))


_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "sigmoid": _sigmoid,
}


@dataclass(frozen=True)
class TrainedMLP:
    """Methods take raw rows, as they stand in the data source, and scale them as training did."""

    weights: dict[str, Array]
    encoding: Encoding
    activation: str

    @property
    def classes(self) -> list[Any] | None:
        """The labels, in the order of `predict_proba`'s columns; None for regression."""
        return self.encoding.classes

    def predict(self, rows: Any) -> Array:
        """Each row's most probable label, or its value in the target's own units."""
        output = self._output(rows)
        if self.classes:
            return np.asarray(np.array(self.classes)[output.argmax(axis=1)])
        return output[:, 0].astype(np.float64) * self.encoding.target_std + self.encoding.target_mean

    def predict_proba(self, rows: Any) -> Array:
        """Each row's probability for each of `classes`."""
        if not self.classes:
            raise InputError("this model predicts a number, not classes: call predict")
        logits = self._output(rows)
        return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)))

    def _output(self, rows: Any) -> Array:
        x = self.encoding.inputs(rows)
        blocks = np.array_split(x, len(x) // BLOCK_ROWS + 1)  # so that the hidden layers stay in the cache
        return np.concatenate([self._forward(block) for block in blocks])

    def _forward(self, x: Array) -> Array:
        for layer in range(len(self.weights) // 2):
            x = _ACTIVATIONS[self.activation](x) if layer else x
            x = x @ self.weights[f"{layer}.weight"] + self.weights[f"{layer}.bias"]
        return x


@dataclass(frozen=True)
class TrainedRBM:
    weights: dict[str, Array]
    encoding: Encoding

    def transform(self, rows: Any) -> Array:
        """p(h = 1 | v) for raw rows."""
        return self._up(self.encoding.inputs(rows))

    def free_energy(self, rows: Any) -> Array:
        """−log Σ_h exp(−E(v, h)) for each raw row, cut at one half as in scoring."""
        return self._free_energy(self.encoding.inputs(rows))

    def log_likelihood(
        self, rows: Any, *, method: Method | None = None, chains: int = 100, temperatures: int = 10_000, seed: int = 0
    ) -> Array:
        """log p(v) for each raw row. Unset, `method` is exact where a layer has 20 units or fewer, and else ais.

        An estimate starts from the model's modes and from clusters of `rows`, so give many. It warns if in doubt.
        """
        x, is_small = self.encoding.inputs(rows), likelihood.can_enumerate(*self.weights["weight"].shape)
        method = checked("method", method, Method | None) or ("exact" if is_small else "ais")
        if method == "exact" and not is_small:
            raise InputError(f"an exact likelihood needs a layer of {likelihood.MAX_ENUMERATED_UNITS} units or fewer")
        checks = RBM(ais_chains=chains, ais_temperatures=checked("temperatures", temperatures, Count))
        stack = Gibbs(backend := NumPyBackend(), [checked("seed", seed, Whole)])
        with backend.active():
            if method == "exact":
                weights = {name: values[None] for name, values in self.weights.items()}
                return np.asarray(-self._free_energy(x) - likelihood.exact_log_partition(stack, weights))
            weights = {name: backend.array(values[None]) for name, values in self.weights.items()}
            found = annealing.anneal(stack, weights, x, x, checks.ais_chains, checks.ais_temperatures)
        forward, reverse, error, _, floor = (float(each[0]) for each in found)
        if reason := annealing.distrust(forward - reverse, error, floor - forward):
            warnings.warn(f"the estimate cannot be trusted: {reason}. Raise temperatures", stacklevel=2)
        return -self._free_energy(x) - (reverse if method == "reverse" else max(forward, floor))

    def sample(self, count: int, *, gibbs_steps: int = 1000, seed: int = 0, probabilities: bool = False) -> Array:
        """(count, features) zeros and ones, or their probabilities: the ends of Gibbs chains from random starts."""
        random, weight = np.random.default_rng(seed), self.weights["weight"]
        hidden = np.full((count, weight.shape[1]), 0.5)
        for _ in range(max(gibbs_steps, 1)):
            states = (random.random(hidden.shape) < hidden).astype(weight.dtype)
            chances = _sigmoid(states @ weight.T + self.weights.get("visible_bias", 0))
            visible = (random.random(chances.shape) < chances).astype(weight.dtype)
            hidden = self._up(visible)
        return np.asarray(chances if probabilities else visible)

    def _free_energy(self, x: Array) -> Array:
        v, weights = (x > 0.5).astype(np.float64), self.weights
        hidden = likelihood.softplus(v @ weights["weight"] + weights.get("hidden_bias", 0), np).sum(axis=1)
        return np.asarray(-hidden - (v * weights.get("visible_bias", 0)).sum(axis=1))

    def _up(self, visible: Array) -> Array:
        return _sigmoid(visible @ self.weights["weight"] + self.weights.get("hidden_bias", 0))


Trained: TypeAlias = TrainedMLP | TrainedRBM


def restore(kind: str, settings: Mapping[str, Any], weights: dict[str, Array], encoding: Encoding) -> Trained:
    return TrainedRBM(weights, encoding) if kind == "rbm" else TrainedMLP(weights, encoding, settings["activation"])


class Picture(NamedTuple):
    """Rows of inputs that show what a model has learnt. They run from `low` to 1."""

    title: str
    rows: Array
    low: float


def pictures(model: Trained) -> dict[str, Picture]:
    """Of an RBM, the strongest filters and the ends of Gibbs chains."""
    if not isinstance(model, TrainedRBM):
        return {}
    every = model.weights["weight"].T
    filters = every[np.argsort(-np.linalg.norm(every, axis=1))[:64]]
    filters = filters / np.maximum(np.abs(filters).max(axis=1, keepdims=True), 1e-30)
    whose = (
        "Each hidden unit's" if len(filters) == len(every) else f"The {len(filters)} strongest of {len(every)} units'"
    )
    return {
        "filters": Picture(f"{whose} weights: red positive, blue negative", filters, -1),
        "samples": Picture("Visible probabilities after 1,000 Gibbs steps", model.sample(32, probabilities=True), 0),
    }
