import pickle
from dataclasses import replace

import pytest

import runner
from runner import definitions
from runner.data import NoData
from runner.records.folder import Folder
from runner.training.run import Run
from runner.training.trainers import check
from runner.training.trial import Trial
from tests.support import make_trial


class Meanwhile:
    """Does something in the middle of being pickled, as another thread may."""

    def __init__(self, action):
        self.action = action

    def __reduce__(self):
        self.action()
        return str, ()


@pytest.mark.parametrize("holder", ["trial", "command", "run"])
def test_a_job_can_be_sent_while_another_thread_reads_it(tmp_path, holder):
    run = Run(make_trial(runner.Command(["echo", "{lr}"]), data=NoData()), Folder(tmp_path))
    trial, command = run.trial, run.trial.program
    held = {"trial": trial.tags, "command": command.settings, "run": run.provenance}[holder]
    held["note"] = Meanwhile(lambda: (trial.horizon, trial.fingerprint, command.today, run.outcome))
    assert pickle.loads(definitions.dumps(run)).trial.program.command == ("echo", "{lr}")


def test_a_copy_keeps_the_facts_and_builds_only_the_parts_that_changed():
    trial = check(make_trial()).knowing(fingerprint="as it was")
    other = replace(trial, config=trial.config | {"optimizer": trial.config["optimizer"] | {"lr": 0.5}})
    assert (other.optimizer.lr, trial.optimizer.lr) == (0.5, 0.05)
    assert other.model is trial.model
    assert other.fingerprint == "as it was"
    assert Trial.from_data(other.as_data()).key == other.key != trial.key
