"""Reference values, and small trials that need no files."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from runner.backends import NumPyBackend
from runner.data.base import Raw, Source
from runner.data.encoding import Encoding
from runner.models import MLP, RBM
from runner.optimizers import SGD
from runner.schedules import Constant
from runner.training.cohort import Cohort, Member
from runner.training.trial import Train, Trial


def reference_cases(name, kinds=None):
    """Parametrise `case` over a reference file. Its "want" is the corrected value where the original is at fault."""
    cases = json.loads((Path(__file__).parent / "reference" / f"{name}.json").read_text())["cases"]
    chosen = [case for case in cases if kinds is None or case["kind"] in kinds]
    params = [
        pytest.param(case | {"want": case.get("corrected", case["expected"])}, id=case["name"]) for case in chosen
    ]
    return pytest.mark.parametrize("case", params)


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
    return Trial(model=model, **defaults | settings)


def make_cohort(*trials):
    return Cohort([Member.of(trial) for trial in trials])
