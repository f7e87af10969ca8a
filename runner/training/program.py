"""A model that is the user's own code. It trains itself at our rates, and reports its own scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from runner.metrics import Metric
from runner.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Program(Settings, ABC):
    kind: ClassVar[str]  # names its trainer, in `runner.training.trainers`

    @abstractmethod
    def metrics(self, wanted: object) -> tuple[Metric, ...]:
        """The one that ranks, given the config's `metric`, and then those whose direction is known."""

    @abstractmethod
    def digest(self) -> str:
        """Changes when the code does."""
