"""What is ours in a folder of an earlier format, as entries of today's record."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# Format 3 also listed whatever appeared in a trial's folder while it ran, and that may be somebody's note.
_WRITTEN_BY_US = re.compile(
    r"""[^/]+ | (\.tuning|slurm|\.submitit)/[^/]+ | \.submitit/.+
    | (\d+|\.tuning/\w+)/(config\.yaml|points\.bin|output\.log|schedule\.csv|\.training\.lock
                          |(run|metrics|result|mlflow)\.json|(checkpoint|weights|rows)\.npz)""",
    re.VERBOSE,
)
# How each kind of file that formats 1 and 2 wrote begins. One that was cut short still begins so.
_SIGNATURES = {
    "json": rb'\{"format": [12](, "|\}$)',
    "jsonl": rb'\{"format": 2, "scores"',
    "npz": rb"(?s)PK\x03\x04.{26}about\.npy",
    "pkl": rb"(?s)\x80.{,20}format.{,10}definitions",
    "lock": rb"$",
}
_SIGNED = (
    *("plan.json", "summary.json", "attachments.json", "verdict.json", "range_test.json", "tuning.jsonl"),
    *("definitions.pkl", ".lock", ".writer.lock", "run.json", "result.json", "metrics.json", "mlflow.json"),
    *("weights.npz", "checkpoint.npz", "rows.npz", ".training.lock"),
)


def entry(content: dict[str, Any], version: int) -> dict[str, Any]:
    if version > 3:
        return content
    return content | {"files": list(filter(_WRITTEN_BY_US.fullmatch, content.get("files", ())))}


def proved(root: Path) -> dict[str, Any]:
    """Formats 1 and 2 kept no record. A file is ours if it begins as ours do, or if such a file lists it."""
    if not _is_signed(root / "plan.json"):
        return {}
    plan = _read(root / "plan.json")
    folders = list(_trial_folders(root, plan))
    files = [folder / name for folder in [root, *folders] for name in _SIGNED if _is_signed(folder / name)]
    with_trials = [*folders, root] if root / "run.json" in files else folders
    files += [folder / name for folder in with_trials for name in ("config.yaml", "points.bin")]
    listed = re.findall(r"frame-[0-9a-f]{12}\.parquet", json.dumps(plan.get("objects", {})))
    for listing in (root / "summary.json", root / "attachments.json"):
        listed += _read(listing).get("files", []) if listing in files else []
    files += [root / name for name in listed]
    return {
        "about": {"inferred": True},
        "files": [str(path.relative_to(root)) for path in files if path.is_file() and path.is_relative_to(root)],
        "folders": [str(path.relative_to(root)) for own in folders for path in {own, own.parent} - {root}],
    }


def _trial_folders(root: Path, plan: dict[str, Any]) -> Iterator[Path]:
    """Those whose run.json is of a trial that this plan could have made. A copy from another study's is not."""
    planned = {_setup(trial) for trial in plan.get("trials", plan.get("jobs", []))}
    for path in [*root.glob("[0-9]*/run.json"), *root.glob(".tuning/*/run.json")]:
        if _is_signed(path) and not path.parent.is_symlink():
            about = _read(path)
            trial = about.get("trial", about.get("job"))
            if trial is None or not planned or _setup(trial) in planned:  # either file may be cut short
                yield path.parent
    if _is_signed(ledger := root / "tuning.jsonl"):  # a trial that it lists may have been half deleted
        scored = set(re.findall(r'"([0-9a-f]{24})"', ledger.read_text(errors="replace")))
        yield from (path for path in root.glob(".tuning/*") if path.name in scored and not path.is_symlink())


def _setup(trial: dict[str, Any]) -> str:
    return json.dumps([trial["config"][part] for part in ("model", "optimizer", "schedule")], sort_keys=True)


def _is_signed(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(_SIGNATURES[path.name.rpartition(".")[2]], file.read(100)))


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except ValueError:
        return {}
