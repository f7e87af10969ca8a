"""Our rates through real PyTorch, and under jax.jit."""

import io

import numpy as np
import pytest

import runner
from runner.config.environment import CONF

NAMES = sorted({path.stem for path in (CONF / "schedule").glob("*.yaml")} - {"plateau"})


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def rates_of(name):
    return runner.schedule(name, steps=60, steps_per_epoch=6, max_lr=0.3, warmup_fraction=0.05)


def follow(optimizer, scheduler, steps, read=lambda group: group["lr"]):
    seen = []
    for _ in range(steps):
        seen.append([read(group) for group in optimizer.param_groups])
        optimizer.step()
        scheduler.step()
    return np.array(seen)


def groups(torch, *rates):
    return [{"params": [torch.zeros(1, requires_grad=True)], "lr": rate} for rate in rates]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_pytorch_gets_our_rates_and_keeps_the_ratios_of_its_groups(torch, name):
    rates = rates_of(name)
    optimizer = torch.optim.SGD(groups(torch, rates.peak / 10, rates.peak), momentum=0.5)
    scheduler = rates.torch(optimizer)
    assert isinstance(scheduler, torch.optim.lr_scheduler.LRScheduler)
    np.testing.assert_allclose(
        follow(optimizer, scheduler, 62), np.outer(np.pad(rates.values, (0, 2), "edge"), [0.1, 1])
    )
    assert optimizer.param_groups[0]["momentum"] == 0.5


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_jax_traces_our_rates(name):
    jax = pytest.importorskip("jax")
    rates = rates_of(name)
    traced = jax.jit(jax.vmap(rates.optax()))(np.arange(62))
    np.testing.assert_allclose(traced, np.pad(rates.values, (0, 2), "edge"), rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["SGD", "AdamW"])
def test_one_cycle_with_inverse_momentum_is_pytorchs_own(torch, kind):
    rates = runner.schedule("one_cycle", steps=50, max_lr=0.3, momentum="inverse", top_momentum=0.95)
    ours, theirs = (getattr(torch.optim, kind)(groups(torch, 1e-3)) for _ in range(2))

    def read(group):
        return group["lr"], group["betas"][0] if "betas" in group else group["momentum"]

    want = follow(theirs, torch.optim.lr_scheduler.OneCycleLR(theirs, 0.3, total_steps=50), 49, read)
    np.testing.assert_allclose(follow(ours, rates.torch(ours), 49, read), want, rtol=1e-9)


@pytest.mark.slow
def test_the_state_loads_with_weights_only_and_goes_on(torch):
    rates, file = rates_of("cosine"), io.BytesIO()
    first, second = (torch.optim.AdamW(groups(torch, 0.3, 0.03)) for _ in range(2))
    follow(first, scheduler := rates.torch(first), 20)
    torch.save(scheduler.state_dict(), file)
    (restored := rates.torch(second)).load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    np.testing.assert_array_equal(follow(second, restored, 40), follow(first, scheduler, 40))


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("cosin", {}, "Did you mean cosine"),
        ("cosine", {"minlr": 0}, "Did you mean min_lr"),
        ("plateau", {}, "follows validation scores"),
        ("lambda", {}, "give steps_per_epoch"),
    ],
)
def test_refusals(name, settings, message):
    with pytest.raises(runner.InputError, match=message):
        runner.schedule(name, steps=10, **settings)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("lambda", "multiplicative", "step")])
@pytest.mark.parametrize("steps", [30, 400])
def test_over_gives_the_schedule_of_that_length(name, steps):
    settings = {"max_lr": 0.3, "warmup_fraction": 0.1, "momentum": "inverse"}
    got, want = runner.schedule(name, steps=114, **settings).over(steps), runner.schedule(name, steps=steps, **settings)
    np.testing.assert_array_equal([got.values, got.momenta], [want.values, want.momenta])


def test_over_keeps_the_share_of_the_run_of_what_is_set_in_steps_or_epochs():
    warm = runner.schedule("linear", steps=80, max_lr=4, warmup_steps=16).over(10)
    np.testing.assert_allclose(warm.values, [2, 4, 4, 3.5, 3, 2.5, 2, 1.5, 1, 0.5])
    drops = runner.schedule("multistep", steps=100, max_lr=4, gamma=0.5, milestones=[40, 80])
    assert drops.over(5).values.tolist() == [4, 4, 2, 2, 1]
    halved = runner.schedule("step", steps=6, steps_per_epoch=2, max_lr=4, gamma=0.5, step_size=1, unit="epoch")
    assert halved.over(12).values.tolist() == [4] * 4 + [2] * 4 + [1] * 4
    with pytest.raises(runner.InputError, match="steps must be a whole number"):
        drops.over(28.5)


@pytest.mark.slow
def test_a_group_that_is_added_in_mid_run_is_scheduled_from_its_first_update(torch):
    rates = rates_of("cosine")
    optimizer = torch.optim.SGD(groups(torch, rates.peak))
    follow(optimizer, scheduler := rates.torch(optimizer), 20)
    optimizer.add_param_group(added := groups(torch, rates.peak / 10)[0])
    (weight,) = added["params"]
    weight.grad = torch.ones(1)
    follow(optimizer, scheduler, 40)
    assert weight.item() == pytest.approx(-rates.values[20:].sum() / 10, rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("place", [0, 1])
@pytest.mark.parametrize("saved_at", [2, 10, 14])
def test_in_a_sequence_it_is_restored_as_pytorchs_own(torch, place, saved_at):
    schedulers = torch.optim.lr_scheduler

    def make(is_ours):
        optimizer = torch.optim.SGD(groups(torch, 0.3))
        parts = [schedulers.LinearLR(optimizer, 0.01, total_iters=10)]
        if is_ours:
            parts.insert(place, runner.schedule("linear", steps=10, max_lr=0.3).torch(optimizer))
        else:
            parts.insert(place, schedulers.LambdaLR(optimizer, lambda step: 1 - step / 10))
        return optimizer, schedulers.SequentialLR(optimizer, parts, [10])

    follow(*(first := make(is_ours=True)), saved_at)
    for restored, saved in zip(second := make(is_ours=True), first, strict=True):
        restored.load_state_dict(saved.state_dict())
    np.testing.assert_allclose(follow(*second, 20 - saved_at), follow(*make(is_ours=False), 20)[saved_at:])
