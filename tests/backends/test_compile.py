"""NVIDIA's own compiler accepts the kernels. That takes no GPU, only NVRTC from pip."""

import ctypes
from importlib import metadata

import pytest

from runner.backends import CuPyBackend
from runner.backends.gpu_source import COMMON, KERNELS, Source
from tests.backends.shim_kernels import signatures
from tests.support import every_optimizer, make_cohort, make_trial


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


def check(nvrtc, code, *options):
    """It compiles without a warning, and no kernel copies its arguments to the stack, which lies in slow memory."""
    cubin, messages = compiled(nvrtc, code, *options, "--ptxas-options=--warn-on-local-memory-usage")
    assert messages == ""
    assert len(signatures(code)) == code.count("__global__")
    assert [name for name in signatures(code) if f".text.{name}\0".encode() not in cubin] == []


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_kernel_compiles(nvrtc, dtype, architecture):
    check(nvrtc, COMMON.read_text() + KERNELS.read_text(), *Source("").options(dtype), f"-arch={architecture}")


@every_optimizer
@pytest.mark.parametrize(("dtype", "architecture"), [("float32", "sm_90"), ("float64", "sm_80")])
def test_every_optimizer_compiles(nvrtc, shim, optimizer, dtype, architecture):
    sources, build = [], shim.RawModule
    shim.RawModule = lambda **source: sources.append(source) or build(**source)
    make_cohort(make_trial(optimizer=optimizer, backend=CuPyBackend(dtype=dtype))).advance(1)
    (update,) = [source for source in sources if "apply" in signatures(source["code"])]
    check(nvrtc, update["code"], *update["options"], f"-arch={architecture}")


def test_code_that_only_a_host_can_run_is_rejected(nvrtc):
    code = COMMON.read_text() + KERNELS.read_text().replace("__device__ real sigmoid", "__host__ real sigmoid")
    cubin, messages = compiled(nvrtc, code, *Source("").options("float32"), "-arch=sm_80")
    assert not cubin
    assert "error" in messages
