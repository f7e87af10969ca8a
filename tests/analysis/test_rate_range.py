import numpy as np
import pytest

from runner.analysis.rate_range import find_range

RATES = np.geomspace(1e-5, 10, 61)  # ten to a decade
VALLEY = np.interp(np.log10(RATES), [-5, -4, -2, -1, 0], [2, 2, 0.5, 0.5, 8])


def seeds(curve, noise=0.01):
    return curve + noise * np.random.default_rng(0).standard_normal((5, len(curve)))


def test_the_range_is_half_the_valleys_floor():
    low, suggested, high = find_range(RATES, seeds(VALLEY))
    assert (low, suggested, high) == pytest.approx((0.0063 / 2, 0.025 / 2, 0.1 / 2), rel=0.3)


def test_a_spike_a_lucky_batch_or_a_diverged_seed_does_not_decide():
    losses = seeds(VALLEY)
    losses[:, 0], losses[:, 3], losses[:, 8], losses[0, 20:], losses[:, 52:] = 30, 50, -5, np.inf, np.inf
    assert find_range(RATES, losses) == pytest.approx(find_range(RATES, seeds(VALLEY)), rel=0.3)


@pytest.mark.parametrize(
    ("losses", "reason"),
    [
        (seeds(np.full(61, 2.0), noise=0.3), "noise"),
        (seeds(np.linspace(2, 1, 61)), "higher task.max_lr"),
        (seeds(np.linspace(2, 9, 61)), "lower task.min_lr"),
        (np.full((5, 61), np.inf), "lower task.min_lr"),
    ],
)
def test_no_clear_answer(losses, reason):
    assert reason in find_range(RATES, losses)
