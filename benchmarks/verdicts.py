"""Whether verdicts hold, against a known truth: whole comparisons on separate samples. Exits 1 if a target is missed.

python -m benchmarks.verdicts [--data-dir FASHION_MNIST] [--runs-dir FOLDER] [--samples 60] [--only PART ...]

The truth of a pair is its mean difference over the other samples. The parts "simulated", "studies" and "speed" are
those of `judge`; "studies" needs the two tables of docs/judging.md in --runs-dir.
"""

import argparse
import functools
import itertools
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import runner
from benchmarks import judging
from benchmarks.measure import report
from runner.comparison.contest import contests_of
from runner.comparison.standings import comparison
from runner.comparison.stored import StoredHistory
from runner.config.choices import choice
from runner.data import Frame, Idx
from runner.data.base import Raw, Source
from runner.data.encoding import Encoding
from runner.models import MLP
from runner.settings import build
from runner.statistics.intervals import ALPHA
from runner.statistics.looks import look_level
from runner.statistics.pairs import Pair, judge_pair
from runner.statistics.samples import Sample
from runner.statistics.verdict import Look, Verdict

ROWS, REPLICATES, LOOKS = 1000, 20, (10, 20, 40, 80)
ALIKE = {name: {"schedule": name} for name in ("linear", "cosine", "constant")}
SETUPS = {
    "classes": {
        "model": {"hidden": [32]},
        "candidates": ALIKE | {"adamw": {"optimizer": "adamw"}, "no hidden layer": {"model.hidden": []}},
    },
    "number": {
        "model": {"hidden": [32]},
        "candidates": ALIKE | {"adamw": {"optimizer": "adamw"}, "no hidden layer": {"model.hidden": []}},
    },
    "ordered": {
        "model": {"hidden": [32]},
        "candidates": {
            "linear": ALIKE["linear"],
            "constant": ALIKE["constant"],
            "no hidden layer": {"model.hidden": []},
        },
        "rates": 3,
        "seeds": 10,
    },
    "rbm": {
        "model": "rbm",
        "candidates": {name: own | {"model.hidden": 8} for name, own in ALIKE.items()} | {"small": {"model.hidden": 4}},
    },
}
PARTS = [*SETUPS, "equals", "simulated", "studies", "speed"]


@functools.cache
def _pooled(folder: str | None) -> tuple[np.ndarray, np.ndarray]:
    node = choice("data", "fashion_mnist", {"dir": folder, "binarize": False, "standardize": False})
    raw = build("data", node, Idx).read()
    return raw.x.reshape(-1, 7, 4, 7, 4).mean(axis=(2, 4)).reshape(-1, 49), raw.y


@dataclass(frozen=True, kw_only=True)
class Fashion(Source):
    """One of 70 disjoint samples of Fashion-MNIST, pooled to 7 × 7."""

    sample: int
    folder: str | None = None

    def read(self) -> Raw:
        x, y = (values[self.sample * ROWS :][:ROWS] for values in _pooled(self.folder))
        return Raw(x, y, Encoding(features=49, full_scale=255, image_shape=[7, 7], classes=list(range(10))))


@dataclass(frozen=True, kw_only=True)
class Friedman(Source):
    """Friedman's first function of ten inputs, with heavy-tailed noise."""

    sample: int

    def read(self) -> Raw:
        x = (random := np.random.default_rng(self.sample)).random((ROWS, 10))
        y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
        return Raw(x, y + random.standard_t(3, ROWS), Encoding(features=10))


def drifting(sample: int, correlation: float = 0.95) -> Frame:
    """A series whose inputs and noise each follow an AR(1), so that neighbouring rows' score differences are alike."""
    shocks = np.random.default_rng(sample).standard_normal((4, 200 + 2 * ROWS)) * (1 - correlation**2) ** 0.5
    a, b, c, noise = lfilter([1], [1, -correlation], shocks)[:, 200:]
    columns = {"time": np.arange(len(a)), "a": a, "b": b, "c": c, "y": a + np.sin(2 * b) + 0.5 * a * c + 0.5 * noise}
    return Frame(columns, target="y", order_by="time", exclude=["time"])


@dataclass(frozen=True, kw_only=True)
class Salted(MLP):
    """Candidates that differ in their first weights alone, and so are equal."""

    salt: int = 0

    def initial(self, data, seed):
        return super().initial(data, seed + 10**6 * self.salt)


def compare(settings: dict) -> Verdict:
    """The product's verdict, with the scores of each test row."""
    usual = {"tracking": "none", "executor": {"workers": 1}, "train": {"epochs": 10}, "rates": 5, "seeds": REPLICATES}
    with tempfile.TemporaryDirectory() as folder:
        study = runner.compare(folder=folder, **usual | settings).study
        (contest,) = contests_of(study, StoredHistory(study.made))
        return comparison(contest).verdict


def holds(pair: Pair, name: str, truth: float) -> bool:
    return pair.lead_of(name)[1] <= truth <= pair.lead_of(name)[2]


def coverage(source: str, verdicts: list[Verdict]) -> Iterator[bool]:
    samples = [{sample.name: sample for sample in verdict.samples} for verdict in verdicts]
    means = {name: np.array([np.nanmean(each[name].gains) for each in samples]) for name in samples[0]}
    together, alone, decided, wrong, equivalent = [], [], [], 0, []
    for index, (verdict, own) in enumerate(zip(verdicts, samples, strict=True)):
        truths = [float(np.delete(means[pair.ahead] - means[pair.behind], index).mean()) for pair in verdict.pairs]
        together.append(all(holds(pair, pair.ahead, truth) for pair, truth in zip(verdict.pairs, truths, strict=True)))
        for pair, truth in zip(verdict.pairs, truths, strict=True):
            two = own[pair.ahead], own[pair.behind]
            alone.append([holds(judge_pair(*two, 0, level), pair.ahead, truth) for level in (ALPHA, ALPHA / 2)])
            equivalent.append(judge_pair(*two, abs(truth), ALPHA / 2).verdict == "equivalent")
            decided.append(pair.verdict == "better")
            wrong += pair.verdict == "better" and truth < 0
    print(f"{source}: {len(verdicts)} samples; {sum(decided)} of {len(decided)} pairs have a winner, {wrong} wrongly")
    yield _share("all intervals hold together", np.mean(together), at_least=0.9)
    yield _share("one pair's 95% interval covers", np.mean(alone, axis=0)[0], at_most=0.99)
    yield _share("that of a comparison of two, with room to extend", np.mean(alone, axis=0)[1], at_most=0.99)
    yield _share("equivalent, when the true gap is the margin", np.mean(equivalent), at_most=0.05)


def false_alarms(verdicts: list[Verdict]) -> Iterator[bool]:
    """Every two, and every three, of each sample's equal candidates, extended at each of `LOOKS`, with no margin."""
    for size in (2, 3):
        fields = [field for verdict in verdicts for field in itertools.combinations(verdict.samples, size)]
        alarms = [any(_has_winner(field, look) for look in range(len(LOOKS))) for field in fields]
        yield _share(f"{size} equals: any winner at any look, of {len(fields)}", np.mean(alarms), at_most=0.05)


def _has_winner(field: tuple[Sample, ...], look: int) -> bool:
    cut = [sample.first(LOOKS[look]) for sample in field]
    looks = [Look(look_level(look, planned=False), {sample.name: LOOKS[look] for sample in cut})]
    return any(pair.verdict == "better" for pair in Verdict(cut, 0, looks=looks).pairs)


def _share(what: str, share: float, at_least: float = 0, at_most: float = 1) -> bool:
    target = f"required ≥ {at_least:.0%}" if at_least else f"required ≤ {at_most:.0%}"
    return report(f"  {what}", f"{share:.1%}", target, at_least <= share <= at_most)


def main() -> Iterator[bool]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--samples", type=int, default=60, choices=range(8, 71), metavar="8..70")
    parser.add_argument("--data-dir")
    parser.add_argument("--runs-dir", type=Path)
    options = parser.parse_args()
    sources = {
        "classes": functools.partial(Fashion, folder=options.data_dir),
        "number": Friedman,
        "ordered": drifting,
        "rbm": functools.partial(Fashion, folder=options.data_dir, binarize=True, standardize=False),
    }
    with ProcessPoolExecutor() as pool:
        for name in [name for name in SETUPS if name in options.only]:
            jobs = [SETUPS[name] | {"data": sources[name](sample=n), "seed": 1000 * n} for n in range(options.samples)]
            yield from coverage(name, list(pool.map(compare, jobs)))
        if "equals" in options.only:
            equals = {f"salt {salt}": {"model": Salted(hidden=(16,), salt=salt)} for salt in range(6)}
            setup = {"candidates": equals, "rates": 3, "seeds": LOOKS[-1], "train": {"epochs": 5}}
            jobs = [
                setup | {"data": sources["classes"](sample=n), "seed": 1000 * n} for n in range(options.samples // 3)
            ]
            yield from false_alarms(list(pool.map(compare, jobs)))
    if "simulated" in options.only:
        yield from judging.error_rates(repeats=4000)
    if "studies" in options.only and options.runs_dir:
        yield from judging.studies(options.runs_dir)
    if "speed" in options.only:
        yield from judging.speed()


if __name__ == "__main__":
    sys.exit(0 if all(list(main())) else 1)
