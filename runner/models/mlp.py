"""A multilayer perceptron, for classification or regression."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from runner.backends.base import Activation, Backend, Noise, Purpose
from runner.data.base import Dataset, Split
from runner.metrics import Metric
from runner.models import scoring
from runner.models.base import Model, RowScores, Scores, Stack, Weights, random_matrix
from runner.settings import Array, BelowOne, Count, InputError, Positive, SettingError, checked, suggest

MAX_LAYERS = 1000


@dataclass(frozen=True, kw_only=True)
class MLP(Model):
    """h ← dropout(f(h W + b)) for each hidden layer, then a linear output.

    The loss is softmax cross-entropy for classes, and the mean squared error of the standardised target
    for a number. Weights start with variance 2 / inputs before a ReLU and 1 / inputs elsewhere; biases at 0.
    `class_weights` scale each row's gradient, with a mean of 1 over the training rows. No score uses them.
    """

    hidden: tuple[Count, ...] = (64,)
    activation: Literal["relu", "tanh", "sigmoid"] = "relu"
    dropout: BelowOne = 0.0
    class_weights: Literal["balanced"] | Mapping[str, Any] | None = field(default=None, hash=False)

    kind: ClassVar[str] = "mlp"

    def check(self) -> None:
        if len(self.hidden) > MAX_LAYERS:
            raise SettingError("hidden", f"{len(self.hidden):,} layers", f"a list of at most {MAX_LAYERS:,}")

    def shapes(self, data: Dataset) -> dict[str, tuple[int, int]]:
        if not data.has_target:
            raise InputError("an MLP needs something to predict: set data.target")
        if self.class_weights is not None:
            self.weights_of_classes(data)
        widths = [data.encoding.features, *self.hidden, len(data.encoding.classes or [None])]
        shapes: dict[str, tuple[int, int]] = {}
        for layer, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
            shapes |= {f"{layer}.weight": (inputs, outputs), f"{layer}.bias": (1, outputs)}
        return shapes

    def weights_of_classes(self, data: Dataset) -> Array:
        if not (names := [str(label).casefold() for label in data.encoding.classes or ()]):
            raise SettingError("model.class_weights", self.class_weights, "null where the target is a number")
        counts = np.bincount(data.train.y[:, 0].astype(np.intp), minlength=len(names))
        weights = 1 / np.maximum(counts, 1) if self.class_weights == "balanced" else np.ones(len(names))
        for label, weight in self.class_weights.items() if isinstance(self.class_weights, Mapping) else ():
            if (name := str(label).casefold()) not in names:
                raise InputError(f"model.class_weights: there is no class {label!r}. {suggest(name, names)}")
            weights[names.index(name)] = checked(f"model.class_weights.{label}", weight, Positive)
        return np.asarray(weights * counts.sum() / (weights @ counts))

    def initial(self, data: Dataset, seed: int) -> dict[str, Array]:
        weights = {name: np.zeros(shape) for name, shape in self.shapes(data).items()}
        for layer in range(len(self.hidden) + 1):
            inputs, outputs = weights[f"{layer}.weight"].shape
            gain = 2 if self.activation == "relu" and layer < len(self.hidden) else 1
            weights[f"{layer}.weight"] = random_matrix(seed, layer, (inputs, outputs), (gain / inputs) ** 0.5)
        return weights

    def stack(self, backend: Backend, data: Dataset | Sequence[Dataset], seeds: list[int]) -> "MLPStack":
        return MLPStack(self, backend, data, seeds)

    def metrics(self, data: Dataset) -> tuple[Metric, ...]:
        return scoring.FOR_CLASSES if data.encoding.classes else scoring.FOR_NUMBERS

    def baseline(self, data: Dataset, split: Split) -> dict[str, float]:
        """It gives every row the training rows' class shares, and so the commonest class, or their mean."""
        output = np.zeros(1)
        if classes := data.encoding.classes:
            output = np.log(np.maximum(np.bincount(data.train.y[:, 0].astype(np.intp), minlength=len(classes)), 0.5))
        rows = _row_scores(np.tile(output, (1, len(split.y), 1)), split, data)
        return {name: float(values.mean()) for name, values in rows.items()}


def _row_scores(outputs: Array, split: Split, data: Dataset) -> RowScores:
    if data.encoding.classes:
        return scoring.of_classes(outputs, split.y[:, 0].astype(np.intp))
    return scoring.of_numbers(outputs[:, :, 0], split.y[:, 0], data.encoding.target_std)


class MLPStack(Stack):
    def __init__(self, model: MLP, backend: Backend, data: Dataset | Sequence[Dataset], seeds: list[int]) -> None:
        super().__init__(backend, data, seeds)
        self.dropout = model.dropout
        self.class_weights: tuple[Array, Array] | None = None  # (K, classes), and where each trial's begin
        if model.class_weights is not None:
            table = np.array([model.weights_of_classes(each) for each in self.datasets])
            firsts = np.arange(0, table.size, table.shape[1])[:, None, None]
            self.class_weights = backend.array(table), backend.array(firsts, "int32")
        activations = [Activation[model.activation.upper()]] * len(model.hidden) + [Activation.IDENTITY]
        self.layers = [(f"{layer}.weight", f"{layer}.bias", f) for layer, f in enumerate(activations)]

    def forward(self, weights: Weights, x: Array, step: int | None = None) -> list[tuple[Array, Array]]:
        """Each layer's input and output. Units drop out only in a training `step`."""
        passes = []
        for layer, (weight, bias, activation) in enumerate(self.layers):
            if layer and self.dropout and step is not None:
                x = self._drop(x, layer, step, self.buffer(("dropped", layer), *x.shape[1:]))
            output = self.product(weight, x, weights[weight])
            self.backend.activate(output, weights[bias], activation)
            passes.append((x, output))
            x = output
        return passes

    def gradients(self, weights: Weights, x: Array, y: Array, step: int, out: Weights, loss: Array) -> None:
        passes = self.forward(weights, x, step)
        delta = self._loss(passes[-1][1], y, loss)
        if self.class_weights:
            delta *= self.class_weights[0].take(self.class_weights[1] + y.astype(np.int32))
        for layer in reversed(range(len(passes))):
            (weight, bias, activation), (x, output) = self.layers[layer], passes[layer]
            self.backend.activation_gradient(delta, output, activation, out[bias])
            self.backend.matmul(x.swapaxes(1, 2), delta, out[weight])
            if layer:
                delta = self.product(layer, delta, weights[weight].swapaxes(1, 2))
                if self.dropout:
                    self._drop(delta, layer, step, delta)

    def scores(self, weights: Weights, split: Split) -> Scores:
        loss, totals = self.buffer("loss"), self.backend.xp.zeros((2, self.size))
        for _, x, y in self.blocks(split):
            output, target = self.forward(weights, x)[-1][1], self.buffer("target", *y.shape[1:])
            target[...] = y
            totals[1] += (output.argmax(axis=2) == y[:, :, 0]).sum(axis=1)
            self._loss(output, target, loss)
            totals[0] += loss * y.shape[1]
        mean_loss, accuracy = self.backend.host(totals) / len(split.x)
        if self.data.encoding.classes:
            return {"loss": mean_loss, "accuracy": accuracy}
        return {"loss": mean_loss, "rmse": np.sqrt(mean_loss) * self.data.encoding.target_std}

    def rows(self, weights: Weights, splits: Mapping[str, Split]) -> RowScores:
        found: RowScores = {}
        for prefix, split in splits.items():
            blocks = [self.backend.host(self.forward(weights, x)[-1][1]).copy() for _, x, _ in self.blocks(split)]
            scores = _row_scores(np.concatenate(blocks, axis=1), split, self.data)
            found |= {f"{prefix}/{name}": values for name, values in scores.items()}
        return found

    def _loss(self, output: Array, y: Array, loss: Array) -> Array:
        """Write the loss, and turn `output` into its gradient."""
        if self.data.encoding.classes:
            self.backend.cross_entropy(output, y, loss)
        else:
            self.backend.squared_error(output, y, output, loss)
        return output

    def _drop(self, x: Array, layer: int, step: int, out: Array) -> Array:
        self.backend.dropout(x, self.dropout, Noise(self.seeds, Purpose.DROPOUT.stream(layer), step), out)
        return out
