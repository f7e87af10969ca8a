"""A fused update does what its code does on plain arrays, and refuses what it cannot do."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from runner.backends import NumPyBackend
from runner.models import MLP
from runner.optimizers import SGD, AdamW, Muon, Optimizer, Parameter, RMSprop, ScheduleFreeAdamW, Step, fused
from tests.optimizers.test_rules import MOMENTA, RATES, descend, problem
from tests.support import OPTIMIZERS, assert_all_close, from_stack, make_cohort, make_trial, scaled


@dataclass(frozen=True, kw_only=True)
class Everything(Optimizer):
    """Each operation that can be fused, and a number for each trial that every value reads."""

    power: float = 1.5

    @fused
    def update(self, p, step):
        xp, g, mean = step.backend.xp, p.gradient, p.state["mean"]
        count = p.per_trial("count", step.backend)
        count += step.lr + (step.number > 2)
        mean -= xp.minimum(-g, 0.5) * (g < 0.3) - xp.square(g) / count
        direction = xp.where(g > mean, xp.sign(g), xp.maximum(mean, -1)) + abs(g) ** self.power
        p.value -= step.lr * (direction + (1 - p.is_bias) * xp.sqrt(mean**2) + (step.momentum == 0))


def unfused(optimizer):
    kind = type(optimizer)
    return type(kind.__name__, (kind,), {"update": kind.update.update})(**vars(optimizer))


@pytest.mark.parametrize("is_bias", [False, True])
def test_each_operation_means_what_it_does_in_numpy(make_backend, is_bias):
    rules, task = [Everything(lr=1), Everything(lr=1, power=0.7)], (*problem(3, 700), RATES, MOMENTA, is_bias)
    want, _ = descend(NumPyBackend(dtype="float64"), list(map(unfused, rules)), *task)
    assert_allclose(descend(make_backend(), rules, *task)[0], want, rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize(
    "optimizer", [each for each in OPTIMIZERS if not isinstance(each, Muon)], ids=lambda each: type(each).__name__
)
def test_built_in_rules_have_numpys_bits_unless_they_ask_for_fast_math(optimizer):
    rules, task = [optimizer, scaled(optimizer, 0.7)], (*problem(3, 67), RATES, MOMENTA)
    got, want = (descend(NumPyBackend(), each, *task) for each in (rules, list(map(unfused, rules))))
    if optimizer.fast_math or isinstance(optimizer, ScheduleFreeAdamW):  # NumPy's power differs from CPU to CPU
        assert_allclose(got, want, rtol=0, atol=2e-6)
    else:
        assert_array_equal(got, want)


@pytest.mark.parametrize("optimizer", [AdamW(lr=1, beta2=0.5), RMSprop(lr=1, alpha=0.5)], ids=["fast math", "exact"])
def test_a_dead_units_state_decays_to_zero_past_the_slow_denormal_numbers(optimizer):
    backend = NumPyBackend()
    optimizer, p = optimizer.stack([optimizer], backend), Parameter.of(backend.zeros(1, 1, 1), backend, is_bias=False)
    p.state["square"] += 1
    squares = []
    for number in range(140):  # float32's denormals run from 2^-127 to 2^-149
        optimizer.update(p, Step(number, optimizer.lr, optimizer.momentum, backend))
        squares.append(p.state["square"].item())
    assert squares[:90] == [0.5**n for n in range(1, 91)]
    assert not any(squares[126:])


def test_more_parameters_than_one_launch_takes(make_backend):
    found = []
    for backend, optimizer in (make_backend(), Everything(lr=0.01)), (NumPyBackend(dtype="float64"), None):
        optimizer = optimizer or unfused(Everything(lr=0.01))
        with backend.active():
            cohort = make_cohort(make_trial(MLP(hidden=(100, 3, 3, 3, 3)), backend=backend, optimizer=optimizer))
            cohort.advance(3)
            cohort.advance(2)
            found.append(from_stack(backend, cohort.weights))
    assert_all_close(*found, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("mark", [fused, lambda update: update], ids=["fused", "plain"])
@pytest.mark.parametrize("base", [SGD, AdamW])
def test_a_subclass_can_call_a_built_in_update(make_backend, base, mark):
    class Doubled(base):
        @mark
        def update(self, p, step):
            p.gradient *= 2
            super().update(p, step._replace(lr=step.lr / 2))

    start, gradients = problem(2, 3)
    got, _ = descend(make_backend(), [Doubled(lr=1, weight_decay=0.1)], start, gradients, RATES, MOMENTA)
    want, _ = descend(
        make_backend(), [base(lr=1, weight_decay=0.1)], start, 2 * gradients, np.divide(RATES, 2), MOMENTA
    )
    assert_allclose(got, want, rtol=1e-12)


def test_settings_that_choose_the_code_each_get_their_own_kernel():
    plain, task = SGD(lr=1, momentum=0.9), (*problem(4), RATES, MOMENTA)
    for optimizer in plain, replace(plain, nesterov=True), plain:
        got, want = (descend(NumPyBackend(dtype="float64"), [each], *task) for each in (optimizer, unfused(optimizer)))
        assert_allclose(got, want, rtol=1e-11)


@pytest.mark.parametrize(
    ("update", "message"),
    [
        (lambda self, p, step: p.gradient.sum(), "without @fused"),
        (lambda self, p, step: np.tanh(p.gradient), "without @fused"),
        (lambda self, p, step: np.mean(p.gradient), "without @fused"),
        (lambda self, p, step: p.gradient @ p.value, "without @fused"),
        (lambda self, p, step: 1 if p.is_bias else 0, "xp.where"),
        (lambda self, p, step: 1 if step.number == 0 else 0, "xp.where"),
        (lambda self, p, step: p.value + np.ones(2), "its own arrays"),
        (lambda self, p, step: p.value.__setitem__(0, 1), "whole array"),
        (lambda self, p, step: p.per_trial("n", step.backend).__iadd__(p.value), "keeps its shape"),
        (lambda self, p, step: p.state.__setitem__("last", p.gradient), "in place"),
        (lambda self, p, step: setattr(p, "value", p.value - 1), "in place"),
    ],
)
def test_what_is_not_elementwise_and_in_place_is_refused(update, message):
    backend, kind = NumPyBackend(), type("Mine", (Optimizer,), {"update": fused(update)})
    optimizer, p = kind.stack([kind(lr=1)], backend), Parameter.of(backend.zeros(1, 2, 2), backend, is_bias=False)
    with pytest.raises((TypeError, AttributeError), match=message):
        optimizer.update(p, Step(0, optimizer.lr, optimizer.momentum, backend))
