"""Two cards that compute nothing, under the real CuPy. Call `install` first in a process that has no other use.

CuPy's types, strides, signatures and memory pool are real, and NVRTC compiles each kernel. A launch is only noted,
memory is only counted, and whatever is copied to the host is zeros. The numbers are the host shim's job, in the tests.
CuPy's sums of floats along the last axis come compiled, and bypass the card. No fused step has one.
"""

import ctypes
import functools
import importlib
import itertools
import os
import threading
from collections.abc import Callable
from ctypes import c_int, c_size_t, c_void_p
from typing import Any

BINDINGS = "cuda.bindings.cyruntime", "cuda.bindings.cydriver", "nvmath.bindings.cycublas"
LEFT_ALONE = "cudaGetErrorName", "cudaGetErrorString", "getLocalRuntimeVersion"
VERSION, OUT_OF_MEMORY, TO_HOST = 12090, 2, 2
ATTRIBUTES = {1: 1024, 8: 48 << 10, 10: 32, 16: 132, 75: 9}  # an H100's threads, shared bytes, warp, SMs and major


class NullCard:
    """A method stands in for the C function of its name. Any other function does nothing, and succeeds."""

    def __init__(self) -> None:
        self.size = 80 << 30  # of each card, in bytes
        self.blocks: dict[int, int] = {}  # the bytes at each address
        self.pinned: dict[int, Any] = {}  # the host's memory that CuPy holds for copies
        self.kernels: list[str] = []  # the name of each that was launched
        self.first_word = 0  # of the last kernel's arguments
        self.opened: set[int] = set()  # the cards that would now have a context
        self._handles, self._names, self._thread = itertools.count(1 << 40, 1 << 40), {}, threading.local()

    @property
    def used(self) -> int:
        return sum(self.blocks.values())

    @property
    def _device(self) -> int:
        return getattr(self._thread, "device", 0)

    def cudaGetDeviceCount(self, count: c_void_p) -> None:
        _write(count, c_int, 2)

    def cudaGetDevice(self, device: c_void_p) -> None:
        _write(device, c_int, self._device)

    def cudaSetDevice(self, device: c_int) -> None:
        self._thread.device = device
        self.opened.add(device)

    def cudaDeviceGetAttribute(self, value: c_void_p, attribute: c_int) -> None:
        _write(value, c_int, ATTRIBUTES.get(attribute, 0))

    def cudaMemGetInfo(self, free: c_void_p, total: c_void_p) -> None:
        self.opened.add(self._device)
        _write(free, c_size_t, self.size - self.used)
        _write(total, c_size_t, self.size)

    def cudaMalloc(self, address: c_void_p, size: c_size_t) -> int:
        self.opened.add(self._device)
        if self.used + size > self.size:
            return OUT_OF_MEMORY
        self.blocks[self._handle(address)] = size
        return 0

    def cudaFree(self, address: c_void_p) -> None:
        self.opened.add(self._device)
        self.blocks.pop(address, None)

    def cudaHostAlloc(self, address: c_void_p, size: c_size_t) -> None:
        memory = ctypes.create_string_buffer(size)
        self.pinned[ctypes.addressof(memory)] = memory
        _write(address, c_void_p, ctypes.addressof(memory))

    def cudaFreeHost(self, address: c_void_p) -> None:
        del self.pinned[address]

    def cudaMemcpy(self, target: c_void_p, source: c_void_p, size: c_size_t, direction: c_int) -> None:
        if direction == TO_HOST:
            ctypes.memset(target, 0, size)

    def cudaPointerGetAttributes(self, attributes: c_void_p) -> None:
        ctypes.memset(attributes, 0, 24)

    def cudaStreamIsCapturing(self, stream: c_void_p, status: c_void_p) -> None:
        _write(status, c_int, 0)

    def cuModuleGetFunction(self, function: c_void_p, module: c_void_p, name: ctypes.c_char_p) -> None:
        self._names[self._handle(function)] = name.decode()

    def cuFuncGetAttribute(self, value: c_void_p, attribute: c_int) -> None:
        _write(value, c_int, 1024 if attribute == 0 else 0)  # the most threads in a block

    def cuLaunchKernel(
        self, function: c_void_p, gx: c_int, gy: c_int, gz: c_int, bx: c_int, by: c_int, bz: c_int, shared: c_int,
        stream: c_void_p, arguments: ctypes.POINTER(ctypes.POINTER(c_int)),
    ) -> None:  # fmt: skip
        self.first_word = arguments[0][0]
        self.opened.add(self._device)
        self.kernels.append(self._names[function])

    def _version(self, version: c_void_p) -> None:
        _write(version, c_int, VERSION)

    def _create(self, handle: c_void_p) -> None:
        self._handle(handle)

    def _handle(self, place: int) -> int:
        _write(place, c_void_p, handle := next(self._handles))
        return handle

    cudaMemcpyAsync = cudaMemcpy
    cudaDriverGetVersion = cudaRuntimeGetVersion = _version
    cudaEventCreate = cudaEventCreateWithFlags = cuCtxGetCurrent = cuModuleLoadData = cublasCreate = _create


@functools.cache
def install() -> NullCard:
    """CuPy reaches CUDA through function pointers that three Cython modules export. Point them at a `NullCard`."""
    os.environ["CUPY_CI"] = "1"  # or it would look for cuBLAS's file
    card = NullCard()
    for module in BINDINGS:
        for name, capsule in importlib.import_module(module).__pyx_capi__.items():
            if name not in LEFT_ALONE:
                ctypes.pythonapi.PyCapsule_SetPointer(ctypes.py_object(capsule), _in_c(getattr(card, name, _nothing)))
    return card


@functools.cache
def _in_c(method: Callable[..., int | None]) -> Any:
    """It takes as many of the C function's arguments as it has annotations."""
    types = [kind for name, kind in method.__annotations__.items() if name != "return"]
    function = ctypes.CFUNCTYPE(c_int, *types)(lambda *arguments: method(*arguments) or 0)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(function))  # CuPy still frees memory while Python shuts down
    return function


def _nothing() -> None:
    pass


def _write(address: int, kind: Any, value: int) -> None:
    kind.from_address(address).value = value
