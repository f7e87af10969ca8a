"""What a cohort does around any rule: clipping, the gradient's norm, and which weights it scores."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from runner.optimizers import SGD, Parameter, ScheduleFreeAdamW, ScheduleFreeSGD, Step
from runner.schedules import RampMomentum, Table
from runner.training.trial import Train
from tests.support import assert_all_close, every_optimizer, from_stack, make_cohort, make_trial, to_stack


def gradients_of(cohort, trial=0):
    return from_stack(cohort.backend, {name: p.gradient for name, p in cohort.parameters.items()}, trial)


@every_optimizer
def test_the_rule_sees_the_clipped_gradient_and_the_log_the_norm_before(make_backend, optimizer):
    backend, limits = make_backend(), (0.01, 1e6)
    trial = make_trial(backend=backend, optimizer=optimizer, train=Train(steps=1, batch_size=16, log_grad_norm=True))
    with backend.active():
        free = make_cohort(trial)
        start = from_stack(backend, free.weights)
        logged, raw = free.advance(1)["train/grad_norm"], gradients_of(free)
        norm = np.linalg.norm(np.concatenate([g.ravel() for g in raw.values()]))
        assert limits[0] < norm < limits[1]
        assert_allclose(logged, [[norm]], rtol=1e-12)

        clipped = make_cohort(
            *(
                make_trial(backend=backend, train=trial.train, optimizer=replace(optimizer, clip_norm=limit))
                for limit in limits
            )
        )
        assert_allclose(clipped.advance(1)["train/grad_norm"], [[norm, norm]], rtol=1e-12)
        rule = type(optimizer).stack([optimizer], backend)
        for k, scale in enumerate([limits[0] / norm, 1]):
            want = to_stack(backend, start)
            for name, value in want.items():
                p = Parameter.of(value, backend, is_bias=name.endswith("bias"))
                p.gradient[...] = backend.array(scale * raw[name])
                rule.update(p, Step(0, rule.lr, rule.momentum, backend))
            got = from_stack(backend, {name: p.value for name, p in clipped.parameters.items()}, k)
            assert_all_close(got, from_stack(backend, want), rtol=1e-9, atol=1e-12)


def test_each_step_uses_the_rate_and_momentum_that_it_logs(make_backend):
    backend, rates, momenta = make_backend(), [0.1, 0.4, 0.2], [0.3, 0.6, 0.9]
    trial = make_trial(
        backend=backend,
        steps=3,
        optimizer=SGD(lr=0.4, momentum=0.9, clip_norm=0.1),
        schedule=Table(max_lr=1, points=list(enumerate(rates))),
        momentum=RampMomentum(low=0.3, ramp_steps=2),
    )
    with backend.active():
        cohort = make_cohort(trial)
        want, velocity = from_stack(backend, cohort.weights), {}
        for rate, momentum in zip(rates, momenta, strict=True):
            curves = cohort.advance(1)
            assert curves.keys() == {"lr", "momentum", "train/loss"}  # clipping alone logs no norm
            assert_allclose([curves["lr"], curves["momentum"]], [[[rate]], [[momentum]]], rtol=1e-12)
            for name, g in gradients_of(cohort).items():
                velocity[name] = momentum * velocity.get(name, 0) + g
                want[name] -= rate * velocity[name]
        assert_all_close(from_stack(backend, cohort.weights), want, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("kind", [ScheduleFreeSGD, ScheduleFreeAdamW])
def test_schedule_free_is_scored_at_the_mean_of_its_iterates(make_backend, kind):
    backend = make_backend()
    with backend.active():
        cohort = make_cohort(make_trial(backend=backend, optimizer=kind(lr=0.1, momentum=0)))  # so it trains z itself
        iterates = []
        for _ in range(6):
            cohort.advance(1)
            iterates.append(from_stack(backend, {name: p.value for name, p in cohort.parameters.items()}))
        mean = {name: np.mean([z[name] for z in iterates], axis=0) for name in iterates[0]}
        assert_all_close(from_stack(backend, cohort.weights), mean, rtol=1e-9, atol=1e-12)
        scores = cohort.evaluate() | cohort.final_scores()
        for split in ("val", "test"):
            at_mean, at_last = (
                backend.host(cohort.stack.scores(to_stack(backend, weights), split)["loss"])[0]
                for weights in (mean, iterates[-1])
            )
            assert scores[f"{split}/loss"][0] == pytest.approx(at_mean, rel=1e-9)
            assert at_last != pytest.approx(at_mean, rel=1e-2)
