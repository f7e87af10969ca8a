"""A model that is the user's own code. It trains itself at our rates, and reports its own scores."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from runner.logs.scores import Summary, is_higher_better
from runner.metrics import Metric
from runner.overrides import as_text
from runner.settings import InputError, SettingError, Settings

KINDS = ("command", "function")


@dataclass(frozen=True, kw_only=True)
class Program(Settings, ABC):
    settings: Mapping[str, Any] = field(default_factory=dict)
    maximize: tuple[str, ...] = ("accuracy", "balanced_accuracy", "auc", "r2")
    minimize: tuple[str, ...] = ()
    summary: Summary = "last"
    stops_early: bool = False

    kind: ClassVar[str]  # names its trainer, in `runner.training.trainers`
    is_imported: ClassVar[bool]  # into a worker, where one trial may meet what another left in memory
    remedies: ClassVar[Mapping[str, str]]  # by what the code ignores, and for one that keeps "state"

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

    def shortens(self, epochs: int | None) -> bool:
        """Whether it can be given a shorter run that finishes its own schedule."""
        return True

    def metrics(self, wanted: object) -> tuple[Metric, ...]:
        """The one that ranks, given the config's `metric`, and then those whose direction is known."""
        ranking = wanted or self.default_metric
        if not isinstance(ranking, str) or not ranking.startswith("val/"):
            raise SettingError("metric", wanted, f"val/NAME, for a score that your {self.kind} gives")
        if self.is_higher_better(name := _bare(ranking)) is None:
            higher, lower = (shlex.quote(f"model.{key}={as_text([name])}") for key in ("maximize", "minimize"))
            theirs = f", which is your {self.kind}'s {self.own_name(name)}" if self.own_name(name) else ""
            raise InputError(
                f"the name does not say which way is better for {ranking}{theirs}. Add one of these:\n"
                f"  higher is better  {higher}\n  lower is better   {lower}"
            )
        names = dict.fromkeys(map(_bare, [ranking, *self.maximize, *self.minimize, "loss"]))
        return tuple(Metric(name, maximize=bool(self.is_higher_better(name))) for name in names)

    def own_name(self, name: str) -> str:
        """What the code calls val/`name`, if that is something else."""
        return ""

    def is_higher_better(self, name: str) -> bool | None:
        """None if the settings do not say, and its two names say nothing or disagree."""
        listed = dict.fromkeys(map(_bare, self.maximize), True) | dict.fromkeys(map(_bare, self.minimize), False)
        if name in listed:
            return listed[name]
        theirs = self.own_name(name)
        said = {is_higher_better(name), is_higher_better(theirs, listed.get(theirs))} - {None}
        return said.pop() if len(said) == 1 else None


def _bare(name: str) -> str:
    return name.removeprefix("val/").removeprefix("test/")
