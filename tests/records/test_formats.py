"""Folders that earlier releases stored still open, whole. Never regenerate them: add a folder for each new format."""

import html
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

import runner
from runner.data import Digits
from tests.commands import assert_mirrored, trial_folders

pytestmark = pytest.mark.slow

STORED = Path(__file__).parent / "format_1"
FORMAT_2 = Path(__file__).parent / "format_2"
FORMAT_3 = Path(__file__).parent / "format_3"


def test_stored_weights_predict_and_sample_as_they_did():
    x, y = load_digits(return_X_y=True)
    mlp, rbm = trial_folders(STORED / "finished")
    _, _, test = Digits().split(len(x), 0)
    assert (runner.load(mlp.path).predict(x[test]) == y[test]).mean() == mlp.outcome().scores["test/accuracy"]
    assert runner.load(rbm.weights_path).sample(3, gibbs_steps=2).shape == (3, 64)


def test_a_stored_sweep_resumes_to_the_stored_result(project):
    root = shutil.copytree(STORED / "interrupted", project.path / "old")
    project.run("resume", root)
    assert_mirrored(project, root)
    for resumed, finished in zip(trial_folders(root), trial_folders(STORED / "finished"), strict=True):
        stored = finished.outcome().scores  # perhaps by another CPU; today's runs have further ones
        assert {name: resumed.outcome().scores[name] for name in stored} == pytest.approx(stored, rel=1e-3)
        np.testing.assert_allclose(resumed.points.curve("train/loss"), finished.points.curve("train/loss"), rtol=1e-3)


@pytest.mark.parametrize(
    "name", sorted(path.parent.name for path in STORED.glob("*/plan.json") if "interrupted" not in path.parent.name)
)
def test_a_stored_folder_opens_and_reports_with_its_scores(project, name):
    root = shutil.copytree(STORED / name, project.path / name)
    stored = {path: path.read_bytes() for path in root.glob("**/result.json")}
    project.run("report", root)
    assert len(runner.results(root).table)
    assert stored == {path: path.read_bytes() for path in root.glob("**/result.json")}
    assert name in project.run("ls")


def test_a_stored_comparison_keeps_its_verdict(project):
    want = json.loads((STORED / "comparison_finished" / "verdict.json").read_text())
    project.run("report", root := shutil.copytree(STORED / "comparison_finished", project.path / "old"))
    got = json.loads((root / "verdict.json").read_text())
    assert got.keys() >= want.keys()
    for key, fields in ("candidates", ("name", "lr", "seeds", "scores")), ("pairs", ("ahead", "low", "verdict")):
        for ours, theirs in zip(got[key], want[key], strict=True):
            assert ours.keys() >= theirs.keys()
            assert [ours[field] for field in fields] == [theirs[field] for field in fields]
    assert runner.load(root).predict(load_digits().data[:3]).shape == (3,)


@pytest.mark.parametrize("command", ["resume", "extend"])
@pytest.mark.parametrize(
    "folder", [STORED / "comparison_interrupted", FORMAT_2 / "frame_interrupted", FORMAT_3 / "budget_finished"]
)
def test_an_earlier_comparison_is_left_as_it_is_for_the_release_that_can_go_on_with_it(project, folder, command):
    root = shutil.copytree(folder, project.path / "old")
    stored = {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
    assert "b48c311" in project.run(command, root, status=2)
    assert stored == {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_a_stored_run_whose_table_now_reads_differently_is_left_as_it_is(project):
    """Format 1 took Leeds and leeds for two towns."""
    shutil.copy(STORED / "houses.csv", project.path)
    root = shutil.copytree(STORED / "table_interrupted", project.path / "old")
    stored = {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
    assert "b48c311" in project.run("resume", root, status=2)
    assert stored == {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def stored_copy(project, name):
    """A folder of format 2, with the module that its function needs."""
    shutil.copy(FORMAT_2 / "line.py", project.path)
    return shutil.copytree(FORMAT_2 / name, project.path / name)


def assert_same_verdict(got, want):
    for key in ("leader", "metric"):
        assert got[key] == want[key]
    for ours, theirs in zip(got["candidates"], want["candidates"], strict=True):
        assert (ours["name"], ours["lr"], ours["seeds"]) == (theirs["name"], theirs["lr"], theirs["seeds"])
        assert ours["scores"] == pytest.approx(theirs["scores"], rel=1e-3)  # this CPU may be another
    for ours, theirs in zip(got["pairs"], want["pairs"], strict=True):
        assert (ours["ahead"], ours["verdict"]) == (theirs["ahead"], theirs["verdict"])
        assert (ours["low"], ours["high"]) == pytest.approx((theirs["low"], theirs["high"]), rel=1e-2)


@pytest.mark.parametrize("kind", ["comparison", "function", "frame"])
def test_a_comparison_of_format_2_keeps_its_verdict(project, kind):
    root = stored_copy(project, f"{kind}_finished")
    finished = {path: path.read_bytes() for path in root.glob("[0-9]*/result.json")}
    project.run("report", root)
    want = json.loads((FORMAT_2 / f"{kind}_finished" / "verdict.json").read_text())
    assert_same_verdict(json.loads((root / "verdict.json").read_text()), want)
    assert finished == {path: path.read_bytes() for path in finished}
    assert runner.results(root).leader == want["leader"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_model_of_a_stored_frame_predicts_by_its_columns():
    assert set(runner.load(FORMAT_2 / "frame_finished").predict(STORED / "houses.csv")) <= {"yes", "no"}


@pytest.mark.parametrize("name", ["budget_finished", "script_finished", "across_finished"])
def test_a_comparison_of_format_3_opens_with_its_verdict(name):
    want = json.loads((FORMAT_3 / name / "verdict.json").read_text())
    result = runner.results(FORMAT_3 / name)
    assert result.leader == want["leader"]
    assert result.spent == pytest.approx(want["spent"])
    assert result.pairs.tail(len(want["pairs"]))["low"].tolist() == pytest.approx([x["low"] for x in want["pairs"]])


@pytest.mark.parametrize(("name", "leader"), [("comparison_stopped", "linear"), ("budget_stopped", "linear")])
def test_a_stopped_comparison_of_format_3_opens_with_its_standings(name, leader):
    assert runner.results(FORMAT_3 / name).leader == leader


def test_a_sweep_of_format_3_resumes_to_the_stored_result(project):
    root = shutil.copytree(FORMAT_3 / "sweep_interrupted", project.path / "old")
    project.run("resume", root)
    for resumed, finished in zip(trial_folders(root), trial_folders(FORMAT_3 / "sweep_finished"), strict=True):
        assert resumed.outcome().scores == pytest.approx(finished.outcome().scores, rel=1e-3)  # this CPU may be another


# What release b48c311 gives for each: the leader, its final score, what was spent, and the rows of `.trials`.
RELEASED = {
    "format_1/comparison_finished": ("constant", 1.93941599528, None, 4),
    "format_1/finished": ("model=mlp", 1.99983362269, None, 2),
    "format_1/table_finished": (
        "data=file data.path=houses.csv data.target=sold data.missing=fill model.hidden=[4] train.epochs=12",
        0.472272396088,
        None,
        1,
    ),
    "format_2/comparison_finished": ("linear", 1.64284741437, 19, 4),
    "format_2/frame_finished": ("linear", 0.317310081919, 17, 4),
    "format_2/frame_interrupted": ("constant", 0.189220730464, 10, 2),
    "format_2/function_finished": ("linear", 0.27495559877, 22, 4),
    "format_3/across_finished": ("constant", 2.01455858019, 30, 8),
    "format_3/budget_finished": ("constant", 1.67862486781, 13.2222222, 12),
    "format_3/budget_stopped": ("linear", 0.966727249711, 4.3333333, 3),
    "format_3/comparison_stopped": ("linear", 1.7101457109, 62, 20),
    "format_3/script_finished": ("cosine", 0.22839, 13, 6),
    "format_3/sweep_finished": ("schedule=cosine", 2.16205003526, None, 4),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", RELEASED)
def test_a_stored_folder_opens_whole_with_the_same_numbers_and_is_not_written_to(tmp_path, name):
    root = shutil.copytree(Path(__file__).parent / name, tmp_path / "old")
    before = {path: path.stat().st_mtime_ns for path in [root, *root.rglob("*")]}
    result, (leader, loss, spent, trials) = runner.results(root), RELEASED[name]
    assert (result.leader, len(result.trials)) == (leader, trials)
    assert result.scores["val/loss"] == pytest.approx(loss, rel=1e-9)
    assert spent is None or result.spent == pytest.approx(spent)
    assert len(result.table)
    assert result.title in html.unescape(result._repr_html_())
    if "script" not in name:  # which followed a schedule of its own
        assert set(result.schedule.values) <= set(result.curves("lr")["value"])
    assert before == {path: path.stat().st_mtime_ns for path in [root, *root.rglob("*")]}


@pytest.mark.parametrize("name", ["budget_finished", "script_finished", "across_finished", "judged"])
def test_verdict_json_keeps_its_keys_and_numbers(name):
    def assert_kept(got, want, key=""):
        if isinstance(want, dict):
            for each in want.keys() - {"format", "sentences", "caveats", "summary", "command", "prospects"}:
                assert_kept(got[each], want[each], each)
            assert got.keys() >= want.keys() - {"prospects"}
        elif isinstance(want, list):
            for own, theirs in zip(got, want, strict=True):
                assert_kept(own, theirs, key)
        else:
            assert got == pytest.approx(want), key

    made = runner.results(FORMAT_3 / name).exports()["verdict.json"]
    assert_kept(json.loads(made), json.loads((FORMAT_3 / name / "verdict.json").read_text()))
