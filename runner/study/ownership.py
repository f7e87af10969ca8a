"""What is ours in a study's folder. Formats 1 and 2 kept no record of that, so there it must be proved."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from runner.records.files import SCRATCH, read_json
from runner.records.folder import Folder, numbered_folders
from runner.records.made import Made
from runner.settings import InputError

# How each kind of file that we write begins. One that was cut short still begins so.
_SIGNATURES = {
    ".json": rb'\{"format": \d+(, "|\}$)',
    ".jsonl": rb'\{"format": \d+, "scores"',
    ".npz": rb"(?s)PK\x03\x04.{26}about\.npy",
    ".pkl": rb"(?s)\x80.{,20}format.{,10}definitions",
    ".html": rb"(?s)<!doctype html>.*font: 15px/1\.5 system-ui, sans-serif; color: #1c2330; background: #fff",
    ".lock": rb"$",
}
_STUDY_FILES = (
    *("plan.json", "summary.json", "attachments.json", "verdict.json", "range_test.json", "mlflow.json"),
    *("tuning.jsonl", "definitions.pkl", "report.html", ".lock", ".writer.lock"),
)
_TRIAL_FILES = (
    *("run.json", "result.json", "metrics.json", "mlflow.json"),
    *("weights.npz", "checkpoint.npz", "rows.npz", ".training.lock"),
)
_COMPARISON_FILES = (  # that format 2 wrote before each report of a comparison with one condition
    *("candidates.csv", "candidates.tex", "pairs.csv", "pairs.tex", "settings.csv", "settings.tex"),
    *("curves.pdf", "differences.pdf", "rates.pdf", "schedule.csv"),
)


def record_of(root: Path) -> Made:
    """The folder's record, or else one that is inferred. Nothing is written until something is added to it."""
    made = Made(root)
    if not made.exists and _has_signature(root / "plan.json"):
        plan = _read(root / "plan.json")
        made.about["inferred"] = True
        made.files.update(map(made.name_of, _study_files(root, plan)))
        for folder in _trial_folders(root, plan):
            made.files.update(map(made.name_of, _trial_files(folder)))
            made.folders.update(
                made.name_of(path) for path in (folder.path, folder.path.parent) if root in path.parents
            )
    return made


def _study_files(root: Path, plan: dict[str, Any]) -> Iterator[Path]:
    signed = [name for name in _STUDY_FILES if _has_signature(root / name)]
    names = list(signed)
    for listing in ("summary.json", "attachments.json"):
        if listing in signed:
            names += _read(root / listing).get("files", [])
    if "report.html" in signed and "summary.json" not in signed and "trials" in plan:
        names += _written_with_report(plan)  # a later command was cut short, and took the summary away
    names += re.findall(r"frame-[0-9a-f]{12}\.parquet", json.dumps(plan.get("objects", {})))
    return (root / name for name in names if (root / name).is_file())


def _written_with_report(plan: dict[str, Any]) -> tuple[str, ...]:
    task = plan["shared"]["task"]
    if task["_target_"].endswith(".Compare") and not task.get("across"):
        return _COMPARISON_FILES
    if task["_target_"].endswith(".Train"):
        return ("results.csv",) if plan["is_sweep"] else ("curves.png",)
    return ()


def _trial_folders(root: Path, plan: dict[str, Any]) -> Iterator[Folder]:
    """Those whose run.json is of a trial that this plan could have made. A copy from another study's is not."""
    planned = {_setup(trial) for trial in plan.get("trials", plan.get("jobs", []))}
    ledger = root / "tuning.jsonl"
    scored = re.findall(r'"([0-9a-f]{24})"', ledger.read_text(errors="replace")) if _has_signature(ledger) else []
    for folder in [*numbered_folders(root), *map(Folder, root.glob(f"{SCRATCH}/*"))]:
        if folder.path.is_symlink():
            continue
        if _has_signature(folder.about_path):
            about = _read(folder.about_path)
            trial = about.get("trial", about.get("job"))
            if trial is None or not planned or _setup(trial) in planned:  # either file may be cut short
                yield folder
        elif folder.path.name in scored:  # a tuning trial's, which was half deleted
            yield folder


def _trial_files(folder: Folder) -> Iterator[Path]:
    yield from (folder.path / name for name in _TRIAL_FILES if _has_signature(folder.path / name))
    yield from (path for path in (folder.path / "config.yaml", folder.points.path) if path.is_file())


def _setup(trial: dict[str, Any]) -> str:
    return json.dumps([trial["config"][part] for part in ("model", "optimizer", "schedule")], sort_keys=True)


def _has_signature(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(_SIGNATURES["." + path.name.rpartition(".")[2]], file.read(2000)))


def _read(path: Path) -> dict[str, Any]:
    with contextlib.suppress(InputError):
        return read_json(path) or {}
    return {}
