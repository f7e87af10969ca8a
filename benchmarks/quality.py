"""How good the answers are: the figures in the docs that are not speeds.

python -m benchmarks.quality [--only PART ...] [--data-dir FOLDER_OF_FASHION_MNIST] [--mnist-dir FOLDER]
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import runner
from runner.analysis.range_result import losses_by_rate
from runner.analysis.rate_range import smoothed
from runner.data.stacked import StackedData
from runner.models.rbm import annealing, likelihood
from runner.models.rbm.gibbs import Gibbs
from runner.records.files import read_arrays
from runner.training.run import Run
from runner.training.trial import Trial


class Lab:
    def __init__(self, folder: Path, data_dir: str | None, mnist_dir: str | None) -> None:
        self.folder, self.numbers = folder, itertools.count()
        self.fashion = ["data=fashion_mnist", *([f"data.dir={Path(data_dir).resolve()}"] if data_dir else [])]
        self.mnist = ["data=mnist", *([f"data.dir={Path(mnist_dir).resolve()}"] if mnist_dir else [])]

    def command(self, *arguments: str) -> list[Run]:
        """Run the real command, and return its planned runs."""
        self.root = root = self.folder / str(next(self.numbers))
        places = f"hydra.run.dir={root}", f"hydra.sweep.dir={root}", "tracking=none"
        subprocess.run([sys.executable, "-m", "runner", *arguments, *places], check=True, capture_output=True)
        return list(runner.results(root).runs)


def rbm(lab: Lab) -> None:
    """experiment=fashion_rbm against scikit-learn at its best rate, on the same rows, batches and epochs."""
    from sklearn.neural_network import BernoulliRBM

    runs = lab.command("-m", "experiment=fashion_rbm", *lab.fashion, "seed=range(5)")
    print("ours, by seed:", [round(run.folder.outcome().scores["test/log_likelihood"], 1) for run in runs])
    trial = Trial(runs[0].trial.config)
    data = trial.data.load()
    for rate in (0.001, 0.003, 0.01, 0.02, 0.05, 0.1, 0.3):
        peer = BernoulliRBM(16, learning_rate=rate, batch_size=100, n_iter=10, random_state=0).fit(data.train.x)
        weights = {
            "weight": peer.components_.T[None],
            "visible_bias": peer.intercept_visible_[None, None],
            "hidden_bias": peer.intercept_hidden_[None, None],
        }
        scores = trial.model.stack(StackedData(trial.backend, [data]), [0]).end_scores(weights, ["test"])
        print(f"scikit-learn at the rate {rate}: {scores['test/log_likelihood'].mean():.1f}", flush=True)


def ais(lab: Lab) -> None:
    """The error in log Z of both estimates on their defaults, without the lower bound, where Z can be enumerated."""
    sources = {"MNIST": lab.mnist, "Fashion-MNIST": lab.fashion}
    rules = {"CD": [], "PCD": ["model.persistent=true", "optimizer.lr=0.3", "optimizer.momentum=0"]}
    for source, rule in itertools.product(sources, rules):
        setup = ["experiment=fashion_rbm", *sources[source], *rules[rule]]
        with ProcessPoolExecutor() as pool:
            errors, reverse, warned = np.array(list(pool.map(_errors, lab.command("-m", *setup, "seed=range(10)")))).T
        print(
            f"{source} 784 × 16 {rule}: AIS median {np.median(abs(errors)):.2f}, worst {abs(errors).max():.2f}; "
            f"reverse from {reverse.min():+.1f} to {reverse.max():+.1f}; warned {warned.sum():.0f}; "
            f"errors above 2 without a warning {((abs(errors) > 2) & (warned == 0)).sum()}",
            flush=True,
        )


def _errors(run: Run) -> tuple[float, float, bool]:
    trial = Trial(run.trial.config)
    data = trial.data.load()
    weights = {name: values[None] for name, values in read_arrays(run.folder.weights_path)[0].items()}
    with trial.backend.active():
        stack, settings = Gibbs(trial.backend, [trial.seed]), (trial.model.ais_chains, trial.model.ais_temperatures)
        exact = (
            likelihood.log_weight(stack, weights, [data.val.x[None]]).mean() - run.outcome.scores["val/log_likelihood"]
        )
        forward, reverse, error, *_ = np.ravel(
            annealing.anneal(stack, weights, [data.train.x], [data.val.x], *settings)
        )
    return forward - exact, reverse - exact, bool(annealing.distrust(forward - reverse, error, 0))


def mnist(lab: Lab) -> None:
    """experiment=mnist_rbm over five seeds."""
    runs = lab.command("-m", "experiment=mnist_rbm", *lab.mnist, "seed=range(5)")
    scores = [run.outcome.scores["test/log_likelihood"] for run in runs]
    print(f"784 × 16: {np.mean(scores):.2f}, by seed {np.round(scores, 1)}; {runs[0].outcome.seconds:.0f} s a run")


def large_rbm(lab: Lab) -> None:
    """784 × 500 on MNIST, on the schedule that a short comparison chooses."""
    large = ["experiment=mnist_rbm", *lab.mnist, "model.hidden=500"]
    search = ["train.epochs=3", "model.ais_temperatures=500", "metric=val/log_likelihood_ais", "task.search=climb"]
    lab.command("task=compare", *large, *search, "task.schedules=[constant,linear]", "task.seeds=2")
    print(result := runner.results(lab.root), flush=True)
    chosen = f"schedule={result.leader}", f"optimizer.lr={result.schedule.peak}"
    began, (run,) = time.perf_counter(), lab.command(*large, *chosen, "train.epochs=50", "model.ais_temperatures=30000")
    print(f"784 × 500 with {chosen}, in {time.perf_counter() - began:.0f} s: {run.outcome.scores}")


def range_test(lab: Lab) -> None:
    """Full runs at the range test's suggestion, at the steepest slope of the same curve, and at a grid's best rate."""
    sources = {"digits": [], "fashion": [*lab.fashion, "train.epochs=5", "train.batch_size=128"]}
    for source, model, optimizer in itertools.product(sources, ("mlp", "rbm"), ("sgd", "adamw", "rmsprop")):
        setup = [*sources[source], f"model={model}", f"optimizer={optimizer}"]
        rates, losses = losses_by_rate(lab.command("task=range_test", *setup))
        ours = json.loads((lab.root / "range_test.json").read_text())["suggested"]
        curve = smoothed(losses)
        steepest = rates[np.gradient(curve[: curve.argmin() + 1]).argmin()]
        tried = [f"{rate:.2g}" for rate in (ours, steepest, *(ours * 2.0 ** np.array([-3, -2, -1, 1, 2, 3])))]
        runs = lab.command("-m", *setup, f"optimizer.lr={','.join(tried)}", "seed=10,11,12")
        metric = runs[0].trial.metrics[0]
        scores = np.reshape([run.folder.outcome().scores.get(metric.val, np.nan) for run in runs], (-1, 3)).mean(axis=1)
        best = np.nanargmin(metric.sign * scores)
        cells = [f"{scores[index]:.4g} at {tried[index]}" for index in (best, 0, 1)]  # NaN if a seed diverged
        print(f"{source} {model} {optimizer}: tuned {cells[0]}; ours {cells[1]}; steepest {cells[2]}", flush=True)


if __name__ == "__main__":
    parts = {"rbm": rbm, "ais": ais, "mnist": mnist, "large": large_rbm, "range": range_test}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--data-dir")
    parser.add_argument("--mnist-dir")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        lab = Lab(Path(scratch), options.data_dir, options.mnist_dir)
        for part in options.only:
            print(f"\n{parts[part].__doc__}", flush=True)
            parts[part](lab)
