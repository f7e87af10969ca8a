"""A trial's numbers depend on nothing but the trial: not its neighbours, the chunks, or a stop and restart."""

import copy
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from runner.models import MLP, RBM
from runner.optimizers import SGD
from runner.schedules import Cyclical, InverseMomentum, OneCycle, Plateau, RampMomentum
from runner.training.stacked.cohort import Cohort
from runner.training.stacked.trainer import cohort_key
from runner.training.trial import Train
from tests.support import Blobs, assert_all_close, every_optimizer, from_stack, make_cohort, make_trial, scaled

MODELS = [
    MLP(hidden=(7, 5), activation="relu", dropout=0.2),
    RBM(hidden=5, gibbs_steps=2, persistent=True, sample_visible=True, centered=True),
]
SPLITS = "val", "test"
either_model = pytest.mark.parametrize("model", MODELS, ids=["mlp", "rbm"])
TRAIN = Train(
    steps=12, batch_size=50, eval_every=4, log_grad_norm=True, keep="best"
)  # epochs of 3 steps, the last one short


@pytest.fixture
def on_gpu(request):
    return request.node.get_closest_marker("gpu") is not None


@pytest.fixture
def backend(make_backend, on_gpu):
    backend = make_backend("float64" if on_gpu else "float32")
    with backend.active():
        yield backend


@pytest.fixture
def assert_same(on_gpu):
    """Bit for bit, but on a GPU, whose libraries choose their order of summing by the size of the stack."""
    tolerance = {"rtol": 1e-6, "atol": 1e-8} if on_gpu else {"rtol": 0, "atol": 0}
    return lambda got, want: assert_all_close(got, want, **tolerance)


def three_trials(backend, model, optimizer):
    """They differ in all that a cohort's trials may. The second's plateau cuts at every evaluation but the first."""
    optimizer = replace(optimizer, clip_norm=0.5)
    schedules = [
        Cyclical(max_lr=optimizer.lr, step_size_up=2),
        Plateau(max_lr=optimizer.lr, patience=0, threshold=0.99, factor=0.5),
        OneCycle(max_lr=optimizer.lr, warmup_steps=2),
    ]
    trials = [
        make_trial(
            model,
            backend=backend,
            train=TRAIN,
            seed=seed,
            data=Blobs(binarize=isinstance(model, RBM), standardize=not isinstance(model, RBM), replicate=replicate),
            optimizer=scaled(optimizer, factor),
            schedule=schedule,
            momentum=momentum,
        )
        for seed, replicate, factor, schedule, momentum in zip(
            (0, 2**61, 0),
            (0, 4, 0),
            (1, 0.9, 0.7),
            schedules,
            (InverseMomentum(), RampMomentum(), RampMomentum()),
            strict=True,
        )
    ]
    assert len({cohort_key(trial) for trial in trials}) == 1
    return trials


def train(cohort, chunks, between=lambda cohort: cohort):
    """Every number of each trial: curves, scores and final weights. `between` may replace the cohort after a chunk."""
    rows = {}
    for count in chunks:
        numbers = cohort.advance(count)
        if cohort.step % TRAIN.eval_every == 0:
            numbers |= {name: values[None] for name, values in cohort.evaluate().items()}
        for name, values in numbers.items():
            rows.setdefault(name, []).extend(values)
        cohort = between(cohort)
    rows |= {name: [values] for name, values in cohort.final_scores().items()}
    return [
        {name: np.array(values)[:, k] for name, values in rows.items()} | from_stack(cohort.backend, cohort.weights, k)
        for k in range(len(cohort.trials))
    ]


def rebuilt(cohort):
    states = copy.deepcopy(cohort.states())
    return Cohort(cohort.trials, states)


@either_model
@every_optimizer
def test_a_trial_is_the_same_alone_in_company_in_any_chunks_and_rebuilt(backend, assert_same, model, optimizer):
    trials = three_trials(backend, model, optimizer)
    alone = [train(make_cohort(trial), [4, 4, 4])[0] for trial in trials]
    assert_allclose(alone[1]["lr"], optimizer.lr * np.repeat([1, 1, 0.5], 4))
    assert len({tuple(numbers["train/loss"]) for numbers in alone}) == 3

    together = train(make_cohort(*trials), [1, 3, 4, 2, 1, 1])
    restarted = train(rebuilt(make_cohort(*trials[::-1])), [2, 2, 1, 3, 4], between=rebuilt)[::-1]
    for got, want in zip(together + restarted, alone * 2, strict=True):
        assert_same(got, want)


@either_model
@every_optimizer
def test_nan_stays_in_its_trial_and_the_rest_go_on_without_it(backend, assert_same, model, optimizer):
    trials = three_trials(backend, model, optimizer)
    want = train(make_cohort(trials[1]), [4, 4, 4])[0]
    cohort = make_cohort(*trials)
    for parameter in cohort.parameters.values():
        parameter.value[0] = np.nan
        parameter.value[2] = np.inf
    first = train(cohort, [4])
    assert not np.isfinite(first[0]["train/loss"]).any()
    cohort.keep([1])
    rest = train(cohort, [4, 4])[0]
    curves = [name for name in want if want[name].ndim == 1 and len(want[name]) > 1]
    joined = {name: np.concatenate([first[1][name], rest[name]]) for name in curves}
    assert_same(rest | joined, want)


def test_an_ais_estimate_is_the_same_alone_and_in_company(backend, assert_same):
    model, data = (
        RBM(hidden=21, ais_chains=5, ais_temperatures=10),
        Blobs(features=21, binarize=True, standardize=False),
    )
    trials = [make_trial(model, backend=backend, data=data, train=TRAIN, seed=seed) for seed in (3, 4)]
    [alone], (_, together) = train(make_cohort(trials[1]), [4]), train(make_cohort(*trials), [4])
    assert "test/log_likelihood_ais" in alone
    assert_same(together, alone)


@pytest.mark.parametrize(("batch_size", "sizes"), [(50, [50, 50, 20]), (60, [60, 60]), (119, [119, 1]), (500, [120])])
def test_each_row_comes_once_an_epoch_with_its_label_in_a_fresh_order(backend, monkeypatch, batch_size, sizes):
    data = Blobs(rows=200, val_fraction=0.2, test_fraction=0.2)
    trials = [make_trial(backend=backend, data=data, batch_size=batch_size, seed=seed) for seed in (0, 1, 0)]
    cohort, batches = make_cohort(*trials), []

    def keep(weights, x, y, *_):
        batches.append(np.concatenate([backend.host(x), backend.host(y)], axis=2))

    monkeypatch.setattr(cohort.stack, "gradients", keep)
    cohort.advance(1)
    cohort.advance(2 * len(sizes) - 1)
    assert [batch.shape[1] for batch in batches] == sizes * 2
    epochs = np.concatenate(batches, axis=1).reshape(6, 120, -1)  # two for each trial
    for epoch in epochs:
        assert sorted(epoch.tolist()) == sorted(np.hstack([cohort.data.train.x, cohort.data.train.y]).tolist())
    assert len({epoch.tobytes() for epoch in epochs[:4]}) == 4
    assert_array_equal(epochs[4:], epochs[:2])


@pytest.mark.parametrize(
    ("model", "metric", "followed", "sign"),
    [
        (MODELS[0], None, "val/loss", 1),
        (MODELS[0], "val/accuracy", "val/accuracy", -1),
        (MODELS[1], "val/log_likelihood", "val/pseudo_likelihood", -1),
    ],
)
def test_plateau_is_shown_its_metric_with_lower_as_better(backend, model, metric, followed, sign):
    cohort = make_cohort(make_trial(model, backend=backend, metric=metric, schedule=Plateau(max_lr=0.05)))
    cohort.advance(3)
    score = cohort.evaluate()[followed][0]
    assert cohort.histories[0] == [(3, sign * score)]


@pytest.mark.parametrize(
    ("model", "tuning", "want"),
    [
        (
            MODELS[0],
            False,
            {"test/loss", "test/accuracy", *map("/".join, product(SPLITS, ("balanced_accuracy", "auc")))},
        ),
        (MODELS[0], True, set()),
        (MODELS[1], False, {"test/pseudo_likelihood", "test/log_likelihood", "val/log_likelihood"}),
        (MODELS[1], True, {"val/log_likelihood"}),
    ],
)
def test_a_tuning_trial_never_sees_the_test_data(model, tuning, want):
    of_units = {"hidden/stuck", "val/feature_accuracy", *["test/feature_accuracy"] * (not tuning)}
    assert make_cohort(make_trial(model, tuning=tuning)).final_scores().keys() == want | (
        of_units if model.kind == "rbm" else set()
    )


@pytest.mark.parametrize(
    "change",
    [
        {"model": MLP(hidden=(7,), dropout=0.1)},
        {"data": Blobs(val_fraction=0.3)},
        {"train": Train(steps=31, batch_size=16)},
        {"optimizer": SGD(lr=0.05, momentum=0.9, nesterov=True)},
        {"momentum": RampMomentum()},
        {"metric": "val/accuracy"},
        {"tuning": True},
    ],
    ids=lambda change: next(iter(change)),
)
def test_trials_that_cannot_be_stacked_have_different_keys(change):
    assert cohort_key(make_trial(**change)) != cohort_key(make_trial())


@pytest.mark.parametrize(("batch_size", "share"), [(131, 2 / 131), (100, 0.64), (88, 1), (500, 1)])
def test_a_last_batch_under_half_full_takes_a_step_that_much_shorter(backend, batch_size, share):
    moves = []
    for rule in ("scaled", "full"):  # of 132 rows
        train = Train(steps=2, batch_size=batch_size, short_batch=rule)
        cohort = make_cohort(make_trial(backend=backend, train=train, optimizer=SGD(lr=0.1, momentum=0)))
        cohort.advance(1)
        before = from_stack(backend, cohort.weights)["0.weight"]
        cohort.advance(1)
        moves.append(from_stack(backend, cohort.weights)["0.weight"] - before)
    assert_allclose(moves[0], share * moves[1], atol=2e-7)


@pytest.mark.parametrize("metric", ["val/loss", "val/auc"])
def test_the_best_weights_are_kept_and_tested(backend, metric):
    settings = {"backend": backend, "metric": metric, "optimizer": SGD(lr=1.5, momentum=0.9)}
    cohort = make_cohort(make_trial(train=Train(steps=40, batch_size=16, keep="best"), **settings))
    curve = [(cohort.advance(2), cohort.evaluate()[metric][0])[1] for _ in range(20)]
    steps = 2 + 2 * int(np.argmin(cohort.trial.metrics[0].sign * np.array(curve)))
    assert steps < 40
    stopped = make_cohort(make_trial(steps=steps, **settings))
    stopped.advance(steps)
    want = stopped.evaluate() | stopped.final_scores() | {"best/step": [steps - 1]}
    assert_all_close(cohort.final_scores(), want, rtol=1e-6)
