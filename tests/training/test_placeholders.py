"""What a command's placeholders set, and what its script then gets."""

import json
import sys

import pytest

import runner
from runner.study.plan import Plan
from runner.training.own.placeholders import pasted

ECHO = """
import json, sys
print(json.dumps(sys.argv[1:]), file=open("calls", "a"))
print("val/loss =", sum(map(ord, "".join(sys.argv))) % 97)
"""
SCRIPT = [sys.executable, "-S", "echo.py"]
QUICK = "tracking=none", "executor.workers=0"


@pytest.fixture
def project(project):
    project.write("echo.py", ECHO)
    return project


def calls(project):
    return list(map(json.loads, (project.path / "calls").read_text().splitlines()))


def test_values_set_the_config_and_reach_the_script_as_typed(project):
    typed = ["{lr=3e-4}", "{steps=20}", "{schedule=wsd}", "{seed=4}", "--v={v=1.10}", "{on=True}", "{text=a,b c}"]
    project.run(*QUICK, "--", *SCRIPT, *typed, "{train.batch_size=8}", "{{x=1}}", "{lr}")
    assert calls(project) == [["3e-4", "20", "wsd", "4", "--v=1.10", "True", "a,b c", "8", "{x=1}", "0.0003"]]
    (trial,) = Plan.load(project.latest).trials
    config = trial.config
    assert (config["optimizer"]["lr"], config["schedule"]["max_lr"], config["seed"]) == (3e-4, 3e-4, 4)
    assert (config["train"]["steps"], config["train"]["batch_size"], trial.choices["schedule"]) == (20, 8, "wsd")
    assert config["model"]["settings"] == {"v": 1.1, "on": True, "text": "a,b c"}


def test_an_override_wins_and_an_empty_value_leaves_its_argument_out(project):
    swept = "model.settings.flag=null,'--nesterov'", "model.settings.wd=''", "schedule.max_lr=0.5", "train.epochs=7"
    command = "{flag=}", "--wd={wd=0.1}", "--lr", "{lr=0.1}", "", "{epochs=3}", "{out}"
    project.run("-m", *QUICK, *swept, "--", *SCRIPT, *command)
    assert [call[:-1] for call in calls(project)] == [["--lr", "0.5", "", "7"], ["--nesterov", "--lr", "0.5", "", "7"]]
    assert pasted(Plan.load(project.latest).trials[0]) == [*SCRIPT, None, None, "--lr", "0.5", "", "7", "out"]


def test_values_count_from_python_and_in_a_config_file(project):
    with project.entered():
        runner.train(*QUICK, model=runner.Command([*SCRIPT, "{lr=0.2}", "{width=3}"]))
    experiment = {"defaults": [{"override /model": "command"}, {"override /data": "none"}]}
    experiment["model"] = {"command": [*SCRIPT, "{lr=0.3}", "{schedule=cosine}"]}
    project.write("mine/experiment/mine.yaml", f"# @package _global_\n{json.dumps(experiment)}")
    project.run("-cd", "mine", "experiment=mine", *QUICK)
    assert calls(project) == [["0.2", "3"], ["0.3", "cosine"]]


def test_a_setting_of_the_users_called_epochs_wins(project):
    project.run(*QUICK, "model.settings.epochs=2", "--", *SCRIPT, "{epochs}")
    assert calls(project) == [["2"]]


def test_short_runs_have_fewer_epochs(project):
    compare = "task=compare", "task.schedules=[cosine,linear]", "task.budget=12"
    project.run(*compare, *QUICK, "--", *SCRIPT, "{epochs=18}", "{lr}", "{schedule}", "{seed}")
    assert {call[0] for call in calls(project)} == {"2", "18"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["{lr=1}", "{lr=2}"], "two values"),
        (["{out=here}"], "runner chooses that path"),
        (["{schedule=cosine_with_restarts}"], "{my_schedule=cosine_with_restarts}"),
        (["{lr=fast}"], "lr must be"),
        (["{steps=0}"], "train.steps must be"),
    ],
)
def test_a_bad_value_is_refused_before_training(project, arguments, message):
    assert message in project.run(*QUICK, "--", *SCRIPT, *arguments, status=2)
    assert not (project.path / "calls").exists()
