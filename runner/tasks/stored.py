"""Reads a stored study's result. The folder may be a stranger's, so nothing that it names is imported."""

from pathlib import Path
from typing import Any

from runner.analysis.result import Result
from runner.records.files import Damaged
from runner.settings import InputError
from runner.study.plan import Plan
from runner.study.study import Study, Unfinished
from runner.tasks import Compare, Preview, RangeTest, Train
from runner.tasks.base import Task
from runner.tasks.retest import Retest

_TASKS = {task.__name__: task for task in (Compare, Preview, RangeTest, Retest, Train)}


def read_result(root: Path, *, so_far: bool = False) -> Result:
    """The result of a stored study. An unfinished comparison has none, but gives its standings `so_far`."""
    root = root.resolve()
    study = Study(root, Plan.load(root))
    task = _own_task(study.plan.shared["task"], study)
    try:
        result = task.run(study)
        _ = result.outcome
    except Unfinished:
        standings = task.standings(Study(root, study.plan)) if so_far else None
        if standings is None:
            raise
        return standings
    except Damaged as error:
        raise InputError(f"{error}. To train that trial again: {study.resume_command}") from None
    return result


def _own_task(node: dict[str, Any], study: Study) -> Task:
    settings = dict(node)
    target = settings.pop("_target_")
    name = target.rpartition(".")[2]
    if not target.startswith("runner.tasks.") or name not in _TASKS:
        raise InputError(
            f"{study.root} was made by the task {target}, and reading runs nobody's code. "
            f"If you trust the folder, this makes its report: {study.resume_command}"
        )
    task: Task = _TASKS[name](**settings)
    return task
