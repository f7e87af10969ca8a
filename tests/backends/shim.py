"""A stand-in for the `cupy` module, under which the real `CuPyBackend` and its real kernels run on the host."""

from types import ModuleType, SimpleNamespace

import numpy as np

from tests.backends import shim_arrays, shim_kernels


class Shim(ModuleType):
    """A machine with two cards."""

    def __init__(self):
        super().__init__("cupy")
        for name in shim_arrays.FUNCTIONS:
            setattr(self, name, shim_arrays.on_device(getattr(np, name)))
        self.asarray, self.asnumpy, self.empty = shim_arrays.asarray, shim_arrays.asnumpy, shim_arrays.empty
        self.concatenate = lambda arrays, axis=0: shim_arrays.on_device(np.concatenate)(tuple(arrays), axis)
        self.ndarray, self.RawModule = shim_arrays.DeviceArray, shim_kernels.RawModule
        self.free = [8 << 30, 2 << 30]
        runtime = SimpleNamespace(getDeviceCount=lambda: len(self.free))
        self.cuda = SimpleNamespace(Device=self.device, runtime=runtime)
        single, double = map(shim_arrays.strided_product, ("float32", "float64"))
        self.cuda.cublas = SimpleNamespace(sgemmStridedBatched=single, dgemmStridedBatched=double)
        self.cuda.get_cublas_handle = lambda: 0

    def get_default_memory_pool(self):
        return SimpleNamespace(free_all_blocks=lambda: None)

    def device(self, number):
        return SimpleNamespace(use=lambda: None, mem_info=(self.free[number], 16 << 30))
