"""Our optimizers in PyTorch. Only `trial.optimizer.torch` imports this, so PyTorch is no dependency."""

import math
from collections.abc import Callable
from typing import Any

import torch

from runner.optimizers import SGD, Adagrad, Adam, AdamW, Muon, Optimizer, RMSprop
from runner.optimizers.muon import orthogonalised
from runner.settings import InputError


def build(settings: Optimizer, parameters: Any, lr: float) -> Any:
    """The `torch.optim.Optimizer` that takes the same steps as `settings`."""
    if type(settings) not in _CLASSES:
        raise InputError(
            f"PyTorch has no {type(settings).__name__}. Choose sgd, adam, adamw, rmsprop, adagrad or muon, or build "
            'your own from trial.config["optimizer"]'
        )
    cls, names = _CLASSES[type(settings)]
    options = {name: getattr(settings, name) for name in names}
    if isinstance(settings, Adam):
        options["betas"] = (settings.momentum, settings.beta2)
    optimizer = cls(parameters, lr=lr, weight_decay=settings.weight_decay, **options)
    if settings.clip_norm is not None:
        optimizer.register_step_pre_hook(_Clipping(settings.clip_norm))
    return optimizer


class TorchMuon(torch.optim.Optimizer):  # type: ignore[misc]
    """`runner.optimizers.Muon`. PyTorch's own refuses biases, so a model would need two optimizers and schedulers.

    A convolution's kernel counts as a matrix with a row for each output channel.
    """

    def __init__(self, parameters: Any, **defaults: Any) -> None:
        super().__init__(parameters, defaults)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                for weights in [each for each in group["params"] if each.grad is not None]:
                    rule = _muon_direction if weights.ndim > 1 else _adam_direction
                    direction = rule(weights.grad, self.state[weights], group)
                    weights -= group["lr"] * (direction + group["weight_decay"] * weights)
        return loss


def _muon_direction(gradient: Any, state: dict[str, Any], group: dict[str, Any]) -> Any:
    momentum = group["betas"][0]
    velocity = state["velocity"] = momentum * state.get("velocity", 0) + gradient
    matrix = (gradient + momentum * velocity if group["nesterov"] else velocity).flatten(1)
    rows, columns = matrix.shape
    if rows > columns:
        direction = orthogonalised(matrix.T[None], group["ns_steps"])[0].T
    else:
        direction = orthogonalised(matrix[None], group["ns_steps"])[0]
    return 0.2 * math.sqrt(max(rows, columns)) * direction.reshape(gradient.shape)


def _adam_direction(gradient: Any, state: dict[str, Any], group: dict[str, Any]) -> Any:
    beta1, beta2 = group["betas"]
    step = state["step"] = state.get("step", 0) + 1
    mean = state["mean"] = beta1 * state.get("mean", 0) + (1 - beta1) * gradient
    square = state["square"] = beta2 * state.get("square", 0) + (1 - beta2) * gradient**2
    if group["amsgrad"]:
        square = state["peak"] = torch.maximum(state.get("peak", square), square)
    return mean / (1 - beta1**step) / ((square / (1 - beta2**step)).sqrt() + group["eps"])


class _Clipping:
    """A hook that runs before each step. Where `step` is given a closure, as by Lightning, that makes the gradients."""

    def __init__(self, max_norm: float) -> None:
        self.max_norm = max_norm

    def __call__(self, optimizer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        closure = args[1] if len(args) > 1 else kwargs.get("closure")  # the first argument is the optimizer

        def clipped_closure() -> Any:
            loss = closure() if closure else None
            weights = [each for group in optimizer.param_groups for each in group["params"]]
            torch.nn.utils.clip_grad_norm_(weights, self.max_norm)
            return loss

        return args[:1], kwargs | {"closure": clipped_closure}


# With the settings that have the same name in both.
_CLASSES: dict[type[Optimizer], tuple[Any, tuple[str, ...]]] = {
    SGD: (torch.optim.SGD, ("momentum", "dampening", "nesterov")),
    Adam: (torch.optim.Adam, ("eps", "amsgrad")),
    AdamW: (torch.optim.AdamW, ("eps", "amsgrad")),
    RMSprop: (torch.optim.RMSprop, ("momentum", "alpha", "eps", "centered")),
    Adagrad: (torch.optim.Adagrad, ("lr_decay", "initial_accumulator_value", "eps")),
    Muon: (TorchMuon, ("eps", "amsgrad", "nesterov", "ns_steps")),
}
