"""Fixtures for all tests. Nothing here imports Hydra or MLflow, which a GPU machine may lack."""

import pytest

from runner.backends import NumPyBackend


@pytest.fixture(params=["numpy"])
def make_backend(request):
    """A function from a dtype to a backend. A test that asks for it runs on every backend."""
    return lambda dtype="float64": NumPyBackend(dtype=dtype)
