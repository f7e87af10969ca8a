"""Makes the grids of real trainings that the budget's benchmark replays. Each takes a few minutes of one core.

python -m benchmarks.budget.grids [NAME ...] [--into FOLDER]
"""

import argparse
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn import datasets

from benchmarks.budget.catalog import GRIDS, STORED, Grid
from runner.config.choices import choice
from runner.data import Digits
from runner.data.base import Raw, Source
from runner.data.encoding import Encoding
from runner.optimizers import SGD, AdamW
from runner.settings import as_plain
from runner.training.stacked.cohort import Cohort
from runner.training.trial import Trial

OPTIMIZERS = {"sgd": SGD(lr=0.1, momentum=0.9), "adamw": AdamW(lr=0.01)}  # at the middle rate
ROWS = 8000
AT_ONCE = 3  # replicates in a cohort


@dataclass(frozen=True, kw_only=True)
class Generated(Source):
    name: str  # of a function below

    def read(self) -> Raw:
        x, y = globals()[self.name](np.random.default_rng(0))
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


def spirals(random):
    """Three noisy arms that wind around each other in the plane."""
    y, radius = random.integers(3, size=ROWS), random.random(ROWS) ** 0.5
    angle = 2 * np.pi * (y / 3 + radius) + random.normal(0, 0.45, ROWS)
    return radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=1), y


def impedance(random):
    """Friedman's third regression problem: the phase of an alternating current."""
    return datasets.make_friedman3(ROWS, noise=0.1, random_state=0)


def parity(random):
    """The sign of the product of three inputs out of six, with one label in twenty flipped."""
    x = random.normal(size=(ROWS, 6))
    return x, ((x[:, :3].prod(axis=1) > 0) ^ (random.random(ROWS) < 0.05)).astype(int)


def ringnorm(random):
    """Breiman's two Gaussians in 20 dimensions, one twice as wide as the other."""
    y, x = random.integers(2, size=ROWS), random.normal(size=(ROWS, 20))
    return np.where(y[:, None], x + 20**-0.5, 2 * x), y


def prototypes(random):
    """Twenty words of 32 bits, with a fifth of the bits flipped."""
    y = random.integers(20, size=ROWS)
    return (random.integers(2, size=(20, 32))[y] ^ (random.random((ROWS, 32)) < 0.2)).astype(float), y


def arm(random):
    """How far an arm of six joints ends from a point, given their angles."""
    x = random.uniform(-1, 1, size=(ROWS, 6))
    return x, np.abs(np.exp(1j * x.cumsum(axis=1)).sum(axis=1) - (2 + 2j)) + random.normal(0, 0.2, ROWS)


def checkerboard(random):
    """The colour of a square on a board of three by three, from a blurred position."""
    x = random.uniform(0, 3, size=(ROWS, 2))
    return x + random.normal(0, 0.08, x.shape), np.floor(x).sum(axis=1).astype(int) % 2


def threenorm(random):
    """Breiman's two classes in 20 dimensions: one is a pair of Gaussians, and the other lies beside both."""
    y, side = random.integers(2, size=ROWS), random.choice([-1, 1], size=(ROWS, 1))
    return np.where(y[:, None], (-1) ** np.arange(20), side) * 2 / 20**0.5 + random.normal(size=(ROWS, 20)), y


def segments(random):
    """A digit on a display of seven segments, each wrong one time in ten, among 17 that mean nothing."""
    y, lit = random.integers(10, size=ROWS), np.array([0x3F, 0x06, 0x5B, 0x4F, 0x66, 0x6D, 0x7D, 0x07, 0x7F, 0x6F])
    shown = (lit[y, None] >> np.arange(7) & 1) ^ (random.random((ROWS, 7)) < 0.1)
    return np.hstack([shown, random.integers(2, size=(ROWS, 17))]).astype(float), y


def ishigami(random):
    """Ishigami and Homma's function of three angles."""
    a, b, c = (x := random.uniform(-np.pi, np.pi, size=(ROWS, 3))).T
    return x, np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2 + random.normal(0, 1, ROWS)


def multiplexer(random):
    """Three bits choose one of eight others, with one label in twenty flipped."""
    x = random.integers(2, size=(ROWS, 11))
    return x.astype(float), x[np.arange(ROWS), 3 + x[:, :3] @ [1, 2, 4]] ^ (random.random(ROWS) < 0.05)


def resonance(random):
    """Friedman's second regression problem: the size of a circuit's impedance."""
    return datasets.make_friedman2(ROWS, noise=125, random_state=0)


def make_grid(grid: Grid) -> dict[str, np.ndarray]:
    """Validation and test losses by candidate, rate, each further setting, length and replicate.

    A divergence is infinite.
    """
    factors = np.geomspace(1 / 16, 16, grid.rates)
    axes = [grid.candidates, *grid.settings.values(), grid.steps]
    shape = (len(grid.candidates), grid.rates, *map(len, axes[1:]), grid.replicates)
    found = {"val": np.empty(shape, np.float32), "test": np.empty(shape, np.float32)}
    for place in np.ndindex(*map(len, axes)):
        candidate, *values, steps = (axis[index] for axis, index in zip(axes, place, strict=True))
        settings = dict(zip(grid.settings, values, strict=True)) | {"train.steps": steps}
        trials = [_trial(grid, candidate, float(factor), settings) for factor in factors]
        for first in range(0, grid.replicates, AT_ONCE):
            pairs = itertools.product(trials, range(first, first + AT_ONCE))
            for split, losses in _train([trial.replicated(number) for trial, number in pairs]).items():
                found[split][place[0], :, *place[1:], first : first + AT_ONCE] = losses.reshape(grid.rates, -1)
    return found


def _trial(grid: Grid, candidate: str, factor: float, settings: Mapping[str, float]) -> Trial:
    schedule, optimizer = candidate.split("+")
    rate = OPTIMIZERS[optimizer].lr * factor
    config = {
        "model": choice("model", "mlp", {"hidden": list(grid.hidden)}),
        "data": as_plain(Digits() if grid.data == "digits" else Generated(name=grid.data)),
        "optimizer": as_plain(replace(OPTIMIZERS[optimizer], lr=rate)),
        "schedule": dict(choice("schedule", schedule, {"max_lr": rate})),
        "momentum": choice("momentum", "constant"),
        "backend": choice("backend", "numpy"),
        "train": {},
    }
    for key, value in settings.items():
        group, name = key.split(".")
        config[group][name] = value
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
    parser.add_argument("names", nargs="*", default=GRIDS, metavar="NAME", help=", ".join(GRIDS))
    parser.add_argument("--into", type=Path, default=STORED)
    options = parser.parse_args()
    for name in options.names:
        path = options.into / f"{name}.npz"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(path, **make_grid(GRIDS[name]))


if __name__ == "__main__":
    main()
