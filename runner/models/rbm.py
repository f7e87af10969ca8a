"""A restricted Boltzmann machine with binary units, whose gradient is contrastive divergence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from runner.backends.base import FEWEST_BITS, Activation, Backend, Noise, Purpose
from runner.data.base import Dataset, Split
from runner.metrics import Metric
from runner.models import annealing, likelihood
from runner.models.base import EVAL_ROWS, Model, RowScores, Scores, Stack, Weights, random_matrix
from runner.models.features import fit_classifier
from runner.models.gibbs import Gibbs, base_rate_bias
from runner.settings import Array, Count, InputError, SettingError, Whole

OFFSET_RATE = 0.01  # how fast the hidden offsets of the centring trick follow the hidden means

PSEUDO = Metric("pseudo_likelihood", maximize=True)
EXACT = Metric("log_likelihood", maximize=True, when="end", note="exact")
ESTIMATED = Metric(
    "log_likelihood_ais", maximize=True, when="end", note="estimated", other_side="log_likelihood_reverse"
)
REVERSE = Metric(
    "log_likelihood_reverse", maximize=True, when="end", note="estimated from the other side", other_side=ESTIMATED.name
)
FEATURES = Metric("feature_accuracy", maximize=True, when="end")

LIMITS = {"gibbs_steps": 10_000, "ais_chains": 100_000, "ais_temperatures": 1_000_000}


@dataclass(frozen=True, kw_only=True)
class RBM(Model):
    """p(v, h) ∝ exp(v W h + b·v + c·h), trained by CD-k (Hinton 2002) or persistent CD (Tieleman 2008).

    The chain starts at a sample of h⁺ = σ(v⁺ W + c) or, if persistent, where it last stopped. Each of
    `gibbs_steps` finds v⁻ = σ(h Wᵀ + b), sampled if `sample_visible`, and then h⁻ = σ(v⁻ W + c).
    The gradient of W is mean(v⁻ᵀ h⁻) − mean(v⁺ᵀ h⁺), each mean over its own rows, with h as probabilities.

    `centered` applies the centring trick (Montavon and Müller 2012) and is on, if unset, when both biases
    are: v − μ and h − λ stand for v and h in the energy, where μ is the training mean and λ a running mean of h⁺.
    The optimizer works on that form's biases, which are turned into a plain RBM's for scoring and saving.
    """

    hidden: Count = 16
    gibbs_steps: Count = 1
    persistent: bool = False
    sample_visible: bool = True
    visible_bias: bool = True
    hidden_bias: bool = True
    centered: bool | None = None
    ais_chains: Count = 100
    ais_temperatures: Whole = 10_000

    kind: ClassVar[str] = "rbm"

    def check(self) -> None:
        if self.centered and not (self.visible_bias and self.hidden_bias):
            raise SettingError("centered", True, "false or null without both biases, since centring moves them")
        for key, most in LIMITS.items():
            if getattr(self, key) > most:
                raise SettingError(key, getattr(self, key), f"at most {most:,}")
        if self.ais_chains < 2:
            raise SettingError("ais_chains", self.ais_chains, "at least 2, to give an error bar")

    def shapes(self, data: Dataset) -> dict[str, tuple[int, int]]:
        low, high = data.extremes
        if low < 0 or high > 1:
            raise InputError(
                f"an RBM needs inputs from 0 to 1, but these run from {low:g} to {high:g}: "
                "rescale the data, and keep data.standardize=false"
            )
        shapes = {"weight": (data.encoding.features, self.hidden)}
        if self.visible_bias:
            shapes["visible_bias"] = (1, data.encoding.features)
        if self.hidden_bias:
            shapes["hidden_bias"] = (1, self.hidden)
        return shapes

    def initial(self, data: Dataset, seed: int) -> dict[str, Array]:
        shapes = self.shapes(data)
        weights = {
            "weight": random_matrix(seed, 0, shapes["weight"], deviation=0.01),
            "visible_bias": base_rate_bias(data)[None],
            "hidden_bias": np.zeros((1, self.hidden)),
        }
        return {name: weights[name] for name in shapes}

    def stack(self, backend: Backend, data: Dataset | Sequence[Dataset], seeds: list[int]) -> "RBMStack":
        return RBMStack(self, backend, data, seeds)

    def metrics(self, data: Dataset) -> tuple[Metric, ...]:
        is_small = likelihood.can_enumerate(data.encoding.features, self.hidden)
        likelihoods = [EXACT, PSEUDO] if is_small else [PSEUDO, *[ESTIMATED, REVERSE] * bool(self.ais_temperatures)]
        return *likelihoods, *[FEATURES] * bool(data.encoding.classes)

    def scoring_values(self, data: Dataset) -> int:
        visible, hidden = data.encoding.features, self.hidden
        annealed = self.ais_chains * (3 * visible + 8 * hidden + 1000) + 3 * (visible + 50) * (hidden + 50)
        rows = 4 * hidden * EVAL_ROWS + 2 * visible * hidden + 8 * (len(data.val.x) + len(data.test.x))
        return rows + annealed * (ESTIMATED in self.metrics(data))

    def baseline(self, data: Dataset, split: Split) -> dict[str, float]:
        """It has no hidden units, so its inputs are independent and all its likelihoods are one."""
        bias = base_rate_bias(data)
        score = float((split.x > 0.5).mean(axis=0) @ bias - np.logaddexp(0, bias).sum())
        scores = dict.fromkeys((metric.name for metric in self.metrics(data)), score)
        if FEATURES.name in scores:
            scores[FEATURES.name] = float(np.mean(split.y == np.bincount(data.train.y[:, 0].astype(np.intp)).argmax()))
        return scores

    def doubts(self, scores: Mapping[str, float]) -> list[str]:
        doubts = []
        if scores.get("hidden/stuck", 0) > 0.75:
            doubts.append("most hidden units, or all, are off for every row or on for every row: lower optimizer.lr")
        if "ais/shortfall" in scores:
            gap = scores[ESTIMATED.val] - scores.get(REVERSE.val, scores[ESTIMATED.val])
            reason = annealing.distrust(gap, scores["ais/standard_error"], scores["ais/shortfall"])
            doubts += [f"the AIS estimate cannot be trusted: {reason}. Raise model.ais_temperatures"] * bool(reason)
        return doubts


class RBMStack(Stack, Gibbs):
    def __init__(self, model: RBM, backend: Backend, data: Dataset | Sequence[Dataset], seeds: list[int]) -> None:
        super().__init__(backend, data, seeds)
        self.model, self.binary_data = model, self.data.encoding.binarize
        self.centered = model.visible_bias and model.hidden_bias if model.centered is None else model.centered
        self.visible_offset = backend.array([each.feature_means[None] for each in self.datasets])
        self.state["hidden_offset"] = backend.zeros(self.size, 1, model.hidden) + 0.5 * self.centered

    def gradients(self, weights: Weights, x: Array, y: Array, step: int, out: Weights, loss: Array) -> None:
        model, last, trained, weights = self.model, self.model.gibbs_steps - 1, weights, self.plain(weights)
        positive, hidden = self._up("positive", weights, x, self.noise(Purpose.GIBBS, 0, step), self.binary_data)
        if model.persistent:  # the chain is far from the batch, which therefore needs a reconstruction of its own
            self._reconstruction_error(self._down("reconstruction", weights, hidden)[0], x, loss)
            if "chain" not in self.state:
                self.state["chain"] = hidden.copy()
            hidden = self.state["chain"]
        for sweep in range(model.gibbs_steps):
            noise = self.noise(Purpose.GIBBS, 2 * sweep + 1, step) if model.sample_visible else None
            means, visible = self._down("visible", weights, hidden, noise)
            if sweep == 0 and not model.persistent:
                self._reconstruction_error(means, x, loss)
            noise = self.noise(Purpose.GIBBS, 2 * sweep + 2, step) if sweep < last or model.persistent else None
            negative, hidden = self._up("negative", weights, visible, noise, model.sample_visible)
        if model.persistent:
            self.state["chain"][...] = hidden
        if self.centered:
            self._recentre(trained, positive)
        self.contrast(x, positive, visible, negative, out)

    def plain(self, weights: Weights) -> Weights:
        if not self.centered:
            return weights
        w = weights["weight"]
        return {
            "weight": w,
            "visible_bias": weights["visible_bias"] - self.product("b", self.state["hidden_offset"], w.swapaxes(1, 2)),
            "hidden_bias": weights["hidden_bias"] - self.product("c", self.visible_offset, w),
        }

    def _recentre(self, weights: Weights, hidden: Array) -> None:
        """Move the hidden offsets towards the batch's means, and the visible bias so that p(v, h) stays the same."""
        total = self.buffer("total", 1, hidden.shape[2])
        self.backend.activation_gradient(hidden, hidden, Activation.IDENTITY, total)
        self._move = OFFSET_RATE * (total / hidden.shape[1] - self.state["hidden_offset"])
        self.state["hidden_offset"] += self._move
        self.follow(weights)

    def follow(self, copy: Weights) -> None:
        if self.centered:
            copy["visible_bias"][...] += self.product("b", self._move, copy["weight"].swapaxes(1, 2))

    def contrast(self, v_data: Array, h_data: Array, v_model: Array, h_model: Array, out: Weights) -> None:
        """The gradients, from the two phases. These are laid end to end, so that one product serves both."""
        backend, xp, rows, chains = self.backend, self.backend.xp, v_data.shape[1], v_model.shape[1]
        v = self.buffer("v", rows + chains, v_data.shape[2])
        h = self.buffer("h", rows + chains, h_data.shape[2])
        shares = self.buffer(("shares", rows), 1, rows + chains)
        shares[:, :, :rows], shares[:, :, rows:] = -1 / rows, 1 / chains
        offset = self.state["hidden_offset"]
        binary = self.binary_data and self.model.sample_visible and backend.favours_bits and h.shape[2] >= FEWEST_BITS
        for phase, visible, hidden in ((slice(rows), v_data, h_data), (slice(rows, None), v_model, h_model)):
            xp.subtract(visible, self.visible_offset if self.centered and not binary else 0, out=v[:, phase])
            xp.subtract(hidden, offset, out=h[:, phase])
        h *= shares.swapaxes(1, 2)
        (backend.binary_matmul if binary else backend.matmul)(v.swapaxes(1, 2), h, out["weight"])
        if self.model.visible_bias:
            backend.matmul(shares, v, out["visible_bias"])
        if self.model.hidden_bias:
            backend.activation_gradient(h, h, Activation.IDENTITY, out["hidden_bias"])
        if self.centered and binary:  # the visible offset comes off here, so that v stays binary in the product
            weight, outer = out["weight"], self.buffer("outer", *out["weight"].shape[1:])
            weight -= xp.multiply(self.visible_offset.swapaxes(1, 2), out["hidden_bias"], out=outer)

    def scores(self, weights: Weights, split: Split) -> Scores:
        return {PSEUDO.name: likelihood.pseudo_likelihood(self, weights, split).mean(axis=1)}

    def rows(self, weights: Weights, splits: Mapping[str, Split]) -> RowScores:
        scores = {
            f"{prefix}/{PSEUDO.name}": likelihood.pseudo_likelihood(self, weights, split)
            for prefix, split in splits.items()
        }
        log_partitions = {}
        if likelihood.can_enumerate(*weights["weight"].shape[1:]):
            log_partitions[EXACT] = likelihood.exact_log_partition(self, weights)
        elif self.model.ais_temperatures:
            settings = self.model.ais_chains, self.model.ais_temperatures
            estimate = annealing.anneal(self, weights, self.data.train.x, self.data.val.x, *settings)
            log_partitions = {ESTIMATED: np.maximum(estimate.log_partition, estimate.floor), REVERSE: estimate.reverse}
            scores |= {
                "ais/standard_error": estimate.standard_error[:, None],
                "ais/effective_samples": estimate.effective_samples[:, None],
                "ais/shortfall": (log_partitions[ESTIMATED] - estimate.log_partition)[:, None],
            }
        for prefix, split in splits.items() if log_partitions else ():
            logs = likelihood.log_weight(self, weights, split)
            scores |= {f"{prefix}/{metric.name}": logs - log_z[:, None] for metric, log_z in log_partitions.items()}
        each = zip(*map(self.backend.host, (weights["weight"], self.biases(weights)[1])), strict=True)
        found = [self._of_hidden_units(w, c, splits) for w, c in each]
        return scores | {name: np.array([one[name] for one in found]) for name in found[0]}

    def _of_hidden_units(self, w: Array, c: Array, splits: Mapping[str, Split]) -> dict[str, Array]:
        """For one trial, on the host: the share of its units that no row moves, and how well they tell the classes."""
        self.pause()

        def features(x: Array) -> Array:
            return np.asarray(0.5 + 0.5 * np.tanh((x @ w + c) / 2))

        some, classes = features(self.data.train.x[:EVAL_ROWS]), self.data.encoding.classes
        found = {"hidden/stuck": ((some.max(axis=0) < 0.01) | (some.min(axis=0) > 0.99)).mean(keepdims=True)}
        if classes:
            classify = fit_classifier(features, *self.data.train, len(classes))
            found |= {f"{prefix}/{FEATURES.name}": 1.0 * (classify(x) == y[:, 0]) for prefix, (x, y) in splits.items()}
        return found

    def _up(self, name: str, weights: Weights, v: Array, noise: Noise | None, binary: bool) -> tuple[Array, Array]:
        """p(h = 1 | v), and a sample of it."""
        return self.fire(name, self.product(name, v, weights["weight"], binary=binary), self.biases(weights)[1], noise)

    def _down(self, name: str, weights: Weights, h: Array, noise: Noise | None = None) -> tuple[Array, Array]:
        """p(v = 1 | h) for a sample h, and a sample of it."""
        field = self.product(name, h, weights["weight"].swapaxes(1, 2), binary=True)
        return self.fire(name, field, self.biases(weights)[0], noise)

    def _reconstruction_error(self, means: Array, x: Array, loss: Array) -> None:
        self.backend.squared_error(means, x, self.buffer("error", *x.shape[1:]), loss)
