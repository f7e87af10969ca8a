"""Which schedule trains a small PyTorch CNN best on digits?  Run: python examples/torch_cnn.py"""

import torch
from torch import nn
from torch.nn.functional import cross_entropy

import runner


def fit(trial):
    torch.manual_seed(trial.seed)
    net = nn.Sequential(
        nn.Unflatten(1, (1, 8, 8)),
        nn.Conv2d(1, 8, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(8, 16, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16 * 4 * 4, 10),
    )
    optimizer = trial.optimizer.torch(net.parameters())
    scheduler = trial.schedule.torch(optimizer)
    x, y = torch.from_numpy(trial.data.train.x), torch.from_numpy(trial.data.train.y)

    for step in range(len(trial.schedule)):
        batch = torch.randint(len(x), (32,))
        loss = cross_entropy(net(x[batch]), y[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        scheduler.step()
        trial.log(step, {"train/loss": loss.item()})

    scores = {}
    for name, split in (("val", trial.data.val), ("test", trial.data.test)):
        with torch.no_grad():
            logits, labels = net(torch.from_numpy(split.x)), torch.from_numpy(split.y)
        scores[f"{name}/loss"] = cross_entropy(logits, labels, reduction="none")  # a value for each row
        scores[f"{name}/accuracy"] = logits.argmax(dim=1) == labels
    return scores


if __name__ == "__main__":
    schedules = ["constant", "linear", "one_cycle"]
    print(runner.compare(model=fit, optimizer="adamw", schedules=schedules, train={"steps": 300}, seeds=20))
