"""Schedules against the values that DJL, ND4J, MindSpore and PyTorch give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from runner.schedules import (
    CosineRestarts,
    Cycle,
    Cyclical,
    Decay,
    Geometric,
    Horizon,
    InverseMomentum,
    Lambda,
    MultiStep,
    OneCycle,
    Plateau,
    Sequence,
    Table,
)
from runner.settings import SettingError
from tests.support import is_refused, reference_cases

FIELD_AT_FAULT = {
    "invalid_base_zero": "base_lr",
    "invalid_base_above_max": "base_lr",
    "invalid_up_zero": "step_size_up",
    "invalid_down_negative": "step_size_down",
    "invalid_gamma_above_one": "gamma",
    "annealing_fills_cycle": "cycle_length",
    "annealing_longer_than_cycle": "cycle_length",
    "cycle_length_zero": "cycle_length",
    "step_size_zero": "step_size",
}


def compare(case, rates, **tolerance):
    if is_refused(case):
        with pytest.raises(SettingError, match=f"^{FIELD_AT_FAULT[case['name']]} must be"):
            rates()
    else:
        assert_allclose(rates(), case["want"], **tolerance)


def reciprocal(x):
    return 1 / (1 + x)


@reference_cases("djl_cyclical")
def test_djl(case):
    given, steps = case["params"], case["numUpdate"]
    settings = {
        "base_lr": given.get("baseValue", 0.001),
        "max_lr": given.get("maxValue", 0.006),
        "step_size_up": given.get("stepSizeUp", 2000),
        "step_size_down": given.get("stepSizeDown"),
        "mode": given.get("mode", "TRIANGULAR").lower(),
        "gamma": given.get("gamma", 1),
        "scale_fn": {None: None, "1/(1+x)": f"{__name__}:reciprocal"}[given.get("scaleFunction")],
        "scale_mode": "cycle" if given.get("scaleModeCycle", True) else "step",
    }
    horizon = Horizon(max(steps) + 1, 7)
    compare(case, lambda: Cyclical(**settings)(steps, horizon), rtol=0, atol=1e-5 * settings["max_lr"])


@reference_cases("nd4j_cycle")
def test_nd4j(case):
    given, steps, per_epoch = case["params"], np.array(case["iteration"]), 37
    names = {
        "maxLearningRate": "max_lr",
        "initialLearningRate": "initial_lr",
        "cycleLength": "cycle_length",
        "annealingLength": "annealing_length",
        "annealingDecay": "annealing_decay",
    }
    settings = {ours: given[theirs] for theirs, ours in names.items() if theirs in given}
    if given["scheduleType"] == "EPOCH":
        settings["unit"], steps = "epoch", np.array(case["epoch"]) * per_epoch + steps % per_epoch
    compare(case, lambda: Cycle(**settings)(steps, Horizon(int(steps.max()) + 1, per_epoch)), rtol=1e-12)


def by_epoch(schedule, epochs):
    rates = schedule(np.arange(3 * epochs), Horizon(3 * epochs, 3)).reshape(epochs, 3)
    assert (rates == rates[:, :1]).all()
    return rates[:, 0]


@reference_cases("mindspore_lr")
def test_mindspore(case):
    given = case["params"]
    settings = {
        "gamma": given.get("multiplication", given.get("gamma")),
        "step_size": given.get("step_size", 1),
        "every": given.get("step", 1),
    }
    compare(case, lambda: by_epoch(Geometric(max_lr=case["lr"], unit="epoch", **settings), case["epochs"]), rtol=1e-5)


@reference_cases("mindspore_lr", refused=False)
def test_mindspore_functions_through_lambda(case, monkeypatch):
    given = case["params"]

    def callback(rate, epoch):
        due = (epoch + 1) % given.get("step_size", 1) == 0
        return rate * given.get("multiplication", given.get("gamma")) if due else rate

    monkeypatch.setitem(globals(), "callback", callback)
    schedule = Lambda(max_lr=case["lr"], fn=f"{__name__}:callback", every=given.get("step", 1))
    assert_allclose(by_epoch(schedule, case["epochs"]), case["want"], rtol=1e-5)


def from_torch(kind, given, lr):
    """Our schedule for one of PyTorch's, with PyTorch's defaults for what is not `given`."""

    def same(**defaults):
        return {key: given.get(key, default) for key, default in defaults.items()}

    match kind:
        case "CyclicLR":
            keys = same(base_lr=None, max_lr=None, step_size_up=2000, step_size_down=None, mode="triangular", gamma=1)
            return Cyclical(**keys)
        case "OneCycleLR":
            keys = same(pct_start=0.3, anneal_strategy="cos", div_factor=25, final_div_factor=1e4, three_phase=False)
            return OneCycle(max_lr=given["max_lr"], **keys)
        case "CosineAnnealingLR":
            return Decay(max_lr=lr, curve="cosine", decay_length=given["T_max"], min_lr=given.get("eta_min", 0))
        case "CosineAnnealingWarmRestarts":
            length, mult, floor = same(T_0=None, T_mult=1, eta_min=0).values()
            return CosineRestarts(max_lr=lr, cycle_length=length, cycle_mult=mult, min_lr=floor)
        case "StepLR" | "ExponentialLR":
            return Geometric(max_lr=lr, **same(step_size=1, gamma=0.1))
        case "MultiStepLR":
            return MultiStep(max_lr=lr, **same(milestones=None, gamma=0.1))
        case "PolynomialLR":
            return Decay(max_lr=lr, decay_length=given.get("total_iters", 5), **same(power=1))
        case "LinearLR":
            start, end, length = same(start_factor=1 / 3, end_factor=1, total_iters=5).values()
            if start == 1:
                return Decay(max_lr=lr, min_lr=lr * end, decay_length=length)
            return Table(max_lr=lr, points=[[0, start], [length, end]], interpolate=True)
        case "SequentialLR":
            parts = [from_torch(part["kind"], part["params"], lr) for part in given["schedulers"]]
            return Sequence(max_lr=lr, parts=parts, milestones=given["milestones"])
        case "ReduceLROnPlateau":
            keys = same(factor=0.1, patience=10, threshold=1e-4, threshold_mode="rel", cooldown=0, min_lr=0)
            return Plateau(max_lr=lr, **keys)


@reference_cases("torch_schedulers")
def test_torch(case):
    given, want, tolerance = case["params"], dict(case["want"]), {"rtol": 1e-9, "atol": 1e-12}
    sign = -1 if given.get("mode") == "max" else 1
    scores = tuple((done, sign * score) for done, score in enumerate(case.get("metrics", ()), start=1))
    schedule, horizon = from_torch(case["kind"], given, case["lr"]), Horizon(case["steps"], 1, scores)
    if case["kind"] == "CosineAnnealingLR":  # PyTorch's climbs again after T_max; ours stays on the floor
        end = given["T_max"]
        want["lr"] = want["lr"][: end + 1] + [given.get("eta_min", 0)] * (case["steps"] - end - 1)
    assert_allclose(schedule(np.arange(case["steps"]), horizon), want["lr"], **tolerance)
    if "momentum" in want:
        low, top = (0.8, 0.9) if case["kind"] == "CyclicLR" else (0.85, 0.95)
        momentum = InverseMomentum(low=given.get("base_momentum", low))
        assert_allclose(momentum(given.get("max_momentum", top), schedule, horizon), want["momentum"], **tolerance)


def test_triangular2_underflows_to_its_base():
    schedule = Cyclical(mode="triangular2", base_lr=1, max_lr=5, step_size_up=1)
    assert schedule([10**8 + 1], Horizon(10**9, 1)) == [1]
