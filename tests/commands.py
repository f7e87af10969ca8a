"""Runs the real command in a scratch folder, and reads back what it stored."""

import contextlib
import csv
import functools
import importlib
import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from runner.records.files import read_arrays
from runner.records.folder import Folder
from runner.study.plan import Plan

ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith(("MLFLOW_", "PYTHONDONTWRITE"))}
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # for the tests' own MLflow clients


class Project:
    """A user's working directory."""

    def __init__(self, path, store=None):
        """With an empty `store` to copy, which saves the seconds of making one and of loading MLflow."""
        if store:
            Path(path, "outputs").mkdir()
            copy, home = shutil.copy(store, Path(path, "outputs", "mlflow.db")), Path(path, "outputs", "artifacts")
            with contextlib.closing(sqlite3.connect(copy)) as connection, connection:
                connection.execute("UPDATE experiments SET artifact_location = ?", [home.as_uri()])
        self.path, self.environment = Path(path), dict(ENVIRONMENT)
        self.uri = f"sqlite:///{self.path}/outputs/mlflow.db"

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "runner", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.path, env=self.environment, **pipes | options)

    def run(self, *arguments, status=0):
        """Run a command in this process, check its exit status, and return all that it printed."""
        from runner.cli.main import execute

        with self.entered(), contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(output):
            ended = execute(list(map(str, arguments)))
        assert ended == status, output.getvalue()
        return output.getvalue()

    def quick(self, *arguments, status=0):
        """As `run`, without the seconds that MLflow takes to load."""
        return self.run(*arguments, "tracking=none", status=status)

    @contextlib.contextmanager
    def entered(self):
        """This process, as if it had been started in the project."""
        environment = mock.patch.dict(os.environ, self.environment, clear=True)
        with contextlib.chdir(self.path), environment, pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "path", [str(self.path), *sys.path])
            patch.setattr(sys, "argv", ["runner"])
            importlib.invalidate_caches()
            try:
                yield
            finally:
                for path in self.path.glob("*.py"):
                    sys.modules.pop(path.stem, None)

    def shell(self, *arguments, status=0, **options):
        """As `run`, in a process of its own."""
        with self.start(*arguments, stderr=subprocess.STDOUT, **options) as process:
            try:
                output = process.communicate(timeout=240)[0]
            finally:
                process.kill()
        assert process.returncode == status, output
        return output

    def write(self, name, text):
        (path := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    @property
    def latest(self):
        """The folder of the newest command."""
        return max(self.path.glob("outputs/????-??-??/*"))

    @functools.cached_property
    def client(self):
        from mlflow import MlflowClient

        return MlflowClient(self.uri)

    def runs(self, search=""):
        return self.client.search_runs([self.client.get_experiment_by_name("runner").experiment_id], search)

    def history(self, run, metric):
        points = self.client.get_metric_history(run.info.run_id, metric)
        return sorted((point.step, point.value) for point in points)

    def points(self, run):
        """Every (step, metric, value), with NaN as 0. SQL is many times faster than MLflow, where it can be used."""
        if not self.uri.startswith("sqlite"):
            return [(step, key, np.nan_to_num(x)) for key in run.data.metrics for step, x in self.history(run, key)]
        with contextlib.closing(sqlite3.connect(self.uri.removeprefix("sqlite:///"))) as store:
            return store.execute(
                "SELECT step, key, value FROM metrics WHERE run_uuid = ?", [run.info.run_id]
            ).fetchall()

    def artifacts(self, run):
        return {artifact.path for artifact in self.client.list_artifacts(run.info.run_id)}


def make_store(path):
    from mlflow import MlflowClient

    MlflowClient(f"sqlite:///{path}").create_experiment("runner")
    return path


def assert_mirrored(project, root):
    """Each trial under `root` is one ended run in MLflow, with exactly the points of its folder."""

    runs = project.runs(f"tags.sweep = '{Plan.load(root).id}'")
    runs = [run for run in runs if "replicates" not in run.data.tags]  # these sum up a setting's tuning
    folders = [folder for folder in [Folder(root), *trial_folders(root)] if folder.about()]
    assert sorted(run.data.tags["folder"] for run in runs) == sorted(str(folder.path) for folder in folders)
    for run in runs:
        folder = Folder(Path(run.data.tags["folder"]))
        assert run.info.status != "RUNNING"
        assert run.data.tags["outcome"] == folder.outcome().state
        points = folder.points.read()
        values = np.nan_to_num(points["value"]).tolist()
        wanted = zip(
            points["step"].tolist(), np.take(folder.points.names(), points["metric"]).tolist(), values, strict=True
        )
        assert sorted(project.points(run)) == sorted(wanted)
    return runs


def trial_folders(root):
    return [Folder(path) for path in sorted(root.glob("[0-9]*"), key=lambda path: int(path.name))]


def trainings_of(root):
    """Those in a comparison's history."""
    lines = map(json.loads, filter(None, (root / "history.jsonl").read_text().splitlines()))
    return [line["training"] for line in lines if "training" in line]


def numbers(folder):
    """Everything that must be the same, bit for bit, however a trial was run."""
    weights = read_arrays(folder.weights_path)[0] if folder.weights_path.exists() else {}
    points = folder.points.read()
    curves = [
        points["step"].tobytes(),
        np.take(folder.points.names(), points["metric"]).tolist(),
        points["value"].tobytes(),
    ]
    return folder.outcome(), curves, {name: values.tobytes() for name, values in weights.items()}


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
