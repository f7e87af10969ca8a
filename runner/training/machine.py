"""What this machine has, and each worker's share of it."""

import contextlib
import functools
import math
import os
import subprocess
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")
_THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PJRT_NPROC")  # the last is JAX's


def usable_cores() -> int:
    """Those that this process may run on, or a container's quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # versions 2 and 1
        with contextlib.suppress(OSError, ValueError):  # "max" is no quota
            quota, period = map(int, " ".join((CGROUP / name).read_text() for name in names).split())
            return min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores


@functools.cache
def cards() -> list[str]:
    """The GPUs that a user's function could take, as CUDA_VISIBLE_DEVICES names them."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [card for card in visible.split(",") if card not in ("", "-1")]
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        return subprocess.check_output(["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], text=True).split()
    return []


def share(place: int, workers: int) -> dict[str, str]:
    """The variables that hold one of `workers` to its cores and its card. Fewer threads set by the user stand."""
    most = max(usable_cores() // workers, 1)
    given = {name: int(text) for name in _THREADS if (text := os.environ.get(name, "")).isdecimal()}
    variables = {name: str(min(most, given.get(name, most))) for name in _THREADS}
    return variables | ({"CUDA_VISIBLE_DEVICES": cards()[place % len(cards())]} if cards() and workers > 1 else {})
