"""The same steps in runner and in its peers. Each function returns a `Chunk`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.measure import Chunk
from benchmarks.workloads import CHUNK, CLASSES, LR, MOMENTUM, Workload
from runner.backends.base import Backend
from runner.models import MLP, RBM
from runner.settings import Array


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


def ours(workload: Workload, backend: Backend, size: int) -> Chunk:
    cohort = workload.cohort(backend, size)
    return lambda: cohort.advance(CHUNK)["train/loss"]


def torch_eager(workload: Workload, device: str) -> Chunk:
    """One trial, in the usual loop. A sweep repeats it, so its speed is that of any number of trials."""
    import torch

    stacked, *rest = workload.arrays(1)
    weights = [torch.tensor(w[0], device=device, requires_grad=isinstance(workload.model, MLP)) for w in stacked]
    x, y, batches, _ = (torch.tensor(array, device=device) for array in rest)
    fused = torch.addmm  # as nn.Linear does it
    optimizer = torch.optim.SGD(weights, lr=LR, momentum=MOMENTUM)

    def step(rows: Any) -> Any:
        if isinstance(workload.model, RBM):
            noise = torch.rand(len(rows), workload.model.hidden, device=device)
            gradients, loss = contrastive_divergence(weights, x[rows], noise, torch.sigmoid)
            for w, gradient in zip(weights, gradients, strict=True):
                w.grad = gradient
        else:
            optimizer.zero_grad()
            hidden = fused(weights[1], x[rows], weights[0]).relu()
            loss = torch.nn.functional.cross_entropy(fused(weights[3], hidden, weights[2]), y[rows])
            torch.autograd.backward(loss)
        optimizer.step()
        return loss.detach()

    return lambda: torch.stack([step(rows) for rows in batches[:, 0]]).cpu().numpy()[:, None]


def torch_vmap(workload: Workload, device: str, size: int) -> Chunk:
    import torch

    stacked, *rest = workload.arrays(size)
    weights = [torch.tensor(w, device=device) for w in stacked]
    velocities = [torch.zeros_like(w) for w in weights]
    x, y, batches, rates = (torch.tensor(array, device=device) for array in rest)

    def mlp_loss(weights: Any, x: Any, y: Any) -> Any:
        return torch.nn.functional.cross_entropy(logits(weights, x, torch.relu), y)

    def step(rows: Any, lr: Any) -> Any:
        if isinstance(workload.model, RBM):
            noise = torch.rand(*rows.shape, workload.model.hidden, device=device)
            gradients, loss = torch.vmap(contrastive_divergence)(weights, x[rows], noise, sigmoid=torch.sigmoid)
        else:
            gradients, loss = torch.vmap(torch.func.grad_and_value(mlp_loss))(weights, x[rows], y[rows])
        for w, velocity, gradient in zip(weights, velocities, gradients, strict=True):
            w -= lr[:, None, None] * velocity.mul_(MOMENTUM).add_(gradient)
        return loss

    torch.compiler.reset()  # or earlier workloads would use up the allowance of recompilations
    compiled = torch.compile(step, fullgraph=True, dynamic=False)
    return lambda: torch.stack(list(map(compiled, batches, rates))).cpu().numpy()


def jax_scan(workload: Workload, device: str, size: int) -> Chunk:
    import jax

    weights, *rest = workload.arrays(size)
    state = weights, [0 * w for w in weights], jax.random.split(jax.random.key(0), size)
    state, rest = jax.device_put((state, rest), jax.devices(device)[0])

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


def scikit_learn(workload: Workload) -> Callable[[], object]:
    """CHUNK steps of BernoulliRBM, which is persistent CD-1 with no momentum and no loss, through its fastest entry."""
    from sklearn import config_context
    from sklearn.neural_network import BernoulliRBM

    x = np.resize(workload.data.load().train.x, (CHUNK * workload.batch_size, workload.data.features))
    model = BernoulliRBM(workload.model.hidden, learning_rate=LR, batch_size=workload.batch_size, n_iter=1)

    def fit() -> None:
        with config_context(assume_finite=True):
            model.fit(x)

    return fit


def floor(workload: Workload, size: int = 1) -> Callable[[], None]:
    """The matrix products of CHUNK steps, and nothing else."""
    rows, inputs = workload.batch_size, workload.data.features
    hidden = np.ravel(workload.model.hidden)[0]
    x, w, h, top, out = (
        np.full((size, *shape), 0.01, np.float32)
        for shape in [(rows, inputs), (inputs, hidden), (rows, hidden), (hidden, CLASSES), (rows, CLASSES)]
    )
    if isinstance(workload.model, RBM):
        operands = [(x, w), (h, w.mT), (x, w), (x.mT, h), (x.mT, h)]
    else:
        operands = [(x, w), (h, top), (h.mT, out), (out, top.mT), (x.mT, h)]
    products = [(a, b, a @ b) for a, b in operands]

    def multiply() -> None:
        for _ in range(CHUNK):
            for a, b, result in products:
                np.matmul(a, b, out=result)

    return multiply
