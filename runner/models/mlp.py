"""A multilayer perceptron, for classification or regression."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from runner.backends.base import Activation, Backend, Purpose
from runner.data.dataset import Dataset, Split
from runner.data.encoding import Encoding
from runner.data.stacked import EVAL_ROWS, StackedData
from runner.metrics import Metric
from runner.models import scoring
from runner.models.base import (
    Defaults,
    Footprint,
    Model,
    RowScores,
    Scores,
    Stack,
    Trained,
    Weights,
    Workspace,
    random_matrix,
)
from runner.settings import Array, BelowOne, Count, InputError, Positive, SettingError, checked, suggest

MAX_LAYERS = 1000
RATES = {
    "sgd": 0.05,
    "heavy_ball": 0.05,
    "adagrad": 0.05,
    "adam": 0.003,
    "adamw": 0.003,
    "rmsprop": 0.003,
    "muon": 0.005,
    "schedule_free_sgd": 0.5,
    "schedule_free_adamw": 0.01,
}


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

    @classmethod
    def defaults(cls, *, on_table: bool) -> Defaults:
        clip_norm = 1.0 if on_table else None  # correlated columns make unclipped SGD diverge
        return Defaults(binarize=False, standardize=True, lr=RATES, clip_norm=clip_norm)

    @classmethod
    def restore(cls, settings: Mapping[str, Any], weights: dict[str, Array], encoding: Encoding) -> "TrainedMLP":
        return TrainedMLP(weights, encoding, settings["activation"])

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
        if not data.encoding.classes:
            raise SettingError("model.class_weights", self.class_weights, "null where the target is a number")
        names = [str(label).casefold() for label in data.encoding.classes]
        counts = data.train.class_counts
        if isinstance(self.class_weights, Mapping):
            weights = np.ones(len(names))
            for label, weight in self.class_weights.items():
                name = str(label).casefold()
                if name not in names:
                    raise InputError(f"model.class_weights: there is no class {label!r}. {suggest(name, names)}")
                weights[names.index(name)] = checked(f"model.class_weights.{label}", weight, Positive)
        else:
            weights = 1 / np.maximum(counts, 1)
        return np.asarray(weights * counts.sum() / (weights @ counts))

    def initial(self, data: Dataset, seed: int) -> dict[str, Array]:
        weights = {name: np.zeros(shape) for name, shape in self.shapes(data).items()}
        for layer in range(len(self.hidden) + 1):
            inputs, outputs = weights[f"{layer}.weight"].shape
            gain = 2 if self.activation == "relu" and layer < len(self.hidden) else 1
            weights[f"{layer}.weight"] = random_matrix(seed, layer, (inputs, outputs), (gain / inputs) ** 0.5)
        return weights

    def stack(self, data: StackedData, seeds: Sequence[int]) -> "MLPStack":
        return MLPStack(self, data, seeds)

    def metrics(self, data: Dataset) -> tuple[Metric, ...]:
        return scoring.FOR_CLASSES if data.encoding.classes else scoring.FOR_NUMBERS

    def row_scores(self, outputs: Array, splits: Sequence[Split]) -> RowScores:
        if splits[0].data.encoding.classes:
            return scoring.of_classes(outputs, np.stack([split.labels for split in splits]))
        targets = np.stack([split.y[:, 0] for split in splits])
        scales = np.array([[split.data.encoding.target_std] for split in splits])
        return scoring.of_numbers(outputs[:, :, 0], targets, scales)

    def baseline(self, data: Dataset, split: Split) -> dict[str, float]:
        """It gives every row the training rows' class shares, and so the commonest class, or their mean."""
        output = np.log(np.maximum(data.train.class_counts, 0.5)) if data.encoding.classes else np.zeros(1)
        rows = self.row_scores(np.tile(output, (1, len(split.rows), 1)), [split])
        return {name: float(values.mean()) for name, values in rows.items()}

    def footprint(self, data: Dataset, backend: Backend) -> Footprint:
        hidden, outputs = sum(self.hidden), len(data.encoding.classes or [None])
        copies = 3 if self.dropout else 2  # of a hidden layer in a step: its output, its gradient, and what was kept
        held_out = len(data.rows.val) + len(data.rows.test)
        return Footprint(
            step_row=(copies * hidden + outputs) * backend.itemsize,
            scoring_row=(hidden + outputs) * backend.itemsize,
            scoring=held_out * outputs * backend.itemsize,
            host=scoring.working_bytes(max(len(data.rows.val), len(data.rows.test)), outputs),
        )


class Layer(NamedTuple):
    weight: str  # the names of its parameters
    bias: str
    activation: Activation


class Pass(NamedTuple):
    """What went into a layer, and what came out."""

    x: Array
    output: Array


class Network:
    """The forward and the backward pass, in the buffers of a workspace. Training, scoring and prediction share it."""

    def __init__(self, workspace: Workspace, hidden_layers: int, activation: str, dropout: float = 0.0) -> None:
        self.workspace, self.dropout = workspace, dropout
        activations = [Activation[activation.upper()]] * hidden_layers + [Activation.IDENTITY]
        self.layers = [Layer(f"{number}.weight", f"{number}.bias", f) for number, f in enumerate(activations)]

    def output(self, weights: Weights, x: Array) -> Array:
        return self.forward(weights, x)[-1].output

    def forward(self, weights: Weights, x: Array, step: int | None = None) -> list[Pass]:
        """Units drop out only in a training `step`."""
        workspace, passes = self.workspace, []
        for number, layer in enumerate(self.layers):
            if number > 0 and self.dropout and step is not None:
                x = self._drop(x, number, step, workspace.buffer(("dropped", number), *x.shape[1:]))
            output = workspace.product(layer.weight, x, weights[layer.weight])
            workspace.backend.activate(output, weights[layer.bias], layer.activation)
            passes.append(Pass(x, output))
            x = output
        return passes

    def backward(self, weights: Weights, passes: list[Pass], delta: Array, step: int, out: Weights) -> None:
        """Write the parameters' gradients to `out`, from `delta`, the gradient of the last layer's output."""
        backend = self.workspace.backend
        for number in reversed(range(len(passes))):
            layer, (x, output) = self.layers[number], passes[number]
            backend.activation_gradient(delta, output, layer.activation, out[layer.bias])
            backend.matmul(x.swapaxes(1, 2), delta, out[layer.weight])
            if number > 0:
                delta = self.workspace.product(number, delta, weights[layer.weight].swapaxes(1, 2))
                if self.dropout:
                    self._drop(delta, number, step, delta)

    def _drop(self, x: Array, layer: int, step: int, out: Array) -> Array:
        self.workspace.backend.dropout(x, self.dropout, self.workspace.noise(Purpose.DROPOUT, layer, step), out)
        return out


class MLPStack(Stack):
    def __init__(self, model: MLP, data: StackedData, seeds: Sequence[int]) -> None:
        super().__init__(data, seeds)
        workspace = Workspace(data.backend, seeds)  # not this stack: a cycle would keep both until a collection
        self.network = Network(workspace, len(model.hidden), model.activation, model.dropout)
        self.has_classes = bool(data.datasets[0].encoding.classes)
        self.class_weights: Array | None = None  # (K, classes)
        if model.class_weights is not None:
            self.class_weights = self.backend.array([model.weights_of_classes(each) for each in data.datasets])
            self._trial_numbers = self.backend.array(np.arange(self.size)[:, None, None], "int32")

    def gradients(self, weights: Weights, x: Array, y: Array, step: int, out: Weights, loss: Array) -> None:
        passes = self.network.forward(weights, x, step)
        delta = self._loss(passes[-1].output, y, loss)
        if self.class_weights is not None:
            delta *= self.class_weights[self._trial_numbers, y.astype(np.int32)]
        self.network.backward(weights, passes, delta, step, out)

    def scores(self, weights: Weights, split: str) -> Scores:
        xp, rows = self.backend.xp, self.data.order(split).shape[1]
        total_loss, correct = xp.zeros(self.size), xp.zeros(self.size)
        loss = self.buffer("loss")
        for block in self.data.blocks(split):
            output = self.network.output(weights, block.x)
            if self.has_classes:
                correct += (output.argmax(axis=2) == block.y[:, :, 0]).sum(axis=1)
            self._loss(output, block.y, loss)
            total_loss += loss * block.rows
        mean_loss = total_loss / rows
        if self.has_classes:
            return {"loss": mean_loss, "accuracy": correct / rows}
        return {"loss": mean_loss, "rmse": xp.sqrt(mean_loss) * self.data.target_std}

    def outputs(self, weights: Weights, split: str) -> Array:
        rows, width = self.data.order(split).shape[1], weights[self.network.layers[-1].bias].shape[2]
        outputs = self.backend.zeros(self.size, rows, width)
        for block, start in zip(self.data.blocks(split), range(0, rows, EVAL_ROWS), strict=True):
            outputs[:, start : start + block.rows] = self.network.output(weights, block.x)
        return outputs

    def _loss(self, output: Array, y: Array, loss: Array) -> Array:
        """Write the loss, and turn `output` into its gradient."""
        if self.has_classes:
            self.backend.cross_entropy(output, y, loss)
        else:
            self.backend.squared_error(output, y, output, loss)
        return output


@dataclass(frozen=True)
class TrainedMLP(Trained):
    """Methods take raw rows, as they stand in the data source, and scale them as training did."""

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
        backend, weights = self._stack_of_one()
        network = Network(Workspace(backend, [0]), len(weights) // 2 - 1, self.activation)
        blocks = []
        for start in range(0, len(x), EVAL_ROWS):
            block = backend.array(x[None, start : start + EVAL_ROWS])
            blocks.append(network.output(weights, block)[0].copy())
        return np.concatenate(blocks)
