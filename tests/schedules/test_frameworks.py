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


@pytest.mark.parametrize("name", NAMES)
def test_jax_traces_our_rates(name):
    jax = pytest.importorskip("jax")
    rates = rates_of(name)
    traced = jax.jit(jax.vmap(rates.optax()))(np.arange(62))
    np.testing.assert_allclose(traced, np.pad(rates.values, (0, 2), "edge"), rtol=1e-6)


@pytest.mark.parametrize("kind", ["SGD", "AdamW"])
def test_one_cycle_with_inverse_momentum_is_pytorchs_own(torch, kind):
    rates = runner.schedule("one_cycle", steps=50, max_lr=0.3, momentum="inverse", top_momentum=0.95)
    ours, theirs = (getattr(torch.optim, kind)(groups(torch, 1e-3)) for _ in range(2))

    def read(group):
        return group["lr"], group["betas"][0] if "betas" in group else group["momentum"]

    want = follow(theirs, torch.optim.lr_scheduler.OneCycleLR(theirs, 0.3, total_steps=50), 49, read)
    np.testing.assert_allclose(follow(ours, rates.torch(ours), 49, read), want, rtol=1e-9)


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
