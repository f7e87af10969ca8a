"""The commands that run a stored study's task again: `resume`, `extend` and `report`."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from runner.analysis.comparisons.result import ComparisonResult
from runner.cli.terminal import Terminal
from runner.migrations.tables import require_same_reading
from runner.records import secrets
from runner.records.made import Made
from runner.settings import InputError
from runner.stored import read_result
from runner.study.active import ActiveStudy
from runner.study.holding import Holding
from runner.study.plan import Plan, adopt_definitions
from runner.tasks.base import save_files
from runner.tracking.address import Tracking, settle
from runner.tracking.writer import Writer


def resume(folder: Path, tracking_uri: str | None, experiment: str | None, keep_scores: bool) -> int:
    with reopened(folder, tracking_uri, experiment, keep_scores, terminal := Terminal()) as study:
        terminal.complete(study)
    return terminal.status


def extend(
    folder: Path,
    overrides: Sequence[str],
    budget: str | None,
    tracking_uri: str | None,
    experiment: str | None,
    keep_scores: bool,
) -> int:
    from runner.config import extension  # the others do without Hydra

    with reopened(folder, tracking_uri, experiment, keep_scores, terminal := Terminal()) as study:
        extension.extend(study, [*overrides, f"task.budget={budget}"] if budget else overrides)
        terminal.complete(study)
    return terminal.status


def report(folder: Path) -> int:
    terminal = Terminal()
    if not (result := read_result(folder, so_far=True)).has_report:
        terminal.show(result)  # which needs no lock, and writes nothing
        return 0
    if isinstance(result, ComparisonResult) and result.findings.task == "judge":
        from runner.cli import judge

        return judge.report(result, folder)
    with Holding.of_study(folder) as holding:
        result = read_result(holding.root)
        holding.record()
        save_files(result, holding.made, terminal)
    terminal.show(result)
    return 0


def take_code_from(folder: Path) -> None:
    """Let a new command name what the script or notebook that made this folder had defined, and use its secrets."""
    root = folder.resolve()
    secrets.load(root)
    adopt_definitions(Made(root), Plan.load(root))


@contextlib.contextmanager
def reopened(
    folder: Path, tracking_uri: str | None, experiment: str | None, keep_scores: bool, terminal: Terminal
) -> Iterator[ActiveStudy]:
    """The study, at work again in the directory where it began: the user's modules and relative paths start there."""
    with Holding.of_study(folder) as holding:
        plan = Plan.load(holding.root, trusted=True)
        if plan.needs_release:
            raise InputError(
                f"{holding.root} is a comparison of an earlier release, which searched in another way. It still "
                f"opens, but only release {plan.needs_release} can resume or extend it"
            )
        tracking = plan.shared["tracking"]
        tracking["wait_seconds"] = max(tracking["wait_seconds"], Tracking.wait_seconds)
        if tracking_uri:
            tracking |= {"enabled": True, "uri": settle(tracking_uri)}
        if experiment is not None:
            tracking |= {"enabled": True, "experiment": experiment}
        directory = Path(plan.directory).absolute()
        sys.path.append(str(directory))
        study = ActiveStudy(holding, plan, terminal, Writer(), "resumed")
        with contextlib.chdir(directory if directory.is_dir() else "."):
            adopt_definitions(holding.made, plan)
            require_same_reading(holding.root, plan.trials, holding.made.trial_folders())
            with terminal.holding(study):
                study.mirroring.prepare()
                study.probes.follow_code(plan.trials, keep_scores=keep_scores)
                yield study
