"""One true score for each run, among distracting rows and files: `judge` gives that score or asks."""

import json
import random

import pandas as pd
import pytest

import runner
from tests.external.support import write, write_csv, write_events, write_lines

CASES = 40
pytestmark = pytest.mark.filterwarnings("ignore:left out")


def study(rng):
    """Curves that end at the true scores. Every distraction is far from those."""
    points, seeds = rng.randint(3, 7), rng.randint(2, 4)
    return {
        (name, seed): [*(round(rng.uniform(2, 9), 4) for _ in range(points)), round(rng.uniform(0.1, 0.9), 4)]
        for name in ("adam", "sgd")
        for seed in range(seeds)
    }


def scatter_rows(rng, curves, path):
    step, pace = rng.choice(["step", "Epoch", "iteration", "_step", "tokens", None]), rng.choice([1, 10])
    rows = [
        {"optimizer": name, "seed": seed, "run": f"{name}{seed}", step: pace * k, "state": "finished", "val_loss": loss}
        for (name, seed), losses in curves.items()
        for k, loss in enumerate(losses)
        if step or k == len(losses) - 1
    ]
    first, last = rows[0], rows[-1]
    extra = {"seed": 9, "run": "extra"}
    distractions = [
        [last],
        [last | extra | {"state": rng.choice(["crashed", "PRUNED", "RUNNING", "odd"]), "val_loss": 5}],
        [last | {"seed": 8, "run": "empty", "val_loss": rng.choice([None, "#N/A", "#DIV/0!"])}],
        [last | {"seed": "mean", "run": "Average", "val_loss": 5}],
        [last | {"seed": 7, "run": "nameless", "optimizer": None, "val_loss": 5}],
        [first | {"seed": 6, "run": "short", "val_loss": 5}] if step and step != "tokens" else [],
        [row | {step: row[step] + pace / 2, "val_loss": None, "train_loss": 5} for row in rows[:2]] if step else [],
    ]
    if rng.random() < 0.15:
        rows = [
            row | own for row in rows for own in ({"split": "val"}, {"split": "train", "val_loss": rng.uniform(2, 9)})
        ]
    table = pd.DataFrame([*rows, *(row for each in distractions if rng.random() < 0.25 for row in each)])
    table = table.drop(columns=[None, rng.choice(["seed", "run", None])], errors="ignore")
    if rng.random() < 0.5:
        table = table.assign(best_val_loss=0.01, note='see\nsgd,1,"x",5', logged=range(len(table)))
    if rng.random() < 0.5:
        table.sample(frac=1, random_state=rng.randrange(99)).to_csv(path, index=False)
    else:
        table.to_csv(path)


def scatter_files(rng, curves, root):
    logs = [
        lambda folder, losses: write_events(folder, "val_loss", losses),
        lambda folder, losses: write_events(folder / "tb" / "version_0", "val_loss", losses),
        lambda folder, losses: write_csv(folder / "metrics.csv", "epoch,val_loss", enumerate(losses)),
        lambda folder, losses: write_lines(
            folder / "log.txt", [{"step": k, "val_loss": x} for k, x in enumerate(losses)]
        ),
        lambda folder, losses: write(folder / "history.json", json.dumps({"val_loss": losses})),
    ]
    distractions = [
        lambda folder, losses: write(folder / "best.json", json.dumps({"best_val_loss": 5, "val_loss_ema": 5})),
        lambda folder, losses: write(folder / "final.json", json.dumps({"val_loss": losses[-1]})),
        lambda folder, losses: write(folder / "pretraining.json", json.dumps({"val_loss": 5})),
        lambda folder, losses: write(folder / "checkpoint-1" / "state.json", json.dumps({"val_loss": losses[1]})),
        lambda folder, losses: write(folder / "config.json", json.dumps({"val_loss": 5})),
        lambda folder, losses: write(folder / "vocab.json", json.dumps({"val_loss": 5})),
        lambda folder, losses: write(folder / "cut.jsonl", '{"loss": 5}\n{"val_loss": 5'),
        lambda folder, losses: write_csv(folder / "classes.csv", "class,val_loss", [("cat", 5), ("dog", 6)] * 9),
        lambda folder, losses: write_csv(folder / ".cache" / "old.csv", "epoch,val_loss", enumerate([5] * 20)),
        lambda folder, losses: write_csv(folder / "batches.csv", "val_loss", [(5 + k / 9,) for k in range(20)]),
        lambda folder, losses: write_events(folder / "train", "val_loss", [5] * 20),
        lambda folder, losses: [write(folder / f"eval_{k}.json", json.dumps({"val_loss": 5 + k})) for k in (1, 2)],
        lambda folder, losses: write_csv(root / "summary.csv", "optimizer,val_loss", [("adam", 5)]),
    ]
    writers = [*rng.sample(logs, rng.randint(1, 2)), *(each for each in distractions if rng.random() < 0.15)]
    if rng.random() < 0.15:
        curves = curves | {("adam", rng.choice([0.5, 9])): [5, 6]}
    for number, ((name, seed), losses) in enumerate(curves.items()):
        write(root / f"run{number}" / "args.yaml", f"optimizer: {name}\nseed: {int(seed)}\n")
        for writer in writers:
            writer(root / f"run{number}", losses)


@pytest.mark.parametrize("scatter", [scatter_rows, scatter_files])
def test_the_true_score_or_a_question_and_never_another_number(scatter, tmp_path):
    answered = 0
    for case in range(CASES):
        rng = random.Random(case)
        scatter(rng, curves := study(rng), path := tmp_path / f"{case}.csv")
        try:
            judged = runner.judge(path, candidate="optimizer", score="val_loss", paired=rng.choice([None, False]))
        except runner.InputError:
            continue
        answered += 1
        truth = pd.Series({run: losses[-1] for run, losses in curves.items()}).groupby(level=0).agg(["mean", "size"])
        table = judged.table.set_index("candidate").sort_index()
        assert table["score"].tolist() == pytest.approx(truth["mean"].tolist(), rel=1e-6), case
        assert (table["replicates"].tolist(), table["diverged"].sum()) == (truth["size"].tolist(), 0), case
    assert CASES / 3 < answered < CASES
