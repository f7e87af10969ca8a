"""Numbers that look like scores and may be none."""

import json

import numpy as np
import pytest

from tests.external.support import RIGHT, RUNS, falling_to, write, write_csv, write_lines

TABLE = "runs.csv --candidate optimizer --score"
LOGS = "runs --candidate optimizer --score val_loss"


def each_run():
    for number, (optimizer, seed, end) in enumerate(RUNS):
        write(f"runs/{number}/args.yaml", f"optimizer: {optimizer}\nseed: {seed}\n")
        yield f"runs/{number}/log", end


@pytest.mark.parametrize(
    ("name", "stand_in"),
    [("loss", -1), ("loss", 999), ("loss", 0), ("rmse", 1e30), ("accuracy", -1), ("val_acc", 999), ("accuracy", 0)],
)
def test_a_stand_in_for_a_failure_asks(shell, name, stand_in):
    write_csv("runs.csv", f"optimizer,seed,{name}", [*((n, s, x + 0.3) for n, s, x in RUNS), ("sgd", 3, stand_in)])
    answers = shell.ask(f"{TABLE} {name}")
    sgd = {offer: result.table.set_index("candidate").loc["sgd"] for offer, result in answers.items()}
    assert sgd["--missing skip"].score == pytest.approx(0.7133, abs=1e-4)
    assert sgd["--missing diverged"].diverged == 1
    assert sgd["--as-is"].score == pytest.approx((2.14 + stand_in) / 4)


@pytest.mark.parametrize(
    ("name", "scores"),
    [
        ("loss", [-1.2, -1, -0.9, 0.1, 0, 0.2]),
        ("error", [0, 0.033, 0.033, 0.033, 0, 0.033]),
        ("reward", [1000, 1000, 1000, 200.5, 210.1, 190.2]),
        ("accuracy", [76.1, 76.3, 75.9, 0.1, 0.1, 0.1]),
        ("loss", [0.3, 0.31, 0.32, 30.5, 31.5, 32.5]),
    ],
)
def test_honest_extremes_need_no_question(shell, name, scores):
    write_csv("runs.csv", f"optimizer,seed,{name}", [(*run[:2], x) for run, x in zip(RUNS, scores, strict=True)])
    assert shell.scores(f"{TABLE} {name}") == {"adam": (np.mean(scores[:3]), 3), "sgd": (np.mean(scores[3:]), 3)}


def test_percent_beside_fractions_asks(shell):
    write_csv("runs.csv", "optimizer,seed,acc", [(name, seed, 100 * end) for name, seed, end in RUNS[:3]])
    write_csv("more.csv", "optimizer,seed,acc", RUNS[3:])
    answers = shell.ask(f"more.csv {TABLE} acc")
    assert {offer: result.leader for offer, result in answers.items()} == {"--percent": "sgd", "--as-is": "adam"}
    assert answers["--percent"].table["score"].tolist() == pytest.approx([41.333, 31], abs=1e-3)


@pytest.mark.parametrize("option", ["", "--unpaired"])
def test_curves_with_only_a_seed_ask(shell, option):
    write_csv("runs.csv", "optimizer,seed,loss", [(n, s, x) for n, s, end in RUNS for x in falling_to(end)])
    assert "--step row" in shell.ask(f"{TABLE} loss {option}")
    assert shell.scores(f"{TABLE} loss {option} --step row") == RIGHT


def test_curves_with_nothing_to_tell_them_apart_ask_but_a_ranking_does_not(shell):
    rows = [(name, loss) for name, _, end in RUNS for loss in falling_to(end)]
    write_csv("runs.csv", "optimizer,loss", rows)
    assert list(shell.ask(f"{TABLE} loss")) == ["--as-is"]
    write_csv("runs.csv", "optimizer,loss", sorted(rows, key=lambda row: row[1]))
    assert shell.scores(f"{TABLE} loss") == {"adam": (0.51, 15), "sgd": (0.6133, 15)}


@pytest.mark.parametrize("clock", ["step", "epoch"])
@pytest.mark.parametrize("order", [(4, 3, 2, 1, 0), (0, 4, 1, 2, 3)])
def test_a_log_may_be_in_any_order(shell, clock, order):
    for log, end in each_run():
        write_csv(f"{log}.csv", f"{clock},val_loss", [(step, falling_to(end)[step]) for step in order])
    assert shell.scores(LOGS) == RIGHT


@pytest.mark.parametrize("clock", ["step", "epoch"])
def test_a_last_line_that_is_cut_inside_its_number_asks(shell, clock):
    for log, end in each_run():
        write(f"{log}.csv", text := f"{clock},val_loss" + "".join(f"\n{step},{end:.3f}" for step in range(30)))
    assert shell.scores(LOGS) == RIGHT
    write(f"{log}.csv", text[:-3])
    assert shell.ask(LOGS)["--missing skip"].table["replicates"].tolist() == [3, 2]


@pytest.mark.parametrize("form", ["step", "epoch", "list"])
def test_a_closing_null_asks(shell, form):
    for log, end in each_run():
        losses = [*[end] * 30, None if end == RUNS[-1][2] else end]
        if form == "list":
            write(f"{log}.json", json.dumps({"val_loss": losses}))
        else:
            write_lines(f"{log}.jsonl", [{form: step, "val_loss": loss} for step, loss in enumerate(losses)])
    assert shell.ask(LOGS)["--missing diverged"].table["diverged"].tolist() == [0, 1]


@pytest.mark.parametrize(("last", "asks"), [(20, True), (40, False)])
def test_logs_that_all_went_on_without_their_score_ask(shell, last, asks):
    for log, end in each_run():
        rows = [(step, 1 / step, end if step <= last and step % 10 == 0 else "", "") for step in range(1, 50)]
        write_csv(f"{log}.csv", "step,train_loss,val_loss,test_loss", [*rows, (50, "", "", 1)])
    assert (shell.run(LOGS), shell.offers) == ((2, ["--stops-early"]) if asks else (0, []))
    assert shell.scores(f"{LOGS} --stops-early") == RIGHT


def test_a_counter_of_an_unknown_name_may_count_folds(shell):
    for log, end in each_run():
        write_csv(f"{log}.csv", "k,val_loss", [(1, end + 0.1), (2, end - 0.2), (3, end + 0.1)])
    best = {offer: result.table["score"][0] for offer, result in shell.ask(LOGS).items()}
    assert best == pytest.approx({"--step k": 0.41, "--summary 3": 0.31})
