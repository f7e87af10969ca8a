"""Tuning trials of the built-in models have no folders."""

import collections
from dataclasses import replace

import pytest

import runner
from runner.models import MLP
from runner.optimizers import SGD, ScheduleFreeAdamW
from runner.records.folder import Folder
from runner.records.tuning import CohortRecord
from runner.schedules import Plateau
from runner.training.executors.jobs import FolderJob, TuningJob
from runner.training.run import Run
from runner.training.stacked.cohort import Cohort
from runner.training.stop import Stop
from runner.training.trial import Train
from tests.commands import Project
from tests.support import make_trial

RATES = 1e-4, 0.05, 1e9


@pytest.fixture
def steps(monkeypatch):
    """How many steps each rate has taken."""
    counts, advance = collections.Counter(), Cohort.advance

    def counted(cohort, count):
        for trial in cohort.trials:
            counts[trial.optimizer.lr] += count
        return advance(cohort, count)

    monkeypatch.setattr(Cohort, "advance", counted)
    return counts


class StopAfter(Stop):
    def __init__(self, steps, count):
        super().__init__()
        self.steps, self.count = steps, count

    def __bool__(self):
        return self.steps[RATES[1]] >= self.count


def tuning_job(root, name, trials, earlier=()):
    return TuningJob([replace(trial, tuning=True) for trial in trials], CohortRecord(root, name), earlier)


@pytest.mark.parametrize("interruption", [None, "requeued", "resumed"])
@pytest.mark.parametrize(("optimizer", "keep"), [(SGD, "last"), (SGD, "best"), (ScheduleFreeAdamW, "last")])
def test_a_tuning_trial_gives_the_validation_scores_of_a_run_alone(tmp_path, steps, interruption, optimizer, keep):
    train = Train(steps=60, batch_size=16, keep=keep)
    trials = [
        make_trial(MLP(hidden=(7,), dropout=0.1), optimizer=optimizer(lr=lr), schedule=Plateau(max_lr=lr), train=train)
        for lr in RATES
    ]
    job = tuning_job(tmp_path, "first", trials)
    if interruption:
        job.train(StopAfter(steps, 20))
        assert not job.is_finished
    if interruption == "resumed":
        job = tuning_job(tmp_path, "second", trials, [job.record])
    job.train(Stop())
    outcomes = job.outcomes(range(3))
    assert [outcome.state for outcome in outcomes.values()] == ["completed", "completed", "diverged"]
    assert steps[RATES[1]] == 60

    FolderJob([alone := Run(trials[1], Folder(tmp_path / "alone"))]).train(Stop())
    assert outcomes[1].scores.items() <= alone.outcome.scores.items()
    assert "val/loss" in outcomes[1].scores
    assert "test/loss" not in outcomes[1].scores


def test_a_damaged_record_costs_a_training_and_no_more(tmp_path, steps):
    trials = [make_trial(optimizer=SGD(lr=RATES[1]), steps=60)]
    first, whole = tuning_job(tmp_path, "first", trials), tuning_job(tmp_path, "whole", trials)
    first.train(StopAfter(steps, 20))
    first.record.checkpoint_path.write_bytes(first.record.checkpoint_path.read_bytes()[:500])
    second = tuning_job(tmp_path, "second", trials, [first.record])
    for job in (second, whole):
        job.train(Stop())
    assert second.outcomes([0]) == whole.outcomes([0]) != {}


def test_what_a_comparison_says_it_spent_is_what_it_trained(tmp_path, steps):
    project = Project(tmp_path)
    arguments = "task=compare", "task.schedules=[linear,constant]", "task.seeds=2", "task.rates=3", "train.steps=20"
    project.quick(*arguments, "executor.workers=1")
    spent = runner.results(project.latest).spent
    assert spent >= 16
    assert sum(steps.values()) == 20 * (spent + 1)  # and the leader, on the plain split
