"""Budgets and standings, through the real command."""

import json
import re
import signal
import sys
import time

import numpy as np
import pytest

import runner
from runner.cli.terminal import Terminal
from runner.comparison import driver
from runner.comparison.short import shortened
from runner.schedules import Decay, Geometric, OneCycle
from runner.study import active
from tests.commands import Project, trainings_of
from tests.support import make_trial

pytestmark = pytest.mark.slow

QUICK = "task=compare", "train.steps=90", "model.hidden=[8]", "executor.workers=1"
FOUR = "task.schedules=[constant,linear,cosine,wsd]"

# Every call is written down. The loss is a parabola in the rate, and less for a schedule that ends lower.
BOWL = """
import json, math, os, random, time

def fit(trial):
    rates, steps = trial.schedule.values, len(trial.schedule)
    with open("calls.jsonl", "a") as file:
        print(json.dumps([steps, trial.seed, trial.schedule.peak, float(rates.mean()), time.time()]), file=file)
    time.sleep(float(os.environ.get("SECONDS_EACH", 0)) * steps / 90)
    if str(trial.seed) in os.environ.get("BAD_SEEDS", "").split() and rates[-1] == rates[0]:
        raise RuntimeError("out of luck")
    if os.path.exists("broken"):
        raise RuntimeError("all broken")
    luck = random.Random(f"{trial.seed} {rates[steps // 4] / rates.max():.2f}").gauss(0, 0.05)
    loss = 1 + math.log2(trial.schedule.peak / 0.2) ** 2 / 10 + rates[steps // 4] / rates.max() / 10 + luck
    return {"val/loss": loss, "test/loss": loss}
"""
FUNCTION = "task=compare", "model=function", "model.fn=bowl.fit", "data=none", "train.steps=90", "executor.workers=2"
SCRIPT = """
import math, random, sys
rate, schedule, seed = sys.argv[1:]
print(rate, file=open("calls.txt", "a"))
print("val/loss:", 1 + math.log2(float(rate) / 0.1) ** 2 + len(schedule) + random.Random(seed + schedule).random() / 99)
"""


def verdict_of(root):
    return json.loads((root / "verdict.json").read_text())


def calls_of(project):
    return [json.loads(line) for line in (project.path / "calls.jsonl").read_text().splitlines()]


def spent_in(project):
    return sum(steps for steps, *_ in calls_of(project)) / 90


def files_of(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def interrupt_after(monkeypatch, batches):
    """As Ctrl-C does, when so many batches have been trained."""
    train, count = active.ActiveStudy._train, iter(range(batches))

    def interrupted(study, *arguments):
        if next(count, None) is None:
            raise KeyboardInterrupt
        train(study, *arguments)

    monkeypatch.setattr(active.ActiveStudy, "_train", interrupted)


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("budget"))
    output = project.quick(*QUICK, FOUR, "task.budget=16")
    return project, output, verdict_of(project.latest)


class TestOneBudget:
    def test_what_was_spent_is_what_was_trained(self, compared):
        project, _, verdict = compared
        result = runner.results(project.latest)
        assert len(result.runs) + (len(trainings_of(project.latest)) - len(result.runs)) / 9 == pytest.approx(
            result.spent
        )
        assert 14 < verdict["spent"] == result.spent <= 16
        assert sum(verdict["spent_on"].values()) == pytest.approx(result.spent)
        assert verdict["launches"] == len(trainings_of(project.latest))

    def test_only_fresh_seeds_give_a_verdict(self, compared):
        project, output, verdict = compared
        tested = [each for each in verdict["candidates"] if each["tested"]]
        screened = [each for each in verdict["candidates"] if not each["tested"]]
        assert (len(tested), len(screened)) == (2, 2)
        assert [{pair["ahead"], pair["behind"]} for pair in verdict["pairs"]] == [{each["name"] for each in tested}]
        tuning_seeds = {
            run.trial.seed for run in runner.results(project.latest).runs if "final" not in str(run.trial.tags)
        }
        assert tested[0]["seeds"] == tested[1]["seeds"]
        assert tuning_seeds.isdisjoint(tested[0]["seeds"])
        assert all(each["screening"] > 0 and not each["scores"] for each in screened)
        assert re.search(f"Use {verdict['leader']} .* {tested[0]['lr']:g}", output)

    def test_the_terminal_follows_the_standings(self, project, monkeypatch):
        monkeypatch.setattr(driver, "STANDINGS_PAUSE", 0)
        monkeypatch.setattr(driver, "STANDINGS_SHARE", 1)
        monkeypatch.setattr(Terminal, "standings", lambda terminal, line: lines.append(line))
        lines = []
        project.quick(*QUICK, "task.schedules=[linear,constant]", "task.budget=4")
        left = [float(number) for number in re.findall(r"([\d.]+) of the 4 trainings", "\n".join(lines))]
        assert len(set(left)) >= 3
        assert left == sorted(left, reverse=True)

    def test_the_leader_has_a_model_and_its_whole_schedule(self, compared):
        project, _, verdict = compared
        result = runner.results(project.latest)
        assert (len(result.schedule), result.schedule.peak) == (90, pytest.approx(verdict["candidates"][0]["lr"]))
        assert len(result.model.predict(np.zeros((3, 64)))) == 3

    @pytest.mark.parametrize("override", ["task.budget=15", "task.budget=2h", "task.budget=null"])
    def test_a_budget_can_only_grow(self, compared, override):
        before = files_of(compared[0].latest)
        assert "task.budget must be" in compared[0].run("extend", compared[0].latest, override, status=2)
        assert verdict_of(compared[0].latest) == compared[2]
        assert files_of(compared[0].latest).keys() == before.keys()

    def test_a_stopped_one_gives_its_standings_and_resumes_to_the_same_answer(self, compared, project, monkeypatch):
        with monkeypatch.context() as patch:
            interrupt_after(patch, 2)
            output = project.quick(*QUICK, FOUR, "task.budget=16", status=1)
        before, result = files_of(project.latest), runner.results(project.latest)
        assert result.text() in project.run("report", project.latest).replace("outputs/", f"{project.path}/outputs/")
        assert result.leader in output
        assert (result.outcome, len(result.table), len(result.pairs)) == ("interrupted", 4, 0)
        assert 0 < result.spent < 8
        assert files_of(project.latest) == before
        with pytest.raises(runner.InputError, match="unfinished"):
            runner.load(project.latest)

        project.run("resume", project.latest)
        resumed = verdict_of(project.latest)
        assert [resumed[key] for key in ("candidates", "pairs", "spent")] == [
            compared[2][key] for key in ("candidates", "pairs", "spent")
        ]

    def test_a_larger_budget_and_a_new_candidate_retrain_nothing(self, compared):
        project, _, first = compared
        before = {path: content for path, content in files_of(project.latest).items() if path.parent.name.isdigit()}
        project.run("extend", project.latest, "task.budget=30", "task.schedules=[one_cycle]")
        verdict, after = verdict_of(project.latest), files_of(project.latest)
        assert all(after[path] == content for path, content in before.items())
        assert first["spent"] + 8 < verdict["spent"] <= 30
        candidates = {each["name"]: each for each in verdict["candidates"]}
        assert candidates["one_cycle"]["tested"]
        for each in first["candidates"][:2]:
            assert candidates[each["name"]]["scores"][: len(each["scores"])] == each["scores"]


def test_a_budget_too_small_names_the_least_and_that_gives_advice_but_no_verdict(project):
    output = project.quick(*QUICK, FOUR, "task.budget=5", status=2)
    assert "task.budget=6" in output
    assert not list(project.path.glob("outputs/????-??-??"))
    project.quick(*QUICK, FOUR, "task.budget=6")
    verdict = verdict_of(project.latest)
    assert (verdict["pairs"], verdict["most_cost"]) == ([], None)
    assert verdict["spent"] <= 6
    assert all(each["screening"] for each in verdict["candidates"])


@pytest.mark.parametrize("budget", [11, 12])
def test_the_plan_says_whether_there_will_be_a_verdict(project, budget):
    output = project.quick(*QUICK, FOUR, "train.steps=20", f"task.budget={budget}")
    takes = re.search(r"no verdict, which takes a budget of (\d+)", output)
    assert (takes and takes[1], bool(verdict_of(project.latest)["pairs"])) == (
        (None, True) if budget == 12 else ("12", False)
    )


@pytest.mark.parametrize("override", ["task.budget=0", "task.budget=-3", "task.budget=soon", "task.budget=true"])
def test_a_budget_is_a_count_or_a_time(project, override):
    assert "task.budget must be" in project.quick(*QUICK, override, status=2)


@pytest.mark.parametrize(
    ("budget", "words"),
    [("25", "short runs"), ("2h", "2h"), ("null", "210 to 840 trainings")],
)
def test_a_dry_run_says_the_cost_and_leaves_nothing(project, budget, words):
    assert words in project.run(*QUICK, f"task.budget={budget}", "task.dry_run=true")
    assert not list(project.path.glob("outputs/????-??-??"))


def test_conditions_share_the_budget_and_settings_are_tuned(project):
    settings = "task.across={train.batch_size:[16,64]}", "task.tune={optimizer.momentum:[0,0.9]}"
    project.quick(*QUICK, "task.schedules=[linear,constant]", *settings, "task.budget=24")
    verdict = verdict_of(project.latest)
    assert 20 < verdict["spent"] <= 24
    for each in verdict["conditions"]:
        assert len(each["pairs"]) == 1
        assert each["candidates"][0]["settings"].keys() == {"optimizer.momentum"}


def test_without_a_budget_a_stopped_comparison_has_standings_and_the_verdict_of_its_last_look(project, monkeypatch):
    arguments = *QUICK, "task.rates=3", "optimizer.lr=0.2", "task.margin=0"
    candidates = "task.candidates={a:{},b:{optimizer.momentum:0.89},narrow:{model.hidden:[1]}}"
    train = active.ActiveStudy._train

    def stop_after_the_first_look(study, jobs, *arguments):
        if any(int(trial.tags["replicate"]) >= 10 for job in jobs for trial in job.trials):
            raise KeyboardInterrupt
        train(study, jobs, *arguments)

    monkeypatch.setattr(active.ActiveStudy, "_train", stop_after_the_first_look)
    assert "narrow" in project.quick(*arguments, candidates, status=1)
    table = runner.results(project.latest).table.set_index("candidate")
    assert table["replicates"].tolist() == [10, 10, 10]
    assert table["against the leader"].tolist() == ["leader", "undecided", "worse"]


@pytest.mark.parametrize(
    "schedule",
    [
        Decay(max_lr=0.1, warmup_steps=270, decay_length=450, min_lr=0.001),
        Decay(max_lr=0.1, warmup_steps=180, stable_fraction=0.8),
        Geometric(max_lr=0.1, unit="epoch", step_size=20, gamma=0.1),
        OneCycle(max_lr=0.1),
    ],
)
def test_a_short_run_has_the_whole_shape_of_the_full_one(schedule):
    full = make_trial(schedule=schedule, steps=900)
    short = shortened(full, 1 / 9)
    assert len(short.rates()) == 100
    np.testing.assert_allclose(short.rates(), full.rates()[::9], atol=0.005)
    assert short.config["schedule"]["warmup_steps"] == schedule.warmup_steps / 9


class TestUsersCode:
    @pytest.fixture(autouse=True)
    def _bowl(self, project):
        project.write("bowl.py", BOWL)

    def test_every_call_counts_failures_and_checks_too(self, project):
        project.environment["BAD_SEEDS"] = "6"
        project.quick(*FUNCTION, "task.baseline=constant", "task.budget=25", status=1)
        assert verdict_of(project.latest)["spent"] == pytest.approx(spent_in(project))
        assert spent_in(project) <= 25
        project.run("extend", project.latest, "task.budget=32", status=1)
        assert verdict_of(project.latest)["spent"] == pytest.approx(spent_in(project))
        assert verdict_of(project.latest)["spent_on"]["failures"] == 4
        assert spent_in(project) <= 32

    def test_a_broken_function_costs_a_few_trainings_and_resume_goes_on_once_it_is_mended(self, project):
        project.write("broken", "")
        assert "all broken" in project.quick(*FUNCTION, "task.budget=20", status=1)
        assert 4 <= (lost := spent_in(project)) <= 6
        (project.path / "broken").unlink()
        project.run("resume", project.latest)
        verdict = verdict_of(project.latest)
        assert verdict["spent_on"]["failures"] == lost
        assert verdict["spent"] == pytest.approx(spent_in(project))
        assert spent_in(project) <= 20

    def test_no_trial_starts_that_would_end_late(self, project):
        project.environment["SECONDS_EACH"] = "1"
        project.quick(*FUNCTION, "task.budget=20s", "task.margin=0")
        began = json.loads((project.latest / "plan.json").read_text())["began"]
        assert max(start + steps / 90 for steps, *_, start in calls_of(project)) < began + 20
        assert verdict_of(project.latest)["pairs"]

    def test_a_time_too_short_is_refused_with_one_that_would_do(self, project):
        project.environment["SECONDS_EACH"] = "4"
        output = project.quick(*FUNCTION, "task.budget=4s", status=2)
        assert int(re.search(r"task.budget=(\d+)s", output)[1]) > 8
        assert spent_in(project) <= 2

    def test_a_running_comparison_can_be_read_and_ctrl_c_prints_it(self, project):
        project.environment["SECONDS_EACH"] = "0.5"
        with project.start(*FUNCTION, "tracking=none") as process:
            try:
                while not (project.path / "calls.jsonl").exists() or len(calls_of(project)) < 6:
                    assert process.poll() is None
                    time.sleep(0.1)
                assert "linear" in project.run("report", project.latest)
            finally:
                process.send_signal(signal.SIGINT)
            assert "linear" in process.communicate(timeout=60)[0]

    def test_a_command_without_steps_does_without_short_runs(self, project):
        project.write("script.py", SCRIPT)
        arguments = "task=compare", "task.schedules=[wsd,linear]", "task.budget=16", "tracking=none"
        output = project.run(*arguments, "--", sys.executable, "script.py", "{lr}", "{schedule}", "{seed}")
        verdict = verdict_of(project.latest)
        assert "short runs" not in output
        assert (verdict["leader"], verdict["pairs"][0]["verdict"]) == ("wsd", "better")
        assert 0.07 < verdict["candidates"][0]["lr"] < 0.14
        assert verdict["metric"] == "val/loss"
        assert verdict["spent"] == len((project.path / "calls.txt").read_text().split()) <= 16
