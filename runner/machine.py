"""What this machine has, and each worker's share of it."""

import contextlib
import functools
import math
import os
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

CGROUP, OWN_GROUP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PJRT_NPROC")  # the last is JAX's


def usable_cores() -> int:
    """Those that this process may run on, or a container's quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [*_limits("cpu.max"), *_limits("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")]  # versions 2 and 1
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])


def usable_memory() -> int:
    limits = [*_limits("memory.max"), *_limits("memory/memory.limit_in_bytes")]
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *(limit for (limit,) in limits)])


@functools.cache
def _limits(*names: str) -> list[list[int]]:
    """The numbers in these files of this process's control group, and of each group above it."""
    own = OWN_GROUP.read_text().rpartition("0::/")[2].strip() if OWN_GROUP.exists() else ""
    found = []
    for group in (Path(own), *Path(own).parents):
        with contextlib.suppress(OSError, ValueError):  # "max" is no limit
            found.append([int(word) for name in names for word in (CGROUP / group / name).read_text().split()])
    return found


@functools.cache
def cards() -> list[str]:
    """The GPUs that a user's function could take, as CUDA_VISIBLE_DEVICES names them."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [card for card in visible.split(",") if card not in ("", "-1")]
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        return subprocess.check_output(["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"], text=True).split()
    return []


def threads(most: int) -> dict[str, str]:
    """The variables that hold a process to `most` threads. Fewer that the user has set stand.

    PyTorch reads MKL's variable before OpenMP's, so one that the user has not set follows OMP_NUM_THREADS.
    """
    given = {name: int(text) for name in THREADS if (text := os.environ.get(name, "")).isdecimal() and int(text)}
    usual = given.get("OMP_NUM_THREADS", most)
    return {name: str(min(most, given.get(name, usual))) for name in THREADS}


def share(place: int, workers: int, gpus: int | None = None) -> dict[str, str]:
    """The variables that hold one of `workers` to its cores, and to `gpus` cards of its own.

    Where that number is not given, a lone worker sees every card, and each of several sees one.
    """
    variables = threads(max(usable_cores() // workers, 1))
    if gpus is not None:
        variables["CUDA_VISIBLE_DEVICES"] = ",".join(cards()[place * gpus : (place + 1) * gpus])
    elif cards() and workers > 1:
        variables["CUDA_VISIBLE_DEVICES"] = cards()[place % len(cards())]
    if "CUDA_VISIBLE_DEVICES" in variables and "CUDA_VISIBLE_DEVICES" not in os.environ:
        variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # as nvidia-smi counts them. Some launchers take only indices
    return variables


@contextlib.contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set variables for a while, for this process and those that it starts."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
