"""A user's own function as the model."""

import contextlib
import copy
import json
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

import runner
import runner.data
import runner.definitions
import runner.schedules
from runner import machine
from runner.backends.base import Purpose
from runner.backends.noise import permutation
from runner.models import MLP
from runner.records.folder import Folder
from runner.training.executors.jobs import FolderJob
from runner.training.function import Function
from runner.training.run import Run
from runner.training.stop import Stop
from runner.training.trainers import check
from tests.commands import assert_mirrored, trial_folders, wait_for
from tests.support import make_trial

pytestmark = pytest.mark.slow

MINE = Path(__file__).with_name("mine.py").read_text()
FUNCTION = "model.fn=mine.fit", "train.steps=10"
HERE = {"data": "none", "train": {"steps": 114}, "executor": {"workers": 0}, "tracking": "none"}


@pytest.fixture
def project(project):
    project.write("mine.py", MINE)
    return project


def calls(project):
    return (project.path / "calls.txt").read_text().splitlines()


def outcome_of(function, tmp_path, **settings):
    trial = make_trial(Function(fn=runner.definitions.path_of(function)), **settings)
    FolderJob([run := Run(check(trial), Folder(tmp_path / "run"))]).train(Stop())
    return run.outcome


def test_a_comparison_climbs_tunes_the_users_settings_and_extends_with_one_probe(project):
    compare = "task=compare", "task.schedules=[linear,constant]", "task.tune={model.settings.width:[1,2]}"
    output = project.run(*FUNCTION, *compare, "task.seeds=2", "data=rows", "data.count=100")
    assert "about 24 trainings" in output
    assert "test rows" in (project.latest / "report.html").read_text(), "the intervals allow for their choice"
    project.run("extend", root := project.latest, "task.seeds=3")
    leader = json.loads((root / "verdict.json").read_text())["candidates"][0]
    assert (leader["name"], leader["lr"], leader["settings"]) == ("linear", 0.2, {"model.settings.width": "2"})
    once = 4 * (3 * 3 + 2)  # three rates a replicate, and two to climb
    assert len(set(calls(project))) == once
    assert len(calls(project)) == once + 3, "the leader's run, and a probe in each command"
    assert all((folder.out / "mine.txt").exists() for folder in trial_folders(root))
    run = assert_mirrored(project, root)[0]
    assert project.history(run, "train/loss") == [(1, 1), (2, 0.5), (3, 1 / 3)]
    assert len(project.history(run, "lr")) == 10

    project.write("mine.py", MINE.replace("import os\n", "import os  # a comment changes nothing\n\n"))
    project.run("resume", root)
    project.write("mine.py", MINE.replace("BEST = 0.2", "BEST = 0.25"))
    assert "its files have been edited" in project.run("extend", root, status=2)
    project.run("resume", root, "--keep-scores")


def test_an_exception_or_a_crash_fails_that_trial_alone_and_resume_tries_it_again(project):
    for name in ("raise-1", "crash-2"):
        project.write(name, "")
    project.environment["CUDA_VISIBLE_DEVICES"] = "3,5"
    machine.cards.cache_clear()
    try:
        output = project.quick("-m", *FUNCTION, "data=none", "seed=range(6)", "executor.workers=2", status=1)
    finally:
        machine.cards.cache_clear()
    assert "OSError: on purpose" in output
    assert "died with status -9" in output
    assert [folder.outcome().state for folder in trial_folders(project.latest)].count("completed") == 4
    threads = str(max(machine.usable_cores() // 2, 1))
    assert {tuple(line.split()[-2:]) for line in calls(project)} == {(threads, "3"), (threads, "5")}
    for name in ("raise-1", "crash-2"):
        (project.path / name).unlink()
    project.run("resume", project.latest)
    assert sorted(line[0] for line in calls(project)) == list("011223455")


def test_a_comparison_passes_over_a_rate_that_crashes_and_says_so(project):
    project.write("crash-at-0.4", "")
    assert "status -9" in project.quick(*FUNCTION, "task=compare", "task.seeds=2", "data=none")
    verdict = json.loads((project.latest / "verdict.json").read_text())
    assert verdict["leader"] in ("linear", "cosine")
    assert [(each["lr"], each["failed"], each["diverged"]) for each in verdict["candidates"]] == [(0.2, 2, 0)] * 3
    assert "do not allow for" in " ".join(verdict["caveats"])


def test_a_signal_ends_a_function_at_once_and_it_starts_anew(project):
    project.write("hold-0", "")
    with project.start(*FUNCTION, "hydra.run.dir=run") as process:
        wait_for(Folder(project.path / "run").points.__len__)
        process.send_signal(signal.SIGINT)
        assert "To finish" in "".join(process.communicate(timeout=30))
    (project.path / "hold-0").unlink()
    project.run("resume", "run")
    (run,) = assert_mirrored(project, project.path / "run")
    assert "held" not in run.data.metrics


def test_the_data_is_the_trials_split(tmp_path):
    seen = []

    def look(trial):
        seen.append(trial.data)
        return {"val/loss": trial.schedule(0), "test/loss": np.nan}

    assert outcome_of(look, tmp_path, data=runner.data.Digits(standardize=False)).state == "diverged"
    x, y = load_digits(return_X_y=True)
    for part in (seen[0].train, seen[0].val, seen[0].test):
        np.testing.assert_array_equal(part.x, x[part.rows] / 16)
        np.testing.assert_array_equal(part.y, y[part.rows], strict=True)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (None, "returned NoneType"),
        ({"loss": 1}, "returned no val/loss, only loss"),
        ({"val/loss": 1, "test/loss": [1, 2, 3]}, r"has the shape \(3,\).*each of the 41 test rows"),
        ({"val/loss": "low", "test/loss": 1}, "Return numbers"),
    ],
)
def test_a_mistake_in_what_is_returned_is_named(tmp_path, returned, message):
    with pytest.raises(runner.InputError, match=message):
        outcome_of(lambda trial: returned, tmp_path)


def stepping(updates, steps_per_update=1, over=None):
    """A function whose PyTorch loop takes so many updates."""
    torch = pytest.importorskip("torch")

    def function(trial):
        optimizer = trial.optimizer.torch([torch.zeros(1, requires_grad=True)])
        scheduler = (trial.schedule.over(over) if over else trial.schedule).torch(optimizer)
        for _ in range(updates):
            optimizer.step()
            for _ in range(steps_per_update):
                scheduler.step()
        return {"val/loss": 1, "test/loss": 1}

    return function


@pytest.mark.parametrize(
    ("loop", "taken", "is_wrong"),
    [((0,), 0, True), ((8,), 8, True), ((30, 4), 120, True), ((28,), 28, False), ((8, 1, 8), 8, False)],
)
def test_a_scheduler_that_takes_another_number_of_steps_is_named(tmp_path, loop, taken, is_wrong):
    refusal = pytest.raises(runner.InputError, match=f"took {taken} steps of a schedule that has 30")
    with refusal if is_wrong else contextlib.nullcontext():
        assert outcome_of(stepping(*loop), tmp_path, schedule=runner.schedules.Decay(max_lr=0.05)).step + 1 == taken
    assert Folder(tmp_path / "run").outcome().state == ("failed" if is_wrong else "completed")


def test_a_loop_of_another_length_stops_a_comparison_at_its_first_trial_unless_it_stops_early_on_purpose(tmp_path):
    seen = []

    def function(trial):
        seen.append(trial.seed)
        return {"val/loss": sum(map(trial.schedule, range(30)))}

    with pytest.raises(runner.InputError, match=r"took 30 steps of a schedule that has 114.*trial\.schedule\.over"):
        runner.compare(model=function, schedules=["linear", "cosine"], folder=tmp_path / "a", **HERE)
    assert seen == [0]
    with pytest.raises(runner.InputError, match="took 30 steps"):
        runner.train(model=function, folder=tmp_path / "c", **HERE)
    result = runner.train("model.stops_early=true", model=function, folder=tmp_path / "b", **HERE)
    assert (result.warnings, result.text().split()[:3]) == ([], ["Completed", "30", "steps"])


def test_the_rates_on_record_are_those_that_were_followed(tmp_path):
    def function(trial):
        return {"val/loss": copy.deepcopy(trial.schedule)(0) + trial.schedule.over(4).values.sum()}

    assert outcome_of(function, tmp_path, schedule=runner.schedules.Decay(max_lr=4)).step == 3
    assert Folder(tmp_path / "run").points.curve("lr")[1].tolist() == [4, 3, 2, 1]


def test_a_score_that_does_not_rank_cannot_diverge(tmp_path):
    outcome = outcome_of(lambda trial: {"val/loss": 1, "test/loss": 1, "val/precision": np.nan}, tmp_path)
    assert outcome.state == "completed"
    assert outcome.warnings[0].startswith("val/precision is not finite")


@pytest.mark.parametrize(
    ("name", "settings", "maximize"),
    [
        ("f1", {}, True),
        ("top1_acc", {}, True),
        ("top1_error", {}, False),
        ("score", {"minimize": ["score"]}, False),
        ("score", {"maximize": ["val/score"]}, True),
        ("accuracy", {"minimize": ["accuracy"]}, False),
    ],
)
def test_usual_names_go_the_right_way(name, settings, maximize):
    assert make_trial(Function(fn="math.sqrt", **settings), metric=f"val/{name}").metrics[0].maximize == maximize


@pytest.mark.parametrize(("summary", "scores"), [("last", (3, 5)), ("best", (1, 8)), (2, (2.5, 5.5))])
def test_a_summary_is_of_the_logged_curve_and_never_picks_by_the_test_score(tmp_path, summary, scores):
    def function(trial):
        for step, (val, test) in zip((28, 56, 85, 113), [(4, 2), (1, 8), (2, 6), (3, 5)], strict=True):
            trial.log(step, {"val/loss": val, "test/loss": test})
        return {"val/loss": 3, "test/loss": 5}

    result = runner.train(f"model.summary={summary}", model=function, folder=tmp_path, **HERE)
    assert (result.scores["val/loss"], result.scores["test/loss"]) == scores


def test_the_users_error_is_shown_whatever_was_logged_before_it(tmp_path):
    def function(trial):
        trial.log(0, {"odd": 1})
        raise KeyError("mine")

    with pytest.raises(RuntimeError, match="KeyError: 'mine'"):
        runner.train(model=function, folder=tmp_path, **HERE)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import not_installed.inner", "needs the module not_installed"),
        ("raise SystemExit(2)", "exits as it is imported"),
    ],
)
@pytest.mark.parametrize("module", ["broken", "package.broken"])
def test_a_module_that_cannot_be_imported_says_why(project, module, code, message):
    project.write(module.replace(".", "/") + ".py", code)
    assert message in project.quick(f"model.fn={module}.fit", status=2)
    sys.modules.pop("package", None)


def test_a_module_that_changes_directory_keeps_its_own_and_leaves_ours(project):
    project.write("rows.csv", "\n".join(["x,y", *(f"{n},{n % 2}" for n in range(100))]))
    project.write("inner/score.txt", "0.25")
    project.write(
        "moves.py", "import os\nos.chdir('inner')\nfit = lambda t: {'val/loss': float(open('score.txt').read())}"
    )
    assert "0.25" in project.quick("model.fn=moves.fit", "data.path=rows.csv", "data.target=y", "executor.workers=0")


@pytest.mark.parametrize(
    ("score", "message"),
    [
        (lambda trial: trial.seed + abs(trial.schedule.peak - 0.05), "constant and linear do not differ"),
        (lambda trial: trial.seed + 0 * trial.schedule(0), "does not change with the rate"),
    ],
)
def test_a_comparison_stops_early_on_scores_that_show_nothing(tmp_path, score, message):
    seen, lock = [], threading.Lock()  # which cannot be sent to a worker, so that the function runs here

    def function(trial):
        with lock:
            seen.append(trial.seed)
        return {"val/loss": score(trial), "test/loss": 1}

    settings = {"data": "none", "train": {"steps": 10}, "executor": {"workers": 1}, "tracking": "none"}
    with pytest.raises(runner.InputError, match=message):
        runner.compare(model=function, schedules=["linear", "constant"], folder=tmp_path, **settings)
    assert max(seen) <= 1


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([*FUNCTION, "schedule=plateau"], "follows validation scores"),
        ([FUNCTION[0], "data=none"], "set train.steps"),
        ([*FUNCTION, "data=rows"], "data.count must be"),
        (["data=none"], "serve only model=function"),
        (["model=function"], "model.fn must be"),
    ],
)
def test_refusals(project, overrides, message):
    assert message in project.quick(*overrides, status=2)


def test_the_same_mlp_in_pytorch_gets_the_same_verdict(tmp_path):
    """From the same first weights and on the same batches, so that the intervals must agree too."""
    pytest.importorskip("torch")

    def mlp(trial):
        import torch

        width, loss = trial.config["model"]["settings"]["width"], torch.nn.functional.cross_entropy
        net = torch.nn.Sequential(torch.nn.Linear(64, width), torch.nn.ReLU(), torch.nn.Linear(width, 10))
        first = MLP(hidden=(width,)).initial(runner.data.Digits().load(), trial.seed)
        for layer, name in (net[0], "0.weight"), (net[2], "1.weight"):
            layer.weight.data.copy_(torch.tensor(first[name].T))
            torch.nn.init.zeros_(layer.bias)
        scheduler = trial.schedule.torch(optimizer := torch.optim.SGD(net.parameters(), momentum=0.9))
        (x, y), *held = (
            (torch.tensor(p.x), torch.tensor(p.y)) for p in (trial.data.train, trial.data.val, trial.data.test)
        )
        orders = (torch.tensor(permutation(trial.seed, Purpose.ORDER.stream(), epoch, len(x))) for epoch in range(3))
        for batch in [batch for order in orders for batch in order.split(32)]:
            optimizer.zero_grad()
            (loss(net(x[batch]), y[batch]) * min(1, len(batch) / 16)).backward()
            optimizer.step()
            scheduler.step()
        return {
            f"{name}/loss": loss(net(x), y, reduction="none")
            for name, (x, y) in zip(("val", "test"), held, strict=True)
        }

    def compare(name, key, widths, **settings):
        field = {"linear": ("linear", 0), "constant": ("constant", 0), "narrow": ("linear", 1)}
        candidates = {label: {"schedule": schedule, key: widths[size]} for label, (schedule, size) in field.items()}
        common = {"train": {"epochs": 3}, "seeds": 15, "tracking": "none", "search": "climb", "baseline": "linear"}
        return runner.compare(candidates=candidates, folder=tmp_path / name, **common, **settings).pairs

    ours = compare("ours", "model.hidden", [[64], [6]])
    theirs = compare("theirs", "model.settings.width", [64, 6], model=mlp)
    assert ours[["ahead", "behind", "verdict"]].equals(theirs[["ahead", "behind", "verdict"]])
    np.testing.assert_allclose(theirs[["low", "high"]], ours[["low", "high"]], atol=1e-3)
