"""Our optimizers in optax. Only `trial.optimizer.optax` imports this, so JAX is no dependency.

optax's ready-made optimizers keep other conventions than ours and PyTorch's, as in where the rate meets the momentum.
So each is put together here from optax's parts.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import optax

from runner.optimizers import SGD, Adagrad, Adam, AdamW, HeavyBall, Muon, Optimizer, RMSprop
from runner.optimizers.muon import orthogonalised
from runner.settings import InputError

Schedule = Callable[[Any], Any]  # from the count of updates to a value

_OWN = 'build your own from trial.config["optimizer"]'
_LACKING = ("dampening", "amsgrad", "l1")  # optax's AMSGrad is another rule: it takes the maximum after the correction


def build(settings: Optimizer, rate: Schedule, momentum: Schedule) -> Any:
    """The `optax.GradientTransformation` that takes the same steps as `settings`. Its `update` needs the weights."""
    if type(settings) not in _RULES:
        raise InputError(
            f"optax has no {type(settings).__name__} like ours. Choose sgd, heavy_ball, adam, adamw, rmsprop, adagrad "
            f"or muon, or {_OWN}"
        )
    if lacking := [name for name in _LACKING if getattr(settings, name, None)]:
        raise InputError(f"optax has nothing like optimizer.{lacking[0]}: leave it unset, or {_OWN}")

    def at_step(learning_rate: Any, momentum: Any) -> Any:
        parts = _RULES[type(settings)](settings, learning_rate, momentum)
        if settings.clip_norm is not None:
            parts.insert(0, optax.clip_by_global_norm(settings.clip_norm))
        return optax.chain(*parts)

    return optax.inject_hyperparams(at_step)(rate, momentum)


def _sgd(settings: SGD, rate: Any, momentum: Any) -> list[Any]:
    decay = optax.add_decayed_weights(settings.weight_decay)
    return [decay, optax.trace(momentum, settings.nesterov), optax.scale(-rate)]


def _heavy_ball(settings: HeavyBall, rate: Any, momentum: Any) -> list[Any]:
    decay = optax.add_decayed_weights(settings.weight_decay, lambda tree: jax.tree.map(_is_matrix, tree))
    return [decay, optax.scale(-rate), optax.trace(momentum)]


def _adam(settings: Adam, rate: Any, momentum: Any) -> list[Any]:
    decay = optax.add_decayed_weights(settings.weight_decay)
    adam = optax.scale_by_adam(momentum, settings.beta2, settings.eps)
    if settings.decoupled:
        return [adam, decay, optax.scale(-rate)]
    return [decay, adam, optax.scale(-rate)]


def _rmsprop(settings: RMSprop, rate: Any, momentum: Any) -> list[Any]:
    scale_by = optax.scale_by_stddev if settings.centered else optax.scale_by_rms
    scaling = scale_by(settings.alpha, settings.eps, eps_in_sqrt=False)
    return [optax.add_decayed_weights(settings.weight_decay), scaling, optax.trace(momentum), optax.scale(-rate)]


def _adagrad(settings: Adagrad, rate: Any, momentum: Any) -> list[Any]:
    scaling = optax.scale_by_rss(settings.initial_accumulator_value, settings.eps**2)  # it adds this under the root
    step_size = optax.scale_by_schedule(lambda count: -rate / (1 + count * settings.lr_decay))
    return [optax.add_decayed_weights(settings.weight_decay), scaling, step_size]


def _muon(settings: Muon, rate: Any, momentum: Any) -> list[Any]:
    def direction(velocity: Any, _: Any) -> Any:
        matrix = velocity.reshape(1, -1, velocity.shape[-1])  # a kernel's last axis is its output channels
        scale = 0.2 * math.sqrt(max(matrix.shape))
        return scale * orthogonalised(matrix, settings.ns_steps).reshape(velocity.shape)

    rules = {
        True: optax.chain(optax.trace(momentum, settings.nesterov), optax.stateless_with_tree_map(direction)),
        False: optax.scale_by_adam(momentum, settings.beta2, settings.eps),
    }
    by_shape = optax.multi_transform(rules, lambda tree: jax.tree.map(_is_matrix, tree))
    return [by_shape, optax.add_decayed_weights(settings.weight_decay), optax.scale(-rate)]


def _is_matrix(weights: Any) -> bool:
    return bool(weights.ndim > 1)


_RULES: dict[type[Optimizer], Callable[[Any, Any, Any], list[Any]]] = {
    SGD: _sgd,
    HeavyBall: _heavy_ball,
    Adam: _adam,
    AdamW: _adam,
    RMSprop: _rmsprop,
    Adagrad: _adagrad,
    Muon: _muon,
}
