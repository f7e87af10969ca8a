"""The Slurm executor, with submitit's local executor for a cluster. tests/cluster has a real one."""

import contextlib
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import submitit

from runner.backends import CuPyBackend, NumPyBackend
from runner.models import MLP
from runner.records.folder import Folder
from runner.settings import InputError
from runner.study.observer import Observer
from runner.study.progress import watch
from runner.training.executors.jobs import FolderJob
from runner.training.executors.slurm import Queue, Slurm
from runner.training.run import Run
from runner.training.stop import Interrupted, Stop
from tests.cluster.checks import hold, release, wait_for_held
from tests.cluster.mine import Held
from tests.commands import Project, numbers, wait_for
from tests.support import make_trial


class LocalQueue(Queue):
    programs = ()
    jobs = ()
    questions = 0

    def executor(self, max_timeouts, options):
        executor = submitit.LocalExecutor(self.logs, max_timeouts)
        executor.update_parameters(timeout_min=options["time"])
        return executor

    def submit(self, *arguments, **options):
        tasks = super().submit(*arguments, **options)
        self.jobs = [task.job for task in tasks]
        return tasks

    def ask(self):
        self.questions += 1
        return {job.job_id for job in self.jobs if not job.done()}

    def cancel(self):
        for task in self.ask():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(task), signal.SIGTERM)


@dataclass(frozen=True, kw_only=True)
class LocalSlurm(Slurm):
    queue = LocalQueue


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


def make_runs(root, count=2, **settings):
    root.mkdir(exist_ok=True)
    optimizer = Held(lr=0.05, momentum=0.9)
    trials = [make_trial(seed=seed, steps=300, optimizer=optimizer, **settings) for seed in range(count)]
    return [Run(trial, Folder(root / str(trial.seed))) for trial in trials]


@pytest.mark.slow
def test_a_task_that_is_cancelled_and_then_preempted_ends_with_the_same_numbers(project):
    runs, stop = make_runs(project.path), Stop()
    hold(project)
    with contextlib.suppress(Interrupted), LocalSlurm().open(project.path, print) as submit:
        submit([FolderJob(runs)])
        (first,) = wait_for_held(project, 1)
        raise Interrupted
    cancelled_at = runs[1].folder.checkpoint()["step"]

    with LocalSlurm().open(project.path, print) as submit:
        tasks = submit([FolderJob(runs)])
        (second,) = set(wait_for_held(project, 2)) - {first}
        os.kill(second, signal.SIGUSR2)
        wait_for(lambda: runs[1].folder.checkpoint()["step"] > cancelled_at)
        assert not runs[1].folder.is_finished
        release(project)
        list(watch([FolderJob(runs)], tasks, Observer(), "Training"))
    assert "Requeued" in tasks[0].job.stdout()
    assert tasks[0].queue.questions < 20

    FolderJob(here := make_runs(project.path / "here")).train(stop)
    assert [numbers(run.folder) for run in runs] == [numbers(run.folder) for run in here]


@pytest.mark.slow
def test_a_node_without_a_card_is_reported_by_the_task(project):
    executor, runs = LocalSlurm(), make_runs(project.path, backend=CuPyBackend())
    cohorts = [FolderJob(runs)]  # which needs no card here; submitit hides any from the task
    error = pytest.raises(ChildProcessError, match=r"ended before its trials did: .*backend=cupy .*\nIts log: ")
    with error, executor.open(project.path, print) as submit:
        list(watch(cohorts, submit(cohorts), Observer(), "Training"))


@pytest.mark.parametrize(("workers", "sizes"), [(None, [12]), (3, [4, 4, 4])])
def test_cohorts_are_full_unless_spread_over_workers(tmp_path, workers, sizes):
    assert list(map(len, LocalSlurm(workers=workers).cohorts([run.trial for run in make_runs(tmp_path, 12)]))) == sizes


@pytest.mark.parametrize(
    ("backend", "gpus", "wanted"),
    [
        (NumPyBackend(threads=3), None, (3, None)),
        (CuPyBackend(), None, (1, "gpu:1")),
        (CuPyBackend(), "a100:2", (1, "gpu:a100:2")),
    ],
)
def test_resources_follow_the_backend(tmp_path, backend, gpus, wanted):
    options = Slurm(gpus=gpus).options([FolderJob(make_runs(tmp_path, backend=backend))])
    assert (options["cpus_per_task"], options["gres"]) == wanted


@pytest.mark.parametrize(
    ("sbatch", "memory", "more"),
    [
        ({"mem-per-cpu": "2G", "job_name": "mine"}, None, {"mem_per_cpu": "2G"}),
        ({"mem": None, "exclusive": False}, None, {}),
        ({"account": "lab"}, "4096M", {"account": "lab"}),
    ],
)
def test_options_of_sbatch_take_the_place_of_ours(tmp_path, sbatch, memory, more):
    options = Slurm(sbatch=sbatch).options([FolderJob(make_runs(tmp_path))])
    assert (options["mem"], options["additional_parameters"]) == (memory, {"requeue": True, "ntasks": 1, **more})


def test_what_cannot_run_is_refused_beforehand(monkeypatch):
    with pytest.raises(InputError, match=r"or raise executor\.memory_gb"):
        LocalSlurm(memory_gb=1).capacity(make_trial(MLP(hidden=(8000, 8000))))
    with pytest.raises(InputError, match=r"executor\.cpus must be at least backend\.threads"):
        LocalSlurm(cpus=1).capacity(make_trial(backend=NumPyBackend(threads=2)))
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="no sbatch"):
        Slurm().capacity(make_trial())
    monkeypatch.setitem(sys.modules, "submitit", None)
    with pytest.raises(InputError, match=r"needs submitit.*\[slurm\]"):
        Slurm().capacity(make_trial())
