"""Folders of logs, laid out as the usual tools leave them."""

import json
import math
from pathlib import Path

import pytest

import runner
from tests.external.support import (
    RIGHT,
    RUNS,
    falling_to,
    write,
    write_csv,
    write_events,
    write_lines,
    write_mlflow_run,
)

PATTERN = r"--pattern '(?P<optimizer>[a-z]+)_(?P<seed>\d)'"
BY_LOSS = "runs --candidate optimizer --score val_loss"


def lightning_tensorboard(number, optimizer, seed, losses):
    write(
        f"runs/version_{number}/hparams.yaml", f"optimizer: {optimizer}\nseed: {seed}\nf: !!python/name:os.getcwd ''\n"
    )
    write_events(f"runs/version_{number}", "val_loss", losses)


def lightning_csv(number, optimizer, seed, losses):
    write(f"runs/logs/version_{number}/hparams.yaml", f"optimizer: {optimizer}\nseed: {seed}\n")
    rows = [row for k, x in enumerate(losses) for row in ((k, 10 * k + 9, "", x), (k, 10 * k + 9, x / 2, ""))]
    write_csv(f"runs/logs/version_{number}/metrics.csv", "epoch,step,train_loss,val_loss", rows)


def trainer(number, optimizer, seed, losses):
    history = [{"step": 10 * k + 10, "eval_loss": loss} for k, loss in enumerate(losses)]
    for place, known in {"checkpoint-20": 2, "checkpoint-50": 5, **({"": 5} if seed else {})}.items():
        state = {"global_step": 10 * known, "log_history": history[:known]}
        write(f"runs/{optimizer}_{seed}/{place}/trainer_state.json", json.dumps(state, indent=2))
        write(f"runs/{optimizer}_{seed}/{place}/config.json", '{"hidden_size": 8}')


def hydra_multirun(number, optimizer, seed, losses):
    write("runs/multirun.yaml", "seed: 0\n")
    write(f"runs/{number}/.hydra/overrides.yaml", f"- optimizer={optimizer}\n- +seed={seed}\n")
    write_csv(f"runs/{number}/results.csv", "epoch,val_loss", enumerate(losses))


def add_hparams(number, optimizer, seed, losses):
    write_events(f"runs/{optimizer}_{seed}", "train_loss", [loss / 2 for loss in losses])
    write_events(f"runs/{optimizer}_{seed}/170000{number}000.123456", "hparam/loss", losses[-1:])


def mlruns(number, optimizer, seed, losses):
    write_mlflow_run("runs", number, {"optimizer": optimizer, "seed": seed}, losses)


def timm(number, optimizer, seed, losses):
    folder = f"runs/20240101-12000{number}-resnet18-224"
    write(
        f"{folder}/args.yaml", f"optimizer: {optimizer}\nseed: {seed}\nresume: ''\nmean: null\nscale:\n- 0.08\n- 1.0\n"
    )
    rows = [row for k, x in enumerate(losses) for row in (("epoch", "eval_loss", "lr"), (k, x, 1 / (k + 1 + seed)))]
    write_csv(f"{folder}/summary.csv", "epoch,eval_loss,lr", rows)


def ultralytics(number, optimizer, seed, losses):
    name = f"train{number + 1 if number else ''}"
    write(f"runs/detect/{name}/args.yaml", f"optimizer: {optimizer}\nseed: {seed}\nname: {name}\nepochs: 5\n")
    write_csv(
        f"runs/detect/{name}/results.csv",
        "      epoch,     val/box_loss",
        [(f"  {k}", f"  {x}") for k, x in enumerate(losses, 1)],
    )
    write_events(f"runs/detect/{name}", "val/box_loss", losses, first_step=1)


def ray_tune(number, optimizer, seed, losses):
    write("runs/fit_2024-01-01/experiment_state-2024-01-01.json", '{"stats": {"start_time": 1}}')
    folder = f"runs/fit_2024-01-01/fit_a1b2c_0000{number}_{number}_optimizer={optimizer}"
    config = {"optimizer": optimizer, "seed": seed}
    write(f"{folder}/params.json", json.dumps(config))
    records = [
        {"val_loss": x, "training_iteration": k, "pid": 90 + number, "done": False} for k, x in enumerate(losses, 1)
    ]
    write_lines(f"{folder}/result.json", [record | {"config": config, "trial_id": f"a_{number}"} for record in records])
    write_csv(f"{folder}/progress.csv", ",".join(records[0]), [record.values() for record in records])
    write(f"{folder}/checkpoint_000001/metadata.json", '{"size": 3}')


def keras_csv_logger(number, optimizer, seed, losses):
    write_csv(f"runs/{optimizer}_{seed}.csv", "epoch,loss,val_loss", [(k, x / 2, x) for k, x in enumerate(losses)])


def keras_history(number, optimizer, seed, losses):
    write(f"runs/{optimizer}_{seed}/history.json", json.dumps({"loss": [0] * 5, "val_loss": losses}))


def json_for_each_run(number, optimizer, seed, losses):
    write(
        f"runs/{optimizer}/seed{seed}.json", json.dumps({"optimizer": optimizer, "seed": seed, "val_loss": losses[-1]})
    )


def wandb_files(number, optimizer, seed, losses):
    folder = f"runs/run-20240101_12000{number}-{'abcdef'[number]}x/files"
    write(f"{folder}/config.yaml", f"optimizer:\n  value: {optimizer}\nseed:\n  value: {seed}\n")
    write(f"{folder}/wandb-summary.json", json.dumps({"val_loss": losses[-1], "_step": 4, "_runtime": number}))


def write_all(layout):
    for number, (optimizer, seed, end) in enumerate(RUNS):
        layout(number, optimizer, seed, falling_to(end))


@pytest.mark.parametrize(
    ("layout", "options"),
    [
        (lightning_tensorboard, ""),
        (lightning_csv, ""),
        (trainer, f"--score eval_loss {PATTERN}"),
        (hydra_multirun, ""),
        (add_hparams, f"--score hparam/loss {PATTERN}"),
        (mlruns, ""),
        (mlruns, "--experiment study"),
        (timm, "--score eval_loss"),
        (ultralytics, "--score val/box_loss"),
        (ray_tune, ""),
        (keras_csv_logger, PATTERN),
        (keras_history, PATTERN),
        (json_for_each_run, ""),
        (wandb_files, ""),
    ],
)
def test_each_layout_gives_the_last_scores_and_is_left_as_it_was(shell, layout, options):
    write_all(layout)
    before = sorted(Path().rglob("*"))
    assert shell.scores(f"{BY_LOSS} {options} --paired") == RIGHT
    assert sorted(Path().rglob("*")) == before


def test_runs_without_settings_are_offered_a_pattern(shell):
    write_all(trainer)
    (offer,) = shell.ask(line := "runs --candidate optimizer --score eval_loss")
    assert shell.scores(f"{line} {offer} --paired") == RIGHT


def test_each_run_may_be_a_source_and_so_may_a_table(shell):
    write_all(hydra_multirun)
    write_csv("rest.csv", "optimizer,seed,val_loss", RUNS[4:])
    assert shell.scores("runs/0 runs/1 runs/2 runs/3 rest.csv --candidate optimizer --score val_loss") == RIGHT


def test_mlflows_unfinished_and_deleted_runs_are_counted(shell):
    write_all(mlruns)
    write_mlflow_run("runs", 7, {"optimizer": "adam", "seed": 3}, [9], status=1)
    write_mlflow_run("runs", 8, {"optimizer": "adam", "seed": 4}, [9], stage="deleted")
    assert shell.scores("--tracking-uri runs --experiment study --candidate optimizer --score val_loss") == RIGHT
    assert ("1 run that did not finish" in shell.said, "1 run that had been deleted" in shell.said) == (True, True)


def test_a_run_that_crashed_and_was_run_again_asks(shell):
    write_all(lightning_tensorboard)
    lightning_tensorboard(6, "adam", 0, [0.7, 0.6])
    assert shell.run(BY_LOSS) == 2
    assert shell.offers[0] == "--missing skip"
    assert shell.scores(f"{BY_LOSS} --missing skip --paired") == RIGHT


def test_a_resumed_run_replaces_the_steps_that_it_took_again(shell):
    for number, (optimizer, seed, end) in enumerate(RUNS):
        lightning_tensorboard(number, optimizer, seed, [1, 1, 0, 0])
        write_events(f"runs/version_{number}", "val_loss", [1, 1, end], first_step=2, time=1800000000)
    assert shell.scores(f"{BY_LOSS} --summary best") == RIGHT


def test_a_curve_that_ends_in_nan_diverged_whatever_its_best(shell):
    write_all(hydra_multirun)
    hydra_multirun(6, "sgd", 3, [0.1, math.nan])
    shell.run(f"{BY_LOSS} --summary best")
    assert shell.result.table["diverged"].tolist() == [0, 1]


def test_two_files_that_disagree_ask(shell):
    write_all(hydra_multirun)
    for number, (_, _, end) in enumerate(RUNS):
        write(f"runs/{number}/test.json", json.dumps({"val_loss": 1 - end}))
    answers = {offer: result.leader for offer, result in shell.ask(BY_LOSS).items()}
    assert answers == {"--score results.csv/val_loss": "adam", "--score test.json/val_loss": "sgd"}


def test_the_two_folders_of_a_keras_run_are_one_run(shell):
    for optimizer, seed, end in RUNS:
        write_events(f"runs/{optimizer}_{seed}/train", "epoch_loss", [1 - end])
        write_events(f"runs/{optimizer}_{seed}/validation", "epoch_loss", [end])
        write_events(f"runs/{optimizer}_{seed}/ema", "top_error", [end])
    answers = shell.ask(f"runs --candidate optimizer --score epoch_loss {PATTERN}")
    assert list(answers) == ["--score train/epoch_loss", "--score validation/epoch_loss"]
    assert shell.scores(f"runs --candidate optimizer --score validation/epoch_loss {PATTERN}") == RIGHT
    assert shell.scores(f"runs --candidate optimizer --score ema/top_error {PATTERN}") == RIGHT


def test_the_last_class_or_fold_of_a_table_is_not_the_runs_score(shell):
    for number, (optimizer, seed, end) in enumerate(RUNS):
        write(f"runs/{number}/args.yaml", f"optimizer: {optimizer}\nseed: {seed}\n")
        write_csv(f"runs/{number}/folds.csv", "fold,val_loss", [(0, end), (1, 1 - end)])
    assert list(shell.ask(BY_LOSS)) == ["--score fold=0/val_loss", "--score fold=1/val_loss"]


@pytest.mark.parametrize("column", ["network", "lr"])
def test_two_curves_in_one_file_ask(shell, column):
    for number, (optimizer, seed, end) in enumerate(RUNS):
        write(f"runs/{number}/args.yaml", f"optimizer: {optimizer}\nseed: {seed}\n")
        rows = [(kind, epoch, loss) for kind, loss in ((1, end), (2, 1 - end)) for epoch in range(3)]
        write_csv(f"runs/{number}/log.csv", f"{column},epoch,val_loss", rows)
    assert [each.leader for each in shell.ask(BY_LOSS).values()] == ["adam", "sgd"]


def test_a_list_of_folds_asks_and_a_closing_mean_is_no_epoch(shell):
    for number, (optimizer, seed, end) in enumerate(RUNS):
        write(f"runs/{number}/args.yaml", f"optimizer: {optimizer}\nseed: {seed}\n")
        write(f"runs/{number}/cv.json", json.dumps({"folds": [{"error": end}, {"error": 1 - end}]}))
        write_csv(f"runs/{number}/log.csv", "epoch,val_loss", [(0, 9), (1, end), ("mean", 5)])
    assert shell.scores(BY_LOSS) == RIGHT
    assert list(shell.ask(f"{BY_LOSS} --score error")) == ["--score fold=0/error", "--score fold=1/error"]


def test_a_setting_may_have_the_name_of_the_score(shell):
    for number, (optimizer, seed, end) in enumerate(RUNS):
        write(f"runs/{optimizer}/config.yaml", f"optimizer: {optimizer}\nloss: mse\n")
        write(f"runs/{optimizer}/logs/version_{number}/hparams.yaml", f"seed: {seed}\n")
        write_csv(f"runs/{optimizer}/logs/version_{number}/metrics.csv", "epoch,loss", [(0, "NA"), (1, 9), (2, end)])
    assert shell.scores("runs --candidate optimizer --score loss --paired") == RIGHT


def test_a_filtered_dataframe_keeps_its_curves(shell):
    write_all(lightning_csv)
    runs = runner.read_runs("runs")
    judged = runner.judge(runs[runs.seed > 0], candidate="optimizer", score="val_loss", summary=3)
    assert judged.table["score"].tolist() == pytest.approx([0.415, 0.52])


def test_a_folder_without_logs_is_refused(shell):
    write("runs/notes.md", "val_loss: 0.3")
    assert "holds no finished runs" in shell.refusal(BY_LOSS)
