"""Scores as real scripts print them."""

import io
import json
import math
import tracemalloc

import numpy as np
import pytest

from runner.logs import places
from runner.logs.printed import BLOCK_BYTES, Output, last_lines
from runner.logs.reader import Reader


def read_all(content):
    """Each point of a curve: its name, value and step."""
    points = []
    reader = Reader({}, keep=lambda *point: points.append(point[:3]))
    for text in Output(io.BytesIO(content)).rest():
        reader.read_text(text)
    return points


@pytest.mark.parametrize(
    ("line", "want"),
    [
        ('{"eval_loss": 0.25, "done": true, "name": "a", "sizes": [1, 2]}', {"eval_loss": 0.25}),
        ('{"val":{"loss":1,"a b":2},"train":{"loss":3},"n":4}', {"val/loss": 1, "val/a b": 2, "train/loss": 3, "n": 4}),
        ("{'loss': '2.31', 'learning_rate': '4.5e-05'}", {"loss": 2.31, "learning_rate": 4.5e-5}),
        ("results: {'a': np.float64(0.5), 'b': tensor(2., device='cuda:0')}", {"a": 0.5, "b": 2, "cuda": 0}),
        ("sched=cosine val/loss=.5,acc=97.5%", {"val/loss": 0.5, "acc": 97.5}),
        ("epoch 3 | train loss: 0.5 | val loss: -1E+2.", {"train loss": 0.5, "val loss": -100}),
        ("  eval_loss               =     3.1416", {"eval_loss": 3.1416}),
        ('  "acc@1": 76.1,', {"acc@1": 76.1}),
        ("Epoch 0: 100%|██| 5/5 [00:01<00:00, 4.1it/s, val_loss=0.693]", {"val_loss": 0.693}),
        ("2031-07-01T12:30:45 INFO:root:\x1b[32mloss\x1b[0m: \x1b[1m7\x1b[0m", {"loss": 7}),
        ("perplexity: 1,234.5 loss: -inf", {"perplexity": 1234.5, "loss": -math.inf}),
        ("Training...Verlust=3 größe=4", {"Verlust": 3, "größe": 4}),
        ("mAP_0.5: 3 top-1=4 layer.2.norm=1.e-05", {"mAP_0.5": 3, "top-1": 4, "layer.2.norm": 1e-5}),
        ("a/epoch=4-loss=0.1.ckpt runs/acc=0.5/model.pt loss=1.pt --lr=0.1", {}),
        ("version: 1.2.3 took: 0:01:02 size: 10k loss: 0,35 level=info by: nancy", {}),
    ],
)  # fmt: skip
def test_a_line(line, want):
    assert {name: value for name, value, _ in read_all(line.encode())} == want


def test_nan_and_the_step_are_read():
    ((_, value, step),) = read_all(b'{"loss": NaN, "global_step": 40}')
    assert math.isnan(value)
    assert step == 40


def test_each_dict_in_a_list_has_its_own_step():
    history = [{"loss": 2, "step": 10}, {"loss": 1, "step": 20}]
    assert read_all(str(history).encode()) == [("loss", 2, 10), ("loss", 1, 20)]


def test_each_state_of_a_progress_bar_is_a_line_and_the_last_needs_no_end():
    assert read_all(b"loss=3\rloss=2\r\n\xff\xfe\nloss=1") == [("loss", x, None) for x in (3, 2, 1)]


@pytest.mark.parametrize("separator", ["\n", " ", ", "])
def test_no_value_is_lost_or_cut_where_a_block_ends(separator):
    numbers = np.random.default_rng(0).random(9000).tolist()
    text = separator.join(f"loss = {number}" for number in numbers)
    assert len(text) > 3 * BLOCK_BYTES
    assert read_all(text.encode()) == [("loss", x, None) for x in numbers]


@pytest.mark.parametrize("filling", [b".", b"a", b"a.", b"'", json.dumps([0.5] * 9).encode()])
def test_a_huge_line_takes_less_memory_than_its_size(filling):
    def peak(blocks):
        content = filling * (blocks * BLOCK_BYTES // len(filling)) + b' | "val_loss": 0.25}'
        tracemalloc.start()
        try:
            assert read_all(content) == [("val_loss", 0.25, None)]
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(64) < 40 * BLOCK_BYTES


def test_a_long_curve_takes_no_more_memory_than_a_shorter_one_and_keeps_its_best(monkeypatch):
    monkeypatch.setattr(places, "KEPT_VALUES", 100)

    def peak(blocks):
        reader = Reader({"val/loss": "val_loss"})
        tracemalloc.start()
        try:
            for block in range(blocks):
                reader.read_text("".join(f"step={500 * block + i} val_loss={block + i / 1000}\n" for i in range(500)))
            assert min(reader.rivals("val/loss")[0].values) == 0
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(12)  # which fills the free lists of Python's allocator
    assert peak(12) < 1.2 * peak(3)


def test_the_last_lines_are_those_that_a_terminal_would_show():
    content = b"early\n" * 10_000 + b"10%\r50%\r100%\r\nValueError: no\n\n"
    assert last_lines(io.BytesIO(content), 3) == "early\n100%\nValueError: no"
