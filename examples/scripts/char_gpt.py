r"""A tiny transformer that learns Python's own help, a byte at a time. It knows nothing of runner. For advice:

python -m runner task=compare 'task.schedules=[wsd,cosine,linear]' task.budget=25 train.steps=360 \
    -- python examples/scripts/char_gpt.py --lr {lr} --schedule {schedule} --seed {seed} --steps {steps}
"""

import argparse
import math
from pydoc_data.topics import topics

import torch
from torch import nn

CONTEXT, WIDTH, BATCH = 32, 32, 16
DECAYS = {
    "linear": lambda done: 1 - done,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "wsd": lambda done: min(1, (1 - done) / 0.2),
}

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, required=True)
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


optimizer = torch.optim.AdamW(nn.ModuleList([tokens, places, layer, head]).parameters())
for step in range(args.steps):
    done = step / args.steps
    optimizer.param_groups[0]["lr"] = args.lr * min(1, 20 * (step + 1) / args.steps) * DECAYS[args.schedule](done)
    optimizer.zero_grad()
    loss_of(train[torch.randint(len(train), (BATCH,))]).backward()
    optimizer.step()

with torch.no_grad():
    print(f"val/loss: {loss_of(val):.5f}")
