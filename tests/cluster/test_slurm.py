"""`executor=slurm` and Hydra's Slurm launcher, on a real one-node Slurm that has no accounting."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from runner.records.folder import Folder
from tests.cluster.checks import (
    HELD,
    MINE,
    all_numbers,
    assert_reported,
    files_with,
    finish,
    hold,
    numbers_alone,
    release,
    wait_for_held,
)
from tests.commands import Project, numbers, trial_folders, wait_for

pytestmark = pytest.mark.cluster

NAMESPACES = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]  # all inside end with it
SWEEP = ["-m", "optimizer.lr=0.03,0.1", "seed=0,1", "train.steps=1000"]
HELD_SWEEP = [*SWEEP, HELD, "train.checkpoint_seconds=1000", "executor=slurm", "executor.workers=2"]


class Cluster:
    def __init__(self, path, pid):
        self.path = path
        self.enter = ["nsenter", f"--target={pid}", "--net", "--uts", "env", f"SLURM_CONF={path}/slurm.conf"]

    def __call__(self, *command):
        return subprocess.check_output([*self.enter, *command], text=True)

    def tasks(self, *options):
        return self("squeue", "--array", "--noheader", "--format=%i", *options).split()


class Command(subprocess.Popen):
    def __exit__(self, *error):
        self.kill()  # or a failed test would wait for a held sweep
        super().__exit__(*error)


class ClusterProject(Project):
    run = Project.shell  # this process is outside the cluster's namespaces

    def __init__(self, path, cluster):
        super().__init__(path)
        self.python = [*cluster.enter, sys.executable]

    def start(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [*self.python, "-m", "runner", *map(str, arguments)]
        return Command(command, cwd=self.path, env=self.environment, **pipes | options)


@pytest.fixture(scope="module")
def cluster():
    programs = ("slurmctld", "slurmd", "sbatch", "munged", "unshare", "nsenter", "ip")
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"needs {', '.join(missing)}: apt-get install slurm-wlm munge iproute2")
    if subprocess.run([*NAMESPACES, "true"]).returncode:
        pytest.skip("needs root, and the right to make namespaces")
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:  # a socket's path must be short
        command = [*NAMESPACES, "bash", Path(__file__).with_name("slurm.sh")]
        environment = os.environ | {"SLURM_CONF": f"{folder}/slurm.conf"}
        with subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as process:
            try:
                wait_for(lambda: Path(folder, "ready").exists() or process.poll() is not None)
                assert process.poll() is None, Path(log.name).read_text()
                yield Cluster(Path(folder), process.pid)
            finally:
                process.kill()


@pytest.fixture
def project(tmp_path, cluster):
    yield ClusterProject(tmp_path, cluster)
    cluster("scancel", "--user=root")
    wait_for(lambda: not cluster.tasks())


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """The folder of the same sweep on this machine."""
    project = Project(tmp_path_factory.mktemp("local"))
    project.run(*SWEEP)
    return project.latest


def checkpoint_steps(root):
    return [int(state["step"]) for folder in trial_folders(root) if (state := folder.checkpoint())]


def test_tasks_go_on_after_a_time_limit_and_a_preemption(project, cluster, local):
    hold(project)
    with project.start(*HELD_SWEEP, "+executor.sbatch.comment=mine", "executor.memory_gb=1.5") as process:
        wait_for_held(project, 2)
        asked = cluster("squeue", "--array", "--noheader", "--format=%K %P %l %C %m %k")
        assert sorted(asked.splitlines()) == ["0 main 1:00:00 1 1.50G mine", "1 main 1:00:00 1 1.50G mine"]

        task = min(cluster.tasks())
        cluster("scontrol", "update", f"JobId={task}", "TimeLimit=1")  # Slurm's warning is now due
        wait_for(lambda: len(checkpoint_steps(project.latest)) >= 2 and task in cluster.tasks("--states=PENDING"))
        cluster("scontrol", "update", f"JobId={task}", "TimeLimit=60")
        wait_for_held(project, 3)

        before = [folder.points.steps_done() for folder in trial_folders(project.latest)]
        cluster("srun", "--partition=urgent", "--cpus-per-task=2", "true")
        after = checkpoint_steps(project.latest)
        assert after == [folder.points.steps_done() for folder in trial_folders(project.latest)]
        assert all(0 < early <= late < 1000 for early, late in zip(before, after, strict=True))
        wait_for_held(project, 5)

        cluster("scontrol", "update", "PartitionName=main", "GraceTime=10")  # SIGTERM is now only a warning
        cluster("srun", "--partition=urgent", "--cpus-per-task=2", "true")
        cluster("scontrol", "update", "PartitionName=main", "GraceTime=0")
        release(project)
        finish(process)
    assert all_numbers(project.latest) == all_numbers(local)
    assert_reported(project, project.latest)


def test_ctrl_c_cancels_and_resume_starts_no_second_copy(project, cluster, local):
    hold(project)
    with project.start(*HELD_SWEEP) as process:
        wait_for_held(project, 2)
        process.send_signal(signal.SIGINT)
        assert "To finish: python -m runner resume" in finish(process, 1)
    assert not cluster.tasks()
    assert len(checkpoint_steps(project.latest)) == 4

    cluster("sbatch", "--partition=urgent", "--output=/dev/null", "--wrap=sleep 300")  # leaves us one CPU
    with project.start("resume", project.latest) as process:
        wait_for_held(project, 3)
        process.kill()  # as when a login ends: one task runs on, and the other stays queued
        assert len(left := cluster.tasks("--partition=main")) == 2
        with project.start("resume", project.latest) as second:
            assert second.stdout.readline().startswith("Data")
            assert second.stdout.readline().startswith("Waiting for the tasks")
            assert cluster.tasks("--partition=main") == left
            release(project)
            assert "Submitted" not in finish(second)
    assert all_numbers(project.latest) == all_numbers(local)
    assert_reported(project, project.latest)


def test_a_dead_task_is_an_error_and_a_single_run_resumes(project, local):
    project.write("mine.py", MINE)
    project.write("die", "")
    output = project.run("executor=slurm", HELD, "optimizer.lr=0.03", "train.steps=1000", status=1)
    assert "ended before its trials did: srun: error: localhost: task 0: Killed" in output
    assert "Traceback" not in output
    (project.path / "die").unlink()
    assert "Completed 1,000 steps" in project.run("resume", project.latest)
    assert numbers(Folder(project.latest)) == all_numbers(local)[0]


def test_what_the_cluster_lacks_is_named(project):
    output = project.run("executor=slurm", "executor.partition=absent", status=2)
    assert output.count("invalid partition specified: absent") == 1
    project.environment["CUDA_VISIBLE_DEVICES"] = ""
    output = project.run("executor=slurm", "backend=cupy", "executor.gpus=0", status=1)
    assert "ended before its trials did: runner.settings.InputError: backend=cupy" in output


def test_a_comparison_reaches_the_local_verdict(project):
    compare = ["task=compare", "task.schedules=[constant,linear]", "task.seeds=3", "task.rates=5", "train.steps=100"]
    project.run(*compare)
    here = project.latest
    project.write("small.py", "from runner.training.executors import slurm\nslurm.ARRAY_TASKS = 2\n")
    output = project.run(*compare, "executor=slurm", "executor._target_=small.slurm.Slurm", "executor.workers=3")
    assert re.findall(r"Submitted Slurm job \d+; tasks: (\d+)", output)[:2] == ["2", "1"]
    assert all_numbers(project.latest) == all_numbers(here)


def test_a_users_function_that_crashes_fails_alone(project):
    project.write("mine.py", Path(__file__).parents[1].joinpath("training", "mine.py").read_text())
    project.write("crash-1", "")
    project.quick("-m", "model.fn=mine.fit", "train.steps=10", "seed=range(3)", "executor=slurm", status=1)
    assert [folder.outcome().state for folder in trial_folders(project.latest)] == ["completed", "failed", "completed"]
    (project.path / "crash-1").unlink()
    project.run("resume", project.latest)
    assert sorted(line[0] for line in (project.path / "calls.txt").read_text().splitlines()) == list("01122")
    assert {folder.outcome().state for folder in trial_folders(project.latest)} == {"completed"}


SLEEP = "echo {seed} $OMP_NUM_THREADS >> calls.txt; sleep $(({seed} * 1000)); echo val/loss=1"


def test_a_command_fails_at_the_time_limit_and_starts_anew_after_a_preemption(project, cluster):
    options = ["+executor.sbatch.job_name=mine", "+executor.sbatch.mem_per_cpu=1G", "executor.cpus=2"]
    project.environment["OMP_NUM_THREADS"] = "1"
    calls = project.path / "calls.txt"
    with project.start("seed=1", "executor=slurm", "tracking=none", *options, "--", "sh", "-c", SLEEP) as process:
        wait_for(calls.exists)
        assert re.fullmatch(r"mine-\w+ 1G\n", cluster("squeue", "--noheader", "--format=%j %m"))
        cluster("scancel", "--signal=USR2", *cluster.tasks())  # with most of an hour left
        wait_for(lambda: calls.read_text() == "1 1\n1 1\n", seconds=240)
        cluster("scontrol", "update", f"JobId={cluster.tasks()[0]}", "TimeLimit=1")
        assert "took longer than executor.minutes allows" in finish(process, 1)
    wait_for(lambda: not cluster.tasks())
    assert calls.read_text() == "1 1\n1 1\n"


def test_a_commands_timeout_fails_one_trial_and_a_missing_score_stops_them_all(project):
    sweep = "-m", "seed=0,1", "executor=slurm", "tracking=none"
    project.run(*sweep, "executor.timeout=3", "--", "sh", "-c", SLEEP, status=1)
    assert [folder.outcome().state for folder in trial_folders(project.latest)] == ["completed", "failed"]
    assert "gave no val/loss" in project.run(*sweep, "--", "echo", "x={seed}", status=2)


def test_a_sweep_is_split_to_fit_the_clusters_arrays(project):
    output = project.run("-m", "seed=range(5)", "executor=slurm", "tracking=none", "--", "echo", "val/loss={seed}")
    assert re.findall(r"Submitted Slurm job \d+; tasks: (\d+)", output) == ["4", "1"]


@pytest.mark.parametrize("sweeper", ["grid", "basic"])
@pytest.mark.parametrize("launcher", ["basic", "joblib", "submitit_local", "submitit_slurm"])
def test_stock_launchers_give_the_same_sweep(project, local, launcher, sweeper):
    project.run(*SWEEP, f"hydra/launcher={launcher}", f"hydra/sweeper={sweeper}")
    assert all_numbers(project.latest) == all_numbers(local)
    assert (project.latest / "results.csv").read_text() == (local / "results.csv").read_text()
    assert_reported(project, project.latest)


def test_the_stock_launcher_requeues_and_gives_slurm_no_password(project, cluster):
    hold(project)
    project.environment["MLFLOW_TRACKING_URI"] = "http://ann:hunter2@127.0.0.1:5000"  # nothing listens in there
    stock = ["hydra/launcher=submitit_slurm", "hydra.launcher.max_num_timeout=1", "tracking.wait_seconds=0"]
    with project.start("-m", HELD, "train.steps=1000", *stock) as process:
        wait_for_held(project, 1)
        assert files_with("MLFLOW_TRACKING_URI", cluster.path / "state")
        assert not files_with("hunter2", cluster.path / "state")
        cluster("scancel", "--signal=USR2", *cluster.tasks())
        wait_for(lambda: checkpoint_steps(project.latest))
        release(project)
        assert "hunter2" not in finish(process)
    assert not files_with("hunter2", project.path)
    assert all_numbers(project.latest) == numbers_alone(project.latest)
