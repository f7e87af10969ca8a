"""Our rates in a PyTorch training loop. Only `Rates.torch` imports this, so PyTorch is no dependency."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from torch.optim.lr_scheduler import LRScheduler

if TYPE_CHECKING:
    from runner.schedules.rates import Rates


class Scheduler(LRScheduler):  # type: ignore[misc]
    """The group whose rate is the peak, or else the first, gets the rates. The others keep their ratios to it.

    Momentum, or β1, is left as the optimizer has it unless the schedule moves it.
    """

    def __init__(self, optimizer: Any, rates: "Rates") -> None:
        self._rates = rates
        self._moves_momentum = bool(np.ptp(rates.momenta))
        if self._moves_momentum and not {"momentum", "betas"} & optimizer.defaults.keys():
            raise ValueError(f"this schedule moves momentum, and {type(optimizer).__name__} has none")
        self._groups = optimizer.param_groups  # the optimizer makes another list when it loads a state
        self._reference = _reference([_given_rate(group) for group in self._groups], rates.peak)
        self.ratios: list[float] = []
        super().__init__(optimizer)
        if hasattr(optimizer, "_optimizer_step_pre_hooks"):  # which a wrapper, such as Accelerate's, lacks
            optimizer.register_step_pre_hook(self._schedule_new_groups)

    def get_lr(self) -> list[float]:
        groups, index = self.optimizer.param_groups, self._rates.index(self.last_epoch)
        for group in groups[len(self.ratios) :]:
            self.ratios.append(_given_rate(group) / self._reference if self._reference else 1.0)
        if self._moves_momentum:
            for group in groups:
                _set_momentum(group, float(self._rates.momenta[index]))
        usage = self._rates.usage
        usage.scheduler_steps = max(usage.scheduler_steps or 0, self.last_epoch)
        return [ratio * float(self._rates.values[index]) for ratio in self.ratios[: len(groups)]]

    def state_dict(self) -> dict[str, Any]:
        """Plain numbers alone. The rates come from the schedule, which the loading program makes again."""
        return {"last_epoch": self.last_epoch, "ratios": list(self.ratios)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """An optimizer that has been restored keeps its rates: in a `SequentialLR` they may be another scheduler's."""
        self.last_epoch, self.ratios = state_dict["last_epoch"], list(state_dict["ratios"])
        is_restored = self.optimizer.param_groups is not self._groups
        if is_restored or self.last_epoch < 0:
            self._last_lr = [group["lr"] for group in self.optimizer.param_groups]
        else:
            self._apply()

    def _schedule_new_groups(self, *_: object) -> None:
        """A group that was added since the last step would otherwise take one update at its full rate."""
        if len(self.optimizer.param_groups) > len(self.ratios) and self.last_epoch >= 0:
            self._apply()

    def _apply(self) -> None:
        self.last_epoch -= 1  # the step below adds one
        self._initial_step()


def _given_rate(group: dict[str, Any]) -> float:
    return float(group.setdefault("initial_lr", float(group["lr"])))


def _reference(given: list[float], peak: float) -> float:
    """The rate of the group at the peak, or else the first rate that is not 0."""
    at_peak = [lr for lr in given if math.isclose(lr, peak, rel_tol=1e-6)]
    return next((lr for lr in [*at_peak, *given] if lr), 0.0)


def _set_momentum(group: dict[str, Any], momentum: float) -> None:
    if "betas" in group:
        group["betas"] = (momentum, *group["betas"][1:])
    else:
        group["momentum"] = momentum
