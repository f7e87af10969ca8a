"""`tune`, and methods of one's own, through the real command."""

import json
import math
import shlex
import sys

import numpy as np
import pytest

import runner
from tests.commands import Project, trial_folders

# The best is a rate of 0.03, a decay of 0.2, a batch of 128, and --nesterov.
SCRIPT = """
import argparse, math, random, sys
parser = argparse.ArgumentParser()
for name in ("--lr", "--weight-decay", "--batch", "--seed"):
    parser.add_argument(name, type=float)
parser.add_argument("--nesterov", action="store_true")
parser.add_argument("--name")
given = parser.parse_args()
with open("calls.txt", "a") as calls:
    print(*sys.argv[1:], file=calls)
distances = math.log10(given.lr / 0.03), math.log10(given.weight_decay / 0.2) / 2, math.log2(given.batch / 128) / 4
loss = 1 + sum(each**2 for each in distances) / 4 - 0.2 * given.nesterov
print(f"val_loss={loss + random.Random(given.seed).gauss(0, 0.05) + random.Random(str(sys.argv)).gauss(0, 0.002):.5f}")
"""
TUNE = "tune", "--score", "val_loss", "tracking=none"
IN_PYTHON = {"train": {"steps": 10}, "executor": {"workers": 0}, "tracking": "none"}
BUILT_IN = "train.steps=40", "model.hidden=[8]", "executor.workers=1"


def script(project, rate="3e-4", decay="0.01", batch="32", *more):
    project.write("train.py", SCRIPT)
    placeholders = f"--lr {{lr={rate}}} --weight-decay {{wd={decay}}} --batch {{batch={batch}}} --seed {{seed}}"
    return "--", sys.executable, "-SE", "train.py", *placeholders.split(), *more


def verdict_of(project):
    return json.loads((project.latest / "verdict.json").read_text())


def calls_of(project):
    return [line.split() for line in (project.path / "calls.txt").read_text().splitlines()]


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("tuned"))
    varied = "--vary", "wd=0.001..1", "--vary", "batch=32,64,128", "--vary", "flag=--nesterov,"
    return project, project.run(*TUNE, "--budget", "25", *varied, *script(project, "3e-4", "0.01", "32", "{flag=}"))


def test_it_finds_a_better_recipe_and_its_interval_holds_the_true_gain(tuned):
    verdict = verdict_of(tuned[0])
    recipe, (pair,) = verdict["recipe"], verdict["pairs"]
    assert recipe.keys() == {"optimizer.lr", "model.settings.wd", "model.settings.batch", "model.settings.flag"}
    assert runner.results(tuned[0].latest).recipe == recipe

    def loss(rate, decay, batch, flag):
        distances = math.log10(rate / 0.03), math.log10(decay / 0.2) / 2, math.log2(batch / 128) / 4
        return sum(each**2 for each in distances) / 4 - 0.2 * bool(flag)

    found = [recipe["optimizer.lr"], *(recipe[f"model.settings.{name}"] for name in ("wd", "batch", "flag"))]
    assert (pair["ahead"], pair["behind"], pair["verdict"]) == ("tuned", "today", "better")
    assert 1 < pair["low"] < loss(3e-4, 0.01, 32, "") - loss(*found) < pair["high"]


def test_it_keeps_to_the_budget_and_the_ranges_and_never_tunes_today(tuned):
    calls = calls_of(tuned[0])
    assert len(calls) == verdict_of(tuned[0])["spent"] <= 25
    assert all(0.001 <= float(call[3]) <= 1 and call[5] in ("32", "64", "128") for call in calls)
    trials = runner.results(tuned[0].latest).trials
    tests = dict(list(trials[trials["phase"] == "final"].groupby("candidate")))
    assert tests["today"]["seed"].tolist() == tests["tuned"]["seed"].tolist()
    assert set(tests["tuned"]["seed"]).isdisjoint(trials[trials["phase"] != "final"]["seed"])
    for seed in tests["today"]["seed"]:
        assert [3e-4, 0.01, 32, seed] in [list(map(float, call[1::2])) for call in calls if len(call) == 8]


def test_the_answer_has_the_arguments_that_were_tested(tuned):
    project, output = tuned
    best = next(call for call in reversed(calls_of(project)) if float(call[1]) != 3e-4)
    assert " ".join(best[:6]) in output


@pytest.mark.slow
def test_settings_that_diverge_are_not_kept_for_want_of_a_verdict(project):
    command = script(project, "3")
    project.write("train.py", SCRIPT.replace("print(f", "loss *= math.nan if given.lr > 1 else 1\nprint(f"))
    output = project.run(*TUNE, "--budget", "11", *command)
    assert "Keep today" not in output
    assert f"--lr {verdict_of(project)['recipe']['optimizer.lr']:g}" in output


@pytest.mark.slow
def test_a_recipe_that_wins_on_every_seed_is_advised_though_one_wild_run_of_todays_widens_the_interval(project):
    command = script(project)
    project.write(
        "train.py", SCRIPT.replace("print(f", "loss *= 100 if (given.lr, given.seed) == (3e-4, 6) else 1\nprint(f")
    )
    output = project.run(*TUNE, "--budget", "21", *command)
    (pair,) = verdict_of(project)["pairs"]
    assert pair["low"] < 0 < pair["difference"]
    assert "Keep today" not in output
    assert f"--lr {verdict_of(project)['recipe']['optimizer.lr']:g}" in output


@pytest.mark.slow
def test_to_win_on_every_seed_is_not_enough_where_the_seeds_share_their_test_rows(tmp_path):
    def fit(trial):
        is_tuned = int(not math.isclose(max(trial.schedule.values), 0.01))
        luck = np.random.default_rng(is_tuned).normal(0, 1, len(trial.data.test.y))
        return {"val/loss": 2 - is_tuned / 10 + trial.seed / 99, "test/loss": 2 + luck - luck.mean() - is_tuned / 99}

    result = runner.tune("optimizer.lr=0.01", model=fit, budget=21, **IN_PYTHON, folder=tmp_path)
    verdict = json.loads((tmp_path / "verdict.json").read_text())
    scores = {each["name"]: np.array(each["scores"]) for each in verdict["candidates"]}
    assert (scores["tuned"] < scores["today"]).sum() == 5
    assert (result.leader, verdict["advised"]) == ("tuned", "today")


@pytest.mark.slow
def test_settings_that_were_shown_better_stay_the_answer_if_those_of_an_extension_are_not(project):
    command = script(project)
    lucky = "loss *= 1 if given.lr < 0.1 else 0.01 if given.seed < 5 else 9\n"
    project.write("train.py", SCRIPT.replace("print(f", f"{lucky}print(f"))
    project.run(*TUNE, "--budget", "10", *command)
    first = verdict_of(project)
    project.run("extend", project.latest, "--budget", "26")
    assert any(float(call[1]) >= 0.1 and int(call[-1]) >= 5 for call in calls_of(project))
    assert first["advised"] == "tuned"
    assert all(verdict_of(project)[key] == first[key] for key in ("advised", "recipe", "pairs", "command"))

    lines = (project.latest / "history.jsonl").read_text().splitlines()
    last_look = max(place for place, line in enumerate(lines) if '"look"' in line)
    (project.latest / "history.jsonl").write_text("\n".join(lines[:last_look]))
    for name in ("findings.json", "summary.json"):
        (project.latest / name).unlink()
    tuned = runner.results(project.latest).table.set_index("candidate").loc["tuned"]
    assert tuned["tuned lr"] >= 0.1, "the standings name the settings whose scores they show"


@pytest.mark.slow
def test_a_script_is_tuned_though_its_short_runs_and_its_first_choice_fail(project):
    command = script(project, "3e-4", "0.01", "32", "--name={steps=900}")
    project.write(
        "train.py", SCRIPT.replace("distances =", "assert given.name == '900' and given.batch < 999\ndistances =")
    )
    project.run(*TUNE, "--budget", "12", "--vary", "batch=1024,32", *command)
    assert calls_of(project)[0][5] == "32"
    assert 0 < sum(call[-1] != "--name=900" for call in calls_of(project)) <= 4
    assert len(verdict_of(project)["pairs"]) == 1


@pytest.mark.slow
def test_a_script_with_no_seed_gets_no_verdict_from_the_noise_of_its_sums(project):
    command = [text.replace("{seed}", "1337") for text in script(project)]
    project.write("train.py", SCRIPT.replace("random.Random(str(sys.argv))", "random"))
    project.run(*TUNE, "--budget", "10", *command)
    assert (verdict_of(project)["leader"], verdict_of(project)["pairs"]) == ("tuned", [])


@pytest.mark.slow
def test_a_script_goes_on_with_more_budget_unless_it_has_changed(project):
    project.run(*TUNE, "--budget", "5", *script(project))
    project.write("train.py", SCRIPT.replace("loss = 1 +", "loss = 2 +"))
    for _ in range(2):
        assert "edited" in project.run("extend", project.latest, "task.budget=15", status=2)
    project.write("train.py", SCRIPT)
    project.run("extend", project.latest, "task.budget=15")
    assert len(calls_of(project)) == verdict_of(project)["spent"] <= 15
    assert len(verdict_of(project)["pairs"]) == 1


def test_our_default_rate_is_not_taken_for_todays(project):
    command = [text.replace("{lr=3e-4}", "{lr}") for text in script(project)]
    assert "{lr=" in project.run(*TUNE, *command, status=2)
    assert not (project.path / "calls.txt").exists()


@pytest.mark.slow
def test_where_today_is_the_best_it_says_to_keep_it_and_more_budget_retrains_nothing(project):
    output = project.run(*TUNE, "--budget", "12", "--vary", "wd=0.001..1", *script(project, "0.03", "0.2", "128"))
    assert "Keep today" in output
    assert verdict_of(project)["advised"] == "today"
    before = calls_of(project)
    project.run("extend", project.latest, "--budget", "24")
    added = calls_of(project)[len(before) :]
    assert 0 < len(added) <= 24 - len(before)
    assert not [call for call in added if call in before]
    assert not [
        pair for pair in verdict_of(project)["pairs"] if (pair["ahead"], pair["verdict"]) == ("tuned", "better")
    ]


@pytest.mark.slow
def test_a_value_that_follows_a_tuned_one_is_set_too(project):
    name = "model.settings.name=run-${optimizer.lr}-${model.settings.wd}"
    project.run(
        *TUNE, name, "--budget", "5", "--vary", "wd=0.001..1", *script(project, "0.01", "0.01", "32", "--name={name}")
    )
    assert len({call[-1] for call in calls_of(project)}) > 2
    for call in calls_of(project):
        assert [float(call[1]), float(call[3])] == list(map(float, call[-1].removeprefix("--name=run-").split("-", 1)))


@pytest.mark.slow
def test_the_command_of_a_built_in_model_trains_its_recipe(project):
    varied = (
        "--vary",
        "schedule=linear,cosine",
        "--vary",
        "optimizer.momentum=0.5..0.99",
        "--vary",
        "train.batch_size=8..99",
    )
    output = project.quick("tune", "--budget", "20", "optimizer.lr=0.001", *varied, *BUILT_IN)
    assert "8 to 99, on a log scale, in whole numbers" in output
    verdict = verdict_of(project)
    assert verdict["leader"] == "tuned"
    result = runner.results(project.latest)
    project.run(*shlex.split(verdict["command"])[3:])
    config = runner.results(project.latest).runs[0].trial.config
    assert config["optimizer"]["lr"] == config["schedule"]["max_lr"] == result.recipe["optimizer.lr"]
    assert config["optimizer"]["momentum"] == result.recipe["optimizer.momentum"]
    assert config["train"]["batch_size"] == result.recipe["train.batch_size"]


def fit(trial):
    settings = trial.config["model"]["settings"]
    rate = sum(trial.schedule(step) for step in range(len(trial.schedule))) / len(trial.schedule)
    return {"val/reward": -100 - (settings["depth"] - 5) ** 2 - math.log(rate / 0.05) ** 2 + trial.seed / 10}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_function_with_a_negative_score_to_maximise_from_python(tmp_path):
    given = {"data": "none", "train": {"steps": 10}, "executor": {"workers": 0}, "tracking": "none", "folder": tmp_path}
    overrides = "model.settings.depth=1", "metric=val/reward", "model.maximize=[reward]"
    with pytest.raises(runner.InputError, match=r"1\.\.9"):
        runner.tune(*overrides, model=fit, vary={"depth": (1, 9)}, **given)
    result = runner.tune(*overrides, model=fit, vary={"depth": "1..9"}, budget=20, **given)
    assert (result.leader, result.recipe["model.settings.depth"]) in [("tuned", depth) for depth in (4, 5, 6)]
    assert type(result.recipe["model.settings.depth"]) is int


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--vary", "optimizer.momentum=0.9..0.5"], "0.9..0.5"),
        (["--vary", "optimizer.momentum=0.5..1.5"], "1.5"),
        (["--vary", "optimizer.momentum=0,5..0,9"], "0,5..0,9"),
        (["--vary", "optimizer.momentum=0.5"], "range"),
        (["--vary", "optimizer.momentun=0.5..0.9"], "optimizer.momentum"),
        (["--vary", "optimizer.momentun=0.5,0.9"], "momentun"),
        (["--vary", "wd=0.1..1"], "wd"),
        (["--vary", "schedule=linear,cosin"], "cosin"),
        (["--vary", "model.activation=1..3"], "choices"),
        (["--vary", "data.val_fraction=0.1..0.3"], "same data"),
        (["--vary", "seed=1,2"], "paired"),
        (["--vary", "lr=0..1"], "optimizer.lr"),
        (["--vary", "lr=0.1..1", "--vary", "optimizer.lr=0.1..2"], "once"),
        (["--budget", "2"], "task.budget=4"),
    ],
)
def test_a_bad_range_or_key_is_refused_before_training(project, arguments, named):
    assert named in project.quick("tune", *arguments, *BUILT_IN, status=2)
    assert not list(project.path.glob("outputs/????-??-??"))


OWN_METHOD = """
from runner.methods.history import RATE, Judge, Order

class AsGiven:
    def next(self, history, left, workers):
        if not history.trainings:
            return [order._replace(replicate=n) for n in range(3) for order in self.best(history).values()]
        return () if history.looks else Judge(0.05, 0.0, horizon=3)

    def best(self, history):
        settings = enumerate(history.settings)
        return {each.candidate: Order("testing", n, {RATE: each.ranges[RATE].start}) for n, each in settings}
"""


def test_a_new_method_is_one_file(project):
    project.write("mine.py", OWN_METHOD)
    project.quick("task=compare", "task.search=mine.AsGiven", *BUILT_IN)
    assert [each["seeds"] for each in verdict_of(project)["candidates"]] == [[0, 1, 2]] * 3
    assert len(verdict_of(project)["pairs"]) == 3
    assert len(trial_folders(project.latest)) == 10
