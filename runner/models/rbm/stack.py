"""Contrastive divergence and scoring, for K RBMs at once. `RBM` gives the formulas."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from runner.backends.base import FEWEST_BITS, Layers, Purpose
from runner.data.stacked import StackedData
from runner.models.base import RowScores, Scores, Stack, Weights
from runner.models.rbm import annealing, features, likelihood
from runner.models.rbm.gibbs import Gibbs
from runner.models.rbm.metrics import ESTIMATED, EXACT, PSEUDO, REVERSE
from runner.settings import Array

if TYPE_CHECKING:
    from runner.models.rbm import RBM

OFFSET_RATE = 0.01  # how fast the hidden offsets of the centring trick follow the hidden means


class RBMStack(Stack, Gibbs):
    def __init__(self, model: "RBM", data: StackedData, seeds: Sequence[int]) -> None:
        super().__init__(data, seeds)
        self.model = model
        self.binary_data = data.datasets[0].encoding.binarize
        self.centered = model.centered
        if self.centered is None:
            self.centered = model.visible_bias and model.hidden_bias
        self.visible_offset = self.backend.array([each.feature_means[None] for each in data.datasets])
        self.state["hidden_offset"] = self.backend.zeros(self.size, 1, model.hidden)
        if self.centered:
            self.state["hidden_offset"] += 0.5
        self._move = self.backend.zeros(self.size, 1, model.hidden)  # of the hidden offsets, at the last step
        self._known_shares: dict[tuple[int, int], Array] = {}

    def gradients(self, weights: Weights, x: Array, y: Array, step: int, out: Weights, loss: Array) -> None:
        model, plain = self.model, self.plain(weights)
        positive = self.up("positive", plain, x, self.noise(Purpose.GIBBS, 0, step), binary=self.binary_data)
        hidden = positive.sample
        if model.persistent:  # the chain is far from the batch, which therefore needs a reconstruction of its own
            self._reconstruction_error(self.down("reconstruction", plain, hidden).means, x, loss)
            if "chain" not in self.state:
                self.state["chain"] = hidden.copy()
            hidden = self.state["chain"]
        for sweep in range(model.gibbs_steps):
            noise = self.noise(Purpose.GIBBS, 2 * sweep + 1, step) if model.sample_visible else None
            visible = self.down("visible", plain, hidden, noise)
            if sweep == 0 and not model.persistent:
                self._reconstruction_error(visible.means, x, loss)
            goes_on = model.persistent or sweep + 1 < model.gibbs_steps
            noise = self.noise(Purpose.GIBBS, 2 * sweep + 2, step) if goes_on else None
            negative = self.up("negative", plain, visible.sample, noise, binary=model.sample_visible)
            hidden = negative.sample
        if model.persistent:
            self.state["chain"][...] = hidden
        if self.centered:
            self._recentre(weights, positive.means)
        self.contrast(x, positive.means, visible.sample, negative.means, out)

    def plain(self, weights: Weights) -> Weights:
        if not self.centered:
            return weights
        w = weights["weight"]
        return {
            "weight": w,
            "visible_bias": weights["visible_bias"] - self.product("b", self.state["hidden_offset"], w.swapaxes(1, 2)),
            "hidden_bias": weights["hidden_bias"] - self.product("c", self.visible_offset, w),
        }

    def follow(self, copy: Weights) -> None:
        if self.centered:
            self.backend.matmul(self._move, copy["weight"].swapaxes(1, 2), copy["visible_bias"], add=True)

    def contrast(self, v_data: Array, h_data: Array, v_model: Array, h_model: Array, out: Weights) -> None:
        """The gradients, from the two phases. These are laid end to end, so that one product serves both."""
        backend, rows, chains = self.backend, v_data.shape[1], v_model.shape[1]
        v = self.buffer("v", rows + chains, v_data.shape[2])
        h = self.buffer("h", rows + chains, h_data.shape[2])
        binary = self.binary_data and self.model.sample_visible and backend.favours_bits and h.shape[2] >= FEWEST_BITS
        visible_offset = self.visible_offset if self.centered and not binary else self.buffer("zeros", 1, v.shape[2])
        offsets = Layers(visible_offset, self.state["hidden_offset"])
        hidden_sums = out.get("hidden_bias", self.buffer("unused", 1, h.shape[2]))
        backend.join_phases(Layers(v_data, h_data), Layers(v_model, h_model), offsets, Layers(v, h), hidden_sums)
        matmul = backend.binary_matmul if binary else backend.matmul
        matmul(v.swapaxes(1, 2), h, out["weight"])
        if self.model.visible_bias:
            backend.matmul(self._shares(rows, chains), v, out["visible_bias"])
        if self.centered and binary:  # the visible offset comes off here, so that v stays binary in the product
            weight, outer = out["weight"], self.buffer("outer", *out["weight"].shape[1:])
            weight -= backend.xp.multiply(self.visible_offset.swapaxes(1, 2), hidden_sums, out=outer)

    def scores(self, weights: Weights, split: str) -> Scores:
        return {PSEUDO.name: self._pseudo_likelihood(weights, split).mean(axis=1)}

    def outputs(self, weights: Weights, split: str) -> Array:
        return self._pseudo_likelihood(weights, split)[:, :, None]

    def end_scores(self, weights: Weights, splits: Sequence[str]) -> RowScores:
        scores: RowScores = {}
        log_partitions = {}
        if likelihood.can_enumerate(*weights["weight"].shape[1:]):
            log_partitions[EXACT] = likelihood.exact_log_partition(self, weights)
        elif self.model.ais_temperatures:
            estimate = self._anneal(weights)
            log_partitions[ESTIMATED] = np.maximum(estimate.log_partition, estimate.floor)
            log_partitions[REVERSE] = estimate.reverse
            scores["ais/standard_error"] = estimate.standard_error[:, None]
            scores["ais/effective_samples"] = estimate.effective_samples[:, None]
            scores["ais/shortfall"] = (log_partitions[ESTIMATED] - estimate.log_partition)[:, None]
        if log_partitions:
            for split in splits:
                logs = likelihood.log_weight(self, weights, (block.x for block in self.data.blocks(split)))
                for metric, log_partition in log_partitions.items():
                    scores[f"{split}/{metric.name}"] = logs - log_partition[:, None]
        return scores | self._scores_of_hidden_units(weights, splits)

    def _recentre(self, weights: Weights, hidden: Array) -> None:
        """Move the hidden offsets towards the batch's means, and the visible bias so that p(v, h) stays the same."""
        self.backend.track_mean(hidden, OFFSET_RATE, self.state["hidden_offset"], self._move)
        self.follow(weights)

    def _shares(self, rows: int, chains: int) -> Array:
        """(K, 1, rows + chains): the weight in the gradient of each row of the two phases."""
        if (rows, chains) not in self._known_shares:
            shares = self._known_shares[rows, chains] = self.backend.zeros(self.size, 1, rows + chains)
            shares[:, :, :rows] = -1 / rows
            shares[:, :, rows:] = 1 / chains
        return self._known_shares[rows, chains]

    def _reconstruction_error(self, means: Array, x: Array, loss: Array) -> None:
        self.backend.squared_error(means, x, self.buffer("error", *x.shape[1:]), loss)

    def _pseudo_likelihood(self, weights: Weights, split: str) -> Array:
        blocks = (block.x for block in self.data.blocks(split))
        return likelihood.pseudo_likelihood(self, weights, blocks, rows=self.data.order(split).shape[1])

    def _anneal(self, weights: Weights) -> annealing.Estimate:
        known = (split.x for split in self.data.splits("train"))
        held_out = (split.x for split in self.data.splits("val"))
        return annealing.anneal(self, weights, known, held_out, self.model.ais_chains, self.model.ais_temperatures)

    def _scores_of_hidden_units(self, weights: Weights, splits: Sequence[str]) -> RowScores:
        """On the host, a trial at a time, since each fits a classifier of its own."""
        host = self.backend.host_all({"weight": weights["weight"], "bias": self.biases(weights).hidden})
        found = []
        for w, c, data in zip(host["weight"], host["bias"], self.data.datasets, strict=True):
            self.pause()
            found.append(features.scores(w, c, data, splits))
        return {name: np.array([own[name] for own in found]) for name in found[0]}
