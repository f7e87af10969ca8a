"""Which optimizer trains a Lightning module best on digits?  Run: python examples/lightning_mlp.py"""

import logging

import lightning
import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

import runner


class Classifier(lightning.LightningModule):
    def __init__(self, trial):
        super().__init__()
        self.trial = trial
        self.net = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))

    def training_step(self, batch):
        loss = cross_entropy(self.net(batch[0]), batch[1])
        self.trial.log(self.global_step, {"train/loss": loss.item()})
        return loss

    def configure_optimizers(self):
        optimizer = self.trial.optimizer.torch(self.parameters())
        scheduler = self.trial.schedule.over(self.trainer.estimated_stepping_batches).torch(optimizer)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}


def tensors(split):
    return torch.from_numpy(split.x), torch.from_numpy(split.y)


def fit(trial):
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    torch.manual_seed(trial.seed)
    module = Classifier(trial)
    batches = DataLoader(TensorDataset(*tensors(trial.data.train)), batch_size=32, shuffle=True)
    lightning.Trainer(max_steps=len(trial.schedule), barebones=True).fit(module, batches)

    scores = {}
    for name, split in (("val", trial.data.val), ("test", trial.data.test)):
        x, y = tensors(split)
        scores[f"{name}/loss"] = cross_entropy(module.net(x), y, reduction="none")  # a value for each row
    return scores


if __name__ == "__main__":
    print(runner.compare(model=fit, optimizers=["adamw", "muon"], train={"epochs": 3}, seeds=5))
