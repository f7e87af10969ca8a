"""CUDA source, built as host code behind `shim.h`. Unlike CuPy, a launch checks its arguments' types."""

import ctypes
import functools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tests.backends.shim_arrays import DeviceArray, log

COMPILER = shutil.which("c++")
SCALARS = {"Index": (int, ctypes.c_longlong), "double": (float, ctypes.c_double)}  # as CuPy passes Python's numbers
POINTEES = {"float": np.float32, "double": np.float64, "int": np.int32, "Index": np.int64, "Bits": np.uint64}


def signatures(code):
    """Each kernel's name, with the text of its parameters."""
    return dict(re.findall(r'extern "C" __global__ void (\w+)\(([^)]*)\)', code))


@functools.cache
def _build(code, options):
    for name, parameters in signatures(code).items():
        names = ", ".join(parameter.split()[-1] for parameter in parameters.split(","))
        code += f"""
            extern "C" bool launch_{name}(unsigned grid, unsigned threads, {parameters}) {{
                return launch(grid, threads, [&] {{ {name}({names}); }});
            }}"""
    code += 'extern "C" int size_of_parts() { return sizeof(Parts); }'
    with tempfile.TemporaryDirectory() as folder:
        header, library = Path(__file__).with_name("shim.h"), f"{folder}/kernels.so"
        command = [COMPILER, *options, "-O1", "-shared", "-fPIC", "-include", header, "-o", library, "-x", "c++", "-"]
        subprocess.run(command, input=code, text=True, check=True)
        return ctypes.PyDLL(library)  # keeps the GIL, since the shim's state is global


@functools.cache
def _struct(size):
    return type("Struct", (ctypes.Structure,), {"_fields_": [("bytes", ctypes.c_char * size)]})


class RawModule:
    def __init__(self, *, code, options):
        self.library, self.signatures = _build(code, options), signatures(code)
        self.real = dict(option.split("=") for option in options)["-DREAL"]

    def get_function(self, name):
        function = self.library[f"launch_{name}"]
        function.restype = ctypes.c_bool
        parameters = [self._converter(name, text.strip()) for text in self.signatures[name].split(",")]

        def launch(grid, block, arguments):
            (blocks,), (threads,) = grid, block
            assert 0 < blocks < 2**31, "past CUDA's limit for a grid"
            assert 0 < threads <= 1024, "past CUDA's limit for a block"
            if len(arguments) != len(parameters):
                raise TypeError(f"{name} takes {len(parameters)} arguments, got {len(arguments)}")
            log("launch")
            values = [convert(argument) for convert, argument in zip(parameters, arguments, strict=True)]
            assert function(blocks, threads, *values), f"in {name}, a block's threads must all meet one barrier or none"

        return launch

    def _converter(self, kernel, parameter):
        kind = re.match(r"(?:const )?(\w+)", parameter)[1].replace("real", self.real)

        def convert(value):
            if kind == "Parts":
                if isinstance(value, np.ndarray) and value.size == 1 and value.nbytes == self.library.size_of_parts():
                    return _struct(value.nbytes).from_buffer(value)
            elif "*" not in parameter:
                if kind in SCALARS and type(value) is SCALARS[kind][0]:
                    return SCALARS[kind][1](value)
            elif isinstance(value, DeviceArray) and value.dtype == POINTEES[kind] and value.flags.c_contiguous:
                return ctypes.c_void_p(value.memory.ctypes.data)
            raise TypeError(f"{kernel} wants `{parameter}`, contiguous if an array, and got {value!r}")

        return convert
