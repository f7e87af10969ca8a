"""The RBM against the Aparapi trainer's values, and against a table of every state of a tiny model."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from runner.backends import NumPyBackend
from runner.backends.base import Activation
from runner.data.digits import Digits
from runner.data.stacked import StackedData
from runner.models import RBM, TrainedRBM
from runner.models.rbm import annealing, likelihood
from runner.models.rbm.stack import OFFSET_RATE
from runner.optimizers import SGD, HeavyBall, Parameter, ScheduleFreeSGD, Step
from runner.schedules import Decay
from runner.settings import InputError, SettingError
from runner.training.stacked.scorer import Scorer
from tests.support import (
    Blobs,
    assert_all_close,
    data_of,
    from_stack,
    make_cohort,
    make_stack,
    make_trial,
    reference_cases,
    to_stack,
)

BASIC = RBM(
    hidden=3, gibbs_steps=1, persistent=False, sample_visible=True, visible_bias=True, hidden_bias=True, centered=False
)
each_bias_optional = pytest.mark.parametrize(
    ("visible_bias", "hidden_bias"), list(itertools.product([True, False], repeat=2))
)


def binary(features):
    return Blobs(features=features, binarize=True, standardize=False).load()


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def without_sampling(backend):
    """The backend with each sample replaced by its probability."""

    @dataclass(frozen=True, kw_only=True)
    class MeanField(type(backend)):
        def sigmoid_sample(self, z, bias, noise, out):
            self.activate(z, bias, Activation.SIGMOID)
            out[...] = z

    return MeanField(dtype=backend.dtype)


def aparapi_weights(entry):
    weights = {"weight": np.transpose(entry["weights"]), "visible_bias": entry["visibleBias"]}
    weights["hidden_bias"] = entry["hiddenBias"]
    return {name: np.atleast_2d(values) for name, values in weights.items() if values is not None}


@reference_cases("aparapi_cd")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_aparapi(make_backend, case, dtype):
    backend, given, start = without_sampling(make_backend(dtype)), case["params"], aparapi_weights(case)
    model = replace(
        BASIC,
        hidden=start["weight"].shape[1],
        gibbs_steps=given.get("gibbsSamplingCount", 1),
        persistent=not given.get("resetRBM", True),
        sample_visible=False,
        visible_bias="visible_bias" in start,
        hidden_bias="hidden_bias" in start,
    )
    with backend.active():
        stack, weights = make_stack(model, backend, binary(len(start["weight"]))), to_stack(backend, start)
        parameters = {name: Parameter.of(w, backend, is_bias=name != "weight") for name, w in weights.items()}
        out = {name: p.gradient for name, p in parameters.items()}
        for number, (update, want) in enumerate(zip(case["updates"], case["want"], strict=True)):
            phases = to_stack(backend, {key: values for key, values in update.items() if "Phase" in key})
            if case["kind"] == "update":
                order = "posPhaseVisible", "posPhaseHidden", "negPhaseVisible", "negPhaseHidden"
                stack.contrast(*(phases[key] for key in order), out)
                if [update[key] for key in order[:2]] == [update[key] for key in order[2:]]:
                    # Equal phases cancel only to within rounding, which would give a weight of 0 a sign for L1.
                    assert np.abs(backend.host(out["weight"])).max() <= np.finfo(dtype).eps
                    out["weight"][...] = 0
            else:
                stack.gradients(weights, phases["posPhaseVisible"], None, number, out, backend.zeros(1))
            rows = len(update["posPhaseVisible"])
            converted = HeavyBall(
                lr=update.get("learningRate", given["learningRate"]) * rows,
                momentum=given["momentum"],
                l1=given["l1weightDecay"] / rows,
                weight_decay=given["l2weightDecay"] / rows,
            )
            rule = HeavyBall.stack([converted], backend)
            for p in parameters.values():
                rule.update(p, Step(number, rule.lr, rule.momentum, backend))
            assert_all_close(from_stack(backend, weights), aparapi_weights(want), rtol=0, atol=1e-5)


def all_states(units):
    return np.array(list(itertools.product([0.0, 1.0], repeat=units)))


def index_of(rows):
    return (rows @ 2 ** np.arange(rows.shape[1])[::-1]).astype(int)


class Tiny:
    """Random weights, and the joint probability of every (v, h) straight from the energy."""

    def __init__(self, model, visible):
        random, self.model, self.data = np.random.default_rng(2), model, binary(visible)
        self.weights = {name: random.normal(size=shape) for name, shape in model.shapes(self.data).items()}
        self.v, self.h = all_states(visible), all_states(model.hidden)
        b, c = self.weights.get("visible_bias", 0), self.weights.get("hidden_bias", 0)
        unscaled = np.exp(
            self.v @ self.weights["weight"] @ self.h.T + (self.v * b).sum(1)[:, None] + (self.h * c).sum(1)
        )
        self.log_z, joint = np.log(unscaled.sum()), unscaled / unscaled.sum()
        self.p_v, self.up, self.down = joint.sum(1), joint / joint.sum(1)[:, None], (joint / joint.sum(0)).T

    def shares(self, rows):
        return np.bincount(index_of(rows), minlength=len(self.v)) / len(rows)

    def gradient(self, p_data, p_model):
        joint = (p_model - p_data)[:, None] * self.up
        moments = {"weight": self.v.T @ joint @ self.h, "visible_bias": joint.sum(1) @ self.v}
        moments["hidden_bias"] = joint.sum(0) @ self.h
        return {name: np.atleast_2d(moments[name]) for name in self.weights}

    def conditional_logs(self, rows):
        """log p(v_i | the other bits) as (rows, bits)."""
        own = self.p_v[index_of(rows)]
        flipped = [self.p_v[index_of(np.abs(rows - flip))] for flip in np.eye(rows.shape[1])]
        return np.log(own / (own + flipped)).T

    def steps(self, backend, batches):
        """The gradients, the loss and the carried state after each batch, with the weights held still."""
        results = []
        with backend.active():
            stack, loss = make_stack(self.model, backend, self.data), backend.zeros(1)
            weights, out = to_stack(backend, self.weights), to_stack(backend, self.weights)
            for step, x in enumerate(batches):
                stack.gradients(weights, backend.array(x[None]), None, step, out, loss)
                results.append((from_stack(backend, out), backend.host(loss).item(), from_stack(backend, stack.state)))
        return results


@each_bias_optional
@pytest.mark.parametrize(("visible", "hidden"), [(5, 3), (3, 5)])
def test_likelihoods_match_enumeration(make_backend, visible, hidden, visible_bias, hidden_bias):
    backend = make_backend()
    tiny = Tiny(replace(BASIC, hidden=hidden, visible_bias=visible_bias, hidden_bias=hidden_bias), visible)
    grey = np.random.default_rng(0).random((600, visible))  # more than a block; scoring cuts it at one half
    rows = grey.round()
    with backend.active():
        stack, weights = make_stack(tiny.model, backend, data_of(grey)), to_stack(backend, tiny.weights)
        scores = backend.host_all(stack.scores(weights, "val")) | stack.end_scores(weights, ["val"])
        scores["val/pseudo_likelihood"] = backend.host(stack.outputs(weights, "val"))[:, :, 0]
    want = {
        "pseudo_likelihood": tiny.conditional_logs(rows).sum(axis=1).mean(),
        "val/pseudo_likelihood": tiny.conditional_logs(rows).sum(axis=1)[None],
        "val/log_likelihood": np.log(tiny.p_v[index_of(rows)])[None],
    }
    assert_all_close({name: scores[name] for name in want}, want, rtol=1e-11)


def test_on_many_rows_each_flips_a_few_bits_in_turn(make_backend):
    backend, tiny, count = make_backend(), Tiny(BASIC, 5), likelihood.FLIPS // 2 + 1
    rows = np.random.default_rng(0).integers(2, size=(count, 5)).astype(float)
    with backend.active():
        stack = make_stack(BASIC, backend, data_of(rows))
        got = backend.host(stack.scores(to_stack(backend, tiny.weights), "val")["pseudo_likelihood"])
    logs = tiny.conditional_logs(rows)
    assert_allclose(got, [5 * np.take_along_axis(logs, np.arange(2 * count).reshape(-1, 2) % 5, 1).mean()], rtol=1e-11)
    assert_allclose(got, [logs.sum(axis=1).mean()], rtol=0.05)


def test_enumeration_in_many_blocks_survives_huge_weights(make_backend):
    """With a diagonal W the model is 13 separate pairs, and Z is the product of their four-term sums."""
    backend, (w, b, c) = make_backend("float32"), np.random.default_rng(0).integers(-300, 300, size=(3, 13))
    with backend.active():
        stack = make_stack(replace(BASIC, hidden=13), backend, binary(13))
        weights = to_stack(backend, {"weight": np.diag(w), "visible_bias": [b], "hidden_bias": [c]})
        got = likelihood.exact_log_partition(stack, weights)
    assert_allclose(got, [np.logaddexp.reduce([0.0 * w, b, c, w + b + c]).sum()], rtol=1e-12)


SAMPLES = 20_000
SAMPLING_ERROR = 4 * 0.5 / SAMPLES**0.5  # four standard errors, at most, of a mean of numbers from 0 to 1


@each_bias_optional
@pytest.mark.parametrize(("visible", "hidden", "sweeps"), [(4, 3, 1), (3, 4, 2)])
def test_cd_has_the_expectation_of_k_sweeps_from_the_data(
    make_backend, visible, hidden, sweeps, visible_bias, hidden_bias
):
    model = replace(BASIC, hidden=hidden, gibbs_steps=sweeps, visible_bias=visible_bias, hidden_bias=hidden_bias)
    tiny = Tiny(model, visible)
    x = np.resize(tiny.data.train.x[:5], (SAMPLES, visible))
    [(got, loss, _)], start = tiny.steps(make_backend(), [x]), tiny.shares(x)
    want = tiny.gradient(start, start @ np.linalg.matrix_power(tiny.up @ tiny.down, sweeps))
    assert_all_close(got, want, rtol=0, atol=SAMPLING_ERROR)
    errors = np.square(tiny.v[:, None] - tiny.down @ tiny.v).mean(axis=2)  # of v, rebuilt from h
    assert_allclose(loss, start @ (tiny.up * errors).sum(axis=1), rtol=0.02)


def test_unsampled_visible_units_carry_their_probabilities(make_backend):
    tiny = Tiny(replace(BASIC, sample_visible=False), 4)
    x = np.resize(tiny.data.train.x[:5], (SAMPLES, 4))
    [(got, _, _)], start = tiny.steps(make_backend(), [x]), tiny.shares(x)
    means = tiny.down @ tiny.v  # for each h
    negative = (means.T * (start @ tiny.up)) @ sigmoid(means @ tiny.weights["weight"] + tiny.weights["hidden_bias"])
    assert_allclose(got["weight"], negative + tiny.gradient(start, 0)["weight"], rtol=0, atol=SAMPLING_ERROR)


def test_a_persistent_chain_reaches_the_gradient_of_the_likelihood(make_backend):
    tiny = Tiny(replace(BASIC, persistent=True), 4)
    x = np.resize(tiny.data.train.x[:5], (SAMPLES, 4))
    results, start = tiny.steps(make_backend(), [x] * 8), tiny.shares(x)
    want = tiny.gradient(start, tiny.p_v)
    assert_all_close(results[-1][0], want, rtol=0, atol=SAMPLING_ERROR)
    assert np.abs(results[0][0]["weight"] - want["weight"]).max() > 2 * SAMPLING_ERROR  # one sweep is not enough
    assert_allclose(results[-1][1], results[0][1], rtol=0.03)  # the loss still rebuilds the batch, not the chain


def test_a_short_batch_keeps_every_chain_and_each_phase_its_own_mean(make_backend):
    tiny = Tiny(replace(BASIC, persistent=True), 4)
    x = tiny.data.train.x
    short, full = (tiny.steps(make_backend(), [x[:8], middle, x[16:24]]) for middle in (x[8:11], x[8:16]))
    for (_, _, got), (_, _, want) in zip(short, full, strict=True):
        assert got["chain"].shape == (8, 3)
        assert_array_equal(got["chain"], want["chain"])
    difference = {name: short[1][0][name] - full[1][0][name] for name in tiny.weights}
    assert_all_close(difference, tiny.gradient(tiny.shares(x[8:11]), tiny.shares(x[8:16])), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("centered", [True, None])
def test_centring_gives_a_centred_models_gradient_and_moving_the_offsets_changes_nothing(make_backend, centered):
    """A centred model (W, b', c') with offsets μ and λ is the plain model (W, b' − W λ, c' − μ W)."""
    backend, data, random = without_sampling(make_backend()), binary(4), np.random.default_rng(0)
    model, mu, lam = replace(BASIC, centered=centered), data.train.x.mean(axis=0, dtype=float), np.full(3, 0.5)
    start = {name: random.standard_normal(shape) for name, shape in model.shapes(data).items()}
    w = start["weight"]
    b, c = start["visible_bias"] - w @ lam, start["hidden_bias"] - mu @ w
    with backend.active():
        stack, weights, out = make_stack(model, backend, data), to_stack(backend, start), to_stack(backend, start)
        for v in (data.train.x[:6], data.train.x[6:8], data.train.x[8:14]):
            stack.gradients(weights, backend.array(v[None]), None, 0, out, backend.zeros(1))
            h = sigmoid(v @ w + c)
            v_model = sigmoid(h @ w.T + b)
            h_model = sigmoid(v_model @ w + c)
            lam = (1 - OFFSET_RATE) * lam + OFFSET_RATE * h.mean(axis=0)
            want = {
                "weight": ((v_model - mu).T @ (h_model - lam) - (v - mu).T @ (h - lam)) / len(v),
                "visible_bias": [(v_model - v).mean(axis=0)],
                "hidden_bias": [(h_model - h).mean(axis=0)],
            }
            assert_all_close(from_stack(backend, out), want, rtol=1e-9, atol=1e-12)
            plain = {"weight": w, "visible_bias": b, "hidden_bias": c}
            assert_all_close(from_stack(backend, stack.plain(weights)), plain, rtol=1e-9)


def test_the_binary_product_and_blas_train_a_centred_model_alike(monkeypatch):
    found, data = [], Blobs(features=70, binarize=True, standardize=False)
    for is_wide in (False, True):
        monkeypatch.setattr("runner.backends.cpu._has_wide_multipliers", lambda is_wide=is_wide: is_wide)
        trial = make_trial(RBM(hidden=65), batch_size=64, data=data, backend=NumPyBackend(dtype="float64"))
        (cohort := make_cohort(trial)).advance(5)
        found.append(from_stack(cohort.backend, cohort.weights))
    assert_all_close(*found, rtol=1e-8, atol=1e-12)


def test_centring_left_unset_is_off_without_a_bias(make_backend):
    models = [replace(BASIC, hidden_bias=False, centered=centered) for centered in (None, False)]
    unset, off = (Tiny(model, 4).steps(make_backend(), [binary(4).train.x])[0][0] for model in models)
    assert_all_close(unset, off, rtol=1e-12)


@each_bias_optional
def test_ais_finds_a_tiny_models_partition_within_its_error_bar(make_backend, visible_bias, hidden_bias):
    backend, tiny = make_backend(), Tiny(replace(BASIC, visible_bias=visible_bias, hidden_bias=hidden_bias), 5)
    drawn = tiny.v[np.random.default_rng(0).choice(len(tiny.v), 2000, p=tiny.p_v)]
    with backend.active():
        stack = make_stack(tiny.model, backend, tiny.data)
        estimate = annealing.anneal(stack, to_stack(backend, tiny.weights), [tiny.data.train.x], [drawn], 2000, 60)
    assert abs(estimate.log_partition[0] - tiny.log_z) < 4 * estimate.standard_error[0] < 0.08
    assert -0.02 < estimate.reverse[0] - tiny.log_z < 0.1, "from the model's own rows it errs high, and little"


@pytest.fixture(scope="module")
def digits_rbm():
    pytest.importorskip("sklearn")  # for its data file
    trial = make_trial(
        replace(BASIC, hidden=16, persistent=True, centered=True),
        steps=1500,
        batch_size=32,
        data=Digits(binarize=True, standardize=False),
        optimizer=SGD(lr=0.1, momentum=0.9),
        schedule=Decay(max_lr=0.1),
    )
    with trial.backend.active():
        cohort = make_cohort(trial)
        untrained = cohort.final_scores()["val/log_likelihood"]
        cohort.advance(1500)
        exact = cohort.final_scores()["val/log_likelihood"]
    assert exact > untrained + 4
    return cohort, exact


def estimated(cohort, monkeypatch, temperatures, seed=0):
    monkeypatch.setattr(likelihood, "MAX_ENUMERATED_UNITS", 15)
    model = replace(cohort.trial.model, ais_chains=100, ais_temperatures=temperatures)
    with cohort.backend.active():
        return Scorer(model, StackedData(cohort.backend, [cohort.data]), [seed]).final_scores(cohort.weights, ["val"])


def test_ais_is_within_a_tenth_of_a_nat_on_digits(digits_rbm, monkeypatch):
    cohort, exact = digits_rbm
    scores = estimated(cohort, monkeypatch, 2000)
    assert "val/log_likelihood" not in scores
    assert abs(scores["val/log_likelihood_ais"] - exact) < min(0.1, 4 * scores["ais/standard_error"])
    assert abs(scores["val/log_likelihood_reverse"] - exact) < 0.3
    assert 25 < scores["ais/effective_samples"] <= 100
    assert RBM().doubts({name: values[0] for name, values in scores.items()}) == []


def test_a_poor_estimate_has_fewer_effective_samples_and_each_sign_of_error_is_doubted(digits_rbm, monkeypatch):
    cohort, exact = digits_rbm
    scores = estimated(cohort, monkeypatch, 1)
    estimates = [estimated(cohort, monkeypatch, 1, seed)["val/log_likelihood_ais"] for seed in range(8)]
    assert np.abs(np.array(estimates) - exact).mean() > 0.1  # any one of them may be close by luck
    assert scores["ais/effective_samples"] < 50
    scores = {name: values[0] for name, values in scores.items()}
    for change in {"ais/standard_error": 0.6}, {"ais/shortfall": 3}, {"val/log_likelihood_reverse": exact[0] - 4}:
        assert "cannot be trusted" in RBM().doubts(scores | change)[0]
    assert not [name for name in estimated(cohort, monkeypatch, 0) if "log_likelihood" in name]


@each_bias_optional
def test_a_trained_model_has_its_conditionals_and_samples_its_distribution(visible_bias, hidden_bias):
    tiny = Tiny(replace(BASIC, visible_bias=visible_bias, hidden_bias=hidden_bias), 4)
    trained = TrainedRBM(tiny.weights, tiny.data.encoding)
    hidden = trained.transform(0.2 + 0.6 * tiny.v)  # raw rows, which are cut as in training
    assert_allclose(hidden, tiny.up @ tiny.h, rtol=1e-11)
    assert_allclose(tiny.shares(trained.sample(SAMPLES, gibbs_steps=15)), tiny.p_v, rtol=0, atol=SAMPLING_ERROR)
    chances = trained.sample(SAMPLES, gibbs_steps=15, probabilities=True)
    assert ((chances > 0) & (chances < 1)).all()
    assert_allclose(chances.mean(axis=0), tiny.p_v @ tiny.v, rtol=0, atol=SAMPLING_ERROR)
    first, again, other = (trained.sample(50, gibbs_steps=2, seed=seed) for seed in (0, 0, 1))
    assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.parametrize(
    ("visible", "hidden", "temperatures", "want"),
    [
        (64, 20, 10, ("val/log_likelihood", "val/pseudo_likelihood")),
        (20, 64, 10, ("val/log_likelihood", "val/pseudo_likelihood")),
        (21, 21, 10, ("val/pseudo_likelihood", "val/log_likelihood_ais", "val/log_likelihood_reverse")),
        (21, 21, 0, ("val/pseudo_likelihood",)),
    ],
)
def test_the_exact_likelihood_ranks_where_either_layer_is_small(visible, hidden, temperatures, want):
    metrics = replace(BASIC, hidden=hidden, ais_temperatures=temperatures).metrics(binary(visible))
    assert tuple(metric.val for metric in metrics) == (*want, "val/feature_accuracy")


def test_refusals():
    for key in ("gibbs_steps", "ais_chains", "ais_temperatures"):
        with pytest.raises(SettingError, match=rf"^{key} must be at most"):
            replace(BASIC, **{key: 1e9})
    with pytest.raises(SettingError, match=r"^centered must be"):
        replace(BASIC, centered=True, visible_bias=False)
    with pytest.raises(SettingError, match=r"^ais_chains must be at least 2"):
        replace(BASIC, ais_chains=1)
    with pytest.raises(InputError, match="needs inputs from 0 to 1"):
        BASIC.shapes(Blobs(standardize=True).load())


def test_annealing_finds_a_narrow_mode_by_itself_and_the_floor_stays_below(make_backend):
    backend, data = make_backend(), binary(40)
    pattern = 2.0 * data.train.x[0] - 1  # one hidden unit makes this row e^20 times as likely as all else together
    weights = {"weight": 6 * pattern[:, None], "visible_bias": np.zeros((1, 40))}
    weights["hidden_bias"] = np.array([[20 + 40 * np.log(2) - 6 * (pattern > 0).sum()]])
    with backend.active():
        stack, stacked = make_stack(replace(BASIC, hidden=1), backend, data), to_stack(backend, weights)
        exact = likelihood.exact_log_partition(stack, stacked)
        estimate = annealing.anneal(stack, stacked, [data.train.x], [data.val.x], chains=100, temperatures=200)
    assert abs(estimate.log_partition - exact) < 0.5
    assert exact - 0.01 < estimate.floor <= exact + 1e-9


@each_bias_optional
def test_a_trained_model_gives_its_free_energy_and_likelihood(visible_bias, hidden_bias):
    tiny = Tiny(replace(BASIC, visible_bias=visible_bias, hidden_bias=hidden_bias), 5)
    trained = TrainedRBM(tiny.weights, tiny.data.encoding)
    assert_allclose(-trained.free_energy(tiny.v), np.log(tiny.p_v) + tiny.log_z, rtol=1e-9, atol=1e-9)
    assert_allclose(trained.log_likelihood(tiny.v), np.log(tiny.p_v), rtol=1e-9)
    for method in ("ais", "reverse"):
        estimate = trained.log_likelihood(tiny.v, method=method, chains=200, temperatures=200)
        assert 0 < np.abs(estimate - np.log(tiny.p_v)).max() < 0.1
    with pytest.raises(InputError, match="method must be"):
        trained.log_likelihood(tiny.v, method="guess")


def test_hidden_units_as_features_score_as_scikit_learns_classifier(digits_rbm):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    cohort, _ = digits_rbm
    data, trained = cohort.data, TrainedRBM(from_stack(cohort.backend, cohort.weights), cohort.data.encoding)
    hidden = trained.transform(data.raw.x)
    peer = LinearDiscriminantAnalysis().fit(hidden[data.rows.train], data.train.labels)
    want = peer.score(hidden[data.rows.test], data.test.labels)
    assert cohort.final_scores()["test/feature_accuracy"] == pytest.approx(want, abs=0.006)


def test_units_that_no_row_moves_are_warned_of(digits_rbm):
    cohort, _ = digits_rbm
    for shift, is_stuck in (0, False), (-100, True), (100, True):
        weights = {name: values + shift * (name == "hidden_bias") for name, values in cohort.weights.items()}
        scores = {name: values[0] for name, values in cohort.scorer.final_scores(weights, ["val"]).items()}
        assert ["off for every row" in doubt for doubt in RBM().doubts(scores)] == [True] * is_stuck


def test_recentring_under_a_schedule_free_optimizer_leaves_the_distribution_alone():
    backend, optimizer = NumPyBackend(dtype="float64"), ScheduleFreeSGD(lr=1e-12)
    cohort = make_cohort(make_trial(replace(BASIC, centered=True), steps=200, optimizer=optimizer, backend=backend))
    cohort.parameters["weight"].value[...] *= 100
    before = from_stack(backend, cohort.weights)
    cohort.advance(200)
    assert np.abs(cohort.stack.state["hidden_offset"] - 0.5).max() > 0.01
    assert_all_close(from_stack(backend, cohort.weights), before, rtol=0, atol=1e-8)
