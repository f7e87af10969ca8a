"""NVIDIA's own compiler accepts the kernels. That takes no GPU, only NVRTC from pip."""

import ctypes
from importlib import metadata

import pytest

from runner.backends import gpu
from tests.backends.shim_kernels import signatures


@pytest.fixture(scope="module")
def nvrtc():
    try:
        files = metadata.files("nvidia-cuda-nvrtc-cu12")
    except metadata.PackageNotFoundError:
        pytest.skip("needs nvidia-cuda-nvrtc-cu12, which the test extra installs on Linux")
    return ctypes.CDLL(str(next(file for file in files if file.name == "libnvrtc.so.12").locate()))


def compiled(nvrtc, code, *options):
    """The machine code, empty if there is none, and the compiler's messages."""

    def read(part):
        getattr(nvrtc, f"nvrtcGet{part}Size")(program, ctypes.byref(size := ctypes.c_size_t()))
        getattr(nvrtc, f"nvrtcGet{part}")(program, buffer := ctypes.create_string_buffer(size.value))
        return buffer.raw

    nvrtc.nvrtcCreateProgram(ctypes.byref(program := ctypes.c_void_p()), code.encode(), b"kernels.cu", 0, None, None)
    nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*map(str.encode, options)))
    result = read("CUBIN"), read("ProgramLog").rstrip(b"\0").decode()
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return result


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_kernel_compiles_without_a_warning(nvrtc, dtype, architecture):
    code = gpu.SOURCE.read_text()
    cubin, messages = compiled(nvrtc, code, *gpu.compile_options(dtype), f"-arch={architecture}")
    assert messages == ""
    assert len(signatures(code)) == code.count("__global__")
    assert [name for name in signatures(code) if f".text.{name}\0".encode() not in cubin] == []


def test_code_that_only_a_host_can_run_is_rejected(nvrtc):
    code = gpu.SOURCE.read_text().replace("__device__ real sigmoid", "__host__ real sigmoid")
    cubin, messages = compiled(nvrtc, code, *gpu.compile_options("float32"), "-arch=sm_80")
    assert not cubin
    assert "error" in messages
