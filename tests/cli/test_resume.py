"""Nothing is lost to a signal, a full disk, or a store or writer that fails."""

import contextlib
import json
import random
import resource
import signal
import sqlite3

import numpy as np
import psutil
import pytest

from runner.records.folder import Folder
from tests.commands import Project, assert_mirrored, numbers, wait_for
from tests.interruptions import COMMANDS, break_and_resume, break_the_making_of_a_store, interrupt

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("kind", "signals"),
    [
        ("run", [signal.SIGTERM, signal.SIGKILL]),
        ("sweep", [signal.SIGKILL, signal.SIGINT]),
        ("compare", [signal.SIGKILL, signal.SIGTERM, signal.SIGKILL]),
    ],
)
def test_an_interrupted_command_resumes_to_the_unbroken_result(project, kind, signals):
    project.run(*COMMANDS[kind])
    assert break_and_resume(project, kind, project.latest, signals, random.Random(4)) > 0


def test_a_store_is_whole_or_absent_after_a_kill(tmp_path):
    assert break_the_making_of_a_store(tmp_path, random.Random(1))


def test_resume_refuses_a_busy_folder_changed_data_and_a_newer_format(project):
    x = np.random.default_rng(0).random((200, 3))
    np.savez(project.path / "table.npz", x=x, y=x.sum(axis=1))
    root = project.path / "run"
    arguments = ["data=file", "data.path=table.npz", "data.target=y", "train.steps=5e6", "train.eval_every=1e6"]
    with project.start(*arguments, "hydra.run.dir=run", "tracking.wait_seconds=0") as process:
        try:
            wait_for(Folder(root).points.__len__)
            process.send_signal(signal.SIGSTOP)
            assert "another process" in project.run("resume", root, status=2)
        finally:
            process.terminate()
            process.send_signal(signal.SIGCONT)
    assert "already holds a run" in project.run("hydra.run.dir=run", status=2)
    np.savez(project.path / "table.npz", x=x, y=x.prod(axis=1))
    assert "the data has changed" in project.run("resume", root, status=2)
    (root / "plan.json").write_text(json.dumps(json.loads((root / "plan.json").read_text()) | {"format": 99}))
    assert "has format 99" in project.run("resume", root, status=2)
    assert "holds no plan.json" in project.run("resume", project.path, status=2)


def test_training_finishes_while_the_store_is_locked(project):
    with contextlib.closing(sqlite3.connect(project.path / "outputs" / "mlflow.db")) as store:
        store.execute("BEGIN EXCLUSIVE")
        output = project.run("train.steps=200", "tracking.wait_seconds=1")
    assert "Completed 200 steps" in output
    assert "python -m runner resume" in output
    project.run("resume", project.latest)
    (run,) = assert_mirrored(project, project.latest)
    assert "curves.png" in project.artifacts(run)


def test_training_finishes_when_the_writer_dies(project):
    root = project.path / "run"
    with project.start("train.steps=20000", "hydra.run.dir=run") as process:
        wait_for(Folder(root).points.__len__)
        process.send_signal(signal.SIGSTOP)  # so that the writer dies with part of the run delivered
        try:
            wait_for(lambda: (root / "mlflow.json").exists() and "points" in (root / "mlflow.json").read_text())
            (writer,) = psutil.Process(process.pid).children()
            writer.kill()
        finally:
            process.send_signal(signal.SIGCONT)
        output = "".join(process.communicate())
    assert "Completed 20,000 steps" in output
    assert "the writer process ended" in output
    project.run("resume", root)
    assert_mirrored(project, root)


def test_a_full_disk_gives_a_clear_error_and_leaves_the_checkpoint_usable(project):
    arguments, root = ["train.steps=10000", "model.hidden=[128]"], project.path / "run"
    project.run(*arguments)
    interrupt(project, [*arguments, "hydra.run.dir=run"], root, signal.SIGTERM, points=1)
    checkpoint = (root / "checkpoint.npz").read_bytes()
    full = len(checkpoint) + 1000  # a limit on the size of files fails writes as a full disk does
    output = project.shell(
        "resume", root, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (full, full))
    )
    assert "File too large" in output
    assert "Traceback" not in output
    assert (root / "checkpoint.npz").read_bytes() == checkpoint
    project.run("resume", root)
    assert numbers(Folder(root)) == numbers(Folder(project.latest))
    assert_mirrored(project, root)


def test_eight_runs_started_at_once_on_a_store_that_does_not_exist(tmp_path):
    project = Project(tmp_path)
    processes = [project.start("train.steps=40", f"seed={seed}") for seed in range(8)]
    outputs = ["".join(process.communicate()) for process in processes]
    assert [process.returncode for process in processes] == [0] * 8, outputs
    runs = [run for root in tmp_path.glob("outputs/????-??-??/*") for run in assert_mirrored(project, root)]
    assert sorted(run.data.params["seed"] for run in runs) == list("01234567")
