"""Our rates in a PyTorch training loop. Only `Rates.torch` imports this, so PyTorch is no dependency."""

import math
from typing import Any

import numpy as np
from torch.optim.lr_scheduler import LRScheduler

from runner.schedules.rates import Rates


class Scheduler(LRScheduler):  # type: ignore[misc]
    """The group whose rate is the peak, or else the first, gets the rates. The others keep their ratios to it.

    Momentum, or β1, is left as the optimizer has it unless the schedule moves it.
    """

    def __init__(self, optimizer: Any, rates: Rates) -> None:
        self._rates = rates
        self._moves_momentum = bool(np.ptp(rates.momenta))
        if self._moves_momentum and not {"momentum", "betas"} & optimizer.defaults.keys():
            raise ValueError(f"this schedule moves momentum, and {type(optimizer).__name__} has none")
        given = [float(group.get("initial_lr", group["lr"])) for group in optimizer.param_groups]
        self.ratios = _ratios(given, rates.peak)
        super().__init__(optimizer)

    def get_lr(self) -> list[float]:
        if self._moves_momentum:
            momentum = float(self._rates.momenta[min(self.last_epoch, len(self._rates) - 1)])
            for group in self.optimizer.param_groups:
                if "betas" in group:
                    group["betas"] = (momentum, *group["betas"][1:])
                else:
                    group["momentum"] = momentum
        return [ratio * self._rates(self.last_epoch) for ratio in self.ratios]

    def state_dict(self) -> dict[str, Any]:
        """Plain numbers alone. The rates come from the schedule, which the loading program makes again."""
        return {"last_epoch": self.last_epoch, "ratios": self.ratios}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.ratios = state_dict["ratios"]
        self.last_epoch = state_dict["last_epoch"] - 1  # the step below adds one
        self._initial_step()


def _ratios(given: list[float], peak: float) -> list[float]:
    """Each group's rate over that of the group at the peak, or else over the first rate that is not 0."""
    at_peak = [lr for lr in given if math.isclose(lr, peak, rel_tol=1e-6)]
    candidates = at_peak or [lr for lr in given if lr]
    if not candidates or not candidates[0]:
        return [1.0 for _ in given]
    return [lr / candidates[0] for lr in given]
