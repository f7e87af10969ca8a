"""MLflow's plain files, as any version of it writes them: `mlruns/EXPERIMENT/RUN/`."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from runner.logs.settings import Setting, read_yaml
from runner.logs.values import Value

NAME = "mlruns"
META = "meta.yaml"
RUN_ID = re.compile(r"[0-9a-f]{32}")
_METRIC = re.compile(rf"(?:^|/){RUN_ID.pattern}/metrics/(.+)")
_STATES = {"1": "RUNNING", "2": "SCHEDULED", "3": "FINISHED", "4": "FAILED", "5": "KILLED"}


def variables(folder: Path) -> dict[str, str | None]:
    """Those that send a script's calls to `folder`. None: the variable must not be set."""
    ours = {"MLFLOW_TRACKING_URI": (folder / NAME).as_uri(), "MLFLOW_ALLOW_FILE_STORE": "true"}
    if registry := os.environ.get("MLFLOW_REGISTRY_URI") or os.environ.get("MLFLOW_TRACKING_URI"):
        ours["MLFLOW_REGISTRY_URI"] = registry  # or it would follow the other, and hold no models
    return ours | dict.fromkeys(["MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_ID"])


def metric_of(path: Path) -> str | None:
    """The name of the metric that this file holds, if it is one of those."""
    found = _METRIC.search(path.as_posix())
    return found[1] if found else None


def entries(path: Path) -> Iterator[Value]:
    """A metric's file has a line for each value: the time, the value and the step, which is 0 if none was given."""
    name = metric_of(path) or path.name
    with path.open(errors="replace") as lines, contextlib.suppress(ValueError):
        for _, value, step, *_ in (line.split() for line in lines if line.endswith("\n")):
            yield Value(name, float(value), int(step) or None)


def name_and_state(run: Path) -> tuple[str, str]:
    meta = read_yaml(run / META)
    meta = meta if isinstance(meta, dict) else {}
    state = "deleted" if meta.get("lifecycle_stage") == "deleted" else _STATES.get(meta.get("status", ""), "unknown")
    return meta.get("run_name") or run.name, state


def settings_in(run: Path) -> Iterator[Setting]:
    """The name of its experiment, its tags and its params."""
    if isinstance(experiment := read_yaml(run.parent / META), dict) and "name" in experiment:
        yield Setting("experiment", experiment["name"])
    for name, path in (files(run, "tags") | files(run, "params")).items():
        if not name.startswith("mlflow."):
            yield Setting(name, path.read_text("utf-8", errors="replace"))


def files(run: Path, kind: str) -> dict[str, Path]:
    """By name. `kind` is metrics, params, tags or artifacts."""
    top = run / kind
    return {path.relative_to(top).as_posix(): path for path in sorted(top.rglob("*")) if path.is_file()}


def params(folder: Path) -> dict[str, str]:
    return {name: path.read_text("utf-8", errors="replace") for name, path in _of_script(folder, "params").items()}


def artifacts(folder: Path) -> dict[str, Path]:
    return _of_script(folder, "artifacts")


def _of_script(folder: Path, kind: str) -> dict[str, Path]:
    """Of all the runs that a script made in `folder`. The newest has the last word."""
    tops = sorted(folder.glob(f"{NAME}/*/*/{kind}"), key=lambda path: path.stat().st_mtime)
    return {name: path for top in tops for name, path in files(top.parent, kind).items()}
