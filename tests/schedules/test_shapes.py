"""Every YAML choice against values worked out by hand, and what must hold for all of them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from omegaconf import OmegaConf

from runner.schedules import (
    Constant,
    Decay,
    Horizon,
    InverseMomentum,
    Momentum,
    Plateau,
    RampMomentum,
    Schedule,
    Sequence,
)
from runner.settings import SettingError, build

CONF = Path(__file__).parents[2] / "conf" / "schedule"
NAMES = sorted(path.stem for path in CONF.glob("*.yaml"))
every_schedule = pytest.mark.parametrize("name", NAMES)


def choose(name, **settings):
    config = OmegaConf.create({"schedule": OmegaConf.load(CONF / f"{name}.yaml")})
    config.schedule.merge_with({"max_lr": 8, "warmup_steps": 0, "unit": "step"} | settings)
    return build("schedule", OmegaConf.to_container(config.schedule, resolve=True), Schedule)


def run(schedule, steps, per_epoch=1, scores=()):
    return schedule(np.arange(steps), Horizon(steps, per_epoch, tuple(scores)))


def less_epoch(rate, epoch):
    return rate - epoch


WAVE = {"base_lr": None, "step_size_up": None, "step_size_down": None}
FALL = {"min_lr": 0, "decay_length": None}
HALVES = {"div_factor": 2, "final_div_factor": 4, "anneal_strategy": "linear", "three_phase": False}
BY_HAND = [
    ("constant", {}, [8, 8, 8]),
    ("linear", FALL, [8, 6, 4, 2]),
    ("linear", {"min_lr": 2, "decay_length": 3}, [8, 6, 4, 2, 2]),
    ("linear", FALL | {"warmup_steps": 4}, [2, 4, 6, 8, 8, 6, 4, 2]),
    ("cosine", FALL, [8, 6, 2]),
    ("polynomial", FALL | {"power": 2}, [8, 4.5, 2, 0.5]),
    ("wsd", {"stable_fraction": 0.6, "curve": "linear", "min_lr": 0}, [8] * 7 + [6, 4, 2]),
    ("wsd", {"stable_fraction": 0.5, "curve": "cosine", "min_lr": 4, "warmup_steps": 2}, [4, 8, 8, 8, 8, 8, 7, 5]),
    ("wsd", {"stable_fraction": 1}, [8, 8, 8]),
    ("inverse_sqrt", {"timescale": 0.5}, [8, 8 / 3**0.5, 8 / 5**0.5, 8 / 7**0.5, 8 / 3]),
    ("inverse_sqrt", {"timescale": None, "warmup_steps": 2}, [4, 8, *(8 * (2 / step) ** 0.5 for step in range(2, 9))]),
    ("inverse_sqrt", {"timescale": None}, [8 / step**0.5 for step in range(1, 21)]),
    ("table", {"points": [[0, 0.5], [2, 1], [4, 0]], "interpolate": False}, [4, 4, 8, 8, 0, 0]),
    ("table", {"points": [[0, 0.5], [2, 1], [4, 0]], "interpolate": True}, [4, 6, 8, 4, 0, 0]),
    ("table", {"points": None, "interpolate": False}, [8, 8, 4, 4, 0.8, 0.8, 0.08, 0.08]),
    ("lambda", {"fn": f"{__name__}:less_epoch", "every": 1}, [8, 8, 7, 5, 2]),
    ("lambda", {"fn": f"{__name__}:less_epoch", "every": 2}, [8, 8, 7, 7, 4]),
    ("lambda", {"fn": "runner.schedules.time_decay", "every": 1}, [8, 40 / 6, 40 / 7, 5]),
    ("triangular", WAVE, [0.8, 4.4, 8, 4.4] * 4),
    ("triangular2", WAVE, [0.8, 8, 0.8, 4.4, 0.8, 2.6, 0.8, 1.7]),
    ("exp_range", WAVE | {"gamma": None}, [0.8, 0.8 + 7.2 * 0.1**0.5]),
    ("cycle", {"initial_lr": None, "cycle_length": None, "annealing_length": None}, [0.8, 4.4, 8, 4.4] * 4),
    ("cosine_restarts", {"min_lr": 0, "cycle_length": None, "cycle_mult": 1}, [8, 6, 2] * 4),
    ("cosine_restarts", {"min_lr": 0, "cycle_length": 1, "cycle_mult": 3}, [8, 8, 6, 2, 8]),
    ("one_cycle", HALVES | {"pct_start": 0.3}, [4, 6, 8, 7, 6, 5, 4, 3, 2, 1]),
    ("one_cycle", HALVES | {"pct_start": 0}, [8, 4.5, 1]),
    ("one_cycle", HALVES | {"pct_start": 1}, [4, 6, 8]),
    ("one_cycle", HALVES | {"pct_start": 0.5, "three_phase": True}, [4, 6, 8, 6, 4, 1]),
    ("exponential", {"gamma": None}, [8, 0.8, 0.08]),
    ("multiplicative", {"gamma": None, "every": 2}, [8, 8, 0.8, 0.8, 0.08]),
    ("step", {"gamma": 0.5, "step_size": None, "every": 1}, [8, 8, 4, 4, 2, 2, 1, 1]),
    ("multistep", {"gamma": 0.5, "milestones": None}, [8, 8, 8, 8, 4, 4, 2, 2]),
    ("multistep", {"gamma": 0.5, "milestones": [3, 1, 3]}, [8, 4, 4, 1]),
]


@pytest.mark.parametrize(("name", "settings", "want"), BY_HAND, ids=[row[0] for row in BY_HAND])
def test_values_worked_by_hand(name, settings, want):
    assert_allclose(run(choose(name, **settings), len(want)), want, rtol=1e-12)


@every_schedule
def test_warmup_rises_to_the_first_rate_and_the_shape_fills_the_rest(name):
    extra = {"timescale": 2} if name == "inverse_sqrt" else {}  # unset, it would follow the warm-up
    plain = run(choose(name, **extra), 40, 5)
    want = [*plain[0] * np.array([0.25, 0.5, 0.75, 1]), *plain]
    assert_allclose(run(choose(name, warmup_steps=4, **extra), 44, 5), want, rtol=1e-12)
    with pytest.raises(SettingError, match="warmup_steps must be less than the run's 4 steps"):
        run(choose(name, warmup_steps=4), 4)


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"sequence"}))  # whose parts have units of their own
def test_by_epoch_each_rate_holds_for_an_epoch_and_a_part_epoch_counts(name):
    assert_array_equal(run(choose(name, unit="epoch"), 47, 3), np.repeat(run(choose(name), 16), 3)[:47])


@every_schedule
def test_a_share_of_the_run_warms_up_as_its_steps_do(name):
    share, steps, horizon = choose(name, warmup_fraction=0.1), choose(name, warmup_steps=4), Horizon(42, 5)
    assert_array_equal(run(share, 42, 5), run(steps, 42, 5))
    assert_array_equal(InverseMomentum()(0.9, share, horizon), InverseMomentum()(0.9, steps, horizon))
    with pytest.raises(SettingError, match="warmup_fraction must be 0 while warmup_steps is 4"):
        run(replace(share, warmup_steps=4), 42)


def test_a_part_warms_up_for_a_share_of_its_own_stretch_and_a_step_is_always_left():
    parts = [Constant(max_lr=1), Constant(max_lr=8, warmup_fraction=0.5)]
    assert_allclose(run(Sequence(max_lr=8, parts=parts, warmup_fraction=0.2), 10), [0.5, 1, 1, 1, 1, 1, 4, 8, 8, 8])
    assert_allclose(run(Constant(max_lr=8, warmup_fraction=0.99), 3), [4, 8, 8])


def test_a_subclass_that_has_a_warmup_fraction_of_its_own_is_not_warmed_up_twice():
    @dataclass(frozen=True, kw_only=True)
    class Own(Schedule):
        warmup_fraction: float = 0.5

        def shape(self, t, length):
            return self.max_lr * np.minimum(t / (self.warmup_fraction * length), 1)

    assert_allclose(run(Own(max_lr=8), 4), [0, 4, 8, 8])


def test_warmup_counts_steps_even_by_epoch():
    assert_allclose(run(Decay(max_lr=8, unit="epoch", warmup_steps=2), 8, 3), [4, 8, 8, 8, 8, 4, 4, 4])


@pytest.mark.parametrize(
    ("settings", "want"),
    [
        ({}, [1, 1, 1, 1, 8, 6, 4, 2]),
        ({"milestones": [6]}, [1, 1, 1, 1, 1, 1, 8, 4]),
        ({"milestones": [2], "unit": "epoch"}, [1, 1, 1, 1, 1, 1, 8, 4]),
        ({"milestones": [99]}, [1] * 8),
        ({"milestones": [2], "warmup_steps": 2}, [0.5, 1, 1, 1, 8, 6, 4, 2]),
    ],
)
def test_each_part_of_a_sequence_takes_its_stretch_for_the_run(settings, want):
    assert_allclose(run(Sequence(max_lr=8, parts=[Constant(max_lr=1), Decay(max_lr=8)], **settings), 8, 3), want)


def test_a_refusal_names_the_part():
    with pytest.raises(SettingError, match=r"^parts\.1\.warmup_steps must be less than the run's 2 steps"):
        run(Sequence(max_lr=1, parts=[Constant(max_lr=1), Constant(max_lr=1, warmup_steps=2)]), 4)


@pytest.mark.parametrize(
    ("scores", "want"),
    [
        ([-100, -99.5, -99.5], [8, 8, 4, 2]),  # a little worse: PyTorch's relative threshold calls this progress
        ([-100, -100.5, -100.9], [8, 8, 4, 2]),  # better, but by less than the threshold
        ([-100, -102, -104], [8, 8, 8, 8]),
        ([1, -1, -1], [8, 8, 8, 4]),
    ],
)
def test_plateau_on_negative_scores(scores, want):
    schedule = Plateau(max_lr=8, factor=0.5, patience=0, threshold=0.01)
    assert_allclose(run(schedule, 4, scores=enumerate(scores, start=1)), want)


def test_plateau_waits_a_tenth_of_the_epochs():
    rates = run(Plateau(max_lr=8, factor=0.5, patience=None), 40, 2, [(2 * epoch, 1.0) for epoch in range(1, 6)])
    assert_allclose(rates, [8] * 8 + [4] * 32)


def test_plateau_in_a_sequence_or_after_warmup_sees_only_its_own_scores():
    plateau = Plateau(max_lr=8, factor=0.5, patience=0)
    scores = list(enumerate([0.1, 0.1, 5, 4, 4, 3], start=1))
    sequence = Sequence(max_lr=8, parts=[Constant(max_lr=1), plateau], milestones=[2])
    assert_allclose(run(sequence, 7, scores=scores), [1, 1, 8, 8, 8, 4, 4])
    assert_allclose(run(replace(plateau, warmup_steps=2), 7, scores=scores), [4, 8, 8, 8, 8, 4, 4])
    assert sequence.reads_scores
    assert not Sequence(max_lr=1, parts=[Constant(max_lr=1)]).reads_scores


@pytest.mark.parametrize(
    ("momentum", "top", "schedule", "want"),
    [
        (Momentum(), 0.9, Decay(max_lr=1), [0.9] * 3),
        (RampMomentum(low=0.3, ramp_steps=3), 0.9, Decay(max_lr=1), [0.3, 0.5, 0.7, 0.9, 0.9]),
        (RampMomentum(), 0.9, Decay(max_lr=1), [0.5, 0.7] + [0.9] * 6),
        (RampMomentum(), 0.2, Decay(max_lr=1), [0.2] * 4),
        (InverseMomentum(), 0.9, Decay(max_lr=1), [0.8, 0.85, 0.9]),
        (InverseMomentum(), 0.06, Decay(max_lr=1), [0, 0.03, 0.06]),
        (InverseMomentum(low=0.5), 0.9, Decay(max_lr=1, warmup_steps=3), [0.9, 0.7, 0.5, 0.5, 0.7, 0.9]),
        (InverseMomentum(low=0.5), 0.9, Constant(max_lr=1), [0.9] * 3),
    ],
)
def test_momentum_worked_by_hand(momentum, top, schedule, want):
    assert_allclose(momentum(top, schedule, Horizon(len(want), 1)), want, rtol=1e-12)


@pytest.mark.parametrize("kind", [InverseMomentum, RampMomentum])
def test_low_momentum_above_the_top_is_refused(kind):
    with pytest.raises(SettingError, match=r"^low must be at most optimizer\.momentum, 0\.5"):
        kind(low=0.6)(0.5, Constant(max_lr=1), Horizon(3, 1))


PART = {"_target_": "runner.schedules.Constant", "max_lr": 1}


@pytest.mark.parametrize(
    ("name", "settings", "key"),
    [
        ("linear", {"min_lr": 9}, "min_lr"),
        ("cosine_restarts", {"min_lr": 9}, "min_lr"),
        ("plateau", {"min_lr": 9}, "min_lr"),
        ("cycle", {"initial_lr": 9}, "initial_lr"),
        ("one_cycle", {"div_factor": 0.5}, "div_factor"),
        ("one_cycle", {"three_phase": True, "pct_start": 0.6}, "pct_start"),
        ("table", {"points": []}, "points"),
        ("table", {"points": [[1, 1]]}, "points"),
        ("table", {"points": [[0, 1], [2, 1], [2, 0]]}, "points"),
        ("table", {"points": [[0, -1]]}, "points"),
        ("sequence", {"parts": []}, "parts"),
        ("sequence", {"parts": [PART] * 2, "milestones": [1, 2]}, "milestones"),
        ("sequence", {"parts": [PART] * 3, "milestones": [2, 2]}, "milestones"),
        ("lambda", {"fn": "math.no_such_function"}, "fn"),
        ("lambda", {"fn": "math.pi"}, "fn"),
        ("triangular", {"scale_fn": "no_such_module.scale"}, "scale_fn"),
        ("triangular", {"scale_fn": "math"}, "scale_fn"),
    ],
)
def test_refusals_name_the_key(name, settings, key):
    with pytest.raises(SettingError, match=rf"^schedule\.{key} must be"):
        choose(name, **settings)


@pytest.mark.parametrize(
    ("name", "settings", "want"),
    [
        ("triangular", {"step_size_up": 70, "step_size_down": 50}, 120),
        ("cycle", {"cycle_length": 200}, 200),
        ("cosine_restarts", {"cycle_length": None, "cycle_mult": 2}, 4),  # 4 + 8 + 16 + 32 = 60
        ("linear", {}, 0),
    ],
)
def test_length_of_the_first_cycle(name, settings, want):
    assert choose(name, **settings).first_cycle(60) == want


@every_schedule
@pytest.mark.parametrize("unit", ["step", "epoch"])
def test_defaults_serve_the_shortest_runs(name, unit):
    for steps in (1, 2, 3):
        rates = run(choose(name, unit=unit), steps, 2)
        assert rates.shape == (steps,)
        assert ((rates > 0) & (rates <= 8)).all()


LENGTHS, SHARES, FLOORS = [None, 1, 2, 3, 7, 10**12], [0, 1e-9, 0.3, 0.5, 1], [0, 0.1, 8]
OPTIONS = {
    **dict.fromkeys(["step_size_up", "cycle_length", "decay_length", "step_size", "timescale"], LENGTHS),
    **dict.fromkeys(["step_size_down", "annealing_length", "patience"], (0, *LENGTHS)),
    **dict.fromkeys(["gamma", "annealing_decay", "pct_start", "stable_fraction", "factor", "threshold"], SHARES),
    **dict.fromkeys(["every", "cycle_mult", "power", "div_factor", "final_div_factor"], LENGTHS[1:]),
    **dict.fromkeys(["base_lr", "initial_lr", "min_lr"], FLOORS),
    **dict.fromkeys(["three_phase", "interpolate"], (False, True)),
    **dict.fromkeys(["warmup_steps", "cooldown"], (0, 0, 1, 2)),
    "warmup_fraction": [0, 0, 0, 0.3, 0.99],
    "unit": ["step", "epoch"],
    "curve": ["linear", "cosine"],
    "anneal_strategy": ["cos", "linear"],
    "milestones": [None, [], [1], [2], [1, 2], [1000]],
    "points": [None, [[0, 0]], [[0, 1], [1, 0]], [[0, 0], [1000, 1]]],
}


@every_schedule
def test_any_settings_give_usable_rates_for_any_subset_of_steps_or_are_refused(name):
    random, usual, accepted = np.random.default_rng(0), choose(name), 0
    keys = [key for key in OPTIONS if hasattr(usual, key)]
    others = [choose(other) for other in ("plateau", "cycle", "lambda", "one_cycle")] if name == "sequence" else []
    for _ in range(200):
        settings = {key: OPTIONS[key][random.integers(len(OPTIONS[key]))] for key in keys if random.random() < 0.7}
        if others:
            settings["parts"] = [others[index] for index in random.integers(4, size=random.integers(2, 4))]
        steps = int(random.choice([1, 2, 3, 4, 11, 50]))
        horizon = Horizon(steps, int(random.choice([1, 2, 7])), tuple(enumerate(random.normal(size=steps), start=1)))
        try:
            schedule = replace(usual, **settings)
            rates = schedule(np.arange(steps), horizon)
        except SettingError:
            continue
        accepted += 1
        assert rates.shape == (steps,), schedule
        assert ((rates >= 0) & (rates <= 8 * (1 + 1e-12))).all(), schedule
        some = random.integers(steps, size=random.integers(5))  # in any order, with repeats, or none at all
        assert_array_equal(schedule(some, horizon), rates[some], err_msg=repr(schedule))
        momenta = InverseMomentum(low=0.5)(0.75, schedule, horizon)
        assert momenta.shape == (steps,), schedule
        assert ((momenta >= 0.5) & (momenta <= 0.75)).all(), schedule
    assert accepted >= 50
