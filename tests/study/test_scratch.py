"""Tuning trials have no folders, and the one that is chosen is still trained only once."""

import collections

import pytest

from runner.models import MLP
from runner.optimizers import SGD, ScheduleFreeAdamW
from runner.records.folder import Folder
from runner.records.tuning import CohortRecord
from runner.schedules import Plateau
from runner.training.cohort import Cohort
from runner.training.jobs import FolderJob, TuningJob
from runner.training.keepers import TuningTrial
from runner.training.run import HeadStart, Run
from runner.training.stop import Stop
from runner.training.trial import Train
from tests.commands import Project, numbers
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


def tuning_job(root, name, trials, earlier=None):
    (root / ".tuning").mkdir(exist_ok=True)
    entries = [
        TuningTrial(trial.but(tuning=True), trial.key, "rivals", earlier and HeadStart(earlier, trial.key))
        for trial in trials
    ]
    return TuningJob(entries, CohortRecord(root, name))


@pytest.mark.parametrize("interruption", [None, "requeued", "resumed"])
@pytest.mark.parametrize(("optimizer", "keep"), [(SGD, "last"), (SGD, "best"), (ScheduleFreeAdamW, "last")])
def test_the_best_goes_on_from_its_snapshot_to_the_bits_of_a_run_alone(tmp_path, steps, interruption, optimizer, keep):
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
        job = tuning_job(tmp_path, "second", trials, job.record)
    job.train(Stop())
    outcomes = job.outcomes(range(3))
    assert [outcome.state for outcome in outcomes.values()] == ["completed", "completed", "diverged"]
    assert not [name for name in outcomes[1].scores if name.startswith("test/")]
    assert job.record.contents().steps == {trials[1].key: 60}

    chosen = Run(trials[1], Folder(tmp_path / "chosen"), head_start=HeadStart(job.record, trials[1].key))
    FolderJob([chosen]).train(Stop())
    assert steps[RATES[1]] == 60
    FolderJob([alone := Run(trials[1], Folder(tmp_path / "alone"))]).train(Stop())
    assert numbers(chosen.folder) == numbers(alone.folder)


def test_a_damaged_record_costs_a_training_and_no_more(tmp_path):
    trial = make_trial()
    job = tuning_job(tmp_path, "record", [trial])
    job.train(Stop())
    job.record.result_path.write_bytes(job.record.result_path.read_bytes()[:500])
    chosen = Run(trial, Folder(tmp_path / "chosen"), head_start=HeadStart(job.record, trial.key))
    alone = Run(trial, Folder(tmp_path / "alone"))
    FolderJob([chosen, alone]).train(Stop())
    assert numbers(chosen.folder) == numbers(alone.folder)


def test_a_comparison_trains_each_trial_once(tmp_path, steps):
    project = Project(tmp_path)
    arguments = "task=compare", "task.schedules=[linear,constant]", "task.seeds=2", "task.rates=3", "train.steps=20"
    project.quick(*arguments, "executor.workers=1")
    scored = (project.latest / "tuning.jsonl").read_text().count('"val/loss"')
    assert scored >= 12
    assert sum(steps.values()) == 20 * (scored + 1)  # and the leader, on the plain split
