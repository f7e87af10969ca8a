"""Arrays that live in NumPy but are as strict as CuPy's: they neither mix with host arrays nor turn into them."""

import ctypes
import operator
from types import SimpleNamespace

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

# CuPy has each of these with NumPy's meaning, and none waits for the device. Check that before adding one.
METHODS = {
    "all",
    "any",
    "argmax",
    "astype",
    "copy",
    "cumsum",
    "max",
    "mean",
    "min",
    "ravel",
    "reshape",
    "sum",
    "swapaxes",
    "take",
}
FUNCTIONS = {
    *("abs", "exp", "isfinite", "log", "log1p", "logaddexp", "maximum", "minimum", "sign", "sqrt", "square", "tanh"),
    *("arange", "ascontiguousarray", "clip", "copyto", "full", "matmul", "ones", "where", "zeros"),
    *("multiply", "subtract"),
}

traffic = []  # "upload", "launch" and "download" in the order they happened, with repeats left out
downloads = []  # the number of values in each copy to the host


def log(event):
    if traffic[-1:] != [event]:
        traffic.append(event)


def on_device(function):
    """`function` of NumPy arrays, as one of device arrays. As in CuPy, even a single number stays an array."""

    def call(*arguments, **keywords):
        result = function(*map(_unwrap, arguments), **{name: _unwrap(value) for name, value in keywords.items()})
        return None if result is None else DeviceArray(np.asarray(result))

    return call


def _unwrap(value):
    if isinstance(value, np.ndarray | list):
        raise TypeError(f"Unsupported type {type(value)}: host data must go through backend.array")
    if isinstance(value, tuple):
        return tuple(map(_unwrap, value))
    return value.memory if isinstance(value, DeviceArray) else value


def asarray(values, dtype=None):
    if isinstance(values, DeviceArray):
        return values.astype(dtype or values.dtype, copy=False)
    log("upload")
    return DeviceArray(np.array(values, dtype))


def asnumpy(array):
    log("download")
    downloads.append(array.size)
    return np.array(_unwrap(array), order="C")


def strided_product(dtype):
    """cuBLAS's gemmStridedBatched, as its manual has it: C = alpha op(A) op(B) + beta C, with matrices by columns."""
    size = np.dtype(dtype).itemsize

    def view(address, rows, columns, leading, stride, count, transposed=False):
        rows, columns = (columns, rows) if transposed else (rows, columns)
        assert leading >= rows
        length = (count - 1) * stride + (columns - 1) * leading + rows
        memory = np.frombuffer((ctypes.c_char * (length * size)).from_address(address), dtype)
        stack = np.lib.stride_tricks.as_strided(memory, (count, rows, columns), (stride * size, size, leading * size))
        return stack.swapaxes(1, 2) if transposed else stack

    def product(_, flip_a, flip_b, m, n, k, alpha, a, lda, step_a, b, ldb, step_b, beta, c, ldc, step_c, count):
        alpha, beta = (view(scale, 1, 1, 1, 0, 1).item() for scale in (alpha, beta))
        left, right = view(a, m, k, lda, step_a, count, flip_a), view(b, k, n, ldb, step_b, count, flip_b)
        out = view(c, m, n, ldc, step_c, count).swapaxes(1, 2)
        out[...] = alpha * (right.swapaxes(1, 2) @ left.swapaxes(1, 2)) + (beta * out if beta else 0)

    return product


def empty(shape, dtype):
    return DeviceArray(np.full(shape, np.nan, dtype))  # so that reading before writing shows


class DeviceArray(NDArrayOperatorsMixin):
    def __init__(self, memory):
        self.memory = memory

    def __getattr__(self, name):
        if name in {"dtype", "flags", "itemsize", "nbytes", "ndim", "shape", "size", "strides"}:
            return getattr(self.memory, name)
        if name == "data":
            return SimpleNamespace(ptr=self.memory.ctypes.data)
        if name in METHODS:
            return on_device(getattr(self.memory, name))
        raise AttributeError(f"the shim's arrays have no {name}; if CuPy's do, add it to METHODS")

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed: use backend.host")

    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        if method != "__call__":
            return NotImplemented
        result = on_device(ufunc)(*inputs, **keywords)
        return keywords["out"][0] if "out" in keywords else result

    def __getitem__(self, index):
        _wait_for_masks(index)
        return on_device(operator.getitem)(self, index)

    def __setitem__(self, index, value):
        _wait_for_masks(index)
        on_device(operator.setitem)(self, index, value)

    def __len__(self):
        return len(self.memory)

    def __bool__(self):
        return bool(asnumpy(self))

    def __float__(self):
        return float(asnumpy(self))

    def __repr__(self):
        return f"<{self.dtype} device array of shape {self.shape} and strides {self.memory.strides}>"


def _wait_for_masks(index):
    """CuPy reads back how many values a boolean mask selects."""
    parts = index if isinstance(index, tuple) else (index,)
    if any(isinstance(part, DeviceArray) and part.dtype == bool for part in parts):
        log("download")
        downloads.append(1)
