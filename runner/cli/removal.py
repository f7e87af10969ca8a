"""`rm`: deletes what a command stored, and nothing else."""

import contextlib
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from runner.cli.listing import size_of
from runner.overrides import command
from runner.records.folder import scratch_folders, trial_folders
from runner.records.summary import Summary
from runner.settings import InputError, build
from runner.study import plan as plans
from runner.study.active import LOCK
from runner.study.plan import Plan
from runner.tracking import writer
from runner.tracking.address import Tracking
from runner.training.slurm import Queue

# The folder may have been the user's before it was a study's, so only these go. docs/formats.md has them all.
_OURS = re.compile(
    r"""(config|multirun|optimization_results)\.yaml
    | (run|result|metrics|mlflow|summary|attachments|verdict|range_test)\.json
    | (weights|checkpoint|rows)\.npz | points\.bin | tuning\.jsonl
    | definitions\.pkl | frame-\w{12}\.parquet | results\.csv | report\.html
    | (curves|filters|samples|range_test)\.png | \.(hydra|submitit|tuning|writer\.lock|training\.lock|.+\.partial)""",
    re.VERBOSE,
)


def rm(folders: Sequence[Path], yes: bool, keep_runs: bool, tracking_uri: str | None) -> int:
    with contextlib.ExitStack() as locks:
        studies = {root: _hold(root, locks) for root in dict.fromkeys(folder.resolve() for folder in folders)}
        for root, plan in studies.items():
            print(f"{root} ({size_of(_contents(root, plan))}): {plan.call or command(plan.arguments)}")
        if not (yes or _agrees("Delete" + " with the runs in MLflow" * (not keep_runs))):
            print("Nothing was deleted.")
            return 1
        for root, plan in studies.items():
            given = {"enabled": True, "uri": tracking_uri} if tracking_uri else {}
            tracking = build("tracking", plan.shared["tracking"] | given, Tracking)
            was_mirrored = any((folder.path / "mlflow.json").exists() for folder in trial_folders(root))
            try:
                runs = writer.delete_runs(root, plan.id, tracking) if was_mirrored and not keep_runs else 0
            except ConnectionError as error:
                raise ConnectionError(
                    f"{root} is kept, since its runs in MLflow could not be deleted ({error}). "
                    "Give the store with --tracking-uri, or leave the runs with --keep-runs"
                ) from None
            print(f"Deleted {_delete(root, plan)}" + f", and {runs:,} run(s) in MLflow" * bool(runs))
    return 0


def _hold(root: Path, locks: contextlib.ExitStack) -> Plan:
    """The plan of a folder that is ours and at rest, and is kept so."""
    plan = Plan.load(root)
    try:
        for name in (LOCK, writer.LOCK):
            locks.enter_context(FileLock(root / name, timeout=0))
    except Timeout:
        raise InputError(f"another process is working on {root}") from None
    queue = Queue(root, print)
    is_queued = queue.logs.exists() and shutil.which("squeue") and queue.ask()
    if is_queued or any(folder.is_training for folder in [*trial_folders(root), *scratch_folders(root)]):
        raise InputError(f"trials of {root} are still training, or are in Slurm's queue as {queue.name}")
    return plan


def _agrees(question: str) -> bool:
    try:
        return input(f"{question}? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        raise InputError("nothing was deleted, as there is nobody to ask: add --yes") from None


def _contents(root: Path, plan: Plan) -> list[Path]:
    """The plan comes last, so that a deletion that is cut short can be repeated."""
    summary = Summary.load(root)
    written = [root / name for name in (summary.files if summary else ())]
    trials = [folder.path for folder in trial_folders(root)[1:] if folder.about_path.exists()]
    logs = [root / "slurm"] * plan.shared["executor"]["_target_"].endswith("Slurm")
    named = [path for path in root.iterdir() if _OURS.fullmatch(path.name)]
    paths = [*trials, *logs, *named, *written, root / plans.NAME, root / LOCK]
    return [path for path in dict.fromkeys(paths) if path.parent.resolve().is_relative_to(root) and path.name != ".."]


def _delete(root: Path, plan: Plan) -> str:
    for path in _contents(root, plan):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    is_dated = bool(re.fullmatch(r"\d{4}-\d\d-\d\d", root.parent.name))
    for path in [*(folder.path for folder in trial_folders(root)[1:]), root, *[root.parent] * is_dated]:
        with contextlib.suppress(OSError):
            path.rmdir()
    kept = sorted(path.name for path in root.glob("*"))
    return f"all of {root} but what runner did not write ({', '.join(kept[:5])})" if kept else str(root)
