"""`judge` and `read_runs` on tables, logs and our own folders."""

import functools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from tensorboard.summary import Writer

import runner
from runner.cli.main import execute

pytestmark = pytest.mark.slow

TABLE = pd.DataFrame({"Candidate": [*"aaabbb"], "seed": [0, 1, 2, 2, 1, 0], "score": [1, 5, 9, 10.1, 6, 2.1]})
judge = functools.partial(runner.judge, maximize=False)


def grid(score, **levels):
    """A run for every combination. `score` is a function of the table, and gets a little noise."""
    runs = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    return runs.assign(loss=score(runs) + 0.01 * np.random.default_rng(0).standard_normal(len(runs)))


def curves():
    return grid(lambda t: (t.opt == "sgd") + 1 / t.step, opt=["adam", "sgd"], seed=range(3), step=[1, 2, 4])


def test_rows_are_paired_by_seed_in_either_direction():
    for maximize, leader in (False, "a"), (True, "b"):
        judged = runner.judge(TABLE, maximize=maximize)
        assert (judged.leader, judged.pairs["verdict"].tolist()) == (leader, ["better"])
    assert "not the luck of the rows" in judged._repr_html_()
    assert list(judged.table) == ["candidate", "score", "± 95%", "replicates", "diverged", "against the leader"]


@pytest.mark.parametrize(
    ("table", "options"), [(TABLE, {"paired": False}), (TABLE.drop(columns="seed"), {}), (TABLE[:5], {})]
)
def test_runs_that_are_not_paired_get_welchs_interval(table, options):
    judged = judge(table, **options)
    want = stats.ttest_ind(table.score[3:], table.score[:3], equal_var=False).confidence_interval()
    assert judged.pairs.loc[0, ["low", "high"]].tolist() == pytest.approx(want)
    assert ("do not all have the same seeds" in repr(judged)) == (len(table) == 5)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE[:5], {"paired": True}, r"b lacks the seeds \[0\]"),
        (TABLE.assign(seed=0), {}, "paired=False"),
        (TABLE.assign(seed=0, data=[*"xyzxyz"]), {}, r"across=\['data'\]"),
        (TABLE.drop(columns="score"), {}, "one column called score.*Candidate, seed"),
        (TABLE, {"seed": "sead"}, "Did you mean seed"),
        (TABLE.assign(score="high"), {}, "must be a number"),
        (TABLE[:3], {}, "two or more candidates"),
        (TABLE, {"baseline": "c"}, "Choose from: a, b"),
        (TABLE, {"where": {"seed": 7}}, "no run has seed=7"),
        (TABLE, {"tuned": "seed"}, "too few runs to score the best of its 3 settings"),
        (TABLE, {"across": "candidate"}, "given twice"),
        (None, {}, "give a table or a folder"),
        (TABLE, {"summary": 0}, "summary must be"),
        (TABLE, {"missing": "drop"}, "missing must be"),
        ("absent.csv", {}, "no file or folder"),
        (curves().drop(columns="seed"), {"candidate": "opt", "score": "loss"}, "add a column called run"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(runner.InputError, match=message):
        judge(table, **options)


def test_several_columns_name_a_candidate_and_where_selects_runs():
    runs = grid(lambda t: t.width / 10 + (t.opt == "sgd"), opt=["adam", "sgd"], width=[1, 2, 3], seed=range(3))
    judged = runner.judge(runs, candidate=["opt", "width"], score="loss", baseline=("sgd", 2), where={"width": [2, 3]})
    assert judged.table["candidate"].tolist() == ["adam+2", "adam+3", "sgd+2", "sgd+3"]
    assert judged.table["against the baseline"].tolist() == ["better", "better", "baseline", "worse"]


def test_a_tuned_candidate_is_judged_at_its_best_setting():
    runs = grid(lambda t: np.abs(t.lr - 2) + 0.5 * (t.opt == "sgd"), opt=["adam", "sgd"], lr=[1, 2, 3], seed=range(4))
    judged = runner.judge(runs.sample(frac=1, random_state=0), candidate="opt", score="loss", tuned="lr")
    best = runs[runs.lr == 2].pivot(index="seed", columns="opt", values="loss")
    assert judged.table["tuned lr"].tolist() == ["2", "2"]
    want = stats.ttest_rel(best.sgd, best.adam).confidence_interval()
    assert judged.pairs.loc[0, ["low", "high"]].tolist() == pytest.approx(want)
    assert "Use adam with lr=2." in repr(judged)


def test_one_data_set_that_decides_a_mean_is_named_and_does_not_decide_the_ranks():
    runs = grid(lambda t: 0.1 * (t.opt == "b") - 50 * ((t.opt == "b") & (t.data == 3)), opt=[*"ab"], data=range(12))
    as_seeds = runner.judge(runs, candidate="opt", seed="data", score="loss")
    assert "One data, 3, decides that mean: without it a would lead" in repr(as_seeds)
    judged = runner.judge(runs, candidate="opt", across="data", score="loss")
    assert judged.overall[["candidate", "verdict"]].to_numpy().tolist() == [["a", "leader"], ["b", "worse"]]
    assert "By mean score b would lead, but only because of one data set, 3." in repr(judged)


@pytest.mark.parametrize(("gaps", "margin"), [([-2, -2.1, -2.2, -2, 9], 20), ([0, -1, 0.5, -0.5, 9], 0)])
def test_a_seed_that_only_tips_equivalent_candidates_or_a_near_tie_leaves_the_advice_alone(gaps, margin):
    runs = {"candidate": [*"aaaaabbbbb"], "seed": [*range(5)] * 2, "score": [*(100 + np.array(gaps)), *[100] * 5]}
    assert runner.judge(runs, maximize=True, margin=margin).sentences[0].startswith("Use a.")


def test_against_a_baseline_each_data_set_lists_only_what_was_judged():
    runs = grid(lambda t: t.opt.map({"a": 1, "b": 2, "c": 3}), opt=[*"abc"], task=["x", "y"], seed=range(5))
    judged = runner.judge(runs, candidate="opt", score="loss", across="task", baseline="c")
    (section,) = [each for each in judged.sections if each.name == "leaders"]
    assert section.table.rows[0]["better than the baseline"] == "a and b"


def test_a_leader_whose_name_is_a_number_is_advised_with_its_column():
    runs = grid(lambda t: t.width, width=[16, 32], seed=range(5))
    assert repr(runner.judge(runs, candidate="width", score="loss")).startswith("Use width 16. ")


def test_across_gives_a_verdict_on_each_data_set_and_leaves_a_partial_one_out_of_the_ranks():
    runs = grid(
        lambda t: 1.0 * (t.opt == "a") * (t.data == "x") + (t.opt == "b") / 2,
        opt=[*"abc"],
        data=[*"xyz"],
        seed=range(4),
    )
    runs = runs[(runs.opt != "c") | (runs.data != "z")]
    judged = runner.judge(runs, candidate="opt", across="data", score="loss", baseline="b")
    assert judged.overall.set_index("candidate").loc["a", ["wins", "ties", "losses"]].tolist() == [2, 0, 1]
    assert judged.pairs.groupby("data").size().to_dict() == {"x": 2, "y": 2, "z": 1}
    assert "The ranks leave out z" in repr(judged)
    tied = runner.judge(runs[runs.data != "z"], candidate="opt", across="data", score="loss", where={"opt": [*"ab"]})
    assert "It shares that rank with" in repr(tied)
    assert "takes at least 7 data sets, and there are 2" in repr(judged)


class TestCurves:
    def test_each_run_is_scored_at_its_last_step_in_any_order_of_rows(self):
        rows = curves()
        runs = runner.read_runs(rows.sample(frac=1, random_state=0)).sort_values(["opt", "seed"])
        assert runs["loss"].tolist() == rows["loss"][rows.step == 4].tolist()

    def test_numeric_settings_tell_runs_apart_and_a_scheduled_rate_does_not(self):
        rows = grid(lambda t: t.width / t.step, width=[1, 2], seed=range(2), step=[1, 2, 3])
        runs = runner.read_runs(rows.assign(lr=1 / rows.step, epoch=rows.step // 2))
        assert runs[["width", "seed", "step"]].to_numpy().tolist() == [[1, 0, 3], [1, 1, 3], [2, 0, 3], [2, 1, 3]]

    def test_a_curve_that_turns_to_nan_diverged_and_one_that_is_logged_less_often_did_not(self):
        rows = grid(lambda t: t.step * 1.0, run=[*"ab"], step=range(8)).round()
        rows["val"] = rows["loss"].where(rows.step % 3 == 0)
        rows.loc[(rows.run == "b") & (rows.step > 4), ["loss", "val"]] = np.nan
        np.testing.assert_equal(runner.read_runs(rows)[["loss", "val"]].to_numpy(), [[7, 6], [np.nan, np.nan]])

    def test_the_figure_has_the_mean_curve_of_the_runs_that_are_left_after_filtering(self):
        runs = runner.read_runs(rows := curves())
        figure = runner.judge(runs[runs.seed > 0], candidate="opt", score="loss").figures["curves"]
        want = rows[(rows.opt == "adam") & (rows.seed > 0)].groupby("step")["loss"].mean()
        np.testing.assert_allclose(figure.axes[0].lines[0].get_ydata(), want)


@pytest.mark.parametrize(
    "text",
    [
        "opt,seed,loss\n1,0,1.5\n1,1,1.25\n2,0,3\n2,1,inf\n",
        "My runs\r\n\r\nOpt;Seed;Loss\r\n1;0;1,5\r\n1;1;1,25\r\n\r\n2;0;3\r\n2;1;NaN\r\n",
    ],
)
@pytest.mark.filterwarnings("ignore:skipped")
def test_a_file_is_read_however_it_was_saved(tmp_path, text):
    (tmp_path / "runs.csv").write_bytes(text.encode())
    table = runner.judge(tmp_path / "runs.csv", candidate="opt", score="loss").table
    assert table[["candidate", "score", "diverged"]].to_numpy().tolist() == [["1", 1.375, 0], ["2", 3, 1]]


def test_a_row_of_totals_is_no_candidate(tmp_path):
    (tmp_path / "runs.csv").write_text(TABLE.to_csv(index=False) + "Total,,33.2\n")
    with pytest.warns(UserWarning, match="of totals"):
        assert judge(tmp_path / "runs.csv").table.equals(judge(TABLE).table)


def test_the_unfinished_runs_of_an_export_are_counted_and_left_out():
    names = ["adam-1", "adam-2", "adam-3", "sgd-1", "sgd-2", "test"]
    export = {"Name": names, "State": ["finished"] * 6, "_step": [9, 9, 2, 9, 9, 9], "loss": [1, 2, 50, 5, 6, 0]}
    export["State"][2] = "crashed"
    with pytest.warns(UserWarning, match="left out 1 run (that did not finish|whose name)") as caught:
        judged = runner.judge(export, pattern=r"(?P<opt>\w+)-\d", candidate="opt", score="loss")
    assert (len(caught), judged.table["score"].tolist()) == (2, [1.5, 5.5])


def log(folder, tag, values):
    writer = Writer(str(folder))
    for step, value in enumerate(values):
        writer.add_scalar(tag, value, step)
    writer.close()


def test_tensorboard_logs_are_named_by_a_pattern(tmp_path):
    for seed in range(3):
        log(tmp_path / f"adam_seed{seed}", "val/loss", [9, 1 + seed / 4])
        log(tmp_path / f"sgd_seed{seed}", "val/loss", [9, 3 + seed / 2 if seed else np.nan])
    log(tmp_path / "muon_seed0", "lr", [1, 1])
    runs = runner.read_runs(tmp_path, pattern=r"(?P<optimizer>\w+)_seed(?P<seed>\d+)")
    assert runs.loc[1, ["run", "optimizer", "seed", "val/loss", "step"]].tolist() == ["adam_seed1", "adam", 1, 1.25, 1]
    with pytest.warns(UserWarning, match="left out 1 run without any val/loss"):
        judged = runner.judge(runs, candidate="optimizer", score="val/loss")
    assert judged.table[["candidate", "score", "diverged"]].to_numpy().tolist() == [["adam", 1.25, 0], ["sgd", 3.75, 1]]
    assert judged.figures["curves"].axes[0].lines[0].get_ydata().tolist() == [9, 1.25]
    runs.to_parquet(tmp_path / "runs.parquet")
    assert pd.read_parquet(tmp_path / "runs.parquet").equals(runs)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_our_own_folders_give_the_scores_that_their_verdict_has():
    root = Path(__file__).parents[1] / "records" / "format_2" / "comparison_finished"
    stored = json.loads((root / "verdict.json").read_text())
    table = runner.judge(root, score="test/loss").table
    assert table["candidate"].tolist() == [each["name"] for each in stored["candidates"]]
    assert table["score"].tolist() == pytest.approx([each["mean"] for each in stored["candidates"]])


def test_the_command_writes_a_report_and_replaces_only_its_own_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    curves().to_csv("runs.csv", index=False)
    command = ["judge", "runs.csv", "--candidate", "opt", "--score", "loss"]
    assert execute(command) == 0
    assert "It is better than sgd." in capsys.readouterr().out
    (folder,) = tmp_path.glob("outputs/*/*")
    assert {"report.html", "candidates.tex", "pairs.csv", "curves.pdf"} <= {path.name for path in folder.iterdir()}
    assert json.loads((folder / "verdict.json").read_text())["pairs"][0]["significant"] is True

    assert runner.results(folder).sentences == runner.judge("runs.csv", candidate="opt", score="loss").sentences
    (folder / "report.html").unlink()
    for again in ["report", str(folder)], ["ls"]:
        assert (execute(again), "adam" in capsys.readouterr().out) == (0, True)
    assert "adam" in (folder / "report.html").read_text()

    (folder / "notes.txt").write_text("mine")
    assert execute([*command, "--where", "step=4", "--maximize", "--folder", str(folder)]) == 0
    assert json.loads((folder / "verdict.json").read_text())["leader"] == "sgd"
    assert ((folder / "notes.txt").read_text(), (folder / "curves.pdf").exists()) == ("mine", False)

    Path("candidates.csv").write_text("mine")
    assert execute([*command, "--folder", "."]) == 2
    assert "would overwrite" in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["candidates.csv", "outputs", "runs.csv"]


def test_rm_takes_the_report_and_the_folder_of_its_day(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("runs.csv", index=False)
    assert execute(["judge", "runs.csv", "--minimize"]) == 0
    assert execute(["rm", *map(str, tmp_path.glob("outputs/*/*")), "--yes"]) == 0
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["outputs", "runs.csv"]
