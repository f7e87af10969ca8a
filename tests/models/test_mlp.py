"""The MLP against finite differences and a plain forward pass."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from runner.data.stacked import EVAL_ROWS
from runner.models import MLP, TrainedMLP
from runner.schedules import Table
from runner.settings import InputError
from runner.training.trial import Train
from tests.support import Blobs, assert_all_close, data_of, from_stack, make_cohort, make_stack, make_trial, to_stack

ACTIVATIONS = {"relu": lambda z: z * (z > 0), "tanh": np.tanh, "sigmoid": lambda z: 1 / (1 + np.exp(-z))}
either_task = pytest.mark.parametrize("classes", [3, 0], ids=["classification", "regression"])


def random_weights(model, data):
    random = np.random.default_rng(1)
    return {name: 0.6 * random.standard_normal(shape) for name, shape in model.shapes(data).items()}


def outputs(model, weights, x, masks=None):
    for layer in range(len(model.hidden) + 1):
        if layer:
            x = ACTIVATIONS[model.activation](x) * (masks[layer - 1] / (1 - model.dropout) if masks else 1)
        x = x @ weights[f"{layer}.weight"] + weights[f"{layer}.bias"]
    return x


def mean_loss(output, y):
    if output.shape[1] == 1:
        return np.mean((output - y) ** 2)
    return np.mean(np.log(np.exp(output).sum(axis=1)) - output[np.arange(len(y)), y[:, 0].astype(int)])


def finite_differences(loss, weights, h=1e-6):
    slopes = {name: np.zeros(values.shape) for name, values in weights.items()}
    for name, values in weights.items():
        for index in np.ndindex(values.shape):
            nudge = np.zeros(values.shape)
            nudge[index] = h
            slopes[name][index] = (loss(weights | {name: values + nudge}) - loss(weights | {name: values - nudge})) / (
                2 * h
            )
    return slopes


def dropout_masks(backend, model, data, rows, step):
    """Which units seed 5 keeps at this step, read from a network in which every unit is on."""
    stack = make_stack(replace(model, activation="sigmoid"), backend, data, seed=5)
    blank = to_stack(backend, {name: np.zeros(shape) for name, shape in model.shapes(data).items()})
    passes = stack.network.forward(blank, backend.zeros(1, rows, data.encoding.features), step)
    return [backend.host(inputs)[0] != 0 for inputs, _ in passes[1:]]


@either_task
@pytest.mark.parametrize(
    "model",
    [MLP(hidden=())]
    + [
        MLP(hidden=hidden, activation=activation, dropout=dropout)
        for activation in ACTIVATIONS
        for hidden, dropout in [((5,), 0), ((4, 4, 3), 0), ((5, 5), 0.4)]
    ],
    ids=lambda model: f"{model.activation}-{len(model.hidden)}-{model.dropout}",
)
def test_gradients_match_finite_differences(make_backend, model, classes):
    backend, data = make_backend(), Blobs(features=4, classes=classes).load()
    weights, x, y = random_weights(model, data), data.train.x[:9].astype(float), data.train.y[:9].astype(float)
    with backend.active():
        masks = dropout_masks(backend, model, data, 9, step=3)
        out, loss = to_stack(backend, weights), backend.zeros(1)
        batch = to_stack(backend, {"x": x, "y": y}).values()
        make_stack(model, backend, data, seed=5).gradients(to_stack(backend, weights), *batch, 3, out, loss)
        got, loss = from_stack(backend, out), backend.host(loss)

    def plain(weights):
        return mean_loss(outputs(model, weights, x, masks), y)

    assert_allclose(loss, [plain(weights)], rtol=1e-12)
    assert_all_close(got, finite_differences(plain, weights), rtol=1e-6, atol=1e-8)
    assert all(np.abs(g).max() > 1e-4 for g in got.values())


def test_dropout_drops_its_share_afresh_in_each_layer_and_step(make_backend):
    backend, model, data = make_backend(), MLP(hidden=(50, 50), dropout=0.3), Blobs().load()
    with backend.active():
        masks = [mask.ravel() for step in (0, 1) for mask in dropout_masks(backend, model, data, 200, step)]
    assert_allclose(np.mean(masks, axis=1), 0.7, rtol=0.03)
    assert np.abs(np.corrcoef(masks) - np.eye(4)).max() < 0.04


@either_task
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_scores_and_the_trained_model_agree_with_a_plain_pass_without_dropout(make_backend, activation, classes):
    backend, source = make_backend(), Blobs(rows=EVAL_ROWS + 300, classes=classes)
    model, data, raw = MLP(hidden=(6, 5), activation=activation, dropout=0.5), source.load(), source.read()
    rows, weights = source.split(source.rows, 0)[0], random_weights(model, data)
    assert len(rows) > EVAL_ROWS  # so that the last block is short
    with backend.active():
        scores = make_stack(model, backend, data).scores(to_stack(backend, weights), "train")
        scores = backend.host_all(scores)
    output, trained = outputs(model, weights, data.train.x), TrainedMLP(weights, data.encoding, activation)
    assert_allclose(scores["loss"], [mean_loss(output, data.train.y)], rtol=1e-10)
    predicted = trained.predict(raw.x[rows])
    if classes:
        assert_allclose(trained.predict_proba(raw.x[rows]), np.exp(output) / np.exp(output).sum(1)[:, None], rtol=1e-9)
        assert_array_equal(predicted, output.argmax(axis=1))
        assert scores["accuracy"] == [np.mean(predicted == raw.y[rows])]
    else:
        assert_allclose(scores["rmse"], [np.sqrt(np.mean((predicted - raw.y[rows]) ** 2))], rtol=1e-6)
        with pytest.raises(InputError, match="call predict"):
            trained.predict_proba(raw.x)


def test_a_trained_model_answers_in_the_labels_of_the_data():
    encoding = replace(Blobs(features=2, standardize=False).load().encoding, classes=["no", "yes"])
    trained = TrainedMLP({"0.weight": np.eye(2), "0.bias": np.zeros((1, 2))}, encoding, "relu")
    assert trained.predict([[0, 1], [1, 0]]).tolist() == ["yes", "no"]
    assert trained.predict_proba([0, 5000]).tolist() == [[0, 1]]


@either_task
def test_batches_weighted_by_their_rows_add_up_to_the_whole_gradient(make_backend, classes):
    backend, model = make_backend(), MLP(hidden=(3,), activation="tanh")
    still, train = Table(max_lr=1, points=[[0, 0]]), Train(steps=3, batch_size=64, short_batch="full")
    trial = make_trial(model, train=train, backend=backend, data=Blobs(features=4, classes=classes), schedule=still)
    x, y = trial.data.load().train.x, trial.data.load().train.y
    shares = np.array([64, 64, len(x) - 128]) / len(x)
    assert 0 < shares[2] < shares[0]
    with backend.active():
        cohort, losses, gradients = make_cohort(trial), [], []
        for _ in shares:
            losses.append(cohort.advance(1)["train/loss"].item())
            gradients.append(from_stack(backend, {name: p.gradient for name, p in cohort.parameters.items()}))
        weights = from_stack(backend, cohort.weights)

    def plain(weights):
        return mean_loss(outputs(model, weights, x), y)

    total = {name: np.tensordot(shares, [g[name] for g in gradients], 1) for name in weights}
    assert_allclose(shares @ losses, plain(weights), rtol=1e-12)
    assert_all_close(total, finite_differences(plain, weights), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(("activation", "gain"), [("relu", 2), ("tanh", 1)])
def test_first_weights_have_the_stated_variance(activation, gain):
    model, data = MLP(hidden=(200, 200, 200), activation=activation), Blobs(features=50, classes=30).load()
    weights = model.initial(data, seed=0)
    variances = [np.mean(weights[f"{layer}.weight"] ** 2) for layer in range(4)]
    assert_allclose(variances, [gain / 50, gain / 200, gain / 200, 1 / 200], rtol=0.05)
    assert not any(weights[f"{layer}.bias"].any() for layer in range(4))
    for other in (weights["2.weight"], model.initial(data, seed=1)["1.weight"]):
        assert abs(np.corrcoef(weights["1.weight"].ravel(), other.ravel())[0, 1]) < 0.02


def test_data_without_a_target_is_refused():
    with pytest.raises(InputError, match=r"set data\.target"):
        MLP().shapes(data_of(np.eye(3)))


@pytest.mark.parametrize("class_weights", ["balanced", {"2": 3}])
def test_a_weighted_row_counts_as_so_many_copies(make_backend, class_weights):
    backend, data, model = make_backend(), Blobs().load(), MLP(hidden=(4,), class_weights=class_weights)
    x, y, start = data.train.x[:9], data.train.y[:9], model.initial(data, 0)
    counts = np.bincount(data.train.y[:, 0].astype(int))
    weights = 1 / counts if class_weights == "balanced" else np.array([1, 1, 3])
    weights = (weights * counts.sum() / (weights @ counts))[y[:, 0].astype(int)]

    def gradient(model, x, y):
        stack, out = make_stack(model, backend, data), to_stack(backend, start)
        stack.gradients(
            to_stack(backend, start), backend.array(x[None]), backend.array(y[None]), 0, out, backend.zeros(1)
        )
        return from_stack(backend, out)

    with backend.active():
        each = [gradient(MLP(hidden=(4,)), x[row : row + 1], y[row : row + 1]) for row in range(9)]
        want = {name: sum(weight * one[name] for weight, one in zip(weights, each, strict=True)) / 9 for name in start}
        assert_all_close(gradient(model, x, y), want, rtol=1e-9, atol=1e-12)
