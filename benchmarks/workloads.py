"""The models and data whose steps are timed."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from runner.backends.base import Backend
from runner.data.base import Raw, Source
from runner.data.encoding import Encoding
from runner.models import MLP, RBM
from runner.optimizers import (
    SGD,
    Adagrad,
    Adam,
    AdamW,
    HeavyBall,
    Optimizer,
    RMSprop,
    ScheduleFreeAdamW,
    ScheduleFreeSGD,
)
from runner.schedules import Constant, Momentum
from runner.settings import Array, as_plain
from runner.training.stacked.cohort import Cohort
from runner.training.trial import Train, Trial

CHUNK = 100  # steps between two reads of the losses
REPEATS = 7  # timed chunks, after one to warm up
LR, MOMENTUM, CLASSES = 0.01, 0.9, 10


@dataclass(frozen=True, kw_only=True)
class Patterns(Source):
    """Noisy copies of a few random bit patterns. The 6,400 training rows make whole batches in every workload."""

    features: int
    val_fraction: float = 0.1
    test_fraction: float = 0.1
    binarize: bool = True
    standardize: bool = False

    def read(self) -> Raw:
        random = np.random.default_rng(0)
        y = random.integers(CLASSES, size=8000)
        x = (random.random((CLASSES, self.features)) < 0.2)[y] ^ (random.random((len(y), self.features)) < 0.2)
        return Raw(x, y, Encoding(features=self.features, classes=list(range(CLASSES))))


class Workload(NamedTuple):
    model: MLP | RBM
    data: Patterns
    batch_size: int
    optimizer: Optimizer = SGD(lr=LR, momentum=MOMENTUM)  # the peers have only this one

    def cohort(self, backend: Backend, size: int) -> Cohort:
        return Cohort(self.trials(backend, size))

    def trials(self, backend: Backend, size: int) -> list[Trial]:
        parts = {
            "model": self.model,
            "data": self.data,
            "optimizer": self.optimizer,
            "schedule": Constant(max_lr=self.optimizer.lr),
            "momentum": Momentum(),
            "backend": backend,
            "train": Train(steps=(1 + REPEATS) * CHUNK, batch_size=self.batch_size),
        }
        return [Trial(as_plain(parts | {"seed": seed})) for seed in range(size)]

    def arrays(self, size: int) -> tuple[list[Array], Array, Array, Array, Array]:
        """For a peer: our first weights, stacked; x; y; and a chunk's batches (CHUNK, K, rows) and rates (CHUNK, K)."""
        data = self.data.load()
        starts = [self.model.initial(data, seed) for seed in range(size)]
        weights = [np.stack([start[name] for start in starts], dtype=np.float32) for name in starts[0]]
        batches = np.random.default_rng(0).integers(len(data.train.x), size=(CHUNK, size, self.batch_size))
        return weights, data.train.x, data.train.y[:, 0].astype(int), batches, np.full((CHUNK, size), LR, np.float32)


FUSED = {
    "adamw": AdamW(lr=LR / 10),
    "adam": Adam(lr=LR / 10),
    "sgd": SGD(lr=LR, momentum=MOMENTUM),
    "heavy_ball": HeavyBall(lr=LR, momentum=MOMENTUM),
    "rmsprop": RMSprop(lr=LR / 10),
    "adagrad": Adagrad(lr=LR),
    "schedule_free_sgd": ScheduleFreeSGD(lr=LR),
    "schedule_free_adamw": ScheduleFreeAdamW(lr=LR / 10),
}
WORKLOADS = {
    "small": Workload(MLP(hidden=(64,)), Patterns(features=64), 32),
    "wide": Workload(MLP(hidden=(256,)), Patterns(features=784), 128),
    "rbm": Workload(
        RBM(hidden=500, persistent=False, sample_visible=False, centered=False, ais_temperatures=0),
        Patterns(features=784),
        100,
    ),
}
