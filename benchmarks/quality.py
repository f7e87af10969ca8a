"""How good the answers are: the figures in the docs that are not speeds.

python -m benchmarks.quality [--only rbm ais range] [--data-dir FOLDER_OF_FASHION_MNIST]
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import runner
from runner.analysis.range_result import losses_by_rate
from runner.analysis.rate_range import smoothed
from runner.models import likelihood
from runner.records.files import read_arrays
from runner.training.run import Run


class Lab:
    def __init__(self, folder: Path, data_dir: str | None) -> None:
        self.folder, self.numbers = folder, itertools.count()
        self.fashion = ["data=fashion_mnist", *([f"data.dir={Path(data_dir).resolve()}"] if data_dir else [])]

    def command(self, *arguments: str) -> list[Run]:
        """Run the real command, and return its planned runs."""
        self.root = root = self.folder / str(next(self.numbers))
        places = f"hydra.run.dir={root}", f"hydra.sweep.dir={root}", f"tracking.uri=sqlite:///{self.folder}/mlflow.db"
        subprocess.run([sys.executable, "-m", "runner", *arguments, *places], check=True, capture_output=True)
        return list(runner.results(root).runs)


def rbm(lab: Lab) -> None:
    """experiment=fashion_rbm against scikit-learn at its best rate, on the same rows, batches and epochs."""
    from sklearn.neural_network import BernoulliRBM

    runs = lab.command("-m", "experiment=fashion_rbm", *lab.fashion, "seed=range(5)")
    print("ours, by seed:", [round(run.folder.outcome().scores["test/log_likelihood"], 1) for run in runs])
    trial = runs[0].trial
    data = trial.data.load()
    for rate in (0.001, 0.003, 0.01, 0.02, 0.05, 0.1, 0.3):
        peer = BernoulliRBM(16, learning_rate=rate, batch_size=100, n_iter=10, random_state=0).fit(data.train.x)
        weights = {
            "weight": peer.components_.T[None],
            "visible_bias": peer.intercept_visible_[None, None],
            "hidden_bias": peer.intercept_hidden_[None, None],
        }
        scores = trial.model.stack(trial.backend, data, [0]).rows(weights, {"test": data.test})
        print(f"scikit-learn at the rate {rate}: {scores['test/log_likelihood'].mean():.1f}", flush=True)


def ais(lab: Lab) -> None:
    """The error in log Z of the default AIS, on models trained with ten seeds and small enough to enumerate."""
    for name, arguments in ("64 × 16", ["model=rbm"]), ("784 × 16", ["experiment=fashion_rbm", *lab.fashion]):
        runs = lab.command("-m", *arguments, "seed=range(10)")
        trial, saved = runs[0].trial, [read_arrays(run.folder.weights_path)[0] for run in runs]
        weights = {key: np.stack([one[key] for one in saved]) for key in saved[0]}
        with trial.backend.active():
            stack = trial.model.stack(trial.backend, trial.data.load(), list(range(10)))
            estimate = likelihood.anneal(stack, weights, trial.model.ais_chains, trial.model.ais_temperatures)
            exact, floor = (
                likelihood.exact_log_partition(stack, weights),
                likelihood.log_partition_floor(stack, weights),
            )
            errors = estimate.log_partition - exact
        print(name, "\n  error", errors.round(2), "\n  standard error", estimate.standard_error.round(2))
        print(
            "  effective samples",
            estimate.effective_samples.round(),
            "\n  error of the floor",
            (floor - exact).round(2),
        )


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
    parts = {"rbm": rbm, "ais": ais, "range": range_test}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--data-dir")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        lab = Lab(Path(scratch), options.data_dir)
        for part in options.only:
            print(f"\n{parts[part].__doc__}", flush=True)
            parts[part](lab)
