"""Reads a stored study's result. No task runs, and nothing that the folder names is imported."""

from pathlib import Path

import numpy as np

from runner.analysis.comparisons.result import ComparisonResult
from runner.analysis.preview_result import PreviewResult
from runner.analysis.range_result import RangeResult
from runner.analysis.result import Result
from runner.analysis.run_result import RunResult
from runner.analysis.sweep_result import SweepResult
from runner.findings.stored import Findings
from runner.records.files import Damaged
from runner.settings import Array, InputError
from runner.study.plan import NAME, Plan, require_plan
from runner.study.study import Study


def read_result(root: Path, *, so_far: bool = False) -> Result:
    """The result of a stored study. An unfinished comparison has none, but gives its standings `so_far`."""
    root = root.resolve()
    if not (root / NAME).exists() and (judged := Findings.load(root) or _migrated(root, None)):
        return ComparisonResult(judged, folder=root)
    require_plan(root)
    study = Study(root, Plan.load(root))
    try:
        result = _result(study)
        _ = result.outcome
    except Damaged as error:
        raise InputError(f"{error}. To train that trial again: {study.resume_command}") from None
    if isinstance(result, ComparisonResult) and not (result.findings.is_finished or so_far):
        raise study.unfinished()
    return result


def standings_of(study: Study) -> Result | None:
    """Those of a comparison that has just been stopped, once it has any."""
    if not ((study.root / NAME).exists() and study.plan.trials and "candidate" in study.plan.trials[0].tags):
        return None
    result = read_result(study.root, so_far=True)
    return result if result.leader else None


def _result(study: Study) -> Result:
    plan, target = study.plan, study.plan.shared["task"]["_target_"]
    match plan.task_name if target.startswith("runner.tasks.") else None:
        case "Train":
            return (SweepResult if plan.is_sweep else RunResult)(study, study.runs(plan.trials))
        case "RangeTest":
            return RangeResult(study, study.answered(study.runs(plan.trials)))
        case "Preview":
            return PreviewResult(study, lambda trial, path: _stored_rates(path, study))
        case "Compare" | "Tune":
            return ComparisonResult(_findings(study), study)
    raise InputError(
        f"{study.root} was made by the task {target}, and reading runs nobody's code. "
        f"If you trust the folder, this makes its report: {study.resume_command}"
    )


def _stored_rates(path: Path, study: Study) -> dict[str, Array]:
    """To compute them again would run the code of a user's schedule."""
    if not path.exists():
        raise InputError(f"{path} is missing. To make it: {study.resume_command}")
    table = np.genfromtxt(path, delimiter=",", names=True, dtype=None, ndmin=1)
    return {name: table[name] for name in table.dtype.names or ()}


def _findings(study: Study) -> Findings:
    if found := Findings.load(study.root):
        return found
    if study.plan.needs_release and (found := _migrated(study.root, study.plan)):
        return found
    from runner.comparison.standings import standings  # a finished one opens without the statistics

    return standings(study)


def _migrated(root: Path, plan: Plan | None) -> Findings | None:
    from runner.migrations.comparisons import findings_of_folder  # which needs the statistics too

    return findings_of_folder(root, plan)
