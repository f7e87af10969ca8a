"""What a script's own calls to MLflow left in its trial's folder: plain files, which any version of MLflow writes."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

NAME = "mlruns"


class Logged(NamedTuple):
    name: str
    value: float
    step: int
    time: int  # in milliseconds since 1970


def variables(folder: Path) -> dict[str, str | None]:
    """Those that send the calls there. None: the variable must not be set."""
    ours = {"MLFLOW_TRACKING_URI": (folder / NAME).as_uri(), "MLFLOW_ALLOW_FILE_STORE": "true"}
    return ours | dict.fromkeys(["MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_ID"])


def metrics(folder: Path) -> Iterator[Logged]:
    """A metric is a file with a line for each value: the time, the value and the step."""
    for name, path in _files(folder, "metrics"):
        with path.open() as lines:
            for time, value, step, *_ in (line.split() for line in lines if line.endswith("\n")):
                yield Logged(name, float(value), int(step), int(time))


def params(folder: Path) -> dict[str, str]:
    return {name: path.read_text("utf-8", errors="replace") for name, path in _files(folder, "params")}


def artifacts(folder: Path) -> dict[str, Path]:
    return dict(_files(folder, "artifacts"))


def _files(folder: Path, kind: str) -> Iterator[tuple[str, Path]]:
    """Of each run that the script made, the oldest first."""
    for top in sorted(folder.glob(f"{NAME}/*/*/{kind}"), key=lambda path: path.stat().st_mtime):
        for path in filter(Path.is_file, sorted(top.rglob("*"))):
            yield path.relative_to(top).as_posix(), path
