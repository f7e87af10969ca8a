"""What a comparison does with trials that fail, whatever its method."""

import json
import sys

import pytest

import runner
from tests.commands import trainings_of

pytestmark = pytest.mark.slow

# At a rate of 0.05, cosine ends at 0.30, linear at 0.33 and any other at 0.36.
SCRIPT = """
import math, os, random, signal, sys, time
mode, rate, schedule, seed, steps = sys.argv[1:]
with open("calls.txt", "a") as calls:
    print(schedule, rate, seed, steps, file=calls)
if mode == "killed" and schedule == "cosine" and not os.path.exists("mended"):
    os.kill(os.getpid(), signal.SIGKILL)
if mode == "flaky" and schedule == "cosine" and seed != "0" and not os.path.exists("failed_once"):
    open("failed_once", "w").close()
    sys.exit("connection reset")
if mode == "full" and len(open("calls.txt").readlines()) > 5 and not os.path.exists("mended"):
    raise OSError(28, os.strerror(28))
if mode == "slow":
    time.sleep(0.3)
luck = 0 if mode == "fixed" else random.Random(seed + schedule).gauss(0, 0.001)
loss = {"cosine": 0.30, "linear": 0.33}.get(schedule, 0.36) + 0.02 * math.log10(float(rate) / 0.05) ** 2 + luck
for step in range(0, int(steps) + 1, 50 if mode == "rare" else 1):
    print(f"step={step} val_loss={loss + 1 - step / int(steps):.6f}")
"""
TWO, THREE = "task.schedules=[cosine,linear]", "task.schedules=[cosine,linear,constant]"
LIMITS = [pytest.param("task.budget=20", id="budget"), pytest.param("task.seeds=3", id="grid")]


def compare(project, mode, *arguments, status=0):
    project.write("train.py", SCRIPT)
    ours = "task=compare", "train.steps=100", "model.scores={val/loss:val_loss}", "tracking=none"
    command = sys.executable, "-SE", "train.py", mode, "{lr}", "{schedule}", "{seed}", "{steps}"
    return project.run(*ours, *arguments, "--", *command, status=status)


def verdict_of(project):
    return json.loads((project.latest / "verdict.json").read_text())


def calls_of(project):
    return [line.split() for line in (project.path / "calls.txt").read_text().splitlines()]


def assert_cosine_wins(project):
    verdict = verdict_of(project)
    assert (verdict["leader"], verdict["pairs"][0]["verdict"]) == ("cosine", "better")
    assert not any(each["diverged"] for each in verdict["candidates"])


@pytest.mark.parametrize("limit", LIMITS)
def test_a_trial_that_fails_once_is_tried_again_and_is_no_divergence(project, limit):
    compare(project, "flaky", TWO, limit)
    assert_cosine_wins(project)
    (failed,) = [each for each in trainings_of(project.latest) if each["state"] == "failed"]
    assert [each["state"] for each in trainings_of(project.latest) if each["order"] == failed["order"]][1:] == [
        "completed"
    ]
    assert "connection reset" in (project.latest / failed["folder"] / "output.log").read_text()
    assert verdict_of(project)["launches"] == len(calls_of(project)) - (limit == "task.seeds=3")  # the leader's run


@pytest.mark.parametrize("limit", ["task.budget=30", "task.seeds=3"])
def test_a_candidate_that_keeps_failing_is_set_aside_until_resume(project, limit):
    assert "status -9" in compare(project, "killed", THREE, limit, status=1)
    assert sum(schedule == "cosine" for schedule, *_ in calls_of(project)) <= 6
    verdict = verdict_of(project)
    assert [(pair["ahead"], pair["behind"], pair["verdict"]) for pair in verdict["pairs"]] == [
        ("linear", "constant", "better")
    ]
    project.write("mended", "")
    project.run("resume" if "seeds" in limit else "extend", project.latest)  # a budget may have been spent
    assert verdict_of(project)["leader"] == "cosine"


def test_with_one_candidate_left_there_is_no_answer(project):
    assert "status -9" in compare(project, "killed", TWO, "task.budget=20", status=1)
    assert not (project.latest / "verdict.json").exists()
    assert "failed" in project.run("ls")


def test_a_full_disk_stops_the_command_and_is_held_against_nobody(project):
    assert "resume" in compare(project, "full", TWO, "task.budget=20", status=1)
    project.write("mended", "")
    project.run("resume", project.latest)
    assert_cosine_wins(project)
    assert "failures" not in verdict_of(project)["spent_on"]


@pytest.mark.parametrize("mode", ["rare", "slow"])
def test_short_runs_are_given_up_where_they_give_no_score_or_save_nothing(project, mode):
    assert "without short runs" in compare(project, mode, TWO, "task.budget=16")
    assert_cosine_wins(project)
    assert sum(steps != "100" for *_, steps in calls_of(project)) <= 1


@pytest.mark.parametrize("limit", LIMITS)
def test_a_script_with_a_fixed_seed_is_tuned_and_ranked_with_no_verdict(project, limit):
    compare(project, "fixed", TWO, limit)
    result = runner.results(project.latest)
    assert (result.table["candidate"].tolist(), len(result.pairs)) == (["cosine", "linear"], 0)


@pytest.mark.parametrize("is_tuned", [False, True])
def test_a_baseline_that_sets_its_own_rate_is_tuned_only_if_the_user_says_so(project, is_tuned):
    field = "task.candidates={today:{schedule:cosine,optimizer.lr:1e-3},new:{schedule:linear}}", "task.baseline=today"
    answer = f"task.tune_baseline={str(is_tuned).lower()}"
    assert answer in compare(project, "plain", *field, "task.seeds=3", status=2)
    assert not (project.path / "calls.txt").exists()
    compare(project, "plain", *field, "task.seeds=3", answer)
    rates = {rate for schedule, rate, *_ in calls_of(project) if schedule == "cosine"}
    assert (verdict_of(project)["leader"], rates == {"0.001"}) == (("today", False) if is_tuned else ("new", True))
