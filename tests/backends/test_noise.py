"""The quality of the counter-based noise. `test_kernels` shows that every backend draws these same numbers."""

import collections

import numpy as np
import pytest

from runner.backends.noise import permutation, uniforms

COUNT = 2**16


def is_even(counts):
    """Whether Pearson's χ² is within four standard deviations of its mean, on either side."""
    freedom = counts.size - 1
    return abs(np.square(counts - counts.mean()).sum() / counts.mean() - freedom) < 4 * np.sqrt(2 * freedom)


def are_independent(a, b):
    return is_even(np.histogram2d(a, b, bins=16, range=[(0, 1), (0, 1)])[0])


def test_numbers_fill_the_unit_interval_evenly():
    numbers = uniforms(0, 0, 0, COUNT)
    assert 0 <= numbers.min() < numbers.max() < 1
    assert is_even(np.histogram(numbers, bins=256, range=(0, 1))[0])


@pytest.mark.parametrize("lag", [1, 2, 32, 256, 784])
def test_neighbouring_indices_are_independent(lag):
    numbers = uniforms(0, 0, 0, COUNT)
    assert are_independent(numbers[lag:], numbers[:-lag])


@pytest.mark.parametrize("other", [(2, 2, 3), (1, 3, 3), (1, 2, 4), (2, 1, 3), (1, 3, 2), (1 + 2**32, 2, 3)], ids=str)
def test_seeds_streams_and_steps_are_independent(other):
    assert are_independent(uniforms(1, 2, 3, COUNT), uniforms(*other, COUNT))


def test_one_index_is_independent_from_step_to_step():
    numbers = np.array([uniforms(0, 0, step, 1)[0] for step in range(COUNT // 4)])
    assert are_independent(numbers[1:], numbers[:-1])


def test_every_order_is_equally_likely():
    counts = collections.Counter(tuple(permutation(0, 0, step, 5).tolist()) for step in range(12_000))
    assert len(counts) == 120
    assert all(sorted(order) == [0, 1, 2, 3, 4] for order in counts)
    assert is_even(np.array(list(counts.values())))
