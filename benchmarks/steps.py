"""The time of one step on one core, in float32 and with no tracking. Beside the peers it is SGD with momentum."""

import os
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.contenders import floor, jax_scan, ours, scikit_learn, torch_eager
from benchmarks.measure import Learner, at_least, at_most, report, seconds
from benchmarks.workloads import CHUNK, FUSED, WORKLOADS
from runner.backends import NumPyBackend
from runner.models import MLP
from runner.training.stacked.memory import most_in

SWEEP = 16
CPU = NumPyBackend()


def run() -> Iterator[bool]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})  # JAX has no other limit on its threads
    import torch

    torch.set_num_threads(1)
    with CPU.active():
        yield from _wide()
        yield from _rbm()
        yield from _small()
    os.sched_setaffinity(0, cores)


def optimizers() -> Iterator[bool]:
    """A limit of 1 clips only some steps, as on a table. The lowest clips every one."""
    deep = WORKLOADS["small"]._replace(model=MLP(hidden=(512, 512)))
    clipped = {"adamw, clip_norm=1": ("adamw", 1.0), "adamw, always clipped": ("adamw", 1e-3)}
    clipped["sgd, always clipped"] = "sgd", 1e-3
    cases = FUSED | {case: replace(FUSED[name], clip_norm=limit) for case, (name, limit) in clipped.items()}
    with CPU.active():
        times = seconds(*(Learner(ours(deep._replace(optimizer=each), CPU, 1)) for each in cases.values()))
    print(f"MLP 64-512-512-10 step with adamw, ms: {1e3 * times[0] / CHUNK:.2f}")
    for name, own in list(zip(cases, times, strict=True))[1:]:
        yield at_most(f"{name}, of adamw's", own / times[0], 1.25, aim=1.1)


def _wide() -> Iterator[bool]:
    workload = WORKLOADS["wide"]
    size = min(most_in(CPU.memory(), workload.cohort(CPU, 1).trial), SWEEP)  # as the executor would stack them
    cohorts = [Learner(ours(workload, CPU, size)) for _ in range(SWEEP // size)]
    contenders = [ours(workload, CPU, 1), torch_eager(workload, "cpu"), jax_scan(workload, "cpu", 1)]
    times = seconds(*map(Learner, contenders), floor(workload), lambda: [cohort() for cohort in cohorts])
    alone, torch, jax, least, swept = (1e3 * time / CHUNK for time in times)
    swept /= len(cohorts) * size
    print(f"wide step, ms: {alone:.2f}, swept {swept:.2f}; floor {least:.2f}, PyTorch {torch:.2f}, JAX {jax:.2f}")
    for name, own in ("alone", alone), (f"in a sweep of {SWEEP}", swept):
        yield at_most(f"{name}, of the floor", own / least, 1.2, aim=1.15)
        yield at_least(f"{name}, as fast as PyTorch", torch / own, 1.3)
    report("  alone, as fast as JAX's scan", f"{jax / alone:.2f}×", "aim > 1×", alone < jax)


def _rbm() -> Iterator[bool]:
    plain = WORKLOADS["rbm"]._replace(model=replace(WORKLOADS["rbm"].model, sample_visible=True, centered=True))
    persistent = plain._replace(model=replace(plain.model, persistent=True))
    times = seconds(Learner(ours(plain, CPU, 1)), ours(persistent, CPU, 1), floor(plain), scikit_learn(plain))
    cd, pcd, least, peer = (1e3 * time / CHUNK for time in times)
    print(f"RBM step, ms: {cd:.2f} CD, {pcd:.2f} persistent; floor {least:.2f}, scikit-learn {peer:.2f}")
    yield at_least("CD, as fast as scikit-learn", peer / cd, 1.7)
    yield at_least("persistent CD, as fast as scikit-learn", peer / pcd, 1.4)
    report("  CD, of the floor", f"{cd / least:.2f}×", "aim ≤ 1.1×", cd <= 1.1 * least)


def _small() -> Iterator[bool]:
    workload = WORKLOADS["small"]
    contenders = [ours(workload, CPU, SWEEP), jax_scan(workload, "cpu", SWEEP), torch_eager(workload, "cpu")]
    times = seconds(floor(workload, SWEEP), *map(Learner, contenders))
    least, own, jax = (1e6 * time / CHUNK / SWEEP for time in times[:3])
    torch = 1e6 * times[3] / CHUNK  # it trains one trial
    print(
        f"small step, µs for each of {SWEEP} trials: {own:.1f}; floor {least:.1f}, PyTorch {torch:.0f}, JAX {jax:.1f}"
    )
    yield at_least("as fast as PyTorch", torch / own, 15)
    yield at_least("as fast as JAX's scan + vmap", jax / own, 1)
    yield at_most("of the floor", own / least, 1.48, aim=1.3)
