"""Reference values, and small trials that need no files."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from runner.backends import NumPyBackend
from runner.data.base import Raw, Source
from runner.data.dataset import Dataset, SharedRows
from runner.data.encoding import Encoding
from runner.data.splits import Rows
from runner.data.stacked import StackedData
from runner.models import MLP, RBM
from runner.optimizers import SGD, Adagrad, Adam, AdamW, HeavyBall, Muon, RMSprop, ScheduleFreeAdamW, ScheduleFreeSGD
from runner.schedules import Constant, Momentum
from runner.settings import as_plain
from runner.training.stacked.cohort import Cohort
from runner.training.trial import Train, Trial

OPTIMIZERS = [  # with each option that has state or a branch of its own
    SGD(lr=0.05, momentum=0.9, dampening=0.2, weight_decay=0.01),
    HeavyBall(lr=0.05, momentum=0.9, l1=0.001, weight_decay=0.01),
    Adam(lr=0.01, momentum=0.8, beta2=0.9, amsgrad=True, weight_decay=0.01),
    AdamW(lr=0.01, momentum=0.8, weight_decay=0.1),
    RMSprop(lr=0.003, momentum=0.5, alpha=0.9, centered=True, weight_decay=0.01),
    Adagrad(lr=0.05, lr_decay=0.1, initial_accumulator_value=0.1, weight_decay=0.01),
    ScheduleFreeSGD(lr=0.2, momentum=0.9, weight_decay=0.01),
    ScheduleFreeAdamW(lr=0.02, momentum=0.9, weight_decay=0.01),
    Muon(lr=0.02, momentum=0.9, weight_decay=0.01),
]
every_optimizer = pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=lambda optimizer: type(optimizer).__name__)


def reference_cases(name, kinds=None, refused=None):
    """Parametrise `case` over a reference file. Its "want" is the corrected value where the original is at fault."""
    cases = json.loads((Path(__file__).parent / "reference" / f"{name}.json").read_text())["cases"]
    cases = [case | {"want": case.get("corrected", case["expected"])} for case in cases]
    chosen = [case for case in cases if (not kinds or case["kind"] in kinds) and refused in (None, is_refused(case))]
    return pytest.mark.parametrize("case", chosen, ids=[case["name"] for case in chosen])


def is_refused(case):
    return isinstance(case["want"], dict) and "error" in case["want"]


@dataclass(frozen=True, kw_only=True)
class Blobs(Source):
    """Noisy copies of a few patterns, with values from 0 to 1. With classes=0 the target is a number."""

    rows: int = 203
    features: int = 13
    classes: int = 3

    def read(self):
        random = np.random.default_rng(0)
        patterns = random.random((self.classes or 3, self.features))
        y = random.integers(len(patterns), size=self.rows)
        x = np.clip(patterns[y] + 0.2 * random.standard_normal((self.rows, self.features)), 0, 1)
        if self.classes:
            return Raw(x, y, Encoding(features=self.features, classes=list(range(self.classes))))
        return Raw(x, 100 + 10 * x[:, :3].sum(axis=1), Encoding(features=self.features))


def make_trial(model=None, *, steps=30, batch_size=16, **settings):
    model = model or MLP(hidden=(7,))
    optimizer = settings.setdefault("optimizer", SGD(lr=0.05, momentum=0.9))
    defaults = {
        "data": Blobs(binarize=True, standardize=False) if isinstance(model, RBM) else Blobs(),
        "schedule": Constant(max_lr=optimizer.lr),
        "backend": NumPyBackend(),
        "train": Train(steps=steps, batch_size=batch_size),
    }
    tuning = settings.pop("tuning", False)
    return Trial(as_plain({"model": model, "momentum": Momentum()} | defaults | settings), tuning=tuning)


def make_cohort(*trials):
    return Cohort(trials)


def make_stack(model, backend, data, seed=0):
    """A stack of one trial."""
    return model.stack(StackedData(backend, [data]), [seed])


def data_of(x):
    """A data set without a target, in which each split is all of `x`, unscaled."""
    shared = SharedRows(Raw(x, None, Encoding(features=x.shape[1])), binarize=False)
    return Dataset(shared, Rows(*[np.arange(len(x))] * 3), shared.encoding)


def scaled(optimizer, factor):
    """The optimizer with every float setting multiplied, which can therefore share its cohort."""
    return replace(optimizer, **{key: factor * x for key, x in vars(optimizer).items() if isinstance(x, float)})


def to_stack(backend, arrays):
    """One trial's named matrices, as a stack of one on the backend."""
    return {name: backend.array(np.array(values)[None]) for name, values in arrays.items()}


def from_stack(backend, arrays, trial=0):
    """Host copies of one trial's slices."""
    return {name: backend.host(values)[trial].copy() for name, values in arrays.items()}


def assert_all_close(got, want, **tolerance):
    assert got.keys() == want.keys()
    for name in want:
        np.testing.assert_allclose(got[name], want[name], equal_nan=False, err_msg=name, **tolerance)


def numbers_in(text):
    """As they are written."""
    return re.findall(r"(?<![\w.])-?\d[\d,]*(?<!,)(?:\.\d+)?(?:e-?\d+)?", text)
