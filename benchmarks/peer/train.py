"""The usual stack, written with care: Hydra, PyTorch on one thread, and MLflow's `log_batch` with a buffer."""

import time
from pathlib import Path

import hydra
import numpy as np
import torch
from hydra.core.hydra_config import HydraConfig
from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from omegaconf import DictConfig
from sklearn.datasets import load_digits
from torch.nn.functional import cross_entropy


@hydra.main(".", "config", version_base="1.3")
def train(config: DictConfig) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(config.seed)
    x, y = load_digits(return_X_y=True)
    x, y = torch.tensor((x - x.mean()) / x.std(), dtype=torch.float32), torch.tensor(y)
    test, val, rows = map(torch.tensor, np.split(np.random.default_rng(0).permutation(len(x)), [359, 629]))
    model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10))
    optimizer = torch.optim.SGD(model.parameters(), lr=config.lr, momentum=0.9)
    schedule = torch.optim.lr_scheduler.CyclicLR(
        optimizer, config.lr / 10, config.lr, config.steps // 8, mode="triangular2", cycle_momentum=False
    )
    client = MlflowClient()
    run_id = client.create_run(client.get_experiment_by_name("runner").experiment_id).info.run_id
    client.log_batch(run_id, params=[Param(key, str(value)) for key, value in config.items()])
    buffer, step, steps = [], 0, config.steps

    def log(values: dict[str, float]) -> None:
        buffer.extend(Metric(key, value, int(time.time() * 1000), step) for key, value in values.items())
        if len(buffer) >= 1000:
            client.log_batch(run_id, buffer[:1000])
            del buffer[:1000]

    @torch.no_grad()
    def evaluate(name: str, split: torch.Tensor) -> None:
        logits = model(x[split])
        accuracy = (logits.argmax(1) == y[split]).float().mean()
        log({f"{name}/loss": cross_entropy(logits, y[split]).item(), f"{name}/accuracy": accuracy.item()})

    while step < steps:
        for batch in rows[torch.randperm(len(rows))].split(32)[: steps - step]:
            optimizer.zero_grad()
            loss = cross_entropy(model(x[batch]), y[batch])
            loss.backward()
            optimizer.step()
            log({"lr": schedule.get_last_lr()[0], "train/loss": loss.item()})
            schedule.step()
            step += 1
        evaluate("val", val)
    evaluate("test", test)
    client.log_batch(run_id, buffer)
    torch.save(model.state_dict(), weights := Path(HydraConfig.get().runtime.output_dir, "weights.pt"))
    client.log_artifact(run_id, str(weights))
    client.set_terminated(run_id)


if __name__ == "__main__":
    train()
