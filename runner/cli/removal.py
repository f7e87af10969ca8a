"""`rm`: deletes what a command recorded as its own, and nothing else."""

import contextlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.cli.listing import size_of
from runner.cli.printing import say
from runner.overrides import command
from runner.records.files import Damaged
from runner.records.made import Made, remove_empty
from runner.settings import InputError, build
from runner.study import plan as plans
from runner.study.holding import LOCK, Holding
from runner.study.plan import Plan
from runner.tracking import writer
from runner.tracking.address import Tracking, settle, sqlite_path, using_mlflow
from runner.tracking.making import upgrade_default_store
from runner.training.executors.slurm import Queue


@dataclass(frozen=True)
class Target:
    """A command's folder, which is held and at rest."""

    holding: Holding
    typed: str  # the command
    directory: Path  # in which it was given
    study_id: str
    tracking: dict[str, Any]


def rm(folders: Sequence[Path], yes: bool, keep_runs: bool, tracking_uri: str | None) -> int:
    with contextlib.ExitStack() as stack:
        targets = [_hold(root, stack) for root in dict.fromkeys(folder.resolve() for folder in folders)]
        for target in targets:
            files = [path for path in target.holding.made.paths() if not path.is_dir()]
            say(f"{target.holding.root} ({size_of(files)}): {target.typed}")
        if not (yes or _agrees("Delete" if keep_runs else "Delete with the runs in MLflow")):
            say("Nothing was deleted.")
            return 1
        for target in targets:
            target.holding.record()  # a deletion that is cut short can then be repeated
            runs = 0 if keep_runs else _delete_runs(target, tracking_uri)
            target.holding.made.remove_all(last=[plans.NAME, writer.LOCK, LOCK])
            deleted = _all_but_what_is_left(target.holding.root)
            say(f"Deleted {deleted}, and {runs:,} run(s) in MLflow" if runs else f"Deleted {deleted}")
        remove_empty(target.holding.root.parent for target in targets if target.holding.made.about.get("made_parent"))
    return 0


def _hold(root: Path, stack: contextlib.ExitStack) -> Target:
    made = Made(root)
    if not (made.exists or made.files):
        plans.require_plan(root)
        raise InputError(f"{root / plans.NAME} is not one of runner's files, so nothing here is known to be runner's")
    holding = stack.enter_context(Holding(root))
    holding.take()
    if holding.made.owns(root / writer.LOCK):
        holding.lock(writer.LOCK)
    plan = None
    if (root / plans.NAME).exists():
        with contextlib.suppress(Damaged):
            plan = Plan.load(root)
    queue = Queue(root, say, plan.shared["executor"].get("sbatch") if plan else None)
    is_queued = queue.logs.exists() and shutil.which("squeue") and queue.ask()
    if is_queued or holding.busy_trial():
        raise InputError(f"trials of {root} are still training, or are in Slurm's queue as {queue.name}")
    if plan:
        return Target(
            holding, plan.call or command(plan.arguments), Path(plan.directory), plan.id, plan.shared["tracking"]
        )
    typed = "a report of judge" if made.about.get("judged") else "its plan cannot be read"
    return Target(holding, typed, Path(), made.about.get("id", ""), made.about.get("tracking", {}))


def _agrees(question: str) -> bool:
    try:
        return input(f"{question}? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        raise InputError("nothing was deleted, as there is nobody to ask: add --yes") from None


def _delete_runs(target: Target, tracking_uri: str | None) -> int:
    root, made = target.holding.root, target.holding.made
    given = {"enabled": True, "uri": tracking_uri} if tracking_uri else {}
    tracking = build("tracking", target.tracking | given, Tracking)
    search = f"The search tags.sweep='{target.study_id}' finds its trials."
    if made.inferred and tracking.enabled:
        say(f"An earlier release made {root}, and did not record which runs it made: they stay in MLflow. {search}")
    uri = settle(tracking.uri)
    if not made.runs() or ((database := sqlite_path(uri)) and not database.exists()):
        return 0
    try:
        upgrade_default_store(uri, target.directory, say)
        with using_mlflow():
            from runner.tracking.purge import purge

            removal = purge(uri, made)
    except (InputError, ConnectionError, ImportError) as error:
        raise ConnectionError(
            f"{root} is kept, since its runs in MLflow could not be deleted ({error}). "
            "Give the store with --tracking-uri, or leave the runs with --keep-runs"
        ) from None
    if removal.elsewhere:
        say(
            f"{removal.elsewhere:,} run(s) stay in MLflow: they were made for another folder, of which this may be a "
            f"copy. {search}"
        )
    if removal.registered:
        say(f"{removal.registered:,} run(s) stay in MLflow: the model registry needs their files.")
    return removal.deleted


def _all_but_what_is_left(root: Path) -> str:
    kept = sorted(str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir())
    if not kept:
        return str(root)
    named = ", ".join(kept[:5]) + (", …" if kept[5:] else "")
    return f"all of {root} but {len(kept):,} file(s) that are not known to be runner's ({named})"
