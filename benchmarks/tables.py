"""Test error on real tables beside scikit-learn's, over the same five splits. Exits 1 if a requirement is missed.

python -m benchmarks.tables FOLDER [--only housing.csv ...]

FOLDER holds the public files named in TABLES. Every model gets the same training rows and the same scaled inputs.
"""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from sklearn import ensemble, linear_model, neural_network
from sklearn.exceptions import ConvergenceWarning

import runner
from runner.data import File

SPLITS = range(5)
TABLES = {
    "abalone.csv": {"target": "column9", "header": False},
    "AirQualityUCI.csv": {"target": "NO2(GT)", "order_by": False},
    "auto-mpg.data": {"target": "column1", "header": False},
    "credit-g.arff": {"target": "class"},
    "day.csv": {"target": "cnt", "exclude": ["casual", "registered"], "order_by": False},  # those add up to the target
    "ENB2012_data.xlsx": {"target": "Y1", "exclude": ["Y2"]},  # the other target
    "housing.csv": {"target": "median_house_value"},
    "letter.tsv.gz": {"target": "target", "task": "classification"},
    "penguins.csv": {"target": "species"},
    "phoneme.tsv.gz": {"target": "target"},
    "satimage.tsv.gz": {"target": "target"},
}
COMPARISON = {"schedules": ["linear"], "optimizers": ["sgd", "adamw"], "rates": 5, "seeds": len(SPLITS)}
PEERS = {  # for numbers and for classes, each on its defaults
    "scikit-learn's MLP": (neural_network.MLPRegressor, neural_network.MLPClassifier),
    "linear": (linear_model.Ridge, linear_model.LogisticRegression),
    "boosting": (ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier),
}


def peer(name: str, settings: dict) -> float:
    """The mean test error: the percentage of wrong classes, or the RMSE."""
    errors = []
    for split in SPLITS:
        data = File(**settings, replicate=split).load()
        has_classes = bool(data.encoding.classes)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = PEERS[name][has_classes](random_state=split).fit(data.train.x, data.train.y[:, 0])
        misses = model.predict(data.test.x) - data.test.y[:, 0]
        errors.append(
            100 * np.mean(misses != 0) if has_classes else np.mean(misses**2) ** 0.5 * data.encoding.target_std
        )
    return float(np.mean(errors))


def ours(settings: dict, *, compares: bool) -> tuple[float, int]:
    """The same error, of the defaults or of a comparison's leader, and how many runs diverged."""
    has_classes = bool(File(**settings).load().encoding.classes)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        common = {"data": settings, "tracking": "none", "folder": folder}
        if compares:
            result = runner.compare(**common, **COMPARISON, metric="val/accuracy" if has_classes else None)
            trials = result.trials.query("candidate == @result.leader")
        else:
            trials = runner.sweep("++data.replicate=0,1,2,3,4", "seed=0,1", **common).trials
    error = 100 * (1 - trials["test/accuracy"].mean()) if has_classes else trials["test/rmse"].mean()
    return error, int((trials["outcome"] == "diverged").sum())


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    options, met = parser.parse_args(), []
    print("table | error | defaults | leader |", " | ".join(PEERS))
    for name in options.only:
        settings = TABLES[name] | {"path": str(options.folder / name)}
        (default, lost), (leader, _) = (ours(settings, compares=flag) for flag in (False, True))
        others, point = [peer(each, settings) for each in PEERS], bool(File(**settings).load().encoding.classes)
        met.append(not lost and default <= max(1.15 * others[0], others[0] + point) and leader <= others[0] + point)
        figures = " | ".join(f"{error:.4g}" for error in (default, leader, *others))
        print(f"{name} | {'% wrong' if point else 'RMSE'} | {figures} | {'met' if met[-1] else 'MISSED'}", flush=True)
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
