"""Trial-steps a second on a GPU, beside PyTorch and JAX, and the figures that the CuPy backend must reach.

    python -m benchmarks.gpu [--workloads small wide rbm] [--cohorts 1 16 256]

Everyone does the same work in true float32: each trial has its own weights, batch order and rate, takes SGD steps
with momentum, and keeps every step's loss on the device until the end of a chunk. Compilation is not timed.
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from runner.backends import CuPyBackend, NumPyBackend
from runner.backends.base import Backend
from runner.data.base import Raw, Source
from runner.data.encoding import Encoding
from runner.models import MLP, RBM
from runner.optimizers import SGD
from runner.schedules import Constant
from runner.settings import Array, InputError
from runner.training.cohort import Cohort, Member
from runner.training.trial import Train, Trial

CHUNK = 100  # steps between two reads of the losses
REPEATS = 5  # timed chunks, after one to warm up
LR, MOMENTUM, CLASSES = 0.01, 0.9, 10
LARGE = 2**26  # weights in the bandwidth test: far more than any cache holds
DEVICE = "cuda"  # as PyTorch and JAX name it

Chunk: TypeAlias = Callable[[], Array]  # takes CHUNK more steps, and returns their losses (CHUNK, K) on the host


@dataclass(frozen=True, kw_only=True)
class Patterns(Source):
    """Noisy copies of a few random bit patterns. The 6,400 training rows make whole batches in every workload."""

    features: int
    val_fraction: float = 0.1
    test_fraction: float = 0.1
    standardize: bool = False

    def read(self) -> Raw:
        random = np.random.default_rng(0)
        y = random.integers(CLASSES, size=8000)
        x = (random.random((CLASSES, self.features)) < 0.2)[y] ^ (random.random((len(y), self.features)) < 0.2)
        return Raw(x, y, Encoding(features=self.features, classes=list(range(CLASSES))))


class Workload(NamedTuple):
    model: MLP | RBM
    data: Patterns
    batch_size: int

    def cohort(self, backend: Backend, size: int) -> Cohort:
        trial = Trial(
            model=self.model,
            data=self.data,
            optimizer=SGD(lr=LR, momentum=MOMENTUM),
            schedule=Constant(max_lr=LR),
            backend=backend,
            train=Train(steps=(1 + REPEATS) * CHUNK, batch_size=self.batch_size),
        )
        return Cohort([Member.of(replace(trial, seed=seed)) for seed in range(size)])

    def arrays(self, size: int) -> tuple[list[Array], Array, Array, Array, Array]:
        """For a peer: our first weights, stacked; x; y; and a chunk's batches (CHUNK, K, rows) and rates (CHUNK, K)."""
        data = self.data.load()
        starts = [self.model.initial(data, seed) for seed in range(size)]
        weights = [np.stack([start[name] for start in starts], dtype=np.float32) for name in starts[0]]
        batches = np.random.default_rng(0).integers(len(data.train.x), size=(CHUNK, size, self.batch_size))
        return weights, data.train.x, data.train.y[:, 0].astype(int), batches, np.full((CHUNK, size), LR, np.float32)


WORKLOADS = {
    "small": Workload(MLP(hidden=(64,)), Patterns(features=64), 32),
    "wide": Workload(MLP(hidden=(256,)), Patterns(features=784), 128),
    "rbm": Workload(
        RBM(hidden=500, persistent=False, sample_visible=False, centered=False), Patterns(features=784), 100
    ),
}


def contrastive_divergence(weights: Any, v: Any, noise: Any, sigmoid: Any) -> tuple[Any, Any]:
    """One trial's CD-1 gradients and reconstruction error, in either peer's arrays."""
    w, b, c = weights
    h = sigmoid(v @ w + c)
    v_model = sigmoid(((noise < h) * 1.0) @ w.T + b)
    h_model = sigmoid(v_model @ w + c)
    gradients = [(v_model.T @ h_model - v.T @ h) / len(v), (v_model - v).mean(0)[None], (h_model - h).mean(0)[None]]
    return gradients, ((v_model - v) ** 2).mean()


def logits(weights: Any, x: Any, relu: Any) -> Any:
    return relu(x @ weights[0] + weights[1]) @ weights[2] + weights[3]


def ours(workload: Workload, size: int) -> Chunk:
    cohort = workload.cohort(CuPyBackend(), size)
    return lambda: cohort.advance(CHUNK)["train/loss"]


def torch_eager(workload: Workload) -> Chunk:
    """One trial, in the usual loop. A sweep repeats it, so its speed is that of any number of trials."""
    import torch

    stacked, *rest = workload.arrays(1)
    weights = [torch.tensor(w[0], device=DEVICE, requires_grad=isinstance(workload.model, MLP)) for w in stacked]
    x, y, batches, _ = (torch.tensor(array, device=DEVICE) for array in rest)
    optimizer = torch.optim.SGD(weights, lr=LR, momentum=MOMENTUM)

    def step(rows: Any) -> Any:
        if isinstance(workload.model, RBM):
            noise = torch.rand(len(rows), workload.model.hidden, device=DEVICE)
            gradients, loss = contrastive_divergence(weights, x[rows], noise, torch.sigmoid)
            for w, gradient in zip(weights, gradients, strict=True):
                w.grad = gradient
        else:
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(logits(weights, x[rows], torch.relu), y[rows])
            torch.autograd.backward(loss)
        optimizer.step()
        return loss.detach()

    return lambda: torch.stack([step(rows) for rows in batches[:, 0]]).cpu().numpy()[:, None]


def torch_vmap(workload: Workload, size: int) -> Chunk:
    import torch

    stacked, *rest = workload.arrays(size)
    weights = [torch.tensor(w, device=DEVICE) for w in stacked]
    velocities = [torch.zeros_like(w) for w in weights]
    x, y, batches, rates = (torch.tensor(array, device=DEVICE) for array in rest)

    def mlp_loss(weights: Any, x: Any, y: Any) -> Any:
        return torch.nn.functional.cross_entropy(logits(weights, x, torch.relu), y)

    def step(rows: Any, lr: Any) -> Any:
        if isinstance(workload.model, RBM):
            noise = torch.rand(*rows.shape, workload.model.hidden, device=DEVICE)
            gradients, loss = torch.vmap(contrastive_divergence)(weights, x[rows], noise, sigmoid=torch.sigmoid)
        else:
            gradients, loss = torch.vmap(torch.func.grad_and_value(mlp_loss))(weights, x[rows], y[rows])
        for w, velocity, gradient in zip(weights, velocities, gradients, strict=True):
            w -= lr[:, None, None] * velocity.mul_(MOMENTUM).add_(gradient)
        return loss

    torch.compiler.reset()  # or earlier workloads would use up the allowance of recompilations
    compiled = torch.compile(step, fullgraph=True, dynamic=False)
    return lambda: torch.stack(list(map(compiled, batches, rates))).cpu().numpy()


def jax_scan(workload: Workload, size: int) -> Chunk:
    import jax

    weights, *rest = workload.arrays(size)
    state = weights, [0 * w for w in weights], jax.random.split(jax.random.key(0), size)
    state, rest = jax.device_put((state, rest), jax.devices(DEVICE)[0])

    def mlp_loss(weights: Any, x: Any, y: Any) -> Any:
        return -(jax.nn.log_softmax(logits(weights, x, jax.nn.relu)) * jax.nn.one_hot(y, CLASSES)).sum(1).mean()

    def chunk(state: Any, x: Any, y: Any, batches: Any, rates: Any) -> Any:
        def step(state: Any, inputs: Any) -> Any:
            (weights, velocities, key), (rows, lr) = state, inputs
            if isinstance(workload.model, RBM):
                key, draw = jax.random.split(key)
                noise = jax.random.uniform(draw, (len(rows), workload.model.hidden))
                gradients, loss = contrastive_divergence(weights, x[rows], noise, jax.nn.sigmoid)
            else:
                loss, gradients = jax.value_and_grad(mlp_loss)(weights, x[rows], y[rows])
            velocities = jax.tree.map(lambda v, g: MOMENTUM * v + g, velocities, gradients)
            return (jax.tree.map(lambda w, v: w - lr * v, weights, velocities), velocities, key), loss

        return jax.lax.scan(jax.vmap(step), state, (batches, rates))

    compiled = jax.jit(chunk, donate_argnums=0)

    def advance() -> Array:
        nonlocal state
        state, losses = compiled(state, *rest)
        return np.asarray(losses)

    return advance


def seconds(work: Callable[[], object]) -> float:
    """The median time of `work`, which must wait for the device."""
    work()
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def speed(chunk: Chunk) -> float:
    """Trial-steps a second, from a contender that is seen to learn."""
    losses: list[Array] = []
    elapsed = seconds(lambda: losses.append(chunk()))
    if not (losses[-1].mean(axis=0) < losses[0].mean(axis=0)).all():
        raise RuntimeError(f"the loss did not fall in {chunk.__qualname__}, so its speed means nothing")
    return losses[0].size / elapsed


def disagreement(dtype: Any) -> float:
    """The largest relative difference from the CPU's losses, over the first 100 steps of 16 small MLPs."""
    backends = CuPyBackend(dtype=dtype), NumPyBackend(dtype=dtype)
    gpu, cpu = (WORKLOADS["small"].cohort(backend, 16).advance(100)["train/loss"] for backend in backends)
    return float(np.abs(gpu / cpu - 1).max())


def bandwidths(launches: int = 20) -> tuple[float, float]:
    """Bytes a second that the SGD kernel moves (it reads three arrays and writes two), and that a plain copy does."""
    backend = CuPyBackend()
    w, g, velocity = (backend.zeros(1, 1, LARGE) + 1 for _ in range(3))
    since, lr, momentum, dampening, decay = (backend.array([[[value]]]) for value in (1, LR, MOMENTUM, 0, 0))

    def rate(arrays: int, launch: Callable[[], object]) -> float:
        def work() -> None:
            for _ in range(launches):
                launch()
            backend.host(w[0, 0, :1])

        return launches * arrays * w.nbytes / seconds(work)

    update = rate(5, lambda: backend.sgd(w, g, velocity, since, lr, momentum, dampening, decay, False, 1))
    return update, rate(2, lambda: backend.xp.copyto(w, g))


def compare(workloads: list[str], cohorts: list[int]) -> dict[tuple[str, int], tuple[float, ...]]:
    """Print each row of speeds as it is measured."""
    columns = "ours", "PyTorch eager", "PyTorch vmap", "JAX scan"
    print(f"{'Trial-steps a second':<20}", *(f"{column:>14}" for column in columns), f"{'ours / JAX':>11}")
    table: dict[tuple[str, int], tuple[float, ...]] = {}
    for name in workloads:
        workload = WORKLOADS[name]
        eager = speed(torch_eager(workload))
        for size in cohorts:
            own, vmap, scan = (speed(contender(workload, size)) for contender in (ours, torch_vmap, jax_scan))
            row = table[name, size] = own, eager, vmap, scan
            print(
                f"{f'{name} × {size}':<20}", *(f"{value:>14,.0f}" for value in row), f"{own / scan:>11.2f}", flush=True
            )
    return table


def report(what: str, figure: str, target: str, met: bool) -> bool:
    print(f"{what:<58}{figure:>10}   {target:<18}{'met' if met else 'MISSED'}")
    return met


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
        own, eager, _, scan = table["small", 256]
        print()
        met.append(
            report("256 small MLPs against PyTorch eager", f"{own / eager:.0f}×", "required ≥ 100×", own >= 100 * eager)
        )
        report("256 small MLPs against JAX", f"{own / scan:.2f}×", "aim > 1×", own > scan)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
