r"""A tiny transformer that learns Python's own help, a byte at a time. It knows nothing of runner. For advice:

python -m runner task=compare 'task.schedules=[wsd,cosine,linear]' task.budget=25 train.steps=360 \
    -- python examples/scripts/char_gpt.py --lr {lr} --schedule {schedule} --seed {seed} --steps {steps}

python -m runner tune --budget 25 --vary wd=0.001..1 --vary batch=8,16,32 -- python examples/scripts/char_gpt.py \
    --lr {lr=1e-3} --weight-decay {wd=0.01} --batch {batch=16} --steps {steps=360} --seed {seed}
"""

import argparse
import math
from pydoc_data.topics import topics

import torch
from torch import nn

CONTEXT, WIDTH = 32, 32
DECAYS = {
    "linear": lambda done: 1 - done,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "wsd": lambda done: min(1, (1 - done) / 0.2),
}

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, required=True)
parser.add_argument("--weight-decay", type=float, default=0.01)
parser.add_argument("--batch", type=int, default=16)
parser.add_argument("--schedule", choices=DECAYS, default="cosine")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--steps", type=int, default=360)
args = parser.parse_args()
torch.manual_seed(args.seed)

text = torch.tensor(list(" ".join(" ".join(topics.values()).split()).encode("ascii", "ignore")))
blocks = text.unfold(0, CONTEXT + 1, CONTEXT)
val, train = blocks[:500], blocks[500:]

tokens, places = nn.Embedding(128, WIDTH), nn.Embedding(CONTEXT, WIDTH)
layer = nn.TransformerEncoderLayer(WIDTH, 2, 4 * WIDTH, dropout=0.0, batch_first=True, norm_first=True)
head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 128))
mask = nn.Transformer.generate_square_subsequent_mask(CONTEXT)


def loss_of(batch):
    hidden = layer(tokens(batch[:, :-1]) + places.weight, mask, is_causal=True)
    return nn.functional.cross_entropy(head(hidden).flatten(0, 1), batch[:, 1:].flatten())


optimizer = torch.optim.AdamW(nn.ModuleList([tokens, places, layer, head]).parameters(), weight_decay=args.weight_decay)
for step in range(args.steps):
    rate = args.lr * min(1, 20 * (step + 1) / args.steps) * DECAYS[args.schedule](step / args.steps)
    optimizer.param_groups[0]["lr"] = rate
    optimizer.zero_grad()
    loss = loss_of(train[torch.randint(len(train), (args.batch,))])
    loss.backward()
    optimizer.step()
    print(f"step={step} lr={rate:.3g} train/loss={loss.item():.4f}")
    if step % 60 == 59 or step == args.steps - 1:
        with torch.no_grad():
            print(f"step={step} val/loss={loss_of(val):.5f}")
