"""The shim is worth trusting: planted faults fail the kernel tests, and it refuses what CuPy refuses."""

import numpy as np
import pytest

from runner.backends import CuPyBackend, gpu_source
from runner.backends.base import Activation, Noise
from tests.backends import shim_arrays, test_kernels

SHAPE = (3, 259, 37)
GRADIENT = "test_activation_gradient", Activation.TANH
ERROR = "test_squared_error", False
FAULTS = {  # the source's text, what takes its place, the test that must then fail, and how
    "index": ("bias[tile.trial * columns + i", "bias[i", ("test_activate", Activation.RELU), "Not equal"),
    "argument order": ("* output, const real* target", "* target, const real* output", ERROR, "Not equal"),
    "dtype": ("real* gradient,", "double* gradient,", ERROR, "wants `double. gradient`"),
    "bound": ("BAND && column < columns", "BAND", GRADIENT, "outside an array"),
    "barrier": ("__syncthreads();", "", GRADIENT, "Not equal"),
}


@pytest.fixture
def backend(shim):
    return CuPyBackend(dtype="float32")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_fails(backend, fault, tmp_path, monkeypatch):
    right, wrong, (test, *arguments), message = FAULTS[fault]
    (tmp_path / "faulty.cu").write_text(gpu_source.KERNELS.read_text().replace(right, wrong))
    monkeypatch.setattr(gpu_source, "KERNELS", tmp_path / "faulty.cu")
    with pytest.raises((AssertionError, TypeError), match=message):
        getattr(test_kernels, test)(test_kernels.Rig(backend), SHAPE, *arguments)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda backend, x: x + np.ones(2), "Unsupported type"),
        (lambda backend, x: np.ones(2) * x, "Unsupported type"),
        (lambda backend, x: x.__setitem__(..., np.ones(2)), "Unsupported type"),
        (lambda backend, x: backend.xp.sqrt(np.ones(2)), "Unsupported type"),
        (lambda backend, x: np.asarray(x), "Implicit conversion"),
        (lambda backend, x: backend.activate(x, np.ones((1, 1, 2), "float32"), 0), "wants .* bias"),
        (lambda backend, x: backend.activate(x.swapaxes(1, 2), x, 0), "wants .* z"),
        (lambda backend, x: backend.dropout(x, 0.5, Noise(backend.array([0], "uint64"), 0, 1.0), x), "wants `Index"),
        (lambda backend, x: backend._launch("activate", 1, x, x), "takes 5 arguments"),
    ],
)
def test_misuse_is_refused(backend, misuse, message):
    with pytest.raises(TypeError, match=message):
        misuse(backend, backend.zeros(1, 2, 2))


@pytest.mark.parametrize("read", [lambda x: bool(x.sum() > 0), lambda x: float(x[0]), lambda x: x[x > 0]])
def test_hidden_reads_count_as_downloads(backend, read):
    x = backend.array([1, 2])
    read(x)
    assert shim_arrays.traffic[-2:] == ["upload", "download"]


@pytest.mark.gpu
def test_cupy_has_all_that_the_shim_offers():
    cupy = CuPyBackend().xp
    assert set(dir(cupy)) >= shim_arrays.FUNCTIONS
    assert set(dir(cupy.ndarray)) >= shim_arrays.METHODS
