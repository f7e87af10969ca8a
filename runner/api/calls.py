"""`train`, `sweep`, `compare`, `tune` and `range_test`. docs/python.md describes their arguments."""

import os
import reprlib
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, cast

from runner import masking
from runner.analysis.comparisons.result import ComparisonResult
from runner.analysis.range_result import RangeResult
from runner.analysis.result import Result
from runner.api.notebook import Notebook
from runner.config.arguments import tidy
from runner.config.call import Call
from runner.config.errors import as_input_error
from runner.config.objects import translated
from runner.settings import InputError, Settings, TrialFailed
from runner.stored import standings_of
from runner.study.active import ActiveStudy
from runner.study.holding import Holding
from runner.tasks.base import complete
from runner.tracking.writer import Writer

Place: TypeAlias = str | os.PathLike[str] | None


def train(*overrides: str, folder: Place = None, **settings: Any) -> Result:
    """Train one run, as in `train("schedule=triangular2", optimizer={"momentum": 0.9})`."""
    return _call("train", [], overrides, folder, settings)


def sweep(*overrides: str, folder: Place = None, **settings: Any) -> Result:
    """Train every combination and rank them, as in `sweep("schedule=linear,cosine", seed=range(5))`."""
    return _call("sweep", ["-m"], overrides, folder, settings)


def compare(*overrides: str, folder: Place = None, **settings: Any) -> ComparisonResult:
    """Tune candidates and judge them, as in `compare(schedules=["linear", "cosine"], train={"epochs": 10})`."""
    return cast(ComparisonResult, _call("compare", ["task=compare"], overrides, folder, settings))


def tune(*overrides: str, folder: Place = None, **settings: Any) -> ComparisonResult:
    """Search for a better recipe, as in `tune(vary={"optimizer.momentum": "0.5..0.99"}, budget=25).recipe`."""
    for key, values in dict(settings.get("vary") or {}).items():
        if isinstance(values, tuple) and len(values) == 2 and all(isinstance(each, int | float) for each in values):
            low, high = values
            raise InputError(f'{key!r}: {values} has two readings: write "{low}..{high}" or, for choices, {[*values]}')
    return cast(ComparisonResult, _call("tune", ["task=tune"], overrides, folder, settings))


def range_test(*overrides: str, folder: Place = None, **settings: Any) -> RangeResult:
    """Suggest a peak rate, as in `range_test(optimizer="adamw").suggested`."""
    return cast(RangeResult, _call("range_test", ["task=range_test"], overrides, folder, settings))


def _call(
    name: str, implied: list[str], overrides: Sequence[str], folder: Place, settings: Mapping[str, Any]
) -> Result:
    for override in overrides:
        if not isinstance(override, str):
            raise InputError(f'a positional argument must be an override such as "seed=1", got {override!r}')
    notebook = Notebook()
    with as_input_error():
        arguments, objects, task = translated([*implied, *overrides], settings)
        call = Call(tidy(arguments), objects, task, None if folder is None else Path(folder).expanduser())
        if call.has_stock_launcher:
            raise InputError("Hydra's launchers take over the process, so they need the command line: set executor=")
        call.plan.call = _as_typed(name, overrides, {**settings, "folder": folder and os.fspath(folder)})
        call.plan.script_folder = _script_folder()
        study = ActiveStudy(Holding(call.root), call.plan, notebook, Writer(), "same")
        try:
            with study:
                call.start(study)
                result = complete(study)
        except KeyboardInterrupt as interrupt:
            if so_far := standings_of(study):
                interrupt.add_note(so_far.text())
            raise
    if study.plan.is_single and result.outcome == "failed":
        raise TrialFailed(result.text())
    failures = [f"{run.trial.name} {run.outcome}" for run in result.runs if run.outcome.state == "failed"]
    summed = [f"{len(failures)} of {len(result.runs)} trials failed, such as {text}" for text in failures[:1]]
    for text in [*notebook.warnings, *result.doubts, *summed, *study.undelivered]:
        warnings.warn(text, stacklevel=3)
    return result


def _script_folder() -> str:
    """Python puts it first on the path, unless it was started with -m, or as a notebook."""
    main = sys.modules["__main__"]
    is_script = getattr(main, "__spec__", None) is None and hasattr(main, "__file__")
    return str(Path(str(main.__file__)).resolve().parent) if is_script else ""


def _as_typed(name: str, overrides: Sequence[str], settings: Mapping[str, Any]) -> str:
    masking.notice([vars(value) if isinstance(value, Settings) else value for value in settings.values()])
    brief = reprlib.Repr()
    brief.maxlist = brief.maxtuple = brief.maxdict = 30
    brief.maxstring = brief.maxother = 10_000
    keywords = [f"{key}={brief.repr(value)}" for key, value in settings.items() if value is not None]
    return masking.mask(f"runner.{name}({', '.join([*map(repr, overrides), *keywords])})")
