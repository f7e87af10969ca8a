"""Comparisons, through the real command."""

import collections
import json
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import runner
from runner.comparison import contest
from runner.data import Frame
from runner.methods import budget, grid
from runner.records.folder import Folder
from runner.statistics import looks
from runner.statistics.pairs import judge_pair
from runner.statistics.samples import RowScores, Sample
from tests.commands import Project, assert_mirrored, numbers, read_csv, trainings_of, trial_folders

QUICK = "task=compare", "train.steps=100", "task.rates=3", "executor.workers=1"
FIELD = "task.candidates={wide:{},twin:{model.activation:relu},narrow:{model.hidden:[2]}}"


def verdict_of(root):
    return json.loads((root / "verdict.json").read_text())


def sample_of(trials):
    rows = [Folder(Path(each)).rows() for each in trials["folder"]]
    gains = [RowScores(-each["test/loss"], each["units"]) for each in rows]
    return Sample(trials["candidate"].iloc[0], gains=-trials["test/loss"].to_numpy(), rows=gains)


@pytest.fixture(scope="module")
def compared(tmp_path_factory, empty_store):
    project = Project(tmp_path_factory.mktemp("compared"), empty_store)
    return project, project.run(*QUICK, "task.seeds=5", "optimizer.lr=0.01", FIELD)


@pytest.mark.slow
class TestOneComparison:
    def test_verdicts_and_advice(self, compared):
        project, output = compared
        verdict = verdict_of(project.latest)
        pairs = {frozenset([pair["ahead"], pair["behind"]]): pair for pair in verdict["pairs"]}
        assert pairs[frozenset(["wide", "twin"])]["verdict"] == "equivalent"
        assert [pairs[frozenset(["wide", "narrow"])][key] for key in ("ahead", "verdict")] == ["wide", "better"]
        assert verdict["leader"] == "wide"
        assert verdict["sentences"][0] in output
        for candidate in verdict["candidates"]:
            assert len(candidate["tuning"]) == 3
            assert candidate["lr"] == min(candidate["tuning"], key=lambda point: point[1])[0] > 0.02

    def test_replicates_test_each_row_once_and_only_the_chosen_trials_keep_folders(self, compared):
        root = compared[0].latest
        for _, own in runner.results(root).trials.groupby("candidate"):
            assert sorted(np.concatenate([Folder(Path(each)).rows()["rows"] for each in own["folder"]])) == [
                *range(1797)
            ]
            assert own["seed"].tolist() == list(range(5))
        assert len(trial_folders(root)) == 3 * 5 + 1
        assert not (root / ".tuning").exists()

    def test_each_replicate_chose_by_its_own_validation_score(self, compared):
        tuned, tested = collections.defaultdict(list), {}
        for training in trainings_of(compared[0].latest):
            purpose, setting, _, replicate, _ = training["order"]
            assert not [name for name in training["scores"] if name.startswith("test/")]
            if purpose == "testing":
                tested[setting, replicate] = training["scores"]["val/loss"]
            else:
                tuned[setting, replicate].append(training["scores"]["val/loss"])
        assert tested == {key: min(losses) for key, losses in tuned.items()}

    def test_mlflow_has_the_chosen_trials_whole_and_a_run_for_each_setting(self, compared):
        project, output = compared
        assert_mirrored(project, project.latest)
        runs = project.runs()
        assert collections.Counter(run.data.tags.get("phase") for run in runs) == {
            "final": 15,
            "tuning": 9,
            "leader": 1,
            None: 1,
        }
        (study,) = [run for run in runs if "sweep" not in run.data.tags]
        assert "It is better than narrow" in study.data.tags["mlflow.note.content"]
        assert study.info.run_id in output
        for run in (study, *project.runs("tags.report = 'true'")):
            assert {"report.html", "verdict.json"} <= project.artifacts(run)

    def test_the_command_and_the_code_give_the_leaders_model_and_schedule(self, compared, tmp_path):
        root, other = compared[0].latest, Project(tmp_path)
        other.quick(*shlex.split(verdict_of(root)["command"])[3:])
        result = runner.results(root)
        assert numbers(Folder(other.latest)) == numbers(trial_folders(root)[-1])
        np.testing.assert_array_equal(
            runner.load(root).weights["0.weight"], runner.load(other.latest).weights["0.weight"]
        )
        exec(result.handover[0].code["The schedule"], made := {})
        assert [float(row["lr"]) for row in read_csv(root / "schedule.csv")] == made["schedule"].values.tolist()

    def test_the_report_and_its_files(self, compared):
        root = compared[0].latest
        report = (root / "report.html").read_text()
        for words in ("an MLP on digits", "lower is better", "test accuracy", "Bonferroni", "trivial baseline"):
            assert words in report
        assert read_csv(root / "settings.csv") == [
            {"setting": "model.hidden", "wide": "[64]", "twin": "[64]", "narrow": "[2]"}
        ]
        assert r"± 95\%" in (root / "candidates.tex").read_text("utf-8")
        assert (root / "curves.pdf").read_bytes().startswith(b"%PDF")

    def test_an_extension_retrains_nothing_and_equals_a_comparison_made_whole(self, compared, tmp_path):
        project = Project(tmp_path)
        project.quick(
            *QUICK, "task.seeds=2", "optimizer.lr=0.01", "task.candidates={wide:{},narrow:{model.hidden:[2]}}"
        )
        stamps = {path: path.stat().st_mtime_ns for path in project.latest.glob("*/result.json")}
        for overrides, message in {
            "task.rates=5": "cannot extend",
            "task.candidates={wide:{model.hidden:[9]}}": "cannot be changed",
            "task.candidates={new:{data.split_seed:1}}": "must share",
        }.items():
            assert message in project.run("extend", project.latest, overrides, status=2)
        project.run("extend", project.latest, "task.seeds=5", "task.candidates={twin:{model.activation:relu}}")
        assert stamps == {path: path.stat().st_mtime_ns for path in stamps}
        whole, grown = verdict_of(compared[0].latest), verdict_of(project.latest)
        assert grown["candidates"] == whole["candidates"]
        assert grown["pairs"][-1]["high"] > whole["pairs"][-1]["high"], "a second look is a stricter one"
        assert "at least the 5" in project.run("extend", project.latest, "task.seeds=3", status=2)

    def test_a_change_to_the_search_leaves_the_stored_result_as_it_was(self, compared, tmp_path, monkeypatch):
        root = shutil.copytree(compared[0].latest, tmp_path / "copy")
        before, stored = runner.results(root), verdict_of(root)
        for method in (grid.Grid, budget.Budgeted):
            monkeypatch.delattr(method, "next")
            monkeypatch.delattr(method, "best")
        for module in (grid, budget, contest, looks):
            for name in [name for name in vars(module) if name.isupper() and name != "RATE"]:
                monkeypatch.setattr(module, name, 5)
        Project(tmp_path).run("report", root)
        pd.testing.assert_frame_equal(runner.results(root).table, before.table)
        assert verdict_of(root) == stored
        assert "completed" in Project(tmp_path).run("ls")


def test_tuned_settings_conditions_a_baseline_and_crossed_candidates(project):
    project.quick(
        *QUICK,
        "task.seeds=2",
        "task.candidates={small:{model.hidden:[4]},large:{}}",
        "task.cross=true",
        "task.schedules=[linear]",
        "task.baseline=small+linear",
        "task.tune={optimizer.weight_decay:[0,10]}",
        "task.across={train.steps:[20,60]}",
    )
    verdict = verdict_of(project.latest)
    assert [each["condition"] for each in verdict["conditions"]] == [{"train.steps": "20"}, {"train.steps": "60"}]
    for each in verdict["conditions"]:
        assert (each["leader"], each["baseline"]) == ("large+linear", "small+linear")
        assert [c["settings"] for c in each["candidates"]] == [{"optimizer.weight_decay": "0"}] * 2
    for each in verdict["conditions"]:  # each has half of the first look's 2.5%
        runs = runner.results(project.latest).trials.query(f"`train.steps` == {each['condition']['train.steps']}")
        samples = [sample_of(runs[runs["candidate"] == candidate["name"]]) for candidate in each["candidates"]]
        alone = judge_pair(*samples, each["margin"], level=0.0125)
        assert (each["pairs"][0]["low"], each["pairs"][0]["high"]) == pytest.approx((alone.low, alone.high))
    assert "luck" in verdict["summary"][0]
    assert (project.latest / "conditions.pdf").exists()


@pytest.mark.slow
def test_a_floor_stops_the_grid_and_a_candidate_that_never_trains_is_worse(project):
    floor = "floor:{schedule:cosine,schedule.min_lr:0.04}"
    output = project.quick(*QUICK, "task.seeds=5", f"task.candidates={{{floor},wild:{{optimizer.lr:1e9}}}}")
    verdict = verdict_of(project.latest)
    floor, wild = verdict["candidates"]
    assert (floor["tuning"][0][0] >= 0.04, len(floor["tuning"])) == (True, 3)
    assert (wild["diverged"], len(wild["diverged_rates"]), verdict["pairs"][0]["verdict"]) == (5, 3, "better")
    assert "No rate trained wild" in output


def test_when_nothing_trains_nothing_leads(project):
    output = project.quick(*QUICK, "task.candidates={a:{optimizer.lr:1e6},b:{optimizer.lr:1e7}}", status=1)
    assert "nothing trained" in output
    assert "leads" not in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["task.candidates={a:{seed:100},b:{}}"], "so that they are paired"),
        (["optimizer.weight_decay=0,0.1"], "task.tune"),
        (["-m", "optimizer.weight_decay=0,0.1"], "task.across"),
        (["task.tune={optimizer.lr:[1,2]}"], "other settings than the rate"),
        (["task.tune={optimizer.momentum:0.5}"], "a list"),
        (["task.tune={optimizer.momentum:0.5..0.9}"], "task.budget"),
        (["task.tune={schedule.min_lr:[0]}"], "in the candidate constant"),
        (["task.candidates={a:{optimizer.momentum:0},b:{}}", "task.tune={optimizer.momentum:[0.5]}"], "set twice"),
        (["task.conditions={a:b}"], "overrides such as"),
        (["task.conditions={a:{train.steps:9}}", "task.across={train.steps:[5,6]}"], "set twice"),
        (["task.across={data.path:[a.csv],data.target:[y]}"], "task.conditions names whole"),
        (["task.baseline=lineal"], "Did you mean linear"),
        (["task.seeds=9000"], "the limits are"),
        (
            ["task.candidates={a:{schedule:sequence,schedule.parts.0.max_lr:0.1,schedule.parts.1.max_lr:0.1},b:{}}"],
            "cannot be tuned",
        ),
    ],
)
def test_refusals(project, arguments, message):
    assert message in project.quick("task=compare", *arguments, status=2)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.slow
def test_named_conditions_are_whole_and_unlike_scores_share_no_axis(tmp_path):
    x = np.random.default_rng(0).standard_normal((2, 120))
    pd.DataFrame({"x": x[0], "kind": np.where(x[0] + x[1] / 2 > 0, "up", "down")}).to_csv(
        tmp_path / "a.csv", index=False
    )
    result = runner.compare(
        candidates={"deep": {}, "flat": {"model.hidden": []}},
        conditions={
            "classes": {"data.path": str(tmp_path / "a.csv"), "data.target": "kind"},
            "parabola": {"data": Frame({"x": x[0], "y": x[0] ** 2}, target="y")},
            "vee": {"data": Frame({"x": x[1], "z": np.abs(x[1])}, target="z")},
        },
        seeds=2,
        rates=3,
        train={"steps": 60},
        tracking="none",
        executor={"workers": 1},
        folder=tmp_path / "out",
    )
    names = ["classes", "parabola", "vee"]
    assert result.table["condition"].unique().tolist() == result.pairs["condition"].tolist() == names
    ranks = result.table.groupby("condition")["test/loss"].rank().groupby(result.table["candidate"]).mean()
    assert result.overall.set_index("candidate")["mean_rank"].to_dict() == pytest.approx(ranks.to_dict())
    assert result.leader == verdict_of(result.folder)["overall"][0]["candidate"] == "deep"
    assert [list(row)[1::2] for row in read_csv(result.folder / "conditions.csv")] == [names] * 2
    assert [axes.get_title() for axes in result.figures["conditions"].axes] == names
    assert "takes at least 6 data sets, and there are 3" in repr(result)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_rows_in_time_order_are_judged_in_blocks(tmp_path):
    x = np.random.default_rng(0).standard_normal(1000)
    data = Frame({"day": np.arange(1000)[::-1], "x": x, "y": x**2}, target="y", order_by="day", exclude=["day"])
    options = {"train": {"steps": 20}, "tracking": "none", "executor": {"workers": 1}, "folder": tmp_path}
    result = runner.compare(schedules=["linear", "constant"], data=data, seeds=2, rates=3, **options)
    samples = [sample_of(own) for _, own in result.trials.groupby("candidate")]
    assert Folder(Path(result.trials["folder"][0])).rows()["rows"].tolist() == list(range(199, -1, -1))
    blocks = [
        replace(each, rows=[RowScores(own.values, np.repeat(range(4), 50)) for own in each.rows]) for each in samples
    ]
    alone, (pair,) = judge_pair(*blocks, 0, level=0.025), verdict_of(result.folder)["pairs"]
    assert pair["high"] - pair["low"] == pytest.approx(alone.high - alone.low)
    assert "future" in (result.folder / "report.html").read_text()
