"""Nothing that a contained process starts is left running."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from runner.training.own.process import Process
from tests.commands import wait_for

# As torchrun does, it starts a child in a session of its own. That child ignores SIGTERM.
PARENT = """
import os, signal, sys, time
if not os.fork():
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with open("draft", "w") as file:
        file.write(f"{os.getppid()} {os.getpid()}")
    os.rename("draft", "pids")
    time.sleep(60)
while not os.path.exists("pids") or sys.argv[1] == "stay":
    time.sleep(0.01)
sys.exit(3)
"""


@pytest.fixture
def pids(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read():
        wait_for((tmp_path / "pids").exists)
        return list(map(int, (tmp_path / "pids").read_text().split()))

    return read


def test_what_a_program_leaves_behind_is_ended(pids):
    process = Process([sys.executable, "-c", PARENT, "leave"], os.environ)
    assert process.wait() == 3
    process.close()
    assert not any(map(psutil.pid_exists, pids()))


def test_closing_kills_it_and_its_descendants(pids):
    process = Process([sys.executable, "-c", PARENT, "stay"], os.environ)
    started = pids()
    assert os.getpgid(started[0]) == started[0]
    process.close()
    assert process.wait() == -signal.SIGKILL
    assert not any(map(psutil.pid_exists, started))


@pytest.mark.slow
def test_nothing_outlives_a_caller_that_is_killed(pids):
    code = "import os, sys; from runner.training.own.process import Process; Process(sys.argv[1:], os.environ).wait()"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        [sys.executable, "-c", code, sys.executable, "-c", PARENT, "stay"], env=environment
    ) as caller:
        started = pids()
        caller.kill()
    wait_for(lambda: not any(map(psutil.pid_exists, started)), seconds=20)


def test_it_gets_no_input_and_the_usual_signals(tmp_path):
    code = "import signal, sys; print(repr(sys.stdin.read()), signal.pthread_sigmask(signal.SIG_BLOCK, []))"
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        with (tmp_path / "out").open("wb") as output:
            Process([sys.executable, "-c", code], os.environ, output=output).close(None)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    assert (tmp_path / "out").read_text() == "'' set()\n"
