"""One true score, scattered among distracting lines, files and rows, is found or asked for. No other number is."""

import json
import random

import pytest

from runner.logs import files
from runner.logs.offers import last_of_each_form, offers_for
from runner.logs.places import is_settled, last_value
from runner.logs.reader import Reader

# Each gives the curve, an epoch at a time. {x} is some other number.
LINES = [
    "epoch {n} {name}={v}",
    "Epoch {n}/9 - 3s - lr: {x} - {name}: {v} - 2ms/step",
    "{{'{name}': '{v}', 'eval_runtime': '{x}', 'epoch': '{n}'}}",
    '{{"step": {n}, "split": "val", "{name}": {v}}}',
    "[eval] {name} {v}",
    "12:30:0{n} INFO Val: {name}: {v}",
    "Test: [40/40]  Time: 0.1 ({x})  {name}: {x} ({v})",
    "{name}: {x} -> {v}",
    "│  {name}  │  {v}  │",
]
DISTRACTIONS = [
    "Best {name}: {x}",
    "New best {name}={x} at epoch {n}",
    "Best so far: {name}={x}",
    "[train] {name}={x}",
    "Train Epoch: {n} [64/900]\t{name}: {x}",
    "teacher | {name}: {x}",
    "epoch {n} rank 3 {name}={x}",
    "running {name} {x}",
    "{name}={x} (train)",
    "Loading ckpt/epoch={n}-{name}={x}.ckpt",
    "saved to runs/{name}={x}/model.pt",
    "train_{name}={x} {name}_ema={x} {name}/std={x}",
    "Namespace(monitor='{name}', min_delta={x})",
    "{name} improved from {x} to {x}",
    " 50%|█████     | 5/10 [00:01<00:01, {x}it/s]",
    '{{"best": {{"{name}": {x}}}}}',
]


def scatter(seed, folder):
    """The name, what was printed, and the true score."""
    rng = random.Random(seed)
    name, count = rng.choice(["val_loss", "val/loss", "loss"]), rng.randint(1, 6)
    curve = [round(rng.uniform(0.1, 2), 4) for _ in range(count)]

    def other():
        return f"{rng.uniform(0.1, 2):.4f}"

    lines, home = [], rng.choice(["printed", "printed", "csv", "jsonl", "both"])
    if home in ("printed", "both"):
        style = rng.choice(LINES)
        lines = [style.format(n=n, name=name, v=f"{value:.4f}", x=other()) for n, value in enumerate(curve)]
    if home in ("csv", "both"):
        rows = [f"{n},{other()},{value}\n{n},{other()}," for n, value in enumerate(curve)]
        (folder / "metrics.csv").write_text("\n".join([f"epoch,train_{name},{name}", *rows]))
    if home == "jsonl":
        rows = [{"epoch": n, "weights": "raw", name: value} for n, value in enumerate(curve)]
        for _ in range(rng.randint(0, 2)):
            place = rng.randint(1, len(rows))
            rows.insert(place, rows[place - 1] | {"weights": "mean", name: float(other())})
        (folder / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for _ in range(rng.randint(0, 4)):
        line = rng.choice(DISTRACTIONS).format(n=rng.randrange(count), name=name, x=other())
        lines.insert(rng.randint(0, len(lines)), line)
    for file, text in ("best.json", f'{{"{name}": {other()}}}'), ("other.csv", f"best_{name}\n{other()}\n"):
        if rng.random() < 0.2:
            (folder / file).write_text(text)
    return name, "\n".join(lines) + "\n", curve[-1]


def read(name, text, folder, named=()):
    reader = Reader({"val/loss": name})
    reader.named_files += named
    reader.read_text(text)
    for path in files.log_files(folder):
        reader.read_file(path, files.entries(path))
    return reader.rivals("val/loss")


def test_the_true_score_or_a_question_that_offers_it(tmp_path):
    cases, asked = 600, 0
    for seed in range(cases):
        (folder := tmp_path / str(seed)).mkdir()
        name, text, score = scatter(seed, folder)
        if is_settled(rivals := read(name, text, folder)):
            assert last_value(rivals) == score, (seed, text)
            continue
        asked += 1
        offers = [offer for offer in offers_for(name, rivals, last_of_each_form([text])) if offer.name]
        assert score in [offer.value for offer in offers], (seed, text)
        for offer in offers:
            chosen = read(offer.name, text, folder, [offer.place.file] if offer.needs_file else [])
            assert is_settled(chosen), (seed, text, offer.name)
            assert last_value(chosen) == pytest.approx(offer.value), (seed, text, offer.name)
    assert 0.2 < asked / cases < 0.8
