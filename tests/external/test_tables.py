"""Tables of finished runs give the score that is meant, or a question whose offers work."""

import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import runner
from tests.external.support import RIGHT, RUNS, falling_to, write, write_csv, write_lines

BY_LOSS = "--candidate optimizer --score val_loss"
OPTUNA = "--candidate params_optimizer --score value --minimize"


@pytest.fixture(autouse=True)
def _tables(tmp_path):
    shutil.copytree(Path(__file__).parent / "tables", tmp_path, dirs_exist_ok=True)


def leaders(results):
    return {offer: result.leader for offer, result in results.items()}


class TestDirection:
    def test_the_name_decides_and_is_shown(self, shell):
        shell.run("accuracy_by_dataset.csv --candidate optimizer --score test_accuracy --across dataset")
        assert shell.result.leader == "good"
        assert all(words in shell.said for words in ("test_accuracy", "higher is better", "No run was left out"))

    def test_any_other_name_asks(self, shell):
        write("runs.csv", Path("accuracy_by_dataset.csv").read_text().replace("test_accuracy", "quality"))
        answers = shell.ask("runs.csv --candidate optimizer --score quality --across dataset")
        assert leaders(answers) == {"--maximize": "good", "--minimize": "poor"}

    @pytest.mark.parametrize("name", ["time_to_accuracy", "acc_drop", "loss reduction", "1-accuracy", "neg_mse"])
    def test_a_name_that_may_turn_a_score_round_asks(self, shell, name):
        write_csv("runs.csv", f"optimizer,seed,{name}", RUNS)
        assert list(shell.ask(f"runs.csv --candidate optimizer --score '{name}'")) == ["--maximize", "--minimize"]

    def test_python_is_offered_keywords(self):
        with pytest.raises(runner.InputError, match=r"(?s)maximize=True.*maximize=False"):
            runner.judge({"candidate": [*"aabb"], "score": [1, 2, 3, 4]})


class TestCurves:
    LINE = "runs.csv --candidate schedule --score val_loss"

    def save(self, old="epoch", new="epoch"):
        write("runs.csv", Path("curves_by_epoch.csv").read_text().replace(old, new))

    @pytest.mark.parametrize("name", ["epoch", "Iteration", "global_step", "_step", "training_iteration"])
    @pytest.mark.parametrize("option", ["", "--unpaired"])
    def test_the_points_of_a_curve_are_no_runs(self, shell, name, option):
        self.save(new=name)
        assert shell.scores(f"{self.LINE} {option}") == {"slow": (0.198, 3), "fast": (0.305, 3)}

    @pytest.mark.parametrize("name_of_runs", ["run", "seed"])
    def test_a_step_of_another_name_asks(self, shell, name_of_runs):
        self.save("run,epoch", f"{name_of_runs},tokens")
        assert shell.ask(f"{self.LINE} --unpaired")["--step tokens"].table["replicates"].tolist() == [3, 3]

    def test_a_time_on_each_row_makes_no_runs(self, shell):
        table = pd.read_csv("curves_by_epoch.csv").rename(columns={"run": "folder"})
        table.assign(logged=pd.date_range("2020", periods=len(table), freq="min")).to_csv("runs.csv")
        assert shell.scores(self.LINE) == {"slow": (0.198, 3), "fast": (0.305, 3)}

    def test_rows_with_no_names_and_a_clock_of_their_own_ask(self, shell):
        table = pd.read_csv("curves_by_epoch.csv").query("run in ['slow0', 'fast0']")[["schedule", "val_loss"]]
        table.assign(elapsed=np.arange(len(table)) * 1.7).to_csv("runs.csv", index=False)
        assert shell.run(self.LINE) == 2
        assert "elapsed" in shell.said

    def test_runs_of_one_candidate_with_a_clock_of_their_own_ask(self, shell):
        self.save("run,epoch", "folder,it")
        assert shell.ask(self.LINE)["--step it"].table["replicates"].tolist() == [3, 3]

    def test_an_epoch_that_is_no_number_is_named(self, shell):
        rows = [(name, seed, epoch, end) for name, seed, end in RUNS for epoch in (1, 2, "last")]
        write_csv("runs.csv", "optimizer,seed,epoch,val_loss", rows)
        assert "'last'" in shell.refusal(f"runs.csv {BY_LOSS}")

    def test_steps_that_begin_again_in_each_epoch(self, shell):
        rows = [(n, s, e, i, end + 8 - 3 * e - i) for n, s, end in RUNS for e in range(3) for i in range(3)]
        write_csv("runs.csv", "optimizer,seed,epoch,iter,val_loss", rows)
        assert shell.scores(f"runs.csv {BY_LOSS} --unpaired") == RIGHT

    def test_two_curves_are_two_runs_and_no_verdict(self, shell):
        rows = [(model, epoch, 0.1 * epoch + gap) for model, gap in (("n", 0), ("s", 0.1)) for epoch in range(1, 9)]
        write_csv("runs.csv", "model,     epoch,   metrics/mAP50(B)", rows)
        assert "has one run" in shell.refusal("runs.csv --candidate model --score 'metrics/mAP50(B)'")

    def test_the_epochs_at_which_runs_ended_make_no_curve(self, shell):
        epochs = iter([31, 12, 20, 45, 9, 17, 28, 50, 33, 14, 41, 22])
        rows = [(name, seed, lr, next(epochs), end + lr - 1) for name, seed, end in RUNS for lr in (1, 2)]
        write_csv("runs.csv", "optimizer,seed,lr,epoch,val_loss", rows)
        assert "--tuned lr" in shell.ask(f"runs.csv {BY_LOSS}")
        assert shell.scores(f"runs.csv {BY_LOSS} --tuned lr") == RIGHT

    @pytest.mark.parametrize(("summary", "more"), [("last", 0), ("best", -0.25), ("2", -0.125)])
    def test_summaries(self, shell, summary, more):
        rows = [(name, seed, step, end + gap) for name, seed, end in RUNS for step, gap in enumerate([1, -0.25, 0])]
        write_csv("runs.csv", "optimizer,seed,step,val_loss", rows)
        want = {name: (score + more, count) for name, (score, count) in RIGHT.items()}
        assert shell.scores(f"runs.csv {BY_LOSS} --summary {summary}") == want

    def test_a_summary_needs_curves(self, shell):
        assert "needs a curve" in shell.refusal(f"long_note.csv {BY_LOSS} --summary best")

    def test_a_run_that_stopped_early_asks(self, shell):
        rows = [(name, seed, *point) for name, seed, end in RUNS for point in enumerate(falling_to(end, 10))]
        write_csv("runs.csv", "optimizer,seed,step,val_loss", [*rows, ("adam", 3, 0, 9), ("adam", 3, 1, 8)])
        answers = leaders(shell.ask(f"runs.csv {BY_LOSS}"))
        assert (answers["--missing skip"], answers["--stops-early"]) == ("adam", "sgd")
        assert "seed=3" in shell.said
        assert shell.scores(f"runs.csv {BY_LOSS} --missing skip") == RIGHT

    def test_a_candidate_whose_runs_are_all_half_done_asks(self, shell):
        rows = [(name, seed, *point) for name, seed, end in RUNS for point in enumerate(falling_to(end, 10))]
        write_csv("runs.csv", "optimizer,seed,step,val_loss", [row for row in rows if row[0] == "sgd" or row[2] < 5])
        assert "--stops-early" in shell.ask(f"runs.csv {BY_LOSS}")

    def test_runs_that_were_all_last_scored_half_way_ask(self, shell):
        rows = [
            (name, seed, step, 1 / step, end if step < 6 else "") for name, seed, end in RUNS for step in range(1, 11)
        ]
        write_csv("runs.csv", "optimizer,seed,step,train_loss,val_loss", rows)
        assert list(shell.ask(f"runs.csv {BY_LOSS}")) == ["--stops-early"]

    def test_two_phases_under_one_name_ask(self, shell):
        rows = [
            (name, seed, step, phase, loss / (1 if phase == "val" else 2))
            for name, seed, end in RUNS
            for step, loss in enumerate(falling_to(end))
            for phase in ("train", "val")
        ]
        write_csv("runs.csv", "optimizer,seed,epoch,phase,loss", rows)
        assert {"--where phase=train", "--where phase=val"} <= set(
            shell.ask("runs.csv --candidate optimizer --score loss")
        )
        assert shell.scores("runs.csv --candidate optimizer --score loss --where phase=val") == RIGHT


class TestRunsThatDoNotCount:
    @pytest.mark.parametrize(("name", "count"), [("trials_pruned.csv", 14), ("trials_fail.csv", 4)])
    def test_only_finished_states_count(self, shell, name, count):
        assert shell.scores(f"{name} {OPTUNA}") == {"adam": (0.299, 6), "sgd": (0.399, 6)}
        assert f"{count} runs that did not finish" in shell.said

    def test_an_unknown_state_asks_and_a_divergence_counts(self, shell):
        rows = [(name, seed, "ok", end) for name, seed, end in RUNS] + [
            ("sgd", 3, "diverged", ""),
            ("adam", 3, "hm", 9),
        ]
        write_csv("runs.csv", "optimizer,seed,status,val_loss", rows)
        answers = [each.table.set_index("candidate") for each in shell.ask(f"runs.csv {BY_LOSS}").values()]
        assert [(each.replicates["adam"], each.diverged["sgd"]) for each in answers] == [(4, 1), (3, 1)]

    @pytest.mark.parametrize(
        ("column", "good", "bad"), [("pruned", 0, 1), ("exit_code", 0, 137), ("state", 1, 2), ("status", "ok", "")]
    )
    def test_a_mark_that_goes_with_other_scores_asks(self, shell, column, good, bad):
        write_csv(
            "runs.csv", f"optimizer,seed,val_loss,{column}", [*((*run, good) for run in RUNS), ("adam", 3, 9, bad)]
        )
        assert shell.ask(f"runs.csv {BY_LOSS}")[f"--where {column}={good}"].leader == "adam"

    def test_a_run_that_was_never_validated_did_not_diverge(self, shell):
        scores = shell.scores("never_validated.csv --candidate schedule --score val_loss")
        assert (scores, shell.result.table["diverged"].sum()) == ({"cosine": (0.323, 4), "linear": (0.373, 4)}, 0)
        assert "1 run without any val_loss" in shell.said

    def test_an_empty_score_asks_and_a_nan_diverged(self, shell):
        line = "blank_scores.csv --candidate optimizer --score accuracy"
        assert leaders(shell.ask(line)) == {"--missing skip": "adamw", "--missing diverged": "sgd"}
        write("blank_scores.csv", Path("blank_scores.csv").read_text().replace(",\n", ",NaN\n"))
        assert (shell.run(line), shell.result.table["diverged"].tolist()) == (0, [0, 3])

    def test_a_dataframe_can_say_empty_only_with_a_nullable_type(self, shell):
        options = {"candidate": "optimizer", "score": "accuracy"}
        assert runner.judge(pd.read_csv("blank_scores.csv"), **options).table["diverged"].sum() == 3
        for table in pd.read_csv("blank_scores.csv").convert_dtypes(), runner.read_runs("blank_scores.csv"):
            with pytest.raises(runner.InputError, match="missing='skip'"):
                runner.judge(table, **options)

    @pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
    def test_a_cell_that_is_no_number_is_named(self, shell, suffix):
        table = pd.DataFrame([*RUNS, ("sgd", 3, "#DIV/0!")], columns=["optimizer", "seed", "val_loss"])
        (table.to_csv if suffix == ".csv" else table.to_excel)(f"runs{suffix}", index=False)
        assert list(shell.ask(f"runs{suffix} {BY_LOSS}")) == ["--missing skip", "--missing diverged"]
        assert "optimizer=sgd, seed=3" in shell.said
        assert shell.scores(f"runs{suffix} {BY_LOSS} --missing skip") == RIGHT

    def test_averages_are_no_data_set(self, shell):
        shell.run("average_rows.csv --candidate optimizer --score accuracy --across dataset")
        assert (set(shell.result.table["dataset"]), shell.result.overall["verdict"][1]) == (set("ABCDE"), "undecided")

    def test_a_mean_and_a_deviation_are_no_seeds(self, shell):
        summaries = [("sgd", "std", 0.014), ("adam", "mean", 0.3), ("sgd", "mean", 0.4), ("adam", "std", 0.01)]
        write_csv("runs.csv", "optimizer,seed,val_loss", [*summaries[:1], *RUNS, *summaries[1:]])
        assert shell.scores(f"runs.csv {BY_LOSS}") == RIGHT
        assert "of totals or averages" in shell.said

    @pytest.mark.parametrize("label", ["All", "Macro avg", "Mean ± std", "median"])
    @pytest.mark.parametrize("column", ["seed", "dataset"])
    def test_a_summary_goes_by_many_names(self, shell, label, column):
        write_csv("runs.csv", f"optimizer,{column},val_loss", [("adam", label, 9), *RUNS, ("sgd", label, 1)])
        assert shell.scores(f"runs.csv {BY_LOSS} --seed {column}") == RIGHT

    def test_a_row_without_a_seed_asks(self, shell):
        write_csv("runs.csv", "optimizer,seed,val_loss", [*RUNS, ("adam", "", 9)])
        assert list(leaders(shell.ask(f"runs.csv {BY_LOSS}")).values()) == ["sgd", "adam"]

    def test_mean_may_be_a_candidate(self, shell):
        write_csv("runs.csv", "pooling,seed,val_loss", [({"adam": "max"}.get(n, "mean"), *rest) for n, *rest in RUNS])
        assert list(shell.scores("runs.csv --candidate pooling --score val_loss")) == ["max", "mean"]

    def test_a_row_that_was_pasted_twice_counts_once(self, shell):
        write_csv("runs.csv", "optimizer,seed,val_loss", [*RUNS, *RUNS[:2]])
        assert shell.scores(f"runs.csv {BY_LOSS}") == shell.scores(f"runs.csv {BY_LOSS} --unpaired") == RIGHT

    def test_the_lines_of_a_note_are_no_runs(self, shell):
        assert shell.scores(f"long_note.csv {BY_LOSS}") == {"adamw": (0.3013, 3), "sgd": (0.4027, 3)}


class TestSettings:
    def test_a_rate_that_is_written_in_two_ways_is_one(self, shell):
        scores = shell.scores("rates_rounded.csv --candidate optimizer --score acc --tuned lr")
        table = pd.read_csv("rates_rounded.csv").query("seed > 0")
        assert scores == {name: (own["acc"].mean(), 9) for name, own in table.groupby("optimizer")}
        write("exact.csv", Path("rates_rounded.csv").read_text().replace("0.00039810717055349735", "0.00039810717055"))
        assert shell.result.pairs.equals(
            runner.judge("exact.csv", candidate="optimizer", score="acc", tuned="lr").pairs
        )

    def test_a_name_that_is_typed_in_two_ways_is_one(self, shell):
        rows = [(f" {name.upper()}." if seed == 0 else name, seed, end) for name, seed, end in RUNS]
        write_csv("runs.csv", "optimizer,seed,val_loss", rows)
        assert shell.scores(f"runs.csv {BY_LOSS} --baseline SGD") == RIGHT
        points = [
            (spelled, seed, k, end) for name, seed, end in RUNS for k, spelled in enumerate([name.upper(), name, name])
        ]
        write_csv("runs.csv", "optimizer,seed,step,val_loss", points)
        assert shell.scores(f"runs.csv {BY_LOSS}") == RIGHT

    @pytest.mark.parametrize("column", ["lr", "width"])
    @pytest.mark.parametrize("has_seeds", [False, True])
    def test_a_sweep_is_not_averaged_unasked(self, shell, column, has_seeds):
        rows = [(name, seed, value, end + value - 1) for name, seed, end in RUNS for value in (1, 2)]
        table = pd.DataFrame(rows, columns=["optimizer", "seed", column, "val_loss"])
        table.drop(columns=[] if has_seeds else "seed").to_csv("runs.csv", index=False)
        answers = shell.ask(f"runs.csv {BY_LOSS}")
        assert {f"--tuned {column}", f"--across {column}", f"--candidate optimizer {column}"} <= set(answers)
        assert answers[f"--where {column}=1"].table["score"].tolist() == pytest.approx([0.31, 0.4133], abs=1e-4)

    def test_a_search_of_single_runs_is_offered_only_what_can_be_done(self, shell):
        rates = np.random.default_rng(0).uniform(size=len(RUNS))
        write_csv(
            "runs.csv",
            "params_optimizer,value,params_alpha",
            [(n, x, r) for (n, _, x), r in zip(RUNS, rates, strict=True)],
        )
        assert list(shell.ask(f"runs.csv {OPTUNA}")) == ["--ignore params_alpha"]

    def test_data_sets_are_not_taken_for_seeds(self, shell):
        assert "--across dataset" in shell.ask("one_score_each.csv --candidate optimizer --score accuracy")

    def test_with_one_score_each_a_gap_is_a_loss_and_no_tie(self, shell):
        shell.run("one_score_each.csv --candidate optimizer --score accuracy --across dataset")
        assert shell.result.overall.loc[1, ["wins", "ties", "losses"]].tolist() == [0, 0, 10]

    def test_measurements_and_machines_need_no_question(self, shell):
        rows = [
            (*run, 10 + run[1], round(1 - run[2], 1), f"gpu{number % 2}", run[1]) for number, run in enumerate(RUNS)
        ]
        write_csv("runs.csv", "optimizer,seed,val_loss,seconds,val_acc,device,fold", rows)
        assert shell.scores(f"runs.csv {BY_LOSS}") == RIGHT

    def test_a_seed_that_two_runs_drew_offers_unpaired(self, shell):
        assert leaders(shell.ask(f"seed_clash.csv {BY_LOSS}")) == {"--unpaired": "adam"}

    def test_one_run_each_is_the_one_cause_that_is_named(self, shell):
        said = shell.refusal("one_run_each.csv --candidate schedule --score val_loss")
        assert ("has one run" in said, "seeds" in said, "candidates" in said, "diverged" in said) == (1, 1, 0, 0)


class TestShapes:
    def test_a_column_for_each_method(self, shell):
        answers = shell.ask("column_per_method.csv --candidate optimizer --score accuracy --across dataset")
        assert leaders(answers) == {"--wide": "adam"}
        assert leaders(shell.ask("column_per_method.csv --wide --across dataset"))["--minimize"] == "sgd"
        table = pd.read_csv("column_per_method.csv", index_col="dataset")
        judged = runner.judge(table, wide=True, across="dataset", maximize=True)
        assert judged.table["score"].sum() == pytest.approx(table.sum().sum())

    def test_an_average_or_an_error_bar_is_no_method(self, shell):
        write_csv("runs.csv", "seed,adam,adam_std,sgd,Average", [(n, 1 + n, 0.1, 3 + 2 * n, 2) for n in range(3)])
        assert shell.scores("runs.csv --wide --minimize") == {"adam": (2, 3), "sgd": (5, 3)}

    def test_utf_16(self, shell):
        pd.DataFrame(RUNS, columns=["optimizer", "seed", "val_loss"]).to_csv("runs.txt", sep="\t", encoding="utf-16")
        assert leaders(shell.ask(f"runs.txt {BY_LOSS}")) == {"--encoding utf-16": "adam"}

    @pytest.mark.parametrize(
        ("table", "words"), [("studies (study_name)", "Optuna"), ("experiments (name)", "--experiment")]
    )
    def test_a_database_is_named(self, shell, table, words):
        database = sqlite3.connect("runs.db")
        database.execute(f"CREATE TABLE {table}")
        database.close()
        assert words in shell.refusal(f"runs.db {BY_LOSS}")

    def test_a_chart_of_weights_and_biases(self, shell):
        columns = {"Step": range(5)}
        for name, seed, end in RUNS:
            columns |= {f"{name}-seed{seed} - val_loss{part}": falling_to(end) for part in ("", "__MIN", "__MAX")}
        pd.DataFrame(columns).to_csv("chart.csv", index=False)
        (offer,) = shell.ask(f"chart.csv {BY_LOSS}")
        assert shell.scores(f"chart.csv {BY_LOSS} {offer}") == RIGHT

    def test_the_runs_of_weights_and_biases(self, shell):
        rows = [
            (f"blue-sky-{n}", "finished", "-", "", f"2024-01-0{n + 1}T10:00:00.000Z", 60 + n, name, seed, 0.1, 99, end)
            for n, (name, seed, end) in enumerate(RUNS)
        ]
        rows.append(("red-sea-7", "crashed", "-", "", "2024-02-01T10:00:00.000Z", 5, "adam", 0, 0.1, 3, 2.3))
        write_csv("runs.csv", "Name,State,Notes,Tags,Created,Runtime,optimizer,seed,lr,_step,val_loss", rows)
        assert shell.scores(f"runs.csv {BY_LOSS}") == RIGHT

    def test_the_runs_that_mlflow_searches_and_downloads(self, shell):
        rows = [(f"{n:032x}", "FINISHED", "run", "5.1s", *run) for n, run in enumerate(RUNS)]
        rows.append(("f" * 32, "FAILED", "run", "1s", "adam", 3, ""))
        write_csv("download.csv", "Run ID,Status,Name,Duration,optimizer,seed,val_loss", rows)
        write_csv(
            "search.csv", "run_id,status,tags.mlflow.runName,t,params.optimizer,params.seed,metrics.val_loss", rows
        )
        assert shell.scores(f"download.csv {BY_LOSS}") == shell.scores(f"search.csv {BY_LOSS} --paired") == RIGHT

    def test_json_lines(self, shell):
        write_lines("runs.jsonl", [{"config": {"optimizer": n, "seed": s}, "val_loss": x} for n, s, x in RUNS])
        assert shell.scores(f"runs.jsonl {BY_LOSS} --paired") == RIGHT

    @pytest.mark.parametrize("orient", ["records", "columns", "table"])
    def test_json_as_pandas_writes_it(self, shell, orient):
        pd.DataFrame(RUNS, columns=["optimizer", "seed", "val_loss"]).to_json("runs.json", orient=orient)
        assert shell.scores(f"runs.json {BY_LOSS} --paired") == RIGHT

    def test_a_broken_line_of_json_is_named(self, shell):
        write("runs.jsonl", '{"optimizer": "adam"}\n{"optimizer": sgd}\n')
        assert "line 2" in shell.refusal(f"runs.jsonl {BY_LOSS}")

    def test_several_files_of_scores_or_of_curves(self, shell):
        for optimizer in RIGHT:
            write_csv(f"{optimizer}.csv", "optimizer,seed,val_loss", [run for run in RUNS if run[0] == optimizer])
        assert shell.scores(f"adam.csv sgd.csv {BY_LOSS}") == RIGHT
        assert list(shell.scores("adam.csv sgd.csv --candidate source --score val_loss")) == ["adam.csv", "sgd.csv"]
        for name, seed, end in RUNS:
            write_csv(f"{name}_{seed}/results.csv", "epoch,val_loss", enumerate(falling_to(end)))
        line = " ".join(f"{name}_{seed}/results.csv" for name, seed, _ in RUNS) + f" {BY_LOSS}"
        (offer,) = shell.ask(line)
        assert shell.scores(f"{line} {offer}") == RIGHT
