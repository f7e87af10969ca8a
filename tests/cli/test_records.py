"""Faults and damage cost no more than their own trial; and `ls`, `report` and `rm`."""

import shutil
import threading

import pytest
from filelock import FileLock

import runner
from runner.records.folder import Folder
from tests.commands import Project, numbers, trial_folders, wait_for

SWEEP = "-m", "seed=0,1,2", "train.steps=60", "executor.workers=1"
FAULTY = """
from pathlib import Path
from runner.optimizers import SGD

class Faulty(SGD):
    def update(self, p, step):
        if step.number == 50 and Path("fault").exists() and (step.momentum < 0.6).any():
            raise {}("on purpose")
        super().update(p, step)
"""


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("whole"))
    project.quick(*SWEEP)
    return project.latest


@pytest.mark.parametrize("error", ["OSError", "RuntimeError"])
@pytest.mark.slow
def test_a_trial_that_raises_keeps_its_checkpoint_and_is_tried_again(project, error):
    project.write("faulty.py", FAULTY.format(error))
    project.write("fault", "")
    sweep = ["-m", "optimizer._target_=faulty.Faulty", "optimizer.momentum=0.5,0.9", *SWEEP[2:]]
    project.quick(*sweep, "train.checkpoint_seconds=1e-9", status=1)
    failed, other = trial_folders(project.latest)
    assert (failed.outcome().state, other.outcome().state) == ("failed", "completed")
    assert failed.checkpoint()["step"] > 0
    (project.path / "fault").unlink()
    project.run("resume", project.latest)
    project.quick("optimizer.momentum=0.5", "train.steps=60")
    assert numbers(failed) == numbers(Folder(project.latest))


@pytest.mark.slow
def test_fail_fast_stops_at_the_first_failure(project):
    project.write("faulty.py", FAULTY.format("ValueError"))
    project.write("fault", "")
    sweep = ["-m", "optimizer._target_=faulty.Faulty", "optimizer.momentum=0.5", "train.steps=60,9000000"]
    assert "executor.fail_fast" in project.quick(
        *sweep, "optimizer.lr=1e-3", "executor.fail_fast=true", "executor.workers=1", status=1
    )


@pytest.mark.parametrize("name", ["points.bin", "result.json", "weights.npz"])
def test_a_file_that_is_cut_short_has_its_trial_trained_again(project, whole, name):
    root = shutil.copytree(whole, project.path / "copy")
    (path := root / "1" / name).write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "That trial is trained again" in project.run("resume", root)
    assert list(map(numbers, trial_folders(root))) == list(map(numbers, trial_folders(whole)))


@pytest.mark.slow
def test_a_folder_that_is_deleted_in_mid_sweep_ends_the_command_with_the_truth(project):
    root = project.path / "doomed"

    def delete():
        wait_for(Folder(root / "0").points.__len__)
        shutil.rmtree(root.rename(project.path / "gone"))

    (thread := threading.Thread(target=delete)).start()
    output = project.run(*SWEEP, "train.steps=5e6", "hydra.sweep.dir=doomed", status=1)
    thread.join()
    assert "was deleted while its trials trained" in output
    assert "has everything" not in output
    assert not root.exists()
    assert "RUNNING" not in [run.info.status for run in project.runs()]


def test_ls_and_report(project, whole):
    root = shutil.copytree(whole, project.path / "outputs" / "day" / "copy")
    listed = project.run("ls")
    assert all(words in listed for words in ("outputs/day/copy", "completed", "python -m runner -m seed=0,1,2"))
    (root / "report.html").unlink()
    project.run("report", root)
    assert (root / "report.html").read_text().split("Taking")[0] == (whole / "report.html").read_text().split("Taking")[
        0
    ]


def test_rm_asks_first_and_deletes_only_what_is_ours_and_at_rest(project, whole, monkeypatch):
    root = shutil.copytree(whole, project.path / "copy")
    (root / "notes.txt").write_text("mine")
    assert "holds no plan.json" in project.run("rm", "--yes", project.path, status=2)
    with FileLock(root / ".lock"):
        assert "another process" in project.run("rm", "--yes", root, status=2)
    monkeypatch.setattr("builtins.input", lambda _: "")
    assert "Nothing was deleted" in project.run("rm", root, status=1)
    project.run("rm", "--yes", root)
    assert [path.name for path in root.iterdir()] == ["notes.txt"]


@pytest.mark.slow
def test_rm_deletes_a_comparisons_runs_and_no_others(project):
    project.run("train.steps=5")
    project.run("task=compare", "task.seeds=2", "task.rates=3", "train.steps=20")
    project.run("rm", "--yes", root := project.latest)
    assert not root.exists()
    assert len(project.runs()) == len(list(project.path.glob("outputs/artifacts/*/artifacts"))) == 1


def test_ls_gives_the_score_and_finds_commands_by_their_words(project, whole):
    shutil.copytree(whole, project.path / "done")
    (shutil.copytree(whole, project.path / "cut") / "summary.json").unlink()
    assert f"val/loss {runner.results(whole).scores['val/loss']:.4g}" in project.run("ls")
    _, row, typed = project.run("ls", "--find", "INTERRUPTED", "--find", "seed=0,1").splitlines()
    assert (row.split()[0], typed.split()[:4]) == ("cut", ["python", "-m", "runner", "-m"])
    assert "No command in this folder mentions rbm" in project.run("ls", "--find", "rbm")


def test_predict_says_which_model_of_an_unfinished_sweep_it_took(project, whole):
    root = shutil.copytree(whole, project.path / "cut")
    (root / "0" / "result.json").unlink()
    project.write("new.csv", "\n".join([",".join(f"pixel{n}" for n in range(64)), ",".join(["8"] * 64)]))
    output = project.run("predict", "cut", "new.csv", "-o", "out.csv")
    assert "1 of 3 trials have not finished" in output
    assert "with the leader, seed=1 (cut/1)" in output
