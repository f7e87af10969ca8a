"""Trains two optimizers on three seeds with a real tool, which logs under runs/. Prints the true scores as JSON."""

import contextlib
import itertools
import json
import sys

RUNS = list(itertools.product(["Adam", "SGD"], range(3)))
STEPS = 4


def falling(optimizer, seed):
    return [1 / step + (optimizer == "SGD") + seed**2 / 64 * len(optimizer) for step in range(1, STEPS + 1)]


def with_lightning():
    import lightning
    import torch
    from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger

    class Model(lightning.LightningModule):
        def __init__(self, optimizer, seed):
            super().__init__()
            self.save_hyperparameters()
            self.layer = torch.nn.Linear(2, 1)

        def training_step(self, batch, _):
            self.log("train_loss", loss := self.layer(batch).square().mean())
            return loss

        def validation_step(self, batch, _):
            self.log("val_loss", self.layer(batch).square().mean(), batch_size=len(batch))

        def configure_optimizers(self):
            return getattr(torch.optim, self.hparams.optimizer)(self.parameters(), lr=0.05)

    for optimizer, seed in RUNS:
        lightning.seed_everything(seed)
        loggers = [TensorBoardLogger("runs/tensorboard"), CSVLogger("runs/csv")]
        trainer = lightning.Trainer(max_epochs=STEPS, logger=loggers, log_every_n_steps=1, accelerator="cpu")
        rows = torch.utils.data.DataLoader(torch.randn(8, 2), batch_size=4)
        trainer.fit(Model(optimizer, seed), rows, rows)
        yield trainer.callback_metrics["val_loss"].item()


def with_transformers():
    import torch
    import transformers
    from transformers.integrations import TensorBoardCallback

    class Model(torch.nn.Linear):
        def forward(self, x, labels):
            return {"loss": (super().forward(x)[:, 0] - labels).square().mean()}

    for optimizer, seed in RUNS:
        torch.manual_seed(seed)
        rows = [{"x": x, "labels": x.sum()} for x in torch.randn(8, 2)]
        arguments = transformers.TrainingArguments(
            f"runs/{optimizer}_{seed}",
            optim={"Adam": "adamw_torch", "SGD": "sgd"}[optimizer],
            learning_rate=0.1,
            max_steps=STEPS,
            eval_strategy="steps",
            logging_steps=1,
            save_steps=2,
            use_cpu=True,
        )
        trainer = transformers.Trainer(
            Model(2, 1), arguments, train_dataset=rows, eval_dataset=rows, callbacks=[TensorBoardCallback]
        )
        trainer.train()
        if seed:  # as its examples do. The first seed leaves only checkpoints
            trainer.save_metrics("eval", trainer.evaluate())
            trainer.save_state()
        yield next(each["eval_loss"] for each in reversed(trainer.state.log_history) if "eval_loss" in each)


def with_summary_writer():
    import numpy as np
    from torch.utils.tensorboard import SummaryWriter

    for number, (optimizer, seed) in enumerate(RUNS):
        with SummaryWriter(f"runs/{number}") as writer:
            writer.add_image("picture", np.zeros((3, 4, 4)), 1)
            writer.add_text("val_loss/note", "0.5", 1)
            for step, loss in enumerate(losses := falling(optimizer, seed)):
                writer.add_scalar("val_loss", loss, step, new_style=bool(seed))
                writer.add_scalars("both", {"train": 9, "val": loss}, step)
            writer.add_hparams({"optimizer": optimizer, "seed": seed, "ema": True}, {"hparam/loss": losses[-1]})
        yield losses[-1]


def with_hydra():
    import hydra
    from hydra.core.hydra_config import HydraConfig

    @hydra.main(version_base=None)
    def train(config):
        with open(f"{HydraConfig.get().runtime.output_dir}/metrics.jsonl", "w") as log:  # noqa: PTH123
            for loss in falling(config.optimizer, config.seed):
                print(json.dumps({"val_loss": loss}), file=log)

    sys.argv[1:] = ["-m", "+optimizer=Adam,SGD", "+seed=0,1,2", "hydra.sweep.dir=runs"]
    train()
    return [falling(*run)[-1] for run in RUNS]


def with_optuna():
    import optuna

    def objective(trial):
        optimizer = trial.suggest_categorical("optimizer", ["Adam", "SGD"])
        seed = trial.suggest_int("seed", 0, 4)
        trial.report(9, 0)
        if seed > 2:
            raise optuna.TrialPruned if seed == 3 else ValueError
        return falling(optimizer, seed)[-1]

    study = optuna.create_study()
    for optimizer, seed in [*RUNS, ("Adam", 3), ("Adam", 4), ("SGD", 3)]:
        study.enqueue_trial({"optimizer": optimizer, "seed": seed})
    study.optimize(objective, n_trials=8, catch=(ValueError,))
    study.trials_dataframe().to_csv("trials.csv")
    return [falling(*run)[-1] for run in RUNS]


def with_mlflow():
    import mlflow

    mlflow.set_tracking_uri("runs")
    mlflow.set_experiment("study")
    for optimizer, seed in [*RUNS, ("Adam", 3)]:
        with contextlib.suppress(ValueError), mlflow.start_run():
            mlflow.log_params({"optimizer": optimizer, "seed": seed})
            mlflow.log_dict({"val_loss": 9}, "report.json")
            for step, loss in enumerate(falling(optimizer, seed)):
                mlflow.log_metric("val_loss", loss, step=step)
            if seed == 3:
                raise ValueError
    mlflow.search_runs().to_csv("search.csv")
    return [falling(*run)[-1] for run in RUNS]


if __name__ == "__main__":
    print("\n" + json.dumps(list(globals()[f"with_{sys.argv[1]}"]())))
