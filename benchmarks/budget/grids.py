"""Makes the grids of real trainings that the budget's benchmark replays. Each takes about a minute of one core.

python -m benchmarks.budget.grids digits friedman teacher clusters waveform rings
python -m benchmarks.budget.grids --table letter.tsv.gz --target target --classes --into FOLDER
"""

import argparse
import itertools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn import datasets

from benchmarks.budget.worlds import STORED
from runner.config.choices import choice
from runner.data import Digits, File
from runner.data.base import Raw, Source
from runner.data.encoding import Encoding
from runner.optimizers import SGD, AdamW
from runner.settings import as_plain
from runner.training.cohort import Cohort
from runner.training.trial import Trial

SCHEDULES = ("constant", "linear", "cosine", "wsd")
OPTIMIZERS = {"sgd": SGD(lr=0.1, momentum=0.9), "adamw": AdamW(lr=0.01)}  # at the middle rung
CANDIDATES = [f"{schedule}+{optimizer}" for optimizer in OPTIMIZERS for schedule in SCHEDULES]
RUNGS = range(-4, 5)  # each doubles the rate
STEPS = (80, 240, 720)
REPLICATES = 24
ROWS = 8000


@dataclass(frozen=True, kw_only=True)
class Generated(Source):
    name: str

    def read(self) -> Raw:
        x, y = GENERATORS[self.name](np.random.default_rng(0))
        classes = np.unique(y).tolist() if y.dtype.kind == "i" else None
        return Raw(x, y, Encoding(features=x.shape[1], classes=classes))


def friedman(random):
    """Friedman's first regression problem."""
    return datasets.make_friedman1(ROWS, noise=1.0, random_state=0)


def teacher(random):
    """Ten classes, given by a random network with one hidden layer."""
    x = random.normal(size=(ROWS, 16))
    hidden = np.tanh(x @ random.normal(size=(16, 24)) / 2)
    return x, (hidden @ random.normal(size=(24, 10))).argmax(axis=1)


def clusters(random):
    """Eight classes of three Gaussian clusters each, among inputs that mean nothing."""
    return datasets.make_classification(
        ROWS, 24, n_informative=12, n_classes=8, n_clusters_per_class=3, class_sep=1.5, random_state=0
    )


def waveform(random):
    """Breiman's three classes, each a noisy blend of two out of three triangular waves."""
    waves = np.maximum(6 - np.abs(np.arange(21) - np.array([[6], [14], [10]])), 0)
    y, share = random.integers(3, size=ROWS), random.random((ROWS, 1))
    return share * waves[y] + (1 - share) * waves[(y + 1) % 3] + random.normal(size=(ROWS, 21)), y


def rings(random):
    """Four classes, in shells around the origin of six dimensions."""
    return datasets.make_gaussian_quantiles(n_samples=ROWS, n_features=6, n_classes=4, random_state=0)


GENERATORS = {each.__name__: each for each in (friedman, teacher, clusters, waveform, rings)}


def make_grid(source: Source) -> dict[str, np.ndarray]:
    """The validation and test losses by candidate, rate, length and replicate. A divergence is infinite."""
    shape = (len(CANDIDATES), len(RUNGS), len(STEPS), REPLICATES)
    grid = {"val": np.empty(shape, np.float32), "test": np.empty(shape, np.float32)}
    for (c, candidate), (s, steps) in itertools.product(enumerate(CANDIDATES), enumerate(STEPS)):
        trials = [_trial(source, candidate, rung, steps) for rung in RUNGS]
        for first in range(0, REPLICATES, 4):
            replicates = range(first, first + 4)
            losses = _train([trial.replicated(number) for trial in trials for number in replicates])
            for split, values in losses.items():
                grid[split][c, :, s, replicates.start : replicates.stop] = values.reshape(len(RUNGS), -1)
    return grid


def _trial(source: Source, candidate: str, rung: int, steps: int) -> Trial:
    schedule, optimizer = candidate.split("+")
    rate = OPTIMIZERS[optimizer].lr * 2.0**rung
    config = {
        "model": choice("model", "mlp", {"hidden": [32]}),
        "data": as_plain(source),
        "optimizer": as_plain(replace(OPTIMIZERS[optimizer], lr=rate)),
        "schedule": choice("schedule", schedule, {"max_lr": rate}),
        "momentum": choice("momentum", "constant"),
        "backend": choice("backend", "numpy"),
        "train": {"steps": steps},
    }
    return Trial(config)


def _train(trials: list[Trial]) -> dict[str, np.ndarray]:
    first = trials[0]
    with first.backend.active(), np.errstate(all="ignore"):
        cohort = Cohort(trials)
        survived = (cohort.advance(first.horizon.total_steps)["train/loss"] < 1e3).all(axis=0)
        losses = {
            split: cohort.scorer.scores(cohort.weights, split, first.running_metric)[f"{split}/loss"]
            for split in ("val", "test")
        }
    return {split: np.where(survived & np.isfinite(values), values, np.inf) for split, values in losses.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(["digits", *GENERATORS]))
    parser.add_argument("--table", type=Path, help="a file of your own")
    parser.add_argument("--target")
    parser.add_argument("--classes", action="store_true", help="the target's numbers are classes")
    parser.add_argument("--into", type=Path, default=STORED)
    options = parser.parse_args()
    sources = {name: Digits() if name == "digits" else Generated(name=name) for name in options.names}
    if options.table:
        task = {"task": "classification"} if options.classes else {}
        sources[options.table.name.partition(".")[0]] = File(path=str(options.table), target=options.target, **task)
    options.into.mkdir(exist_ok=True)
    for name, source in sources.items():
        np.savez_compressed(options.into / f"{name}.npz", **make_grid(source))


if __name__ == "__main__":
    main()
