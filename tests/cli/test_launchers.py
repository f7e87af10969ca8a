"""Hydra's stock launchers. `make test-cluster` pairs every one of them with both sweepers."""

import os
import signal
import socket
from pathlib import Path

import pytest

from runner.study.plan import Plan
from tests.cluster.checks import (
    HELD,
    all_numbers,
    assert_reported,
    files_with,
    finish,
    hold,
    numbers_alone,
    release,
    wait_for_held,
)
from tests.commands import Project, read_csv, trial_folders, wait_for


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def closed_store():
    """A URI with a password, at a port that we hold and do not serve."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://ann:hunter2@127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.slow
def test_joblib_reports_a_failed_trial_beside_the_others(project):
    project.environment["PYTHONPATH"] = str(Path(__file__).parents[2])
    functions = "tests.cluster.mine.broken,runner.schedules.time_decay"
    sweep = ["-m", "schedule=lambda", f"schedule.fn={functions}", "train.steps=80"]
    output = project.run(*sweep, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2", status=1)
    assert "failed: ZeroDivisionError: on purpose" in output
    assert [row["failed"] for row in read_csv(project.latest / "results.csv")] == ["0", "1"]
    assert all_numbers(project.latest)[1] == numbers_alone(project.latest)[1]
    assert_reported(project, project.latest)


@pytest.mark.slow
def test_submitit_requeues_and_saves_no_password_from_yaml(project, closed_store):
    hold(project)
    experiment = f"""\ufeff# @package _global_
defaults: [override /hydra/launcher: submitit_local, override /hydra/sweeper: basic]
tracking: {{uri: "{closed_store}", wait_seconds: 0}}
hydra: {{output_subdir: .hydra}}
"""
    project.write("my/experiment/lab.yaml", experiment)
    with project.start("-m", "-cd", "my", "experiment=lab", HELD, "train.steps=300") as process:
        os.kill(*wait_for_held(project, 1), signal.SIGUSR2)
        wait_for(trial_folders(project.latest)[0].checkpoint)
        release(project)
        assert "hunter2" not in finish(process)
    assert all_numbers(project.latest) == numbers_alone(project.latest)
    saved = {path.name for path in files_with("//ann@", project.latest)}
    assert saved > {"multirun.yaml", "config.yaml", "plan.json"}
    assert not files_with("hunter2", project.latest)


@pytest.mark.slow
def test_an_interrupted_stock_sweep_has_planned_every_job(project, closed_store):
    hold(project)
    stock = ["hydra/launcher=basic", "hydra/sweeper=basic", f"tracking.uri={closed_store}", "tracking.wait_seconds=0"]
    with project.start("-m", "seed=0,1", HELD, "train.steps=300", *stock) as process:
        wait_for_held(project, 1)
        process.terminate()
        assert "To finish: python -m runner resume" in finish(process, 1)
    assert [bool(folder.checkpoint()) for folder in trial_folders(project.latest)] == [True]
    assert [trial.name for trial in Plan.load(project.latest).trials] == ["seed=0", "seed=1"]
    assert not files_with("hunter2", project.latest)
