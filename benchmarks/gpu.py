"""Trial-steps a second on a GPU, beside PyTorch and JAX, and the figures that the CuPy backend must reach.

    python -m benchmarks.gpu [--workloads small wide rbm] [--cohorts 1 16 256]

Everyone does the same work in true float32: each trial has its own weights, batch order and rate, takes SGD steps
with momentum, and keeps every step's loss on the device until the end of a chunk. Compilation is not timed.
The last column is ours again, as a sweep runs it, with evaluations and records.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.contenders import jax_scan, ours, torch_eager, torch_vmap
from benchmarks.measure import report, seconds, speed
from benchmarks.workloads import LR, MOMENTUM, WORKLOADS
from runner.backends import CuPyBackend, NumPyBackend
from runner.optimizers import SGD, Parameter, Step
from runner.optimizers.fusing import updater
from runner.records.files import write_json
from runner.records.folder import Folder
from runner.settings import InputError
from runner.training.executors.jobs import FolderJob
from runner.training.run import Run
from runner.training.stop import Stop

LARGE = 2**26  # weights in the bandwidth test: far more than any cache holds
DEVICE = "cuda"  # as PyTorch and JAX name it


class Speeds(NamedTuple):
    """Trial-steps a second."""

    ours: float
    torch_eager: float
    torch_vmap: float
    jax_scan: float
    whole_loop: float


def disagreement(dtype: Any) -> float:
    """The largest relative difference from the CPU's losses, over the first 100 steps of 16 small MLPs."""
    backends = CuPyBackend(dtype=dtype), NumPyBackend(dtype=dtype)
    gpu, cpu = (WORKLOADS["small"].cohort(backend, 16).advance(100)["train/loss"] for backend in backends)
    return float(np.abs(gpu / cpu - 1).max())


def bandwidths(launches: int = 20) -> tuple[float, float]:
    """Bytes a second that the SGD kernel moves (it reads three arrays and writes two), and that a plain copy does."""
    backend = CuPyBackend()
    p = Parameter.of(backend.zeros(1, 1, LARGE) + 1, backend, is_bias=False)
    sgd = SGD.stack([SGD(lr=LR, momentum=MOMENTUM)], backend)
    update, step = updater(sgd, [p], backend), Step(0, sgd.lr, sgd.momentum, backend)

    def rate(arrays: int, launch: Callable[[], object]) -> float:
        def work() -> None:
            for _ in range(launches):
                launch()
            backend.host(p.value[0, 0, :1])

        return launches * arrays * p.value.nbytes / seconds(work)[0]

    return rate(5, lambda: update(step)), rate(2, lambda: backend.xp.copyto(p.value, p.gradient))


def compare(workloads: list[str], cohorts: list[int]) -> dict[tuple[str, int], Speeds]:
    """Print each row of speeds as it is measured."""
    columns = "ours", "PyTorch eager", "PyTorch vmap", "JAX scan", "our whole loop"
    print(f"{'Trial-steps a second':<20}", *(f"{column:>14}" for column in columns), f"{'ours / JAX':>11}")
    table = {}
    for name in workloads:
        workload = WORKLOADS[name]
        eager = speed(torch_eager(workload, DEVICE))
        for size in cohorts:
            row = table[name, size] = Speeds(
                ours=speed(ours(workload, CuPyBackend(), size)),
                torch_eager=eager,
                torch_vmap=speed(torch_vmap(workload, DEVICE, size)),
                jax_scan=speed(jax_scan(workload, DEVICE, size)),
                whole_loop=whole_loop(name, size),
            )
            cells = [f"{value:>14,.0f}" for value in row]
            print(f"{name} × {size}".ljust(20), *cells, f"{row.ours / row.jax_scan:>11.2f}", flush=True)
    return table


def whole_loop(name: str, size: int) -> float:
    """Trial-steps a second with everything: set-up, an evaluation each epoch, final scores, and the records."""
    trials = WORKLOADS[name].trials(CuPyBackend(), size)

    def work() -> None:
        with tempfile.TemporaryDirectory() as root:
            runs = [Run(trial, Folder(Path(root, str(trial.seed)))) for trial in trials]
            for run in runs:  # as `begin` does, but for config.yaml, since a GPU machine may lack PyYAML
                run.folder.path.mkdir()
                write_json(run.folder.about_path, {"trial": run.trial.as_data(), "provenance": {}})
            FolderJob(runs).train(Stop())
            if lost := [run.outcome for run in runs if not run.completed]:
                raise RuntimeError(lost[0].error or str(lost[0]))

    return size * trials[0].horizon.total_steps / seconds(work, repeats=3)[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--cohorts", nargs="+", type=int, default=[1, 16, 256])
    options = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes most of the card
    os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"  # its default on a GPU is TF32
    try:
        CuPyBackend().memory()
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    cupy = CuPyBackend().xp
    print(f"{cupy.cuda.runtime.getDeviceProperties(0)['name'].decode()}, CuPy {cupy.__version__}\n")

    met = []
    for dtype, limit in ("float32", 1e-3), ("float64", 1e-9):
        what, gap = f"Losses against the CPU's, 100 MLP steps, {dtype}", disagreement(dtype)
        met.append(report(what, f"{gap:.1e}", f"required ≤ {limit:.0e}", gap <= limit))
    update, copy = bandwidths()
    what = f"Update kernel against a copy ({update / 1e9:,.0f} and {copy / 1e9:,.0f} GB/s)"
    met.append(report(what, f"{update / copy:.0%}", "required ≥ 80%", update >= 0.8 * copy))
    print()
    table = compare(options.workloads, options.cohorts)
    if ("small", 256) in table:
        row = table["small", 256]
        of_eager, of_jax = row.ours / row.torch_eager, row.ours / row.jax_scan
        print()
        met.append(
            report("256 small MLPs against PyTorch eager", f"{of_eager:.0f}×", "required ≥ 100×", of_eager >= 100)
        )
        report("256 small MLPs against JAX", f"{of_jax:.2f}×", "aim > 1×", of_jax > 1)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
