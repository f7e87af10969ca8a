"""Whatever a user's code does, it leaves nothing running, and spoils no later trial."""

import json
import signal
import subprocess
import sys

import psutil
import pytest

from runner import machine
from runner.training.executors import Local
from runner.training.function import Function
from tests.commands import trial_folders, wait_for
from tests.support import make_trial

MINE = """
import argparse, atexit, multiprocessing, os, signal, subprocess, time
from pathlib import Path

HOME, LEAK, OPEN = Path.cwd(), [], []
LOG = open("log.txt", "a")
atexit.register(lambda: LOG.write("exit\\n") if LEAK else None)


def scores(trial):
    return {"val/loss": trial.schedule(0), "test/loss": 1, "pid": os.getpid()}


def start_children():
    pool, child = multiprocessing.Pool(1), subprocess.Popen(["sleep", "100"], start_new_session=True)
    with open(HOME / "pids", "a") as file:
        print(os.getpid(), child.pid, pool.apply(os.getpid), file=file)
    return pool


def unruly(trial):
    if trial.seed < 3:
        pool = start_children()
    if trial.seed == 0:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # as within a long call to C
        pool.apply(time.sleep, [100])
    if trial.seed == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    assert not OPEN
    OPEN.append(trial.seed)  # as mlflow.start_run() does
    if trial.seed == 2:
        trial.log(0, {"odd": 1})
        trial.log(1, {"odd": 2})
        raise ValueError("on purpose")
    OPEN.clear()
    return scores(trial)


def untidy(trial):
    argparse.ArgumentParser().parse_args()
    assert Path.cwd() == HOME and os.environ["MINE"] == "set"
    os.chdir(trial.folder)
    LEAK.append(b"x" * 10**8)
    LOG.write(f"{trial.seed}\\n")
    return scores(trial)


def debugged(trial):
    breakpoint()
"""
QUICK = "data=none", "train.steps=10", "tracking=none", "executor.workers=1"


@pytest.fixture
def project(project):
    project.write("mine.py", MINE)
    return project


def started(project):
    wait_for(lambda: (project.path / "pids").exists() and (project.path / "pids").read_text().endswith("\n"))
    return list(map(int, (project.path / "pids").read_text().split()))


@pytest.mark.slow
def test_a_hang_a_crash_and_an_error_each_fail_their_own_trial_and_leave_nothing(project):
    project.shell("-m", "model.fn=mine.unruly", "seed=range(4)", "executor.timeout=3", *QUICK, status=1)
    hung, crashed, raised, last = (str(folder.outcome()) for folder in trial_folders(project.latest))
    assert hung == "failed: the trial took longer than executor.timeout allows, 3 s"
    assert "died with status -9" in crashed
    assert raised == "failed: ValueError: on purpose"
    assert last.startswith("completed")
    assert len(started(project)) == 9
    assert not any(map(psutil.pid_exists, started(project)))


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("kind", ["function", "command"])
def test_nothing_outlives_the_command(project, kind, number):
    code = "import mine, time; mine.start_children().apply(time.sleep, [100])"
    model = ["model.fn=mine.unruly"] if kind == "function" else ["--", sys.executable, "-c", code, "{steps}"]
    with project.start(*QUICK, *model) as process:
        pids = started(project)
        process.send_signal(number)
        output = "".join(process.communicate(timeout=30))
    assert ("To finish" in output) == (number == signal.SIGINT)
    wait_for(lambda: not any(map(psutil.pid_exists, pids)), seconds=0 if number == signal.SIGINT else 10)


@pytest.mark.slow
def test_a_command_that_runs_out_of_time_shows_its_last_lines_and_a_comparison_tries_no_more_rates(project):
    code = "echo {lr} {seed} {schedule} >> calls.txt; echo waiting for data; sleep 100"
    overrides = "task=compare", "task.schedules=[linear,cosine]", "executor.timeout=2", "executor.workers=3"
    output = project.run("tracking=none", *overrides, "--", "sh", "-c", code, status=1)
    assert "waiting for data\nthe trial took longer than executor.timeout allows" in output
    assert len((project.path / "calls.txt").read_text().splitlines()) == 6


@pytest.mark.slow
def test_a_worker_is_like_a_script_and_is_replaced_when_it_has_grown(project):
    project.shell("-m", "model.fn=mine.untidy", "seed=range(6)", "+hydra.job.env_set.MINE=set", *QUICK)
    pids = [folder.outcome().scores["pid"] for folder in trial_folders(project.latest)]
    assert pids[0] == pids[1] != pids[5]
    lines = (project.path / "log.txt").read_text().split()
    assert [line for line in lines if line != "exit"] == list("012345")
    assert lines.count("exit") == len(set(pids))


@pytest.mark.slow
def test_the_worker_that_loads_during_planning_ends_with_a_refusal(project):
    before = set(psutil.Process().children(recursive=True))
    assert "optimizer.lr" in project.quick("-m", "optimizer.lr=0.1,-1", "executor.workers=2", status=2)
    assert set(psutil.Process().children(recursive=True)) <= before


def test_a_breakpoint_is_refused_with_the_way_to_reach_it(project):
    assert "debug with executor.workers=0" in project.shell("model.fn=mine.debugged", *QUICK, status=2)


@pytest.mark.slow
def test_a_scripts_own_definitions_work_in_a_worker_and_its_rerun_command_runs(project):
    script = """
import functools, pickle
import helper, runner

class Net:
    pass

@functools.cache
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

def train():
    pass

def fit(trial):
    assert type(pickle.loads(pickle.dumps(Net()))) is Net and fibonacci(30) == 832040
    return {"val/loss": helper.loss(trial) + len(trial.data.train)}

settings = {"seeds": 2, "train": {"steps": 10}, "tracking": "none", "executor": {"workers": 1}, "folder": "-dash"}
print(runner.compare(model=fit, schedules=["linear", "constant"], **settings))
"""
    project.write("code/main.py", script)
    project.write("code/helper.py", "def loss(t): return abs(t.schedule(0) - 0.05) + t.schedule(9) + t.seed / 99")
    options = {"cwd": project.path, "env": project.environment, "text": True}
    output = subprocess.check_output([sys.executable, "code/main.py"], **options)
    rerun = output.split("To rerun the leader: python")[1].splitlines()[0]
    assert "Completed 10 steps" in subprocess.check_output(sys.executable + rerun, shell=True, **options)
    assert json.loads((project.path / "-dash" / "verdict.json").read_text())["leader"] == "linear"


@pytest.fixture
def cards(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7,8")
    monkeypatch.setattr("runner.training.executors.local.usable_cores", lambda: 16)
    monkeypatch.setattr(machine, "usable_cores", lambda: 16)
    machine.cards.cache_clear()
    yield
    machine.cards.cache_clear()


@pytest.mark.parametrize(("gpus", "shown"), [(None, list("45678")), (2, ["4,5", "6,7"]), (0, [""] * 16)])
def test_each_worker_has_cards_of_its_own(cards, gpus, shown):
    slots = Local(gpus=gpus).slots(make_trial(Function(fn="math.sqrt")))
    assert [machine.share(place, slots, gpus)["CUDA_VISIBLE_DEVICES"] for place in range(slots)] == shown


def test_the_users_number_of_threads_stands_for_every_library(monkeypatch):
    for name in machine.THREADS:
        monkeypatch.delenv(name, raising=False)
    assert set(machine.threads(8).values()) == {"8"}
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert set(machine.threads(8).values()) == {"1"}
