r"""A plain PyTorch script that logs to TensorBoard, and knows nothing of runner. To judge its schedules:

python -m runner task=compare 'task.schedules=[constant,cosine]' optimizer.lr=0.05 train.steps=300 task.seeds=5 \
    'model.scores={train/loss:Loss/train,val/loss:Loss/val,test/loss:Loss/test}' \
    -- python examples/scripts/spirals.py --lr {lr} --schedule {schedule} --seed {seed} --steps {steps} --logdir {out}
"""

import argparse

import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torch.optim.lr_scheduler import ConstantLR, CosineAnnealingLR
from torch.utils.tensorboard import SummaryWriter

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--schedule", choices=["constant", "cosine"], default="cosine")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--steps", type=int, default=300)
parser.add_argument("--logdir", default="runs")
args = parser.parse_args()

torch.manual_seed(0)
y, radius = torch.randint(3, (3000,)), torch.rand(3000)
angle = 6 * radius + 2.1 * y + 0.5 * torch.randn(3000)
x = 2 * radius[:, None] * torch.stack([angle.cos(), angle.sin()], dim=1)
train, val, test = torch.arange(3000).split(1000)

torch.manual_seed(args.seed)
net = nn.Sequential(nn.Linear(2, 32), nn.GELU(), nn.Linear(32, 32), nn.GELU(), nn.Linear(32, 3))
optimizer = torch.optim.AdamW(net.parameters(), lr=args.lr)
scheduler = CosineAnnealingLR(optimizer, args.steps) if args.schedule == "cosine" else ConstantLR(optimizer, 1)

with SummaryWriter(args.logdir) as writer:
    for step in range(args.steps):
        batch = train[torch.randint(len(train), (32,))]
        loss = cross_entropy(net(x[batch]), y[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        scheduler.step()
        writer.add_scalar("Loss/train", loss.item(), step)
        if step % 50 == 49 or step == args.steps - 1:
            writer.add_scalar("Loss/val", cross_entropy(net(x[val]), y[val]).item(), step)
    writer.add_scalar("Loss/test", cross_entropy(net(x[test]), y[test]).item(), step)
