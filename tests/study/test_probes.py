"""A user's function is checked by what it does: no verdict that would be false, and no refusal of sound code."""

import json
import math
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import runner
from runner.data import NoData
from runner.records.folder import Outcome
from runner.study.observer import Observer
from runner.study.plan import Plan
from runner.study.probes import Probes
from runner.training.function import Function
from tests.support import make_trial

pytestmark = pytest.mark.slow

HERE = {"data": "none", "train": {"steps": 10}, "executor": {"workers": 0}, "tracking": "none"}


def loss_of(trial):
    return math.log(trial.schedule.peak / 0.004) ** 2 + trial.schedule(9) + trial.seed / 100


def test_optimizers_that_the_function_does_not_tell_apart_are_refused_and_stay_so(tmp_path):
    """The function knows SGD, and takes anything else for AdamW. Muon's rates are never AdamW's."""

    def fit(trial):
        return {"val/loss": loss_of(trial) + trial.config["optimizer"]["_target_"].endswith("SGD"), "test/loss": 1}

    for _ in range(2):
        with pytest.raises(runner.InputError, match=r"adamw and muon do not differ.*trial\.optimizer\.torch"):
            runner.compare(model=fit, optimizers=["sgd", "adamw", "muon"], folder=tmp_path, **HERE)


def test_optimizers_that_differ_cost_one_probe_each(tmp_path):
    calls = []

    def fit(trial):
        calls.append(trial.folder.parent.name)
        return {"val/loss": loss_of(trial) + trial.optimizer.settings.momentum, "test/loss": trial.seed}

    runner.compare(model=fit, optimizers=["adamw", "muon"], seeds=2, folder=tmp_path, **HERE)
    assert calls.count("probe") == 2, "one for Muon, and one to see that the function keeps no state"
    assert not (tmp_path / ".tuning").exists()


def test_one_candidate_under_two_names_is_no_mistake(tmp_path):
    def fit(trial):
        return {"val/loss": loss_of(trial)}

    candidates = {"a": {"optimizer.lr": 0.004}, "b": {"optimizer.lr": 0.004, "schedule": "wsd"}}
    candidates["b"]["schedule.stable_fraction"] = 0
    assert len(runner.compare(model=fit, candidates=candidates, seeds=2, folder=tmp_path, **HERE).pairs) == 1


def test_the_same_folder_is_refused_once_something_that_the_function_reads_has_changed(tmp_path):
    options = SimpleNamespace(offset=[0])

    def fit(trial):
        return {"val/loss": loss_of(trial), "test/loss": 1 + options.offset[0]}

    first = runner.train(model=fit, folder=tmp_path, **HERE)
    assert runner.train(model=fit, folder=tmp_path, **HERE).scores == first.scores
    options.offset[0] = 0.01
    with pytest.raises(
        runner.InputError, match=r"test/loss 1, and now gives .*test/loss 1\.01: something that it reads"
    ):
        runner.train(model=fit, folder=tmp_path, **HERE)
    assert runner.results(tmp_path).scores == first.scores


def test_weights_that_live_on_between_calls_get_no_verdict(project):
    code = """
WEIGHTS = [1.0]
def fit(trial):
    for rate in trial.schedule.values:
        WEIGHTS[0] *= 1 - rate
    return {"val/loss": WEIGHTS[0] + trial.seed, "test/loss": WEIGHTS[0]}
"""
    project.write("mine.py", code)
    output = project.quick("task=compare", "model.fn=mine.fit", "train.steps=10", "executor.workers=1", status=2)
    assert "keeps something from one call to the next" in output
    assert not (project.latest / "verdict.json").exists()


def test_a_change_to_a_file_that_one_candidate_reads_is_found_on_extend(project):
    code = """
import json, settings
def fit(trial):
    extra = settings.EXTRA[trial.config["model"]["settings"]["size"]] + json.load(open("offset.json"))
    return {"val/loss": abs(trial.schedule.peak - 0.05) + trial.seed + extra}
"""
    project.write("mine.py", code)
    project.write("offset.json", "0")
    project.write("settings.py", "EXTRA = {1: 0.1, 2: 0.2}")
    candidates = "task.candidates={a:{model.settings.size:1},b:{model.settings.size:2}}"
    project.quick("task=compare", candidates, "task.seeds=2", "model.fn=mine.fit", "train.steps=10", "data=none")
    root = project.latest
    project.write("settings.py", "EXTRA = {1: 0.15, 2: 0.2}")
    assert "its files have been edited" in project.run("extend", root, status=2)
    project.write("settings.py", "EXTRA = {1: 0.1, 2: 0.2}")
    project.write("offset.json", "1")
    assert "something that it reads has changed" in project.run("extend", root, status=2)
    project.run("extend", root, "--keep-scores")
    assert len(json.loads((root / "verdict.json").read_text())["candidates"][0]["seeds"]) == 4


def refusals(shift, noise, count=2000):
    """The share of resumes that are refused, and the trainings that each takes, if the code has moved by `shift`."""
    random, refused, trainings = np.random.default_rng(0), 0, []
    trial = make_trial(Function(fn="math.sqrt"), data=NoData())

    def train(*_):
        trainings.append(1 + shift + noise * random.standard_normal())
        return Outcome("completed", 0, {"val/loss": trainings[-1]})

    for _ in range(count):
        probes = Probes(Plan({}, False, [], []), Observer(), train, Path())
        probes.note(trial, {"val/loss": 1 + noise * random.standard_normal()})
        try:
            probes.require_same_scores()
        except runner.InputError:
            refused += 1
    return refused / count, len(trainings) / count


def test_noise_is_seldom_taken_for_a_change_and_a_change_far_beyond_it_is_found():
    assert refusals(shift=0, noise=0) == (0, 1)
    share, trainings = refusals(shift=0, noise=0.02)
    assert share < 0.005
    assert trainings < 2.1
    assert refusals(shift=0.001, noise=0) == (1, 3)
    assert refusals(shift=0.1, noise=0.001)[0] > 0.95


def test_a_score_at_its_ceiling_on_every_seed_is_not_taken_for_a_fixed_seed(tmp_path):
    def fit(trial):
        return {"val/reward": min(500, 600 - 100 * abs(math.log(trial.schedule.peak / 0.1)) + trial.seed)}

    result = runner.tune("metric=val/reward", "optimizer.lr=0.002", model=fit, budget=40, folder=tmp_path, **HERE)
    assert result.pairs[["ahead", "verdict"]].to_numpy().tolist() == [["tuned", "better"]]
