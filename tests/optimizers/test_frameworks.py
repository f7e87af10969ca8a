"""`trial.optimizer` in PyTorch and in optax takes the same steps as ours."""

import numpy as np
import pytest

import runner
from runner.backends import NumPyBackend
from runner.optimizers import SGD, Adagrad, Adam, AdamW, HeavyBall, Muon, RMSprop, ScheduleFreeSGD
from runner.schedules.rates import traceable
from tests.optimizers.test_rules import descend

pytestmark = pytest.mark.slow

STEPS = 20
SHAPES = {"tall": (5, 3), "wide": (3, 4), "kernel": (2, 3, 2), "bias": (4,)}
IN_BOTH = [
    SGD(lr=0.1, momentum=0.9, weight_decay=0.05),
    SGD(lr=0.1, momentum=0.8, nesterov=True, clip_norm=5),
    SGD(lr=0.1),
    Adam(lr=0.1, momentum=0.8, beta2=0.9, eps=1e-3, weight_decay=0.05),
    AdamW(lr=0.1, momentum=0.8, beta2=0.9, eps=1e-3, weight_decay=0.1, clip_norm=5),
    RMSprop(lr=0.1, alpha=0.9, eps=1e-3),
    RMSprop(lr=0.1, momentum=0.5, alpha=0.9, centered=True, weight_decay=0.05),
    Adagrad(lr=0.1, lr_decay=0.1, initial_accumulator_value=0.1, weight_decay=0.05),
    Muon(lr=0.1, momentum=0.9, weight_decay=0.05, beta2=0.9),
    Muon(lr=0.1, nesterov=False, ns_steps=3),
]
TORCH_ALONE = [SGD(lr=0.1, momentum=0.9, dampening=0.2), Adam(lr=0.1, beta2=0.5, amsgrad=True)]
OPTAX_ALONE = [HeavyBall(lr=0.1, momentum=0.9, weight_decay=0.05)]


def problem(settings, as_matrix):
    """Rates, first weights and gradients, and our weights after each step. The momentum moves, where there is one."""
    momentum = "inverse" if settings.momentum else "constant"
    rates = runner.schedule("one_cycle", steps=STEPS, max_lr=0.1, momentum=momentum, top_momentum=settings.momentum)
    random = np.random.default_rng(0)
    start = {name: random.standard_normal(shape) for name, shape in SHAPES.items()}
    gradients = {name: random.standard_normal((STEPS, *shape)) for name, shape in SHAPES.items()}
    norms = np.sqrt(sum((each.reshape(STEPS, -1) ** 2).sum(axis=1) for each in gradients.values()))
    factors = np.minimum((settings.clip_norm or np.inf) / norms, 1)
    want = {}
    for name, shape in SHAPES.items():
        clipped = [as_matrix(gradient * factor) for gradient, factor in zip(gradients[name], factors, strict=True)]
        moves = clipped, rates.values, rates.momenta
        trained, _ = descend(NumPyBackend(dtype="float64"), [settings], as_matrix(start[name]), *moves, name == "bias")
        want[name] = trained.reshape(STEPS, *shape)
    return rates, start, gradients, want


@pytest.mark.parametrize("by_closure", [False, True])
@pytest.mark.parametrize("settings", IN_BOTH + TORCH_ALONE, ids=lambda each: type(each).__name__)
def test_pytorch(settings, by_closure):
    torch = pytest.importorskip("torch")
    from runner.optimizers.for_torch import build

    rates, start, gradients, want = problem(settings, lambda x: x.reshape(len(x) if x.ndim > 1 else 1, -1))
    weights = {name: torch.tensor(values, requires_grad=True) for name, values in start.items()}
    optimizer = build(settings, weights.values(), rates.peak)
    scheduler = rates.torch(optimizer)
    for step in range(STEPS):

        def backward(step=step):
            for name, each in weights.items():
                each.grad = torch.tensor(gradients[name][step])

        if by_closure:
            optimizer.step(closure=backward)
        else:
            backward()
            optimizer.step()
        scheduler.step()
        for name, each in weights.items():
            np.testing.assert_allclose(each.detach(), want[name][step], rtol=0, atol=1e-6)


@pytest.mark.parametrize("settings", IN_BOTH + OPTAX_ALONE, ids=lambda each: type(each).__name__)
def test_optax(settings):
    optax, jax = pytest.importorskip("optax"), pytest.importorskip("jax")
    from runner.optimizers.for_optax import build

    rates, weights, gradients, want = problem(settings, lambda x: x.reshape(-1, x.shape[-1]))
    with jax.enable_x64():
        optimizer = build(settings, rates.optax(), traceable(rates.momenta))
        state, update = optimizer.init(weights), jax.jit(optimizer.update)
        for step in range(STEPS):
            updates, state = update({name: each[step] for name, each in gradients.items()}, state, weights)
            weights = optax.apply_updates(weights, updates)
            for name, each in weights.items():
                np.testing.assert_allclose(each, want[name][step], rtol=0, atol=1e-6)


def test_what_a_framework_lacks_is_refused():
    pytest.importorskip("torch"), pytest.importorskip("optax")
    from runner.optimizers import for_optax, for_torch

    with pytest.raises(runner.InputError, match="PyTorch has no HeavyBall"):
        for_torch.build(HeavyBall(lr=0.1), [], 0.1)
    with pytest.raises(runner.InputError, match="optax has no ScheduleFreeSGD"):
        for_optax.build(ScheduleFreeSGD(lr=0.1), None, None)
    with pytest.raises(runner.InputError, match=r"optimizer\.amsgrad"):
        for_optax.build(Adam(lr=0.1, amsgrad=True), None, None)
