"""A restricted Boltzmann machine with binary units, whose gradient is contrastive divergence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from runner.backends.base import Backend
from runner.data.dataset import Dataset, Split
from runner.data.encoding import Encoding
from runner.data.stacked import EVAL_ROWS, StackedData
from runner.metrics import Metric
from runner.models.base import Defaults, Footprint, Model, RowScores, random_matrix
from runner.models.rbm.annealing import check_effort, distrust
from runner.models.rbm.likelihood import can_enumerate
from runner.models.rbm.metrics import ESTIMATED, EXACT, FEATURES, PSEUDO, REVERSE
from runner.models.rbm.stack import RBMStack
from runner.models.rbm.trained import TrainedRBM
from runner.settings import Array, Count, InputError, SettingError, Whole

MAX_GIBBS_STEPS = 10_000
RATES = {
    "sgd": 0.2,
    "heavy_ball": 0.2,
    "adagrad": 0.3,
    "adam": 0.03,
    "adamw": 0.03,
    "rmsprop": 0.03,
    "muon": 0.03,
    "schedule_free_sgd": 2.0,
    "schedule_free_adamw": 0.1,
}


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

    @classmethod
    def defaults(cls, *, on_table: bool) -> Defaults:
        return Defaults(binarize=True, standardize=False, lr=RATES, clip_norm=None)

    @classmethod
    def restore(cls, settings: Mapping[str, Any], weights: dict[str, Array], encoding: Encoding) -> TrainedRBM:
        return TrainedRBM(weights, encoding)

    def check(self) -> None:
        if self.centered and not (self.visible_bias and self.hidden_bias):
            raise SettingError("centered", True, "false or null without both biases, since centring moves them")
        if self.gibbs_steps > MAX_GIBBS_STEPS:
            raise SettingError("gibbs_steps", self.gibbs_steps, f"at most {MAX_GIBBS_STEPS:,}")
        check_effort(self.ais_chains, self.ais_temperatures, prefix="ais_")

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
            "visible_bias": _base_rate_bias(data)[None],
            "hidden_bias": np.zeros((1, self.hidden)),
        }
        return {name: weights[name] for name in shapes}

    def stack(self, data: StackedData, seeds: Sequence[int]) -> RBMStack:
        return RBMStack(self, data, seeds)

    def metrics(self, data: Dataset) -> tuple[Metric, ...]:
        if can_enumerate(data.encoding.features, self.hidden):
            metrics = [EXACT, PSEUDO]
        elif self.ais_temperatures:
            metrics = [PSEUDO, ESTIMATED, REVERSE]
        else:
            metrics = [PSEUDO]
        if data.encoding.classes:
            metrics.append(FEATURES)
        return tuple(metrics)

    def row_scores(self, outputs: Array, splits: Sequence[Split]) -> RowScores:
        return {PSEUDO.name: outputs[:, :, 0]}

    def baseline(self, data: Dataset, split: Split) -> dict[str, float]:
        """It has no hidden units, so its inputs are independent and all its likelihoods are one."""
        bias = _base_rate_bias(data)
        score = float((split.x > 0.5).mean(axis=0) @ bias - np.logaddexp(0, bias).sum())
        scores = dict.fromkeys((metric.name for metric in self.metrics(data)), score)
        if FEATURES.name in scores:
            scores[FEATURES.name] = float(np.mean(split.labels == data.train.class_counts.argmax()))
        return scores

    def doubts(self, scores: Mapping[str, float]) -> list[str]:
        doubts = []
        if scores.get("hidden/stuck", 0) > 0.75:
            doubts.append("most hidden units, or all, are off for every row or on for every row: lower optimizer.lr")
        if "ais/shortfall" in scores:
            gap = scores[ESTIMATED.val] - scores.get(REVERSE.val, scores[ESTIMATED.val])
            if reason := distrust(gap, scores["ais/standard_error"], scores["ais/shortfall"]):
                doubts.append(f"the AIS estimate cannot be trusted: {reason}. Raise model.ais_temperatures")
        return doubts

    def footprint(self, data: Dataset, backend: Backend) -> Footprint:
        visible, hidden, size = data.encoding.features, self.hidden, backend.itemsize
        block = min(EVAL_ROWS, max(len(data.rows.val), len(data.rows.test)))
        block_in_float64 = 8 * (block * (visible + 5 * hidden) + visible * hidden)
        if can_enumerate(visible, hidden):
            partition = 8 * (5 * backend.block_values + visible * hidden)
        elif self.ais_temperatures:
            chains = self.ais_chains * (3 * visible + 8 * hidden + 1000)
            partition = size * (chains + 3 * (visible + 50) * (hidden + 50))
        else:
            partition = 0
        training_rows = 4 * len(data.rows.train) * visible
        classifier = 8 * hidden * (4 * hidden + 3 * EVAL_ROWS) if data.encoding.classes else 0
        return Footprint(
            step_row=7 * (visible + hidden) * size,
            scoring_row=hidden * size,
            scoring=max(block_in_float64, partition) + 24 * (len(data.rows.val) + len(data.rows.test)),
            host=max(training_rows, classifier),
        )


def _base_rate_bias(data: Dataset) -> Array:
    """The visible biases of the best model without hidden units, smoothed so that none is infinite."""
    rows = len(data.rows.train)
    chance = (data.feature_means * rows + 1) / (rows + 2)
    return np.asarray(np.log(chance / (1 - chance)))
