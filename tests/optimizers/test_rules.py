"""Update rules against MindSpore's and PyTorch's values, and against their papers written out plainly."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from runner import optimizers
from runner.optimizers import SGD, Adagrad, Adam, AdamW, Muon, Parameter, ScheduleFreeAdamW, ScheduleFreeSGD, Step
from runner.optimizers.muon import orthogonalised
from runner.settings import SettingError
from tests.support import every_optimizer, reference_cases, scaled


def descend(backend, rules, start, gradients, rates, momenta, is_bias=False):
    """The trained and the evaluated weights after each step, as (steps, K, rows, columns).

    Each of `rules` begins at `start` and meets the same gradients. `rates` and `momenta` are (steps,) or (steps, K).
    """
    trained, evaluated = [], []
    with backend.active():
        rule = type(rules[0]).stack(rules, backend)
        p = Parameter.of(backend.array([np.atleast_2d(start)] * len(rules)), backend, is_bias=is_bias)
        for number, (gradient, *values) in enumerate(zip(gradients, rates, momenta, strict=True)):
            p.gradient[...] = backend.array(gradient)
            rule.update(p, Step(number, *(backend.array(np.reshape(x, (-1, 1, 1))) for x in values), backend))
            trained.append(backend.host(p.value).copy())
            evaluated.append(backend.host(rule.evaluated(p)).copy())
    return np.array(trained), np.array(evaluated)


@reference_cases("mindspore_sgd", refused=False)
@pytest.mark.parametrize(
    ("dtype", "key", "atol"), [("float32", "want", 1e-6), ("float64", "expected_float64", 1e-12)], ids=["32", "64"]
)
def test_mindspore(make_backend, case, dtype, key, atol):
    rule = SGD(lr=max(case["lr"]), momentum=max(case["momentum"]), **case["params"])
    trained, _ = descend(make_backend(dtype), [rule], case["param"], case["grad"], case["lr"], case["momentum"])
    assert_allclose(trained[:, 0, 0], case[key], rtol=0, atol=atol)


@reference_cases("mindspore_sgd", refused=True)
def test_mindspore_refusals(case):
    key = {"nesterov_with_dampening": "dampening", "negative_weight_decay": "weight_decay"}[case["name"]]
    with pytest.raises(SettingError, match=f"^{key} must be"):
        SGD(lr=max(case["lr"]), momentum=max(case["momentum"]), **case["params"])


@pytest.mark.parametrize(
    ("kind", "settings"),
    [(SGD, {"nesterov": True, "momentum": 0}), (SGD, {"momentum": -0.1}), (Adagrad, {"momentum": 0.9})],
)
def test_momentum_that_a_rule_cannot_use_is_refused(kind, settings):
    with pytest.raises(SettingError, match=r"^momentum must be"):
        kind(lr=0.1, **settings)


TORCH_DEFAULTS = {
    "SGD": {"momentum": 0},
    "Adam": {"betas": (0.9, 0.999), "eps": 1e-8},
    "AdamW": {"betas": (0.9, 0.999), "eps": 1e-8, "weight_decay": 0.01},
    "RMSprop": {"momentum": 0, "alpha": 0.99, "eps": 1e-8},
    "Adagrad": {"eps": 1e-10},
}


@reference_cases("torch_optimizers")
def test_torch(make_backend, case):
    settings = TORCH_DEFAULTS[case["kind"]] | case["params"]
    if "betas" in settings:
        settings["momentum"], settings["beta2"] = settings.pop("betas")
    rule = getattr(optimizers, case["kind"])(lr=1, **settings)
    momenta = case.get("momentum", [rule.momentum] * len(case["lr"]))
    trained, evaluated = descend(make_backend(), [rule], case["param"], case["grad"], case["lr"], momenta)
    assert_allclose(trained[:, 0, 0], case["want"], rtol=1e-9, atol=1e-12)
    assert (evaluated == trained).all()


RATES = [0.02, 0.05, 0.1, 0.1, 0.04, 0.0, 0.07]
MOMENTA = [0.9, 0.9, 0.8, 0.0, 0.5, 0.9, 0.95]


def problem(*shape):
    start, *gradients = np.random.default_rng(0).standard_normal((len(RATES) + 1, *shape))
    return start, np.array(gradients)


def schedule_free(start, gradients, decay, beta2):
    """Defazio et al. for one number, with x as the weighted mean of every z so far, not as a running one."""
    y, z, v, iterates = start, start, 0, []
    for t, (g, rate, beta1) in enumerate(zip(gradients, RATES, MOMENTA, strict=True), start=1):
        if beta2:
            v = beta2 * v + (1 - beta2) * g * g
            g /= math.sqrt(v / (1 - beta2**t)) + 1e-3
        z -= rate * g + rate * decay * y
        iterates.append(z)
        x = np.average(iterates, weights=np.square(RATES[:t]))
        y = (1 - beta1) * z + beta1 * x
        yield y, x


@pytest.mark.parametrize(
    "rule", [ScheduleFreeSGD(lr=1, weight_decay=0.1), ScheduleFreeAdamW(lr=1, weight_decay=0.1, beta2=0.9, eps=1e-3)]
)
def test_schedule_free(make_backend, rule):
    start, gradients = problem(4)
    trained, evaluated = descend(make_backend(), [rule], start, gradients, RATES, MOMENTA)
    for i in range(4):
        y, x = zip(*schedule_free(start[i], gradients[:, i], 0.1, getattr(rule, "beta2", None)), strict=True)
        assert_allclose(trained[:, 0, 0, i], y, rtol=1e-11)
        assert_allclose(evaluated[:, 0, 0, i], x, rtol=1e-11)


@every_optimizer
def test_a_first_rate_of_zero_and_zero_gradients_move_nothing(make_backend, optimizer):
    rule = replace(optimizer, weight_decay=0, **({"l1": 0} if hasattr(optimizer, "l1") else {}))
    start, _ = problem(2, 3)
    for weights in descend(make_backend(), [rule], start, np.zeros((3, 2, 3)), [0, 0.1, 0.1], [rule.momentum] * 3):
        assert (weights == start).all()


def quintic_by_svd(matrix, iterations):
    """Newton–Schulz leaves the singular vectors alone, and takes each singular value through a polynomial."""
    u, s, vt = np.linalg.svd(matrix, full_matrices=False)
    s = s / (np.linalg.norm(s) + 1e-7)
    for _ in range(iterations):
        s = 3.4445 * s - 4.7750 * s**3 + 2.0315 * s**5
    return u * s @ vt


@pytest.mark.parametrize("shape", [(4, 9), (9, 4), (1, 5), (5, 1)])
def test_orthogonalisation_nears_the_polar_factor_at_any_scale(make_backend, shape):
    matrices = np.random.default_rng(0).standard_normal((3, *shape)) * np.reshape([1e-3, 1, 1e3], (3, 1, 1))
    backend = make_backend()
    with backend.active():
        results = backend.host(orthogonalised(backend.array(matrices), 5))
    for matrix, result in zip(matrices, results, strict=True):
        assert_allclose(result, quintic_by_svd(matrix, 5), rtol=1e-9)
        u, _, vt = np.linalg.svd(matrix, full_matrices=False)
        assert np.linalg.norm(result - u @ vt, ord=2) < 0.35  # the iteration settles between about 0.68 and 1.2


@pytest.mark.parametrize(
    ("shape", "nesterov", "iterations"), [((3, 5), True, 5), ((5, 3), False, 2), ((1, 5), True, 5)]
)
def test_muon(make_backend, shape, nesterov, iterations):
    w, gradients = problem(*shape)
    rule = Muon(lr=1, weight_decay=0.1, nesterov=nesterov, ns_steps=iterations)
    trained, _ = descend(make_backend(), [rule], w, gradients, RATES, MOMENTA)
    buffer = 0
    for got, g, rate, mu in zip(trained[:, 0], gradients, RATES, MOMENTA, strict=True):
        buffer = mu * buffer + g
        w = (1 - rate * 0.1) * w - rate * 0.2 * 5**0.5 * quintic_by_svd(
            g + mu * buffer if nesterov else buffer, iterations
        )
        assert_allclose(got, w, rtol=1e-9)


def test_muon_moves_biases_by_adamw(make_backend):
    settings, task = {"lr": 1, "weight_decay": 0.1, "beta2": 0.9, "eps": 1e-4}, (*problem(1, 4), RATES, MOMENTA)
    got, want = (descend(make_backend(), [kind(**settings)], *task, is_bias=True)[0] for kind in (Muon, AdamW))
    assert_allclose(got, want, rtol=1e-12)


@every_optimizer
@pytest.mark.parametrize("is_bias", [False, True])
def test_each_trial_in_a_stack_keeps_its_own_settings(make_backend, optimizer, is_bias):
    backend, task, factors = make_backend(), problem(1 if is_bias else 3, 4), [1, 0.5, 0.8]
    rules, rates = [scaled(optimizer, factor) for factor in factors], np.outer(RATES, factors)
    momenta = np.stack([np.roll(MOMENTA, k) for k in (0, -3, 1)], axis=1)  # the second trial's starts at 0
    together = np.array(descend(backend, rules, *task, rates, momenta, is_bias))
    for k, rule in enumerate(rules):
        alone = np.array(descend(backend, [rule], *task, rates[:, k], momenta[:, k], is_bias))
        assert_allclose(together[:, :, k], alone[:, :, 0], rtol=1e-10, equal_nan=False)


def test_only_optimizers_that_differ_in_floats_alone_share_a_stack():
    adam = Adam(lr=1)
    assert adam.stack_key == Adam(lr=0.1, momentum=0, weight_decay=1).stack_key
    others = [AdamW(lr=1), Adam(lr=1, amsgrad=True), Adam(lr=1, clip_norm=1), Muon(lr=1), Muon(lr=1, ns_steps=1)]
    assert len({rule.stack_key for rule in [adam, *others]}) == 6
