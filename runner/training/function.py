"""The settings of a model that is a user's function."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from runner.metrics import Metric
from runner.settings import SettingError, imported_function
from runner.training.digest import digest
from runner.training.program import Program


@dataclass(frozen=True, kw_only=True)
class Function(Program):
    fn: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    maximize: tuple[str, ...] = ("accuracy", "balanced_accuracy", "auc", "r2")

    kind: ClassVar[str] = "function"

    def check(self) -> None:
        if self.fn is None:
            raise SettingError("fn", None, "the import path of a function, as in model.fn=my_module.fit")
        imported_function("fn", self.fn)

    def digest(self) -> str:
        return digest(imported_function("fn", str(self.fn)))

    def metrics(self, wanted: object) -> tuple[Metric, ...]:
        """The one that ranks, and then those whose direction is known. The function may return any others."""
        if not isinstance(wanted := wanted or "val/loss", str) or not wanted.startswith("val/"):
            raise SettingError("metric", wanted, "val/NAME, for a score that your function returns")
        more = [name.removeprefix("val/").removeprefix("test/") for name in self.maximize]
        return tuple(Metric(name, name in more) for name in dict.fromkeys([wanted.removeprefix("val/"), *more, "loss"]))
