"""Kills real commands at seeded random points, resumes them, and compares with an unbroken run.

The tests do so a few times. For many:  python -m tests.interruptions 1000 [SEED]
"""

import contextlib
import os
import random
import signal
import sqlite3
import sys
import tempfile
import time
from pathlib import Path

import psutil

from runner.records.folder import Folder
from runner.records.points import POINT
from runner.study.plan import Plan
from tests.commands import Project, assert_mirrored, numbers, trial_folders, wait_for

OFTEN = "train.checkpoint_seconds=0.05"
COMMANDS = {
    "run": ["model=rbm", "model.persistent=true", "optimizer=adamw", "schedule=plateau", "train.steps=9000", OFTEN],
    "sweep": [
        "-m",
        "model.dropout=0.2",
        "schedule=plateau,cycle",
        "optimizer.lr=0.1,1e5",
        "seed=0,1",
        "train.steps=8000",
        OFTEN,
    ],
    "compare": [
        "task=compare",
        "task.schedules=[linear,constant]",
        "task.seeds=3",
        "train.steps=3000",
        "task.rates=3",
        "task.tuning_seeds=1",
        OFTEN,
    ],
}


def folders_of(root):
    return trial_folders(root) or [Folder(root)]


def points_in(root):
    return sum(len(folder.points) for folder in folders_of(root))


def has_trained(root, points, since):
    """Whether the curves and the records of tuning take the room of `points`, and one is newer than `since`."""
    with contextlib.suppress(FileNotFoundError):
        files = [path.stat() for path in [*root.rglob("points.bin"), *root.glob(".tuning/[!.]*.npz")]]
        is_fresh = any(file.st_mtime > since for file in files)
        return is_fresh and sum(file.st_size for file in files) >= points * POINT.itemsize
    return False


def interrupt(project, arguments, root, number, points, *, target="command"):
    """Start a command, send it a signal once it trains and its folders hold `points`, and return what it printed.

    The `target` is the command, its whole process group, or both the command and its writer.

    Every process that it started must then end by itself.
    """
    began = time.time()
    with project.start(*arguments, start_new_session=True) as process:
        try:
            wait_for(lambda: process.poll() is not None or has_trained(root, points, began))
            children = []
            with contextlib.suppress(psutil.Error, ProcessLookupError):
                children = psutil.Process(process.pid).children(recursive=True)
                for child in children if target == "writer" else ():
                    if "runner.tracking.daemon" in " ".join(child.cmdline()):
                        child.kill()
                (os.killpg if target == "group" else os.kill)(process.pid, number)
            output = "".join(process.communicate(timeout=120))
        finally:
            process.kill()
    wait_for(lambda: not any(map(is_alive, children)))
    return output


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def break_and_resume(project, kind, unbroken, signals, generator):
    """Interrupt a command once for each of `signals`, and finish it. Returns how many of them cut training short."""
    root = project.path / f"broken-{generator.getrandbits(32)}"
    arguments = [*COMMANDS[kind], f"hydra.run.dir={root}", f"hydra.sweep.dir={root}"]
    shares = sorted(generator.uniform(0, 0.9) for _ in signals)
    finished, landed, was_orphaned = {}, 0, False
    for number, share in zip(signals, shares, strict=True):
        target = generator.choice(["command", "group", "writer"])
        output = interrupt(project, arguments, root, number, share * points_in(unbroken), target=target)
        assert "Traceback" not in output, output
        if points_in(root) < points_in(unbroken):
            landed += 1
            assert not list(root.glob("report.html")), "unfinished trials are never ranked"
            assert number == signal.SIGKILL or f"python -m runner resume {root.name}" in output.replace(
                f"{root.parent}/", ""
            )
        with contextlib.closing(sqlite3.connect(project.path / "outputs" / "mlflow.db")) as store:
            running = store.execute("SELECT count(*) FROM runs WHERE status = 'RUNNING'").fetchone()[0]
        assert target == "writer" or not running or was_orphaned
        was_orphaned = running > 0  # until a later writer has had the time to close them
        finished = {path: path.stat().st_mtime_ns for path in root.glob("*/result.json")} | finished
        arguments = ["resume", root]
        if points_in(root) == points_in(unbroken):
            break
    ids = {run.info.run_id for run in project.runs()}
    project.run(*arguments)
    assert list(map(numbers, folders_of(root))) == list(map(numbers, folders_of(unbroken)))
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in finished.items()), "finished trials are not rerun"
    assert_mirrored(project, root)
    assert len(project.runs(f"tags.study = '{Plan.load(root).id}'")) == (kind != "run")
    assert ids <= {run.info.run_id for run in project.runs()}
    for name in ("results.csv", "verdict.json"):
        assert [path.read_text() for path in root.glob(name)] == [path.read_text() for path in unbroken.glob(name)]
    return landed


def break_the_making_of_a_store(folder, generator):
    """Kill the writer, and the command, while a new store is being made. Returns whether it was caught at that."""
    project, root = Project(folder), Path(folder, "run")
    with project.start("train.steps=40", f"hydra.run.dir={root}") as process:
        wait_for(lambda: process.poll() is not None or list(project.path.glob("outputs/.mlflow.db.*/mlflow.db")))
        time.sleep(generator.uniform(0, 0.5))
        for each in [*psutil.Process(process.pid).children(), process]:
            each.kill()
        process.communicate()
    was_caught = not (project.path / "outputs" / "mlflow.db").exists()
    project.run("resume", root)
    assert_mirrored(project, root)
    return was_caught


def main(wanted, seed=0):
    generator, landed = random.Random(seed), 0
    with tempfile.TemporaryDirectory() as folder:
        project, unbroken = Project(folder), {}
        for kind, arguments in COMMANDS.items():
            project.run(*arguments)
            unbroken[kind] = project.latest
        while landed < wanted:
            if (kind := generator.choice([*COMMANDS, "new store"])) in COMMANDS:
                signals = generator.choices([signal.SIGKILL, signal.SIGTERM, signal.SIGINT], [2, 1, 1], k=25)
                landed += break_and_resume(project, kind, unbroken[kind], signals, generator)
            else:
                landed += break_the_making_of_a_store(tempfile.mkdtemp(dir=folder), generator)
            print(f"{landed} interruptions so far, with nothing lost or doubled (last: a {kind})", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
