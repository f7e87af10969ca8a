"""The settings of a model that is a user's function."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from runner.settings import InputError, SettingError, imported_function
from runner.training import source
from runner.training.program import Program

_DIRECTORIES: dict[str, Path] = {}  # where a function's module went as it was imported, if it called os.chdir


@dataclass(frozen=True, kw_only=True)
class Function(Program):
    fn: str | None = None

    kind: ClassVar[str] = "function"
    is_imported: ClassVar[bool] = True
    remedies: ClassVar[Mapping[str, str]] = {
        "rate": "Give your optimizer the rates of trial.schedule",
        "schedule": "Step trial.schedule.torch(optimizer) after each update, or give optax trial.schedule.optax()",
        "optimizer": "Build it with trial.optimizer.torch(parameters) or trial.optimizer.optax()",
        "state": "Make the model, the optimizer and the random generators inside the function, seed them with "
        "trial.seed, and keep its files in trial.folder",
        "other": "Read what sets them apart from trial.config",
    }

    def check(self) -> None:
        if self.fn is None:
            raise SettingError("fn", None, "the import path of a function, as in model.fn=my_module.fit")
        self.load()

    def load(self) -> Callable[..., Any]:
        """Import it. Our working directory stays as it was, since the user's relative paths start there."""
        path, before = str(self.fn), Path.cwd()
        try:
            with contextlib.chdir(before):
                function = imported_function("fn", path)
                if Path.cwd() != before:
                    _DIRECTORIES[path] = Path.cwd()
        except SystemExit:
            raise InputError(
                f"the module of {path} exits as it is imported, as a script that reads its arguments does. Put that "
                'part under if __name__ == "__main__", or run the script as it stands: python -m runner -- python ...'
            ) from None
        return function

    @property
    def directory(self) -> Path:
        """The one to call it in."""
        return _DIRECTORIES.get(str(self.fn), Path.cwd())

    def digest(self) -> str:
        return source.of_function(self.load())
