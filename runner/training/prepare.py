"""From a job's config to a checked trial, so that every mistake shows before any training."""

import contextlib
import functools
import platform
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

from runner.backends.base import Backend
from runner.data.base import Source
from runner.models.base import Model
from runner.optimizers import Optimizer
from runner.records.plan import SHARED, Job
from runner.records.run_folder import RunFolder
from runner.schedules import Momentum, Schedule
from runner.settings import InputError, Settings, build, suggest
from runner.training.run import Run
from runner.training.trial import Train, Trial

_PARTS: dict[str, type[Settings]] = {
    "model": Model,
    "data": Source,
    "optimizer": Optimizer,
    "schedule": Schedule,
    "momentum": Momentum,
    "backend": Backend,
    "train": Train,
}
_PACKAGES = ("schedule-runner", "numpy", "numba", "hydra-core", "mlflow", "cupy-cuda12x", "cupy-cuda13x")


def build_trial(job: Job) -> Trial:
    known = {*SHARED, *_PARTS, "seed", "metric"}
    for key in job.config.keys() - known:
        raise InputError(f"{key} is not a setting. {suggest(str(key), known)}")
    parts: dict[str, Any] = {key: build(key, job.config.get(key), base) for key, base in _PARTS.items()}
    values = {key: job.config[key] for key in ("seed", "metric") if key in job.config}
    trial = Trial(**parts, **values, tuning=job.tags.get("phase") in ("tuning", "range_test"))
    _ = trial.total_bytes, trial.metrics  # these read the data, and refuse what does not suit it
    try:
        trial.rates(), trial.momenta()
    except InputError:
        raise
    except Exception:
        pass  # the user's own code raised: that fails this one trial, in the loop
    return trial


def prepare(job: Job, path: Path) -> Run:
    trial, folder = build_trial(job), RunFolder(path)
    fingerprint = trial.data.load().fingerprint
    if (about := folder.about()) and about[1]["data_fingerprint"] != fingerprint:
        raise InputError(f"the data has changed since {path} began; put it back to resume, or start a new run")
    return Run(trial, job, folder, {"data_fingerprint": fingerprint} | _environment())


def unfinished_cycle(trial: Trial) -> str | None:
    """A warning, if the schedule's first cycle outlasts the run."""
    schedule = trial.schedule
    length = schedule.length(trial.horizon.window(schedule.warmup_steps))
    if (cycle := schedule.first_cycle(length)) > length:
        return (
            f"the schedule's first cycle takes {cycle:,} {schedule.unit}s and will not finish in the run's {length:,}"
        )
    return None


@functools.cache
def _environment() -> dict[str, str]:
    facts = {"version.python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            facts[f"version.{package}"] = metadata.version(package)
    with contextlib.suppress(OSError, subprocess.CalledProcessError):  # no git, or no repository here
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        facts["git_commit"] = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    return facts
