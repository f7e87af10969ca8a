"""A model that is the user's own code. It trains itself at our rates, and reports its own scores."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from runner.logs.scores import is_higher_better
from runner.metrics import Metric
from runner.settings import SettingError, Settings


@dataclass(frozen=True, kw_only=True)
class Program(Settings, ABC):
    settings: Mapping[str, Any] = field(default_factory=dict)
    maximize: tuple[str, ...] = ("accuracy", "balanced_accuracy", "auc", "r2")
    minimize: tuple[str, ...] = ()

    kind: ClassVar[str]  # names its trainer, in `runner.training.trainers`

    @abstractmethod
    def digest(self) -> str:
        """Changes when the text of the code does."""

    @property
    def default_metric(self) -> str:
        return "val/loss"

    @property
    def default_steps(self) -> int | None:
        """The length of a run, where that plays no part in it."""
        return None

    @property
    def default_epoch(self) -> int:
        """The steps in an epoch, where those play no part in a run."""
        return 0

    def metrics(self, wanted: object) -> tuple[Metric, ...]:
        """The one that ranks, given the config's `metric`, and then those whose direction is known."""
        ranking = wanted or self.default_metric
        if not isinstance(ranking, str) or not ranking.startswith("val/"):
            raise SettingError("metric", wanted, f"val/NAME, for a score that your {self.kind} gives")
        names = dict.fromkeys(map(_bare, [ranking, *self.maximize, *self.minimize, "loss"]))
        return tuple(Metric(name, maximize=bool(self.is_higher_better(name))) for name in names)

    def is_higher_better(self, name: str) -> bool | None:
        """None if neither the settings nor the name say."""
        if name in map(_bare, self.minimize):
            return False
        if name in map(_bare, self.maximize):
            return True
        return is_higher_better(name)

    def warnings(self, metric: Metric, overrides: Sequence[str]) -> list[str]:
        if self.is_higher_better(metric.name) is not None:
            return []
        return [
            f"a lower {metric.val} is taken to be better. Say which it is, with 'model.minimize=[{metric.name}]' or "
            f"'model.maximize=[{metric.name}]'"
        ]


def _bare(name: str) -> str:
    return name.removeprefix("val/").removeprefix("test/")
