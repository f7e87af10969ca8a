"""Fixtures for all tests. Nothing here imports Hydra or MLflow, which a GPU machine may lack."""

import contextlib
import importlib.util
import sys
from types import SimpleNamespace

import pytest

from runner.backends import CuPyBackend, NumPyBackend
from tests.backends.shim import Shim
from tests.backends.shim_kernels import COMPILER


@pytest.fixture(params=["numpy", "shim", pytest.param("gpu", marks=pytest.mark.gpu)])
def make_backend(request):
    """A function from a dtype to a backend. A test that asks for it runs on every backend."""
    if request.param == "numpy":
        return lambda dtype="float64": NumPyBackend(dtype=dtype)
    if request.param == "shim":
        request.getfixturevalue("shim")
    return lambda dtype="float64": CuPyBackend(dtype=dtype)


@pytest.fixture
def shim(monkeypatch):
    """Puts the host shim in CuPy's place, for this test and this process."""
    if COMPILER is None:
        pytest.skip("the host shim needs a C++ compiler, and there is no c++ on the PATH")
    monkeypatch.setitem(sys.modules, "cupy", module := Shim())
    monkeypatch.setitem(sys.modules, "cupyx", SimpleNamespace())
    return module


@pytest.fixture
def project(tmp_path, empty_store):
    """A working directory whose MLflow store is already made, which saves each test three seconds."""
    from tests.commands import Project

    return Project(tmp_path, empty_store)


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    from tests.commands import make_store

    return make_store(tmp_path_factory.mktemp("store") / "empty.db")


@pytest.fixture
def page():
    from tests.tracking.browser import CHROMIUM, new_page

    pytest.importorskip("playwright.sync_api")
    if CHROMIUM is None:
        pytest.skip("needs a browser: apt-get install chromium")
    with new_page() as page:
        yield page


def pytest_runtest_setup(item):
    """Skip GPU tests where CuPy finds no card. Where it finds one, any other fault fails them."""
    if item.get_closest_marker("gpu"):
        try:
            importlib.import_module("cupy").cuda.runtime.getDeviceCount()
        except (ImportError, RuntimeError) as error:
            pytest.skip(f"needs CuPy and a GPU: {error}")


def pytest_configure():
    """A GPU machine may lack threadpoolctl too. Its CPU runs, made for comparison, then use BLAS's own threads."""
    if "threadpoolctl" not in sys.modules and importlib.util.find_spec("threadpoolctl") is None:
        sys.modules["threadpoolctl"] = SimpleNamespace(threadpool_limits=lambda *_, **__: contextlib.nullcontext())
